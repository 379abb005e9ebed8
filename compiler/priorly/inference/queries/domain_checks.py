"""Find domain violations of an expression, such as the log of a negative value."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from priorly.expressions.nodes import Apply, Node, Number, walk_tree
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import get_marginal, is_continuous
from priorly.inference.queries.interval_arithmetic import compute_bounds
from priorly.inference.queries.probability import compute_probability
from priorly.inference.queries.rewriting import ONE, ZERO, simplify_expression
from priorly.inference.queries.variables import apply_op, has_op
from priorly.numerics.arrays import Array

NEGLIGIBLE_PROBABILITY = 1e-12


class DomainViolation(NamedTuple):
    node: Node
    reason: str
    probability: Array

    @property
    def is_significant(self) -> Array:
        return self.probability > NEGLIGIBLE_PROBABILITY


def _get_violation_conditions(node: Node) -> list[tuple[Node, str, Number, str]]:
    """Return each (argument, comparison, bound, reason) that makes `node` undefined."""
    match node:
        case Apply("log", (x,)):
            return [(x, "<=", ZERO, "the log of what is not above 0")]
        case Apply("sqrt", (x,)):
            return [(x, "<", ZERO, "the square root of what is negative")]
        case Apply("logit", (x,)):
            reason = "the logit (or odds) of what is not between 0 and 1"
            return [(x, "<=", ZERO, reason), (x, ">=", ONE, reason)]
        case Apply("/", (_, Apply("max", (x, Number(0.0))))):
            return [(x, "<=", ZERO, "infinite")]
        case Apply("/", (_, x)):
            return [(x, "==", ZERO, "a division by 0")]
        case Apply("**", (x, power)):
            constant = power.value if isinstance(power, Number) else 0.5
            negative = x, "<", ZERO, "a fractional power of what is negative"
            conditions = [negative] if constant % 1 else []
            return [*conditions, (x, "==", ZERO, "a division by 0")] if constant < 0 else conditions
    return []


def find_domain_violations(tree: Node, context: EvaluationContext) -> Iterator[DomainViolation]:
    """Yield the violations innermost first, so that the first is the cause of any later one."""
    for node in reversed(list(walk_tree(tree))):
        for argument, op, limit, reason in _get_violation_conditions(node):
            if _may_violate(argument, op, limit.value, context):
                event = simplify_expression(apply_op(op, argument, limit))
                probability = compute_probability(
                    event, replace(context, plan_cache={})
                ).value.value
                if np.any(probability > NEGLIGIBLE_PROBABILITY):
                    yield DomainViolation(node, reason, np.broadcast_to(probability, context.size))


def _may_violate(argument: Node, op: str, limit: float, context: EvaluationContext) -> bool:
    """Return whether interval arithmetic allows `argument op limit` a positive probability."""
    low, high = compute_bounds(argument, context)
    if (op[0] == "<" and np.any(low < limit)) or (op[0] == ">" and np.any(high > limit)):
        return True
    if not (op.endswith("=") and np.any((low <= limit) & (high >= limit))):
        return False
    # Equality needs a point mass.
    variables = context.get_free_variables(argument)
    if not variables or any(has_op(node, "min", "max") for node in walk_tree(argument)):
        return True
    return not all(is_continuous(get_marginal(context, variable)) for variable in variables)


def has_restricted_domain(tree: Node) -> bool:
    return any(_get_violation_conditions(node) for node in walk_tree(tree))
