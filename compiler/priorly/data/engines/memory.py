"""Runs a plan on rows held in memory."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from priorly.data.cells import NumberFormat, list_label_forms
from priorly.data.columns import (
    Column,
    ColumnConversion,
    DictionaryColumn,
    NativeColumn,
    as_dictionary_column,
    convert_column,
)
from priorly.data.dates import AmbiguousDateError
from priorly.data.diagnostics import (
    MAX_REPORTED_ROWS,
    build_ambiguous_date_error,
    build_rows_error,
    diagnose_row,
)
from priorly.data.plan import ScanPlan
from priorly.errors import Diagnostic, SourcePosition
from priorly.expressions.evaluation import evaluate_expression
from priorly.expressions.nodes import Node, Number
from priorly.family.aggregation import evaluate_aggregates
from priorly.family.statistics import Statistics
from priorly.numerics.arrays import Array, Index
from priorly.numerics.grouped_reductions import Grouping


class MemoryScanResult:
    """A plan evaluated on in-memory columns, one entry per row. The constructor validates them."""

    def __init__(
        self,
        plan: ScanPlan,
        columns: Mapping[str, Column],
        row_count: int,
        number_format: NumberFormat,
        locate: Callable[[int, str], SourcePosition],
        total_label_columns: Sequence[str] = (),
        validate: bool = True,
    ):
        self.plan = plan
        self.keys = columns
        self.row_count = row_count
        self.total_label_columns = total_label_columns
        self.locate = locate
        self._number_format = number_format
        self._values = {}
        for name, conversion in plan.conversions.items():
            try:
                self._values[name] = convert_column(
                    columns[conversion.column], conversion, number_format
                )
            except AmbiguousDateError as error:
                position = self.locate_label(conversion.column, error.text, include_unused=True)
                raise build_ambiguous_date_error(conversion.column, error, position) from None
        self.used = self._evaluate_predicate(plan.unskipped)
        self.skipped = self._evaluate_predicate(plan.skipped)
        invalid_rows = np.flatnonzero(self.used & ~self._evaluate_predicate(plan.valid))
        if validate and len(invalid_rows):
            diagnostics = [
                diagnostic
                for row in invalid_rows[:MAX_REPORTED_ROWS]
                for diagnostic in self._diagnose_row(int(row))
            ]
            raise build_rows_error(diagnostics, len(invalid_rows))

    def _evaluate_predicate(self, predicate: Node) -> Array:
        if isinstance(predicate, Number):
            return np.full(self.row_count, bool(predicate.value))
        mask = evaluate_expression(predicate, self._values) != 0
        return mask if mask.ndim else np.full(self.row_count, mask)

    def _diagnose_row(self, row: int) -> list[Diagnostic]:
        values = {name: v[row] if v.ndim else v for name, v in self._values.items()}
        failed = [
            check for check in self.plan.checks if not evaluate_expression(check.predicate, values)
        ]
        cells = {name: column.get_cell(row) for name, column in self.keys.items()}
        return diagnose_row(self.plan, failed, cells, partial(self.locate, row))

    def aggregate_entries(
        self,
        selected: Index | None,
        index: Index,
        group_count: int,
        multiplicity: Array | None = None,
    ) -> Statistics:
        """Aggregate the `selected` rows by `index`, counting each row `multiplicity` times."""
        plan, values = self.plan, self._values
        if selected is not None:
            values = {name: v[selected] if v.ndim else v for name, v in values.items()}
            multiplicity = None if multiplicity is None else multiplicity[selected]
        grouping = Grouping(index, group_count, multiplicity)
        return evaluate_aggregates(plan.form, plan.meanings, values, plan.labels, grouping)

    def locate_label(self, column: str, label: str, include_unused: bool = False) -> SourcePosition:
        encoded = as_dictionary_column(self.keys[column])
        forms = list_label_forms(label)
        is_match = np.array([text in forms for text in encoded.labels])[encoded.codes]
        is_candidate = is_match if include_unused else is_match & self.used
        return self.locate(int(np.argmax(is_candidate)), column)

    def list_observed_labels(self, column: str) -> list[str]:
        encoded = as_dictionary_column(self.keys[column])
        present = np.flatnonzero(np.bincount(encoded.codes, minlength=1))
        return [encoded.labels[i] for i in present]

    list_distinct_labels = list_observed_labels

    def list_unit_examples(self, column: str) -> list[str]:
        source = self.keys[column]
        if isinstance(source, NativeColumn):
            return []
        is_relevant = self.used & (self._values[self.plan.number_conversions[column]] != 0)
        units = source.convert_cells(ColumnConversion("unit", column), self._number_format)
        first_rows = []
        while is_relevant.any():
            first_rows.append(row := int(is_relevant.argmax()))
            if not units.ndim:
                break
            is_relevant &= units != units[row]
        return DictionaryColumn.from_cells([source.get_cell(row) for row in first_rows]).labels

    def read_last_rows(self) -> MemoryScanResult:
        return self

    def read_numbers(self, column: str) -> Array:
        conversion = ColumnConversion("number", column)
        return convert_column(self.keys[column], conversion, self._number_format)

    def list_in_row_order(self, column: str) -> list[str]:
        encoded = as_dictionary_column(self.keys[column])
        labels = (encoded.labels[code] for code in dict.fromkeys(encoded.codes.tolist()))
        return list(dict.fromkeys(labels))
