"""Questions across hierarchical groups, which share their uncertainty about the population."""

import numpy as np
from pytest import approx, mark
from scipy import special, stats

SCHOOLS = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
CLINICS = [3, 14, 0, 9, 22, 6, 1, 12, 30, 4], [40, 52, 31, 77, 60, 45, 38, 41, 66, 59]
TOLERANCE = 1e-8


def test_normal_differences_and_sums_match_reference(run_pooled, reference):
    questions = {
        "ahead": "P(mean[g0] > mean[g2])",
        "far_ahead": "P(mean[g0] - mean[g2] > 0.5)",
        "gap": "mean[g0] - mean[g2]",
        "sum": "mean[g0] + mean[g2]",
    }
    answers = run_pooled("normal_estimate", *SCHOOLS, questions=questions)["answers"]
    model = reference.normal(*SCHOOLS)
    difference, total = (
        model.get_linear_combination([1, 0, sign, 0, 0, 0, 0, 0]) for sign in (-1.0, 1.0)
    )
    assert answers["ahead"]["value"] == approx(difference.sf(0), rel=TOLERANCE)
    assert answers["far_ahead"]["value"] == approx(difference.sf(0.5), rel=TOLERANCE)
    for summary, distribution in ((answers["gap"], difference), (answers["sum"], total)):
        levels = [distribution.cdf(x) for x in (*summary["eti"], summary["median"])]
        assert levels == approx([0.025, 0.975, 0.5], abs=TOLERANCE)
        assert summary["sd"] == approx(distribution.sd(), rel=TOLERANCE)
    # Independent groups would give the difference and the sum the same sd.
    assert answers["gap"]["sd"] < 0.9 * answers["sum"]["sd"]


def test_two_group_comparison_matches_difference_distribution(run_pooled, reference):
    data = [101.0, 102.5], [0.8, 1.1]
    result = run_pooled(
        "normal_estimate",
        *data,
        {"family": "hierarchical", "sd": {"family": "half_normal", "sd": 1}},
        compare={"baseline": "g0"},
        decision={"bold": "P(mean[g1] > mean[g0]) > 0.8", "mild": "P(mean[g1] > mean[g0]) > 0.6"},
    )
    difference = reference.normal(
        *data, stats.halfnorm.logpdf, max_log_sd=4
    ).get_linear_combination([-1.0, 1.0])
    actual = result["compare"]["g1"]
    assert [actual["p_best"], actual["p_beats_baseline"]] == approx(
        [difference.sf(0)] * 2, rel=TOLERANCE
    )
    mean, sd = difference.components.mean(), difference.components.std()
    shortfall = sd * stats.norm.pdf(mean / sd) - mean * stats.norm.sf(mean / sd)
    assert actual["expected_loss"] == approx(difference.weights @ shortfall, rel=TOLERANCE)
    assert difference.cdf(actual["difference"]["median"]) == approx(0.5, abs=TOLERANCE)
    assert 0.6 < difference.sf(0) < 0.8
    assert result["decision"]["verdict"] == "mild"


def test_proportion_queries_match_reference(run_pooled, reference):
    questions = {
        "ahead": "P(p[g1] > p[g7])",
        "both": "P(p[g1] > 0.25 and p[g7] > 0.25)",
        "both_next": "P(next[g1] + next[g7] == 2)",
        "gap": "p[g1] - p[g7]",
        "ratio": "p[g1] / p[g7]",
    }
    answers = run_pooled("binomial", *CLINICS, questions=questions)["answers"]
    means, log_sizes = np.sinh(np.linspace(-2.5, 2, 10)), np.arange(-9, 14.0, 1.5)
    model = reference.counts("binomial", *CLINICS, means, log_sizes)
    first, second = model.get_group(1).components, model.get_group(7).components
    both = model.weights @ (first.sf(0.25) * second.sf(0.25))
    assert answers["both"]["value"] == approx(both, rel=1e-7)
    assert answers["both_next"]["value"] == approx(
        model.weights @ (first.mean() * second.mean()), rel=1e-7
    )
    nodes, weights = np.polynomial.hermite_e.hermegauss(32)
    other = second.ppf(stats.norm.cdf(nodes)[:, None])

    def compute_cdf(bound):
        return weights @ first.cdf(bound) @ model.weights / weights.sum()

    assert answers["ahead"]["value"] == approx(1 - compute_cdf(other), rel=1e-7)
    assert compute_cdf(other + answers["gap"]["eti"][0]) == approx(0.025, abs=1e-7)
    assert compute_cdf(other * answers["ratio"]["median"]) == approx(0.5, abs=1e-7)


def evaluate_summary_levels(summary, cdf):
    """Return `cdf` at the summary's quantiles, and the mass in its highest-density region."""
    inside = sum(cdf(high) - cdf(low) for low, high in summary["hdi"])
    return [*(cdf(x) for x in (*summary["eti"], summary["median"])), inside]


def test_lift_with_baseline_near_zero(run_pooled, reference):
    lift = run_pooled("normal_estimate", *SCHOOLS, questions={"lift": "mean[g2] / mean[g0] - 1"})
    lift, model = lift["answers"]["lift"], reference.normal(*SCHOOLS, max_log_sd=8)
    weights = model.weights[significant := model.weights > 1e-13]
    (a, var_a), (b, var_b), (_, var_difference) = (
        (distribution.mean()[significant], distribution.var()[significant])
        for first, second in ((0, 1.0), (1.0, 0), (-1.0, 1.0))
        for distribution in [
            model.get_linear_combination([first, 0, second, 0, 0, 0, 0, 0]).components
        ]
    )
    coefficient = (var_a - var_difference - var_b) / 2 / var_b
    residual_sd = np.sqrt(var_difference - coefficient**2 * var_b)
    sizes, widths = reference.composite(
        np.r_[0, np.geomspace(1e-9, 1, 40), np.arange(1.5, 14, 0.5)]
    )

    def cdf(x):
        total = 0
        for sign in (-1, 1):
            base = sign * sizes[:, None] * np.sqrt(var_b)
            below = stats.norm.cdf(
                sign * (x * base - (a - b) - coefficient * (base - b)) / residual_sd
            )
            total += widths @ (stats.norm.pdf((base - b) / np.sqrt(var_b)) * below) @ weights
        return total

    assert evaluate_summary_levels(lift, cdf) == approx([0.025, 0.975, 0.5, 0.95], abs=TOLERANCE)
    assert (lift["method"], lift["mean"], lift["sd"]) == ("quadrature", None, None)
    assert lift["error"] < 1e-6


@mark.parametrize(
    ("likelihood", "events", "sizes", "means"),
    [
        ("binomial", *CLINICS, np.sinh(np.linspace(-2.5, 2, 10))),
        ("binomial", np.subtract(*CLINICS[::-1]), CLINICS[1], np.sinh(np.linspace(-2, 2.5, 10))),
        ("poisson", *CLINICS, np.sinh(np.linspace(-2, 3, 15)) - 2),
    ],
)
def test_contrasts_with_few_baseline_events(
    run_pooled, reference, likelihood, events, sizes, means
):
    """The third group has no events, or only events, and the baseline very few."""
    name = "p" if likelihood == "binomial" else "rate"
    questions = {"gap": f"{name}[g2] - {name}[g6]", "lift": f"{name}[g2] / {name}[g6] - 1"}
    answers = run_pooled(likelihood, events, sizes, questions=questions)["answers"]
    model = reference.counts(likelihood, events, sizes, means, np.arange(-9, 17.0, 1.5))
    significant = model.weights > 1e-11
    weights, distributions = (
        model.weights[significant],
        [model.get_group(g).components for g in (2, 6)],
    )
    first, second = (
        distribution.dist(
            *(a[significant] for a in distribution.args),
            **{k: a[significant] for k, a in distribution.kwds.items()},
        )
        for distribution in distributions
    )
    # The tanh-sinh rule, over the levels of the baseline at which the other's bound is not met.
    t = np.arange(-3, 3.01, 0.2)[:, None]
    levels = special.expit(np.pi * np.sinh(t))
    widths = 0.2 * np.pi * np.cosh(t) * levels * (1 - levels)

    def compute_cdf(bound, start, stop):
        low, high = second.cdf(start), second.cdf(stop)
        probabilities = first.cdf(bound(second.ppf(low + (high - low) * levels)))
        return weights @ ((high - low) * (widths * probabilities).sum(axis=0) + 1 - high)

    upper = 1 if likelihood == "binomial" else np.inf
    difference, ratio = answers["gap"]["eti"][1], answers["lift"]["median"] + 1
    assert compute_cdf(lambda x: x + difference, -difference, upper - difference) == approx(
        0.975, abs=2e-7
    )
    assert compute_cdf(lambda x: x * ratio, 0, upper / ratio) == approx(0.5, abs=2e-7)
    assert answers["gap"]["error"] < 1e-6


def test_lift_of_similar_groups_has_mode_zero(run_pooled):
    """Every group has many events, so nothing lies near a lift of -1."""
    data = [50, 51, 49, 50, 50], [500] * 5
    lift = run_pooled("binomial", *data, questions={"lift": "p[g1] / p[g0] - 1"})["answers"]["lift"]
    assert lift["mode"] == approx(0, abs=1e-5)
    questions = {"below": f"P(p[g1] / p[g0] - 1 < {lift['eti'][0]!r})"}
    below = run_pooled("binomial", *data, questions=questions)["answers"]["below"]["value"]
    assert below == approx(0.025, abs=TOLERANCE)


LIFETIMES = [14, 9, 22, 5, 17, 11], [910.0, 1320, 2050, 980, 1140, 1500]
SHAPE = {"family": "hierarchical", "shape": {"family": "gamma", "shape": 12, "rate": 2}}


def build_lifetime_reference(reference):
    """Each group's rate at the nodes of a grid, and their weights."""
    grid = np.linspace(-6.5, -2.3, 5), np.linspace(-1.5, 3.5, 4)
    model = reference.counts(
        "poisson", *LIFETIMES, *grid, lambda m, k: stats.gamma(12, scale=0.5).logpdf(k) - np.log(m)
    )
    return [model.get_group(g).components for g in range(6)], model.weights


@mark.parametrize("better", ["higher", "lower"])
def test_mean_lifetime_ranking_matches_reference(run_pooled, reference, better):
    actual = run_pooled("exponential", *LIFETIMES, SHAPE, compare={"better": better})["compare"]
    distributions, weights = build_lifetime_reference(reference)
    rate = np.exp(np.arange(-9, -2.5, 0.07))[:, None]
    worse = np.array(
        [
            distribution.sf(rate) if better == "higher" else distribution.cdf(rate)
            for distribution in distributions
        ]
    )
    for g in (0, 3):
        others_worse = np.delete(worse, g, axis=0).prod(axis=0)
        p_best = 0.07 * (distributions[g].pdf(rate) * rate * others_worse).sum(axis=0) @ weights
        loss = 0.07 * (worse[g] * (1 - others_worse) / rate).sum(axis=0) @ weights
        assert actual[f"g{g}"]["p_best"] == approx(p_best, rel=1e-6)
        assert actual[f"g{g}"]["expected_loss"] == approx(loss, rel=1e-6)


def test_pair_functions_use_quadrature(run_pooled, reference):
    questions = {"saved": "1 - rate[g1] / rate[g0]", "longer": "expected[g1] - expected[g0]"}
    answers = run_pooled("exponential", *LIFETIMES, SHAPE, questions=questions)["answers"]
    (first, second, *_), weights = build_lifetime_reference(reference)
    rate = np.exp(np.arange(-8, -2.5, 0.07))[:, None]

    def compute_cdf(bound):
        return 0.07 * (first.pdf(rate) * rate * second.sf(bound)).sum(axis=0) @ weights

    saved, longer = answers["saved"]["eti"][0], answers["longer"]["eti"][1]
    assert compute_cdf(rate * (1 - saved)) == approx(0.025, abs=1e-7)
    assert compute_cdf(1 / (1 / rate + longer)) == approx(0.975, abs=1e-7)
    assert {answer["method"] for answer in answers.values()} == {"quadrature"}


def test_ratio_of_groups_not_jointly_normal(run_pooled):
    """A hyperprior this diffuse is effectively flat, under which the ratio has a closed form."""
    diffuse = {
        "family": "hierarchical",
        "mean": {"family": "student_t", "df": 5, "location": 0, "scale": 1e7},
    }
    questions = {"q": "1 - mean[g2] / mean[g0]"}
    actual, expected = (
        run_pooled("normal_estimate", *SCHOOLS, prior, questions=questions)["answers"]["q"]
        for prior in (diffuse, "hierarchical")
    )
    assert actual["method"] == expected["method"] == "quadrature"
    assert actual["eti"] == approx(expected["eti"], abs=actual["error"])
    assert actual["error"] < 1e-3
