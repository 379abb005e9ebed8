"""Long files, many groups and other sources, each in a new process. The data are synthetic.

The files take 6 GB in the temporary directory while this runs. PostgreSQL is timed if
PRIORLY_TEST_POSTGRES is the URL of a server on which a table may be created and dropped.
"""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from harness import PEER_PYTHON, PRIORLY, BenchmarkResult, time_interleaved, time_process
lazy import polars as pl
lazy import psycopg

ROWS, GROUPS = 20_000_000, 1_000
MANY_GROUPS = 1_000_000
VISITS, SHEET_ROWS = 2_000_000, 200_000

PANDAS = """
import sys
import pandas as pd
rows = pd.read_csv(sys.argv[1], usecols=["variant", "converted"])
counts = rows.groupby("variant")["converted"].agg(x="sum", n="size").reset_index()
"""
POLARS = """
import sys
import polars as pl
rows = pl.scan_csv(sys.argv[1])
counts = rows.group_by("variant").agg(x=pl.col("converted").sum(), n=pl.len()).collect()
"""
CONJUGATE = """
import csv
from conjugate.distributions import Beta
from conjugate.models import binomial_beta
d = binomial_beta(n=counts["n"].to_numpy(), x=counts["x"].to_numpy(), prior=Beta(1, 1)).dist
with open(sys.argv[2], "w", newline="") as file:
    csv.writer(file).writerows(
        zip(counts["variant"], d.mean(), d.std(), d.median(), *d.interval(0.95))
    )
"""
POLARS_MEASURED = """
import sys
import polars as pl
from scipy import stats
spent = pl.col("spent")
sums = dict(n=pl.len(), mean=spent.mean(), sd=spent.std())
found = pl.scan_csv(sys.argv[1]).group_by("variant").agg(**sums).collect()
n, mean, sd = (found[name].to_numpy() for name in sums)
low, high = stats.t(n - 1, mean, sd / n**0.5).interval(0.95)
found.with_columns(low=low, high=high).write_csv(sys.argv[2])
"""
TABLE = """
import sys
import priorly
fields = ("mean", "sd", "median", "eti.0", "eti.1")
priorly.run(sys.argv[1]).table([f"parameters.p.{field}" for field in fields])
"""


def write_data(directory: Path) -> None:
    rng = np.random.default_rng(1)

    def make_labels(stem: str, codes: np.ndarray) -> pl.Series:
        return pl.Series([f"{stem}_{i}" for i in range(codes.max() + 1)]).gather(codes)

    group, rates = rng.integers(0, GROUPS, ROWS), rng.uniform(0.02, 0.3, GROUPS)
    converted = (rng.random(ROWS) < rates[group]).astype(np.int8)
    long = {
        "user": np.arange(ROWS),
        "variant": make_labels("variant", group),
        "converted": converted,
    }
    pl.DataFrame(long).write_csv(directory / "long.csv")
    with (
        (directory / "longer.csv").open("wb") as longer,
        (directory / "long.csv").open("rb") as file,
    ):
        longer.write(file.readline())
        start = file.tell()
        for _ in range(10):
            file.seek(start)
            shutil.copyfileobj(file, longer)

    spent = np.random.default_rng(2).lognormal(3, 1, ROWS).round(2)
    pl.DataFrame(long | {"spent": spent}).write_csv(directory / "measured.csv")

    tried = rng.integers(100, 100_000, MANY_GROUPS)
    shops = make_labels("shop", rng.permutation(MANY_GROUPS))
    many = {"shop": shops, "won": rng.binomial(tried, 0.1), "tried": tried}
    pl.DataFrame(many).write_csv(directory / "many.csv")

    visits = pl.DataFrame(
        {
            "variant": make_labels("variant", rng.integers(0, 2, VISITS)),
            "country": make_labels("country", rng.integers(0, 200, VISITS)),
            "day": np.datetime64("2025-01-01") + rng.integers(0, 365, VISITS),
            "converted": converted[:VISITS],
        }
    )
    visits.write_csv(directory / "visits.csv")
    visits.head(SHEET_ROWS).to_pandas().to_excel(directory / "visits.xlsx", index=False)


def run_benchmarks() -> list[BenchmarkResult]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        # A child's peak memory starts from its parent's, so this process must stay small.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(write_data, directory).result()
        return [
            *_time_long_file(directory),
            *_time_other_sources(directory),
            *_time_postgresql(directory),
        ]


def _write_spec(directory: Path, data: dict[str, Any], **overrides: Any) -> Path:
    path = directory / f"{uuid4().hex}.yaml"
    path.write_text(
        json.dumps({"likelihood": "binomial", "prior": "uniform", "data": data} | overrides)
    )
    return path


def _build_command(
    directory: Path, extension: str, overrides: dict[str, Any] | None = None, **data: Any
) -> list[Any]:
    spec = _write_spec(
        directory, {"values": "converted", "by": "variant", **data}, **overrides or {}
    )
    return [PRIORLY, "run", spec, "-o", spec.with_suffix(extension)]


def _time_command(workload: str, command: list[Any]) -> BenchmarkResult:
    process = time_process(command)
    return BenchmarkResult(workload, process.seconds, note=f"{process.megabytes:.0f} MB")


def _time_long_file(directory: Path) -> Iterator[BenchmarkResult]:
    paths = directory / "long.csv", directory / "theirs.csv"
    priorly_run, pandas, polars = time_interleaved(
        _build_command(directory, ".csv", file="long.csv"),
        [PEER_PYTHON, "-c", PANDAS + CONJUGATE, *paths],
        [PEER_PYTHON, "-c", POLARS + CONJUGATE, *paths],
    )
    workload = f"Cold process, {ROWS:,} CSV rows in {GROUPS:,} groups"
    for peer, peer_run, min_speedup, target_speedup in (
        ("pandas", pandas, 2.5, 3.5),
        ("Polars", polars, 1.3, 2),
    ):
        note = f"{priorly_run.megabytes:.0f} MB against {peer_run.megabytes:.0f} MB"
        yield BenchmarkResult(
            workload,
            priorly_run.seconds,
            f"{peer} and conjugate-models",
            peer_run.seconds,
            min_speedup,
            target_speedup,
            note,
        )
    yield _time_command(
        f"The same with {10 * ROWS:,} rows", _build_command(directory, ".csv", file="longer.csv")
    )
    normal = {"likelihood": "normal", "prior": "reference"}
    priorly_run, polars = time_interleaved(
        _build_command(directory, ".csv", normal, file="measured.csv", values="spent"),
        [PEER_PYTHON, "-c", POLARS_MEASURED, directory / "measured.csv", paths[1]],
    )
    workload = f"Cold process, {ROWS:,} measurements in {GROUPS:,} normal groups"
    note = f"{priorly_run.megabytes:.0f} MB against {polars.megabytes:.0f} MB"
    yield BenchmarkResult(
        workload, priorly_run.seconds, "Polars and SciPy", polars.seconds, note=note
    )


def _time_other_sources(directory: Path) -> Iterator[BenchmarkResult]:
    many = _write_spec(
        directory, {"file": "many.csv", "successes": "won", "trials": "tried", "by": "shop"}
    )
    yield _time_command(
        f"{MANY_GROUPS:,} groups, CSV to table", [sys.executable, "-c", TABLE, many]
    )
    compared = {"compare": {"baseline": "variant_0"}}
    for workload, split in (
        ("200 segments", {"segments": "country"}),
        ("365 steps", {"over": "day"}),
    ):
        command = _build_command(directory, ".html", compared, file="visits.csv", **split)
        yield _time_command(
            f"Two arms compared in {workload}, {VISITS:,} CSV rows to HTML", command
        )
    command = _build_command(directory, ".html", file="visits.xlsx")
    yield _time_command(f"A workbook of {SHEET_ROWS:,} rows to HTML", command)


def _time_postgresql(directory: Path) -> Iterator[BenchmarkResult]:
    if not (url := os.environ.get("PRIORLY_TEST_POSTGRES")):
        return
    table = f"visits_{uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as server:
        server.execute(
            f"CREATE TABLE {table} (variant text, country text, day date, converted int)"
        )
        try:
            with server.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write((directory / "visits.csv").read_bytes())
            server.execute(f"VACUUM ANALYZE {table}")
            command = _build_command(
                directory, ".html", database={"env": "PRIORLY_TEST_POSTGRES"}, table=table
            )
            yield _time_command(f"{VISITS:,} rows in PostgreSQL to HTML", command)
        finally:
            server.execute(f"DROP TABLE {table}")
