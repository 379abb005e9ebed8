"""Stated errors against mpmath, on data whose statistics lose digits to rounding."""

from math import inf

import mpmath as mp
import numpy as np
import pytest
from numpy.polynomial import Chebyshev
from scipy import stats

import priorly
from priorly.result import to_json_value

ROW_COUNT = 30
CUSTOM_GAMMA = {
    "family": "custom",
    "density": "x**(theta - 1) * exp(-x) / gamma(theta)",
    "support": [0, inf],
    "domain": [0, inf],
}
CUSTOM_VON_MISES = {
    "family": "custom",
    "density": "exp(theta * cos(x)) / (2 * pi * bessel_i0(theta))",
    "support": [-np.pi, np.pi],
    "domain": [0, inf],
}


def assert_error_holds(answer, expected, max_error, key="value"):
    assert abs(answer[key] - expected) <= answer["error"] < max_error


def build_gamma_kernel(values):
    logs = mp.fsum(map(mp.log, values))
    return lambda shape: shape * logs - len(values) * mp.loggamma(shape)


def build_free_rate_kernel(values):
    """The rate is integrated out under its flat prior."""
    kernel, log_total, n = build_gamma_kernel(values), mp.log(mp.fsum(values)), len(values)
    return lambda shape: kernel(shape) + mp.loggamma(n * shape + 1) - n * shape * log_total


def build_beta_kernel(values):
    logs = mp.fsum(map(mp.log, values))
    return lambda alpha: alpha * logs - len(values) * mp.log(mp.beta(alpha, 1e10))


def build_von_mises_kernel(values):
    cosines = mp.fsum(map(mp.cos, values))
    return lambda kappa: kappa * cosines - len(values) * mp.log(mp.besseli(0, kappa))


# The parameter is near 1e10. Each case has the likelihood, the parameter's name, its kernel, the
# mean and sd of the values, and the half-width of the posterior in the parameter's logarithm.
CASES = {
    "gamma": ({"family": "gamma", "rate": 1}, "shape", build_gamma_kernel, 1e10, 1e5, 3e-5),
    "gamma_pair": ("gamma", "shape", build_free_rate_kernel, 3, 3e-5, 3.5),
    "beta": ({"family": "beta", "beta": 1e10}, "alpha", build_beta_kernel, 0.5, 3.5e-6, 4e-5),
    "von_mises": (
        {"family": "von_mises", "direction": 0},
        "concentration",
        build_von_mises_kernel,
        0,
        1e-5,
        3.5,
    ),
    "written_gamma": (CUSTOM_GAMMA, "theta", build_gamma_kernel, 1e10, 1e5, 3e-5),
    "written_von_mises": (CUSTOM_VON_MISES, "theta", build_von_mises_kernel, 0, 1e-5, 3.5),
}
LOGNORMAL = {"family": "lognormal", "log_mean": 23, "log_sd": 2}


def interpolate_density(log_kernel, half_width, prior):
    """Return the posterior density of log(parameter / 1e10), from 50-digit values."""

    def compute_log_density(offset):
        parameter = 1e10 * mp.exp(offset)
        log_prior = offset if prior == "uniform" else -((mp.log(parameter) - 23) ** 2) / 8
        return log_kernel(parameter) + log_prior

    def compute_density(offsets):
        logs = [compute_log_density(mp.mpf(offset)) for offset in offsets]
        log_max = max(logs)
        return np.array([float(mp.exp(log - log_max)) for log in logs])

    density = Chebyshev.interpolate(compute_density, 200, [-half_width, half_width])
    return density / density.integ(lbnd=-half_width)(half_width)


@pytest.mark.parametrize(
    ("case", "prior", "max_error"),
    [
        ("gamma", "uniform", 1e-6),
        ("gamma", LOGNORMAL, 1e-6),
        ("beta", LOGNORMAL, 1e-6),
        ("gamma_pair", "uniform", 0.01),
        ("von_mises", LOGNORMAL, 0.01),
        ("written_gamma", "uniform", 0.05),
        ("written_von_mises", "uniform", 0.01),
    ],
)
def test_stated_error_holds_for_nearly_equal_values(case, prior, max_error):
    likelihood, name, build_kernel, mean, sd, half_width = CASES[case]
    samples = np.random.default_rng(0).normal(mean, sd, (2, ROW_COUNT)).tolist()
    with mp.workdps(50):
        first, second = (
            interpolate_density(build_kernel(list(map(mp.mpf, values))), half_width, prior)
            for values in samples
        )
    spec = {
        "likelihood": likelihood,
        "prior": prior,
        "data": {"groups": {"a": {"values": samples[0]}, "b": {"values": samples[1]}}},
        "questions": {"below": f"P({name}[a] < 1e10)", "mean": f"E({name}[a])"},
        "compare": {"of": name},
    }
    tree = priorly.run(spec).tree
    answers, cdf = to_json_value(tree["answers"]), first.integ(lbnd=-half_width)
    assert_error_holds(answers["below"], cdf(0), max_error)
    excess = Chebyshev.interpolate(np.expm1, 40, first.domain) * first
    expected_mean = 1e10 * (1 + excess.integ(lbnd=-half_width)(half_width))
    assert_error_holds(answers["mean"], expected_mean, 1e10 * max_error)
    expected_best = (second * cdf).integ(lbnd=-half_width)(half_width)
    assert_error_holds(to_json_value(tree["compare"])["b"], expected_best, max_error, "p_best")


def test_stated_error_holds_under_a_discrete_prior():
    values = np.random.default_rng(0).normal(0, 1e-5, ROW_COUNT).tolist()
    spec = {
        "likelihood": {"family": "von_mises", "direction": 0},
        "prior": {"family": "discrete", "values": [1e10, 2e10]},
        "data": {"values": values},
        "questions": {"low": "P(concentration < 1.5e10)"},
    }
    with mp.workdps(50):
        log_kernel = build_von_mises_kernel(list(map(mp.mpf, values)))
        expected = 1 / (1 + mp.exp(log_kernel(mp.mpf(2e10)) - log_kernel(mp.mpf(1e10))))
    assert_error_holds(to_json_value(priorly.run(spec).tree["answers"])["low"], expected, 0.01)


def solve_least_squares(columns, values):
    """Return each coefficient's Student posterior under the reference prior, from 80 digits."""
    with mp.workdps(80):
        design = mp.matrix([[1, *row] for row in zip(*columns, strict=True)])
        covariance, response = (design.T * design) ** -1, mp.matrix(values)
        coefficients = covariance * (design.T * response)
        df = design.rows - design.cols
        variance = mp.norm(response - design * coefficients) ** 2 / df
        return [
            stats.t(df, float(coefficients[i]), float(mp.sqrt(variance * covariance[i, i])))
            for i in range(design.cols)
        ]


def check_regression(x, values, degree, max_relative_error):
    predictors = {f"x{power}": (x**power).tolist() for power in range(1, degree + 1)}
    posteriors = solve_least_squares(predictors.values(), values.tolist())
    questions = {}
    for label, posterior in zip(["intercept", *predictors], posteriors, strict=True):
        name = f"coefficient[{label}]"
        questions[f"summary_{label}"] = name
        questions[f"mean_{label}"] = f"E({name})"
        questions[f"sd_{label}"] = f"SD({name})"
        questions[f"quantile_{label}"] = f"Q({name}, 0.01)"
        questions[f"tail_{label}"] = f"P({name} > {float(posterior.isf(1e-4))!r})"
    data = {"values": values.tolist(), "predictors": predictors}
    spec = {"likelihood": "regression", "prior": "reference", "data": data, "questions": questions}
    tree = priorly.run(spec).tree
    answers = to_json_value(tree["answers"])
    for label, posterior in zip(["intercept", *predictors], posteriors, strict=True):
        max_error = max_relative_error * (abs(posterior.mean()) + posterior.std())
        assert_error_holds(answers[f"summary_{label}"], posterior.median(), max_error, "median")
        assert_error_holds(answers[f"mean_{label}"], posterior.mean(), max_error)
        assert_error_holds(answers[f"sd_{label}"], posterior.std(), max_error)
        assert_error_holds(answers[f"quantile_{label}"], posterior.ppf(0.01), max_error)
        assert_error_holds(answers[f"tail_{label}"], 1e-4, max_relative_error)
    return tree.get("notes", [])


@pytest.mark.parametrize(
    ("degree", "offset", "max_relative_error"), [(2, 0, 1e-9), (2, 1e7, 1e-3), (10, 0, 1e-3)]
)
def test_stated_error_holds_for_polynomial_regression(degree, offset, max_relative_error):
    rng = np.random.default_rng(0)
    x = rng.uniform(3, 9, 60)
    values = offset + np.sin(x) + rng.normal(0, 0.01, 60)
    notes = check_regression(x, values, degree, max_relative_error)
    assert any("collinear" in note for note in notes) == (max_relative_error > 1e-9)


def test_stated_error_holds_for_normal_values_far_from_zero():
    samples = np.random.default_rng(0).normal(1e8, 0.1, (2, ROW_COUNT))
    groups = {label: {"values": row.tolist()} for label, row in zip("ab", samples, strict=True)}
    spec = {"likelihood": {"family": "normal", "sd": 0.1}, "prior": "uniform"}
    questions = {"ahead": "P(mean[b] > mean[a])"}
    tree = priorly.run(spec | {"data": {"groups": groups}, "questions": questions}).tree
    # Differences of such close doubles are exact.
    expected = stats.norm.cdf(np.mean(samples[1] - samples[0]) / (0.1 * np.sqrt(2 / ROW_COUNT)))
    assert_error_holds(to_json_value(tree["answers"])["ahead"], expected, 1e-4)
    assert "Subtract a constant" in tree["notes"][0]
