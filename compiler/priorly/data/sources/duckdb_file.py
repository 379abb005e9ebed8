"""A DuckDB database file, opened read-only and with no access to other files."""

from pathlib import Path

import duckdb

from priorly.data.sources.base import SourceOptions
from priorly.data.sources.duckdb import DuckDbSource, FieldNames
from priorly.data.sources.sqlite import get_error_key, resolve_relation, strip_terminator


class DuckDbFileSource(DuckDbSource):
    kind = "duckdb"
    error_key = "database"

    def __init__(self, path: Path, options: SourceOptions):
        self.name = path.name
        self.open_connection(options, path, is_database=True)
        self.error_key = get_error_key(options)
        listing = (
            "SELECT table_catalog, table_schema, table_name FROM information_schema.tables "
            "ORDER BY table_schema != 'main', 2, 3"
        )
        self.sql, self.name = resolve_relation(
            options, lambda: self.connection.execute(listing).fetchall()
        )
        query = options.data.query
        self.columns = self.describe_columns(() if query is None else self._get_query_names(query))

    def _get_query_names(self, query: str) -> FieldNames:
        """The names of the columns of `query`, which must be one statement that gives rows."""
        query = strip_terminator(query)
        # The parser expands one PIVOT into several statements, so count separators instead.
        encoded = query.encode(errors="replace")
        if any(encoded.startswith(b";", offset) for offset, _ in duckdb.tokenize(query)):
            raise self.options.get_location("query").build_error("`query` must be a single SELECT")
        try:
            self.connection.extract_statements(f"SELECT * FROM {self.sql}")
            described = self.connection.execute(f"DESCRIBE {query}").fetchall()
        except duckdb.Error as error:
            raise self.build_read_error(error) from None
        return [(name, ()) for name, *_ in described]
