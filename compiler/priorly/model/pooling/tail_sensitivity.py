"""Measures how far the tail of a default hyperprior widens the interval of the population's mean.

A flat hyperprior has so much volume at large spreads that it can outweigh a likelihood which is
small there. The tail starts one standard error above the spread's maximum-likelihood estimate.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from priorly.model.pooling.hyperposterior import Hyperposterior
from priorly.numerics.arrays import Array
from priorly.numerics.gauss_rules import QuadratureRule, get_legendre_rule

_LOG_LIKELIHOOD_DROP = 0.5
"""The decrease of a log-likelihood at one standard error from its maximum."""
_PROFILE_STEP = 0.05
_NODES, _WEIGHTS = get_legendre_rule(32)
_MAX_INFLATION = 5.0
_MAX_SYMMETRIC_INFLATION = 10.0
"""On an identity scale the tail widens both limits and biases no estimate. Three normal groups
with equal standard errors stay below this."""
_SUGGESTED_SD = 0.4
"""Between groups, on a log or logit scale: rates or odds typically differ by a factor of 1.5."""
_SUGGESTED_LOG_SD = 0.5


class TailDominance(NamedTuple):
    """The interval's inflation, and a lognormal hyperprior for the sd, size or shape to suggest."""

    inflation: float
    log_mean: float
    log_sd: float


def find_tail_dominance(posterior: Hyperposterior) -> TailDominance | None:
    """Return None if the data, and not the hyperprior's tail, decide the interval of the mean."""
    if posterior.slices.interpolant is not None:
        return None  # Many groups confine all the mass to a small rectangle.
    pooling, tail_start = posterior.pooling, find_tail_start(posterior)
    inflation = compute_inflation(posterior, tail_start)
    if inflation <= (_MAX_SYMMETRIC_INFLATION if pooling.scale.has_units else _MAX_INFLATION):
        return None
    dispersion = tail_start
    if not pooling.scale.has_units:
        dispersion = posterior.evidence.width_to_dispersion(
            _SUGGESTED_SD, posterior.pooled_estimate[0]
        )
    power = pooling.spread_power
    return TailDominance(inflation, power * np.log(dispersion), abs(power) * _SUGGESTED_LOG_SD)


def find_tail_start(posterior: Hyperposterior) -> float:
    """Return the spread that is one standard error above the peak of its profile likelihood."""
    u = np.arange(0, posterior.log_dispersion_to_u(np.log(posterior.max_dispersion)), _PROFILE_STEP)
    maxima = posterior.evidence.profile_location(posterior.u_to_dispersion(u), tolerance=0.05)
    # Without Cox and Reid's adjustment, one very precise group makes a spike at a spread of 0.
    profile = maxima.log_evidence + np.log(maxima.width)
    last_u = u[profile >= profile.max() - _LOG_LIKELIHOOD_DROP][-1]
    return float(posterior.u_to_dispersion(last_u + _PROFILE_STEP / 2))


def compute_inflation(posterior: Hyperposterior, tail_start: float) -> float:
    """Divide the width of the mean's 95% interval by its width given spread <= `tail_start`.

    The result is infinite if the interval exceeds the range of a double.
    """
    max_u = posterior.log_dispersion_to_u(np.log([tail_start]))
    u_rule = posterior.discretize_u(max_u)
    truncated = u_rule.take(u_rule.points <= max_u)
    if not len(truncated.points):
        return 1.0  # Only a hyperprior of the mean that conflicts with the data excludes them all.
    return float(_compute_width(posterior, u_rule) / _compute_width(posterior, truncated))


def _compute_width(posterior: Hyperposterior, u_rule: QuadratureRule) -> np.float64:
    """Return the width of the mean's 95% interval, by a Gauss rule in the CDF of `u_rule`."""
    dispersions = posterior.u_to_dispersion(_compute_quantiles(u_rule, (_NODES + 1) / 2))
    conditionals = posterior.slices.discretize_location(dispersions)
    locations, log_weights, index = conditionals.normalize(len(dispersions))
    marginal = QuadratureRule(locations, log_weights + np.log(_WEIGHTS[index]), index)
    interval = _compute_quantiles(marginal, [0.025, 0.975])
    return np.ptp(posterior.pooling.scale.from_unconstrained(interval).value)


def _compute_quantiles(measure: QuadratureRule, levels: ArrayLike) -> Array:
    weights = np.exp(measure.log_weights - measure.log_weights.max())
    return np.quantile(measure.points, levels, weights=weights, method="inverted_cdf")
