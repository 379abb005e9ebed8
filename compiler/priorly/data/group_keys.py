"""Encodes a column as sorted labels and row indexes, for groups, segments and categories."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, overload

import numpy as np

from priorly.data import cells
from priorly.data.columns import Column, DictionaryColumn, NativeColumn, as_dictionary_column
from priorly.data.diagnostics import quote_cell
from priorly.data.label_order import argsort_labels
from priorly.errors import Diagnostic, SourcePosition, SpecError
from priorly.numerics.arrays import Array, Index


class LabelArray(Sequence[str]):
    """A sequence of labels backed by an array of integers or strings, formatted on access."""

    def __init__(self, values: Array):
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> LabelArray: ...
    def __getitem__(self, index: int | slice) -> str | LabelArray:
        selected = self.values[index]
        return LabelArray(selected) if isinstance(index, slice) else str(selected)

    def __iter__(self) -> Iterator[str]:
        texts = self.values.tolist()
        return iter(texts) if self.values.dtype == object else map(str, texts)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        texts = self.values if self.values.dtype == object else np.array(list(self), object)
        return np.array(texts, dtype, copy=copy or None)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, LabelArray) and other.values.dtype == self.values.dtype:
            return np.array_equal(self.values, other.values)
        return isinstance(other, Sequence) and list(self) == list(other)

    @cached_property
    def _index_by_label(self) -> dict[str, int]:
        return {label: i for i, label in enumerate(self)}

    def __contains__(self, label: object) -> bool:
        return label in self._index_by_label

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        if value not in self._index_by_label:
            raise ValueError(f"{value!r} is not a label")
        return self._index_by_label[value]


@dataclass(frozen=True)
class GroupKey:
    """Sorted `labels`, and each row's `index` into them."""

    labels: Sequence[str]
    index: Index
    unsorted: Sequence[str] | None = None
    """The same labels in memory order, which is much faster to iterate."""


def encode_key(
    column: Column,
    row_counts: Array,
    ignore_case: bool | None,
    locate: Callable[[str], SourcePosition],
    merge_numbers: bool = True,
) -> GroupKey:
    """Encode `column` as a `GroupKey`, merging labels that are equal after normalisation.

    `row_counts` is each entry's number of rows. `locate` gives a label's position for errors. With
    `merge_numbers`, `N.0` in a column of numbers has the label `N`.
    """
    if isinstance(column, NativeColumn) and column.values.dtype.kind in "iu":
        distinct, index = factorize_integers(column.values)
        return GroupKey(LabelArray(distinct), index)
    encoded = as_dictionary_column(column)
    present, codes = factorize_integers(encoded.codes)
    texts: Sequence[str] = encoded.labels
    if len(present) < len(texts):
        texts = [texts[i] for i in present.tolist()]
    if merge_numbers:
        texts = cells.normalize_numeric_labels(texts)
    order, has_duplicates = argsort_labels(texts)
    if has_duplicates:
        text_counts = np.bincount(codes, row_counts)
        unified = DictionaryColumn.from_cells(_unify_case(texts, text_counts, ignore_case, locate))
        texts, codes = unified.labels, unified.codes[codes]
        order, _ = argsort_labels(texts)
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    return GroupKey(take_labels(texts, order), rank[codes], texts)


def take_labels(labels: Sequence[str], indexes: Index) -> Sequence[str]:
    if len(indexes) <= 1000:
        return tuple(labels[i] for i in indexes.tolist())
    values = labels.values if isinstance(labels, LabelArray) else np.fromiter(labels, object)
    return LabelArray(values[indexes])


def factorize_integers(numbers: Array) -> tuple[Array, Index]:
    """Return `np.unique(numbers, return_inverse=True)`, in linear time if the range is small."""
    if (numbers[1:] > numbers[:-1]).all():
        return numbers, np.arange(len(numbers))
    low = numbers.min()
    if int(numbers.max()) - int(low) > 4 * len(numbers) + 1000 or numbers.dtype == np.uint64:
        return np.unique(numbers, return_inverse=True)
    offsets = numbers.astype(np.intp, copy=False) - int(low)
    present = np.bincount(offsets) > 0
    distinct = np.flatnonzero(present) + int(low)
    return distinct, offsets if present.all() else (np.cumsum(present) - 1)[offsets]


def _unify_case(
    texts: Sequence[str],
    row_counts: Array,
    ignore_case: bool | None,
    locate: Callable[[str], SourcePosition],
) -> list[str]:
    """Map each label to its most frequent case variant. Variants raise if `ignore_case` is None."""
    if ignore_case is False:
        return list(texts)
    totals: dict[str, float] = {}
    for text, count in zip(texts, row_counts.tolist(), strict=True):
        totals[text] = totals.get(text, 0) + count
    canonical: dict[str, str] = {}
    for text in sorted(totals, key=lambda text: (-totals[text], text.swapcase())):
        first = canonical.setdefault(text.lower(), text)
        if first != text and not ignore_case:
            cause = f"the labels {quote_cell(first)} and {quote_cell(text)} differ only in case"
            fix = "Add `ignore_case: true` to merge them, or `ignore_case: false` to keep both."
            raise SpecError(Diagnostic(cause, fix, locate(text)))
    return [canonical[text.lower()] for text in texts]
