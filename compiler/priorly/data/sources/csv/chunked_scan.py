"""Scans a large CSV file in chunks, and merges their statistics."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from priorly.data import cells, dates, total_rows
from priorly.data.columns import ColumnConversion, DictionaryColumn
from priorly.data.diagnostics import MAX_REPORTED_ROWS
from priorly.data.engines.accumulator import PartialAggregate, ScanAccumulator
from priorly.data.engines.memory import MemoryScanResult
from priorly.data.filters import MAX_DATES, build_date_lookup
from priorly.data.plan import ScanPlan, resolve_number_format
from priorly.data.scan_result import ScanResult
from priorly.data.sources.base import FORMAT_SAMPLE_SIZE, Source
from priorly.data.sources.csv.chunk_parser import MULTIPLICITY, ChunkParser, ParsedChunk
from priorly.data.sources.csv.dialect import CsvLayout
from priorly.data.sources.csv.string_column import StringColumn
from priorly.data.sources.header import find_total_label_columns
from priorly.data.sources.notes import SkippedNotes
from priorly.data.summary_rows import TAIL_ROW_COUNT
from priorly.errors import Diagnostic, DiagnosticCollector, SourcePosition, SpecError
from priorly.numerics.arrays import Array

_THREAD_COUNT = 3
"""In addition to Polars' own threads. Each holds two chunks and their cells."""
_TAIL_BYTES = 50_000
type _ChunkResult = tuple[PartialAggregate, Mapping[str, Sequence[str]]]
"""One plan's entries in one chunk, and the cells similar to its conditions' labels."""


class LargeCsvSource(Source):
    kind = "file"

    def __init__(self, layout: CsvLayout):
        self._layout = layout
        self.name = layout.file.name
        self.header = layout.header
        self.has_header = layout.has_header

    def scan_plans(self, plans: Sequence[ScanPlan]) -> Sequence[ScanResult]:
        pool = self._layout.file.options.cleanup.enter_context(ThreadPoolExecutor(_THREAD_COUNT))
        scan = _ChunkedScan(self._layout, plans, partial(_map_in_order, pool))
        entries = scan.scan_file()
        self.notes = scan.skipped_notes.format_sentences()
        return entries


def _map_in_order[T, U](
    pool: ThreadPoolExecutor, function: Callable[[T], U], items: Iterable[T]
) -> Iterator[U]:
    """Like `pool.map`, but consume `items` lazily, with at most `_THREAD_COUNT` tasks ahead."""
    futures: deque[Future[U]] = deque()
    for item in items:
        futures.append(pool.submit(function, item))
        if len(futures) > _THREAD_COUNT:
            yield futures.popleft().result()
    while futures:
        yield futures.popleft().result()


class _ChunkedScan:
    def __init__(
        self, layout: CsvLayout, plans: Sequence[ScanPlan], ordered_map: Callable[..., Any]
    ):
        self._layout = layout
        self._plans = plans
        self._ordered_map = ordered_map
        self._total_label_columns = find_total_label_columns(layout.header, layout.read_last_rows())
        if len(layout.file.head) <= total_rows.MAX_SHORT_TABLE_ROWS * layout.file.line_length:
            self._total_label_columns = list(
                dict.fromkeys(
                    self._total_label_columns + total_rows.select_label_columns(layout.header)
                )
            )
        required_columns = (name for plan in plans for name in plan.names.values())
        self._parser = ChunkParser(layout, [*required_columns, *self._total_label_columns])
        self._date_lookups: dict[str, Mapping[str, float]] = {}
        self._number_format: cells.NumberFormat = "plain"
        self._last_chunks: list[ParsedChunk] = []
        self.skipped_notes = SkippedNotes()

    def scan_file(self) -> Sequence[ScanResult]:
        accumulators = [
            ScanAccumulator(plan, self._total_label_columns, self) for plan in self._plans
        ]
        diagnostics = DiagnosticCollector()
        for chunk, parts in self._ordered_map(
            self._reduce_chunk, self._iter_after_inferring_formats()
        ):
            if len(diagnostics.diagnostics) >= MAX_REPORTED_ROWS:
                unread = f"The rows after line {chunk.line_offset:,} have not been checked."
                raise SpecError(*diagnostics.diagnostics, Diagnostic(unread))
            self.skipped_notes.add_notes(chunk.notes)
            self._last_chunks.append(chunk)
            while sum(len(b.text) for b in self._last_chunks[1:]) >= _TAIL_BYTES:
                del self._last_chunks[0]
            for plan, accumulator, part in zip(self._plans, accumulators, parts, strict=True):
                if part:
                    accumulator.add_chunk(chunk.row_count, *part)
                else:
                    diagnostics.add(self._diagnose_chunk(plan, chunk))
        diagnostics.raise_if_any()
        for accumulator in accumulators:
            accumulator.finalize_result()
        return accumulators

    def _iter_chunks(self) -> Iterator[ParsedChunk]:
        return self._parser.iter_chunks(self._ordered_map)

    def _iter_after_inferring_formats(self) -> Iterator[ParsedChunk]:
        """Infer the number and date formats from the first rows, and return all the chunks."""
        chunks, head = self._iter_chunks(), []
        for chunk in chunks:
            head.append(chunk)
            if sum(chunk.row_count for chunk in head) >= FORMAT_SAMPLE_SIZE:
                break

        def sample_cells(name: str) -> list[str]:
            column = pl.concat(chunk.cells[self._parser.columns[name]] for chunk in head)
            return column.head(FORMAT_SAMPLE_SIZE).unique(maintain_order=True).to_list()

        self._number_format = resolve_number_format(
            self._plans, sample_cells, self._layout.separator
        )
        conversions = (
            conversion for plan in self._plans for conversion in plan.conversions.values()
        )
        for name in {conversion.column for conversion in conversions if conversion.kind == "time"}:
            if not dates.are_iso(sample_cells(name)):
                texts = self.list_distinct(name, MAX_DATES + 1)
                locate = partial(self.locate_label, None, name)
                self._date_lookups[name] = build_date_lookup(self._plans[0], name, texts, locate)
        return chain(head, chunks)

    def _wrap_columns(self, table: pl.DataFrame) -> dict[str, StringColumn]:
        return {
            name: StringColumn(table[column], self._date_lookups.get(name, {}))
            for name, column in self._parser.columns.items()
        }

    def _evaluate_plan(
        self,
        plan: ScanPlan,
        table: pl.DataFrame,
        locate: Callable[[int, str], SourcePosition] | None = None,
    ) -> MemoryScanResult:
        locate = locate or (lambda row, column: SourcePosition(self._layout.file.name))
        return MemoryScanResult(
            plan, self._wrap_columns(table), table.height, self._number_format, locate
        )

    @np.errstate(all="ignore")  # NumPy's error state is per thread.
    def _reduce_chunk(self, chunk: ParsedChunk) -> tuple[ParsedChunk, list[_ChunkResult | None]]:
        """Return `chunk` and each plan's result, which is None if some row is invalid."""
        table, columns = chunk.cells, self._parser.columns
        multiplicity = (
            table[MULTIPLICITY].to_numpy().astype(float) if MULTIPLICITY in table else None
        )
        total_labels = {
            name: _keep_total_labels(table[columns[name]]) for name in self._total_label_columns
        }
        texts = self._wrap_columns(table)
        parts: list[_ChunkResult | None] = []
        for plan in self._plans:
            try:
                rows = self._evaluate_plan(plan, table)
            except SpecError:
                parts.append(None)
                continue
            keys = total_labels | {name: table[columns[name]] for name in plan.keys}
            observed_labels: dict[str, list[str]] = {}
            for label_filter in plan.label_filters:
                similar = texts[label_filter.column].list_similar_cells(label_filter.similar_labels)
                observed_labels.setdefault(label_filter.column, []).extend(similar)
            parts.append((PartialAggregate.from_rows(rows, keys, multiplicity), observed_labels))
        return chunk, parts

    def _parse_with_positions(
        self, chunk: ParsedChunk
    ) -> tuple[pl.DataFrame, Callable[[int, str], SourcePosition]]:
        """Parse `chunk` again with `csv.reader`; return its cells and their locator."""
        text_chunk = self._parser.decode_chunk(chunk.text, chunk.line_offset, chunk.is_last)
        rows, indexes, _ = text_chunk.select_rows()
        table = self._parser.tabulate_rows(rows)
        return table, lambda row, column: text_chunk.locate_record(indexes[row], column)

    def _diagnose_chunk(self, plan: ScanPlan, chunk: ParsedChunk) -> SpecError:
        try:
            self._evaluate_plan(plan, *self._parse_with_positions(chunk))
        except SpecError as error:
            return error
        raise AssertionError("Polars and Python have split a block differently")

    def locate_label(self, plan: ScanPlan | None, name: str, label: str) -> SourcePosition:
        """Locate the first `label` in the column `name`, among the rows that `plan` keeps."""
        conversion = ColumnConversion(
            "is" if label else "empty", name, cells.list_label_forms(label)
        )

        def find_first_row(table: pl.DataFrame) -> int | None:
            is_match = self._wrap_columns(table)[name].convert_cells(conversion, "plain") != 0
            if plan and is_match.any():
                rows = self._evaluate_plan(plan, table)
                is_match &= rows.used | rows.skipped
            return int(is_match.argmax()) if is_match.any() else None

        for chunk in self._iter_chunks():
            if find_first_row(chunk.cells) is not None:
                table, locate = self._parse_with_positions(chunk)
                return locate(find_first_row(table) or 0, name)
        return SourcePosition(self._layout.file.name)

    def list_distinct(self, name: str, max_count: int) -> list[str]:
        """Return a column's labels in the order of their first rows."""
        labels = pl.Series(dtype=pl.String)
        for chunk in self._iter_chunks():
            labels = pl.concat((labels, chunk.cells[self._parser.columns[name]]))
            labels = labels.unique(maintain_order=True)
            if len(labels) >= max_count:
                break
        column = DictionaryColumn.from_cells(labels.head(max_count).to_list())
        return list(dict.fromkeys(column.labels))

    def read_last_rows(self, plan: ScanPlan) -> MemoryScanResult | None:
        """Split the last lines again, with the columns that may label them."""
        text = b"".join(chunk.text[-_TAIL_BYTES:] for chunk in self._last_chunks)
        lines = text[-_TAIL_BYTES:].splitlines(keepends=True)[len(text) >= _TAIL_BYTES :]
        lines = lines[-TAIL_ROW_COUNT:]
        header, last_chunk = self._layout.header, self._last_chunks[-1]
        parser = ChunkParser(
            self._layout, [*self._parser.columns, *total_rows.select_label_columns(header)]
        )

        def locate_cell(row: int, name: str) -> SourcePosition:
            line_count = last_chunk.line_offset + len(last_chunk.text.splitlines())
            text_chunk = parser.decode_chunk(b"".join(lines), line_count - len(lines), True)
            return text_chunk.locate_record(indexes[row], name)

        try:
            rows, indexes, _ = parser.decode_chunk(b"".join(lines), 0, True).select_rows()
            table = parser.tabulate_rows(rows)
            columns = {
                name: StringColumn(table[column], self._date_lookups.get(name, {}))
                for name, column in parser.columns.items()
            }
            return MemoryScanResult(
                plan, columns, table.height, self._number_format, locate_cell, validate=False
            )
        except SpecError:  # The lines begin inside a quoted cell.
            return None

    def read_numbers(self, name: str) -> Array:
        def read_chunk(table: pl.DataFrame) -> Array:
            conversion = ColumnConversion("number", name)
            values = self._wrap_columns(table)[name].convert_cells(conversion, self._number_format)
            return (
                np.repeat(values, table[MULTIPLICITY].to_numpy())
                if MULTIPLICITY in table
                else values
            )

        return np.concatenate([read_chunk(chunk.cells) for chunk in self._iter_chunks()])


def _keep_total_labels(column: pl.Series) -> pl.Series:
    """Blank every cell that cannot be the label of a total row."""
    return column.set(column.str.to_lowercase().str.contains(total_rows.HINT_PATTERN).not_(), "")
