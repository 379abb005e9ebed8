"""Find where one comparison changes value on each of many slices.

Integer statistics can give thousands of slices. Their crossings lie on a smooth curve, so a few
slices (knots) are solved. On the others the comparison is evaluated only where the interpolated
crossing is within its error estimate of an integer.
"""

import numpy as np

from priorly.expressions.nodes import Node
from priorly.inference.design.boundary.grid_search import scan_crossings
from priorly.inference.design.boundary.monotonicity import infer_monotonicity
from priorly.inference.design.boundary.slices import (
    Crossings,
    Slices,
    clip_crossing,
    concatenate_crossings,
)
from priorly.inference.design.boundary.thresholds import find_thresholds
from priorly.numerics.arrays import Array, Index
from priorly.numerics.special import ignore_float_errors

_MAX_IMPROPER_COUNTS = 4
_MAX_INTERPOLATION_ERROR = 0.45
_MIN_SMOOTH_SD = 3
"""Below this standard deviation, in counts, the crossings are not smooth in the row."""
_KNOT_SPACING = 0.937
"""Not 1, because evenly spaced knots could alias a periodic pattern in the counts."""
_QUARTERS = np.array([[0.25], [0.5], [0.75]])


@ignore_float_errors
def find_crossings(slices: Slices, comparison: Node, guess: Array | None = None) -> Array:
    """Return the crossings of `comparison`, in the format of `Crossings.positions`."""
    is_size_start = np.r_[True, np.diff(list(slices.sizes.values())).any(axis=0)]
    if slices.study.comparisons[comparison].isdisjoint(slices.fixed_statistics):
        by_size = _solve_crossings(slices.take(np.flatnonzero(is_size_start)), comparison)
        return by_size.positions[:, is_size_start.cumsum() - 1]
    if not slices.scale.is_integer:
        return _solve_crossings(slices, comparison, guess).positions
    (rows,), knots = slices.fixed_statistics.values(), _select_initial_knots(slices, is_size_start)
    crossings = _solve_crossings(slices.take(knots), comparison)
    while True:
        # NaN widths separate the curves of different sizes.
        widths = np.where(is_size_start[knots[1:]], np.nan, np.diff(rows[knots]))
        error = _estimate_crossing_error(crossings, widths, slices.extent.sd[knots[1:]])
        unresolved = np.flatnonzero(~(error < _MAX_INTERPOLATION_ERROR) & (np.diff(knots) > 1))
        if not len(unresolved):
            return _fill_crossings(slices, comparison, knots, crossings.positions, error)
        quarters = np.ceil(knots[unresolved] + _QUARTERS * np.diff(knots)[unresolved])
        new_knots = np.setdiff1d(quarters.astype(int), knots)
        guess = _interpolate_crossings(rows, knots, crossings.positions, new_knots)
        added = _solve_crossings(slices.take(new_knots), comparison, guess)
        knots, order = np.unique(np.r_[knots, new_knots], return_index=True)
        positions = concatenate_crossings(crossings.positions, added.positions)
        clearance = np.r_[crossings.clearance, added.clearance]
        crossings = Crossings(positions[:, order], clearance[order])


def _select_initial_knots(slices: Slices, is_size_start: Array) -> Index:
    """Return the slices to solve first. `is_size_start` marks the first slice of each size."""
    ((other, rows),) = slices.fixed_statistics.items()
    if not slices.study.initial_distributions[other].proper.all():
        posteriors = slices.study.compute_posteriors(slices.fixed_statistics, slices.sizes)
        proper = posteriors[other].proper
        is_size_start = is_size_start | (proper != np.roll(proper, 1))
    steps = np.diff(rows * slices.resolution // (_KNOT_SPACING * slices.row_sd), prepend=-1) != 0
    is_size_end = np.roll(is_size_start, -1)
    return np.flatnonzero(steps | is_size_start | is_size_end | (slices.row_sd < _MIN_SMOOTH_SD))


def estimate_interpolation_error(values: Array, widths: Array) -> Array:
    """Estimate the error of linear interpolation in each interval from second differences.

    The last axis of `values` runs over points. NaN where too few of them are finite.
    """
    curvature = np.abs(np.diff(np.diff(values) / widths)) / (widths[1:] + widths[:-1])
    padding = np.full((*values.shape[:-1], 1), np.nan)
    curvature = np.where(np.isfinite(curvature), curvature, np.nan)
    curvature = np.concatenate([padding, curvature, padding], axis=-1)
    larger = np.fmax(curvature[..., 1:], curvature[..., :-1])[..., : len(widths)]
    errors: Array = larger * widths**2 / 4
    return errors


def _estimate_crossing_error(crossings: Crossings, widths: Array, sd: Array) -> Array:
    """Bound, in counts, the error of interpolating crossings between adjacent knots."""
    positions, clearance = crossings
    # A crossing's fractional part is itself linearly interpolated between two counts.
    separation = np.fmin.reduce(np.diff(positions, axis=0), axis=0, initial=np.inf)
    fraction_error = 0.5 / np.fmin(sd, np.fmin(separation[1:], separation[:-1]))
    absent = np.isinf(positions[:, 1:]) & (positions[:, 1:] == positions[:, :-1])
    error = 10 * estimate_interpolation_error(positions, widths) + fraction_error
    clearance_error = np.fmax(10 * estimate_interpolation_error(clearance, widths), 0)
    may_cross = np.minimum(clearance[1:], clearance[:-1]) < clearance_error
    return np.where(may_cross, np.inf, np.where(absent, 0, error).max(axis=0))


def _interpolate_crossings(rows: Array, knots: Index, positions: Array, index: Index) -> Array:
    """Interpolate the crossings at `knots` linearly to the slices at `index`."""
    left = np.searchsorted(knots, index) - 1
    fraction = (rows[index] - rows[knots[left]]) / np.diff(rows[knots])[left]
    interpolated: Array = (1 - fraction) * positions[:, left] + fraction * positions[:, left + 1]
    return interpolated


def _fill_crossings(
    slices: Slices, comparison: Node, knots: Index, knot_positions: Array, error_estimate: Array
) -> Array:
    """Interpolate between `knots`, and evaluate `comparison` at ambiguous integers."""
    (rows,) = slices.fixed_statistics.values()
    non_knots = np.setdiff1d(np.arange(len(slices)), knots)
    interpolated = _interpolate_crossings(rows, knots, knot_positions, non_knots)
    positions = np.empty((len(knot_positions), len(slices)))
    positions[:, knots], positions[:, non_knots] = knot_positions, interpolated
    error = error_estimate[np.searchsorted(knots, non_knots) - 1]
    order, column = np.nonzero(np.abs(interpolated - interpolated.round()) < error)
    ambiguous, index = interpolated[order, column], non_knots[column]
    probe = slices.extent.take(index).clip_to_support(ambiguous.round())
    crossed = slices.evaluate_comparison(comparison, probe, index)[0] == (order % 2 == 0)
    distance = np.abs(ambiguous - probe)
    crossing = np.where(crossed, probe - distance, probe + distance)
    positions[order, index] = clip_crossing(np.where(crossed, probe - 1, probe), crossing)
    return positions


def _solve_crossings(slices: Slices, comparison: Node, guess: Array | None = None) -> Crossings:
    """Solve each slice: by root finding if `comparison` is monotone, else by grid search."""
    monotonicity = infer_monotonicity(slices.study, slices.group, comparison)
    if monotonicity is None:
        return scan_crossings(slices, comparison)
    # No comparison holds where the posterior is improper, as Haldane's is at the bounds.
    slices, low, high = _trim_improper_bounds(slices)
    if monotonicity == 0:
        center = slices.extent.clip_to_support(slices.extent.center)
        holds, _ = slices.evaluate_comparison(comparison, center, np.arange(len(slices)))
        threshold = np.where(holds, -np.inf, np.inf)
    else:
        initial = None if guess is None else guess[1 if monotonicity < 0 else 0]
        threshold = find_thresholds(slices, comparison, monotonicity, initial)
    threshold = threshold.clip(low, high)
    positions = np.stack([low, threshold] if monotonicity < 0 else [threshold, high])
    clearance = np.full(len(slices), np.inf)
    if None in (infer_monotonicity(slices.study, g, comparison) for g in slices.fixed_statistics):
        # Between two slices without a crossing, one may enter at a bound and leave again.
        bounds = slices.extent.clip_to_support(np.array([slices.extent.low, slices.extent.high]))
        index = np.tile(np.arange(len(slices)), 2)
        _, margin = slices.evaluate_comparison(comparison, bounds.ravel(), index)
        clearance = np.abs(margin).reshape(bounds.shape).min(axis=0)
    return Crossings(positions, clearance)


def _trim_improper_bounds(slices: Slices) -> tuple[Slices, Array, Array]:
    """Return `slices` without improper posteriors at the bounds, and crossings excluding those."""
    extent = slices.extent
    first, last = extent.support_low, extent.support_high
    initial = slices.study.initial_distributions[slices.group]
    if slices.scale.is_integer and not initial.proper.all():
        for _ in range(_MAX_IMPROPER_COUNTS):
            first = first + ((first < last) & ~slices.is_proper(first))
            last = last - ((first < last) & ~slices.is_proper(np.minimum(last, 2.0**52)))
    low = np.where(first > extent.support_low, first - 0.5, -np.inf)
    high = np.where(last < extent.support_high, last + 0.5, np.inf)
    return slices.with_support(first, last), low, high
