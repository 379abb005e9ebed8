"""Accumulates statistics by distinct key combination as the chunks of a file arrive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import polars as pl

from priorly.data.cells import get_unit_index
from priorly.data.columns import Column, DictionaryColumn
from priorly.data.engines.memory import MemoryScanResult
from priorly.data.filters import MAX_COMPARED_LABELS
from priorly.data.group_keys import factorize_integers
from priorly.data.grouping import check_entry_count, check_label_count
from priorly.data.plan import ScanPlan
from priorly.data.scan_result import GroupedEntries
from priorly.errors import SourcePosition
from priorly.family.aggregation import concatenate_statistics, merge_statistics
from priorly.family.statistics import Statistics
from priorly.numerics.arrays import Array, Index

_MIN_MERGE_SIZE = 100_000
"""Pending entries are merged once they outnumber both this and the merged entries."""


@dataclass(frozen=True)
class PartialAggregate:
    keys: Mapping[str, pl.Series]
    """Categorical, so that a label has the same code in every chunk."""
    statistics: Statistics
    skipped: Array
    last_rows: Index
    """Each entry's last row: a deterministic sort key, whereas codes depend on thread timing."""
    unit_examples: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def from_rows(
        cls, rows: MemoryScanResult, keys: Mapping[str, pl.Series], multiplicity: Array | None
    ) -> PartialAggregate:
        """Aggregate `rows` by `keys`. Rows that `where` excludes produce no entry."""
        used, skipped = rows.used, rows.skipped
        is_retained = used | skipped
        if not is_retained.all():
            keys = {name: key.filter(is_retained) for name, key in keys.items()}
            used, skipped = used[is_retained], skipped[is_retained]
        encoded = {name: key.cast(pl.Categorical) for name, key in keys.items()}
        unique_keys, index, last_rows = _factorize_keys(encoded, len(used))
        entry_count = len(last_rows)
        selected = None if rows.used.all() else np.flatnonzero(rows.used)
        used_index = index if selected is None else index[used]
        statistics = rows.aggregate_entries(selected, used_index, entry_count, multiplicity)
        skipped_weights = None if multiplicity is None else multiplicity[rows.skipped]
        skipped_counts = np.bincount(index[skipped], skipped_weights, entry_count)
        examples = {name: rows.list_unit_examples(name) for name in rows.plan.number_conversions}
        return cls(unique_keys, statistics, skipped_counts, last_rows, examples)

    def __len__(self) -> int:
        return len(self.skipped)


class FileReader(Protocol):
    """The lookups that require reading the file again."""

    def locate_label(self, plan: ScanPlan | None, name: str, label: str) -> SourcePosition: ...
    def list_distinct(self, name: str, max_count: int) -> list[str]: ...
    def read_last_rows(self, plan: ScanPlan) -> MemoryScanResult | None: ...
    def read_numbers(self, name: str) -> Array: ...


class ScanAccumulator(GroupedEntries):
    """One plan's entries for an entire file. After `finalize_result` it is a `ScanResult`."""

    def __init__(self, plan: ScanPlan, total_label_columns: Sequence[str], reader: FileReader):
        self._plan = plan
        self.form = plan.form
        self._reader = reader
        self._parts: list[PartialAggregate] = []
        self._observed_labels: dict[str, set[str]] = {}
        self._unit_examples: dict[str, dict[int, str]] = {
            name: {} for name in plan.number_conversions
        }
        self.total_label_columns = total_label_columns
        self.row_count = 0

    def add_chunk(
        self,
        row_count: int,
        entries: PartialAggregate,
        observed_labels: Mapping[str, Sequence[str]],
    ) -> None:
        for column, labels in observed_labels.items():
            self._observed_labels.setdefault(column, set()).update(labels)
        for column, examples in entries.unit_examples.items():
            for example in examples:
                self._unit_examples[column].setdefault(get_unit_index(example), example)
        self._parts.append(replace(entries, last_rows=entries.last_rows + self.row_count))
        self.row_count += row_count
        merged_size, *pending_sizes = map(len, self._parts)
        if not pending_sizes or sum(pending_sizes) > max(merged_size, _MIN_MERGE_SIZE):
            self._merge_parts()

    def _merge_parts(self) -> PartialAggregate:
        parts, plan = self._parts, self._plan
        if len(parts) > 1:
            keys = {name: pl.concat(part.keys[name] for part in parts) for name in parts[0].keys}
            unique_keys, index, last = _factorize_keys(keys, sum(map(len, parts)))
            entry_count = len(last)
            stacked = concatenate_statistics([part.statistics for part in parts])
            statistics = merge_statistics(plan.form, stacked, index, entry_count)
            skipped_counts = np.concatenate([part.skipped for part in parts])
            skipped = np.bincount(index, skipped_counts, entry_count)
            last_rows = np.concatenate([part.last_rows for part in parts])[last]
            self._parts = [PartialAggregate(unique_keys, statistics, skipped, last_rows)]
        (entries,) = self._parts
        for setting, name in (("segments", plan.data.segments), ("over", plan.data.over)):
            if name is not None:
                check_label_count(plan, setting, entries.keys[plan.resolve_column(name)].n_unique())
        check_entry_count(plan, len(entries))
        return entries

    def finalize_result(self) -> None:
        entries = self._merge_parts()
        self._parts.clear()
        # A fixed order keeps floating-point sums reproducible.
        order = np.argsort(entries.last_rows)
        self.keys: Mapping[str, Column] = {
            name: _to_dictionary_column(key.gather(order)) for name, key in entries.keys.items()
        }
        self.statistics = entries.statistics.take(order)
        self.used, self.skipped = self.statistics.rows, entries.skipped[order]

    def locate_label(self, column: str, label: str) -> SourcePosition:
        return self._reader.locate_label(self._plan, column, label)

    def list_observed_labels(self, column: str) -> list[str]:
        return DictionaryColumn.from_cells(sorted(self._observed_labels[column])).labels

    def list_unit_examples(self, column: str) -> list[str]:
        return list(self._unit_examples[column].values())

    def list_distinct_labels(self, column: str) -> list[str]:
        return self._reader.list_distinct(column, MAX_COMPARED_LABELS)

    list_in_row_order = list_distinct_labels

    def read_last_rows(self) -> MemoryScanResult | None:
        return self._reader.read_last_rows(self._plan)

    def read_numbers(self, column: str) -> Array:
        return self._reader.read_numbers(column)


def _factorize_keys(
    keys: Mapping[str, pl.Series], row_count: int
) -> tuple[dict[str, pl.Series], Index, Index]:
    """Return the distinct combinations of `keys`, each row's index in them, and their last rows."""
    index, entry_count = np.zeros(row_count, np.intp), min(row_count, 1)
    for key in keys.values() if row_count else ():
        codes = key.to_physical().to_numpy()
        combined = index * (int(codes.max()) + 1) + codes if entry_count > 1 else codes
        present, index = factorize_integers(combined)
        entry_count = len(present)
    last_rows = np.zeros(entry_count, np.intp)
    last_rows[index] = np.arange(row_count)
    return {name: key.gather(last_rows) for name, key in keys.items()}, index, last_rows


def _to_dictionary_column(key: pl.Series) -> DictionaryColumn:
    unique_keys, index, _ = _factorize_keys({"": key}, len(key))
    return DictionaryColumn(index, unique_keys[""].cast(pl.String).to_list())
