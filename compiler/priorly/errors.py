"""User-facing errors: a cause, a source position and a suggested fix.

A cause is a lower-case clause that follows `file:line:column:`. A fix is complete sentences.
"""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice

from priorly.passwords import mask_connection_strings, mask_passwords

type KeyPath = tuple[str | int, ...]

_MAX_DIAGNOSTICS = 20
_MAX_LINE_WIDTH = 120
# Characters that could move a terminal's cursor, change its colours or reorder text.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def sanitize_line(text: str) -> str:
    """Replace control characters, giving one terminal-safe line of the same length as `text`."""
    return _CONTROL.sub(lambda match: " " if match[0] in "\t\n\r" else "\ufffd", text)


def quote_text(text: object, max_length: int = 60) -> str:
    """Wrap user text in backticks, with passwords masked, truncated to `max_length`."""
    masked = mask_passwords(str(text)[:10_000])
    return f"`{masked if len(masked) <= max_length else masked[: max_length - 1] + '…'}`"


@dataclass(frozen=True)
class SourcePosition:
    """A position in a spec or data file. `line` and `column` count from 1."""

    file: str
    line: int | None = None
    column: int | None = None
    text: str | None = None
    width: int = 1

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part)

    def format_excerpt(self) -> list[str]:
        """Return the source line, cropped if long, and a line of carets under the position."""
        if not self.text:
            return []
        offset = (self.column or 1) - 1
        start = max(0, min(offset - _MAX_LINE_WIDTH // 2, len(self.text) - _MAX_LINE_WIDTH))
        end = start + _MAX_LINE_WIDTH
        prefix = ("…" if start > 0 else "") + self.text[start:offset]
        line = prefix + self.text[offset:end] + ("…" if end < len(self.text) else "")
        if not self.column:
            return [line]
        marked = self.text[offset : min(offset + self.width, end)]
        return [line, " " * get_terminal_width(prefix) + "^" * max(1, get_terminal_width(marked))]


def get_terminal_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    wide_count = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    combining_count = sum(bool(unicodedata.combining(character)) for character in text)
    return len(text) + wide_count - combining_count


@dataclass(frozen=True)
class Diagnostic:
    cause: str
    fix: str | None = None
    place: SourcePosition | None = None

    def __post_init__(self) -> None:
        # A cause may include a library's message, which may repeat a query or a URL.
        object.__setattr__(self, "cause", mask_connection_strings(self.cause))

    def __str__(self) -> str:
        position = self.place
        lines = [f"{position}: {self.cause}" if position else self.cause]
        if position:
            lines += [f"    {line}" for line in position.format_excerpt()]
        if self.fix:
            lines += [f"  {line}" for line in self.fix.split("\n")]
        return "\n".join(map(sanitize_line, lines))


class SpecError(Exception):
    """One or more validation errors in a spec or its data, listed in `problems`."""

    def __init__(self, *problems: Diagnostic):
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        messages = [str(problem) for problem in self.problems[:_MAX_DIAGNOSTICS]]
        if len(self.problems) > _MAX_DIAGNOSTICS:
            messages.append(f"There are more mistakes than these {_MAX_DIAGNOSTICS}.")
        return "\n\n".join(messages)


@dataclass(frozen=True)
class SourceLocation:
    """The key path of a value in a spec. `location["prior"]["alpha"]` extends the path.

    A path that is missing from the spec resolves to its longest existing prefix.
    """

    locate: Callable[[SourceLocation], SourcePosition]
    path: KeyPath = ()
    on_key: bool = False
    span: tuple[int, int] | None = None

    def __getitem__(self, step: str | int) -> SourceLocation:
        return SourceLocation(self.locate, (*self.path, step))

    @property
    def key(self) -> SourceLocation:
        """The location of the key instead of its value."""
        return replace(self, on_key=True)

    def with_span(self, span: tuple[int, int]) -> SourceLocation:
        """Narrow the location to the characters `span` of a string value."""
        return replace(self, span=span)

    def build_error(self, cause: str, fix: str | None = None) -> SpecError:
        return SpecError(Diagnostic(cause, fix, self.locate(self)))


UNKNOWN_LOCATION = SourceLocation(lambda at: SourcePosition(".".join(map(str, at.path)) or "spec"))
"""The root location of a spec that has no file: errors are reported by key path."""


def build_file_error(path: object, cause: str, fix: str | None) -> SpecError:
    """Return an error about the file `path` as a whole."""
    return SpecError(Diagnostic(cause, fix, SourcePosition(str(path))))


class DiagnosticCollector:
    """Collects independent errors, without duplicates, to raise them together."""

    def __init__(self) -> None:
        self.diagnostics: list[Diagnostic] = []
        self._visited: set[Diagnostic] = set()

    def add(self, error: SpecError) -> None:
        for diagnostic in error.problems:
            if diagnostic not in self._visited:
                self._visited.add(diagnostic)
                self.diagnostics.append(diagnostic)

    @contextmanager
    def catch_errors(self) -> Iterator[None]:
        """Record a SpecError raised in the block instead of propagating it."""
        try:
            yield
        except SpecError as error:
            self.add(error)

    def raise_if_any(self) -> None:
        if self.diagnostics:
            raise SpecError(*self.diagnostics)


def sort_by_position(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Sort distinct `diagnostics` by file (in order of appearance), line and column."""
    positions = {diagnostic: diagnostic.place or SourcePosition("") for diagnostic in diagnostics}
    files = list(dict.fromkeys(position.file for position in positions.values()))

    def get_sort_key(diagnostic: Diagnostic) -> tuple[int, int, int]:
        position = positions[diagnostic]
        return files.index(position.file), position.line or 0, position.column or 0

    return sorted(positions, key=get_sort_key)


def suggest_choices(name: str, choices: Iterable[str], max_choices: int = 12) -> str:
    """Return the fix for an unknown `name`: the closest match, or else a list of `choices`."""
    names = list(choices)
    if (match := find_closest_match(name, names)) is not None:
        return f"Did you mean {quote_text(match)}?"
    if not names:
        return "There is none to choose from."
    joined = ", ".join(map(quote_text, names[:max_choices]))
    return f"Choose from {joined}{', …' if len(names) > max_choices else '.'}"


def find_closest_match(text: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the choice most similar to `text`, ignoring case; None if below `cutoff`."""
    folded = {name.casefold()[:100]: name for name in islice(choices, 10_000)}
    matches = difflib.get_close_matches(text.casefold()[:100], folded, 1, cutoff)
    return folded[matches[0]] if matches else None
