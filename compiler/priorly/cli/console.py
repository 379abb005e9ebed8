"""Terminal output and exit statuses."""

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
lazy import traceback

import click

from priorly.errors import SpecError, sanitize_line

(
    EXIT_SUCCESS,
    EXIT_MISMATCH,
    EXIT_USER_ERROR,
    EXIT_INTERNAL_ERROR,
    EXIT_INTERRUPTED,
    EXIT_BROKEN_PIPE,
) = 0, 1, 2, 70, 130, 141

_PROGRESS_DELAY_SECONDS = 0.5
_REDRAW_SECONDS = 0.1


def print_output(text: str) -> None:
    """Print to stdout, and continue if the pipe is closed."""
    try:
        click.echo(_sanitize_text(text))
    except BrokenPipeError:
        close_stdout()


def print_error(text: str) -> None:
    click.echo(_sanitize_text(text), err=True)


def _sanitize_text(text: str) -> str:
    return "\n".join(map(sanitize_line, text.split("\n")))


def close_stdout() -> None:
    """Redirect stdout to the null device, so that the flush at exit raises no `BrokenPipeError`."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def report_exception(error: Exception) -> int:
    """Print `error` to stderr and return its exit status."""
    if isinstance(error, SpecError):
        print_error(f"{error}\n")
        return EXIT_USER_ERROR
    if isinstance(error, MemoryError):
        print_error(
            "There is not enough memory for this.\n  Use fewer groups, or free some memory."
        )
        return EXIT_USER_ERROR
    if isinstance(error, OSError) and error.strerror:
        print_error(f"{error.filename or 'priorly'}: {error.strerror}")
        return EXIT_USER_ERROR
    print_error("".join(traceback.format_exception(error)))
    print_error("This is a fault in priorly or in a plugin, not in your spec. Please report it.")
    return EXIT_INTERNAL_ERROR


@contextmanager
def show_progress() -> Iterator[Callable[[str, float | None], None] | None]:
    """Yield a callback that draws a progress line, cleared on exit; None if not on a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    next_redraw = time.monotonic() + _PROGRESS_DELAY_SECONDS
    width = 0

    def draw_line(line: str) -> None:
        nonlocal width
        if line or width:
            click.echo(f"\r{line:<{width}}\r", nl=False, err=True)
        width = len(line)

    def update_progress(task: str, fraction: float | None) -> None:
        nonlocal next_redraw
        if fraction == 1:
            draw_line("")
        elif time.monotonic() >= next_redraw:
            next_redraw = time.monotonic() + _REDRAW_SECONDS
            bar = (
                "…"
                if fraction is None
                else f" [{'#' * int(20 * fraction):<20}] {int(100 * fraction)}%"
            )
            max_length = max(shutil.get_terminal_size().columns - len(bar) - 1, 10)
            draw_line(sanitize_line(task)[:max_length] + bar)

    try:
        yield update_progress
    finally:
        draw_line("")
