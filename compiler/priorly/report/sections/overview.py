"""The overview chart of the answer section."""

import math
from collections.abc import Iterator, Mapping

from priorly.distributions.joint import Key
from priorly.expressions.nodes import Name
from priorly.report.blocks import Block, Figure, build_alt_text
from priorly.report.charts.canvas import MAX_SERIES
from priorly.report.charts.density import Layer, draw_distributions
from priorly.report.charts.interval_plot import draw_intervals
from priorly.report.components.group_selection import describe_groups
from priorly.report.components.summary_table import (
    align_estimates,
    build_interval_row,
    describe_shading,
)
from priorly.report.estimates import PointAndInterval
from priorly.report.rich_text import Text, capitalize_text, format_text, iterate_spans, join_list
from priorly.report.view_model import View

_MAX_OVERVIEW_ROWS = 12


def is_parameter_compared(view: View) -> bool:
    node = view.compared_node
    if not view.plot_data.analysis:
        return False
    return isinstance(node, Name) and view.formatter.is_parameter(node)


def format_compared_title(view: View) -> Text:
    first, *others = iterate_spans(view.compared_phrase)
    if first.kind != "text":
        return [first, *others]
    pieces = [first.text.removeprefix("the "), *(s.text if s.kind == "text" else s for s in others)]
    return capitalize_text(pieces)


def has_vector_overview(view: View) -> bool:
    """Return whether the overview chart plots the entries of a vector parameter."""
    is_standalone = view.name is None and not view.spec.design and not view.has_comparison
    is_small = len(view.keys) * len(view.labels) <= _MAX_OVERVIEW_ROWS
    if not (is_standalone and is_small):
        return False
    return all(estimate.is_defined for estimate in view.read_estimates(view.keys[0]).values())


def build_overview_chart(view: View) -> Iterator[Block]:
    """Plot the compared quantity, or else the first parameter."""
    formatter = view.formatter
    if view.has_comparison and not (is_parameter_compared(view) and len(view.keys) == 1):
        shown_estimates = list(view.compared_estimates.items())[:_MAX_OVERVIEW_ROWS]
        rows = [build_interval_row(formatter.format_label(g), item) for g, item in shown_estimates]
        caption = format_text(
            "{}, with its {} interval, in {}.",
            capitalize_text(view.compared_phrase),
            formatter.coverage,
            describe_groups(view, len(rows)),
        )
        title, unit = format_compared_title(view), shown_estimates[0][1].unit
        yield Figure(draw_intervals(rows, title, build_alt_text(caption), unit), caption)
        return
    if not view.plot_data.analysis:
        return
    if view.analysis.family.labels:
        if has_vector_overview(view):
            by_key = {key: view.read_estimates(key) for key in view.keys}
            yield from plot_vector_entries(view, by_key)
        return
    key, plot = view.keys[0], view.analysis.get_plots().overlay
    if plot is None:
        return
    estimates, subject = view.read_estimates(key), formatter.format_parameter(key)
    aligned, note = align_estimates(estimates, view.get_period(Name(key[0])))
    layers = [
        Layer(curve, formatter.format_label(label), f"s{k}", [aligned[label].bounds])
        for k, (label, curve) in enumerate(plot.curves.items())
    ]
    phrases = [
        format_text("{} for {}", e.interval, formatter.format_label(label))
        for label, e in estimates.items()
    ]
    interval_text = join_list(phrases) if view.is_grouped else estimates["all"].interval
    alt = format_text(
        "The distribution of the {}. The {} interval is {}.",
        subject,
        formatter.coverage,
        interval_text,
    )
    chart = draw_distributions(plot, layers, capitalize_text(subject), alt, view.get_unit(key))
    yield Figure(
        chart if view.is_grouped else chart._replace(legend=()),
        format_text(
            "Plausible values of the {}, {}.{}",
            subject,
            "given the data" if view.has_data else "under the prior",
            describe_shading(plot, estimates.values(), formatter.coverage) + note,
        ),
    )


def plot_vector_entries(
    view: View, estimates: Mapping[Key, Mapping[str, PointAndInterval]]
) -> Iterator[Figure]:
    """Yield an interval plot of each vector parameter's entries, with a colour per group."""
    formatter, labels = view.formatter, view.labels[:MAX_SERIES]
    for name in dict.fromkeys(key[0] for key in estimates if len(key) == 2):
        rows = [
            build_interval_row(
                formatter.format_label(key[1]) if k == 0 else "", by_group[label], f"s{k}"
            )
            for key, by_group in estimates.items()
            if key[0] == name
            for k, label in enumerate(labels)
        ]
        legend = [(formatter.format_label(label), f"s{k}", "dot") for k, label in enumerate(labels)]
        subject = formatter.format_parameter((name,))
        is_subset = len(labels) < len(view.plot_data.groups)
        scope = [", in ", describe_groups(view, len(labels))] if is_subset else ""
        caption = ["Each ", subject, f", with its {formatter.coverage} interval", scope, "."]
        title, alt, unit = capitalize_text(subject), build_alt_text(caption), view.get_unit((name,))
        reference = 0 if any(row.low < 0 < row.high for row in rows) else math.nan
        chart = draw_intervals(rows, title, alt, unit, reference, legend if view.is_grouped else ())
        yield Figure(chart, caption)
