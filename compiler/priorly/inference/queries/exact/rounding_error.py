"""Bound the float64 errors of a probability that the quadrature error estimate omits."""

from dataclasses import replace
from functools import reduce

import numpy as np

from priorly.expressions.nodes import Node, walk_tree
from priorly.inference.queries.context import CLIP_BOUNDS, EvaluationContext
from priorly.inference.queries.dependence import is_continuous
from priorly.inference.queries.estimate import QUADRATURE_RTOL, Method
from priorly.inference.queries.exact.probability import (
    MIN_REPORTED_ERROR,
    compute_log_probability,
    get_log_tolerance,
    integrate_with_best_order,
)
from priorly.inference.queries.interval_arithmetic import compute_bounds, crosses_pole
from priorly.inference.queries.planner import Task, select_method
from priorly.inference.queries.rewriting import KINK_OPS
from priorly.inference.queries.variables import RandomVariable, apply_op, get_args, has_op
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat


def bound_interval_rounding_error(event: Node, context: EvaluationContext, log: Array) -> Array:
    """Bound the rounding error of a narrow interval, as in `abs(p[a] - p[b]) < 1e-15`."""
    error = np.zeros(context.size)
    has_interval = any(has_op(part, "and", "**", *KINK_OPS) for part in walk_tree(event))
    index = np.flatnonzero(log < -9)
    if len(index) and (has_interval or crosses_pole(event, context).any()):
        widened = replace(context.take(index), rounds_outward=True)
        log_widened = integrate_with_best_order(event, widened).log
        change, tolerance = log_widened - log[index], get_log_tolerance(log_widened)
        difference = np.exp(log_widened) - np.exp(log[index])
        error[index] = np.where(change > tolerance / 100, difference, 0)
        error[index] += np.where(change > 100 * tolerance, MIN_REPORTED_ERROR, 0)
    return error


def bound_clipping_error(event: Node, context: EvaluationContext, log: Array) -> Array:
    """Bound the error from clipping `context.clipped_parameters` to `CLIP_BOUNDS`."""
    error = np.zeros(context.size)
    for variable in sorted(context.clipped_parameters - set(context.fixed), key=repr):
        if not any(other.source == variable.source for other in context.get_free_variables(event)):
            continue
        distribution = context.get_distribution(variable)
        log_threshold = log + np.log(QUADRATURE_RTOL) + get_log_tolerance(log)
        tails = distribution.logcdf, distribution.logsf
        for limit, inward, tail in zip(CLIP_BOUNDS, (1e5, 1e-5), tails, strict=True):
            log_mass = np.broadcast_to(tail(limit), context.size)
            index = np.flatnonzero(log_mass > log_threshold)
            if len(index) and is_continuous(distribution):
                log_change = _bound_log_change(event, context.take(index), variable, limit, inward)
                log_error = log_mass[index] + log_change
                is_significant = log_error > log_threshold[index]
                error[index] += np.where(is_significant, np.exp(log_error) + MIN_REPORTED_ERROR, 0)
    return error


def _bound_log_change(
    event: Node, context: EvaluationContext, variable: RandomVariable, limit: float, inward: float
) -> Array:
    """Bound the log change in P(`event`) beyond `limit`, from its direction of change there."""
    contexts = [
        context.condition_on(variable, ExtendedFloat(np.full(context.size, x)))
        for x in (limit, limit * inward)
    ]
    if select_method(Task.AUXILIARY_PROBABILITY, event, contexts[0]) is Method.QMC:
        return np.zeros(context.size)
    log_at_limit, log_inside = (
        compute_log_probability(event, conditioned).log for conditioned in contexts
    )
    change = np.where(log_at_limit > log_inside, np.log(-np.expm1(log_at_limit)), log_at_limit)
    return np.where(
        np.abs(log_at_limit - log_inside) < get_log_tolerance(log_at_limit) / 10, -np.inf, change
    )


def is_possible(event: Node, context: EvaluationContext) -> Array:
    """Return where interval arithmetic allows `event` on more than isolated points."""
    if has_op(event, "and", "or"):
        join = np.logical_and if has_op(event, "and") else np.logical_or
        return reduce(join, (is_possible(part, context) for part in get_args(event)))
    low, high = compute_bounds(apply_op("-", *get_args(event)), context)
    return (high > 0) & has_op(event, ">", ">=", "!=") | (low < 0) & has_op(event, "<", "<=", "!=")
