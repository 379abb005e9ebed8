"""P(best) and expected loss for independent quantities.

With F the distribution functions, P(i is largest) = ∫ Π_{j≠i} F_j dF_i, and the expected loss is ∫
F_i (1 − Π_{j≠i} F_j) dt. All these integrals share one set of points, so the cost is linear in the
number of quantities.
"""

import numpy as np

from priorly.distributions.continuous.aligned import SharedCoordinateMixin
from priorly.inference.comparison.grid_integrals import rank_aligned
from priorly.inference.comparison.order_integrals import IndexedDistributions, OrderIntegrator
from priorly.numerics.arrays import Array
from priorly.numerics.order_statistics import RankingIntegrals


def rank_distributions(
    marginals: IndexedDistributions, maximize: bool, is_loss_infinite: Array | bool = False
) -> RankingIntegrals:
    """Rank `marginals`, given as (group index, distribution) pairs. Ties are split equally.

    Losses are not integrated where `is_loss_infinite` is true.
    """
    group_count, distribution = sum(len(index) for index, _ in marginals), marginals[0][1]
    needs_loss = ~np.full(group_count, is_loss_infinite)
    result = None
    if isinstance(distribution, SharedCoordinateMixin) and distribution.size == group_count:
        result = rank_aligned(distribution, maximize, needs_loss)
    p_best, loss, error = (
        result or OrderIntegrator(marginals, maximize, needs_loss).compute_ranking()
    )
    return RankingIntegrals(np.minimum(p_best, 1), np.where(needs_loss, loss, np.inf), error)
