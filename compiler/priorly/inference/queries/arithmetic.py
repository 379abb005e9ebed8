"""Evaluate an expression or an event whose variables all have values."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from priorly.expressions.extended_evaluation import OPERATIONS
from priorly.expressions.nodes import Apply, Node, Number
from priorly.inference.queries.variables import CurveApply, RandomVariable
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat

EQUALITY_RTOL = 1e-13
"""Relative tolerance within which two values are equal."""


def evaluate_expression(
    tree: Node, values: Mapping[RandomVariable, ExtendedFloat]
) -> ExtendedFloat:
    if isinstance(tree, Apply):
        operation = tree.function if isinstance(tree, CurveApply) else OPERATIONS[tree.op]
        return operation(*(evaluate_expression(arg, values) for arg in tree.args))
    if isinstance(tree, Number):
        return ExtendedFloat(tree.value)
    assert isinstance(tree, RandomVariable)
    return values[tree]


def compare_with_ties(op: str, left: ExtendedFloat, right: ExtendedFloat, tied: Array) -> Array:
    """Apply the comparison `op`, treating `tied` elements as equal. NaN compares false."""
    if op == "==":
        return tied
    if op == "!=":
        return ~tied & ((left < right) | (right < left))
    strict = left < right if op[0] == "<" else right < left
    return strict | tied if op.endswith("=") else strict & ~tied


def evaluate_event(event: Node, values: Mapping[RandomVariable, ExtendedFloat]) -> Array:
    assert isinstance(event, Apply)
    if event.op in ("and", "or"):
        join = np.logical_and if event.op == "and" else np.logical_or
        return reduce(join, (evaluate_event(arg, values) for arg in event.args))
    left, right = (evaluate_expression(arg, values) for arg in event.args)
    # Cap the tolerance for integers, so that distinct large integers never compare equal.
    difference = np.abs(left.value - right.value)
    tolerance = np.minimum(
        EQUALITY_RTOL * np.abs(left.value), np.where(left.value % 1, np.inf, 0.25)
    )
    exact = (left.value == right.value) & ~(left < right) & ~(right < left)
    return compare_with_ties(
        event.op, left, right, exact | (difference > 0) & (difference <= tolerance)
    )
