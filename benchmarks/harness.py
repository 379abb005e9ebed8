"""Shared benchmark code: process and in-process timers, and the result row."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

PRIORLY = str(Path(sys.executable).with_name("priorly"))
PEER_PYTHON = os.environ.get("PEER_PYTHON", sys.executable)
"""The peers may live in an environment of their own."""
# Allow bytecode caching, as in an installed program.
_ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}


@dataclass(frozen=True)
class BenchmarkResult:
    """Timings of one workload. The speedups are targets for `peer_seconds / seconds`."""

    workload: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    min_speedup: float | None = None
    target_speedup: float | None = None
    note: str = ""


@dataclass(frozen=True)
class ProcessResult:
    seconds: float
    megabytes: float
    output: str


def time_process(command: Sequence[str | Path], directory: Path | None = None) -> ProcessResult:
    """Run `command` in a new process; return its wall time, peak memory and standard output."""
    start = time.perf_counter()
    with subprocess.Popen(
        command, cwd=directory, env=_ENVIRONMENT, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return ProcessResult(time.perf_counter() - start, usage.ru_maxrss / 1024, output)


def time_interleaved(*commands: Sequence[str | Path], repeats: int = 5) -> list[ProcessResult]:
    """Return each command's median run. Runs are interleaved so that load affects all equally."""
    runs = [[time_process(command) for command in commands] for _ in range(repeats + 1)][1:]
    return [
        sorted(samples, key=lambda p: p.seconds)[repeats // 2]
        for samples in zip(*runs, strict=True)
    ]


def time_call(function: Callable[[], object], repeats: int = 7) -> float:
    """Return the median seconds of `function()` in this process, after one warm-up call."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return sorted(times[1:])[repeats // 2]


def time_peer_statement(setup: str, statement: str, repeats: int = 7) -> float:
    """Like `time_call`, for a `statement` run by `PEER_PYTHON`."""
    program = (
        "import sys, timeit\n"
        "times = timeit.repeat(sys.argv[2], sys.argv[1], number=1, repeat=int(sys.argv[3]) + 1)\n"
        "print(sorted(times[1:])[len(times[1:]) // 2])"
    )
    return float(
        time_process([PEER_PYTHON, "-c", program, setup, statement, str(repeats)]).output.split()[
            -1
        ]
    )
