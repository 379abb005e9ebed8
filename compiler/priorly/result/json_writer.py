"""Serialize a result as strict JSON: null for NaN, "inf" for infinity, integers without ".0".

Groups are written in batches. A batch's tree becomes a list of fragments, each a string common to
all groups or a column of strings, so the tree is traversed once per batch, not per group.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from json.encoder import encode_basestring
from typing import Any

import msgspec
import numpy as np

from priorly.numerics.arrays import Array
from priorly.result.lazy_columns import (
    IntervalColumn,
    Masked,
    Partitioned,
    PerGroup,
    SingleRow,
    get_bulk_view,
    iterate_batches,
)

_MAX_INDENTED_GROUPS = 1000
"""With more groups than this, each takes one line."""

type Fragments = list[str | list[str]]


def to_json_value(tree: Any) -> Any:
    """Convert any part of a result to the dicts, lists, numbers and strings of its JSON."""
    return json.loads("".join(_stream_node(tree, "")))


def encode_json_chunks(tree: Any, indented: bool = True) -> Iterator[bytes]:
    for text in _stream_node(tree, "\n" if indented else ""):
        # Only a lone surrogate has no UTF-8, and its Python escape is its JSON escape.
        yield text.encode(errors="backslashreplace")
    yield b"\n"


def format_numbers(column: Array, null: str, infinity: str) -> list[str]:
    """Return the shortest round-trip text of each number. `infinity` has `{}` for the sign."""
    numbers = np.array(column, dtype=float)
    numbers[numbers == 0] = 0  # No minus zero.
    text = msgspec.json.encode(numbers.tolist()).decode()
    texts = f"{text[1:-1]},".replace(".0,", ",").replace("null", null).split(",")[:-1]
    for index in np.flatnonzero(np.isinf(numbers)).tolist():
        texts[index] = infinity.format("-" if numbers[index] < 0 else "")
    return texts[: len(numbers)]


def _increase_indent(indent: str) -> str:
    """`indent` is a newline and its indentation, or empty for single-line output."""
    return indent and f"{indent}  "


def _stream_node(node: Any, indent: str) -> Iterator[str]:
    child_indent = _increase_indent(indent)
    if isinstance(node, PerGroup):
        yield from _stream_groups(node, indent)
    elif isinstance(node, SingleRow):
        yield from _join_rows(_encode_node(node.tree, 1, indent), 1)
    elif isinstance(node, Mapping):
        node = get_bulk_view(node)
        for index, key in enumerate(node):
            yield f"{',' if index else '{'}{child_indent}{_format_key(key, indent)}"
            yield from _stream_node(node[key], child_indent)
        yield f"{indent}}}" if node else "{}"
    elif isinstance(node, np.ndarray) and node.ndim == 1:
        yield f"[{_get_separator(indent).join(_format_column(node))}]"
    elif isinstance(node, list | tuple) or (isinstance(node, np.ndarray) and node.ndim):
        yield "["
        for index, item in enumerate(node):
            yield _get_separator(indent) if index else ""
            yield from _stream_node(item, indent)
        yield "]"
    else:
        yield _format_scalar(node)


def _stream_groups(node: PerGroup, indent: str) -> Iterator[str]:
    child_indent = _increase_indent(indent)
    group_indent = child_indent if len(node.labels) <= _MAX_INDENTED_GROUPS else ""
    separator = "{"
    for span, tree in iterate_batches(node):
        labels = list(map(encode_basestring, node.labels[span]))
        colon = ": " if group_indent else ":"
        fragments = [child_indent, labels, colon, *_encode_node(tree, len(labels), group_indent)]
        yield separator
        yield ",".join(_join_rows(fragments, len(labels)))
        separator = ","
    yield f"{indent}}}" if len(node.labels) else "{}"


def _format_key(key: object, indent: str) -> str:
    text = encode_basestring(key if isinstance(key, str) else _format_scalar(key))
    return f"{text}: " if indent else f"{text}:"


def _get_separator(indent: str) -> str:
    return ", " if indent else ","


def _format_scalar(value: Any) -> str:
    if isinstance(value, np.generic | np.ndarray):
        value = value.item()
    if isinstance(value, str):
        return encode_basestring(value)
    if isinstance(value, float):
        return _format_column(np.array([value]))[0]
    return json.dumps(value)


def _format_column(column: Array) -> list[str]:
    if column.dtype.kind in "fiu":
        return format_numbers(column, "null", '"{}inf"')
    if column.dtype.kind == "b":
        return list(map(("false", "true").__getitem__, column.tolist()))
    values = column.tolist()
    is_text = set(map(type, values)) == {str}
    return list(map(encode_basestring if is_text else _format_scalar, values))


def _join_rows(fragments: Fragments, n: int) -> Iterator[str]:
    """Concatenate `fragments` into the text of each of `n` groups."""
    columns: list[Iterable[str]] = []
    shared = ""
    for fragment in fragments:
        if isinstance(fragment, str):
            shared += fragment
        else:
            columns += [repeat(shared, n), fragment]
            shared = ""
    return map("".join, zip(*columns, repeat(shared, n), strict=True))


def _encode_node(node: Any, n: int, indent: str) -> Fragments:
    if isinstance(node, Mapping):
        return _encode_mapping(node, n, indent)
    if isinstance(node, list | tuple):
        items = [_encode_node(item, n, indent) for item in node]
        return ["[", *_join_fragments(items, _get_separator(indent)), "]"]
    if isinstance(node, Partitioned):
        return _encode_partitions(node.parts, n, indent)
    if isinstance(node, IntervalColumn):
        return _encode_intervals(node.bounds, n, indent)
    if not isinstance(node, np.ndarray) or not node.ndim:
        return [_format_scalar(node)]
    if node.ndim > 1:
        if len(node) < node.shape[1]:  # Long lists for few groups: a grid's weights.
            texts = ["".join(_stream_node(row, indent)) for row in node]
            return [texts[0] if len(texts) == 1 else texts]
        return _encode_node(list(node.swapaxes(0, 1)), n, indent)
    if len(node) == 1 or (node[0] == node[-1] and (node == node[0]).all()):
        return [_format_column(node[:1])[0]]
    return [_format_column(node)]


def _join_fragments(items: Sequence[Fragments], separator: str) -> Fragments:
    return [fragment for item in items for fragment in (separator, *item)][1:]


def _encode_mapping(node: Mapping[str, Any], n: int, indent: str) -> Fragments:
    child_indent = _increase_indent(indent)
    entries: list[Fragments] = []
    ragged = False
    for key, value in node.items():
        present: Array = np.array(True)
        if isinstance(value, Masked):
            present, value = np.broadcast_to(value.present, n), value.tree
        if not present.any():
            continue
        entry = [child_indent, _format_key(key, indent), *_encode_node(value, n, child_indent)]
        if not present.all():
            entry = [np.where(present, np.fromiter(_join_rows(entry, n), object, n), "").tolist()]
            ragged = True
        entries.append(entry)
    if not entries:
        return ["{}"]
    if not ragged:
        return ["{", *_join_fragments(entries, ","), indent, "}"]
    rows = zip(*(_join_rows(entry, n) for entry in entries), strict=True)
    return ["{", [",".join(filter(None, row)) for row in rows], indent, "}"]


def _encode_partitions(parts: Sequence[tuple[Array, Any]], n: int, indent: str) -> Fragments:
    texts = np.full(n, "null", dtype=object)
    for index, tree in parts:
        if count := len(index):
            fragments = _encode_node(tree, count, indent)
            if count == n and (np.diff(index) > 0).all():
                return fragments
            texts[index] = np.fromiter(_join_rows(fragments, count), object, count)
    return [texts.tolist()]


def _encode_intervals(bounds: Array, n: int, indent: str) -> Fragments:
    bounds = np.broadcast_to(bounds, (n, *bounds.shape[1:]))
    counts = (~np.isnan(bounds).all(axis=2)).sum(axis=1)
    parts = [(np.flatnonzero(counts == count), count) for count in set(counts.tolist()) - {0}]
    return _encode_partitions([(index, bounds[index, :count]) for index, count in parts], n, indent)
