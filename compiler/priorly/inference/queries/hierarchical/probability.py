"""Probabilities and means for hierarchical groups, refined over the hyperparameter rule."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from priorly.expressions.nodes import Node
from priorly.inference.queries import moments
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import get_node_variable
from priorly.inference.queries.estimate import QUADRATURE_RTOL, Estimate, Method
from priorly.inference.queries.hierarchical.nodes import (
    condition_on_first_node,
    condition_on_hyperparameters,
    get_hyperparameter_rule,
    get_pooled_variables,
    refine_context,
)
from priorly.inference.queries.interval_arithmetic import compute_bounds
from priorly.inference.queries.planner import Task, estimate_node_cost
from priorly.inference.queries.probability import compute_probability
from priorly.inference.queries.rewriting import ONE, has_kink
from priorly.inference.queries.variables import RandomVariable, apply_op
from priorly.numerics.arrays import Array, Index
from priorly.numerics.convergence import Refinement, refine_to_tolerance
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import log1mexp
lazy from priorly.model.pooling.rare_events import LogEstimate

_MIN_SCALE = 1e-3
"""Below this magnitude, the tolerance of a refined value is absolute."""


def refine_until_converged(
    compute: Callable[[EvaluationContext], Estimate], context: EvaluationContext
) -> Estimate:
    """Repeat `compute` on finer hyperparameter rules until two successive results agree."""

    def get_finer_context(
        current: EvaluationContext, best: Refinement[EvaluationContext, Estimate]
    ) -> EvaluationContext | None:
        return refine_context(current) if best.fine.method is Method.HYPERPARAMETER_RULE else None

    def compute_change(coarse: Estimate, fine: Estimate) -> Array:
        return np.nan_to_num(np.abs(fine.value.value - coarse.value.value))

    def measure_relative_change(coarse: Estimate, fine: Estimate) -> float:
        scale = np.maximum(np.abs(fine.value.value), _MIN_SCALE)
        return float(np.nanmax(compute_change(coarse, fine) / scale, initial=0))

    step = refine_to_tolerance(
        compute, context, get_finer_context, measure_relative_change, QUADRATURE_RTOL
    )
    if step.fine is step.coarse:
        return step.fine
    return step.fine.add_error(ExtendedFloat(compute_change(step.coarse, step.fine)))


def compute_pooled_probability(event: Node, context: EvaluationContext) -> Estimate:
    """Like `compute_probability`, but with a relative error under a hierarchical prior too."""
    if (
        integral := _plan_hyperparameter_integral(Task.PROBABILITY_AT_NODE, event, context)
    ) is None:
        return refine_until_converged(partial(compute_probability, event), context)

    def compute_conditional(subset: EvaluationContext) -> LogEstimate:
        result = compute_probability(event, subset)
        return _attach_relative_errors([result.value.log, result.value.log1m], result, subset.size)

    def integrate_adaptive(subset: EvaluationContext) -> Estimate:
        """Integrate the event and its complement, so that the rarer keeps its relative accuracy."""
        logs, errors = integral.integrate_conditional(compute_conditional, subset)
        rare, log_smaller = logs[:, 0] < logs[:, 1], logs.min(axis=1)
        log, log1m = (np.where(side, log_smaller, log1mexp(log_smaller)) for side in (rare, ~rare))
        smaller = ExtendedFloat.from_log(log_smaller)
        error = Estimate.from_relative_error(smaller, np.where(rare, *errors.T)).error
        value = ExtendedFloat(np.exp(log), lambda: log, lambda: log1m)
        return Estimate(value, error, Method.QUADRATURE)

    if integral.spans_groups:
        return integrate_adaptive(context)
    # One group's marginal is accurate except for the mass that its rule omits.
    result = compute_probability(event, context)
    log_smaller = np.minimum(result.value.log, result.value.log1m)
    is_inaccurate = result.error.log > log_smaller + np.log(QUADRATURE_RTOL / 10)
    return _apply_fallback(result, is_inaccurate, integrate_adaptive, context)


def compute_pooled_mean(tree: Node, context: EvaluationContext) -> Estimate:
    """Like `compute_mean`, but adaptive for `max(x - y, 0)`, which a rare event may dominate."""
    integral = None
    if has_kink(tree) and np.all(compute_bounds(tree, context)[0] == 0):
        integral = _plan_hyperparameter_integral(
            Task.MEAN_AT_NODE, apply_op("<", tree, ONE), context
        )
    if integral is None:
        return refine_until_converged(partial(moments.compute_mean, tree), context)

    def compute_conditional(subset: EvaluationContext) -> LogEstimate:
        result = moments.compute_mean(tree, subset)
        return _attach_relative_errors([result.value.log], result, subset.size)

    def integrate_adaptive(subset: EvaluationContext) -> Estimate:
        logs, errors = integral.integrate_conditional(compute_conditional, subset)
        mean = ExtendedFloat.from_log(logs[:, 0])
        return Estimate.from_relative_error(mean, errors[:, 0], Method.QUADRATURE)

    result = moments.compute_mean(tree, context)
    finite = result.value.log < np.inf
    unverified = replace(result, error=ExtendedFloat(np.where(finite, np.inf, 0)))
    return _apply_fallback(unverified, finite, integrate_adaptive, context)


class _HyperparameterIntegral(NamedTuple):
    node: RandomVariable
    spans_groups: bool
    cost: float

    def integrate_conditional(
        self, conditional_fn: Callable[[EvaluationContext], LogEstimate], context: EvaluationContext
    ) -> LogEstimate:
        def evaluate_at_nodes(locations: Array, dispersions: Array, index: Index) -> LogEstimate:
            fixed = condition_on_hyperparameters(context, self.node, locations, dispersions, index)
            return conditional_fn(fixed)

        rule = get_hyperparameter_rule(self.node, context)
        return rule.compute_expectation(evaluate_at_nodes, context.size, self.cost)


def _plan_hyperparameter_integral(
    task: Task, event: Node, context: EvaluationContext
) -> _HyperparameterIntegral | None:
    """Return None unless there is one population, given which `event` has an exact method."""
    pooled = get_pooled_variables(event, context)
    if len({get_node_variable(variable) for variable in pooled}) != 1:
        return None
    node = get_node_variable(pooled[0])
    if (cost := estimate_node_cost(task, event, condition_on_first_node(context, node))) is None:
        return None
    spans_groups = len({variable.source for variable in pooled}) > 1
    return _HyperparameterIntegral(node, spans_groups, cost)


def _attach_relative_errors(logs: list[Array], estimate: Estimate, size: int) -> LogEstimate:
    columns = np.stack([np.broadcast_to(log, size) for log in logs])
    return columns.T, np.fmin(np.exp(estimate.error.log - columns), 1).T


def _apply_fallback(
    estimate: Estimate,
    mask: Array,
    fallback: Callable[[EvaluationContext], Estimate],
    context: EvaluationContext,
) -> Estimate:
    """Replace `estimate` by the result of `fallback` where `mask` holds, if more accurate."""
    if not (mask := np.broadcast_to(mask, context.size)).any():
        return estimate
    other = fallback(context.take(np.flatnonzero(mask)))
    index = np.maximum(np.cumsum(mask) - 1, 0)
    other = Estimate(other.value[index], other.error[index], other.method)
    return Estimate.where(mask & (other.error < estimate.error), other, estimate)
