"""In-memory columns, and their conversion to numbers."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from math import nan
from operator import not_
from typing import Any, Literal

import numpy as np
lazy import polars as pl

from priorly.data import cells, dates
from priorly.numerics.arrays import Array, Index


@dataclass(frozen=True)
class ColumnConversion:
    """A conversion of each cell of `column` to one number. Every engine implements each `kind`.

    `number`, `binary` and `time` (seconds since 1970) are NaN where a cell does not parse. `unit`
    is the index in `cells.UNITS`, or a scalar if no cell has a unit. The others are 0 or 1: `blank`
    also holds for NA, `empty` only for empty text, `is` for one of `labels`, and `like` for one of
    them ignoring case.
    """

    kind: Literal["number", "binary", "time", "unit", "blank", "empty", "is", "like"]
    column: str
    labels: tuple[str, ...] = ()
    blank_is_zero: bool = False
    time_bounds: tuple[float, ...] = ()
    """The only values that a time is compared with."""
    is_count: bool = False

    def get_number_format(self, table_format: cells.NumberFormat) -> cells.NumberFormat:
        """Return the format for this column. A count of `2.000` needs a known decimal mark."""
        return "ambiguous" if self.is_count and table_format == "plain" else table_format

    @property
    def is_value(self) -> bool:
        return self.kind in ("number", "binary", "time")


class DictionaryColumn:
    """A dictionary-encoded column: row `i` holds `dictionary[codes[i]]`, of any type."""

    def __init__(self, codes: Index, dictionary: Sequence[Any], ordered: bool = False):
        self.codes = codes
        self.dictionary = dictionary
        self.ordered = ordered
        """Whether the order of `dictionary` is meaningful, as in an ordered categorical."""

    @classmethod
    def from_cells(cls, column: Sequence[Any]) -> DictionaryColumn:
        dictionary = dict.fromkeys(column)
        if len(dictionary) == len(column):
            return cls(np.arange(len(column)), column)
        code_by_cell = {cell: i for i, cell in enumerate(dictionary)}
        codes = np.fromiter(map(code_by_cell.__getitem__, column), np.intp, len(column))
        return cls(codes, list(code_by_cell))

    @cached_property
    def labels(self) -> list[str]:
        try:
            texts = list(map(str.strip, self.dictionary))
        except TypeError:
            texts = list(map(cells.to_label, self.dictionary))
        return texts if "".join(texts).isascii() else list(map(cells.normalize_label, texts))

    def __len__(self) -> int:
        return len(self.codes)

    def get_cell(self, row: int) -> Any:
        return self.dictionary[self.codes[row]]

    def take(self, rows: Index) -> DictionaryColumn:
        return DictionaryColumn(self.codes[rows], self.dictionary, self.ordered)

    def convert_cells(
        self, conversion: ColumnConversion, number_format: cells.NumberFormat
    ) -> Array:
        if conversion.kind == "unit":
            text = "".join(cell for cell in self.dictionary if isinstance(cell, str))
            if not re.search("[^-+0-9.,e ]", text):
                return np.array(cells.NO_UNIT)
        return self._convert_dictionary(conversion, number_format)[self.codes]

    def _convert_dictionary(
        self, conversion: ColumnConversion, number_format: cells.NumberFormat
    ) -> Array:
        def map_cells(convert: Callable[[Any], float], source: Sequence[Any]) -> Array:
            return np.fromiter(map(convert, source), float, len(source))

        match conversion.kind:
            case "number":
                return map_cells(
                    lambda cell: cells.parse_number(cell, number_format), self.dictionary
                )
            case "binary":
                return map_cells(
                    lambda cell: cells.parse_binary(cell, number_format), self.dictionary
                )
            case "unit":
                return map_cells(cells.get_unit_index, self.dictionary)
            case "time":
                timestamps = dates.parse_dates(self.labels)
                return map_cells(
                    lambda timestamp: dates.to_epoch_seconds(timestamp) if timestamp else nan,
                    timestamps,
                )
            case "blank":
                return map_cells(lambda text: text.lower() in cells.BLANKS, self.labels)
            case "empty":
                return (
                    np.zeros(len(self.labels)) if all(self.labels) else map_cells(not_, self.labels)
                )
            case "is":
                return map_cells(set(conversion.labels).__contains__, self.labels)
            case "like":
                lowercase_labels = {text.lower() for text in conversion.labels}
                return map_cells(lambda text: text.lower() in lowercase_labels, self.labels)


class NativeColumn:
    """A NumPy array of numbers, booleans or timestamps, in which NaN and NaT are blanks."""

    def __init__(self, values: Array):
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def get_cell(self, row: int) -> Any:
        return self.values[row].item()

    def take(self, rows: Index) -> NativeColumn:
        return NativeColumn(self.values[rows])

    def dictionary_encode(self) -> DictionaryColumn:
        dictionary, codes = np.unique(self.values, return_inverse=True)
        return DictionaryColumn(codes, dictionary.tolist())

    def convert_cells(
        self, conversion: ColumnConversion, number_format: cells.NumberFormat
    ) -> Array:
        values, kind = self.values, self.values.dtype.kind
        if conversion.kind in ("blank", "empty"):
            return np.isnan(values) if kind in "fM" else np.zeros((), bool)
        if conversion.kind in ("number", "binary") and kind != "M":
            numbers = values.astype(float, copy=False)
            if kind == "f" and np.isinf(numbers).any():
                return np.where(np.isinf(numbers), nan, numbers)
            return numbers
        if conversion.kind == "time" and kind == "M":
            return np.asarray((values - np.datetime64(dates.EPOCH)) / np.timedelta64(1, "s"))
        if conversion.kind in ("is", "like") and kind != "M":
            return np.isin(values, parse_numeric_labels(conversion.labels, values.dtype))
        return self.dictionary_encode().convert_cells(conversion, number_format)


type Column = DictionaryColumn | NativeColumn


def parse_numeric_labels(labels: Sequence[str], dtype: np.dtype[Any]) -> Array:
    """Return as numbers the `labels` that a column of `dtype` could hold."""
    numbers = [cells.parse_number(text, "plain") for text in labels]
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.array([value for value in numbers if value == value], dtype)
    # float64 would round a long id to a neighbouring one.
    exact = [
        Decimal(text) if text.lstrip("-").replace(".", "").isdecimal() else Decimal(value)
        for text, value in zip(labels, numbers, strict=True)
        if value % 1 == 0
    ]
    limits = np.iinfo(np.uint64 if dtype == np.uint64 else np.int64)
    return np.array(
        [int(value) for value in exact if limits.min <= value <= limits.max], limits.dtype
    )


def build_column(column: Sequence[Any]) -> Column:
    """Build a column from Python objects."""
    types = set(map(type, column))
    if types <= {float}:
        return NativeColumn(np.array(column, float))
    if bool in types and types & {int, float}:  # As keys, True and 1 would be the same.
        column = [cells.to_label(cell) if isinstance(cell, bool) else cell for cell in column]
    if not all(issubclass(cell_type, Hashable) for cell_type in types):
        column = [cell if isinstance(cell, Hashable) else str(cell) for cell in column]
    return DictionaryColumn.from_cells(column)


def column_from_array(array: Array) -> Column:
    """Build a column from a NumPy array, which may be masked."""
    if np.ma.is_masked(array) and array.dtype.kind in "fM":
        array = np.ma.filled(array, np.datetime64("NaT") if array.dtype.kind == "M" else nan)
    if array.dtype.kind == "m":  # `tolist` would give nanoseconds as integers.
        array = array.astype("timedelta64[us]")
    if np.ma.is_masked(array) or array.dtype.kind not in "biufM":
        return build_column(array.tolist())
    array = np.asarray(array)
    if array.dtype.kind == "f" and array.itemsize < 8:
        return NativeColumn(widen_floats(array))
    return NativeColumn(array.astype("datetime64[us]") if array.dtype.kind == "M" else array)


def widen_floats(array: Array) -> Array:
    """Convert float16 or float32 to float64 by shortest decimal text: 0.1, not 0.10000000149."""
    if array.itemsize == 2:  # Polars would print these as float32.
        dictionary, codes = np.unique(array, return_inverse=True)
        return dictionary.astype(str).astype(float)[codes]
    return pl.Series(array.astype(np.float32)).cast(pl.String).cast(pl.Float64).to_numpy()


def as_dictionary_column(column: Column) -> DictionaryColumn:
    return column if isinstance(column, DictionaryColumn) else column.dictionary_encode()


def convert_column(
    column: Column, conversion: ColumnConversion, number_format: cells.NumberFormat
) -> Array:
    """Apply `conversion` to `column`, including its `blank_is_zero` and `is_count` options."""
    values = column.convert_cells(conversion, conversion.get_number_format(number_format))
    if conversion.blank_is_zero:
        return np.where(
            column.convert_cells(ColumnConversion("blank", conversion.column), number_format),
            0.0,
            values,
        )
    return values
