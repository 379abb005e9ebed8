"""The `priorly` command. Each subcommand's module is imported on first use."""

import gc
import os
import signal
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Any

import click

from priorly.cli.console import (
    EXIT_BROKEN_PIPE,
    EXIT_INTERRUPTED,
    close_stdout,
    print_error,
    report_exception,
)
lazy from priorly.errors import sanitize_line, suggest_choices

_COMMANDS = (
    "run",
    "check",
    "new",
    "families",
    "schema",
    "verify",
    "derive",
    "plugin",
    "completion",
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{name}"), name)
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in _COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            is_spec = args[0].endswith((".yaml", ".yml"))
            fix = (
                f"Try `priorly run {args[0]}`." if is_spec else suggest_choices(args[0], _COMMANDS)
            )
            ctx.fail(sanitize_line(f"There is no command `{args[0]}`. {fix}"))
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Map exceptions to the same exit statuses for every subcommand."""
        try:
            return super().invoke(ctx)
        except click.ClickException, click.exceptions.Exit, click.Abort:
            raise
        except KeyboardInterrupt:
            print_error("Interrupted.")
            ctx.exit(EXIT_INTERRUPTED)
        except BrokenPipeError:
            close_stdout()
            ctx.exit(EXIT_BROKEN_PIPE)
        except Exception as error:
            ctx.exit(report_exception(error))


@click.group(
    "priorly",
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="To begin: priorly new binomial > first.yaml && priorly run first.yaml",
)
@click.version_option(package_name="priorly")
def cli() -> None:
    """Exact Bayesian analyses: a YAML spec in, a reproducible report out."""


def main() -> None:
    # Imports allocate many objects but no garbage, so early collections are wasted.
    gc.set_threshold(200_000)
    # OpenBLAS's idle threads spin for 2**this cycles. The usual 28 takes a core from other work.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    # SIGTERM is handled like Ctrl-C, so that temporary files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        cli(prog_name="priorly")
    finally:
        gc.freeze()  # Skips the collection at interpreter exit.
