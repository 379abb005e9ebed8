"""Runs all plans on a relation as one GROUP BY query, which returns one row per group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isfinite

import numpy as np

from priorly.data import total_rows
from priorly.data.columns import Column, ColumnConversion, as_dictionary_column, convert_column
from priorly.data.diagnostics import MAX_REPORTED_ROWS, build_rows_error, diagnose_row
from priorly.data.engines.memory import MemoryScanResult
from priorly.data.engines.sql.aggregates import (
    CentredQuantity,
    PlanAggregates,
    Preconditioners,
    ResultGetter,
    list_centred_quantities,
)
from priorly.data.engines.sql.expressions import group_by
from priorly.data.engines.sql.relation import Relation
from priorly.data.engines.sql.subqueries import HEAD_ROW_COUNT, QueryBuilder, to_float_array
from priorly.data.engines.sql.unit_range import UnitRange
from priorly.data.filters import MAX_COMPARED_LABELS
from priorly.data.grouping import MAX_TABLE_SIZE, check_entry_count, check_label_count
from priorly.data.plan import ScanPlan
from priorly.data.scan_result import GroupedEntries
from priorly.errors import DiagnosticCollector, SourcePosition, SpecError
from priorly.family.statistics import Form, Statistics
from priorly.numerics.arrays import Array


@dataclass
class SqlScanResult(GroupedEntries):
    """One plan's part of a query's result. It implements `ScanResult`."""

    builder: QueryBuilder
    plan_index: int
    form: Form
    row_count: int
    keys: Mapping[str, Column]
    similar_cells: Mapping[str, Column]
    statistics: Statistics
    used: Array
    skipped: Array
    total_label_columns: Sequence[str]
    unit_ranges: Mapping[str, UnitRange]

    def locate_label(self, column: str, label: str) -> SourcePosition:
        is_retained = f"(unskipped{self.plan_index} OR skipped{self.plan_index})"
        return self.builder.locate_label(column, label, is_retained)

    def list_observed_labels(self, column: str) -> list[str]:
        return as_dictionary_column(self.similar_cells[column]).labels

    def list_unit_examples(self, column: str) -> list[str]:
        return self.unit_ranges[column].list_examples() if column in self.unit_ranges else []

    def list_distinct_labels(self, column: str) -> list[str]:
        return self.builder.list_distinct_labels(column, MAX_COMPARED_LABELS)

    def list_in_row_order(self, column: str) -> list[str]:
        return self.builder.list_in_row_order(column)

    def read_last_rows(self) -> MemoryScanResult | None:
        if self.row_count > total_rows.MAX_SHORT_TABLE_ROWS:
            return None
        columns, locate = self.builder.all_cells
        plan = self.builder.plans[self.plan_index]
        return MemoryScanResult(
            plan, columns, self.row_count, self.builder.number_format, locate, validate=False
        )

    def read_numbers(self, column: str) -> Array:
        columns, _ = self.builder.all_cells
        conversion = ColumnConversion("number", column)
        return convert_column(columns[column], conversion, self.builder.number_format)


def scan_relation(relation: Relation, plans: Sequence[ScanPlan]) -> list[SqlScanResult]:
    """Run `plans`, which must have the same groups, segments and steps, on `relation`.

    The query is repeated if it finds empty rows, cancellation or nearly collinear columns.
    """
    builder = QueryBuilder(relation, plans)
    shifts: Mapping[CentredQuantity, float] | None = _estimate_shifts(builder)
    query = _GroupedQuery(builder, shifts)
    if query.may_have_empty_rows:
        builder.drop_empty_rows = True
        query = _GroupedQuery(builder, shifts)
    diagnostics = DiagnosticCollector()
    for plan_index, invalid_count in enumerate(query.invalid_counts):
        if invalid_count:
            diagnostics.add(_diagnose_invalid_rows(builder, plan_index, invalid_count))
    diagnostics.raise_if_any()
    if not query.is_accurate:
        shifts = None
        query = _GroupedQuery(builder, shifts)
    if any(query.needed_preconditioners):
        query = _GroupedQuery(builder, shifts, query.needed_preconditioners)
    return query.results


def _estimate_shifts(builder: QueryBuilder) -> dict[CentredQuantity, float]:
    """Estimate each quantity's mean from the first rows, and check the limits on key counts."""
    plan = builder.plans[0]
    settings = {"segments": plan.data.segments, "over": plan.data.over}
    aliases = {
        setting: builder.alias[plan.resolve_column(name)]
        for setting, name in settings.items()
        if name is not None
    }
    counts = [f"count(DISTINCT CASE WHEN used0 THEN {alias} END)" for alias in aliases.values()]
    quantities = list_centred_quantities(builder)
    selected = [*counts, *(quantity.build_mean_sql(builder) for quantity in quantities)]
    if not selected:
        return {}
    head = builder.build_rows_query(HEAD_ROW_COUNT)
    columns = builder.relation.run_query(f"SELECT {', '.join(selected)} FROM {head}")
    values = [float(to_float_array(column)[0]) for column in columns]
    for setting, value in zip(aliases, values, strict=False):
        check_label_count(plan, setting, int(value))
    # Rounding makes a shift independent of the engine's summation order.
    means = values[len(counts) :]
    rounded = [float(f"{mean:.12e}") if isfinite(mean) else 0.0 for mean in means]
    return dict(zip(quantities, rounded, strict=True))


class _GroupedQuery:
    """One scan, run by the constructor. If `shifts` is None, a subquery computes group means."""

    def __init__(
        self,
        builder: QueryBuilder,
        shifts: Mapping[CentredQuantity, float] | None,
        preconditioners: Sequence[Preconditioners] = (),
    ):
        self._builder = builder
        self._aggregate_indexes: dict[str, int] = {}
        self._computed_columns: list[str] = []
        plans, relation = builder.plans, builder.relation
        keys, similar_cells = self._build_group_keys()
        grouped = [*keys.values(), *similar_cells.values()]
        if shifts is None:
            source, self._shifts = self._join_group_means(grouped)
        else:
            source = builder.build_rows_query()
            self._shifts = {q: builder.dialect.format_number(value) for q, value in shifts.items()}
        aggregates = [
            PlanAggregates(builder, i, self, preconditioners[i] if preconditioners else {})
            for i in range(len(plans))
        ]
        unit_ranges = [
            {
                column: UnitRange(builder, i, plan.conversions[name], self)
                for column, name in plan.number_conversions.items()
                if builder.columns[column].kind == "text"
            }
            for i, plan in enumerate(plans)
        ]
        if computed := ", ".join(self._computed_columns):
            fence = builder.dialect.optimization_fence
            source = f"(SELECT *, {computed} FROM {source}{fence}) AS computed"

        build_count = builder.build_count
        unskipped = [self.add_aggregate(build_count(f"unskipped{i}")) for i in range(len(plans))]
        skipped = [self.add_aggregate(build_count(f"skipped{i}")) for i in range(len(plans))]
        rows = self.add_aggregate(build_count("1 = 1"))
        possibly_empty = self.add_aggregate(build_count(builder.empty_row_prefilter))

        selected = ", ".join([*grouped, *self._aggregate_indexes])
        query = f"SELECT {selected} FROM {source}{_group_by_ordinals(grouped)}"
        columns = relation.run_query(f"{query} LIMIT {MAX_TABLE_SIZE + 1}")
        self._columns = [to_float_array(column) for column in columns[len(grouped) :]]
        check_entry_count(plans[0], len(rows()))
        restored = list(map(builder.restore_type, [*keys, *similar_cells], columns, strict=False))
        statistics = [part.collect_statistics() for part in aggregates]
        self.results = [
            SqlScanResult(
                builder,
                plan_index=i,
                form=plan.form,
                row_count=int(rows().sum()),
                keys=dict(zip(keys, restored, strict=False)),
                similar_cells=dict(zip(similar_cells, restored[len(keys) :], strict=True)),
                statistics=statistics[i],
                used=statistics[i].rows,
                skipped=skipped[i](),
                total_label_columns=builder.total_label_columns,
                unit_ranges=unit_ranges[i],
            )
            for i, plan in enumerate(plans)
        ]
        self.invalid_counts = [
            int((unskipped[i]() - result.used).sum()) for i, result in enumerate(self.results)
        ]
        self.is_accurate = all(part.is_accurate for part in aggregates)
        self.needed_preconditioners = [part.needed_preconditioners for part in aggregates]
        needs_empty_check = relation.ignores_empty_rows and not builder.drop_empty_rows
        self.may_have_empty_rows = needs_empty_check and bool(np.any(possibly_empty()))

    def add_aggregate(self, aggregate: str) -> ResultGetter:
        index = self._aggregate_indexes.setdefault(aggregate, len(self._aggregate_indexes))
        return lambda: self._columns[index]

    def add_column(self, value: str) -> str:
        name = f"d{len(self._computed_columns)}"
        self._computed_columns.append(f"{value} AS {name}")
        return name

    def get_shift(self, quantity: CentredQuantity) -> str:
        return self._shifts[quantity]

    def _build_group_keys(self) -> tuple[dict[str, str], dict[str, str]]:
        """Return SQL by column for the keys, and for the cells similar to conditions' labels."""
        builder = self._builder

        def keep_similar_cells(name: str, labels: Sequence[str]) -> str:
            conversion = ColumnConversion("like", name, tuple(labels))
            is_similar = builder.converters[name].build_flag(conversion)
            return f"CASE WHEN {is_similar} THEN {builder.alias[name]} END"

        def keep_total_labels(name: str) -> str:
            dialect, converter = builder.dialect, builder.converters[name]
            has_hint = dialect.matches.format(
                converter.build_lowercase(total_rows.HINT_PATTERN),
                dialect.format_pattern(total_rows.HINT_PATTERN),
            )
            return f"CASE WHEN {has_hint} THEN {builder.alias[name]} END"

        keys = {name: keep_total_labels(name) for name in builder.total_label_columns}
        is_retained = " OR ".join(f"unskipped{i} OR skipped{i}" for i in range(len(builder.plans)))
        filtered = all(plan.data.where for plan in builder.plans)
        for name in (name for plan in builder.plans for name in plan.keys):
            alias = builder.alias[name]
            keys[name] = f"CASE WHEN {is_retained} THEN {alias} END" if filtered else alias
        labels_by_column: dict[str, list[str]] = {}
        for plan in builder.plans:
            for label_filter in plan.label_filters:
                labels = labels_by_column.setdefault(label_filter.column, [])
                labels.extend(label_filter.similar_labels)
        return keys, {
            name: keep_similar_cells(name, labels) for name, labels in labels_by_column.items()
        }

    def _join_group_means(self, grouped: list[str]) -> tuple[str, dict[CentredQuantity, str]]:
        builder, rows = self._builder, self._builder.build_rows_query()
        quantities = list_centred_quantities(builder)
        names = {quantity: f"mean{i}" for i, quantity in enumerate(quantities)}
        selected = [
            *(f"{key} AS key{i}" for i, key in enumerate(grouped)),
            *(f"{quantity.build_mean_sql(builder)} AS {name}" for quantity, name in names.items()),
        ]
        means = f"(SELECT {', '.join(selected)} FROM {rows}{_group_by_ordinals(grouped)}) AS means"
        equals = builder.dialect.null_safe_equals
        conditions = [equals.format(key, f"key{i}") for i, key in enumerate(grouped)]
        return f"{rows} JOIN {means} ON {' AND '.join(conditions) or '1 = 1'}", names


def _group_by_ordinals(keys: Sequence[str]) -> str:
    return group_by(range(1, len(keys) + 1))


def _diagnose_invalid_rows(builder: QueryBuilder, plan_index: int, invalid_count: int) -> SpecError:
    plan, sql = builder.plans[plan_index], builder.translators[plan_index]
    passes = [
        f"CASE WHEN {sql.translate_predicate(check.predicate)} THEN 1 ELSE 0 END"
        for check in plan.checks
    ]
    where = f"unskipped{plan_index} AND NOT used{plan_index}"
    diagnostics = []
    source = builder.build_rows_query(numbered=True)
    for row in builder.fetch_examples(source, where, min(invalid_count, MAX_REPORTED_ROWS), passes):
        failed = [check for check, passed in zip(plan.checks, row.extra, strict=True) if not passed]
        diagnostics += diagnose_row(plan, failed, row.cells, row.locate)
    return build_rows_error(diagnostics, invalid_count)
