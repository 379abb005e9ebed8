"""Floats that keep their relative accuracy near 0, near 1 and beyond the float64 range.

A gamma distribution of shape 0.001 has half its mass below the smallest double, and a beta
distribution can have all of it within one ulp of 1. An `ExtendedFloat` therefore carries log |x|
and log |1 - x| with x. Both are computed lazily, so ordinary values cost no more than float arrays.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit

from priorly.numerics.arrays import Array

_SMALL, _LARGE = 1e-290, 1e290
_NEAR_ONE_RADIUS = 0.01
type LazyArray = Callable[[], Array]


class ExtendedFloat:
    """An array of reals. `value` is the nearest double; a zero keeps its sign."""

    def __init__(
        self, value: ArrayLike, log: LazyArray | None = None, log1m: LazyArray | None = None
    ):
        self.value: Array = np.asarray(value, dtype=float)
        self._log = log
        self._log1m = log1m

    @classmethod
    def from_log(cls, log: ArrayLike) -> ExtendedFloat:
        """exp(log)."""
        exponent = np.asarray(log, dtype=float)
        with np.errstate(all="ignore"):
            return cls(np.exp(exponent), lambda: exponent)

    @classmethod
    def from_logit(cls, logit: ArrayLike) -> ExtendedFloat:
        """1 / (1 + exp(-logit))."""
        z = np.asarray(logit, dtype=float)
        return cls(expit(z), lambda: log_expit(z), lambda: log_expit(-z))

    @cached_property
    def log(self) -> Array:
        """log |x|."""
        with np.errstate(all="ignore"):
            return np.log(np.abs(self.value)) if self._log is None else self._log()

    @cached_property
    def log1m(self) -> Array:
        """log |1 - x|."""
        with np.errstate(all="ignore"):
            if self._log1m is not None:
                return self._log1m()
            x = self.value
            direct = np.where(x < 1, np.log1p(-x), np.log(x - 1))
            if self._log is None:
                return direct
            direct = np.where(np.isinf(x), self.log, direct)
            return np.where(np.abs(x - 1) < 0.25, np.log(np.abs(np.expm1(self.log))), direct)

    @property
    def sign(self) -> Array:
        """-1, 0 or 1, even where the double has underflowed."""
        sign = np.sign(self.value)
        if self._log is None or sign.all():
            return sign
        return np.where((sign == 0) & (self.log > -np.inf), np.copysign(1.0, self.value), sign)

    @property
    def is_above_one(self) -> Array:
        """Where x > 1, even where the double has rounded to 1."""
        above = self.value > 1
        rounded = self.value == 1
        return above | (rounded & (self.log > 0)) if rounded.any() else above

    @np.errstate(all="ignore")
    def complement(self) -> ExtendedFloat:
        """1 - x."""
        value = 1 - self.value
        close = np.abs(value) < 0.25
        if self._log is not None and close.any():
            exact = np.where(self.is_above_one, -1.0, 1.0) * np.exp(self.log1m)
            value = np.where(close, exact, value)
        return ExtendedFloat(value, lambda: self.log1m, lambda: self.log)

    def map(self, transform: Callable[[Array], Array]) -> ExtendedFloat:
        """Apply `transform`, which indexes or reshapes, to the value and both logarithms."""

        def map_part(part: Array) -> Array:
            return transform(np.broadcast_to(part, self.value.shape))

        value = transform(self.value)
        if self._log is None:
            return ExtendedFloat(value)
        return ExtendedFloat(value, lambda: map_part(self.log), lambda: map_part(self.log1m))

    def __getitem__(self, index: Any) -> ExtendedFloat:
        return self.map(lambda part: part[index])

    def broadcast_to(self, shape: int | tuple[int, ...]) -> ExtendedFloat:
        return self.map(lambda part: np.broadcast_to(part, shape))

    @staticmethod
    def where(condition: Array, if_true: ExtendedFloat, if_false: ExtendedFloat) -> ExtendedFloat:
        if if_true.plain and if_false.plain:
            return ExtendedFloat(np.where(condition, if_true.value, if_false.value))
        return ExtendedFloat(
            np.where(condition, if_true.value, if_false.value),
            lambda: np.where(condition, if_true.log, if_false.log),
            lambda: np.where(condition, if_true.log1m, if_false.log1m),
        )

    @property
    def plain(self) -> bool:
        """True if no logarithm is stored, so that `value` is exact."""
        return self._log is None

    def _equals_scalar(self, number: float) -> bool:
        return self._log is None and self.value.size == 1 and self.value.item() == number

    def __lt__(self, other: ExtendedFloat) -> Array:
        less: Array = self.value < other.value
        tied = self.value == other.value
        if (self.plain and other.plain) or not tied.any():
            return less
        near_one = (self.value == 1) & ~self.is_above_one & ~other.is_above_one
        log_less = np.where(self.sign > 0, self.log < other.log, self.log > other.log)
        log_less = np.where(self.sign == other.sign, log_less, self.sign < other.sign)
        return np.where(tied, np.where(near_one, self.log1m > other.log1m, log_less), less)

    def maximum(self, other: ExtendedFloat) -> ExtendedFloat:
        return ExtendedFloat.where((self < other) | np.isnan(other.value), other, self)

    def minimum(self, other: ExtendedFloat) -> ExtendedFloat:
        return ExtendedFloat.where((other < self) | np.isnan(other.value), other, self)

    def __neg__(self) -> ExtendedFloat:
        return ExtendedFloat(-self.value, None if self.plain else lambda: self.log)

    def __abs__(self) -> ExtendedFloat:
        return ExtendedFloat(np.abs(self.value), lambda: self.log)

    @np.errstate(all="ignore")
    def __mul__(self, other: ExtendedFloat) -> ExtendedFloat:
        return _build_product(self.value * other.value, self, other, lambda: self.log + other.log)

    @np.errstate(all="ignore")
    def __truediv__(self, other: ExtendedFloat) -> ExtendedFloat:
        return _build_product(self.value / other.value, self, other, lambda: self.log - other.log)

    def __sub__(self, other: ExtendedFloat) -> ExtendedFloat:
        if other._equals_scalar(0) and self.value.ndim >= other.value.ndim:
            return self
        if self._equals_scalar(1):
            return other.complement()
        if other._equals_scalar(1):
            return -self.complement()
        return self + -other

    def __add__(self, other: ExtendedFloat) -> ExtendedFloat:
        for constant, term in ((self, other), (other, self)):
            if term.value.ndim < constant.value.ndim:
                continue
            if constant._equals_scalar(0):
                return term
            if constant._equals_scalar(-1) and not term.plain:
                return -term.complement()
        return _add_general(self, other)

    @np.errstate(all="ignore")
    def __pow__(self, other: ExtendedFloat) -> ExtendedFloat:
        power = other.value
        value = np.where((self.sign < 0) & (power != np.round(power)), np.nan, self.value**power)

        def compute_log() -> Array:
            log_power = np.where(power == 0, 0.0, power * self.log)
            return np.where(np.isnan(value), np.nan, log_power)

        use_logs = _is_out_of_range(self)
        if not self.plain:
            # Rounding the base is magnified by a large power: (1 - p) ** 1e9.
            use_logs = use_logs | (np.abs(power) > 64)
        if not use_logs.any():
            return ExtendedFloat(value, compute_log)
        from_log = np.copysign(np.exp(compute_log()), value)
        return ExtendedFloat(np.where(use_logs, from_log, value), compute_log)

    @np.errstate(all="ignore")
    def exp(self) -> ExtendedFloat:
        return ExtendedFloat(np.exp(self.value), lambda: self.value, self._log_expm1)

    def _log_expm1(self) -> Array:
        x = self.value
        log = np.maximum(x, 0) + np.log(-np.expm1(-np.abs(x)))
        return np.where(np.abs(x) < _SMALL, self.log, log)

    def ln(self) -> ExtendedFloat:
        return ExtendedFloat(np.where(self.sign < 0, np.nan, self.log))

    @np.errstate(all="ignore")
    def logit(self) -> ExtendedFloat:
        outside = (self.sign < 0) | self.is_above_one
        return ExtendedFloat(np.where(outside, np.nan, self.log - self.log1m))


def _is_out_of_range(x: ExtendedFloat) -> Array:
    magnitude = np.abs(x.value)
    return (magnitude < _SMALL) | (magnitude > _LARGE)


def _build_product(
    value: Array, left: ExtendedFloat, right: ExtendedFloat, log: LazyArray
) -> ExtendedFloat:
    """Wrap a product or quotient, recomputed from `log` where an operand is out of range."""
    use_logs = _is_out_of_range(left) | _is_out_of_range(right)
    if use_logs.any():
        sign = np.copysign(1.0, left.value) * np.copysign(1.0, right.value)
        value = np.where(use_logs, sign * np.exp(log()), value)

    def compute_log() -> Array:
        # Where two large logarithms nearly cancel, the double is more accurate.
        cancels = (np.abs(left.log) > 1) & (np.abs(right.log) > 1) & (np.abs(value - 1) < 0.5)
        return np.where(cancels & ~use_logs, np.log(np.abs(value)), log())

    # Rounding must not put the double and its logarithm on different sides of 1.
    if not (left.plain and right.plain) and (near_one := np.abs(value - 1) < 1e-15).any():
        value = np.where(near_one, np.exp(compute_log()), value)
    return ExtendedFloat(value, compute_log)


@np.errstate(all="ignore")
def _add_general(left: ExtendedFloat, right: ExtendedFloat) -> ExtendedFloat:
    """Add the values, or the logarithms where both are out of range or the sum overflows."""
    value = left.value + right.value
    use_logs = (_is_out_of_range(left) & _is_out_of_range(right)) | np.isinf(value)
    if not use_logs.any():
        return _build_sum(value, left, right)
    high, low = np.maximum(left.log, right.log), np.minimum(left.log, right.log)
    same_sign = np.signbit(left.value) == np.signbit(right.value)
    log_ratio = np.where((low == -np.inf) | (same_sign & (high == np.inf)), -np.inf, low - high)
    log = high + np.where(same_sign, np.log1p(np.exp(log_ratio)), np.log(-np.expm1(log_ratio)))
    dominant = np.where(left.log >= right.log, left.value, right.value)
    rebuilt = ExtendedFloat(np.copysign(np.exp(log), dominant), lambda: log)
    return ExtendedFloat.where(use_logs, rebuilt, _build_sum(value, left, right))


def _build_sum(value: Array, left: ExtendedFloat, right: ExtendedFloat) -> ExtendedFloat:
    """Wrap `left + right`, adding the offsets of operands near ±1 to avoid cancellation."""
    near_one = [np.abs(np.abs(x.value) - 1) < _NEAR_ONE_RADIUS for x in (left, right)]
    if not (near_one[0].any() or near_one[1].any()):
        return ExtendedFloat(value, lambda: np.log(np.abs(value)))
    integer, remainder = np.zeros(()), np.zeros(())
    for x, near in zip((left, right), near_one, strict=True):
        unit = np.sign(x.value) * near
        is_exact = x.plain or not near.any()
        offset = x.value - unit if is_exact else np.where(near, unit * np.expm1(x.log), x.value)
        integer, remainder = integer + unit, remainder + offset
    close = (np.abs(integer) == 1) & (np.abs(remainder) < 0.5)
    value = np.where(close | (integer == 0), integer + remainder, value)
    return ExtendedFloat(
        value, lambda: np.where(close, np.log1p(integer * remainder), np.log(np.abs(value)))
    )
