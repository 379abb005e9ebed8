"""Line charts against time, sample size or a true parameter value."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from priorly.report.charts.axis import MAX_TICK_CHARACTERS, Axis, Ticks
from priorly.report.charts.canvas import (
    CHARACTER_WIDTH,
    MAX_SERIES,
    Canvas,
    Chart,
    format_axis_title,
    truncate_middle,
)
from priorly.report.rich_text import Text

PROBABILITY_AXIS = Axis(0, 1, unit="%")


class Series(NamedTuple):
    label: Text
    x: ArrayLike
    y: ArrayLike
    low: Sequence[float] = ()
    high: Sequence[float] = ()


def draw_lines(
    series: Sequence[Series],
    x_axis: Axis | Sequence[str],
    y_axis: Axis,
    titles: tuple[Text, Text],
    alt: Text,
    reference_y: float = math.nan,
    reference_xs: Sequence[float] = (),
) -> Chart:
    """Draw `series`, with reference lines at `reference_y` and `reference_xs`.

    `x_axis` may be a sequence of step names, which are placed at 0, 1, 2, ...
    """
    y_ticks = y_axis.compute_ticks(max_characters=120)
    label_length = max((len(label) for _, label in y_ticks), default=0)
    canvas = Canvas(190, top=38, left=min((label_length * CHARACTER_WIDTH + 8) / 340, 0.3))
    max_characters = round(MAX_TICK_CHARACTERS * (1 - canvas.left))
    if isinstance(x_axis, Axis):
        axis, ticks = x_axis, x_axis.compute_ticks(max_characters)
    else:
        axis = Axis(-0.02 * len(x_axis), 1.02 * len(x_axis) - 1 + 1e-9)
        ticks = _compute_step_ticks(x_axis, axis, max_characters)
    canvas.draw_gridlines(y_axis, format_axis_title(titles[1], y_axis))
    if y_axis.low <= reference_y <= y_axis.high:
        pixel_y = canvas.to_pixel_y(y_axis.normalize_values(reference_y))
        canvas.draw_path([0, 1], [pixel_y, pixel_y], "reference")
    for value in reference_xs:
        canvas.draw_vertical(axis.normalize_values(value), "reference")
    for k, line in enumerate(series[:MAX_SERIES]):
        x, y = axis.normalize_values(line.x), canvas.to_pixel_y(y_axis.normalize_values(line.y))
        # Omit out-of-range values, which clipping would draw on the edge.
        values, tolerance = np.array(line.y), 1e-6 * (y_axis.high - y_axis.low)
        y[(values < y_axis.low - tolerance) | (values > y_axis.high + tolerance)] = np.nan
        if len(line.low):
            outline = canvas.to_pixel_y(y_axis.normalize_values([*line.low, *line.high[::-1]]))
            canvas.draw_path(np.concatenate([x, x[::-1]]), outline, f"area s{k}")
        canvas.draw_path(x, y, f"line s{k}")
        for a, b in zip(x, y, strict=True) if len(x) <= 16 else ():
            if not math.isnan(b):
                canvas.draw_dot(a, b, f"s{k}", 3)
        if len(series) > 1:
            canvas.add_legend_entry(line.label, f"s{k}")
    return canvas.build_chart(ticks, format_axis_title(titles[0], axis), alt)


def _compute_step_ticks(names: Sequence[str], axis: Axis, max_characters: int) -> Ticks:
    labels = [truncate_middle(name, 16) for name in names]
    # The outer labels are aligned with the edges, so each needs 1.5 times its width.
    max_intervals = max(int(max_characters / (1.5 * max(map(len, labels)) + 1.5)), 1)
    stride = max(math.ceil((len(labels) - 1) / max_intervals), 1)
    # Stride backwards, so that the last step is always labelled.
    steps = reversed(range(len(labels) - 1, -1, -stride))
    return [(float(axis.normalize_values(k)), labels[k]) for k in steps]
