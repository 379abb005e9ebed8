"""Metrics compared across runs: alternative priors, segments or history steps."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from priorly.numerics.arrays import iter_chunks
from priorly.report.blocks import Figure, Table, build_alt_text
from priorly.report.charts.interval_plot import MAX_CHART_ROWS, IntervalRow, draw_intervals
from priorly.report.components.summary_table import align_estimates
from priorly.report.key_metrics import Metric, MetricValue, wrap_estimate
from priorly.report.rich_text import Text, capitalize_text
from priorly.report.view_model import View

_MAX_COLUMNS, _MAX_METRICS = 4, 12
MISSING_VALUE = MetricValue("", "number", "–")


class Variant(NamedTuple):
    label: Text
    view: View | None
    """None where the run has no proper posterior."""

    def read_metric(self, metric: Metric) -> MetricValue:
        return MISSING_VALUE if self.view is None else metric.read(self.view)


def build_variant(view: View, label: Text, tree: Mapping[str, object]) -> Variant:
    variant_view = view if tree is view.tree else view.with_tree(tree)
    has_error = "error" in tree or any("error" in part.tree for part in variant_view.parts)
    return Variant(label, None if has_error else variant_view)


def unify_point_statistic(metric: Metric, variants: Sequence[Variant]) -> Metric:
    """Return `metric`, switched to medians throughout if any of `variants` needs its median."""
    estimates = (variant.read_metric(metric).estimate for variant in variants)
    if not (metric.main.estimate and any(item and item.needs_median for item in estimates)):
        return metric

    def use_median(value: MetricValue) -> MetricValue:
        if value.estimate is None:
            return value
        estimate, title = replace(value.estimate, use_median=True), [value.title, " (median)"]
        return wrap_estimate(
            title, estimate, group=value.group, reference=value.reference, period=value.period
        )

    return Metric(use_median(metric.main), lambda view: use_median(metric.read(view)), metric.role)


def read_chart_values(
    metrics: Sequence[Metric], variants: Sequence[Variant]
) -> tuple[list[list[MetricValue]], str]:
    """Return each metric's value in each variant, with angles aligned, and a caption sentence."""
    values = [[variant.read_metric(metric) for variant in variants] for metric in metrics]
    estimates = {
        (row, column): value.estimate
        for row, series in enumerate(values)
        for column, value in enumerate(series)
        if value.estimate and value.period
    }
    aligned, note = align_estimates(estimates, metrics[0].main.period)
    for (row, column), estimate in aligned.items():
        values[row][column] = wrap_estimate(values[row][column].title, estimate)
    return values, note


def build_tables(
    view: View,
    metrics: Sequence[Metric],
    variants: Sequence[Variant],
    row_header: str,
    caption: str,
) -> Iterator[Table]:
    """Yield tables with a row per variant and a column per metric, splitting the columns evenly."""
    if view.plot_data.analyses:
        metrics = [item for item in metrics if item.role != "parameter"] or metrics
    if not metrics:
        return
    if len(metrics) > _MAX_METRICS:
        caption += f" (the first {_MAX_METRICS} columns; the JSON result has all)"
    metrics = [unify_point_statistic(item, variants) for item in metrics[:_MAX_METRICS]]
    table_count = math.ceil(len(metrics) / _MAX_COLUMNS)
    for chunk_slice in iter_chunks(len(metrics), math.ceil(len(metrics) / table_count)):
        columns = metrics[chunk_slice]
        rows = [
            [item.label, *(item.read_metric(metric).cell for metric in columns)]
            for item in variants
        ]
        for row, item in zip(rows, variants, strict=True):
            row[1] = row[1] if item.view else "no proper posterior"
        main_values = [metric.main for metric in columns]
        has_intervals = any(item.estimate for item in main_values)
        interval_note = f", with {view.formatter.coverage} intervals" if has_intervals else ""
        yield Table(
            f"{caption}{interval_note}{' (continued)' if chunk_slice.start else ''}",
            [row_header, *(item.format_heading(view.formatter) for item in main_values)],
            rows,
            text_columns=[k for k, item in enumerate(main_values, 1) if item.kind == "choice"],
        )


def select_first_estimate(metrics: Sequence[Metric]) -> list[Metric]:
    """Return the metrics of the first defined estimate, one per group."""
    estimates = [item for item in metrics if item.main.estimate and item.main.estimate.is_defined]
    return [metric for metric in estimates if metric.main.title == estimates[0].main.title]


def build_forest_plot(
    view: View, metrics: Sequence[Metric], variants: Sequence[Variant], scope: str
) -> Iterator[Figure]:
    """Yield a forest plot of the first estimate in each variant, if there is an estimate."""
    selected = [unify_point_statistic(item, variants) for item in select_first_estimate(metrics)]
    if not selected:
        return
    formatter, has_many_groups, first = view.formatter, len(selected) > 1, selected[0].main
    usable = [item for item in variants if item.view]
    drawn = usable[: MAX_CHART_ROWS // len(selected)]
    values, angle_note = read_chart_values(selected, drawn)
    rows = [
        IntervalRow(
            "" if k else item.label, value.bounds[0], value.centre, value.bounds[1], f"s{k}"
        )
        for item, *row in zip(drawn, *values, strict=True)
        for k, value in enumerate(row)
    ]
    legend = [
        (formatter.format_label(str(item.main.group)), f"s{k}", "dot")
        for k, item in enumerate(selected)
    ]
    title = first.title if has_many_groups else first.format_heading(formatter)
    caption = [capitalize_text(title), f" {scope}, with {formatter.coverage} intervals."]
    if len(drawn) < len(usable):
        caption.append(f" The first {len(drawn)} rows of the table are drawn.")
    caption.append(angle_note)
    alt, legend = build_alt_text(caption), legend if has_many_groups else []
    yield Figure(draw_intervals(rows, title, alt, first.unit, first.reference, legend), caption)
