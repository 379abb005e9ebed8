"""Decomposition of a density as A(θ) exp(T(x)·B(θ)) Ψ(x), and its Fisher information.

Nothing is integrated: the score has mean zero, which gives E(T) from A and B alone.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from priorly.symbolic.messages import DensitySpec
from priorly.symbolic.sympy_conversion import Expr, make_symbol, to_rational, to_sympy

_PROBES = (-2.9, -1.3, -0.35, 0.45, 1.2, 2.7)
_DIGITS = 30
_PLUGIN_FIX = "For this model, write a family as a plugin, or choose one from `priorly families`."


class SymbolSpace:
    """The symbols of a density, and probe points in their ranges for numerical checks."""

    def __init__(self, observed: Sequence[Expr], parameters: Sequence[Expr], points: list[dict]):
        self.observed, self.parameters, self.points = tuple(observed), tuple(parameters), points
        self.symbols = (*observed, *parameters)

    def evaluate_at_probes(self, expr: Expr) -> Iterator[Expr]:
        points = {tuple(point[s] for s in expr.free_symbols): point for point in self.points}
        return (expr.xreplace(point).evalf(_DIGITS) for point in points.values())

    def simplify_abs(self, expr: Expr) -> Expr:
        """Return |expr|, without `Abs` if its sign is the same at all probe points."""
        if expr.is_positive:
            return expr
        values = self.evaluate_at_probes(expr)
        signs = {value > 0 for value in values if value.is_real and value != 0}
        return sp.Abs(expr) if len(signs) > 1 else -expr if signs == {False} else expr

    def expand_log(self, expr: Expr) -> Expr:
        """Return log |expr|, expanded into a sum as far as possible."""
        if expr.is_Add and self.is_mixed(expr):
            factored = sp.factor(expr)
            expr = expr if factored.is_Add else factored
        elif expr.is_Add and not expr.has(sp.exp):
            expr = sp.factor_terms(sp.together(expr))
        if expr.is_Mul:
            return sp.Add(*map(self.expand_log, expr.args))
        if expr.is_Pow or isinstance(expr, sp.exp):
            base, power = expr.as_base_exp()
            return self.expand_inner_logs(power) * self.expand_log(base)
        if isinstance(expr, sp.gamma):
            return sp.loggamma(*expr.args)
        if isinstance(expr, sp.Abs):
            return self.expand_log(*expr.args)
        return sp.log(self.simplify_abs(expr))

    def expand_inner_logs(self, expr: Expr) -> Expr:
        return expr.replace(sp.log, self.expand_log)

    def is_mixed(self, expr: Expr) -> bool:
        return bool(expr.has(*self.observed) and expr.has(*self.parameters))

    def drop_constant_terms(self, expr: Expr) -> Expr:
        """Return the sum `expr` without the terms that contain no parameter."""
        terms = sp.Add.make_args(sp.expand_mul(expr, deep=False))
        return sp.Add(*(term for term in terms if term.has(*self.parameters)))


def convert_density(spec: DensitySpec, keep_known: bool = False) -> tuple[Expr, SymbolSpace]:
    """Convert the density to SymPy. Known values become numbers unless `keep_known`."""
    observed, parameters = spec.observed, spec.parameters
    symbols = {variable: make_symbol(variable) for variable in (*observed, *parameters)}
    known = {sp.Symbol(n, real=True, positive=v > 0 or None): v for n, v in spec.known}
    names = {s.name: s if keep_known else to_rational(value) for s, value in known.items()}
    names |= {s.name: s for s in symbols.values()}
    points = []
    for first in range(len(_PROBES)):
        for z in _PROBES:
            point = {v: v.from_unconstrained(z) for v in observed}
            point |= {v: v.from_unconstrained(_PROBES[first - i]) for i, v in enumerate(parameters)}
            numbers = {symbols[v]: value for v, value in point.items()} | known
            points.append({s: sp.Float(value, _DIGITS) for s, value in numbers.items()})
    space = SymbolSpace([symbols[v] for v in observed], [symbols[v] for v in parameters], points)
    return to_sympy(spec.density, names), space


@dataclass(frozen=True)
class ExponentialForm:
    space: SymbolSpace
    log_a: Expr
    pairs: Sequence[tuple[Expr, Expr]]
    """Each statistic T with its B."""
    log_psi: Expr

    def compute_jacobian(self, functions: Sequence[Expr]) -> Expr:
        """Differentiate `functions` by the parameters, treating log |u| as log u."""
        unsigned = [function.replace(sp.Abs, sp.Id) for function in functions]
        return sp.Matrix(unsigned).jacobian(self.space.parameters).applyfunc(factor_expression)

    @cached_property
    def mean_t(self) -> list[Expr]:
        jacobian = self.compute_jacobian([b for _, b in self.pairs])
        means = jacobian.T.LUsolve(-self.compute_jacobian([self.log_a]).T)
        return [factor_expression(mean) for mean in means]

    @cached_property
    def fisher(self) -> Expr:
        """The Fisher information matrix: the Jacobian of B, transposed, times that of E(T)."""
        jacobian = self.compute_jacobian([b for _, b in self.pairs])
        return (jacobian.T * self.compute_jacobian(self.mean_t)).applyfunc(factor_expression)

    @cached_property
    def log_jeffreys(self) -> Expr:
        determinant = factor_expression(self.fisher.det(method="berkowitz"))
        return self.space.drop_constant_terms(self.space.expand_log(determinant) / 2)

    def find_natural_jeffreys(self) -> list[Expr] | None:
        """Return the size and total of Jeffreys' prior; None if it is not a natural prior."""
        basis = [self.log_a, self.pairs[0][1]]
        solution = solve_linear_combination(self.log_jeffreys, basis, self.space.parameters)
        return solution and solution[1:]


def factor_expression(expr: Expr) -> Expr:
    expanded = expr.replace(sp.besseli, lambda order, u: sp.expand_func(sp.besseli(order, u)))
    return sp.factor(expanded)


def decompose_density(
    density: Expr, space: SymbolSpace, allow_curved: bool = False
) -> ExponentialForm:
    """Return the exponential-family form, with one statistic per parameter.

    With `allow_curved` there may be more. Otherwise raises ValueError(cause, fix).
    """
    log_density = space.expand_log(density)
    log_a, pairs, log_psi = _classify_terms(log_density, space)
    if len(pairs) > len(space.parameters):
        log_a, pairs, log_psi = _classify_terms(sp.expand(log_density, log=False), space)
    names = " and ".join(f"`{name}`" for name in space.parameters)
    if len(pairs) < len(space.parameters):
        raise ValueError(
            f"the shape of this density does not depend on {names}, so data would say nothing",
            "Write the parameter into the density. The `support` cannot move with theta.",
        )
    if len(pairs) > len(space.parameters) and not allow_curved:
        statistics = " and ".join(f"`{t}`" for t, _ in pairs[:4])
        raise ValueError(
            "this density is not a one-parameter exponential family, A(theta) exp(T(x) B(theta)) "
            f"Psi(x): it needs {len(pairs)} statistics, such as {statistics}",
            _PLUGIN_FIX,
        )
    return ExponentialForm(space, log_a, pairs, log_psi)


def _classify_terms(
    log_density: Expr, space: SymbolSpace
) -> tuple[Expr, list[tuple[Expr, Expr]], Expr]:
    """Split `log_density` into log A, the pairs (T, B) and log Ψ."""
    log_a = log_psi = sp.S.Zero
    coefficients: dict[Expr, Expr] = {}
    for t, b in _separate_terms(log_density, space):
        if not b.has(*space.parameters):
            log_psi += t * b
        elif t == 1:
            log_a += b
        else:
            coefficients[t] = coefficients.get(t, 0) + b
    # Statistics whose B differ only by a factor and a constant are one statistic.
    statistics: dict[Expr, Expr] = {}
    for t in sorted(coefficients, key=lambda t: (sp.count_ops(t), sp.default_sort_key(t))):
        b = coefficients[t]
        if not b.has(*space.parameters):
            log_psi += t * b
            continue
        for first in statistics:
            if constants := solve_linear_combination(b, [first], space.parameters):
                statistics[first] += constants[1] * t
                log_psi += constants[0] * t
                break
        else:
            statistics[b] = t
    return log_a, [(t, b) for b, t in statistics.items()], log_psi


def _separate_terms(expr: Expr, space: SymbolSpace) -> Iterator[tuple[Expr, Expr]]:
    """Yield each term of `expr` as (function of the observation, function of the parameters)."""
    for term in sp.Add.make_args(expr):
        b, t = term.as_independent(*space.observed, as_Add=False)
        if not t.has(*space.parameters) and not t.is_Add:
            yield from ((t, part) for part in sp.Add.make_args(sp.expand_mul(b, deep=False)))
            continue
        for rewritten in _generate_rewrites(t, space):
            if rewritten.is_Add or not space.is_mixed(_get_observed_factor(rewritten, space)):
                for inner_t, inner_b in _separate_terms(rewritten, space):
                    parts = sp.Add.make_args(sp.expand_mul(b * inner_b, deep=False))
                    yield from ((inner_t, part) for part in parts)
                break
        else:
            raise ValueError(
                "this density is not an exponential family: its logarithm has the term "
                f"`{term}`, which is no function of x times one of the parameter",
                _PLUGIN_FIX,
            )


def _get_observed_factor(term: Expr, space: SymbolSpace) -> Expr:
    return term.as_independent(*space.observed, as_Add=False)[1]


def _generate_rewrites(t: Expr, space: SymbolSpace) -> Iterator[Expr]:
    """Yield equivalent forms of `t`, the least expanded first."""
    yield t
    yield sp.expand_mul(t, deep=False)
    yield sp.expand(t, log=False, power_base=True, force=True, trig=True)
    yield sp.expand_power_base(sp.factor(t, deep=True), force=True)
    yield sp.expand(t.rewrite(sp.exp), log=False) if t.has(sp.sinh, sp.cosh) else t


def solve_linear_combination(
    expr: Expr, basis: Sequence[Expr], symbols: Sequence[Expr]
) -> list[Expr] | None:
    """Solve expr = c0 + c1 basis[0] + … by matching terms; None if there is no unique solution."""
    unknowns = sp.symbols(f"c:{len(basis) + 1}", cls=sp.Dummy)
    difference = unknowns[0] + sum(c * b for c, b in zip(unknowns[1:], basis, strict=True)) - expr
    solutions = sp.linsolve(list(_collect_coefficients(difference, symbols).values()), unknowns)
    return next((list(row) for row in solutions if not sp.Tuple(*row).has(*unknowns)), None)


def _collect_coefficients(expr: Expr, symbols: Sequence[Expr]) -> Mapping[Expr, Expr]:
    coefficients: dict[Expr, Expr] = {}
    for term in sp.Add.make_args(sp.expand(expr, log=False)):
        constant, function = sp.factor_terms(term).as_independent(*symbols, as_Add=False)
        coefficients[function] = coefficients.get(function, 0) + constant
    return coefficients
