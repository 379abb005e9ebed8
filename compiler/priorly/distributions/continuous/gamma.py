"""The gamma distribution."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from priorly.distributions.base import batched_cached_property
from priorly.distributions.continuous.aligned import SharedCoordinateMixin
from priorly.distributions.continuous.interpolated_quantiles import InterpolatedQuantileMixin
from priorly.distributions.continuous.unimodal_hdi import UnimodalHdiMixin
from priorly.distributions.named import Parameter
from priorly.distributions.points import Points, clip_nonnegative, impossible
from priorly.distributions.transforms import LOG_DROPS
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import (
    compute_product_error,
    ignore_float_errors,
    log_gamma_peak,
    log_rising_factorial,
    multiply_log,
)
from priorly.numerics.special.deviance import gamma_deviance, has_large_count
from priorly.numerics.special.deviance_contours import (
    LevelPair,
    compute_gamma_breakpoints,
    find_gamma_level_pair,
    gamma_deviance_at_log,
)
from priorly.numerics.special.incomplete_gamma_beta import log_gamma_tail
from priorly.numerics.special.inverse_gamma_beta import invert_gamma_tail


@dataclass(frozen=True, eq=False)
class Gamma(InterpolatedQuantileMixin, UnimodalHdiMixin, SharedCoordinateMixin):
    """Density ∝ x^(shape - 1) exp(-rate x), with z = log(x / mean)."""

    shape: Parameter
    rate: Parameter

    @property
    def proper(self) -> Array:
        return (self.shape > 0) & (self.rate > 0)

    def support(self) -> tuple[Array, Array]:
        return self._broadcast_batch(0.0), self._broadcast_batch(np.inf)

    @batched_cached_property
    def _log_peak(self) -> Array:
        return self._mask_improper(log_gamma_peak(self.shape))

    def _to_standard(self, x: ExtendedFloat) -> tuple[ExtendedFloat, Array]:
        """Return y = rate × x and y - shape, compensating rounding for large shapes."""
        y = x * self._get_extended("rate")
        deviation = y.value - self.shape
        if has_large_count(self.shape):
            deviation = deviation + compute_product_error(x.value, self.rate)
        return y, deviation

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        x, outside = clip_nonnegative(x)
        log = self._log_peak - gamma_deviance(self.shape, *self._to_standard(x)) - x.log
        if (zero := x.log == -np.inf).any():
            at_zero = np.log(self.rate) + multiply_log(self.shape - 1, x.log)
            log = np.where(zero, self._mask_improper(at_zero), log)
        return impossible(log, outside)

    @ignore_float_errors
    def log_kernel(self, x: Points) -> Array:
        if self.proper.all():
            return self.logpdf(x)
        clipped, outside = clip_nonnegative(x)
        decay = (clipped * ExtendedFloat(self.rate)).value
        raw = multiply_log(self.shape - 1, clipped.log) - np.where(self.rate == 0, 0, decay)
        return np.where(self.proper, self.logpdf(x), impossible(raw, outside))

    @ignore_float_errors
    def _log_tail(self, x: Points, upper: bool) -> Array:
        standard = self._to_standard(clip_nonnegative(x)[0])
        return self._mask_improper(log_gamma_tail(self.shape, *standard, upper))

    def _get_shape_coordinates(self) -> tuple[Array, None]:
        return 1 / np.sqrt(self.shape), None

    @classmethod
    def _from_shape_coordinates(cls, width: Array, fraction: Array) -> Self:
        return cls(shape=width**-2, rate=1.0)

    def _to_pivot(self, x: ExtendedFloat) -> Array:
        return self.to_unconstrained(x) * np.sqrt(self.shape)

    def _from_pivot(self, pivot: Array) -> ExtendedFloat:
        return self._compute_x(pivot / np.sqrt(self.shape))

    def _invert_with_scipy(self, tail: Array, upper: Array) -> ExtendedFloat:
        standard = invert_gamma_tail(self._mask_improper(self.shape), tail, upper)
        return ExtendedFloat(standard) / self._get_extended("rate")

    @ignore_float_errors
    def mean(self) -> Array:
        return self._mask_improper(self.shape / self.rate)

    @ignore_float_errors
    def sd(self) -> Array:
        return self._mask_improper(np.sqrt(self.shape) / self.rate)

    @ignore_float_errors
    def moment(self, power: float) -> Array:
        log = log_rising_factorial(self.shape, power) - power * np.log(self.rate)
        return self._mask_improper(np.where(self.shape + power > 0, np.exp(log), np.inf))

    @ignore_float_errors
    def mode(self) -> Array:
        return self._mask_improper(np.maximum(self.shape - 1, 0) / self.rate)

    def _get_mode_coordinates(self) -> tuple[Array, None]:
        return 1 / np.sqrt(self.shape - 1), None

    @classmethod
    def _from_mode_coordinates(cls, width: Array, fraction: Array) -> Self:
        return cls(shape=1 + width**-2, rate=1.0)

    def _get_equal_density_pair(self, distance: Array) -> LevelPair:
        low, high, fraction = find_gamma_level_pair(distance)
        mode = np.log((self.shape - 1) / self.shape)
        return low + mode, high + mode, fraction

    def _compute_x(self, z: Array) -> ExtendedFloat:
        return ExtendedFloat.from_log(z) * (ExtendedFloat(self.shape) / self._get_extended("rate"))

    @ignore_float_errors
    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        return self._compute_x(z), self._log_peak - self.log_drop(z)

    def get_origins(self) -> Array:
        origins: Array = np.log(self.shape) - self._get_extended("rate").log
        return origins

    def log_drop(self, z: Array) -> Array:
        return gamma_deviance_at_log(self.shape, z)

    @staticmethod
    def log_jacobian(common: Array) -> Array:
        return common

    @ignore_float_errors
    def to_unconstrained(self, x: Points) -> Array:
        y, deviation = self._to_standard(clip_nonnegative(x)[0])
        u = deviation / self.shape
        return np.where(np.abs(u) < 0.5, np.log1p(u), y.log - np.log(self.shape))

    def get_breakpoints(self) -> Array:
        shape = self._mask_improper(self.shape)
        return compute_gamma_breakpoints(shape, self._as_column(LOG_DROPS))
