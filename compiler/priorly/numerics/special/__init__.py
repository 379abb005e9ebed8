"""Special functions in forms that avoid cancellation at large arguments."""

from collections.abc import Callable, Sequence
from math import factorial
from typing import Any

import numpy as np
from scipy.special import gammaln

from priorly.numerics.arrays import Array

LOG_2PI = float(np.log(2 * np.pi))
LOG_HALF = float(np.log(0.5))
EPSILON = float(np.finfo(float).eps)
LARGE_COUNT = 1e4
"""Above this count, a rounding error multiplied by the count is significant."""

_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)
_EXP_TERMS = tuple(1 / factorial(k) for k in range(2, 10))
_ATANH_TERMS = tuple(2 / k for k in range(3, 13, 2))


def ignore_float_errors[Function: Callable[..., Any]](function: Function) -> Function:
    """Suppress NumPy's floating-point warnings in a function that handles inf and NaN."""
    return np.errstate(all="ignore")(function)


def evaluate_polynomial(coefficients: Sequence[Any] | Array, x: Array) -> Array:
    """Return Σ coefficients[k] x^k by Horner's rule, for degree one or more."""
    total: Array = coefficients[-1] * x + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total *= x
        total += coefficient
    return total


@ignore_float_errors
def log1mexp(log: Array) -> Array:
    """log(1 - exp(log)), for log <= 0."""
    log = np.minimum(log, 0)
    return np.where(log > LOG_HALF, np.log(-np.expm1(log)), np.log1p(-np.exp(log)))


@ignore_float_errors
def log_difference(larger: Array, smaller: Array) -> Array:
    """log(exp(larger) - exp(smaller))."""
    return np.where(smaller == -np.inf, larger, larger + log1mexp(smaller - larger))


@ignore_float_errors
def multiply_log(power: Array, log: Array) -> Array:
    """Return `power * log`, with 0 where `power` is 0 even if `log` is infinite."""
    return np.where(power == 0, 0.0, power * log)


def expm1_minus_x(t: Array, exact: bool = True) -> Array:
    """Return exp(t) - 1 - t. Unless `exact`, the absolute error is one ulp of `t`."""
    direct: Array = np.expm1(t) - t
    if not exact:
        return direct
    return np.where(np.abs(t) < 0.05, t * t * evaluate_polynomial(_EXP_TERMS, t), direct)


def x_minus_log1p(u: Array, exact: bool = True) -> Array:
    """Return u - log(1 + u). Unless `exact`, the absolute error is one ulp of `u`."""
    direct: Array = u - np.log1p(u)
    if not exact:
        return direct
    v = u / (2 + u)
    square = v * v
    series = v * (u - square * evaluate_polynomial(_ATANH_TERMS, square))
    return np.where(square < 1e-3, series, direct)


def compute_product_error(a: Array, b: Array) -> Array:
    """Return the rounding error of `a * b` (Dekker's TwoProduct), or 0 on overflow."""
    (a_high, a_low), (b_high, b_low) = _split_mantissa(a), _split_mantissa(b)
    error = (a_high * b_high - a * b) + a_high * b_low + a_low * b_high + a_low * b_low
    return np.where(np.isfinite(error), error, 0.0)


def _split_mantissa(a: Array) -> tuple[Array, Array]:
    """Split `a` into high and low parts of 26 bits (Veltkamp)."""
    scaled = a * (2.0**27 + 1)
    high = scaled - (scaled - a)
    return high, a - high


def compute_sum_error(a: Array, b: Array) -> Array:
    """Return the rounding error of `a + b` (Knuth's TwoSum)."""
    total = a + b
    from_b = total - a
    error: Array = (a - (total - from_b)) + (b - from_b)
    return error


@ignore_float_errors
def log_gamma_peak(a: Array) -> Array:
    """Return a log a - a - log Γ(a), by Stirling's series for `a` >= 12."""
    a = np.asarray(a, dtype=float)
    small = a < 12
    if small.all():
        return a * (np.log(a) - 1) - gammaln(a)
    inverse = 1 / a
    correction = inverse * evaluate_polynomial(_STIRLING, inverse * inverse)
    peak: Array = (np.log(a) - LOG_2PI) / 2 - correction
    if small.any():
        peak[small] = log_gamma_peak(a[small])
    return peak


@ignore_float_errors
def log_factorial_remainder(k: Array) -> Array:
    """log k! - k log k + k, for any real k >= 0."""
    return np.where(k == 0, 0.0, np.log(k) - log_gamma_peak(k))


def log_beta_peak(a: Array, b: Array) -> Array:
    """log(p^a q^b / B(a, b)) at p = a / (a + b) and q = 1 - p."""
    peak: Array = log_gamma_peak(a) + (log_gamma_peak(b) - log_gamma_peak(a + b))
    return peak


@ignore_float_errors
def log_beta(a: Array, b: Array) -> Array:
    """log B(a, b)."""
    total: Array = -a * np.log1p(b / a) - b * np.log1p(a / b) - log_beta_peak(a, b)
    return total


@ignore_float_errors
def log_rising_factorial(a: Array, k: Array | float) -> Array:
    """log Γ(a + k) - log Γ(a), for a > 0 and a + k > 0."""
    growth = np.where(k > -a / 2, np.log1p(k / a), np.log((a + k) / a))
    total: Array = k * np.log(a + k) + (a * growth - k)
    return total + (log_gamma_peak(a) - log_gamma_peak(a + k))


@ignore_float_errors
def log_choose(n: Array, k: Array) -> Array:
    """The log binomial coefficient, for real 0 <= k <= n."""
    m = n - k
    entropy = multiply_log(k, np.log1p(m / k)) + multiply_log(m, np.log1p(k / m))
    remainder = log_factorial_remainder(n) - log_factorial_remainder(k) - log_factorial_remainder(m)
    total: Array = entropy + remainder
    return total
