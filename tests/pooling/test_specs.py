"""Pooling with other spec features: validation errors, subanalyses and reports."""

import pytest
from pytest import approx

import priorly
from priorly.errors import SpecError

SCHOOLS = [28, 8, -3, 7], [15, 10, 16, 11]
ROWS = """site,region,week,y,n
a,east,1,3,40
b,east,2,14,52
c,east,2,1,31
d,west,2,9,77
"""


def build_hierarchical(**hyperpriors):
    return {"family": "hierarchical", **hyperpriors}


@pytest.mark.parametrize(
    ("likelihood", "first", "second", "prior", "expected_text"),
    [
        ("normal_estimate", [1, 10], [1, 1], "hierarchical", "at least 3 groups"),
        ("binomial", [3], [10], "hierarchical", "too few groups"),
        ("binomial", [0, 9, 0], [5, 9, 7], "hierarchical", "both a success and a failure"),
        ("poisson", [3, 0, 0], [1, 2, 3], "hierarchical", "2 groups with an event"),
        ("poisson", [0, 0, 0], [1, 2, 3], "hierarchical", "2 groups with an event"),
        ("binomial", [3, 0], [10, 0], "empirical_bayes", "needs 2 with data, and has 1"),
        ("binomial", [0, 1, 1], [1, 1, 1], "empirical_bayes", "no prior fits"),
        ("normal_estimate", *SCHOOLS, build_hierarchical(sd="scale_invariant"), "improper"),
        ("binomial", [3, 9, 20], [30] * 3, build_hierarchical(size="flat"), "improper"),
        ("binomial", [3, 9], [30] * 2, build_hierarchical(sd="flat"), "no hyperparameter `sd`"),
        (
            "binomial",
            [3, 9],
            [30] * 2,
            build_hierarchical(mean="jeffreys"),
            "cannot be the hyperprior",
        ),
        ("normal_estimate", *SCHOOLS, build_hierarchical(lower=0), "cannot be truncated"),
        (
            "normal_estimate",
            *SCHOOLS,
            build_hierarchical(mean={"family": "discrete", "values": [0, 1]}),
            "must be continuous",
        ),
    ],
)
def test_invalid_pooling_raises_spec_error(
    run_pooled, likelihood, first, second, prior, expected_text
):
    with pytest.raises(SpecError, match=expected_text):
        run_pooled(likelihood, first, second, prior)


def test_hierarchical_group_limit_is_enforced(run_pooled, monkeypatch):
    monkeypatch.setattr("priorly.model.pooling.MAX_HIERARCHICAL_GROUPS", 3)
    with pytest.raises(SpecError, match="4 different groups exceed the limit of 3"):
        run_pooled("normal_estimate", *SCHOOLS)


def test_hierarchical_prior_has_null_size_and_evidence(run_pooled):
    group = run_pooled("poisson", [3, 9, 20, 14], [1, 2, 3, 3])["groups"]["g0"]
    assert [group[key] for key in ("prior", "prior_size", "prior_weight", "log_evidence")] == [
        None
    ] * 4


def test_prior_without_pooling_raises_spec_error():
    with pytest.raises(SpecError, match="`normal_inverse_gamma`, declares no `pooling`"):
        priorly.run({"likelihood": "normal", "prior": "empirical_bayes"})


@pytest.mark.parametrize("prior", ["hierarchical", "empirical_bayes"])
def test_each_subanalysis_pools_separately(tmp_path, run_pooled, prior):
    (tmp_path / "rows.csv").write_text(ROWS)
    data = {"file": str(tmp_path / "rows.csv"), "successes": "y", "trials": "n", "by": "site"}
    spec = {"likelihood": "binomial", "data": data | {"segments": "region", "over": "week"}}
    result = priorly.run(spec | {"prior": prior}).to_dict()
    assert "too few groups" in result["segments"]["west"]["error"]
    assert "too few groups" in result["history"]["1"]["error"]
    separate = run_pooled(
        "binomial", [3, 14, 1], [40, 52, 31], "uniform", sensitivity={"other": prior}
    )
    expected = separate["sensitivity"]["other"]["groups"]["g0"]["parameters"]["p"]["eti"]
    assert result["segments"]["east"]["groups"]["a"]["parameters"]["p"]["eti"] == approx(expected)
    assert result["groups"]["a"]["parameters"]["p"]["eti"] != approx(expected)


@pytest.mark.parametrize(
    ("prior", "expected_text"),
    [
        ("hierarchical", ["flat on 1/√size", "The larger the size"]),
        (build_hierarchical(size={"family": "half_normal", "sd": 50}), ["flat on the mean"]),
        ("empirical_bayes", ["ignore its own uncertainty"]),
    ],
)
def test_report_shows_shrinkage_and_assumptions(tmp_path, prior, expected_text):
    groups = {f"g{y}": {"successes": y, "trials": 50} for y in (3, 14, 9, 22)}
    spec = {"likelihood": "binomial", "prior": prior, "data": {"groups": groups}}
    priorly.run(spec).save(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert [
        fragment for fragment in ("Shrinkage of the", *expected_text) if fragment not in text
    ] == []
