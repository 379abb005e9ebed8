"""Following the fix of an error gives what the author meant."""

import re

import pytest
from pytest import approx

import priorly
from priorly.errors import SpecError

BINOMIAL = "likelihood: binomial\ndata: {successes: 3, trials: 7}\n"
POISSON = "likelihood: poisson\ndata: {total: 3, n: 2}\n"


@pytest.fixture
def run_spec(tmp_path):
    def run(text):
        (tmp_path / "spec.yaml").write_text(text, encoding="utf-8")
        return priorly.run(tmp_path / "spec.yaml").to_dict()

    return run


@pytest.fixture
def get_fix(run_spec):
    def get_first_fix(text):
        with pytest.raises(SpecError) as raised:
            run_spec(text)
        return raised.value.problems[0].fix

    return get_first_fix


def extract_snippet(fix):
    return re.search("`(.*?)`", fix)[1]


@pytest.mark.parametrize(
    ("spec", "call", "expected_mean"),
    [
        (BINOMIAL, "beta(beta=2, alpha=10)", 13 / 19),
        (BINOMIAL, "beta(mean=0.2, size=10)", 5 / 17),
        (POISSON, "gamma(2, scale=5)", 5 / 2.2),
    ],
)
def test_prior_call_hint_keeps_keywords(run_spec, get_fix, spec, call, expected_mean):
    prior = extract_snippet(get_fix(f"{spec}prior: {call}"))
    (actual,) = run_spec(f"{spec}prior: {prior}")["groups"]["all"]["parameters"].values()
    assert actual["mean"] == approx(expected_mean)


def test_prior_call_hint_names_other_parametrization(get_fix):
    assert "write `scale` in place of `rate`" in get_fix(POISSON + "prior: gamma(2, 5)")


@pytest.mark.parametrize(("bound", "expected"), [(">5", 2), (">= 5", 3), (">50", 1), (">0.5", 4)])
def test_bound_hint_keeps_threshold(run_spec, get_fix, bound, expected):
    spec = "likelihood: binomial\nprior: uniform\ndata:\n  values: [1, 5, 7, 80]\n  success: "
    condition = extract_snippet(get_fix(spec + bound + "\n"))
    assert run_spec(spec + condition)["groups"]["all"]["posterior"]["alpha"] == 1 + expected


@pytest.mark.parametrize("level", [5, 95])
def test_level_hint_gives_coverage(get_fix, level):
    assert extract_snippet(get_fix(f"{BINOMIAL}prior: uniform\nlevel: {level}")) == "0.95"


def test_median_hint_gives_quantile(run_spec, get_fix):
    fix = get_fix(POISSON + "prior: {family: lognormal, median: 5, log_sd: 1}")
    belief = extract_snippet(fix).replace("VALUE", "5")
    actual = run_spec(
        f"{POISSON}prior: {{family: lognormal, {belief}, log_sd: 1}}\n"
        "questions: {below: 'prior(P(rate < 5))'}"
    )
    assert actual["answers"]["below"]["value"] == approx(0.5)


@pytest.mark.parametrize(
    ("spec", "expected", "misleading"),
    [
        ("likelihood: normal\ndata: {median: 1, sd: 2, n: 9}", "Its fields are", "Did you mean"),
        ("likelihood: normal\ndata: {mean: 1, variance: 4, n: 9}", "square root", "`likelihood`"),
        ("likelihood: regression\ndata: {x: [1, 2], values: [1, 2]}", "`predictors`", "`values`"),
        ("likelihood: normal\ndata: {groups: {a: {file: a.csv, values: y}}}", "`by`", "Move it"),
    ],
)
def test_data_field_hint_keeps_meaning(get_fix, spec, expected, misleading):
    actual = get_fix(spec + "\nprior: jeffreys")
    assert expected in actual
    assert misleading not in actual


def test_missing_weight_hint_suggests_no_number(get_fix):
    components = "{a: {family: jeffreys, weight: 0.8}, b: uniform}"
    actual = get_fix(f"{BINOMIAL}prior: {{family: mixture, components: {components}}}")
    assert "weight: 1" not in actual
    assert "divided by their sum" in actual


def test_improper_component_hint_names_usable_prior(get_fix):
    """Bounds need a sole parameter, and a normal likelihood has two."""
    components = "{a: {family: jeffreys, weight: 1}, b: {family: reference, weight: 1}}"
    actual = get_fix(
        "likelihood: normal\ndata: {values: [1, 2, 4]}\n"
        f"prior: {{family: mixture, components: {components}}}"
    )
    assert extract_snippet(actual) == "normal_inverse_gamma"
