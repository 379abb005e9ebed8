"""The node types of a result tree, whose columns are computed on first access.

A result is a tree of mappings and lists, in the shape of its JSON. Under a `PerGroup`, the first
axis of every array runs over the groups; any other value is common to all groups. NaN represents
null.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from priorly.numerics.arrays import Array, Index, iter_chunks


class LazyMapping(Mapping[str, Any]):
    """A mapping whose callable values are evaluated once, on first access."""

    def __init__(self, entries: Mapping[str, Any]):
        self._entries = dict(entries)

    def __getitem__(self, key: str) -> Any:
        value = self._entries[key]
        if callable(value):
            value = self._entries[key] = value()
        return value

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


class SubanalysisResults(LazyMapping):
    """A result for each segment or step. `get_batched()` is equal, and faster to read in full."""

    def __init__(self, entries: Mapping[str, Any], get_batched: Callable[[], Mapping[str, Any]]):
        super().__init__(entries)
        self.get_batched = cache(get_batched)


def get_bulk_view(node: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the version of `node` that is fastest if every entry is read."""
    return node.get_batched() if isinstance(node, SubanalysisResults) else node


@dataclass(frozen=True)
class PerGroup:
    """A JSON object keyed by group label. `fields(index)` is the column tree of those groups.

    An `index` of None selects all groups. Nothing is computed until a leaf is read, so a report
    pays only for the groups that it displays.
    """

    labels: Sequence[str]
    fields: Callable[[Index | None], Any]


@dataclass(frozen=True)
class Partitioned:
    """Under a `PerGroup` whose groups differ in structure: `(index, tree)` for each subset."""

    parts: Sequence[tuple[Index, Any]]


@dataclass(frozen=True)
class Masked:
    """Under a `PerGroup`, a tree whose key is omitted for groups where `present` is false."""

    present: Array
    tree: Any


@dataclass(frozen=True)
class SingleRow:
    """Outside any `PerGroup`, a tree of columns of length one, serialized as scalars."""

    tree: Any


@dataclass(frozen=True)
class IntervalColumn:
    """Intervals for each group: `(n, pieces, 2)`, padded with NaN; null if all are NaN."""

    bounds: Array


GROUP_BATCH_SIZE = 2**15
"""The number of groups computed at once when all are read. It bounds memory use."""


def iterate_batches(node: PerGroup) -> Iterator[tuple[slice, Any]]:
    """Yield each batch of groups in order, as its slice and its tree."""
    is_single_batch = len(node.labels) <= GROUP_BATCH_SIZE
    for chunk in iter_chunks(len(node.labels), GROUP_BATCH_SIZE):
        yield chunk, node.fields(None if is_single_batch else np.arange(chunk.start, chunk.stop))
