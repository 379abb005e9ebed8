"""Charts with labelled rows: interval plots and stacked probability bars."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorly.report.charts.axis import MAX_TICK_CHARACTERS, Axis
from priorly.report.charts.canvas import (
    CHARACTER_WIDTH,
    MAX_SERIES,
    Canvas,
    Chart,
    format_axis_title,
    truncate_middle,
)
from priorly.report.number_format import Unit
from priorly.report.rich_text import Text, to_plain_text

MAX_CHART_ROWS = 60
_MAX_INLINE_LENGTH, _MAX_TRUNCATED_LENGTH = 16, 20
_MAX_HEIGHT = 840
"""In pixels, so that a chart fits a printed page."""


class IntervalRow(NamedTuple):
    label: Text
    low: float
    centre: float
    high: float
    style: str = "s0"
    unpooled: float = math.nan
    """A second estimate, drawn as a hollow dot connected to `centre`. NaN if there is none."""


def _layout_rows(labels: Sequence[Text], row_height: int) -> tuple[Canvas, list[float]]:
    """Return a canvas with `labels` drawn, and each row's y. Long labels go above their rows."""
    label_length = max(len(to_plain_text(label)) for label in labels)
    is_inline = label_length <= _MAX_INLINE_LENGTH or (row_height + 16) * len(labels) > _MAX_HEIGHT
    row_height = min(row_height + (0 if is_inline else 16), _MAX_HEIGHT // len(labels))
    margin = (min(label_length, _MAX_TRUNCATED_LENGTH) * CHARACTER_WIDTH + 16) / 340
    canvas = Canvas(row_height * len(labels) + 6, 2, margin if is_inline else 0)
    padding = min(row_height / 2, 10)
    row_ys = [canvas.top + row_height * (k + 1) - padding for k in range(len(labels))]
    for label, y in zip(labels, row_ys, strict=True):
        if not label:
            continue
        if is_inline:
            text = truncate_middle(label, _MAX_TRUNCATED_LENGTH)
            canvas.draw_label(-0.025, y + 4, text, "end name")
        else:
            canvas.draw_label(0, y - 11, truncate_middle(label, 48), "start name")
    return canvas, row_ys


def _finish_chart(canvas: Canvas, axis: Axis, title: Text, alt: Text) -> Chart:
    ticks = axis.compute_ticks(round(MAX_TICK_CHARACTERS * (1 - canvas.left)))
    foreground, canvas.paths = canvas.paths, []
    for fraction, _ in ticks:
        canvas.draw_vertical(fraction, "grid")
    canvas.paths += foreground
    return canvas.build_chart(ticks, format_axis_title(title, axis), alt)


def draw_intervals(
    rows: Sequence[IntervalRow],
    title: Text,
    alt: Text,
    unit: Unit = "",
    reference: float = math.nan,
    legend: Sequence[tuple[Text, str, str]] = (),
) -> Chart:
    """Draw one interval per row. An interval far wider than the others is clipped."""
    rows = rows[:MAX_CHART_ROWS]
    canvas, row_ys = _layout_rows([row.label for row in rows], 24 if len(rows) < 16 else 19)
    axis = _choose_axis(rows, reference, unit)
    if axis.low <= reference <= axis.high:
        canvas.draw_vertical(axis.normalize_values(reference), "reference")
    for row, y in zip(rows, row_ys, strict=True):
        values = row.low, row.centre, row.high, row.unpooled
        low, centre, high, unpooled = axis.normalize_values(values)
        if not math.isnan(high - low):
            canvas.draw_line(low, y, high, y, f"range {row.style}")
        if row.low < axis.low:
            canvas.draw_label(0, y + 5, "◂", f"start arrow {row.style}")
        if row.high > axis.high:
            canvas.draw_label(1, y + 5, "▸", f"end arrow {row.style}")
        if axis.low <= row.unpooled <= axis.high and not math.isnan(centre):
            canvas.draw_line(unpooled, y, centre, y, "tie")
            canvas.draw_dot(unpooled, y, "hollow", 3.5)
        if not math.isnan(centre):
            canvas.draw_dot(centre, y, row.style)
    for label, style, shape in legend:
        canvas.add_legend_entry(label, style, shape)
    return _finish_chart(canvas, axis, title, alt)


def _choose_axis(rows: Sequence[IntervalRow], reference: float, unit: Unit) -> Axis:
    bounds = np.array([(row.low, row.high) for row in rows])
    points = [value for row in rows for value in (row.centre, row.unpooled)] + [reference]
    axis = Axis.from_values([*bounds.ravel(), *points], unit)
    # On a log scale, a short interval that approaches 0 would look the longest.
    if axis.log and axis.high < 100 * np.nanmin([row.centre for row in rows]):
        axis = Axis.from_values([*bounds.ravel(), *points], unit, log=False)
    finite = bounds[np.isfinite(bounds).all(axis=1)]
    if axis.log or len(finite) < 2:
        return axis
    widths = np.sort(finite[:, 1] - finite[:, 0])
    median_width, centres = widths[(len(widths) - 1) // 2], Axis.from_values(points)
    if not median_width:
        return axis
    radius = 4 * median_width + (centres.high - centres.low)
    clipped = np.clip(bounds, centres.low - radius, centres.high + radius)
    return Axis.from_values([*clipped.ravel(), *points], unit, log=False)


def draw_stacked_bars(
    labels: Sequence[Text], series: Sequence[tuple[Text, Sequence[float]]], title: Text, alt: Text
) -> Chart:
    """Draw a stacked bar of probabilities per label. `series` holds (name, values) pairs."""
    canvas, row_ys = _layout_rows(labels[:MAX_CHART_ROWS], 26)
    starts = np.zeros(len(labels))
    for k, (name, values) in enumerate(series):
        style = f"solid s{k % MAX_SERIES}"
        for start, value, y in zip(starts, values, row_ys, strict=False):
            if value > 0:
                canvas.draw_bar(start, start + value, y - 6, y + 6, style)
        starts = starts + np.nan_to_num(values)
        if len(series) > 1:
            canvas.add_legend_entry(name, style, "area")
    return _finish_chart(canvas, Axis(0, 1, unit="%"), title, alt)
