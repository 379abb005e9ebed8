"""Hierarchical posteriors against brute-force integration and published figures."""

from math import inf

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import priorly

SCHOOLS = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
CLINICS = [3, 14, 0, 9, 22, 6, 1, 12, 30, 4], [40, 52, 31, 77, 60, 45, 38, 41, 66, 59]
AREAS = [2, 19, 0, 41, 7, 3, 66, 12, 5, 30], [3.5, 7.1, 2.2, 30.0, 12.4, 9.0, 21.5, 4.4, 11.2, 26.0]
# Tumours in 71 groups of rats: Tarone, Biometrics 38 (1982).
RATS = [
    [int(count) for count in column.split()]
    for column in (
        """0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 1 1 1 1 1 1 1 2 2 2 2 2 2 2 2 2 1 5 2 5 3 2 7 7 3 3 2 9 10
        4 4 4 4 4 4 4 10 4 4 4 5 11 12 5 5 6 5 6 6 6 6 16 15 15 9 4""",
        """20 20 20 20 20 20 20 19 19 19 19 18 18 17 20 20 20 20 19 19 18 18 25 24 23 20 20 20 20
        20 20 10 49 19 46 27 17 49 47 20 20 13 48 50 20 20 20 20 20 20 20 48 19 19 19 22 46 49 20
        20 23 19 22 20 20 20 52 46 47 24 14""",
    )
]
TOLERANCE = 1e-8


def build_hierarchical(**hyperpriors):
    return {"family": "hierarchical", **hyperpriors}


def get_group_summary(result, group):
    (summary,) = result["groups"][f"g{group}"]["parameters"].values()
    return summary


def assert_summary_matches(summary, expected, check_moments=True):
    low, high = summary["eti"]
    tails = [expected.cdf(low), expected.cdf(summary["median"]), expected.sf(high)]
    assert tails == approx([0.025, 0.5, 0.025], rel=TOLERANCE)
    ((low, high),) = summary["hdi"]
    assert expected.cdf(high) - expected.cdf(low) == approx(0.95, rel=TOLERANCE)
    assert low == 0 or expected.pdf(low) == approx(expected.pdf(high), rel=10 * TOLERANCE)
    if summary["mode"]:
        delta = 1e-4 * (high - low)
        left, right = expected.pdf(summary["mode"] - delta), expected.pdf(summary["mode"] + delta)
        assert left == approx(right, rel=1e-8)
    if check_moments:
        assert summary["mean"] == approx(expected.mean(), abs=TOLERANCE * expected.sd())
        assert summary["sd"] == approx(expected.sd(), rel=TOLERANCE)


@pytest.mark.parametrize(
    ("hyperpriors", "reference_options"),
    [
        ({}, {}),
        (
            {
                "sd": {"family": "half_cauchy", "scale": 5},
                "mean": {"family": "normal", "mean": 0, "sd": 5},
            },
            {"log_hyperprior": stats.halfcauchy(scale=5).logpdf, "mean": (0, 5)},
        ),
        (
            {"sd": {"family": "half_normal", "sd": 0.01}},
            {"log_hyperprior": stats.halfnorm(scale=0.01).logpdf},
        ),
        (
            {"sd": {"family": "lognormal", "log_mean": 1, "log_sd": 2}},
            {"log_hyperprior": stats.lognorm(2, scale=np.e).logpdf},
        ),
    ],
    ids=["flat", "half_cauchy", "narrow", "lognormal"],
)
def test_normal_marginals_match_reference(run_pooled, reference, hyperpriors, reference_options):
    result = run_pooled("normal_estimate", *SCHOOLS, build_hierarchical(**hyperpriors))
    model = reference.normal(*SCHOOLS, **reference_options)
    for group in (0, 4):
        assert_summary_matches(get_group_summary(result, group), model.get_group(group))
    assert_summary_matches(result["hyperparameters"]["mean"], model.get_population_mean())
    sd = result["hyperparameters"]["sd"]
    assert [model.sd_cdf(x) for x in (*sd["eti"], sd["median"])] == approx(
        [0.025, 0.975, 0.5], rel=TOLERANCE
    )
    assert sd["mean"] == approx(model.weights @ model.sd, rel=TOLERANCE)


def test_eight_schools_match_published_medians(run_pooled):
    """Gelman and others, Bayesian Data Analysis, table 5.3: medians of 200 draws."""
    result = run_pooled("normal_estimate", *SCHOOLS)
    medians = [get_group_summary(result, group)["median"] for group in range(8)]
    assert medians == approx([10, 8, 7, 7, 5, 6, 10, 8], abs=1)


@pytest.mark.parametrize(("groups", "finite"), [(3, 0), (4, 1), (5, 2)])
def test_moments_exist_only_with_enough_groups(run_pooled, reference, groups, finite):
    """The sd's density ends in its power 1 - groups."""
    data = [column[:groups] for column in SCHOOLS]
    result, model = run_pooled("normal_estimate", *data), reference.normal(*data)
    mean, sd = result["hyperparameters"].values()
    assert_summary_matches(get_group_summary(result, 0), model.get_group(0))
    assert_summary_matches(mean, model.get_population_mean(), check_moments=finite == 2)
    assert sd["mean"] == (approx(model.weights @ model.sd, rel=TOLERANCE) if finite else "inf")
    assert (sd["sd"] == "inf") == (finite < 2)
    assert (mean["mean"] is None) == (finite == 0)
    assert (mean["sd"] == "inf") == (finite == 1)


@pytest.mark.parametrize(("likelihood", "data"), [("binomial", CLINICS), ("poisson", AREAS)])
def test_count_marginals_match_reference(run_pooled, reference, likelihood, data):
    result = run_pooled(likelihood, *data, questions={"many": "P(next(30)[g1] >= 12)"})
    means = np.sinh(np.arange(-3, 3.1 if likelihood == "binomial" else 6, 0.25))
    model = reference.counts(likelihood, *data, means, np.arange(-11, 20.0))
    for group in (1, 3):
        assert_summary_matches(get_group_summary(result, group), model.get_group(group))
    mean, dispersion = result["hyperparameters"].values()
    assert dispersion["mean"] == "inf"
    y, n = (column[1] for column in data)
    if likelihood == "binomial":
        assert mean["mean"] == approx(model.weights @ model.mean, rel=TOLERANCE)
        conditional_pmf = stats.betabinom(30, model.a + y, model.b + n - y).pmf(
            np.arange(12, 31)[:, None]
        )
        many = conditional_pmf.sum(axis=0)
    else:
        assert mean["mean"] == "inf"
        many = stats.nbinom(model.a + y, (model.b + n) / (model.b + n + 30)).sf(11)
    assert result["answers"]["many"]["value"] == approx(model.weights @ many, rel=TOLERANCE)


def test_rat_tumours_match_published_estimates(run_pooled, reference):
    """Bayesian Data Analysis, section 5.3, finds alpha near 2.4 and beta near 14.3."""
    result = run_pooled("binomial", *RATS)
    mean, size = result["hyperparameters"].values()
    assert mean["mean"] == approx(2.4 / 16.7, abs=0.002)
    assert size["median"] == approx(16.7, rel=0.1)
    model = reference.counts("binomial", *RATS, np.linspace(-3, -0.6, 13), np.arange(0, 20, 0.5))
    assert_summary_matches(get_group_summary(result, 70), model.get_group(70))


def test_hyperparameter_quantiles_match_reference(run_pooled, reference):
    """The grid has a breakpoint at each reported value, so that the mass below it is exact."""
    mean, size = run_pooled("binomial", *CLINICS)["hyperparameters"].values()
    breakpoints = [[*summary["eti"], summary["median"]] for summary in (mean, size)]
    means = np.sort([*np.sinh(np.linspace(-3, 3, 25)), *special.logit(breakpoints[0])])
    model = reference.counts(
        "binomial", *CLINICS, means, np.sort([*range(-11, 20), *np.log(breakpoints[1])])
    )
    for values, quantiles in zip((model.mean, model.size), breakpoints, strict=True):
        below = [model.weights @ (values < x) for x in quantiles]
        assert below == approx([0.025, 0.975, 0.5], rel=TOLERANCE)


def test_hyperpriors_are_densities_in_mean_and_shape(run_pooled, reference):
    prior = build_hierarchical(
        mean={"family": "gamma", "shape": 2, "rate": 1, "lower": 1},
        shape={"family": "gamma", "shape": 3, "rate": 0.5},
    )
    result = run_pooled("poisson", *AREAS, prior)
    model = reference.counts(
        "poisson",
        *AREAS,
        np.linspace(0, 4, 21),
        np.linspace(-6, 5, 23),
        lambda mean, shape: stats.gamma(2).logpdf(mean) + stats.gamma(3, scale=2).logpdf(shape),
    )
    assert_summary_matches(get_group_summary(result, 1), model.get_group(1))
    for summary, values in zip(
        result["hyperparameters"].values(), (model.mean, model.size), strict=True
    ):
        assert summary["mean"] == approx(model.weights @ values, rel=TOLERANCE)


def test_many_binomial_groups_match_reference(run_pooled, reference):
    rng = np.random.default_rng(5)
    trials = rng.integers(20, 400, 400)
    data = rng.binomial(trials, rng.beta(4, 16, 400)), trials
    result = run_pooled("binomial", *data, questions={"none": "P(next(5)[g0] == 0)"})
    model = reference.counts("binomial", *data, np.linspace(-1.8, -1, 9), np.linspace(2, 4, 9))
    none = stats.betabinom(5, *model.get_group(0).components.args).pmf(0) @ model.weights
    assert result["answers"]["none"]["value"] == approx(none, rel=TOLERANCE)
    for group in (0, int(np.argmax(data[0] / trials))):
        assert_summary_matches(get_group_summary(result, group), model.get_group(group))
    assert result["hyperparameters"]["mean"]["mean"] == approx(
        model.weights @ model.mean, rel=TOLERANCE
    )


@pytest.mark.parametrize("mean_sd", [None, 0.02], ids=["flat", "in_conflict"])
def test_many_normal_groups_with_conflicting_hyperprior(run_pooled, reference, mean_sd):
    rng = np.random.default_rng(6)
    data = rng.normal(0, 1.5, 60), rng.uniform(0.8, 1.2, 60)
    prior = (
        build_hierarchical(mean={"family": "normal", "mean": 9, "sd": mean_sd}) if mean_sd else None
    )
    result = run_pooled("normal_estimate", *data, prior or "hierarchical")
    model = reference.normal(*data, mean=(9, mean_sd or inf), max_log_sd=8)
    assert_summary_matches(get_group_summary(result, 0), model.get_group(0))
    assert_summary_matches(result["hyperparameters"]["mean"], model.get_population_mean())


@pytest.mark.parametrize("threshold", [60, 120, 250])
def test_group_tail_matches_reference(run_pooled, reference, threshold):
    result = run_pooled(
        "normal_estimate", *SCHOOLS, questions={"far": f"P(mean[g0] > {threshold})"}
    )
    expected = reference.normal(*SCHOOLS).get_group(0).sf(threshold)
    assert result["answers"]["far"]["value"] == approx(expected, rel=TOLERANCE, abs=0)


def test_empty_group_gets_population_and_affects_no_other(run_pooled):
    without = run_pooled("binomial", *CLINICS)
    result = run_pooled("binomial", *([*column, 0] for column in CLINICS))
    assert get_group_summary(result, 10)["mean"] == approx(
        without["hyperparameters"]["mean"]["mean"], rel=TOLERANCE
    )
    assert get_group_summary(result, 10)["sd"] > get_group_summary(result, 0)["sd"]
    assert get_group_summary(result, 0)["eti"] == approx(
        get_group_summary(without, 0)["eti"], rel=TOLERANCE
    )


def test_rate_without_exposure_has_infinite_mean(run_pooled):
    result = run_pooled("poisson", *([*column, 0] for column in AREAS))
    assert get_group_summary(result, 10)["mean"] == "inf"
    assert 0.5 < get_group_summary(result, 10)["median"] < 3


def test_huge_counts_match_normal_approximation(run_pooled):
    """With 1e12 trials the two models differ by about 1e-6 of a standard error."""
    trials, se = 10**12, np.sqrt(0.1 * 0.9 / 1e12)
    offsets = np.array([3, -2, 9, 0, -5, 4, 1, -7]) * 10**5
    counted = run_pooled("binomial", trials // 10 + offsets, [trials] * 8)
    estimated = run_pooled("normal_estimate", offsets / trials / se, [1] * 8)
    for group in (1, 2):
        bounds = (np.array(get_group_summary(counted, group)["eti"]) - 0.1) / se
        assert bounds == approx(get_group_summary(estimated, group)["eti"], abs=1e-4)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_posterior_is_scale_equivariant(run_pooled, scale):
    scaled = run_pooled("normal_estimate", *(np.array(SCHOOLS) * scale))
    unscaled = run_pooled("normal_estimate", *SCHOOLS)
    assert np.array(get_group_summary(scaled, 0)["eti"]) / scale == approx(
        get_group_summary(unscaled, 0)["eti"], rel=TOLERANCE
    )


def test_point_hyperpriors_equal_fixed_prior(run_pooled):
    points = {name: {"family": "point", "value": v} for name, v in (("mean", 0.2), ("size", 10))}
    result = run_pooled("binomial", *CLINICS, build_hierarchical(**points))
    assert_summary_matches(get_group_summary(result, 1), add_sd_alias(stats.beta(2 + 14, 8 + 38)))


def add_sd_alias(frozen):
    frozen.sd = frozen.std
    return frozen


def test_discrete_sd_is_weighted_by_evidence(run_pooled, reference):
    values = [0.001, 5, 20]
    prior = build_hierarchical(sd={"family": "discrete", "values": values})
    weights = special.softmax(reference.normal(*SCHOOLS).condition_on_sd(np.array(values))[2])
    result = run_pooled("normal_estimate", *SCHOOLS, prior)
    assert result["hyperparameters"]["sd"]["mean"] == approx(weights @ values, rel=TOLERANCE)


def test_proper_hyperpriors_give_proper_prior(run_pooled):
    prior = build_hierarchical(
        mean={"family": "normal", "mean": 1, "sd": 3}, sd={"family": "half_normal", "sd": 4}
    )
    questions = {"spread": "prior(SD(mean[g0]))", "gap": "prior(SD(mean[g0] - mean[g1]))"}
    answers = run_pooled("normal_estimate", *SCHOOLS, prior, questions=questions)["answers"]
    assert answers["spread"]["value"] == approx(5, rel=TOLERANCE)
    assert answers["gap"]["value"] == approx(4 * np.sqrt(2), rel=TOLERANCE)
    without_data = priorly.run({"likelihood": "normal_estimate", "prior": prior}).to_dict()
    assert without_data["groups"]["all"]["parameters"]["mean"]["sd"] == approx(5, rel=TOLERANCE)


def test_posterior_is_calibrated():
    """With parameters drawn from the prior, the posterior CDF at their true values is uniform."""
    rng, ranks = np.random.default_rng(7), []
    prior = build_hierarchical(
        mean={"family": "beta", "alpha": 4, "beta": 8},
        size={"family": "lognormal", "log_mean": 2.5, "log_sd": 0.5},
    )
    for _ in range(25):
        mean, size = rng.beta(4, 8), rng.lognormal(2.5, 0.5)
        p = rng.beta(mean * size, (1 - mean) * size, 8)
        data = {"successes": rng.binomial(12, p).tolist(), "trials": [12] * 8}
        groups = {f"g{i}": {k: v[i] for k, v in data.items()} for i in range(8)}
        questions = {f"q{i}": f"P(p[g{i}] < {p[i]:.17g})" for i in range(8)}
        spec = {"likelihood": "binomial", "prior": prior, "data": {"groups": groups}}
        answers = priorly.run(spec | {"questions": questions}).tree["answers"]
        ranks += [priorly.result.to_json_value(answers[name])["value"] for name in questions]
    assert stats.kstest(ranks, "uniform").pvalue > 0.05
