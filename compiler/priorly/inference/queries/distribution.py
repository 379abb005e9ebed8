"""Build the distribution of an expression, in the most exact representation that applies."""

from dataclasses import replace
from functools import reduce

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.distributions.derived.transformed import Affine
from priorly.expressions.nodes import Node
from priorly.inference.queries.arithmetic import evaluate_expression
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import (
    get_marginal,
    has_conditional,
    has_finite_support,
    is_continuous,
    partition_independent,
)
from priorly.inference.queries.distribution_estimate import DistributionEstimate
from priorly.inference.queries.empirical_distribution import EmpiricalDistribution
from priorly.inference.queries.estimate import Method
from priorly.inference.queries.exact.expression_distribution import (
    DiscreteMonotoneTransform,
    ExpressionDistribution,
    IntegerExpression,
    MonotoneTransform,
    NonLatticeExpression,
)
from priorly.inference.queries.exact.integration_order import (
    has_invertible_variable,
    tabulate_if_expensive,
    tabulate_subexpressions,
)
from priorly.inference.queries.exact.inversion import invert_expression
from priorly.inference.queries.exact.tabulated import TabulatedExpression
from priorly.inference.queries.interval_arithmetic import compute_bounds
from priorly.inference.queries.linear_combinations import is_separable
from priorly.inference.queries.planner import (
    MAX_ENUMERATED_VALUES,
    Task,
    normalize_expression,
    select_method,
)
from priorly.inference.queries.rewriting import replace_subtree, to_linear_form
from priorly.inference.queries.sampling import draw_pilot_sample
from priorly.inference.queries.variables import RandomVariable, apply_op, get_args, has_op
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat

_NEGLIGIBLE_TAIL = 1e-17
type WeightedParts = list[tuple[Array, Distribution]]


def estimate_distribution(
    tree: Node, context: EvaluationContext, tabulate: bool = False
) -> DistributionEstimate:
    """Return the distribution of `tree`, with its method and error.

    `tabulate` allows interpolation, for evaluation at many points, none in a far tail.
    """
    tree, context = normalize_expression(tree, context)
    estimate = _build_special_case(tree, context, tabulate)
    if estimate is None:
        variable_count = len(context.get_free_variables(tree))
        if variable_count > 2:
            needs_tables = select_method(Task.DISTRIBUTION, tree, context) is Method.QMC
        else:
            needs_tables = (
                tabulate and variable_count == 2 and not has_invertible_variable(tree, context)
            )
        if needs_tables:
            tree, context = tabulate_subexpressions(tree, context)
        estimate = _build_general_case(ExpressionDistribution(tree, context), tabulate)
    method = max(estimate.method, context.input_method)
    cdf_error = max(estimate.cdf_error, context.probability_error)
    return DistributionEstimate(estimate.distribution, method, cdf_error)


def build_distribution(
    tree: Node, context: EvaluationContext, tabulate: bool = False
) -> Distribution:
    """Return the distribution of `tree`, for a caller that bounds its own error."""
    return estimate_distribution(tree, context, tabulate).distribution


def _build_special_case(
    tree: Node, context: EvaluationContext, tabulate: bool
) -> DistributionEstimate | None:
    """Return the distribution of a discrete, mixed, monotone or shifted `tree`; else None."""
    variables = context.get_free_variables(tree)
    if isinstance(tree, RandomVariable) and variables:
        distribution = context.get_distribution(tree)
        return DistributionEstimate(distribution, Method.from_label(distribution.method))
    if len(variables) > 1:
        low, high = compute_bounds(tree, context)
        if np.all(low == high):
            return DistributionEstimate(_build_point_mass(np.broadcast_to(low, context.size)))
    marginals = {variable: get_marginal(context, variable) for variable in variables}
    if all(marginal.discrete for marginal in marginals.values()):
        return _build_discrete(tree, context)
    for variable, marginal in marginals.items():
        if not is_continuous(marginal) and is_separable(variable, tree, context):
            if marginal.discrete:
                parts = _split_at_zero(tree, variable, context)
            else:
                parts = context.get_distribution(variable).get_components()
            if parts:
                return _build_mixture(tree, variable, parts, context, tabulate)
    if has_op(tree, "min", "max"):
        random_args = [arg for arg in get_args(tree) if context.get_free_variables(arg)]
        if len(random_args) == 1:
            return _build_censored(tree, random_args[0], context, tabulate)
    if _is_monotone(tree, context):
        monotone = MonotoneTransform(tree, context)
        return DistributionEstimate(monotone, monotone.get_cdf_method())
    return _build_shifted_distribution(tree, context, tabulate)


def _build_general_case(exact: ExpressionDistribution, tabulate: bool) -> DistributionEstimate:
    """Return `exact` or a table of it; an empirical distribution if it is nested too deeply."""
    tree, context = exact.tree, exact.context
    if isinstance(tree, RandomVariable):  # The whole expression is tabulated.
        return DistributionEstimate(context.get_distribution(tree), Method.QUADRATURE)
    if select_method(Task.DISTRIBUTION, tree, context) is Method.QMC:
        return DistributionEstimate(
            EmpiricalDistribution.from_expression(tree, context), Method.QMC
        )
    distribution = tabulate_if_expensive(exact) if tabulate else exact
    return DistributionEstimate(distribution, exact.get_cdf_method())


def _build_shifted_distribution(
    tree: Node, context: EvaluationContext, tabulate: bool
) -> DistributionEstimate | None:
    """Shift the distribution of a ratio with mass near 0, whose digits `ratio - 1` would lose."""
    form = to_linear_form(tree)
    if len(form.weights) != 1 or not form.constant or len(context.get_free_variables(tree)) < 2:
        return None
    ((term, weight),) = form.weights.items()
    if weight < 0 or np.any(compute_bounds(term, context)[0]):
        return None
    # A low-weight mixture component can reach 0 without appearing in the pilot sample.
    is_mixture = any(
        len(get_marginal(context, variable).get_components()) > 1
        for variable in context.get_free_variables(term)
    )
    ratios = weight * draw_pilot_sample(term, context).value / abs(form.constant)
    if not np.any(ratios < (0.99 if is_mixture else 0.5)):
        return None
    base = estimate_distribution(term, context, tabulate)
    if type(base.distribution) not in (ExpressionDistribution, TabulatedExpression):
        return None
    return replace(base, distribution=Affine(base.distribution, weight, form.constant))


def _is_monotone(tree: Node, context: EvaluationContext) -> bool:
    variables = context.get_free_variables(tree)
    if len(variables) != 1 or not has_conditional(context, variables[0], context.fixed):
        return False
    target, context = context.add_constant(ExtendedFloat(1.0))
    return invert_expression(tree, target, variables[0], context) is not None


def _split_at_zero(
    tree: Node, variable: RandomVariable, context: EvaluationContext
) -> WeightedParts:
    """Split a count into 0 and its positive values if `tree` is constant at 0; else []."""
    distribution = context.get_distribution(variable)
    low, high = compute_bounds(tree, context.condition_on(variable, ExtendedFloat(0.0)))
    log_zero, log_positive = distribution.logpdf(0.0), distribution.logsf(0.0)
    if (
        np.any(low != high)
        or distribution.support()[0].any()
        or np.isinf([log_zero, log_positive]).any()
    ):
        return []
    positive = distributions.Truncated(distribution, np.array(1e-300), np.array(np.inf))
    return [(log_zero, _build_point_mass(np.zeros(1))), (log_positive, positive)]


def _build_point_mass(value: Array) -> Distribution:
    point: Distribution = distributions.Finite(value[None], np.zeros((1, len(value))))
    return point


def _build_mixture(
    tree: Node,
    variable: RandomVariable,
    parts: WeightedParts,
    context: EvaluationContext,
    tabulate: bool,
) -> DistributionEstimate:
    """Transform each of the `parts` of `variable` through `tree`, and mix the results."""
    log_weights, estimates = [], []
    for log_weight, part in parts:
        substitute, extended = context.add_variable(part)
        part_tree = replace_subtree(tree, variable, substitute)
        log_weights.append(np.broadcast_to(log_weight, context.size))
        estimates.append(estimate_distribution(part_tree, extended, tabulate))
    components = tuple(estimate.distribution for estimate in estimates)
    return DistributionEstimate(
        distributions.Mixture(np.array(log_weights), components),
        max(estimate.method for estimate in estimates),
        max(estimate.cdf_error for estimate in estimates),
    )


def _build_censored(
    tree: Node, random_arg: Node, context: EvaluationContext, tabulate: bool
) -> DistributionEstimate:
    """Return the distribution of `max(random_arg, c)` or its `min`, with a point mass at `c`."""
    is_max = has_op(tree, "max")
    constants = (arg for arg in get_args(tree) if arg != random_arg)
    constant = evaluate_expression(apply_op("max" if is_max else "min", *constants), context.fixed)
    bound, infinity = np.broadcast_to(constant.value, context.size), np.full(context.size, np.inf)
    estimate = estimate_distribution(random_arg, context, tabulate)
    below, above = estimate.distribution.logcdf(bound), estimate.distribution.logsf(bound)
    log_weights = np.array([below, above] if is_max else [above, below])
    if np.all(log_weights[1] == -np.inf):
        return replace(estimate, distribution=_build_point_mass(bound))
    low, high = (bound, infinity) if is_max else (-infinity, bound)
    components = _build_point_mass(bound), distributions.Truncated(estimate.distribution, low, high)
    return replace(estimate, distribution=distributions.Mixture(log_weights, components))


def _build_discrete(tree: Node, context: EvaluationContext) -> DistributionEstimate:
    variables = context.get_free_variables(tree)
    is_independent = len(partition_independent(context, variables, context.fixed)) == len(variables)
    if is_independent and all(has_conditional(context, a, context.fixed) for a in variables):
        marginals = {variable: context.get_distribution(variable) for variable in variables}
        counts = [_count_support_points(marginal) for marginal in marginals.values()]
        if np.prod(counts) * context.size <= MAX_ENUMERATED_VALUES or not variables:
            method = Method.SUM if variables else Method.CLOSED_FORM
            return DistributionEstimate(_enumerate_outcomes(tree, marginals, context), method)
    if _is_monotone(tree, context):
        monotone = DiscreteMonotoneTransform(tree, context)
        return DistributionEstimate(monotone, monotone.get_cdf_method())
    form = to_linear_form(tree)
    has_integer_terms = all(
        isinstance(term, RandomVariable) and not has_finite_support(get_marginal(context, term))
        for term in form.weights
    )
    has_integer_weights = all(x % 1 == 0 for x in (form.constant, *form.weights.values()))
    exact_type = (
        IntegerExpression if has_integer_terms and has_integer_weights else NonLatticeExpression
    )
    return _build_general_case(exact_type(tree, context), tabulate=False)


def _count_support_points(distribution: Distribution) -> float:
    if has_finite_support(distribution):
        return len(distribution.values)
    return (
        float(np.max(distribution.isf(_NEGLIGIBLE_TAIL) - distribution.ppf(_NEGLIGIBLE_TAIL))) + 1
    )


def _enumerate_outcomes(
    tree: Node, marginals: dict[RandomVariable, Distribution], context: EvaluationContext
) -> Distribution:
    """Evaluate `tree` on the Cartesian product of the supports of independent variables."""
    values, logs = dict(context.fixed), [np.zeros(context.size)]
    for axis, (variable, distribution) in enumerate(marginals.items()):
        points: Array
        if has_finite_support(distribution):
            points = distribution.values.reshape(len(distribution.values), -1)
            log = distribution.log_weights
        else:
            offsets = np.arange(_count_support_points(distribution))[:, None]
            points = distribution.ppf(_NEGLIGIBLE_TAIL) + offsets
            log = distribution.logpdf(points)
        axis_index = (slice(None), *[None] * axis)
        values[variable] = ExtendedFloat(points[axis_index])
        logs.append(log[axis_index])
    outcomes, log = np.broadcast_arrays(
        evaluate_expression(tree, values).value, reduce(np.add, logs)
    )
    log = np.where(np.isfinite(outcomes), log, -np.inf).reshape(-1, context.size)
    finite: Distribution = distributions.Finite(
        np.nan_to_num(outcomes).reshape(log.shape), log
    ).merge_duplicates()
    return finite
