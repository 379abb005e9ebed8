"""Type aliases for NumPy arrays, and iteration over them in chunks."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
type Index = NDArray[Any]
"""Positions along the last axis, as a one-dimensional integer array. They may repeat."""


def iter_chunks(count: int, chunk_size: int) -> Iterator[slice]:
    """Yield the consecutive slices of `range(count)` that have at most `chunk_size` elements."""
    for start in range(0, count, chunk_size):
        yield slice(start, min(start + chunk_size, count))
