"""Masked evaluation of functions on broadcast arrays."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from priorly.numerics.arrays import Array

_MIN_ELEMENTS_PER_THREAD = 4000
_MAX_THREADS = 4


def make_selector(mask: Array) -> Callable[[Array], Array]:
    """Return a function that broadcasts an array to `mask` and selects where it is true."""
    return lambda array: (
        array if array.shape == mask.shape else np.broadcast_to(array, mask.shape)
    )[mask]


def fill_where(out: Array, mask: Array, function: Callable[..., Array], *arguments: Array) -> None:
    """Set `out` to `function(*arguments)` where `mask` is true, evaluating only there."""
    count = int(np.count_nonzero(mask))
    thread_count = min(count // _MIN_ELEMENTS_PER_THREAD, _MAX_THREADS)
    if thread_count > 1 and isinstance(function, np.ufunc):
        mask = np.broadcast_to(mask, out.shape)
        out[mask] = _apply_threaded(function, thread_count, *map(make_selector(mask), arguments))
    elif count == mask.size:
        out[...] = function(*arguments)
    elif count:
        mask = mask if mask.shape == out.shape else np.broadcast_to(mask, out.shape)
        out[mask] = function(*map(make_selector(mask), arguments))


def _apply_threaded(function: np.ufunc, thread_count: int, *arguments: Array) -> Array:
    """Apply `function` in chunks on threads; SciPy's slow ufuncs release the GIL."""

    @np.errstate(all="ignore")
    def apply_to_chunk(*chunks: Array) -> Array:
        values: Array = function(*chunks)
        return values

    with ThreadPoolExecutor(min(thread_count, os.cpu_count() or 1)) as pool:
        chunks = (np.array_split(argument, thread_count) for argument in arguments)
        return np.concatenate(list(pool.map(apply_to_chunk, *chunks)))
