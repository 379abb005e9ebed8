"""P(best) and expected loss for the groups of one hierarchical population.

Given the hyperparameters the groups are independent, so each quadrature node has a ranking. Many
nodes are integrated in one batch, each with its own unconstraining transform.
"""

from collections.abc import Callable

import numpy as np

from priorly.distributions import transforms
from priorly.distributions.base import Distribution
from priorly.distributions.transforms import UnconstrainingTransform
from priorly.expressions.nodes import Node
from priorly.inference.comparison.ranking import rank_distributions
from priorly.inference.queries import moments
from priorly.inference.queries.arithmetic import evaluate_expression
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import is_continuous
from priorly.inference.queries.distribution import build_distribution
from priorly.inference.queries.empirical_distribution import EmpiricalDistribution
from priorly.inference.queries.exact.expression_distribution import (
    MixedTypeExpression,
    MonotoneTransform,
)
from priorly.inference.queries.hierarchical.nodes import (
    condition_on_first_node,
    condition_on_hyperparameters,
    get_hyperparameter_rule,
)
from priorly.inference.queries.rewriting import differentiate_expression
from priorly.inference.queries.variables import RandomVariable, count_variables
from priorly.model.pooling.rare_events import LogEstimate
from priorly.numerics.arrays import Array, Index, iter_chunks
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.order_statistics import (
    UNDERFLOW_THRESHOLD,
    RankingIntegrals,
    sum_leave_one_out,
)
from priorly.numerics.special import log1mexp
from priorly.numerics.trapezoid import integrate_by_halving

_LOG_NEGLIGIBLE = np.log(UNDERFLOW_THRESHOLD)
_LOG_PRUNING_MARGIN = 30.0
_DISTRIBUTION_CHUNK_SIZE = 3000
_COST_PER_DISTRIBUTION = 4e-5


def rank_pooled_groups(
    tree: Node, context: EvaluationContext, node: RandomVariable, maximize: bool
) -> RankingIntegrals:
    """Average the ranking over `node`; NaN if `tree` has no exact distribution at a node."""
    group_count, all_groups = context.size, np.arange(context.size)
    first_node = condition_on_first_node(context, node)
    prototype = build_distribution(tree, first_node)
    if isinstance(prototype, EmpiricalDistribution | MixedTypeExpression):
        return RankingIntegrals(*np.full((3, group_count), np.nan))

    def rank_at_nodes(locations: Array, dispersions: Array) -> LogEstimate:
        hyperparameters = np.repeat(locations, group_count), np.repeat(dispersions, group_count)
        index = np.tile(all_groups, len(locations))
        conditioned = condition_on_hyperparameters(context, node, *hyperparameters, index)
        distribution = build_distribution(tree, conditioned)
        if not is_continuous(prototype):
            p_best, loss, error = rank_distributions([(all_groups, distribution)], maximize)
            return np.log([np.r_[p_best, loss]]), np.tile(error, (1, 2))
        means = moments.compute_mean(tree, conditioned).value.value
        means = np.broadcast_to(means, conditioned.size)
        utilities = means.reshape(-1, group_count) * (1 if maximize else -1)
        if not (isinstance(distribution, MonotoneTransform) and len(count_variables(tree)) == 1):
            return _NodeRanking(distribution, utilities, maximize, lambda _: 0).integrate_ranking()
        # A monotone function common to all groups preserves or reverses their order.
        (variable,) = count_variables(tree)
        derivative = differentiate_expression(tree, variable)
        maximize_base = maximize == distribution.is_increasing().all()
        return _NodeRanking(
            distribution.base,
            utilities,
            maximize_base,
            lambda x: evaluate_expression(derivative, {variable: x}).log,
        ).integrate_ranking()

    def rank_in_chunks(locations: Array, dispersions: Array, _: Index) -> LogEstimate:
        chunk_size = _DISTRIBUTION_CHUNK_SIZE // group_count + 1 if is_continuous(prototype) else 1
        chunks = iter_chunks(len(locations), chunk_size)
        parts = (rank_at_nodes(locations[chunk], dispersions[chunk]) for chunk in chunks)
        logs, errors = map(np.concatenate, zip(*parts, strict=True))
        return logs, errors

    is_simple = is_continuous(prototype) and len(first_node.get_free_variables(tree)) == 1
    cost = group_count * _COST_PER_DISTRIBUTION * (1 if is_simple else 50)
    rule = get_hyperparameter_rule(node, context)
    result = rule.compute_expectation(rank_in_chunks, 1, cost, _LOG_NEGLIGIBLE)
    logs, errors = (part.reshape(2, group_count) for part in result)
    p_best, loss = np.where(logs < _LOG_NEGLIGIBLE, 0, np.exp(logs))
    return RankingIntegrals(np.minimum(p_best, 1), loss, errors[0])


class _NodeRanking:
    """Ranks continuous distributions, indexed by `node * group_count + group`, at each node.

    Losses are those of a monotone function of them, with log derivative `log_derivative` and mean
    `utilities` of shape `(nodes, groups)`.
    """

    def __init__(
        self,
        distribution: Distribution,
        utilities: Array,
        maximize: bool,
        log_derivative: Callable[[ExtendedFloat], Array | float],
    ):
        self.distribution, self.log_derivative = distribution, log_derivative
        self.utilities, self.maximize = utilities, maximize
        self.leader = np.nan_to_num(self.utilities, nan=-np.inf).argmax(axis=1)
        breakpoints, _ = distribution.from_unconstrained(distribution.get_breakpoints())
        breakpoints = breakpoints.map(lambda x: x.reshape(-1, *utilities.shape))
        support = (np.broadcast_to(bound, distribution.size) for bound in distribution.support())
        low, high = (bound.reshape(utilities.shape) for bound in support)
        median_row = len(breakpoints.value) // 2
        span = np.ptp(breakpoints.value, axis=(0, 2))
        center = breakpoints.value[median_row, np.arange(len(utilities)), self.leader]
        self.transform = UnconstrainingTransform.from_center(
            low.min(axis=1), high.max(axis=1), center, 10 * span
        )
        central = breakpoints[median_row - 1 : median_row + 2].map(lambda x: x.swapaxes(1, 2))
        z = self.transform.to_unconstrained(central)
        self.medians = z[1].T
        width = np.fmin(np.median(z[2] - z[0], axis=0) / 4, 1)
        # Steps are uniform up to the farthest group's center, and grow beyond it.
        self.width = np.clip(np.nan_to_num(np.ptp(z[1], axis=0)), 4 * width, 40 * width)

    def integrate_ranking(self) -> LogEstimate:
        """Return log P(best) and log loss, of shape `(nodes, 2 * groups)`, and their errors."""
        limits = np.full(len(self.leader), 2.0)
        logs, errors = integrate_by_halving(
            self._evaluate_integrands, -limits, limits, _LOG_NEGLIGIBLE - 30
        )
        # A group's loss is the leader's loss plus the difference between their means.
        is_leader = self.leader[:, None] == np.arange(self.utilities.shape[1])
        differences = self.utilities.max(axis=1, keepdims=True) - self.utilities
        differences = np.where(is_leader, 0, np.where(np.isnan(differences), np.inf, differences))
        losses = np.logaddexp(logs[:, -1:], np.log(differences))
        loss_errors = errors[:, -1:] * np.nan_to_num(np.exp(logs[:, -1:] - losses))
        return np.hstack([logs[:, :-1], losses]), np.hstack([errors[:, :-1], loss_errors])

    def _evaluate_integrands(self, y: Array, node: Index) -> Array:
        group_count, width = self.utilities.shape[1], self.width[node]
        z = width * np.sinh(y)
        x, log_jacobian = self.transform.take(node).from_unconstrained(z)
        log_jacobian = (log_jacobian + np.log(width * np.cosh(y)))[:, None]
        index = node[:, None] * group_count + np.arange(group_count)
        repeated = x.map(lambda part: np.repeat(part, group_count))
        density = self.distribution.take(index.ravel()).logpdf(repeated)
        density = transforms.apply_jacobian(density.reshape(index.shape), log_jacobian)
        leader = np.arange(len(y))[:, None], self.leader[node, None]
        # Skip a group whose density is negligible here beside that of another non-leader.
        is_below = (z[:, None] > self.medians[node]) == self.maximize
        rival_density = np.where(is_below, np.minimum(density, 0), 0)
        rival_density[leader] = -np.inf
        is_relevant = density > rival_density.max(axis=1, keepdims=True) - _LOG_PRUNING_MARGIN
        log_worse = np.zeros(index.shape)
        for mask, use_complement in ((~is_below, False), (is_relevant & is_below, True)):
            # Only the smaller tail has full relative accuracy.
            if mask.any():
                subset, points = self.distribution.take(index[mask]), x[np.nonzero(mask)[0]]
                is_upper_tail = use_complement == self.maximize
                tail = subset.logsf(points) if is_upper_tail else subset.logcdf(points)
                log_worse[mask] = log1mexp(tail) if use_complement else tail
        log_others = sum_leave_one_out(log_worse)
        loss = log_worse[leader] + log1mexp(log_others[leader]) + log_jacobian
        loss = loss + self.log_derivative(x[:, None])
        return np.hstack([density + log_others, loss])
