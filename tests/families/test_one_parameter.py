"""Each likelihood with one continuous parameter, against prior × SciPy's density, integrated."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special, stats

NODES, WEIGHTS = np.polynomial.legendre.leggauss(16)


@dataclass
class FamilyCase:
    likelihood: dict
    parameter: str
    distribution: Callable
    """One observation's distribution at a value of the parameter."""
    values: list
    prior: dict
    log_prior: Callable
    log_jeffreys: Callable
    bounds: tuple = (0, np.inf)
    summary: dict | None = None
    sum_distribution: Callable | None = None
    """The distribution of a total of three observations."""
    has_expected: bool = True


def build_gamma_prior(shape, rate):
    return {"family": "gamma", "shape": shape, "rate": rate}, stats.gamma(shape, 0, 1 / rate).logpdf


def build_inverse_gamma_prior(shape, scale):
    spec = {"family": "inverse_gamma", "shape": shape, "scale": scale}
    return spec, stats.invgamma(shape, 0, scale).logpdf


def build_beta_prior(a, b):
    return {"family": "beta", "alpha": a, "beta": b}, stats.beta(a, b).logpdf


def build_normal_prior(mean, sd):
    return {"family": "normal", "mean": mean, "sd": sd}, stats.norm(mean, sd).logpdf


def build_natural_prior(size, total, log_a):
    spec = {"family": "natural", "size": size, "total": total}
    return spec, lambda theta: size * log_a(theta) + total * theta


def log_reciprocal(theta):
    return -np.log(theta)


def build_log_jeffreys(information):
    return lambda theta: np.log(information(theta)) / 2


def trigamma(x):
    return special.polygamma(1, x)


def cosine_variance(k):
    mean = special.i1e(k) / special.i0e(k)
    return (1 + special.ive(2, k) / special.i0e(k)) / 2 - mean**2


X = [2.3, 0.7, 4.1, 1.6, 3.05, 1.15, 5.2]
COUNTS = [4, 0, 7, 2, 3, 9, 1]
PROPORTIONS = [0.62, 0.35, 0.81, 0.57, 0.44, 0.7]
ANGLES = [0.4, -0.9, 1.3, 0.2, 0.75, -0.1, 0.5]
SUM_SQUARES = sum(x * x for x in X)
REALS, UNIT_INTERVAL = (-np.inf, np.inf), (0, 1)

CASES = {
    "bernoulli": FamilyCase(
        {"family": "bernoulli"}, "p", stats.bernoulli, [1, 0, 0, 1, 1, 0, 1, 1],
        *build_beta_prior(2.5, 4), build_log_jeffreys(lambda p: 1 / (p * (1 - p))), UNIT_INTERVAL,
        {"successes": 5, "trials": 8}, lambda p: stats.binom(3, p),
    ),
    "negative_binomial": FamilyCase(
        {"family": "negative_binomial", "successes": 3}, "p", lambda p: stats.nbinom(3, p), COUNTS,
        *build_beta_prior(2.5, 4), build_log_jeffreys(lambda p: 1 / (p**2 * (1 - p))),
        UNIT_INTERVAL, {"total": 26, "n": 7}, lambda p: stats.nbinom(9, p),
    ),
    "geometric": FamilyCase(
        {"family": "geometric"}, "p", lambda p: stats.geom(p, -1), COUNTS,
        *build_beta_prior(2.5, 4), build_log_jeffreys(lambda p: 1 / (p**2 * (1 - p))),
        UNIT_INTERVAL, {"total": 26, "n": 7}, lambda p: stats.nbinom(3, p),
    ),
    "poisson": FamilyCase(
        {"family": "poisson"}, "rate", stats.poisson, COUNTS, *build_gamma_prior(2.5, 0.8),
        build_log_jeffreys(np.reciprocal), summary={"total": 26, "n": 7},
        sum_distribution=lambda r: stats.poisson(3 * r),
    ),
    "exponential": FamilyCase(
        {"family": "exponential"}, "rate", lambda r: stats.expon(0, 1 / r), X,
        *build_gamma_prior(2.5, 4), log_reciprocal, summary={"events": 7, "time": sum(X)},
        sum_distribution=lambda r: stats.gamma(3, 0, 1 / r),
    ),
    "gamma rate": FamilyCase(
        {"family": "gamma", "shape": 2.2}, "rate", lambda r: stats.gamma(2.2, 0, 1 / r), X,
        *build_gamma_prior(2.5, 4), log_reciprocal, summary={"total": sum(X), "n": 7},
        sum_distribution=lambda r: stats.gamma(6.6, 0, 1 / r),
    ),
    "scaled_chi_squared": FamilyCase(
        {"family": "scaled_chi_squared", "df": 5}, "theta", lambda t: stats.chi2(5, 0, t), X,
        *build_inverse_gamma_prior(2.5, 0.7), log_reciprocal, summary={"total": sum(X), "n": 7},
        sum_distribution=lambda t: stats.chi2(15, 0, t),
    ),
    "maxwell": FamilyCase(
        {"family": "maxwell"}, "precision", lambda t: stats.maxwell(0, t**-0.5), X,
        *build_gamma_prior(2.5, 4), log_reciprocal, summary={"sum_squares": SUM_SQUARES, "n": 7},
    ),
    "uniform": FamilyCase(
        {"family": "uniform"}, "upper", lambda t: stats.uniform(0, t), X,
        {"family": "pareto", "shape": 2.5, "scale": 3}, stats.pareto(2.5, 0, 3).logpdf,
        log_reciprocal, (max(X), np.inf), {"max": max(X), "n": 7},
    ),
    "normal mean": FamilyCase(
        {"family": "normal", "variance": 2.89}, "mean", lambda m: stats.norm(m, 1.7), X,
        *build_normal_prior(1, 2.5), np.zeros_like, REALS, {"mean": sum(X) / 7, "n": 7},
        lambda m: stats.norm(3 * m, 1.7 * 3**0.5),
    ),
    "normal variance": FamilyCase(
        {"family": "normal", "mean": 2}, "variance", lambda v: stats.norm(2, v**0.5), X,
        *build_inverse_gamma_prior(2.5, 4), log_reciprocal,
        summary={"sum_squares": sum((x - 2) ** 2 for x in X), "n": 7},
        sum_distribution=lambda v: stats.norm(6, (3 * v) ** 0.5), has_expected=False,
    ),
    "lognormal mean": FamilyCase(
        {"family": "lognormal", "log_sd": 0.6}, "log_mean",
        lambda m: stats.lognorm(0.6, 0, np.exp(m)), X, *build_normal_prior(1, 2.5), np.zeros_like,
        REALS,
    ),
    "lognormal variance": FamilyCase(
        {"family": "lognormal", "log_mean": 0.5}, "log_variance",
        lambda v: stats.lognorm(v**0.5, 0, np.exp(0.5)), X, *build_inverse_gamma_prior(2.5, 0.7),
        log_reciprocal,
    ),
    "weibull": FamilyCase(
        {"family": "weibull", "shape": 1.4}, "rate",
        lambda r: stats.weibull_min(1.4, 0, r ** (-1 / 1.4)), X, *build_gamma_prior(2.5, 4),
        log_reciprocal,
    ),
    "pareto": FamilyCase(
        {"family": "pareto", "scale": 0.6}, "shape", lambda a: stats.pareto(a, 0, 0.6), X,
        *build_gamma_prior(2.5, 4), log_reciprocal, has_expected=False,
    ),
    "inverse_gamma": FamilyCase(
        {"family": "inverse_gamma", "shape": 3.5}, "scale", lambda s: stats.invgamma(3.5, 0, s), X,
        *build_gamma_prior(2.5, 0.4), log_reciprocal,
    ),
    "gamma shape": FamilyCase(
        {"family": "gamma", "rate": 0.9}, "shape", lambda a: stats.gamma(a, 0, 1 / 0.9), X,
        *build_natural_prior(2, 1.1, lambda a: a * np.log(0.9) - special.gammaln(a)),
        build_log_jeffreys(trigamma), sum_distribution=lambda a: stats.gamma(3 * a, 0, 1 / 0.9),
    ),
    "beta alpha": FamilyCase(
        {"family": "beta", "beta": 3}, "alpha", lambda a: stats.beta(a, 3), PROPORTIONS,
        *build_natural_prior(2, -1.7, lambda a: -special.betaln(a, 3)),
        build_log_jeffreys(lambda a: trigamma(a) - trigamma(a + 3)),
    ),
    "beta beta": FamilyCase(
        {"family": "beta", "alpha": 3}, "beta", lambda b: stats.beta(3, b), PROPORTIONS,
        *build_natural_prior(2, -1.7, lambda b: -special.betaln(3, b)),
        build_log_jeffreys(lambda b: trigamma(b) - trigamma(b + 3)),
    ),
    "von_mises concentration": FamilyCase(
        {"family": "von_mises", "direction": 0.3}, "concentration",
        lambda k: stats.vonmises_line(k, 0.3), ANGLES,
        *build_natural_prior(2, 0.9, lambda k: -np.log(special.i0e(k)) - k),
        build_log_jeffreys(cosine_variance), has_expected=False,
    ),
}  # fmt: skip
parametrize_cases = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def log_likelihood(case, theta):
    distribution = case.distribution(np.asarray(theta)[..., None])
    return (distribution.logpdf if hasattr(distribution.dist, "pdf") else distribution.logpmf)(
        case.values
    ).sum(axis=-1)


def integrate_interval(f, low, high):
    """Integrate `f` by composite Gauss–Legendre in an unconstrained coordinate."""
    extent = 12.0 if np.isinf(low) else 30.0 if np.isfinite(high) else 16.0
    edges = np.linspace(-extent - 14 * np.isfinite(low), extent, 121)
    half_width = np.diff(edges)[0] / 2
    z = (edges[:-1, None] + half_width * (1 + NODES)).ravel()
    if np.isfinite(low) and np.isfinite(high):
        x, jacobian = low + (high - low) * special.expit(z), (high - low) * stats.logistic.pdf(z)
    elif np.isfinite(low):
        x, jacobian = low + np.exp(z), np.exp(z)
    elif np.isfinite(high):
        x, jacobian = high - np.exp(z - 10), np.exp(z - 10)
    else:
        x, jacobian = z, np.ones_like(z)
    with np.errstate(all="ignore"):
        return half_width * np.tile(WEIGHTS, 120) @ np.nan_to_num(f(x) * jacobian, posinf=0)


class ReferencePosterior:
    def __init__(self, case, log_prior):
        self.case = case
        self.kernel = lambda theta: np.exp(log_prior(theta) + log_likelihood(case, theta))
        self.normalizer = integrate_interval(self.kernel, *case.bounds)

    def compute_expectation(self, f):
        return (
            integrate_interval(lambda theta: f(theta) * self.kernel(theta), *self.case.bounds)
            / self.normalizer
        )

    def cdf(self, x):
        return integrate_interval(self.kernel, self.case.bounds[0], x) / self.normalizer

    def assert_matches(self, actual):
        mean = self.compute_expectation(lambda theta: theta)
        sd = self.compute_expectation(lambda theta: (theta - mean) ** 2) ** 0.5
        assert (actual["mean"], actual["sd"]) == approx((mean, sd), rel=1e-8)
        levels = [self.cdf(x) for x in (actual["median"], *actual["eti"])]
        assert levels == approx([0.5, 0.025, 0.975], rel=1e-8)


@parametrize_cases
def test_conjugate_analysis_matches_quadrature(run_spec, case):
    questions = {"next": "P(next <= 0.9)"}
    questions |= {"total": "P(next(3) <= 2)"} if case.sum_distribution else {}
    questions |= {"expected": "Q(expected, 0.5)"} if case.has_expected else {}
    result = run_spec(case.likelihood, case.prior, {"values": case.values}, questions=questions)
    group, reference = result["groups"]["all"], ReferencePosterior(case, case.log_prior)
    actual = group["parameters"][case.parameter]
    reference.assert_matches(actual)
    prior_normalizer = 1.0
    if case.prior["family"] == "natural":
        prior_normalizer = integrate_interval(
            lambda theta: np.exp(case.log_prior(theta)), *case.bounds
        )
    assert group["log_evidence"] == approx(
        np.log(reference.normalizer / prior_normalizer), abs=1e-8
    )

    lower_bound = max(actual["eti"][0] - 2 * actual["sd"], case.bounds[0] + 1e-12)
    optimum = optimize.minimize_scalar(
        lambda theta: -log_likelihood(case, theta),
        bounds=(lower_bound, actual["eti"][1]),
        options={"xatol": 1e-10},
    )
    assert actual["mle"] == approx(optimum.x, rel=1e-6)

    answers = {name: answer["value"] for name, answer in result["answers"].items()}
    assert answers["next"] == approx(
        reference.compute_expectation(lambda t: case.distribution(t).cdf(0.9)), rel=1e-8
    )
    if case.sum_distribution:
        assert answers["total"] == approx(
            reference.compute_expectation(lambda t: case.sum_distribution(t).cdf(2)), rel=1e-8
        )
    if case.has_expected:
        assert answers["expected"] == approx(case.distribution(actual["median"]).mean(), rel=1e-8)


@parametrize_cases
def test_named_priors_match_their_kernels(run_spec, case):
    kernels = {"uniform": np.zeros_like, "jeffreys": case.log_jeffreys}
    kernels["reference"] = case.log_jeffreys
    if case.bounds != REALS and case.parameter != "concentration":
        kernels["scale_invariant"] = log_reciprocal
    if case.bounds == UNIT_INTERVAL:
        kernels["haldane"] = lambda p: -np.log(p * (1 - p))
    alternatives = {name: name for name in kernels}
    result = run_spec(case.likelihood, "flat", {"values": case.values}, sensitivity=alternatives)
    for name, kernel in kernels.items():
        group = result["sensitivity"][name]["groups"]["all"]
        actual = group["parameters"][case.parameter]
        assert ReferencePosterior(case, kernel).cdf(actual["median"]) == approx(0.5, rel=1e-8)
        proper = case.bounds == UNIT_INTERVAL and (name, case.likelihood["family"]) in {
            ("jeffreys", "bernoulli"),
            ("reference", "bernoulli"),
            ("uniform", case.likelihood["family"]),
        }
        assert (group["log_evidence"] is not None) == proper


def get_posterior_parameters(group):
    return {name: value for name, value in group["posterior"].items() if name != "family"}


@parametrize_cases
def test_posterior_agrees_across_groups_summaries_and_batches(run_spec, case):
    first_batch, second_batch = {"values": case.values[:3]}, {"values": case.values[3:]}
    data = {"groups": {"early": first_batch, "whole": {"values": case.values}}}
    groups = run_spec(case.likelihood, case.prior, data)["groups"]
    full_summary = groups["whole"]["parameters"][case.parameter]
    ReferencePosterior(case, case.log_prior).assert_matches(full_summary)
    stepwise = run_spec(case.likelihood, groups["early"]["posterior"], second_batch)["groups"][
        "all"
    ]
    assert get_posterior_parameters(stepwise) == approx(
        get_posterior_parameters(groups["whole"]), rel=1e-12
    )
    evidence = groups["early"]["log_evidence"] + stepwise["log_evidence"]
    assert evidence == approx(groups["whole"]["log_evidence"], abs=1e-8)
    if case.summary:
        summarised = run_spec(case.likelihood, case.prior, case.summary)["groups"]["all"]
        assert get_posterior_parameters(summarised) == approx(
            get_posterior_parameters(groups["whole"]), rel=1e-12
        )


@parametrize_cases
def test_posterior_equals_prior_without_data(run_spec, case):
    group = run_spec(case.likelihood, case.prior)["groups"]["all"]
    assert group["posterior"] == group["prior"] == case.prior
    assert (group["log_evidence"], group["parameters"][case.parameter]["mle"]) == (0, None)


@pytest.mark.parametrize(
    ("name", "statistic", "distribution"),
    [
        ("bernoulli", 5, lambda p: stats.binom(8, p)),
        ("negative_binomial", 26, lambda p: stats.nbinom(21, p)),
        ("geometric", 26, lambda p: stats.nbinom(7, p)),
        ("poisson", 26, lambda rate: stats.poisson(7 * rate)),
        ("gamma rate", sum(X), lambda rate: stats.gamma(7 * 2.2, 0, 1 / rate)),
        ("scaled_chi_squared", sum(X), lambda theta: stats.chi2(35, 0, theta)),
        ("maxwell", SUM_SQUARES, lambda precision: stats.chi2(21, 0, 1 / precision)),
        ("uniform", max(X), lambda upper: stats.beta(7, 1, 0, upper)),
        ("normal mean", sum(X) / 7, lambda mean: stats.norm(mean, 1.7 / 7**0.5)),
        ("normal variance", sum((x - 2) ** 2 for x in X), lambda v: stats.chi2(7, 0, v)),
    ],
)
def test_summary_evidence_is_marginal_of_statistic(run_spec, name, statistic, distribution):
    case = CASES[name]

    def joint_pdf(theta):
        conditional = distribution(theta)
        density = conditional.pdf if hasattr(conditional.dist, "pdf") else conditional.pmf
        return density(statistic) * np.exp(case.log_prior(theta))

    group = run_spec(case.likelihood, case.prior, case.summary)["groups"]["all"]
    assert group["log_evidence"] == approx(
        np.log(integrate_interval(joint_pdf, *case.bounds)), abs=1e-9
    )


@pytest.mark.parametrize(("name", "shape"), [("exponential", 1), ("weibull", 1.4)])
def test_censored_lifetime_contributes_survival_probability(run_spec, name, shape):
    case, event = CASES[name], np.array([1, 0, 1, 1, 0, 0, 1])

    def joint_pdf(rate):
        distribution = stats.weibull_min(shape, 0, rate[:, None] ** (-1 / shape))
        return np.exp(
            np.where(event, distribution.logpdf(X), distribution.logsf(X)).sum(-1)
            + case.log_prior(rate)
        )

    data = {"values": X, "event": event.tolist()}
    group = run_spec(case.likelihood, case.prior, data)["groups"]["all"]
    evidence = integrate_interval(joint_pdf, 0, np.inf)
    assert group["log_evidence"] == approx(np.log(evidence), abs=1e-9)
    mean = integrate_interval(lambda rate: rate * joint_pdf(rate), 0, np.inf) / evidence
    assert group["parameters"]["rate"]["mean"] == approx(mean, rel=1e-9)


def test_poisson_scales_rate_by_exposure(run_spec):
    case = CASES["poisson"]

    def joint_pdf(rate):
        rows = stats.poisson(rate[:, None] * X).logpmf(COUNTS)
        return np.exp(rows.sum(-1) + case.log_prior(rate))

    group = run_spec("poisson", case.prior, {"values": COUNTS, "exposure": X})["groups"]["all"]
    assert group["log_evidence"] == approx(
        np.log(integrate_interval(joint_pdf, 0, np.inf)), abs=1e-9
    )
    assert group["parameters"]["rate"]["mle"] == approx(sum(COUNTS) / sum(X))


def test_normal_estimate_matches_joint_normal(run_spec):
    estimates, errors = [0.4, -0.3, 1.1], [0.5, 0.8, 0.65]
    data, (prior, _) = {"estimate": estimates, "se": errors}, build_normal_prior(0.2, 0.9)
    likelihood = {"family": "normal_estimate", "next_se": 0.4}
    result = run_spec(likelihood, prior, data, questions={"next": "P(next < 0)"})
    covariance = np.full((4, 4), 0.81) + np.diag(np.square([*errors, 0.4]))
    marginal = stats.multivariate_normal([0.2] * 3, covariance[:3, :3])
    assert result["groups"]["all"]["log_evidence"] == approx(marginal.logpdf(estimates), rel=1e-12)
    coefficients = np.linalg.solve(covariance[:3, :3], covariance[3, :3])
    mean, variance = (
        0.2 + coefficients @ np.subtract(estimates, 0.2),
        0.97 - coefficients @ covariance[3, :3],
    )
    assert result["answers"]["next"]["value"] == approx(stats.norm(mean, variance**0.5).cdf(0))


@pytest.mark.parametrize("rotation", [0, 2.9, -3.3, 4.9])
def test_von_mises_direction_is_correct_under_rotation(run_spec, rotation):
    values = [angle + rotation for angle in ANGLES]
    prior = {"family": "von_mises", "direction": rotation + 1, "concentration": 1.5}
    result = run_spec({"family": "von_mises", "concentration": 2.5}, prior, {"values": values})
    group = result["groups"]["all"]
    actual = group["parameters"]["direction"]
    bounds = actual["mode"] - np.pi, actual["mode"] + np.pi

    def joint_pdf(mu):
        rows = stats.vonmises(2.5, mu[:, None]).logpdf(values).sum(-1)
        return np.exp(rows + stats.vonmises(1.5, rotation + 1).logpdf(mu))

    evidence = integrate_interval(joint_pdf, *bounds)
    assert group["log_evidence"] == approx(np.log(evidence), abs=1e-9)
    assert integrate_interval(joint_pdf, bounds[0], actual["eti"][0]) / evidence == approx(
        0.025, rel=1e-8
    )
    assert actual["mle"] == approx(stats.circmean(values, bounds[1], bounds[0]), rel=1e-12)


def test_binomial_accepts_fractions_only_if_enabled(run_spec, get_error_message):
    taints, (prior, log_prior) = [0, 0.35, 0, 1, 0.2], build_beta_prior(1.5, 9)
    assert "0 or 1" in get_error_message("binomial", prior, {"values": taints})
    result = run_spec({"family": "binomial", "fractional": True}, prior, {"values": taints})

    def joint_pdf(p):
        return np.exp(log_prior(p)) * np.prod([p**x * (1 - p) ** (1 - x) for x in taints], axis=0)

    mean = integrate_interval(lambda p: p * joint_pdf(p), 0, 1) / integrate_interval(
        joint_pdf, 0, 1
    )
    assert result["groups"]["all"]["parameters"]["p"]["mean"] == approx(mean, rel=1e-10)


def test_predictive_sum_without_closed_form_matches_quadrature(run_spec):
    case, questions = CASES["uniform"], {"low": "P(next(2) < 4)"}
    result = run_spec("uniform", case.prior, {"values": X}, questions=questions)
    expected = ReferencePosterior(case, case.log_prior).compute_expectation(
        lambda t: stats.triang(0.5, 0, 2 * t).cdf(4)
    )
    assert result["answers"]["low"]["value"] == approx(expected, rel=1e-8)


def test_hypergeometric_matches_enumeration(run_spec):
    likelihood = {"family": "hypergeometric", "population": 90}
    prior = {"family": "beta_binomial", "alpha": 1.5, "beta": 6}
    questions = {"few": "P(count <= 12)", "clean": "P(next(10) == 0)", "share": "E(expected)"}
    result = run_spec(likelihood, prior, {"successes": 3, "trials": 25}, questions=questions)
    counts = np.arange(91)
    likelihoods = stats.hypergeom(90, counts, 25).pmf(3)
    joint = stats.betabinom(90, 1.5, 6).pmf(counts) * likelihoods
    posterior, group = joint / joint.sum(), result["groups"]["all"]
    p_zero = np.nan_to_num(stats.hypergeom(65, counts - 3, 10).pmf(0))
    expected = [posterior[:13].sum(), posterior @ p_zero, posterior @ counts / 90]
    assert [answer["value"] for answer in result["answers"].values()] == approx(expected, rel=1e-10)
    assert group["log_evidence"] == approx(np.log(joint.sum()), rel=1e-10)
    actual = group["parameters"]["count"]
    assert (actual["mle"], actual["mode"]) == (likelihoods.argmax(), posterior.argmax())


@pytest.mark.parametrize(
    ("likelihood", "prior", "data", "remedy", "sufficient_data"),
    [
        ("binomial", "haldane", [0, 0], "at least one success", [0, 0, 1]),
        ("binomial", "haldane", [1, 1], "at least one failure", [1, 1, 0]),
        ("geometric", "haldane", [0], "at least one failure", [0, 1]),
        ("poisson", "scale_invariant", [0, 0], "at least one event", [0, 0, 1]),
        ("exponential", "jeffreys", [0], "some time at risk", [0, 2]),
        ("uniform", "uniform", [3], "at least 1 more observation", [3, 2]),
        ("uniform", "jeffreys", [0], "one value above 0", [0, 2]),
        ("normal", "reference", [3], "two different values", [3, 4]),
        ("normal", "jeffreys", [3, 3], "two different values", [3, 3, 4]),
        ("normal", "uniform", [3, 4], "at least 2 more observations", [3, 4, 5, 6]),
        ({"family": "normal", "mean": 3}, "jeffreys", [3], "differs from the known mean", [3, 4]),
        ({"family": "normal", "mean": 3}, "flat", [4], "at least 2 more", [4, 5, 1]),
        ({"family": "pareto", "scale": 3}, "jeffreys", [3], "above `scale`", [3, 4]),
        ("lognormal", "reference", [0.1] * 3, "two different values", [0.1, 0.1, 0.1, 4]),
        ("gamma", "uniform", [0.1] * 3, "two different values", [0.1, 0.1, 0.1, 4]),
        ({"family": "von_mises", "direction": 1}, "flat", [1], "away from the known", [1, 2]),
    ],
)
def test_improper_posterior_error_names_required_data(
    run_spec, get_error_message, likelihood, prior, data, remedy, sufficient_data
):
    assert remedy in get_error_message(likelihood, prior, {"values": data})
    assert "improper" in get_error_message(likelihood, prior, {"values": sufficient_data[:-1]})
    parameters = run_spec(likelihood, prior, {"values": sufficient_data})["groups"]["all"][
        "parameters"
    ]
    assert all(np.isfinite(summary["median"]) for summary in parameters.values())
