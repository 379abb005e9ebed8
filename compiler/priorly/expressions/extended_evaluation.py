"""Expression operators on `ExtendedFloat` values, which stay accurate in the far tails."""

from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np

from priorly.numerics.extended_float import ExtendedFloat

_HALF = ExtendedFloat(0.5)


def _snap_to_zero(
    result: ExtendedFloat, left: ExtendedFloat, right: ExtendedFloat
) -> ExtendedFloat:
    """Replace pure rounding error by 0, so that 0.3 - (0.1 + 0.2) is exactly 0."""
    is_roundoff = (np.abs(result.value) < 4e-16 * np.abs(left.value)) & (np.abs(result.value) < 0.5)
    if left.plain and right.plain and is_roundoff.any():
        return ExtendedFloat.where(is_roundoff, ExtendedFloat(0.0), result)
    return result


OPERATIONS: Mapping[str, Callable[..., ExtendedFloat]] = {
    "+": lambda a, b: _snap_to_zero(a + b, a, b),
    "-": lambda a, b: _snap_to_zero(a - b, a, b),
    "*": ExtendedFloat.__mul__,
    "/": ExtendedFloat.__truediv__,
    "**": ExtendedFloat.__pow__,
    "neg": ExtendedFloat.__neg__,
    "abs": ExtendedFloat.__abs__,
    "exp": ExtendedFloat.exp,
    "log": ExtendedFloat.ln,
    "logit": ExtendedFloat.logit,
    "sqrt": lambda a: a**_HALF,
    "min": lambda *args: reduce(ExtendedFloat.minimum, args),
    "max": lambda *args: reduce(ExtendedFloat.maximum, args),
}
