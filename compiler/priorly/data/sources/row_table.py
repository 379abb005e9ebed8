"""A source of rows under a header: a small text file or a worksheet."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

from priorly.data import cells
from priorly.data.columns import Column, build_column
from priorly.data.sources.base import InMemorySource
from priorly.data.sources.header import find_total_label_columns
from priorly.data.sources.notes import SAMPLE_ROWS, RowFilter, RowSelection, SkippedNotes
from priorly.data.summary_rows import is_summary_label
from priorly.data.total_rows import MAX_SHORT_TABLE_ROWS, select_label_columns
from priorly.errors import Diagnostic, SourcePosition, SpecError


class RowTableSource(InMemorySource):
    has_header = True
    _record_indexes: Sequence[int]

    @abstractmethod
    def read_records(self) -> Sequence[Sequence[Any]]:
        """Return the rows below the header, each with the header's number of cells."""

    @abstractmethod
    def locate_record(self, record_index: int, column: str) -> SourcePosition: ...

    def select_rows(self) -> RowSelection:
        records = self.read_records()
        row_filter = RowFilter(self.header if self.has_header else (), records[:SAMPLE_ROWS])
        return row_filter.select_rows(records, is_last=True)

    def load_columns(self, names: Sequence[str]) -> Mapping[str, Column]:
        records, self._record_indexes, notes = self.select_rows()
        self.notes = SkippedNotes(notes).format_sentences()
        first_cells = set(map(itemgetter(self.header.index(names[0])), records))
        distinct = set(map(cells.to_label, first_cells))
        self.row_count = len(records)
        if self.has_header and names[0] in distinct and len(self.header) > 1:
            self._reject_repeated_header(records, names[0])
        boundary_rows = (
            records if self.row_count <= MAX_SHORT_TABLE_ROWS else [records[0], *records[-3:]]
        )
        self.total_label_columns = find_total_label_columns(self.header, boundary_rows)
        has_summary = any(is_summary_label(cell) for row in boundary_rows[-3:] for cell in row[:5])
        label_columns = (
            select_label_columns(self.header)
            if has_summary or self.row_count <= MAX_SHORT_TABLE_ROWS
            else ()
        )
        return {
            name: build_column(list(map(itemgetter(self.header.index(name)), records)))
            for name in dict.fromkeys((*names, *self.total_label_columns, *label_columns))
        }

    def locate_cell(self, row: int, column: str) -> SourcePosition:
        return self.locate_record(self._record_indexes[row], column)

    def _reject_repeated_header(self, records: Sequence[Sequence[Any]], column: str) -> None:
        header = list(self.header)
        for i, row in enumerate(records):
            if [cells.to_label(cell).lstrip("\ufeff") for cell in row] == header:
                fix = "Delete it, if the rows below it belong to the same table."
                raise SpecError(
                    Diagnostic("this row repeats the header", fix, self.locate_cell(i, column))
                )
