"""Cached Chebyshev interpolation of a smooth function of a distribution's shape.

A standardized gamma or beta quantile is a smooth function of the distribution's width and mean, up
to the normal limit. It is computed exactly on a Chebyshev grid and interpolated. The last
coefficients give the error estimate.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from priorly.numerics.arrays import Array, Index
from priorly.numerics.chebyshev import Chebyshev2D, build_root_transform

MIN_POINTS = 2000
"""With fewer points, building the grids would cost more than it saves."""

type ShapeFunction = Callable[..., Array]
"""Maps widths, proportions and any further arguments to values `(count, n)`."""
type _Range = tuple[float, float]

_MIN_POINTS_PER_CELL = 200
_WIDTH_EDGES = (0.0, 0.1, 0.25, 0.5, 0.9, 1.5, 2.0)
_PROPORTION_EDGES = (0.0, 0.2, 0.5, 0.8, 1.0)
_SPLIT_WIDTH = 0.5
"""From this width on, one series cannot cover all proportions."""
_NODE_COUNT = 24
_NOISE, _TOLERANCE = 2e-14, 2e-13


def interpolate_cached(
    f: ShapeFunction,
    arguments: tuple[Hashable, ...],
    count: int,
    width: Array,
    proportion: Array | None,
) -> Array:
    """Interpolate `f(width, proportion, *arguments)`; NaN where it must be computed directly.

    Covers widths in [0, 2) and proportions in [0, 1]. If `proportion` is None, `f` must ignore it.
    """
    result = np.full((count, len(width)), np.nan)
    if len(width) < MIN_POINTS:
        return result
    for widths, proportions, members in _partition_points(width, proportion):
        if len(members) < _MIN_POINTS_PER_CELL:
            continue
        if interpolant := _fit_cell(f, arguments, widths, proportions):
            # Without proportions, the series is constant in its first argument.
            y = width[members]
            values = interpolant(y if proportion is None else proportion[members], y)
            for row, row_values in zip(result, values, strict=True):
                row[members] = row_values
    return result


def _partition_points(
    width: Array, proportion: Array | None
) -> Iterator[tuple[_Range, _Range | None, Index]]:
    """Yield each cell's width range, proportion range and point indices."""
    for widths in pairwise(_WIDTH_EDGES):
        members = np.flatnonzero((width >= widths[0]) & (width < widths[1]))
        if proportion is None or widths[0] < _SPLIT_WIDTH:
            yield widths, None if proportion is None else (0.0, 1.0), members
            continue
        subset = proportion[members]
        for low, high in pairwise(_PROPORTION_EDGES):
            yield widths, (low, high), members[(subset > low) & (subset <= high)]


@lru_cache(maxsize=256)
def _fit_cell(
    f: ShapeFunction, arguments: tuple[Hashable, ...], widths: _Range, proportions: _Range | None
) -> Chebyshev2D | None:
    """Return the truncated series in proportion and width, or None if it does not converge."""
    low, high = np.transpose([proportions or (0.0, 1.0), widths])
    transforms = map(build_root_transform, (_NODE_COUNT if proportions else 1, _NODE_COUNT))
    fitted, values = Chebyshev2D.fit_grid(
        lambda proportion, width: np.atleast_2d(f(width, proportion, *arguments)),
        low,
        high,
        transforms,
    )
    # The final result multiplies the error of these values by the width.
    weight = widths[1] / max(1, np.abs(values).max() * widths[1] / 8)
    magnitude = np.abs(fitted.series).max(axis=0) * weight
    error = magnitude[:, -2:].max() + (magnitude[-2:].max() if proportions else 0)
    if not error < _TOLERANCE:
        return None
    last_row, last_column = np.argwhere(magnitude > _NOISE).max(axis=0, initial=0)
    return replace(fitted, series=fitted.series[:, : last_row + 1, : last_column + 1])
