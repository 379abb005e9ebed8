"""Separates the data rows of a CSV file or a sheet from empty rows, comments and footnotes."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from math import isfinite
from operator import itemgetter
from typing import Any, NamedTuple

from priorly.data import cells
from priorly.errors import quote_text

SAMPLE_ROWS = 200
"""The number of rows from which `RowFilter` infers the table's columns."""
_MAX_REPORTED_NOTES = 10
_MAX_NOTE_LENGTH = 200
_LETTER = r"[^\W\d_]"
_PADDED_COMMENT = re.compile(rf"(?!#\s*\d+$)(#+(\s|$)|#+{_LETTER}+[:,]?\s)")
"""Unlike the labels `#1`, `# 1`, `#ff0000` and `#N/A`."""
_MARKED_NOTE = re.compile(rf"(?s){_LETTER}[\w .'’-]{{0,40}}(:(\s|$)|：)|\(.*\)\.?$")
_WORD = re.compile(_LETTER)
_PHRASE = re.compile(rf"{_LETTER}{{2}}\S*\s+\S*{_LETTER}{{2}}")

type Row = Sequence[Any]


class RowKind(Enum):
    DATA = auto()
    EMPTY = auto()
    COMMENT = auto()
    MARKED_NOTE = auto()
    """`Word: …` or `(…)`, which is a note if no data row follows it."""
    UNMARKED_NOTE = auto()
    """Other text in one cell, which is a note if it also follows an empty row."""


class QuotedBlankRow(list[str]):
    """The line `""`, which is how a one-column file marks a blank as data."""


class RowSelection(NamedTuple):
    rows: Sequence[Row]
    indexes: Sequence[int]
    """Of each data row among all the records."""
    notes: Sequence[str]


class RowFilter:
    def __init__(self, header: Row, sample: Sequence[Row], min_cell_count: int = 0):
        """`header` is empty if the table has none; `sample` is the first rows under it.

        A row with fewer than `min_cell_count` cells is incomplete.
        """
        self._min_cell_count = min_cell_count
        filled = [indexes for row in (header, *sample) if (indexes := _find_filled(row))]
        self._first_column = min((indexes[0] for indexes in filled), default=0)
        self.is_single_column = min_cell_count <= self._first_column + 1 and all(
            indexes == [self._first_column] for indexes in filled
        )
        # In a single column of labels, any text may be a label.
        labels = (
            cells.to_label(cell) for row in sample for cell in row if not cells.is_blank(cell)
        )
        first_label = next((label for label in labels if not label.startswith("#")), "0")
        self._allows_notes = not self.is_single_column or _is_value(first_label)

    def classify_row(self, row: Row) -> RowKind:
        filled = _find_filled(row)
        if not filled:
            return RowKind.DATA if isinstance(row, QuotedBlankRow) else RowKind.EMPTY
        text, is_incomplete = cells.to_label(row[filled[0]]), len(row) < self._min_cell_count
        if filled[0] > self._first_column or not self._allows_notes:
            return RowKind.DATA
        if is_incomplete and text.startswith("#"):
            return RowKind.COMMENT
        if len(filled) > 1 or not isinstance(row[filled[0]], str) or _is_value(text):
            return RowKind.DATA
        if _PADDED_COMMENT.match(text):
            return RowKind.COMMENT
        if _MARKED_NOTE.match(text) and _WORD.search(text):
            return RowKind.MARKED_NOTE
        # With all its separators, `user7,,` is a row of blanks.
        is_note = (_WORD if is_incomplete else _PHRASE).search(text[:_MAX_NOTE_LENGTH])
        return RowKind.UNMARKED_NOTE if is_note and not self.is_single_column else RowKind.DATA

    def find_footer(self, rows: Sequence[Row]) -> int:
        """Return the index from which `rows`, the table's last, are all empty or notes."""
        start = len(rows)
        for index in reversed(range(len(rows))):
            kind = self.classify_row(rows[index])
            if kind is RowKind.DATA:
                break
            if kind is RowKind.EMPTY or (kind is not RowKind.UNMARKED_NOTE and start == index + 1):
                start = index
        return start

    def select_rows(self, rows: Sequence[Row], is_last: bool) -> RowSelection:
        """Return the data rows, and the text of the notes.

        `is_last` is whether `rows` end the table. Each row has at least one cell. In a
        single-column table, an empty row above the footer is a data row with a blank cell.
        """
        end = self.find_footer(rows) if is_last else len(rows)
        first_cells = set(map(itemgetter(0), rows))
        suspects = {cell for cell in first_cells if cells.to_label(cell)[:1] in ("", "#", "\x1a")}
        candidates = (index for index in range(end) if rows[index][0] in suspects)
        dropped = (RowKind.COMMENT,) if self.is_single_column else (RowKind.COMMENT, RowKind.EMPTY)
        skipped = {index for index in candidates if self.classify_row(rows[index]) in dropped}
        texts = (_join_cells(rows[index]) for index in (*sorted(skipped), *range(end, len(rows))))
        indexes = [index for index in range(end) if index not in skipped] if skipped else range(end)
        return RowSelection([rows[index] for index in indexes], indexes, list(filter(None, texts)))


class SkippedNotes:
    """The first notes of a table, and a count of all."""

    def __init__(self, texts: Sequence[str] = ()):
        self._texts: list[str] = []
        self._count = 0
        self.add_notes(texts)

    def add_notes(self, texts: Sequence[str]) -> None:
        self._texts += texts[: _MAX_REPORTED_NOTES - len(self._texts)]
        self._count += len(texts)

    def format_sentences(self) -> list[str]:
        if not self._count:
            return []
        texts = (" ".join(text.replace("`", "'").split()) for text in self._texts)
        notes_text = ", ".join(quote_text(text, _MAX_NOTE_LENGTH) for text in texts)
        unlisted_count = self._count - len(self._texts)
        more = f" and {unlisted_count:,} more" if unlisted_count else ""
        return [f"Lines skipped as notes: {notes_text}{more}."]


def _find_filled(row: Row) -> list[int]:
    """Return the indexes of the non-empty cells. U+001A is the end-of-file mark of DOS."""
    if row.count("") == len(row):
        return []
    return [index for index, cell in enumerate(row) if cells.to_label(cell) not in ("", "\x1a")]


def _join_cells(row: Row) -> str:
    return ", ".join(cells.to_label(row[index]) for index in _find_filled(row))


def _is_value(cell: Any) -> bool:
    """Return whether `cell` is a number or a boolean, with either decimal mark."""
    return isfinite(cells.parse_binary(cell, ".")) or isfinite(cells.parse_number(cell, ","))
