"""Exact log probabilities of events, and log densities of expressions."""

from functools import partial, reduce

import numpy as np

from priorly.expressions.nodes import COMPARISONS, Node, walk_tree
from priorly.inference.queries.arithmetic import evaluate_expression
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import find_outer_candidates, is_continuous
from priorly.inference.queries.estimate import QUADRATURE_RTOL, LogResult
from priorly.inference.queries.exact import partition_of_unity, univariate
from priorly.inference.queries.exact.elimination import eliminate_variable
from priorly.inference.queries.interval_arithmetic import crosses_pole
from priorly.inference.queries.linear_combinations import merge_linear_terms
from priorly.inference.queries.planner import factorize_event, select_outer_variables
from priorly.inference.queries.rewriting import ONE, expand_event, split_branches
from priorly.inference.queries.variables import RandomVariable, apply_op, get_args, has_op
from priorly.numerics.arrays import Array

MIN_REPORTED_ERROR = 1e-300
"""Replaces a smaller error that violates the accuracy standard, which 0 would not signal."""
UNRESOLVED_PEAK_MASS = 1e-12
"""Upper bound on the mass of a peak too narrow to locate in float64."""


def compute_log_probability(
    event: Node, context: EvaluationContext, outer: RandomVariable | None = None
) -> LogResult:
    """Return log P(`event`) and its relative error. The integration plan must have finite depth.

    `outer` selects one of the plan's outer variables; None selects automatically.
    """
    event, context = merge_linear_terms(event, context)
    event = expand_event(event)
    variables = context.get_free_variables(event)
    if not variables:
        return univariate.compute_log_indicator(event, context)
    if candidates := select_outer_variables(event, context):
        comparisons = (node for node in walk_tree(event) if has_op(node, *COMPARISONS))
        log, error, method = eliminate_variable(
            context,
            candidates if outer is None else [outer],
            [(left, right) for left, right in map(get_args, comparisons)],
            partial(compute_log_probability, event),
            is_solved=True,
        )
        # The integral can appear to diverge only if the integrand vanishes and is flat to rounding.
        is_divergent = log == np.inf
        log = np.where(is_divergent, -np.inf, np.minimum(log, 0))
        return LogResult(log, np.where(is_divergent, np.inf, error), method)
    if len(variables) == 1:
        return univariate.compute_log_probability(event, variables[0], context)
    parts = [compute_log_probability(part, context) for part in factorize_event(event, context)]
    logs, errors, methods = zip(*parts, strict=True)
    join = np.add if has_op(event, "and") else _compute_log_union
    return LogResult(reduce(join, logs), reduce(np.add, errors), max(methods))


def get_log_tolerance(log: Array) -> Array:
    """Return the error that the accuracy standard allows in `log`."""
    return QUADRATURE_RTOL + 1e-12 * np.abs(np.nan_to_num(log, neginf=0))


def integrate_with_best_order(event: Node, context: EvaluationContext) -> LogResult:
    """Return log P(`event`) and its error, retrying inaccurate elements in other orders.

    A peak too narrow to locate along one variable, as near a pole, may be wide along another.
    """
    result = compute_log_probability(event, context)
    candidates = select_outer_variables(expand_event(event), context)
    if len(candidates) < 2:
        return result
    is_near_pole = crosses_pole(event, context).any() & (result.log < np.log(1e-4))
    for outer in candidates:
        # A small error is not retried: it is a narrow variable's rounding noise, in every order.
        is_inaccurate = result.error > 1e-4 + get_log_tolerance(result.log)
        if len(index := np.flatnonzero(is_near_pole | is_inaccurate)):
            log, error, _ = compute_log_probability(event, context.take(index), outer)
            is_better = log - 10 * error > (result.log - 10 * result.error)[index]
            result = result.replace_at(index[is_better], log[is_better], error[is_better])
    return result


def bound_unresolved_mass(log: Array, error: Array) -> Array:
    """Bound the mass that an integral may have omitted, where `error` exceeds the tolerance."""
    is_unconverged = error > np.maximum(
        get_log_tolerance(log), np.minimum(QUADRATURE_RTOL * np.abs(log), 1e-3)
    )
    return np.where(
        is_unconverged, np.where(error > 1e-3, UNRESOLVED_PEAK_MASS, MIN_REPORTED_ERROR), 0
    )


def _compute_log_union(a: Array, b: Array) -> Array:
    return np.minimum(np.logaddexp(a, b + np.log(-np.expm1(a))), 0)


def compute_log_density(tree: Node, target: RandomVariable, context: EvaluationContext) -> Array:
    """Return the log density of the continuous expression `tree` at the value of `target`."""
    tree, context = merge_linear_terms(tree, context)
    pieces = split_branches(tree, tuple(context.get_free_variables(tree)))
    logs = [
        _compute_branch_log_density(smooth, conditions, target, context)
        for conditions, smooth in pieces
    ]
    return np.broadcast_to(reduce(np.logaddexp, logs), context.size)


def _compute_branch_log_density(
    tree: Node,
    conditions: tuple[Node, ...],
    target: RandomVariable,
    context: EvaluationContext,
    weight: Node = ONE,
) -> Array:
    """Return the log density of a smooth `tree`, weighted by `weight`, where `conditions` hold."""
    if not conditions:
        tree, context = merge_linear_terms(tree, context)
    variables = context.get_free_variables(tree)
    if not variables:
        return np.full(context.size, -np.inf)
    all_variables = context.get_free_variables(apply_op("and", tree, *conditions))
    candidates = find_outer_candidates(context, all_variables, context.fixed)
    if len(variables) == 1 and variables[0] in candidates:
        return _sum_root_densities(tree, conditions, target, context, weight)
    outer_variables = select_outer_variables(apply_op("<=", tree, target), context)
    best = [variable for variable in outer_variables if variable in candidates]
    equations = [(tree, target), *((get_args(c)[0], get_args(c)[1]) for c in conditions)]

    def log_integrand(conditioned: EvaluationContext, weight: Node = ONE) -> LogResult:
        # A point that rounds onto a pole carries no mass.
        log = _compute_branch_log_density(tree, conditions, target, conditioned, weight)
        return LogResult(np.where(log < np.inf, log, -np.inf))

    def integrate_partitioned(subset: EvaluationContext) -> LogResult:
        parts, subset = partition_of_unity.build_partition_weights(tree, variables, subset)
        logs = (
            eliminate_variable(subset, [outer], equations, partial(log_integrand, weight=part)).log
            for outer, part in zip(variables, parts, strict=True)
        )
        return LogResult(reduce(np.logaddexp, logs))

    can_partition = set(best) == set(variables)
    return eliminate_variable(
        context,
        best or candidates[:1],
        equations,
        log_integrand,
        is_solved=True,
        integrate_partitioned=integrate_partitioned if can_partition else None,
    ).log


def _sum_root_densities(
    tree: Node,
    conditions: tuple[Node, ...],
    target: RandomVariable,
    context: EvaluationContext,
    weight: Node,
) -> Array:
    """Return the weighted log density of `tree` in its one free variable; -inf if discrete."""
    (variable,) = context.get_free_variables(tree)
    total = np.full(context.size, -np.inf)
    if not is_continuous(context.get_distribution(variable)):
        return total
    for root, log in univariate.compute_root_densities(tree, target, variable, context):
        if conditions:
            conditioned = context.condition_on(variable, root)
            log_probability = compute_log_probability(apply_op("and", *conditions), conditioned).log
            log = np.where(log > -np.inf, log + log_probability, log)
        if weight != ONE:
            log = log + evaluate_expression(weight, {**context.fixed, variable: root}).log
        total = np.logaddexp(total, np.where(np.isnan(log), -np.inf, log))
    return total
