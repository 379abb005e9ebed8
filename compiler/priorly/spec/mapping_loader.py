"""Loading of a spec from a Python mapping, which may hold NumPy and dataframe values."""

import sys
from collections.abc import KeysView, Mapping, Sequence, ValuesView
from datetime import date
from fractions import Fraction
from functools import cache
from numbers import Number
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from priorly.errors import UNKNOWN_LOCATION, KeyPath, SourceLocation, quote_text
from priorly.spec.document import MAX_NESTING, MAX_REPEATED, TOO_DEEP, TOO_REPEATED, Document
from priorly.spec.scalars import to_text

_PRIMITIVE_TYPES = frozenset({str, int, float, bool, type(None)})


def read_mapping(mapping: Mapping[str, Any]) -> Document:
    provided = {key: value for key, value in mapping.items() if value is not None}
    content = _Copier().copy_value(provided, ())
    return Document(content, UNKNOWN_LOCATION, Path(), None, cache(lambda: to_yaml(content)))


class _Copier:
    """Deep-copies to built-in types, so that the caller's later changes do not affect the spec."""

    def __init__(self) -> None:
        self.visited: dict[int, Any] = {}
        self.repeat_count = 0

    def copy_value(self, value: Any, path: KeyPath) -> Any:
        if isinstance(value, Mapping):
            self.visit_container(value, path)
            copied = {}
            for key, item in value.items():
                name = key if type(key) is str else self.format_key(key, path)
                copied[name] = item if _is_primitive(item) else self.copy_value(item, (*path, name))
            if len(copied) < len(value):
                raise _build_location(path).build_error(
                    "two keys here read as the same text", "Rename one."
                )
            return copied
        is_text = isinstance(value, str | bytes)
        if isinstance(value, Sequence | KeysView | ValuesView) and not is_text:
            self.visit_container(value, path)
            if all(map(_is_primitive, value)):
                return list(value)
            return [self.copy_value(item, (*path, index)) for index, item in enumerate(value)]
        if hasattr(value, "__array__") and not hasattr(value, "columns") and np.ndim(value) > 0:
            return self.copy_value(np.asanyarray(value).tolist(), path)
        return _convert_scalar(value, path)

    def format_key(self, key: Any, path: KeyPath) -> str:
        parts = key if isinstance(key, tuple) else (key,)
        return "/".join(to_text(_convert_scalar(part, path)) for part in parts)

    def visit_container(self, container: Any, path: KeyPath) -> None:
        """Record `container`, and enforce the limits on nesting and repetition."""
        if len(path) >= MAX_NESTING:
            raise _build_location(path[:2]).build_error(
                TOO_DEEP[0], "Look for a part that contains itself."
            )
        self.repeat_count += id(container) in self.visited
        self.visited[id(container)] = container
        if self.repeat_count > MAX_REPEATED:
            raise _build_location(path[:2]).build_error(*TOO_REPEATED)


def _is_primitive(value: Any) -> bool:
    if type(value) is int:
        return abs(value) <= sys.float_info.max
    return type(value) in _PRIMITIVE_TYPES


def _convert_scalar(value: Any, path: KeyPath) -> Any:
    # pandas' missing values, without importing it.
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, np.datetime64 | date):
        return str(value)
    if isinstance(value, np.generic | np.ndarray):
        value = value.item()
    if _is_primitive(value):
        return value
    if isinstance(value, int | Fraction) and not _is_primitive(int(value)):
        raise _build_location(path).build_error(
            "this number is too large", "Keep numbers below 1e308."
        )
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, PathLike):
        return str(fspath(value))
    if isinstance(value, Number) and hasattr(value, "__float__"):
        return float(value)
    fix = "Use numbers, text, lists, arrays and dicts, in the shape of a YAML spec."
    if hasattr(value, "columns"):
        fix = "Pass it as `priorly.run(spec, data=frame)`, and name its columns under `data`."
    raise _build_location(path).build_error(
        f"a spec cannot hold a {quote_text(type(value).__name__)}", fix
    )


def _build_location(path: KeyPath) -> SourceLocation:
    return SourceLocation(UNKNOWN_LOCATION.locate, path)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        flat = _PRIMITIVE_TYPES.issuperset(map(type, data))
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=flat)

    def represent_none(self, data: None) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:null", "~")

    def represent_float(self, data: float) -> yaml.ScalarNode:
        return super().represent_float(data) if data == data else self.represent_none(None)


_Dumper.add_representer(type(None), _Dumper.represent_none)
_Dumper.add_representer(list, _Dumper.represent_list)
_Dumper.add_representer(float, _Dumper.represent_float)


def to_yaml(content: Any) -> str:
    """Serialize `content` as YAML that loads as the same spec."""
    return yaml.dump(content, None, _Dumper, sort_keys=False, allow_unicode=True, width=96)
