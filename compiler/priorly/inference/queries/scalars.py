"""Evaluate the scalars of a query (`P(…)`, `E(…)`, `Q(…)` and so on) and conditions on them."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from priorly.distributions.derived.composite import METHODS
from priorly.expressions.nodes import COMPARISONS, Apply, Node, Number, substitute_nodes
from priorly.inference.queries import moments
from priorly.inference.queries.angles import compute_circular_mean, compute_offset
from priorly.inference.queries.batch import BatchPartition, QueryBatch
from priorly.inference.queries.binding import SUMMARIES
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.distribution import estimate_distribution
from priorly.inference.queries.domain_checks import find_domain_violations
from priorly.inference.queries.estimate import (
    Estimate,
    Method,
    combine_estimates,
    compare_estimates,
    get_closed_form_rtol,
)
from priorly.inference.queries.exact.tabulated import FAR_TAIL_PROBABILITY
from priorly.inference.queries.hierarchical.probability import (
    compute_pooled_mean,
    compute_pooled_probability,
    refine_until_converged,
)
from priorly.inference.queries.hierarchical.refinement import estimate_pair_distribution
from priorly.inference.queries.rewriting import MIRRORED_OPS, simplify_expression
from priorly.inference.queries.rounding import add_rounding_error
from priorly.inference.queries.variables import (
    EVIDENCE_RATIO,
    PERIOD_OFFSET,
    RandomVariable,
    apply_op,
    get_args,
    has_op,
)
from priorly.model.base import ParameterDistribution
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors


class ScalarResult(NamedTuple):
    estimate: Estimate
    method: Array
    """An index into `METHODS` for each batch element; `estimate.method` is the least exact."""


@ignore_float_errors
def evaluate_scalar(tree: Node, batch: QueryBatch, use_prior: bool = False) -> ScalarResult:
    """Evaluate `tree`; NaN where the distribution is improper or the quantity is undefined."""
    if isinstance(tree, Number):
        return ScalarResult(Estimate.from_constant(ExtendedFloat(tree.value)), np.zeros(1, int))
    assert isinstance(tree, Apply)
    if tree.op == "prior":
        return evaluate_scalar(tree.args[0], batch, True)
    if tree.op not in SUMMARIES:
        args = [evaluate_scalar(arg, batch, use_prior) for arg in tree.args]
        estimate = combine_estimates(tree.op, *(arg.estimate for arg in args))
        return ScalarResult(estimate, reduce(np.maximum, (arg.method for arg in args)))
    if (tree, use_prior) not in batch.cache:
        evaluators = {
            EVIDENCE_RATIO: _compute_evidence_ratio,
            PERIOD_OFFSET: _compute_period_offset,
        }
        evaluate = evaluators.get(tree.op, _compute_summary)
        batch.cache[tree, use_prior] = evaluate(tree, batch, use_prior)
    result: ScalarResult = batch.cache[tree, use_prior]
    return result


@ignore_float_errors
def evaluate_condition(tree: Node, batch: QueryBatch, use_prior: bool = False) -> Array:
    """Evaluate a condition. A value within its error of a threshold counts as equal to it."""
    assert isinstance(tree, Apply)
    if tree.op == "prior":
        return evaluate_condition(tree.args[0], batch, True)
    if tree.op in COMPARISONS:
        return np.broadcast_to(_evaluate_comparison(tree, batch, use_prior), batch.size)
    short_circuit_value = tree.op == "or"
    result = np.full(batch.size, not short_circuit_value)
    for arg in tree.args:
        if (is_decided := result == short_circuit_value).all():
            break
        result = np.where(is_decided, result, evaluate_condition(arg, batch, use_prior))
    return result


def _evaluate_comparison(comparison: Apply, batch: QueryBatch, use_prior: bool) -> Array:
    def compare_sides(op: str, sides: Sequence[Node]) -> Array:
        left, right = (evaluate_scalar(side, batch, use_prior).estimate for side in sides)
        return compare_estimates(op, left, right)

    rewritten = rewrite_quantile_comparison(comparison)
    result = compare_sides(rewritten.op, rewritten.args)
    # At a tie, a discrete quantile may equal the threshold or lie across a gap from it.
    if rewritten is not comparison and (tied := compare_sides("==", rewritten.args)).any():
        return np.where(tied, compare_sides(comparison.op, comparison.args), result)
    return result


def rewrite_quantile_comparison(comparison: Apply) -> Apply:
    """Rewrite `Q(x, q) > c` as `P(x <= c) < q`: no root finding, and equivalent but for ties."""
    match comparison:
        case Apply(op, (Number() as bound, Apply("Q") as quantile)) if op in MIRRORED_OPS:
            return rewrite_quantile_comparison(apply_op(MIRRORED_OPS[op], quantile, bound))
        case Apply(op, (Apply("Q", (quantity, level)), Number() as bound)) if op in MIRRORED_OPS:
            below = "<=" if op in (">", "<=") else "<"
            event = simplify_expression(apply_op(below, quantity, bound))
            return apply_op("<" if op[0] == ">" else ">=", apply_op("P", event), level)
    return comparison


def partition_batch(tree: Node, batch: QueryBatch, use_prior: bool) -> Iterator[BatchPartition]:
    """Yield the partitions for `tree`, after evaluating nested scalars, as in `p > E(p)`."""
    values: dict[RandomVariable, ExtendedFloat] = {}
    methods = [Method.CLOSED_FORM]

    def substitute_scalar(node: Node) -> Node | None:
        if not has_op(node, *SUMMARIES):
            return None
        estimate = evaluate_scalar(node, batch, use_prior).estimate
        variable = RandomVariable("extra", size=len(values))
        values[variable] = estimate.value
        methods.append(estimate.method)
        return variable

    tree = substitute_nodes(tree, substitute_scalar)
    for partition in batch.iter_partitions(tree, use_prior, values):
        yield partition._replace(context=partition.context.include_input(max(methods)))


def iter_defined_partitions(
    tree: Node, batch: QueryBatch, use_prior: bool
) -> Iterator[BatchPartition]:
    """Like `partition_batch`, but omit the elements where `tree` is undefined."""
    for index, expression, context in partition_batch(tree, batch, use_prior):
        is_undefined = np.zeros(context.size, bool)
        for value in context.fixed.values():
            is_undefined |= np.isnan(value.value)
        for violation in find_domain_violations(expression, context):
            is_undefined |= violation.is_significant
        if not is_undefined.any():
            yield BatchPartition(index, expression, context)
        elif len(defined := np.flatnonzero(~is_undefined)):
            yield BatchPartition(index[defined], expression, context.take(defined))


def _compute_summary(tree: Apply, batch: QueryBatch, use_prior: bool) -> ScalarResult:
    values, errors, methods = [], [], np.zeros(batch.size, int)
    for index, expression, context in iter_defined_partitions(tree.args[0], batch, use_prior):
        if tree.op == "P":
            estimate = compute_pooled_probability(expression, context)
        elif tree.op == "E":
            estimate = compute_pooled_mean(expression, context)
        else:
            compute = partial(_compute_quantile_or_dispersion, tree, expression)
            estimate = refine_until_converged(compute, context)
        estimate = estimate.include_method(context.input_method)
        estimate = add_rounding_error(estimate, tree.op, expression, context)
        values.append((index, estimate.value))
        errors.append((index, estimate.error))
        methods[index] = METHODS.index(estimate.method.label)
    method = Method.from_label(METHODS[methods.max(initial=0)])
    value, error = _scatter_parts(batch.size, values), _scatter_parts(batch.size, errors)
    return ScalarResult(Estimate(value, error, method), methods)


def _compute_period_offset(tree: Apply, batch: QueryBatch, use_prior: bool) -> ScalarResult:
    def compute_mean(angle: Node) -> Array:
        mean = angle if isinstance(angle, Number) else apply_op("E", angle)
        estimate = evaluate_scalar(mean, batch, use_prior).estimate
        return np.broadcast_to(estimate.value.value, batch.size)

    angle, period, *references = tree.args
    assert isinstance(period, Number)
    center = compute_circular_mean(np.array(list(map(compute_mean, references))), period.value)
    offset = compute_offset(compute_mean(angle), center, period.value)
    return ScalarResult(Estimate.from_constant(ExtendedFloat(offset)), np.zeros(1, int))


def _compute_evidence_ratio(tree: Apply, batch: QueryBatch, use_prior: bool) -> ScalarResult:
    """Return P(component) / prior(P(component)), or its limit where the prior weight is 0."""
    probability = apply_op("P", *tree.args)
    quotient = apply_op("/", probability, apply_op("prior", probability))
    ratio = evaluate_scalar(quotient, batch, use_prior)
    zero_weight = evaluate_scalar(probability, batch, True).estimate.value.sign == 0
    if not zero_weight.any():
        return ratio
    component = get_args(tree.args[0])[0]
    assert isinstance(component, RandomVariable)
    log_ratio = np.full(batch.size, np.nan)
    for index, _, context in batch.iter_partitions(component, use_prior, {}):
        posterior = context.posteriors[component.source]
        log_ratio[index] = next(_find_log_evidence_ratios(posterior.base, *component.key))
    limit = Estimate.from_relative_error(
        ExtendedFloat.from_log(log_ratio), get_closed_form_rtol(log_ratio)
    )
    return ScalarResult(Estimate.where(zero_weight, limit, ratio.estimate), ratio.method)


def _find_log_evidence_ratios(posterior: ParameterDistribution, name: str) -> Iterator[Array]:
    """Yield the log ratio of each component called `name`, multiplied through nested mixtures."""
    for component in posterior.get_components():
        if component.name == name:
            yield component.log_evidence_ratio
        for nested in _find_log_evidence_ratios(component.distribution, name):
            yield component.log_evidence_ratio + nested


def _compute_quantile_or_dispersion(
    summary: Apply, tree: Node, context: EvaluationContext
) -> Estimate:
    if summary.op == "Q":
        level = get_args(summary)[1]
        assert isinstance(level, Number)
        if min(level.value, 1 - level.value) < FAR_TAIL_PROBABILITY:
            estimate = estimate_distribution(tree, context).refine_far_tails()
        else:
            pair = estimate_pair_distribution(tree, context)
            estimate = pair or estimate_distribution(tree, context)
        return estimate.estimate_quantile(level.value)
    sd = moments.compute_sd(tree, context)
    if summary.op == "SD":
        return sd
    return combine_estimates("**", sd, Estimate.from_constant(ExtendedFloat(2.0)))


def _scatter_parts(size: int, parts: list[tuple[Index, ExtendedFloat]]) -> ExtendedFloat:
    """Assemble `parts`, each (index, values), into `size` elements, with NaN elsewhere."""
    if len(parts) == 1 and len(parts[0][0]) == size:
        return parts[0][1].map(lambda x: np.broadcast_to(x, size))

    def scatter_field(field: str) -> Array:
        column = np.full(size, np.nan)
        for index, part in parts:
            column[index] = getattr(part, field)
        return column

    return ExtendedFloat(
        scatter_field("value"), lambda: scatter_field("log"), lambda: scatter_field("log1m")
    )
