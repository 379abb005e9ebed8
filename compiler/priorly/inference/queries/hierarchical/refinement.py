"""The distribution of an expression across hierarchical groups, on a converged quadrature rule."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtr

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.expressions.nodes import Node, walk_tree
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import get_node_variable
from priorly.inference.queries.distribution import build_distribution, estimate_distribution
from priorly.inference.queries.distribution_estimate import DistributionEstimate
from priorly.inference.queries.estimate import Method
from priorly.inference.queries.exact.inversion import is_invertible
from priorly.inference.queries.hierarchical.nodes import (
    condition_on_first_node,
    get_hyperparameter_rule,
    get_pooled_variables,
    refine_context,
)
from priorly.inference.queries.linear_combinations import is_separable, merge_linear_terms
from priorly.inference.queries.planner import requires_integration
from priorly.inference.queries.rewriting import ZERO, replace_subtree
from priorly.inference.queries.variables import RandomVariable
from priorly.numerics.arrays import Array
from priorly.numerics.convergence import Refinement, refine_to_tolerance
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.gauss_rules import get_hermite_rule
lazy from priorly.inference.queries.hierarchical.contrasts import (
    PairContrast,
    match_pair_contrast,
    rewrite_as_ratio,
)

_PROBE_LEVELS = np.array([0.02, 0.5, 0.9])[:, None]
_CDF_ATOL = 5e-9
_MAX_CDF_ERROR = 1e-4
"""A probability error above this is reduced whatever the cost."""
_MIN_IMPROVEMENT = 5
"""A finer rule that has not converged must reduce the error by this factor."""
_MAX_INTEGRATED_NODES = 3500
"""Limit on the node count where each node needs an integral for every point."""
_MAX_NODE_GROWTH, _MAX_TABLES = 8, 150_000
"""Limits on node growth and table count, where each node and batch element needs a table."""
_MAX_HERMITE_BATCH_SIZE = 500
"""Each batch element stores a value for every hyperparameter node and Gauss-Hermite node."""
_NORMAL_NODES, _NORMAL_WEIGHTS = get_hermite_rule(24)
_LOG_NEGLIGIBLE = np.log(1e-13)


def estimate_converged_distribution(
    tree: Node, context: EvaluationContext, tabulate: bool = False
) -> DistributionEstimate:
    """Call `estimate_distribution` on the first hyperparameter rule that a finer one confirms.

    If none converges, use the best rule. The result's `cdf_error` includes that of the rule.
    """
    if not (variables := _get_cross_group_variables(tree, context)):
        return estimate_distribution(tree, context, tabulate)
    if (pair := estimate_pair_distribution(tree, context)) is not None:
        return pair
    initial = estimate_distribution(tree, context)
    if initial.method is Method.QMC:
        return initial
    conditioned = condition_on_first_node(context, variables[0])
    needs_integration = requires_integration(*merge_linear_terms(tree, conditioned))
    outer = _select_narrower_parameter(tree, variables, context) if needs_integration else None
    build_exact = partial(build_distribution, tree)
    build_fast = build_exact if outer is None else partial(_build_hermite_mixture, tree, outer)
    fast = build_fast(context)
    points, fast_error = fast.quantile(_PROBE_LEVELS), 0.0
    if outer is not None:
        fast_error = _compute_max_abs_difference(fast.cdf(points), initial.distribution.cdf(points))
    build_probe = build_fast if fast_error < _MAX_CDF_ERROR else build_exact
    max_nodes = _MAX_INTEGRATED_NODES if needs_integration else np.inf
    error, best = _find_converged_rule(build_probe, points, context, max_nodes)
    # Use the fast method if its error is below that of the hyperparameter rule.
    if fast_error < min(max(_CDF_ATOL, error), _MAX_CDF_ERROR):
        distribution, error = build_fast(best), error + fast_error
    else:
        distribution = build_exact(best)
    return DistributionEstimate(distribution, initial.method, max(initial.cdf_error, error))


def _get_cross_group_variables(tree: Node, context: EvaluationContext) -> list[RandomVariable]:
    """Return the variables of `tree`, pooled ones first; [] unless several groups are pooled."""
    pooled = get_pooled_variables(tree, context)
    if len({variable.source for variable in pooled}) < 2:
        return []
    variables = [v for v in context.get_free_variables(tree) if v.kind != "extra"]
    return list(dict.fromkeys(pooled + variables))


def estimate_pair_distribution(
    tree: Node, context: EvaluationContext
) -> DistributionEstimate | None:
    """Return the distribution of a function of a `PairContrast`; None if none or inaccurate."""
    variables = _get_cross_group_variables(tree, context)
    if len(variables) != 2 or len(context.get_free_variables(tree)) > 2:
        return None
    for expression in (tree, rewrite_as_ratio(tree, *variables)):
        for part in walk_tree(expression):
            pair = is_separable(part, expression, context) and match_pair_contrast(part, context)
            if not pair:
                continue
            if (estimate := _refine_pair(pair, context)) is None:
                return None
            context = context.include_input(estimate.method, estimate.cdf_error)
            variable, context = context.add_variable(estimate.distribution)
            return estimate_distribution(replace_subtree(expression, part, variable), context)
    return None


def _refine_pair(pair: PairContrast, context: EvaluationContext) -> DistributionEstimate | None:
    cache: dict[int, tuple[Distribution, float]] = {}

    def build_cached(candidate: EvaluationContext) -> Distribution:
        if (node_count := _count_nodes(candidate)) not in cache:
            cache[node_count] = pair.build_distribution(candidate)
        return cache[node_count][0]

    (variable,) = context.get_free_variables(pair.first)
    start = refine_context(context) or context
    # If the next rule has many more nodes, they lie near zero dispersion, where a pair needs them.
    if (graded := refine_context(start)) and _count_nodes(graded) > 1.5 * _count_nodes(start):
        start = graded
    while pair.by_node and not get_hyperparameter_rule(variable, start).resolves_locations:
        start = refine_context(start) or start
    distribution = build_cached(start)
    ((_, pair_error),) = cache.values()
    # The general method is so slow that a batch accepts a larger error here.
    if not pair_error < (2 * _CDF_ATOL if context.size == 1 else _MAX_CDF_ERROR):
        return None
    max_nodes = np.inf
    if pair_error:
        max_nodes = min(_MAX_NODE_GROWTH * _count_nodes(start), _MAX_TABLES / context.size)
    points = distribution.quantile(_PROBE_LEVELS)
    error, best = _find_converged_rule(build_cached, points, start, max_nodes, 2 * pair_error)
    if not pair.by_node:
        best = refine_context(best) or best
    distribution, pair_error = cache[_count_nodes(best)]
    return DistributionEstimate(distribution, Method.QUADRATURE, error + pair_error)


def _count_nodes(context: EvaluationContext) -> int:
    return max(len(p.shared.log_weights) for p in context.posteriors.values() if p.shared)


def _compute_max_abs_difference(first: Array, second: Array) -> float:
    return float(np.nanmax(np.abs(first - second), initial=0))


def _find_converged_rule(
    build: Callable[[EvaluationContext], Distribution],
    points: ExtendedFloat,
    context: EvaluationContext,
    max_nodes: float,
    noise: float = 0.0,
) -> tuple[float, EvaluationContext]:
    """Return the smallest CDF change at `points` between successive rules, and the coarser rule."""

    def get_finer_context(
        current: EvaluationContext, best: Refinement[EvaluationContext, Array]
    ) -> EvaluationContext | None:
        finer = refine_context(current)
        is_too_costly = finer and _count_nodes(finer) > max_nodes and best.change < _MAX_CDF_ERROR
        return None if is_too_costly else finer

    best = refine_to_tolerance(
        lambda candidate: build(candidate).cdf(points),
        context,
        get_finer_context,
        _compute_max_abs_difference,
        _CDF_ATOL + noise,
        _MIN_IMPROVEMENT,
    )
    return best.change, best.level


def _select_narrower_parameter(
    tree: Node, variables: list[RandomVariable], context: EvaluationContext
) -> RandomVariable | None:
    """Return the narrower of two parameters of one population if the other is invertible."""
    is_pair = len(variables) == 2 and all(variable.kind == "parameter" for variable in variables)
    if not is_pair or context.size > _MAX_HERMITE_BATCH_SIZE:
        return None
    if get_node_variable(variables[0]) != get_node_variable(variables[1]):
        return None
    outer, inner = sorted(variables, key=lambda v: np.max(context.get_distribution(v).sd()))
    return outer if is_invertible(tree, ZERO, inner, context) else None


def _build_hermite_mixture(
    tree: Node, outer: RandomVariable, context: EvaluationContext
) -> Distribution:
    """Integrate over `outer` by a fixed Gauss-Hermite rule, many times faster than adaptively.

    It is accurate only where both posteriors are smooth and unimodal; the caller must check.
    """
    logs = get_hyperparameter_rule(outer, context).log_weights[:, None] + np.log(_NORMAL_WEIGHTS)
    nodes, hermite_index = np.nonzero(logs > _LOG_NEGLIGIBLE)
    expanded = context.take(np.tile(np.arange(context.size), len(nodes)))
    node_index = ExtendedFloat(np.repeat(nodes, context.size))
    expanded = expanded.condition_on(get_node_variable(outer), node_index)
    levels = np.repeat(ndtr(_NORMAL_NODES)[hermite_index], context.size)
    expanded = expanded.condition_on(outer, expanded.get_distribution(outer).quantile(levels))
    log_weights = np.repeat(logs[nodes, hermite_index][:, None], context.size, axis=1)
    return distributions.MixtureSameFamily(log_weights, build_distribution(tree, expanded))
