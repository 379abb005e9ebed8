"""The subprocess task of `priorly derive`: the steps from a density to its Jeffreys prior."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import sympy as sp

from priorly.expressions.nodes import Node
from priorly.symbolic.exponential_family import (
    ExponentialForm,
    SymbolSpace,
    convert_density,
    decompose_density,
)
from priorly.symbolic.factorization import match_named_prior
from priorly.symbolic.formatting import exponentiate_sum, format_formula, normalize_signs
from priorly.symbolic.messages import DensitySpec, DensityVariable, DerivationStep
from priorly.symbolic.sympy_conversion import Expr, to_rational, to_sympy

_CANDIDATE_TRANSFORMS = (
    sp.log,
    lambda u: sp.asin(sp.sqrt(u)),
    lambda u: sp.asinh(sp.sqrt(u)),
    lambda u: sp.atanh(sp.sqrt(u)),
    lambda u: sp.atanh(sp.sqrt(1 - u)),
    lambda u: sp.acosh(sp.sqrt(u)),
)
"""Tried first, because SymPy integrates these to unrecognizable forms."""


@dataclass(frozen=True)
class _SymbolicModel:
    density: Expr
    space: SymbolSpace
    parameters: Sequence[DensityVariable]
    original_parameter: Expr = None
    """After a reparametrization, the old parameter in terms of the new."""


def generate_steps(spec: DensitySpec, transform: Node | None) -> Iterator[list[DerivationStep]]:
    """Yield the list of steps, and again after each optional step that may time out."""
    model = _SymbolicModel(*convert_density(spec, keep_known=True), spec.parameters)
    steps: list[DerivationStep] = []
    if transform is not None:
        model, change_step = _reparametrize(model, transform)
        steps.append(change_step)
    form = decompose_density(model.density, model.space, allow_curved=True)
    steps.append(_describe_factors(model.density, form))
    steps += _describe_natural_prior(form, model.parameters)
    if len(form.pairs) > len(model.parameters):
        yield [*steps, _describe_curved_family(model)]
        return
    steps += _describe_jeffreys_prior(form, model.parameters)
    if len(model.parameters) > 1:
        yield steps
        return
    (theta,) = model.space.parameters
    prior = exponentiate_sum(form.log_jeffreys)
    title = "The scale on which it is flat"
    unsolved = f"flat in the integral of that prior over {theta}; no closed form was found"
    yield [*steps, DerivationStep(title, (unsolved,))]
    if (scale := _find_flat_transform(prior, model)) is not None:
        yield [*steps, DerivationStep(title, (f"flat in {format_formula(scale)}",))]


def _describe_factors(density: Expr, form: ExponentialForm) -> DerivationStep:
    x, theta = (", ".join(map(str, s)) for s in (form.space.observed, form.space.parameters))
    lines = [
        f"f({x} | {theta}) = {format_formula(density)}",
        f"A({theta}) = {format_formula(exponentiate_sum(form.log_a))}",
    ]
    for suffix, (t, b) in zip(_list_suffixes(form), form.pairs, strict=True):
        lines.append(f"T{suffix}({x}) = {format_formula(t)}")
        lines.append(f"B{suffix}({theta}) = {format_formula(b)}")
    lines.append(f"Psi({x}) = {format_formula(exponentiate_sum(form.log_psi))}")
    return DerivationStep("Exponential family: f = A * exp(T * B) * Psi", tuple(lines))


def _list_suffixes(form: ExponentialForm) -> list[str]:
    return [""] if len(form.pairs) == 1 else [str(i) for i in range(1, len(form.pairs) + 1)]


def _describe_natural_prior(
    form: ExponentialForm, parameters: Sequence[DensityVariable]
) -> list[DerivationStep]:
    size = sp.Symbol("size")
    totals = [sp.Symbol(f"total{suffix}") for suffix in _list_suffixes(form)]
    paired = list(zip(totals, form.pairs, strict=True))
    log_prior = size * form.log_a + sum(total * b for total, (_, b) in paired)
    prior = [_format_prior(parameters, log_prior)]
    if len(paired) == 1 and (match := match_named_prior(form, parameters[0])):
        name, (log_a, b, _) = match
        terms = (size * u + totals[0] * v for u, v in zip(log_a, b, strict=True))
        prior.append(f"that is {_format_named_prior(name, *terms)}")
    update = [f"{total} -> {total} + sum of {format_formula(t)}" for total, (t, _) in paired]
    return [
        DerivationStep("Natural conjugate prior: A**size * exp(total * B)", tuple(prior)),
        DerivationStep("Its update, after n observations", ("size -> size + n", *update)),
    ]


def _describe_jeffreys_prior(
    form: ExponentialForm, parameters: Sequence[DensityVariable]
) -> list[DerivationStep]:
    prior = [_format_prior(parameters, form.log_jeffreys)]
    is_scalar, information = len(parameters) == 1, []
    for i, j in combinations_with_replacement(range(len(parameters)), 2):
        names = parameters[i].name if is_scalar else f"{parameters[i].name}, {parameters[j].name}"
        entry = normalize_signs(form.fisher[i, j], form.space)
        information.append(f"I({names}) = {format_formula(entry)}")
    if is_scalar:
        if (match := match_named_prior(form, parameters[0])) and match[0] != "Normal":
            name, (_, _, log_jeffreys) = match
            prior.append(f"that is {_format_named_prior(name, *log_jeffreys)}")
        if natural := form.find_natural_jeffreys():
            size, total = map(format_formula, natural)
            prior.append(f"the natural prior with size {size} and total {total}")
    return [
        DerivationStep("Fisher information, of one observation", tuple(information)),
        DerivationStep(f"Jeffreys prior: sqrt({'I' if is_scalar else 'det I'})", tuple(prior)),
    ]


def _describe_curved_family(model: _SymbolicModel) -> DerivationStep:
    """With more statistics than parameters, the score's mean no longer gives E(T)."""
    title = "Fisher information and Jeffreys prior"
    x, theta = model.space.observed[0], model.space.parameters[0]
    if sp.simplify(model.density.diff(x) + model.density.diff(theta)) != 0:
        return DerivationStep(title, ("not found: there are more statistics than parameters",))
    reason = f"{theta} only shifts {x}, so I({theta}) is constant"
    prior = _format_prior(model.parameters, sp.S.Zero)
    return DerivationStep(title, (reason, prior, f"flat in {theta}"))


def _format_prior(parameters: Sequence[DensityVariable], log: Expr) -> str:
    names = ", ".join(parameter.name for parameter in parameters)
    return f"prior({names}) ∝ {format_formula(exponentiate_sum(log))}"


def _format_named_prior(name: str, u: Expr, v: Expr) -> str:
    match name:
        case "Gamma":
            title, values = "gamma", {"shape": u + 1, "rate": v}
        case "InverseGamma":
            title, values = "inverse_gamma", {"shape": u - 1, "scale": v}
        case "Beta":
            title, values = "beta", {"alpha": u + 1, "beta": v + 1}
        case _:
            title, values = "normal", {"mean": u / v, "variance": 1 / v}
    arguments = ", ".join(f"{key} = {format_formula(value)}" for key, value in values.items())
    return f"{title}({arguments})"


def _find_flat_transform(prior: Expr, model: _SymbolicModel) -> Expr | None:
    """Find a function of the parameter in which `prior` is uniform; None if no closed form."""
    space, (theta,) = model.space, model.space.parameters
    power = sp.cancel(theta * prior.diff(theta) / prior) + 1
    operands = [theta] if model.original_parameter is None else [theta, model.original_parameter]
    candidates = [transform(u) for u in operands for transform in _CANDIDATE_TRANSFORMS]
    if power != 0 and not power.has(theta):
        candidates.insert(0, theta**power)
    for scale in candidates:
        if _is_flat(prior, scale, theta, space):
            return scale
    integral = sp.integrate(prior, theta)
    unreadable = integral.has(sp.Integral, sp.Piecewise, sp.RootSum, sp.I, sp.hyper, sp.meijerg)
    if unreadable or not _is_flat(prior, integral, theta, space):
        return None
    return sp.factor_terms(integral).as_independent(theta, as_Add=False)[1]


def _is_flat(prior: Expr, scale: Expr, theta: Expr, space: SymbolSpace) -> bool:
    if not all(value.is_real for value in space.evaluate_at_probes(scale)):
        return False
    first, *others = space.evaluate_at_probes(scale.diff(theta) / prior)
    return all(abs(other - first) < 1e-20 * abs(first) for other in others)


def _reparametrize(model: _SymbolicModel, transform: Node) -> tuple[_SymbolicModel, DerivationStep]:
    """Replace the one parameter that occurs in `transform` by phi = `transform`."""
    space = model.space
    names = {s.name: s for s in space.points[0]}
    if len(space.parameters) == 1:
        names["theta"] = space.parameters[0]
    change = to_sympy(transform, names)
    used = [s for s in space.parameters if change.has(s)]
    if len(used) != 1:
        raise ValueError(
            f"`--of` must be a function of exactly one parameter, and has {len(used)}",
            f"For example: `--of 'exp({space.parameters[0]})'`.",
        )
    (theta,) = used
    position = space.parameters.index(theta)
    old = model.parameters[position]
    values = [change.xreplace(point).evalf(30) for point in space.points]
    not_one_to_one = ValueError(
        f"`{change}` is not one-to-one over all values of `{theta}`, or priorly cannot invert it",
        "Choose a function that only rises or only falls, such as a power, `log` or `exp`.",
    )
    if not all(value.is_real for value in values):
        raise not_one_to_one
    known = {s: to_rational(float(v)) for s, v in space.points[0].items() if s not in space.symbols}
    bounds = [
        sp.limit(change.xreplace(known), theta, to_rational(bound), side)
        for bound, side in ((old.low, "+"), (old.high, "-"))
    ]
    if not all(bound.is_extended_real and bound.is_comparable for bound in bounds):
        raise not_one_to_one
    new = DensityVariable("phi", float(min(bounds)), float(max(bounds)))
    phi = sp.Symbol("phi", real=True, positive=new.low >= 0 or None)
    points = [point | {phi: value} for point, value in zip(space.points, values, strict=True)]
    for inverse in sp.solve(change - phi, theta, check=False):
        if all(abs(inverse.xreplace(p).evalf(30) - p[theta]) < 1e-12 for p in points):
            break
    else:
        raise not_one_to_one
    symbols, parameters = list(space.parameters), list(model.parameters)
    symbols[position], parameters[position] = phi, new
    density = model.density.xreplace({theta: inverse})
    new_space = SymbolSpace(space.observed, symbols, points)
    lines = (f"phi = {format_formula(change)}", f"{theta} = {format_formula(inverse)}")
    step = DerivationStep("Change of parameter", lines)
    return _SymbolicModel(density, new_space, parameters, inverse), step
