import datetime
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas
import pandas as pd
import polars as pl
import pytest

from priorly.errors import SpecError
from priorly.expressions.parser import parse_expression
from priorly.spec import load_spec, load_text


def get_field_values(data):
    return {name: field.value for name, field in data.fields.items()}


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("1e-3", 0.001),
        ("1E3", 1000),
        ("010", 10),
        ("0o10", 8),
        ("0x1F", 31),
        ("+.5", 0.5),
        ("2/8", 0.25),
        ("2 * pi", math.tau),
        ("sqrt(4) - 1", 1),
        ("'3'", 3),
    ],
)
def test_number_syntax_is_parsed(load_yaml, typed, expected):
    assert load_yaml(f"prior: {{family: beta, alpha: {typed}, beta: 1}}").prior.parameters == {
        "alpha": expected,
        "beta": 1,
    }


@pytest.mark.parametrize("typed", ["inf", ".inf", "+.Inf", '"inf"'])
def test_infinity_is_accepted_where_domain_allows(load_yaml, typed):
    prior = load_yaml(f"prior: {{family: normal, mean: 0, sd: {typed}, lower: -.inf}}").prior
    assert (prior.parameters["sd"], prior.lower) == (math.inf, -math.inf)


def test_labels_and_names_keep_source_text(load_yaml):
    spec = load_yaml("""
        title: 2024
        data: {groups: {no: {}, 010: {}, null: {}, 1.50: {}, 2024-01-05: {}, 1:30: {}}}
        compare: {baseline: 010}
        questions: {yes: 1.0}
    """)
    assert list(spec.data.groups) == ["no", "010", "null", "1.50", "2024-01-05", "1:30"]
    assert (spec.title, spec.compare.baseline, list(spec.questions)) == ("2024", "010", ["yes"])


def test_cells_are_numbers_blanks_or_text(load_yaml):
    data = load_yaml("data: {values: [1, 1/2, yes, NA, ~, null, .nan, 2024-01-05, 1e999]}").data
    assert get_field_values(data) == {
        "values": [1, 0.5, "yes", "NA", None, None, ".nan", "2024-01-05", "1e999"]
    }


def test_label_cells_and_column_names_are_never_numbers(load_yaml):
    spec = load_yaml("""
        likelihood: {family: categorical, categories: [01, 1, null]}
        data: {values: [01, 1, null]}
    """)
    assert (
        spec.likelihood.known["categories"]
        == get_field_values(spec.data)["values"]
        == ["01", "1", "null"]
    )
    assert get_field_values(load_yaml("data: {file: d.csv, values: 2024}").data) == {
        "values": "2024"
    }
    assert get_field_values(load_yaml("data: {values: 1/2}", has_frame=True).data) == {
        "values": "1/2"
    }


def test_data_source_options_are_parsed(load_yaml):
    data = load_yaml("""
        data:
          database: {env: URL}
          table: visits
          values: revenue
          by: [region, variant]
          where: {device: [ios, 010], day: {min: 2024-01-05, below: 2024-03}, age: {above: 1e1}}
          success: true
          missing: 0
          ignore_case: False
          over: week
    """).data
    assert (data.database, data.database_env, data.table) == (None, "URL", "visits")
    assert (data.by, data.missing, data.ignore_case) == (("region", "variant"), "zero", False)
    assert data.where["device"].values == ("ios", "010")
    assert data.where["day"].bounds == {"min": "2024-01-05", "below": "2024-03"}
    assert data.where["age"].bounds == {"above": 10}
    assert (data.success.values, data.over) == (("true",), "week")


def test_nested_priors_are_parsed(load_yaml):
    groups = load_yaml("""
        prior:
          groups:
            a: flat
            b: {family: discrete, values: {from: 1/4, to: 1, count: 4}}
            c: {family: beta, of: 1 - p, quantiles: {0.5: 0.3, 9/10: 0.5}, upper: 0.9, why: Why.}
            d:
              family: mixture
              components: {null: {family: point, value: 0.5, weight: 3}}
            e: {family: hierarchical, size: {family: half_normal, sd: 10}}
    """).prior.groups
    assert groups["a"].family == "uniform"
    assert groups["b"].parameters == {"values": [0.25, 0.5, 0.75, 1]}
    assert groups["c"].parameters == {"quantiles": {0.5: 0.3, 0.9: 0.5}}
    assert (groups["c"].of.tree, groups["c"].upper, groups["c"].why) == (
        parse_expression("1-p"),
        0.9,
        "Why.",
    )
    assert groups["d"].components["null"].weight == 3
    assert groups["e"].hyperpriors["size"].parameters == {"sd": 10}


def test_design_is_parsed(load_yaml):
    design = load_yaml("""
        prior: uniform
        decision: {go: P(p > 0.2) > 0.9}
        design:
          find_size: {scenario: a, verdict: go, at_least: 4/5, ratio: {x: 2, y: 1}}
          looks: [10, {groups: {x: 20, y: 12}}]
          stop_on: go
          scenarios:
            a: 1/4
            b: posterior
            c: {groups: {x: prior, y: {family: beta, alpha: 1, beta: 2}}}
            d: {mean: {pre: 1}, variance: 2}
    """).design
    assert (design.size, design.find_size.at_least, design.find_size.max) == (None, 0.8, 1000)
    assert (design.looks, design.stop_on) == ((10, {"x": 20, "y": 12}), ("go",))
    assert [design.scenarios[name].truth for name in "abd"] == [
        0.25,
        "posterior",
        {"mean": {"pre": 1}, "variance": 2},
    ]
    assert design.scenarios["c"].groups["y"].family == "beta"


def test_analyses_inherit_top_level_keys(load_yaml):
    spec = load_yaml("""
        likelihood: bernoulli
        prior: uniform
        level: 0.9
        data: {file: d.csv, values: revenue, by: variant, missing: skip}
        questions: {both: E(one.p)}
        analyses:
          one: {data: {success: {above: 0}}}
          two:
            likelihood: normal_estimate
            prior: jeffreys
            level: 0.5
            data: {estimate: e, se: s, by: arm, missing: ~}
          three: {}
    """)
    one, two, three = spec.analyses.values()
    assert (spec.likelihood, spec.prior, spec.data) == (None, None, None)
    assert (one.likelihood.family, one.prior.family, one.level) == ("bernoulli", "uniform", 0.9)
    assert (one.data.by, one.data.success.bounds, one.questions) == (("variant",), {"above": 0}, {})
    assert (two.prior.family, two.level, two.data.by) == ("jeffreys", 0.5, ("arm",))
    assert (get_field_values(two.data), two.data.missing) == ({"estimate": "e", "se": "s"}, None)
    assert (get_field_values(three.data), three.data.success) == ({"values": "revenue"}, None)
    lines = {
        key: location.build_error("").problems[0].place.line
        for key, location in two.data.key_locations.items()
    }
    assert lines == {"file": 4, "by": 12, "estimate": 12, "se": 12}


def test_anchors_and_merges_are_resolved(load_yaml):
    spec = load_yaml("""
        prior: &usual {family: beta, alpha: 1, beta: 2}
        sensitivity: {same: *usual, firmer: {beta: 20, <<: *usual}}
    """)
    assert spec.sensitivity["same"].parameters == {"alpha": 1, "beta": 2}
    assert spec.sensitivity["firmer"].parameters == {"alpha": 1, "beta": 20}


def test_empty_sections_get_defaults(load_yaml):
    spec = load_yaml("data:\nquestions:\ncompare:")
    assert (spec.data, spec.questions, spec.compare.better) == (None, {}, "higher")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_loader_accepts_windows_encodings_and_newlines(tmp_path, registry, encoding, newline):
    text = (
        "title: Zürich’s €5\nlikelihood: binomial\nprior: uniform\n"
        "data: {file: d.csv, values: x, encoding: cp1252}\ndescription: |\n  One\n  Two\n"
    )
    path = tmp_path / "s.yaml"
    bom = "\ufeff" * (encoding == "utf-16-be")
    path.write_bytes((bom + text).replace("\n", newline).encode(encoding))
    spec = load_spec(path, registry)
    assert (spec.title, spec.description, spec.text) == ("Zürich’s €5", "One\nTwo\n", text)
    assert (spec.name, spec.directory) == ("s.yaml", tmp_path)


@pytest.mark.parametrize(
    "title", ["é", "Ωμέγα ≥ ½ µg", "東京", "😀😀😀", "Ã©", "ąčęėįšųūž", "─" * 80]
)
def test_utf8_is_never_misdetected(tmp_path, registry, title):
    path = tmp_path / "s.yaml"
    path.write_text(f"title: {title}\nlikelihood: binomial\nprior: uniform\n", encoding="utf-8")
    assert load_spec(path, registry).title == title


def test_nfc_applies_to_labels_but_not_file_names(load_yaml):
    decomposed, composed = "Zu\u0308rich", "Z\xfcrich"
    spec = load_yaml(f"""
        prior: {{groups: {{{decomposed}: flat}}}}
        data: {{file: {decomposed}.csv, values: x}}
        compare: {{baseline: {decomposed}}}
    """)
    assert (*spec.prior.groups, spec.compare.baseline) == (composed, composed)
    assert spec.data.file == f"{decomposed}.csv"


def test_unicode_minus_is_parsed(tmp_path, registry):
    text = "likelihood: {family: normal, sd: 1}\nprior: {family: normal, mean: −1, sd: 1}\n"
    (tmp_path / "s.yaml").write_text(text, encoding="utf-8")
    assert load_spec(tmp_path / "s.yaml", registry).prior.parameters["mean"] == -1


BINOMIAL = {"likelihood": "binomial", "prior": "uniform"}


@pytest.mark.parametrize("column", [np.array, tuple, pd.Series, pl.Series])
def test_mapping_accepts_array_columns(registry, column):
    data = load_spec(BINOMIAL | {"data": {"values": column([1.0, 0.0, math.nan])}}, registry).data
    assert get_field_values(data) == {"values": [1, 0, None]}


def test_mapping_accepts_pandas_na_and_dict_views(registry):
    for column in (pandas.Series([1, None], dtype="boolean"), {"a": True, "b": None}.values()):
        spec = load_spec(BINOMIAL | {"data": {"values": column}}, registry)
        assert spec.data.fields["values"].value == ["true", None]


def test_mapping_round_trips_through_yaml(registry):
    mapping = {
        "likelihood": "binomial",
        "prior": {"family": "beta", "alpha": np.float32(0.5), "beta": Fraction(1, 4)},
        "level": None,
        "data": {
            "groups": {
                np.int64(7): {"values": np.array([True, False])},
                ("east", "b"): {"values": [1, None, math.nan]},
                datetime.date(2024, 1, 5): {"successes": np.array(3), "trials": 10**15},
            }
        },
        "compare": {"baseline": 7},
        "report": {"template": Path("t.jinja"), "percent": np.True_},
    }
    spec = load_spec(mapping, registry)
    mapping["prior"]["alpha"] = 99
    for actual in (spec, load_text(spec.text, registry, name=None, directory=Path())):
        assert actual.prior.parameters == {"alpha": 0.5, "beta": 0.25}
        assert {label: get_field_values(group) for label, group in actual.data.groups.items()} == {
            "7": {"values": ["true", "false"]},
            "east/b": {"values": [1, None, None]},
            "2024-01-05": {"successes": 3, "trials": 1e15},
        }
        assert (actual.compare.baseline, actual.report.template) == ("7", "t.jinja")
        assert (actual.report.percent, actual.level) == (True, 0.95)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"prior": {"family": "beta", "alpha": True, "beta": 1}}, "prior.alpha: `alpha` must be"),
        ({"level": math.nan}, "level: `level` must be"),
        ({"level": 10**400}, "level: this number is too large"),
        ({"title": {1, 2}}, "title: a spec cannot hold a `set`"),
        ({"data": pd.DataFrame({"values": [1]})}, "data=frame"),
        ({"questions": {1: "p", "1": "p"}}, "questions: two keys"),
    ],
)
def test_mapping_errors_report_path(registry, change, expected):
    with pytest.raises(SpecError, match=expected):
        load_spec(BINOMIAL | change, registry)
