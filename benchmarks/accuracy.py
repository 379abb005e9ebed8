"""The worst error for each kind of answer, beside the peers' on the same cases.

Prints the tables of docs/accuracy.md, and fails if priorly misses its own standard anywhere.
"""

import argparse
import json
import sys
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from harness import PEER_PYTHON, time_process
from sweep import peers, questions
from sweep.grid import (
    KINDS,
    SweepCase,
    compute_error,
    compute_priorly_error,
    generate_cases,
    get_tolerance,
)
from sweep.subjects import COMPOSITE, NAMED

type ErrorsByCase = dict[SweepCase, float]


def sweep_distribution(name: str, sets: int, seed: int) -> ErrorsByCase:
    warnings.simplefilter("error", RuntimeWarning)
    return {case: compute_priorly_error(case) for case in generate_cases(name, sets, seed)}


def _merge_errors(parts: Iterable[ErrorsByCase]) -> ErrorsByCase:
    return {case: rel_error for errors in parts for case, rel_error in errors.items()}


def compute_peer_errors(peer: str, requested: Sequence[SweepCase]) -> ErrorsByCase:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "cases.json"
        path.write_text(
            json.dumps([(c.name, c.parameters, c.method, c.argument) for c in requested])
        )
        answers = json.loads(time_process([PEER_PYTHON, peers.__file__, peer, path]).output)
    return {
        c: compute_error(c, actual) for c, actual in zip(requested, answers, strict=True) if actual
    }


def format_cell(errors: ErrorsByCase, kind: str) -> str:
    """Format the maximum error of `kind`, and the number of cases above tolerance."""
    subset = {case: rel_error for case, rel_error in errors.items() if case.kind == kind}
    if not subset:
        return "not offered"
    failure_count = sum(rel_error > get_tolerance(case) for case, rel_error in subset.items())
    return f"{max(subset.values()):.1g} ({failure_count:,} of {len(subset):,})"


def format_table(columns: dict[str, ErrorsByCase]) -> str:
    rows = [["Answer", *columns], ["---"] * (len(columns) + 1)]
    rows += [[kind, *(format_cell(errors, kind) for errors in columns.values())] for kind in KINDS]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def run_query_checks(topic: str, sets: int, seed: int) -> list[questions.QueryCheck]:
    warnings.simplefilter("error", RuntimeWarning)
    return [
        c
        for current_seed in range(seed, seed + sets)
        for c in questions.run_checks(topic, current_seed)
    ]


def format_query_table(checks: Sequence[questions.QueryCheck]) -> str:
    """Format each kind's maximum error, and how many exceed the tolerance or reported error."""
    rows = ["| Answer | priorly |", "| --- | --- |"]
    for kind in questions.KINDS:
        subset = [check for check in checks if check.kind == kind]
        max_error, failure_count = max(c.error for c in subset), sum(not c.passed for c in subset)
        rows.append(f"| {kind} | {max_error:.1g} ({failure_count:,} of {len(subset):,}) |")
    return "\n".join(rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=20, help="parameter sets for each distribution")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--questions", type=int, default=5, help="sets for each kind of question")
    options = parser.parse_args()
    run_sweep = partial(sweep_distribution, sets=options.sets, seed=options.seed)
    with ProcessPoolExecutor() as pool:
        named = _merge_errors(pool.map(run_sweep, NAMED))
        pending = {
            peer: pool.submit(compute_peer_errors, peer, list(named)) for peer in peers.PEERS
        }
        composite = _merge_errors(pool.map(run_sweep, COMPOSITE))
        run_checks = partial(run_query_checks, sets=options.questions, seed=options.seed)
        query_checks = [
            check for batch in pool.map(run_checks, questions.TOPICS) for check in batch
        ]
        peer_results = {peer: future.result() for peer, future in pending.items()}
    print(format_table({"priorly": named, **peer_results}), end="\n\n")
    print(format_table({"priorly": composite}), end="\n\n")
    print(format_query_table(query_checks))
    all_errors = named | composite
    failed = [case for case, rel_error in all_errors.items() if rel_error > get_tolerance(case)]
    for case in failed:
        print(f"Off by {all_errors[case]:.1g}: {case}", file=sys.stderr)
    failed_checks = [check for check in query_checks if not check.passed]
    for check in failed_checks:
        print(f"Off by {check.error:.1g}: {check}", file=sys.stderr)
    return bool(failed or failed_checks)


if __name__ == "__main__":
    sys.exit(main())
