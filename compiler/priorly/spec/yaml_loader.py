"""An event-based YAML loader that keeps scalars as text and enforces the size limits."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unicodedata import is_normalized, normalize

import yaml

from priorly.errors import (
    Diagnostic,
    DiagnosticCollector,
    SourceLocation,
    SpecError,
    build_file_error,
    quote_text,
    suggest_choices,
)
from priorly.spec.document import (
    MAX_BYTES,
    MAX_DIAGNOSTICS,
    MAX_NESTING,
    MAX_REPEATED,
    MAX_VALUES,
    TOO_DEEP,
    TOO_REPEATED,
    Document,
    count_values,
)
from priorly.spec.encoding import detect_encoding, locate_undecodable
from priorly.spec.positions import SourceMap
from priorly.spec.yaml_errors import (
    diagnose_bound,
    diagnose_comma_in_number,
    diagnose_yaml_error,
    explain_missing_value,
)

_UNNORMALIZED_KEYS = ("file", "sheet", "database", "table", "query", "template")
_NON_SPEC_SUFFIXES = (".html", ".md", ".csv", ".tsv", ".parquet", ".xlsx")
_USE_FILE_FIX = "Put the data in a file of their own, and name it under `data.file`."
_TOO_LONG = f"the spec is larger than the limit of {MAX_BYTES // 10**6} MB", _USE_FILE_FIX
_TOO_MANY = f"the spec has more than the limit of {MAX_VALUES:,} values and lines", _USE_FILE_FIX


def read_file(path: Path) -> Document:
    if path.suffix.lower() in _NON_SPEC_SUFFIXES:
        fix = "A spec is YAML. It names its data under `data.file`, and `-o` names an output."
        raise build_file_error(path, f"a `{path.suffix}` file is not a spec", fix)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        siblings = [other.name for other in sorted(path.parent.glob("*.y*ml"))]
        start_hint = "To start one, run `priorly new binomial > spec.yaml`."
        fix = suggest_choices(path.name, siblings) if siblings else start_hint
        raise build_file_error(path, "there is no such spec file", fix) from None
    except OSError as error:
        cause = f"the spec cannot be read ({error.strerror})"
        raise build_file_error(path, cause, "Name a YAML file that you may read.") from None
    if len(content) > MAX_BYTES:
        raise build_file_error(path, *_TOO_LONG)
    encoding = detect_encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeError:
        cause = "the spec is not a text file, or its encoding is not recognised"
        position = locate_undecodable(io.BytesIO(content), encoding, str(path))
        fix = "Write it in YAML, and save it as UTF-8."
        raise SpecError(Diagnostic(cause, fix, position)) from None
    return read_text(text, path.name, path.parent)


def read_text(text: str, name: str | None, directory: Path) -> Document:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    source_map = SourceMap(str(directory / name) if name else "spec", text)
    if len(text) > MAX_BYTES:
        raise build_file_error(source_map.file, *_TOO_LONG)
    # Count before parsing, which would take seconds for so many values.
    if sum(map(text.count, (",", "\n", "[", "{", "- "))) > MAX_VALUES:
        raise build_file_error(source_map.file, *_TOO_MANY)
    if control := yaml.reader.Reader.NON_PRINTABLE.search(text):
        cause = f"the control character U+{ord(control[0]):04X} cannot stand in a spec"
        raise SpecError(Diagnostic(cause, "Remove it.", source_map.locate_offset(control.start())))
    reader = _EventLoader(source_map)
    with reader.diagnostics.catch_errors():
        try:
            reader.read_events(text)
        except yaml.MarkedYAMLError as error:
            raise SpecError(diagnose_yaml_error(error, source_map)) from None
    reader.diagnostics.raise_if_any()
    content = reader.content if is_normalized("NFC", text) else _normalize_unicode(reader.content)
    return Document(
        content, SourceLocation(source_map.resolve_location), directory, name, lambda: text
    )


def _normalize_unicode(content: Any) -> Any:
    """Normalize strings to NFC, like the data's labels, except under `_UNNORMALIZED_KEYS`."""
    if isinstance(content, dict):
        return {
            key: value if key in _UNNORMALIZED_KEYS else _normalize_unicode(value)
            for key, value in content.items()
        }
    if isinstance(content, list):
        return list(map(_normalize_unicode, content))
    return content and normalize("NFC", content)


@dataclass
class _OpenCollection:
    """A sequence or mapping whose end event has not been read."""

    content: Any
    start: Any
    key: Any = None
    """The event of the key that awaits its value."""
    merged: dict[str, Any] = field(default_factory=dict)


class _EventLoader:
    def __init__(self, source_map: SourceMap):
        self.source_map = source_map
        self.diagnostics = DiagnosticCollector()
        self.documents: list[Any] = []
        self.stack = [_OpenCollection(self.documents, None)]
        self.anchors: dict[str, Any] = {}
        self.repeat_count = 0

    @property
    def content(self) -> Any:
        return self.documents[0] if self.documents else None

    def read_events(self, text: str) -> None:
        next_event = yaml.CSafeLoader(text).get_event
        event: Any
        while event := next_event():
            kind = type(event)
            if kind is yaml.ScalarEvent:
                self.handle_scalar(event)
            elif kind in (yaml.MappingStartEvent, yaml.SequenceStartEvent):
                self.start_collection(event, {} if kind is yaml.MappingStartEvent else [])
            elif kind in (yaml.MappingEndEvent, yaml.SequenceEndEvent):
                self.end_collection(event)
            elif kind is yaml.AliasEvent:
                self.handle_alias(event)

    def handle_scalar(self, event: Any) -> None:
        value = None if event.value in ("", "~") and not event.style else event.value
        if event.tag:
            raise self.build_tag_error(event)
        # YAML reads `>5` as an empty folded block with an indentation indicator.
        is_empty_block = event.style == ">" and not value
        if is_empty_block and (diagnostic := diagnose_bound(self.source_map.locate_node(event))):
            raise SpecError(diagnostic)
        if event.anchor:
            self.anchors[event.anchor] = value
        self.add_value(value, event)

    def start_collection(self, event: Any, content: Any) -> None:
        if event.tag:
            raise self.build_tag_error(event)
        if len(self.stack) > MAX_NESTING:
            raise self.build_error(event, *TOO_DEEP)
        self.anchors.pop(event.anchor, None)
        self.stack.append(_OpenCollection(content, event))

    def end_collection(self, event: Any) -> None:
        collection = self.stack.pop()
        if collection.start.flow_style and type(collection.content) is list:
            span = collection.start.end_mark.index, event.start_mark.index
            if diagnostic := diagnose_comma_in_number(self.source_map, *span):
                self.record_error(SpecError(diagnostic))
        content = (
            collection.merged | collection.content if collection.merged else collection.content
        )
        if collection.start.anchor:
            self.anchors[collection.start.anchor] = content
        self.add_value(content, collection.start)

    def handle_alias(self, event: Any) -> None:
        if event.anchor not in self.anchors:
            if any(collection.start.anchor == event.anchor for collection in self.stack[1:]):
                raise self.build_error(
                    event, "this alias stands inside the part it repeats", "Remove it."
                )
            fix = (
                "Define it first with `&`. If this is text that starts with `*`, put it in quotes."
            )
            raise self.build_error(event, f"no anchor is called {quote_text(event.anchor)}", fix)
        value = self.anchors[event.anchor]
        self.repeat_count += count_values(value)
        if self.repeat_count > MAX_REPEATED:
            raise self.build_error(event, *TOO_REPEATED)
        if len(self.stack) - 1 + _compute_depth(value) > MAX_NESTING:
            raise self.build_error(event, *TOO_DEEP)
        self.add_value(value, event)

    def add_value(self, value: Any, event: Any) -> None:
        collection = self.stack[-1]
        if collection.content is self.documents and self.documents:
            if value is not None:
                fix = "Remove the `---` above. To put several analyses in one file, use `analyses`."
                raise self.build_error(event, "a second YAML document starts here", fix)
        elif type(collection.content) is list:
            collection.content.append(value)
        elif collection.key is None:
            if type(event) is not yaml.ScalarEvent:
                fix = "If this is a label, put it in quotes."
                raise self.build_error(event, "a key must be a name or a label", fix)
            collection.key = event
        else:
            self.add_pair(collection, value, event)
            collection.key = None

    def add_pair(self, collection: _OpenCollection, value: Any, event: Any) -> None:
        key = normalize("NFC", collection.key.value)
        if value is None and collection.start.flow_style and getattr(event, "value", None) == "":
            # What follows a comma in an unquoted password is read as a key.
            excerpt = self.source_map.locate_node(collection.key).text or ""
            is_masked = excerpt.startswith("•", collection.key.start_mark.column)
            raise self.build_error(
                collection.key, *explain_missing_value("•••" if is_masked else key)
            )
        if key == "<<" and not collection.key.style:
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    fix = "Give it the alias of some keys: `<<: *name`."
                    raise self.build_error(event, "`<<` can only merge keys with values", fix)
                collection.merged.update(
                    {k: v for k, v in other.items() if k not in collection.merged}
                )
        elif key in collection.content:
            fix = "Keep one of the two, or rename one."
            self.record_error(
                self.build_error(collection.key, f"the key {quote_text(key)} is repeated", fix)
            )
        else:
            collection.content[key] = value

    def record_error(self, error: SpecError) -> None:
        """Record an error after which parsing can continue."""
        self.diagnostics.add(error)
        if len(self.diagnostics.diagnostics) > MAX_DIAGNOSTICS:
            self.diagnostics.raise_if_any()

    def build_tag_error(self, event: Any) -> SpecError:
        fix = "Remove it. If this is text that starts with `!`, put it in quotes."
        return self.build_error(event, "a spec cannot have YAML tags", fix)

    def build_error(self, event: Any, cause: str, fix: str) -> SpecError:
        return SpecError(Diagnostic(cause, fix, self.source_map.locate_node(event)))


def _compute_depth(content: Any) -> int:
    if not isinstance(content, dict | list):
        return 0
    children = content.values() if isinstance(content, dict) else content
    return 1 + max(map(_compute_depth, children), default=0)
