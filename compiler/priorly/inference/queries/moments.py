"""Means and standard deviations, by algebra where independence allows, else by quadrature."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.derived.transformed import Affine
from priorly.expressions.nodes import Apply, Node, Number
from priorly.inference.queries import moments_quadrature
from priorly.inference.queries.arithmetic import evaluate_expression
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import (
    has_conditional,
    is_continuous,
    partition_independent,
)
from priorly.inference.queries.dirichlet_rewrite import remove_normalization
from priorly.inference.queries.estimate import (
    CLOSED_FORM_RTOL,
    EXACT_ZERO,
    UNDEFINED,
    Estimate,
    Method,
    combine_estimates,
)
from priorly.inference.queries.exact.partition_of_unity import MassExtent
from priorly.inference.queries.exact.positive_part import integrate_positive_part
from priorly.inference.queries.exact.tabulated import TabulatedExpression
from priorly.inference.queries.interval_arithmetic import compute_bounds
from priorly.inference.queries.linear_combinations import get_random_terms, merge_linear_terms
from priorly.inference.queries.moments_quadrature import is_near_one, mask_undefined_sd
from priorly.inference.queries.rewriting import ONE, LinearForm, to_linear_form
from priorly.inference.queries.variables import RandomVariable, apply_op, has_op
from priorly.numerics.extended_float import ExtendedFloat


def compute_mean(
    tree: Node, context: EvaluationContext, precise_near_one: bool = False
) -> Estimate:
    """Return E(`tree`): ±inf where one tail diverges, and NaN where both do.

    With `precise_near_one`, a mean near 1 keeps the relative accuracy of its distance from 1.
    """
    tree, context = remove_normalization(tree, context)
    tree = _split_logarithm(tree, context)
    variables = context.get_free_variables(tree)
    if not variables:
        value = evaluate_expression(tree, context.fixed)
        return EXACT_ZERO.replace_value(~np.isnan(value.value), value)
    form = to_linear_form(tree)
    if tree not in form.weights:
        terms = [
            _scale_estimate(weight, compute_mean(t, context, precise_near_one))
            for t, weight in form.weights.items()
        ]
        constant = Estimate.from_constant(ExtendedFloat(form.constant))
        total = reduce(partial(combine_estimates, "+"), terms, constant)
        # Infinite terms of opposite signs may cancel if they are dependent.
        infinite_count = sum(~(term.value.log < np.inf) for term in terms)
        has_opposite_infinities = np.isnan(total.value.value) & (infinite_count > 1)
        cancelled = abs(total.value) * ExtendedFloat(1e4 * CLOSED_FORM_RTOL) < total.error
        is_dependent = len(partition_independent(context, form.weights, context.fixed)) == 1
        near_one = any(np.any(cancelled & is_near_one(term.value.value)) for term in terms)
        if near_one and not precise_near_one and len(variables) > 1:
            return compute_mean(tree, context, True)
        is_inaccurate = has_opposite_infinities | cancelled & (len(variables) == 1)
        if not (is_dependent and is_inaccurate.any()):
            return total
    elif len(factors := _factorize_independent(tree, context)) > 1:
        return _compute_product_mean(factors, context, precise_near_one)
    elif (shortfall := _compute_positive_part_mean(tree, context)) is not None:
        return shortfall
    result = _compute_power_moment(tree, 1.0, context)
    if result is None:
        result = moments_quadrature.integrate_mean(tree, context, _MOMENT_FUNCTIONS)
    if not (precise_near_one and (near := is_near_one(result.value.value)).any()):
        return result
    excess = moments_quadrature.integrate_mean(apply_op("-", tree, ONE), context, _MOMENT_FUNCTIONS)
    return Estimate.where(near, replace(excess, value=ExtendedFloat(1.0) + excess.value), result)


def compute_sd(tree: Node, context: EvaluationContext) -> Estimate:
    """Return SD(`tree`): infinite where it diverges, and NaN where the mean is undefined."""
    tree, context = remove_normalization(tree, context)
    tree = _split_logarithm(tree, context)
    if not context.get_free_variables(tree):
        return EXACT_ZERO
    if isinstance(tree, RandomVariable) and _has_exact_moments(tree, context):
        distribution = context.get_distribution(tree)
        method = Method.from_label(distribution.method)
        return Estimate.from_relative_error(ExtendedFloat(distribution.sd()), method=method)
    random_terms = get_random_terms(to_linear_form(tree), context)
    sets = partition_independent(context, random_terms, context.fixed)
    if len(sets) > 1:
        sums = (LinearForm({term: random_terms[term] for term in terms}) for terms in sets)
        return _compute_hypot([compute_sd(form.to_tree(), context) for form in sums])
    if len(random_terms) == 1 and tree not in random_terms:
        ((term, weight),) = random_terms.items()
        return _scale_estimate(abs(weight), compute_sd(term, context))
    if len(factors := _factorize_independent(tree, context)) > 1:
        return _compute_product_sd(factors[0], reduce(partial(apply_op, "*"), factors[1:]), context)
    merged, context = merge_linear_terms(tree, context)
    if merged != tree:
        return compute_sd(merged, context)
    if (sd := _compute_power_sd(tree, context)) is not None:
        return sd
    return moments_quadrature.integrate_sd(tree, context, _MOMENT_FUNCTIONS)


_MOMENT_FUNCTIONS = moments_quadrature.MomentFunctions(compute_mean, compute_sd)


def _compute_product_sd(left: Node, right: Node, context: EvaluationContext) -> Estimate:
    """Return the sd of the product of two independent factors, by Goodman's formula."""
    left_sd, left_mean = compute_sd(left, context), compute_mean(left, context)
    right_sd, right_mean = compute_sd(right, context), compute_mean(right, context)
    terms = (left_sd, right_sd), (left_sd, right_mean), (right_sd, left_mean)
    sd = _compute_hypot([_multiply_estimates(a, b) for a, b in terms])
    return mask_undefined_sd(_compute_product_mean([left, right], context), sd)


def _compute_power_sd(tree: Node, context: EvaluationContext) -> Estimate | None:
    """Return the sd from two closed-form moments; None if they do not exist or would cancel."""
    mean, mean_square = (_compute_power_moment(tree, power, context) for power in (1.0, 2.0))
    if mean is None or mean_square is None:
        return None
    first, second = mean.value.value, mean_square.value.value
    variance_fraction = 1 - first**2 / second
    is_divergent = np.isinf(second) & (np.abs(first) < 1e100) | np.isinf(first)
    is_accurate = (variance_fraction > 1e-3) & (second > 1e-290) & (second < 1e290)
    if not np.all(is_accurate | is_divergent):
        return None
    sd = np.where(is_divergent, np.inf, np.sqrt(second * variance_fraction))
    return Estimate.from_relative_error(ExtendedFloat(sd), method=mean.method)


def _scale_estimate(weight: float, estimate: Estimate) -> Estimate:
    factor = ExtendedFloat(weight)
    return Estimate(factor * estimate.value, abs(factor) * estimate.error, estimate.method)


def _multiply_estimates(a: Estimate, b: Estimate) -> Estimate:
    """Multiply terms of a variance, where an exact 0 times infinity is 0."""
    return Estimate.where(
        (a.value.sign == 0) | (b.value.sign == 0), EXACT_ZERO, combine_estimates("*", a, b)
    )


def _compute_hypot(parts: list[Estimate]) -> Estimate:
    variance = reduce(ExtendedFloat.__add__, (part.value * part.value for part in parts))
    error = reduce(ExtendedFloat.__add__, (part.error for part in parts))
    return Estimate(variance ** ExtendedFloat(0.5), error, max(part.method for part in parts))


def _factor_powers(
    tree: Node, power: float, context: EvaluationContext
) -> list[tuple[Node, float]]:
    """Return (base, exponent) pairs whose product is `tree ** power`."""
    match tree:
        case Apply("*" | "/" as op, (a, b)) if power % 1 == 0 or _are_nonnegative((a, b), context):
            right_power = power if op == "*" else -power
            return _factor_powers(a, power, context) + _factor_powers(b, right_power, context)
        case Apply("**", (base, Number(exponent))):
            if power % 1 == 0 or _are_nonnegative([base], context):
                return _factor_powers(base, power * exponent, context)
        case Apply("sqrt", (base,)):
            return _factor_powers(base, power / 2, context)
    return [] if tree == ONE else [(tree, power)]


def _split_logarithm(tree: Node, context: EvaluationContext) -> Node:
    """Rewrite `log(a / b)` as `log(a) - log(b)`, and likewise a product, to separate terms."""
    match tree:
        case Apply("log", (Apply("*" | "/" as op, args),)) if _are_nonnegative(args, context):
            if all(map(context.get_free_variables, args)):
                return apply_op("+" if op == "*" else "-", *(apply_op("log", arg) for arg in args))
    return tree


def _are_nonnegative(trees: list[Node] | tuple[Node, ...], context: EvaluationContext) -> bool:
    return all(np.all(compute_bounds(tree, context)[0] >= 0) for tree in trees)


def _factorize_independent(tree: Node, context: EvaluationContext) -> list[Node]:
    factors = [
        b if p == 1 else apply_op("**", b, Number(p)) for b, p in _factor_powers(tree, 1.0, context)
    ]
    sets = partition_independent(context, factors, context.fixed)
    return [reduce(partial(apply_op, "*"), members) for members in sets]


def _has_exact_moments(variable: RandomVariable, context: EvaluationContext) -> bool:
    """Exclude tabulated variables, whose truncated tails make an infinite moment finite."""
    is_tabulated = isinstance(context.extras.get(variable), TabulatedExpression)
    return has_conditional(context, variable, context.fixed) and not is_tabulated


def _compute_power_moment(tree: Node, power: float, context: EvaluationContext) -> Estimate | None:
    """Return E(`tree ** power`) in closed form if `tree` is a power of one variable; else None."""
    powers = _factor_powers(tree, power, context)
    variable, power = powers[0][0], sum(exponent for _, exponent in powers)
    if not isinstance(variable, RandomVariable) or any(base != variable for base, _ in powers):
        return None
    if not _has_exact_moments(variable, context):
        return None
    distribution = context.get_distribution(variable)
    if (moment := distribution.mean() if power == 1 else distribution.moment(power)) is None:
        return None
    method = Method.from_label(distribution.method)
    return Estimate.from_relative_error(ExtendedFloat(moment), method=method)


def _compute_positive_part_mean(tree: Node, context: EvaluationContext) -> Estimate | None:
    """Return the mean of `max(a - b, 0)` or `abs(a - b)` by single integrals; else None."""
    match tree:
        case Apply("max", (difference, Number(0.0)) | (Number(0.0), difference)):
            form = to_linear_form(difference)
        case Apply("abs", (difference,)):
            form = to_linear_form(difference)
        case _:
            return None
    if (pair := _match_independent_difference(form, context)) is None:
        return None
    a, b = pair
    rounding = 1e-14 * abs(form.constant) / (MassExtent(a).width + MassExtent(b).width).value
    estimates = []
    for larger, smaller in [(a, b), (b, a)] if has_op(tree, "abs") else [(a, b)]:
        log, error = integrate_positive_part(larger, smaller, context.size)
        value, rtol = ExtendedFloat.from_log(log), error + rounding + CLOSED_FORM_RTOL
        estimates.append(Estimate.from_relative_error(value, rtol, Method.QUADRATURE))
    return reduce(partial(combine_estimates, "+"), estimates)


def _match_independent_difference(
    form: LinearForm, context: EvaluationContext
) -> tuple[Distribution, Distribution] | None:
    """Return independent continuous a and b, with finite means, such that `form` is a - b."""
    weights = get_random_terms(form, context)
    variables = [
        term
        for term in weights
        if isinstance(term, RandomVariable) and _has_exact_moments(term, context)
    ]
    if not len(form.weights) == len(variables) == 2:
        return None
    first, second = sorted(variables, key=lambda variable: -weights[variable])
    is_independent = len(partition_independent(context, variables, context.fixed)) == 2
    if not (is_independent and weights[first] > 0 > weights[second]):
        return None
    a, b = context.get_distribution(first), context.get_distribution(second)
    if not all(is_continuous(x) and np.isfinite(x.mean()).all() for x in (a, b)):
        return None
    if (weights[first], form.constant) != (1, 0):
        a = Affine(a, weights[first], form.constant)
    return a, b if weights[second] == -1 else Affine(b, -weights[second], 0)


def _compute_product_mean(
    factors: list[Node], context: EvaluationContext, precise_near_one: bool = False
) -> Estimate:
    means = [compute_mean(factor, context, precise_near_one) for factor in factors]
    product = reduce(partial(combine_estimates, "*"), means)
    infinite_masks = [part.value.log == np.inf for part in means]
    if not any(flags.any() for flags in infinite_masks):
        return product
    # A factor with an infinite mean times one of either sign diverges in both directions.
    undefined = np.zeros(context.size, bool)
    for factor, is_infinite in zip(factors, infinite_masks, strict=True):
        low, high = compute_bounds(factor, context)
        undefined |= (low < 0) & (high > 0) & (sum(infinite_masks) > is_infinite)
    return product.replace_value(undefined, UNDEFINED)
