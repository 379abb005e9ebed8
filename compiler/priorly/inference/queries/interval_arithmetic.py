"""Interval arithmetic: conservative bounds on the value of an expression."""

from functools import reduce

import numpy as np

from priorly.expressions.extended_evaluation import OPERATIONS
from priorly.expressions.nodes import Apply, Node
from priorly.inference.queries.arithmetic import evaluate_expression
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import get_marginal
from priorly.inference.queries.rewriting import find_divisors
from priorly.inference.queries.variables import CurveApply, RandomVariable
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat

type Bounds = tuple[Array, Array]
_DOMAINS = {"log": (0, np.inf), "sqrt": (0, np.inf), "logit": (0, 1), "exp": (-np.inf, np.inf)}


def compute_bounds(tree: Node, context: EvaluationContext) -> Bounds:
    """Return lower and upper bounds of `tree` over the supports of its free variables."""
    if not context.get_free_variables(tree):
        value = evaluate_expression(tree, context.fixed).value
        return value, value
    if isinstance(tree, RandomVariable):
        if tree.kind == "extra":
            return context.get_distribution(tree).support()
        return _get_support(tree, context)
    assert isinstance(tree, Apply)
    if isinstance(tree, CurveApply):
        images = [
            tree.function(ExtendedFloat(bound)).value
            for bound in compute_bounds(tree.args[0], context)
        ]
        return np.minimum(*images), np.maximum(*images)
    return apply_interval_op(tree.op, [compute_bounds(arg, context) for arg in tree.args])


def crosses_pole(tree: Node, context: EvaluationContext) -> Array:
    """Return where the bounds of a divisor in `tree` include both signs."""
    divisor_bounds = (compute_bounds(pole, context) for pole in find_divisors(tree))
    return reduce(
        np.logical_or, ((low < 0) & (high > 0) for low, high in divisor_bounds), np.zeros(1, bool)
    )


def apply_interval_op(op: str, args: list[Bounds]) -> Bounds:
    (low, high), (other_low, other_high) = args[0], args[-1]
    match op:
        case "+":
            return low + other_low, high + other_high
        case "-":
            return low - other_high, high - other_low
        case "neg":
            return -high, -low
        case "*":
            return _multiply_intervals(args[0], args[1])
        case "/":
            return _multiply_intervals(args[0], _invert_interval(args[1]))
        case "abs":
            return _bound_abs(args[0])
        case "**":
            return _bound_power(args[0], args[1])
        case "min" | "max":
            extremum = np.minimum if op == "min" else np.maximum
            return reduce(extremum, (a[0] for a in args)), reduce(extremum, (a[1] for a in args))
    low, high = (OPERATIONS[op](ExtendedFloat(np.clip(e, *_DOMAINS[op]))).value for e in args[0])
    return low, high


def _get_support(variable: RandomVariable, context: EvaluationContext) -> Bounds:
    index = context.posteriors[variable.source].index
    low, high = (
        bound[index] if index is not None and np.size(bound) > 1 else bound
        for bound in get_marginal(context, variable).support()
    )
    return low, high


@np.errstate(invalid="ignore")  # 0 times infinity is replaced.
def _multiply_intervals(a: Bounds, b: Bounds) -> Bounds:
    # 0 * inf counts as 0: the other corners give the unbounded limits.
    corners = [np.where((x == 0) | (y == 0), 0.0, x * y) for x in a for y in b]
    return reduce(np.minimum, corners), reduce(np.maximum, corners)


def _invert_interval(bounds: Bounds) -> Bounds:
    low, high = bounds
    contains_zero = (low < 0) & (high > 0)
    return (
        np.where(contains_zero | (high == 0), -np.inf, 1 / high),
        np.where(contains_zero | (low == 0), np.inf, 1 / low),
    )


def _bound_abs(bounds: Bounds) -> Bounds:
    low, high = bounds
    return np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)


def _bound_power(base: Bounds, power: Bounds) -> Bounds:
    is_integer = (power[0] == power[1]) & (power[0] % 1 == 0)
    corners = [x**y for x in _bound_abs(base) for y in power]
    low, high = reduce(np.minimum, corners), reduce(np.maximum, corners)
    signed = is_integer & (power[0] % 2 == 1) & (base[0] < 0)
    return np.where(signed, -high, low), np.where(signed & (base[1] <= 0), -low, high)
