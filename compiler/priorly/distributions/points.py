"""Conversions and clipping of evaluation points: floats or `ExtendedFloat`s."""

import numpy as np
from numpy.typing import ArrayLike

from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat

type Points = ArrayLike | ExtendedFloat
"""Evaluation points. An `ExtendedFloat` keeps precision near 0, 1 and infinity."""


def as_extended(x: Points) -> ExtendedFloat:
    return x if isinstance(x, ExtendedFloat) else ExtendedFloat(x)


def plain(x: Points) -> Array:
    """Return `x` rounded to float64."""
    return x.value if isinstance(x, ExtendedFloat) else np.asarray(x, dtype=float)


def clip_nonnegative(x: Points) -> tuple[ExtendedFloat, Array | None]:
    """Return `x` with negative values set to 0, and their mask (None if there are none)."""
    x = as_extended(x)
    if not np.signbit(x.value).any():
        return x, None
    negative = x.sign < 0
    return ExtendedFloat.where(np.signbit(x.value), ExtendedFloat(0.0), x), negative


def clip_unit_interval(x: Points) -> tuple[ExtendedFloat, Array | None]:
    """Return `x` clipped to [0, 1], and the mask of clipped values (None if there are none)."""
    x, negative = clip_nonnegative(x)
    above = x.is_above_one
    if not above.any():
        return x, negative
    clipped = above if negative is None else above | negative
    return ExtendedFloat.where(above, ExtendedFloat(1.0), x), clipped


def impossible(log: Array, outside: Array | None) -> Array:
    """Return the log density `log` with -inf where the mask `outside` is true."""
    return log if outside is None else np.where(outside, -np.inf, log)


def replace_nan(log: Array) -> Array:
    """Return the log density `log` with -inf for NaN."""
    return np.where(np.isnan(log), -np.inf, log)


def broadcast_flat(x: Points, shape: tuple[int, ...]) -> ExtendedFloat:
    """Broadcast `x` to `shape` and flatten it."""
    return as_extended(x).broadcast_to(shape).map(np.ravel)
