"""Finds the header from the column names that the spec gives, and matches names to columns."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any

from priorly.data import cells
from priorly.data.options import get_option_location
from priorly.errors import (
    DiagnosticCollector,
    SourceLocation,
    find_closest_match,
    quote_text,
    suggest_choices,
)
from priorly.spec.model import DataSpec

MAX_TITLE_ROWS = 200


def normalize_name(name: Any) -> str:
    """Normalise `name` so that case, repeated spaces and line breaks do not affect matching."""
    text = unicodedata.normalize("NFKC", cells.to_label(name).replace("\ufeff", ""))
    return " ".join(text.casefold().split())


@dataclass(frozen=True)
class HeaderCandidate:
    """A row that may be the header."""

    row_index: int
    cells: Sequence[Any]
    matches_next_row: bool
    """Whether the next row has the same number of cells."""
    separator: str = ""

    def count_matches(self, names: set[str]) -> int:
        return len(names & set(map(normalize_name, self.cells)))


def select_header(
    candidates: Iterable[HeaderCandidate], required_columns: Sequence[str]
) -> HeaderCandidate | None:
    """Return the first candidate with all `required_columns`, or else the closest, for errors."""
    names = set(map(normalize_name, required_columns))
    others = []
    for candidate in candidates:
        if candidate.matches_next_row and candidate.count_matches(names) == len(names):
            return candidate
        others.append(candidate)

    # A numeric name is probably inline data, so a cell equal to it is no evidence of a header.
    text_names = [name for name in required_columns if not _is_number(name)]

    def score_candidate(candidate: HeaderCandidate) -> tuple[int, bool, bool]:
        texts = [text for text in map(cells.to_label, candidate.cells[:200]) if text]
        is_early = candidate.row_index < 20
        close_count = (
            sum(find_closest_match(name, texts) is not None for name in text_names[:5])
            if is_early
            else 0
        )
        return (
            candidate.count_matches(set(map(normalize_name, text_names))) * 10 + close_count,
            candidate.matches_next_row,
            len(texts) > 1,
        )

    return max(others, key=score_candidate, default=None)


def number_columns(width: int) -> list[str]:
    """Return the column names of a table with `header: false`."""
    return [str(number) for number in range(1, width + 1)]


def check_header_setting(
    data: DataSpec, names: Collection[str], header: Sequence[str], has_header: bool | None
) -> None:
    """Refuse `header: false` where it cannot apply, and its omission where it seems to be meant.

    `names` are the columns that the spec uses. `has_header` is as in `Source`.
    """
    if has_header is None and not data.header:
        cause = "`header: false` is for CSV files and sheets, and this source names its columns"
        raise get_option_location(data, "header").key.build_error(
            cause, "Remove it, and use those names."
        )
    numbers = number_columns(len(header))
    is_numbered = len(header) > 1 and list(header) in (numbers, ["0", *numbers[:-1]])
    is_unstated = has_header and "header" not in data.key_locations
    if is_unstated and names and not is_numbered and {*names} <= {*numbers} & {*header}:
        raise get_option_location(data, "file").build_error(
            f"{quote_text(min(names))} may be a column's number, or a name in a header row",
            "Write `header: false` if no row names the columns, and otherwise `header: true`.",
        )


def match_columns(
    locations: Mapping[str, SourceLocation],
    header: Sequence[str],
    source: str,
    has_header: bool | None = None,
) -> dict[str, str]:
    """Map each spec name in `locations` to its name in `header`. See `Source.has_header`."""
    by_normalized: dict[str, list[str]] = {}
    for name in header:
        by_normalized.setdefault(normalize_name(name), []).append(name)
    if has_header and not by_normalized.keys().isdisjoint(map(normalize_name, locations)):
        has_header = None  # Another name confirms the header, so no hint need question it.
    diagnostics, names = DiagnosticCollector(), {}
    for name, location in locations.items():
        matches = by_normalized.get(normalize_name(name), [])
        matches = [name] if matches.count(name) == 1 else matches
        if len(matches) == 1:
            names[name] = matches[0]
        elif matches:
            cause = f"{source} has {len(matches)} columns called {quote_text(name)}"
            choices = ", ".join(quote_text(match) for match in matches if matches.count(match) == 1)
            fix = f"Write the exact name: {choices}." if choices else "Rename all but one of them."
            diagnostics.add(location.build_error(cause, fix))
        else:
            fix = _suggest_column(name, header, has_header)
            diagnostics.add(location.build_error(f"{source} has no column {quote_text(name)}", fix))
    diagnostics.raise_if_any()
    return names


def _suggest_column(name: str, header: Sequence[str], has_header: bool | None) -> str:
    parts = [part.strip() for part in name.split(",")]
    if len(parts) > 1 and set(map(normalize_name, parts)) <= set(map(normalize_name, header)):
        return f"Write several columns as a list: `[{', '.join(parts)}]`."
    if has_header is False:
        return f"With `header: false`, a column is named by its number, from 1 to {len(header)}."
    choices = suggest_choices(name, filter(None, header))
    if has_header and (_is_number(name) or find_closest_match(name, header) is None):
        advice = "write `header: false`, and name the columns 1, 2, …."
        if value := next(filter(_is_value, header), None):
            # Choosing a value as a name would drop its row.
            return f"Its first row has the value {quote_text(value)}. If that row is data, {advice}"
        choices += f" If those are data and not names, {advice}"
    if _is_number(name):
        return f"With a source, fields name its columns and hold no numbers. {choices}"
    return choices


def _is_value(name: str) -> bool:
    is_boolean = name.lower() in ("true", "false", "yes", "no")
    return is_boolean or _is_number(name) or isfinite(cells.parse_number(name, ","))


def _is_number(name: str) -> bool:
    return isfinite(cells.parse_number(name, "plain"))


def find_total_label_columns(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[str]:
    """Return the uniquely named columns in which one of `rows` may have a total's label."""
    pairs = (pair for row in rows for pair in zip(header, row, strict=False))
    names = dict.fromkeys(name for name, cell in pairs if cells.may_be_total(cell))
    return [name for name in names if header.count(name) == 1]
