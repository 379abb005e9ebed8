"""Orders the steps of `over`: by `order`, or by their labels where those are unambiguous."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from math import isfinite
from typing import Any

import numpy as np

from priorly.data import cells, dates
from priorly.data.columns import Column, DictionaryColumn
from priorly.data.diagnostics import build_ambiguous_date_error, format_yaml_text, quote_cell
from priorly.data.group_keys import GroupKey
from priorly.data.plan import ScanPlan
from priorly.data.scan_result import ScanResult
from priorly.errors import Diagnostic, SpecError, suggest_choices

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MAX_LABELS_SHOWN = 12
_NUMBER = re.compile(r"([-+]?[0-9]+(?:[.,][0-9]+)?)")
_INTEGER = re.compile("([0-9]+)")
_INFLECTION = re.compile(r"(?<=[0-9])(st|nd|rd|th)\b|(?<=[a-z]{3})s\b")
_YEAR = re.compile("(19|20)[0-9]{2}")
_PERIOD_UNIT = r"(?:[qhwmpst]|qtr|quarter|half|wk|week|cw|kw|month|period|term|semester)"
_SHORT_YEAR = r"(?:fy|cy)?\s*['’]?(?P<year>[0-9]{2})"
_SHORT_PERIODS = [
    re.compile(pattern.format(unit=_PERIOD_UNIT, year=_SHORT_YEAR, period="(?P<period>[0-9]{1,2})"))
    for pattern in (
        r"{unit}\s*{period}[-/ ]*(?<![0-9](?=[0-9])){year}",  # Q3 24
        r"{year}[-/ ]*{unit}\s*{period}",  # FY24 Q3
        r"(?P<period>[1-4])[qh][-/ ]*{year}",  # 3Q24
    )
]
_COUNTDOWN = re.compile(r"(t|d|day)-[0-9]+", re.IGNORECASE)


def order_steps(plan: ScanPlan, column: Column, key: GroupKey, scan: ScanResult) -> GroupKey:
    """Sort `key`, the labels of `column`, first to last. Equal steps merge under one label."""
    name = plan.resolve_column(plan.data.over or "")
    steps = _StepOrderer(plan, scan, name, list(key.labels))
    labels = steps.labels
    sort_keys: Sequence[Any]
    if plan.data.order:
        sort_keys = steps.get_specified_ranks()
    elif isinstance(column, DictionaryColumn) and column.ordered:
        get_rank: Any = cells.index_labels(column.labels, ignore_case=False)
        sort_keys = list(map(get_rank, labels))
    else:
        sort_keys, labels = steps.infer_order()

    order = sorted(range(len(labels)), key=sort_keys.__getitem__)
    step_index = np.empty(len(order), np.intp)
    step_index[order] = codes = DictionaryColumn.from_cells([sort_keys[i] for i in order]).codes
    first_index = np.unique(codes, return_index=True)[1]
    return GroupKey(tuple(labels[order[i]] for i in first_index), step_index[key.index])


@dataclass(frozen=True)
class _StepOrderer:
    """The distinct labels of the column `name`, in natural text order."""

    plan: ScanPlan
    scan: ScanResult
    name: str
    labels: list[str]

    def get_specified_ranks(self) -> list[Any]:
        specified = self.plan.data.order
        get_rank = cells.index_labels(specified, self.plan.data.ignore_case)
        for label in self.labels:
            if get_rank(label) is None:
                cause = (
                    f"{quote_cell(self.name)} has the step {quote_cell(label)}, which `order` lacks"
                )
                fix = f"Add it to `order`, or correct it. {suggest_choices(label, specified)}"
                raise self._build_error(cause, fix, label)
        return list(map(get_rank, self.labels))

    def infer_order(self) -> tuple[Sequence[Any], list[str]]:
        """Return a sort key and a display name for each label."""
        labels = self.labels
        number_format: Any = self.plan.data.decimal or cells.infer_number_format(labels, (), "")
        # As a step, `(2)` is an item number and not a negative amount.
        numbers = [cells.parse_number(label.strip("()"), number_format) for label in labels]
        if all(map(isfinite, numbers)):
            return numbers, labels
        try:
            timestamps = dates.parse_dates(labels)
        except dates.AmbiguousDateError as error:
            raise build_ambiguous_date_error(
                self.name, error, self.scan.locate_label(self.name, error.text)
            ) from None
        if all(timestamps):
            width = len("2024-03") if all(map(dates.is_month, labels)) else None
            return timestamps, [cells.to_label(timestamp)[:width] for timestamp in timestamps]
        self._reject_mixed("date", [timestamp is not None for timestamp in timestamps])
        self._reject_mixed("number", list(map(isfinite, numbers)))
        if len(labels) == 1:
            return [0], labels
        if periods := _parse_periods(labels):
            return periods, labels
        if partial_date := next(filter(dates.lacks_year, labels), None):
            cause = (
                f"{quote_cell(self.name)} is {quote_cell(partial_date)}, a date whose year is not "
                "clear"
            )
            fix = f"Write dates in full, as 2024-03-31. {self._suggest_order()}"
            raise self._build_error(cause, fix, partial_date)
        if ranks := _parse_calendar_names(labels):
            self._require_row_order(ranks, "the calendar")
            return ranks, labels
        if sort_keys := _parse_times(labels) or _parse_pattern(labels):
            if all(map(_COUNTDOWN.fullmatch, labels)):  # In T-3, the hyphen may be a minus sign.
                self._require_row_order(sort_keys, "their numbers")
            return sort_keys, labels
        cause = (
            f"it is not clear whether {quote_cell(labels[1])} comes after {quote_cell(labels[0])} "
            f"in {quote_cell(self.name)}"
        )
        raise self._build_error(cause, self._suggest_order(), labels[1])

    def _reject_mixed(self, kind: str, is_of_kind: Sequence[bool]) -> None:
        if any(is_of_kind):
            label = self.labels[is_of_kind.index(False)]
            cause = (
                f"{quote_cell(self.name)} is {quote_cell(label)}, which is not a {kind} as others "
                "are"
            )
            raise self._build_error(cause, f"Correct it. {self._suggest_order()}", label)

    def _require_row_order(self, sort_keys: Sequence[Any], authority: str) -> None:
        """For labels whose order is probable only: the rows must confirm it."""
        key_by_label = dict(zip(self.labels, sort_keys, strict=True))
        for earlier, later in pairwise(self._list_in_row_order()):
            if key_by_label[earlier] > key_by_label[later]:
                cause = (
                    f"{quote_cell(self.name)} has {quote_cell(later)} after {quote_cell(earlier)}, "
                    f"which is not the order of {authority}"
                )
                raise self._build_error(cause, self._suggest_order(), later)

    def _list_in_row_order(self) -> list[str]:
        labels = set(self.labels)
        return [label for label in self.scan.list_in_row_order(self.name) if label in labels]

    def _suggest_order(self) -> str:
        if len(self.labels) > _MAX_LABELS_SHOWN:
            return "State the steps from first to last, as `order: [a, b, …]`."
        entries = map(format_yaml_text, self._list_in_row_order())
        return (
            "State the steps from first to last. If the rows are in time order, "
            f"that is `order: [{', '.join(entries)}]`."
        )

    def _build_error(self, cause: str, fix: str, label: str) -> SpecError:
        return SpecError(Diagnostic(cause, fix, self.scan.locate_label(self.name, label)))


# Each parser returns one sort key for each label, or none if some label is not of its kind.


def _parse_calendar_names(labels: Sequence[str]) -> list[int]:
    prefixes = [label.lower().rstrip(".") for label in labels]
    for names in (dates.MONTHS, _WEEKDAYS):
        ranks = [
            rank
            for prefix in prefixes
            for rank, name in enumerate(names)
            if len(prefix) > 2 and name.startswith(prefix)
        ]
        if len(ranks) == len(labels):
            return ranks
    return []


def _parse_times(labels: Sequence[str]) -> list[Any]:
    times = list(map(dates.parse_time_of_day, labels))
    return [] if None in times else times


def _parse_periods(labels: Sequence[str]) -> list[tuple[int, int]]:
    """Numbered parts of a year, such as Q4 2024, 2024-W05 or Q3 24, as (year, period)."""
    texts = [_INFLECTION.sub("", label.lower()) for label in labels]
    for pattern in _SHORT_PERIODS:
        matches = list(filter(None, map(pattern.fullmatch, texts)))
        if len(matches) == len(texts) and len(set(map(_get_letters, texts))) == 1:
            return [(datetime.strptime(m["year"], "%y").year, int(m["period"])) for m in matches]
    periods = []
    for text in texts:
        numbers = sorted(_INTEGER.findall(text), key=len, reverse=True)
        if len(numbers) != 2 or not _YEAR.fullmatch(numbers[0]) or len(numbers[1]) > 3:
            return []
        periods.append((int(numbers[0]), int(numbers[1])))
    return periods if len(set(map(_get_letters, texts))) == 1 else []


def _parse_pattern(labels: Sequence[str]) -> list[float]:
    """The one signed number in which labels such as Day -7 and Day 14 differ."""
    texts = [_INFLECTION.sub("", re.sub("[−–]", "-", label.lower())) for label in labels]
    if all(re.search(r"\w-[0-9]", text) for text in texts):  # As in week-1: no minus sign.
        texts = [re.sub(r"(?<=\w)-(?=[0-9])", " ", text) for text in texts]
    tokens = [[token.strip() for token in _NUMBER.split(text)] for text in texts]
    if len(set(map(len, tokens))) > 1:
        return []
    columns = list(zip(*tokens, strict=True))
    varying = [i for i, column in enumerate(columns) if len(set(column)) > 1]
    if len(varying) != 1 or varying[0] % 2 == 0:  # Numbers are the odd tokens.
        return []
    numerals = columns[varying[0]]
    numbers = [float(text.replace(",", ".")) for text in numerals]
    # Read as a version or as thousands, 1.10 follows 1.9 and 1,000 follows 500.
    versions = [[int(part) for part in re.split("[.,]", text)] for text in numerals]
    thousands = [
        float(re.sub(r"(?<=[1-9])[.,](?=[0-9]{3}$)", "", text).replace(",", "."))
        for text in numerals
    ]
    order = sorted(range(len(numbers)), key=numbers.__getitem__)
    is_ambiguous = any(
        thousands[i] > thousands[j] or (numbers[i] >= 1 and versions[i] > versions[j])
        for i, j in pairwise(order)
    )
    return [] if is_ambiguous else numbers


def _get_letters(text: str) -> str:
    return "".join(filter(str.isalpha, text))
