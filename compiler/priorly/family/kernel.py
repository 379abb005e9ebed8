"""The base class of kernels, which declare a likelihood's dependence on its parameter."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

from priorly.expressions.evaluation import CONSTANTS, evaluate_expression
from priorly.expressions.nodes import COMPARISONS, CONNECTIVES, Apply, Name, Node, Number, walk_tree
from priorly.expressions.parser import parse_expression
from priorly.expressions.printing import to_latex
from priorly.numerics.arrays import Array

_INLINE_OPERATORS = {"+": ("+", 1), "-": ("-", 1), "*": (r"\cdot", 2), "/": ("/", 2)}
"""The LaTeX and the precedence of each arithmetic operator."""
_parse_formula = cache(parse_expression)


class Kernel(ABC):
    """The value of `Family.kernel`: formulas in the statistics and the known numbers.

    A family that declares a kernel inherits from the kernel's `base`, after its own bases.
    """

    base: ClassVar[type]
    """The subclass of `Family` that implements the conjugate algebra of this kind of kernel."""

    @abstractmethod
    def build_declarations(self) -> dict[str, Any]:
        """Return the class attributes that a family gets, unless its class body sets them."""


def evaluate_formula(formula: str, values: Mapping[str, Any]) -> Array:
    """Evaluate a kernel's `formula`. Raise NameError if it uses a name that is not in `values`."""
    if missing := _find_names(formula) - values.keys() - CONSTANTS.keys():
        raise NameError(
            f"the kernel's formula `{formula}` uses `{min(missing)}`, "
            "which is no statistic or known number"
        )
    return evaluate_expression(_parse_formula(formula), values)


def evaluate_increments(kernel: Any, values: Mapping[str, Any]) -> tuple[Array, Array]:
    """Evaluate `kernel.increments`: the two formulas that the update adds to the prior."""
    if kernel is None:
        raise TypeError("the family must declare `kernel` or override `tally`")
    first, second = kernel.increments
    return evaluate_formula(first, values), evaluate_formula(second, values)


@cache
def _find_names(formula: str) -> set[str]:
    return {node.name for node in walk_tree(_parse_formula(formula)) if isinstance(node, Name)}


def format_formula_latex(formula: str) -> str:
    """Format `formula` for `Family.update_latex`, with each name as a `<placeholder>`."""
    placeholders = {name: f"<{name}>" for name in _find_names(formula) - CONSTANTS.keys()}

    def format_node(node: Node, min_precedence: int) -> str:
        match node:
            case Apply(op, (left, right)) if op in _INLINE_OPERATORS:
                symbol, precedence = _INLINE_OPERATORS[op]
                right_precedence = precedence + 1 if op in "-/" else precedence
                latex = f"{format_node(left, precedence)} {symbol} "
                latex += format_node(right, right_precedence)
                return f"({latex})" if precedence < min_precedence else latex
            case Apply("**", (Name() as base, Number(2))):
                return f"{{{to_latex(base, placeholders)}}}^2"
            case Apply(op) if op in ("neg", *COMPARISONS, *CONNECTIVES):
                return f"({to_latex(node, placeholders)})"
        return to_latex(node, placeholders)

    return format_node(_parse_formula(formula), 0)
