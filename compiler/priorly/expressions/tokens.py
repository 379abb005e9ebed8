"""The tokenizer, with suggested fixes for operators from other languages."""

import re
from typing import NamedTuple

from priorly.expressions.nodes import CONNECTIVES, ExpressionError


class Token(NamedTuple):
    kind: str
    """`number`, `name`, `label`, `end`, or else the operator or bracket itself."""
    text: str
    span: tuple[int, int]


NAME_PATTERN = r"[^\W\d]\w*"
_QUOTED = r""" "(?:[^"]|"")*+" | '(?:[^']|'')*+' """
_TOKEN = re.compile(
    rf"""
      (?P<space>  \s+ )
    | (?P<number> (?:[0-9]+\.?[0-9]*|\.[0-9]+) (?:[eE][-+]?[0-9]+)? (?P<percent>\s*%)? )
    | (?P<name>   {NAME_PATTERN} )
    | (?P<quoted> {_QUOTED} )
    | (?P<label>  \[ (?: \s*(?P<quoted_label>{_QUOTED})\s* | [^\[\]]* ) \] )
    | (?P<foreign> => | =< | <> | === | && | \|\| )
    | (?P<symbol> \*\* | [<>=!]= | [-+*/<>(),.≤≥≠−×] )
    """,
    re.VERBOSE,
)
_UNICODE_OPERATORS = {"≤": "<=", "≥": ">=", "≠": "!=", "−": "-", "×": "*"}
_PIPE_FIX = (
    "Every answer is already given the data. For A given B, write `P(A and B) / P(B)`; for either, "
    "`A or B`; for a magnitude, `abs(x)`."
)
_QUOTE_FIX = 'Use straight quotes: `"two words"`.'

_SYMBOL_FIXES = {
    "^": "Write `**` for a power.",
    "=": "Write `==` to ask whether two things are equal.",
    "===": "Write `==`.",
    "=>": "Write `>=`.",
    "=<": "Write `<=`.",
    "<>": "Write `!=`.",
    "&": "Write `and`.",
    "&&": "Write `and`.",
    "|": _PIPE_FIX,
    "||": "Write `or`.",
    "!": "Write `not`.",
    "~": "Write `not`.",
    "%": "Write a percentage as a fraction, such as 0.05.",
    "{": "Use round brackets.",
    "}": "Use round brackets.",
    ";": "Separate a function's arguments with commas.",
    "?": "Write a formula, such as `P(p > 0.5)`. Words for it go under `report.labels`.",
    "–": "Type the minus sign as a hyphen: `-`.",
    "÷": "Write `/`.",
    **dict.fromkeys("“”„‘’", _QUOTE_FIX),
}
_UNPAIRED = {
    "[": (
        "this `[` is never closed",
        "Add `]`. Put a label that has brackets of its own in quotes.",
    ),
    "]": ("this `]` closes nothing", "Remove it, or add the `[` before the label."),
    '"': ("this quote is never closed", "Add the closing quote."),
    "'": ("this quote is never closed", "Add the closing quote."),
}


def tokenize(text: str) -> list[Token]:
    tokens = []
    position = 0
    while position < len(text):
        match = _TOKEN.match(text, position)
        if match is None or match.lastgroup == "foreign":
            raise _build_symbol_error(match[0] if match else text[position], position)
        position = match.end()
        if match.lastgroup != "space":
            tokens.append(_build_token(match))
    end = len(text.rstrip())
    return [*tokens, Token("end", "", (end, end + 1))]


def _build_token(match: re.Match[str]) -> Token:
    text, span = match[0], match.span()
    match match.lastgroup:
        case "number":
            if match["percent"]:
                fraction = float(text.rstrip("%")) / 100
                fix = f"Write `{fraction:.12g}`."
                raise ExpressionError(f"`{text}` is a percentage", fix, span)
            return Token("number", text, span)
        case "name":
            return Token(text if text in CONNECTIVES else "name", text, span)
        case "quoted":
            return Token("name", _unquote_string(text), span)
        case "label":
            if match["quoted_label"]:
                return Token("label", _unquote_string(match["quoted_label"]), span)
            if not text[1:-1].strip():
                raise ExpressionError("these brackets are empty", "Name a group: `p[b]`.", span)
            return Token("label", text[1:-1].strip(), span)
    return Token(_UNICODE_OPERATORS.get(text, text), text, span)


def _unquote_string(text: str) -> str:
    return text[1:-1].replace(text[0] * 2, text[0])


def _build_symbol_error(symbol: str, position: int) -> ExpressionError:
    display = symbol if symbol.isprintable() else f"U+{ord(symbol):04X}"
    cause = f"`{display}` has no meaning in an expression"
    cause, fix = _UNPAIRED.get(symbol, (cause, _SYMBOL_FIXES.get(symbol, "Remove it.")))
    return ExpressionError(cause, fix, (position, position + len(symbol)))
