"""Node-by-node conversion between syntax trees and SymPy. SymPy never receives text."""

import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import reduce
from typing import Any

import mpmath
import sympy as sp

from priorly.expressions.nodes import Apply, Name, Node, Number
from priorly.symbolic.messages import DensityVariable

type Expr = Any
_MAX_EXPONENT = 10_000


class zeta(sp.Function):
    """Riemann's zeta function, with the order of its derivative as the second argument."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return zeta(self.args[0], self.args[1] + 1)

    def _eval_evalf(self, prec: int) -> Expr:
        s = self.args[0].evalf()
        return sp.Float(mpmath.zeta(s, 1, int(self.args[1]))) if s.is_Float and s > 1 else None

    def _sympystr(self, printer: Any) -> str:
        return "zeta" + "'" * int(self.args[1]) + f"({printer.doprint(self.args[0])})"


class erfc(sp.Function):
    """Replaces SymPy's erfc, which rewrites to 2 - erfc(-u) and cancels in the tail."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return -2 * sp.exp(-(self.args[0] ** 2)) / sp.sqrt(sp.pi)


def _build_power(base: Expr, power: Expr) -> Expr:
    """Reject huge constant powers: SymPy would compute all of 9**9**9 uninterruptibly."""
    if power.is_number and abs(power) > _MAX_EXPONENT and not base.free_symbols:
        raise ValueError(
            "a constant in this density is too large for the algebra",
            f"Keep the powers of constants below {_MAX_EXPONENT:,}.",
        )
    return base**power


_TO_SYMPY: dict[str, Callable[..., Expr]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": _build_power,
    "neg": operator.neg,
    "exp": sp.exp,
    "log": sp.log,
    "log1p": lambda u: sp.log(1 + u),
    "logit": lambda u: sp.log(u) - sp.log(1 - u),
    "xlogy": lambda u, v: u * sp.log(v),
    "sqrt": sp.sqrt,
    "abs": sp.Abs,
    "sin": sp.sin,
    "cos": sp.cos,
    "tan": lambda u: sp.sin(u) / sp.cos(u),
    "sinh": sp.sinh,
    "cosh": sp.cosh,
    "tanh": lambda u: sp.sinh(u) / sp.cosh(u),
    "gamma": sp.gamma,
    "lgamma": sp.loggamma,
    "factorial": lambda n: sp.gamma(n + 1),
    "choose": lambda n, k: sp.gamma(n + 1) / (sp.gamma(k + 1) * sp.gamma(n - k + 1)),
    "beta": lambda a, b: sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b),
    "zeta": lambda s: zeta(s, 0),
    "erf": sp.erf,
    "erfc": erfc,
    "bessel_i0": lambda u: sp.besseli(0, u),
}
_FROM_SYMPY = {"Abs": "abs", "loggamma": "lgamma"} | {
    name: name
    for name in "exp log sin cos sign gamma polygamma zeta erf erfc besseli".split()  # noqa: SIM905
}
_REWRITTEN: dict[Any, Callable[[Expr], Expr]] = {
    sp.sinh: lambda u: sp.exp(u) * (1 - sp.exp(-2 * u)) / 2,
    sp.cosh: lambda u: (sp.exp(u) + sp.exp(-u)) / 2,
    sp.tanh: lambda u: (1 - sp.exp(-2 * u)) / (1 + sp.exp(-2 * u)),
}


def make_symbol(variable: DensityVariable) -> Expr:
    """Build a symbol with its sign. Integers are not marked, so gamma(x + 1) is not rewritten."""
    if variable.low > 0 or (variable.low == 0 and not variable.is_integer):
        return sp.Symbol(variable.name, positive=True)
    if variable.high <= 0 and not variable.is_integer:
        return sp.Symbol(variable.name, negative=True)
    return sp.Symbol(variable.name, real=True)


def to_rational(value: float) -> Expr:
    """Convert `value` by its decimal representation, so that 0.1 is exactly 1/10."""
    if math.isinf(value):
        return sp.oo if value > 0 else -sp.oo
    return sp.Rational(*Fraction(repr(float(value))).as_integer_ratio())


def to_sympy(node: Node, names: Mapping[str, Expr]) -> Expr:
    if isinstance(node, Number):
        return to_rational(node.value)
    if isinstance(node, Name):
        return names.get(node.name, sp.pi if node.name == "pi" else None)
    assert isinstance(node, Apply)
    return _TO_SYMPY[node.op](*(to_sympy(arg, names) for arg in node.args))


def to_tree(expr: Expr) -> Node:
    """Convert `expr` to a syntax tree, keeping subtractions so that `1 - theta` is accurate.

    Constants stay exact, so that terms cancel exactly at any precision.
    """
    if expr.is_Rational:
        return _rational_to_tree(expr)
    if expr.is_Symbol or expr == sp.pi:
        return Name(str(expr))
    if expr == sp.E:
        return Apply("exp", (Number(1.0),))
    if expr.is_Add:
        terms = sorted(expr.as_ordered_terms(), key=lambda term: bool(term.is_number))
        positive = [to_tree(term) for term in terms if not term.could_extract_minus_sign()]
        negative = [to_tree(-term) for term in terms if term.could_extract_minus_sign()]
        if not positive:
            return Apply("neg", (_fold_left("+", negative),))
        return _fold_left("-", [_fold_left("+", positive), *negative])
    if expr.is_Mul or expr.is_Pow:
        return _product_to_tree(expr)
    if expr.func in _REWRITTEN:
        return to_tree(_REWRITTEN[expr.func](*expr.args))
    if isinstance(expr, sp.log) and expr.args[0].as_coeff_Add()[0] == 1:
        return Apply("log1p", (to_tree(expr.args[0] - 1),))
    name = type(expr).__name__
    if name not in _FROM_SYMPY:
        raise ValueError(
            f"the algebra on this density leads to `{name}`, which priorly cannot evaluate",
            "Write the density in another way, or in another parameter.",
        )
    return Apply(_FROM_SYMPY[name], tuple(map(to_tree, expr.args)))


def _rational_to_tree(number: Expr) -> Node:
    if number < 0:
        return Apply("neg", (_rational_to_tree(-number),))
    if to_rational(float(number)) == number or max(number.p, number.q) > 2**53:
        return Number(float(number))
    return Apply("/", (Number(float(number.p)), Number(float(number.q))))


def _product_to_tree(expr: Expr) -> Node:
    if expr.as_coeff_Mul()[0] < 0:
        return Apply("neg", (to_tree(-expr),))
    numerator: list[Node] = []
    denominator: list[Node] = []
    for factor in expr.as_ordered_factors():
        base, power = factor.args if factor.is_Pow else (factor, sp.S.One)
        inverted = power.is_number and power < 0
        power = -power if inverted else power
        tree = to_tree(base)
        if power == sp.S.Half:
            tree = Apply("sqrt", (tree,))
        elif power != 1:
            tree = Apply("**", (tree, to_tree(power)))
        (denominator if inverted else numerator).append(tree)
    return _fold_left("/", [_fold_left("*", numerator or [Number(1.0)]), *denominator])


def _fold_left(op: str, operands: list[Node]) -> Node:
    return reduce(lambda left, right: Apply(op, (left, right)), operands)
