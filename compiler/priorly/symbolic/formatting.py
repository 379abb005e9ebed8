"""Formatting of SymPy expressions in the syntax of custom densities."""

import sympy as sp
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from priorly.symbolic.exponential_family import SymbolSpace
from priorly.symbolic.sympy_conversion import Expr


class _Printer(StrPrinter):
    def _as_ordered_terms(self, expr: Expr, order: str | None = None) -> list[Expr]:
        return sorted(expr.as_ordered_terms(), key=lambda term: term.could_extract_minus_sign())

    def _print_Pow(self, expr: Expr, rational: bool = False) -> str:
        if expr.exp.is_Rational and expr.exp < 0:
            return f"1/{self.parenthesize(expr.base**-expr.exp, PRECEDENCE['Mul'])}"
        return str(super()._print_Pow(expr, rational))

    def _print_Abs(self, expr: Expr) -> str:
        return f"abs({self._print(*expr.args)})"

    def _print_loggamma(self, expr: Expr) -> str:
        return f"lgamma({self._print(*expr.args)})"

    def _print_besseli(self, expr: Expr) -> str:
        return f"bessel_i{expr.args[0]}({self._print(expr.args[1])})"


def format_formula(expr: Expr) -> str:
    return str(_Printer().doprint(expr))


def normalize_signs(expr: Expr, space: SymbolSpace) -> Expr:
    """Negate the negative sums in a product, giving 1 - p instead of p - 1."""
    factors = []
    for factor in sp.Mul.make_args(expr):
        base, power = factor.as_base_exp()
        is_negative = base.is_Add and power.is_integer and space.simplify_abs(base) == -base
        factors += [(-1) ** power, (-base) ** power] if is_negative else [factor]
    return sp.Mul(*factors)


def exponentiate_sum(log: Expr) -> Expr:
    """Return exp(`log`), with each logarithmic term rewritten as a power."""
    powers: dict[Expr, Expr] = {}
    remainder = sp.S.Zero
    for term in sp.Add.make_args(sp.expand_mul(log)):
        logs = [f for f in sp.Mul.make_args(term) if isinstance(f, sp.log | sp.loggamma)]
        if len(logs) == 1:
            (argument,) = logs[0].args
            base = argument if isinstance(logs[0], sp.log) else sp.gamma(argument)
            powers[base] = powers.get(base, 0) + term / logs[0]
        else:
            remainder += term
    return sp.Mul(*(base**power for base, power in powers.items()), sp.exp(remainder))
