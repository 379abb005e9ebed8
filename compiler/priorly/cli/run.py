"""`priorly run`: from specs to reports."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from priorly.cli.console import EXIT_SUCCESS, print_output, report_exception, show_progress
from priorly.cli.family_formatting import plugin_option
from priorly.cli.startup import defer_unused_imports
lazy from priorly import api
lazy from priorly.cli.watch import watch_files
lazy from priorly.report.terminal import format_summary
lazy from priorly.result.atomic_write import check_targets
lazy from priorly.result.ownership import check_replaceable, is_report
lazy from priorly.spec import Spec

_NAME_PLACEHOLDER = "{name}"


@dataclass
class _Job:
    path: Path
    outputs: list[Path]
    inputs: list[Path]
    """The input files as of the last successful load of the spec."""
    has_default_output: bool


@click.command(short_help="Run specs and write their reports.")
@click.argument(
    "specs", metavar="SPEC...", nargs=-1, required=True, type=click.Path(readable=False)
)
@click.option(
    "-o",
    "--output",
    "outputs",
    metavar="FILE",
    multiple=True,
    type=click.Path(readable=False),
    help="Write here. The ending picks the format: .html, .md, .json, .csv or .parquet. "
    f"May be repeated. {_NAME_PLACEHOLDER} stands for the spec's name.",
)
@click.option("--watch", is_flag=True, help="Run again when a spec, its data or template is saved.")
@plugin_option
@click.pass_context
def run(ctx: click.Context, specs: Sequence[str], outputs: Sequence[str], watch: bool) -> None:
    """Run each SPEC, print a summary, and write its report: by default, HTML beside the spec."""
    jobs = _plan_jobs([Path(spec) for spec in dict.fromkeys(specs)], outputs)
    if not watch:
        ctx.exit(_run_jobs(jobs, jobs))
    watch_files(
        lambda: [path for job in jobs for path in job.inputs],
        lambda changed: _run_jobs([job for job in jobs if changed & set(job.inputs)], jobs),
    )


def _plan_jobs(specs: Sequence[Path], outputs: Sequence[str]) -> list[_Job]:
    """Return one job per spec. Raise `UsageError` if an output is a directory or is shared."""
    for pattern in outputs:
        if pattern.endswith(("/", os.sep)):
            raise click.UsageError(
                f"{pattern!r} is a folder. Try -o {pattern + _NAME_PLACEHOLDER + '.html'!r}."
            )
    writers: dict[Path, Path] = {}
    jobs = []
    for spec in specs:
        paths = [Path(output.replace(_NAME_PLACEHOLDER, spec.stem)) for output in outputs]
        jobs.append(_Job(spec, paths or [spec.parent / f"{spec.stem}.html"], [spec], not paths))
        for output in jobs[-1].outputs:
            if (other := writers.setdefault(output.absolute(), spec)) != spec:
                raise click.UsageError(
                    f"{str(other)!r} and {str(spec)!r} would both write {str(output)!r}. Give each "
                    f"its own output, as with -o 'reports/{_NAME_PLACEHOLDER}.html', "
                    "or run them one by one."
                )
    return jobs


def _run_jobs(pending_jobs: Sequence[_Job], all_jobs: Sequence[_Job]) -> int:
    """Run `pending_jobs`, continuing after errors, and return the highest exit status.

    All specs are loaded first, so that no output overwrites another job's input.
    """
    defer_unused_imports()
    status, loaded = EXIT_SUCCESS, []
    for job in pending_jobs:
        try:
            spec = api.read_spec(job.path)
            job.inputs = [job.path, *api.list_input_paths(spec)]
            loaded.append((job, spec))
        except Exception as error:
            status = max(status, report_exception(error))
    inputs = [path for job in all_jobs for path in job.inputs]
    for job, spec in loaded:
        try:
            message = _run_job(job, spec, inputs)
        except Exception as error:
            status = max(status, report_exception(error))
        else:
            print_output(f"== {job.path}\n{message}\n" if len(all_jobs) > 1 else message)
    return status


def _run_job(job: _Job, spec: Spec, inputs: Sequence[Path]) -> str:
    check_targets(job.outputs, inputs)
    if job.has_default_output:
        check_replaceable(job.outputs[0], is_report)
    # Results are lazy, so each of the three steps may be slow or raise a `SpecError`.
    with show_progress() as progress:
        result = api.run_spec(spec, progress=progress)
        summary_text = format_summary(result)
        result.save(*job.outputs)
    return f"{summary_text.rstrip()}\n\nWrote {', '.join(map(str, job.outputs))}"
