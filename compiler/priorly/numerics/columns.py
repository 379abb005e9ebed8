"""Indexing, searching and concatenation of arrays with one column per group."""

from collections.abc import Sequence

import numpy as np

from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat


def take_per_column(table: Array, row: Array) -> Array:
    """Return `table[row[j], j]` for each column j."""
    entries: Array = table[row, np.arange(table.shape[1])]
    return entries


def expand_run_lengths(counts: Array) -> tuple[Index, Index]:
    """Return each element's run index and its offset in the run, for run lengths `counts`."""
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) - (np.cumsum(counts) - counts)[run]


def count_at_most(columns: Array, x: Array, groups: Index) -> Index:
    """Count the entries `<= x` in each group's sorted column, by binary search."""
    if columns.shape[1] == 1:
        return np.searchsorted(columns[:, 0], x, side="right")
    shape = np.broadcast_shapes(x.shape, groups.shape)
    low, high = np.zeros(shape, int), np.full(shape, len(columns))
    for _ in range(len(columns).bit_length()):
        midpoint = np.minimum((low + high) // 2, len(columns) - 1)
        is_at_most = columns[midpoint, groups] <= x
        low, high = np.where(is_at_most, midpoint + 1, low), np.where(is_at_most, high, midpoint)
    return low


def stack_rows(parts: Sequence[Array], column_count: int) -> Array:
    """Concatenate arrays `(k, n)` or `(k, 1)` along axis 0, broadcast to `column_count`."""
    return np.concatenate([np.broadcast_to(part, (len(part), column_count)) for part in parts])


def stack_extended_rows(parts: Sequence[ExtendedFloat], column_count: int) -> ExtendedFloat:
    """Apply `stack_rows` to `ExtendedFloat` arrays, preserving their logarithms."""
    return ExtendedFloat(
        stack_rows([part.value for part in parts], column_count),
        lambda: stack_rows([part.log for part in parts], column_count),
        lambda: stack_rows([part.log1m for part in parts], column_count),
    )
