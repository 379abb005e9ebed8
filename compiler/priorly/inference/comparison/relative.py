"""A quantity relative to a named group, such as `p / p[control] - 1`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from priorly import distributions
from priorly.expressions.nodes import Node, Number, substitute_nodes, walk_tree
from priorly.inference.comparison.order_integrals import IndexedDistributions
from priorly.inference.comparison.ranking import rank_distributions
from priorly.inference.queries.arithmetic import evaluate_expression
from priorly.inference.queries.binding import SUMMARIES
from priorly.inference.queries.dependence import is_continuous
from priorly.inference.queries.rewriting import (
    ONE,
    differentiate_expression,
    has_kink,
    simplify_expression,
    to_linear_form,
)
from priorly.inference.queries.variables import (
    GroupRef,
    RandomVariable,
    count_variables,
    get_args,
    has_op,
)
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat

_MAX_MASS_ERROR = 1e-9
PLACEHOLDER = RandomVariable("extra", size=-1)
"""Stands for a value of `RelativeForm.term`."""


class RelativeForm(NamedTuple):
    """The quantity `term` × `factor`, plus an offset common to all groups."""

    term: Node
    factor: Node
    """A number, or a function of `PLACEHOLDER`, the value of `term` in `group`."""
    group: int = 0


def bind_to_group(tree: Node, group: int) -> Node:
    unbound = (variable for variable in count_variables(tree) if variable.source.group is None)
    replacements: dict[Node, Node] = {
        a: replace(a, source=GroupRef(a.source.analysis, group)) for a in unbound
    }
    return substitute_nodes(tree, replacements)


def match_relative_form(tree: Node) -> RelativeForm | None:
    """Decompose `tree` into a `RelativeForm`; None if it has no such form."""
    if isinstance(tree, RandomVariable):
        return RelativeForm(tree, ONE)
    terms = set(_iter_group_terms(tree))
    if len(terms) != 1 or any(has_op(node, *SUMMARIES) for node in walk_tree(tree)):
        return None
    term = terms.pop()
    # A change of units does not change a ranking.
    if len(weights := to_linear_form(term).weights) == 1:
        term = next(iter(weights))
    if has_kink(template := substitute_nodes(tree, {term: PLACEHOLDER})):
        return None
    factor = simplify_expression(differentiate_expression(template, PLACEHOLDER))
    if isinstance(factor, Number):
        return RelativeForm(term, factor) if factor.value else None
    if (group := next(iter(count_variables(factor)), PLACEHOLDER).source.group) is None:
        return None
    factor_template = substitute_nodes(factor, {bind_to_group(term, group): PLACEHOLDER})
    if PLACEHOLDER in count_variables(factor):
        return None
    is_match = set(count_variables(factor_template)) == {PLACEHOLDER}
    return RelativeForm(term, factor_template, group) if is_match else None


def compute_reweighted_losses(
    form: RelativeForm, marginals: IndexedDistributions, mean: float, maximize: bool
) -> Array | None:
    """Return the losses by reweighting the named group's density by the factor, or None.

    `mean` is the absolute value of the factor's mean.
    """
    (distribution,) = (
        distribution.take(np.flatnonzero(group_index == form.group))
        for group_index, distribution in marginals
        if form.group in group_index
    )
    others = [
        (index[retained], marginal.take(retained))
        for index, marginal in marginals
        if len(retained := np.flatnonzero(index != form.group))
    ]

    def compute_log_factor(x: ExtendedFloat) -> Array:
        return evaluate_expression(form.factor, {PLACEHOLDER: x}).log

    if mean == np.inf and (group_count := sum(len(index) for index, _ in marginals)) > 2:
        # The factor diverges at the named group's worst value, where every group has a loss.
        at_low, at_high = compute_log_factor(ExtendedFloat(np.ravel(distribution.support())))
        at_worst, at_best = (at_low, at_high) if maximize else (at_high, at_low)
        supports = (marginal.support() for _, marginal in marginals)
        lows, highs = map(np.hstack, zip(*supports, strict=True))
        if at_worst == np.inf > at_best and lows.max() < highs.min():
            return np.full(group_count, np.inf)
    if not (is_continuous(distribution) and 0 < mean < np.inf):
        return None
    hints = distribution.from_unconstrained(distribution.get_breakpoints())[0].value
    weighted = distributions.TabulatedDistribution(
        lambda x, _: distribution.logpdf(x) + compute_log_factor(x) - np.log(mean),
        *distribution.support(),
        hints,
    )
    if not abs(weighted.log_normaliser) < _MAX_MASS_ERROR:
        return None
    ranking = rank_distributions([*others, (np.array([form.group]), weighted)], maximize)
    return mean * ranking.expected_loss


def _iter_group_terms(tree: Node) -> Iterator[Node]:
    """Yield the maximal random subexpressions that name no group."""
    if all(variable.source.group is None for variable in count_variables(tree)):
        yield from [tree] if count_variables(tree) else []
    else:
        for arg in get_args(tree):
            yield from _iter_group_terms(arg)
