"""The probability that each arm is best, and its expected loss."""

from functools import partial

import numpy as np
from harness import BenchmarkResult, time_call, time_peer_statement

import priorly

# `evaluate` gives both figures from one simulation, which is the peer's quickest way.
PEER_SCRIPT = """
test = BinaryDataTest()
for arm, (successes, trials) in enumerate(counts):
    test.add_variant_data_agg(str(arm), trials, successes)
test.evaluate()
"""


def generate_counts(arm_count: int) -> list[tuple[int, int]]:
    rng = np.random.default_rng(1000 + arm_count)
    trials = rng.integers(4000, 6000, arm_count)
    successes = rng.binomial(trials, rng.uniform(0.045, 0.06, arm_count))
    return list(zip(successes.tolist(), trials.tolist(), strict=True))


def run_comparison(counts: list[tuple[int, int]]) -> object:
    groups = {f"arm {i}": {"successes": y, "trials": n} for i, (y, n) in enumerate(counts)}
    spec = {
        "likelihood": "binomial",
        "prior": "jeffreys",
        "data": {"groups": groups},
        "compare": {},
    }
    return priorly.run(spec).table(["compare.p_best", "compare.expected_loss"])


def run_benchmarks() -> list[BenchmarkResult]:
    rows = []
    for arm_count in (2, 10, 100):
        counts = generate_counts(arm_count)
        setup = f"from bayesian_testing.experiments import BinaryDataTest\ncounts = {counts}"
        seconds, peer_seconds = (
            time_call(partial(run_comparison, counts), 51),
            time_peer_statement(setup, PEER_SCRIPT, 51),
        )
        targets = (4, 10) if arm_count == 10 else ()
        workload = f"P(best) and expected loss, {arm_count} arms"
        rows.append(BenchmarkResult(workload, seconds, "bayesian-testing", peer_seconds, *targets))
    return [
        *rows,
        BenchmarkResult(
            "The same, 1,000 arms", time_call(partial(run_comparison, generate_counts(1000)))
        ),
    ]
