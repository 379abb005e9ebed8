"""Databases are only read, their passwords are never shown, and their failures are explained."""

import _thread
import socket
import sqlite3
import sys
from contextlib import closing

import pytest
lazy from psycopg.conninfo import conninfo_to_dict

import priorly

DATABASES = pytest.mark.parametrize("kind", ["sqlite", "duckdb", "postgresql"])
TABLE = {"g": ["a", "b", "b"], "x": [1, 2, 4]}
INFINITE_QUERY = (
    "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT max(n) AS x FROM r"
)


@DATABASES
def test_query_supplies_rows(store_table, reduce_data):
    source = store_table(TABLE)
    query = f"select g, x * 2 as x from {source.pop('table')} where g like 'b%' -- doubled\n;\n"
    assert reduce_data("poisson", **source, query=query, values="x").overall.statistics.total == 12


@DATABASES
@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM {0}",
        "SELECT * FROM {0}; DELETE FROM {0}",
        "WITH gone AS (DELETE FROM {0} RETURNING *) SELECT * FROM gone",
        "SELECT * FROM {0}) AS a; COMMIT; DELETE FROM {0}; SELECT * FROM (SELECT * FROM {0}",
    ],
)
def test_query_cannot_modify_database(store_table, reduce_data, get_error_message, query):
    source = store_table(TABLE)
    query_source = {"database": source["database"], "query": query.format(source["table"])}
    assert "data.query" in get_error_message(reduce_data, "poisson", **query_source, values="x")
    assert reduce_data("poisson", **source, values="x").overall.statistics.total == 7


@pytest.mark.parametrize("kind", ["duckdb"])
def test_query_cannot_read_other_files(store_table, reduce_data, get_error_message, tmp_path):
    (tmp_path / "other.csv").write_text("x\n1\n")
    query = f"SELECT * FROM read_csv('{tmp_path / 'other.csv'}')"
    message = get_error_message(
        reduce_data, "poisson", database=store_table(TABLE)["database"], query=query, values="x"
    )
    assert "disabled" in message


@DATABASES
def test_table_name_is_not_interpreted_as_sql(store_table, reduce_data, get_error_message):
    source = store_table(TABLE)
    source["table"] += " WHERE x > 1"
    assert "has no table" in get_error_message(reduce_data, "poisson", **source, values="x")


def test_sqlite_collation_does_not_merge_case_variants(tmp_path, reduce_data, get_error_message):
    with closing(sqlite3.connect(tmp_path / "d.db")) as connection:
        connection.executescript(
            "CREATE TABLE t (g TEXT COLLATE NOCASE, x); INSERT INTO t VALUES ('a', 1), ('A', 2)"
        )
    message = get_error_message(
        reduce_data, "poisson", database="d.db", table="t", values="x", by="g"
    )
    assert "differ only in case" in message


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_scan_reports_progress_and_is_interruptible(store_table, reduce_all):
    data = {"database": store_table(TABLE)["database"], "query": INFINITE_QUERY, "values": "x"}
    calls = []

    def record_progress(name, fraction):
        calls.append((name, fraction))
        if len(calls) == 1:
            _thread.interrupt_main()

    with pytest.raises(KeyboardInterrupt):
        reduce_all(
            {"likelihood": "poisson", "prior": "uniform", "data": data}, progress=record_progress
        )
    assert calls[-1] == ("the query", 1)


def test_postgresql_function_cannot_write(postgres, reduce_data, get_error_message):
    connection, name = postgres
    connection.execute(f"CREATE TABLE {name} (n serial)")
    query = f"SELECT nextval('{name}_n_seq') AS x"
    database = {"env": "PRIORLY_TEST_POSTGRES"}
    assert "read-only" in get_error_message(
        reduce_data, "poisson", database=database, query=query, values="x"
    )


def test_postgresql_lost_connection_is_reported(postgres_url, reduce_data, get_error_message):
    query = "SELECT pg_terminate_backend(pg_backend_pid()) AS x"
    message = get_error_message(
        reduce_data, "bernoulli", database=postgres_url, query=query, values="x"
    )
    assert "connection to the database was lost" in message


def test_report_omits_password(postgres_url, tmp_path):
    password = conninfo_to_dict(postgres_url).get("password") or pytest.skip("no password")
    (tmp_path / "s.yaml").write_text(
        "likelihood: poisson\nprior: jeffreys\n"
        f"data:\n  database: {postgres_url}\n  query: SELECT 3 AS x\n  values: x\n"
    )
    result = priorly.run(tmp_path / "s.yaml")
    for suffix in ("html", "md", "json"):
        result.save(tmp_path / f"report.{suffix}")
        assert password not in (tmp_path / f"report.{suffix}").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://me:hunter2@127.0.0.1:{port}/d",
        "postgresql+psycopg://me:hunter2@127.0.0.1:{port}/d",
        "postgresql://me:hunter2%zz@127.0.0.1:{port}/d",
        "postgresql://me:x@hunter2@127.0.0.1:{port}/d",
        "postgresql://me:hunter2/x@127.0.0.1:{port}/d",
        "postgresql://127.0.0.1:{port}/d?password=hunter2",
        "host=127.0.0.1 port={port} password=hunter2",
        "host=127.0.0.1 port={port} password='a hunter2'",
        "mysql://me:hunter2@127.0.0.1:{port}/d",
        "postgresql:/me:hunter2@127.0.0.1:{port}",
    ],
)
@pytest.mark.parametrize("from_variable", [False, True])
def test_error_omits_password(tmp_path, monkeypatch, get_error_message, address, from_variable):
    with socket.socket() as unused_socket:  # Reserves a port without listening on it.
        unused_socket.bind(("127.0.0.1", 0))
        address = address.format(port=unused_socket.getsockname()[1])
        monkeypatch.setenv("WAREHOUSE", address)
        database = "{env: WAREHOUSE}" if from_variable else f'"{address}"'
        (tmp_path / "s.yaml").write_text(
            "likelihood: poisson\nprior: jeffreys\n"
            f"data: {{database: {database}, table: t, values: x}}"
        )
        message = get_error_message(priorly.run, tmp_path / "s.yaml")
    assert "s.yaml:3:" in message
    assert "hunter2" not in message


def test_missing_driver_or_variable_is_reported(monkeypatch, reduce_data, get_error_message):
    settings = {"database": {"env": "WAREHOUSE"}, "table": "t", "values": "x"}
    monkeypatch.delenv("WAREHOUSE", raising=False)
    assert "`WAREHOUSE` is not set" in get_error_message(reduce_data, "poisson", **settings)
    monkeypatch.setenv("WAREHOUSE", "postgresql://127.0.0.1/d")
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "priorly.data.sources.postgresql", raising=False)
    assert "pip install '.[postgres]'" in get_error_message(reduce_data, "poisson", **settings)
