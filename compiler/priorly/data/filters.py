"""Column-level support for conditions: which labels occur, and how dates are formatted."""

import difflib
import re
from collections.abc import Callable, Sequence
from math import isfinite

from priorly.data import cells, dates
from priorly.data.diagnostics import build_ambiguous_date_error, quote_cell
from priorly.data.plan import LabelFilter, ScanPlan
from priorly.data.scan_result import ScanResult
from priorly.errors import DiagnosticCollector, SourcePosition, SpecError

MAX_COMPARED_LABELS = 10_000
MAX_DATES = 100_000
_BOUNDS = {">": "above", ">=": "min", "≥": "min", "<": "below", "<=": "max", "≤": "max"}
_COMPARISON = re.compile(r" *([<>]=?|[≥≤]) *([-+.]*[0-9][-+.:0-9e ]{0,30})")


def check_label_filters(plan: ScanPlan, scan: ScanResult) -> list[str]:
    """Return a note for each condition label that never occurs; raise if it looks like a typo."""
    notes = []
    diagnostics = DiagnosticCollector()
    for label_filter in plan.label_filters:
        fold = str.lower if plan.data.ignore_case else str
        accepted = set(map(fold, label_filter.spellings))
        by_lowercase: dict[str, set[str]] = {
            text.lower(): set() for text in label_filter.similar_labels
        }
        for label in scan.list_observed_labels(label_filter.column):
            if (labels := by_lowercase.get(label.lower())) is not None:
                labels.add(label)
        for value in label_filter.condition.values:
            spellings = set(map(fold, cells.list_spellings(value)))
            candidates = (*spellings, *cells.list_synonyms(value))
            similar = sorted({label for text in candidates for label in by_lowercase[text.lower()]})
            matched = next((label for label in similar if fold(label) in spellings), None)
            unlisted = next((label for label in similar if fold(label) not in accepted), "")
            is_suspect = unlisted and plan.data.ignore_case is not False
            if is_suspect and (
                error := _explain_other_spelling(label_filter, value, matched, unlisted)
            ):
                diagnostics.add(error)
                continue
            if matched is not None:
                continue
            cause = f"no row has {quote_cell(value)} in {quote_cell(label_filter.column)}"
            if bound := _COMPARISON.fullmatch(value):
                fix = f"For a bound, write `{{{_BOUNDS[bound[1]]}: {bound[2]}}}`."
                diagnostics.add(label_filter.condition.location.build_error(cause, fix))
            elif suggestion := _find_close_label(
                value, scan.list_distinct_labels(label_filter.column)
            ):
                diagnostics.add(
                    label_filter.condition.location.build_error(
                        cause, f"Did you mean {quote_cell(suggestion)}?"
                    )
                )
            notes.append(f"{quote_cell(value)} never occurs in {quote_cell(label_filter.column)}.")
    diagnostics.raise_if_any()
    return notes


def build_date_lookup(
    plan: ScanPlan, column: str, texts: Sequence[str], locate: Callable[[str], SourcePosition]
) -> dict[str, float]:
    """Map a column's distinct dates to seconds since 1970, inferring the field order from all."""
    if len(texts) > MAX_DATES:
        raise plan.get_location("where").build_error(
            f"{quote_cell(column)} has over {MAX_DATES:,} times that are not in ISO form",
            "Save them with the year first, as 2024-03-31 18:00.",
        )
    try:
        timestamps = dates.parse_dates(texts)
    except dates.AmbiguousDateError as error:
        raise build_ambiguous_date_error(column, error, locate(error.text)) from None
    return {text: dates.to_epoch_seconds(m) for text, m in zip(texts, timestamps, strict=True) if m}


def _explain_other_spelling(
    label_filter: LabelFilter, value: str, matched: str | None, unlisted: str
) -> SpecError | None:
    """`matched` is a label that `value` selects, and `unlisted` a similar one that it does not."""
    column, location = quote_cell(label_filter.column), label_filter.condition.location
    if unlisted.lower() in map(str.lower, cells.list_spellings(value)):
        cause = f"{column} has both {quote_cell(matched)} and {quote_cell(unlisted)}"
        fix = "Add `ignore_case: true` to count both, or `ignore_case: false` to count only one."
        # Without a match, `_find_close_label` reports it.
        return None if matched is None else location.build_error(cause, fix)
    return location.build_error(
        f"{column} has {quote_cell(unlisted)}, "
        f"which may be another spelling of {quote_cell(value)}",
        "List both labels to count both, or add `ignore_case: false` if they differ in meaning.",
    )


def _find_close_label(condition_label: str, labels: Sequence[str]) -> str | None:
    """Return the closest of `labels`, or None. Numbers must be equal: 12 is no typo for 11."""
    value = cells.parse_number(condition_label, "plain")
    if isfinite(value):
        equal = (
            t
            for t in labels
            if value in (cells.parse_number(t, "plain"), cells.parse_number(t, ","))
        )
        return next(equal, None)
    folded = {label.lower()[:100]: label for label in sorted(labels)[:MAX_COMPARED_LABELS]}
    matches = difflib.get_close_matches(condition_label.lower()[:100], folded, n=1, cutoff=0.75)
    return folded[matches[0]] if matches else None
