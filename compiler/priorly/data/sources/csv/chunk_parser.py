"""Parses chunks of CSV: regular ones with Polars, and the others with the `csv` module."""

import codecs
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import polars as pl

from priorly.data.sources.csv.bitmasks import CsvBitmasks, count_character
from priorly.data.sources.csv.dialect import CsvLayout, TextChunk, UnclosedQuoteError
from priorly.data.sources.notes import RowKind
from priorly.errors import SpecError

MULTIPLICITY = "multiplicity"
_CHUNK_LINE_COUNT = 600_000
"""Lines per chunk if rows are deduplicated; otherwise about its number of selected cells."""
_LEADING_BOM = re.compile(b"[\r\n]*" + codecs.BOM_UTF8)
"""Polars would drop a byte-order mark at the start of any chunk, not only the first."""
_MAX_BOUNDARY_SEARCH_BYTES = 100_000
"""How far back from a chunk's end to search for the start of a record."""


@dataclass(frozen=True)
class ParsedChunk:
    """Complete records. `cells` has the data rows as text, named by column index."""

    text: bytes
    line_offset: int
    cells: pl.DataFrame
    """If it has the column `MULTIPLICITY`, equal rows are merged into one."""
    is_last: bool
    notes: Sequence[str]

    @property
    def row_count(self) -> int:
        return _count_rows(self.cells)


class ChunkParser:
    """Parses the columns `names` of a large CSV file, chunk by chunk."""

    def __init__(self, layout: CsvLayout, names: Iterable[str]):
        self._layout = layout
        self._schema = {str(i): pl.String for i in range(len(layout.header))}
        self.columns = {name: str(layout.header.index(name)) for name in names}
        """Each column's index as text, since Polars would read some names as patterns."""
        first_rows = layout.read_first_rows()
        self._deduplicates = _has_many_duplicates(first_rows, list(map(int, self.columns.values())))
        self._last_is_filled = all("!" <= row[-1] <= "\x7f" for row in first_rows)
        separator = re.escape(layout.separator.encode())
        padding = rb'[\0-\t\v- "\x7f-\xff%b]*+' % separator
        comment = rb'%b#(?![0-9]|N/A)(?:[^%b\n]*+|[^"]*+")%b\n' % (padding, separator, padding)
        self._first_comment, self._later_comment = re.compile(comment), re.compile(b"\n" + comment)
        """These match at least every comment that is padded to the header's width."""

    def iter_chunks(
        self, ordered_map: Callable[[Any, Any], Iterator[Any]]
    ) -> Iterator[ParsedChunk]:
        """Yield the parsed chunks in file order. `ordered_map` is a `map` that may use threads."""
        line_offset = self._layout.line_offset
        line_count = (
            _CHUNK_LINE_COUNT
            if self._deduplicates
            else max(_CHUNK_LINE_COUNT // len(self.columns), _CHUNK_LINE_COUNT // 10)
        )
        texts = self._separate_footer(
            _align_to_records(self._layout.file.iter_chunks(line_offset, line_count))
        )
        unfinished, quote_error = b"", None
        for text, is_last, parsed in ordered_map(self._try_parse, texts):
            notes: Sequence[str] = ()
            if unfinished or parsed is None:
                text = unfinished + text
                try:
                    text_chunk = self.decode_chunk(text, line_offset, is_last)
                    selection = text_chunk.select_rows()
                except UnclosedQuoteError as error:
                    unfinished, quote_error = text, error
                    continue
                parsed = (
                    self._collect_columns(self.tabulate_rows(selection.rows).lazy()),
                    text_chunk.line_count,
                )
                unfinished, quote_error, notes = b"", None, selection.notes
            yield ParsedChunk(text, line_offset, parsed[0], is_last, notes)
            line_offset += parsed[1]
        if quote_error:
            raise quote_error

    def decode_chunk(self, text: bytes, line_offset: int, is_last: bool) -> TextChunk:
        with self._layout.file.translate_decode_errors():
            return TextChunk(self._layout, text.decode(), line_offset, is_last)

    def tabulate_rows(self, rows: Sequence[Sequence[str]]) -> pl.DataFrame:
        columns = {key: [row[int(key)] for row in rows] for key in self.columns.values()}
        return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))

    def _separate_footer(self, texts: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
        """Yield each text and whether it is the last, which has every row that may be a footer."""
        pending: list[bytes] = []
        for text in texts:
            if end := self._find_data_end(text):
                yield b"".join((*pending, text[:end])), False
                pending.clear()
            if end < len(text):
                pending.append(text[end:])
        yield b"".join(pending), True

    def _find_data_end(self, text: bytes) -> int:
        """Return the offset after the last record of `text` that is surely data, or 0."""
        layout, end, has_open_quote = self._layout, len(text), False
        record_end = end
        while end:
            start = text.rfind(b"\n", 0, end - 1) + 1
            has_open_quote ^= text.count(b'"', start, end) % 2 == 1
            end = start
            if has_open_quote and record_end - start < _MAX_BOUNDARY_SEARCH_BYTES:
                continue
            text_chunk = TextChunk(
                layout, text[start:record_end].decode(errors="replace"), 0, False
            )
            try:
                kind = layout.row_filter.classify_row(text_chunk.parse_records()[-1])
            except SpecError:  # Parsing the full chunk later shows whether this is an error.
                kind = None
            if kind is RowKind.DATA:
                return record_end
            if kind is RowKind.EMPTY and record_end == len(text):  # There may be a million more.
                filled_length = len(text[:start].rstrip(b"\r\n " + layout.separator.encode()))
                end = filled_length and text.index(b"\n", filled_length) + 1
            record_end, has_open_quote = end, False
        return 0

    def _try_parse(
        self, item: tuple[bytes, bool]
    ) -> tuple[bytes, bool, tuple[pl.DataFrame, int] | None]:
        text, is_last = item
        return text, is_last, None if is_last else self._parse_regular(text)

    def _parse_regular(self, text: bytes) -> tuple[pl.DataFrame, int] | None:
        """Return the cells and the line count, or None if Polars might differ from `csv.reader`."""
        masks = CsvBitmasks(text, self._layout.separator)
        if b"\r" in text and not masks.has_regular_returns:
            text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n")
            return self._parse_regular(text.replace(b"\r", b"\n"))
        if b"#" in text and (self._first_comment.match(text) or self._later_comment.search(text)):
            return None
        if (masks.has_quotes and not masks.has_regular_quotes) or _LEADING_BOM.match(text):
            return None
        try:
            cells, record_count, line_count = self._parse_with_polars(text, masks)
        except pl.exceptions.PolarsError, OSError:
            return None
        # Either no row is too short or none is too long, so the total validates every row.
        if masks.separator_count != record_count * (len(self._schema) - 1):
            return None
        return cells, line_count

    def _parse_with_polars(self, text: bytes, masks: CsvBitmasks) -> tuple[pl.DataFrame, int, int]:
        """Return the cells of the non-empty rows, the record count and the line count.

        Polars pads a short row with nulls, and rejects a long one only if it reads every column.
        """
        separator = self._layout.separator
        table = pl.scan_csv(
            text.lstrip(b"\r\n"), has_header=False, separator=separator, schema=self._schema
        )
        if self._last_is_filled and separator != " " and text[:1] not in b"\r\n":
            last = next(reversed(self._schema))
            if last in self.columns.values():
                rows = cells = self._collect_columns(table)
            else:
                rows = table.select(*self.columns.values(), last).collect()
                cells = self._collect_columns(rows.lazy())
            if _is_filled(rows[last]):
                return (
                    cells,
                    _count_rows(cells),
                    masks.line_count if masks.has_quotes else _count_rows(cells),
                )
        rows = table.collect()
        if separator == " " and any(rows.null_count().row(0)):
            raise pl.exceptions.ComputeError("a run of spaces is one separator")
        if not self._layout.row_filter.is_single_column:
            rows = _drop_empty_rows(rows, self._schema)
        else:  # Empty lines are blanks, and Polars was not given the leading ones.
            leading_count = text.count(b"\n", 0, len(text) - len(text.lstrip(b"\r\n")))
            rows = pl.concat((rows.clear(leading_count), rows))
            if rows.height != masks.line_count:
                raise pl.exceptions.ComputeError("the rows are not one to a line")
        return self._collect_columns(rows.lazy()), masks.record_count, masks.line_count

    def _collect_columns(self, rows: pl.LazyFrame) -> pl.DataFrame:
        """Collect the selected columns, merging equal rows if deduplication is enabled."""
        selected = list(self.columns.values())
        cells = rows.select(selected)
        if self._deduplicates:  # A fixed order keeps floating-point sums reproducible.
            cells = cells.group_by(selected, maintain_order=True).len(MULTIPLICITY)
        return cells.collect().fill_null("")


def _count_rows(cells: pl.DataFrame) -> int:
    return int(cells[MULTIPLICITY].sum()) if MULTIPLICITY in cells else cells.height


def _has_many_duplicates(rows: Sequence[Sequence[str]], column_indexes: Sequence[int]) -> bool:
    """Return whether enough `rows` are equal in `column_indexes` for deduplication to pay."""
    get_cells = itemgetter(*column_indexes)
    return len({get_cells(row) for row in rows if len(row) > max(column_indexes)}) < 0.9 * len(rows)


def _is_filled(cells: pl.Series) -> bool:
    """Return True only if no cell is blank. This fast test has false negatives."""
    return not cells.has_nulls() and not (cells < "!").any() and not (cells > "\x7f").any()


def _drop_empty_rows(rows: pl.DataFrame, columns: Collection[str]) -> pl.DataFrame:
    if any(_is_filled(rows[name]) for name in columns):
        return rows
    return rows.filter(pl.any_horizontal(pl.col(columns).str.strip_chars() != ""))


def _align_to_records(texts: Iterable[bytes]) -> Iterator[bytes]:
    """Move a quoted cell that spans two chunks into the second, where quote parity shows it."""
    remainder = b""
    for text in texts:
        text, remainder = remainder + text, b""
        if b'"' in text and count_character(text, '"') % 2:
            lines, quote_count = text[-_MAX_BOUNDARY_SEARCH_BYTES:].split(b"\n")[1:], 0
            for i in reversed(range(len(lines))):
                quote_count += lines[i].count(b'"')
                if quote_count % 2:
                    remainder = b"\n".join(lines[i:])
                    break
        yield text[: len(text) - len(remainder)]
    if remainder:
        yield remainder
