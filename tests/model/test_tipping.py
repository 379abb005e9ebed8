"""Tipping points, against roots found by SciPy."""

import pytest
from pytest import approx
from scipy import integrate, optimize, stats

from priorly import spec
from priorly.family.registry import Registry
from priorly.inference.analysis import evaluate_analysis
from priorly.inference.tipping_points import search_tipping_points

RTOL = 2e-3


@pytest.fixture
def find_tipping_points(fit_spec):
    def find_points(likelihood, prior, rows, **spec_keys):
        raw_spec = {"likelihood": likelihood, "prior": prior, "data": rows, **spec_keys}
        loaded = spec.load_spec(raw_spec, Registry.load_installed())
        fits = {None: fit_spec(likelihood, prior, rows, **spec_keys)}
        return search_tipping_points(loaded, fits, evaluate_analysis(loaded, fits)).points

    return find_points


def approx_root(f, low, high):
    return approx(optimize.brentq(f, low, high), rel=RTOL)


@pytest.mark.parametrize(
    ("likelihood", "prior", "rows", "bound", "posterior"),
    [
        (
            "binomial",
            {"family": "beta", "mean": 0.2, "size": 10},
            {"successes": 14, "trials": 30},
            0.25,
            lambda w: stats.beta(0.2 * w + 14, 0.8 * w + 16),
        ),
        (
            "poisson",
            {"family": "gamma", "mean": 2, "size": 1},
            {"total": 41, "exposure": 10},
            2.5,
            lambda w: stats.gamma(2 * w + 41, scale=1 / (w + 10)),
        ),
        (
            "exponential",
            {"family": "gamma", "mean": 0.001, "size": 0.5},
            {"events": 20, "time": 4000},
            0.002,
            lambda w: stats.gamma(w + 20, scale=1 / (1000 * w + 4000)),
        ),
        (
            {"family": "normal", "sd": 3},
            {"family": "normal", "mean": 0, "sd": 2},
            {"mean": 1.5, "n": 25},
            0,
            lambda w: stats.norm(37.5 / (w + 25), 3 / (w + 25) ** 0.5),
        ),
    ],
)
def test_prior_size_tipping_point_of_verdict(
    find_tipping_points, likelihood, prior, rows, bound, posterior
):
    (point,) = find_tipping_points(
        likelihood, prior, rows, decision={"go": f"P(theta > {bound}) > 0.95"}
    )
    assert (point.conclusion.answer, point.lower, point.higher.verdict) == ("go", None, "undecided")
    assert point.higher.value == approx_root(lambda w: posterior(w).sf(bound) - 0.95, 0.1, 1000)


def test_weight_tipping_point_of_probability(find_tipping_points):
    components = {
        "fair": {"family": "point", "value": 0.5, "weight": 1},
        "biased": {"family": "uniform", "weight": 1},
    }
    prior, rows = {"family": "mixture", "components": components}, {"successes": 55, "trials": 100}
    (point,) = find_tipping_points("binomial", prior, rows, questions={"fair": "P(fair)"})
    factor = stats.binom(100, 0.5).pmf(55) * 101
    assert (point.component, point.current_value, point.conclusion.threshold) == ("fair", 0.5, 0.5)
    assert point.lower.value == approx(1 / (1 + factor), rel=RTOL)
    assert point.higher is None


def test_tipping_point_varies_one_group_prior(find_tipping_points):
    components = {
        "history": {"family": "beta", "alpha": 10, "beta": 40, "weight": 0.9},
        "vague": {"family": "uniform", "weight": 0.1},
    }
    prior = {
        "groups": {"drug": "haldane", "placebo": {"family": "mixture", "components": components}}
    }
    rows = {"drug": {"successes": 15, "trials": 30}, "placebo": {"successes": 4, "trials": 10}}
    rule = {"go": "P(p[drug] > p[placebo]) > 0.95"}
    (point,) = find_tipping_points("binomial", prior, {"groups": rows}, decision=rule)

    def compute_margin(weight):
        def evaluate_integrand(p):
            density = weight * stats.beta.pdf(p, 10, 40) + 1 - weight
            return (stats.beta.sf(p, 15, 15) - 0.95) * density * p**4 * (1 - p) ** 6

        return integrate.quad(evaluate_integrand, 0, 1)[0]

    assert (point.group, point.component) == ("placebo", "history")
    assert point.lower.value == approx_root(compute_margin, 0.01, 0.9)


def test_group_answer_is_tested_only_against_its_prior(find_tipping_points):
    prior = {"groups": {"a": "uniform", "b": "jeffreys"}}
    rows = {"groups": {label: {"successes": 1, "trials": 30} for label in "ab"}}
    points = find_tipping_points("binomial", prior, rows, questions={"rare": "P(p < 0.3)"})
    assert [(point.group, point.conclusion.group) for point in points] == [("a", "a"), ("b", "b")]
    (point,) = find_tipping_points("binomial", prior, rows, questions={"rare": "P(p[b] < 0.1)"})
    assert point.group == "b"


def test_no_tipping_point_when_prior_and_data_agree(find_tipping_points):
    prior, rows = {"family": "beta", "mean": 0.6, "size": 5}, {"successes": 60, "trials": 100}
    (point,) = find_tipping_points("binomial", prior, rows, questions={"common": "P(p > 0.3)"})
    assert point.lower is point.higher is None
    assert point.search_range == approx((5e-3, 1e5))


def test_sd_tipping_point_of_sceptical_prior(find_tipping_points):
    """The GREAT trial's log odds ratio, under a sceptical prior with no effective sample size."""
    prior, rows = {"family": "normal", "mean": 0, "sd": 2}, {"estimate": -0.74, "se": 0.36}
    (point,) = find_tipping_points(
        "normal_estimate", prior, rows, questions={"benefit": "P(mean < 0)"}
    )

    def compute_margin(sd):
        precision = sd**-2 + 0.36**-2
        return stats.norm(-0.74 / 0.36**2 / precision, precision**-0.5).cdf(0) - 0.95

    assert (point.dispersion_name, point.current_value, point.higher) == ("sd", approx(2), None)
    assert point.lower.value == approx_root(compute_margin, 0.01, 2)


@pytest.mark.parametrize("lower", [None, -0.2])
def test_scale_tipping_point_of_nonconjugate_prior(find_tipping_points, lower):
    prior = {"family": "student_t", "df": 3, "location": 0, "scale": 1}
    prior |= {} if lower is None else {"lower": lower}
    rows, rule = {"estimate": 1.4, "se": 0.5}, {"go": "P(mean > 0.2) > 0.9"}
    (point,) = find_tipping_points("normal_estimate", prior, rows, decision=rule)

    def compute_margin(scale):
        def evaluate_kernel(x):
            return stats.t.pdf(x, 3, 0, scale) * stats.norm.pdf(1.4, x, 0.5)

        above, below = (
            integrate.quad(evaluate_kernel, *bounds)[0] for bounds in [(0.2, 9), (lower or -9, 0.2)]
        )
        return above / (above + below) - 0.9

    assert (point.dispersion_name, point.lower.verdict) == ("scale", "undecided")
    assert point.lower.value == approx_root(compute_margin, 0.05, 1)


def test_scale_with_shape_has_no_tipping_point(find_tipping_points):
    prior = {"family": "pareto", "shape": 3, "scale": 1, "upper": 5}
    assert (
        find_tipping_points(
            "poisson", prior, {"total": 41, "n": 10}, questions={"q": "P(rate > 3)"}
        )
        == []
    )
