"""Serialize a table as CSV or Parquet."""

import io
import re
from collections.abc import Iterator, Mapping

import numpy as np
lazy import polars as pl

from priorly.numerics.arrays import Array, iter_chunks
from priorly.result.json_writer import format_numbers
from priorly.result.lazy_columns import GROUP_BATCH_SIZE

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
# Where a spreadsheet splits on semicolons or tabs, text after one would start a cell.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def encode_csv_chunks(table: Mapping[str, Array]) -> Iterator[bytes]:
    """Null is an empty cell. Text that a spreadsheet would evaluate is prefixed with `'`."""
    yield _encode_lines(",".join(map(_format_cell, table)))
    for chunk in iter_chunks(len(table["group"]), GROUP_BATCH_SIZE):
        columns = [_format_column(column[chunk]) for column in table.values()]
        yield _encode_lines("\n".join(map(",".join, zip(*columns, strict=True))))


def _encode_lines(lines: str) -> bytes:
    return f"{lines}\n".encode(errors="backslashreplace")


def _format_column(column: Array) -> list[str]:
    if column.dtype.kind == "f":
        return format_numbers(column, "", "{}inf")
    values = column.tolist()
    return list(map({value: _format_cell(value) for value in set(values)}.__getitem__, values))


def _format_cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return _format_column(np.array([value], dtype=float))[0]
    if _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        value = f"'{value}"
    return '"{}"'.format(value.replace('"', '""')) if _NEEDS_QUOTES.search(value) else value


def encode_parquet_chunks(table: Mapping[str, Array]) -> Iterator[bytes]:
    columns = {name: c.tolist() if c.dtype == object else c for name, c in table.items()}
    file = io.BytesIO()
    pl.DataFrame(columns, strict=False, nan_to_null=True).write_parquet(file, compression="snappy")
    yield file.getvalue()
