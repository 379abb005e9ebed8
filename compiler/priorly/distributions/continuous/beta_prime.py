"""The beta prime distribution, which includes the Lomax and F distributions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.continuous.beta import Beta, from_beta_coordinates, to_beta_coordinates
from priorly.distributions.continuous.unimodal_hdi import UnimodalHdiMixin
from priorly.distributions.named import ClosedFormTailMixin, Parameter
from priorly.distributions.points import Points, clip_nonnegative, impossible, plain
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import (
    compute_product_error,
    ignore_float_errors,
    log_rising_factorial,
)
from priorly.numerics.special.deviance import (
    ExtendedProportion,
    compute_beta_offset,
    has_large_count,
)
from priorly.numerics.special.deviance_contours import LevelPair
from priorly.numerics.special.incomplete_gamma_beta import log_beta_tail


@dataclass(frozen=True, eq=False)
class BetaPrime(ClosedFormTailMixin, UnimodalHdiMixin):
    """`scale` times the odds of a Beta(alpha, beta) variable, with that variable's z."""

    alpha: Parameter
    beta: Parameter
    scale: Parameter

    @cached_property
    def _beta(self) -> Beta:
        return Beta(alpha=self._mask_improper(self.alpha), beta=self.beta)

    def _to_fraction(self, x: Points) -> ExtendedProportion:
        return ExtendedProportion.from_odds(clip_nonnegative(x)[0] / self._get_extended("scale"))

    def _compute_deviation(self, x: Points, fraction: ExtendedProportion) -> Array:
        """Return (alpha + beta) × fraction - alpha, compensating rounding for large shapes."""
        a, b, scale, value = self.alpha, self.beta, self.scale, plain(x)
        deviation = compute_beta_offset(a, b, fraction.value, fraction.one_minus)
        if not has_large_count(np.minimum(a, b)):
            return deviation
        rounding_error = compute_product_error(b, value) - compute_product_error(a, scale)
        exact = (b * value - a * scale + rounding_error) / (value + scale)
        return np.where(np.abs(exact - deviation) < 1e-14 * np.minimum(a, b), exact, deviation)

    def _from_fraction(self, fraction: ExtendedFloat) -> ExtendedFloat:
        return fraction / fraction.complement() * self._get_extended("scale")

    @property
    def proper(self) -> Array:
        return (self.alpha > 0) & (self.beta > 0) & (self.scale > 0)

    def support(self) -> tuple[Array, Array]:
        return self._broadcast_batch(0.0), self._broadcast_batch(np.inf)

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        fraction = self._to_fraction(x)
        log = (
            self._beta._log_density(fraction, self._compute_deviation(x, fraction))
            + 2 * fraction.log1m
            - np.log(self.scale)
        )
        return impossible(impossible(log, fraction.log1m == -np.inf), clip_nonnegative(x)[1])

    @ignore_float_errors
    def _log_tail(self, x: Points, upper: bool) -> Array:
        fraction = self._to_fraction(x)
        log = log_beta_tail(
            self.alpha, self.beta, fraction, upper, self._compute_deviation(x, fraction)
        )
        return self._mask_improper(log)

    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        return self._from_fraction(self._beta.quantile(q, upper))

    @ignore_float_errors
    def mean(self) -> Array:
        return self._mask_improper(self.scale * (self.alpha / np.maximum(self.beta - 1, 0)))

    @ignore_float_errors
    def sd(self) -> Array:
        squared = (self.alpha + (self.beta - 1)) / self.alpha / (self.beta - 2)
        return self._mask_improper(np.where(self.beta > 2, self.mean() * np.sqrt(squared), np.inf))

    @ignore_float_errors
    def moment(self, power: float) -> Array:
        log = log_rising_factorial(self.alpha, power) + log_rising_factorial(self.beta, -power)
        exists = (-self.alpha < power) & (power < self.beta)
        return self._mask_improper(
            np.where(exists, np.exp(log + power * np.log(self.scale)), np.inf)
        )

    @ignore_float_errors
    def mode(self) -> Array:
        return self._mask_improper(self.scale * np.maximum(self.alpha - 1, 0) / (self.beta + 1))

    def _get_mode_coordinates(self) -> tuple[Array, Array]:
        return to_beta_coordinates(np.maximum(self.alpha - 1, 0), self._broadcast_batch(self.beta))

    @classmethod
    def _from_mode_coordinates(cls, width: Array, fraction: Array) -> Self:
        alpha, beta = from_beta_coordinates(width, fraction)
        return cls(alpha=alpha + 1, beta=beta, scale=1.0)

    def _get_equal_density_pair(self, distance: Array) -> LevelPair:
        return self._beta._find_level_pair(self.alpha - 1, self.beta + 1, distance)

    def _compute_x(self, z: Array) -> ExtendedFloat:
        return self._beta._compute_odds(z) * self._get_extended("scale")

    @ignore_float_errors
    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        return self._compute_x(z), self._beta.log_unconstrained_density(z)

    def to_unconstrained(self, x: Points) -> Array:
        return self._beta.to_unconstrained(self._to_fraction(x))

    def get_breakpoints(self) -> Array:
        return self._beta.get_breakpoints()
