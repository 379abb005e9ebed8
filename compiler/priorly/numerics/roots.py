"""Batched root finding for increasing functions."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from priorly.numerics.arrays import Array, Index
from priorly.numerics.special import ignore_float_errors

type IncreasingFunction = Callable[[Array, Index], Array | tuple[Array, Array]]
"""Maps x and the indices of the active problems to values, or to values and derivatives."""

_MAX_FLOAT = float(np.finfo(float).max)
_MAX_ITERATIONS = 400


@ignore_float_errors
def find_root(
    f: IncreasingFunction,
    low: ArrayLike,
    high: ArrayLike,
    start: ArrayLike | None = None,
    *,
    rtol: float = 1e-14,
    atol: ArrayLike = 0.0,
    integer: bool = False,
) -> Array:
    """Find each function's zero by safeguarded Newton or secant iteration.

    There is a problem for each element of `low`, `high` and `start`, broadcast together. Bounds may
    be infinite and are never evaluated. The result is the bound if the root lies beyond it, and NaN
    where `f` is NaN. With `integer`, it is the smallest integer in [`low`, `high`] at which `f` is
    not negative.

    Newton or secant steps are taken while they shrink. Otherwise a galloping search brackets the
    root, and bisection is by magnitude, so the scale does not matter.
    """
    arguments = np.broadcast_arrays(low, high, np.nan if start is None else start, atol)
    low, high, x, atol = (np.array(part, dtype=float).ravel() for part in arguments)
    if integer:
        low, x = low - 1, np.clip(np.round(x), low, high - 1)
    growth = np.full(len(x), 2.0)
    inside = (x > low) & (x < high)
    if not inside.all():
        x = np.where(inside, x, _choose_start(low, high))
    x = np.floor(x) if integer else x
    root = np.where(high - low <= integer, high, np.nan)
    index = np.flatnonzero(high - low > integer)
    nans, infinities = np.full(len(x), np.nan), np.full(len(x), np.inf)
    state = [low, high, x, atol, growth, nans, nans, infinities, infinities]
    if len(index) < len(x):
        state = [part[index] for part in state]

    for _ in range(_MAX_ITERATIONS):
        if not len(index):
            break
        low, high, x, atol, growth, last_x, last_value, last_step, earlier_step = state
        result = f(x, index)
        has_derivative = isinstance(result, tuple)
        if isinstance(result, tuple):
            value, derivative = result
        else:
            value, derivative = result, (result - last_value) / (x - last_x)
        below = value < 0
        low, high = np.where(below, x, low), np.where(below, high, x)
        direction = np.where(below, 1.0, -1.0)
        step = np.where(
            (derivative > 0) & (derivative < np.inf), np.abs(value / derivative), np.nan
        )
        tolerance = np.maximum(rtol * np.abs(x) + atol, 5e-324)
        if integer:
            step = np.maximum(np.where(below, np.ceil(step), np.floor(step)), 1)
            done = high - low <= np.maximum(1, 4e-16 * np.abs(x))
            estimate = high
        else:
            converged = (step <= tolerance) & has_derivative
            done = converged | (value == 0) | (high - low <= 2 * tolerance)
            estimate = np.clip(x + direction * np.where(step > 0, step, 0), low, high)
            step = np.maximum(step, tolerance)
        overflowed = direction * x >= _MAX_FLOAT
        failed = np.isnan(value)
        done |= overflowed | failed
        root[index] = np.where(failed, np.nan, np.where(overflowed, direction * np.inf, estimate))
        if done.all():
            break

        accepted = (step < high - low) & (step <= earlier_step / 2)
        target = x + direction * step
        if accepted.all():
            growth = np.full(len(x), 2.0)
        else:
            stride = np.where(last_step < np.inf, last_step, np.where(x == 0, 1, np.abs(x) / 2))
            gallop = x + direction * np.maximum(stride * growth, tolerance)
            midpoint = _bisect_bracket(low, high, growth)
            must_bisect = ~(step < high - low) & (high - low < np.inf)
            fallback = np.where(
                must_bisect | (direction * (gallop - midpoint) > 0), midpoint, gallop
            )
            target = np.where(accepted, target, fallback)
            growth = np.where(accepted, 2.0, np.minimum(growth * np.sqrt(2 * growth), 1e60))
        target = np.clip(target, -_MAX_FLOAT, _MAX_FLOAT)
        if integer:
            target = np.clip(np.round(target), low + 1, high - 1)
        state = [low, high, target, atol, growth, x, value, np.abs(target - x), last_step]
        if done.any():
            keep = np.flatnonzero(~done)
            index, state = index[keep], [part[keep] for part in state]
    return root.reshape(arguments[0].shape)


def _choose_start(low: Array, high: Array) -> Array:
    above_low = low + np.maximum(np.abs(low), 1)
    below_high = high - np.maximum(np.abs(high), 1)
    one_sided = np.where(low > -np.inf, above_low, np.where(high < np.inf, below_high, 0))
    return np.where(np.isfinite(low) & np.isfinite(high), low / 2 + high / 2, one_sided)


def _bisect_bracket(low: Array, high: Array, growth: Array) -> Array:
    """Return the arithmetic mean of bounds of similar magnitude, else the geometric mean."""
    small = np.minimum(np.abs(low), np.abs(high))
    large = np.maximum(np.abs(low), np.abs(high))
    geometric = np.where(
        small > 0, np.sqrt(small) * np.sqrt(large), np.maximum(large / growth, 5e-324)
    )
    midpoint = np.where(large > 8 * small, np.copysign(geometric, low + high), low / 2 + high / 2)
    return np.where((low < 0) & (high > 0) & (large < np.inf), 0.0, midpoint)
