"""Translation of the YAML parser's errors into diagnostics with fixes."""

import re
from typing import Any

from priorly.errors import Diagnostic, SourcePosition, quote_text
from priorly.spec.document import TOO_DEEP
from priorly.spec.positions import SourceMap

_QUOTE_IN_BRACES_FIX = (
    "Inside braces a comma starts the next key. Put quotes around an expression or a text that "
    'has a comma or square brackets, as in `{low: "Q(p[b], 0.05)"}`.'
)
_NUMBER_FORMAT_FIX = (
    "Write numbers with a decimal point and no thousands separators, such as 1204.5."
)
_ONLY_NUMBERS = re.compile(r"[-+\d.,\s]*")
_UNSPACED_COMMA = re.compile(r"\d,\d")
_ITEM_SEPARATOR = re.compile(r",\s+")
_THOUSANDS = re.compile(r"[-+]?\d{1,3}(,\d{3})*(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+(,\d+)?")
_CURLY_QUOTE = re.compile(r"(?<=[:,\[] )[“„‘]")
_NONSTANDARD_SPACE = re.compile(r"^ *(?:\w+:)?[^\S \t]")
_QUOTE_FIX = "If this is text, put all of it in quotes."
_ALIGN_FIX = "Start keys of one level in the same column, and put a space after each `:`."
_CLOSERS = {"{": "}", "[": "]"}


def diagnose_yaml_error(error: Any, source_map: SourceMap) -> Diagnostic:
    message, context = error.problem or "", error.context or ""
    position = source_map.get_position(error.problem_mark.line, error.problem_mark.column)
    start_mark = error.context_mark or error.problem_mark
    start = source_map.get_position(start_mark.line, start_mark.column)
    line, column = position.text or "", (position.column or 1) - 1
    character, before = line[column : column + 1], line[:column]

    if "nesting" in message:
        return Diagnostic(*TOO_DEEP, position)
    if "\t" in line[: len(line) - len(line.lstrip())] or character == "\t":
        return Diagnostic("YAML does not allow a tab here", "Indent with spaces.", position)
    if space_position := _find_nonstandard_space(source_map, start_mark.line):
        return Diagnostic(
            "this only looks like an ordinary space", "Type the space again.", space_position
        )
    if curly := _CURLY_QUOTE.search(before):
        quote_position = source_map.get_position(error.problem_mark.line, curly.start())
        return Diagnostic(
            "YAML does not take curly quotes for quotes", 'Type straight ones: `"`.', quote_position
        )
    if line.startswith("```"):
        return Diagnostic("this line is a Markdown fence, not YAML", "Remove it.", position)
    if "escape" in message or "hexdecimal" in message:
        fix = "Use single quotes or none. In a path, `/` works on Windows too."
        return Diagnostic("between double quotes, `\\` starts an escape", fix, position)
    if "quoted scalar" in context:
        return Diagnostic("this quote is never closed", "Add the closing quote.", start)
    if "flow" in context:
        return _diagnose_flow_error(character, before, position, start)
    if "simple key" in context:
        fix = f"{_ALIGN_FIX} Start a text of several lines with `|`, and indent it."
        return Diagnostic("this line is not `key: value`", fix, start)
    if "mapping values" in message and ":" not in before:
        return _diagnose_indented_key(source_map, error.problem_mark.line)
    if "mapping values" in message:
        fix = f"{_QUOTE_FIX} If it is another key, give it a line of its own, or use braces."
        return Diagnostic("a second `:` cannot stand on this line", fix, position)
    if "block" in context and "scalar" not in context:
        if before.strip():
            return Diagnostic("this follows a value that is already complete", _QUOTE_FIX, position)
        return Diagnostic("this line is not in line with those above it", _ALIGN_FIX, position)
    if "block sequence entries" in message:
        fix = "Start each `- item` on a line of its own, or write `[a, b]`. " + _QUOTE_FIX
        return Diagnostic("a list cannot start here", fix, position)
    if diagnostic := diagnose_bound(start):
        return diagnostic
    if "token" in message or re.search("block scalar|alias|anchor|tag", context):
        return Diagnostic("in YAML, a value cannot start like this", _QUOTE_FIX, start)
    return Diagnostic(f"this is not valid YAML ({message})", _ALIGN_FIX, position)


def explain_missing_value(key: str) -> tuple[str, str]:
    """Return the cause and fix for text that a comma inside braces turned into a `key`."""
    cause = f"{quote_text(key)} is read as a key with no value"
    if unspaced := re.fullmatch(r"(\w+) *[:=] *([^/\s].*)", key):
        return cause, f"Write {quote_text(': '.join(unspaced.groups()))}."
    if re.fullmatch(r"[\d.]+", key):
        return cause, f"{_NUMBER_FORMAT_FIX} A list goes in square brackets."
    return cause, _QUOTE_IN_BRACES_FIX


def diagnose_comma_in_number(source_map: SourceMap, start: int, end: int) -> Diagnostic | None:
    """Detect thousands separators or decimal commas in a flow list, as in `[1,200, 950]`."""
    text = source_map.text
    if not _ONLY_NUMBERS.fullmatch(text, start, end) or text.find(", ", start, end) < 0:
        return None
    if not (comma := _UNSPACED_COMMA.search(text, start, end)):
        return None
    items = _ITEM_SEPARATOR.split(text[start:end].strip().removesuffix(","))
    is_majority = 2 * sum("," in item for item in items) >= len(items)
    if all(map(_THOUSANDS.fullmatch, items)) or (
        is_majority and all(map(_DECIMAL_COMMA.fullmatch, items))
    ):
        cause = "this comma may be part of a number, or stand between two"
        fix = f"{_NUMBER_FORMAT_FIX} Put a space after each comma between them."
        return Diagnostic(cause, fix, source_map.locate_offset(comma.start() + 1))
    return None


def _diagnose_indented_key(source_map: SourceMap, line: int) -> Diagnostic:
    """Diagnose a key on `line` that YAML read as a continuation of the value above it."""
    above = (source_map.get_position(number, 0) for number in range(line - 1, -1, -1))
    last = next(
        (position for position in above if (position.text or "").partition("#")[0].strip()), None
    )
    pair = last and re.match(r" *([^:]+): +(\S+)", last.text or "")
    if not pair:
        return Diagnostic(
            "this line is not `key: value`", _ALIGN_FIX, last or source_map.get_position(line, 0)
        )
    fix = _ALIGN_FIX
    if pair[1] in ("prior", "likelihood"):
        family_line = quote_text(f"family: {pair[2]}")
        fix = f"Leave `{pair[1]}:` alone on its line, and put {family_line} below."
    text = source_map.get_position(line, 0).text or ""
    cause = f"this line is indented under {quote_text(pair[1])}, which already has a value"
    return Diagnostic(cause, fix, source_map.get_position(line, len(text) - len(text.lstrip())))


def _find_nonstandard_space(source_map: SourceMap, line: int) -> SourcePosition | None:
    """Find Unicode whitespace where YAML needs a space, on `line` or the line before."""
    for number in range(max(line - 1, 0), line + 1):
        if match := _NONSTANDARD_SPACE.search(source_map.get_position(number, 0).text or ""):
            return source_map.get_position(number, match.end() - 1)
    return None


def diagnose_bound(position: SourcePosition) -> Diagnostic | None:
    """Return the diagnostic for a value such as `>5` or `>= 5` at `position`, if there is one."""
    value = (position.text or "")[(position.column or 1) - 1 :]
    if not (match := re.match(r">(=?) *(-?[\d.]+)", value)):
        return None
    fix = f"Write this bound as `{{{'min' if match[1] else 'above'}: {match[2]}}}`."
    return Diagnostic("in YAML, a value cannot start with `>`", fix, position)


def _diagnose_flow_error(character: str, before: str, position: Any, start: Any) -> Diagnostic:
    opener = (start.text or "")[start.column - 1 : start.column]
    if character == "[" and before[-1:].strip():
        cause = "inside braces, YAML reads square brackets as a list"
        return Diagnostic(cause, _QUOTE_IN_BRACES_FIX, position)
    if character == ":" and position.line == start.line:
        fix = "Put a comma between each `key: value` and the next. " + _QUOTE_FIX
        return Diagnostic("a comma is missing before this key", fix, position)
    if opener in _CLOSERS and (
        position.line != start.line or character in ("", *_CLOSERS.values())
    ):
        fix = f"Add the `{_CLOSERS[opener]}`, or a comma where one is missing."
        return Diagnostic(f"this `{opener}` is not closed", fix, start)
    fix = "Put one comma between items, and quotes around a whole text or expression."
    return Diagnostic(
        f"`{character}` is not expected here" if character else "the spec ends early", fix, position
    )
