"""Reduce the integration depth by replacing separable subexpressions with tabulated variables."""

import numpy as np

from priorly.distributions.base import Distribution
from priorly.expressions.extended_evaluation import OPERATIONS
from priorly.expressions.nodes import Node, substitute_nodes
from priorly.inference.queries.bound_posterior import BoundPosterior
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import get_marginal, is_continuous
from priorly.inference.queries.estimate import Method
from priorly.inference.queries.exact.expression_distribution import ExpressionDistribution
from priorly.inference.queries.exact.inversion import is_invertible
from priorly.inference.queries.exact.tabulated import (
    TABULATION_ATOL,
    TabulatedExpression,
    tabulate_distribution,
)
from priorly.inference.queries.linear_combinations import is_separable
from priorly.inference.queries.planner import (
    MAX_TABLE_PIECES,
    MAX_TABULATED_VARIABLES,
    Task,
    requires_integration,
    select_method,
)
from priorly.inference.queries.rewriting import ZERO, split_branches
from priorly.inference.queries.variables import count_variables, get_args, has_op


def tabulate_subexpressions(
    tree: Node, context: EvaluationContext
) -> tuple[Node, EvaluationContext]:
    """Tabulate subexpressions repeatedly, until two variables remain or none can be removed."""
    while (variable_count := len(context.get_free_variables(tree))) <= MAX_TABULATED_VARIABLES:
        tree, context = _tabulate_one_level(tree, context)
        if not 2 < len(context.get_free_variables(tree)) < variable_count:
            break
    return tree, context


def _tabulate_one_level(tree: Node, context: EvaluationContext) -> tuple[Node, EvaluationContext]:
    """Tabulate each maximal separable subexpression, such as a product of two variables."""
    pending = [tree]
    while pending:
        part = pending.pop()
        if len(context.get_free_variables(part)) < 2:
            continue
        is_eligible = _can_tabulate(part, context) and is_separable(part, tree, context)
        table = _get_cached_table(part, context) if is_eligible else None
        if table is not None and (part == tree or _is_usable(table)):
            method = ExpressionDistribution(part, context).get_cdf_method()
            variable, context = context.include_input(method, TABULATION_ATOL).add_variable(table)
            tree = substitute_nodes(tree, {part: variable})
            pending = [other for other in pending if other != part]
        else:
            pending.extend(get_args(part))
    return tree, context


def _get_cached_table(part: Node, context: EvaluationContext) -> Distribution:
    """Tabulate `part`, cached on the posterior because a comparison queries it several times."""
    if context.fixed:
        return tabulate_if_expensive(ExpressionDistribution(part, context))
    sources = [
        context.extras.get(variable) or context.posteriors[variable.source]
        for variable in count_variables(part)
    ]
    if all(
        source.is_single if isinstance(source, BoundPosterior) else source.size == 1
        for source in sources
    ):
        context = context.take(np.zeros(1, int))
    cache, key = next(iter(context.posteriors.values())).cache, (part, *map(id, sources))
    if key not in cache:
        # The table references `sources`, so their ids cannot be reused.
        cache[key] = tabulate_if_expensive(ExpressionDistribution(part, context))
    distribution: Distribution = cache[key]
    return distribution


def _is_usable(distribution: Distribution) -> bool:
    """Reject a density with an interior pole: it has too many pieces for the next integral."""
    if isinstance(distribution, TabulatedExpression):
        return distribution.table.max_piece_count <= MAX_TABLE_PIECES
    if isinstance(distribution, ExpressionDistribution):
        return not requires_integration(distribution.tree, distribution.context)
    return False


def _can_tabulate(part: Node, context: EvaluationContext) -> bool:
    variables = context.get_free_variables(part)
    if not has_op(part, *OPERATIONS) or any(variable.kind == "component" for variable in variables):
        return False
    if not all(is_continuous(get_marginal(context, variable)) for variable in variables):
        return False
    if select_method(Task.TABULATION, part, context) is Method.QMC:
        return False
    if not has_invertible_variable(part, context):
        return False
    # A subexpression with a constant branch has a point mass, which a density omits.
    return all(
        context.get_free_variables(smooth) for _, smooth in split_branches(part, tuple(variables))
    )


def has_invertible_variable(tree: Node, context: EvaluationContext) -> bool:
    """Return whether each smooth branch of `tree` can be inverted for some variable."""
    variables = context.get_free_variables(tree)
    pieces = [smooth for _, smooth in split_branches(tree, tuple(variables))]
    return all(
        any(is_invertible(piece, ZERO, variable, context) for variable in variables)
        for piece in pieces
    )


def tabulate_if_expensive(exact: ExpressionDistribution) -> Distribution:
    """Return `exact`, interpolated if each evaluation requires an integral."""
    return (
        tabulate_distribution(exact) if requires_integration(exact.tree, exact.context) else exact
    )
