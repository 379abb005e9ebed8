"""The ratio of two independent normal variables, which has no mean and may be bimodal."""

from dataclasses import dataclass

import numpy as np
from scipy.special import erf, owens_t

from priorly.distributions.base import Distribution, Points, plain
from priorly.numerics.arrays import Array
from priorly.numerics.special import ignore_float_errors

_POSITIVE_SCORES = np.array([0.5, 1, 2, 3, 4.5, 6.5, 9, 30, 300, 1e4, 1e6])
_BREAKPOINT_SCORES = np.concatenate([-_POSITIVE_SCORES[::-1], [0], _POSITIVE_SCORES])[:, None]


@dataclass(frozen=True, eq=False)
class NormalRatio(Distribution):
    """`shift + scale · X / Y`, for X ~ N(numerator_mean, 1) and Y ~ N(denominator_mean, 1).

    `scale` and `denominator_mean` are positive. Probabilities have an absolute error of 1e-15.
    """

    numerator_mean: Array
    denominator_mean: Array
    shift: Array
    scale: Array

    def support(self) -> tuple[Array, Array]:
        return np.full(self.size, -np.inf), np.full(self.size, np.inf)

    def _rotate_means(self, x: Points) -> tuple[Array, Array, Array]:
        """Return the mean's components normal and parallel to the line of ratio `x`, and its
        secant.
        """
        slope = np.clip((plain(x) - self.shift) / self.scale, -1e150, 1e150)
        secant = np.hypot(1, slope)
        perpendicular = (self.numerator_mean - self.denominator_mean * slope) / secant
        return perpendicular, (self.denominator_mean + self.numerator_mean * slope) / secant, secant

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        perpendicular, parallel, secant = self._rotate_means(x)
        radial_integral = (
            np.exp(-(parallel**2) / 2) / np.pi
            + parallel * erf(parallel / 2**0.5) / (2 * np.pi) ** 0.5
        )
        log: Array = (
            np.log(radial_integral / self.scale) - perpendicular**2 / 2 - 2 * np.log(secant)
        )
        return log

    @ignore_float_errors
    def _log_tail(self, x: Points, sign: int) -> Array:
        """Return the log probability that two correlated normals differ in sign, by Owen's T."""
        perpendicular, parallel, _ = self._rotate_means(x)
        perpendicular = sign * perpendicular + 0.0
        owen_sum = owens_t(perpendicular, parallel / perpendicular) + sign * owens_t(
            self.denominator_mean, self.numerator_mean / self.denominator_mean
        )
        log: Array = np.log(np.clip(2 * owen_sum + (perpendicular < 0), 0, 1))
        return log

    def logcdf(self, x: Points) -> Array:
        return self._log_tail(x, 1)

    def logsf(self, x: Points) -> Array:
        return self._log_tail(x, -1)

    def mean(self) -> Array:
        return np.full(self.size, np.nan)

    sd = mean

    def get_breakpoints(self) -> Array:
        square = 1 + self.denominator_mean**2
        ratios = (
            self.numerator_mean * self.denominator_mean
            + np.sqrt(square + self.numerator_mean**2) * _BREAKPOINT_SCORES
        ) / square
        return self.to_unconstrained(self.shift + self.scale * ratios)
