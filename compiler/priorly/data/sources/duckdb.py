"""Embedded DuckDB, configured for no downloads, bounded memory and reproducible sums."""

import glob
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import duckdb
from duckdb.sqltypes import DuckDBPyType

from priorly.data.columns import Column, column_from_array
from priorly.data.engines.sql.dialects import DUCKDB, quote_identifier
from priorly.data.engines.sql.relation import DOUBLE_DIGITS, SqlColumn, describe_primitive
from priorly.data.sources.base import SourceOptions
from priorly.data.sources.sql_source import SqlSource, get_first_line
from priorly.errors import SpecError

MAX_SINGLE_THREAD_BYTES = 32_000_000
"""Files up to this size use one thread, so that floating-point sums are reproducible."""
_MEMORY_LIMIT = "400MB"
"""Above this, DuckDB spills to disk."""
_MAX_THREADS = 4
"""Each needs about 100 MB of `_MEMORY_LIMIT` when there are very many groups."""

type FieldNames = Sequence[tuple[str, FieldNames]]
"""Each field's name and its children's. DuckDB ignores case, and renames `y` beside `Y`."""


class DuckDbSource(SqlSource):
    dialect = DUCKDB
    error_key = "file"

    def open_connection(
        self, options: SourceOptions, path: Path, is_database: bool = False
    ) -> None:
        self.options = options
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": _MEMORY_LIMIT,
            "temp_directory": options.cleanup.enter_context(tempfile.TemporaryDirectory()),
        }
        threads = min(os.cpu_count() or 1, _MAX_THREADS)
        config["threads"] = 1 if path.stat().st_size <= MAX_SINGLE_THREAD_BYTES else threads
        try:
            connection = duckdb.connect(path if is_database else ":memory:", is_database, config)
            self.connection = options.cleanup.enter_context(connection)
            connection.execute(
                "SET enable_progress_bar_print = false; "
                "SET enable_progress_bar = true; SET progress_bar_time = 0; "
                "SET python_enable_replacements = false; SET enable_external_file_cache = false"
            )
            # A database's views and literals mean what they do in the user's own session.
            connection.execute(
                "SET enable_external_access = false" if is_database else "SET TimeZone = 'UTC'"
            )
        except duckdb.Error as error:
            raise self.translate_error(error) from None

    def run_query(self, query: str) -> list[Column]:
        connection = self.connection

        def get_progress() -> float | None:
            percent = connection.query_progress()
            return min(percent / 100, 0.99) if percent >= 0 else None

        def fetch_columns() -> list[Column]:
            try:
                arrays = connection.execute(query).fetchnumpy()
            except duckdb.OutOfMemoryException:  # Millions of groups may need more, even so.
                arrays = connection.execute("RESET memory_limit").execute(query).fetchnumpy()
            return list(map(column_from_array, arrays.values()))

        try:
            return self.run_interruptibly(fetch_columns, connection.interrupt, get_progress)
        except duckdb.Error as error:
            raise self.translate_error(error) from None

    def translate_error(self, error: duckdb.Error) -> Exception:
        return self.build_read_error(error)

    def build_read_error(self, error: duckdb.Error) -> SpecError:
        cause = f"cannot read {self.name}: {get_first_line(error)}"
        return self.options.get_location(self.error_key).build_error(cause)

    def describe_columns(self, original_names: FieldNames = ()) -> list[SqlColumn]:
        """Return the columns and struct fields, under their names before DuckDB renamed any."""
        try:
            table = self.connection.sql(f"SELECT * FROM {self.sql} LIMIT 0")
        except duckdb.Error as error:
            raise self.translate_error(error) from None
        fields = list(zip(table.columns, table.types, strict=True))
        columns = list(_flatten_fields(fields, original_names))
        root_names = {name for name, _, _, is_nested in columns if not is_nested}
        return [
            _describe_column(name, x, data_type)
            for name, x, data_type, is_nested in sorted(columns, key=lambda column: column[3])
            if not (is_nested and name in root_names)
        ]


def _flatten_fields(
    fields: Sequence[tuple[str, Any]],
    original_names: FieldNames,
    name_prefix: str = "",
    sql_prefix: str = "",
) -> Iterator[tuple[str, str, DuckDBPyType, bool]]:
    """Each field's dotted name, SQL and type, and whether it is inside a struct."""
    if len(original_names) != len(fields):
        original_names = [("", ())] * len(fields)
    for (field, data_type), (original, children) in zip(fields, original_names, strict=True):
        if field:
            name, x = name_prefix + (original or field), sql_prefix + quote_identifier(field)
            yield name, x, data_type, bool(sql_prefix)
            if data_type.id == "struct":
                yield from _flatten_fields(data_type.children, children, f"{name}.", f"({x}).")


def format_path_literal(path: Path) -> str:
    """Return `path` as an SQL literal, with its glob characters escaped."""
    return DUCKDB.format_text(glob.escape(str(path.absolute())))


def _describe_column(name: str, x: str, data_type: DuckDBPyType) -> SqlColumn:
    kind = str(data_type)
    if primitive := describe_primitive(DUCKDB, name, x, kind):
        return primitive
    if data_type.id == "decimal":
        precision, scale = (int(str(value)) for _, value in data_type.children)
        exact_text = f"CAST({x} AS VARCHAR)" if precision > max(DOUBLE_DIGITS, scale) else None
        return SqlColumn(name, f"CAST({x} AS DOUBLE)", "number", exact_text)
    if kind.startswith(("DATE", "TIMESTAMP")) and not kind.endswith("]"):
        return SqlColumn(name, f"epoch({x})", "time")
    # A column's collation, such as NOCASE, survives the cast.
    return SqlColumn(name, f"(CAST({x} AS VARCHAR) COLLATE C)", "text")
