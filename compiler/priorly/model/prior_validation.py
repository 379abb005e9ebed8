"""Validation of a prior against the parameters that a likelihood infers."""

from collections.abc import Sequence

import numpy as np

from priorly.errors import SourceLocation
from priorly.family.base import Family
from priorly.family.domains import Domain
from priorly.family.priors import PriorFamily
from priorly.family.registry import Registry
from priorly.model.likelihood import get_scalar_parameter
from priorly.model.scalar import TruncationBounds
from priorly.numerics.arrays import Array
from priorly.spec.model import PriorSpec

VALUE_RTOL = 1e-12
"""Relative tolerance within which two parameter values are equal."""


def require_scalar_parameter(family: Family, location: SourceLocation) -> tuple[str, Domain]:
    """Return the family's scalar parameter, or raise at `location` if it has none."""
    if parameter := get_scalar_parameter(family):
        return parameter
    names = _format_parameter_names(family)
    raise location.build_error(
        f"this is for a sole parameter, but here `{family.name}` infers {names}",
        f"Use a `{family.prior.name}` prior, or a mixture of them.",
    )


def check_support(
    prior: PriorFamily,
    family: Family,
    registry: Registry,
    specs: Sequence[PriorSpec],
    bounds: TruncationBounds,
) -> None:
    """Raise unless the non-conjugate `prior`, within `bounds`, lies in the parameter's domain."""
    is_compatible = _is_within_domain(prior, family, bounds)
    if is_compatible.all():
        return
    alternatives = [
        name
        for name, p in registry.priors.items()
        if _is_within_domain(p, family, TruncationBounds.create_unbounded()).all()
    ]
    choices = dict.fromkeys([family.prior.name, *alternatives, *family.named_priors()])
    fix = f"Choose from {', '.join(f'`{name}`' for name in choices)}."
    description = f"{_format_parameter_names(family)} of the `{family.name}` likelihood"
    if parameter := get_scalar_parameter(family):
        domain = parameter[1]
        description += f", which is {domain.description}"
        domain_bounds = TruncationBounds(np.array([domain.low]), np.array([domain.high]))
        if _is_within_domain(prior, family, domain_bounds).all():
            keys = " and ".join(
                f"`{key}: {bound.item():g}`" for key, bound in domain_bounds.to_spec().items()
            )
            fix += f" Or truncate this one with {keys}."
    fix += _suggest_known_parameters(prior, family, registry)
    location = specs[int(np.argmin(is_compatible))].location["family"]
    raise location.build_error(f"a `{prior.name}` prior does not fit {description}", fix)


def _suggest_known_parameters(prior: PriorFamily, family: Family, registry: Registry) -> str:
    """Return advice naming the known parameters that would make `prior` conjugate, or ""."""
    for variant in registry.families.get(family.name, ()):
        missing = [
            f"`{name}`"
            for name, key in variant.known.items()
            if key.required and not key.instead_of and name not in family.values
        ]
        if missing and getattr(variant, "prior", None) is prior:
            return f" Or give the known {' and '.join(missing)} under `likelihood`."
    return ""


def _is_within_domain(prior: PriorFamily, family: Family, bounds: TruncationBounds) -> Array:
    parameter, support = get_scalar_parameter(family), prior.support
    if parameter is None or support is None or support.is_integer or parameter[1].is_integer:
        return np.zeros(1, dtype=bool)
    low, high = np.maximum(bounds.lower, support.low), np.minimum(bounds.upper, support.high)
    return np.asarray((low >= parameter[1].low) & (high <= parameter[1].high))


def check_elicitation(prior: PriorFamily, family: Family, spec: PriorSpec) -> None:
    """Raise unless `spec` can be elicited: a scalar parameter, and constraints for any `of`."""
    if prior.support is None or not get_scalar_parameter(family):
        names = ", ".join(f"`{name}`" for name in prior.parameters)
        inferred = _format_parameter_names(family)
        raise spec.location.build_error(
            f"a belief is about one quantity, but `{family.name}` infers {inferred}",
            f"Give the parameters of `{prior.name}`: {names}.",
        )
    if spec.of and not spec.parameters.keys() & {"mean", "sd", "quantiles"}:
        raise spec.location["of"].key.build_error(
            "`of` says what `mean`, `sd` and `quantiles` are about, but there are none",
            "State one of them, or remove `of`.",
        )


def validate_discrete_values(values: Array, family: Family, location: SourceLocation) -> Array:
    """Return `values`, rounded in an integer domain. Raise if one is invalid or duplicated."""
    name, domain = require_scalar_parameter(family, location)
    allowed = np.isfinite(values) & domain.is_within_bounds(values)
    if domain.is_integer:
        allowed &= np.isclose(values, np.round(values), rtol=VALUE_RTOL, atol=0)
    for i in np.flatnonzero(~allowed):
        raise location[int(i)].build_error(
            f"`{name}` cannot be {values[i]:g}", f"It must be {domain.description}."
        )
    values = np.round(values) if domain.is_integer else values
    order = np.argsort(values, kind="stable")
    for i in order[1:][np.diff(values[order]) == 0]:
        raise location[int(i)].build_error(
            f"{values[i]:g} is listed twice", "List it once, with the sum of both weights."
        )
    return values


def _format_parameter_names(family: Family) -> str:
    return " and ".join(f"`{name}`" for name in family.inferred)
