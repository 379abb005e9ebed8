"""Lazily tabulated posteriors whose moments are computed without their density."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.base import Distribution, Points, Region
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat


@dataclass(frozen=True, eq=False)
class LazyMarginal(Distribution):
    """The groups `index` of a continuous distribution that is tabulated on first use."""

    tabulate: Callable[[Index], Distribution]
    get_moments: Callable[[], tuple[Array, Array]]
    """The mean and standard deviation of every group."""
    bounds: tuple[float, float]
    index: Index

    method = "quadrature"

    @property
    def size(self) -> int:
        return len(self.index)

    def take(self, index: Index) -> Self:
        return self if self.size == 1 else replace(self, index=self.index[index])

    @cached_property
    def _table(self) -> Distribution:
        return self.tabulate(self.index)

    def _broadcast_to_groups(self, values: Array) -> Array:
        """Broadcast the result of a single-group table to `size` groups."""
        if values.shape[-1:] == (self.size,):
            return values
        return values + np.zeros(self.size)

    def support(self) -> tuple[Array, Array]:
        return np.full(self.size, self.bounds[0]), np.full(self.size, self.bounds[1])

    def mean(self) -> Array:
        return self.get_moments()[0][self.index]

    def sd(self) -> Array:
        return self.get_moments()[1][self.index]

    def logpdf(self, x: Points) -> Array:
        return self._broadcast_to_groups(self._table.logpdf(x))

    def logcdf(self, x: Points) -> Array:
        return self._broadcast_to_groups(self._table.logcdf(x))

    def logsf(self, x: Points) -> Array:
        return self._broadcast_to_groups(self._table.logsf(x))

    def log_interval_mass(self, low: Points, high: Points) -> Array:
        return self._broadcast_to_groups(self._table.log_interval_mass(low, high))

    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        return self._table.quantile(q, upper).map(self._broadcast_to_groups)

    def mode(self) -> Array:
        return self._broadcast_to_groups(self._table.mode())

    def hdi(self, level: float) -> Region:
        bounds, mass = self._table.hdi(level)
        return Region(bounds + np.zeros((self.size, 1, 1)), self._broadcast_to_groups(mass))

    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        return self._table.from_unconstrained(self._broadcast_to_groups(np.asarray(z, dtype=float)))

    def to_unconstrained(self, x: Points) -> Array:
        return self._broadcast_to_groups(self._table.to_unconstrained(x))

    def get_breakpoints(self) -> Array:
        return self._broadcast_to_groups(self._table.get_breakpoints())


def mask_divergent_moments(
    mean: Array, sd: Array, finite_count: Array | int, bounds: tuple[float, float]
) -> tuple[Array, Array]:
    """Set the moments above order `finite_count` to ±inf, or NaN if both tails are infinite."""
    low, high = bounds
    divergent_mean = np.nan if np.isinf(low) and np.isinf(high) else np.inf
    mean = np.where(np.less(finite_count, 1), divergent_mean if np.isinf(high) else -np.inf, mean)
    return mean, np.where(np.isnan(mean), np.nan, np.where(np.less(finite_count, 2), np.inf, sd))
