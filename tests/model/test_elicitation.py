"""Elicited priors satisfy their constraints, as evaluated by SciPy."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, special, stats

NORMAL = {"family": "normal", "sd": 1}
VARIANCE = {"family": "normal", "mean": 0}

# For each family: a compatible likelihood, SciPy's version, and a parameter generator.
FAMILIES = {
    "beta": (
        "binomial",
        lambda alpha, beta: stats.beta(alpha, beta),
        lambda draw: {"alpha": draw(0.3, 1e4), "beta": draw(0.5, 1e6)},
    ),
    "gamma": (
        "poisson",
        lambda shape, rate: stats.gamma(shape, scale=1 / rate),
        lambda draw: {"shape": draw(0.1, 1e5), "rate": draw(1e-100, 1e100)},
    ),
    "inverse_gamma": (
        VARIANCE,
        lambda shape, scale: stats.invgamma(shape, scale=scale),
        lambda draw: {"shape": draw(2.1, 1e4), "scale": draw(1e-60, 1e60)},
    ),
    "pareto": (
        "uniform",
        lambda shape, scale: stats.pareto(shape, scale=scale),
        lambda draw: {"shape": draw(2.1, 100), "scale": draw(1e-60, 1e60)},
    ),
    "normal": (
        NORMAL,
        lambda mean, sd: stats.norm(mean, sd),
        lambda draw: {"mean": -(size := draw(1e-100, 1e100)), "sd": size * draw(1e-4, 1e3)},
    ),
    "lognormal": (
        "poisson",
        lambda log_mean, log_sd: stats.lognorm(log_sd, scale=np.exp(log_mean)),
        lambda draw: {"log_mean": np.log(draw(1e-30, 1e30)), "log_sd": draw(0.01, 3)},
    ),
    "half_normal": (
        NORMAL,
        lambda sd: stats.halfnorm(scale=sd),
        lambda draw: {"sd": draw(1e-100, 1e100)},
    ),
}


def get_prior_parameters(fit):
    return {key: value.item() for key, value in fit.prior.to_spec().items() if key != "family"}


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("seed", range(4))
def test_elicitation_recovers_parameters(fit_spec, name, seed):
    likelihood, scipy_version, draw_parameters = FAMILIES[name]
    rng = np.random.default_rng(seed)
    expected = draw_parameters(
        lambda low, high: float(np.exp(rng.uniform(np.log(low), np.log(high))))
    )
    prior = scipy_version(**expected)
    levels = [(0.05, 0.95), (0.5, 0.9), (0.25, 0.3), (0.01, 0.5)][seed][: len(expected)]
    constraint_sets = [{"quantiles": {q: float(prior.ppf(q)) for q in levels}}]
    moments = {"mean": float(prior.mean()), "sd": float(prior.std())}
    constraint_sets.append(dict(list(moments.items())[: len(expected)]))
    for constraints in constraint_sets:
        assert get_prior_parameters(
            fit_spec(likelihood, {"family": name, **constraints})
        ) == approx(expected, rel=1e-7, abs=0)


@pytest.mark.parametrize(
    ("likelihood", "constraints", "expected"),
    [
        ("binomial", {"family": "beta", "mean": 0.25, "size": 8}, {"alpha": 2, "beta": 6}),
        ("poisson", {"family": "gamma", "mean": 2.5, "size": 4}, {"shape": 10, "rate": 4}),
        ("exponential", {"family": "gamma", "mean": 2.5, "size": 4}, {"shape": 4, "rate": 1.6}),
        (NORMAL, {"family": "normal", "mean": 3, "size": 16}, {"mean": 3, "sd": 0.25}),
        ("poisson", {"family": "gamma", "shape": 3, "mean": 12}, {"shape": 3, "rate": 0.25}),
        ("poisson", {"family": "gamma", "scale": 4, "sd": 8}, {"shape": 4, "rate": 0.25}),
    ],
)
def test_elicitation_rounds_parameters(fit_spec, likelihood, constraints, expected):
    assert get_prior_parameters(fit_spec(likelihood, constraints)) == expected


def test_elicitation_keeps_fixed_parameter(fit_spec):
    prior = get_prior_parameters(
        fit_spec(NORMAL, {"family": "student_t", "df": 3, "quantiles": {0.1: -2, 0.8: 5}})
    )
    assert stats.t(3, prior["location"], prior["scale"]).cdf([-2, 5]) == approx([0.1, 0.8])


def test_three_quantiles_determine_student_t(fit_spec):
    levels = [0.5, 0.75, 0.99]
    quantiles = dict(zip(levels, stats.t(4.5, 10, 2).ppf(levels).tolist(), strict=True))
    prior = get_prior_parameters(fit_spec(NORMAL, {"family": "student_t", "quantiles": quantiles}))
    assert prior == approx({"df": 4.5, "location": 10, "scale": 2})


def test_elicitation_of_logit_normal_from_moments(fit_spec):
    prior = get_prior_parameters(
        fit_spec("binomial", {"family": "logit_normal", "mean": 0.2, "sd": 0.15})
    )
    logit = stats.norm(prior["logit_mean"], prior["logit_sd"])
    moments = [logit.expect(lambda z, k=k: special.expit(z) ** k) for k in (1, 2)]
    assert moments == approx([0.2, 0.2**2 + 0.15**2], rel=1e-7)


@pytest.mark.parametrize("of", ["1 / rate", "expected", "1 / theta"])
def test_elicitation_from_transformed_moments(fit_spec, of):
    prior = get_prior_parameters(
        fit_spec("exponential", {"family": "gamma", "of": of, "mean": 900, "sd": 1200})
    )
    lifetime = stats.invgamma(prior["shape"], scale=prior["rate"])
    assert (lifetime.mean(), lifetime.std()) == approx((900, 1200), rel=1e-8)


def test_elicitation_from_heavy_tailed_moments(fit_spec):
    prior = get_prior_parameters(
        fit_spec("binomial", {"family": "beta", "of": "p / (1 - p)", "mean": 2, "sd": 9})
    )
    odds = stats.betaprime(prior["alpha"], prior["beta"])
    assert (odds.mean(), odds.std()) == approx((2, 9), rel=1e-8)


def test_elicitation_prefers_less_skewed_solution(fit_spec):
    quantiles = {0.95: float(stats.gamma(12).ppf(0.95))}
    prior = get_prior_parameters(
        fit_spec("poisson", {"family": "gamma", "mean": 12, "quantiles": quantiles})
    )
    assert prior == approx({"shape": 12, "rate": 1})


def test_elicitation_of_integer_parameter(fit_spec):
    likelihood = {"family": "hypergeometric", "population": 100}
    prior = get_prior_parameters(
        fit_spec(likelihood, {"family": "beta_binomial", "mean": 20, "sd": 10})
    )
    distribution = stats.betabinom(100, prior["alpha"], prior["beta"])
    assert (distribution.mean(), distribution.std()) == approx((20, 10))
    prior = get_prior_parameters(
        fit_spec(likelihood, {"family": "beta_binomial", "quantiles": {0.5: 20, 0.9: 40}})
    )
    assert stats.betabinom(100, prior["alpha"], prior["beta"]).cdf([20, 40]) == approx([0.5, 0.9])


def test_of_makes_normal_mean_and_sd_constraints(fit_spec):
    prior = get_prior_parameters(
        fit_spec(NORMAL, {"family": "normal", "of": "exp(mean)", "mean": 1.2, "sd": 0.5})
    )
    ratio = stats.lognorm(prior["sd"], scale=np.exp(prior["mean"]))
    assert (ratio.mean(), ratio.std()) == approx((1.2, 0.5), rel=1e-8)


def test_elicitation_with_bounded_decreasing_transform(fit_spec):
    constraints = {
        "family": "gamma",
        "of": "exp(-500 * rate)",
        "mean": 0.9,
        "quantiles": {0.05: 0.7},
    }
    prior = get_prior_parameters(fit_spec("exponential", constraints))
    scaled = stats.gamma(prior["shape"], scale=500 / prior["rate"])
    assert scaled.sf(-np.log(0.7)) == approx(0.05, rel=1e-8)
    survival = integrate.quad(lambda q: np.exp(-scaled.ppf(q)), 0, 1, epsabs=1e-11)[0]
    assert survival == approx(0.9, rel=1e-8)


def test_overdetermined_elicitation_reports_residuals(fit_spec):
    quantiles = {0.1: 0.1, 0.5: 0.3, 0.9: 0.4}
    fit = fit_spec("binomial", {"family": "beta", "quantiles": quantiles})
    alpha, beta = get_prior_parameters(fit).values()

    def compute_cost(a, b):
        logits = special.logit([stats.beta(a, b).ppf(list(quantiles)), list(quantiles.values())])
        return ((logits[0] - logits[1]) ** 2).sum()

    nearby = [
        compute_cost(alpha * i, beta * j) for i in (0.999, 1, 1.001) for j in (0.999, 1, 1.001)
    ]
    assert np.argmin(nearby) == 4
    (note,) = fit.notes
    assert f"{stats.beta(alpha, beta).median():.4g}" in note


def test_consistent_quantiles_add_no_note(fit_spec):
    quantiles = {q: float(stats.beta(3, 8).ppf(q)) for q in (0.1, 0.5, 0.9)}
    fit = fit_spec("binomial", {"family": "beta", "quantiles": quantiles})
    assert get_prior_parameters(fit) == approx({"alpha": 3, "beta": 8})
    assert not fit.notes


@pytest.mark.parametrize(
    ("likelihood", "constraints", "expected_message"),
    [
        ("binomial", {"family": "beta", "mean": 0.2, "sd": 0.5}, "above 0 and below 0.4"),
        ("binomial", {"family": "beta", "mean": 30, "sd": 5}, "above 0 and below 1"),
        ("poisson", {"family": "gamma", "quantiles": {0.1: 4, 0.9: 4}}, "out of order"),
        ("poisson", {"family": "gamma", "mean": 3}, "too little"),
        ("poisson", {"family": "gamma", "shape": 1, "rate": 1, "mean": 3}, "one or the other"),
        ("poisson", {"family": "gamma", "mean": 1, "quantiles": {0.5: 2}}, "must be below 1"),
        ("poisson", {"family": "half_cauchy", "mean": 1}, "no finite `mean`"),
        # The 95% quantile over the mean is greatest, exp(1.645² / 2), where `log_sd` is 1.645.
        ("poisson", {"family": "lognormal", "mean": 1, "quantiles": {0.95: 9}}, "below 3.868"),
        (NORMAL, {"family": "normal", "mean": 3, "quantiles": {0.9: 2}}, "must be above 3."),
        ("uniform", {"family": "pareto", "scale": 3, "mean": 2}, "must be above 3."),
        ("poisson", {"family": "lognormal", "mean": 1, "size": 4}, "only a conjugate prior"),
        (NORMAL, {"family": "normal", "mean": 1, "quantiles": {0.5: 1}}, "many `normal` priors"),
        (NORMAL, {"family": "normal", "of": "mean**2", "mean": 1, "sd": 1}, "neither rises"),
        (NORMAL, {"family": "normal", "of": "log(mean)", "mean": 1, "sd": 1}, "does not exist"),
        ("poisson", {"family": "gamma", "of": "1 / rat", "mean": 1, "sd": 1}, "mean `rate`?"),
        ("poisson", {"family": "gamma", "of": "exp(-rate)", "mean": 2, "sd": 1}, "below 1"),
    ],
)
def test_infeasible_constraints_report_valid_range(
    get_error_message, likelihood, constraints, expected_message
):
    assert expected_message in get_error_message(likelihood, constraints)


def test_elicitation_of_many_groups(fit_spec):
    rng = np.random.default_rng(7)
    alpha, beta = np.exp(rng.uniform(-0.5, 8, (2, 200)))
    low, high = stats.beta(alpha, beta).ppf([[0.1], [0.9]]).tolist()
    groups = {
        f"g{i}": {"family": "beta", "quantiles": {0.1: low[i], 0.9: high[i]}} for i in range(200)
    }
    prior = fit_spec("binomial", {"groups": groups}).prior.to_spec()
    assert prior["alpha"] == approx(alpha, rel=1e-7)
    assert prior["beta"] == approx(beta, rel=1e-7)
