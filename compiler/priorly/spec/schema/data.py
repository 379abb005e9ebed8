"""The schema of `data`. Which fields go together, and what their cells hold, is checked later."""

from collections import defaultdict

from priorly.family.registry import Registry
from priorly.spec.schema.primitives import (
    TEXT,
    Schema,
    add_description,
    build_enum,
    build_flag,
    build_item_or_list,
    build_map,
    build_object,
    build_object_or,
    build_ref,
)

_COLUMN = TEXT | {"x-must": "the name of one column"}
_GROUPS_FIX = (
    "Write `{a: {…}, b: {…}}`. To take the groups from a file's column, write `by: COLUMN`."
)
_URL_VARIABLE = add_description("The variable that holds the URL.", TEXT)
_DATABASE = build_object_or(build_object("`database`", {"env": _URL_VARIABLE}, ["env"]), TEXT)
DATA_OPTIONS: dict[str, Schema] = {
    "file": add_description("A CSV, TSV, JSON Lines, Parquet or workbook file.", TEXT),
    "sheet": add_description("The workbook's sheet.", TEXT),
    "encoding": add_description("The file's encoding, such as `cp1252`.", TEXT),
    "decimal": add_description(
        "The decimal mark.", build_enum(".", ",") | {"x-fix": 'Write `decimal: ","`.'}
    ),
    "header": add_description(
        "`false` if no row names the columns, which are then 1, 2, ….", build_flag()
    ),
    "summary_rows": add_description(
        "`false` if no row is a total or a summary of the others.", build_flag()
    ),
    "database": add_description("A database file, or `{env: NAME}` for a server's URL.", _DATABASE),
    "table": add_description("The database's table.", TEXT),
    "query": add_description("SQL, run on a read-only connection.", TEXT),
    "by": add_description("The columns that make the groups.", build_item_or_list(_COLUMN)),
    "where": add_description(
        "The rows to use.",
        build_map(
            build_ref("condition"), "conditions by column", "Write `{device: ios, age: {min: 18}}`."
        ),
    ),
    "success": build_ref("condition"),
    "missing": add_description("What a blank cell means.", build_enum("skip", 0, "0")),
    "ignore_case": add_description(
        "Whether labels that differ only in case are one group.", build_flag()
    ),
    "segments": add_description("Repeats the analysis within each value of this column.", _COLUMN),
    "over": add_description(
        "Repeats the analysis on the rows up to each value of this column.", _COLUMN
    ),
    "order": add_description("The steps of `over`, first to last.", build_item_or_list(TEXT)),
}


def build_data_definitions(registry: Registry) -> dict[str, Schema]:
    families_by_field = defaultdict(list)
    for name, variants in registry.families.items():
        for field in {field: 0 for v in variants for form in v.forms for field in form.fields}:
            families_by_field[field].append(name)
    fields = {
        field: {"description": f"Data for {', '.join(families_by_field[field])}."}
        for field in families_by_field
    }
    groups = build_map(build_ref("data"), "data by group", _GROUPS_FIX, min_count=1)
    keys = fields | DATA_OPTIONS | {"groups": groups | {"x-bulk": True}}
    bound = TEXT | {"x-must": "a number or a date"}
    operators = dict.fromkeys(("min", "max", "above", "below"), bound) | {
        "not": build_ref("condition")
    }
    bounds = build_object("a condition", operators)
    return {
        "data": {
            "description": "The observations, or where to find them.",
            "type": "object",
            "properties": keys,
            "x-must": "fields with their values",
            "x-fix": "Write `{values: [1, 0, 1]}`, or `{file: data.csv, values: COLUMN}`.",
        },
        "condition": {
            "description": "A value, a list of values, bounds, or `{not: CONDITION}`.",
            "if": {"type": "object"},
            "then": bounds | {"minProperties": 1, "x-must": "a value, a list or bounds"},
            "else": build_item_or_list(TEXT | {"x-must": "a value, a list or bounds"}),
        },
    }
