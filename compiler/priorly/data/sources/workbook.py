"""A sheet of an Excel or OpenDocument workbook."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from priorly.data import cells
from priorly.data.plan import ScanPlan
from priorly.data.scan_result import ScanResult
from priorly.data.sources.base import SourceOptions
from priorly.data.sources.header import (
    MAX_TITLE_ROWS,
    HeaderCandidate,
    normalize_name,
    number_columns,
    select_header,
)
from priorly.data.sources.row_table import RowTableSource
from priorly.data.sources.workbook_xml import read_sheet_details
from priorly.errors import SourcePosition, quote_text, suggest_choices

type MergedRanges = list[tuple[tuple[int, int], tuple[int, int]]]


class WorkbookSource(RowTableSource):
    kind = "file"

    def __init__(self, path: Path, options: SourceOptions):
        self.name = options.data.file or path.name
        self._options = options
        try:
            with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
                self._sheet, header, sheet, self._merged = self._select_sheet(book)
            details = read_sheet_details(path, self._sheet)
        except (CalamineError, ParseError, BadZipFile) as error:
            raise options.get_location("file").build_error(
                f"{quote_text(self.name)} cannot be read as a workbook: {error}",
                "Save it again as `.xlsx`, without a password.",
            ) from None
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        self._merged += details.merged_ranges
        self._error_cells = details.error_cells
        if CellError in set(map(type, chain.from_iterable(rows))):
            self._error_cells |= {
                (i, j): cell.value
                for i, row in enumerate(rows)
                for j, cell in enumerate(row)
                if isinstance(cell, CellError)
            }
        if self._error_cells:  # calamine omits empty cells after the last value.
            height, width = (max(axis) + 1 for axis in zip(*self._error_cells, strict=True))
            rows += [[] for _ in range(height - len(rows))]
            width = max(width, len(rows[0]))
            rows = [row + [""] * (width - len(row)) for row in rows]
            for i, j in self._error_cells:
                rows[i][j] = ""
        self.has_header = options.data.header
        names = rows[header.row_index] if self.has_header else number_columns(len(rows[0]))
        self.header = [cells.to_label(cell) for cell in names]
        self._row_offset = header.row_index + 1
        self._stored_rows = self._rows = rows[self._row_offset :]

    def _select_sheet(
        self, book: CalamineWorkbook
    ) -> tuple[str, HeaderCandidate, Any, MergedRanges]:
        """Select the sheet named by `sheet`, or else the visible one with the required columns."""
        options, requested_name = self._options, self._options.data.sheet
        names = [meta.name for meta in book.sheets_metadata if meta.typ == SheetTypeEnum.WorkSheet]
        if requested_name is not None:
            matches = [
                name for name in names if normalize_name(name) == normalize_name(requested_name)
            ]
            if not matches:
                cause = f"{quote_text(self.name)} has no sheet {quote_text(requested_name)}"
                raise options.get_location("sheet").build_error(
                    cause, suggest_choices(requested_name, names)
                )
            names = matches[:1]
        sheets = []
        for name in names:
            sheet, merged = _load_sheet(book, name)
            rows = sheet.to_python(skip_empty_area=False, nrows=MAX_TITLE_ROWS)
            filled = [(i, row) for i, row in enumerate(rows) if any(map(cells.to_label, row))]
            candidates = [
                HeaderCandidate(i, row, _count_filled(row) > 1 or _count_filled(next_row) == 1)
                for (i, row), (_, next_row) in zip(filled, filled[1:] + filled[-1:], strict=True)
            ]
            if filled and not options.data.header:
                candidates = [HeaderCandidate(filled[0][0] - 1, number_columns(len(rows[0])), True)]
            if header := select_header(candidates, options.required_columns):
                sheets.append((name, header, sheet, merged))
        if not sheets:
            cause = (
                f"{quote_text(requested_name or self.name)} is empty: it has no header and no rows"
            )
            raise options.get_location("sheet" if requested_name else "file").build_error(cause)
        required_names = set(map(normalize_name, options.required_columns))
        complete = [
            name
            for name, header, *_ in sheets
            if header.count_matches(required_names) == len(required_names)
        ]
        if requested_name is None:
            visible = {
                m.name for m in book.sheets_metadata if m.visible == SheetVisibleEnum.Visible
            }
            sheets = [entry for entry in sheets if entry[0] in visible]
            if not sheets or (complete and visible.isdisjoint(complete)):
                hidden_name = (complete or [name for name in names if name not in visible])[0]
                raise options.get_location("file").build_error(
                    f"no visible sheet has these columns, and {quote_text(hidden_name)} is hidden",
                    f"If that sheet has the current data, add `sheet: {hidden_name}`.",
                )
            complete = [name for name in complete if name in visible]
        if len(complete) > 1:
            raise options.get_location("file").build_error(
                f"several sheets have these columns: {', '.join(map(quote_text, complete[:12]))}",
                f"Say which, as in `sheet: {complete[0]}`.",
            )
        return max(sheets, key=lambda entry: entry[1].count_matches(required_names))

    def scan_plans(self, plans: Sequence[ScanPlan]) -> Sequence[ScanResult]:
        """Fill in error values and merged labels, neither of which may revive an empty row."""
        used = {column for plan in plans for column in plan.names.values()}
        value_columns = {column for plan in plans for column in plan.value_columns}
        rows = self._rows = list(self._stored_rows)

        def set_cell(i: int, j: int, cell: Any) -> None:
            rows[i] = [*rows[i][:j], cell, *rows[i][j + 1 :]]

        for (i, j), text in self._error_cells.items():
            if i >= self._row_offset and self.header[j] in used:
                set_cell(i - self._row_offset, j, text)
        for (first_row, j), (last_row, _) in self._merged:
            # A merged number must not be counted twice.
            if (
                first_row >= self._row_offset
                and j < len(self.header)
                and self.header[j] not in value_columns
            ):
                for i in range(
                    first_row - self._row_offset + 1,
                    min(last_row - self._row_offset + 1, len(rows)),
                ):
                    if any(map(cells.to_label, rows[i])):
                        set_cell(i, j, rows[first_row - self._row_offset][j])
        return super().scan_plans(plans)

    def read_records(self) -> Sequence[Sequence[Any]]:
        return self._rows

    def locate_record(self, record_index: int, column: str) -> SourcePosition:
        row, letters = (
            self._row_offset + record_index + 1,
            _format_column_letters(self.header.index(column)),
        )
        return SourcePosition(
            self.name, row, text=f"sheet {self._sheet}, row {row}, cell {letters}{row}"
        )


def _load_sheet(book: CalamineWorkbook, name: str) -> tuple[Any, MergedRanges]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False), []
    return sheet, sheet.merged_cell_ranges


def _count_filled(row: Sequence[Any]) -> int:
    return sum(cell != "" for cell in row)


def _format_column_letters(column: int) -> str:
    quotient, remainder = divmod(column, 26)
    return (_format_column_letters(quotient - 1) if quotient else "") + chr(ord("A") + remainder)
