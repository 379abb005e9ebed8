"""Pooled priors: against a sampler, against a fixed prior, and scaling with the group count.

Unless it is marked warm, a time is of a new process that reads the spec and its data and writes one
file. The HTML report summarises the groups that it shows; JSON and CSV have every Summary field of
every group.
"""

import tempfile
from pathlib import Path

import numpy as np
from harness import PEER_PYTHON, PRIORLY, BenchmarkResult, time_call, time_interleaved

import priorly

SCHOOLS = Path(__file__).parent.parent / "specs" / "education" / "eight-schools.yaml"
FIXED_PRIOR = "{family: beta, alpha: 5, beta: 40}"
OUTPUTS = {"html": "HTML report", "json": "JSON", "csv": "CSV table"}

# The same model, in the non-centred form that the sampler needs, with the defaults of `sample`.
PEER_SCRIPT = """
import pymc as pm

with pm.Model():
    mean, sd = pm.Flat("mean"), pm.HalfFlat("sd")
    effect = pm.Deterministic("effect", mean + sd * pm.Normal("offset", shape=8))
    pm.Normal(
        "estimate", effect, [15, 10, 16, 11, 9, 11, 10, 18], observed=[28, 8, -3, 7, -1, 1, 18, 12]
    )
    draws = pm.sample(random_seed=1, progressbar=False).posterior["effect"].values
print(draws.mean(axis=(0, 1)), (draws[..., 0] > draws[..., 2]).mean())
"""


def run_benchmarks() -> list[BenchmarkResult]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        return [
            _time_eight_schools(directory),
            *_time_against_fixed_prior(directory, "empirical_bayes", 100_000),
            *_time_against_fixed_prior(directory, "hierarchical", 3000),
            _time_warm_table(directory, 3000),
            _time_lifetime_comparison(),
            _time_scaling(directory, "empirical_bayes", 100_000),
            _time_scaling(directory, "hierarchical", 3000),
        ]


def _time_eight_schools(directory: Path) -> BenchmarkResult:
    priorly_run, peer_run = time_interleaved(
        [PRIORLY, "run", SCHOOLS, "-o", directory / "schools.html"],
        [PEER_PYTHON, "-c", PEER_SCRIPT],
        repeats=3,
    )
    note = "priorly writes its HTML report; PyMC only samples, with its compiled code cached"
    return BenchmarkResult(
        "Eight schools, cold",
        priorly_run.seconds,
        "PyMC",
        peer_run.seconds,
        min_speedup=7,
        note=note,
    )


def _build_command(
    directory: Path, prior: str, group_count: int, extension: str
) -> list[str | Path]:
    """Binomial groups of 20 to 20,000 trials, so that hardly any two have the same counts."""
    data = directory / f"{group_count}.csv"
    if not data.exists():
        rng = np.random.default_rng(group_count)
        trials = rng.integers(20, 20_000, group_count)
        rows = [
            np.arange(group_count),
            rng.binomial(trials, rng.beta(5, 40, group_count)),
            trials,
        ]
        np.savetxt(data, np.transpose(rows), "g%d,%d,%d", header="group,y,n", comments="")
    spec = directory / f"{group_count}-{'fixed' if prior == FIXED_PRIOR else prior}.yaml"
    source = f"{{file: {data.name}, successes: y, trials: n, by: group}}"
    spec.write_text(f"likelihood: binomial\nprior: {prior}\ndata: {source}\n", encoding="utf-8")
    return [PRIORLY, "run", spec, "-o", directory / f"result.{extension}"]


def _time_against_fixed_prior(
    directory: Path, prior: str, group_count: int
) -> list[BenchmarkResult]:
    rows = []
    for extension, output in OUTPUTS.items():
        pooled, fixed = time_interleaved(
            *(
                _build_command(directory, variant, group_count, extension)
                for variant in (prior, FIXED_PRIOR)
            ),
            repeats=3,
        )
        workload = f"`{prior}` on {group_count:,} groups, to {output}"
        rows.append(
            BenchmarkResult(
                workload, pooled.seconds, "a fixed prior", fixed.seconds, min_speedup=0.1
            )
        )
    return rows


def _time_warm_table(directory: Path, group_count: int) -> BenchmarkResult:
    def time_prior(prior: str) -> float:
        spec = _build_command(directory, prior, group_count, "csv")[2]
        return time_call(lambda: priorly.run(spec).table())

    workload = f"`hierarchical` on {group_count:,} groups, to `.table()`, warm"
    return BenchmarkResult(
        workload,
        time_prior("hierarchical"),
        "a fixed prior",
        time_prior(FIXED_PRIOR),
        min_speedup=0.1,
    )


def _time_lifetime_comparison() -> BenchmarkResult:
    rng = np.random.default_rng(6)
    events = rng.integers(3, 40, 6)
    times = rng.gamma(events, 1 / rng.gamma(5, 0.002, 6))
    groups = {f"g{i}": {"events": int(events[i]), "time": float(times[i])} for i in range(6)}
    spec = {"likelihood": "exponential", "prior": "hierarchical", "data": {"groups": groups}}
    seconds = time_call(lambda: priorly.run(spec | {"compare": {}}).table("compare"), repeats=3)
    return BenchmarkResult("`compare` of 6 hierarchical mean lifetimes, warm", seconds)


def _time_scaling(directory: Path, prior: str, group_count: int) -> BenchmarkResult:
    """Linear cost means that 4 times the groups take at most 4 times as long."""
    small, large = time_interleaved(
        *(
            _build_command(directory, prior, count, "csv")
            for count in (group_count, 4 * group_count)
        ),
        repeats=3,
    )
    workload = f"`{prior}` on {4 * group_count:,} groups, to CSV table"
    return BenchmarkResult(
        workload, large.seconds, f"4 runs on {group_count:,}", 4 * small.seconds, min_speedup=1
    )
