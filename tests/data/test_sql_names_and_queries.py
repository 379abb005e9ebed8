"""An ambiguous table or column is an error, and a valid single statement is accepted."""

import sqlite3
from contextlib import closing
from pathlib import PurePosixPath, PureWindowsPath

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from priorly.data.sources import sqlite

DATABASES = pytest.mark.parametrize("kind", ["sqlite", "duckdb", "postgresql"])
TABLE = {"g": ["a", "b", "b"], "x": [1, 2, 4]}


@pytest.fixture
def get_total(reduce_data):
    return lambda **settings: reduce_data("poisson", **settings).overall.statistics.total


def test_duckdb_table_in_two_schemas_is_error(tmp_path, get_total, get_error_message):
    with duckdb.connect(tmp_path / "staging.db") as connection:  # Its catalog is also `staging`.
        connection.execute(
            "CREATE TABLE t AS SELECT 1 AS x; CREATE SCHEMA staging;"
            "CREATE TABLE staging.staging.t AS SELECT 2 AS x"
        )
    source = {"database": "staging.db", "values": "x"}
    assert "`main.t`, `staging.t`" in get_error_message(get_total, **source, table="t")
    assert get_total(**source, table="main.t") == 1
    assert get_total(**source, table="staging.t") == 2


def test_postgresql_ambiguous_table_is_error(postgres, postgres_url, get_total, get_error_message):
    connection, name = postgres
    source = {"database": postgres_url, "values": "x"}
    connection.execute(
        f"CREATE SCHEMA {name}; CREATE TABLE {name} AS SELECT 1 AS x;"
        f"CREATE TABLE {name}.{name} AS SELECT 2 AS x;"
        f'CREATE TABLE {name}."{name.upper()}" AS SELECT 3 AS x'
    )
    try:
        assert f"`public.{name}`" in get_error_message(get_total, **source, table=name)
        assert "matches 3 tables" in get_error_message(get_total, **source, table=name.capitalize())
        assert get_total(**source, table=f"{name}.{name}") == 2
        assert get_total(**source, table=name.upper()) == 3
    finally:
        connection.execute(f"DROP SCHEMA {name} CASCADE")


def test_parquet_columns_keep_their_case(tmp_path, get_total, get_error_message):
    columns = {"Ab": [1], "ab": [2], "ab_1": [3], "list": [[0]], "s": [{"Y": 4, "y": 5}]}
    pq.write_table(pa.table(columns), tmp_path / "d.parquet")
    for name, expected in {"Ab": 1, "ab": 2, "ab_1": 3, "s.Y": 4, "s.y": 5}.items():
        assert get_total(file="d.parquet", values=name) == expected
    message = get_error_message(get_total, file="d.parquet", values="AB")
    assert "`Ab`" in message
    assert "`ab`" in message


@DATABASES
def test_query_columns_keep_their_case(store_table, get_total, get_error_message):
    query = 'SELECT 1 AS "Y", 2 AS y, 3 AS z, 4 AS z, 5 AS "y:9"'
    source = {"database": store_table(TABLE)["database"], "query": query}
    for name, expected in {"Y": 1, "y": 2, "y:9": 5}.items():
        assert get_total(**source, values=name) == expected
    assert "2 columns" in get_error_message(get_total, **source, values="z")


@DATABASES
@pytest.mark.parametrize(
    "ending",
    [
        "; -- the user's rows",
        "; /* all;\nrows */ -- done\n;",
        " /* it's; -- */ ;",
        " WHERE g != '; -- '",
        " WHERE g != 'it''s;'; /* one */ /* two */",
        ' AS "t; --"',
    ],
)
def test_query_accepts_comment_after_semicolon(store_table, get_total, ending):
    source = store_table(TABLE)
    query = f"SELECT x FROM {source.pop('table')}{ending}"
    assert get_total(**source, query=query, values="x") == 7


@DATABASES
def test_query_rejects_statement_between_comments(store_table, get_total, get_error_message):
    source = store_table(TABLE)
    query = f"SELECT x FROM {source.pop('table')}; /* one */ SELECT 1 AS x /* two */"
    assert "data.query" in get_error_message(get_total, **source, query=query, values="x")


@pytest.mark.parametrize("kind", ["duckdb"])
@pytest.mark.parametrize(
    "query", ["PIVOT t ON g USING sum(x);", "WITH p AS (PIVOT t ON g USING sum(x)) FROM p"]
)
def test_duckdb_accepts_pivot(store_table, get_total, query):
    assert get_total(database=store_table(TABLE)["database"], query=query, values="b") == 6


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (PureWindowsPath(r"\\server\share\a b.db"), "file:////server/share/a%20b.db?mode=ro"),
        (PureWindowsPath(r"C:\data\a#1.db"), "file:///C:/data/a%231.db?mode=ro"),
        (PurePosixPath("/data/a?%.db"), "file:///data/a%3F%25.db?mode=ro"),
    ],
)
def test_sqlite_uri_has_no_authority(path, expected):
    assert sqlite.format_sqlite_uri(path) == expected


def test_sqlite_opens_unc_style_uri(tmp_path):
    with closing(sqlite3.connect(tmp_path / "d.db")) as connection:
        connection.execute("CREATE TABLE t AS SELECT 7")
    if tmp_path.drive:
        pytest.skip("only on POSIX is //tmp a local directory")
    uri = sqlite.format_sqlite_uri(PureWindowsPath(f"/{tmp_path}/d.db"))
    with closing(sqlite3.connect(uri, uri=True)) as connection:
        assert connection.execute("SELECT * FROM t").fetchall() == [(7,)]
