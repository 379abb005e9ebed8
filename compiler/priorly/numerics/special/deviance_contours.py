"""Deviance of gamma and beta kernels in unconstrained coordinates, and its level sets.

z is the log (gamma) or logit (beta) of x, relative to the kernel's mode. The deviance is convex in
z, and two points of equal deviance have a closed form in their distance.
"""

import numpy as np

from priorly.numerics.arrays import Array
from priorly.numerics.special import expm1_minus_x, ignore_float_errors
from priorly.numerics.special.deviance import has_large_count

type LevelPair = tuple[Array, Array, Array]
"""Two points of equal deviance, and the derivative of the upper one by their distance."""


@ignore_float_errors
def gamma_deviance_at_log(a: Array, z: Array) -> Array:
    return np.where(z == np.inf, z, a * expm1_minus_x(z, has_large_count(a)))


@ignore_float_errors
def beta_deviance_at_logit(a: Array, b: Array, z: Array) -> Array:
    total = a + b
    return total * _beta_unit_deviance(a / total, b / total, z, has_large_count(np.minimum(a, b)))


def _beta_unit_deviance(p: Array, q: Array, z: Array, exact: bool) -> Array:
    """Return the deviance divided by a + b, where `p` = a / (a + b) and `q` = 1 - p."""
    deviance: Array = np.log1p(q * expm1_minus_x(-p * z, exact) + p * expm1_minus_x(q * z, exact))
    if not (deviance < np.inf).all():
        by_logs = np.logaddexp(np.log(q) - p * z, np.log(p) + q * z)
        deviance = np.where(deviance < np.inf, deviance, by_logs)
    return deviance


@ignore_float_errors
def compute_gamma_breakpoints(a: Array, drops: Array) -> Array:
    """Return the mode and, on each side, points just past where the deviance equals `drops`."""
    scaled = drops / a
    approximate = scaled + np.sqrt(2 * scaled)
    left = np.expm1(-approximate) - scaled
    return np.concatenate([left[::-1], np.zeros_like(left[:1]), np.log1p(approximate)])


@ignore_float_errors
def compute_beta_breakpoints(a: Array, b: Array, drops: Array) -> Array:
    """Return the mode and, on each side, points near where the deviance equals `drops`.

    Uses two Newton steps. The left side is the right side of the reflected kernel.
    """
    p, q = a / (a + b), b / (a + b)
    size, fractions = p * b, np.array([[q], [p]])
    scaled, exact = drops / size, has_large_count(size)
    z = np.log1p(scaled + np.sqrt(2 * scaled))
    for _ in range(2):
        step = _beta_unit_deviance(fractions, fractions[::-1], z, exact) * (a + b) - drops
        z = z - step * (fractions + 1 / np.expm1(z)) / size
    return np.concatenate([-z[0, ::-1], 0 * z[0, :1], z[1]])


def _log_mean_decay(t: Array) -> Array:
    """log((1 - exp(-t)) / t), for t > 0."""
    log: Array = np.log(-np.expm1(-t) / t)
    return log


def find_gamma_level_pair(distance: Array) -> LevelPair:
    high = -_log_mean_decay(distance)
    low = high - distance
    low_slope, high_slope = -np.expm1(low), np.expm1(high)
    return low, high, low_slope / (low_slope + high_slope)


def find_beta_level_pair(p: Array, q: Array, distance: Array) -> LevelPair:
    shift = _log_mean_decay(p * distance) - _log_mean_decay(q * distance)
    low, high = shift - q * distance, shift + p * distance
    low_slope, high_slope = 1 / (q + 1 / np.expm1(-low)), 1 / (p + 1 / np.expm1(high))
    return low, high, low_slope / (low_slope + high_slope)
