"""The beta distribution."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from priorly.distributions.base import Region, batched_cached_property
from priorly.distributions.continuous.aligned import SharedCoordinateMixin
from priorly.distributions.continuous.interpolated_quantiles import InterpolatedQuantileMixin
from priorly.distributions.continuous.unimodal_hdi import UnimodalHdiMixin
from priorly.distributions.named import Parameter
from priorly.distributions.points import Points, clip_unit_interval, impossible
from priorly.distributions.transforms import LOG_DROPS
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import (
    ignore_float_errors,
    log_beta,
    log_beta_peak,
    log_rising_factorial,
    multiply_log,
)
from priorly.numerics.special.deviance import ExtendedProportion, beta_deviance, compute_beta_offset
from priorly.numerics.special.deviance_contours import (
    LevelPair,
    beta_deviance_at_logit,
    compute_beta_breakpoints,
    find_beta_level_pair,
)
from priorly.numerics.special.incomplete_gamma_beta import log_beta_tail
from priorly.numerics.special.inverse_gamma_beta import invert_beta_tail


def to_beta_coordinates(alpha: Array, beta: Array) -> tuple[Array, Array]:
    """Return the width of the density on the logit scale, and the mean."""
    return np.sqrt(1 / alpha + 1 / beta), alpha / (alpha + beta)


def from_beta_coordinates(width: Array, mean: Array) -> tuple[Array, Array]:
    """Return alpha and beta: the inverse of `to_beta_coordinates`."""
    return width**-2 / (1 - mean), width**-2 / mean


@dataclass(frozen=True, eq=False)
class Beta(InterpolatedQuantileMixin, UnimodalHdiMixin, SharedCoordinateMixin):
    """Density ∝ x^(alpha - 1) (1 - x)^(beta - 1), with z = logit(x) - logit(mean)."""

    alpha: Parameter
    beta: Parameter

    @property
    def is_unimodal(self) -> bool:  # type: ignore[override]
        return not ((self.alpha < 1) & (self.beta < 1)).any()

    @property
    def proper(self) -> Array:
        return (self.alpha > 0) & (self.beta > 0)

    def support(self) -> tuple[Array, Array]:
        return self._broadcast_batch(0.0), self._broadcast_batch(1.0)

    @batched_cached_property
    @ignore_float_errors
    def _log_peak(self) -> Array:
        return self._mask_improper(log_beta_peak(self.alpha, self.beta))

    def _log_powers(self, x: ExtendedFloat) -> Array:
        log: Array = multiply_log(self.alpha - 1, x.log) + multiply_log(self.beta - 1, x.log1m)
        return log

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        x, outside = clip_unit_interval(x)
        return impossible(self._log_density(x), outside)

    def _log_density(self, x: ExtendedFloat, deviation: Array | None = None) -> Array:
        log_jacobian = x.log + x.log1m
        deviance = beta_deviance(self.alpha, self.beta, x, deviation)
        log: Array = self._log_peak - deviance - log_jacobian
        if (at_bound := log_jacobian == -np.inf).any():
            log_at_bound = self._log_powers(x) - log_beta(self.alpha, self.beta)
            log = np.where(at_bound, self._mask_improper(log_at_bound), log)
        return log

    @ignore_float_errors
    def log_kernel(self, x: Points) -> Array:
        if self.proper.all():
            return self.logpdf(x)
        clipped, outside = clip_unit_interval(x)
        return np.where(self.proper, self.logpdf(x), impossible(self._log_powers(clipped), outside))

    def _log_tail(self, x: Points, upper: bool) -> Array:
        x, _ = clip_unit_interval(x)
        return self._mask_improper(log_beta_tail(self.alpha, self.beta, x, upper))

    def _get_shape_coordinates(self) -> tuple[Array, Array]:
        return to_beta_coordinates(self.alpha, self.beta)

    @classmethod
    def _from_shape_coordinates(cls, width: Array, fraction: Array) -> Self:
        return cls(*from_beta_coordinates(width, fraction))

    def _to_pivot(self, x: ExtendedFloat) -> Array:
        return self.to_unconstrained(x) / self._get_shape_coordinates()[0]

    def _from_pivot(self, pivot: Array) -> ExtendedFloat:
        return self._compute_x(pivot * self._get_shape_coordinates()[0])

    def _invert_with_scipy(self, tail: Array, upper: Array) -> ExtendedFloat:
        return invert_beta_tail(self._mask_improper(self.alpha), self.beta, tail, upper)

    @ignore_float_errors
    def mean(self) -> Array:
        return self._mask_improper(self.alpha / (self.alpha + self.beta))

    @ignore_float_errors
    def sd(self) -> Array:
        total = self.alpha + self.beta
        return self._mask_improper(np.sqrt(self.alpha / total * self.beta / (total + 1) / total))

    @ignore_float_errors
    def moment(self, power: float) -> Array:
        total = self.alpha + self.beta
        log = log_rising_factorial(self.alpha, power) - log_rising_factorial(total, power)
        return self._mask_improper(np.where(self.alpha + power > 0, np.exp(log), np.inf))

    @ignore_float_errors
    def mode(self) -> Array:
        # Uniform and U-shaped densities give 0 / 0, as their modes are not unique.
        a, b = self.alpha - 1, self.beta - 1
        a_positive, b_positive = np.maximum(a, 0), np.maximum(b, 0)
        mode = np.where((a * b == 0) & (a != b), a > b, a_positive / (a_positive + b_positive))
        return self._mask_improper(mode)

    def _get_mode_coordinates(self) -> tuple[Array, Array]:
        return to_beta_coordinates(np.maximum(self.alpha - 1, 0), np.maximum(self.beta - 1, 0))

    @classmethod
    def _from_mode_coordinates(cls, width: Array, fraction: Array) -> Self:
        alpha, beta = from_beta_coordinates(width, fraction)
        return cls(alpha=alpha + 1, beta=beta + 1)

    @ignore_float_errors
    def hdi(self, level: float) -> Region:
        bounds, mass = UnimodalHdiMixin.hdi(self, level)
        a, b = self._mask_improper(self.alpha) - 1, self.beta - 1
        if (increasing := np.flatnonzero((a >= 0) & (b <= 0))).size:
            bounds[increasing, 0, 0], bounds[increasing, 0, 1] = self.take(increasing).isf(level), 1
        is_uniform = (a == 0) & (b == 0)
        bounds[is_uniform], mass[is_uniform] = np.nan, np.nan
        if (u_shaped := np.flatnonzero((a < 0) & (b < 0))).size:
            subset = self.take(u_shaped)
            guess = (1 - level) * np.exp(-subset._log_peak)
            left, right = subset._get_endpoints(subset._solve_distance(level, guess))
            bounds = np.concatenate([bounds, np.full_like(bounds, np.nan)], axis=1)
            bounds[u_shaped, 0, 1], bounds[u_shaped, 1, 0], bounds[u_shaped, 1, 1] = left, right, 1
        return Region(bounds, mass)

    def _get_equal_density_pair(self, distance: Array) -> LevelPair:
        return self._find_level_pair(self.alpha - 1, self.beta - 1, distance)

    def _find_level_pair(self, a: Array, b: Array, distance: Array) -> LevelPair:
        """Return two values of z, `distance` apart, with equal x^`a` (1 - x)^`b`."""
        low, high, fraction = find_beta_level_pair(a / (a + b), b / (a + b), distance)
        mode = np.log(a / self.alpha * self.beta / b)
        return low + mode, high + mode, fraction

    @ignore_float_errors
    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        return self._compute_x(z), self.log_unconstrained_density(z)

    def log_unconstrained_density(self, z: Array) -> Array:
        log: Array = self._log_peak - self.log_drop(z)
        return log

    def _compute_x(self, z: Array) -> ExtendedFloat:
        return ExtendedProportion.from_odds(self._compute_odds(z))

    def _compute_odds(self, z: Array) -> ExtendedFloat:
        return ExtendedFloat.from_log(z) * ExtendedFloat(self.alpha / self.beta)

    def get_origins(self) -> Array:
        origins: Array = np.log(self.alpha / self.beta)
        return origins

    def log_drop(self, z: Array) -> Array:
        return beta_deviance_at_logit(self.alpha, self.beta, z)

    @staticmethod
    def log_jacobian(common: Array) -> Array:
        log: Array = common - 2 * np.logaddexp(0, common)
        return log

    @ignore_float_errors
    def to_unconstrained(self, x: Points) -> Array:
        x, _ = clip_unit_interval(x)
        deviation = compute_beta_offset(self.alpha, self.beta, x.value, x.complement().value)
        near = np.abs(deviation) < np.minimum(self.alpha, self.beta) / 2
        logit_offset = x.log - x.log1m - self.get_origins()
        near_offset = np.log1p(deviation / self.alpha) - np.log1p(-deviation / self.beta)
        return np.where(near, near_offset, logit_offset)

    def get_breakpoints(self) -> Array:
        alpha = self._mask_improper(self.alpha)
        return compute_beta_breakpoints(alpha, self.beta, self._as_column(LOG_DROPS))
