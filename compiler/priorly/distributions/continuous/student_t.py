"""Student's t distribution."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtr

from priorly.distributions.base import Region, batched_cached_property
from priorly.distributions.continuous.interpolated_quantiles import InterpolatedQuantileMixin
from priorly.distributions.named import Parameter, compute_integer_moment
from priorly.distributions.points import Points, as_extended
from priorly.distributions.transforms import LOG_DROPS, arcsinh, log_cosh, sinh
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import (
    LOG_2PI,
    LOG_HALF,
    ignore_float_errors,
    log1mexp,
    log_gamma_peak,
)
from priorly.numerics.special.deviance import ExtendedProportion
from priorly.numerics.special.incomplete_gamma_beta import log_beta_tail
from priorly.numerics.special.inverse_gamma_beta import invert_student_tail

_NORMAL_DF = 1e40
"""From this `df` on, the distribution is normal to float64 precision."""


@dataclass(frozen=True, eq=False)
class StudentT(InterpolatedQuantileMixin):
    """Student's t, with z = arcsinh((x - location) / scale), whose tails are exponential."""

    df: Parameter
    location: Parameter
    scale: Parameter

    is_unimodal = True

    @property
    def proper(self) -> Array:
        is_valid = (self.df > 0) & (self.scale > 0) & (self.scale < np.inf)
        return is_valid & np.isfinite(self.location)

    def support(self) -> tuple[Array, Array]:
        return self._broadcast_batch(-np.inf), self._broadcast_batch(np.inf)

    @property
    def _df(self) -> Array:
        return np.minimum(self.df, _NORMAL_DF)

    @batched_cached_property
    @ignore_float_errors
    def _log_peak(self) -> Array:
        half_df = self._df / 2
        ratio = log_gamma_peak(half_df) - log_gamma_peak(half_df + 0.5)
        return self._mask_improper(
            (half_df + 0.5) * np.log1p(0.5 / half_df) - 0.5 + ratio - LOG_2PI / 2
        )

    def _to_standard(self, x: Points) -> ExtendedFloat:
        return (as_extended(x) + ExtendedFloat(-self.location)) / ExtendedFloat(self.scale)

    def _from_standard(self, t: ExtendedFloat) -> ExtendedFloat:
        return t * ExtendedFloat(self.scale) + ExtendedFloat(self.location)

    def _standard_logpdf(self, t: ExtendedFloat) -> Array:
        log = np.log1p(t.value * t.value / self._df)
        if (overflowed := log == np.inf).any():
            log = np.where(overflowed, 2 * t.log - np.log(self._df), log)
        return self._log_peak - (self._df + 1) / 2 * log

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        return self._standard_logpdf(self._to_standard(x)) - np.log(self.scale)

    @ignore_float_errors
    def _log_tail(self, x: Points, upper: bool) -> Array:
        t = self._to_standard(x)
        magnitude = np.abs(t.value)
        log = self._mask_improper(np.log(stdtr(self._df, -magnitude)))
        if (in_far_tail := (log < -400) | (magnitude > 1e100) & self.proper).any():
            df = np.broadcast_to(self._df, in_far_tail.shape)[in_far_tail]
            tail_t = t.broadcast_to(in_far_tail.shape)[in_far_tail]
            fraction = ExtendedProportion.from_odds(tail_t * tail_t / ExtendedFloat(df))
            log[in_far_tail] = LOG_HALF + log_beta_tail(np.full(1, 0.5), df / 2, fraction, True)
        return np.where((t.value > 0) == upper, log, log1mexp(log))

    def _get_shape_coordinates(self) -> tuple[Array, None]:
        return 1 / np.sqrt(self._df), None

    @classmethod
    def _from_shape_coordinates(cls, width: Array, fraction: Array) -> Self:
        return cls(df=width**-2, location=0.0, scale=1.0)

    def _to_pivot(self, x: ExtendedFloat) -> Array:
        return self.to_unconstrained(x)

    def _from_pivot(self, pivot: Array) -> ExtendedFloat:
        return self._from_standard(sinh(pivot))

    def _invert_with_scipy(self, tail: Array, upper: Array) -> ExtendedFloat:
        return self._from_standard(
            ExtendedFloat(invert_student_tail(self._mask_improper(self._df), tail, upper))
        )

    def mean(self) -> Array:
        return self._mask_improper(np.where(self.df > 1, self.location, np.nan))

    @ignore_float_errors
    def sd(self) -> Array:
        sd = self.scale * np.sqrt(self._df / np.maximum(self._df - 2, 0))
        return self._mask_improper(np.where(self.df > 1, sd, np.nan))

    def moment(self, power: float) -> Array | None:
        df = self._df
        moment = compute_integer_moment(
            self.location, self.scale, power, lambda k: (k - 1) * df / (df - k)
        )
        if moment is None:
            return None
        return self._mask_improper(np.where(df > power, moment, np.nan if power % 2 else np.inf))

    def mode(self) -> Array:
        return self._mask_improper(self.location)

    def hdi(self, level: float) -> Region:
        half_width = StudentT(df=self.df, location=0.0, scale=self.scale).isf((1 - level) / 2)
        return self._build_region(self.location - half_width, self.location + half_width, level)

    @ignore_float_errors
    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        t = sinh(z)
        log = np.where(np.isinf(z), -np.inf, self._standard_logpdf(t) + log_cosh(z))
        return self._from_standard(t), log

    def to_unconstrained(self, x: Points) -> Array:
        return arcsinh(self._to_standard(x))

    @ignore_float_errors
    def get_breakpoints(self) -> Array:
        # Solve df / 2 × log(1 + t² / df) = each of `LOG_DROPS`.
        exponent = 2 * self._as_column(LOG_DROPS) / self._mask_improper(self._df)
        log_t = (np.log(np.maximum(self._df, 1)) + exponent + log1mexp(-exponent)) / 2
        right = arcsinh(ExtendedFloat.from_log(log_t))
        return np.concatenate([-right[::-1], 0 * right[:1], right])
