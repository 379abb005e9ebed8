"""Cold-process timings of features that no peer has, at three sizes."""

import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from harness import PRIORLY, BenchmarkResult, time_interleaved

type Spec = dict[str, Any]
MIXTURE = {
    "family": "mixture",
    "components": {
        "usual": {"family": "beta", "alpha": 12, "beta": 88, "weight": 0.8},
        "other": {"family": "beta", "alpha": 1, "beta": 1, "weight": 0.2},
    },
}


def build_values_spec(_: Path, count: int) -> Spec:
    measured = np.random.default_rng(count).normal(50, 4, count).round(3).tolist()
    return {"likelihood": "normal", "prior": "reference", "data": {"values": measured}}


def make_subanalysis_builder(key: str) -> Callable[[Path, int], Spec]:
    def build_spec(directory: Path, count: int) -> Spec:
        rng = np.random.default_rng(count)
        trials, row = rng.integers(200, 2000, 2 * count), np.arange(2 * count)
        rows = [row // 2, row % 2, rng.binomial(trials, 0.1), trials]
        path = directory / "repeats.csv"
        np.savetxt(path, np.transpose(rows), "%d,g%d,%d,%d", header="r,g,y,n", comments="")
        data = {"file": path.name, "successes": "y", "trials": "n", "by": "g", key: "r"}
        compare = {"baseline": "g0"}
        return {"likelihood": "binomial", "prior": "uniform", "data": data, "compare": compare}

    return build_spec


def make_groups_builder(**overrides: Any) -> Callable[[Path, int], Spec]:
    def build_spec(directory: Path, count: int) -> Spec:
        rng = np.random.default_rng(count)
        trials = rng.integers(50, 5000, count)
        rows = [np.arange(count), rng.binomial(trials, rng.beta(12, 88, count)), trials]
        path = directory / "groups.csv"
        np.savetxt(path, np.transpose(rows), "g%d,%d,%d", header="g,y,n", comments="")
        data = {"file": path.name, "successes": "y", "trials": "n", "by": "g"}
        return {"likelihood": "binomial", "prior": "uniform", "data": data, **overrides}

    return build_spec


SIZES = (100, 10_000, 100_000)
FEATURES = [
    ("{:,} values in the spec, `check`", build_values_spec, None, SIZES),
    ("{:,} values in the spec, to HTML", build_values_spec, "html", SIZES),
    ("{:,} groups to HTML", make_groups_builder(), "html", SIZES),
    ("{:,} groups to JSON", make_groups_builder(), "json", SIZES),
    ("{:,} groups under a mixture, to HTML", make_groups_builder(prior=MIXTURE), "html", SIZES),
    (
        "`P(p > 0.1)` of {:,} groups, to CSV",
        make_groups_builder(queries={"q": "P(p > 0.1)"}),
        "csv",
        SIZES,
    ),
    (
        "`P(p > p[g0])` of {:,} groups, to CSV",
        make_groups_builder(queries={"q": "P(p > p[g0])"}),
        "csv",
        SIZES,
    ),
    (
        "{:,} arms against a baseline, to JSON",
        make_groups_builder(compare={"baseline": "g0"}),
        "json",
        (3, 30, 300),
    ),
    (
        "{:,} lifts ranked, to JSON",
        make_groups_builder(compare={"of": "p / p[g0]"}),
        "json",
        (3, 30, 300),
    ),
    (
        "Two arms compared in {:,} segments, to JSON",
        make_subanalysis_builder("segments"),
        "json",
        (2, 20, 200),
    ),
    (
        "Two arms compared in {:,} steps, to JSON",
        make_subanalysis_builder("over"),
        "json",
        (4, 36, 365),
    ),
]


def run_benchmarks() -> Iterator[BenchmarkResult]:
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "spec.yaml"
        for workload, build_spec, extension, sizes in FEATURES:
            runs = []
            for size in sizes:
                path.write_text(json.dumps(build_spec(path.parent, size)), encoding="utf-8")
                output = (
                    ["run", "-o", path.with_suffix(f".{extension}")] if extension else ["check"]
                )
                runs += time_interleaved([PRIORLY, *output, path], repeats=1)
            smaller = zip(sizes[:-1], runs, strict=False)
            note = "; ".join(f"{size:,}: {run.seconds:.2f} s" for size, run in smaller)
            yield BenchmarkResult(
                workload.format(sizes[-1]),
                runs[-1].seconds,
                note=f"{runs[-1].megabytes:.0f} MB; {note}",
            )
