"""Modes and highest-probability regions from enumerated values and log probabilities."""

from typing import NamedTuple

import numpy as np

from priorly.distributions.protocol import Region
from priorly.numerics.arrays import Array
from priorly.numerics.columns import take_per_column

TIE_TOLERANCE = 1e-11
"""Log probabilities within this distance are treated as equal."""


class PmfTable(NamedTuple):
    """The sorted values, `(k, n)` or `(k, 1)`, and their log probabilities `(k, n)`."""

    values: Array
    log_probs: Array

    def mode(self) -> Array:
        """Return the most probable value in each column; NaN if there is a tie."""
        values, log_probs = np.broadcast_arrays(*self)
        is_unique = (log_probs >= log_probs.max(axis=0) - TIE_TOLERANCE).sum(axis=0) == 1
        return np.where(is_unique, take_per_column(values, log_probs.argmax(axis=0)), np.nan)

    def mask_hdi(self, level: float | Array, tolerance: float) -> tuple[Array, Array]:
        """Return a mask of the most probable values that reach the mass `level`, and their mass.

        Values whose log probabilities tie with the last one, within `tolerance`, are included.
        """
        ordered = -np.sort(-self.log_probs, axis=0)
        below_level = np.cumsum(np.exp(ordered), axis=0) < level - 1e-14
        threshold = take_per_column(ordered, np.minimum(below_level.sum(axis=0), len(ordered) - 1))
        inside = (self.log_probs >= threshold - tolerance) & (self.log_probs > -np.inf)
        return inside, np.where(inside, np.exp(self.log_probs), 0).sum(axis=0)

    def hdi(self, level: float | Array) -> Region:
        inside, mass = self.mask_hdi(level, TIE_TOLERANCE)
        bounds = find_run_bounds(inside, self.values, self.values)
        return Region(bounds, np.where(inside.any(axis=0), np.minimum(mass, 1), np.nan))


def find_run_bounds(inside: Array, starts: Array, stops: Array) -> Array:
    """Return bounds `(n, intervals, 2)` for each run of true rows in `inside`, `(k, n)`.

    A run spans from `starts` at its first row to `stops` at its last.
    """
    change = np.diff(inside.astype(np.int8), axis=0, prepend=0, append=0)
    group, first = np.nonzero(change.T == 1)
    last = np.nonzero(change.T == -1)[1] - 1
    interval = np.arange(len(group)) - np.searchsorted(group, group)
    bounds = np.full((inside.shape[1], interval.max(initial=0) + 1, 2), np.nan)
    bounds[group, interval, 0] = np.broadcast_to(starts, inside.shape)[first, group]
    bounds[group, interval, 1] = np.broadcast_to(stops, inside.shape)[last, group]
    return bounds


def drop_nested_intervals(bounds: Array) -> Array:
    """Sort the intervals `bounds`, `(n, intervals, 2)`, dropping those inside an earlier one."""
    for _ in range(2):
        order = np.lexsort((-bounds[..., 1], bounds[..., 0]), axis=1)
        bounds = np.take_along_axis(bounds, order[..., None], axis=1)
        running_max = np.fmax.accumulate(bounds[:, :-1, 1], axis=1)
        bounds[:, 1:][bounds[:, 1:, 1] <= running_max] = np.nan
    return bounds[:, : max((~np.isnan(bounds[..., 0])).sum(axis=1).max(initial=0), 1)]
