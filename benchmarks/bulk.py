"""Summaries of very many groups, from a dataframe to a dataframe. The data are synthetic."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import BenchmarkResult, time_call, time_peer_statement

import priorly
from priorly.distributions.continuous import shape_interpolation

GROUP_COUNT = 200_000
PEER_GROUP_COUNT = 200
"""PreliZ finds one interval at a time, so it is timed on fewer groups."""

SUMMARY = ("mean", "sd", "median", "eti.0", "eti.1")
REGION = ("hdi.0.0", "hdi.0.1")
BINOMIAL = {
    "likelihood": "binomial",
    "prior": {"family": "beta", "alpha": 1, "beta": 1},
    "data": {"successes": "successes", "trials": "trials", "by": "group"},
}
MIXTURE = {
    "family": "mixture",
    "components": {
        "usual": {"family": "beta", "alpha": 10, "beta": 60, "weight": 0.8},
        "vague": {"family": "beta", "alpha": 1, "beta": 1, "weight": 0.2},
    },
}
POISSON = {
    "likelihood": "poisson",
    "prior": {"family": "gamma", "shape": 2, "rate": 1},
    "data": {"total": "successes", "exposure": "trials", "by": "group"},
}
NORMAL = {
    "likelihood": {"family": "normal", "sd": 2},
    "prior": {"family": "normal", "mean": 0, "sd": 10},
    "data": {"mean": "mean", "n": "trials", "by": "group"},
}
STUDENT = {
    "likelihood": "normal",
    "prior": "reference",
    "data": {"mean": "mean", "sd": "sd", "n": "trials", "by": "group"},
}
DIRICHLET = {
    "likelihood": "multinomial",
    "prior": {"family": "dirichlet", "alpha": 1},
    "data": {"counts": {"yes": "successes", "no": "failures", "blank": "blanks"}, "by": "group"},
}

PEER_SETUP = """
import numpy as np
successes, trials = np.load({path!r})
"""
CONJUGATE_SETUP = """
from conjugate.distributions import Beta
from conjugate.models import binomial_beta
"""
CONJUGATE = """
d = binomial_beta(n=trials, x=successes, prior=Beta(1, 1)).dist
d.mean(), d.std(), d.median(), d.interval(0.95)
"""
PRELIZ = f"""
for s, n in zip(successes[:{PEER_GROUP_COUNT}], trials):
    preliz.Beta(1.0 + s, 1.0 + n - s).hdi(0.95, fmt="none")
"""


def generate_data() -> pd.DataFrame:
    """Generate groups with distinct counts, so that deduplication saves no work."""
    rng = np.random.default_rng(1)
    trials = rng.integers(20, 5000, 2 * GROUP_COUNT)
    pairs = np.unique([trials, rng.binomial(trials, rng.beta(2, 12, len(trials)))], axis=1)
    trials, successes = rng.permutation(pairs, axis=1)[:, :GROUP_COUNT]
    blanks = rng.binomial(trials - successes, 0.1)
    return pd.DataFrame(
        {
            "group": np.arange(GROUP_COUNT),
            "trials": trials,
            "successes": successes,
            "blanks": blanks,
            "failures": trials - successes - blanks,
            "mean": rng.normal(5, 2, GROUP_COUNT),
            "sd": rng.gamma(9, 0.2, GROUP_COUNT),
        }
    )


def _time_summary(
    spec: dict[str, Any], frame: pd.DataFrame, name: str, fields: tuple[str, ...]
) -> float:
    def build_table() -> object:
        # Include the cost of building the interpolation grids in each run.
        shape_interpolation._fit_cell.cache_clear()
        return priorly.run(spec, data=frame).table([f"parameters.{name}.{f}" for f in fields])

    return time_call(build_table, repeats=5)


def run_benchmarks() -> list[BenchmarkResult]:
    frame = generate_data()
    with tempfile.TemporaryDirectory() as directory:
        path = str(Path(directory) / "counts.npy")
        np.save(path, frame[["successes", "trials"]].to_numpy().T)
        setup = PEER_SETUP.format(path=path)
        summaries = time_peer_statement(setup + CONJUGATE_SETUP, CONJUGATE, repeats=5)
        regions = time_peer_statement(setup + "import preliz", PRELIZ, repeats=5) / PEER_GROUP_COUNT
    label = "Summary and highest-density region"
    timings = [
        (
            f"{label}, {GROUP_COUNT:,} {kind} groups",
            _time_summary(spec, frame, name, SUMMARY + REGION),
        )
        for kind, spec, name in [
            ("beta", BINOMIAL, "p"),
            ("gamma", POISSON, "rate"),
            ("normal", NORMAL, "mean"),
            ("Student", STUDENT, "mean"),
            ("Dirichlet", DIRICHLET, "p.yes"),
        ]
    ]
    mixed = _time_summary(
        BINOMIAL | {"prior": MIXTURE}, frame[: GROUP_COUNT // 10], "p", SUMMARY + REGION
    )
    return [
        BenchmarkResult(
            f"Mean, sd, median and interval, {GROUP_COUNT:,} beta groups",
            _time_summary(BINOMIAL, frame, "p", SUMMARY),
            "conjugate-models",
            summaries,
            min_speedup=2,
            target_speedup=4,
            note="priorly also reads, checks and labels the rows; the peer starts from arrays",
        ),
        BenchmarkResult(
            "Highest-density interval, for each group",
            _time_summary(BINOMIAL, frame, "p", REGION) / GROUP_COUNT,
            "PreliZ",
            regions,
            min_speedup=200,
            target_speedup=500,
            note=f"priorly on {GROUP_COUNT:,} groups, PreliZ on the first {PEER_GROUP_COUNT}",
        ),
        *(BenchmarkResult(*row) for row in timings),
        BenchmarkResult(f"{label}, {GROUP_COUNT // 10:,} mixtures of two betas", mixed),
    ]
