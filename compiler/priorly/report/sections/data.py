"""The data section: the source, the row filters and the sufficient statistics."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from priorly.family.statistics import INTERNAL_STATISTICS
from priorly.numerics.arrays import Array
from priorly.report import number_format
from priorly.report.blocks import Block, Paragraph, Table
from priorly.report.components.group_selection import format_scope_suffix
from priorly.report.rich_text import (
    Text,
    as_code,
    capitalize_text,
    format_count,
    format_text,
    join_list,
    join_text,
    parse_backticks,
)
from priorly.report.view_model import View
from priorly.spec.model import Condition, DataSpec

_BOUND_LABELS = {"min": "at least", "max": "at most", "above": "above", "below": "below"}
_MAX_COLUMNS = 8
_BOOKKEEPING = ("rows", *INTERNAL_STATISTICS)


def build_section(view: View) -> Iterator[Block]:
    if not view.plot_data.analysis or view.is_planning:
        return
    if not view.has_data:
        yield Paragraph("There are no data, so the posterior is the prior.")
        return
    analysis, spec = view.analysis, view.spec.data
    total = float(analysis.family.observations(analysis.data).sum())
    groups = f" in {format_count(len(view.plot_data.groups), 'group')}" if view.is_grouped else ""
    opening = format_text(
        "The data cover {}{}{}.", view.formatter.format_size(total), groups, _describe_source(spec)
    )
    yield Paragraph(
        join_text([opening, *_describe_options(spec, int(analysis.rows_skipped.sum()))])
    )
    for note in analysis.data_notes:
        yield Paragraph(parse_backticks(note))
    yield _build_statistics_table(view)
    matrices = {name: column for name, column in analysis.data.columns.items() if column.ndim == 3}
    tables: list[Table] = []
    if not view.is_grouped:
        for name, values in matrices.items():
            labels = _get_entry_labels(view, values)
            tables += build_matrix_table(f"Centred {name}", labels, values[0].tolist())
    yield from tables
    suffix = " and the centred products" if len(tables) < len(matrices) else ""
    yield Paragraph(f"The model sees the data only through these statistics{suffix}.", aside=True)


def build_matrix_table(
    caption: str, labels: Sequence[Text], rows: Sequence[Sequence[float]]
) -> Iterator[Table]:
    """Yield the matrix as a table, unless it has over `_MAX_COLUMNS` columns."""
    if len(labels) <= _MAX_COLUMNS:
        cells = [
            [label, *map(number_format.format_exact, row)]
            for label, row in zip(labels, rows, strict=True)
        ]
        yield Table(caption, ["Row", *labels], cells)


def _get_entry_labels(view: View, values: Array) -> list[Text]:
    """Label the entries of a vector statistic. An extra last entry is labelled `values`."""
    labels = [*map(view.formatter.format_label, view.analysis.data.labels), "values"]
    return labels[: values.shape[1]]


def _describe_source(spec: DataSpec | None) -> Text:
    if spec and spec.file:
        sheet = format_text(" (sheet {})", as_code(spec.sheet)) if spec.sheet else ""
        return format_text(", read from {}{}", as_code(spec.file), sheet)
    if spec and spec.table:
        return format_text(", read from the table {}", as_code(spec.table))
    return ", read by a query" if spec and spec.query else ""


def _describe_options(spec: DataSpec | None, skipped_count: int) -> Iterator[Text]:
    if spec is None:
        return
    columns = {n: f.value for n, f in spec.fields.items() if isinstance(f.value, str)}
    if columns:
        phrases = (
            format_text("{} for {}", as_code(column), name) for name, column in columns.items()
        )
        subject = "column used is" if len(columns) == 1 else "columns used are"
        yield format_text("The {} {}.", subject, join_list(phrases))
    if spec.by:
        yield format_text("Rows are grouped by {}.", join_list(map(as_code, spec.by)))
    if spec.where:
        phrases = (
            format_text("{} is {}", as_code(name), _describe_condition(condition))
            for name, condition in spec.where.items()
        )
        yield format_text("Only rows where {} are used.", join_list(phrases, limit=20))
    if spec.success:
        yield format_text(
            "A value counts as a success if it is {}.", _describe_condition(spec.success)
        )
    if spec.missing == "zero":
        yield "Missing values count as 0."
    elif spec.missing == "skip" or skipped_count:
        yield describe_skipped_rows(skipped_count)


def describe_skipped_rows(row_count: int) -> str:
    verb = "was" if row_count == 1 else "were"
    return f"{format_count(row_count, 'row')} with a missing value {verb} skipped."


def _describe_condition(condition: Condition) -> Text:
    def format_bound(bound: str | float) -> str:
        return bound if isinstance(bound, str) else number_format.format_exact(bound, 15)

    bounds = (f"{_BOUND_LABELS[name]} {format_bound(b)}" for name, b in condition.bounds.items())
    text = join_list(map(as_code, condition.values), "or", 12) or join_list(bounds)
    if not condition.negated:
        return text
    return format_text("not both {}" if len(condition.bounds) > 1 else "not {}", text)


def _build_statistics_table(view: View) -> Table:
    analysis, shown = view.analysis, list(view.plot_data.ranking.displayed)
    columns: list[tuple[Text, Array]] = []
    for name, values in _select_display_columns(analysis.data.columns).items():
        title = name if len(name) == 1 else capitalize_text(name.replace("_", " "))
        if values.ndim == 1:
            columns.append((title, values[shown]))
        elif values.ndim == 2:
            for k, label in enumerate(_get_entry_labels(view, values)[: 6 * _MAX_COLUMNS]):
                columns.append(([title, ": ", label], values[shown, k]))
    if analysis.rows_skipped.any():
        columns.append(("Rows skipped", analysis.rows_skipped[shown]))
    empty = analysis.data.rows[shown] == 0
    cells = [
        [
            "–" if is_empty and value else number_format.format_exact(value)
            for value, is_empty in zip(values.tolist(), empty, strict=True)
        ]
        for _, values in columns
    ]
    caption = ["Sufficient statistics", format_scope_suffix(view)]
    labels = [*map(view.formatter.format_label, view.labels)] if view.is_grouped else ["Value"]
    if not view.is_grouped or (len(columns) > _MAX_COLUMNS >= len(shown)):
        rows = [[title, *row] for (title, _), row in zip(columns, cells, strict=True)]
        return Table(caption, ["Statistic", *labels], rows)
    rows = [[label, *row] for label, *row in zip(labels, *cells, strict=True)]
    return Table(caption, ["Group", *(title for title, _ in columns)], rows)


def _select_display_columns(columns: Mapping[str, Array]) -> dict[str, Any]:
    """Drop the bookkeeping columns, and `rows` if it equals another column or never exceeds 1."""
    shown = {name: values for name, values in columns.items() if name not in _BOOKKEEPING}
    rows = columns["rows"]
    if rows.max() > 1 and not any(np.array_equal(rows, values) for values in shown.values()):
        shown["rows"] = rows
    return shown
