"""The sampling distribution of a custom density, and the check of its normalization."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from priorly.distributions import transforms
from priorly.distributions.base import Distribution, Points, as_extended
from priorly.distributions.named import Named, Parameter
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.quadrature import integrate_log, sum_series_log
from priorly.symbolic.evaluation import evaluate_with_error
from priorly.symbolic.natural_prior import ExponentialFamily

PROBE_POINTS = np.array([0.0, -0.7, 0.9, -2.0, 2.1, -3.5, 3.6])
"""Unconstrained parameter values at which properties of the density are checked."""
_TOLERANCE = 1e-8


def build_sampling_distribution(family: ExponentialFamily, theta: Points) -> Distribution:
    """Return the distribution of one observation given `theta`."""
    return _build_observation_class(family)(theta=theta)  # type: ignore[call-arg]


@lru_cache(maxsize=64)
def _build_observation_class(family: ExponentialFamily) -> type[Named]:
    low, high, is_integer = family.support.low, family.support.high, family.support.is_integer
    kinks = family.factors.kinks
    # An `ExtendedFloat` resolves its distance from 0 and 1, but not from other bounds.
    inexact_bounds = {family.domain.low, family.domain.high} - {0, 1, -np.inf, np.inf}

    @dataclass(frozen=True, eq=False)
    class Observation(Named):
        theta: Parameter

        discrete = is_integer
        method = "sum" if is_integer else "quadrature"

        def support(self) -> tuple[Array, Array]:
            return self._broadcast_batch(low), self._broadcast_batch(high)

        def logpdf(self, x: Points) -> Array:
            x = as_extended(x)
            outside = (x.value < low) | (x.value > high)
            if is_integer:
                outside = outside | (x.value != np.floor(x.value))
            theta = self._get_extended("theta")
            for bound in inexact_bounds:
                outside = outside | (np.abs(theta.value - bound) < 1e-14 * abs(bound))
            return np.where(outside, -np.inf, family.log_density(x, theta))

        def get_breakpoints(self) -> Array:
            breakpoints = super().get_breakpoints()
            if is_integer or not kinks:
                return breakpoints
            z = transforms.to_unconstrained(np.array(low), np.array(high), ExtendedFloat(kinks))
            clipped_kinks = (np.clip(kink, breakpoints[0], breakpoints[-1]) for kink in z)
            return np.sort([*breakpoints, *clipped_kinks], axis=0)

    return Observation


def check_normalized(family: ExponentialFamily) -> None:
    """Raise ValueError(cause, fix) unless the total mass is 1 at every probe point."""
    theta = family.from_unconstrained(PROBE_POINTS).value
    with np.errstate(all="ignore"):
        # Where rounding error dominates, the integral is meaningless and slow.
        if (accurate := _estimate_rounding_error(family, theta) < _TOLERANCE / 10).any():
            theta = theta[accurate]
        distribution = build_sampling_distribution(family, theta)
        mass = np.exp(_compute_log_mass(distribution))
        unresolved = _estimate_unresolved_mass(distribution)
    is_indeterminate = np.isinf(mass) & (unresolved > 1e-16)
    failed = ~(np.abs(mass - 1) < _TOLERANCE + 3 * unresolved) & ~is_indeterminate
    if not failed.any():
        return
    first = failed.argmax()
    verb = "sums" if family.support.is_integer else "integrates"
    cause = f"this density is not normalised: it {verb} to {mass[first]:.9g}, not 1"
    if np.isfinite(mass).all() and mass[0] > 0 and np.allclose(mass, mass[0], _TOLERANCE, 0):
        fix = f"Divide it by {mass[0]:.12g}, or check `support` and `discrete`."
        raise ValueError(cause, fix)
    fix = "A factor in theta may be missing. Check `support`, `domain` and `discrete` too."
    if (~failed).sum() >= 2:
        fix = f"It does come to 1 when theta is {theta[failed.argmin()]:.4g}: check `domain`."
    raise ValueError(f"{cause}, when theta is {theta[first]:.4g}", fix)


def _estimate_rounding_error(family: ExponentialFamily, theta: Array) -> Array:
    """Bound the rounding error of the log density at its central breakpoint."""
    distribution = build_sampling_distribution(family, theta)
    breakpoints = distribution.get_breakpoints()
    center = breakpoints[len(breakpoints) // 2]
    is_discrete = distribution.discrete
    x = ExtendedFloat(center) if is_discrete else distribution.from_unconstrained(center)[0]
    values = {"x": x, "theta": ExtendedFloat(theta)}
    log, error = evaluate_with_error(family.factors.log_density, values)
    return np.nan_to_num(np.abs(log.value) * error * np.finfo(float).eps)


def _compute_log_mass(distribution: Distribution) -> Array:
    breakpoints, take = distribution.get_breakpoints(), distribution.take
    if distribution.discrete:
        low, high = distribution.support()
        edges = np.vstack([low, breakpoints, high])
        return sum_series_log(lambda x, index: take(index).logpdf(x), edges)[0]
    infinity = np.full(distribution.size, np.inf)
    edges = np.vstack([-infinity, breakpoints, infinity])
    return integrate_log(lambda z, index: take(index).from_unconstrained(z)[1], edges)[0]


def _estimate_unresolved_mass(distribution: Distribution) -> Array:
    """Estimate the mass that doubles cannot resolve: in heavy tails, poles and narrow peaks."""
    mass = np.zeros(distribution.size)
    for side, bound in zip((-1, 1), distribution.support(), strict=True):
        if distribution.discrete:
            z = np.array([[30.0], [31.0]])
            log_inner, log_outer = distribution.logpdf(side * np.round(np.exp(z))) + z
        else:
            extent = 600.0 if bound[0] in (0, np.inf, -np.inf) else 25.0
            z = side * np.array([[extent], [extent + 1]])
            log_inner, log_outer = distribution.from_unconstrained(z)[1]
        decay_rate = log_inner - log_outer
        mass += np.where(decay_rate > 1e-3, np.exp(log_inner) / decay_rate, 0)
    if not distribution.discrete:
        left, *_, right = distribution.from_unconstrained(distribution.get_breakpoints())[0].value
        mass += np.fmin(1e-14 * np.abs(left / (right - left)), 1e-3) * np.isfinite(left)
    return mass
