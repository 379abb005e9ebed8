"""The inverse gamma distribution."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.continuous.gamma import Gamma
from priorly.distributions.continuous.unimodal_hdi import UnimodalHdiMixin
from priorly.distributions.named import ClosedFormTailMixin, Parameter
from priorly.distributions.points import Points, clip_nonnegative, impossible
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import (
    compute_product_error,
    ignore_float_errors,
    log_gamma_peak,
    multiply_log,
)
from priorly.numerics.special.deviance import gamma_deviance, has_large_count
from priorly.numerics.special.deviance_contours import LevelPair, find_gamma_level_pair
from priorly.numerics.special.incomplete_gamma_beta import log_gamma_tail

_ONE = ExtendedFloat(1.0)


@dataclass(frozen=True, eq=False)
class InverseGamma(ClosedFormTailMixin, UnimodalHdiMixin):
    """Density ∝ x^(-shape - 1) exp(-scale / x). Its z is minus that of its reciprocal."""

    shape: Parameter
    scale: Parameter

    @cached_property
    def _reciprocal(self) -> Gamma:
        return Gamma(shape=self.shape, rate=self._get_extended("scale"))

    @property
    def proper(self) -> Array:
        return self._reciprocal.proper

    def support(self) -> tuple[Array, Array]:
        return self._reciprocal.support()

    def _to_standard(self, x: ExtendedFloat) -> tuple[ExtendedFloat, Array]:
        """Return y = scale / x and y - shape, compensating rounding for large shapes."""
        y = self._get_extended("scale") / x
        deviation = y.value - self.shape
        if has_large_count(self.shape):
            rounding_error = (
                self.scale - y.value * x.value - compute_product_error(y.value, x.value)
            ) / x.value
            deviation += np.where(np.abs(rounding_error) < 1e-15 * y.value, rounding_error, 0)
        return y, deviation

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        x, _ = clip_nonnegative(x)
        log = log_gamma_peak(self.shape) - gamma_deviance(self.shape, *self._to_standard(x)) - x.log
        return self._mask_improper(impossible(log, x.log == -np.inf))

    @ignore_float_errors
    def log_kernel(self, x: Points) -> Array:
        if self.proper.all():
            return self.logpdf(x)
        clipped, outside = clip_nonnegative(x)
        decay = np.where(self.scale == 0, 0, (ExtendedFloat(self.scale) / clipped).value)
        raw = impossible(multiply_log(-self.shape - 1, clipped.log) - decay, decay == np.inf)
        return np.where(self.proper, self.logpdf(x), impossible(raw, outside))

    @ignore_float_errors
    def _log_tail(self, x: Points, upper: bool) -> Array:
        standard = self._to_standard(clip_nonnegative(x)[0])
        return self._mask_improper(log_gamma_tail(self.shape, *standard, not upper))

    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        return _ONE / self._reciprocal.quantile(q, not upper)

    @ignore_float_errors
    def mean(self) -> Array:
        return self._mask_improper(self.scale / np.maximum(self.shape - 1, 0))

    @ignore_float_errors
    def sd(self) -> Array:
        return self.mean() / np.sqrt(np.maximum(self.shape - 2, 0))

    def moment(self, power: float) -> Array:
        return self._reciprocal.moment(-power)

    @ignore_float_errors
    def mode(self) -> Array:
        return self._mask_improper(self.scale / (self.shape + 1))

    def _get_mode_coordinates(self) -> tuple[Array, None]:
        return 1 / np.sqrt(self.shape), None

    @classmethod
    def _from_mode_coordinates(cls, width: Array, fraction: Array) -> Self:
        return cls(shape=width**-2, scale=1.0)

    def _get_equal_density_pair(self, distance: Array) -> LevelPair:
        low, high, fraction = find_gamma_level_pair(distance)
        mode = -np.log1p(1 / self.shape)
        return mode - high, mode - low, 1 - fraction

    def _compute_x(self, z: Array) -> ExtendedFloat:
        return _ONE / self._reciprocal._compute_x(-z)

    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        reciprocal, log_density = self._reciprocal.from_unconstrained(-z)
        return _ONE / reciprocal, log_density

    def to_unconstrained(self, x: Points) -> Array:
        return -self._reciprocal.to_unconstrained(_ONE / clip_nonnegative(x)[0])

    def get_breakpoints(self) -> Array:
        return -self._reciprocal.get_breakpoints()[::-1]
