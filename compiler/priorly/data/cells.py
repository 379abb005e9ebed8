"""Parses a single cell as a blank, a number, a boolean or a label."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import islice
from math import isfinite, nan
from numbers import Real
from typing import Any, Literal
from unicodedata import normalize

from priorly.data.currencies import CURRENCIES

BLANKS = ("", ".", "na", "n/a", "#n/a", "nan", "null", "\\n")
"""Matched case-insensitively. The last is how databases export a null."""
_TRUE = ("true", "yes", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_FALSE = ("false", "no", "falsch", "faux", "falso", "onwaar")
"""Excel saves booleans in its display language."""
YES = (*_TRUE, "t", "y", "ja", "oui")
NO = (*_FALSE, "f", "n", "nein", "non", "nee")
TOTALS = (
    *("total", "totals", "totale", "subtotal", "totaal", "eindtotaal"),
    *("gesamt", "insgesamt", "gesamtergebnis", "gesamtsumme", "итого", "合計", "合计", "总计"),
)
AMBIGUOUS_TOTALS = ("all", "overall", "sum", "suma", "summa", "summe", "ergebnis", "razem")
"""Labels that may denote either a total or an ordinary group."""
_TOTAL = re.compile(r"\W*({0})\b.*|.*\b({0})\W*".format("|".join(TOTALS)), re.IGNORECASE)

type NumberFormat = Literal[".", ",", "plain", "ambiguous"]
"""The decimal mark. If it is undetermined, `plain` reads a point as the decimal mark, and
`ambiguous` does so only where the point cannot be a thousands separator.
"""

_MAX_FORMAT_VOTES = 51

WHITESPACE = " \t\r\n\v\f"
SPACES = "\u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
"""Unicode's space separators, besides the ASCII one."""
INVISIBLES = "\u00ad\u200b\u200e\u200f\u2060\ufeff" + "".join(
    map(chr, (*range(0x202A, 0x202F), *range(0x2066, 0x206A)))
)
"""Line-breaking hints and direction marks. Joiners are absent, since they change a spelling."""
_LABEL_TRANSLATION = str.maketrans(SPACES, " " * len(SPACES), INVISIBLES)
_DECIMAL_LABEL = re.compile(r"-?(0|[1-9][0-9]*)([.][0-9]+)?")
_INTEGER_LABEL = re.compile(r"(-?[1-9][0-9]*|0)(?:[.]00?)?")


def _build_number_pattern(decimal_mark: str, separators: str) -> str:
    """Return a regex for spreadsheet-formatted numbers, in syntax that every engine accepts.

    `separators` are thousands separators. Any word is accepted in the position of a currency;
    `get_unit_index` validates it.
    """
    integer = f"([0-9]+|[1-9][0-9]?[0-9]?([{separators} '’][0-9]{{3}})+)"
    digits = f"({integer}([{decimal_mark}][0-9]*)?|[{decimal_mark}][0-9]+)"
    exponent, letter = "([eE][-+]?[0-9]+)?", "[^-+0-9.,() %]"
    prefix, suffix = f"{letter}*({letter}|[A-Za-z][.]) ?", f" ?({letter}+[.]?|%)"
    unsigned = f"(({prefix})?{digits}{exponent}|{digits}{suffix})"
    signed = f"[-+]?{unsigned}|{prefix}[-+]{digits}"
    parenthesized = f"[(] ?{unsigned} ?[)]|{prefix}[(]{digits}[)]|[(]{digits}[)]{suffix}"
    return f"^({signed}|{parenthesized})$"


NUMBER_PATTERNS: dict[NumberFormat, str] = {
    ".": _build_number_pattern(".", ","),
    ",": _build_number_pattern(",", "."),
    "plain": _build_number_pattern(".", ""),
    "ambiguous": _build_number_pattern(".", ""),
}
_PREFIX = "^([^0-9.,]*[A-Za-z][.][^0-9.,]*|[^0-9.,]+)"
AMBIGUOUS_NUMBER = f"({_PREFIX}|^)[1-9][0-9]?[0-9]?[.,][0-9]{{3}}[^0-9]*$"
NEGATIVE = "^[^0-9]*[-−(]"
ALL_BUT_MAGNITUDE = {mark: f"{_PREFIX}|[^0-9]+$|[^-+0-9eE{mark}]" for mark in ".,"}
"""What to remove from a match of `NUMBER_PATTERNS` to leave its absolute value."""
ALL_BUT_UNIT = f"[0-9](.*[0-9])?|[-−+().,{WHITESPACE}{SPACES}{INVISIBLES}]"
UNITS = f" {' '.join(('%', '', *CURRENCIES))} "
"""A unit's index is its position in this text from 1, as in SQL, and 0 if it is absent."""
PERCENT, NO_UNIT = 1, 3


def normalize_label(text: str) -> str:
    """`text` in NFC, with ASCII spaces, and without outer spaces or invisible characters."""
    normalized = text if text.isascii() else normalize("NFC", text.translate(_LABEL_TRANSLATION))
    return normalized.strip()


def normalize_integer_label(text: str) -> str:
    """`7` for `7.0` and `7.00`. In `7.000` the point may be a thousands separator."""
    match = _INTEGER_LABEL.fullmatch(text)
    return match[1] if match else text


def index_labels(labels: Iterable[str], ignore_case: bool | None) -> Callable[[str], int | None]:
    """Return a lookup of a data label's index in `labels`, where `N.0` also stands for `N`."""
    fold = str.lower if ignore_case else str
    indexes = {fold(normalize_label(text)): index for index, text in enumerate(labels)}
    indexes = {normalize_integer_label(text): index for text, index in indexes.items()} | indexes
    return lambda text: indexes.get(fold(text))


def normalize_numeric_labels(labels: Sequence[str]) -> Sequence[str]:
    """Name `N.0` as `N`, if every label is a blank or a number without leading zeros."""
    is_numeric = (_DECIMAL_LABEL.fullmatch(text) or is_blank(text) for text in labels)
    if ".0" in "".join(labels) and all(is_numeric):
        return list(map(normalize_integer_label, labels))
    return labels


def to_label(cell: Any) -> str:
    """Convert `cell` to normalised text. None and NaN give the empty string."""
    if isinstance(cell, str):
        return normalize_label(cell)
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, int):
        return str(Decimal(cell))  # str(int) raises above 4,300 digits.
    if isinstance(cell, float | Decimal):
        limit = 1e16 if isinstance(cell, float) else 1e100  # A decimal id keeps every digit.
        is_integer = abs(float(cell)) < limit and cell == int(cell)
        return str(int(cell)) if is_integer else repr(float(cell))
    if isinstance(cell, datetime):
        timestamp = cell.astimezone(UTC).replace(tzinfo=None) if cell.tzinfo else cell
        return str(timestamp.date() if timestamp.time() == time() else timestamp)
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def is_blank(cell: Any) -> bool:
    return to_label(cell).lower() in BLANKS


def has_total_word(cell: Any) -> bool:
    return isinstance(cell, str) and len(cell) < 100 and _TOTAL.fullmatch(cell) is not None


def may_be_total(cell: Any) -> bool:
    """Return whether `cell` could be the label of a total row."""
    first_word = cell.lower().strip(" :*()").partition(" ")[0] if isinstance(cell, str) else ""
    return first_word in AMBIGUOUS_TOTALS or has_total_word(cell)


def parse_number(cell: Any, number_format: NumberFormat) -> float:
    """Return `cell` as a float, or NaN if it is not a finite number."""
    if isinstance(cell, str):
        value = _parse_number_text(normalize_label(cell).replace("−", "-"), number_format)
    elif isinstance(cell, int):
        value = float(cell) if abs(cell) <= sys.float_info.max else nan
    else:
        value = float(cell) if isinstance(cell, Real | Decimal) else nan
    return value if isfinite(value) else nan


def _parse_number_text(text: str, number_format: NumberFormat) -> float:
    if number_format == "ambiguous" and re.match(AMBIGUOUS_NUMBER, text):
        return nan
    if number_format != ",":
        try:
            return float(text)
        except ValueError:
            pass
    if not (re.match(NUMBER_PATTERNS[number_format], text) and get_unit_index(text)):
        return nan
    # An exponent rounds once: 1.1 / 100 is not 0.011.
    decimal_mark = "," if number_format == "," else "."
    digits = re.sub(ALL_BUT_MAGNITUDE[decimal_mark], "", text.replace("%", "e-2"))
    return float(digits.replace(",", ".")) * (-1 if re.match(NEGATIVE, text) else 1)


def get_unit_index(cell: Any) -> int:
    """The index in `UNITS` of the currency or percent sign of a cell that is a number."""
    if not isinstance(cell, str):
        return NO_UNIT
    return UNITS.find(f" {re.sub(ALL_BUT_UNIT, '', cell)} ") + 1


def parse_binary(cell: Any, number_format: NumberFormat) -> float:
    """Return 1 for a label in `YES`, 0 for one in `NO`, and otherwise `parse_number`."""
    text = to_label(cell).lower()
    return 1.0 if text in YES else 0.0 if text in NO else parse_number(cell, number_format)


def infer_number_format(
    cells: Iterable[Any], integer_cells: Iterable[Any], separator: str
) -> NumberFormat:
    """Infer the decimal mark by majority vote of the `cells` that parse with only one mark.

    Without a majority, the CSV `separator` and `integer_cells`, which must be integers, decide.
    """
    punctuated = (cell for cell in cells if isinstance(cell, str) and ("," in cell or "." in cell))
    evidence = (
        isfinite(parse_number(cell, ".")) - isfinite(parse_number(cell, ",")) for cell in punctuated
    )
    if votes := sum(islice(filter(None, evidence), _MAX_FORMAT_VOTES)):
        return "." if votes > 0 else ","
    if separator == ";":
        return "ambiguous"
    grouped = (cell for cell in integer_cells if isinstance(cell, str) and "," in cell)
    if separator == "," and any(parse_number(cell, ",") % 1 for cell in grouped):
        return "."
    return "plain"


def has_grouped_thousands(column: Iterable[Any]) -> bool:
    """Whether a column has both `2.000` and `950`, which three fixed decimals would not give."""
    texts = [cell for cell in column if isinstance(cell, str)]
    has_padding = any(text.endswith("0") and re.match(AMBIGUOUS_NUMBER, text) for text in texts)
    return has_padding and any(len(text) == 3 and text.isdecimal() for text in texts)


def list_spellings(condition_label: str) -> tuple[str, ...]:
    """Return the cells that `condition_label` matches: `yes` also matches Y, TRUE and 1.0."""
    text = normalize_label(condition_label)
    for aliases, digit in ((YES, "1"), (NO, "0")):
        if text.lower() in aliases[:2]:
            return (text, *_list_case_variants(aliases), *list_spellings(digit))
        if normalize_integer_label(text) == digit:  # Some engines store a flag as 0 or 1.
            return (*list_label_forms(digit), *_list_case_variants(aliases[:1]))
    return list_label_forms(normalize_integer_label(text))


def list_synonyms(condition_label: str) -> tuple[str, ...]:
    """Return the cells that may mean the same as `condition_label` but do not match it."""
    text = normalize_integer_label(normalize_label(condition_label)).lower()
    synonyms: list[str] = []
    for aliases, digit in ((YES, "1"), (NO, "0")):
        if text in (*aliases, digit):
            # Two initials are different codes: F and N may be female and non-binary.
            is_initial = len(text) == 1 and text != digit
            synonyms += [word for word in aliases if len(word) > 1 or not is_initial]
            synonyms += list_label_forms(digit)
    if _INTEGER_LABEL.fullmatch(text):
        synonyms += [f"{text},0", f"{text},00", f"{text}.000", f"{text}.0000", f"+{text}"]
    return tuple(synonyms)


def _list_case_variants(texts: Iterable[str]) -> list[str]:
    return [case(text) for text in texts for case in (str.lower, str.title, str.upper)]


def list_label_forms(text: str) -> tuple[str, ...]:
    """The normalised cells that may have the label `text`."""
    if _INTEGER_LABEL.fullmatch(text) and "." not in text:
        return text, f"{text}.0", f"{text}.00"
    # An accent is stored either precomposed (NFC) or as a combining mark (NFD).
    return tuple(dict.fromkeys((normalize("NFC", text), normalize("NFD", text), text)))
