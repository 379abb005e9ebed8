"""Validation of a document against the schema, with a cause and a fix for each error."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from jsonschema import Draft7Validator, ValidationError, validators

from priorly.errors import SourceLocation, SpecError, quote_text, suggest_choices
from priorly.family.registry import Registry
from priorly.spec.scalars import describe_value, suggest_number_fix, to_flag, to_number, to_text
from priorly.spec.schema import build_schema
from priorly.spec.schema.primitives import Schema
from priorly.spec.suggestions import FixSuggester, find_intended_name

type Errors = Iterator[ValidationError]


def iterate_schema_errors(
    content: Any, root: SourceLocation, registry: Registry
) -> Iterator[tuple[SourceLocation, SpecError]]:
    """Yield each error with the location that it invalidates. An exceeded limit is raised."""
    for error in _build_validator(registry).iter_errors(content):
        location = SourceLocation(root.locate, tuple(error.absolute_path))
        for spec_error in _translate_error(error, location, registry):
            if error.validator == "maxProperties":
                raise spec_error
            yield location, spec_error


@lru_cache(maxsize=8)
def _build_validator(registry: Registry) -> Any:
    """Return a draft 7 validator that asserts formats. The other overrides are optimizations."""
    root_schema = build_schema(registry)
    standard = Draft7Validator.VALIDATORS

    def validate_ref(validator: Any, name: str, instance: Any, _: Schema) -> Errors:
        yield from validator.descend(instance, root_schema["definitions"][name.rpartition("/")[2]])

    def validate_matching_family(
        validator: Any, cases: list[Schema], instance: Any, _: Schema
    ) -> Errors:
        for case in cases:
            if case["if"]["properties"]["family"]["const"] == instance.get("family"):
                yield from validator.descend(instance, case["then"])

    def validate_if(validator: Any, test: Schema, instance: Any, schema: Schema) -> Errors:
        """Outside `allOf`, every condition tests only a type and optionally a required key."""
        holds = validator.is_type(instance, test["type"])
        holds = holds and all(key in instance for key in test.get("required", ()))
        yield from validator.descend(instance, schema["then" if holds else "else"])

    def skip_bulk(keyword: str) -> Any:
        """Skip `keyword` for `x-bulk` schemas, whose many cells or groups the builder validates."""
        return lambda validator, value, instance, schema: (
            () if "x-bulk" in schema else standard[keyword](validator, value, instance, schema)
        )

    overrides = {
        "format": _validate_format,
        "$ref": validate_ref,
        "allOf": validate_matching_family,
        "if": validate_if,
    }
    overrides |= {keyword: skip_bulk(keyword) for keyword in ("items", "additionalProperties")}
    return validators.extend(Draft7Validator, overrides)(root_schema)


def _validate_format(validator: Any, name: str, instance: Any, schema: Schema) -> Errors:
    value = to_flag(instance) if name == "flag" else to_number(instance)
    if value is None or (name == "finite" and math.isinf(value)):
        yield ValidationError(name)
    elif name != "flag" and isinstance(instance, str):
        for _ in islice(validator.descend(value, schema), 1):
            yield ValidationError(name)


def _translate_error(
    error: Any, location: SourceLocation, registry: Registry
) -> Iterator[SpecError]:
    schema, value, suggester = error.schema, error.instance, FixSuggester(registry)
    if error.validator == "additionalProperties":
        for key in _find_unknown_keys(value, schema):
            fix = suggester.suggest_for_key(key, value[key], location, schema["properties"])
            yield location[key].key.build_error(
                f"{quote_text(key)} is not a key of {schema['x-noun']}", fix
            )
    elif error.validator == "required":
        yield from _diagnose_missing_keys(value, schema, location, suggester)
    elif error.validator == "maxProperties":
        limit = schema["maxProperties"]
        cause = f"{describe_location(location)} has more than the limit of {limit:,} entries"
        yield location.key.build_error(cause, "Split the spec into several.")
    elif "x-family" in schema:
        yield _diagnose_unknown_family(value, schema, location, suggester)
    else:
        requirement = schema.get("x-must", "keys with values")
        yield location.build_error(
            f"{describe_location(location)} must be {requirement}, not {describe_value(value)}",
            _suggest_fix(value, schema, location),
        )


def describe_location(location: SourceLocation) -> str:
    """Name the part of the spec at `location`, as the subject of a message."""
    if not location.path:
        return "a spec"
    last = location.path[-1]
    return quote_text(last) if isinstance(last, str) else f"each of {quote_text(location.path[-2])}"


def _find_unknown_keys(value: dict[str, Any], schema: Schema) -> Iterator[str]:
    is_closed = schema.get("additionalProperties") is False
    return (key for key in value if is_closed and key not in schema["properties"])


def _diagnose_missing_keys(
    value: dict[str, Any], schema: Schema, location: SourceLocation, suggester: FixSuggester
) -> Iterator[SpecError]:
    intended = {
        find_intended_name(key, schema["properties"]) for key in _find_unknown_keys(value, schema)
    }
    for key in schema["required"]:
        if key not in value and key not in intended:
            fix = f"Add `{key}`. {schema['properties'][key].get('description', '')}".strip()
            if key == "family":
                fix = suggester.suggest_for_missing_family(value, schema["properties"][key])
            yield location.build_error(f"{schema['x-noun']} needs `{key}`", fix)


def _diagnose_unknown_family(
    value: Any, schema: Schema, location: SourceLocation, suggester: FixSuggester
) -> SpecError:
    kind = schema["x-family"]
    if value is None or isinstance(value, list | dict):
        cause = f"{describe_location(location)} must name a {kind}, not be {describe_value(value)}"
        return location.build_error(
            cause, "Write a name, or `{family: NAME, …}`. See `priorly families`."
        )
    name = to_text(value)
    if location.path[-2:-1] == ("sensitivity",) and to_number(value) is not None:
        fix = "Name each whole prior, as in `sceptic: {family: beta, alpha: 2, beta: 8}`."
        return location.build_error(
            f"{describe_location(location)} must be a prior, not a number", fix
        )
    return location.build_error(
        f"there is no {kind} {quote_text(name)}", suggester.suggest_for_family(name, schema)
    )


def _suggest_fix(value: Any, schema: Schema, location: SourceLocation) -> str:
    number = to_number(value)
    if schema.get("format") == "flag":
        return "Write `true` or `false`."
    if "format" in schema and number is not None:
        below_one = schema.get("exclusiveMaximum", schema.get("maximum")) == 1
        if below_one and 1 < number < 50 and location.path[-1] == "level":
            # A level below 50 is taken to be a significance level.
            return f"For intervals that hold {100 - number:g}%, write `{1 - number / 100:.12g}`."
        if below_one and 1 < number < 100:
            return f"For {number:g}%, write `{number / 100:.12g}`."
        return f"Make it {schema['x-must']}."
    if "format" in schema and (isinstance(value, str) or "x-fix" not in schema):
        return suggest_number_fix(value)
    if schema.get("type") == "object" and isinstance(value, list) and "x-fix" not in schema:
        return "Give each entry a name in place of its `-`, as in `name: value`."
    if "x-fix" in schema:
        return str(schema["x-fix"])
    if "enum" in schema:
        return suggest_choices(to_text(value), dict.fromkeys(map(str, schema["enum"])))
    if "properties" in schema:
        return "Its keys are " + ", ".join(f"`{key}`" for key in schema["properties"]) + "."
    if schema.get("type") == "object":
        return "Write `name: value`, each on a line of its own."
    return "Write one value, in quotes if it has brackets or a colon."
