"""Solve an equation for one variable: symbolically if it is monotone, else by root search."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from priorly.distributions.base import Distribution
from priorly.expressions.nodes import Apply, Node, Number
from priorly.inference.queries.arithmetic import evaluate_event, evaluate_expression
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.interval_arithmetic import compute_bounds
from priorly.inference.queries.rewriting import ZERO, differentiate_expression, find_divisors
from priorly.inference.queries.variables import (
    CurveApply,
    RandomVariable,
    apply_op,
    count_variables,
)
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat

NEG_INF, POS_INF = ExtendedFloat(-np.inf), ExtendedFloat(np.inf)
_STEPS_PER_PANEL = 6
_TAIL_OFFSETS = 2.0 ** np.arange(-2, 22, 1.5)


class Solution(NamedTuple):
    root: ExtendedFloat
    """±inf if the sides are never equal; NaN if they are equal everywhere."""
    is_increasing: Array
    """Where left − right increases with the variable."""


def invert_expression(
    left: Node, right: Node, variable: RandomVariable, context: EvaluationContext
) -> Solution | None:
    """Solve `left = right` for `variable`; None unless it occurs once, monotonically.

    All other variables must be fixed.
    """
    side, solution = _invert_outer_operations(left, right, variable, context)
    return solution if side == variable else None


def _invert_outer_operations(
    left: Node, right: Node, variable: RandomVariable, context: EvaluationContext
) -> tuple[Node, Solution | None]:
    """Return the innermost invertible subexpression around `variable`, and its solution."""
    if count_variables(left)[variable] + count_variables(right)[variable] != 1:
        return left, None
    is_increasing = np.asarray(variable in count_variables(left))
    side, target = (left, right) if is_increasing else (right, left)
    value = evaluate_expression(target, context.fixed)
    while isinstance(side, Apply) and (step := _invert_operation(side, value, variable, context)):
        side, value, is_increasing = step[0], step[1], is_increasing ^ step[2]
    return side, Solution(value, is_increasing)


def find_roots(
    left: Node,
    right: Node,
    variable: RandomVariable,
    distribution: Distribution,
    context: EvaluationContext,
) -> list[ExtendedFloat]:
    """Return all roots of a smooth `left = right` in a continuous variable; ±inf or NaN pads."""
    side, solution = _invert_outer_operations(left, right, variable, context)
    match side, solution:
        case RandomVariable(), Solution(value):
            return [value]
        case Apply("/", (numerator, inner)), Solution(value):
            targets = [evaluate_expression(numerator, context.fixed) / value]
        case Apply("**", (inner, Number(power))), Solution(value) if power > 0 and power % 1 == 0:
            root = _compute_signed_root(value, power)
            targets = [root]
            if power % 2 == 0:
                targets = [ExtendedFloat.where(value.sign < 0, POS_INF, r) for r in (-root, root)]
        case _:
            comparison = apply_op("<", left, right)
            return find_transitions(comparison, variable, distribution, context).points
    roots = []
    for target, extended in map(context.add_constant, targets):
        roots += find_roots(inner, target, variable, distribution, extended)
    return roots


def _compute_signed_root(x: ExtendedFloat, power: float) -> ExtendedFloat:
    return abs(x) ** ExtendedFloat(1 / power) * ExtendedFloat(x.sign)


def rewrite_nonmonotone_inequality(
    comparison: Apply, variable: RandomVariable, context: EvaluationContext
) -> tuple[Node, EvaluationContext] | None:
    """Remove from `comparison` a division or power whose argument has both signs; else None.

    A grid search would miss the narrow interval next to a pole in which a ratio is very large.
    """
    left, right = comparison.args
    side, solution = _invert_outer_operations(left, right, variable, context)
    if solution is None:
        return None
    sign = ExtendedFloat(np.where(solution.is_increasing == (comparison.op[0] == "<"), 1.0, -1.0))
    flip, context = context.add_constant(sign)
    match side:
        case Apply("/", (numerator, denominator)):
            threshold, context = context.add_constant(sign * solution.root)
            sides = apply_op("*", flip, numerator), apply_op("*", threshold, denominator)
            less = "<" + comparison.op[1:]
            positive = apply_op(">", denominator, ZERO), apply_op(less, *sides)
            negative = apply_op("<", denominator, ZERO), apply_op(less, *sides[::-1])
            return apply_op("or", apply_op("and", *positive), apply_op("and", *negative)), context
        case Apply("**", (base, Number(power))) if power > 0 and power % 1 == 0:
            root = _compute_signed_root(solution.root, power)
            threshold, context = context.add_constant(sign * root)
            base = base if power % 2 else apply_op("abs", base)
            return apply_op("<", apply_op("*", flip, base), threshold), context
    return None


def is_invertible(
    left: Node, right: Node, variable: RandomVariable, context: EvaluationContext
) -> bool:
    """Return whether `invert_expression` will succeed once the other variables are fixed."""
    if count_variables(left)[variable] + count_variables(right)[variable] != 1:
        return False
    node = left if variable in count_variables(left) else right
    while isinstance(node, Apply):
        is_first = variable in count_variables(node.args[0])
        needs_nonnegative = node.op in ("abs", "**") or (node.op == "/" and not is_first)
        if node.op in ("min", "max") or (node.op == "**" and not is_first):
            return False
        node = node.args[0 if is_first else -1]
        if needs_nonnegative and not np.all(compute_bounds(node, context)[0] >= 0):
            return False
    return True


def _invert_operation(
    node: Apply, value: ExtendedFloat, variable: RandomVariable, context: EvaluationContext
) -> tuple[Node, ExtendedFloat, Array | bool] | None:
    """Return the argument with `variable`, its value at `node == value`, and where it decreases."""
    is_first = variable in count_variables(node.args[0])
    inner = node.args[0 if is_first else -1]
    if isinstance(node, CurveApply):
        return inner, node.function.inverse(value), not node.function.is_increasing
    if node.op in ("min", "max"):
        return None
    other = value
    if len(node.args) == 2:
        other = evaluate_expression(node.args[-1 if is_first else 0], context.fixed)
    match node.op:
        case "+":
            return inner, value - other, False
        case "-":
            return (inner, value + other, False) if is_first else (inner, other - value, True)
        case "neg":
            return inner, -value, True
        case "*":
            return inner, value / other, np.signbit(other.value)
        case "/" if is_first:
            return inner, value * other, np.signbit(other.value)
        case "exp":
            return inner, ExtendedFloat.where(value.sign <= 0, NEG_INF, value.ln()), False
        case "log":
            return inner, value.exp(), False
        case "logit":
            return inner, ExtendedFloat.from_logit(value.value), False
        case "sqrt":
            return inner, ExtendedFloat.where(value.sign < 0, NEG_INF, value * value), False
    if not np.all(compute_bounds(inner, context)[0] >= 0):
        return None
    match node.op:
        case "abs":
            return inner, value, False
        case "/":
            has_no_root = (value.sign * other.sign <= 0) & ((value.sign != 0) | (other.sign != 0))
            is_decreasing = (other.sign > 0) | (other.sign == 0) & (value.sign < 0)
            return inner, ExtendedFloat.where(has_no_root, POS_INF, other / value), is_decreasing
        case "**" if is_first and np.all(other.sign != 0):
            is_decreasing = other.sign < 0
            no_root = ExtendedFloat(np.where(is_decreasing, np.inf, -np.inf))
            root = value ** (ExtendedFloat(1.0) / other)
            return inner, ExtendedFloat.where(value.sign < 0, no_root, root), is_decreasing
    return None


class Transitions(NamedTuple):
    """The points at which a comparison changes value as the variable increases."""

    starts_true: Array
    points: list[ExtendedFloat]
    """Increasing, and padded with +inf. An integer point is the last one before a transition."""


def find_transitions(
    comparison: Apply,
    variable: RandomVariable,
    distribution: Distribution,
    context: EvaluationContext,
) -> Transitions:
    """Bracket and bisect transitions, on a grid split at every stationary point and pole."""
    axis = _SearchAxis(variable, distribution, context)
    grid = axis.build_grid()
    difference = apply_op("-", *comparison.args)
    for tree in (differentiate_expression(difference, variable), *find_divisors(difference)):
        if variable in count_variables(tree):
            is_negative = _build_strict_predicate(apply_op("<", tree, ZERO))
            _, roots = axis.locate_transitions(is_negative, grid, is_integer=False)
            roots = np.where(np.isinf(roots), grid[0], roots)
            if distribution.discrete:
                neighbors = [np.floor(roots) + shift for shift in (-1, 0, 1, 2)]
                neighbors = [np.clip(points, grid[0], grid[-1]) for points in neighbors]
            else:
                neighbors = [roots + shift * (1 + np.abs(roots)) for shift in (-1e-12, 0, 1e-12)]
            grid = np.sort(np.concatenate([grid, *neighbors]), axis=0)
    predicate = _build_strict_predicate(comparison)
    if distribution.discrete:
        predicate = partial(evaluate_event, comparison)
    starts_true, roots = axis.locate_transitions(predicate, grid, is_integer=distribution.discrete)
    points = [
        ExtendedFloat.where(np.isinf(z), POS_INF, axis.to_value(np.nan_to_num(z, posinf=0)))
        for z in roots
    ]
    return Transitions(starts_true, points)


type _Predicate = Callable[[dict[RandomVariable, ExtendedFloat]], Array]


def _build_strict_predicate(comparison: Apply) -> _Predicate:
    """Return `comparison` without the equality tolerance, which would shift its roots."""
    low, high = comparison.args if comparison.op[0] == "<" else comparison.args[::-1]
    return lambda values: evaluate_expression(low, values) < evaluate_expression(high, values)


class _SearchAxis:
    """The unconstrained coordinate of a continuous variable, or the values of a discrete one."""

    def __init__(
        self, variable: RandomVariable, distribution: Distribution, context: EvaluationContext
    ):
        self.variable, self.distribution, self.context = variable, distribution, context

    def to_value(self, z: Array) -> ExtendedFloat:
        if self.distribution.discrete:
            return ExtendedFloat(z)
        return self.distribution.from_unconstrained(z)[0]

    def build_grid(self) -> Array:
        breakpoints = np.asarray(self.distribution.get_breakpoints(), dtype=float)
        shape = len(breakpoints), self.context.size
        breakpoints = np.broadcast_to(breakpoints.reshape(len(breakpoints), -1), shape)
        fractions = np.arange(_STEPS_PER_PANEL)[:, None, None] / _STEPS_PER_PANEL
        between = np.concatenate(breakpoints[:-1] + fractions * np.diff(breakpoints, axis=0))
        first, last = breakpoints[:1], breakpoints[-1:]
        offsets = _TAIL_OFFSETS[:, None] * np.maximum(last - first, 1)
        grid = np.concatenate([first - offsets, between, last, last + offsets])
        if self.distribution.discrete:
            grid = np.clip(np.round(grid), *self.distribution.support())
        return np.sort(grid, axis=0)

    def evaluate_predicate(self, predicate: _Predicate, z: Array) -> Array:
        values = {**self.context.fixed, self.variable: self.to_value(z)}
        return np.broadcast_to(predicate(values), z.shape)

    def take(self, index: Index) -> _SearchAxis:
        return _SearchAxis(self.variable, self.distribution.take(index), self.context.take(index))

    def locate_transitions(
        self, predicate: _Predicate, grid: Array, is_integer: bool
    ) -> tuple[Array, Array]:
        values = self.evaluate_predicate(predicate, grid)
        changed = values[1:] != values[:-1]
        cell, element = np.nonzero(changed)
        roots = np.full((changed.sum(axis=0).max(), grid.shape[1]), np.inf)
        if len(element):
            low, high = grid[cell, element], grid[cell + 1, element]
            rank = np.cumsum(changed, axis=0)[cell, element] - 1
            roots[rank, element] = self.take(element)._narrow_brackets(
                predicate, low, high, values[cell, element], is_integer
            )
        return values[0], roots

    def _narrow_brackets(
        self, predicate: _Predicate, low: Array, high: Array, low_value: Array, is_integer: bool
    ) -> Array:
        # In a small batch the call overhead dominates, so each call tests many points.
        section_count = int(np.clip(4096 // len(low), 2, 128))
        fractions = np.arange(section_count + 1)[:, None] / section_count
        index = np.arange(len(low))
        while np.any(
            high - low > np.maximum(is_integer, 5e-16 * (np.abs(low) + np.abs(high) + 0.1))
        ):
            z = low + fractions * (high - low)
            z = np.round(z) if is_integer else z
            z[-1] = high
            is_unchanged = self.evaluate_predicate(predicate, z[1:-1]) == low_value
            same = np.logical_and.accumulate(is_unchanged).sum(axis=0)
            low, high = z[same, index], z[same + 1, index]
        return low
