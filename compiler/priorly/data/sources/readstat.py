"""Stata, SPSS and SAS files, read by pyreadstat. Only the columns in use are held in memory."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from math import isfinite, nan
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyreadstat

from priorly.data import cells
from priorly.data.columns import Column, ColumnConversion, DictionaryColumn, as_dictionary_column
from priorly.data.engines.memory import MemoryScanResult
from priorly.data.sources.base import SourceOptions
from priorly.data.sources.dataframe import DataFrameSource, column_from_polars
from priorly.errors import SourceLocation, SourcePosition, quote_text
from priorly.numerics.arrays import Array

_COLUMN_CHUNK_SIZE = 20
_TRANSPORT_RECORD_SIZE = 80
_TRANSPORT_MEMBER = b"HEADER RECORD*******MEMB"


class LabelledColumn(DictionaryColumn):
    """Codes with value labels: keys are labels, numbers are codes, and conditions take either."""

    def __init__(
        self,
        name: str,
        stored: DictionaryColumn,
        value_labels: Mapping[Any, str],
        location: SourceLocation,
    ):
        """`stored` has the codes. The labels are ordered by code."""
        order = sorted(
            range(len(stored.dictionary)),
            key=lambda i: (not stored.labels[i], stored.dictionary[i]),
        )
        self.stored = DictionaryColumn(
            np.argsort(order)[stored.codes], [stored.dictionary[i] for i in order]
        )
        codes = self.stored.labels
        labels = [
            value_labels.get(value, "").strip() or code
            for value, code in zip(self.stored.dictionary, codes, strict=True)
        ]
        counts = Counter(labels)
        distinct = [
            f"{label} ({code})" if counts[label] > 1 and not cells.is_blank(label) else label
            for label, code in zip(labels, codes, strict=True)
        ]
        super().__init__(self.stored.codes, distinct, ordered=True)
        self._name, self._location = name, location
        # Stata's `encode` gives the texts "10" and "20" the codes 1 and 2.
        self._conflicts = [
            (code, label)
            for code, label in zip(codes, labels, strict=True)
            if isfinite(number := cells.parse_number(label, "plain"))
            and number != cells.parse_number(code, "plain")
        ]

    def take(self, rows: Array) -> LabelledColumn:
        subset = copy(self)
        subset.stored = self.stored.take(rows)
        subset.codes = subset.stored.codes
        return subset

    def list_codes(self) -> list[str]:
        """Return the codes that a condition may list in place of their labels."""
        return [] if self._conflicts else self.stored.labels

    def convert_cells(
        self, conversion: ColumnConversion, number_format: cells.NumberFormat
    ) -> Array:
        from_labels = super().convert_cells(conversion, number_format)
        if conversion.kind in ("is", "like") and not self._conflicts:
            return np.maximum(from_labels, self.stored.convert_cells(conversion, number_format))
        lowercase_labels = {label.lower() for label in self.labels}
        has_yes = not lowercase_labels.isdisjoint(cells.YES)
        is_yes_no = has_yes and not lowercase_labels.isdisjoint(cells.NO)
        if not conversion.is_value or (conversion.kind == "binary" and is_yes_no):
            return from_labels
        if self._conflicts:
            code, label = self._conflicts[0]
            raise self._location.build_error(
                f"{quote_text(self._name)} has the code {code} with the value label "
                f"{quote_text(label)}, "
                "so its numbers are ambiguous",
                "Save the column with the numbers that are meant, and without value labels.",
            )
        blank_conversion = ColumnConversion("blank", conversion.column)
        is_blank = super().convert_cells(blank_conversion, number_format)
        return np.where(is_blank, nan, self.stored.convert_cells(conversion, number_format))


class LabelledScanResult(MemoryScanResult):
    def list_observed_labels(self, column: str) -> list[str]:
        key = self.keys[column]
        codes = key.list_codes() if isinstance(key, LabelledColumn) else []
        return [*super().list_observed_labels(column), *codes]


class ReadStatSource(DataFrameSource):
    """User-defined and extended missing values are blanks, as in the programs' own analyses."""

    kind = "file"
    result_class = LabelledScanResult

    def __init__(self, path: Path, options: SourceOptions, file_format: str):
        """`file_format` completes the name of pyreadstat's function, as in `read_sav`."""
        self.name = options.data.file or path.name
        self._path, self._options, self._format = path, options, file_format
        self._location = options.get_location("file")
        self._columns: dict[str, Column] = {}
        self._read_column = self._get_column
        if file_format == "xport":
            self._check_transport_file()
        self.header = self._read_file(metadataonly=True)[1].column_names

    def load_columns(self, names: Sequence[str]) -> Mapping[str, Column]:
        self._cache_columns(names)
        return super().load_columns(names)

    def locate_cell(self, row: int, column: str) -> SourcePosition:
        index = row if self._row_indexes is None else int(self._row_indexes[row])
        return SourcePosition(f"{self.name}, row {index + 1}")

    def _check_transport_file(self) -> None:
        """The format has no row count, so pyreadstat takes whatever follows the header for rows."""
        with self._path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
            if len(content) % _TRANSPORT_RECORD_SIZE:
                cause = f"{quote_text(self.name)} cannot be read: it is truncated"
                raise self._location.build_error(cause, "Fetch or export it again.")
            if content.find(_TRANSPORT_MEMBER, 0) != content.rfind(_TRANSPORT_MEMBER, 0):
                cause = f"{quote_text(self.name)} holds several SAS data sets"
                raise self._location.build_error(
                    cause, "Export the one to analyse to a file of its own."
                )

    def _get_column(self, index: int) -> Column:
        """Each read parses the whole file, so the next columns are read along with this one."""
        if self.header[index] not in self._columns:
            self._cache_columns(self.header[index : index + _COLUMN_CHUNK_SIZE])
        return self._columns[self.header[index]]

    def _cache_columns(self, names: Sequence[str]) -> None:
        if not (new_names := [name for name in names if name not in self._columns]):
            return
        with self._options.report_activity(f"Reading {self.name}"):
            frame, metadata = self._read_file(usecols=new_names)
        for name in new_names:
            is_float32 = metadata.readstat_variable_types[name] == "float"
            series = frame[name]
            if is_float32 and series.dtype.is_float():  # Stata's default type.
                series = series.cast(pl.Float32)
            column = column_from_polars(series)
            if value_labels := metadata.variable_value_labels.get(name):
                column = LabelledColumn(
                    name, as_dictionary_column(column), value_labels, self._location
                )
            self._columns[name] = column

    def _read_file(self, **options: Any) -> tuple[pl.DataFrame, Any]:
        if encoding := self._options.data.encoding:
            options["encoding"] = encoding
        read = getattr(pyreadstat, f"read_{self._format}")
        try:
            return read(self._path, output_format="polars", **options)
        except (
            pyreadstat.ReadstatError,
            pyreadstat.PyreadstatError,
            ValueError,
            OverflowError,
        ) as error:
            raise self._location.build_error(
                f"{quote_text(self.name)} cannot be read as a .{self._format} file: {error}",
                "Export it again. If its text is not decoded, name its `encoding`.",
            ) from None
