"""The method section: each answer's method and error bound, and the checks."""

from collections.abc import Iterator, Mapping
from typing import Any

from priorly.inference.diagnostics import SIGNIFICANCE_LEVELS
from priorly.report import number_format
from priorly.report.blocks import Block, Paragraph, Table
from priorly.report.components.group_selection import format_scope_suffix
from priorly.report.number_format import to_float
from priorly.report.rich_text import Text, as_code, format_count, join_text
from priorly.report.sections.alerts import (
    MAX_CHECKED_GROUPS,
    describe_checked_groups,
    read_group_checks,
)
from priorly.report.sections.failures import format_p_value
from priorly.report.view_model import View

METHOD_LABELS = {
    "closed form": "closed form",
    "sum": "exact sum",
    "quadrature": "quadrature",
    "qmc": "quasi-Monte Carlo",
}
_CHECKS = {
    "sample_ratio": ("Sample ratio", "Group sizes against the planned split"),
    "prior_conflict": ("Prior conflict", "How surprising the prior finds the data"),
    "dispersion": ("Dispersion", "Variation between rows against the model's"),
}


def flatten_answer(answer: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Return the per-group entries of `answer`, or `[answer]` if it has no groups."""
    return list(answer["groups"].values()) if "groups" in answer else [answer]


def _read_answer(view: View, name: str) -> list[Mapping[str, Any]]:
    return flatten_answer(view.read_path("answers", name, full=True))


def collect_methods(view: View) -> set[str]:
    """Return the methods used by any answer, comparison or design in any part of `view`."""
    used = set()
    for part in view.parts:
        for name in part.spec.questions:
            used |= {entry["method"] for entry in _read_answer(part, name)}
        if part.spec.design:
            used |= {entry["method"] for entry in part.read_path("design", "scenarios").values()}
        if part.has_comparison:
            used.update(part.read_path("compare", "method").values())
        if part.tree.get("hyperparameters"):
            used.add("quadrature")
    return used


def build_section(view: View) -> Iterator[Block]:
    if view.name is None:
        qmc_note = " Quasi-Monte Carlo is seeded, and its error is an estimate."
        yield Paragraph(
            "Nothing here comes from a Markov chain, so there is no convergence to diagnose. "
            "Unless an error bound or a note says otherwise, closed forms are computed to a "
            "relative error of 10⁻¹⁰ and quadrature to 10⁻⁸. "
            "Figures are rounded for reading, and the JSON result has every digit."
            + (qmc_note if "qmc" in collect_methods(view) else "")
        )
    rows: list[list[Text]] = []
    for name, question in view.spec.questions.items():
        answers = _read_answer(view, name)
        used = dict.fromkeys(METHOD_LABELS.get(entry["method"], "–") for entry in answers)
        errors = [to_float(entry["error"]) for entry in answers if entry["error"] is not None]
        error = number_format.format_number(max(errors), 1) if errors else "–"
        infinite = (entry for entry in answers if entry.get("value") == "inf")
        if any(entry["log10"] not in (None, "inf") for entry in infinite):
            error = "beyond the range of a double"
        rows.append([as_code(name), as_code(question.text), ", ".join(used), error])
    if view.has_comparison:
        methods = view.read_path("compare", "method").values()
        used = dict.fromkeys(METHOD_LABELS[method] for method in methods)
        max_error = max(map(to_float, view.read_path("compare", "error").values()))
        error = number_format.format_number(max_error, 1)
        rows.append([as_code("compare"), "Chance to be best", ", ".join(used), error])
    if rows:
        caption = ["How each question was answered", format_scope_suffix(view)]
        yield Table(caption, ["Name", "Question", "Method", "Error bound"], rows, (1, 2))
    if rows := list(_build_check_rows(view)):
        yield Table("Checks", ["Check", "What it tests", "Result"], rows, text_columns=(1, 2))
    if not view.plot_data.analysis or not view.has_data:
        return
    if caveats := join_text(_describe_skipped_checks(view)):
        yield Paragraph(caveats, aside=True)
    if not view.has_hidden_groups:
        evidence = list(view.read_groups("log_evidence").values())
        if None not in evidence:
            total = number_format.format_exact(sum(map(to_float, evidence)), 5)
            yield Paragraph(
                f"The log evidence (the natural logarithm of the marginal likelihood) is {total}"
                f"{', summed over the groups' if view.is_grouped else ''}."
            )


def _describe_skipped_checks(view: View) -> Iterator[str]:
    checks = read_group_checks(view)
    if checks and len(view.plot_data.groups) > MAX_CHECKED_GROUPS:
        yield (
            f"Of so many groups, {MAX_CHECKED_GROUPS} evenly spread ones are checked, and those "
            "shown if they fail by far. The JSON result has the checks of every group."
        )
    is_proper = any(prior.proper for prior in view.analysis.get_plots().priors)
    if is_proper and "prior_conflict" not in checks and not view.analysis.pooled:
        yield (
            "There is no check of conflict between this prior and these data: "
            "set the estimates beside the MLE, or try other priors."
        )


def _build_check_rows(view: View) -> Iterator[list[Text]]:
    by_name = read_group_checks(view) if view.plot_data.analysis else {}
    if (ratio := view.read_path("checks", "sample_ratio")) and ratio["passed"] is not None:
        by_name = {"sample_ratio": {"": ratio}, **by_name}
    for name, checks in by_name.items():
        failed_count = sum(not check["passed"] for check in checks.values())
        worst_check = min(checks.values(), key=lambda check: to_float(check["p_value"]))
        min_p_value = format_p_value(worst_check)
        if name == "sample_ratio" or not view.is_grouped:
            result = f"{'Failed' if failed_count else 'Passed'} ({min_p_value})"
        else:
            status = f"Failed in {failed_count:,} of" if failed_count else "Passed in"
            checked = describe_checked_groups(view, len(checks))
            result = f"{status} {checked} (smallest {min_p_value})"
        title, description = _CHECKS[name]
        yield [title, f"{description}; fails below {SIGNIFICANCE_LEVELS[name]}", result]
    if no_data := view.read_path("checks", "no_data"):
        result = f"Failed in {format_count(len(no_data['empty_groups']), 'group')}"
        yield ["No data", "Whether each group that a rule compares has data", result]
