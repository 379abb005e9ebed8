"""Reduces inline data: one row, columns, or groups of either."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from priorly.data import cells
from priorly.data.aggregation import build_reduction
from priorly.data.columns import DictionaryColumn, build_column
from priorly.data.engines.memory import MemoryScanResult
from priorly.data.group_keys import GroupKey, encode_key
from priorly.data.input_formats import select_form
from priorly.data.label_order import argsort_labels
from priorly.data.plan import Binding, ScanPlan
from priorly.data.request import DataRequest
from priorly.data.statistics_table import Reduction, StatisticsTable
from priorly.errors import DiagnosticCollector, SourceLocation, SourcePosition
from priorly.family.aggregation import build_empty_statistics
from priorly.family.statistics import Form, Statistics
from priorly.spec.model import DataSpec

type InlineColumns = dict[tuple[str, str | None], list[Any]]
"""Columns, by field and, within a vector field, by label."""


@dataclass
class _GroupBatch:
    """The groups that have the same fields, with their columns concatenated."""

    form: Form
    columns: InlineColumns = field(default_factory=dict)
    groups: list[DataSpec] = field(default_factory=list)
    group_indexes: list[int] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)

    def add_group(self, group_index: int, group: DataSpec) -> None:
        columns = _extract_columns(group, self.form)
        length = len(next(iter(columns.values())))
        for key in self.columns.keys() ^ columns.keys() if self.groups else ():
            if not self.form.fields[key[0]].low_included:
                raise group.fields[key[0]].location.build_error(
                    f"only some groups have `{key[1]}`", "Give every group the same names."
                )
            columns.setdefault(key, [0.0] * length)
            self.columns.setdefault(key, [0.0] * sum(self.lengths))
        for key, column in columns.items():
            self.columns.setdefault(key, []).extend(column)
        self.groups.append(group)
        self.group_indexes.append(group_index)
        self.lengths.append(length)

    def get_location(self, row: int, name: str, label: str | None) -> SourceLocation:
        index = int(np.searchsorted(np.cumsum(self.lengths), row, side="right"))
        data_field = self.groups[index].fields[name]
        location, value = data_field.location, data_field.value
        if label is not None:
            location, value = location[label], value.get(label)
        return location[row - sum(self.lengths[:index])] if isinstance(value, list) else location


def reduce_inline(request: DataRequest, data: DataSpec) -> Reduction:
    groups = data.groups or {"all": data}
    names = list(groups)
    diagnostics = DiagnosticCollector()
    batches: dict[frozenset[str], _GroupBatch] = {}
    for group_index, group in enumerate(groups.values()):
        if group.fields or not data.groups:
            with diagnostics.catch_errors():
                fields = frozenset(group.fields)
                if fields not in batches:
                    batches[fields] = _GroupBatch(select_form(group, request.forms))
                batches[fields].add_group(group_index, group)

    def locate_group(name: str) -> SourcePosition:
        location = groups[name].location.key
        return location.locate(location)

    order = np.arange(len(names))
    # The rest of the spec refers to these groups as typed.
    key = encode_key(
        DictionaryColumn(order, names),
        np.ones(len(names)),
        data.ignore_case,
        locate_group,
        merge_numbers=False,
    )
    filled = [batch for batch in batches.values() if batch.groups]
    if len(filled) > 1 and not request.labels:
        request = replace(request, labels=_collect_labels(filled))
    parts = []
    for batch in filled:
        with diagnostics.catch_errors():
            parts.append(_reduce_batch(request, data, batch, key))
    diagnostics.raise_if_any()
    table = (
        _combine_tables([part.overall for part in parts])
        if parts
        else create_empty_table(request, key.labels)
    )
    row_count = sum(sum(batch.lengths) for batch in filled)
    notes = tuple(note for part in parts for note in part.notes)
    return Reduction(table, source={"kind": "spec", "rows": row_count}, notes=notes)


def create_empty_table(request: DataRequest, groups: Any) -> StatisticsTable:
    statistics = build_empty_statistics(request.forms[0], len(groups), request.labels)
    return StatisticsTable(groups, statistics, np.zeros(len(groups), np.int64))


def _reduce_batch(
    request: DataRequest, data: DataSpec, batch: _GroupBatch, groups: GroupKey
) -> Reduction:
    origins = {n if k is None else f"{n}: {k}": (n, k) for n, k in batch.columns}
    bindings: dict[str, Any] = {}
    for column, (name, label) in origins.items():
        binding: Binding = column if label is None else bindings.get(name, {}) | {label: column}
        bindings[name] = binding

    def locate_cell(row: int, column: str) -> SourcePosition:
        location = batch.get_location(row, *origins[column])
        return location.locate(location)

    settings = replace(data, fields=batch.groups[0].fields) if data.groups else data
    plan = ScanPlan(request, settings, batch.form, bindings)
    columns = {name: build_column(batch.columns[key]) for name, key in origins.items()}
    number_format: Any = data.decimal or "plain"
    rows = MemoryScanResult(plan, columns, sum(batch.lengths), number_format, locate_cell)
    index = np.repeat(groups.index[batch.group_indexes], batch.lengths)
    return build_reduction(plan, rows, GroupKey(groups.labels, index))


def _extract_columns(group: DataSpec, form: Form) -> InlineColumns:
    """Return the columns of `group`; raise if their shapes or lengths are inconsistent."""
    columns: InlineColumns = {}
    for name, data_field in group.fields.items():
        value, is_vector = data_field.value, form.fields[name].shape == "vector"
        if is_vector != isinstance(value, dict) or (is_vector and not value):
            shape = (
                "each name with its data, as in `{a: …, b: …}`"
                if is_vector
                else "a value or a list"
            )
            raise data_field.location.build_error(f"`{name}` has the wrong shape", f"Give {shape}.")
        for label, cell_values in value.items() if is_vector else ((None, value),):
            columns[name, label] = cell_values if isinstance(cell_values, list) else [cell_values]
    (first, first_label), length = next(iter(columns)), len(next(iter(columns.values())))
    for (name, label), column in columns.items():
        if len(column) != length:
            location = group.fields[name].location
            raise (location if label is None else location[label]).build_error(
                f"`{label or name}` has length {len(column)}, "
                f"but `{first_label or first}` has length {length}",
                "Give every column one value for each row.",
            )
    return columns


def _collect_labels(batches: list[_GroupBatch]) -> tuple[str, ...]:
    """Return the union of the category labels of `batches`, which have different forms."""
    named = [label for batch in batches for _, label in batch.columns if label is not None]
    observed = [
        cells.to_label(cell)
        for batch in batches
        for (name, _), column in batch.columns.items()
        if batch.form.fields[name].kind == "label"
        for cell in dict.fromkeys(column)
        if not cells.is_blank(cell)
    ]
    return tuple(dict.fromkeys([*named, *(observed[i] for i in argsort_labels(observed)[0])]))


def _combine_tables(tables: list[StatisticsTable]) -> StatisticsTable:
    """Take each group's statistics from the table with its rows. Those a form lacks are 0."""
    if len(tables) == 1:
        return tables[0]
    columns: dict[str, Any] = {}
    for table in tables:
        has_rows = table.statistics.rows > 0
        for name, column in table.statistics.columns.items():
            columns.setdefault(name, column.copy())[has_rows] = column[has_rows]
    statistics = Statistics(columns, tables[0].statistics.labels)
    return StatisticsTable(
        tables[0].groups, statistics, np.sum([t.rows_skipped for t in tables], axis=0)
    )
