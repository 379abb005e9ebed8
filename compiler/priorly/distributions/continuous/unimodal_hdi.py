"""Highest-density intervals where pairs of points with equal density have a closed form."""

from abc import abstractmethod
from typing import Self

import numpy as np
from scipy.special import ndtri

from priorly.distributions.base import Region
from priorly.distributions.continuous.shape_interpolation import interpolate_cached
from priorly.distributions.named import Named
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.roots import find_root
from priorly.numerics.special import ignore_float_errors
from priorly.numerics.special.deviance_contours import LevelPair


class EqualDensityHdiMixin(Named):
    """Finds an HDI from one root: the distance in z between its equal-density endpoints."""

    @abstractmethod
    def _get_equal_density_pair(self, distance: Array) -> LevelPair:
        """Return two z, `distance` apart, where x has equal density, and d(high)/d(distance)."""

    @abstractmethod
    def _compute_x(self, z: Array) -> ExtendedFloat: ...

    @ignore_float_errors
    def _solve_distance(self, tail_mass: float, guess: Array) -> Array:
        """Return the distance in z that leaves `tail_mass` outside the pair, from `guess`."""

        def compute_residual(log_distance: Array, index: Index) -> tuple[Array, Array]:
            subset, distance = self.take(index), np.exp(log_distance)
            low, high, fraction = subset._get_equal_density_pair(distance)
            x_low, log_low = subset.from_unconstrained(low)
            x_high, log_high = subset.from_unconstrained(high)
            mass = subset.cdf(x_low) + subset.sf(x_high)
            derivative = (1 - fraction) * np.exp(log_low) + fraction * np.exp(log_high)
            return np.log(tail_mass / mass), distance * derivative / mass

        # A Newton step of 1e-7 leaves an error of about its square.
        start = np.log(self._broadcast_batch(guess))
        return np.exp(find_root(compute_residual, -700, 700, start, rtol=0, atol=1e-7))

    @ignore_float_errors
    def _get_endpoints(self, distance: Array) -> tuple[Array, Array]:
        low, high, _ = self._get_equal_density_pair(distance)
        return self._compute_x(low).value, self._compute_x(high).value


class UnimodalHdiMixin(EqualDensityHdiMixin):
    """The HDI of a gamma or beta kernel, which has an interior mode or decreases from zero."""

    is_unimodal = True

    @abstractmethod
    def _get_mode_coordinates(self) -> tuple[Array, Array | None]:
        """Return the mode's width in z (not finite at a bound), and a fraction or None."""

    @classmethod
    @abstractmethod
    def _from_mode_coordinates(cls, width: Array, fraction: Array) -> Self:
        """Build a distribution with the mode coordinates `width` and `fraction`."""

    def _solve_hdi_distance(self, level: float, width: Array) -> Array:
        # The guess is the normal limit for a small `width`, and the exponential for a large one.
        guess = width * np.hypot(2 * ndtri((1 - level) / 2), np.log1p(-level) * width)
        return self._solve_distance(1 - level, guess)

    @classmethod
    def _solve_scaled_distance(cls, width: Array, fraction: Array, level: float) -> Array:
        distribution = cls._from_mode_coordinates(width, fraction)
        distance: Array = distribution._solve_hdi_distance(level, width) / width
        return distance

    @ignore_float_errors
    def hdi(self, level: float) -> Region:
        width, fraction = self._get_mode_coordinates()
        width = self._mask_improper(width)
        has_mode = np.isfinite(width)
        distance = (
            width * interpolate_cached(self._solve_scaled_distance, (level,), 1, width, fraction)[0]
        )
        if (failed := np.flatnonzero(has_mode & np.isnan(distance))).size:
            distance[failed] = self.take(failed)._solve_hdi_distance(level, width[failed])
        low, high = self._get_endpoints(distance)
        if (decreasing := np.flatnonzero(~has_mode)).size:
            low[decreasing], high[decreasing] = 0, self.take(decreasing).ppf(level)
        return self._build_region(low, high, level)
