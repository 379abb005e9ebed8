"""The questions section: answers that are distributions, or that have a value per group."""

import math
from collections.abc import Iterator
from itertools import islice

from priorly.expressions.nodes import Name, Number
from priorly.report import key_metrics
from priorly.report.blocks import Block, Figure
from priorly.report.charts.density import Layer, draw_distributions
from priorly.report.charts.interval_plot import draw_intervals, draw_stacked_bars
from priorly.report.components.group_selection import describe_groups
from priorly.report.components.summary_table import (
    align_estimates,
    build_interval_row,
    build_summary_table,
    describe_shading,
)
from priorly.report.key_metrics import MetricValue
from priorly.report.number_format import to_float
from priorly.report.rich_text import capitalize_text, format_text
from priorly.report.sections import answer
from priorly.report.view_model import View

_MAX_CHARTS = 4


def build_section(view: View) -> Iterator[Block]:
    formatter = view.formatter
    by_name: dict[str, list[MetricValue]] = {}
    for name, value in key_metrics.iterate_answers(view):
        by_name.setdefault(name, []).append(value)
    figures = (_build_figure(view, name, values) for name, values in by_name.items())
    yield from islice(filter(None, figures), _MAX_CHARTS)
    rows = []
    for name, (first, *_) in by_name.items():
        if first.estimate and first.group is None:
            full_answer = view.read_path("answers", name, full=True)
            summary = full_answer["groups"]["all"] if "groups" in full_answer else full_answer
            estimate = formatter.build_estimate(summary, first.unit, first.estimate.is_discrete)
            rows.append((first.title, estimate))
    if rows:
        yield build_summary_table(
            "Quantities that were asked about", "Question", rows, formatter.coverage
        )
    is_per_group = any(values[0].group for values in by_name.values()) or "groups" in view.decision
    if is_per_group and len(view.labels) > answer.MAX_TABLE_ROWS:
        yield from answer.build_group_tables(view, len(view.labels))


def _is_in_predictions(view: View, name: str) -> bool:
    """Return whether the predictions section already plots question `name`."""
    if not view.plot_data.analysis or view.is_grouped or view.is_planning:
        return False
    plotted_sizes = [
        prediction.size for prediction in view.analysis.get_plots().predictions if prediction.plot
    ]
    match view.spec.questions[name].tree:
        case Name("next", (), size=None):
            return 1 in plotted_sizes
        case Name("next", (), size=Number(size)):
            return size in plotted_sizes
    return False


def _build_figure(view: View, name: str, values: list[MetricValue]) -> Figure | None:
    formatter, first = view.formatter, values[0]
    subject = capitalize_text(formatter.describe_node(view.spec.questions[name].tree))
    if first.group is None:
        if not first.estimate or not first.estimate.is_defined or _is_in_predictions(view, name):
            return None
        (low, high), median = first.bounds, to_float(first.estimate.summary["median"])
        if not (plot := view.plot_data.plot_quantity(name, (low, median, high))):
            return None
        layer = Layer(plot.curves["posterior"], first.title, "s0", [first.bounds])
        caption = format_text(
            "{}.{}", subject, describe_shading(plot, [first.estimate], formatter.coverage)
        )
        alt = [caption, f" That is {first.estimate.interval}."]
        chart = draw_distributions(
            plot, [layer], first.title, alt, first.unit, reference=first.reference
        )
        return Figure(chart._replace(legend=()), caption)
    if len(values) < 3:
        return None
    labels = [formatter.format_label(str(value.group)) for value in values]
    if first.kind == "probability":
        caption = format_text("{}, in {}.", subject, describe_groups(view, len(values)))
        series = [("", [value.centre for value in values])]
        return Figure(draw_stacked_bars(labels, series, first.title, caption), caption)
    if first.estimate is None or math.isnan(first.centre):
        return None
    estimates = {str(value.group): value.estimate for value in values if value.estimate}
    aligned, note = align_estimates(estimates, view.get_period(view.spec.questions[name].tree))
    rows = [build_interval_row(formatter.format_label(g), item) for g, item in aligned.items()]
    scope = describe_groups(view, len(values))
    caption = format_text(
        "{}, with its {} interval, in {}.{}", subject, formatter.coverage, scope, note
    )
    return Figure(draw_intervals(rows, first.title, caption, first.unit, first.reference), caption)
