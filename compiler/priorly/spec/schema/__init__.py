"""The JSON Schema of a spec, generated from the registry, for editors and validation."""

from priorly.family.domains import NONNEGATIVE, POSITIVE, POSITIVE_COUNT, REAL, Domain
from priorly.family.registry import Registry
from priorly.spec.schema.data import build_data_definitions
from priorly.spec.schema.families import build_likelihood_schema, build_prior_definitions
from priorly.spec.schema.primitives import (
    EXPRESSION,
    FRACTION,
    TEXT,
    Schema,
    add_description,
    build_domain_schema,
    build_enum,
    build_flag,
    build_item_or_list,
    build_key_test,
    build_list,
    build_map,
    build_number,
    build_object,
    build_object_or,
    build_ref,
    limit_entries,
)

_CHECK_NAMES = ("sample_ratio", "no_data", "dispersion", "prior_conflict")
_DIGITS = Domain("a whole number from 1 to 15", 1, 15, True, True, is_integer=True)
_TRUE_VALUE = Domain("a finite number", shape="matrix", shorthand=True)


def build_schema(registry: Registry) -> Schema:
    """Return a draft 7 JSON Schema. `x-must` and `x-fix` hold the text of error messages."""
    analyses = build_map(build_ref("analysis"), "analyses by name", min_count=1)
    top_level_keys = {
        "report": add_description("How the report is laid out.", _build_report_schema()),
        "analyses": add_description(
            "Several analyses in one report. Each inherits from this level.",
            limit_entries(analyses),
        ),
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        **build_object("a spec", _build_analysis_properties() | top_level_keys),
        "title": "priorly spec",
        "x-fix": "Write lines such as `likelihood: binomial`, with a space after each `:`.",
        "definitions": {
            "analysis": build_object("an analysis", _build_analysis_properties()),
            "likelihood": build_likelihood_schema(registry),
            **build_prior_definitions(registry),
            **build_data_definitions(registry),
            **_build_design_definitions(),
        },
    }


def _build_analysis_properties() -> dict[str, Schema]:
    questions = build_map(EXPRESSION, "questions by name", "Name each, as in `high: P(p > 0.5)`.")
    rules = build_map(EXPRESSION, "rules by verdict", "Write `go: P(p > 0.5) > 0.95`.")
    priors = build_map(
        build_ref("prior"), "priors by name", "Write `name: prior`, as in `flat: uniform`."
    )
    return {
        "title": add_description("The report's heading.", TEXT),
        "description": add_description("Markdown, shown in the report.", TEXT),
        "likelihood": build_ref("likelihood"),
        "prior": build_ref("prior"),
        "data": build_ref("data"),
        "level": add_description(
            "The probability inside each interval; 0.95 if left out.", build_number(FRACTION)
        ),
        "questions": add_description(
            "Numbers and quantities to work out.", limit_entries(questions)
        ),
        "compare": add_description("Ranks the groups.", _build_compare_schema()),
        "decision": add_description(
            "The verdict is the first rule that holds.", limit_entries(rules)
        ),
        "checks": add_description(
            "The checks whose failure is reported but blocks no verdict.", _build_checks_schema()
        ),
        "sensitivity": add_description(
            "Other priors, under which to repeat the analysis.", limit_entries(priors)
        ),
        "design": build_ref("design"),
    }


def _build_compare_schema() -> Schema:
    keys = {
        "baseline": add_description("The group that the others are measured against.", TEXT),
        "better": add_description(
            "Which way is better; `higher` if left out.", build_enum("higher", "lower")
        ),
        "of": add_description("The quantity to compare; `expected` if left out.", EXPRESSION),
        "split": add_description(
            "Each group's planned share of the data.", _build_weights_schema(NONNEGATIVE)
        ),
    }
    return build_object("`compare`", keys) | {
        "x-fix": "Write `compare: {}` or `compare: {baseline: a}`."
    }


def _build_checks_schema() -> Schema:
    keys = {
        name: add_description("`warn` lets the verdict stand.", build_enum("warn"))
        for name in _CHECK_NAMES
    }
    return build_object("`checks`", keys) | {"x-fix": "Write `checks: {sample_ratio: warn}`."}


def _build_weights_schema(domain: Domain) -> Schema:
    return build_map(
        build_number(domain), "shares by group", "Write `{a: 0.5, b: 0.5}`.", min_count=1
    )


def _build_report_schema() -> Schema:
    keys = {
        "top": add_description("How many groups to show.", build_number(POSITIVE_COUNT)),
        "sort": add_description("The question by which to order the groups.", TEXT),
        "labels": add_description(
            "Words for parameters and questions.", build_map(TEXT, "words by name")
        ),
        "percent": add_description("Show proportions as percentages.", build_flag()),
        "digits": add_description("Significant digits.", build_number(_DIGITS)),
        "template": add_description("A Jinja file that extends the built-in template.", TEXT),
        "embed_statistics": add_description(
            "Whether HTML and Markdown also embed what the page does not show.",
            build_enum("shown", "all"),
        ),
    }
    fix = "Write keys such as `{percent: true}`. `priorly run -o FILE` says where the report goes."
    return build_object("`report`", keys) | {"x-fix": fix}


def _build_design_definitions() -> dict[str, Schema]:
    search = {
        "verdict": add_description("The verdict to reach.", TEXT),
        "scenario": add_description("The truth under which to reach it.", TEXT),
        "at_least": add_description(
            "The probability with which to reach it.", build_number(FRACTION)
        ),
        "given": add_description(
            "The data to allow for.", build_map(build_number(REAL), "data fields", min_count=1)
        ),
        "max": add_description(
            "The largest size to try; 1000 if left out.", build_number(POSITIVE)
        ),
        "ratio": add_description(
            "Each group's share of the size.", _build_weights_schema(POSITIVE)
        ),
    }
    scenarios = build_map(_allow_per_group(build_ref("truth")), "true values by scenario")
    design = {
        "size": add_description("How much data there will be.", build_ref("size")),
        "find_size": add_description(
            "Searches for the size.", build_object("`find_size`", search, ["verdict"])
        ),
        "scenarios": add_description("What the truth may be.", scenarios),
        "looks": add_description(
            "The sizes at interim looks.", build_list(build_ref("size"), "a list of sizes")
        ),
        "stop_on": add_description(
            "The verdicts that stop the study at a look.", build_item_or_list(TEXT, min_count=0)
        ),
        "until": add_description(
            "What `size` counts, where a likelihood has a choice: `time`.", TEXT
        ),
    }
    return {
        "design": add_description(
            "How the decision behaves on data to come.", build_object("`design`", design)
        ),
        "size": _allow_per_group(
            build_number(NONNEGATIVE) | {"x-fix": "Write one number, or `{groups: {a: 24, b: 6}}`."}
        ),
        "truth": {
            "if": build_key_test("family"),
            "then": build_ref("one_prior"),
            "else": build_object_or(
                build_map(
                    build_domain_schema(_TRUE_VALUE), "true values by parameter", min_count=1
                ),
                TEXT | {"x-must": "a number, a distribution, `prior` or `posterior`"},
            ),
        },
    }


def _allow_per_group(schema: Schema) -> Schema:
    """Accept either `schema` or `{groups: {LABEL: schema}}`."""
    per_group = build_object(
        "this part", {"groups": build_map(schema, "values by group", min_count=1)}
    )
    return {"if": build_key_test("groups"), "then": per_group, "else": schema}
