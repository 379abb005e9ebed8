"""Rank smooth distributions of similar width from their densities on one uniform grid."""

from collections.abc import Callable
from math import log

import numpy as np

from priorly.distributions.continuous.aligned import SharedCoordinateMixin
from priorly.numerics.arrays import Array
from priorly.numerics.order_statistics import GHOST_POINTS, RankingIntegrals, integrate_ranking

type DensityFunction = Callable[[Array], tuple[Array, Array]]
"""Maps unconstrained points z to each quantity's log density in z, and log dx/dz."""

_MAX_POINTS, _MAX_VALUES = 3000, 4_000_000
_MAX_STEP = 0.15
_MIN_RELATIVE_WIDTH = 1e-4
"""Relative to the origin. Below it, the origin's rounding error would affect far tails."""


def rank_on_uniform_grid(
    evaluate_densities: DensityFunction, breakpoints: list[Array], maximize: bool, needs_loss: Array
) -> RankingIntegrals | None:
    """Rank on a grid over the unconstrained `breakpoints`; None if no grid is accurate enough."""
    low = float(min(z[0].min() for z in breakpoints))
    high = float(max(z[-1].max() for z in breakpoints))
    width = float(min((z[len(z) // 2 + 1] - z[len(z) // 2 - 1]).min() for z in breakpoints)) / 4
    # The maximum of many quantities is narrower than any of them.
    step = min(width * 0.36 / log(len(needs_loss) + 1) ** 0.6, _MAX_STEP)
    for margin in (0, 0.15, 0.5):
        span = (high - low) * (1 + 2 * margin)
        if not 2 * step < span < step * min(_MAX_POINTS, _MAX_VALUES / len(needs_loss)):
            break
        start = low - (high - low) * margin
        z = start + step * np.arange(-GHOST_POINTS, span / step + GHOST_POINTS + 1)
        log_density, log_jacobian = evaluate_densities(z if maximize else z[::-1])
        ranking = integrate_ranking(log_density + log(step), log_jacobian + log(step), needs_loss)
        if ranking:
            return ranking
        step /= 1.6
    return None


def rank_aligned(
    distribution: SharedCoordinateMixin, maximize: bool, needs_loss: Array
) -> RankingIntegrals | None:
    """Rank distributions that share one unconstrained coordinate; None if any is too narrow."""
    origins, breakpoints = distribution.get_origins(), distribution.get_breakpoints()
    min_span = 17 * _MIN_RELATIVE_WIDTH * np.maximum(np.abs(origins), 1)
    if (breakpoints[-1] - breakpoints[0] < min_span).any():
        return None

    def evaluate_densities(z: Array) -> tuple[Array, Array]:
        log_drop = distribution.log_drop(z[:, None] - origins)
        total = np.exp(-log_drop).sum(axis=0) * abs(z[-1] - z[0]) / (len(z) - 1)
        return -np.log(total) - log_drop, distribution.log_jacobian(z)

    return rank_on_uniform_grid(evaluate_densities, [breakpoints + origins], maximize, needs_loss)
