"""Symmetric distributions folded at zero: the half-normal and the half-Cauchy."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erf, erfinv, gammaln, log_ndtr, ndtri

from priorly.distributions.algorithms.quantiles import to_smaller_tail
from priorly.distributions.base import Region
from priorly.distributions.named import ClosedFormTailMixin, Parameter
from priorly.distributions.points import Points, clip_nonnegative, impossible
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import LOG_HALF, ignore_float_errors, log1mexp

_LOG_TWO_OVER_PI = float(np.log(2 / np.pi))
_LINEAR_CDF_LIMIT = -40.0
"""Below this z, the CDF equals x times the density at zero."""


class FoldedDistribution(ClosedFormTailMixin):
    """A decreasing density on the positive reals, with z = log(x / scale)."""

    scale: Parameter
    is_unimodal = True
    _standard_breakpoints: tuple[float, ...]

    @abstractmethod
    def _standard_logpdf(self, z: Array) -> Array:
        """Return the log density of x / scale at `z`."""

    def support(self) -> tuple[Array, Array]:
        return self._broadcast_batch(0.0), self._broadcast_batch(np.inf)

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        x, outside = clip_nonnegative(x)
        log = self._standard_logpdf(self.to_unconstrained(x)) - np.log(self.scale)
        return impossible(log, outside)

    def mode(self) -> Array:
        return self._broadcast_batch(0.0)

    def hdi(self, level: float) -> Region:
        return self._build_region(self.mode(), self.ppf(level), level)

    @ignore_float_errors
    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        log = impossible(self._standard_logpdf(z) + z, z == np.inf)
        return ExtendedFloat.from_log(z) * ExtendedFloat(self.scale), self._mask_improper(log)

    @ignore_float_errors
    def to_unconstrained(self, x: Points) -> Array:
        ratio = clip_nonnegative(x)[0] / ExtendedFloat(self.scale)
        return np.where(np.abs(ratio.log) < 600, np.log(ratio.value), ratio.log)

    def get_breakpoints(self) -> Array:
        return self._mask_improper(self._as_column(np.array(self._standard_breakpoints)))


@dataclass(frozen=True, eq=False)
class HalfNormal(FoldedDistribution):
    """The absolute value of a normal variable with mean 0 and standard deviation `scale`."""

    scale: Parameter
    _standard_breakpoints = (-38.0, -12.0, -2.5, 0.0, 0.9, 1.65, 2.2)

    def _standard_logpdf(self, z: Array) -> Array:
        return (_LOG_TWO_OVER_PI - np.exp(2 * z)) / 2

    @ignore_float_errors
    def _log_tail(self, x: Points, upper: bool) -> Array:
        z = self.to_unconstrained(x)
        t = np.exp(z)
        log_erf = np.log(erf(t / np.sqrt(2)))
        below = np.where(z < _LINEAR_CDF_LIMIT, z + _LOG_TWO_OVER_PI / 2, log_erf)
        smaller = np.where(z < 0, below, log_ndtr(-t) - LOG_HALF)
        return np.where((z < 0) == upper, log1mexp(smaller), smaller)

    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        tail, above = to_smaller_tail(q, upper)
        standard = np.where(above, -ndtri(tail / 2), np.sqrt(2) * erfinv(tail))
        return ExtendedFloat(standard) * ExtendedFloat(self.scale)

    def mean(self) -> Array:
        return self.scale * np.sqrt(2 / np.pi)

    def sd(self) -> Array:
        return self.scale * np.sqrt(1 - 2 / np.pi)

    @ignore_float_errors
    def moment(self, power: float) -> Array:
        if power <= -1:
            return self._broadcast_batch(np.inf)
        log = gammaln((power + 1) / 2) - gammaln(0.5)
        return np.exp(log + power * np.log(np.sqrt(2) * self.scale))


@dataclass(frozen=True, eq=False)
class HalfCauchy(FoldedDistribution):
    """Density ∝ 1 / (1 + (x / scale)²)."""

    scale: Parameter
    _standard_breakpoints = (-38.0, -12.0, -2.5, 0.0, 2.5, 12.0, 38.0)

    def _standard_logpdf(self, z: Array) -> Array:
        return _LOG_TWO_OVER_PI - np.logaddexp(0, 2 * z)

    @ignore_float_errors
    def _log_tail(self, x: Points, upper: bool) -> Array:
        z = self.to_unconstrained(x)
        folded_z = -np.abs(z)
        log_angle = np.log(np.arctan(np.exp(folded_z)))
        smaller = _LOG_TWO_OVER_PI + np.where(folded_z < _LINEAR_CDF_LIMIT, folded_z, log_angle)
        return np.where((z < 0) == upper, log1mexp(smaller), smaller)

    @ignore_float_errors
    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        tail, above = to_smaller_tail(q, upper)
        t = np.tan(np.pi / 2 * tail)
        return ExtendedFloat(np.where(above, 1 / t, t)) * ExtendedFloat(self.scale)

    def mean(self) -> Array:
        return self._broadcast_batch(np.inf)

    def sd(self) -> Array:
        return self._broadcast_batch(np.inf)

    @ignore_float_errors
    def moment(self, power: float) -> Array:
        if abs(power) >= 1:
            return self._broadcast_batch(np.inf)
        return self.scale**power / np.cos(np.pi / 2 * power)
