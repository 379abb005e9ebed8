"""Parses dates in common formats. An ambiguous order of day, month and year is an error."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from priorly.data import cells

EPOCH = datetime(1970, 1, 1)
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}[0-9:.]*(Z|[-+][0-9:]+)?)?$"

_TIME = r"(\d\d?)(?::(\d\d)(?::(\d\d(?:\.\d+)?))?|(?=\s*[ap]m))\s*([ap]m)?"
_TIME_SUFFIX = re.compile(rf"(?:,?\s+|t){_TIME}(?:\s*utc)?$")
_SHORT_DATE = re.compile(r"\d\d([-/.])\d\d\1\d\d\b")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+")
_PART = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = re.compile(rf"{_PART}[-/., ]+{_PART}(?:[-/., ]+{_PART})?")


class AmbiguousDateError(ValueError):
    """`text` is a date that could have either of two `fields` first."""

    def __init__(self, text: str, fields: Iterable[str]):
        super().__init__("could have the {} or the {} first".format(*fields))
        self.text = text


def to_epoch_seconds(timestamp: datetime) -> float:
    return (timestamp - EPOCH).total_seconds()


def parse_month(month_name: str) -> int | None:
    matches = [
        i for i, name in enumerate(MONTHS, 1) if len(month_name) > 2 and name.startswith(month_name)
    ]
    return matches[0] if matches else None


def is_iso(text: str) -> bool:
    return re.match(ISO, text) is not None


def parse_iso_seconds(text: str) -> float | None:
    timestamp = _parse_date(text, "year") if is_iso(text) else None
    return None if timestamp is None else to_epoch_seconds(timestamp)


def are_iso(column: Iterable[Any]) -> bool:
    return all(is_iso(text) or cells.is_blank(text) for text in map(cells.to_label, column))


def is_month(text: str) -> bool:
    """Whether a date has only two parts, as 2024-03 and Mar 2024 have."""
    match = _DATE.fullmatch(text.lower())
    return match is not None and match[3] is None


def lacks_year(text: str) -> bool:
    """Return whether `text`, which is not a full date, is a day and month such as 5 Mar or 3/5."""
    month_names = re.findall("[a-z]+", text.lower())
    return (
        is_month(text)
        and all(parse_month(month_name) for month_name in month_names)
        and (bool(month_names) or "/" in text)
    )


def parse_dates(texts: Sequence[str]) -> list[datetime | None]:
    """Parse one column's dates, in UTC where they have a zone, with None for other text.

    The field order with the fewest failures is used. Raises `AmbiguousDateError` if tied orders
    disagree.
    """
    candidates = {"day": [_parse_date(text, "day") for text in texts]}
    if not all(map(is_iso, texts)):
        candidates["month"] = [_parse_date(text, "month") for text in texts]
    short_date = next(filter(None, map(_SHORT_DATE.match, texts)), None)
    if short_date and all(_SHORT_DATE.match(text) or not text[:1].isdigit() for text in texts):
        candidates["year"] = [_parse_date(text, "year") for text in texts]
    min_failures = min(timestamps.count(None) for timestamps in candidates.values())
    candidates = {
        f: timestamps
        for f, timestamps in candidates.items()
        if timestamps.count(None) == min_failures
    }
    if "year" in candidates and len(candidates) > 1 and short_date and short_date[1] != "-":
        # With slashes or points the year is seldom first: only a shorter span suggests that it is.
        spans = {field: _compute_span(timestamps) for field, timestamps in candidates.items()}
        if spans.pop("year") >= min(spans.values()):
            del candidates["year"]
    (field, timestamps), *alternatives = candidates.items()
    for other_field, other_moments in alternatives:
        for text, timestamp, other_moment in zip(texts, timestamps, other_moments, strict=True):
            if timestamp != other_moment:
                raise AmbiguousDateError(text, (field, other_field))
    return timestamps


def _compute_span(timestamps: Iterable[datetime | None]) -> timedelta:
    valid = list(filter(None, timestamps))
    return max(valid, default=EPOCH) - min(valid, default=EPOCH)


def _parse_date(text: str, first_field: str) -> datetime | None:
    try:
        if is_iso(text):
            timestamp = datetime.fromisoformat(text)
            return timestamp.astimezone(UTC).replace(tzinfo=None) if timestamp.tzinfo else timestamp
        text, time_of_day = _split_time_suffix(_WEEKDAY.sub("", text.lower()))
        if re.fullmatch(r"(19|20)\d{6}", text):
            return datetime.strptime(text, "%Y%m%d") + time_of_day
        if match := _DATE.fullmatch(text):
            parts = [part for part in match.groups() if part]
            if first_field == "year" and _SHORT_DATE.fullmatch(text):
                return datetime.strptime(" ".join(parts), "%y %m %d") + time_of_day
            dotted = text.count(".") == 2  # 3.4.2024 is always the third of April.
            return _build_date(parts, first_field == "day" or dotted) + time_of_day
    except ValueError, OverflowError:
        pass
    return None


def _split_time_suffix(text: str) -> tuple[str, timedelta]:
    match = _TIME_SUFFIX.search(text)
    if not match:
        return text, timedelta()
    return text[: match.start()], _to_timedelta(match)


def parse_time_of_day(text: str) -> timedelta | None:
    """Return the time since midnight of 14:30, 2:30 PM or 2 p.m., and None for other text."""
    match = re.fullmatch(_TIME, re.sub(r"([ap])\.m\.?", r"\1m", text.lower()))
    return _to_timedelta(match) if match else None


def _to_timedelta(match: re.Match[str]) -> timedelta:
    hours = int(match[1]) % 12 + 12 * (match[4] == "pm") if match[4] else int(match[1])
    return timedelta(hours=hours, minutes=int(match[2] or 0), seconds=float(match[3] or 0))


def _build_date(parts: list[str], day_first: bool) -> datetime:
    """Build a date from `parts`, or raise ValueError. A month and year give the first day."""
    month_names = [part for part in parts if part.isalpha()]
    numbers = [part for part in parts if part.isdigit()]
    if len(month_names) > 1 or (len(parts) == 2 and not any(len(part) == 4 for part in numbers)):
        raise ValueError(parts)
    year_first = len(numbers[0]) == 4
    year = numbers.pop(0 if year_first else -1)
    if month_names:
        numbers.insert(0, str(parse_month(month_names[0]) or 0))
    elif day_first and not year_first:
        numbers.reverse()
    month, day = [*numbers, "1"][:2]
    return datetime.strptime(f"{year} {month} {day}", f"{'%Y' if len(year) == 4 else '%y'} %m %d")
