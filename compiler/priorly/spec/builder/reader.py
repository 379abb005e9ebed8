"""State and converters shared by the spec builders."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from priorly.errors import (
    DiagnosticCollector,
    KeyPath,
    SourceLocation,
    SpecError,
    quote_text,
    sort_by_position,
)
from priorly.family.domains import Domain
from priorly.family.registry import Registry
from priorly.spec import scalars
from priorly.spec.document import MAX_DIAGNOSTICS


class BuildContext:
    """The diagnostics collected so far, and the paths that they make invalid."""

    def __init__(self, registry: Registry):
        self.registry = registry
        self.diagnostics = DiagnosticCollector()
        self.grid_value_count = 0
        self._invalid_paths: set[KeyPath] = set()

    def record_error(self, location: SourceLocation, error: SpecError) -> None:
        """Record `error`, and mark `location` and its ancestors as invalid."""
        self.diagnostics.add(error)
        self._invalid_paths.update(location.path[:end] for end in range(len(location.path) + 1))
        if len(self.diagnostics.diagnostics) > MAX_DIAGNOSTICS:
            raise SpecError(*sort_by_position(self.diagnostics.diagnostics))

    def is_valid(self, location: SourceLocation) -> bool:
        return location.path not in self._invalid_paths

    def build_part[T](
        self, build: Callable[[Any, SourceLocation], T], raw: Any, location: SourceLocation
    ) -> T | None:
        """Return `build(raw, location)`, or None if the part is absent or invalid."""
        if raw is None or location.path in self._invalid_paths:
            return None
        try:
            built = build(raw, location)
            if location.path not in self._invalid_paths:
                return built
        except SpecError as error:
            self.record_error(location, error)
        return None

    def build_entries[T](
        self, build: Callable[[Any, SourceLocation], T], raw: Any, location: SourceLocation
    ) -> dict[str, T]:
        """Apply `build_part` to each entry of `raw`, so that one error does not hide another."""
        entries = raw.items() if isinstance(raw, dict) else ()
        built = {name: self.build_part(build, value, location[name]) for name, value in entries}
        return {name: value for name, value in built.items() if value is not None}


def convert_to_domain(raw: Any, location: SourceLocation, domain: Domain) -> Any:
    """Convert a schema-validated value to the Python type of `domain`."""
    if isinstance(raw, dict):
        return {
            name: convert_to_domain(value, location[name], domain) for name, value in raw.items()
        }
    if domain.kind == "interval":
        low, high = (scalars.parse_number(bound, location[i]) for i, bound in enumerate(raw))
        if low >= high:
            raise location.build_error(
                "these two ends leave nothing between them", "Put the lower first."
            )
        return low, high
    if isinstance(raw, list):
        values = [
            convert_to_domain(v, location[i], replace(domain, shape="one"))
            for i, v in enumerate(raw)
        ]
        if domain.kind == "label":
            require_unique(values, location)
        return values
    match domain.kind:
        case "label":
            return scalars.to_text(raw)
        case "flag":
            return scalars.to_flag(raw)
        case "expression":
            return scalars.read_expression(raw, location)
    return scalars.parse_number(raw, location)


def parse_numbers(raw: dict[str, Any], location: SourceLocation) -> dict[str, float]:
    return {name: scalars.parse_number(value, location[name]) for name, value in raw.items()}


def to_text_tuple(raw: Any) -> tuple[str, ...]:
    """Convert one value, or a list of values, to a tuple of strings."""
    return tuple(map(scalars.to_text, raw if isinstance(raw, list) else [raw]))


def convert_present[T](
    convert: Callable[[Any], T], raw: dict[str, Any], *keys: str
) -> dict[str, Any]:
    """Return `{key: convert(raw[key])}` for those of `keys` that are in `raw`."""
    return {key: convert(raw[key]) for key in keys if key in raw}


def require_unique(values: list[str] | tuple[str, ...], location: SourceLocation) -> None:
    visited = set()
    for index, value in enumerate(values):
        if value in visited:
            raise location[index].build_error(f"{quote_text(value)} is listed twice", "Remove one.")
        visited.add(value)
