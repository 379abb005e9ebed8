"""Prints the tables of docs/benchmarks.md and docs/accuracy.md, or those of the topics named."""

import argparse
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

from harness import BenchmarkResult

TOPIC_TITLES = {
    "cold_start": "Start to report",
    "bulk": "Many groups",
    "large_file": "Large data",
    "arms": "Comparing",
    "power": "Designs",
    "pooling": "Pooling",
    "features": "Other features",
}
TOPICS = [*TOPIC_TITLES, "accuracy"]


def format_duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 0.1 else ("ms", 1e3) if seconds >= 1e-4 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def format_cells(row: BenchmarkResult) -> dict[str, str]:
    cells = {"work": row.workload, "priorly": format_duration(row.seconds)}
    cells |= {"against": "", "ratio": "", "must, aim": "", "note": row.note}
    if row.peer_seconds is not None:
        ratio = row.peer_seconds / row.seconds
        targets = (
            f"{t:g}{'' if ratio >= t else ' (missed)'}"
            for t in (row.min_speedup, row.target_speedup)
            if t
        )
        cells["against"] = f"{row.peer}, {format_duration(row.peer_seconds)}"
        cells["ratio"], cells["must, aim"] = (
            f"{ratio:,.{0 if ratio >= 100 else 2}f}×",
            ", ".join(targets),
        )
    return cells


def format_table(rows: list[BenchmarkResult]) -> str:
    lines = [format_cells(row) for row in rows]
    columns = [column for column in lines[0] if any(line[column] for line in lines)]
    body = [columns, ["---"] * len(columns), *([line[c] for c in columns] for line in lines)]
    return "\n".join(f"| {' | '.join(line)} |" for line in body)


def run_topic(topic: str) -> list[BenchmarkResult]:
    return list(import_module(topic).run_benchmarks())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", help=", ".join(TOPICS))
    topics, failed = parser.parse_args().topics or TOPICS, False
    if unknown := set(topics) - set(TOPICS):
        parser.error(f"there is no topic {unknown.pop()}")
    for topic in (topic for topic in topics if topic in TOPIC_TITLES):
        # A child's peak memory starts from its parent's, so each topic gets a new process.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            rows = pool.submit(run_topic, topic).result()
        print(f"## {TOPIC_TITLES[topic]}\n\n{format_table(rows)}\n", flush=True)
        failed |= any(
            r.min_speedup and r.peer_seconds and r.peer_seconds / r.seconds < r.min_speedup
            for r in rows
        )
    if "accuracy" in topics:
        failed |= bool(subprocess.call([sys.executable, Path(__file__).with_name("accuracy.py")]))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
