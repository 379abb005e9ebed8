"""In-memory data frames. Each library dictionary-encodes its own label columns."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
lazy import polars as pl
lazy import pyarrow as pa
lazy from pyarrow import compute as arrow_compute

from priorly.data import total_rows
from priorly.data.columns import (
    Column,
    ColumnConversion,
    DictionaryColumn,
    build_column,
    column_from_array,
)
from priorly.data.sources.base import InMemorySource, SourceOptions
from priorly.errors import SourcePosition, quote_text
from priorly.numerics.arrays import Array, Index


class DataFrameSource(InMemorySource):
    kind = "frame"
    name = "the data frame"

    def __init__(self, frame: Any, options: SourceOptions):
        self._location = options.data.location
        self._row_indexes: Index | None = None
        self._read_column: Callable[[int], Column]
        library = type(frame).__module__.partition(".")[0]
        if library == "polars" and hasattr(frame, "collect_schema"):
            names = frame.collect_schema().names()
            frame = frame.collect() if hasattr(frame, "collect") else frame
            self._read_column = lambda i: column_from_polars(frame.to_series(i))
        elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
            levels = [n for n in frame.index.names if n is not None and n not in frame.columns]
            names = [*frame.columns, *levels]
            width = len(frame.columns)
            self._read_column = lambda i: _from_pandas(
                frame.iloc[:, i] if i < width else frame.index.get_level_values(names[i])
            )
        elif isinstance(frame, Mapping):
            names = list(frame)
            self._read_column = lambda i: self._convert_sequence(names[i], frame[names[i]])
        elif library == "pyarrow" and hasattr(frame, "column_names"):
            names = frame.column_names
            self._read_column = lambda i: _from_arrow(frame.column(i))
        else:
            raise self._location.build_error(
                f"`data=` is a {type(frame).__name__}, not a data frame",
                "Pass a pandas, Polars, Arrow or Spark frame, or a dict of columns.",
            )
        self.header = [str(name) for name in names]

    def load_columns(self, names: Sequence[str]) -> Mapping[str, Column]:
        columns = {name: self._read_column(self.header.index(name)) for name in names}
        lengths = {name: len(column) for name, column in columns.items()}
        self.row_count = lengths[names[0]]
        if len(set(lengths.values())) > 1:
            lengths_text = ", ".join(
                f"{quote_text(name)} has {length:,}" for name, length in lengths.items()
            )
            raise self._location.build_error(f"the columns differ in length: {lengths_text}")
        if self.row_count <= total_rows.MAX_SHORT_TABLE_ROWS:
            labels = self._load_label_columns(names)
            self.total_label_columns = list(labels)
            columns |= labels
        is_empty = self._find_empty_rows(columns) if len(self.header) > 1 else None
        self._row_indexes = None if is_empty is None else np.flatnonzero(~is_empty)
        if self._row_indexes is None:
            return columns
        self.row_count = len(self._row_indexes)
        return {name: column.take(self._row_indexes) for name, column in columns.items()}

    def _load_label_columns(self, loaded: Sequence[str]) -> dict[str, Column]:
        """Load the columns that could label a total row. A pandas index is last in the header."""
        candidates = total_rows.select_label_columns([*self.header[:4], *self.header[4:][-1:]])
        columns = {
            n: self._read_column(self.header.index(n)) for n in candidates if n not in loaded
        }
        return {
            n: c
            for n, c in columns.items()
            if isinstance(c, DictionaryColumn) and len(c) == self.row_count
        }

    def _find_empty_rows(self, loaded: Mapping[str, Column]) -> Array | None:
        """Return the mask of empty rows, or None. Other columns are read only while any may be
        empty.
        """
        others = (self._read_column(i) for i, name in enumerate(self.header) if name not in loaded)
        is_empty = np.ones(self.row_count, bool)
        for columns in (
            sorted(loaded.values(), key=lambda c: isinstance(c, DictionaryColumn)),
            others,
        ):
            for column in columns:
                if len(column) == self.row_count:
                    is_empty &= column.convert_cells(ColumnConversion("empty", ""), "plain") != 0
                if not is_empty.any():
                    return None
        return is_empty

    def locate_cell(self, row: int, column: str) -> SourcePosition:
        index = row if self._row_indexes is None else int(self._row_indexes[row])
        return SourcePosition(f"{self.name}, row {index + 1} (position {index})")

    def _convert_sequence(self, name: Any, values: Any) -> Column:
        library = type(values).__module__.partition(".")[0]
        if reader := {
            "pandas": _from_pandas,
            "polars": column_from_polars,
            "pyarrow": _from_arrow,
        }.get(library):
            return reader(values)
        if isinstance(values, np.ndarray) and values.ndim == 1:
            return (
                _from_cells(values.tolist())
                if values.dtype == object
                else column_from_array(values)
            )
        if isinstance(values, Sequence) and not isinstance(values, str | bytes):
            return _from_cells(values)
        raise self._location.build_error(
            f"{quote_text(name)} is not a column", "Give a list or a flat array."
        )


def _from_cells(cells: Sequence[Any]) -> Column:
    return build_column(_convert_scalars(cells))


def _convert_scalars(cells: Sequence[Any]) -> Sequence[Any]:
    """Replace the scalars of NumPy, pandas and Arrow by Python's, and their nulls by None."""
    if all(cell_type.__module__ == "builtins" for cell_type in set(map(type, cells))):
        return cells
    return list(map(_convert_scalar, cells))


def _convert_scalar(cell: Any) -> Any:
    if isinstance(cell, np.floating):
        return float(cell if isinstance(cell, float) else str(cell))  # Shortest decimal text.
    if isinstance(cell, np.datetime64 | np.timedelta64):  # Nanoseconds would become integers.
        return cell.astype(f"{cell.dtype.kind}8[us]").item()
    if isinstance(cell, np.generic):
        return cell.item()
    if type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if hasattr(cell, "as_py"):
        return _from_arrow(pa.repeat(cell, 1)).get_cell(0)
    return cell


def _from_pandas(series: Any) -> Column:
    if hasattr(series.dtype, "pyarrow_dtype"):
        return _from_arrow(pa.array(series))
    if hasattr(series.dtype, "fill_value"):  # Sparse.
        subtype = series.dtype.subtype
        if subtype.kind == "f" or (subtype.kind in "biu" and not series.hasnans):
            return column_from_array(np.asarray(series.fillna(np.nan), subtype))
        return _from_cells(series.tolist())
    if isinstance(series.dtype, np.dtype) and series.dtype != object:
        return column_from_array(series.to_numpy())
    if series.dtype.kind == "f" or (series.dtype.kind in "biu" and not series.hasnans):
        array = series.to_numpy(series.dtype.numpy_dtype, na_value=_get_na_value(series))
        return column_from_array(array)
    if getattr(series.dtype, "tz", None):
        return column_from_array(series.to_numpy("datetime64[us]"))
    ordered = bool(getattr(series.dtype, "ordered", False))
    try:
        codes, dictionary = series.factorize(sort=ordered)
    except TypeError:
        return _from_cells(series.tolist())
    return _from_nullable_codes(codes, _convert_scalars(list(np.asarray(dictionary))), ordered)


def _get_na_value(series: Any) -> Any:
    return np.nan if series.dtype.kind == "f" else series.dtype.numpy_dtype.type(0)


def column_from_polars(series: Any) -> Column:
    dtype = series.dtype
    if dtype.is_float() or dtype in (pl.Date, pl.Datetime):
        return column_from_array(series.to_numpy())
    is_128_bit = dtype in (pl.Int128, pl.UInt128)
    if (dtype.is_integer() or dtype == pl.Boolean) and not is_128_bit and not series.has_nulls():
        return column_from_array(series.to_numpy())
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration):
        return _from_cells(series.to_list())
    text, ordered = series.cast(pl.String), dtype == pl.Enum
    dictionary = dtype.categories if ordered else text.drop_nulls().unique(maintain_order=True)
    if len(dictionary) == len(text) and not ordered:
        return DictionaryColumn(np.arange(len(text)), series.to_list())
    codes = text.cast(pl.Enum(dictionary)).to_physical().cast(pl.Int64).fill_null(-1)
    if dtype == pl.String or ordered or not len(dictionary):
        return _from_nullable_codes(codes.to_numpy(), dictionary.to_list(), ordered)
    distinct = series.drop_nulls().unique(maintain_order=True)
    return _from_nullable_codes(codes.to_numpy(), distinct.to_list())


def _from_arrow(array: Any) -> Column:
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if pa.types.is_run_end_encoded(array.type):
        array = arrow_compute.run_end_decode(array)
    dtype = array.type
    exact = (pa.types.is_integer(dtype) or pa.types.is_boolean(dtype)) and not array.null_count
    if exact or pa.types.is_floating(dtype) or pa.types.is_timestamp(dtype):
        return column_from_array(array.to_numpy(zero_copy_only=False))
    if pa.types.is_nested(dtype):
        return build_column(array.to_pylist())
    encoded = array.dictionary_encode()
    codes = encoded.indices.cast(pa.int64()).fill_null(-1).to_numpy()
    dictionary, ordered = encoded.dictionary, encoded.type.ordered
    if pa.types.is_string(dictionary.type) or pa.types.is_large_string(dictionary.type):
        return _from_nullable_codes(
            codes, dictionary.to_numpy(zero_copy_only=False).tolist(), ordered
        )
    if pa.types.is_floating(dictionary.type):
        return _from_nullable_codes(
            codes, _convert_scalars(list(dictionary.to_numpy(False))), ordered
        )
    return _from_nullable_codes(codes, dictionary.to_pylist(), ordered)


def _from_nullable_codes(
    codes: Index, dictionary: Sequence[Any], ordered: bool = False
) -> DictionaryColumn:
    """Build a dictionary column in which a code of -1 becomes a blank."""
    is_null = codes < 0
    if not is_null.any():
        return DictionaryColumn(codes, dictionary, ordered)
    return DictionaryColumn(np.where(is_null, len(dictionary), codes), [*dictionary, ""], ordered)
