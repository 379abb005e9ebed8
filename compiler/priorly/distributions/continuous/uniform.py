"""The uniform distribution."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit

from priorly.distributions import transforms
from priorly.distributions.base import Region
from priorly.distributions.named import ClosedFormTailMixin, Parameter
from priorly.distributions.points import Points, as_extended, impossible
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors

_BREAKPOINTS = np.array([-38.0, -12.0, -3.0, 0.0, 3.0, 12.0, 38.0])


@dataclass(frozen=True, eq=False)
class Uniform(ClosedFormTailMixin):
    """Uniform on [`low`, `high`], with z = logit((x - low) / (high - low))."""

    low: Parameter
    high: Parameter

    is_unimodal = True

    @property
    @ignore_float_errors
    def proper(self) -> Array:
        return np.isfinite(self.high - self.low)

    def support(self) -> tuple[Array, Array]:
        return self._broadcast_batch(self.low), self._broadcast_batch(self.high)

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        return self._mask_improper(self.log_kernel(x) - np.log(self.high - self.low))

    def log_kernel(self, x: Points) -> Array:
        x = as_extended(x)
        outside = (x.value < self.low) | (x.value > self.high) | (self.low == 0) & (x.sign < 0)
        return impossible(np.where(np.isnan(x.value), np.nan, 0.0), outside)

    def _log_tail(self, x: Points, upper: bool) -> Array:
        z = self.to_unconstrained(x)
        return self._mask_improper(log_expit(-z if upper else z))

    @ignore_float_errors
    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        start, stop = (self.high, self.low) if upper else (self.low, self.high)
        return ExtendedFloat(self._mask_improper(start + np.asarray(q) * (stop - start)))

    @ignore_float_errors
    def mean(self) -> Array:
        return self._mask_improper(self.low / 2 + self.high / 2)

    @ignore_float_errors
    def sd(self) -> Array:
        return self._mask_improper((self.high - self.low) / np.sqrt(12))

    @ignore_float_errors
    def moment(self, power: float) -> Array | None:
        if (self.low < 0).any():
            return None
        width = self.high - self.low
        log_ratio = np.log1p(width / self.low)
        integral = log_ratio if power == -1 else -np.expm1(-(power + 1) * log_ratio) / (power + 1)
        return self._mask_improper(self.high**power * (self.high / width) * integral)

    def mode(self) -> Array:
        return self._broadcast_batch(np.nan)

    def hdi(self, level: float) -> Region:
        return self._build_region(self.mode(), self.mode(), level)

    @ignore_float_errors
    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        x, _ = transforms.from_unconstrained(self.low, self.high, z)
        return x, self._mask_improper(log_expit(z) + log_expit(-z))

    def get_breakpoints(self) -> Array:
        return self._mask_improper(self._as_column(_BREAKPOINTS))
