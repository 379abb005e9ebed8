"""Check the maximum-likelihood estimate and the named priors against the likelihood."""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from priorly.distributions.joint import Key
from priorly.family.conformance.case import (
    ConformanceCase,
    MismatchError,
    NotApplicableError,
    assert_close,
    assert_constant,
    compute_log_density,
    generate_sobol_points,
    get_dimension,
    transform_uniforms,
)
from priorly.family.statistics import Statistics
from priorly.family.undeclared import Undeclared
from priorly.numerics.arrays import Array

DIFFERENCE_STEP = 1e-3
STUDY_COUNT = 2**13


def check_mle(case: ConformanceCase) -> None:
    family = case.family
    estimate, targets = family.mle(case.data), family.stack_parameters(case.posterior_points)
    log_max = family.log_likelihood(case.data, **estimate)
    is_integer = any(domain.is_integer for domain in family.inferred.values())
    for step in (DIFFERENCE_STEP, -DIFFERENCE_STEP):
        offsets = {name: step * (targets[name] - value) for name, value in estimate.items()}
        perturbed = {
            name: estimate[name] + (np.sign(offset) if is_integer else offset)
            for name, offset in offsets.items()
        }
        log_perturbed = family.log_likelihood(case.data, **perturbed)
        if not np.isfinite(log_max).all() or np.any(log_perturbed > log_max + 1e-11):
            raise MismatchError("the likelihood is higher beside `mle` than at it")


def _update_named_prior(case: ConformanceCase, name: str) -> Any:
    priors = case.family.named_priors()
    if name not in priors:
        raise Undeclared(f"`{name}` prior")
    posterior = case.family.update(priors[name], case.data)
    if not posterior.proper.all():
        raise MismatchError(f"under `{name}`, the example's data give an improper posterior")
    return posterior


def check_flat_priors(case: ConformanceCase) -> None:
    candidates = ("uniform", "scale_invariant") if case.has_scalar_parameter else ("uniform",)
    priors = case.family.named_priors()
    if not (names := [name for name in candidates if name in priors]):
        raise Undeclared("`uniform` or `scale_invariant` prior")
    for name in names:
        posterior = _update_named_prior(case, name)
        values = case.sample_parameters(posterior)
        log_prior = compute_log_density(posterior, values) - case.log_likelihood(case.data, values)
        if name == "uniform":
            assert_constant(log_prior, "`uniform` is not proportional to 1")
        else:
            (theta,) = values.values()
            assert_constant(log_prior + np.log(theta), f"`{name}` is not proportional to 1/θ")


def check_reference_prior(case: ConformanceCase) -> None:
    if not case.has_scalar_parameter:
        raise NotApplicableError("with several parameters, it depends on their order")
    actual, expected = (_update_named_prior(case, name) for name in ("reference", "jeffreys"))
    values = case.sample_parameters(expected)
    log_actual, log_expected = (compute_log_density(part, values) for part in (actual, expected))
    assert_close("the log density under `reference`", log_actual, "`jeffreys`", log_expected)


def check_jeffreys_prior(case: ConformanceCase) -> None:
    """Compare `jeffreys` with the root of the Fisher information, in unit-cube coordinates.

    The cube maps to the posterior, so the prior there is 1 / likelihood. Jeffreys' prior is
    invariant under reparametrization, and these coordinates have no joint constraint.
    """
    posterior, family = _update_named_prior(case, "jeffreys"), case.family
    if any(domain.is_integer for domain in family.inferred.values()):
        raise NotApplicableError("a whole-number parameter has no Fisher information")
    dimension = get_dimension(posterior)
    steps = 1e-4 * np.hstack([np.zeros((dimension, 1)), np.eye(dimension), -np.eye(dimension)])
    log_ratios = []
    for uniforms in 0.05 + 0.9 * generate_sobol_points(dimension, 4).T:
        stencil = uniforms[:, None] + steps
        values = transform_uniforms(posterior, family.keys, stencil[..., None])
        point = {key: value[0] for key, value in values.items()}
        # Central differences give the derivative of each parameter along each axis of the cube.
        axes = {key: np.subtract(*np.split(value[1:], 2)) / 2e-4 for key, value in values.items()}
        if not all(np.isfinite(axis).all() for axis in axes.values()):
            raise MismatchError("the posterior under `jeffreys` has no quantiles")
        information = _estimate_fisher_information(case, point, axes)
        log_jeffreys = np.log(np.linalg.det(information)) / 2
        log_ratios.append(log_jeffreys + case.log_likelihood(case.data, point))
    assert_constant(
        np.array(log_ratios) - log_ratios[0],
        "`jeffreys` is not proportional to the root of the Fisher information",
        tolerance=5e-3,
    )


def _estimate_fisher_information(
    case: ConformanceCase, point: dict[Key, Array], axes: dict[Key, Array]
) -> Array:
    """Return minus the expected Hessian of the log-likelihood along `axes`, by differences."""
    data = _simulate_studies(case, point)
    # A draw may have rounded to a bound of its support.
    data = data.take(np.flatnonzero(np.isfinite(case.log_likelihood(data, point))))
    dimension = len(next(iter(axes.values())))
    signs = np.array([[1, 1, -1, -1], [1, -1, 1, -1]])[..., None]
    information = np.empty((dimension, dimension))
    for i, j in combinations_with_replacement(range(dimension), 2):
        corners = {
            k: point[k] + DIFFERENCE_STEP * (signs[0] * a[i] + signs[1] * a[j])
            for k, a in axes.items()
        }
        log_likelihoods = case.log_likelihood(data, corners).mean(axis=-1)
        if np.any(log_likelihoods == -np.inf):
            raise NotApplicableError("its support depends on the parameter, so it is not regular")
        mixed_difference = log_likelihoods @ signs.prod(axis=0)[:, 0]
        information[i, j] = information[j, i] = -mixed_difference / (2 * DIFFERENCE_STEP) ** 2
    return information


def _simulate_studies(case: ConformanceCase, point: dict[Key, Array]) -> Statistics:
    """Simulate studies of equal size at the parameters `point`, by quasi-Monte Carlo."""
    family, parameters = case.family, case.family.stack_parameters(point)
    if not family.experiments:
        uniforms = generate_sobol_points(family.simulation_dimension(1), STUDY_COUNT)
        return family.simulate(uniforms, 1, **parameters)
    experiment = family.experiments[0]
    size = case.data.columns[experiment.size]
    (uniforms,) = generate_sobol_points(1, STUDY_COUNT)
    statistic = family.statistic_given(experiment, size, **parameters).ppf(uniforms)
    return family.statistics_of(experiment, statistic, size)
