"""The read-only SQLite source, and the resolution of `table` or `query` for all databases."""

import math
import os
import re
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from priorly.data import cells, dates
from priorly.data.columns import Column
from priorly.data.engines.sql.dialects import create_sqlite_dialect, quote_identifier
from priorly.data.engines.sql.relation import SqlColumn
from priorly.data.sources.base import SourceOptions
from priorly.data.sources.header import normalize_name
from priorly.data.sources.sql_source import SqlSource, get_first_line, rows_to_columns
from priorly.errors import quote_text, suggest_choices

_COMMENT = r"--[^\n]*+|/\*(?>/\*.*?\*/|.)*?\*/"
_QUERY_TOKEN = re.compile(
    rf"""(?P<terminator>;(?>[\s;]|{_COMMENT})*+\Z)|{_COMMENT}
    |[eE]'(?:\\.|[^'])*+'|'[^']*+'|"[^"]*+"|(?P<tag>\$\w*\$).*?(?P=tag)|\w+""",
    re.DOTALL | re.VERBOSE,
)
"""A final semicolon with the comments after it, and the tokens in which a semicolon is text."""


def strip_terminator(query: str) -> str:
    """`query` without its final semicolon. The engine rejects any other one."""
    return _QUERY_TOKEN.sub(lambda token: "" if token["terminator"] else token[0], query)


def resolve_relation(
    options: SourceOptions, list_tables: Callable[[], Sequence[Sequence[str]]]
) -> tuple[str, str]:
    """Return the SQL and the display name of the spec's `table` or `query`.

    `list_tables` gives the parts of each qualified name, ending with schema and table. Only a name
    from that list reaches SQL. A query becomes a subquery, so it must return rows.
    """
    table_name, query = options.data.table, options.data.query
    if query is not None:
        return f"(\n{strip_terminator(query)}\n) AS query", "the query"
    tables = list_tables()
    for normalize in (str, normalize_name) if table_name is not None else ():
        matches = [
            parts
            for parts in tables
            if normalize(table_name) in (normalize(parts[-1]), normalize(".".join(parts[-2:])))
        ]
        if len(matches) > 1:
            choices = ", ".join(quote_text(".".join(parts[-2:])) for parts in matches)
            cause = f"{quote_text(table_name)} matches {len(matches)} tables"
            raise options.get_location("table").build_error(
                cause, f"Set `table` to one of {choices}."
            )
        if matches:
            return ".".join(map(quote_identifier, matches[0])), f"table {matches[0][-1]}"
    fix = suggest_choices(table_name or "", dict.fromkeys(parts[-1] for parts in tables))
    if table_name is None:
        raise options.get_location("database").key.build_error(
            "a database needs a `table` or a `query`", fix
        )
    if "." in table_name:  # Without its schema, the nearest name could be another schema's table.
        fix = suggest_choices(table_name, [".".join(parts[-2:]) for parts in tables])
    raise options.get_location("table").build_error(
        f"the database has no table {quote_text(table_name)}", fix
    )


def get_error_key(options: SourceOptions) -> str:
    """Return the key under `data` at which a database error is reported."""
    return "database" if options.data.query is None else "query"


class SqliteSource(SqlSource):
    kind = "sqlite"

    def __init__(self, path: Path, options: SourceOptions):
        self.options = options
        self.name = path.name
        try:
            address = format_sqlite_uri(path.absolute())
            connection = sqlite3.connect(address, uri=True, check_same_thread=False)
            self._connection = options.cleanup.enter_context(closing(connection))
            for name, (arity, function) in _FUNCTIONS.items():
                connection.create_function(
                    name, arity, _wrap_null_safe(function), deterministic=True
                )
            connection.execute("BEGIN")
            (encoding,) = connection.execute("PRAGMA encoding").fetchone()
            self.dialect = create_sqlite_dialect(encoding)
            listing = "SELECT 'main', name FROM sqlite_master WHERE type IN ('table', 'view')"
            self.sql, self.name = resolve_relation(options, connection.execute(listing).fetchall)
            described = connection.execute(f"SELECT * FROM {self.sql} LIMIT 0").description
            definitions = connection.execute("SELECT group_concat(sql) FROM sqlite_master")
            source_text = f"{self.sql} {definitions.fetchone()[0]}"
        except sqlite3.Error as error:
            raise self._translate_error(error) from None
        # Any cell of SQLite's may be a number or text, whatever its column's type.
        self.columns = [
            SqlColumn(
                _restore_name(name, source_text), f"{quote_identifier(name)} COLLATE BINARY", "text"
            )
            for name, *_ in described
        ]

    def run_query(self, query: str) -> list[Column]:
        def fetch_columns() -> list[Column]:
            cursor = self._connection.execute(query)
            return rows_to_columns(cursor.fetchall(), len(cursor.description))

        try:
            return self.run_interruptibly(fetch_columns, self._connection.interrupt)
        except sqlite3.Error as error:
            raise self._translate_error(error) from None

    def _translate_error(self, error: sqlite3.Error) -> Exception:
        location = self.options.get_location(get_error_key(self.options))
        return location.build_error(f"the database says: {get_first_line(error)}")


def format_sqlite_uri(path: PurePath) -> str:
    """A read-only URI. SQLite rejects an authority, so a UNC path's server stays in the path."""
    posix_path = path.as_posix()
    root = "" if posix_path.startswith("/") else "/"
    return f"file://{root}{quote(os.fsencode(posix_path), safe='/:')}?mode=ro"


def _restore_name(name: str, source_text: str) -> str:
    """Undo the renaming of a subquery's `y` to `y:1`, which SQLite does beside `Y` or `y`."""
    return name if name in source_text else re.sub(r":[0-9]+$", "", name)


def _wrap_null_safe(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `function` to return None for a None argument or a domain error."""

    def call_or_null(*args: Any) -> Any:
        try:
            return None if None in args else function(*args)
        except ValueError, TypeError, OverflowError:
            return None

    return call_or_null


_FUNCTIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    "lower_case": (1, lambda cell: cells.to_label(cell).lower()),
    "matches": (2, lambda text, pattern: re.search(pattern, text) is not None),
    "remove": (2, lambda text, pattern: re.sub(pattern, "", text)),
    "to_spaces": (2, lambda text, pattern: re.sub(pattern, " ", text)),
    "to_number": (1, float),
    "iso_seconds": (1, dates.parse_iso_seconds),
    # Not every build of SQLite has these.
    "ln": (1, math.log),
    "power": (2, math.pow),
    **{name: (1, getattr(math, name)) for name in ("exp", "sqrt", "sin", "cos", "lgamma")},
}
