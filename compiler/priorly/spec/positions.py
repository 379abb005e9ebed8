"""Mapping from spec paths to text positions. The YAML is composed only when an error needs it."""

import re
from functools import cache, cached_property
from typing import Any
from unicodedata import normalize

import yaml

from priorly.errors import SourceLocation, SourcePosition
from priorly.passwords import mask_passwords

_LINE_END = re.compile("[\n\x85\u2028\u2029]")


class SourceMap:
    def __init__(self, file: str, text: str):
        self.file = file
        self.text = text
        self._entries = cache(
            lambda node: {normalize("NFC", pair[0].value): pair for pair in node.value}
        )

    @cached_property
    def _lines(self) -> list[str]:
        return _LINE_END.split(self.text.removesuffix("\n"))

    @cached_property
    def _masked_lines(self) -> list[str]:
        # The whole text is masked at once, because a password may be folded onto the next line.
        return _LINE_END.split(mask_passwords(self.text))

    @cached_property
    def _root(self) -> Any:
        return next(yaml.compose_all(self.text, yaml.CSafeLoader), None)

    def get_position(self, line: int, column: int, width: int = 1) -> SourcePosition:
        """Convert YAML's zero-based `line` and `column` to a position."""
        if line >= len(self._lines):
            line, column = len(self._lines) - 1, len(self._lines[-1])
        return SourcePosition(self.file, line + 1, column + 1, self._masked_lines[line], width)

    def locate_offset(self, offset: int) -> SourcePosition:
        before = _LINE_END.split(self.text[:offset])
        return self.get_position(len(before) - 1, len(before[-1]))

    def locate_node(self, node: Any) -> SourcePosition:
        """Return the position of a YAML node or event."""
        start, end = node.start_mark, node.end_mark
        width = end.column - start.column if start.line == end.line else 1
        return self.get_position(start.line, start.column, max(width, 1))

    def resolve_location(self, location: SourceLocation) -> SourcePosition:
        key, node = None, self._root
        if node is None:
            return SourcePosition(self.file, 1, 1)
        for step in location.path:
            if (child := self._get_child(node, step)) is None:
                return self.locate_node(key or node)
            key, node = child
        if location.span and isinstance(node, yaml.ScalarNode):
            return self._locate_span(node, location.span)
        # Point at the key if the value is blank or spans several lines.
        prefers_key = node.start_mark.line != node.end_mark.line or node.value == ""
        return self.locate_node(key if key and (location.on_key or prefers_key) else node)

    def _get_child(self, node: Any, step: str | int) -> tuple[Any, Any] | None:
        if isinstance(node, yaml.MappingNode):
            return self._find_entry(node, str(step))
        if isinstance(node, yaml.SequenceNode) and step in range(len(node.value)):
            return None, node.value[step]
        return None

    def _find_entry(self, mapping: Any, key: str) -> tuple[Any, Any] | None:
        """Return the key and value nodes of `key` in `mapping`, or in the first merge with it."""
        pending, visited = [mapping], set()
        while pending:
            node = pending.pop()
            if isinstance(node, yaml.SequenceNode):
                pending += reversed(node.value)
            elif isinstance(node, yaml.MappingNode) and node not in visited:
                visited.add(node)
                entries = self._entries(node)
                if key in entries:
                    return entries[key]
                pending += entries.get("<<", ())[1:]
        return None

    def _locate_span(self, node: Any, span: tuple[int, int]) -> SourcePosition:
        """Locate `span` of a scalar's value in the source, skipping quotes and line breaks."""
        line, column = node.start_mark.line, node.start_mark.column
        if node.style in ("|", ">"):
            line, column = line + 1, 0
        elif node.style:
            column += 1
        for character in "".join(node.value[: span[0] + 1].split()):
            while line <= min(node.end_mark.line, len(self._lines) - 1):
                if column := self._lines[line].find(character, column) + 1:
                    break
                line += 1
            else:
                return self.locate_node(node)
        past_the_end = not node.value[span[0] :].strip()
        return self.get_position(line, column if past_the_end else column - 1, span[1] - span[0])
