"""Formatting of sample sizes, and tables of a design's decision boundary."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from priorly.report import number_format
from priorly.report.blocks import Block, Paragraph, Table
from priorly.report.number_format import to_float
from priorly.report.rich_text import Text, capitalize_text, format_text, join_list
from priorly.report.view_model import View

_MAX_ROWS, _MAX_TABLES = 61, 4
_CONTINUE = "continue"
_STATISTIC_LABELS = {
    "total": "total count",
    "time": "total time",
    "mean": "estimate",
    "max": "largest value",
    "sum_squares": "sum of squares",
}
type Look = Mapping[str, Any]


def format_size(view: View, size: float) -> str:
    unit = view.read_path("design", "unit")
    if unit == view.analysis.family.unit[1]:
        return view.formatter.format_size(size)
    if label := view.formatter.get_field_label(unit):
        return f"{number_format.format_exact(size)} {label}"
    return f"a total {unit.replace('_', ' ')} of {number_format.format_exact(size)}"


def describe_size_unit(view: View) -> str:
    unit, family = view.read_path("design", "unit"), view.analysis.family
    if unit == family.unit[1]:
        return view.formatter.get_field_label(family.counted_by) or family.unit[1]
    return view.formatter.get_field_label(unit) or f"total {unit.replace('_', ' ')}"


def format_group_sizes(view: View, size: Any, with_unit: bool = True) -> Text:
    """Format `size`, which is one number for every group or a mapping by group."""
    sizes = size if isinstance(size, Mapping) else {"": size}
    sizes = sizes["groups"] if isinstance(sizes.get("groups"), Mapping) else sizes
    first, *others = sizes.values()
    first_text = format_size(view, first) if with_unit else number_format.format_exact(first)
    if set(others) <= {first}:
        has_groups = len(view.read_path("design", "sizes")) > 1
        return f"{first_text} in each group" if with_unit and has_groups else first_text
    texts = zip(
        [first_text, *map(number_format.format_exact, others)],
        map(view.formatter.format_name, sizes),
        strict=True,
    )
    if not with_unit:
        return " + ".join(text for text, _ in texts)
    return join_list(format_text("{} for {}", *pair) for pair in texts)


def build_tables(view: View) -> Iterator[Block]:
    if not (looks := view.read_path("design", "boundary")):
        return
    if not looks[-1]["rows"][0]["given"]:
        rows = [
            (
                capitalize_text(format_group_sizes(view, look["sizes"])),
                _format_cells(view, look, look["rows"][0]),
            )
            for look in looks
        ]
        yield _build_table(view, looks[-1], "After", rows, "")
        return
    for look in [*looks[:-1][: _MAX_TABLES - 1], looks[-1]]:
        yield from _build_two_group_table(view, look)
    if len(looks) > _MAX_TABLES:
        yield Paragraph("The JSON result has the boundary at every look.", aside=True)


def _build_two_group_table(view: View, look: Look) -> Iterator[Block]:
    """Yield a table with a row per result of the other group, merging equal adjacent rows."""
    (other,) = look["rows"][0]["given"]
    rows = []
    for cells, equal_rows in groupby(look["rows"], lambda row: _format_cells(view, look, row)):
        given = [_format_statistic(view, look, other, row["given"][other]) for row in equal_rows]
        rows.append((" to ".join(dict.fromkeys((given[0], given[-1]))), cells))
    stride = math.ceil(len(rows) / _MAX_ROWS)
    statistic = capitalize_text(_describe_statistic(view, look))
    row_header = format_text("{} for {}", statistic, view.formatter.format_label(other))
    suffix = format_text(", after {}", format_group_sizes(view, look["sizes"]))
    yield _build_table(view, look, row_header, rows[::stride], suffix)
    if stride > 1:
        yield Paragraph("These are some of the rows. The JSON result has more.", aside=True)


def _build_table(
    view: View,
    look: Look,
    row_header: Text,
    rows: Sequence[tuple[Text, Mapping[str, str]]],
    suffix: Text,
) -> Table:
    # The row with the most verdicts gives their order along the statistic.
    fullest_first = sorted((cells for _, cells in rows), key=len, reverse=True)
    verdicts = list(dict.fromkeys(verdict for cells in fullest_first for verdict in cells))
    statistic = capitalize_text(_describe_statistic(view, look))
    return Table(
        [statistic, view.format_group_suffix(look["group"]), " giving each verdict", suffix],
        [row_header, *map(view.formatter.format_label, verdicts)],
        [[label, *(cells.get(verdict, "–") for verdict in verdicts)] for label, cells in rows],
    )


def _format_cells(view: View, look: Look, row: Mapping[str, Any]) -> dict[str, str]:
    """Return, by verdict, the ranges of the statistic that give it."""
    is_interim = look is not view.read_path("design", "boundary")[-1]
    stops = view.spec.decision if view.design.stop_on is None else view.design.stop_on

    def get_outcome(interval: Mapping[str, Any]) -> str:
        verdict = interval["verdict"]
        return _CONTINUE if is_interim and verdict not in stops else str(verdict)

    ranges: dict[str, list[str]] = {}
    for verdict, neighbours in groupby(row["verdicts"], get_outcome):
        intervals = list(neighbours)
        span = _format_range(view, look, intervals[0]["from"], intervals[-1]["to"])
        ranges.setdefault(verdict, []).append(span)
    return {verdict: ", or ".join(spans) for verdict, spans in ranges.items()}


def _format_range(view: View, look: Look, low: Any, high: Any) -> str:
    first, last = (_format_statistic(view, look, look["group"], bound) for bound in (low, high))
    if math.isinf(to_float(low)):
        return "any" if math.isinf(to_float(high)) else f"below {last}"
    if math.isinf(to_float(high)):
        return f"{first} or more" if _has_integer_bounds(look) else f"above {first}"
    return first if low == high else f"{first} to {last}"


def _has_integer_bounds(look: Look) -> bool:
    bounds = (
        interval[bound]
        for row in look["rows"][:9]
        for interval in row["verdicts"]
        for bound in ("from", "to")
    )
    return not any(isinstance(bound, float) and bound % 1 for bound in bounds)


def _is_shown_as_mean(view: View, look: Look) -> bool:
    """Return whether the statistic is a continuous total, which is displayed as a mean."""
    return view.read_path("design", "statistic") == "total" and not _has_integer_bounds(look)


def _describe_statistic(view: View, look: Look) -> str:
    name: str = view.read_path("design", "statistic")
    if _is_shown_as_mean(view, look):
        return "observed mean"
    default_label = _STATISTIC_LABELS.get(name, name.replace("_", " "))
    return view.formatter.get_field_label(name) or default_label


def _format_statistic(view: View, look: Look, group: str, statistic: Any) -> str:
    value = to_float(statistic) / (look["sizes"][group] if _is_shown_as_mean(view, look) else 1)
    return number_format.format_exact(value, 4)
