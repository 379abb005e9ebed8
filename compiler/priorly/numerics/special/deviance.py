"""Deviance of gamma and beta kernels: the log drop from the mode, without cancellation.

This is the saddle-point form of Loader, "Fast and accurate computation of binomial probabilities"
(2000). Each log density is a slowly varying constant minus a deviance, which is a sum of
nonnegative terms.
"""

from collections.abc import Callable

import numpy as np

from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat, LazyArray
from priorly.numerics.special import (
    LARGE_COUNT,
    compute_product_error,
    compute_sum_error,
    ignore_float_errors,
    x_minus_log1p,
)

TINY = 1e-290
"""Below this a double may have lost digits, and its logarithm is used instead."""


class ExtendedProportion(ExtendedFloat):
    """A number in [0, 1], stored with its complement `one_minus`."""

    def __init__(
        self,
        value: Array,
        one_minus: Array,
        log: LazyArray | None = None,
        log1m: LazyArray | None = None,
    ):
        super().__init__(
            value,
            log or (lambda: np.where(value < 0.5, np.log(value), np.log1p(-one_minus))),
            log1m or (lambda: np.where(value < 0.5, np.log1p(-value), np.log(one_minus))),
        )
        self.one_minus = one_minus

    @classmethod
    @ignore_float_errors
    def from_odds(cls, odds: ExtendedFloat) -> ExtendedProportion:
        """odds / (1 + odds)."""
        return cls(
            1 / (1 + 1 / odds.value),
            1 / (1 + odds.value),
            lambda: _log_expit(odds.log),
            lambda: _log_expit(-odds.log),
        )

    def complement(self) -> ExtendedProportion:
        return ExtendedProportion(self.one_minus, self.value, lambda: self.log1m, lambda: self.log)

    def map(self, transform: Callable[[Array], Array]) -> ExtendedProportion:
        return ExtendedProportion(
            transform(self.value),
            transform(self.one_minus),
            lambda: transform(self.log),
            lambda: transform(self.log1m),
        )


def _log_expit(logit: Array) -> Array:
    """Return SciPy's `log_expit`, in a form that is faster on large arrays."""
    log: Array = np.minimum(logit, 0) - np.log1p(np.exp(-np.abs(logit)))
    return log


def has_large_count(count: Array) -> bool:
    return bool((count > LARGE_COUNT).any())


def _compute_deviance_term(
    count: Array, offset: Array, log_expected: LazyArray, exact: bool
) -> Array:
    """Return count log(count / expected) + offset, where `offset` = expected - count."""
    u = offset / count
    term: Array = count * x_minus_log1p(u, exact)
    use_logs = (u < -0.9) | ~(u < 1e300)
    if not use_logs.any():
        return term
    by_logs = np.where(count == 0, offset, offset - count * (log_expected() - np.log(count)))
    return np.where(use_logs, np.where(offset == np.inf, np.inf, by_logs), term)


@ignore_float_errors
def gamma_deviance(a: Array, y: ExtendedFloat, offset: Array) -> Array:
    """Return a log(a / y) + y - a, given `offset` = y - a."""
    return _compute_deviance_term(a, offset, lambda: y.log, has_large_count(a))


@ignore_float_errors
def compute_beta_offset(a: Array, b: Array, x: Array, one_minus: Array) -> Array:
    """Return (a + b) x - a, computed from the smaller of `x` and `one_minus` = 1 - x."""
    is_low = x <= 0.5
    total, smaller = a + b, np.minimum(x, one_minus)
    offset = total * smaller - np.where(is_low, a, b)
    if has_large_count(np.minimum(a, b)):
        offset += compute_product_error(total, smaller) + compute_sum_error(a, b) * smaller
    return np.where(is_low, offset, -offset)


@ignore_float_errors
def beta_deviance(a: Array, b: Array, x: ExtendedFloat, offset: Array | None = None) -> Array:
    """a log(p / x) + b log((1 - p) / (1 - x)), where p = a / (a + b)."""
    if offset is None:
        offset = compute_beta_offset(a, b, x.value, x.complement().value)
    exact = has_large_count(np.minimum(a, b))
    first = _compute_deviance_term(a, offset, lambda: x.log + np.log(a + b), exact)
    second = _compute_deviance_term(b, -offset, lambda: x.log1m + np.log(a + b), exact)
    total: Array = first + second
    return total
