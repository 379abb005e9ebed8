"""Maps between an interval and an unconstrained coordinate z.

z is a logit for two finite bounds, a logarithm for one, and an inverse sinh for none. The functions
put z = 0 at a fixed point. `UnconstrainingTransform` puts it at a chosen center, and computes x as
an offset from the center or a bound, whichever is nearer, so that narrow peaks keep precision.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from priorly.numerics.arrays import Array, Index
from priorly.numerics.columns import take_per_column
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import LOG_HALF, ignore_float_errors
from priorly.numerics.special.deviance import ExtendedProportion

LOG_DROPS = np.array([2.0, 12.0, 38.0])
"""The decrease of the log density from its maximum at the breakpoints on each side."""
NORMAL_BREAKPOINTS = np.sqrt(2) * np.r_[-np.sqrt(LOG_DROPS[::-1]), 0, np.sqrt(LOG_DROPS)]

_LOG_2 = np.log(2)


@ignore_float_errors
def sinh(z: Array) -> ExtendedFloat:
    size = np.abs(z)
    return ExtendedFloat(np.sinh(z), lambda: size + LOG_HALF + np.log(-np.expm1(-2 * size)))


@ignore_float_errors
def arcsinh(x: ExtendedFloat) -> Array:
    return np.where(np.isinf(x.value), np.sign(x.value) * (x.log - LOG_HALF), np.arcsinh(x.value))


def log_cosh(z: Array) -> Array:
    magnitude = np.abs(z)
    return magnitude + LOG_HALF + np.log1p(np.exp(-2 * magnitude))


def _classify_bounds(low: Array, high: Array) -> list[Array]:
    """Return masks of the groups bounded on both sides, below only, above only, and neither."""
    below, above = np.isfinite(low), np.isfinite(high)
    return [below & above, below & ~above, ~below & above, ~below & ~above]


@ignore_float_errors
def from_unconstrained(low: Array, high: Array, z: Array) -> tuple[ExtendedFloat, Array]:
    """Return x at `z` and log dx/dz. z is a logit for two bounds, a log for one, else arcsinh."""
    low, high, z = np.broadcast_arrays(low, high, z)

    def map_to_interval() -> tuple[ExtendedFloat, Array]:
        fraction = ExtendedProportion.from_odds(ExtendedFloat.from_log(z))
        log_jacobian = fraction.log + fraction.log1m + np.log(high - low)
        if (low == 0).all() and (high == 1).all():
            return fraction, log_jacobian
        from_low = ExtendedFloat(low) + ExtendedFloat(high - low) * fraction
        from_high = ExtendedFloat(high) + ExtendedFloat(low - high) * fraction.complement()
        return ExtendedFloat.where(z < 0, from_low, from_high), log_jacobian

    def map_above_low() -> tuple[ExtendedFloat, Array]:
        offset = ExtendedFloat.from_log(z)
        return (ExtendedFloat(low) + offset if low.any() else offset), z

    transforms: list[Callable[[], tuple[ExtendedFloat, Array]]] = [
        map_to_interval,
        map_above_low,
        lambda: (ExtendedFloat(high) + -ExtendedFloat.from_log(-z), -z),
        lambda: (sinh(z), log_cosh(z)),
    ]
    x, log_jacobian = ExtendedFloat(z), z
    for mask, transform in zip(_classify_bounds(low, high), transforms, strict=True):
        if mask.all():
            return transform()
        if mask.any():
            subset_x, subset_jacobian = transform()
            x = ExtendedFloat.where(mask, subset_x, x)
            log_jacobian = np.where(mask, subset_jacobian, log_jacobian)
    return x, log_jacobian


@ignore_float_errors
def to_unconstrained(low: Array, high: Array, x: ExtendedFloat) -> Array:
    """Invert `from_unconstrained`."""
    low, high = np.asarray(low, dtype=float), np.asarray(high, dtype=float)
    above_low = x + ExtendedFloat(-low)
    below_high = x.complement() if (high == 1).all() else ExtendedFloat(high) + -x
    left = np.where(np.isinf(low), 0, np.where(above_low.sign <= 0, -np.inf, above_low.log))
    right = np.where(np.isinf(high), 0, np.where(below_high.sign <= 0, -np.inf, below_high.log))
    z = np.where(np.isinf(low) & np.isinf(high), arcsinh(x), left - right)
    return np.where(x.log == np.inf, x.value, z)


def apply_jacobian(logpdf: Array, log_jacobian: Array) -> Array:
    """Return the log density of z; -inf where x has rounded to a pole or overflowed."""
    log = logpdf + log_jacobian
    return np.where(log < np.inf, log, -np.inf)


@dataclass(frozen=True)
class UnconstrainingTransform:
    """A transform between (`low`, `high`) and the reals. Each field has shape `(n,)`."""

    low: Array
    high: Array
    center: Array
    log_below: Array
    """log(center - low)."""
    log_above: Array
    scale: Array
    """The scale of x near the center; used only when both bounds are infinite."""

    @classmethod
    def from_center(
        cls, low: Array, high: Array, center: Array, scale: Array
    ) -> UnconstrainingTransform:
        """Center on `center` if it is strictly within the bounds, else on a default inner point."""
        with np.errstate(all="ignore"):
            near_low, near_high = low + np.maximum(abs(low), 1), high - np.maximum(abs(high), 1)
            inner_points = [low / 2 + high / 2, near_low, near_high, 0]
            fallback = np.select(_classify_bounds(low, high), inner_points)
            center = np.where((center > low) & (center < high), center, fallback)
            scale = np.where((scale > 0) & (scale < np.inf), scale, np.maximum(abs(center), 1))
            return cls(low, high, center, np.log(center - low), np.log(high - center), scale)

    @classmethod
    def from_points(cls, low: Array, high: Array, points: Array) -> UnconstrainingTransform:
        """Fit to the quartiles of `points`, `(k, n)`, ignoring NaN and out-of-bounds values."""
        inside = (points > low) & (points < high)
        ordered = np.sort(np.where(inside, points, np.nan), axis=0)
        last = np.maximum(inside.sum(axis=0) - 1, 0)
        rows = np.round(last * np.array([[0.25], [0.5], [0.75]])).astype(int)
        before, center, after = take_per_column(ordered, rows)
        with np.errstate(all="ignore"):
            distances = np.abs(np.stack([before, after]) - center)
        low, high = np.broadcast_to(low, center.shape), np.broadcast_to(high, center.shape)
        scale = np.where(distances > 0, distances, np.inf).min(axis=0)
        return cls.from_center(low, high, center, scale)

    @property
    def is_unbounded(self) -> Array:
        """The mask of groups with two infinite bounds."""
        return (self.low == -np.inf) & (self.high == np.inf)

    def take(self, index: Index) -> UnconstrainingTransform:
        if len(self.center) == 1:
            return self
        return UnconstrainingTransform(*(array[index] for array in vars(self).values()))

    def move_center(self, z: Array, width: Array) -> UnconstrainingTransform:
        """Return the transform centered at `z`, where the mass has width `width` in z."""
        x, log_jacobian = self.from_unconstrained(z)
        with np.errstate(all="ignore"):
            below, above, _ = self._log_distances(z)
            scale = np.exp(log_jacobian) * width
        is_valid = (x.value > self.low) & (x.value < self.high) & (scale < np.inf)
        recentered = UnconstrainingTransform.from_center(self.low, self.high, x.value, scale)
        # Where x rounds to a bound, its log distance from the bound is still accurate.
        at_bound = ~is_valid & ~self.is_unbounded & np.isfinite(x.value)
        return UnconstrainingTransform(
            self.low,
            self.high,
            np.where(at_bound, x.value, recentered.center),
            np.where(at_bound, below, recentered.log_below),
            np.where(at_bound, above, recentered.log_above),
            recentered.scale,
        )

    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        """Return x at `z`, and log dx/dz."""
        unbounded = self.is_unbounded
        with np.errstate(all="ignore"):
            if unbounded.all():
                return self._map_unbounded(z)
            x, log_jacobian = self._map_bounded(z)
            if unbounded.any():
                unbounded_x, unbounded_jacobian = self._map_unbounded(z)
                x = ExtendedFloat.where(unbounded, unbounded_x, x)
                log_jacobian = np.where(unbounded, unbounded_jacobian, log_jacobian)
            return x, log_jacobian

    def log_offset(self, z: Array) -> Array:
        """Return log |x - center| at `z`. The offset has the sign of `z`."""
        with np.errstate(all="ignore"):
            unbounded_offset = np.log(self.scale / 2) + abs(z) + np.log(-np.expm1(-2 * abs(z)))
            return np.where(self.is_unbounded, unbounded_offset, self._log_bounded_offset(z))

    @ignore_float_errors
    def to_unconstrained(self, x: ExtendedFloat) -> Array:
        """Return z at `x`; ±inf at and beyond the bounds."""
        offset = x.value - self.center
        z = np.zeros(offset.shape)
        if (has_low := np.isfinite(self.low)).any():
            z += np.where(has_low, _log_ratio(x, self.low, 1, offset, self.log_below), 0)
        if (has_high := np.isfinite(self.high)).any():
            z -= np.where(has_high, _log_ratio(x, self.high, -1, offset, self.log_above), 0)
        if (unbounded := self.is_unbounded).any():
            scaled = offset / self.scale
            asymptotic = np.sign(offset) * (x.log + _LOG_2 - np.log(self.scale))
            z = np.where(unbounded, np.where(np.isinf(scaled), asymptotic, np.arcsinh(scaled)), z)
        return z

    def _map_unbounded(self, z: Array) -> tuple[ExtendedFloat, Array]:
        value = self.center + self.scale * np.sinh(z)
        log_jacobian = np.log(self.scale / 2) + abs(z) + np.log1p(np.exp(-2 * abs(z)))
        if np.isfinite(value).all():
            return ExtendedFloat(value), log_jacobian
        value = np.where(np.isinf(value), np.copysign(np.exp(log_jacobian), z), value)
        log = np.where(np.isinf(value), log_jacobian, np.log(abs(value)))
        return ExtendedFloat(value, lambda: log), log_jacobian

    def _log_divisor(self, z: Array | float) -> Array:
        if (self.high == np.inf).all():
            return -self.log_below
        divisor: Array = np.logaddexp(-self.log_below, z - self.log_above)
        return divisor

    def _log_distances(self, z: Array) -> tuple[Array, Array, Array]:
        """Return log(x - low), log(high - x) and log dx/dz."""
        divisor = self._log_divisor(z)
        log_factor = self._log_divisor(0) - divisor
        below, above = self.log_below + z + log_factor, self.log_above + log_factor
        return below, above, z + log_factor - divisor

    def _log_bounded_offset(self, z: Array) -> Array:
        offset: Array = np.maximum(z, 0) + np.log(-np.expm1(-abs(z))) - self._log_divisor(z)
        return offset

    def _map_bounded(self, z: Array) -> tuple[ExtendedFloat, Array]:
        below, above, log_jacobian = self._log_distances(z)
        value = self.center + np.copysign(np.exp(self._log_bounded_offset(z)), z)
        value = np.where(below < self.log_below - _LOG_2, self.low + np.exp(below), value)
        if np.isfinite(self.high).any():
            value = np.where(above < self.log_above - _LOG_2, self.high - np.exp(above), value)

        def log_distance_from(anchor: float, default: Array) -> Array:
            overflowed = np.minimum(np.maximum(below, above), log_jacobian)
            log = np.where(np.isinf(value), overflowed, default)
            return np.where(self.low == anchor, below, np.where(self.high == anchor, above, log))

        @cache
        def log() -> Array:
            with np.errstate(all="ignore"):
                exact = log_distance_from(0, np.log(abs(value)))
                exact = np.where((self.low == 1) & (below < 0), np.log1p(np.exp(below)), exact)
                return np.where((self.high == 1) & (above < -1), np.log1p(-np.exp(above)), exact)

        def log1m() -> Array:
            with np.errstate(all="ignore"):
                log = log_distance_from(1, np.log(abs(1 - value)))
                return np.where(abs(value) < 0.5, np.log1p(-value), log)

        return ExtendedFloat(value, log, log1m), log_jacobian


def _log_ratio(
    x: ExtendedFloat, bound: Array, direction: int, offset: Array, log_radius: Array
) -> Array:
    """Return log((x - bound) / (center - bound)); -inf at and beyond `bound`."""
    distance = direction * (x.value - bound)
    log_distance = np.where(np.isinf(x.value), x.log, np.log(distance))
    if (bound == 0).any():
        log_distance = np.where(bound == 0, x.log, log_distance)
        distance = np.where(bound == 0, direction * x.sign, distance)
    if (bound == 1).any():
        log_distance = np.where(bound == 1, x.log1m, log_distance)
        distance = np.where(bound == 1, np.where(x.is_above_one, direction, -direction), distance)
    radius = np.exp(log_radius)
    near = (abs(offset) < radius / 2) & (radius > 1e-3 * abs(bound))
    ratio = np.where(near, np.log1p(direction * offset / radius), log_distance - log_radius)
    return np.where(distance <= 0, -np.inf, ratio)


def sort_breakpoints(z: Array) -> Array:
    """Sort each column of `z`, replacing non-finite entries with its largest finite one, or 0."""
    ordered = np.sort(np.where(np.isfinite(z), z, np.nan), axis=0)
    last = take_per_column(ordered, np.maximum(np.isfinite(z).sum(axis=0) - 1, 0))
    return np.where(np.isnan(ordered), np.nan_to_num(last), ordered)
