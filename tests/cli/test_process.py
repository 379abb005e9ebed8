"""CLI behaviour that needs a real process: signals, pipes, terminals and imports."""

import io
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from priorly.cli import console

PRIORLY = [sys.executable, "-m", "priorly"]
SPEC = "likelihood: binomial\nprior: uniform\ndata: {successes: 3, trials: 10}\n"
requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


@contextmanager
def start_cli(directory, *arguments):
    process = subprocess.Popen(
        [*PRIORLY, *arguments],
        cwd=directory,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    watchdog = threading.Timer(120, process.kill)
    watchdog.start()
    with process:
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


@requires_posix
def test_watch_reruns_on_input_changes_and_survives_errors(tmp_path):
    spec = "likelihood: binomial\nprior: uniform\ndata: {file: d.csv, values: x}\n"

    def write_atomically(name, text):
        (tmp_path / "draft").write_text(text)
        (tmp_path / "draft").replace(tmp_path / name)

    def wait_for_run():
        output = ""
        while not (line := process.stderr.readline()).startswith("Watching"):
            assert line, output
            output += line
        return output

    def read_posterior_alpha():
        return json.loads((tmp_path / "s.json").read_bytes())["groups"]["all"]["posterior"]["alpha"]

    write_atomically("s.yaml", spec)
    with start_cli(tmp_path, "run", "s.yaml", "--watch", "-o", "s.json", "-o", "s.html") as process:
        assert "d.csv" in wait_for_run()
        write_atomically("d.csv", "x\n1\n0\n")
        wait_for_run()
        assert read_posterior_alpha() == 2
        write_atomically("s.yaml", spec + "level: 95\n")
        assert "s.yaml:4:8" in wait_for_run()
        assert read_posterior_alpha() == 2
        write_atomically("t.jinja", "first layout")
        write_atomically(
            "s.yaml", spec.replace("uniform", "jeffreys") + "report: {template: t.jinja}\n"
        )
        wait_for_run()
        assert read_posterior_alpha() == 1.5
        write_atomically("t.jinja", "second layout")
        wait_for_run()
        assert "second layout" in (tmp_path / "s.html").read_text()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0


@requires_posix
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_exits_without_traceback(tmp_path, signal_number):
    os.mkfifo(tmp_path / "s.yaml")
    # Opening the pipe returns once the command is reading it, and so is surely at work.
    with start_cli(tmp_path, "run", "s.yaml") as process, (tmp_path / "s.yaml").open("w"):
        process.send_signal(signal_number)
        assert (process.wait(), process.stderr.read()) == (130, "Interrupted.\n")
    assert list(tmp_path.iterdir()) == [tmp_path / "s.yaml"]


@requires_posix
def test_run_writes_reports_after_broken_pipe(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.yaml").write_text(SPEC)
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    command = [*PRIORLY, "run", "a.yaml", "b.yaml", "-o", "{name}.json"]
    process = subprocess.run(command, cwd=tmp_path, stdout=write_fd, stderr=subprocess.PIPE)
    os.close(write_fd)
    assert (process.returncode, process.stderr) == (0, b"")
    assert (tmp_path / "b.json").exists()


def get_imported_modules(directory, *arguments):
    command = [sys.executable, "-v", "-m", "priorly", *arguments]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=True)
    return {
        line.split("'")[1] for line in process.stderr.split("\n") if line.startswith("import '")
    }


def test_run_does_not_import_slow_libraries(tmp_path):
    (tmp_path / "s.yaml").write_text(SPEC + "questions: {q: P(p > 0.5)}")
    imported = get_imported_modules(tmp_path, "run", "s.yaml")
    slow = {"scipy.stats", "scipy.optimize", "scipy.integrate", "scipy.linalg", "scipy.interpolate"}
    assert "scipy.special" in imported
    assert not imported & (slow | {"sympy", "duckdb", "polars", "narwhals", "pandas"})
    assert "numpy" not in get_imported_modules(tmp_path, "--help")


def test_progress_is_drawn_only_on_terminal_and_cleared(monkeypatch):
    stderr = io.StringIO()
    monkeypatch.setattr(sys, "stderr", stderr)
    monkeypatch.setattr(console, "_PROGRESS_DELAY_SECONDS", 0)
    with console.show_progress() as progress:
        assert progress is None
    stderr.isatty = lambda: True
    with console.show_progress() as progress:
        progress("Reading \x1b[2Jd.csv", 0.5)
    _, drawn, _, cleared, _ = stderr.getvalue().split("\r")
    assert drawn == "Reading \ufffd[2Jd.csv [##########          ] 50%"
    assert cleared == " " * len(drawn)
