"""Select the method for each group's probability of being best and its expected loss."""

from typing import NamedTuple

import numpy as np

from priorly.distributions.derived.composite import METHODS
from priorly.expressions.nodes import Node, Number
from priorly.inference.comparison.order_integrals import IndexedDistributions
from priorly.inference.comparison.ranking import rank_distributions
from priorly.inference.comparison.relative import (
    PLACEHOLDER,
    RelativeForm,
    bind_to_group,
    compute_reweighted_losses,
    match_relative_form,
)
from priorly.inference.comparison.simulation import simulate_ranking
from priorly.inference.queries import moments
from priorly.inference.queries.batch import BatchPartition, QueryBatch
from priorly.inference.queries.dependence import get_node_variable
from priorly.inference.queries.distribution import build_distribution
from priorly.inference.queries.empirical_distribution import EmpiricalDistribution
from priorly.inference.queries.exact.expression_distribution import MixedTypeExpression
from priorly.inference.queries.exact.tabulated import TABULATION_ATOL
from priorly.inference.queries.hierarchical.nodes import get_pooled_variables
from priorly.inference.queries.interval_arithmetic import compute_bounds
from priorly.inference.queries.qmc import PROBABILITY_ERROR
from priorly.inference.queries.rewriting import ZERO, replace_subtree, simplify_expression
from priorly.inference.queries.rounding import bound_probability_error
from priorly.inference.queries.scalars import ScalarResult, evaluate_scalar, iter_defined_partitions
from priorly.inference.queries.variables import RandomVariable, apply_op, count_variables
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors
lazy from priorly.inference.comparison.pooled_ranking import rank_pooled_groups

_MIN_RTOL = 1e-9


class ComparisonResult(NamedTuple):
    p_best: Array
    expected_loss: Array
    error: Array
    """The absolute error of `p_best`."""
    method: str


@ignore_float_errors
def compare_groups(
    tree: Node, batch: QueryBatch, named_batch: QueryBatch, maximize: bool
) -> ComparisonResult:
    """Rank `tree` over the groups of `batch`. `named_batch`, of size 1, evaluates named groups."""
    partitions = list(iter_defined_partitions(tree, batch, False))
    best = _rank_groups(tree, partitions, batch, named_batch, maximize)
    displacement = max((p.context.rounding_displacement for p in partitions), default=0.0)
    p_best = ExtendedFloat(np.minimum(best.p_best, 1))
    rounding_error = bound_probability_error(p_best, displacement)
    return best._replace(error=best.error + rounding_error.value)


def _rank_groups(
    tree: Node,
    partitions: list[BatchPartition],
    batch: QueryBatch,
    named_batch: QueryBatch,
    maximize: bool,
) -> ComparisonResult:
    if sum(len(partition.batch_index) for partition in partitions) < batch.size:
        unknown = np.full(batch.size, np.nan)
        return ComparisonResult(unknown, unknown, unknown, "quadrature")
    has_named_group = any(
        variable.source.group is not None
        for partition in partitions
        for variable in partition.context.get_free_variables(partition.tree)
    )
    if (form := match_relative_form(tree)) is None:
        result = None if has_named_group else _rank_exactly(partitions, maximize)
    else:
        terms = partitions
        if form.term != tree:
            terms = list(iter_defined_partitions(form.term, batch, False))
        if isinstance(form.factor, Number):
            factor = form.factor.value
            result = _rank_exactly(terms, maximize == (factor > 0), abs(factor))
        else:
            result = _rank_with_random_factor(form, terms, named_batch, maximize)
    if result and result.method != "qmc":
        return result
    trees = [bind_to_group(tree, group) for group in range(batch.size)]
    if has_named_group and len(trees) == 2 and len(count_variables(apply_op("-", *trees))) <= 2:
        utilities = [term if maximize else apply_op("neg", term) for term in trees]
        return _compare_two_groups(utilities, named_batch)
    tolerance = PROBABILITY_ERROR * (10 if result else 1)
    p_best, loss, error = simulate_ranking(trees, named_batch, maximize, tolerance)
    loss = np.where(_find_infinite_losses(partitions, maximize), np.inf, loss)
    if result:
        return result._replace(expected_loss=loss)
    return ComparisonResult(p_best, loss, error, "qmc")


def _get_node_variables(partitions: list[BatchPartition]) -> set[RandomVariable]:
    """Return one node variable for each hierarchical prior."""
    pooled = (v for p in partitions for v in get_pooled_variables(p.tree, p.context))
    return {get_node_variable(variable) for variable in pooled}


def _build_distributions(partitions: list[BatchPartition]) -> IndexedDistributions | None:
    """Return None if any partition has no exact distribution."""
    marginals = [(p.batch_index, build_distribution(p.tree, p.context, True)) for p in partitions]
    inexact = EmpiricalDistribution, MixedTypeExpression
    return None if any(isinstance(marginal, inexact) for _, marginal in marginals) else marginals


def _rank_exactly(
    partitions: list[BatchPartition], maximize: bool, scale: float = 1
) -> ComparisonResult | None:
    """Rank quantities that are independent, or are so given one population; else None."""
    nodes, method = _get_node_variables(partitions), "quadrature"
    if len(nodes) == 1 and len(partitions) == 1:
        p_best, loss, error = rank_pooled_groups(*partitions[0][1:], nodes.pop(), maximize)
    elif not nodes and (marginals := _build_distributions(partitions)):
        is_loss_infinite = _find_infinite_losses(partitions, maximize)
        p_best, loss, error = rank_distributions(marginals, maximize, is_loss_infinite)
        method = "sum" if all(distribution.discrete for _, distribution in marginals) else method
    else:
        return None
    # Quadrature misses a group narrower than float64 resolution, but sampling does not.
    if not (mass_error := abs(p_best.sum() - 1)) < PROBABILITY_ERROR:
        return None
    error = p_best * (np.maximum(error, _MIN_RTOL) + 2 * mass_error)
    if any(len(p.context.get_free_variables(p.tree)) > 1 for p in partitions):
        error += TABULATION_ATOL
    # A probability below its error bound has no significant digit.
    reported = np.where(p_best < np.minimum(error, _MIN_RTOL), 0, p_best)
    return ComparisonResult(reported, loss * scale, error + (p_best - reported), method)


def _rank_with_random_factor(
    form: RelativeForm, partitions: list[BatchPartition], named_batch: QueryBatch, maximize: bool
) -> ComparisonResult | None:
    """Rank exactly if the factor has one sign. Method `qmc` means the losses need simulation."""
    factor = replace_subtree(form.factor, PLACEHOLDER, bind_to_group(form.term, form.group))
    low, high = compute_bounds(*next(iter_defined_partitions(factor, named_batch, False))[1:])
    maximize = maximize == bool(np.all(low >= 0))
    if np.any((low < 0) & (high > 0)) or not (result := _rank_exactly(partitions, maximize)):
        return None
    can_reweight = not (_get_node_variables(partitions) or np.isinf(result.expected_loss).any())
    if can_reweight and (marginals := _build_distributions(partitions)):
        mean = abs(evaluate_scalar(apply_op("E", factor), named_batch).estimate.value.value.item())
        if (losses := compute_reweighted_losses(form, marginals, mean, maximize)) is not None:
            return result._replace(expected_loss=losses)
    return result._replace(method="qmc")


def _compare_two_groups(trees: list[Node], named_batch: QueryBatch) -> ComparisonResult:
    """Compare two groups by evaluating `P(…)` and `E(…)` queries."""

    def evaluate_summary(summary: str, tree: Node) -> ScalarResult:
        return evaluate_scalar(simplify_expression(apply_op(summary, tree)), named_batch)

    pairs = [trees, trees[::-1]]
    # The mean of P(>) and P(>=) splits a tie equally.
    events = [apply_op(op, *pair) for pair in pairs for op in (">", ">=")]
    probabilities = [evaluate_summary("P", event) for event in events]
    regrets = [apply_op("max", apply_op("-", other, chosen), ZERO) for chosen, other in pairs]
    losses = [evaluate_summary("E", regret) for regret in regrets]
    p_best = np.reshape([p.estimate.value.value for p in probabilities], (2, 2)).mean(axis=1)
    error = np.reshape([p.estimate.error.value for p in probabilities], (2, 2)).mean(axis=1)
    loss = np.ravel([result.estimate.value.value for result in losses])
    method = METHODS[max(result.method.max() for result in (*probabilities, *losses))]
    return ComparisonResult(p_best, loss, error + 2e-16 * p_best, method)


def _find_infinite_losses(partitions: list[BatchPartition], maximize: bool) -> Array:
    """Return where another group's mean diverges upward, or the group's own diverges downward."""
    means = np.zeros(sum(len(partition.batch_index) for partition in partitions))
    for index, tree, context in partitions:
        if not all(np.isfinite(bound).all() for bound in compute_bounds(tree, context)):
            means[index] = moments.compute_mean(tree, context).value.value * (1 if maximize else -1)
    has_infinite_gain = ~(means < np.inf)
    is_infinite: Array = (has_infinite_gain.sum() > has_infinite_gain) | ~(means > -np.inf)
    return is_infinite
