"""Distribution charts: curves for densities, bars for integers, stems for point masses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorly.report.charts.axis import Axis
from priorly.report.charts.canvas import Canvas, Chart, format_axis_title
from priorly.report.number_format import Unit, format_probability
from priorly.report.rich_text import Text
from priorly.result.plot_data import DensityCurve, Plot


class Layer(NamedTuple):
    curve: DensityCurve
    label: Text
    style: str
    shaded: Sequence[Sequence[float]] = ()
    is_primary: bool = True
    """Primary layers set the vertical scale. Much taller layers are clipped."""


def draw_distributions(
    plot: Plot,
    layers: Sequence[Layer],
    title: Text,
    alt: Text,
    unit: Unit = "",
    shade_label: str = "",
    reference: float = np.nan,
) -> Chart:
    """Draw `layers` on the axis of `plot`. `shade_label` is the shaded area's legend entry."""
    axis = Axis(plot.low, plot.high, plot.log, unit, plot.is_integer)
    only_masses = not any(len(layer.curve.x) for layer in layers)
    canvas = Canvas(150, top=24, left=0.09) if only_masses else Canvas(170, top=10)
    if only_masses:
        _draw_masses(canvas, axis, layers)
    else:
        _draw_densities(canvas, axis, layers)
    if shade_label and not only_masses and any(a < b for layer in layers for a, b in layer.shaded):
        canvas.add_legend_entry(shade_label, layers[-1].style, "area")
    if axis.low < reference < axis.high:
        canvas.draw_vertical(axis.normalize_values(reference), "reference")
    return canvas.build_chart(axis.compute_ticks(), format_axis_title(title, axis), alt)


def _draw_densities(canvas: Canvas, axis: Axis, layers: Sequence[Layer]) -> None:
    peaks = [layer.curve.peak for layer in layers if not layer.curve.is_unnormalized]
    primary_peak = max(layer.curve.peak for layer in layers if layer.is_primary)
    y_max = min(max(peaks, default=1), 2.5 * primary_peak or np.inf) or 1
    # Scale down a density that holds little probability beside a point mass that holds most.
    y_max /= max(1 - min(layer.curve.masses.sum() for layer in layers if layer.is_primary), 0.25)
    for k, layer in enumerate(layers):
        curve = layer.curve
        x = axis.normalize_values(curve.x)
        scale = (curve.peak or 1) / 0.9 if curve.is_unnormalized else y_max
        y = canvas.to_pixel_y(np.minimum(curve.y / scale, 1.06))
        for low, high in layer.shaded if len(x) else ():
            a, b = axis.normalize_values([low, high])
            inside = np.concatenate([[a], x[(x > a) & (x < b)], [b]])
            outline = [canvas.bottom, *np.interp(inside, x, y), canvas.bottom]
            canvas.draw_path([a, *inside, b], outline, f"area {layer.style}")
        # Split a clipped curve at the top edge, so that it shows no false plateau.
        above = curve.y / scale > 1.06
        hidden = above & np.append(above[1:], True) & np.append(True, above[:-1])
        for run in np.split(np.arange(len(x)), np.flatnonzero(hidden)):
            visible = run[~hidden[run]]
            if len(visible) > 1:
                canvas.draw_path(x[visible], y[visible], f"line {layer.style}")
        for value, mass in zip(axis.normalize_values(curve.values), curve.masses, strict=True):
            height = canvas.to_pixel_y(0.9 * mass)
            canvas.draw_line(value, canvas.bottom, value, height, f"line {layer.style}")
            canvas.draw_dot(value, height, layer.style)
            if k == len(layers) - 1 and len(curve.values) <= 3:
                suffix = " exactly here" if len(curve.values) == 1 else ""
                canvas.draw_label(value, height - 9, format_probability(mass) + suffix)
        canvas.add_legend_entry(layer.label, layer.style)


def _draw_masses(canvas: Canvas, axis: Axis, layers: Sequence[Layer]) -> None:
    max_mass = max(layer.curve.masses.max(initial=0) for layer in layers)
    y_axis = Axis(0, min(1.05 * max_mass, 1) or 1, unit="%")
    canvas.draw_gridlines(y_axis)
    layer_xs = [axis.normalize_values(layer.curve.values) for layer in layers]
    positions = np.unique(np.concatenate(layer_xs))
    width = 0.8 * min(np.diff(positions).min(initial=1), 0.12) / len(layers)
    for k, layer in enumerate(layers):
        curve, shift = layer.curve, (k - len(layers) / 2) * width
        tops = canvas.to_pixel_y(y_axis.normalize_values(curve.masses))
        for value, x, top in zip(curve.values, layer_xs[k], tops, strict=True):
            inside = not layer.shaded or any(low <= value <= high for low, high in layer.shaded)
            style = f"{'solid' if inside else 'area'} {layer.style}"
            canvas.draw_bar(x + shift, x + shift + max(width, 0.002), top, canvas.bottom, style)
        canvas.add_legend_entry(layer.label, f"solid {layer.style}", "area")


def draw_histogram(
    edges: Sequence[float], counts: Sequence[int], axis: Axis, title: Text, alt: Text
) -> Chart:
    canvas = Canvas(140, top=34, left=0.12)
    y_axis = Axis(0, 1.05 * max(counts), is_integer=True)
    canvas.draw_gridlines(y_axis, "Groups")
    x = axis.normalize_values(edges)
    tops, bottom = canvas.to_pixel_y(y_axis.normalize_values(counts)), canvas.bottom
    for low, high, top in zip(x, x[1:], tops, strict=False):
        if top < bottom:
            canvas.draw_bar(low, high - 0.002, min(top, bottom - 1), bottom, "solid s0")
    return canvas.build_chart(axis.compute_ticks(), format_axis_title(title, axis), alt)
