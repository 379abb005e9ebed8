"""Aggregates a scan result into tables of statistics by group, segment and step."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from priorly.data import cells
from priorly.data.categories import encode_categories, find_missing_categories
from priorly.data.columns import Column, ColumnConversion, DictionaryColumn
from priorly.data.diagnostics import quote_cell
from priorly.data.error_values import ERROR_VALUES, describe_error_value
from priorly.data.filters import check_label_filters
from priorly.data.group_keys import GroupKey, encode_key
from priorly.data.grouping import (
    check_label_count,
    check_table_size,
    encode_groups,
    encode_segments,
)
from priorly.data.plan import ScanPlan
from priorly.data.scan_result import ScanResult
from priorly.data.statistics_table import Reduction, StatisticsTable
from priorly.data.steps import order_steps
from priorly.data.summary_rows import reject_summary_rows
from priorly.data.total_rows import reject_total_rows
from priorly.data.units import reject_mixed_units
from priorly.errors import Diagnostic, SpecError
from priorly.family.aggregation import concatenate_statistics, count_labels, merge_statistics
from priorly.family.statistics import Statistics
from priorly.numerics.arrays import Array, Index
from priorly.numerics.grouped_reductions import Grouping


def build_reduction(
    plan: ScanPlan, scan: ScanResult, explicit_groups: GroupKey | None = None
) -> Reduction:
    """Aggregate `scan` by group, segment and step, and reject total rows and mixed units.

    `explicit_groups` gives each entry's group when the groups do not come from a column.
    """
    notes = check_label_filters(plan, scan)
    for column in plan.number_conversions:
        reject_mixed_units(column, scan.list_unit_examples(column), scan.locate_label)
    entries = _RetainedEntries(plan, scan)
    keys, row_counts = entries.keys, entries.row_counts
    if not len(row_counts) and explicit_groups is None:
        raise plan.get_location("where" if plan.data.where else "missing").build_error(
            "no rows are left", " ".join([*notes, "Check `where` and `missing` against the data."])
        )
    column_keys: dict[str, GroupKey]
    if explicit_groups:
        retained_index = entries.select_retained(explicit_groups.index)
        groups, column_keys = GroupKey(explicit_groups.labels, retained_index), {}
    else:
        groups, column_keys = encode_groups(plan, keys, row_counts, scan.locate_label)
    group_count = len(groups.labels)
    statistics, skipped = entries.aggregate_groups(groups.index, group_count)
    _reject_overflow(plan, statistics)
    overall = StatisticsTable(groups.labels, statistics, skipped)

    def tabulate_by_key(key: GroupKey, setting: str) -> dict[str, StatisticsTable]:
        check_table_size(plan, setting, len(key.labels), group_count)
        index = key.index * group_count + groups.index
        statistics, skipped = entries.aggregate_groups(index, len(key.labels) * group_count)
        spans = (np.arange(i * group_count, (i + 1) * group_count) for i in range(len(key.labels)))
        return {
            label: StatisticsTable(groups.labels, statistics.take(span), skipped[span])
            for label, span in zip(key.labels, spans, strict=True)
        }

    segments, history = {}, {}
    if plan.data.segments is not None:
        column = plan.resolve_column(plan.data.segments)
        locate = partial(scan.locate_label, column)
        column_keys[column] = encode_segments(plan, keys[column], row_counts, locate)
        segments = tabulate_by_key(column_keys[column], "segments")
    if plan.data.over is not None:
        column = plan.resolve_column(plan.data.over)
        locate = partial(scan.locate_label, column)
        column_keys[column] = encode_key(keys[column], row_counts, plan.data.ignore_case, locate)
        check_label_count(plan, "over", len(column_keys[column].labels))
    if plan.data.summary_rows and plan.names:
        for column in scan.total_label_columns:
            if column not in column_keys:
                locate = partial(scan.locate_label, column)
                column_keys[column] = encode_key(keys[column], row_counts, False, locate)
        reject_total_rows(plan, column_keys, entries.aggregate_groups, scan.locate_label)
        reject_summary_rows(plan, scan)
    # After those checks, or a row of totals would be reported as a step with no order.
    if plan.data.over is not None:
        column = plan.resolve_column(plan.data.over)
        steps = order_steps(plan, keys[column], column_keys[column], scan)
        history = _accumulate_steps(plan, tabulate_by_key(steps, "over"))
    return Reduction(overall, segments, history, notes=(*notes, *entries.notes))


class _RetainedEntries:
    """The entries that pass `where` and have a label in every key column."""

    def __init__(self, plan: ScanPlan, scan: ScanResult):
        self.plan, self.scan = plan, scan
        self.notes: list[str] = []
        used, skipped = scan.used, scan.skipped
        is_retained = (used > 0) | (skipped > 0)
        for column in plan.keys:
            is_blank = self._find_blanks(column) & is_retained
            if not is_blank.any():
                continue
            if plan.data.missing != "skip":
                raise self._build_blank_error(column, int(np.argmax(is_blank)))
            used, skipped = np.where(is_blank, 0, used), np.where(is_blank, used + skipped, skipped)
            if column != plan.category:
                is_retained &= ~is_blank
                skipped_count = int(skipped[is_blank].sum())
                self.notes.append(
                    f"Rows skipped because {quote_cell(column)} is blank: {skipped_count:,}."
                )
        for column in plan.keys:
            self._check_error_values(column, used > 0 if column == plan.category else is_retained)
        self._retained_index = None if is_retained.all() else np.flatnonzero(is_retained)
        self.keys = {
            name: _take_entries(scan.keys[name], self._retained_index)
            for name in (*plan.keys, *scan.total_label_columns)
        }
        self._used, self._skipped = self.select_retained(used), self.select_retained(skipped)
        self.row_counts = self._used + self._skipped
        self._used_index = None if self._used.all() else np.flatnonzero(self._used)
        self._selected = self._retained_index if self._used_index is None else np.flatnonzero(used)
        self._categories = self._read_categories(plan.category) if plan.category else None

    def select_retained(self, values: Array) -> Array:
        return values if self._retained_index is None else values[self._retained_index]

    def _select_used(self, values: Array) -> Array:
        return values if self._used_index is None else values[self._used_index]

    def _find_blanks(self, column: str) -> Array:
        plan, key = self.plan, self.scan.keys[column]
        if column == plan.category:
            return find_missing_categories(plan, key)
        is_step = plan.data.over is not None and column == plan.resolve_column(plan.data.over)
        conversion = ColumnConversion("blank" if is_step else "empty", column)
        return key.convert_cells(conversion, "plain") != 0

    def _build_blank_error(self, column: str, entry: int) -> SpecError:
        label = cells.to_label(self.scan.keys[column].get_cell(entry))
        cell_text = quote_cell(label) if label else "blank"
        cause = f"{quote_cell(column)} is {cell_text}, a missing label"
        fix = "Fill it in, or leave such rows out with `missing: skip`."
        return SpecError(Diagnostic(cause, fix, self.scan.locate_label(column, label)))

    def _check_error_values(self, column: str, is_retained: Array) -> None:
        key = self.scan.keys[column]
        if isinstance(key, DictionaryColumn) and not frozenset(ERROR_VALUES).isdisjoint(key.labels):
            is_error = np.isin(key.labels, ERROR_VALUES)[key.codes] & is_retained
            if is_error.any():
                text = cells.to_label(key.get_cell(int(np.argmax(is_error))))
                cause, fix = describe_error_value(column, text)
                raise SpecError(Diagnostic(cause, fix, self.scan.locate_label(column, text)))

    def _read_categories(self, name: str) -> GroupKey:
        column = _take_entries(self.keys[name], self._used_index)
        locate = partial(self.scan.locate_label, name)
        row_counts = self._select_used(self._used)
        return encode_categories(self.plan, column, row_counts, locate, self.plan.labels)

    def aggregate_groups(self, index: Index, group_count: int) -> tuple[Statistics, Array]:
        """Return the statistics and skipped-row counts by group; `index` is each entry's group."""
        used_groups = self._select_used(index)
        statistics = self.scan.aggregate_entries(self._selected, used_groups, group_count)
        if self._categories and self.plan.tally:
            labels: Sequence[str] = self._categories.labels
            check_table_size(self.plan, "by", group_count, len(labels))
            grouping, row_counts = Grouping(used_groups, group_count), self._select_used(self._used)
            counts = count_labels(self._categories.index, len(labels), grouping, row_counts)
            statistics = Statistics(statistics.columns | {self.plan.tally.name: counts}, (*labels,))
        if not self._skipped.any():
            return statistics, np.zeros(group_count, np.int64)
        return statistics, np.bincount(index, self._skipped, group_count).astype(np.int64)


def _take_entries(column: Column, index: Index | None) -> Column:
    return column if index is None else column.take(index)


def _reject_overflow(plan: ScanPlan, statistics: Statistics) -> None:
    """Raise if a statistic is NaN or +inf. -inf is valid: log(0), or the maximum of no rows."""
    for name, column in statistics.columns.items():
        if name != "log_base" and not (column < np.inf).all():
            raise plan.data.fields[plan.field_names[0]].location.build_error(
                "these data are too large or too small for their sums and squares to be computed",
                "Give them in other units.",
            )


def _accumulate_steps(
    plan: ScanPlan, steps: Mapping[str, StatisticsTable]
) -> dict[str, StatisticsTable]:
    """Return the cumulative table at each of `steps`."""
    history: dict[str, StatisticsTable] = {}
    previous = None
    for label, step in steps.items():
        if previous is not None:
            group_count = len(step.groups)
            stacked = concatenate_statistics((previous.statistics, step.statistics))
            index = np.arange(2 * group_count) % group_count
            statistics = merge_statistics(plan.form, stacked, index, group_count)
            rows_skipped = previous.rows_skipped + step.rows_skipped
            step = StatisticsTable(step.groups, statistics, rows_skipped)
        history[label] = previous = step
    return history
