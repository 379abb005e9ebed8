"""Reference integrals and sums, independent of a family's closed forms."""

from collections.abc import Callable

import numpy as np

from priorly.distributions import Distribution, transforms
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.quadrature import integrate_log, sum_series_log

type LogFunction = Callable[[Array], Array]
"""From points `(m,)` to log values `(m,)`."""

BREAKPOINT_LEVELS = np.array([1e-6, 0.01, 0.2, 0.5, 0.8, 0.99, 1 - 1e-6])[:, None]


def integrate_interval(
    log_integrand: LogFunction, low: float, high: float, breakpoints: Array, is_discrete: bool
) -> float:
    """Return the log integral of exp(`log_integrand`) on [`low`, `high`], or its log sum."""
    bounds = np.array([low], dtype=float), np.array([high], dtype=float)
    breakpoints = np.unique(np.clip(breakpoints, low, high))

    def evaluate_integrand(x: Array) -> Array:
        log = np.reshape(log_integrand(x.ravel()), x.shape)
        return np.where(log < np.inf, log, -np.inf)

    if is_discrete:
        edges = np.array([low, *breakpoints, high])
        return float(sum_series_log(lambda k, _: evaluate_integrand(k), edges[:, None])[0][0])

    def evaluate_unconstrained(z: Array, _: Array) -> Array:
        x, log_jacobian = transforms.from_unconstrained(*bounds, z)
        return evaluate_integrand(x.value) + log_jacobian

    z_breakpoints = transforms.to_unconstrained(*bounds, ExtendedFloat(breakpoints))
    edges = np.array([-np.inf, *z_breakpoints[np.isfinite(z_breakpoints)], np.inf])
    return float(integrate_log(evaluate_unconstrained, edges[:, None])[0][0])


def integrate_over_support(
    distribution: Distribution, log_integrand: LogFunction, *extra_breakpoints: Array
) -> float:
    """Apply `integrate_interval` to the support of a one-group `distribution`."""
    low, high = (float(np.ravel(bound)[0]) for bound in distribution.support())
    breakpoints = np.concatenate(
        [np.ravel(part) for part in (distribution.ppf(BREAKPOINT_LEVELS), *extra_breakpoints)]
    )
    return integrate_interval(log_integrand, low, high, breakpoints, distribution.discrete)
