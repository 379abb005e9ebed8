"""The subprocess task that factorizes a one-parameter density into syntax trees."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf

import sympy as sp

from priorly.expressions.nodes import Apply, Node
from priorly.symbolic.exponential_family import (
    ExponentialForm,
    SymbolSpace,
    convert_density,
    decompose_density,
    factor_expression,
    solve_linear_combination,
)
from priorly.symbolic.messages import (
    DensitySpec,
    DensityVariable,
    Factorization,
    NamedPriorCoefficients,
)
from priorly.symbolic.sympy_conversion import Expr, to_tree


def factorize_density(spec: DensitySpec) -> Iterator[Factorization]:
    """Yield the factorization, then again with its large-count form if it has one."""
    density, space = convert_density(spec)
    check_positive(density, space)
    form = decompose_density(density, space)
    ((t, b),), (x,), (parameter,) = form.pairs, space.observed, space.parameters

    def to_theta_tree(expr: Expr) -> Node:
        return to_tree(expr.xreplace({parameter: sp.Symbol("theta", **parameter.assumptions0)}))

    natural = form.find_natural_jeffreys()
    named = None
    if match := match_named_prior(form, spec.parameters[0]):
        name, rows = match
        named = NamedPriorCoefficients(name, *((float(u), float(v)) for u, v in rows))
    mean = None
    if linear := solve_linear_combination(x, [t], [x]):
        mean = to_theta_tree(factor_expression(linear[0] + linear[1] * form.mean_t[0]))
    log_terms = _split_by_parameter(space.expand_log(density), space)
    result = Factorization(
        log_density=Apply("+", tuple(map(to_theta_tree, log_terms))),
        log_a=to_theta_tree(form.log_a),
        b=to_theta_tree(b),
        b_derivative=to_theta_tree(form.compute_jacobian([b])[0]),
        t=to_theta_tree(t),
        log_psi=to_theta_tree(form.log_psi),
        mean_t=to_theta_tree(form.mean_t[0]),
        mean=mean,
        log_jeffreys=to_theta_tree(form.log_jeffreys),
        jeffreys_natural=(float(natural[0]), float(natural[1])) if natural else None,
        named=named,
        kinks=_find_kinks(density, x),
    )
    yield result
    (support,) = spec.observed
    if support.is_integer and support.high == inf and t == x and form.log_psi.has(sp.loggamma):
        stirling = form.log_psi.replace(sp.loggamma, lambda u: u * sp.log(u) - u)
        if (growth := sp.limit(stirling / x, x, sp.oo)).is_finite:
            log_rate = to_theta_tree(sp.log(-b - growth, evaluate=False))
            remainder = to_theta_tree(form.log_psi - growth * x)
            yield replace(result, large_count_form=(log_rate, remainder))


def _find_kinks(density: Expr, x: Expr) -> tuple[float, ...]:
    arguments = (node.args[0] for node in density.atoms(sp.Abs) if node.free_symbols == {x})
    roots = (root for argument in arguments for root in sp.solve(argument, x))
    return tuple(sorted({float(root) for root in roots if root.is_real}))


def _split_by_parameter(log_density: Expr, space: SymbolSpace) -> tuple[Expr, Expr]:
    """Return the terms without and with the parameter, since theta + 1 loses a small theta."""
    terms = []
    for term in sp.Add.make_args(log_density):
        b, t = term.as_independent(*space.observed, as_Add=False)
        terms += [term] if space.is_mixed(t) else [part * t for part in sp.Add.make_args(b)]
    constant, dependent = sp.Add(*terms).as_independent(*space.parameters, as_Add=True)
    return constant, dependent


def check_positive(density: Expr, space: SymbolSpace) -> None:
    for point in space.points:
        value = density.xreplace(point).evalf()
        if not (value.is_real and value >= 0):
            where = " and ".join(f"{s} = {float(point[s]):.4g}" for s in space.symbols)
            raise ValueError(
                f"this density is {'negative' if value.is_real else 'undefined'} at {where}",
                "Check the formula, and that `support` bounds x and `domain` bounds theta.",
            )


def get_named_terms(theta: Expr, domain: DensityVariable) -> dict[str, tuple[Expr, Expr]]:
    """Return the two log-density terms of each named distribution on `domain`."""
    log = sp.log(theta)
    on_domain: dict[tuple[float, float], dict[str, tuple[Expr, Expr]]] = {
        (0, inf): {"Gamma": (log, -theta), "InverseGamma": (-log, -1 / theta)},
        (0, 1): {"Beta": (log, sp.log(1 - theta))},
        (-inf, inf): {"Normal": (theta, -(theta**2) / 2)},
    }
    return on_domain.get((domain.low, domain.high), {})


def match_named_prior(
    form: ExponentialForm, domain: DensityVariable
) -> tuple[str, list[list[Expr]]] | None:
    """Return the natural prior's name and coefficients of log A, B and log Jeffreys, or None."""
    parameters = form.space.parameters
    for name, terms in get_named_terms(parameters[0], domain).items():
        functions = (form.log_a, form.pairs[0][1], form.log_jeffreys)
        rows = [solve_linear_combination(function, terms, parameters) for function in functions]
        if all(rows):
            return name, [row[1:] for row in rows if row]
    return None
