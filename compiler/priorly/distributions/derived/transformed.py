"""Increasing transforms of a continuous distribution."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.base import Distribution, Region
from priorly.distributions.points import Points, as_extended, clip_nonnegative, impossible
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors


@dataclass(frozen=True, eq=False)
class TransformedDistribution(Distribution):
    """x = transform_value(y), increasing, for y ~ `base`. It has the same z as `base`."""

    base: Distribution

    def __post_init__(self) -> None:
        for name, value in self._get_array_parameters().items():
            vars(self)[name] = np.array(value, dtype=float, copy=None, ndmin=1)

    def _get_array_parameters(self) -> dict[str, Any]:
        return {name: value for name, value in self._get_parameters().items() if name != "base"}

    @abstractmethod
    def transform_value(self, y: ExtendedFloat) -> ExtendedFloat: ...

    @abstractmethod
    def invert_value(self, x: ExtendedFloat) -> ExtendedFloat:
        """Return y at `x`; at or below the support of `base` where `x` is below the support."""

    @property
    def method(self) -> str:  # type: ignore[override]
        return self.base.method

    @property
    def batch(self) -> tuple[int, ...]:
        shapes = (array.shape for array in self._get_array_parameters().values())
        return np.broadcast_shapes(self.base.batch, *shapes)

    def broadcast_groups(self, shape: tuple[int, ...]) -> Self:
        arrays = self._get_array_parameters()
        parameters = {name: np.broadcast_to(a, shape).ravel() for name, a in arrays.items()}
        return replace(self, base=self.base.broadcast_groups(shape), **parameters)

    def _broadcast_batch(self, value: ArrayLike) -> Array:
        return np.broadcast_to(value, self.batch)

    @property
    def proper(self) -> Array:
        return self._broadcast_batch(self.base.proper)

    @ignore_float_errors
    def support(self) -> tuple[Array, Array]:
        low, high = (self.transform_value(ExtendedFloat(y)).value for y in self.base.support())
        return self._broadcast_batch(low), self._broadcast_batch(high)

    def logcdf(self, x: Points) -> Array:
        return self.base.logcdf(self.invert_value(as_extended(x)))

    def logsf(self, x: Points) -> Array:
        return self.base.logsf(self.invert_value(as_extended(x)))

    def log_interval_mass(self, low: Points, high: Points) -> Array:
        low, high = (self.invert_value(as_extended(x)) for x in (low, high))
        return self.base.log_interval_mass(low, high)

    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        return self.transform_value(self.base.quantile(q, upper))

    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        z = np.broadcast_to(z, np.broadcast_shapes(np.shape(z), self.batch))
        y, log = self.base.from_unconstrained(z)
        return self.transform_value(y), log

    def to_unconstrained(self, x: Points) -> Array:
        return self.base.to_unconstrained(self.invert_value(as_extended(x)))

    def get_breakpoints(self) -> Array:
        breakpoints = self.base.get_breakpoints()
        new_axes = tuple(range(1, 2 + len(self.batch) - breakpoints.ndim))
        breakpoints = np.expand_dims(breakpoints, new_axes)
        return np.broadcast_to(breakpoints, (len(breakpoints), *self.batch))


@dataclass(frozen=True, eq=False)
class Affine(TransformedDistribution):
    """shift + scale · y, for a scale above 0."""

    scale: Any = 1.0
    shift: Any = 0.0

    def transform_value(self, y: ExtendedFloat) -> ExtendedFloat:
        scaled = y if self._has_unit_scale else ExtendedFloat(self.scale) * y
        return self._add_shift(scaled, self.shift)

    def invert_value(self, x: ExtendedFloat) -> ExtendedFloat:
        unshifted = self._add_shift(x, -self.shift)
        return unshifted if self._has_unit_scale else unshifted / ExtendedFloat(self.scale)

    @property
    def _has_unit_scale(self) -> bool:
        return self.scale.shape == (1,) and self.scale.item() == 1

    @staticmethod
    def _add_shift(x: ExtendedFloat, shift: Array) -> ExtendedFloat:
        # Addition loses the extra precision of an `ExtendedFloat`, so skip zero shifts.
        return ExtendedFloat.where(shift == 0, x, x + ExtendedFloat(shift)) if shift.any() else x

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        return self.base.logpdf(self.invert_value(as_extended(x))) - np.log(self.scale)

    def mean(self) -> Array:
        return self.shift + self.scale * self.base.mean()

    def sd(self) -> Array:
        return self._broadcast_batch(self.scale * self.base.sd())

    def mode(self) -> Array:
        return self.shift + self.scale * self.base.mode()

    def hdi(self, level: float) -> Region:
        bounds, mass = self.base.hdi(level)
        transformed = self.shift[..., None, None] + self.scale[..., None, None] * bounds
        return Region(transformed, self._broadcast_batch(mass))


@dataclass(frozen=True, eq=False)
class Power(TransformedDistribution):
    """y ** power, for a base on the positive numbers and a power above 0."""

    power: float

    def _get_array_parameters(self) -> dict[str, Any]:
        return {}

    def transform_value(self, y: ExtendedFloat) -> ExtendedFloat:
        return y ** ExtendedFloat(self.power)

    def invert_value(self, x: ExtendedFloat) -> ExtendedFloat:
        return clip_nonnegative(x)[0] ** ExtendedFloat(1 / self.power)

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        x, negative = clip_nonnegative(x)
        # At 0 the two factors are 0 and infinite, so take their limit.
        at_zero, tiny = x.log == -np.inf, ExtendedFloat.from_log(-1000.0 * self.power)
        x = ExtendedFloat.where(at_zero, tiny, x)
        y = self.invert_value(x)
        log = self.base.logpdf(y) + y.log - x.log - np.log(self.power)
        if at_zero.any():
            order = self.base.logpdf(y * y) - self.base.logpdf(y) + y.log - x.log
            log = np.where(at_zero & (np.abs(order) > 1e-6), order * np.inf, log)
        return impossible(np.where(x.log == np.inf, -np.inf, log), negative)

    def moment(self, power: float) -> Array | None:
        return self.base.moment(power * self.power)

    def mean(self) -> Array:
        mean = self.moment(1)
        return super().mean() if mean is None else mean

    @ignore_float_errors
    def sd(self) -> Array:
        mean, square = self.moment(1), self.moment(2)
        if mean is None or square is None:
            return super().sd()
        sd = np.where(square == np.inf, np.inf, np.sqrt(square - mean**2))
        if (cancelled := ~(sd > 0.05 * mean) & np.isfinite(mean)).any():
            narrow = self.broadcast_groups(self.batch).take(np.flatnonzero(cancelled))
            sd[cancelled] = Distribution.sd(narrow)
        return sd


@dataclass(frozen=True, eq=False)
class Exp(TransformedDistribution):
    """scale · exp(y), for a base with a power-law upper tail. It has no finite moments."""

    scale: Any = 1.0

    def transform_value(self, y: ExtendedFloat) -> ExtendedFloat:
        return ExtendedFloat(self.scale) * y.exp()

    def invert_value(self, x: ExtendedFloat) -> ExtendedFloat:
        return (clip_nonnegative(x)[0] / ExtendedFloat(self.scale)).ln()

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        x, negative = clip_nonnegative(x)
        log = self.base.logpdf(self.invert_value(x)) - x.log
        at_zero = np.where(self.base.support()[0] == -np.inf, np.inf, -np.inf)
        return impossible(np.where(x.log == -np.inf, at_zero, log), negative)

    def hdi(self, level: float) -> Region:
        low = self.support()[0]
        if self.base.is_unimodal and (self.base.mode() == self.base.support()[0]).all():
            # A decreasing density stays decreasing, and its HDI may end beyond the float64 range.
            bounds = np.stack([low, self.ppf(level)], axis=-1)[:, None]
            return Region(bounds, self._broadcast_batch(level))
        return super().hdi(level)

    def mean(self) -> Array:
        return np.where(self.proper, np.inf, np.nan)

    def sd(self) -> Array:
        return self.mean()
