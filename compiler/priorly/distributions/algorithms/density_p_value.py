"""The density-ordered p-value, for distributions with any number of modes."""

from typing import Protocol, runtime_checkable

import numpy as np

from priorly.distributions.algorithms.discrete_hdi import TIE_TOLERANCE
from priorly.distributions.protocol import DistributionLike
from priorly.numerics.arrays import Array, Index
from priorly.numerics.optimize import narrow_bracket
from priorly.numerics.roots import find_root
from priorly.numerics.special import ignore_float_errors


@runtime_checkable
class _HasClosedFormMode(Protocol):
    def get_any_mode(self) -> Array:
        """Return a most probable integer, even where it is not unique."""


@ignore_float_errors
def log_density_p_value(distribution: DistributionLike, x: Array) -> Array:
    """Return log P(density(X) <= density(x)), for one `x` per group. Ties are included."""
    log_observed = distribution.logpdf(x)
    is_finite = np.isfinite(log_observed)
    tolerance = TIE_TOLERANCE * np.maximum(1, np.abs(log_observed))
    threshold = log_observed + np.where(is_finite, tolerance, 0)
    if (
        isinstance(distribution, _HasClosedFormMode)
        and distribution.is_unimodal
        and is_finite.all()
    ):
        mode = np.broadcast_to(distribution.get_any_mode(), x.shape)
        return _log_unimodal_p_value(distribution, x, mode, threshold)
    knots = _build_knots(distribution, x)
    excess = _log_density(distribution, knots) - threshold
    _refine_extrema(distribution, knots, excess, threshold)
    denser = excess > 0

    # Each pair of knots on opposite sides of the threshold brackets one crossing.
    group, cell = np.nonzero((denser[1:] != denser[:-1]).T)
    sign = np.where(denser[cell, group], -1.0, 1.0)

    def compute_residual(points: Array, index: Index) -> Array:
        log_density = distribution.take(group[index]).logpdf(points)
        return sign[index] * (log_density - threshold[group[index]])

    low, high = knots[cell, group], knots[cell + 1, group]
    crossings = np.empty(knots.shape)
    if distribution.discrete:
        crossings[cell, group] = find_root(compute_residual, low + 1, high, integer=True) - 1
    else:
        crossings[cell, group] = find_root(compute_residual, low, high, rtol=1e-13)
    crossings[-1] = np.inf

    change = np.diff((~denser).astype(np.int8), axis=0, prepend=0, append=0).T
    group, first = np.nonzero(change == 1)
    start = np.where(first == 0, -np.inf, crossings[first - 1, group])
    stop = crossings[np.nonzero(change == -1)[1] - 1, group]
    total = np.full(len(x), -np.inf)
    np.logaddexp.at(total, group, _log_mass(distribution, group, start, stop))
    return total


def _log_unimodal_p_value(
    distribution: DistributionLike, x: Array, mode: Array, threshold: Array
) -> Array:
    """Sum both tails outside the denser values: one interval, from `x` to across the mode."""
    total, excess = np.zeros(len(x)), distribution.logpdf(mode) - threshold
    if not len(group := np.flatnonzero(excess > 0)):
        return total
    distribution, mode_excess = distribution.take(group), excess[group]
    x, mode, threshold = x[group], mode[group], threshold[group]
    low, high = distribution.support()

    def find_crossing(side: Array, bound: Array) -> Array:
        def compute_residual(steps: Array, index: Index) -> Array:
            k = mode[index] + side[index] * steps
            excess, peak = distribution.take(index).logpdf(k) - threshold[index], mode_excess[index]
            # The square root of the log-density drop is nearly linear, so secants converge fast.
            divisor = np.sqrt(np.maximum(peak - excess, 0)) + np.sqrt(peak)
            return np.where(excess == -np.inf, np.inf, -excess / divisor)

        max_steps = np.abs(bound - mode) + 1
        return mode + side * find_root(compute_residual, 1, max_steps, abs(x - mode), integer=True)

    side = np.sign(x - mode)
    same_side, opposite_side = x.copy(), find_crossing(-side, np.where(side > 0, low, high))
    # On a plateau, values nearer to the mode may tie with `x`.
    if (tied := distribution.logpdf(x - side) <= threshold).any():
        same_side = np.where(tied, find_crossing(side, x), x)
    left, right = np.minimum(same_side, opposite_side), np.maximum(same_side, opposite_side)
    total[group] = np.logaddexp(distribution.logcdf(left), distribution.logsf(right - 1))
    return total


def _build_knots(distribution: DistributionLike, x: Array) -> Array:
    """Return sorted knots `(k, n)` over the support, with a nearly monotone density between."""
    low, high = distribution.support()
    rows = [x, low, high]
    for _, component in distribution.get_components():
        z = component.get_breakpoints()
        rows.extend(z if component.discrete else component.from_unconstrained(z)[0].value)
        if isinstance(component, _HasClosedFormMode):
            rows.append(component.get_any_mode())
    knots = np.sort(np.clip(np.array(np.broadcast_arrays(*rows)), low, high), axis=0)
    knots[1:] = np.where(knots[1:] > knots[:-1], knots[1:], high)
    return np.sort(knots, axis=0)


def _log_density(distribution: DistributionLike, points: Array) -> Array:
    finite = np.isfinite(points)
    return np.where(finite, distribution.logpdf(np.where(finite, points, 0)), -np.inf)


def _refine_extrema(
    distribution: DistributionLike, knots: Array, excess: Array, threshold: Array
) -> None:
    """Move knots in place toward the local extrema that cross `threshold`, updating `excess`."""
    before, current, after = excess[:-2], excess[1:-1], excess[2:]
    is_maximum = (current > before) & (current >= after) & (current <= 0)
    is_minimum = (current < before) & (current <= after) & (current > 0)
    is_strict = np.fmax(abs(current - before), abs(current - after)) > TIE_TOLERANCE
    row, group = np.nonzero((is_maximum | is_minimum) & is_strict)
    if not len(row):
        return
    sign = np.where(is_maximum[row, group], 1.0, -1.0)

    def compute_excess(x: Array, index: Index) -> Array:
        log_density = distribution.take(group[index]).logpdf(x)
        return sign[index] * (log_density - threshold[group[index]])

    rows = row + np.arange(3)[:, None]
    rows = np.where(np.isfinite(knots[rows, group]), rows, row + 1)
    points, values = knots[rows, group], sign * excess[rows, group]
    points, values, _ = narrow_bracket(
        compute_excess, points, values, TIE_TOLERANCE, target=0, integer=distribution.discrete
    )
    crosses = values[1] > 0
    moved = row[crosses] + 1, group[crosses]
    knots[moved], excess[moved] = points[1, crosses], (sign * values[1])[crosses]


def _log_mass(distribution: DistributionLike, group: Index, start: Array, stop: Array) -> Array:
    mass = np.zeros(len(group))
    is_lower_tail, is_upper_tail = start == -np.inf, stop == np.inf
    if len(index := np.flatnonzero(is_lower_tail & ~is_upper_tail)):
        mass[index] = distribution.take(group[index]).logcdf(stop[index])
    if len(index := np.flatnonzero(is_upper_tail & ~is_lower_tail)):
        mass[index] = distribution.take(group[index]).logsf(start[index])
    if len(index := np.flatnonzero(~is_lower_tail & ~is_upper_tail)):
        mass[index] = distribution.take(group[index]).log_interval_mass(start[index], stop[index])
    return mass
