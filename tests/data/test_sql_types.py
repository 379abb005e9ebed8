"""A cell means the same in every SQL engine, whatever its type, collation, encoding or zone."""

import math
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from decimal import Decimal
from uuid import uuid4

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
lazy import psycopg

TYPED_ENGINES = pytest.mark.parametrize("kind", ["parquet", "duckdb", "postgresql", "spark"])
POSTGRES_TYPES = {
    "double": "float8",
    "float": "real",
    "int64": "int8",
    "uint64": "numeric(20)",
    "string": "text",
    "decimal128(19, 0)": "numeric(19, 0)",
    "decimal128(38, 9)": "numeric",
}
LONG_IDS = ["1234567890123456788", "1234567890123456789"]


@pytest.fixture
def store_typed(kind, tmp_path, request):
    """Store Arrow columns with their types, and return the settings that name the source."""

    def write_columns(**columns):
        table, path = pa.table(columns), tmp_path / uuid4().hex
        if kind == "duckdb":
            with duckdb.connect(path) as connection:
                connection.from_arrow(table).create("t")
            return {"database": path.name, "table": "t"}
        if kind == "postgresql":
            connection, name = request.getfixturevalue("postgres")
            fields = ", ".join(f"{f.name} {POSTGRES_TYPES[str(f.type)]}" for f in table.schema)
            connection.execute(f"CREATE TABLE {name} ({fields})")
            with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                for row in table.to_pylist():
                    copy.write_row(list(row.values()))
            return {"database": {"env": "PRIORLY_TEST_POSTGRES"}, "table": name}
        pq.write_table(table, path)
        if kind == "spark":
            return {"frame": request.getfixturevalue("spark").read.parquet(str(path))}
        return {"file": path.name}

    return write_columns


@pytest.fixture
def create_database(postgres):
    """Create a PostgreSQL database, run `script` in it, and return its connection string."""
    admin, name = postgres

    def create_with_script(encoding, script, client_encoding="UTF8"):
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}' LOCALE 'C'")
        address = psycopg.conninfo.make_conninfo(os.environ["PRIORLY_TEST_POSTGRES"], dbname=name)
        with psycopg.connect(address, client_encoding=client_encoding) as connection:
            connection.execute(script.format(database=name))
        return address

    yield create_with_script
    admin.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@TYPED_ENGINES
@pytest.mark.parametrize("dtype", [pa.float64(), pa.float32()], ids=str)
def test_nan_is_blank(store_typed, reduce_data, get_error_message, dtype, get_totals):
    source = store_typed(v=pa.array([0.0, 1.5, math.nan, 2.5], dtype), x=[1, 2, 4, 8])

    actual = reduce_data("bernoulli", **source, values="v", success={"above": 0}, missing="skip")
    assert (actual.overall.statistics.successes, actual.overall.statistics.rows) == (2, 3)
    actual = reduce_data("poisson", **source, values="x", where={"v": {"min": 1}}, missing="skip")
    assert get_totals(actual) == {"all": 10}
    actual = reduce_data("poisson", **source, values="x", where={"v": {"max": 0}}, missing=0)
    assert get_totals(actual) == {"all": 5}
    actual = reduce_data("poisson", **source, values="x", where={"v": [1.5, 2.5]}, missing="skip")
    assert get_totals(actual) == {"all": 10}
    actual = reduce_data("poisson", **source, values="x", by="v", missing="skip")
    assert get_totals(actual) == {"0": 1, "1.5": 2, "2.5": 8}
    assert "missing: skip" in get_error_message(
        reduce_data, "bernoulli", **source, values="v", success={"min": 1}
    )


@pytest.mark.parametrize("column_type", ["numeric", "numeric(5, 2)", "numeric(19, 0)"])
def test_postgresql_numeric_nan_is_blank(postgres_url, reduce_data, column_type, get_totals):
    query = f"SELECT v::{column_type}, x FROM (VALUES ('3', 1), ('NaN', 2)) AS t(v, x)"
    source = {"database": postgres_url, "query": query, "values": "x", "missing": "skip"}
    assert get_totals(reduce_data("poisson", **source, by="v")) == {"3": 1}
    assert get_totals(reduce_data("poisson", **source, where={"v": {"min": 1}})) == {"all": 1}


@TYPED_ENGINES
def test_float32_means_its_shortest_decimal(store_typed, reduce_data, get_totals):
    source = store_typed(v=pa.array([0.1, 0.7, 0.3], pa.float32()), x=[1, 2, 4])
    where = {"v": {"above": 0.1, "below": 0.7}}
    assert get_totals(reduce_data("poisson", **source, values="x", where=where)) == {"all": 4}
    actual = reduce_data("poisson", **source, values="x", by="v", where={"v": [0.1, 0.7]})
    assert get_totals(actual) == {"0.1": 1, "0.7": 2}


def test_postgresql_real_ignores_extra_float_digits(create_database, reduce_data, get_totals):
    database = create_database("UTF8", "ALTER DATABASE {database} SET extra_float_digits = 0")
    query = "SELECT 1234567::real AS x"
    assert get_totals(reduce_data("poisson", database=database, query=query, values="x")) == {
        "all": 1234567
    }


@TYPED_ENGINES
@pytest.mark.parametrize("dtype", [pa.decimal128(19, 0), pa.decimal128(38, 9)], ids=str)
def test_decimal_labels_keep_every_digit(store_typed, reduce_data, dtype, get_totals):
    ids = pa.array(map(Decimal, [*LONG_IDS, "100", "0"]), dtype)
    source = store_typed(id=ids, x=[1, 2, 4, 8])
    actual = reduce_data("poisson", **source, values="x", by="id", where={"id": {"min": 0}})
    assert get_totals(actual) == {LONG_IDS[0]: 1, LONG_IDS[1]: 2, "100": 4, "0": 8}
    actual = reduce_data("poisson", **source, values="x", where={"id": [LONG_IDS[1], 100, 0]})
    assert get_totals(actual) == {"all": 14}


@pytest.mark.parametrize("kind", ["parquet", "duckdb", "postgresql"])
@pytest.mark.parametrize(
    ("dtype", "value"), [(pa.uint64(), 2**64 - 2), (pa.int64(), -(2**53) - 1)], ids=str
)
def test_integer_label_matches_only_itself(store_typed, reduce_data, dtype, value, get_totals):
    source = store_typed(id=pa.array([value - 1, value, value + 1], dtype), x=[1, 2, 4])
    actual = reduce_data("poisson", **source, values="x", by="id", where={"id": str(value)})
    assert get_totals(actual) == {str(value): 2}


@pytest.mark.parametrize("kind", ["parquet", "sqlite", "duckdb", "postgresql"])
def test_ignore_case_folds_non_ascii_letters(
    store_table, reduce_data, get_error_message, get_totals
):
    source = store_table({"g": ["ÉTÉ", "été", "ΟΔΟΣ", "İZMIR", "ete"], "x": [1, 2, 4, 8, 16]})
    where = {"g": ["été", "οδος", "İzmir"]}
    actual = reduce_data("poisson", **source, values="x", where=where, ignore_case=True)
    assert get_totals(actual) == {"all": 15}
    assert "has both" in get_error_message(
        reduce_data, "poisson", **source, values="x", where={"g": "été"}
    )


@pytest.mark.parametrize("kind", ["duckdb", "postgresql", "spark"])
def test_collation_does_not_merge_labels(
    kind, request, tmp_path, reduce_data, get_error_message, get_totals
):
    rows = "(VALUES ('a', 1), ('A', 2), ('a', 4)) AS t(g, x)"
    if kind == "duckdb":
        with duckdb.connect(tmp_path / "d.db") as connection:
            connection.execute("CREATE TABLE t (g TEXT COLLATE NOCASE, x INT)")
            connection.execute(f"INSERT INTO t SELECT * FROM {rows}")
        source = {"database": "d.db", "table": "t"}
    elif kind == "postgresql":
        script = f"CREATE EXTENSION citext; CREATE TABLE t AS SELECT g::citext, x FROM {rows}"
        database = request.getfixturevalue("create_database")("UTF8", script)
        source = {"database": database, "table": "t"}
    else:
        query = f"SELECT g COLLATE UTF8_LCASE AS g, x FROM {rows}"
        source = {"frame": request.getfixturevalue("spark").sql(query)}
    assert "differ only in case" in get_error_message(
        reduce_data, "poisson", **source, values="x", by="g"
    )
    actual = reduce_data("poisson", **source, values="x", where={"g": "a"}, ignore_case=False)
    assert get_totals(actual) == {"all": 5}


ACCENTED_TABLE = """
    CREATE TABLE "café" (g text, x text);
    INSERT INTO "café" VALUES ('città', '£1'), ('CITTÀ\u00a0', '£2\u00a0000'), ('citta', '£4')
"""


def check_accented_table(reduce, get_totals, database):
    source = {"database": database, "table": "café", "values": "x"}
    actual = reduce("poisson", **source, where={"g": ["città", "東京"]}, ignore_case=True)
    assert get_totals(actual) == {"all": 2001}
    actual = reduce("poisson", **source, by="g", ignore_case=False)
    assert get_totals(actual) == {"città": 1, "CITTÀ": 2000, "citta": 4}


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1", "WIN1252"])
def test_postgresql_reads_any_server_encoding(create_database, reduce_data, encoding, get_totals):
    check_accented_table(reduce_data, get_totals, create_database(encoding, ACCENTED_TABLE))


def test_sql_ascii_hint_names_client_encoding(
    create_database, reduce_data, get_error_message, get_totals
):
    database = create_database("SQL_ASCII", ACCENTED_TABLE, client_encoding="WIN1252")
    message = get_error_message(reduce_data, "poisson", database=database, table="café", values="x")
    assert "client_encoding=WIN1252" in message
    check_accented_table(reduce_data, get_totals, f"{database} client_encoding=WIN1252")


@pytest.mark.parametrize("encoding", ["UTF-16le", "UTF-16be"])
def test_sqlite_reads_utf16(tmp_path, reduce_data, encoding, get_totals):
    with closing(sqlite3.connect(tmp_path / "d.db")) as connection:
        connection.executescript(f"PRAGMA encoding = '{encoding}'; {ACCENTED_TABLE}")
    check_accented_table(reduce_data, get_totals, "d.db")


ZONED_VIEW = """
    CREATE TABLE t (moment timestamptz, written text, x int);
    INSERT INTO t VALUES
        ('2025-03-01 02:00:00Z', '2025-03-01 23:00', 1),
        ('2025-03-01 12:00:00Z', '2025-03-01 23:00-05:00', 2);
    CREATE VIEW v AS SELECT *, CAST(moment AS date) AS local_day FROM t;
"""


def check_zoned_view(reduce, get_totals, database):
    source = {"database": database, "table": "v", "values": "x"}
    actual = reduce("poisson", **source, by="local_day")
    assert get_totals(actual) == {"2025-02-28": 1, "2025-03-01": 2}
    actual = reduce("poisson", **source, by="moment")
    assert get_totals(actual) == {"2025-03-01 02:00:00": 1, "2025-03-01 12:00:00": 2}
    actual = reduce("poisson", **source, where={"written": {"max": "2025-03-01"}})
    assert get_totals(actual) == {"all": 1}
    query = "SELECT x FROM t WHERE moment >= '2025-03-01'"
    assert get_totals(reduce("poisson", database=database, query=query, values="x")) == {"all": 2}


def test_postgresql_keeps_session_time_zone(create_database, reduce_data, get_totals):
    script = f"{ZONED_VIEW} ALTER DATABASE {{database}} SET TimeZone = 'America/New_York'"
    check_zoned_view(reduce_data, get_totals, create_database("UTF8", script))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ignores TZ")
def test_duckdb_keeps_local_time_zone(tmp_path, reduce_data, request, get_totals):
    if os.environ.get("TZ") != "America/New_York":  # DuckDB reads TZ once per process.
        command = [sys.executable, "-m", "pytest", f"{__file__}::{request.node.name}"]
        subprocess.run(command, env=os.environ | {"TZ": "America/New_York"}, check=True)
        return
    with duckdb.connect(tmp_path / "d.db") as connection:
        connection.execute(ZONED_VIEW)
    check_zoned_view(reduce_data, get_totals, "d.db")
