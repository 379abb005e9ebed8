"""Logarithms of the regularized incomplete gamma and beta functions, at any shape.

Near the mean of large shapes, where SciPy is slow (beta) or truncates its series (gamma), Temme's
uniform expansion is used. In the far tails, where a double underflows, continued fractions converge
in a few terms. SciPy handles the other cases.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.masks import fill_where, make_selector
from priorly.numerics.special import (
    ignore_float_errors,
    log1mexp,
    log_beta_peak,
    log_gamma_peak,
    temme,
)
from priorly.numerics.special.deviance import (
    TINY,
    beta_deviance,
    compute_beta_offset,
    gamma_deviance,
)

_MIN_SCIPY_TAIL = 1e-200
_MAX_TERMS = 500


@ignore_float_errors
def log_gamma_tail(a: Array, y: ExtendedFloat, offset: Array, upper: Array | bool) -> Array:
    """Return log P(a, y), or log Q(a, y) where `upper`, for y >= 0 and `offset` = y - a."""
    large = a >= temme.MIN_SIZE
    # For a small shape, the median is far below the mean.
    is_upper = (offset > 0) | ((a < 1) & (y.value > 0.5 ** (1 / a)))
    log = np.full(offset.shape, np.nan)
    if large.any():
        log = temme.log_tail(a, np.ones(1), gamma_deviance(a, y, offset), is_upper)
    if not large.all():
        tail = np.full(offset.shape, np.nan)
        use_scipy = ~large & (y.value > TINY)
        fill_where(tail, use_scipy & is_upper, special.gammaincc, a, y.value)
        fill_where(tail, use_scipy & ~is_upper, special.gammainc, a, y.value)
        log = np.where(tail > _MIN_SCIPY_TAIL, np.log(tail), log)
    in_far_tail = np.isnan(log)
    if in_far_tail.any():
        select = make_selector(in_far_tail)
        is_upper = np.where(in_far_tail, offset > 0, is_upper)
        log[in_far_tail] = _log_gamma_far_tail(select(a), y.map(select), select(offset))
    return _select_tail(log, is_upper, upper)


@ignore_float_errors
def log_beta_tail(
    a: Array, b: Array, x: ExtendedFloat, upper: Array | bool, offset: Array | None = None
) -> Array:
    """Return log I_x(a, b), or the log of its complement where `upper`, for 0 <= x <= 1.

    `offset` is (a + b) x - a, if the caller has it more accurately than `x` gives it.
    """
    value, one_minus = x.value, x.complement().value
    if offset is None:
        offset = compute_beta_offset(a, b, value, one_minus)
    size = a / (a + b) * b
    large = size >= temme.MIN_SIZE
    is_upper = offset > 0
    log = np.full(offset.shape, np.nan)
    if large.any():
        log = temme.log_tail(size, (b - a) / (a + b), beta_deviance(a, b, x, offset), is_upper)
    if not large.all():
        tail = np.full(offset.shape, np.nan)
        use_scipy = ~large & (value > TINY) & (one_minus > TINY)
        fill_where(tail, use_scipy, _compute_scipy_beta_tail, a, b, value, one_minus, is_upper)
        near_one = tail > 0.99
        if near_one.any():
            is_upper = is_upper ^ near_one
            fill_where(tail, near_one, _compute_scipy_beta_tail, a, b, value, one_minus, is_upper)
        log = np.where(tail > _MIN_SCIPY_TAIL, np.log(tail), log)
    in_far_tail = np.isnan(log)
    if in_far_tail.any():
        select = make_selector(in_far_tail)
        log[in_far_tail] = _log_beta_far_tail(select(a), select(b), x.map(select), select(offset))
    return _select_tail(log, is_upper, upper)


def _select_tail(log: Array, is_upper: Array, upper: Array | bool) -> Array:
    return np.where(is_upper == upper, log, log1mexp(log))


def _compute_scipy_beta_tail(a: Array, b: Array, x: Array, one_minus: Array, upper: Array) -> Array:
    a, b = np.where(upper, b, a), np.where(upper, a, b)
    x, one_minus = np.where(upper, one_minus, x), np.where(upper, x, one_minus)
    tail = np.empty(np.broadcast(a, b, x).shape)
    near_one = one_minus < 1e-3
    fill_where(tail, ~near_one, special.betainc, a, b, x)
    # Near 1, x has too few digits. The complementary function is exact, but far slower.
    fill_where(tail, near_one, special.betaincc, b, a, one_minus)
    return tail


def _log_gamma_far_tail(a: Array, y: ExtendedFloat, offset: Array) -> Array:
    """Return the log tail on the side away from the mean, by a continued fraction."""
    log_prefactor = log_gamma_peak(a) - gamma_deviance(a, y, offset)
    above, distance, value = offset > 0, np.abs(offset), y.value

    def get_terms(n: int) -> tuple[Array, Array]:
        numerator = n * np.where(above, a - n, value)
        return numerator, distance + np.where(above, 2 * n + 1, n)

    fraction = _evaluate_continued_fraction(distance + above, get_terms)
    return np.where(log_prefactor == -np.inf, log_prefactor, log_prefactor - np.log(fraction))


def _log_beta_far_tail(a: Array, b: Array, point: ExtendedFloat, offset: Array) -> Array:
    """Return the log tail on the side away from the mean, by a continued fraction.

    The fraction is the even part of the classical one, in terms of the distance from the mean as in
    DiDonato and Morris, ACM TOMS 18 (1992), so that nothing cancels at large shapes.
    """
    log_prefactor = log_beta_peak(a, b) - beta_deviance(a, b, point, offset)
    above, distance = offset > 0, np.abs(offset)
    value, one_minus = point.value, point.complement().value
    a, b = np.where(above, b, a), np.where(above, a, b)
    x, one_minus = np.where(above, one_minus, value), np.where(above, value, one_minus)

    def get_terms(n: int) -> tuple[Array, Array]:
        divisor = a + (2 * n - 1)
        cross_term = n * (b - n) * x / divisor
        numerator = (a + (n - 1)) / divisor * (a + b + (n - 1)) * x * cross_term
        shifted_distance = distance + 1 + n * (1 + one_minus)
        return numerator, n + cross_term + (a + n) / (divisor + 2) * shifted_distance

    fraction = _evaluate_continued_fraction(a / (a + 1) * (distance + 1), get_terms)
    return np.where(log_prefactor == -np.inf, log_prefactor, log_prefactor - np.log(fraction))


def _evaluate_continued_fraction(
    first: Array, get_terms: Callable[[int], tuple[Array, Array]]
) -> Array:
    """first + a₁/(b₁ + a₂/(b₂ + …)) by Lentz's method."""
    value, forward, backward = first, first, np.zeros_like(first)
    for n in range(1, _MAX_TERMS):
        numerator, denominator = get_terms(n)
        backward = 1 / (denominator + numerator * backward)
        forward = denominator + numerator / forward
        ratio = forward * backward
        value = value * ratio
        if not (np.abs(ratio - 1) > 1e-15).any():
            break
    return value
