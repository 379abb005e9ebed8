"""Evaluation of syntax trees on NumPy arrays."""

import math
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from priorly.errors import suggest_choices
from priorly.expressions.nodes import Apply, ExpressionError, Name, Node, Number
from priorly.expressions.printing import to_text
from priorly.numerics.arrays import Array


def _make_variadic(pairwise: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *args: reduce(pairwise, args)


CONSTANTS = {"pi": math.pi, "inf": math.inf}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "log": np.log,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
    "min": _make_variadic(np.minimum),
    "max": _make_variadic(np.maximum),
    "logit": special.logit,
    "lgamma": special.gammaln,
    "xlogy": special.xlogy,
}
OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "neg": np.negative,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "and": _make_variadic(np.logical_and),
    "or": _make_variadic(np.logical_or),
    "not": np.logical_not,
}


def evaluate_expression(tree: Node, values: Mapping[str, ArrayLike]) -> Array:
    """Evaluate `tree` as floats, broadcast over `values`. Events evaluate to 0 or 1.

    A name with labels is looked up by its text, such as `p[b]`. Undefined results are NaN, without
    a warning. An unknown name or function raises ExpressionError.
    """
    with np.errstate(all="ignore"):
        return _evaluate_node(tree, values)


def resolve_function(node: Apply) -> Callable[..., Any]:
    """Return the function for `node.op`; raise ExpressionError for a wrong name or arity."""
    arg_count = len(node.args)
    if node.op in OPERATORS and (node.op != "neg" or arg_count == 1):
        return OPERATORS[node.op]
    if node.op not in FUNCTIONS:
        fix = suggest_choices({"ln": "log"}.get(node.op, node.op), FUNCTIONS)
        raise ExpressionError(f"there is no function `{node.op}`", fix, node.span)
    if node.op in ("min", "max"):
        is_valid, expected = arg_count >= 2, "two or more arguments"
    elif node.op == "xlogy":
        is_valid, expected = arg_count == 2, "two arguments"
    else:
        is_valid, expected = arg_count == 1, "one argument"
    if not is_valid:
        raise ExpressionError(f"`{node.op}` takes {expected}, not {arg_count}", None, node.span)
    return FUNCTIONS[node.op]


def _evaluate_node(node: Node, values: Mapping[str, ArrayLike]) -> Array:
    value: Any
    if isinstance(node, Number):
        value = node.value
    elif isinstance(node, Apply):
        value = resolve_function(node)(*[_evaluate_node(arg, values) for arg in node.args])
    else:
        assert isinstance(node, Name)
        name = to_text(node) if node.labels or node.size or node.analysis else node.name
        value = values[name] if name in values else CONSTANTS.get(name)
        if value is None:
            fix = suggest_choices(name, [*values, *CONSTANTS])
            raise ExpressionError(f"there is no name `{name}` here", fix, node.span)
    return np.asarray(value, dtype=np.float64)
