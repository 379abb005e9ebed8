"""Requests to the SymPy subprocess and its results: syntax trees and numbers only."""

import math
from dataclasses import dataclass

from priorly.errors import suggest_choices
from priorly.expressions.nodes import COMPARISONS, Apply, ExpressionError, Name, Node, walk_tree
from priorly.expressions.printing import to_text

FUNCTION_ARITIES = {
    **dict.fromkeys(("exp", "log", "log1p", "logit", "sqrt", "abs"), 1),
    **dict.fromkeys(("sin", "cos", "tan", "sinh", "cosh", "tanh"), 1),
    **dict.fromkeys(("gamma", "lgamma", "factorial", "zeta", "erf", "erfc", "bessel_i0"), 1),
    **dict.fromkeys(("choose", "beta", "xlogy"), 2),
}
"""The functions that a density may call, with their argument counts."""
_OPERATORS = ("+", "-", "*", "/", "**", "neg")
_COMMON_MISNOMERS = {"ln": "log", "binomial": "choose", "comb": "choose", "gammaln": "lgamma"}


@dataclass(frozen=True)
class DensityVariable:
    name: str
    low: float
    high: float
    is_integer: bool = False

    def from_unconstrained(self, z: float) -> float:
        """Map the real number `z` monotonically into the variable's range."""
        low, high = self.low, self.high
        if math.isfinite(low) and math.isfinite(high):
            value = low + (high - low) / (1 + math.exp(-z))
        elif math.isfinite(low):
            value = low + max(abs(low) * 1e-6, 1) * math.exp(z)
        elif math.isfinite(high):
            value = high - max(abs(high) * 1e-6, 1) * math.exp(-z)
        else:
            value = math.sinh(z)
        return round(value) if self.is_integer else value


@dataclass(frozen=True)
class DensitySpec:
    """The density of one observation, with its variables and known constants."""

    density: Node
    observed: tuple[DensityVariable, ...]
    parameters: tuple[DensityVariable, ...]
    known: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True)
class NamedPriorCoefficients:
    """A natural prior that is a named distribution.

    Each field holds a function's coefficients on the two terms of that distribution's log density.
    """

    name: str
    log_a: tuple[float, float]
    b: tuple[float, float]
    log_jeffreys: tuple[float, float]


@dataclass(frozen=True)
class Factorization:
    """A density of one parameter as A(theta) exp(T(x) B(theta)) Psi(x), in `theta` and `x`."""

    log_density: Node
    """Not expanded, so that it stays accurate where x is large."""
    log_a: Node
    b: Node
    b_derivative: Node
    t: Node
    log_psi: Node
    mean_t: Node
    """E(T), given theta."""
    mean: Node | None
    """E(x), where x is linear in T."""
    log_jeffreys: Node
    jeffreys_natural: tuple[float, float] | None
    """Its size and total, if Jeffreys' prior is a natural one."""
    named: NamedPriorCoefficients | None
    kinks: tuple[float, ...]
    """The values of x at which the argument of an `abs` is 0."""
    large_count_form: tuple[Node, Node] | None = None
    """u(theta) and v(x) in log f = log A - x exp(u) + v, for counts whose factorials cancel."""


@dataclass(frozen=True)
class DerivationStep:
    """One step of a derivation."""

    title: str
    lines: tuple[str, ...]


def check_identifiers(tree: Node, names: list[str]) -> None:
    """Raise ExpressionError at the first name or function that a density may not use."""
    for node in walk_tree(tree):
        if isinstance(node, Name) and (node != Name(node.name) or node.name not in (*names, "pi")):
            text = to_text(node)
            fix = f"Write it in {' and '.join(f'`{n}`' for n in names)}, with numbers for the rest."
            fix = "Write `exp(…)`." if text == "e" else fix
            raise ExpressionError(f"there is no name `{text}` here", fix, node.span)
        if not isinstance(node, Apply) or node.op in _OPERATORS:
            continue
        if node.op in (*COMPARISONS, "and", "or", "not"):
            fix = (
                "Give the values that `x` takes under `support`. They cannot move with theta in an "
                "exponential family; for x between 0 and theta, use the `uniform` likelihood."
            )
            raise ExpressionError("a condition cannot stand in this formula", fix, node.span)
        if node.op not in FUNCTION_ARITIES:
            name = _COMMON_MISNOMERS.get(node.op, node.op)
            fix = suggest_choices(name, FUNCTION_ARITIES, max_choices=30)
            raise ExpressionError(f"there is no function `{node.op}`", fix, node.span)
        if len(node.args) != (arity := FUNCTION_ARITIES[node.op]):
            expected = "one argument" if arity == 1 else "two arguments"
            raise ExpressionError(f"`{node.op}` takes {expected}", None, node.span)
