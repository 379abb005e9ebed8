"""A database's hash covers the commits that are still in its write-ahead log."""

import hashlib
import sqlite3
from contextlib import closing

import duckdb
import pytest
from click.testing import CliRunner

import priorly
from priorly.cli.verify import verify
from priorly.data.provenance import hash_file

CREATE_TABLE = "CREATE TABLE t AS SELECT 3 AS x"
INSERT_PAGES = "INSERT INTO t SELECT zeroblob(500000)"


@pytest.fixture
def sqlite_writer(tmp_path):
    """An open connection, which keeps commits in the log."""
    with closing(sqlite3.connect(tmp_path / "d.db", autocommit=True)) as connection:
        connection.executescript(f"{CREATE_TABLE}; PRAGMA journal_mode = WAL")
        yield connection


@pytest.fixture(params=["sqlite", "duckdb"])
def execute_logged(request, tmp_path):
    """Commit a statement to the log of d.db, and leave the main file as it is."""
    if request.param == "sqlite":
        return request.getfixturevalue("sqlite_writer").execute
    with duckdb.connect(tmp_path / "d.db") as connection:
        connection.execute(CREATE_TABLE)

    def execute_statement(statement):
        with duckdb.connect(tmp_path / "d.db") as connection:
            connection.execute(f"PRAGMA disable_checkpoint_on_shutdown; {statement}")

    return execute_statement


def save_report(directory, source):
    spec = directory / "spec.yaml"
    spec.write_text(
        f"likelihood: poisson\nprior: jeffreys\ndata: {{database: d.db, {source}, values: x}}"
    )
    return priorly.run(spec).save(directory / "report.json")[-1]


def run_verify(report):
    return CliRunner().invoke(verify, [str(report)])


@pytest.mark.parametrize("source", ["table: t", "query: SELECT x FROM t"])
def test_verify_detects_logged_commit(tmp_path, execute_logged, source):
    execute_logged("INSERT INTO t VALUES (4)")
    report, main_file = save_report(tmp_path, source), (tmp_path / "d.db").read_bytes()
    assert run_verify(report).exit_code == 0

    execute_logged("UPDATE t SET x = 7 - x")  # The statistics stay the same.
    assert (tmp_path / "d.db").read_bytes() == main_file
    actual = run_verify(report)
    assert actual.exit_code == 1
    assert "sha256" in actual.output


def test_hash_file_without_log_is_plain_sha256(tmp_path, execute_logged):
    path = tmp_path / "d.db"
    assert hash_file(path) == hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize(
    "script",
    [
        INSERT_PAGES,
        f"{INSERT_PAGES}; PRAGMA wal_checkpoint; DELETE FROM t; VACUUM",
        f"{INSERT_PAGES}; PRAGMA wal_checkpoint; INSERT INTO t VALUES (1)",
        f"PRAGMA cache_size = 1; BEGIN; {INSERT_PAGES}; ROLLBACK",
        f"PRAGMA cache_size = 1; INSERT INTO t VALUES (1); BEGIN; {INSERT_PAGES}; ROLLBACK",
    ],
    ids=["grown", "shrunk", "restarted log", "rollback", "commit and rollback"],
)
def test_hash_file_equals_hash_after_sqlite_checkpoint(tmp_path, sqlite_writer, script):
    path = tmp_path / "d.db"
    sqlite_writer.executescript(script)
    assert (tmp_path / "d.db-wal").stat().st_size > 0
    actual = hash_file(path)
    sqlite_writer.close()
    assert actual == hashlib.sha256(path.read_bytes()).hexdigest()
