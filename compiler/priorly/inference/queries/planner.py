"""Select the method for an expression, and the order that minimizes the nesting of integrals.

A caller applies `normalize_expression`, then `select_method`, and passes the expression to that
method's executor. The limits on depth and size are all in this module.
"""

from enum import Enum, auto
from math import inf
from typing import NamedTuple

from priorly.expressions.nodes import COMPARISONS, Node
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import (
    find_outer_candidates,
    get_marginal,
    has_conditional,
    has_finite_support,
    is_continuous,
    partition_independent,
)
from priorly.inference.queries.dirichlet_rewrite import remove_normalization
from priorly.inference.queries.estimate import Method
from priorly.inference.queries.linear_combinations import merge_linear_terms
from priorly.inference.queries.rewriting import ZERO, expand_event, rewrite_as_odds
from priorly.inference.queries.variables import (
    RandomVariable,
    apply_op,
    count_variables,
    get_args,
    has_op,
)


class Task(Enum):
    """What is to be computed of an expression."""

    PROBABILITY = auto()
    AUXILIARY_PROBABILITY = auto()
    """A probability over tabulated variables, or one that only bounds an error."""
    DISTRIBUTION = auto()
    MOMENT = auto()
    TABULATION = auto()
    PROBABILITY_AT_NODE = auto()
    """A probability at each node of an adaptive rule over hyperparameters."""
    MEAN_AT_NODE = auto()


class _DepthLimit(NamedTuple):
    """The most nested sums or integrals that an exact method may use."""

    two_variables: int
    """For an expression of at most two free variables."""
    pooled: int
    """For more variables, if the outermost sum is over hyperparameter nodes."""
    otherwise: int


_DEPTH_LIMITS = {
    Task.PROBABILITY: _DepthLimit(3, 3, 2),
    Task.AUXILIARY_PROBABILITY: _DepthLimit(2, 2, 2),
    Task.DISTRIBUTION: _DepthLimit(2, 1, 1),
    Task.MOMENT: _DepthLimit(2, 1, 1),
    Task.TABULATION: _DepthLimit(1, 1, 1),
    Task.PROBABILITY_AT_NODE: _DepthLimit(2, 2, 2),
    Task.MEAN_AT_NODE: _DepthLimit(1, 1, 1),
}
MAX_ENUMERATED_VALUES = 2_000_000
"""The most outcomes of a discrete expression that are listed, over all batch elements."""
MAX_TABULATED_BATCH_SIZE = 1000
"""A larger batch amortizes each evaluation of a CDF, so that a table of it does not pay off."""
MAX_TABULATED_VARIABLES = 200
"""The most variables in an expression whose subexpressions are tabulated."""
MAX_TABLE_PIECES = 55
"""A table with more pieces, as for a density with an interior pole, is too slow to integrate."""
_MAX_SEARCH_DEPTH = max(map(max, _DEPTH_LIMITS.values()))
_MAX_CANDIDATES = 4
"""The most variables tried for each integral."""
_MAX_NESTED_VARIABLES = 8
"""The most variables that a plan eliminates, including those that add no depth."""
_MAX_SMALL_SUPPORT = 12
"""A sum over at most this many values adds no depth."""
_COST_BY_DEPTH = (1e-6, 3e-5, 2e-3)
"""The cost of one batch element at one hyperparameter node, by the number of nested integrals."""


class _IntegrationPlan(NamedTuple):
    depth: float
    """The number of nested sums or integrals; infinite if there is no exact method."""
    outer_variables: tuple[RandomVariable, ...] = ()
    """Equally good variables for the outermost integral; empty if the event factorizes."""


def normalize_expression(tree: Node, context: EvaluationContext) -> tuple[Node, EvaluationContext]:
    """Rewrite `tree` with as few dependent variables, and occurrences of each, as possible."""
    tree, context = remove_normalization(rewrite_as_odds(tree), context)
    return merge_linear_terms(tree, context)


def select_method(task: Task, tree: Node, context: EvaluationContext) -> Method:
    """Return QUADRATURE if nested sums or integrals are within the limit of `task`, else QMC.

    `tree` is an event, or a quantity whose CDF is planned. An executor reports the method that it
    used, which may be more exact.
    """
    # Unlike a CDF, a moment of `max(a, b)` does not factorize.
    plan = _plan_integration(_to_event(tree, expand=task is not Task.MOMENT), context)
    limit = _DEPTH_LIMITS[task]
    if len(context.get_free_variables(tree)) <= 2:
        max_depth = limit.two_variables
    elif any(variable.kind == "node" for variable in plan.outer_variables):
        max_depth = limit.pooled
    else:
        max_depth = limit.otherwise
    return Method.QUADRATURE if plan.depth <= max_depth else Method.QMC


def requires_integration(tree: Node, context: EvaluationContext) -> bool:
    """Return whether an event's probability, or a quantity's CDF, needs an integral or long sum."""
    return _plan_integration(_to_event(tree), context).depth > 0


def select_outer_variables(event: Node, context: EvaluationContext) -> tuple[RandomVariable, ...]:
    """Return the equally good variables for the outermost integral; () if `event` needs none."""
    return _plan_integration(event, context).outer_variables


def estimate_node_cost(task: Task, tree: Node, context: EvaluationContext) -> float | None:
    """Return the cost of `task` where `context` is fixed at one node; None if it needs QMC."""
    tree, context = merge_linear_terms(tree, context)
    if select_method(task, tree, context) is Method.QMC:
        return None
    depth = int(_plan_integration(_to_event(tree), context).depth)
    # A mean needs one integral more than a CDF.
    return _COST_BY_DEPTH[depth + 1 if task is Task.MEAN_AT_NODE else depth]


def _to_event(tree: Node, expand: bool = True) -> Node:
    """Return `tree` if it is an event, else `tree <= 0`, which has the structure of its CDF."""
    event = tree if has_op(tree, "and", "or", *COMPARISONS) else apply_op("<=", tree, ZERO)
    return expand_event(event) if expand else event


def _plan_integration(event: Node, context: EvaluationContext) -> _IntegrationPlan:
    key = event, frozenset(context.fixed)
    if key not in context.plan_cache:
        context.plan_cache[key] = _search_plan(event, context, key[1], _MAX_SEARCH_DEPTH)
    plan: _IntegrationPlan = context.plan_cache[key]
    return plan


def factorize_event(
    event: Node, context: EvaluationContext, fixed: frozenset[RandomVariable] | None = None
) -> list[Node]:
    """Split an `and` or `or` into independent events; `[event]` if it does not split."""
    if not has_op(event, "and", "or"):
        return [event]
    op = "and" if has_op(event, "and") else "or"
    sets = partition_independent(
        context, get_args(event), context.fixed if fixed is None else fixed
    )
    return [members[0] if len(members) == 1 else apply_op(op, *members) for members in sets]


def _search_plan(
    event: Node, context: EvaluationContext, fixed: frozenset[RandomVariable], max_depth: int
) -> _IntegrationPlan:
    variables = [variable for variable in count_variables(event) if variable not in fixed]
    if not variables or (len(variables) == 1 and has_conditional(context, variables[0], fixed)):
        return _IntegrationPlan(0)
    if len(parts := factorize_event(event, context, fixed)) > 1:
        return _IntegrationPlan(
            max(_search_plan(part, context, fixed, max_depth).depth for part in parts)
        )
    counts = count_variables(event)
    candidates = find_outer_candidates(context, variables, fixed)
    candidates.sort(key=lambda variable: -counts[variable])
    scored = []
    for variable in candidates[:_MAX_CANDIDATES]:
        cost, rank = _score_variable(variable, context)
        if cost <= max_depth and len(fixed) - len(context.fixed) < _MAX_NESTED_VARIABLES:
            depth = cost + _search_plan(event, context, fixed | {variable}, max_depth - cost).depth
            scored.append(((depth, rank, -counts[variable]), variable))
    if not scored:
        return _IntegrationPlan(inf)
    best = min(score for score, _ in scored)
    return _IntegrationPlan(best[0], tuple(variable for score, variable in scored if score == best))


def _score_variable(variable: RandomVariable, context: EvaluationContext) -> tuple[int, int]:
    """Return the added depth and a rank. Discrete variables go first, to keep integrands smooth."""
    if variable.kind in ("component", "node"):
        return int(variable.kind == "node"), 0
    distribution = get_marginal(context, variable)
    if has_finite_support(distribution):
        is_small = len(distribution.get_breakpoints()) <= _MAX_SMALL_SUPPORT
        return 0 if is_small and distribution.size <= 1 else 1, 0
    return 1, 2 if is_continuous(distribution) else 1
