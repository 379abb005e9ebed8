"""Empirical Bayes where the fitted prior's effective sample size exceeds that of the data."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import priorly

BASKETS = [2, 0, 1, 6, 7, 3, 5, 1, 0, 3], [15, 13, 12, 28, 29, 29, 26, 5, 2, 20]


@pytest.mark.parametrize(
    ("likelihood", "first", "second", "expected"),
    [
        ("binomial", [9, 10, 12, 0], [100, 100, 110, 0], stats.beta(31.5, 279.5)),
        ("binomial", [0, 0], [10, 30], stats.beta(0.5, 40.5)),
        ("poisson", [3, 9], [1, 2], stats.gamma(12.5, scale=1 / 3)),
        ("exponential", [3, 9], [1, 2], stats.gamma(12, scale=1 / 3)),
        ("normal_estimate", [0.001, 1.999], [1, 1], stats.norm(1, 0.5**0.5)),
        # The evidence of these peaks at a prior that is not a point.
        ("binomial", [44, 56], [100, 100], stats.beta(100.5, 100.5)),
        ("normal_estimate", [-1.2, 1.2], [1, 1], stats.norm(0, 0.5**0.5)),
    ],
)
def test_empirical_bayes_gives_each_group_the_posterior_of_all_data(
    run_pooled, likelihood, first, second, expected
):
    result = run_pooled(likelihood, first, second, "empirical_bayes")
    for group in result["groups"].values():
        (summary,) = group["parameters"].values()
        assert summary["eti"] == approx(expected.interval(0.95), rel=1e-9)
        assert group["prior"] is None
    assert "all the data together, under Jeffreys' prior" in result["notes"][0]


def test_empirical_bayes_keeps_prior_smaller_than_data(run_pooled):
    group = run_pooled("binomial", [43, 57], [100, 100], "empirical_bayes")["groups"]["g0"]
    assert 90 < group["prior_size"] < 200


def test_complete_pooling_gives_no_certain_verdict(run_pooled):
    decision = {"go": "P(p[g1] > 0.15) > 0.9"}
    questions = {"active": "P(p[g1] > 0.15)"}
    result = run_pooled(
        "binomial", *BASKETS, "empirical_bayes", questions=questions, decision=decision
    )
    assert result["answers"]["active"]["value"] == approx(stats.beta(28.5, 151.5).sf(0.15))
    assert result["decision"]["verdict"] == "undecided"


def test_complete_pooling_ranks_groups_equally(run_pooled):
    result = run_pooled("binomial", *BASKETS, "empirical_bayes", compare={"baseline": "g0"})
    actual = result["compare"]["g1"]
    assert [actual["p_best"], actual["p_beats_baseline"]] == approx([0.1, 0.5])
    assert actual["difference"]["sd"] == approx(np.sqrt(2) * stats.beta(28.5, 151.5).std())


def test_complete_pooling_applies_to_each_subanalysis(tmp_path):
    rows = ["a,east,1,5,50", "b,east,1,6,50", "a,west,2,1,60", "b,west,2,40,60"]
    (tmp_path / "rows.csv").write_text("\n".join(["site,region,week,y,n", *rows]))
    data = {"file": str(tmp_path / "rows.csv"), "successes": "y", "trials": "n", "by": "site"}
    spec = {"likelihood": "binomial", "prior": "empirical_bayes"}
    result = priorly.run(spec | {"data": data | {"segments": "region", "over": "week"}}).to_dict()
    expected = {"family": "beta", "alpha": 11.5, "beta": 89.5}
    for subanalysis in (result["segments"]["east"], result["history"]["1"]):
        assert subanalysis["groups"]["b"]["posterior"] == expected
        assert "complete pooling" in subanalysis["notes"][0]
    assert result["groups"]["b"]["prior_size"] < 20


def test_complete_pooling_applies_to_sensitivity(run_pooled):
    result = run_pooled("binomial", *BASKETS, "uniform", sensitivity={"pooled": "empirical_bayes"})
    actual = result["sensitivity"]["pooled"]["groups"]["g1"]["posterior"]
    assert actual == {"family": "beta", "alpha": 28.5, "beta": 151.5}


def test_report_explains_complete_pooling(tmp_path):
    groups = {f"g{count}": {"successes": count, "trials": 50} for count in (8, 9, 10)}
    spec = {"likelihood": "binomial", "prior": "empirical_bayes", "data": {"groups": groups}}
    priorly.run(spec).save(tmp_path / "report.md")
    text = (tmp_path / "report.md").read_text(encoding="utf-8")
    assert "worth more than all their data together" in text
    assert "with the data of all the groups together" in text
    assert "Beta(27.5, 123.5)" in text


@pytest.mark.usefixtures("example_plugin")
@pytest.mark.parametrize(
    "likelihood",
    [
        {"family": "laplace", "location": 1},
        {"family": "normal", "sd": 3},
        {"family": "lognormal", "log_sd": 1},
        {"family": "gamma", "shape": 2},
        {"family": "weibull", "shape": 2},
        "geometric",
    ],
)
def test_complete_pooling_equals_one_group_under_jeffreys(likelihood):
    samples = {"a": [2, 5, 3], "b": [4, 2, 6, 3]}
    groups = {label: {"values": values} for label, values in samples.items()}
    spec = {"likelihood": likelihood, "prior": "empirical_bayes", "data": {"groups": groups}}
    actual = priorly.run(spec).to_dict()["groups"]["b"]["posterior"]
    merged = spec | {"prior": "jeffreys", "data": {"values": samples["a"] + samples["b"]}}
    assert actual == approx(priorly.run(merged).to_dict()["groups"]["all"]["posterior"])
