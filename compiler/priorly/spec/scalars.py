"""Conversion of raw scalars to numbers, flags, labels and expressions."""

import math
import re
from functools import lru_cache
from typing import Any

from priorly.errors import SourceLocation, quote_text
from priorly.expressions.evaluation import evaluate_expression
from priorly.expressions.nodes import COMPARISONS, CONNECTIVES, Apply, ExpressionError, walk_tree
from priorly.expressions.parser import parse_expression
from priorly.spec.model import Expression

_INFINITE = re.compile(r"([-+]?)\.?inf(?:inity)?", re.IGNORECASE)
_RADIX = re.compile(r"0x[0-9a-fA-F]{1,200}|0o[0-7]{1,200}")
_NONZERO = re.compile(r"[^eE]*[1-9]")
_DATE = re.compile(r"\d+([-/])\d+\1\d+|(19|20)\d\d[-/](0\d|1[0-2])")
_ACCOUNTING = re.compile(r"\( ?[0-9.]+ ?\)")
"""As a cell, `(12.50)` is a negative amount and not arithmetic."""
_FLAGS = {"true": True, "yes": True, "false": False, "no": False}
_BLANKS = ("null", "Null", "NULL", "")


def to_number(value: Any) -> float | None:
    """Convert a YAML 1.2 number or constant arithmetic; None otherwise, or on NaN or overflow."""
    if type(value) is not str:
        return _convert_python_number(value)
    try:
        number = float(value)
    except ValueError:
        return _parse_constant(value.strip())
    if math.isfinite(number) and (number or not _NONZERO.match(value)):
        return number
    return _parse_constant(value.strip())


def _convert_python_number(value: Any) -> float | None:
    if type(value) not in (int, float) or value != value:
        return None
    try:
        return float(value)
    except OverflowError:
        return None


@lru_cache(maxsize=1024)
def _parse_constant(text: str) -> float | None:
    """Parse an infinity, a hexadecimal or octal literal, or constant arithmetic; else None."""
    if infinite := _INFINITE.fullmatch(text):
        return float(f"{infinite[1]}inf")
    if _RADIX.fullmatch(text):
        return float(int(text, 0))
    if _DATE.fullmatch(text):  # 2024-01-05 is not 2018.
        return None
    try:
        tree = parse_expression(text)
        number = float(evaluate_expression(tree, {}))
    except ExpressionError:
        return None
    events = (*COMPARISONS, *CONNECTIVES)
    is_event = any(isinstance(node, Apply) and node.op in events for node in walk_tree(tree))
    return number if math.isfinite(number) and not is_event else None


def to_flag(value: Any) -> bool | None:
    return _FLAGS.get(to_text(value).lower())


def to_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def to_cell(value: Any) -> float | str | None:
    """A number, None for a blank, or else the text as typed."""
    is_accounting = type(value) is str and value[:1] == "(" and _ACCOUNTING.fullmatch(value)
    if not is_accounting and (number := to_number(value)) is not None:
        return number
    return None if value in _BLANKS else to_label(value)


def to_label(value: Any) -> str | None:
    return None if value is None or value != value else to_text(value)


def parse_number(value: Any, location: SourceLocation) -> float:
    if (number := to_number(value)) is None:
        raise location.build_error(
            f"this must be a number, not {describe_value(value)}", suggest_number_fix(value)
        )
    return number


def read_expression(value: Any, location: SourceLocation) -> Expression:
    text = to_text(value)
    try:
        return Expression(text, parse_expression(text), location)
    except ExpressionError as error:
        raise location.with_span(error.span).build_error(error.cause, error.fix) from None


def describe_value(value: Any) -> str:
    """Describe `value` to complete the message "must be …, not …"."""
    if isinstance(value, dict):
        return "keys with values" if value else "empty"
    if isinstance(value, list):
        return f"a list of {len(value):,}" if value else "an empty list"
    return "blank" if value in (None, "") else quote_text(to_text(value))


def suggest_number_fix(value: Any) -> str:
    """Return the fix for a `value` that is not a valid number."""
    text = value.strip() if isinstance(value, str) else ""
    if text.endswith("%") and (percent := to_number(text[:-1])) is not None:
        return f"Write `{percent / 100:.12g}`."
    if re.fullmatch(r"[-+]?\d[\d.]*(?:[, '’\xa0]\d[\d.]*)+", text):
        return "Write a number with a decimal point and no thousands separators, such as 1204.5."
    if text.startswith(("–", "—")):
        return "Type the minus sign as a hyphen: `-`."
    if "^" in text:
        return "Write `**` for a power, or an exponent as in `1e6`."
    if re.fullmatch(r"[-+]?[\d.]+[eE][-+]?\d+", text):
        return "Keep numbers between 1e-308 and 1e308."
    if re.fullmatch(r"[$€£¥] ?[\d.,]+|[\d.,]+ ?(?:[$€£¥]|[^\W\d]+)", text):
        return "Write the number out in digits, without a unit."
    return "Write a number such as 0.25 or 1e-3, or arithmetic such as 2/7."
