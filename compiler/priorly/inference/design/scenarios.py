"""Parse the true parameters that a scenario specifies for one group."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from priorly.errors import SourceLocation
from priorly.family.base import Experiment, Family
from priorly.family.domains import Domain
from priorly.family.registry import POOLED_PRIORS
from priorly.inference.design.true_parameters import (
    FixedParameters,
    RandomParameters,
    TrueParameters,
)
from priorly.inference.fitted_model import Fit
from priorly.model import Model
from priorly.model.priors import locate_errors
from priorly.numerics.arrays import Array
from priorly.spec.model import PriorSpec


def parse_true_parameters(
    model: Model,
    fit: Fit,
    experiment: Experiment | None,
    group: int,
    specified: Any,
    location: SourceLocation,
) -> TrueParameters:
    family = fit.family
    if isinstance(specified, PriorSpec):
        if specified.family in POOLED_PRIORS:
            cause = "a pooled prior cannot be the truth"
            raise location.build_error(cause, "State a distribution.")
        by_group = model.get_prior(specified, family.labels, fit.groups)[0]
    elif isinstance(specified, str):
        by_group = fit.prior if specified == "prior" else fit.posterior
    else:
        fixed = FixedParameters(family, _parse_values(specified, location, family))
        with locate_errors(location):
            if experiment:
                fixed.build_statistic_distribution(experiment, np.ones(1))
        return fixed
    distribution = by_group.take(np.array([group]))
    if not distribution.proper.all():
        cause = "this distribution is improper, so no truth can be drawn from it"
        raise location.build_error(cause, "Give a proper distribution, or a number.")
    is_dependent = experiment is not None and not experiment.independent
    if specified == "posterior" and is_dependent and distribution.kind != "conjugate":
        cause = f"a {family.name} study can go on from its data only under a conjugate prior"
        raise location.build_error(cause, f"Use a `{family.prior.name}` prior.")
    return RandomParameters(distribution)


def _parse_values(specified: Any, location: SourceLocation, family: Family) -> dict[str, Array]:
    names = family.inferred.keys()
    locations = {name: location[name] for name in names}
    if len(names) == 1 and not (isinstance(specified, Mapping) and specified.keys() & names):
        specified, locations = dict.fromkeys(names, specified), dict.fromkeys(names, location)
    if not isinstance(specified, Mapping) or specified.keys() != names:
        example = ", ".join(f"{name}: …" for name in names)
        cause = "the truth must give each inferred parameter, and nothing else"
        raise location.build_error(cause, f"Write it as `{{{example}}}`.")
    elements = {
        key: _parse_element(specified, key, family.inferred[key[0]], locations[key[0]])
        for key in family.keys
    }
    values = family.stack_parameters(elements)
    for name, domain in family.inferred.items():
        is_simplex = domain.shape == "vector" and (domain.low, domain.high) == (0, 1)
        if is_simplex and abs(values[name].sum() - 1) > 1e-9:
            cause = f"these shares add up to {values[name].sum():g}"
            raise locations[name].build_error(cause, "Make them add up to 1.")
    return values


def _parse_element(
    specified: Any, key: tuple[str, ...], domain: Domain, location: SourceLocation
) -> Array:
    for step in key:
        specified = specified.get(step) if isinstance(specified, Mapping) else None
    name = key[0] + "".join(f"[{label}]" for label in key[1:])
    if not isinstance(specified, float | int):
        raise location.build_error(f"the truth gives no number for `{name}`", "Give one.")
    if not domain.contains_value(specified):
        cause = f"`{name}` cannot be {specified:g}"
        raise location.build_error(cause, f"It must be {domain.description}.")
    return np.array([float(specified)])
