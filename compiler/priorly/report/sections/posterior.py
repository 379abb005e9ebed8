"""The posterior section: charts, estimates, mixture weights and pooling."""

from collections.abc import Iterator, Mapping

import numpy as np

from priorly.distributions.joint import Key
from priorly.expressions.nodes import Name
from priorly.report.blocks import Block, Figure, Heading, Paragraph, build_alt_text
from priorly.report.charts.axis import Axis
from priorly.report.charts.density import Layer, draw_distributions, draw_histogram
from priorly.report.charts.interval_plot import MAX_CHART_ROWS, draw_intervals
from priorly.report.components.group_selection import (
    describe_groups,
    describe_sort_key,
    format_scope_suffix,
)
from priorly.report.components.mixture_weights import build_weight_blocks
from priorly.report.components.summary_table import (
    align_estimates,
    build_interval_row,
    build_summary_table,
)
from priorly.report.estimates import PointAndInterval
from priorly.report.formulas import describe_distribution
from priorly.report.number_format import to_float
from priorly.report.rich_text import capitalize_text, format_text, join_list, join_text
from priorly.report.sections import pooling
from priorly.report.sections.overview import has_vector_overview, plot_vector_entries
from priorly.report.view_model import View
from priorly.result.plot_data import Plot

_MAX_KEYS = 60
_MAX_CHARTS = 3
_MAX_TOTAL_ROWS = 1500
_BIN_COUNT = 40


def build_section(view: View) -> Iterator[Block]:
    if not view.plot_data.analysis or view.is_planning:
        return
    keys = view.keys[:_MAX_KEYS]
    estimates = {key: view.read_estimates(key, full=True) for key in keys}
    if not any(item.is_defined for items in estimates.values() for item in items.values()):
        yield Paragraph(
            "The prior is improper and there are no data, so there is nothing to estimate."
        )
        return
    if len(view.labels) <= 4 and all((serialized := view.read_groups("posterior")).values()):
        forms = {label: describe_distribution(item) for label, item in serialized.items()}
        yield Paragraph(["The posterior is ", view.join_by_group(forms), "."])
    if view.analysis.family.labels:
        yield from () if has_vector_overview(view) else plot_vector_entries(view, estimates)
    elif updates := view.analysis.get_plots().updates:
        for (label, key), plot in updates.items():
            yield _plot_update(view, label, key, plot, estimates[key][label])
    elif not view.analysis.pooled:
        yield from (_plot_group_intervals(view, key, estimates[key]) for key in keys[:_MAX_CHARTS])
    if view.analysis.pooled:
        yield pooling.plot_shrinkage(view, keys[0], estimates[keys[0]], format_scope_suffix(view))
    yield from _build_histogram_blocks(view)
    yield from _build_tables(view, estimates)
    for title, blocks in (
        ("Weights", build_weight_blocks(view)),
        ("The population", pooling.build_population_blocks(view)),
    ):
        if block_list := list(blocks):
            yield Heading(title, view.heading_level)
            yield from block_list


def _plot_update(
    view: View, label: str, key: Key, plot: Plot, estimate: PointAndInterval
) -> Figure:
    formatter, curves = view.formatter, plot.curves
    pieces = estimate.summary["hdi"] or ()
    is_multimodal = len(pieces) > 1 and not estimate.is_discrete
    shaded = [[*map(to_float, piece)] for piece in (pieces if is_multimodal else [estimate.bounds])]
    region = "highest-density region" if is_multimodal else "interval"
    shade_label = f"{formatter.coverage} {region}"
    drawn = [name for name in ("prior", "likelihood") if name in curves]
    layers = [Layer(curves[name], capitalize_text(name), name, is_primary=False) for name in drawn]
    layers.append(Layer(curves["posterior"], "Posterior", "s0", shaded))
    subject = [formatter.format_parameter(key), view.format_group_suffix(label)]
    caption = format_text(
        "{} of the {}.", capitalize_text(join_list([*drawn, "posterior"])), subject
    )
    range_text = estimate.hdi_text if is_multimodal else estimate.interval
    alt = [
        caption,
        f" The posterior {estimate.point_statistic} is {estimate.point}, "
        f"and the {shade_label} is {range_text}.",
    ]
    scaled = [name for name in drawn if curves[name].is_unnormalized]
    note = format_text("The height of the {} is arbitrary.", join_list(scaled)) if scaled else ""
    title = [
        capitalize_text(formatter.format_parameter(key)),
        [": ", formatter.format_label(label)] if view.is_grouped else "",
    ]
    return Figure(
        draw_distributions(plot, layers, title, alt, view.get_unit(key), shade_label),
        join_text([caption, note]),
    )


def _plot_group_intervals(
    view: View, key: Key, estimates: Mapping[str, PointAndInterval]
) -> Figure:
    formatter, subject = view.formatter, view.formatter.format_parameter(key)
    aligned, note = align_estimates(estimates, view.get_period(Name(key[0])))
    rows = [
        build_interval_row(formatter.format_label(label), estimate)
        for label, estimate in aligned.items()
    ][:MAX_CHART_ROWS]
    caption = format_text(
        "The {}, with its {} interval, in {}.{}",
        subject,
        formatter.coverage,
        describe_groups(view, len(rows)),
        note,
    )
    alt = build_alt_text(caption)
    return Figure(draw_intervals(rows, capitalize_text(subject), alt, view.get_unit(key)), caption)


def _build_tables(
    view: View, estimates: Mapping[Key, Mapping[str, PointAndInterval]]
) -> Iterator[Block]:
    formatter = view.formatter
    if not view.is_grouped:
        rows = [
            (capitalize_text(formatter.format_parameter(key)), by_group["all"])
            for key, by_group in estimates.items()
        ]
        yield build_summary_table("Estimates", "Parameter", rows, formatter.coverage)
    else:
        max_tables = max(_MAX_TOTAL_ROWS // len(view.labels), 1)
        for key, by_group in list(estimates.items())[:max_tables]:
            rows = [(formatter.format_label(label), item) for label, item in by_group.items()]
            caption = [capitalize_text(formatter.format_parameter(key)), format_scope_suffix(view)]
            yield build_summary_table(caption, "Group", rows, formatter.coverage)
    yield Paragraph(
        "The interval leaves equal probability on either side. The highest-density region is the "
        "shortest that holds as much. MLE is the maximum-likelihood estimate, from the data alone.",
        aside=True,
    )


def _build_histogram_blocks(view: View) -> Iterator[Block]:
    """Yield a histogram of the sort key over all groups, if there are many and some are hidden."""
    ranking, group_count = view.plot_data.ranking, len(view.plot_data.groups)
    if ranking.values is None or group_count <= max(len(view.labels), 20):
        return
    values = ranking.values[np.isfinite(ranking.values)]
    if len(values) < 2 or values.min() == values.max():
        return
    formatter, subject, column = view.formatter, describe_sort_key(view), str(ranking.column)
    question = view.spec.questions.get(str(formatter.report.sort))
    unit = (
        formatter.infer_unit(question.tree) if question else view.get_unit((column.split(".")[1],))
    )
    unit = "%" if column.startswith("compare.") else unit
    axis = Axis.from_values([values.min(), values.max()], unit)
    edges = (np.geomspace if axis.log else np.linspace)(axis.low, axis.high, _BIN_COUNT + 1)
    minimum, low, median, high, maximum = np.quantile(values, [0, 0.05, 0.5, 0.95, 1]).tolist()
    estimate = formatter.build_estimate({"eti": [low, high]}, unit)
    text = format_text(
        "Across {}, the {} runs from {}. Nine in ten lie in the range {}, and the median is {}.",
        f"all {group_count:,} groups"
        if len(values) == group_count
        else f"the {len(values):,} of {group_count:,} groups where it is finite",
        subject,
        estimate.format_range(minimum, maximum),
        estimate.interval,
        estimate.format_value(median),
    )
    counts = np.histogram(values, edges)[0].tolist()
    yield Figure(draw_histogram(edges.tolist(), counts, axis, capitalize_text(subject), text), text)
    yield Paragraph("Write the result as CSV or Parquet to get a row for every group.", aside=True)
