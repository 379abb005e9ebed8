"""Tipping points: how far the prior must change before a conclusion does."""

from collections.abc import Iterator, Sequence
from functools import partial

from priorly.report import number_format
from priorly.report.blocks import Block, Heading, Paragraph, Table
from priorly.report.rich_text import Text, capitalize_text, format_count, format_text, join_text
from priorly.report.view_model import View
from priorly.result.tipping_points import Conclusion, ConclusionChange, TippingPoint

_MAX_SENTENCES = 4
"""A conclusion with more tipping points gets a table."""


def build_blocks(view: View) -> Iterator[Block]:
    by_conclusion: dict[Conclusion, list[TippingPoint]] = {}
    result = view.plot_data.get_tipping_points()
    for point in result.points:
        by_conclusion.setdefault(point.conclusion, []).append(point)
    if not by_conclusion:
        return
    if view.spec.sensitivity and view.name is None:
        yield Heading("Tipping points")
    for conclusion, points in by_conclusion.items():
        # Unchanged results come first, or "That holds" would seem to refer to a change.
        points.sort(key=lambda point: bool(point.lower or point.higher))
        claim = _describe_conclusion(view, conclusion)
        if len(points) > _MAX_SENTENCES:
            yield from (Paragraph(claim), _build_table(view, points))
        else:
            yield Paragraph(
                join_text([claim, *(_describe_tipping_point(view, point) for point in points)])
            )
    if count := result.skipped_conclusion_count:
        yield Paragraph(
            f"No tipping point was sought for {format_count(count, 'other conclusion')}."
        )
    if count := result.skipped_parameter_count:
        yield Paragraph(f"The search left out {format_count(count, 'more number')} of the prior.")
    if any(not (point.component or point.dispersion_name) for point in result.points):
        note = "As its worth is varied, a prior keeps its centre."
        if _has_truncated_prior(view):
            note += " A prior with bounds is varied before it is cut."
        yield Paragraph(note, aside=True)


def _has_truncated_prior(view: View) -> bool:
    priors = [part.spec.prior for part in view.analyses if part.spec.prior]
    priors += [group_prior for prior in priors for group_prior in prior.groups.values()]
    return any((prior.lower, prior.upper) != (None, None) for prior in priors)


def _describe_conclusion(view: View, conclusion: Conclusion) -> Text:
    formatter, scope = view.formatter, view.format_group_suffix(conclusion.group)
    if conclusion.question is None:
        return format_text("The verdict{} is {}.", scope, formatter.format_name(conclusion.answer))
    side = "above" if conclusion.answer >= conclusion.threshold else "below"
    return format_text(
        "“{}”{} has a probability {} {}.",
        formatter.format_title(conclusion.question),
        scope,
        side,
        number_format.format_exact(conclusion.threshold, 9, "%"),
    )


def _describe_parameter(view: View, point: TippingPoint) -> Text:
    formatter = view.formatter
    prior = [
        "the prior",
        formatter.format_suffix("for", point.group),
        formatter.format_suffix("in", point.analysis),
    ]
    if point.component:
        return format_text("the weight of {} in {}", formatter.format_name(point.component), prior)
    return format_text("the {} of {}", (point.dispersion_name or "worth").replace("_", " "), prior)


def _format_value(view: View, point: TippingPoint, value: float, with_unit: bool = False) -> str:
    if with_unit and not (point.component or point.dispersion_name):
        return view.formatter.format_size(float(f"{value:.3g}"), point.analysis)
    if point.component and value > 0.999:
        return number_format.format_exact(value, 6, "%")
    return number_format.format_number(value, unit="%" if point.component else "", trim=True)


def _describe_tipping_point(view: View, point: TippingPoint) -> Text:
    parameter, format_value = _describe_parameter(view, point), partial(_format_value, view, point)

    def describe_flip(flip: ConclusionChange, direction: str) -> Text:
        subject: Text = "That changes"
        if flip.verdict:
            subject = format_text("It becomes {}", view.formatter.format_name(flip.verdict))
        endpoints = format_value(point.current_value), format_value(flip.value, with_unit=True)
        return format_text("{} if {} {} from {} to {}.", subject, parameter, direction, *endpoints)

    flips = ((point.lower, "falls"), (point.higher, "rises"))
    if changes := [describe_flip(flip, direction) for flip, direction in flips if flip]:
        return join_text(changes)
    low, high = point.search_range
    bounds = format_value(low), format_value(high, with_unit=True)
    return format_text("That holds at each value tried for {}, from {} to {}.", parameter, *bounds)


def _build_table(view: View, points: Sequence[TippingPoint]) -> Table:
    def format_cell(point: TippingPoint, flip: ConclusionChange | None, bound: float) -> Text:
        if flip is None:
            return f"no change found to {_format_value(view, point, bound)}"
        outcome = view.formatter.format_label(flip.verdict) if flip.verdict else "changes"
        return format_text("{} at {}", outcome, _format_value(view, point, flip.value))

    rows = [
        [
            capitalize_text(_describe_parameter(view, point)),
            _format_value(view, point, point.current_value, with_unit=True),
            format_cell(point, point.lower, point.search_range[0]),
            format_cell(point, point.higher, point.search_range[1]),
        ]
        for point in points
    ]
    head = ["Varied", "As stated", "Lowered", "Raised"]
    return Table("Varying one number of the prior at a time", head, rows, text_columns=(2, 3))
