"""Alerts shown above the answer: failed checks, and a best group with little data."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import bdtrc

from priorly.inference.diagnostics import SIGNIFICANCE_LEVELS
from priorly.report.blocks import Alert
from priorly.report.key_metrics import find_best_group
from priorly.report.number_format import to_float
from priorly.report.rich_text import Text, format_count, format_text, join_list
from priorly.report.sections.failures import (
    describe_failures,
    describe_segment_failures,
    format_p_value,
)
from priorly.report.sections.subanalyses import MAX_SEGMENTS
from priorly.report.view_model import View
from priorly.result.subset import select_even_indices

MAX_CHECKED_GROUPS = 200
"""With more groups, this many evenly spaced ones are checked, plus the shown groups."""

TITLES = {
    "prior_conflict": "the data conflict with the prior",
    "dispersion": "the rows vary more than the model allows",
}
_TEXT_AND_ADVICE = {
    "prior_conflict": (
        "The prior gave little chance to data like these{}. The posterior is then a compromise "
        "that neither supports.",
        "Look for a mistake in the data or their units. If there is none, widen the prior or mix "
        "it with a vague one, and compare the answers under sensitivity.",
    ),
    "dispersion": (
        "The model takes all rows of a group to share one parameter, but they differ by more than "
        "chance explains{}. Intervals are then too narrow, and probabilities too sure.",
        "Look for outliers and repeated rows. Split the rows by what makes them differ, or make "
        "each row a group under a hierarchical prior. Pool only rows of one group: give each "
        "group that you compare an analysis of its own.",
    ),
}


def read_group_checks(view: View) -> dict[str, dict[str, Any]]:
    """Return the per-group check results, keyed by check name and then by group label."""
    group_count = len(view.plot_data.groups)
    by_name: dict[str, dict[str, Any]] = {}

    def iterate_checks(indices: Sequence[int]) -> Iterator[tuple[str, str, Any]]:
        for label, checks in view.read_path("groups", "checks", groups=indices).items():
            for name, check in (checks or {}).items():
                if check and check["passed"] is not None:
                    yield name, label, check

    for name, label, check in iterate_checks(select_even_indices(group_count, MAX_CHECKED_GROUPS)):
        by_name.setdefault(name, {})[label] = check
    if group_count > MAX_CHECKED_GROUPS:
        for name, label, check in iterate_checks(view.plot_data.ranking.displayed):
            # Shown groups are selected for being extreme, so apply a Bonferroni correction.
            if to_float(check["p_value"]) * group_count < SIGNIFICANCE_LEVELS[name]:
                by_name.setdefault(name, {})[label] = check
    return by_name


def describe_checked_groups(view: View, checked_count: int) -> str:
    group_count = len(view.plot_data.groups)
    text = format_count(checked_count, "group")
    return f"the {text} checked, out of {group_count:,}" if checked_count < group_count else text


def iterate_alerts(view: View) -> Iterator[Alert]:
    scope = format_text(" in {}", view.formatter.format_label(view.name)) if view.name else ""
    yield from describe_failures(view)
    yield from describe_segment_failures(view, list(view.tree.get("segments", ()))[:MAX_SEGMENTS])
    for name, checks in read_group_checks(view).items() if view.plot_data.analysis else ():
        failed = {label: check for label, check in checks.items() if not check["passed"]}
        is_expected = _are_failures_expected(name, failed, len(checks))
        if failed and not (is_expected and len(view.plot_data.groups) > MAX_CHECKED_GROUPS):
            text, advice = _TEXT_AND_ADVICE[name]
            checked = describe_checked_groups(view, len(checks))
            count_note = f" for {len(failed):,} of {checked}" if len(checks) >= 10 else ""
            title = format_text("Check failed{}: {}", [scope, count_note], TITLES[name])
            body = [format_text(text, _describe_failed_groups(view, failed))]
            if is_expected:
                body.append(" Among so many groups, chance alone could explain that.")
            yield Alert(title, body, advice)
    if view.has_comparison:
        yield from _check_best_group_size(view)


def _describe_failed_groups(view: View, failed: Mapping[str, Any]) -> Text:
    if not view.is_grouped:
        return f" ({format_p_value(*failed.values())})"
    labels = sorted(failed, key=lambda label: to_float(failed[label]["p_value"]))
    phrases = (
        format_text("{} ({})", view.formatter.format_name(label), format_p_value(failed[label]))
        for label in labels
    )
    return format_text(", in {}", join_list(phrases, limit=4))


def _are_failures_expected(name: str, failed: Mapping[str, Any], checked_count: int) -> bool:
    """Return whether the count and the smallest p-value of `failed` fit a correct model."""
    level = SIGNIFICANCE_LEVELS[name]
    min_p_value = min((to_float(check["p_value"]) for check in failed.values()), default=1)
    count_p_value = bdtrc(len(failed) - 1, checked_count, level)
    is_significant = min_p_value * checked_count < level or count_p_value < 0.01
    return checked_count >= 10 and not is_significant


def _check_best_group_size(view: View) -> Iterator[Alert]:
    """Warn if the best group has so little data that its wide posterior may explain its lead."""
    best = find_best_group(view)
    index = view.get_group_index(best)
    for part in view.analyses:
        sizes = part.analysis.family.observations(part.analysis.data)
        if len(sizes) != len(view.plot_data.groups) or sizes[index] >= np.max(sizes) / 10:
            continue
        losses = view.read_path("compare", "expected_loss", groups=range(len(sizes)))
        min_loss_group = min(losses, key=lambda label: to_float(losses[label]))
        weight = to_float(part.read_path("groups", "prior_weight", groups=[index])[best])
        if sizes[index] >= 30 and min_loss_group == best and not weight > 0.2:
            continue
        name, format_size = view.formatter.format_name(best), part.formatter.format_size
        loss_note = format_text(
            " The smallest expected loss is that of {}.", view.formatter.format_name(min_loss_group)
        )
        yield Alert(
            format_text(
                "Caution: “{}” leads on very little data", view.formatter.format_label(best)
            ),
            format_text(
                "{} has {}, where the largest group has {}. A group about which little is known "
                "can be the most likely to be best through its prior and its uncertainty alone.{}",
                name,
                format_size(float(sizes[index])),
                format_size(float(np.max(sizes))),
                loss_note if min_loss_group != best else "",
            ),
            format_text(
                "Collect more data on {} before choosing it, or use a realistic prior.", name
            ),
        )
        return
