"""Detects summaries under a table: rows named Mean, SD and the like, and an unlabelled total."""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from priorly.data import cells
from priorly.data.diagnostics import quote_cell
from priorly.data.plan import ScanPlan
from priorly.data.scan_result import ScanResult, TableRows
from priorly.data.total_rows import MAX_SHORT_TABLE_ROWS, is_certain_total, suggest_exclusion
from priorly.errors import Diagnostic, SpecError
from priorly.numerics.arrays import Array

TAIL_ROW_COUNT = 200
"""The last rows of a long file that are read for this check."""
_MAX_SUMMARY_ROWS = 12
_MIN_EVIDENCE = 5
"""The nonzero cells that must add up, in a table with no labels, to rule out a coincidence."""

type _Statistic = Callable[[Array], Any]

_SD = partial(np.std, ddof=1)
_STATISTICS: Mapping[str, tuple[_Statistic, ...]] = {
    "mean|average|avg|mittelwert|durchschnitt|moyenne|media|média|promedio|gemiddelde": (np.mean,),
    "median|médiane|mediana|mediaan": (np.median,),
    r"sd|st(an)?d?(ard)?(dev(iation)?[sp]?)?|stabw|standardabweichung|écarttype": (_SD, np.std),
    "sem?|st(an)?d(ard)?err(or)?": (lambda values: _SD(values) / np.sqrt(len(values)),),
    "var|variance|varianz": (partial(np.var, ddof=1), np.var),
    "min|minimum": (np.min,),
    "max|maximum": (np.max,),
    "n|count|anzahl": (len,),
}
"""By pattern of the label's letters, what each numeric cell of such a row would be."""
_AGGREGATES = "pooled|combined|overall.*|all|(random|fixed|common)effects?(model)?"


def is_summary_label(cell: Any) -> bool:
    """Return whether `cell` could label a row of totals or of descriptive statistics."""
    return _is_aggregate(cell) or bool(_get_statistics(cell))


def _get_letters(cell: Any) -> str:
    text = cell.partition("(")[0].lower() if isinstance(cell, str) and len(cell) < 100 else ""
    return "".join(filter(str.isalnum, text))


def _is_aggregate(cell: Any) -> bool:
    return cells.may_be_total(cell) or re.fullmatch(_AGGREGATES, _get_letters(cell)) is not None


def _get_statistics(cell: Any) -> tuple[_Statistic, ...]:
    """Return the statistics that a label such as `Std. Dev.` or `Average age` may name."""
    if letters := _get_letters(cell):
        words = re.findall(r"\w+", cell.lower())
        for text in (letters, words[0], words[-1]):
            for pattern, statistics in _STATISTICS.items():
                if re.fullmatch(pattern, text):
                    return statistics
    return ()


def reject_summary_rows(plan: ScanPlan, scan: ScanResult) -> None:
    """Raise if one of the last rows is used as data although it summarises the rows above it."""
    tail = scan.read_last_rows()
    if tail is None or tail.row_count < 3:
        return
    value_columns = list(dict.fromkeys(plan.value_columns))
    label_columns = [name for name in tail.keys if name not in value_columns]
    tail_values = {name: tail.read_numbers(name) for name in value_columns}
    read_column = cache(scan.read_numbers)

    def compare_row(row: int, start: int) -> list[tuple[float, Array]]:
        """Pair each number in `row` with its column's numbers, without the rows from `start` on."""
        return [
            (values[row], _remove_values(read_column(name), values[start:]))
            for name, values in tail_values.items()
            if np.isfinite(values[row])
        ]

    candidates = [
        (row, name, label)
        for row in range(max(tail.row_count - _MAX_SUMMARY_ROWS, 2), tail.row_count)
        for name in label_columns
        if is_summary_label(label := tail.keys[name].get_cell(row))
        and not _is_repeated(tail, name, row)
    ]
    for row, name, label in candidates:
        starts = {start for start, _, _ in candidates if start <= row}
        if not (tail.used[row] and tail.used[: min(starts)].any()):
            continue
        if is_certain_total(label) or any(_fits_label(label, compare_row(row, s)) for s in starts):
            labels = [cells.to_label(text) for _, column, text in candidates if column == name]
            cause = f"the row labelled {quote_cell(label)} summarises the rows above it"
            fix = suggest_exclusion(name, labels)
            raise SpecError(Diagnostic(cause, fix, tail.locate(row, name)))

    last = tail.row_count - 1
    is_skipped = any(cells.is_blank(tail.keys[name].get_cell(last)) for name in plan.keys)
    if is_skipped or not (tail.used[last] and tail.used[:last].any()):
        return
    # The last rows alone rule out most tables, without a second pass over a long file.
    if not any(abs(v[last]) >= abs(np.nansum(v[:last])) * 0.999 for v in tail_values.values()):
        return
    min_evidence = _get_min_evidence(tail, label_columns, scan.row_count)
    if min_evidence and _count_summed_cells(compare_row(last, last)) >= min_evidence:
        cause = "this last row has no label, and is the sum of the rows above it"
        fix = "Delete it, or every row counts twice. If it is data, add `summary_rows: false`."
        raise SpecError(Diagnostic(cause, fix, tail.locate(last, value_columns[0])))


def _is_repeated(tail: TableRows, name: str, row: int) -> bool:
    column = tail.keys[name]
    earlier_rows = range(max(row - TAIL_ROW_COUNT, 0), row)
    return any(column.get_cell(other) == column.get_cell(row) for other in earlier_rows)


def _remove_values(values: Array, removed: Array) -> Array:
    """Return `values` without one occurrence of each of `removed`, and without NaN."""
    is_retained = np.isfinite(values)
    for value in removed:
        is_retained[np.flatnonzero(is_retained & (values == value))[:1]] = False
    return values[is_retained]


def _is_rounded(displayed: float, exact: float) -> bool:
    """Return whether `displayed` is `exact` rounded to its digits, if it has two or more."""
    decimals = len(np.format_float_positional(displayed, trim="-").partition(".")[2])
    tolerance = 0.5 * 10.0**-decimals if decimals or abs(displayed) >= 10 else 0.0
    return bool(abs(displayed - exact) <= tolerance + 1e-9 * abs(exact))


def _is_sum(value: float, others: Array) -> bool:
    return bool(np.count_nonzero(others) > 1) and _is_rounded(value, others.sum())


def _fits_label(label: Any, pairs: list[tuple[float, Array]]) -> bool:
    pairs = [(value, others) for value, others in pairs if len(others) > 1]
    if statistics := _get_statistics(label):
        return bool(pairs) and all(
            any(_is_rounded(value, statistic(others)) for statistic in statistics)
            for value, others in pairs
        )
    if any(_is_sum(*pair) for pair in pairs) or all(_is_rounded(v, o.mean()) for v, o in pairs):
        return bool(pairs)
    # A pooled estimate has a smaller standard error than most of its parts.
    is_pooled = not cells.may_be_total(label) or _get_letters(label) == "overall"
    return is_pooled and len(pairs) > 1 and any(v % 1 and v < np.median(o) for v, o in pairs)


def _get_min_evidence(tail: TableRows, label_columns: list[str], row_count: int) -> int | None:
    """Return how many cells must add up to the last row; None if that row has a label."""
    if not label_columns or row_count > MAX_SHORT_TABLE_ROWS:
        return _MIN_EVIDENCE
    for name in label_columns:
        first, last = (
            cells.is_blank(tail.keys[name].get_cell(row)) for row in (0, tail.row_count - 1)
        )
        if last and not first:
            return 2
    return None


def _count_summed_cells(pairs: list[tuple[float, Array]]) -> int:
    """Count the nonzero cells in the columns that add up. Beside blanks, a total may be larger."""
    if not all(abs(value) >= abs(others).max(initial=0) for value, others in pairs):
        return 0
    return sum(int(np.count_nonzero(others)) for value, others in pairs if _is_sum(value, others))
