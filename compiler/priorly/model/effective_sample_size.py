"""The effective sample size of a prior.

For a mixture this is the expected local-information ratio, ELIR (Neuenschwander, Weber, Schmidli
and O'Hagan, Biometrics 76, 2020): the prior mean of -(log prior)'' over one observation's Fisher
information, both in the parameter itself.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from priorly.distributions import transforms
from priorly.distributions.base import Distribution
from priorly.family.base import Family
from priorly.family.undeclared import Undeclared
from priorly.model.base import ParameterDistribution
from priorly.model.conjugate import ConjugateDistribution
from priorly.model.likelihood import get_scalar_parameter
from priorly.numerics.arrays import Array, Index
from priorly.numerics.columns import stack_rows
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.quadrature import integrate_log, log_sum_exp

_STENCIL_OFFSETS = np.array([1, 2, 3, 4, -1, -2, -3, -4])
_FIRST_DERIVATIVE_WEIGHTS = np.outer([1, -1], [4 / 5, -1 / 5, 4 / 105, -1 / 280]).ravel()
_SECOND_DERIVATIVE_WEIGHTS = np.array([8 / 5, -1 / 5, 8 / 315, -1 / 560] * 2)
"""Central differences of the eighth order."""
_STENCIL_STEP = 1 / 16
_DERIVATIVE_NOISE = 1e-11
"""Rounding error of a finite-difference derivative, relative to the function's magnitude."""


def compute_effective_sample_size(prior: ParameterDistribution) -> Array:
    """Return the prior's effective sample size per group; NaN where it is undefined."""
    leaves = list(_flatten_mixture(prior, np.zeros(1)))
    try:
        components = [
            leaf.distribution for _, leaf in leaves if isinstance(leaf, ConjugateDistribution)
        ]
        if len(components) == len(leaves):
            prior_size = np.asarray(prior.family.prior_size(components[0]), dtype=float)
            if len(components) == 1:
                return prior_size
            if get_scalar_parameter(prior.family) and not components[0].discrete:
                weights = [np.broadcast_to(weight, prior.size) for weight, _ in leaves]
                with np.errstate(all="ignore"):
                    return _compute_elir(prior.family, np.array(weights), components)
    except Undeclared:
        pass
    return np.full(1, np.nan)


def _flatten_mixture(
    prior: ParameterDistribution, log_weight: Array
) -> Iterator[tuple[Array, ParameterDistribution]]:
    """Yield (log weight, distribution) for each leaf of a possibly nested mixture."""
    if not (components := prior.get_components()):
        yield log_weight, prior
    for component in components:
        yield from _flatten_mixture(component.distribution, log_weight + component.log_weight)


def _compute_elir(family: Family, log_weights: Array, components: list[Distribution]) -> Array:
    """Integrate the ELIR of a conjugate mixture; NaN if negative, infinite or unconverged.

    -(log prior)'' is the weighted mean of that of the `components`, minus the variance of their
    first derivatives. `log_weights` has shape (components, groups).
    """
    group_count = log_weights.shape[1]
    transform = _CurvatureTransform.from_components(components, group_count)
    log_information = _build_log_information(family, transform.take(np.zeros(1, dtype=int)))
    rows = [np.atleast_1d(family.prior_size(component))[None] for component in components]
    sizes = stack_rows(rows, group_count)
    log_mean_size = log_sum_exp(log_weights + np.log(sizes))

    def log_integrands(z: Array, group_index: Index) -> Array:
        subsets = [component.take(group_index) for component in components]
        subset_transform = transform.take(group_index)

        def evaluate_log_terms(z: Array) -> Array:
            theta, log_jacobian = subset_transform.from_unconstrained(z)
            return np.array([log_jacobian, *(component.logpdf(theta) for component in subsets)])

        values = evaluate_log_terms(z)
        logs = values[1:] + log_weights[:, None, group_index]
        log_prior = log_sum_exp(logs)
        weights = np.exp(logs - log_prior)
        first, second = _compute_derivatives(evaluate_log_terms, z, values)
        noise = _DERIVATIVE_NOISE * (1 + np.abs(z) + np.abs(values[1:]))
        curvatures = first[1:] * first[0] - second[1:]
        deviations = first[1:] - (weights * first[1:]).sum(axis=0)
        curvature = np.where(np.abs(curvatures) > noise, weights * curvatures, 0).sum(axis=0)
        variance = np.where(np.abs(deviations) > noise, weights * deviations**2, 0).sum(axis=0)
        terms = np.log(np.maximum([curvature, -curvature, variance], 0))
        theta, _ = subset_transform.from_unconstrained(z)
        terms -= log_information(theta) + 2 * values[0] + log_mean_size[group_index]
        # Adding 1 to each integral gives those near 0 an absolute tolerance.
        log_terms = np.logaddexp(0, terms) + log_prior + values[0]
        return np.where(np.isnan(log_terms), -np.inf, log_terms)

    thetas = [part.from_unconstrained(part.get_breakpoints())[0] for part in components]
    breakpoints = stack_rows([transform.to_unconstrained(x) for x in thetas], group_count)
    infinity = np.full((1, group_count), np.inf)
    edges = np.vstack([-infinity, np.sort(breakpoints, axis=0), infinity])
    logs, errors = integrate_log(log_integrands, edges, rtol=1e-9)
    concave, convex, variance = np.expm1(logs)
    elir = (concave - convex - variance) * np.exp(log_mean_size)
    return np.where(np.isfinite(elir) & (errors < 1e-6).all(axis=0) & (elir >= 0), elir, np.nan)


@dataclass(frozen=True)
class _CurvatureTransform:
    """A coordinate z in which conjugate log densities have low curvature, however narrow.

    z is the logit or the logarithm of a bounded parameter, or else the parameter over `scale`.
    """

    low: Array
    high: Array
    scale: Array | None

    @classmethod
    def from_components(
        cls, components: list[Distribution], group_count: int
    ) -> _CurvatureTransform:
        low, high = (np.atleast_1d(bound)[:1] for bound in components[0].support())
        if np.isfinite([low, high]).any():
            return cls(low, high, None)
        sds = stack_rows([component.sd()[None] for component in components], group_count)
        return cls(low, high, 16 * sds.max(axis=0))

    def take(self, index: Index) -> _CurvatureTransform:
        return self if self.scale is None else replace(self, scale=self.scale[index])

    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        if self.scale is None:
            return transforms.from_unconstrained(self.low, self.high, z)
        return ExtendedFloat(z * self.scale), np.log(self.scale) + 0 * z

    def to_unconstrained(self, theta: ExtendedFloat) -> Array:
        if self.scale is None:
            return transforms.to_unconstrained(self.low, self.high, theta)
        return np.asarray(theta.value / self.scale)


def _build_log_information(
    family: Family, transform: _CurvatureTransform
) -> Callable[[ExtendedFloat], Array]:
    """Return the log Fisher information of one observation, as a function of the parameter.

    It is proportional to the square of Jeffreys' prior; the constant is the likelihood's curvature
    for the mean data at z = 0.
    """
    jeffreys: Any = family.named_priors().get("jeffreys")
    if jeffreys is None or not family.experiments:
        raise Undeclared("experiments")
    (name,), experiment = family.inferred, family.experiments[0]
    zeros, ones = np.zeros(1), np.ones(1)
    reference, log_jacobian = transform.from_unconstrained(zeros)
    statistic = family.statistic_given(experiment, ones, **{name: reference.value})
    data = family.statistics_of(experiment, statistic.mean(), ones)
    posterior: Any = family.update(jeffreys, data)

    def log_likelihood(z: Array) -> Array:
        theta, _ = transform.from_unconstrained(z)
        return np.asarray(posterior.log_kernel(theta) - jeffreys.log_kernel(theta))

    _, second = _compute_derivatives(log_likelihood, zeros, log_likelihood(zeros))
    curvature = -second / family.observations(data)
    scale = np.log(curvature) - 2 * (log_jacobian + jeffreys.log_kernel(reference))
    return lambda theta: scale + 2 * jeffreys.log_kernel(theta)


def _compute_derivatives(f: Callable[[Array], Array], z: Array, f_z: Array) -> tuple[Array, Array]:
    """Return f'(z) and f''(z) by central differences, given `f_z` = f(z)."""
    differences = np.stack([f(z + k * _STENCIL_STEP) - f_z for k in _STENCIL_OFFSETS], axis=-1)
    first = differences @ _FIRST_DERIVATIVE_WEIGHTS / _STENCIL_STEP
    return first, differences @ _SECOND_DERIVATIVE_WEIGHTS / _STENCIL_STEP**2
