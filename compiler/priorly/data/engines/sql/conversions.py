"""Implements `columns.ColumnConversion` in SQL."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import cache
from math import isfinite

import numpy as np

from priorly.data import cells, dates
from priorly.data.columns import ColumnConversion, parse_numeric_labels
from priorly.data.engines.sql.dialects import Dialect
from priorly.data.engines.sql.relation import ColumnKind

_SIMPLE_NUMBER_PATTERNS = {".": "^-?[0-9]+([.][0-9]+)?$", ",": "^-?[0-9]+$"}
_MAX_DOUBLE = 1.7976931348623157e308


class SqlConverter:
    """Builds the SQL for conversions of the column expression `x`."""

    def __init__(
        self, dialect: Dialect, x: str, kind: ColumnKind, number_format: cells.NumberFormat
    ):
        self.dialect = dialect
        self.x = x
        self.kind = kind
        self.number_format = number_format
        self.trimmed = self._build_normalized()
        self.lowered = dialect.lower.format(self.trimmed)
        """Only ASCII letters are certain to be lowercased; for others, see `build_lowercase`."""
        self._null = dialect.double.format("NULL")

    def build_lowercase(self, lowercase_text: str) -> str:
        """Return SQL that lowercases the cell as Python would, for the letters of `lowercase_text`.

        An engine's own function depends on the locale, and handles only ASCII under C.
        """
        x, text = self.trimmed, self.dialect.format_text
        if not lowercase_text.isascii():
            for letter, lowercase in _list_case_pairs():
                if lowercase in lowercase_text:
                    x = f"replace({x}, {text(letter)}, {text(lowercase)})"
        return self.dialect.lower.format(x)

    def build_flag(self, conversion: ColumnConversion) -> str:
        """Return a predicate for a boolean `conversion`. It is never null."""
        if conversion.kind in ("is", "like"):
            return f"COALESCE({self._build_label_test(conversion)}, 1 = 0)"
        if self.kind == "text":
            blanks = cells.BLANKS if conversion.kind == "blank" else ("",)
            first_code = self.dialect.first_code_point.format(self.x)
            low, high = (48, 57) if conversion.kind == "blank" else (33, 127)
            nonblank_range = f"BETWEEN {low} AND {high}"
            exact_test = f"COALESCE({self._build_in_list(self.lowered, blanks)}, 1 = 1)"
            return f"CASE WHEN {first_code} {nonblank_range} THEN 1 = 0 ELSE {exact_test} END"
        if self.kind == "number":  # NaN is the one value that sorts above infinity.
            return f"COALESCE({self.x} > {self.dialect.infinity}, 1 = 1)"
        return f"({self.x} IS NULL)"

    def build_blank_prefilter(self) -> str:
        """Return a fast predicate that holds for every empty cell, and for some others."""
        if self.kind == "text":
            first_code = self.dialect.first_code_point.format(self.x)
            return f"COALESCE({first_code} NOT BETWEEN 33 AND 127, 1 = 1)"
        return self.build_flag(ColumnConversion("empty", ""))

    def build_fast_value(self, conversion: ColumnConversion) -> str:
        """Return SQL for the engine's own cast where that is known to be correct, and else null."""
        if self.kind != "text":
            is_compatible = (self.kind == "time") == (conversion.kind == "time")
            return self.dialect.double.format(self.x) if is_compatible else self._null
        if conversion.kind == "time":
            return self._null
        number_format = conversion.get_number_format(self.number_format)
        if template := self.dialect.fast_casts.get(number_format):
            return template.format(self.x)
        decimal_mark = "," if number_format in (",", "ambiguous") else "."
        is_simple = self._build_match(self.x, _SIMPLE_NUMBER_PATTERNS[decimal_mark])
        return f"CASE WHEN {is_simple} THEN {self.dialect.text_to_double.format(self.x)} END"

    def build_value(
        self,
        fast_value: str,
        conversion: ColumnConversion,
        times: Mapping[float, Sequence[str]] | None,
    ) -> str:
        """Return SQL for `fast_value`, falling back to the full parser where it is null.

        `times` maps seconds since 1970 to their texts, or is None for ISO dates.
        """
        if self.kind != "text":
            return fast_value
        if conversion.kind == "time":
            return self._build_time(times)
        # Not COALESCE: DuckDB would evaluate parts of the slow branch for every row.
        cases = f"WHEN {fast_value} IS NOT NULL THEN {fast_value}"
        if conversion.kind == "binary":
            for aliases, value in ((cells.YES, 1), (cells.NO, 0)):
                is_alias = self._build_in_list(self.lowered, aliases)
                cases += f" WHEN {is_alias} THEN {self.dialect.format_number(value)}"
        parsed = self._build_number_parser(conversion.get_number_format(self.number_format))
        return f"CASE {cases} ELSE {parsed} END"

    def build_finite_value(self, value: str, conversion: ColumnConversion) -> str:
        """Return SQL for `value` with null for NaN and infinity, applying `blank_is_zero`."""
        blank = self.build_flag(ColumnConversion("blank", ""))
        zero = self.dialect.format_number(0)
        blank_case = f" WHEN {blank} THEN {zero}" if conversion.blank_is_zero else ""
        largest = self.dialect.format_number(_MAX_DOUBLE)
        return f"CASE WHEN abs({value}) <= {largest} THEN {value}{blank_case} END"

    def build_unit_index(self, fast_value: str) -> str:
        """Return SQL for `cells.get_unit_index`. `fast_value` comes from `build_fast_value`."""
        lookup = self._build_unit_lookup()
        return f"CASE WHEN {fast_value} IS NOT NULL THEN {cells.NO_UNIT} ELSE {lookup} END"

    def _build_unit_lookup(self) -> str:
        unit = self._build_removal(self.x, cells.ALL_BUT_UNIT)
        return self.dialect.position.format(
            self.dialect.format_text(cells.UNITS), f"' ' || {unit} || ' '"
        )

    def _build_number_parser(self, number_format: cells.NumberFormat) -> str:
        # Only the grammar needs normalised text, whose SQL is slow to plan.
        x, minus = self.x, self.dialect.format_text("−")
        normalized = f"replace({self.trimmed}, {minus}, '-')"
        is_valid = self._build_match(normalized, cells.NUMBER_PATTERNS[number_format])
        is_valid += f" AND {self._build_unit_lookup()} > 0"
        if number_format == "ambiguous":
            is_valid += f" AND NOT {self._build_match(x, cells.AMBIGUOUS_NUMBER)}"
        scaled = f"replace(replace({x}, {minus}, '-'), {self.dialect.format_text('%')}, 'e-2')"
        decimal_mark = "," if number_format == "," else "."
        digits = self._build_removal(scaled, cells.ALL_BUT_MAGNITUDE[decimal_mark])
        magnitude = self.dialect.text_to_double.format(f"replace({digits}, ',', '.')")
        sign = f"CASE WHEN {self._build_match(x, cells.NEGATIVE)} THEN -1 ELSE 1 END"
        return f"CASE WHEN {is_valid} THEN {sign} * {magnitude} END"

    def _build_normalized(self) -> str:
        """Return SQL for `cells.normalize_label`, except for the composition of accents."""
        dialect, x = self.dialect, self.x
        spaced = dialect.to_spaces.format(x, dialect.format_pattern(f"[{cells.SPACES}]"))
        padding = f"[{cells.WHITESPACE}{cells.INVISIBLES}]+"
        slow = self._build_removal(spaced, f"^{padding}|{padding}$|[{cells.INVISIBLES}]")
        fast = dialect.trim.format(x, dialect.format_text(cells.WHITESPACE))
        return f"CASE WHEN {dialect.is_ascii.format(x)} THEN {fast} ELSE {slow} END"

    def _build_match(self, x: str, regex: str) -> str:
        return self.dialect.matches.format(x, self.dialect.format_pattern(regex))

    def _build_removal(self, x: str, regex: str) -> str:
        return self.dialect.remove.format(x, self.dialect.format_pattern(regex))

    def _build_time(self, times: Mapping[float, Sequence[str]] | None) -> str:
        if times is None:
            is_iso = self._build_match(self.trimmed, dates.ISO)
            return f"CASE WHEN {is_iso} THEN {self.dialect.iso_seconds.format(self.trimmed)} END"
        cases = "".join(
            f"WHEN {self._build_in_list(self.trimmed, texts)} THEN "
            f"{self.dialect.format_number(time)} "
            for time, texts in times.items()
        )
        return f"CASE {cases}END" if cases else self._null

    def _build_label_test(self, conversion: ColumnConversion) -> str:
        labels = conversion.labels
        if self.kind == "text" and conversion.kind == "is":
            return self._build_in_list(self.trimmed, labels)
        if self.kind == "text":
            lowercase = [text.lower().replace("ς", "σ") for text in labels]
            return self._build_in_list(self.build_lowercase("".join(lowercase)), lowercase)
        if self.kind == "time":
            timestamps = dates.parse_dates([text for text in labels if dates.is_iso(text)])
            seconds = [dates.to_epoch_seconds(timestamp) for timestamp in timestamps if timestamp]
            values = list(map(self.dialect.format_number, seconds))
        elif self.kind == "number":
            numbers = parse_numeric_labels(labels, np.dtype(float))
            values = list(map(self.dialect.format_number, numbers))
        elif self.kind == "decimal":
            values = list(map(self.dialect.format_text, _format_decimal_labels(labels)))
        else:
            integers = (int(text) for text in _format_decimal_labels(labels) if "." not in text)
            values = [str(value) for value in integers if abs(value) < 2**64]
        return f"{self.x} IN ({', '.join(values)})" if values else "1 = 0"

    def _build_in_list(self, x: str, texts: Iterable[str]) -> str:
        return f"{x} IN ({', '.join(map(self.dialect.format_text, dict.fromkeys(texts)))})"


@cache
def _list_case_pairs() -> list[tuple[str, str]]:
    """Each non-ASCII capital with its lowercase form, and the final sigma with the medial one."""
    letters = map(chr, range(0x80, 0x20000))
    return [("ς", "σ"), *((c, c.lower()) for c in letters if c != c.lower())]


def _format_decimal_labels(labels: Sequence[str]) -> list[str]:
    """The labels that are numbers, in fixed-point notation with every digit."""
    texts = []
    for label in labels:
        if isfinite(value := cells.parse_number(label, "plain")):
            text = f"{Decimal(repr(value)):f}" if value else "0"
            with suppress(InvalidOperation):
                text = f"{Decimal(label):f}" if value else text
            texts.append(text.rstrip("0").removesuffix(".") if "." in text else text)
    return texts
