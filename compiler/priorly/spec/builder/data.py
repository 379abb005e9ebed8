"""Construction of a DataSpec: the source, its options and the likelihood's fields."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from priorly.errors import SourceLocation, quote_text
from priorly.family.domains import Domain
from priorly.family.registry import Registry
from priorly.spec.builder.reader import BuildContext, convert_present, require_unique, to_text_tuple
from priorly.spec.model import Condition, DataSpec, FieldSpec, LikelihoodSpec
from priorly.spec.scalars import describe_value, to_cell, to_flag, to_label, to_number, to_text
from priorly.spec.schema.data import DATA_OPTIONS
from priorly.spec.suggestions import FixSuggester, find_intended_name

_TEXT_OPTIONS = ("file", "sheet", "encoding", "decimal", "table", "query", "segments", "over")
_FLAG_OPTIONS = ("ignore_case", "header", "summary_rows")
_CONTAINER_TYPES = frozenset({list, dict})


def get_field_domains(likelihood: LikelihoodSpec, registry: Registry) -> dict[str, Domain]:
    family = registry.select_family(likelihood.family, likelihood.known)
    return {name: domain for form in family.forms for name, domain in form.fields.items()}


def build_data(
    context: BuildContext,
    levels: list[tuple[dict[str, Any], SourceLocation]],
    likelihood: LikelihoodSpec,
    shared: frozenset[str],
    has_frame: bool,
) -> DataSpec:
    """Merge `levels` key by key, dropping the fields in `shared` that `likelihood` lacks."""
    domains = get_field_domains(likelihood, context.registry)
    innermost, location = levels[-1]
    raw, locations = {}, {}
    for level, level_location in levels:
        is_inherited = level_location.path == ("data",) and bool(shared)
        for key, value in level.items():
            if not (is_inherited and key in shared and key not in domains):
                raw[key], locations[key] = value, level_location[key]
    if shared and location.path != ("data",):
        raw = {key: value for key, value in raw.items() if innermost.get(key, True) is not None}
        locations = {key: locations[key] for key in raw}
    has_source = has_frame or "file" in raw or "database" in raw
    fields = _FieldBuilder(context, likelihood.family, domains, has_source)
    return DataSpec(
        location,
        locations,
        fields.build_fields(raw, locations, (*DATA_OPTIONS, "groups")),
        context.build_entries(
            fields.build_group,
            _get_raw_groups(raw, locations, has_source),
            locations.get("groups", location),
        ),
        **_build_options(raw, locations),
    )


def _get_raw_groups(
    raw: dict[str, Any], locations: Mapping[str, SourceLocation], has_source: bool
) -> Any:
    if "groups" in raw and has_source:
        cause = "`groups` is for data written in the spec, and these come from elsewhere"
        raise locations["groups"].key.build_error(cause, "Name the column of the groups with `by`.")
    return {label: {} if group is None else group for label, group in raw.get("groups", {}).items()}


def _build_options(raw: dict[str, Any], locations: Mapping[str, SourceLocation]) -> dict[str, Any]:
    options = convert_present(to_text, raw, *_TEXT_OPTIONS)
    options |= convert_present(to_flag, raw, *_FLAG_OPTIONS)
    if isinstance(raw.get("database"), dict):
        options["database_env"] = to_text(raw["database"]["env"])
    elif "database" in raw:
        options["database"] = to_text(raw["database"])
    if not options.get("file", "").isprintable() and any(c < " " for c in options["file"]):
        fix = "Between double quotes `\\` starts an escape. Use single quotes, or write `/`."
        raise locations["file"].build_error("this file name has a control character in it", fix)
    for key in ("by", "order"):
        if key in raw:
            options[key] = to_text_tuple(raw[key])
            require_unique(options[key], locations[key])
    if "missing" in raw:
        options["missing"] = "skip" if raw["missing"] == "skip" else "zero"
    if "success" in raw:
        options["success"] = _build_condition(raw["success"], locations["success"])
    if "where" in raw:
        location = locations["where"]
        options["where"] = {
            name: _build_condition(condition, location[name])
            for name, condition in raw["where"].items()
        }
    return options


def _build_condition(raw: Any, location: SourceLocation) -> Condition:
    if not isinstance(raw, dict):
        return Condition(location, values=to_text_tuple(raw))
    if "not" in raw:
        if len(raw) > 1:
            fix = "Write `{not: CONDITION}` alone, or bounds alone."
            raise location["not"].key.build_error("`not` cannot be combined with bounds", fix)
        operand = _build_condition(raw["not"], location["not"])
        return replace(operand, negated=not operand.negated)
    numbers = {key: to_number(bound) for key, bound in raw.items()}
    bounds = {key: to_text(raw[key]) if n is None else n for key, n in numbers.items()}
    return Condition(location, bounds=bounds)


@dataclass
class _FieldBuilder:
    context: BuildContext
    likelihood: str
    domains: Mapping[str, Domain]
    has_source: bool

    def build_group(self, raw: Any, location: SourceLocation) -> DataSpec:
        if not isinstance(raw, dict):
            label = quote_text(location.path[-1])
            cause = f"the group {label} must have fields, not be {describe_value(raw)}"
            fields = ", ".join(f"`{name}`" for name in self.domains)
            raise location.build_error(
                cause, f"Indent its fields under its name. They are {fields}."
            )
        locations = {key: location[key] for key in raw}
        return DataSpec(location, locations, self.build_fields(raw, locations, ()))

    def build_fields(
        self, raw: dict[str, Any], locations: Mapping[str, SourceLocation], options: tuple[str, ...]
    ) -> dict[str, FieldSpec]:
        fields = {}
        for key, value in raw.items():
            location = locations[key]
            if key in self.domains:
                converted = self.convert_value(value, location, self.domains[key])
                fields[key] = FieldSpec(converted, location)
            elif key not in options:
                cause, fix = self.explain_unknown_key(key, value, options)
                self.context.record_error(location, location.key.build_error(cause, fix))
        return fields

    def explain_unknown_key(
        self, key: str, value: Any, options: tuple[str, ...]
    ) -> tuple[str, str]:
        if key in DATA_OPTIONS:
            fix = "Move it up, beside `groups`, where it applies to every group."
            if key in ("file", "database", "table", "query"):
                fix = (
                    "Read one source, and name the column of the groups with `by`. "
                    "Or give each source an entry under `analyses`."
                )
            return f"`{key}` cannot stand inside a group", fix
        fix = "Its fields are " + ", ".join(f"`{name}`" for name in self.domains) + "."
        if options and isinstance(value, dict) and not self.domains.keys().isdisjoint(value):
            fix = "If this is a group, put it under `groups`."
        elif key == "variance" and "sd" in self.domains:
            # Under `likelihood`, a sample variance would be taken as known.
            fix = "Give its square root as `sd`."
        elif intended := find_intended_name(key, [*self.domains, *options]):
            fix = f"Did you mean `{intended}`?"
        elif section_hint := FixSuggester(self.context.registry).suggest_section(key, "data"):
            fix = f"{fix} {section_hint}"
        return f"{quote_text(key)} is not a data field of the `{self.likelihood}` likelihood", fix

    def convert_value(self, raw: Any, location: SourceLocation, domain: Domain) -> Any:
        convert = to_label if self.has_source or domain.kind == "label" else to_cell
        if self.has_source and raw is None:
            raise location.build_error(
                f"`{location.path[-1]}` must name a column", "Write the column's name."
            )
        if isinstance(raw, dict):
            return {label: _convert_cells(raw[label], location[label], convert) for label in raw}
        return _convert_cells(raw, location, convert)


def _convert_cells(raw: Any, location: SourceLocation, convert: Callable[[Any], Any]) -> Any:
    if type(raw) not in _CONTAINER_TYPES:
        return convert(raw)
    if isinstance(raw, list) and _CONTAINER_TYPES.isdisjoint(map(type, raw)):
        return list(map(convert, raw))
    if isinstance(raw, list):
        index = next(i for i, cell in enumerate(raw) if type(cell) in _CONTAINER_TYPES)
        raw, location = raw[index], location[index]
    cause = f"a cell must be one value, not {describe_value(raw)}"
    raise location.build_error(cause, "Write a column as one flat list, such as `[3, 0, 5]`.")
