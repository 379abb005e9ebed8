"""HTML and Markdown reports. Imports are lazy, because many runs write no report."""

from priorly.errors import DiagnosticCollector, quote_text, suggest_choices
lazy from priorly.family.registry import Registry
lazy from priorly.model.resolution import Model
lazy from priorly.report.rendering import RenderedReport
lazy from priorly.report.templating import UserTemplate, get_template_formats
lazy from priorly.result.result import ReportFormat, Result
lazy from priorly.spec.model import Spec


def render_report(
    result: Result, format: ReportFormat, stem: str, *, with_manifest: bool = False
) -> dict[str, bytes]:
    """Return the report's files by relative path, with the main document first.

    `with_manifest` appends the manifest that `priorly verify` reads.
    """
    rendered = RenderedReport(result, format, stem)
    return rendered.append_manifest() if with_manifest else rendered.files


def validate_report_spec(spec: Spec) -> None:
    """Raise SpecError for the errors under `report` that need no evaluation."""
    diagnostics, report = DiagnosticCollector(), spec.report
    if report.template is not None:
        for format in get_template_formats(spec):
            with diagnostics.catch_errors():
                UserTemplate(spec).compile_for(format)
    if report.sort is not None and report.sort not in (names := _get_sort_keys(spec)):
        cause = f"`sort` is {quote_text(report.sort)}, which is neither a question nor a parameter"
        diagnostics.add(
            report.location["sort"].build_error(cause, suggest_choices(report.sort, names))
        )
    diagnostics.raise_if_any()


def _get_sort_keys(spec: Spec) -> list[str]:
    """Return the question and parameter names that `report.sort` may name."""
    names = [
        *spec.questions,
        *(name for part in spec.analyses.values() for name in _get_sort_keys(part)),
    ]
    if spec.likelihood is not None:
        names += Model(spec, Registry.load_installed()).get_family(()).inferred
    return names
