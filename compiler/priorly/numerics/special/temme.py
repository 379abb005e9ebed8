"""Temme's uniform expansion of gamma and beta tails, for large shapes.

Write the deviance as m η²/2, with m = ab/(a + b) and the skew s = (b - a)/(a + b); a gamma is the
limit s = 1, m = a. The tail is then ∫ exp(-m η²/2) f(η) dη, where f = η/u is analytic and
u u' = η (1 + s u - (1 - s²) u²/4). Integrating f's power series by parts leaves an error function
and a polynomial. See Temme, "Special Functions" (1996), chapter 11.
"""

from functools import cache

import numpy as np
from scipy.special import erfcx

from priorly.numerics.arrays import Array
from priorly.numerics.special import evaluate_polynomial

MIN_SIZE = 1000.0
_MAX_ETA = 0.35
_ORDER = 11


@cache
def _build_coefficients() -> Array:
    """Entry (j, k) is the coefficient in f of η^k s^(2j), times another s where k is odd."""
    width = _ORDER + 1
    identity = np.eye(1, width)[0]

    def multiply_polynomials(left: Array, right: Array) -> Array:
        return np.convolve(left, right)[:width]

    def convolve_at(left: list[Array], right: list[Array], k: int, skip: int = 0) -> Array:
        terms = (multiply_polynomials(left[i], right[k - i]) for i in range(skip, k + 1 - skip))
        return sum(terms, np.zeros(width))

    # g = u/η, and each coefficient is a polynomial in s.
    g, f = [identity], [identity]
    for k in range(1, width):
        right = multiply_polynomials(np.array([0, 1]), g[k - 1])
        if k > 1:
            right -= multiply_polynomials(np.array([0.25, 0, -0.25]), convolve_at(g, g, k - 2))
        g.append(right / (k + 2) - convolve_at(g, g, k, skip=1) / 2)
        f.append(-g[k] - convolve_at(g, f, k, skip=1))
    return np.array([row[k % 2 :: 2] for k, row in enumerate(f)]).T


def log_tail(size: Array, skew: Array, deviance: Array, upper: Array) -> Array:
    """Return the log tail away from the mean, or NaN where the expansion is not valid."""
    size, skew = np.broadcast_arrays(size, skew)
    column = (-1,) + (1,) * size.ndim
    series = _build_coefficients()
    f = evaluate_polynomial(series.reshape(len(series), *column), skew * skew)
    f[1::2] *= skew
    by_parts = f[1:]
    for k in range(_ORDER - 3, -1, -1):
        by_parts[k] += (k + 2) * by_parts[k + 2] / size
    root = np.sqrt(deviance)
    eta = root * np.sqrt(2 / size)
    side = np.where(upper, 1.0, -1.0)
    weight = 1 / ((1 + by_parts[1] / size) * np.sqrt(2 * np.pi * size))
    scaled = erfcx(root) / 2 + side * weight * evaluate_polynomial(by_parts, side * eta)
    is_valid = (eta <= _MAX_ETA) & (size >= MIN_SIZE)
    return np.where(is_valid, np.log(scaled) - deviance, np.nan)
