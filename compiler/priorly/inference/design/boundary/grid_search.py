"""Find the crossings of a possibly non-monotone comparison by adaptive grid search."""

import numpy as np

from priorly.expressions.nodes import Node
from priorly.inference.design.boundary.slices import Crossings, Slices
from priorly.inference.design.boundary.thresholds import find_bracketed_thresholds
from priorly.inference.design.study import ExactLimitError
from priorly.numerics.arrays import Array, Index
from priorly.numerics.columns import expand_run_lengths
from priorly.numerics.special import ignore_float_errors

_MAX_EXHAUSTIVE, _MAX_EXHAUSTIVE_WITH_ROWS = 2000, 12
"""Slices of up to this many integers, times `resolution`, are evaluated at every integer."""
_MAX_SLICE_POINTS, _MAX_TOTAL_POINTS = 30_000, 1_500_000
_OUTER_OFFSETS = np.array([[-0.75], [-0.25], [1.25], [1.75]])
"""In range lengths. They track a crossing out of the range, so adjacent slices stay similar."""


@ignore_float_errors
def scan_crossings(slices: Slices, comparison: Node) -> Crossings:
    """Refine the grid around near-zero minima of |margin|, then solve each sign change."""
    positions, slice_index = _build_initial_grid(slices)
    holds, margin = slices.evaluate_comparison(comparison, positions, slice_index)
    while True:
        minima, clearance = _find_local_minima(positions, slice_index, holds, margin)
        # Two crossings may lie next to a local minimum of |margin| that is near 0.
        near = minima[clearance < 0.75 * np.abs(margin[minima])]
        cell = np.union1d(near - 1, near)
        min_width = 1 if slices.scale.is_integer else 1e-6 * slices.extent.sd[slice_index[cell]]
        min_width = np.maximum(min_width, 1e-15 * np.abs(positions[cell]))
        cell = cell[positions[cell + 1] - positions[cell] > min_width]
        if not len(cell):
            break
        midpoints = (positions[cell] + positions[cell + 1]) / 2
        midpoints = np.floor(midpoints) if slices.scale.is_integer else midpoints
        new_holds, new_margin = slices.evaluate_comparison(comparison, midpoints, slice_index[cell])
        positions = np.insert(positions, cell + 1, midpoints)
        slice_index = np.insert(slice_index, cell + 1, slice_index[cell])
        holds = np.insert(holds, cell + 1, new_holds)
        margin = np.insert(margin, cell + 1, new_margin)

    is_slice_start = np.r_[True, slice_index[1:] != slice_index[:-1]]
    changes = holds != np.where(is_slice_start, False, np.roll(holds, 1))
    roots, end = np.full(len(positions), -np.inf), np.flatnonzero(changes & ~is_slice_start)
    fraction = np.nan_to_num(margin[end - 1] / (margin[end - 1] - margin[end]), nan=0.5).clip(0, 1)
    cells = slices.take(slice_index[end]).with_support(positions[end - 1], positions[end])
    guess = positions[end - 1] + fraction * (positions[end] - positions[end - 1])
    roots[end] = find_bracketed_thresholds(cells, comparison, np.where(holds[end], 1, -1), guess)

    crossing_counts = np.bincount(slice_index[changes], minlength=len(slices))
    crossing_slice, order = expand_run_lengths(crossing_counts)
    crossings = np.full((order.max(initial=0) + 1, len(slices)), np.inf)
    crossings[order, crossing_slice] = roots[changes]
    is_slice_end = np.roll(is_slice_start, -1)
    min_clearance = np.fmin(np.abs(margin[is_slice_start]), np.abs(margin[is_slice_end]))
    np.fmin.at(min_clearance, slice_index[minima], clearance)
    return Crossings(crossings, min_clearance)


def _build_initial_grid(slices: Slices) -> tuple[Array, Index]:
    """Return the sorted grid positions and the slice index of each."""
    extent, is_integer = slices.extent, slices.scale.is_integer
    length = extent.high - extent.low
    interval_counts = np.minimum(np.ceil(slices.resolution * length / extent.sd), _MAX_SLICE_POINTS)
    if is_integer:
        max_length = _MAX_EXHAUSTIVE_WITH_ROWS if slices.fixed_statistics else _MAX_EXHAUSTIVE
        is_exhaustive = length <= slices.resolution * max_length
        interval_counts = np.where(is_exhaustive, length, np.minimum(interval_counts, length))
    if interval_counts.sum() > _MAX_TOTAL_POINTS:
        raise ExactLimitError
    slice_index, rank = expand_run_lengths(interval_counts.astype(int) + 1)
    positions = extent.low[slice_index] + rank * (length / interval_counts.clip(1))[slice_index]
    if is_integer and slices.fixed_statistics:
        outer = extent.clip_to_support(extent.low + _OUTER_OFFSETS * length)
        # A neighbor of each bound reveals a local minimum in the outermost intervals.
        above_low = np.fmax(extent.support_low + 1, outer[0])
        below_high = np.fmin(extent.support_high - 1, outer[-1])
        extra = np.vstack([outer, above_low, below_high])
        positions = np.r_[positions, extra.ravel()]
        slice_index = np.r_[slice_index, np.tile(np.arange(len(slices)), len(extra))]
        slice_index, positions = np.unique([slice_index, positions.round()], axis=1)
    return positions.round() if is_integer else positions, slice_index.astype(int)


def _find_local_minima(
    positions: Array, slice_index: Index, holds: Array, margin: Array
) -> tuple[Index, Array]:
    """Return the local minima of |`margin`|, and an estimated lower bound near each."""
    is_same_side = (slice_index[1:] == slice_index[:-1]) & (holds[1:] == holds[:-1])
    increments = np.diff(np.abs(margin))
    is_minimum = (increments[:-1] <= 0) & (increments[1:] > 0)
    minima = np.flatnonzero(is_same_side[:-1] & is_same_side[1:] & is_minimum) + 1
    left_width = positions[minima] - positions[minima - 1]
    right_width = positions[minima + 1] - positions[minima]
    slope_change = increments[minima] / right_width - increments[minima - 1] / left_width
    return minima, np.abs(margin[minima]) - slope_change * np.maximum(left_width, right_width) / 2
