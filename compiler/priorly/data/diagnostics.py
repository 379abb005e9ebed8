"""Error messages for rows that fail validation."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from math import isfinite
from typing import Any

from priorly.data import cells
from priorly.data.dates import AmbiguousDateError
from priorly.data.error_values import ERROR_VALUES, describe_error_value
from priorly.data.plan import DATE, PRESENT, RowCheck, ScanPlan
from priorly.errors import Diagnostic, SourcePosition, SpecError, quote_text
from priorly.family.domains import Domain

MAX_REPORTED_ROWS = 5
MISSING_FIX = (
    "Fill it in, or add `missing: skip` if a blank is unknown, or `missing: 0` if it is 0."
)
_ZERO_FIX = (
    "If 0 is a real value, as for a user who bought nothing, keep those rows: use the `normal` "
    "likelihood, or two `analyses`, a `bernoulli` with `success: {above: 0}` and this one for the "
    "positive values, and compare their product, as in `of: conversion.p * basket.expected`."
)
_TOTAL_FIX = "Delete this row if it is a total or a summary of the others; else correct it."

type Locator = Callable[[str], SourcePosition]
"""Maps a column name to the position of one row's cell."""


def quote_cell(cell: Any) -> str:
    return quote_text(cells.to_label(cell))


def format_yaml_text(text: str) -> str:
    """Return `text` as it is to be pasted into a YAML flow collection."""
    return text if re.fullmatch(r"\w[\w -]*", text) else "'{}'".format(text.replace("'", "''"))


def diagnose_row(
    plan: ScanPlan, failed: Sequence[RowCheck], row: Mapping[str, Any], locate: Locator
) -> list[Diagnostic]:
    """Return a diagnostic for each invalid cell or, if all are valid, for the first failed rule."""
    diagnostics = {}
    is_total = any(map(cells.has_total_word, row.values()))
    for check in failed:
        if check.domain:
            (column,) = check.columns
            cause, fix = _describe_invalid_cell(plan, column, row[column], check.domain)
            diagnostics[column] = Diagnostic(cause, _TOTAL_FIX if is_total else fix, locate(column))
    if diagnostics:
        return list(diagnostics.values())
    rule, columns = failed[0].rule, plan.get_check_columns(failed[0])
    assert rule is not None
    values_text = ", ".join(
        f"{quote_cell(name)} is {cells.to_label(row[name])}" for name in columns[:6]
    )
    return [Diagnostic(f"{rule.cause} ({values_text})", rule.fix, locate(columns[0]))]


def _describe_invalid_cell(
    plan: ScanPlan, column: str, cell: Any, domain: Domain
) -> tuple[str, str]:
    """Return the cause and the fix for a `cell` that is outside `domain`."""
    name, text = quote_cell(column), cells.to_label(cell)
    if text in ERROR_VALUES and (domain is PRESENT or not cells.is_blank(cell)):
        return describe_error_value(column, text)
    needs_positive = column == plan.values_column and domain.low == 0 and not domain.low_included
    if cells.is_blank(cell):
        blank_cause = f"{name} is {quote_cell(cell) if text else 'blank'}, a missing value"
        if plan.data.missing == "zero":
            fix = "Fill it in, or use `missing: skip` if a blank is unknown."
            fix += f" {_ZERO_FIX}" if needs_positive else ""
            return (
                f"{blank_cause}, and `missing: 0` will not do: it must be {domain.description}",
                fix,
            )
        if needs_positive:
            fix = "Fill it in, or add `missing: skip` if a blank is unknown and does not mean 0."
            return blank_cause, f"{fix} {_ZERO_FIX}"
        return blank_cause, MISSING_FIX
    cause = f"{name} must be {domain.description}, but is {quote_cell(cell)}"
    if domain is DATE and re.fullmatch(r"[0-9]{5}([.,][0-9]+)?", text):
        return cause, "If this is a spreadsheet's number for a day, format the column as dates."
    if domain is DATE:
        return cause, "Write dates in one way throughout, such as 2024-03-31."
    if isinstance(cell, timedelta):
        return cause, "Turn these durations into numbers, in the unit that the prior is meant in."
    point_value, comma_value = cells.parse_number(cell, "."), cells.parse_number(cell, ",")
    is_ambiguous = (
        isinstance(cell, str) and isfinite(point_value) and re.match(cells.AMBIGUOUS_NUMBER, text)
    )
    if is_ambiguous and not plan.data.decimal:
        return (
            f"{name} is {quote_cell(cell)}, which could be "
            f"{cells.to_label(point_value)} or {cells.to_label(comma_value)}",
            'Say which mark is the decimal one and not for thousands: `decimal: "."` or `","`.',
        )
    if (
        isfinite(comma_value)
        and not isfinite(point_value)
        and not (plan.data.decimal or domain.is_integer)
    ):
        return cause, 'Use one decimal mark throughout; if it is a comma, add `decimal: ","`.'
    if not plan.names and not isfinite(point_value):
        return cause, _suggest_for_inline(text)
    value = point_value if isfinite(point_value) else comma_value
    if domain.kind == "binary":
        return cause, _suggest_success(value)
    if not isfinite(value):
        return cause, _suggest_for_text(column, text)
    if isinstance(cell, str) and domain.contains_value(value) and point_value != comma_value:
        return cause, "Write it with the same decimal mark as the rest of the table."
    if needs_positive and value == 0:
        return cause, _ZERO_FIX
    if domain.is_integer and 0 < value < 1:
        return cause, "Give the count, not its share of the whole."
    return cause, "Correct it, or if it is a real value, choose a likelihood that allows it."


def _suggest_success(value: float) -> str:
    """The fix for a cell of a binary field that is neither 0 nor 1. NaN stands for a label."""
    if not isfinite(value):
        return (
            "Correct it, or say which label counts as 1, as in `success: paid`. Every other label "
            "then counts as 0, so exclude any that means unknown with `where`."
        )
    if value % 1:
        return "Correct it, or if any positive amount counts as 1, add `success: {above: 0}`."
    return (
        f"If the column holds codes, look up which one is the event, and name it: `success: "
        f"{cells.to_label(value)}` if it is this one. Every other code then counts as 0, so "
        "exclude "
        "any that means unknown with `where`. For a count or an amount, give `success` a bound."
    )


def _suggest_for_text(column: str, text: str) -> str:
    if re.match("[<>≤≥]|.*[0-9][+]$", text):
        return (
            "This is a bound, and excluding such rows biases the result. Give the measured value."
        )
    if re.search("[0-9]", text):
        return "Write the number in full, in the same unit as the rest of the column."
    condition = f"{format_yaml_text(column)}: {{not: {format_yaml_text(text[:60])}}}"
    return f"Correct it, or if it means that the value is unknown, add `where: {{{condition}}}`."


def _suggest_for_inline(text: str) -> str:
    """Return the fix for inline data that have `text` instead of a number."""
    if re.search(r"[0-9][,; ]+-?[0-9]", text):
        return "Write a list in square brackets, with commas between its values: `[1, 0, 1]`."
    if text.isidentifier():
        return "Write a number. If this names a column, add the `file` that has it."
    return "Write the number alone and in full, such as `10000`. A comment begins with ` #`."


def build_rows_error(diagnostics: list[Diagnostic], invalid_count: int) -> SpecError:
    if invalid_count > MAX_REPORTED_ROWS:
        diagnostics = [
            *diagnostics,
            Diagnostic(f"… and {invalid_count - MAX_REPORTED_ROWS:,} more rows have mistakes"),
        ]
    return SpecError(*diagnostics)


def build_ambiguous_date_error(
    column: str, error: AmbiguousDateError, position: SourcePosition
) -> SpecError:
    cause = f"{quote_cell(column)} is {quote_cell(error.text)}, which {error}"
    return SpecError(
        Diagnostic(cause, "Save the dates with the year first, as 2024-03-31.", position)
    )
