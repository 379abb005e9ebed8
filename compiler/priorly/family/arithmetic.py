"""Division without floating-point warnings, for groups with no data."""

import numpy as np
from numpy.typing import ArrayLike

from priorly.numerics.arrays import Array


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Array:
    """Return `numerator / denominator`: NaN for 0 / 0 (null in a result), infinite for 1 / 0."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.asarray(np.divide(np.asarray(numerator), np.asarray(denominator)))


def shares(old: Array, new: Array) -> tuple[Array, Array]:
    """Normalize the weights `old` and `new` to sum to 1. Where both are 0, return (1, 0)."""
    total = old + new
    return np.where(new > 0, ratio(old, total), 1.0), np.where(new > 0, ratio(new, total), 0.0)
