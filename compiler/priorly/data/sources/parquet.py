"""A Parquet file, scanned by DuckDB."""

from collections.abc import Iterator
from pathlib import Path

import duckdb

from priorly.data.sources.base import SourceOptions
from priorly.data.sources.duckdb import DuckDbSource, FieldNames, format_path_literal


class ParquetSource(DuckDbSource):
    kind = "file"
    ordered = True

    def __init__(self, path: Path, options: SourceOptions):
        self.name = options.data.file or path.name
        self.open_connection(options, path)
        pattern = format_path_literal(path)
        # A row group's minimum and maximum ignore NaN, and DuckDB otherwise trusts them.
        self.sql = f"read_parquet({pattern}, hive_partitioning = false, can_have_nan = true)"
        listing = f"SELECT name, num_children FROM parquet_schema({pattern})"
        try:
            elements = iter(self.connection.execute(listing).fetchall())
        except duckdb.Error as error:
            raise self.build_read_error(error) from None
        _, column_names = _parse_schema_element(elements)
        self.columns = self.describe_columns(column_names)


def _parse_schema_element(elements: Iterator[tuple[str, int | None]]) -> tuple[str, FieldNames]:
    """Consume one subtree of `elements`, which are names and child counts in depth-first order."""
    name, child_count = next(elements)
    return name, [_parse_schema_element(elements) for _ in range(child_count or 0)]
