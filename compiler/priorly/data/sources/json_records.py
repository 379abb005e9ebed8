"""Streams the objects of JSON Lines or of a JSON array, each with its position in the file."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from priorly.errors import Diagnostic, SourcePosition, SpecError

_CHUNK_SIZE = 1_000_000
"""Characters read at a time."""
_MAX_TOKEN_LENGTH = 16
"""A syntax error this close to the end of the buffer may be a token that is cut in two."""
_EXCERPT_LENGTH = 40
_NON_SPACE = re.compile(r"[^ \t\n\r]")
_EXAMPLE = '{"variant": "a", "converted": 1}'


class JsonRecord(NamedTuple):
    row: dict[str, Any]
    text: str
    line_number: int
    """Of the first line of `text`."""


def iterate_lines(file: IO[str], name: str) -> Iterator[JsonRecord]:
    fix = f"Each line must be one object, such as `{_EXAMPLE}`, or the file one array of objects."
    for line_number, line in enumerate(file, 1):
        if line.isspace():
            continue
        try:
            row, column = json.loads(line), 1
        except (ValueError, RecursionError) as error:
            row, column = None, getattr(error, "colno", 1)
        if not isinstance(row, dict):
            position = SourcePosition(name, line_number, column, line.rstrip())
            raise SpecError(Diagnostic("this line is not a JSON object", fix, position))
        yield JsonRecord(row, line, line_number)


def iterate_array(file: IO[str], name: str) -> Iterator[JsonRecord]:
    parser = _ArrayParser(file, name)
    parser.consume_character("[")
    if parser.peek_character() == "]":
        parser.consume_character("]")
    else:
        yield parser.parse_record()
        while parser.consume_character(",", "]") == ",":
            yield parser.parse_record()
    if parser.peek_character():
        raise parser.build_error("there is more text after the array")


class _ArrayParser:
    """Holds one chunk of the file at a time."""

    def __init__(self, file: IO[str], name: str):
        self._file, self._name = file, name
        self._decoder = json.JSONDecoder()
        self._buffer, self._index = "", 0
        self._line_number = self._column = 1

    def peek_character(self) -> str:
        """Skip white space, and return the next character: none at the end of the file."""
        while not (match := _NON_SPACE.search(self._buffer, self._index)):
            self._advance_to(len(self._buffer))
            if not self._read_chunk():
                return ""
        self._advance_to(match.start())
        return match[0]

    def consume_character(self, *expected: str) -> str:
        if (character := self.peek_character()) not in expected:
            raise self.build_error(f"expecting {' or '.join(f'`{c}`' for c in expected)}")
        self._advance_to(self._index + 1)
        return character

    def parse_record(self) -> JsonRecord:
        if self.peek_character() != "{":
            raise self.build_error("expecting an object")
        while True:
            try:
                row, end = self._decoder.raw_decode(self._buffer, self._index)
            except json.JSONDecodeError as error:
                is_near_end = error.pos + _MAX_TOKEN_LENGTH > len(self._buffer)
                if (is_near_end or error.msg.startswith("Unterminated")) and self._read_chunk():
                    continue
                self._advance_to(error.pos)
                raise self.build_error(
                    error.msg[0].lower() + error.msg[1:].removesuffix(" at")
                ) from None
            except ValueError, RecursionError:
                raise self.build_error("this object is too large or too deeply nested") from None
            record = JsonRecord(row, self._buffer[self._index : end], self._line_number)
            self._advance_to(end)
            return record

    def build_error(self, cause: str) -> SpecError:
        excerpt = self._buffer[self._index : self._index + _EXCERPT_LENGTH].partition("\n")[0]
        context = f"at `{excerpt}`" if excerpt else "at the end of the line"
        if self._index == len(self._buffer):
            context = "at the end of the file, which may be truncated"
        return SpecError(
            Diagnostic(
                f"invalid JSON array: {cause} {context}",
                f"The file must be one array of objects, such as `[{_EXAMPLE}]`.",
                SourcePosition(self._name, self._line_number, self._column),
            )
        )

    def _advance_to(self, index: int) -> None:
        if newline_count := self._buffer.count("\n", self._index, index):
            self._line_number += newline_count
            self._column = index - self._buffer.rindex("\n", self._index, index)
        else:
            self._column += index - self._index
        self._index = index

    def _read_chunk(self) -> bool:
        """Return False, and leave the buffer as it is, at the end of the file."""
        if chunk := self._file.read(_CHUNK_SIZE):
            self._buffer, self._index = self._buffer[self._index :] + chunk, 0
        return bool(chunk)
