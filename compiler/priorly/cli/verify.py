"""`priorly verify`: recomputes a report and lists the differences."""

import click

from priorly.cli.console import EXIT_MISMATCH, EXIT_SUCCESS, print_output
from priorly.cli.family_formatting import plugin_option
from priorly.errors import sanitize_line
lazy from priorly.verify import verify as verify_report

_MAX_SHOWN_DIFFERENCES = 30


@click.command(short_help="Recompute a report and say what differs.")
@click.argument("report", type=click.Path(readable=False))
@click.option(
    "--data",
    "folder",
    type=click.Path(exists=True, file_okay=False),
    help="The folder that the spec's data paths start from.",
)
@click.option(
    "--spec",
    type=click.Path(readable=False),
    help="Your own copy of the spec, which may run a query or a template, or connect to a server.",
)
@click.option("--carried", is_flag=True, help="Read no data: use the report's own statistics.")
@plugin_option
@click.pass_context
def verify(
    ctx: click.Context, report: str, folder: str | None, spec: str | None, carried: bool
) -> None:
    """Recompute an HTML, Markdown or JSON REPORT, and exit with 1 if anything differs.

    It is recomputed from its data if they are found from its folder or the current one, and
    otherwise from the statistics that it carries. No query or template in a report is ever run.
    """
    if folder and (spec or carried):
        ctx.fail("--data cannot be combined with --spec or --carried.")
    verification = verify_report(report, folder=folder, spec=spec, carried=carried)
    difference_count = len(verification.differences)
    clauses = [] if verification.data_read else ["the data were not read"]
    if verification.unchecked:
        clauses.append(f"not checked: {'; '.join(verification.unchecked)}")
    if verification:
        verdict = "verified in part" if clauses else "verified"
    else:
        verdict = f"{difference_count} difference{'s' if difference_count > 1 else ''}"
    lines = [
        f"{report}: {'; '.join([verdict, *clauses])}",
        *(f"  {line}" for line in verification.basis),
    ]
    lines += [f"  - {line}" for line in verification.differences[:_MAX_SHOWN_DIFFERENCES]]
    if difference_count > _MAX_SHOWN_DIFFERENCES:
        lines.append(f"  … and {difference_count - _MAX_SHOWN_DIFFERENCES} more")
    print_output("\n".join(map(sanitize_line, lines)))
    ctx.exit(EXIT_SUCCESS if verification else EXIT_MISMATCH)
