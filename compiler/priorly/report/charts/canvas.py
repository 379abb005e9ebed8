"""SVG drawing primitives. x is a fraction of the plot width, and y is in pixels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from priorly.report.charts.axis import Axis, Ticks
from priorly.report.rich_text import Text, to_plain_text

WIDTH = 680
"""The width in pixels of the paths' coordinate system, and of a standalone SVG file."""
MAX_SERIES = 6
"""The number of series that the style sheet distinguishes by colour and dash pattern."""
CHARACTER_WIDTH = 6.8
"""The usual width of a character in a label, in pixels."""
_MARGIN = 12
"""How far a label may extend into the page margin, in pixels."""


class SvgElement(NamedTuple):
    tag: str
    attributes: dict[str, Any]
    text: str = ""


class LegendEntry(NamedTuple):
    """An entry of the legend. `shape` is `line`, `area` or `dot`."""

    label: str
    style: str
    shape: str = "line"


class Chart(NamedTuple):
    alt: str
    height: int
    paths: Sequence[SvgElement]
    """Elements that scale with the chart's width."""
    marks: Sequence[SvgElement]
    """Elements whose position scales with the width, but whose size is fixed."""
    legend: Sequence[LegendEntry]

    def layout_legend(self) -> list[tuple[int, int, LegendEntry]]:
        """Return the x offset in pixels, the row and the entry of each legend item, at `WIDTH`."""
        positions, x, row = [], 0, 0
        for entry in self.legend:
            width = 46 + round(len(entry.label) * CHARACTER_WIDTH)
            if x and x + width > WIDTH:
                x, row = 0, row + 1
            positions.append((x, row, entry))
            x += width
        return positions


def truncate_middle(label: Text, max_length: int) -> str:
    """Elide the middle of `label`, because long labels often differ only at one end."""
    text = to_plain_text(label)
    if len(text) <= max_length:
        return text
    return f"{text[: max_length // 2]}…{text[-((max_length - 1) // 2) :]}"


class Canvas:
    """A plot area from `left` (a fraction) to the full width, and `top` to `bottom` (pixels)."""

    def __init__(self, height: float, top: float = 8, left: float = 0):
        self.top, self.bottom, self.left = top, top + height, left
        self.paths: list[SvgElement] = []
        self.marks: list[SvgElement] = []
        self.legend: list[LegendEntry] = []

    def to_pixel_y(self, fraction: ArrayLike) -> Any:
        return self.bottom - np.asarray(fraction) * (self.bottom - self.top)

    def draw_path(self, x: ArrayLike, y: ArrayLike, style: str) -> None:
        pixel_x = (self.left + np.asarray(x) * (1 - self.left)) * WIDTH
        points = np.column_stack([pixel_x, y]).round(1)
        points = points[np.isfinite(points).all(axis=1)]
        if len(points):
            coordinates = " ".join(f"{a:g},{b:g}" for a, b in points.tolist())
            self.paths.append(SvgElement("path", {"class": style, "d": f"M{coordinates}"}))

    def draw_vertical(self, x: ArrayLike, style: str) -> None:
        self.draw_path(np.full(2, x), [self.top, self.bottom], style)

    def draw_bar(self, low: float, high: float, top: float, bottom: float, style: str) -> None:
        self.draw_path([low, low, high, high], [bottom, top, top, bottom], style)

    def draw_line(self, x1: float, y1: float, x2: float, y2: float, style: str) -> None:
        endpoints = {
            "x1": self._format_x(x1),
            "y1": f"{y1:.1f}",
            "x2": self._format_x(x2),
            "y2": f"{y2:.1f}",
        }
        self.marks.append(SvgElement("line", {"class": style, **endpoints}))

    def draw_dot(self, x: float, y: float, style: str, radius: float = 4) -> None:
        position = {"cx": self._format_x(x), "cy": f"{y:.1f}", "r": radius}
        self.marks.append(SvgElement("circle", {"class": f"dot {style}", **position}))

    def draw_label(self, x: float, y: float, text: str, style: str = "") -> None:
        """Draw `text`, centred unless it would overflow the chart or `style` aligns it."""
        half_width = (len(text) * CHARACTER_WIDTH / 2 - _MARGIN) / 330
        if not style:
            fraction = self.left + x * (1 - self.left)
            if fraction < half_width:
                style = "start"
            else:
                style = "end" if fraction > 1 - half_width else "middle"
        position = {"x": self._format_x(x), "y": f"{y:.1f}"}
        self.marks.append(SvgElement("text", {"class": style, **position}, text))

    def add_legend_entry(self, label: Text, style: str, shape: str = "line") -> None:
        self.legend.append(LegendEntry(truncate_middle(label, 44), style, shape))

    def draw_gridlines(self, axis: Axis, title: Text = "") -> None:
        """Draw the y axis as gridlines. The labels sit on the lines, so it needs no margin."""
        left_edge = -self.left / (1 - self.left)
        for fraction, label in axis.compute_ticks(max_characters=120):
            y = self.to_pixel_y(fraction)
            self.draw_path([left_edge, 1], [y, y], "grid")
            self.draw_label(left_edge, y - 4, label, "start")
        if title:
            self.draw_label(left_edge, 12, truncate_middle(title, 48), "start title")

    def build_chart(self, ticks: Ticks, title: Text, alt: Text) -> Chart:
        """Draw the x axis and return the finished chart."""
        self.draw_line(0, self.bottom, 1, self.bottom, "axis")
        for fraction, label in ticks:
            self.draw_line(fraction, self.bottom, fraction, self.bottom + 4, "axis")
            self.draw_label(fraction, self.bottom + 18, label)
        short_title = truncate_middle(title, round(48 * (1 - self.left)))
        self.draw_label(0.5, self.bottom + 38, short_title, "middle title")
        height = round(self.bottom + 44)
        return Chart(to_plain_text(alt), height, self.paths, self.marks, self.legend)

    def _format_x(self, fraction: float) -> str:
        return f"{100 * (self.left + fraction * (1 - self.left)):.2f}%"


def format_axis_title(title: Text, axis: Axis) -> Text:
    """Append `log scale` and `% points` to `title` where they apply to `axis`."""
    notes = ["log scale"] if axis.log else []
    if axis.unit == "points":
        notes.append("% points")
    return [title, f" ({', '.join(notes)})"] if notes else title
