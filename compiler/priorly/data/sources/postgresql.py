"""A PostgreSQL server, in one read-only transaction, so that every query sees the same rows."""

from contextlib import closing
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from priorly.data.columns import Column
from priorly.data.engines.sql.dialects import Dialect, create_postgresql_dialect
from priorly.data.engines.sql.relation import DOUBLE_DIGITS, SqlColumn, describe_primitive
from priorly.data.sources.base import SourceOptions
from priorly.data.sources.sql_source import SqlSource, get_first_line, rows_to_columns
from priorly.data.sources.sqlite import get_error_key, resolve_relation
from priorly.errors import SpecError, quote_text

_CONNECTION_DEFAULTS: dict[str, Any] = {
    "connect_timeout": 15,
    "keepalives_idle": 30,
    "application_name": "priorly",
}
_LIST_TABLES_SQL = """
    SELECT nspname, relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'v', 'm', 'f', 'p') AND nspname !~ '^(pg_|information_schema$)'
    ORDER BY NOT pg_table_is_visible(pg_class.oid), 1, 2
"""
_URL_FIX = (
    "Write it as postgresql://user:password@host:port/name, "
    "with %40 for an @ and %2F for a / in the password."
)


class PostgresSource(SqlSource):
    kind = "postgresql"

    def __init__(self, url: str, options: SourceOptions):
        self.options = options
        self.name = "the database"
        self._open_connection(url)
        self._configure_encoding()
        self._execute_sql("SET extra_float_digits = 1")  # Below 1, a real's text has only 6 digits.
        self._execute_sql("SET jit = off")
        relation, self.name = resolve_relation(
            options, lambda: self._execute_sql(_LIST_TABLES_SQL).fetchall()
        )
        described = self._execute_sql(f"SELECT * FROM {relation} LIMIT 0").description
        self.columns = [
            _describe_column(self.dialect, column, f"column{i}")
            for i, column in enumerate(described)
        ]
        # A query may return two columns of one name, so each is addressed by its index.
        aliases = ", ".join(f"column{i}" for i in range(len(described)))
        self.sql = f"(SELECT * FROM {relation}) AS source({aliases})"

    def _configure_encoding(self) -> None:
        """Exchange text in the stored encoding. SQL_ASCII declares none, so the client's holds."""
        info = self._connection.info
        encoding = info.parameter_status("server_encoding")
        bytewise = encoding == "SQL_ASCII"
        if bytewise:
            encoding = info.parameter_status("client_encoding")
        client_encoding = "UTF8" if encoding == "SQL_ASCII" else encoding
        self._execute_sql(f"SET client_encoding = '{client_encoding}'")
        self.dialect = create_postgresql_dialect(info.encoding, bytewise)

    def _open_connection(self, url: str) -> None:
        location = self.options.get_location("database")
        # For a malformed URL, the driver's message could quote part of the password.
        malformed = location.build_error("the database's URL is malformed", _URL_FIX)
        try:
            settings: dict[str, Any] = conninfo_to_dict(url)
        except psycopg.Error, ValueError:
            raise malformed from None
        host, port, database = (str(settings.get(key, "")) for key in ("host", "port", "dbname"))
        if "@" in host + database or not port.replace(",", "0").zfill(1).isdigit():
            raise malformed
        self._password = str(settings.get("password", ""))
        try:
            connection = psycopg.connect(**(_CONNECTION_DEFAULTS | settings))
        except psycopg.Error as error:
            fix = "Check that the server is running, and the user, password and name in the URL."
            cause = f"cannot connect: {self._redact_message(error)}"
            raise location.build_error(cause, fix) from None
        self._connection = self.options.cleanup.enter_context(closing(connection))
        connection.read_only = True
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ

    def _execute_sql(self, query: str) -> Any:
        def execute_binary() -> Any:
            # Binary results also make the server reject a second statement.
            return self._connection.execute(query, binary=True)

        try:
            return self.run_interruptibly(execute_binary, self._connection.cancel_safe)
        except psycopg.Error as error:
            raise self._translate_error(error) from None
        except UnicodeEncodeError as error:
            character = quote_text(error.object[error.start])
            cause = f"the database's encoding has no character {character}"
            location = self.options.get_location(get_error_key(self.options))
            raise location.build_error(cause) from None

    def run_query(self, query: str) -> list[Column]:
        cursor = self._execute_sql(query)
        return rows_to_columns(cursor.fetchall(), len(cursor.description))

    def _translate_error(self, error: psycopg.Error) -> SpecError:
        if self._connection.broken:
            cause = f"the connection to the database was lost: {self._redact_message(error)}"
            fix = "Run it again once the server is back."
            return self.options.get_location("database").build_error(cause, fix)
        location = self.options.get_location(get_error_key(self.options))
        cause = f"the database says: {self._redact_message(error)}"
        if isinstance(error, psycopg.errors.CharacterNotInRepertoire):
            fix = "Name the encoding of its text in the URL, as in `?client_encoding=WIN1252`."
            return location.build_error(cause, fix)
        return location.build_error(cause)

    def _redact_message(self, error: psycopg.Error) -> str:
        message = get_first_line(error).removeprefix("connection failed: ")
        return message.replace(self._password, "***") if self._password else message


def _describe_column(dialect: Dialect, column: psycopg.Column, x: str) -> SqlColumn:
    name, kind = column.name, column.type_display
    kind = "array" if kind.endswith("]") else kind
    if primitive := describe_primitive(dialect, name, x, kind):
        return primitive
    if kind.startswith("numeric"):
        fits_double = column.precision is not None and column.precision <= DOUBLE_DIGITS
        exact_text = None if fits_double else f"NULLIF(CAST({x} AS TEXT), 'NaN')"
        return SqlColumn(name, f"CAST({x} AS DOUBLE PRECISION)", "number", exact_text)
    if kind == "date" or kind.startswith("timestamp"):
        return SqlColumn(name, f"date_part('epoch', {x})", "time")
    # Under another collation, `lower` and equality would depend on the locale.
    return SqlColumn(name, f'CAST({x} AS TEXT) COLLATE "C"', "text")
