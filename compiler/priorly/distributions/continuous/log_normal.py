"""The lognormal distribution."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from priorly.distributions.base import Region
from priorly.distributions.continuous.normal import TransformedNormal
from priorly.distributions.continuous.unimodal_hdi import EqualDensityHdiMixin
from priorly.distributions.named import Parameter
from priorly.distributions.points import Points, clip_nonnegative, impossible
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors, log1mexp
from priorly.numerics.special.deviance_contours import LevelPair


@dataclass(frozen=True, eq=False)
class LogNormal(TransformedNormal, EqualDensityHdiMixin):
    """The distribution of exp(Y), for Y ~ Normal(log_mean, log_sd)."""

    log_mean: Parameter
    log_sd: Parameter

    is_unimodal = True

    def support(self) -> tuple[Array, Array]:
        return self._broadcast_batch(0.0), self._broadcast_batch(np.inf)

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        x, _ = clip_nonnegative(x)
        log = self._standard_logpdf(self.to_unconstrained(x)) - np.log(self.log_sd) - x.log
        return impossible(log, x.log == -np.inf)

    def mean(self) -> Array:
        return self.moment(1)

    @ignore_float_errors
    def sd(self) -> Array:
        variance = self.log_sd**2
        return np.exp(self.log_mean + variance + log1mexp(-variance) / 2)

    @ignore_float_errors
    def moment(self, power: float) -> Array:
        return np.exp(power * self.log_mean + (power * self.log_sd) ** 2 / 2)

    @ignore_float_errors
    def mode(self) -> Array:
        return np.exp(self.log_mean - self.log_sd**2)

    def hdi(self, level: float) -> Region:
        guess = 2 * np.maximum(ndtri((1 + level) / 2), self.log_sd + ndtri(level))
        return self._build_region(
            *self._get_endpoints(self._solve_distance(1 - level, guess)), level
        )

    def _get_equal_density_pair(self, distance: Array) -> LevelPair:
        return -self.log_sd - distance / 2, -self.log_sd + distance / 2, np.full(1, 0.5)

    def _compute_x(self, z: Array) -> ExtendedFloat:
        return ExtendedFloat.from_log(self.log_mean + self.log_sd * z)

    @ignore_float_errors
    def to_unconstrained(self, x: Points) -> Array:
        return (clip_nonnegative(x)[0].log - self.log_mean) / self.log_sd
