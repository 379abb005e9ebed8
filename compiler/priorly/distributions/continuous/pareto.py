"""The Pareto distribution."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.base import Region
from priorly.distributions.named import ClosedFormTailMixin, Parameter
from priorly.distributions.points import Points, clip_nonnegative, impossible
from priorly.distributions.transforms import LOG_DROPS
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors, log1mexp, multiply_log
from priorly.numerics.special.deviance_contours import (
    compute_gamma_breakpoints,
    gamma_deviance_at_log,
)


@dataclass(frozen=True, eq=False)
class Pareto(ClosedFormTailMixin):
    """Density ∝ x^(-shape - 1) for x >= `scale`. Its z is the log cumulative hazard."""

    shape: Parameter
    scale: Parameter

    is_unimodal = True

    @property
    def proper(self) -> Array:
        return (self.shape > 0) & (self.scale > 0)

    def support(self) -> tuple[Array, Array]:
        return self._broadcast_batch(self.scale), self._broadcast_batch(np.inf)

    def _log_ratio(self, x: Points) -> Array:
        """log(x / scale)."""
        x, _ = clip_nonnegative(x)
        excess = (x.value - self.scale) / self.scale
        return np.where(np.abs(excess) < 1e300, np.log1p(excess), x.log - np.log(self.scale))

    def _invert_hazard(self, hazard: Array) -> ExtendedFloat:
        return ExtendedFloat.from_log(self._mask_improper(hazard / self.shape)) * ExtendedFloat(
            self.scale
        )

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        ratio = self._log_ratio(x)
        log = np.log(self.shape) - np.log(self.scale) - (self.shape + 1) * ratio
        return self._mask_improper(impossible(log, ratio < 0))

    @ignore_float_errors
    def log_kernel(self, x: Points) -> Array:
        clipped, negative = clip_nonnegative(x)
        raw = impossible(multiply_log(-self.shape - 1, clipped.log), clipped.value < self.scale)
        return np.where(self.proper, self.logpdf(x), impossible(raw, negative))

    @ignore_float_errors
    def _log_tail(self, x: Points, upper: bool) -> Array:
        log = self._mask_improper(-self.shape * np.maximum(self._log_ratio(x), 0))
        return log if upper else log1mexp(log)

    @ignore_float_errors
    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        return self._invert_hazard(-np.log(q) if upper else -np.log1p(-np.asarray(q, dtype=float)))

    def mean(self) -> Array:
        return self.moment(1)

    @ignore_float_errors
    def sd(self) -> Array:
        sd = self.scale / (self.shape - 1) * np.sqrt(self.shape / (self.shape - 2))
        return self._mask_improper(np.where(self.shape > 2, sd, np.inf))

    @ignore_float_errors
    def moment(self, power: float) -> Array:
        moment = self.scale**power * (self.shape / (self.shape - power))
        return self._mask_improper(np.where(self.shape > power, moment, np.inf))

    def mode(self) -> Array:
        return self._mask_improper(self.scale)

    def hdi(self, level: float) -> Region:
        return self._build_region(self.scale, self.ppf(level), level)

    @ignore_float_errors
    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        return self._invert_hazard(np.exp(z)), self._mask_improper(
            -1 - gamma_deviance_at_log(np.ones(1), z)
        )

    @ignore_float_errors
    def to_unconstrained(self, x: Points) -> Array:
        return np.log(-self.logsf(x))

    def get_breakpoints(self) -> Array:
        return compute_gamma_breakpoints(self._mask_improper(1.0), self._as_column(LOG_DROPS))
