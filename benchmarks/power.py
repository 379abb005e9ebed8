"""Exact power for two binary arms, and other designs."""

from functools import partial
from typing import Any

from harness import BenchmarkResult, time_call

import priorly

RBEST_SECONDS = 3.2
"""RBesT, an R package, at its loosest tolerance on another 2-core machine. It is not run here."""

SEARCH = {"scenario": "hoped", "verdict": "go", "at_least": 0.8}


def run_design(treated: float, **design: Any) -> object:
    scenarios = {"none": 0.22, "hoped": {"groups": {"treated": treated, "control": 0.22}}}
    spec = {
        "likelihood": "binomial",
        "prior": "jeffreys",
        "decision": {"go": "P(p[treated] > p[control]) > 0.975"},
        "design": {"scenarios": scenarios, **design},
    }
    return priorly.run(spec).to_dict()


def run_benchmarks() -> list[BenchmarkResult]:
    def time_design(treated: float, **design: Any) -> float:
        return time_call(partial(run_design, treated, **design), 5)

    baseline = time_design(0.27, size=1000)
    note = "a stated time for the peer; priorly gives two scenarios and the boundary"
    return [
        BenchmarkResult(
            "Exact power, 1,000 against 1,000", baseline, "RBesT", RBEST_SECONDS, 10, 30, note
        ),
        BenchmarkResult("Exact power, 10,000 against 10,000", time_design(0.236, size=10_000)),
        BenchmarkResult(
            "Exact power, 1,000,000 against 1,000,000", time_design(0.2216, size=1_000_000)
        ),
        BenchmarkResult(
            "1,000 against 1,000 with three looks",
            time_design(0.27, size=1000, looks=[250, 500, 750]),
        ),
        BenchmarkResult(
            "Search for two arms' size, up to 1,000", time_design(0.31, find_size=SEARCH)
        ),
        BenchmarkResult(
            "Search for two arms' size, up to 100,000",
            time_design(0.228, find_size=SEARCH | {"max": 100_000}),
        ),
    ]
