"""Constructors for the fragments of the JSON Schema."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf, isfinite
from typing import Any

from priorly.family.domains import Domain
from priorly.spec.document import MAX_NAMED

type Schema = dict[str, Any]

FRACTION = Domain("above 0 and below 1", 0, 1)
BOUND = Domain("a number", -inf, inf, low_included=True, high_included=True)

# Editors parse `2024` and `true` as a number and a boolean, where priorly reads text.
TEXT: Schema = {"type": ["string", "number", "boolean"], "x-must": "text"}
EXPRESSION: Schema = TEXT | {
    "x-must": "an expression",
    "x-fix": "Write one such as `P(p > 0.5)`, in quotes if it starts with a bracket.",
}


def build_ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def add_description(description: str, schema: Schema) -> Schema:
    return {"description": description} | schema if description else schema


def build_number(domain: Domain) -> Schema:
    """Accept a number in `domain`. Strings allow arithmetic, which `format` validates."""
    bounds = ((domain.low, domain.low_included), (domain.high, domain.high_included))
    allows_infinity = any(included and not isfinite(bound) for bound, included in bounds)
    schema: Schema = {
        "type": ["number", "string"],
        "format": "number" if allows_infinity else "finite",
    }
    if isfinite(domain.low):
        schema["minimum" if domain.low_included else "exclusiveMinimum"] = domain.low
    if isfinite(domain.high):
        schema["maximum" if domain.high_included else "exclusiveMaximum"] = domain.high
    if domain.is_integer:
        schema["multipleOf"] = 1
    return schema | {"x-must": domain.description}


def build_flag() -> Schema:
    return {"type": ["boolean", "string"], "format": "flag", "x-must": "true or false"}


def build_enum(*options: Any) -> Schema:
    requirement = " or ".join(dict.fromkeys(f"`{option}`" for option in options))
    return {"enum": list(options), "x-must": requirement}


def build_object(noun: str, keys: Mapping[str, Schema], required: Sequence[str] = ()) -> Schema:
    """Accept a mapping with fixed `keys`. `noun` completes "`x` is not a key of …"."""
    schema = {"type": "object", "properties": dict(keys), "additionalProperties": False}
    return schema | {"x-noun": noun} | ({"required": list(required)} if required else {})


def build_map(item: Schema, requirement: str, fix: str | None = None, min_count: int = 0) -> Schema:
    """Accept a mapping with user-defined keys, whose values match `item`."""
    schema = {"type": "object", "additionalProperties": item, "x-must": requirement}
    optional = {"x-fix": fix, "minProperties": min_count}
    return schema | {key: value for key, value in optional.items() if value}


def limit_entries(schema: Schema) -> Schema:
    """Limit a mapping to `MAX_NAMED` entries, where each entry costs an evaluation."""
    return {"maxProperties": MAX_NAMED} | schema


def build_list(item: Schema, requirement: str, min_count: int = 0) -> Schema:
    schema = {"type": "array", "items": item, "minItems": min_count}
    return schema | {"x-must": requirement, "x-fix": "Write a list as `[a, b]`."}


def build_item_or_list(item: Schema, min_count: int = 1) -> Schema:
    list_schema = build_list(item, "one value, or a list of some", min_count)
    return {"if": {"type": "array"}, "then": list_schema, "else": item}


def build_object_or(object_schema: Schema, other_schema: Schema) -> Schema:
    """Validate a mapping against `object_schema`, and any other value against `other_schema`."""
    return {"if": {"type": "object"}, "then": object_schema, "else": other_schema}


def build_key_test(key: str) -> Schema:
    return {"type": "object", "required": [key]}


def build_domain_schema(domain: Domain) -> Schema:
    if domain.shape == "list":
        item = build_domain_schema(replace(domain, shape="one"))
        return build_list(item, "a list", min_count=1)
    if domain.shape != "one":
        item = build_domain_schema(
            replace(domain, shape="vector" if domain.shape == "matrix" else "one")
        )
        example = (
            "{a: 1, b: 2}" if domain.shape == "vector" else "{a: {a: 4, b: 1}, b: {a: 1, b: 9}}"
        )
        by_name = build_map(item, "given by name", f"Write it like `{example}`.", min_count=1)
        if not domain.shorthand:
            return by_name
        scalar = build_domain_schema(replace(domain, shape="one"))
        scalar |= {"x-fix": f"Write one number, or give them by name, like `{example}`."}
        return build_object_or(by_name, scalar)
    if domain.kind == "interval":
        bounds = build_list(build_number(BOUND), "two numbers, the lower first", min_count=2)
        return bounds | {"maxItems": 2, "x-fix": "Write it like `[0, inf]`."}
    others = {"label": TEXT, "flag": build_flag(), "expression": TEXT | {"x-must": "an expression"}}
    return others.get(domain.kind) or build_number(domain)
