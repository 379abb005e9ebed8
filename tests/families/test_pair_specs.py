"""Check the values that the descriptions in specs/pairs state."""

from functools import cache
from pathlib import Path

import pytest
from pytest import approx
from scipy import stats

import priorly

SPEC_DIRECTORY = Path(__file__).parents[2] / "specs" / "pairs"
POSTERIORS = {
    "binomial-beta": [37, 13],
    "negative-binomial-beta": [17, 79],
    "poisson-gamma": [16, 10],
    "gamma-gamma": [20, 30],
    "scaled-chi-squared-inverse-gamma": [11, 3.2],
    "maxwell-gamma": [11, 40],
    "uniform-pareto": [6, 11],
    "normal-mean-normal": [497.75, 1],
    "normal-variance-inverse-gamma": [6, 0.26],
    "normal-normal-inverse-gamma": [7.3, 10, 7.5, 2.89],
    "multinomial-dirichlet": [{"size": 20, "damaged": 12, "unwanted": 7, "late": 1}],
}


@cache
def run_pair_spec(name):
    return priorly.run(SPEC_DIRECTORY / f"{name}.yaml").to_dict()


@pytest.mark.parametrize("name", sorted(path.stem for path in SPEC_DIRECTORY.glob("*.yaml")))
def test_pair_spec_posterior_matches_description(name):
    _, *actual = run_pair_spec(name)["groups"]["all"]["posterior"].values()
    assert actual == [approx(number) for number in POSTERIORS[name]]


@pytest.mark.parametrize(
    ("name", "path", "expected"),
    [
        ("binomial-beta", "groups.all.prior_weight", 0.2),
        ("poisson-gamma", "answers.next_order.mean", 8),
        ("poisson-gamma", "answers.next_order.sd", 12**0.5),
        ("gamma-gamma", "answers.mean_time.mean", approx(4.74, abs=5e-3)),
        ("uniform-pareto", "groups.all.parameters.upper.mean", 13.2),
        ("normal-mean-normal", "answers.underfilling.value", approx(0.988, abs=5e-4)),
        ("normal-mean-normal", "answers.light_jar.value", approx(0.71, abs=5e-3)),
        ("normal-variance-inverse-gamma", "sensitivity.jeffreys.groups.all.posterior.shape", 4),
        ("multinomial-dirichlet", "answers.some_late.value", approx(0.34, abs=5e-3)),
        (
            "scaled-chi-squared-inverse-gamma",
            "sensitivity.jeffreys.groups.all.parameters.theta.eti",
            list(5.4 / stats.chi2(16).ppf([0.975, 0.025])),
        ),
        (
            "normal-normal-inverse-gamma",
            "sensitivity.reference.groups.all.parameters.mean.eti",
            list(stats.t(8, 7.4, 0.2).interval(0.95)),
        ),
    ],
)
def test_pair_spec_value_matches_description(name, path, expected):
    actual = run_pair_spec(name)
    for key in path.split("."):
        actual = actual[key]
    assert actual == (approx(expected) if isinstance(expected, int | float | list) else expected)
