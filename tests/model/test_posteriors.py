"""Every kind of prior, against mpmath's integral of prior × likelihood."""

import mpmath as mp
import numpy as np
import pytest
from pytest import approx

INF = mp.inf


def build_beta_pdf(a, b):
    return lambda p: p ** (a - 1) * (1 - p) ** (b - 1) / mp.beta(a, b)


def build_gamma_pdf(a, b):
    return lambda x: b**a * x ** (a - 1) * mp.exp(-b * x) / mp.gamma(a)


def build_lognormal_pdf(m, s):
    return lambda x: mp.npdf(mp.log(x), m, s) / x


def build_student_pdf(df, m, s):
    scale = s * mp.sqrt(df) * mp.beta(df / 2, 0.5)
    return lambda x: (1 + ((x - m) / s) ** 2 / df) ** (-(df + 1) / 2) / scale


def build_binomial_likelihood(y, n):
    return lambda p: mp.binomial(n, y) * p**y * (1 - p) ** (n - y)


def build_poisson_likelihood(y, exposure):
    return lambda rate: (rate * exposure) ** y * mp.exp(-rate * exposure) / mp.factorial(y)


def build_iid_likelihood(density, values):
    return lambda theta: mp.fprod(density(x, theta) for x in values)


NORMAL = {"family": "normal", "sd": 2}
VALUES = [2.2, 5.1, 3.7]
ANGLES = [2.9, -3.0, 3.1]

# likelihood, data, prior; then the prior's kernel, the likelihood, and quadrature breakpoints
CASES = {
    "lognormal on a rate": (
        ("poisson", {"total": 31, "exposure": 4.5}),
        {"family": "lognormal", "log_mean": 0.2, "log_sd": 0.6},
        (build_lognormal_pdf(0.2, 0.6), build_poisson_likelihood(31, 4.5), [0, 3, 6, 12, INF]),
    ),
    "logit-normal on a proportion": (
        ("binomial", {"successes": 0, "trials": 40}),
        {"family": "logit_normal", "logit_mean": -1, "logit_sd": 1.5},
        (
            lambda p: mp.npdf(mp.log(p / (1 - p)), -1, 1.5) / (p * (1 - p)),
            build_binomial_likelihood(0, 40),
            [0, 0.01, 0.1, 1],
        ),
    ),
    "two peaks from a heavy tail": (
        (NORMAL, {"values": [8]}),
        {"family": "student_t", "df": 1, "location": 0, "scale": 0.02},
        (
            build_student_pdf(1, 0, 0.02),
            lambda m: mp.npdf(8, m, 2),
            [-INF, -1, -0.05, 0, 0.05, 1, 8, INF],
        ),
    ),
    "a support narrower than the parameter's": (
        (NORMAL, {"values": [-3.5, -1]}),
        {"family": "half_normal", "sd": 3},
        (
            lambda m: mp.npdf(m, 0, 3),
            build_iid_likelihood(lambda x, m: mp.npdf(x, m, 2), [-3.5, -1]),
            [0, 2, INF],
        ),
    ),
    "a beta prior on a rate": (
        ("poisson", {"total": 9, "exposure": 4}),
        {"family": "beta", "alpha": 2, "beta": 3},
        (build_beta_pdf(2, 3), build_poisson_likelihood(9, 4), [0, 1]),
    ),
    "a likelihood that cuts the support": (
        ("uniform", {"values": VALUES}),
        {"family": "gamma", "shape": 2, "rate": 0.5},
        (build_gamma_pdf(2, 0.5), lambda u: u**-3 if u >= 5.1 else 0, [0, 5.1, 10, INF]),
    ),
    "one value that cuts the support": (
        ("uniform", {"values": [5.1]}),
        {"family": "lognormal", "log_mean": 1, "log_sd": 0.5},
        (build_lognormal_pdf(1, 0.5), lambda u: 1 / u if u >= 5.1 else 0, [0, 5.1, 10, INF]),
    ),
    "a half-Cauchy on a variance": (
        ({"family": "normal", "mean": 3}, {"values": [*VALUES, 1.5, 4]}),
        {"family": "half_cauchy", "scale": 2},
        (
            lambda v: 1 / (4 + v**2),
            build_iid_likelihood(lambda x, v: mp.npdf(x, 3, mp.sqrt(v)), [*VALUES, 1.5, 4]),
            [0, 1, 5, 100, INF],
        ),
    ),
    "a normal truncated to fit a proportion": (
        ("binomial", {"successes": 3, "trials": 11}),
        {"family": "normal", "mean": 0.6, "sd": 0.3, "lower": 0, "upper": 1},
        (lambda p: mp.npdf(p, 0.6, 0.3), build_binomial_likelihood(3, 11), [0, 1]),
    ),
    "data far outside the bounds": (
        ("binomial", {"successes": 900, "trials": 1000}),
        {"family": "beta", "alpha": 2, "beta": 3, "upper": 0.2},
        (build_beta_pdf(2, 3), build_binomial_likelihood(900, 1000), [0, 0.19, 0.197, 0.199, 0.2]),
    ),
    "an improper prior made proper by bounds": (
        ("poisson", {"total": 0, "exposure": 3}),
        {"family": "scale_invariant", "lower": 0.01, "upper": 50},
        (lambda rate: 1 / rate, build_poisson_likelihood(0, 3), [0.01, 0.1, 1, 50]),
    ),
    "a flat prior on a bound, within bounds": (
        ("uniform", {"values": [4]}),
        {"family": "uniform", "lower": 1, "upper": 20},
        (lambda u: 1, lambda u: 1 / u if u >= 4 else 0, [1, 4, 20]),
    ),
    "a mixture of unlike priors": (
        ("poisson", {"total": 14, "exposure": 3}),
        {
            "family": "mixture",
            "components": {
                "a": {"family": "gamma", "shape": 8, "rate": 4, "weight": 3},
                "b": {"family": "lognormal", "log_mean": 2, "log_sd": 0.4, "weight": 1},
            },
        },
        (
            lambda x: 3 * build_gamma_pdf(8, 4)(x) + build_lognormal_pdf(2, 0.4)(x),
            build_poisson_likelihood(14, 3),
            [0, 3, 8, INF],
        ),
    ),
    "a truncated mixture of mixtures": (
        ("binomial", {"successes": 6, "trials": 15}),
        {
            "family": "mixture",
            "upper": 0.6,
            "components": {
                "a": {"family": "beta", "alpha": 2, "beta": 9, "weight": 1},
                "rest": {
                    "family": "mixture",
                    "weight": 2,
                    "components": {
                        "b": {"family": "beta", "alpha": 9, "beta": 5, "weight": 3},
                        "c": {"family": "uniform", "lower": 0.5, "weight": 1},
                    },
                },
            },
        },
        (
            lambda p: build_beta_pdf(2, 9)(p) + 1.5 * build_beta_pdf(9, 5)(p) + (p > 0.5),
            build_binomial_likelihood(6, 15),
            [0, 0.5, 0.6],
        ),
    ),
    "the natural prior of a Poisson rate": (
        ("poisson", {"total": 5, "exposure": 2}),
        {"family": "natural", "size": 3, "total": 4},
        (lambda rate: mp.exp(-3 * rate) * rate**4, build_poisson_likelihood(5, 2), [0, 2, INF]),
    ),
    "bounds on a direction, with data across the circle": (
        ({"family": "von_mises", "concentration": 2}, {"values": [-x for x in ANGLES[:1]]}),
        {"family": "von_mises", "direction": 2, "concentration": 0.5, "lower": 1, "upper": 3},
        (
            lambda d: mp.exp(0.5 * mp.cos(d - 2)),
            lambda d: mp.exp(2 * mp.cos(-2.9 - d)) / (2 * mp.pi * mp.besseli(0, 2)),
            [1, 3],
        ),
    ),
}


@pytest.mark.parametrize(("model", "prior", "reference"), CASES.values(), ids=CASES)
def test_posterior_is_prior_times_likelihood(fit_spec, model, prior, reference):
    fit = fit_spec(model[0], prior, model[1])
    kernel, likelihood, breakpoints = reference
    posterior = fit.posterior.marginal(fit.family.keys[0])
    median = posterior.ppf(0.5).item()
    scale = kernel(mp.mpf(median)) * likelihood(mp.mpf(median))  # mpmath's tolerance is absolute.

    def integrate_weighted(weight, bounds=breakpoints):
        return mp.quad(lambda x: weight(x) * kernel(x) * likelihood(x) / scale, bounds)

    total = integrate_weighted(lambda x: 1)
    mean = integrate_weighted(lambda x: x) / total
    assert posterior.mean().item() == approx(float(mean), rel=1e-9)
    variance = integrate_weighted(lambda x: (x - mean) ** 2) / total
    assert posterior.sd().item() == approx(float(mp.sqrt(variance)), rel=1e-8)
    median_cdf = (
        integrate_weighted(
            lambda x: 1, [*(point for point in breakpoints if point < median), median]
        )
        / total
    )
    assert float(median_cdf) == approx(0.5, rel=1e-8)
    evidence = mp.log(total * scale / mp.quad(kernel, breakpoints))
    assert fit.prior.log_evidence(fit.data).item() == approx(float(evidence), rel=1e-9)


@pytest.mark.parametrize("name", ["lognormal on a rate", "a mixture of unlike priors"])
def test_predictive_averages_over_posterior(fit_spec, name):
    (family, rows), prior, (kernel, likelihood, breakpoints) = CASES[name]
    predictive = fit_spec(family, prior, rows).posterior.predictive(2.5)
    joint = mp.quad(
        lambda rate: kernel(rate) * likelihood(rate) * build_poisson_likelihood(7, 2.5)(rate),
        breakpoints,
    )
    expected = joint / mp.quad(lambda rate: kernel(rate) * likelihood(rate), breakpoints)
    assert np.exp(predictive.logpdf(7.0)).item() == approx(float(expected), rel=1e-8)


def test_discrete_prior_update_and_evidence(fit_spec):
    values, weights = [0.7, 0, 0.2, 1], [1, 2, 3, 4]
    prior = {"family": "discrete", "values": values, "weights": weights}
    fit = fit_spec("binomial", prior, {"successes": 3, "trials": 8})
    joint = [
        w / 10 * float(build_binomial_likelihood(3, 8)(v))
        for v, w in zip(values, weights, strict=True)
    ]
    assert fit.posterior.to_spec()["weights"][0] == approx(np.array(joint) / sum(joint), rel=1e-13)
    assert fit.prior.log_evidence(fit.data).item() == approx(np.log(sum(joint)), rel=1e-13)


def test_bayes_factor_is_accurate_at_1e12_trials(fit_spec):
    y, n = 500_001_300_000, 10**12
    components = {
        "fair": {"family": "point", "value": 0.5, "weight": 1},
        "biased": {"family": "beta", "alpha": 3, "beta": 2, "weight": 1},
    }
    prior = {"family": "mixture", "components": components}
    fair, biased = fit_spec(
        "binomial", prior, {"successes": y, "trials": n}
    ).posterior.get_components()
    with mp.workdps(40):
        expected = n * mp.log(0.5) - mp.log(mp.beta(3 + y, 2 + n - y) / mp.beta(3, 2))
    assert (fair.log_weight - biased.log_weight).item() == approx(float(expected), abs=1e-9)


def test_nonconjugate_posterior_is_accurate_at_1e12_trials(fit_spec):
    y, n = 3 * 10**11, 10**12
    prior = {"family": "logit_normal", "logit_mean": 1, "logit_sd": 2}
    fit = fit_spec("binomial", prior, {"successes": y, "trials": n})
    posterior = fit.posterior.marginal(("p",))
    assert posterior.sd().item() == approx(np.sqrt(0.3 * 0.7 / n), rel=1e-8)
    density = mp.npdf(mp.log(mp.mpf(3) / 7), 1, 2) / 0.21
    assert fit.prior.log_evidence(fit.data).item() == approx(float(mp.log(density / n)), rel=1e-9)


@pytest.mark.parametrize(
    ("likelihood", "rows", "excluded"),
    [
        ("binomial", {"successes": 1, "trials": 4}, {"family": "point", "value": 0}),
        ("uniform", {"values": [7]}, {"family": "pareto", "shape": 1, "scale": 1, "upper": 5}),
        ("uniform", {"values": [7]}, {"family": "beta", "alpha": 2, "beta": 2}),
    ],
)
def test_component_with_zero_evidence_gets_zero_weight(run_spec, likelihood, rows, excluded):
    other = {"family": "beta", "alpha": 2, "beta": 2}
    if likelihood == "uniform":
        other = {"family": "pareto", "shape": 3, "scale": 2}
    components = {"out": excluded | {"weight": 9}, "in": other | {"weight": 1}}
    actual = run_spec(likelihood, {"family": "mixture", "components": components}, rows)["groups"][
        "all"
    ]
    expected = run_spec(likelihood, other, rows)["groups"]["all"]
    assert actual["log_evidence"] == approx(expected["log_evidence"] + np.log(0.1))
    for name, summary in expected["parameters"].items():
        for field in ("mean", "sd", "median", "eti"):
            assert actual["parameters"][name][field] == approx(summary[field], rel=1e-9)


def test_joint_mixture_matches_polya_urn(fit_spec):
    alphas = {"even": [5, 5, 5], "skewed": [8, 1, 1]}
    counts = {"a": 6, "b": 2, "c": 0}
    components = {
        name: {"family": "dirichlet", "alpha": dict(zip(counts, alpha, strict=True)), "weight": 1}
        for name, alpha in alphas.items()
    }
    fit = fit_spec(
        "multinomial", {"family": "mixture", "components": components}, {"counts": counts}
    )

    def compute_urn_probability(alpha, draws):
        """Return the probability of this ordered sequence of draws from Pólya's urn."""
        return mp.fprod(map(mp.rf, alpha, draws, strict=False)) / mp.rf(sum(alpha), sum(draws))

    probability = sum(compute_urn_probability(a, [7, 2, 0]) for a in alphas.values())
    probability /= sum(compute_urn_probability(a, [6, 2, 0]) for a in alphas.values())
    assert fit.posterior.marginal(("p", "a")).mean().item() == approx(float(probability), rel=1e-12)
    predictive = fit.posterior.predictive(1.0).marginal(("next", "a"))
    assert predictive.mean().item() == approx(float(probability), rel=1e-12)


def test_likelihood_tail_determines_finite_moments(run_spec):
    actual = run_spec("uniform", {"family": "half_cauchy", "scale": 2}, {"values": [3]})
    upper = actual["groups"]["all"]["parameters"]["upper"]
    total, first = (mp.quad(lambda u, k=k: u ** (k - 1) / (4 + u**2), [3, INF]) for k in (0, 1))
    assert (upper["mean"], upper["sd"]) == (approx(float(first / total), rel=1e-9), "inf")
