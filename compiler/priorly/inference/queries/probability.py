"""The probability of an event by the planned method, with a bound on its error."""

import numpy as np

from priorly.expressions.nodes import Apply, Node, Number
from priorly.inference.queries import qmc
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import get_marginal, has_conditional
from priorly.inference.queries.estimate import (
    Estimate,
    LogResult,
    Method,
    combine_estimates,
    get_closed_form_rtol,
)
from priorly.inference.queries.exact.integration_order import tabulate_subexpressions
from priorly.inference.queries.exact.probability import (
    MIN_REPORTED_ERROR,
    UNRESOLVED_PEAK_MASS,
    bound_unresolved_mass,
    compute_log_probability,
    integrate_with_best_order,
)
from priorly.inference.queries.exact.rounding_error import (
    bound_clipping_error,
    bound_interval_rounding_error,
    is_possible,
)
from priorly.inference.queries.exact.tabulated import (
    FAR_TAIL_PROBABILITY,
    MIN_LOG_PROBABILITY,
    can_interpolate_tails,
    enable_tail_interpolation,
)
from priorly.inference.queries.planner import (
    Task,
    normalize_expression,
    requires_integration,
    select_method,
)
from priorly.inference.queries.rewriting import expand_event, negate_event
from priorly.inference.queries.variables import RandomVariable, count_variables, get_args, has_op
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat

OMITTED_NODE_WEIGHT = 1e-11
"""Upper bound on the total weight of the nodes that a hyperparameter rule omits."""
_TAIL_INTERPOLATION_RTOL = 5e-9
"""The relative error that far-tail interpolation adds."""


def compute_probability(event: Node, context: EvaluationContext) -> Estimate:
    """Return P(`event`) by nested integration, after tabulation if needed, or else by QMC.

    If the error underflows to 0, the log probability meets the accuracy standard.
    """
    if (product := _apply_chain_rule(event, context)) is not None:
        return product
    event, context = normalize_expression(event, context)
    if select_method(Task.PROBABILITY, event, context) is Method.QUADRATURE:
        result = integrate_with_best_order(event, context)
        rounding_error = bound_interval_rounding_error(event, context, result.log)
        return _build_estimate(event, context, result, context.probability_error + rounding_error)
    reduced_event, reduced_context = tabulate_subexpressions(event, context)
    if select_method(Task.AUXILIARY_PROBABILITY, reduced_event, reduced_context) is Method.QMC:
        return qmc.estimate_probability(event, context)
    return _integrate_tabulated(reduced_event, reduced_context, context.probability_error)


def _integrate_tabulated(event: Node, context: EvaluationContext, tail_error: float) -> Estimate:
    """Integrate over tabulated variables, and again with far-tail interpolation where rare.

    `tail_error` is the absolute error without that of the tables, which the interpolation removes.
    """
    result = compute_log_probability(event, context)
    is_rare = (result.log < np.log(FAR_TAIL_PROBABILITY)) & can_interpolate_tails(context)
    abs_error = np.where(is_rare, tail_error, context.probability_error)
    if len(index := np.flatnonzero(is_rare)):
        tail = integrate_with_best_order(event, enable_tail_interpolation(context.take(index)))
        result = result.replace_at(index, tail.log, tail.error + _TAIL_INTERPOLATION_RTOL)
        is_truncated = (result.log < 0.99 * MIN_LOG_PROBABILITY) & is_possible(event, context)
        abs_error += np.where(is_truncated, MIN_REPORTED_ERROR, 0)
    return _build_estimate(event, context, result, abs_error)


def _build_estimate(
    event: Node, context: EvaluationContext, result: LogResult, abs_error: Array
) -> Estimate:
    """Add to `abs_error` the integration error of `result`, and the errors that it omits."""
    is_integral = requires_integration(event, context)
    if is_integral and len(near_one := np.flatnonzero(result.log > -1e-3)):
        # Near 1, integrate the complement to keep its relative accuracy.
        complement = compute_log_probability(negate_event(event), context.take(near_one))
        result = result.replace_at(near_one, np.log1p(-np.exp(complement.log)), complement.error)
    log, method = result.log, max(result.method, context.input_method)
    value = ExtendedFloat.from_log(log)
    smaller_tail = ExtendedFloat.from_log(np.minimum(log, value.log1m))
    omitted_weight = (
        OMITTED_NODE_WEIGHT if Method.HYPERPARAMETER_RULE in (result.method, method) else 0
    )
    abs_error = abs_error + (omitted_weight + bound_unresolved_mass(smaller_tail.log, result.error))
    if is_integral:
        abs_error += bound_clipping_error(event, context, log)
    if is_integral and result.method >= Method.QUADRATURE and (is_zero := log == -np.inf).any():
        # An integral of 0 does not prove that the event is impossible.
        abs_error += np.where(is_zero & is_possible(event, context), UNRESOLVED_PEAK_MASS, 0)
    rtol = np.minimum(result.error + get_closed_form_rtol(smaller_tail.log), 1)
    error = Estimate.from_relative_error(smaller_tail, rtol).error + ExtendedFloat(abs_error)
    return Estimate(value, error, method)


def _apply_chain_rule(event: Node, context: EvaluationContext) -> Estimate | None:
    """Multiply conditional masses where `event` fixes entries of a count vector; else None."""
    variables = count_variables(event)
    vectors = {(variable.kind, variable.source, variable.draw_id) for variable in variables}
    if not has_op(event, "and") or len(vectors) != 1:
        return None
    for part in get_args(expand_event(event)):
        match part:
            case Apply("==", (RandomVariable("draw") as variable, Number(count))):
                if _is_free_count(variable, context):
                    return _condition_on_count(event, variable, count, context)
    return None


def _condition_on_count(
    event: Node, variable: RandomVariable, count: float, context: EvaluationContext
) -> Estimate:
    log_mass = context.get_distribution(variable).logpdf(np.full(context.size, count))
    mass = Estimate.from_relative_error(ExtendedFloat.from_log(log_mass))
    if not (is_possible_count := log_mass > -np.inf).any():
        return mass
    conditional = compute_probability(event, context.condition_on(variable, ExtendedFloat(count)))
    return Estimate.where(is_possible_count, combine_estimates("*", mass, conditional), mass)


def _is_free_count(variable: RandomVariable, context: EvaluationContext) -> bool:
    posterior = context.posteriors[variable.source]
    is_vector = len(variable.key) > 1 and not posterior.shared and not posterior.get_components()
    is_free = variable not in context.fixed and has_conditional(context, variable, context.fixed)
    return is_vector and is_free and get_marginal(context, variable).discrete
