"""Rare events, whose mass lies in the far tails of the hyperposterior."""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

from priorly.model.pooling import rare_events

TOLERANCE = 1e-8
HYPERPRIORS = {
    "flat": ({}, lambda sd: 0),
    "narrow": ({"sd": {"family": "half_normal", "sd": 0.05}}, stats.halfnorm(scale=0.05).logpdf),
    "bounded": ({"sd": {"family": "uniform", "upper": np.e**2}}, stats.uniform(0, np.e**2).logpdf),
}


def simulate_groups(group_count, sd):
    """The first group is nearly uninformative, so its tails are those of the population."""
    rng = np.random.default_rng(group_count)
    se = np.r_[30, rng.uniform(0.5, 2, group_count - 1)]
    return rng.normal(0, np.hypot(se, sd)), se


def compute_log_tail(model, distribution, x):
    return special.logsumexp(model.log_weights + distribution.components.logsf(x))


@pytest.mark.parametrize(
    ("group_count", "sd", "hyperprior"),
    [(3, 1, "narrow"), (8, 2, "bounded"), (20, 2, "flat"), (45, 0, "flat"), (150, 3, "flat")],
)
def test_normal_tails_have_relative_accuracy(run_pooled, reference, group_count, sd, hyperprior):
    hyperpriors, log_density = HYPERPRIORS[hyperprior]
    data = simulate_groups(group_count, sd)
    model, tails = reference.normal(*data, log_density, max_log_sd=12), {}
    for name, sign in (("mean[g0]", 0), ("mean[g0] + mean[g1]", 1), ("mean[g0] - mean[g1]", -1)):
        distribution = model.get_linear_combination(np.r_[1.0, sign, np.zeros(group_count - 2)])
        for x in (distribution.mean() + distribution.sd() * np.array([0.3, 8, 40])).tolist():
            tails[f"P({name} > {x!r})"] = compute_log_tail(model, distribution, x)
    questions = {f"q{i}": text for i, text in enumerate(tails)}
    prior = {"family": "hierarchical", **hyperpriors}
    answers = run_pooled("normal_estimate", *data, prior, questions=questions)["answers"]
    for name, text in questions.items():
        actual = answers[name]
        assert actual["log10"] * np.log(10) == approx(tails[text], abs=TOLERANCE), text
        assert abs(actual["value"] - np.exp(tails[text])) <= actual["error"], text
        assert actual["error"] <= 2 * TOLERANCE * actual["value"], text


def test_tail_with_sd_at_hyperprior_bound(run_pooled, reference):
    """The sd is nearly degenerate, so rules with the minimum node count would be identical."""
    data, steps = simulate_groups(400, 40), np.geomspace(1e-9, 0.1, 40)
    prior = {"family": "hierarchical", "sd": {"family": "uniform", "upper": np.e}}
    model = reference.normal(
        *data, stats.uniform(0, np.e).logpdf, max_log_sd=2, breakpoints=1 - steps
    )
    distribution = model.get_linear_combination(np.r_[1.0, -1, np.zeros(398)])
    x = float(distribution.mean() + 40 * distribution.sd())
    questions = {"q": f"P(mean[g0] - mean[g1] > {x!r})"}
    actual = run_pooled("normal_estimate", *data, prior, questions=questions)["answers"]["q"]
    assert actual["log10"] * np.log(10) == approx(
        compute_log_tail(model, distribution, x), abs=TOLERANCE
    )


def test_expected_excess_over_rare_threshold(run_pooled, reference):
    data = simulate_groups(30, 1)
    model = reference.normal(*data, max_log_sd=12)
    distribution = model.get_group(0).components
    z = (60 - distribution.mean()) / distribution.std()
    # The mean excess over the threshold, from the Mills ratio.
    excess = distribution.std() * (np.sqrt(2 / np.pi) / special.erfcx(z / np.sqrt(2)) - z)
    expected = np.exp(model.log_weights + distribution.logsf(60)) @ excess
    answers = run_pooled("normal_estimate", *data, questions={"q": "E(max(mean[g0] - 60, 0))"})
    assert expected < 1e-20
    assert answers["answers"]["q"]["value"] == approx(expected, rel=TOLERANCE, abs=0)


def test_rate_tail_has_relative_accuracy(run_pooled, reference):
    rng = np.random.default_rng(3)
    exposure = np.r_[0.01, rng.uniform(5, 40, 39)]
    events = rng.poisson(exposure * rng.gamma(12, 1 / 12, 40))
    questions = {"high": "P(rate[g0] > 60)", "ahead": "P(rate[g0] > 40 * rate[g1])"}
    answers = run_pooled("poisson", events, exposure, questions=questions)["answers"]
    means, log_shapes = np.sinh(np.linspace(-1, 2, 16)), np.arange(-3, 8, 0.5)
    model = reference.counts("poisson", events, exposure, means, log_shapes, max_log_drop=200)
    (a, b), (c, d) = ((model.a + events[g], model.b + exposure[g]) for g in (0, 1))
    ahead = model.weights @ special.betainc(c, a, d / (d + 40 * b))
    assert ahead < 1e-12
    assert answers["ahead"]["value"] == approx(ahead, rel=TOLERANCE, abs=0)
    assert answers["high"]["value"] == approx(model.get_group(0).sf(60), rel=TOLERANCE, abs=0)


def test_exhausted_budget_reports_only_error_bound(run_pooled, reference, monkeypatch):
    monkeypatch.setattr(rare_events, "_MAX_COST", 0)
    data = simulate_groups(45, 0)
    distribution = reference.normal(*data, max_log_sd=12).get_linear_combination(
        np.r_[1.0, 1, np.zeros(43)]
    )
    questions = {"far": "P(mean[g0] + mean[g1] > 60)"}
    actual = run_pooled("normal_estimate", *data, questions=questions)["answers"]["far"]
    assert (actual["value"], actual["log10"]) == (0, None)
    assert distribution.sf(60) < actual["error"] < 1e-9


def test_tiny_p_best_has_relative_accuracy(run_pooled, reference):
    """Given the sd, the differences from the other two groups are correlated normals."""
    data = [0.0, 21, 24], [1.0, 1.5, 0.8]
    model = reference.normal(*data, max_log_sd=30)
    (m, v), (n, w), (_, var_difference) = (
        (distribution.mean(), distribution.var())
        for factors in ([1.0, -1, 0], [1.0, 0, -1], [0, 1.0, -1])
        for distribution in [model.get_linear_combination(factors).components]
    )
    coefficient = (v + w - var_difference) / 2 / v
    steps, widths = reference.composite(np.r_[0, np.geomspace(0.01, 12, 14)])
    difference = steps[:, None] * np.sqrt(v)
    both = stats.norm.logpdf(difference, m, np.sqrt(v))
    both += stats.norm.logsf(0, n + coefficient * (difference - m), np.sqrt(w - coefficient**2 * v))
    expected = widths @ np.exp(both + model.log_weights) @ np.sqrt(v)
    actual = run_pooled("normal_estimate", *data, compare={})["compare"]["g0"]
    assert expected < 1e-60
    assert actual["p_best"] == approx(expected, rel=TOLERANCE, abs=0)
    assert actual["error"] < 2 * TOLERANCE * expected
