"""The segments and history sections."""

import math
from collections.abc import Iterator, Sequence

from priorly.report import key_metrics
from priorly.report.blocks import Block, Figure, Paragraph, build_alt_text
from priorly.report.charts.axis import Axis
from priorly.report.charts.canvas import MAX_SERIES
from priorly.report.charts.lines import PROBABILITY_AXIS, Series, draw_lines
from priorly.report.components import comparison_table
from priorly.report.components.comparison_table import Variant, build_variant, select_first_estimate
from priorly.report.key_metrics import Metric, collect_metrics
from priorly.report.rich_text import (
    Text,
    as_code,
    as_name,
    capitalize_text,
    format_count,
    format_text,
    join_list,
    join_text,
)
from priorly.report.sections.failures import FAILURE_TITLES, find_failed_subanalyses
from priorly.report.view_model import View
from priorly.result.subset import select_even_indices

MAX_SEGMENTS = 250
MAX_STEPS, MAX_STEP_ROWS = 60, 8
MAX_DETAILED_SEGMENTS = 12
"""With more segments than this, the summaries of derived quantities are left to the JSON."""


def _get_column_name(view: View, key: str) -> str:
    specs = (part.spec.data for part in view.analyses)
    return next((name for spec in specs if (name := getattr(spec, key, None))), key)


def _build_variants(view: View, kind: str, names: Sequence[str]) -> list[Variant]:
    trees = view.tree[kind]
    return [build_variant(view, view.formatter.format_label(name), trees[name]) for name in names]


def build_segments_section(view: View) -> Iterator[Block]:
    if not (names := list(view.tree.get("segments", ()))):
        return
    column = _get_column_name(view, "segments")
    variants = _build_variants(view, "segments", names[:MAX_SEGMENTS])
    limit_note = f" The first {len(variants)} are shown, and the JSON has all."
    yield Paragraph(
        format_text(
            "The analysis is repeated within each of the {} of {}.{} Segments have less data than "
            "the whole, and among many, some will stand out by chance.",
            format_count(len(names), "value"),
            as_code(column),
            limit_note if len(variants) < len(names) else "",
        )
    )
    selected = [
        metric
        for metric in collect_metrics(view)
        if len(variants) <= MAX_DETAILED_SEGMENTS or not metric.is_expensive
    ]
    yield from map(Paragraph, _describe_verdicts(view, names, variants))
    variants.insert(0, build_variant(view, "All together", view.tree))
    yield from comparison_table.build_forest_plot(view, selected, variants, "in each segment")
    yield from comparison_table.build_tables(
        view, selected, variants, "Segment", "The answers in each segment"
    )


def summarize_for_terminal(view: View) -> Iterator[Text]:
    """Yield one-paragraph summaries of the segments and the history."""
    if names := list(view.tree.get("segments", ())):
        subset = "each" if len(names) <= MAX_SEGMENTS else f"the first {MAX_SEGMENTS}"
        scope = f"{subset} of the {format_count(len(names), 'value')}"
        sentence = format_text(
            "The report repeats this for {} of {}.", scope, _get_column_name(view, "segments")
        )
        sentences = [sentence]
        if len(names) <= MAX_DETAILED_SEGMENTS:
            sentences += _describe_verdicts(view, names, _build_variants(view, "segments", names))
        yield join_text(sentences)
    if step_count := len(view.tree.get("history", ())):
        yield format_text(
            "The report follows this through {}{} of {}.",
            f"{MAX_STEPS} of the " if step_count > MAX_STEPS else "",
            format_count(step_count, "step"),
            _get_column_name(view, "over"),
        )


def _describe_verdicts(
    view: View, names: Sequence[str], variants: Sequence[Variant]
) -> Iterator[Text]:
    formatter = view.formatter
    scope = f" among the first {len(variants)} segments" if len(variants) < len(names) else ""
    if "verdict" in view.decision:
        by_verdict: dict[str, list[Text]] = {}
        for name, variant in zip(names, variants, strict=False):
            verdict = key_metrics.read_verdict(variant.view).text if variant.view else "undefined"
            by_verdict.setdefault(verdict, []).append(formatter.format_name(name))
        phrases = (
            [
                as_name(verdict),
                " in ",
                join_list(labels) if len(labels) <= 4 else f"{len(labels):,} segments",
            ]
            for verdict, labels in by_verdict.items()
        )
        yield format_text("The verdict{} is {}.", scope, join_text(phrases, "; "))


def build_history_section(view: View) -> Iterator[Block]:
    if not (names := list(view.tree.get("history", ()))):
        return
    column = _get_column_name(view, "over")
    steps = select_even_indices(len(names), MAX_STEPS)
    step_names = [names[k] for k in steps]
    variants = _build_variants(view, "history", step_names)
    text = [format_text("Each step uses all the rows up to that value of {}.", as_code(column))]
    if len(steps) < len(names):
        text.append(f" The charts show {len(steps)} of the {len(names):,} steps.")
    yield Paragraph(text)
    for check, failed in find_failed_subanalyses(view, "history", step_names).items():
        labels, title = join_list(map(view.formatter.format_name, failed)), FAILURE_TITLES[check]
        yield Paragraph(format_text("The check {} fails at {}: {}.", as_code(check), labels, title))
    metrics = collect_metrics(view)
    probabilities = [metric for metric in metrics if metric.main.kind == "probability"][:MAX_SERIES]
    is_short = len(steps) <= MAX_STEP_ROWS
    parameters = select_first_estimate([item for item in metrics if item.role == "parameter"])
    derived = select_first_estimate([item for item in metrics if item.is_expensive and is_short])
    for selected in (derived, parameters, probabilities) if len(names) > 1 else ():
        if selected:
            yield _plot_history(view, names, steps, variants, selected, column)
    rows = [variants[k] for k in select_even_indices(len(variants), MAX_STEP_ROWS)]
    scope = "each step" if is_short else "selected steps"
    yield from comparison_table.build_tables(
        view, metrics, rows, "Up to", f"The answers at {scope}"
    )


def _plot_history(
    view: View,
    names: Sequence[str],
    steps: Sequence[int],
    variants: Sequence[Variant],
    selected: Sequence[Metric],
    column: str,
) -> Figure:
    selected = [comparison_table.unify_point_statistic(metric, variants) for metric in selected]
    formatter, first = view.formatter, selected[0].main
    series = []
    all_values, angle_note = comparison_table.read_chart_values(selected, variants)
    for metric, values in zip(selected, all_values, strict=True):
        main = metric.main
        low, high = (
            zip(*(item.bounds for item in values), strict=True) if first.estimate else ((), ())
        )
        label = (
            formatter.format_label(str(main.group))
            if first.estimate
            else main.format_heading(formatter)
        )
        series.append(Series(label, steps, [item.centre for item in values], low, high))
    title: Text = first.format_heading(formatter) if len(selected) == 1 else first.title
    if first.estimate:
        # Skip the first steps, whose wide intervals would flatten the later ones.
        skip_count = len(steps) // 8
        bounds = [v for item in series for v in (*item.low[skip_count:], *item.high[skip_count:])]
        y_axis = Axis.from_values([*bounds, first.reference], first.unit)
        is_clipped = any(
            v < y_axis.low or v > y_axis.high for item in series for v in (*item.low, *item.high)
        )
        caption = format_text(
            "{} as the data came in, with its {} interval.{}",
            capitalize_text(title),
            formatter.coverage,
            (" The first steps run off the scale." if is_clipped else "") + angle_note,
        )
    else:
        y_axis, title = PROBABILITY_AXIS, title if len(selected) == 1 else "Probability"
        caption = format_text("{} as the data came in.", capitalize_text(title))
    alt = build_alt_text(caption)
    reference = first.reference if first.estimate else math.nan
    return Figure(draw_lines(series, names, y_axis, (column, title), alt, reference), caption)
