"""Fixtures that store one table in every kind of source. All test data are synthetic."""

import csv
import gzip
import json
import os
import shutil
import sqlite3
from contextlib import closing
from datetime import date, datetime
from importlib import import_module
from uuid import uuid4

import openpyxl
import polars as pl
import pyarrow as pa
import pytest
lazy import duckdb
lazy import psycopg

from priorly import data, model, spec
from priorly.data.sources import text_file
from priorly.errors import SpecError
from priorly.family.registry import Registry

SOURCES = [
    *("csv", "long csv", "gzip", "jsonl", "parquet", "xlsx"),
    *("pandas", "polars", "arrow", "dict", "sqlite", "duckdb", "postgresql"),
]
SQL_TYPES = {
    str: "TEXT",
    int: "BIGINT",
    float: "DOUBLE PRECISION",
    bool: "BOOLEAN",
    date: "DATE",
    datetime: "TIMESTAMP",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Run the Spark tests in one worker, since each JVM takes a minute to warm up."""
    for item in items:
        if "spark" in item.name:
            item.add_marker(pytest.mark.xdist_group("spark"))


def pytest_generate_tests(metafunc):
    if "kind" in metafunc.fixturenames:
        parametrized_names = [
            mark.args[0] for mark in metafunc.definition.iter_markers("parametrize")
        ]
        if "kind" not in parametrized_names:
            on_spark = metafunc.definition.get_closest_marker("on_spark")
            metafunc.parametrize("kind", [*SOURCES, "spark"] if on_spark else SOURCES)


@pytest.fixture
def reduce_all(tmp_path):
    """Return a function that reduces every analysis of a spec document."""

    def reduce_document(document, frame=None, progress=None):
        registry = Registry.load_installed()
        loaded = spec.load_spec(document, registry, has_frame=frame is not None)
        parts = list(loaded.analyses.values()) or [loaded]
        requests = [model.resolve_model(part, registry).request for part in parts]
        return data.reduce_data(requests, tmp_path, frame, progress)

    return reduce_document


@pytest.fixture
def reduce_data(reduce_all):
    def reduce_analysis(likelihood, frame=None, **settings):
        document = {"likelihood": likelihood, "prior": "uniform", "data": settings}
        return reduce_all(document, frame)[0]

    return reduce_analysis


@pytest.fixture
def get_totals():
    """Return a function that maps each group of a reduction to the sum of its values."""

    def map_totals(reduction):
        table = reduction.overall
        return dict(zip(table.groups, table.statistics.total.tolist(), strict=True))

    return map_totals


@pytest.fixture
def get_error_message():
    """Return a function that makes a call and returns the message of its `SpecError`."""

    def capture_message(function, *args, **settings):
        with pytest.raises(SpecError) as caught:
            function(*args, **settings)
        return str(caught.value)

    return capture_message


@pytest.fixture
def force_chunked(monkeypatch):
    """Return a function that sends even a small text file through the chunked engine."""
    original = text_file.TextFile.__init__

    def patch_text_file(chunk_size=None):
        if chunk_size:
            monkeypatch.setattr(text_file, "MAX_CHUNK_BYTES", chunk_size)

        def init_as_large(self, *args):
            original(self, *args)
            self.is_small = False

        monkeypatch.setattr(text_file.TextFile, "__init__", init_as_large)

    return patch_text_file


@pytest.fixture(params=["short", "long", "long, a line at a time"])
def reduce_text(request, tmp_path, reduce_data, force_chunked):
    """Return a function that reduces file content, parametrised over the text engines."""
    if request.param != "short":
        force_chunked(None if request.param == "long" else 1)

    def reduce_content(content, likelihood="bernoulli", file="d.csv", **settings):
        (tmp_path / file).write_bytes(content.encode() if isinstance(content, str) else content)
        return reduce_data(likelihood, file=file, **settings)

    return reduce_content


@pytest.fixture
def postgres_url():
    pytest.importorskip("psycopg")
    return os.environ.get("PRIORLY_TEST_POSTGRES") or pytest.skip("set PRIORLY_TEST_POSTGRES")


@pytest.fixture
def postgres(postgres_url):
    """A connection to the test server, and a table name that is dropped afterwards."""
    name = f"test_{uuid4().hex}"
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        yield connection, name
        connection.execute(f"DROP TABLE IF EXISTS {name}")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    sql = pytest.importorskip("pyspark.sql")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java")
    session = (
        sql.SparkSession.builder.master("local[1]")
        .config("spark.ui.enabled", "false")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.sql.shuffle.partitions", "1")
        .config("spark.sql.session.timeZone", "America/New_York")
        .config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
        .getOrCreate()
    )
    yield session
    session.stop()


@pytest.fixture
def store_table(kind, tmp_path, request, force_chunked):
    """Return a function that stores a dict of columns and returns the source's settings."""

    def write_table(table):
        rows = list(zip(*table.values(), strict=True))
        types = [next((type(c) for c in cells if c is not None), str) for cells in table.values()]
        columns = ", ".join(f'"{n}" {SQL_TYPES[t]}' for n, t in zip(table, types, strict=True))
        path = tmp_path / f"{uuid4().hex}.{kind.split()[-1]}"
        if kind in ("csv", "long csv", "gzip"):
            if kind != "csv":
                force_chunked()
            with (gzip.open if kind == "gzip" else open)(path, "wt", encoding="utf-8") as file:
                csv.writer(file, lineterminator="\n").writerows([list(table), *rows])
        elif kind == "jsonl":
            lines = (json.dumps(dict(zip(table, row, strict=True)), default=str) for row in rows)
            path.write_text("\n".join(lines))
        elif kind == "parquet":
            pl.DataFrame(table).write_parquet(path)
        elif kind == "xlsx":
            book = openpyxl.Workbook()
            for row in [list(table), *rows]:
                book.active.append(row)
            book.save(path)
        elif kind in ("pandas", "polars"):
            return {"frame": import_module(kind).DataFrame(table)}
        elif kind == "arrow":
            return {"frame": pa.table(table)}
        elif kind == "dict":
            return {"frame": table}
        elif kind == "spark":
            pl.DataFrame(table).write_parquet(path)
            return {"frame": request.getfixturevalue("spark").read.parquet(str(path))}
        elif kind == "sqlite":
            sqlite_rows = [[str(c) if isinstance(c, date) else c for c in row] for row in rows]
            with closing(sqlite3.connect(path)) as connection, connection:
                connection.execute(f"CREATE TABLE t ({columns})")
                connection.executemany(
                    f"INSERT INTO t VALUES ({','.join('?' * len(table))})", sqlite_rows
                )
            return {"database": path.name, "table": "t"}
        elif kind == "duckdb":
            arrow = pa.table(table)
            with duckdb.connect(path) as connection:
                connection.from_arrow(arrow).create("t")
            return {"database": path.name, "table": "t"}
        else:
            connection, name = request.getfixturevalue("postgres")
            connection.execute(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({columns})")
            with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
            return {"database": {"env": "PRIORLY_TEST_POSTGRES"}, "table": name}
        return {"file": path.name}

    return write_table
