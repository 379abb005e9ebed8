"""A Polars text column. Regular cells are converted vectorised, and the others in Python."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from math import nan
from typing import Any

import numpy as np
import polars as pl

from priorly.data import dates
from priorly.data.cells import INVISIBLES, NO_UNIT, SPACES, NumberFormat
from priorly.data.columns import ColumnConversion, DictionaryColumn, as_dictionary_column
from priorly.data.sources.dataframe import column_from_polars
from priorly.numerics.arrays import Array, Index

_ISO_LAYOUT = re.compile(r".{10}(?:(.)[0-9:]{5}(:[0-9]{2}(\.[0-9]+)?)?)?(.*)")
_MAX_ISO_LAYOUTS = 12


class StringColumn(DictionaryColumn):
    ordered = False

    def __init__(self, series: pl.Series, date_lookup: Mapping[str, float]):
        """`date_lookup` maps each of the file's non-ISO dates to seconds since 1970."""
        self._series = series
        self._date_lookup = date_lookup
        self._unit_indexes: Array | None = None
        """Set by a `number` conversion, which finds the few cells that may have a unit."""

    @cached_property
    def _encoded(self) -> DictionaryColumn:
        return as_dictionary_column(column_from_polars(self._series))

    @cached_property
    def codes(self) -> Index:
        return self._encoded.codes

    @cached_property
    def dictionary(self) -> Sequence[Any]:  # type: ignore[override]
        return self._encoded.dictionary

    def __len__(self) -> int:
        return len(self._series)

    def get_cell(self, row: int) -> Any:
        return self._series[row]

    def list_similar_cells(self, labels: Sequence[str]) -> list[str]:
        """Return the distinct cells that equal one of `labels` after normalising, ignoring case."""
        distinct = self._series.unique()
        spaced = distinct.str.replace_all(f"[{SPACES}]", " ")
        folded = spaced.str.replace_all(f"[{INVISIBLES}]", "").str.strip_chars().str.to_lowercase()
        return distinct.filter(folded.is_in([text.lower() for text in labels])).to_list()

    def convert_cells(self, conversion: ColumnConversion, number_format: NumberFormat) -> Array:
        series = self._series
        if conversion.kind in ("is", "like"):
            similar = self.list_similar_cells(conversion.labels)
            is_match = DictionaryColumn.from_cells(similar).convert_cells(conversion, number_format)
            return series.is_in([t for t, h in zip(similar, is_match, strict=True) if h]).to_numpy()
        if conversion.kind == "unit":
            assert self._unit_indexes is not None
            return self._unit_indexes
        if conversion.kind in ("blank", "empty"):
            first, last = "0:" if conversion.kind == "blank" else "!\x7f"
            values = np.zeros(len(series))
            remaining = series.is_between(pl.lit(first), pl.lit(last)).not_().arg_true().to_numpy()
        else:
            values = (
                _parse_iso_seconds(series)
                if conversion.kind == "time"
                else _cast_numbers(series, number_format)
            )
            remaining = np.flatnonzero(~np.isfinite(values))
        others = (
            as_dictionary_column(column_from_polars(series.gather(remaining)))
            if len(remaining)
            else DictionaryColumn.from_cells([])
        )
        if len(remaining):
            is_time = conversion.kind == "time"
            values[remaining] = (
                self._look_up_times(others)
                if is_time
                else others.convert_cells(conversion, number_format)
            )
        if conversion.kind == "number":
            self._unit_indexes = np.array(NO_UNIT)
            if (
                unit_indexes := others.convert_cells(
                    ColumnConversion("unit", conversion.column), number_format
                )
            ).ndim:
                self._unit_indexes = np.full(len(series), NO_UNIT)
                self._unit_indexes[remaining] = unit_indexes
        return values

    def _look_up_times(self, column: DictionaryColumn) -> Array:
        times = [
            self._date_lookup.get(text, dates.parse_iso_seconds(text)) for text in column.labels
        ]
        return np.array(times, float)[column.codes]


def _cast_numbers(series: pl.Series, number_format: NumberFormat) -> Array:
    """Cast `series` to float64, with NaN for each cell that needs the full parser."""
    if number_format == "ambiguous":
        return series.cast(pl.Int64, strict=False).cast(pl.Float64).to_numpy(writable=True)
    if number_format == ",":
        series = series.set(series.str.contains(".", literal=True), None)
        series = series.str.replace(",", ".", literal=True)
    return series.cast(pl.Float64, strict=False).to_numpy(writable=True)


def _parse_iso_seconds(series: pl.Series) -> Array:
    """Convert ISO timestamps to seconds since 1970, with NaN for unparsed cells.

    Polars is fast only with a fixed-width format and no time zone, so each layout is parsed
    separately.
    """
    values = np.full(len(series), nan)
    remaining = series.str.contains(dates.ISO).arg_true().to_numpy()
    for _ in range(_MAX_ISO_LAYOUTS):
        if not len(remaining) or not (layout := _ISO_LAYOUT.fullmatch(series[int(remaining[0])])):
            break
        separator, seconds, fraction, zone = layout.groups("")
        decimals = f".%{len(fraction) - 1}f" if len(fraction) in (4, 7, 10) else "%.f"
        seconds_format = (":%S" if seconds else "") + (decimals if fraction else "")
        time_format = f"{separator}%H:%M{seconds_format}" if separator else ""
        if (offset := dates.parse_iso_seconds(f"1970-01-01 00:00{zone}")) is None:
            break
        timestamps = series.gather(remaining).str.to_datetime(
            f"%Y-%m-%d{time_format}{zone}", time_unit="us", strict=False, cache=False
        )
        values[remaining] = timestamps.dt.epoch("us").to_numpy() / 1e6 + offset
        remaining = remaining[np.isnan(values[remaining])]
    return values
