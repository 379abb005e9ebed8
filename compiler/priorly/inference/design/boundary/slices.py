"""Slices of the sample space: one group's statistic varies and the others are fixed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from priorly.expressions.nodes import Node
from priorly.inference.design.boundary.ranges import StatisticRange, StatisticScale
from priorly.inference.design.study import QUERY_CHUNK_SIZE, Study
from priorly.numerics.arrays import Array, Index, iter_chunks


class Crossings(NamedTuple):
    """The positions at which a comparison changes value on each slice."""

    positions: Array
    """Increasing, `(k, slices)`. The comparison is false up to the first, and flips above each.

    Between two counts, the fractional part locates the margin's root, which is smooth across
    slices.
    """
    clearance: Array
    """The minimum of |margin| away from crossings: at its local minima and at the bounds."""


@dataclass(frozen=True)
class Slices:
    """Slices of equal size are contiguous, and sorted by the other group's statistic."""

    study: Study
    group: int
    scale: StatisticScale
    extent: StatisticRange
    sizes: Mapping[int, Array]
    fixed_statistics: Mapping[int, Array]
    """The other group's statistic, if there is one."""
    row_sd: Array
    """The standard deviation of that statistic."""
    resolution: int
    """Grid points per standard deviation."""

    def __len__(self) -> int:
        return len(self.extent.low)

    def take(self, index: Index) -> Slices:
        return replace(
            self,
            extent=self.extent.take(index),
            sizes={group: size[index] for group, size in self.sizes.items()},
            fixed_statistics={group: x[index] for group, x in self.fixed_statistics.items()},
            row_sd=self.row_sd[index],
        )

    def with_support(self, low: Array, high: Array) -> Slices:
        return replace(self, extent=self.extent._replace(support_low=low, support_high=high))

    def is_proper(self, position: Array) -> Array:
        return self.study.compute_posteriors({self.group: position}, self.sizes)[self.group].proper

    def evaluate_comparison(
        self, comparison: Node, position: Array, slice_index: Index
    ) -> tuple[Array, Array]:
        """Apply `Study.evaluate_comparison` at one `position` on each slice in `slice_index`."""
        holds, margin = np.empty(len(slice_index), bool), np.empty(len(slice_index))
        for chunk in iter_chunks(len(slice_index), QUERY_CHUNK_SIZE):
            subset = self.take(slice_index[chunk])
            statistic = self.scale.to_statistic(position[chunk])
            statistics = {**subset.fixed_statistics, self.group: statistic}
            posteriors = self.study.compute_posteriors(statistics, subset.sizes)
            holds[chunk], margin[chunk] = self.study.evaluate_comparison(comparison, posteriors)
        return holds, margin


def concatenate_crossings(old: Array, new: Array) -> Array:
    """Concatenate crossing positions along the slice axis, padding with inf."""
    combined = np.full((max(len(old), len(new)), old.shape[1] + new.shape[1]), np.inf)
    combined[: len(old), : old.shape[1]], combined[: len(new), old.shape[1] :] = old, new
    return combined


def clip_crossing(count: Array, crossing: Array) -> Array:
    """Clip `crossing` to [`count`, `count` + 1)."""
    return np.fmax(count, np.minimum(crossing, np.nextafter(count + 1, count)))
