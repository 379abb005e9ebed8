"""Every example spec produces its reports, and the figures in its description are correct."""

import json
from fractions import Fraction
from functools import cache
from math import comb
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, optimize, stats

import priorly

SPECS = Path(__file__).parent.parent / "specs"
SPEC_NAMES = sorted(p.relative_to(SPECS).with_suffix("").as_posix() for p in SPECS.rglob("*.yaml"))


@cache
def run_example(name):
    return priorly.run(SPECS / f"{name}.yaml")


def get_result_tree(name):
    return run_example(name).to_dict()


def get_answer_values(tree):
    return {name: answer.get("value") for name, answer in tree["answers"].items()}


@pytest.mark.parametrize("name", SPEC_NAMES)
def test_spec_produces_every_report_format(name, tmp_path):
    reports = {}
    for extension in ("html", "md", "json"):
        run_example(name).save(path := tmp_path / f"report.{extension}")
        reports[extension] = path.read_text(encoding="utf-8")
    assert "</html>" in reports["html"]
    assert "<svg" in reports["html"]
    assert reports["md"].startswith("# ")
    assert json.loads(reports["json"], parse_constant=pytest.fail) == get_result_tree(name)


def test_happiness_figures():
    group = get_result_tree("teaching/happiness")["groups"]["all"]
    assert group["posterior"] == {"family": "beta", "alpha": 119, "beta": 12}
    p = group["parameters"]["p"]
    assert (p["mean"], p["mle"]) == approx((0.908, 0.915), abs=5e-4)
    assert p["eti"] == approx(stats.beta(119, 12).interval(0.95), rel=1e-10)


def test_billiard_ball_figures():
    def integrate_kernel(a, b):
        return integrate.quad(lambda p: p**3 * (1 - p) ** 7, a, b)[0]

    actual = get_answer_values(get_result_tree("teaching/billiard-ball"))
    assert actual["between"] == approx(
        integrate_kernel(0.2, 0.5) / integrate_kernel(0, 1), rel=1e-10
    )
    assert (actual["between_before"], actual["between"]) == approx((0.3, 0.73), abs=5e-3)
    assert actual["next_stops_left"] == approx(4 / 12, rel=1e-10)


def test_laplace_cards_figures():
    tree = get_result_tree("teaching/laplace-cards")
    assert tree["groups"]["all"]["posterior"]["weights"] == approx([k / 44 for k in range(2, 10)])
    predictive = sum(Fraction(k, 44) * Fraction(k, 10) for k in range(2, 10))
    assert list(get_answer_values(tree).values()) == approx(
        [2 / 44, 9 / 44, 30 / 44, float(predictive)], rel=1e-12
    )


def test_two_of_ten_figures():
    tree, posterior = get_result_tree("teaching/two-of-ten"), stats.beta(3, 9)
    p = tree["groups"]["all"]["parameters"]["p"]
    assert p["eti"] == approx([0.06, 0.52], abs=5e-3)
    ((low, high),) = p["hdi"]
    assert (low, high) == approx((0.04, 0.48), abs=5e-3)
    assert posterior.pdf(low) == approx(posterior.pdf(high), rel=1e-8)
    assert posterior.cdf(high) - posterior.cdf(low) == approx(0.95, rel=1e-10)
    assert posterior.pdf(0.05) / posterior.pdf(0.5) == approx(1.7, abs=0.05)
    assert tree["answers"]["odds"]["hdi"][0][1] < high / (1 - high) - 0.03


def test_paris_births_figures():
    tree = get_result_tree("teaching/paris-births")
    assert get_answer_values(tree)["girls_more_likely"] == approx(1.15e-42, rel=5e-3, abs=0)
    low, high = tree["groups"]["all"]["parameters"]["p"]["eti"]
    assert (high - low) / 2 == approx(0.0014, abs=5e-5)
    assert get_answer_values(tree["sensitivity"]["firmly_even"])["girls_more_likely"] < 1e-40


def test_children_figures():
    actual = get_answer_values(get_result_tree("teaching/children"))
    assert (actual["higher_rate"], actual["more_children"]) == approx((0.97, 0.48), abs=5e-3)
    counts = np.arange(80)
    without, with_degree = stats.nbinom(219, 112 / 113), stats.nbinom(68, 45 / 46)
    assert actual["more_children"] == approx(
        with_degree.pmf(counts) @ without.sf(counts), rel=1e-10
    )


def test_four_accidents_figures():
    tree = get_result_tree("teaching/four-accidents")
    rate = tree["groups"]["all"]["parameters"]["rate"]
    estimates = [rate[name] for name in ("mle", "mode", "median", "mean")]
    assert estimates == approx([4, 3.5, 4.17, 4.5], abs=5e-3)
    assert rate["eti"] == approx([1.4, 9.5], abs=0.05)
    averaged = stats.gamma(4.5).expect(lambda rate: stats.poisson(rate).sf(9))
    assert get_answer_values(tree)["ten_or_more"] == approx(averaged, rel=1e-8)
    assert (stats.poisson(4).sf(9), averaged) == approx((0.008, 0.066), abs=5e-4)


def test_stopping_rules_figures():
    tree = get_result_tree("teaching/stopping-rules")
    posteriors = [item["groups"]["all"]["posterior"] for item in tree["analyses"].values()]
    assert [(item["alpha"], item["beta"]) for item in posteriors] == [(3.5, 9.5), (3, 9.5)]
    shared = sum(comb(13, k) for k in range(4, 14)) / 2**13
    assert list(get_answer_values(tree["sensitivity"]["shared_uniform"]).values()) == approx(
        [shared] * 2
    )


def test_trinomial_figures():
    tree = get_result_tree("teaching/trinomial")
    alpha = {"yes": 24.5, "no": 17.5, "undecided": 9.5}
    assert tree["groups"]["all"]["posterior"] == {"family": "dirichlet", "alpha": alpha}
    assert get_answer_values(tree)["yes_leads"] == approx(stats.beta(24.5, 17.5).sf(0.5), rel=1e-9)
    dirichlet, lead = stats.dirichlet(list(alpha.values())), np.array([1, -1, 0])
    assert tree["answers"]["lead"]["sd"] ** 2 == approx(lead @ dirichlet.cov() @ lead, rel=1e-8)
    assert tree["answers"]["lead"]["sd"] ** 2 > dirichlet.var()[:2].sum()


def test_haldane_figures():
    tree = get_result_tree("teaching/haldane")
    group = tree["groups"]["all"]
    assert (group["parameters"]["p"]["mean"], group["prior_size"]) == approx((0.05, 0))
    assert get_answer_values(tree)["below_5_percent"] == approx(0.62, abs=5e-3)
    assert get_answer_values(tree["sensitivity"]["uniform"])["below_5_percent"] == approx(
        0.28, abs=5e-3
    )


def test_lindley_paradox_figures():
    heads, tosses = 501_150, 10**6
    assert stats.binomtest(heads, tosses).pvalue == approx(0.02, abs=2e-3)
    # Under a uniform prior, every number of heads is equally likely.
    factor = stats.binom(tosses, 0.5).pmf(heads) * (tosses + 1)
    actual = get_answer_values(get_result_tree("teaching/lindley"))
    assert list(actual.values()) == approx([factor / (1 + factor), factor], rel=1e-9)


def test_historical_controls_figures():
    history, vague = stats.beta(0.22 * 45, 0.78 * 45), stats.uniform()

    def integrate_weighted(weight, weights=(0.8, 0.2)):
        def evaluate_integrand(p):
            prior = weights[0] * history.pdf(p) + weights[1] * vague.pdf(p)
            return weight(p) * prior * p**4 * (1 - p) ** 6

        return integrate.quad(evaluate_integrand, 0, 1, epsabs=0, epsrel=1e-11)[0]

    actual, total = (
        get_answer_values(get_result_tree("medicine/historical-controls")),
        integrate_weighted(np.ones_like),
    )
    assert actual["drug_is_better"] == approx(
        integrate_weighted(stats.beta(18, 14).sf) / total, rel=1e-8
    )
    assert actual["history_applies"] == approx(
        integrate_weighted(np.ones_like, (0.8, 0)) / total, rel=1e-8
    )


def test_elicited_failure_rate_figures():
    def compute_quantile_ratio(shape):
        return stats.gamma(shape).ppf(0.95) / stats.gamma(shape).median()

    shape = optimize.brentq(
        lambda shape: compute_quantile_ratio(shape) - 4000 / 1500, 0.5, 50, xtol=1e-13
    )
    lifetime = stats.invgamma(shape + 2, scale=4000 * stats.gamma(shape).median() + 12000)
    actual = get_answer_values(get_result_tree("reliability/elicited-failure-rate"))
    assert actual["meets_requirement"] == approx(lifetime.sf(2500), rel=1e-8)
