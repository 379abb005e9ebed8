"""Sample size search: a geometric grid, bisected wherever power may cross the target."""

from collections.abc import Callable
from functools import partial

import numpy as np

from priorly.inference.design.boundary.crossings import estimate_interpolation_error
from priorly.inference.design.sample_size.power import PowerFunction, PowerValues
from priorly.inference.design.study import PowerTarget
from priorly.numerics.arrays import Array, Index
from priorly.numerics.special import ignore_float_errors

TIE_TOLERANCE = 1e-12
EXHAUSTIVE_SIZE_COUNT = 1000
"""If evaluation is vectorized, this many of the smallest sizes are all evaluated."""
_GRID_RATIO, _FINE_GRID_RATIO, _MAX_PROBABILITY_CHANGE = 1.6, 1.15, 0.03
"""The fine ratio applies where a probability changes by more than the maximum."""
_ROUNDING_ERROR = 0.3
"""Divided by the size, it bounds the change in power from one more observation in one group."""


def search_sample_size(
    power_function: PowerFunction,
    candidates: Array,
    kinks: Array,
    is_rounded: bool,
    progress: Callable[[float], None],
) -> tuple[Array, Array]:
    """Return the evaluated sizes, which include `kinks`, and their verdict probabilities.

    `is_rounded` says that the allocation ratio rounds the larger groups' sizes up.
    """
    target = power_function.target
    assert target is not None
    size_grid = _GRID_RATIO ** np.arange(np.log(candidates[-1]) / np.log(_GRID_RATIO))
    exhaustive = np.arange(EXHAUSTIVE_SIZE_COUNT if power_function.is_vectorized else 1)
    grid_index = np.searchsorted(candidates, np.r_[size_grid, kinks])
    pending = np.unique(np.r_[exhaustive, grid_index, len(candidates)].clip(0, len(candidates) - 1))
    results: list[PowerValues] = []
    evaluated, completed = np.zeros(0, int), 0.0
    while len(pending):
        # The iteration count is unknown, so each reports a quarter of the remaining progress.
        weight = (1 - completed) / 4
        report = partial(_report_progress, progress, completed, weight)
        results.append(power_function.evaluate_sizes(candidates[pending], report))
        completed += weight
        evaluated = np.r_[evaluated, pending]
        index, order = np.unique(evaluated, return_index=True)
        power = PowerValues(*(np.hstack(part)[..., order] for part in zip(*results, strict=True)))
        unresolved = _find_unresolved_intervals(candidates[index], power, target, is_rounded)
        pending = np.setdiff1d((index[unresolved] + index[unresolved + 1]) // 2, evaluated)
    return candidates[index], power.verdicts


@ignore_float_errors
def _find_unresolved_intervals(
    sizes: Array, power: PowerValues, target: PowerTarget, is_rounded: bool
) -> Index:
    """Return the indices of the intervals between `sizes` that need bisection."""
    excess, widths = power.verdicts[target.verdict] - target.probability, np.diff(np.log(sizes))
    oscillations = power.oscillations
    bounds = [(*o.deviation_bounds, o.amplitude) if o else (0, 0, 0) for o in oscillations]
    lower, higher, amplitude = np.transpose(bounds)
    low, high = excess - lower, excess + higher
    comparison_variation = np.abs(np.diff(power.comparisons)).sum(axis=0)
    variation = np.fmax(comparison_variation, np.abs(np.diff(power.verdicts)).sum(axis=0) / 2)
    # One comparison may start to hold and another cancel it within a single interval.
    allowance = (variation - np.abs(np.diff(excess))) / 2
    allowance += _bound_overshoot((low + high) / 2, widths) + _ROUNDING_ERROR / sizes[:-1]
    # The shape of the oscillation changes with the size.
    shape_change = 2 * widths * np.maximum(amplitude[1:], amplitude[:-1])
    unresolved = _compute_band_distance(low, high) <= allowance + shape_change
    # Only the first sufficient size and the last insufficient size matter.
    first = np.flatnonzero(excess >= -TIE_TOLERANCE).min(initial=len(excess))
    unresolved[first : np.flatnonzero(excess < -TIE_TOLERANCE).max(initial=0)] = False
    is_fine = widths <= np.log(_FINE_GRID_RATIO)
    clearance = _compute_band_distance(excess, excess) - allowance
    for i in np.flatnonzero(unresolved & is_fine & (clearance > 0) & (np.diff(sizes) > 1)):
        if oscillations[i] and oscillations[i + 1]:
            rounding_step = 1 / sizes[i] if is_rounded else 0
            max_change = oscillations[i].bound_change(oscillations[i + 1], widths[i], rounding_step)
            unresolved[i] = max_change >= clearance[i]
    return np.flatnonzero(unresolved | (variation > _MAX_PROBABILITY_CHANGE) & ~is_fine)


def _compute_band_distance(low: Array, high: Array) -> Array:
    """Return each interval's distance from 0 to [`low`, `high`]; negative if it contains 0."""
    return np.maximum(np.minimum(low[1:], low[:-1]), -np.maximum(high[1:], high[:-1]))


def _bound_overshoot(power: Array, widths: Array) -> Array:
    """Bound how far power exceeds both endpoint values of an interval next to an extremum."""
    is_extremum = np.r_[True, np.diff(np.diff(power) > 0), True][: len(power)]
    overshoot = np.nan_to_num(2 * estimate_interpolation_error(power, widths))
    return np.where(is_extremum[1:] | is_extremum[:-1], overshoot, 0)


def _report_progress(
    progress: Callable[[float], None], completed: float, weight: float, fraction: float
) -> None:
    progress(completed + weight * fraction)
