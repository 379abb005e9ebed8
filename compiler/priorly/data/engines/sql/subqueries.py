"""Builds the nested subqueries of a scan: cells, their conversions, and row states."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from priorly.data import cells, dates, total_rows
from priorly.data.columns import (
    Column,
    ColumnConversion,
    DictionaryColumn,
    NativeColumn,
    as_dictionary_column,
)
from priorly.data.diagnostics import Locator
from priorly.data.engines.sql.conversions import SqlConverter
from priorly.data.engines.sql.expressions import SqlTranslator, count_where, group_by, join_balanced
from priorly.data.engines.sql.relation import Relation
from priorly.data.filters import MAX_DATES, build_date_lookup
from priorly.data.plan import ScanPlan, resolve_number_format
from priorly.errors import SourcePosition

HEAD_ROW_COUNT = 20_000
"""The number of rows sampled before a scan."""


class ExampleRow(NamedTuple):
    cells: Mapping[str, Any]
    extra: Sequence[Any]
    locate: Locator


class QueryBuilder:
    """Builds subqueries with cells `c0, c1, …` and plan 0's `unskipped0`, `skipped0`, `used0`."""

    def __init__(self, relation: Relation, plans: Sequence[ScanPlan]):
        self.relation = relation
        self.plans = plans
        self.dialect = relation.dialect
        self.drop_empty_rows = False
        self.deduplicates = False
        """Whether equal rows are merged, with their count in the SQL column `multiplicity`."""
        self._samples: dict[str, Sequence[Any]] = {}
        required_columns = [name for plan in plans for name in plan.names.values()]
        self._select_columns(required_columns, "plain")
        self.total_label_columns = self._profile_first_rows()
        self.number_format = resolve_number_format(plans, self._sample_cells)
        self._select_columns([*required_columns, *self.total_label_columns], self.number_format)

        conversions = dict.fromkeys(r for plan in plans for r in plan.conversions.values())
        self._values = {r: f"v{i}" for i, r in enumerate(conversions) if r.is_value}
        self._flags = {r: f"f{i}" for i, r in enumerate(conversions) if not r.is_value}
        self._raw = [self._select_raw_value(*item) for item in self._values.items()]
        self.translators = [
            SqlTranslator(
                self.dialect,
                {name: self._values[r] for name, r in plan.conversions.items() if r.is_value},
                {name: self._flags[r] for name, r in plan.conversions.items() if not r.is_value},
            )
            for plan in plans
        ]

    def _select_columns(self, names: Sequence[str], number_format: cells.NumberFormat) -> None:
        labels = {name for plan in self.plans for name in plan.keys}
        labels.update(condition.column for plan in self.plans for condition in plan.label_filters)
        numeric = {r.column for plan in self.plans for r in plan.conversions.values() if r.is_value}
        by_name = {
            column.name: column.as_label(self.dialect) if column.name in labels else column
            for column in self.relation.columns
        }
        self.columns = {name: by_name[name] for name in names}
        self.alias = {name: f"c{i}" for i, name in enumerate(self.columns)}
        self._typed_aliases = {
            name: f"{self.alias[name]}_number"
            for name, column in self.columns.items()
            if column.typed_number and name in numeric
        }
        self.converters = {
            name: SqlConverter(self.dialect, self.alias[name], column.kind, number_format)
            for name, column in self.columns.items()
        }

    def _select_raw_value(self, conversion: ColumnConversion, alias: str) -> str:
        times = self._group_dates_by_bounds(conversion)
        value = self.converters[conversion.column].build_value(f"fast_{alias}", conversion, times)
        return f"{value} AS raw_{alias}"

    def _profile_first_rows(self) -> Sequence[str]:
        """Set `deduplicates` and `drop_empty_rows`; return the columns that may label totals."""
        keys = {name for plan in self.plans for name in plan.keys}
        values = [alias for name, alias in self.alias.items() if name not in keys]
        head = self._build_deduplication(self.build_cells_query(HEAD_ROW_COUNT))
        counts_query = (
            "SELECT count(*) AS distinct_count, sum(multiplicity) AS row_count, "
            f"{count_where(self.empty_row_prefilter)} AS empty_count FROM {head}{group_by(values)}"
        )
        singletons = count_where("row_count = 1")
        selected = f"sum(row_count), sum(distinct_count), {singletons}, sum(empty_count)"
        totals = self.relation.run_query(f"SELECT {selected} FROM ({counts_query}) AS head")
        row_count, distinct_count, singleton_count, empty_count = (
            to_float_array(column)[0] for column in totals
        )
        # Good-Turing: the fraction of singletons estimates the probability of an unseen row.
        is_saturated = singleton_count <= row_count / 200
        self.deduplicates = is_saturated and distinct_count <= 0.75 * row_count
        self.drop_empty_rows = self.relation.ignores_empty_rows and empty_count > 0
        texts = [column.name for column in self.relation.columns if column.kind == "text"]
        is_short = row_count <= total_rows.MAX_SHORT_TABLE_ROWS
        return total_rows.select_label_columns(texts) if is_short else ()

    @property
    def empty_row_prefilter(self) -> str:
        """A fast predicate that holds for every empty row, and for some others."""
        return _build_empty_row_prefilter(self.converters.values())

    def build_cells_query(self, limit: int | None = None, numbered: bool = False) -> str:
        selected = [f"{column.sql} AS {self.alias[name]}" for name, column in self.columns.items()]
        selected += [
            f"{self.columns[name].typed_number} AS {alias}"
            for name, alias in self._typed_aliases.items()
        ]
        if numbered:
            row_number = self.dialect.row_number if self.relation.ordered else "1"
            selected.append(f"{row_number} AS source_row")
        if self.drop_empty_rows:
            columns = self.relation.columns
            converters = [SqlConverter(self.dialect, c.sql, c.kind, "plain") for c in columns]
            is_empty = [c.build_flag(ColumnConversion("empty", "")) for c in converters]
            prefilter = _build_empty_row_prefilter(converters)
            exact_test = join_balanced("AND", is_empty)
            selected.append(f"CASE WHEN {prefilter} THEN {exact_test} ELSE 1 = 0 END AS is_empty")
        query = f"SELECT {', '.join(selected)} FROM {self.relation.sql}"
        query += f" LIMIT {limit}" if limit else ""
        if self.drop_empty_rows:
            query = f"SELECT * FROM ({query}) AS all_rows WHERE NOT is_empty"
        query = f"({query}) AS cells"
        return self._build_deduplication(query) if self.deduplicates and not numbered else query

    def _build_deduplication(self, cells: str) -> str:
        names = ", ".join([*self.alias.values(), *self._typed_aliases.values()])
        query = f"SELECT {names}, count(*) AS multiplicity FROM {cells} GROUP BY {names}"
        return f"({query}{self.dialect.optimization_fence}) AS deduplicated"

    def build_count(self, predicate: str) -> str:
        """Return an aggregate that counts the rows where `predicate` holds."""
        multiplicity = self.dialect.double.format("multiplicity")
        weighted_count = f"sum(CASE WHEN {predicate} THEN {multiplicity} ELSE 0 END)"
        return f"COALESCE({weighted_count}, 0)" if self.deduplicates else count_where(predicate)

    def get_value_alias(self, conversion: ColumnConversion) -> str:
        return self._values[conversion]

    def weight_by_multiplicity(self, value: str) -> str:
        """Return SQL for `value` times the number of rows that a deduplicated row represents."""
        return f"multiplicity * {value}" if self.deduplicates else value

    def _build_fast_value(self, conversion: ColumnConversion) -> str:
        value = self.converters[conversion.column].build_fast_value(conversion)
        typed = self._typed_aliases.get(conversion.column)
        return f"COALESCE({typed}, {value})" if typed else value

    def build_rows_query(self, limit: int | None = None, numbered: bool = False) -> str:
        fast_values = [f"{self._build_fast_value(r)} AS fast_{v}" for r, v in self._values.items()]
        conversions = [
            *(
                f"{self.converters[r.column].build_finite_value(f'raw_{v}', r)} AS {v}"
                for r, v in self._values.items()
            ),
            *(f"{self.converters[r.column].build_flag(r)} AS {f}" for r, f in self._flags.items()),
        ]
        states = [
            f"{sql.translate_predicate(getattr(plan, state))} AS {state}{i}"
            for i, (plan, sql) in enumerate(zip(self.plans, self.translators, strict=True))
            for state in ("unskipped", "skipped", "used")
        ]
        query = self.build_cells_query(limit, numbered)
        columns_by_layer = {
            "fast": fast_values,
            "raw": self._raw,
            "conversions": conversions,
            "states": states,
        }
        for name, added in columns_by_layer.items():
            selected = ", ".join(["*", *added])
            query = f"(SELECT {selected} FROM {query}{self.dialect.optimization_fence}) AS {name}"
        return query

    def restore_type(self, name: str, column: Column) -> Column:
        """Convert a fetched `column` back to the boolean or timestamp type of the column `name`."""
        kind = self.columns[name].kind
        if kind not in ("boolean", "time"):
            return column
        values = to_float_array(column)
        if kind == "time":
            microseconds = np.round(values * 1e6).astype("timedelta64[us]")
            return NativeColumn(microseconds + np.datetime64(0, "us"))
        codes = np.where(np.isnan(values), 2, values).astype(np.intp)
        return DictionaryColumn(codes, [False, True, None])

    def _restore_columns(self, fetched: Sequence[Column]) -> dict[str, Column]:
        """Return the leading columns of `fetched`, one for each alias, by name."""
        return {n: self.restore_type(n, c) for n, c in zip(self.alias, fetched, strict=False)}

    def list_distinct_labels(self, name: str, max_count: int) -> list[str]:
        source = f"{self.build_cells_query()} LIMIT {max_count}"
        return sorted(self._fetch_labels(name, f"SELECT DISTINCT {self.alias[name]} FROM {source}"))

    def _fetch_labels(self, name: str, query: str) -> list[str]:
        """Return the distinct labels in the result of `query`, which selects the column `name`."""
        encoded = as_dictionary_column(self.restore_type(name, self.relation.run_query(query)[0]))
        return list(dict.fromkeys(encoded.labels[code] for code in encoded.codes))

    def list_in_row_order(self, name: str) -> list[str]:
        value = self.columns[name].sql
        rows = f"SELECT {value} AS label, {self.dialect.row_number} AS n FROM {self.relation.sql}"
        query = f"SELECT label FROM ({rows}) AS numbered GROUP BY label ORDER BY min(n)"
        return self._fetch_labels(name, query)

    @cached_property
    def all_cells(self) -> tuple[dict[str, Column], Callable[[int, str], SourcePosition]]:
        """The columns of a short table, and a function from a row and column to its position."""
        source = self.build_cells_query(numbered=True)
        query = f"SELECT source_row, {', '.join(self.alias.values())} FROM {source}"
        row_numbers, *fetched = self.relation.run_query(query)
        columns = self._restore_columns(fetched)

        def locate_cell(row: int, name: str) -> SourcePosition:
            row_cells = {key: column.get_cell(row) for key, column in columns.items()}
            row_index = int(row_numbers.get_cell(row)) - 1
            (locator,) = self.relation.create_locators([(row_index, row_cells)])
            return locator(name)

        return columns, locate_cell

    def fetch_examples(
        self, source: str, where: str, max_count: int, extra: Sequence[str]
    ) -> list[ExampleRow]:
        """Fetch up to `max_count` rows of the numbered subquery `source` that satisfy `where`."""
        selected = ", ".join(["source_row", *self.alias.values(), *extra])
        query = f"SELECT {selected} FROM {source} WHERE {where} LIMIT {max_count}"
        row_numbers, *fetched = self.relation.run_query(query)
        columns, extra_columns = self._restore_columns(fetched), fetched[len(self.alias) :]
        rows = [
            (int(row_number) - 1, {name: column.get_cell(i) for name, column in columns.items()})
            for i, row_number in enumerate(to_float_array(row_numbers))
        ]
        return [
            ExampleRow(rows[i][1], [column.get_cell(i) for column in extra_columns], locator)
            for i, locator in enumerate(self.relation.create_locators(rows))
        ]

    def locate_label(
        self, name: str, label: str, row_predicate: str | None = None
    ) -> SourcePosition:
        """Locate the first `label` in column `name`, in a row where `row_predicate` holds."""
        is_text = self.columns[name].kind == "text"
        labels = cells.list_label_forms(label) if is_text else cells.list_spellings(label)
        conversion = ColumnConversion("is" if label else "empty", name, labels)
        predicate = self.converters[name].build_flag(conversion)
        build_query = self.build_rows_query if row_predicate else self.build_cells_query
        where = f"{row_predicate} AND {predicate}" if row_predicate else predicate
        examples = self.fetch_examples(build_query(numbered=True), where, 1, ())
        return examples[0].locate(name) if examples else SourcePosition(self.relation.name)

    def _sample_cells(self, name: str) -> Sequence[Any]:
        """Return the distinct cells in the first rows of a text column."""
        if self.columns[name].kind == "text" and name not in self._samples:
            typed = self._typed_aliases.get(name)
            where = f" WHERE {typed} IS NULL" if typed else ""
            source = self.build_cells_query(HEAD_ROW_COUNT) + where
            query = f"SELECT DISTINCT {self.alias[name]} FROM {source} ORDER BY 1"
            self._samples[name] = as_dictionary_column(self.relation.run_query(query)[0]).dictionary
        return self._samples.get(name, ())

    def _group_dates_by_bounds(
        self, conversion: ColumnConversion
    ) -> Mapping[float, Sequence[str]] | None:
        """Parse non-ISO dates in Python, and group those that compare equally with every bound.

        Returns each group's texts by one representative time, or None if the engine can parse them.
        """
        name = conversion.column
        if conversion.kind != "time" or dates.are_iso(self._sample_cells(name)):
            return None
        texts = self.list_distinct_labels(name, MAX_DATES + 1)
        representatives: dict[tuple[int, ...], float] = {}
        times: dict[float, list[str]] = {}
        lookup = build_date_lookup(self.plans[0], name, texts, partial(self.locate_label, name))
        for text, time in lookup.items():
            sides = tuple((time > bound) - (time < bound) for bound in conversion.time_bounds)
            times.setdefault(representatives.setdefault(sides, time), []).append(text)
        return times


def _build_empty_row_prefilter(converters: Iterable[SqlConverter]) -> str:
    return join_balanced("AND", [converter.build_blank_prefilter() for converter in converters])


def to_float_array(column: Column) -> Any:
    """Convert a fetched numeric column to float64, with NaN for null."""
    if isinstance(column, NativeColumn):
        return column.values.astype(float, copy=False)
    return np.array(column.dictionary, float)[column.codes]
