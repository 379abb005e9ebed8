import json

import pytest
from jsonschema import Draft7Validator

from priorly.family.registry import Registry
from priorly.spec import load_spec
from priorly.spec.schema import build_schema

EXAMPLES = {
    family.__name__: family.example
    for variants in Registry.load_installed().families.values()
    for family in variants
}
BASE_SPEC = {"likelihood": "binomial", "prior": "uniform"}


@pytest.fixture(scope="module")
def editor(registry):
    """Return a standard validator for the published schema, as an editor would use it."""
    published = json.loads(json.dumps(build_schema(registry), allow_nan=False))
    Draft7Validator.check_schema(published)
    return Draft7Validator(published)


@pytest.mark.parametrize("example", EXAMPLES.values(), ids=EXAMPLES)
def test_editor_and_loader_accept_every_example(editor, registry, example):
    editor.validate(json.loads(json.dumps(example)))
    assert load_spec(example, registry).likelihood.family in registry.families


def test_editor_accepts_arithmetic_and_numeric_labels(editor):
    editor.validate(
        BASE_SPEC
        | {
            "prior": {"family": "discrete", "values": ["1/3", 0.5]},
            "title": 2024,
            "data": {"groups": {"a": {"values": [1, "yes"]}}},
            "compare": {"baseline": 10},
        }
    )


@pytest.mark.parametrize(
    "change",
    [
        {"likelihood": "poison"},
        {"likelihood": {"family": "poisson", "sd": 1}},
        {"prior": {"family": "beta", "alpha": -1, "beta": 1}},
        {"prior": {"groups": {"a": {"family": "gamma", "alpha": 1}}}},
        {"prior": {"family": "discrete", "values": [[1]]}},
        {"analyses": {"a": {"level": 95}}},
        {"data": {"missing": "drop"}},
        {"dta": {}},
    ],
)
def test_editor_rejects_invalid_specs(editor, change):
    assert not editor.is_valid(BASE_SPEC | change)
