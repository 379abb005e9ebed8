"""The error for a default hyperprior whose tail determines the population mean's interval."""

import re

import numpy as np
import pytest
import yaml
from pytest import approx

import priorly
from priorly.errors import SpecError

RARE_EVENTS = [1, 0, 2], [500, 400, 600]


@pytest.mark.parametrize(
    ("likelihood", "first", "second", "estimate", "bounds"),
    [
        ("binomial", *RARE_EVENTS, 0.002, (0.0003, 0.01)),
        ("binomial", [499, 400, 598], [500, 400, 600], 0.998, (0.99, 0.9997)),
        ("binomial", [1] + [0] * 7, [100] * 8, 0.00125, (0.0001, 0.01)),
        ("binomial", [1, 0, 2, 0], [500, 400, 600, 2], 0.002, (0.0003, 0.01)),
        ("binomial", [100, 120, 110], [10_000] * 3, 0.011, (0.007, 0.018)),
        ("poisson", [12, 15], [100, 110], 0.129, (0.05, 0.35)),
        ("poisson", [12, 15], [1e-48, 1.1e-48], 1.29e49, (5e48, 3.5e49)),
        ("exponential", [1, 0, 2, 0, 1], [1] * 5, 0.8, (0.15, 2.5)),
        ("normal_estimate", [0, 1, 2], [1, 1, 100], 0.5, (-4, 5)),
    ],
)
def test_tail_error_suggests_usable_hyperprior(
    run_pooled, likelihood, first, second, estimate, bounds
):
    with pytest.raises(SpecError, match="tail of the default hyperprior") as error:
        run_pooled(likelihood, first, second)
    prior = yaml.safe_load(re.search(r"`(\{.*\})`", error.value.problems[0].fix)[1])
    low, high = run_pooled(likelihood, first, second, prior)["hyperparameters"]["mean"]["eti"]
    assert bounds[0] < low < estimate < high < bounds[1]


def test_tail_error_keeps_specified_mean(run_pooled):
    prior = {"family": "hierarchical", "mean": {"family": "beta", "alpha": 1, "beta": 1}}
    with pytest.raises(SpecError, match=r"add `size: \{.*\}` beside `mean`"):
        run_pooled("binomial", *RARE_EVENTS, prior)


def test_hierarchical_accepts_specified_heavy_tailed_dispersion(run_pooled):
    prior = {"family": "hierarchical", "sd": {"family": "half_cauchy", "scale": 5}}
    assert (
        run_pooled("normal_estimate", [1], [0.01], prior)["hyperparameters"]["mean"]["eti"][1] > 40
    )


def test_hierarchical_accepts_three_normal_groups(run_pooled):
    """With negligible standard errors, the mean is Cauchy with scale sqrt(sum_squares / 3)."""
    result = run_pooled("normal_estimate", [-1, 0, 1], [1e-6] * 3)
    expected = np.tan(0.475 * np.pi) * np.sqrt(2 / 3)
    assert result["hyperparameters"]["mean"]["eti"] == approx([-expected, expected])


def test_hierarchical_accepts_one_dominant_group(run_pooled):
    result = run_pooled("normal_estimate", [0, 1, -1, 0.5, -0.5, 0.2, 0, 1], [0.01] + [1] * 7)
    assert np.abs(result["hyperparameters"]["mean"]["eti"]).max() < 1


def test_tail_error_affects_only_its_subanalysis(tmp_path):
    early = [f"{i},1,{y},{n}" for i, (y, n) in enumerate(zip(*RARE_EVENTS, strict=True))]
    later = [f"{i},2,{y},500" for i, y in enumerate([90, 130, 100, 70, 120, 95])]
    (tmp_path / "rows.csv").write_text("\n".join(["site,week,y,n", *early, *later]))
    data = {"file": str(tmp_path / "rows.csv"), "successes": "y", "trials": "n", "by": "site"}
    spec = {"likelihood": "binomial", "prior": "hierarchical", "data": data | {"over": "week"}}
    history = priorly.run(spec).to_dict()["history"]
    assert "size: {family: lognormal" in history["1"]["error"]
    assert history["2"]["hyperparameters"]["mean"]["eti"][1] < 0.3
