"""`priorly check`: validates specs without evaluating them."""

from collections.abc import Sequence

import click

from priorly.cli.console import EXIT_SUCCESS, print_output, report_exception
from priorly.cli.family_formatting import plugin_option
from priorly.cli.startup import defer_unused_imports
lazy from priorly import api


@click.command(short_help="Validate specs without evaluating them.")
@click.argument(
    "specs", metavar="SPEC...", nargs=-1, required=True, type=click.Path(readable=False)
)
@plugin_option
@click.pass_context
def check(ctx: click.Context, specs: Sequence[str]) -> None:
    """Validate each SPEC, without scanning its data files or answering its questions."""
    defer_unused_imports()
    status = EXIT_SUCCESS
    for spec in specs:
        try:
            api.check(spec)
        except Exception as error:
            status = max(status, report_exception(error))
        else:
            print_output(f"{spec}: ok")
    ctx.exit(status)
