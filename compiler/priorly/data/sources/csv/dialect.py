"""Infers the layout of delimited text and parses it. `csv.reader` defines the semantics."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from priorly.data.sources.base import SourceOptions
from priorly.data.sources.header import (
    MAX_TITLE_ROWS,
    HeaderCandidate,
    normalize_name,
    number_columns,
    select_header,
)
from priorly.data.sources.notes import SAMPLE_ROWS, QuotedBlankRow, RowFilter, RowKind, RowSelection
from priorly.data.sources.row_table import RowTableSource
from priorly.data.sources.text_file import LINE_END, TextFile
from priorly.errors import Diagnostic, SourcePosition, SpecError, quote_text

SEPARATORS = (",", ";", "\t", "|")
NO_SEPARATOR = "\x1f"
"""The separator of a single-column file, whose cells may contain commas."""
MAX_CELL_LENGTH = 2**24
_MAX_LOOKAHEAD_LINES = 1000
_HEAD_ROW_COUNT = 5_000

csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))


class CsvLayout:
    """A file's separator, header, and number of lines above its first row."""

    def __init__(self, file: TextFile):
        self.file = file
        self.has_header = file.options.data.header
        lines = re.split(LINE_END, file.head, maxsplit=2 * MAX_TITLE_ROWS)
        lines = [line + "\n" for line in lines[: 2 * MAX_TITLE_ROWS]]
        if self.has_header:
            candidate = select_header(_iter_header_candidates(lines), file.options.required_columns)
        else:
            candidate = _infer_headerless_layout(lines, file.options)
        if candidate is None:
            cause = f"{quote_text(file.name)} is empty: it has no header and no rows"
            raise file.options.get_location("file").build_error(cause, "Export the data again.")
        self.header = [name.strip() for name in candidate.cells]
        self.separator = candidate.separator if len(self.header) > 1 else NO_SEPARATOR
        self.min_cell_count = max(i + 1 for i, name in enumerate(self.header) if name)
        """A row may omit the trailing columns that have no name."""
        self.line_offset = candidate.row_index
        if self.has_header:
            parser = _create_strict_reader(lines[candidate.row_index :], candidate.separator)
            next(parser)
            self.line_offset += parser.line_num
        sample = _parse_leniently(lines[self.line_offset :][:SAMPLE_ROWS], self.separator)
        self.row_filter = RowFilter(
            self.header if self.has_header else (), sample, self.min_cell_count
        )

    def read_first_rows(self) -> list[list[str]]:
        lines = self.file.head.split("\n", _HEAD_ROW_COUNT)
        return self._split_ignoring_quotes(lines[self.line_offset : -1])

    def read_last_rows(self) -> list[list[str]]:
        """Return the last three rows above any footer."""
        rows = self._split_ignoring_quotes(self.file.read_last_lines(SAMPLE_ROWS))
        return [row for row in rows if self.row_filter.classify_row(row) is RowKind.DATA][-3:]

    def _split_ignoring_quotes(self, lines: Iterable[str]) -> list[list[str]]:
        return [line.replace('"', "").split(self.separator) for line in lines]


class UnclosedQuoteError(SpecError):
    """A chunk ends inside a quoted cell."""


class TextChunk:
    """Complete lines from the body of a CSV file, parsed with `csv.reader`."""

    def __init__(self, layout: CsvLayout, text: str, line_offset: int, is_last: bool):
        self._layout = layout
        self._lines = io.StringIO(text.replace("\r\r\n", "\n"), newline=None).readlines()
        self._line_offset = line_offset
        self._is_last = is_last
        self.line_count = len(self._lines)

    def parse_records(self) -> list[list[str]]:
        """Return each record's cells, however many there are."""
        parser, width = self._create_reader(), len(self._layout.header)
        records: list[list[str]] = []
        try:
            for row in parser:
                if width == 1 and row == [""] and '"' in self._lines[parser.line_num - 1]:
                    row = QuotedBlankRow(row)
                records.append(row or [""])
        except csv.Error as error:
            raise self._build_quote_error(len(records), error) from None
        return records

    def select_rows(self) -> RowSelection:
        """Return the data rows, each with as many cells as the header."""
        selection = self._layout.row_filter.select_rows(self.parse_records(), self._is_last)
        width = len(self._layout.header)
        rows = [
            row if len(row) == width else self._normalize_row(index, row)
            for index, row in zip(selection.indexes, selection.rows, strict=True)
        ]
        return selection._replace(rows=rows)

    def _create_reader(self) -> Any:
        return _create_strict_reader(self._lines, self._layout.separator)

    def _normalize_row(self, record_index: int, row: Sequence[str]) -> list[str]:
        """Pad or trim `row` to the header's width; raise if more than empty cells differ."""
        width = len(self._layout.header)
        filled = [i + 1 for i, cell in enumerate(row) if cell.strip(" \t\u00a0\x1a")]
        if not filled:
            return [""] * width
        if filled[-1] <= width and len(row) >= self._layout.min_cell_count:
            return [*row, *[""] * width][:width]
        expected = f"the header has {width}" if self._layout.has_header else f"most have {width}"
        cause = f"this row has {len(row)} cell{'s' * (len(row) > 1)}, but {expected}"
        fix = (
            f"Put quotes round any cell that has {_describe_separator(self._layout.separator)} in "
            "it."
            if len(row) > width
            else "Complete the row, or if it is a note, delete it or begin it with `#`."
        )
        raise SpecError(Diagnostic(cause, fix, self.locate_record(record_index)))

    def _build_quote_error(self, record_index: int, error: csv.Error) -> SpecError:
        cause = "the quotes in this row do not pair up"
        fix = 'Close each quoted cell right before its separator, and write "" for a quote inside.'
        if "limit" in str(error):
            cause = (
                f"a cell is over {MAX_CELL_LENGTH:,} characters long, or a quote is never closed"
            )
        error_class = UnclosedQuoteError if "end of data" in str(error) else SpecError
        return error_class(Diagnostic(cause, fix, self.locate_record(record_index)))

    def locate_record(self, record_index: int, column: str | None = None) -> SourcePosition:
        """Return the position of the record's cell in `column`, or of the record if it is None."""
        parser, name = self._create_reader(), self._layout.file.name
        deque(islice(parser, record_index), maxlen=0)
        text = "".join(self._lines[parser.line_num : parser.line_num + _MAX_LOOKAHEAD_LINES])
        line = self._line_offset + parser.line_num + 1
        if column is None:
            return SourcePosition(name, line, text=text.partition("\n")[0])
        separator, column_index = (
            re.escape(self._layout.separator),
            self._layout.header.index(column),
        )
        cell = rf' *(?:"(?:[^"]|"")*"|[^{separator}\n]*)'
        match = re.match(rf"(?:{cell}{separator}){{{column_index}}} *({cell})", text)
        start, end = match.span(1) if match else (0, 0)
        line_start = text.rfind("\n", 0, start) + 1
        line_text = text[line_start:].partition("\n")[0]
        line += text.count("\n", 0, start)
        return SourcePosition(name, line, start - line_start + 1, line_text, max(end - start, 1))


class SmallCsvSource(RowTableSource):
    kind = "file"

    def __init__(self, layout: CsvLayout):
        self.name = layout.file.name
        self.header = layout.header
        self.separator = layout.separator
        self.has_header = layout.has_header
        text = layout.file.head
        if layout.line_offset:
            *_, text = re.split(LINE_END, text + "\r\n", maxsplit=layout.line_offset)
        self._chunk = TextChunk(layout, text, layout.line_offset, is_last=True)

    def read_records(self) -> Sequence[Sequence[str]]:
        return self._chunk.parse_records()

    def select_rows(self) -> RowSelection:
        return self._chunk.select_rows()

    def locate_record(self, record_index: int, column: str) -> SourcePosition:
        return self._chunk.locate_record(record_index, column)


def _create_strict_reader(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _parse_leniently(lines: Iterable[str], separator: str) -> list[list[str]]:
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _infer_headerless_layout(
    lines: Sequence[str], options: SourceOptions
) -> HeaderCandidate | None:
    """Return numbered columns, with the first separator that splits most rows of `lines`."""
    is_preamble = re.compile(r"\s*$|sep=.$").match
    line_index = next((i for i, line in enumerate(lines) if not is_preamble(line)), None)
    if line_index is None:
        return None
    filled = [line for line in lines[line_index:] if line.strip()]
    sample = [line for line in filled if not line.startswith("#")] or filled
    # Commas and spaces also occur within numbers and labels.
    separators = ["\t", ";", "|"]
    if options.data.decimal != "," or set(options.required_columns) != {"1"} or '"' in sample[0]:
        separators.append(",")
    if set(options.required_columns) != {"1"}:
        separators.append(" ")
    for separator in separators:
        widths = [len(row) for row in _parse_leniently(sample, separator)]
        if 2 * widths.count(1) <= len(widths):
            [(width, _)] = Counter(width for width in widths if width > 1).most_common(1)
            return HeaderCandidate(line_index, number_columns(width), True, separator)
    return HeaderCandidate(line_index, number_columns(1), True, NO_SEPARATOR)


def _iter_header_candidates(lines: Sequence[str]) -> Iterator[HeaderCandidate]:
    """Yield a candidate for each line and separator, each parsed independently of lines above."""
    for separators in (SEPARATORS, (" ",)):
        for line_index, line in enumerate(lines[:MAX_TITLE_ROWS]):
            candidates = []
            for separator in [s for s in separators if s in line] or [NO_SEPARATOR]:
                try:
                    reader = _create_strict_reader(islice(lines, line_index, None), separator)
                    header = next(reader)
                except csv.Error:
                    continue
                if any(map(str.strip, header)):
                    candidates.append(
                        HeaderCandidate(
                            line_index, header, _matches_next_row(header, reader), separator
                        )
                    )
            yield from sorted(candidates, key=lambda candidate: -len(candidate.cells))


def _matches_next_row(header: list[str], reader: Iterator[list[str]]) -> bool:
    """Return whether the next data row in `reader` has the width of `header`."""
    try:
        rows = (row for row in reader if any(map(str.strip, row)))
        next_row = next((row for row in rows if not row[0].startswith("# ")), header)
    except csv.Error:
        return False
    if len(header) == 1 and next_row is not header:
        # A title may be a column's name, but then the header that comes next has it too.
        next_cells = re.split("[,;\t|]", ",".join(next_row))
        return normalize_name(header[0]) not in map(normalize_name, next_cells)
    return abs(len(next_row) - len(header)) <= (next_row[-1] == "" or header[-1] == "")


def _describe_separator(separator: str) -> str:
    return {"\t": "a tab", " ": "a space"}.get(separator, f"`{separator}`")
