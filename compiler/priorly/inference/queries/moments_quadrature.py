"""Moments by quadrature: integrate the conditional moments over one variable."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from priorly.expressions.nodes import Node, Number
from priorly.inference.queries import qmc
from priorly.inference.queries.arithmetic import evaluate_expression
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import find_outer_candidates, get_marginal, is_continuous
from priorly.inference.queries.estimate import (
    CLOSED_FORM_RTOL,
    EXACT_ZERO,
    UNDEFINED,
    Estimate,
    LogResult,
    Method,
    combine_estimates,
)
from priorly.inference.queries.exact.elimination import eliminate_variable
from priorly.inference.queries.exact.expectation import LogFunction
from priorly.inference.queries.exact.integration_order import tabulate_subexpressions
from priorly.inference.queries.exact.inversion import find_roots
from priorly.inference.queries.exact.tabulated import TabulatedExpression
from priorly.inference.queries.interval_arithmetic import compute_bounds, crosses_pole
from priorly.inference.queries.linear_combinations import merge_linear_terms
from priorly.inference.queries.planner import Task, select_method, select_outer_variables
from priorly.inference.queries.rewriting import (
    ZERO,
    find_divisors,
    find_singularities,
    rewrite_as_odds,
    split_branches,
    to_linear_form,
)
from priorly.inference.queries.variables import RandomVariable, apply_op
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat


class MomentFunctions(NamedTuple):
    """Callbacks for the conditional moments inside an integral, which may have closed forms."""

    mean: Callable[..., Estimate]
    sd: Callable[[Node, EvaluationContext], Estimate]


def is_near_one(value: Array) -> Array:
    near: Array = np.abs(np.abs(value) - 1) < 1e-4
    return near


def mask_undefined_sd(mean: Estimate, sd: Estimate) -> Estimate:
    """Return `sd`, but infinite where `mean` is infinite and NaN where `mean` is NaN."""
    sd = sd.replace_value(mean.value.log == np.inf, ExtendedFloat(np.inf))
    return sd.replace_value(np.isnan(mean.value.value), UNDEFINED).include_method(mean.method)


def _select_integration_variable(
    tree: Node, context: EvaluationContext
) -> tuple[Node, EvaluationContext, RandomVariable | None]:
    """Return the rewritten tree, its context and the outermost variable; None if too deep."""
    tree, context = merge_linear_terms(rewrite_as_odds(tree), context)
    if not (variables := context.get_free_variables(tree)):
        return tree, context, None
    candidates = find_outer_candidates(context, variables, context.fixed)
    if candidates and candidates[0].kind in ("node", "component"):
        return tree, context, candidates[0]
    # Given the parameters, draws are independent, and the moments of their sum need no integral.
    parameters = [variable for variable in candidates if variable.kind == "parameter"]
    is_linear = all(
        isinstance(t, RandomVariable) and t.kind != "extra" for t in to_linear_form(tree).weights
    )
    if (
        is_linear
        and parameters
        and len(context.posteriors[parameters[0].source].base.family.keys) <= 2
    ):
        return tree, context, parameters[0]
    if len(variables) > 2:
        tree, context = tabulate_subexpressions(tree, context)
        candidates = find_outer_candidates(context, context.get_free_variables(tree), context.fixed)
    if select_method(Task.MOMENT, tree, context) is Method.QMC:
        return tree, context, None
    planned = select_outer_variables(apply_op("<=", tree, ZERO), context)
    return tree, context, (*planned, *candidates)[0]


def _find_tabulated_divergence(
    tree: Node, context: EvaluationContext, moment: Callable[[Node, EvaluationContext], Estimate]
) -> Array:
    """Return ±inf where `tree` is linear in a tabulated variable whose `moment` is infinite.

    A table truncates the tails, which would hide the divergence. Elsewhere the result is 0.
    """
    divergence = np.zeros(context.size)
    marginals = {a: get_marginal(context, a) for a in context.get_free_variables(tree)}
    for variable, table in marginals.items():
        if not isinstance(table, TabulatedExpression):
            continue
        log_moment = moment(table.exact.tree, table.exact.context).value.log
        is_divergent = ~(np.broadcast_to(log_moment, table.exact.size) < np.inf)[table.groups]
        if not is_divergent.any():
            continue
        medians = {a: marginal.quantile(0.5) for a, marginal in marginals.items()}
        for limit in table.support():
            if np.isinf(limit).all():
                probe = ExtendedFloat.from_log(1e4) * ExtendedFloat(np.sign(limit))
                value = evaluate_expression(tree, {**context.fixed, **medians, variable: probe})
                divergence = divergence + np.where(is_divergent & (value.log > 9e3), value.value, 0)
    return divergence


def integrate_mean(tree: Node, context: EvaluationContext, moments: MomentFunctions) -> Estimate:
    """Return the mean by the law of total expectation, or by QMC if that is nested too deeply."""
    tree, context, outer = _select_integration_variable(tree, context)
    if not context.get_free_variables(tree):  # The variables cancelled.
        return moments.mean(tree, context)
    divergence = _find_tabulated_divergence(tree, context, moments.mean)
    if divergence.all():
        mean = EXACT_ZERO
    elif outer is None:
        mean = _estimate_mean_qmc(tree, context)
    else:
        mean = _integrate_mean_over(tree, context, outer, moments)
    mean = mean.replace_value(divergence != 0, ExtendedFloat(divergence))
    return mean.include_method(context.input_method)


def _integrate_mean_over(
    tree: Node, context: EvaluationContext, outer: RandomVariable, moments: MomentFunctions
) -> Estimate:
    """Integrate the conditional mean of `tree` over `outer`."""
    low, high = compute_bounds(tree, context)
    if np.all(low >= 0) or np.all(high <= 0):
        log_mean = partial(_compute_log_moment, moments.mean, tree)
        log, error, method = _integrate_moment(tree, context, outer, log_mean)
        magnitude = ExtendedFloat.from_log(log)
        mean = magnitude if np.all(low >= 0) else -magnitude
        return Estimate.from_relative_error(mean, error + CLOSED_FORM_RTOL, method)
    scale = _estimate_scale(tree, context)
    scale_variable, context = context.add_constant(scale)

    def compute_log_parts(conditioned: EvaluationContext) -> LogResult:
        # g = s·(e^a − e^−a)/2 with a = asinh(g/s): two smooth, positive parts, one for each tail.
        mean = moments.mean(tree, conditioned)
        ratio = mean.value / conditioned.fixed[scale_variable]
        a = np.where(ratio.log > 20, ratio.sign * (ratio.log + np.log(2)), np.arcsinh(ratio.value))
        logs = np.where(np.isnan(a), np.inf, np.stack([a, -a]))
        return LogResult(np.broadcast_to(logs, (2, conditioned.size)), method=mean.method)

    logs, errors, method = _integrate_moment(tree, context, outer, compute_log_parts)
    positive, negative = (ExtendedFloat.from_log(log) * scale * ExtendedFloat(0.5) for log in logs)
    positive_rtol, negative_rtol = map(ExtendedFloat, errors + 1e-12)
    abs_error = positive * positive_rtol + negative * negative_rtol
    abs_error = ExtendedFloat.where(logs.max(axis=0) == np.inf, ExtendedFloat(0.0), abs_error)
    is_undefined = logs.min(axis=0) == np.inf
    is_undefined = is_undefined | _has_divergent_conditional_sd(tree, context, outer, moments)
    return Estimate(positive - negative, abs_error, method).replace_value(is_undefined, UNDEFINED)


def _compute_log_moment(
    moment: Callable[[Node, EvaluationContext], Estimate], tree: Node, context: EvaluationContext
) -> LogResult:
    estimate = moment(tree, context)
    return LogResult(estimate.value.log, method=estimate.method)


def _has_divergent_conditional_sd(
    tree: Node, context: EvaluationContext, outer: RandomVariable, moments: MomentFunctions
) -> Array:
    """Detect an undefined mean with finite conditional means, as that of `next / mean`."""
    unbounded = np.isinf(np.broadcast_arrays(*compute_bounds(tree, context))).all(axis=0)
    if (
        outer.kind != "parameter"
        or len(context.get_free_variables(tree)) < 2
        or not unbounded.any()
    ):
        return np.zeros(1, bool)
    log_sd = partial(_compute_log_moment, moments.sd, tree)
    typical = context.condition_on(outer, context.get_distribution(outer).quantile(0.6))
    is_typically_finite = log_sd(typical).log < np.inf
    log_mean_sd = _integrate_moment(tree, context, outer, log_sd).log
    is_divergent: Array = unbounded & is_typically_finite & (log_mean_sd == np.inf)
    return is_divergent


def integrate_sd(tree: Node, context: EvaluationContext, moments: MomentFunctions) -> Estimate:
    """Return the standard deviation by the law of total variance."""
    mean = moments.mean(tree, context, precise_near_one=True)
    if not np.any(has_finite_mean := mean.value.log < np.inf):
        return mask_undefined_sd(mean, EXACT_ZERO)
    tree, context, outer = _select_integration_variable(tree, context)
    if not context.get_free_variables(tree):
        return EXACT_ZERO
    center = ExtendedFloat.where(has_finite_mean, mean.value, ExtendedFloat(0.0))
    is_divergent = _find_tabulated_divergence(tree, context, moments.sd) != 0
    mean = mean.replace_value(is_divergent & has_finite_mean, ExtendedFloat(np.inf))
    center_variable, context = context.add_constant(center)
    if outer is None:
        square = apply_op("**", apply_op("-", tree, center_variable), Number(2.0))
        variance = _estimate_mean_qmc(square, context)
        return mask_undefined_sd(mean, combine_estimates("sqrt", variance))
    near_one = bool(is_near_one(center.value).any())

    def compute_log_squared_deviation(conditioned: EvaluationContext) -> LogResult:
        inner_mean = moments.mean(tree, conditioned, near_one)
        inner_sd = moments.sd(tree, conditioned)
        offset = inner_mean.value - conditioned.fixed[center_variable]
        log = np.logaddexp(2 * inner_sd.value.log, 2 * offset.log)
        method = max(inner_mean.method, inner_sd.method)
        return LogResult(np.where(np.isnan(log), np.inf, log), method=method)

    log, error, method = _integrate_moment(tree, context, outer, compute_log_squared_deviation)
    sd, rtol = ExtendedFloat.from_log(log / 2), error + CLOSED_FORM_RTOL
    method = max(method, context.input_method)
    return mask_undefined_sd(mean, Estimate.from_relative_error(sd, rtol, method))


def _estimate_mean_qmc(tree: Node, context: EvaluationContext) -> Estimate:
    return qmc.estimate_mean(tree, context).replace_value(crosses_pole(tree, context), UNDEFINED)


def _estimate_scale(tree: Node, context: EvaluationContext) -> ExtendedFloat:
    """Return the approximate magnitude of `tree` at central quantiles of its variables."""
    values = dict(context.fixed)
    for i, variable in enumerate(context.get_free_variables(tree)):
        distribution = get_marginal(context, variable)
        points = distribution.quantile(np.roll([0.2, 0.5, 0.8], i)[:, None])
        index = None if variable.kind == "extra" else context.posteriors[variable.source].index
        needs_index = index is not None and distribution.size > 1
        values[variable] = points[:, index] if needs_index else points
    logs = evaluate_expression(tree, values).log
    typical = np.where(np.isfinite(logs), logs, -np.inf).max(axis=0)
    return ExtendedFloat.from_log(np.where(np.isfinite(typical), typical, -700))


def _integrate_moment(
    tree: Node, context: EvaluationContext, outer: RandomVariable, log_integrand: LogFunction
) -> LogResult:
    """Return the log expectation over `outer`; infinite at a non-integrable pole."""

    def integrand(conditioned: EvaluationContext) -> LogResult:
        logs, _, method = log_integrand(conditioned)
        return LogResult(np.broadcast_to(logs, (*logs.shape[:-1], conditioned.size)), method=method)

    is_divergent = _diverges_at_poles(tree, context, outer, integrand)
    if is_divergent.all():
        return LogResult(np.full(is_divergent.shape, np.inf), np.zeros(is_divergent.shape))
    unbounded = not np.isfinite(np.broadcast_arrays(*compute_bounds(tree, context))).all()
    result = eliminate_variable(context, [outer], find_singularities(tree), integrand, unbounded)
    return result._replace(log=np.where(is_divergent, np.inf, result.log))


def _diverges_at_poles(
    tree: Node, context: EvaluationContext, variable: RandomVariable, log_integrand: LogFunction
) -> Array:
    """Return where the integrand grows like 1/distance, or faster, at an interior pole."""
    is_divergent = np.zeros(1, bool)
    for pole, scale in _find_interior_poles(tree, context, variable):
        for side in (-scale, scale):
            points = (ExtendedFloat(pole + side * distance) for distance in (1e-8, 1e-10))
            near, nearer = (log_integrand(context.condition_on(variable, x)).log for x in points)
            is_divergent = is_divergent | (scale > 0) & (nearer - near > 0.999 * np.log(100))
    return is_divergent


def _find_interior_poles(
    tree: Node, context: EvaluationContext, variable: RandomVariable
) -> Iterator[tuple[Array, Array]]:
    """Yield each pole of `tree` in `variable` alone, and a length scale: 0 outside the support."""
    branches = (split_branches(divisor, (variable,)) for divisor in find_divisors(tree))
    for _, divisor in chain.from_iterable(branches):
        low, high = compute_bounds(divisor, context)
        if context.get_free_variables(divisor) != [variable] or np.all((low > 0) | (high < 0)):
            continue
        for _, part in context.get_distribution(variable).get_components():
            if not is_continuous(part):
                continue
            for root in find_roots(divisor, ZERO, variable, part, context):
                pole = np.broadcast_to(root.value, context.size)
                if (is_inside := (pole > part.support()[0]) & (pole < part.support()[1])).any():
                    scale = np.abs(np.where(pole == 0, part.ppf(0.75) - part.ppf(0.25), pole))
                    yield pole, np.where(is_inside, scale, 0)
