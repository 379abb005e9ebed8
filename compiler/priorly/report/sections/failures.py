"""Alerts for failed blocking checks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from priorly.report import number_format
from priorly.report.blocks import Alert
from priorly.report.components.comparison_table import build_variant
from priorly.report.rich_text import Text, as_code, format_count, format_text, join_list
from priorly.report.view_model import View

FAILURE_TITLES = {
    "sample_ratio": "the groups are not the sizes that were planned",
    "no_data": "a rule compares a group that has no data",
}
_ADVICE = {
    "sample_ratio": (
        "Do not act on the comparison. Find the fault in assignment or logging, or correct "
        "compare.split if the plan was different."
    ),
    "no_data": (
        "Do not act on the comparison. Look for a filter or label that lost the group's rows, or "
        "wait for its data. If earlier evidence stands in for it, as for a historical control, "
        "state that evidence as its prior under prior.groups."
    ),
}
_MAX_LISTED_GROUPS = 6


def format_p_value(check: Mapping[str, Any]) -> str:
    p = number_format.to_float(check["p_value"])
    return f"p\u00a0=\u00a0{number_format.format_number(p, 2)}" if p else "p\u00a0<\u00a010⁻³⁰⁰"


def get_failed_checks(view: View) -> dict[str, Any]:
    return {name: c for name, c in (view.read_path("checks") or {}).items() if not c["passed"]}


def describe_failures(view: View) -> Iterator[Alert]:
    """Yield an alert for each check that failed on all of this part's data."""
    describers = {"sample_ratio": _describe_sample_ratio, "no_data": _describe_no_data}
    for name, check in get_failed_checks(view).items():
        analysis = check.get("analysis", view.name)
        scope = format_text(" in {}", view.formatter.format_label(analysis)) if analysis else ""
        text = [describers[name](view, check), _describe_warn(view, name)]
        yield Alert(
            format_text("Check failed{}: {}", scope, FAILURE_TITLES[name]), text, _ADVICE[name]
        )


def find_failed_subanalyses(view: View, kind: str, labels: Sequence[str]) -> dict[str, list[str]]:
    """By check, return those `labels` of the `segments` or `history` in which it failed."""
    specs = [part.spec for part in view.parts]
    if not any(spec.decision or (spec.compare and spec.compare.split) for spec in specs):
        return {}
    failed: dict[str, list[str]] = {}
    for label in labels:
        if subview := build_variant(view, label, view.tree[kind][label]).view:
            for name in {n: None for part in subview.parts for n in get_failed_checks(part)}:
                failed.setdefault(name, []).append(label)
    return failed


def describe_segment_failures(view: View, labels: Sequence[str]) -> Iterator[Alert]:
    scope = format_text(" of {}", view.formatter.format_label(view.name)) if view.name else ""
    for name, failed in find_failed_subanalyses(view, "segments", labels).items():
        segments = format_count(len(failed), "segment")
        title = format_text("Check failed in {}{}: {}", segments, scope, FAILURE_TITLES[name])
        text = format_text(
            "The check {} failed in {}. Answers there cannot be trusted.{}",
            as_code(name),
            join_list(map(view.formatter.format_name, failed)),
            _describe_warn(view, name),
        )
        yield Alert(title, text, _ADVICE[name].replace("the comparison", "the comparison there"))


def _describe_warn(view: View, name: str) -> str:
    is_warning = name in view.spec.warn_checks
    return " The spec sets this check to warn, so it blocks no verdict." if is_warning else ""


def _describe_sample_ratio(view: View, check: Mapping[str, Any]) -> Text:
    assert view.spec.compare is not None
    part = next(part for part in view.analyses if part.name == check.get("analysis", view.name))
    labels, counts = part.plot_data.groups, part.analysis.family.observations(part.analysis.data)
    weights = np.array([view.spec.compare.split[label] for label in labels])
    expected = counts.sum() * weights / weights.sum()
    largest_deviations = np.sort(np.argsort(-abs(counts - expected))[:_MAX_LISTED_GROUPS])
    sizes = (
        format_text(
            "{} has {} ({} planned)",
            view.formatter.format_name(labels[index]),
            part.formatter.format_size(float(counts[index])),
            number_format.format_exact(
                round(expected[index], 2) if expected[index] < 100 else round(expected[index])
            ),
        )
        for index in largest_deviations
    )
    return format_text(
        "Chance would hardly give sizes this far from the planned split ({}): {}. "
        "Whatever lost or misplaced units may have biased the comparison too.",
        format_p_value(check),
        join_list(sizes),
    )


def _describe_no_data(view: View, check: Mapping[str, Any]) -> Text:
    formatter = view.formatter
    groups = (
        [formatter.format_name(entry["group"]), formatter.format_suffix("in", entry["analysis"])]
        for entry in check["empty_groups"]
    )
    return format_text(
        "There are no data for {}. A comparison with a group that has none measures the other "
        "group against the shared prior, and says nothing about how the two differ.",
        join_list(groups),
    )
