"""Far tails of compound expressions, jointly normal draws, and tabulated distributions."""

import mpmath as mp
import numpy as np
import pytest
from scipy import integrate, stats
from sweep.identities import (
    build_beta_spec,
    build_gamma_spec,
    build_grouped_spec,
    build_normal_spec,
)
from sweep.questions import run_query

import priorly
from priorly import distributions
from priorly.distributions.algorithms.sampling import approximate_quantiles
from priorly.numerics.interpolation import LazyLogInterpolant

SAMPLE = build_normal_spec((1, 2, 3, 5))
COUNTS = build_gamma_spec((30, 2), (4, 2), (50, 2), (6.5, 2))
TOTAL = "rate[a] + rate[b] + rate[c] + rate[d]"


def assert_within_error(actual, expected, tolerance=1e-8):
    assert abs(actual["value"] - float(expected)) <= actual["error"] <= tolerance * abs(expected)


@pytest.mark.parametrize("threshold", [1e10, 1e160, 1e300])
def test_residual_tail_matches_student_t_at_any_threshold(threshold):
    x = 6 / (6 + mp.mpf(threshold) ** 2 / (mp.mpf(5) / 3))
    expected = mp.log10(mp.betainc(3, 0.5, 0, x, regularized=True) / 2)
    actual = run_query(SAMPLE, f"P(next[a] - mean[a] > {threshold})")
    assert actual["log10"] == pytest.approx(float(expected), abs=1e-10)


@pytest.mark.parametrize(
    ("spec", "event", "expected"),
    [
        (SAMPLE, "next[a] - mean[a] > 1e200 + sqrt(variance[a])", 0),
        (build_beta_spec((2, 3), (4, 5)), "abs(p[a] - p[b]) < 1e-20", 32 / 11 * 1e-20),
        (build_beta_spec((2, 3)), "abs(p[a] - 0.5) < 1e-19", 3e-19),
        (COUNTS, f"{TOTAL} > 1e8", 0),
        (build_gamma_spec(*[(1e12, 1)] * 4), f"{TOTAL} > 4.1e12", 0),
    ],
)
def test_log10_is_omitted_when_inaccurate(spec, event, expected, tmp_path):
    result = priorly.run({**spec, "questions": {"q": f"P({event})"}})
    actual = result.to_dict()["answers"]["q"]
    assert actual["log10"] is None
    assert abs(actual["value"] - expected) < actual["error"] < 2e-11
    result.save(tmp_path / "report.md")
    assert "0.0001%" in (tmp_path / "report.md").read_text()


def test_impossible_event_has_exact_zero_probability():
    actual = run_query(build_beta_spec((2, 3), (4, 5)), "P(p[a] > p[b] + 1)")
    assert (actual["value"], actual["error"], actual["log10"]) == (0, 0, "-inf")


@pytest.mark.parametrize(("op", "threshold"), [(">", 70), (">", 3000), ("<", 1e-40)])
def test_far_tails_of_four_term_sum_match_gamma(op, threshold):
    bounds = (2 * threshold, mp.inf) if op == ">" else (0, 2 * threshold)
    expected = mp.log10(mp.gammainc(90.5, *bounds, regularized=True))
    actual = run_query(COUNTS, f"P({TOTAL} {op} {threshold})")
    assert actual["log10"] == pytest.approx(float(expected), abs=1e-9)


def test_far_quantile_of_four_term_sum_matches_gamma():
    assert_within_error(run_query(COUNTS, f"Q({TOTAL}, 1e-30)"), stats.gamma(90.5).ppf(1e-30) / 2)


def test_ratio_far_tail_includes_pole_of_denominator():
    spec = build_grouped_spec({"family": "normal", "sd": 1}, "normal", "mean sd", (0.5, 1), (3, 2))
    # In this tail, only the density of the denominator at 0 matters.
    expected = stats.foldnorm(0.5).mean() * stats.norm(3, 2).pdf(0) / 1e40
    assert_within_error(run_query(spec, "P(mean[a] / mean[b] > 1e40)"), expected)


def test_lognormal_sum_with_unknown_variance_has_exact_median():
    spec = build_grouped_spec(
        "lognormal", "normal_inverse_gamma", "mean kappa shape scale", (1, 2, 3, 5)
    )
    logs = stats.multivariate_t([1, 1], 5 / 3 * (np.eye(2) + 0.5), df=6)
    actual = run_query(spec, "next(2)[a]")
    assert (actual["method"], actual["mean"]) == ("quadrature", "inf")
    # Integrate up to the median, over the log total and the logit of the first draw's fraction.
    nodes, weights = np.polynomial.legendre.leggauss(300)
    log_offset, logit = np.meshgrid(np.sinh(3 * (nodes + 1)), np.sinh(6 * nodes))
    grid_weights = np.outer(
        weights * 6 * np.cosh(6 * nodes), weights * 3 * np.cosh(3 * (nodes + 1))
    )
    log_total = np.log(actual["median"]) - log_offset
    points = np.stack(
        [log_total - np.logaddexp(0, logit), log_total - np.logaddexp(0, -logit)], axis=-1
    )
    assert (logs.pdf(points) * grid_weights).sum() == pytest.approx(0.5, abs=1e-9)


def test_regression_residual_matches_student_t():
    x, y = np.arange(8.0), np.array([1.2, 1.9, 3.4, 3.8, 5.3, 5.9, 7.4, 7.7])
    spec = {
        "likelihood": {"family": "regression", "at": {"x": 20}},
        "prior": "reference",
        "data": {"values": y.tolist(), "predictors": {"x": x.tolist()}},
    }
    scale = np.sqrt(np.polyfit(x, y, 1, full=True)[1][0] / 6)
    assert_within_error(run_query(spec, "P(next - expected > 1)"), stats.t(6, scale=scale).sf(1))


def test_vector_entries_have_separate_unknown_variances():
    scale = {"x": {"x": 1, "y": 0}, "y": {"x": 0, "y": 1}}
    prior = {"family": "normal_inverse_wishart", "mean": 0, "kappa": 1, "df": 4, "scale": scale}
    spec = {"likelihood": "multivariate_normal", "prior": prior}
    assert run_query(spec, "Q(next[x] - mean[y], 0.9)")["method"] == "qmc"
    assert_within_error(run_query(spec, "P(next[x] - mean[x] > 1)"), stats.t(3).sf(3**0.5))


@pytest.mark.parametrize(
    ("spec", "question", "expected"),
    [
        (SAMPLE, "E(next[a] / mean[a])", None),
        (
            build_grouped_spec(
                {"family": "pareto", "scale": 1}, "gamma", "shape rate", (2000, 800)
            ),
            "E(expected[a])",
            "inf",
        ),
    ],
)
def test_moment_diverges_at_pole(spec, question, expected):
    assert run_query(spec, question)["value"] == expected


@pytest.mark.parametrize(
    ("shapes", "contrast", "weight"),
    [
        ([(15, 80), (12, 80)], "p[a] / p[b] - 1", lambda b: 1 / b),
        ([(15, 80), (12, 80)], "p[a] - p[b]", lambda b: 1),
        ([(23_000, 7), (20, 383)], "p[a] - p[b]", lambda b: 1),
        ([(0.5, 40), (9, 30)], "p[a] - p[b]", lambda b: 1),
    ],
)
def test_positive_part_mean_matches_integral(shapes, contrast, weight):
    (alpha, beta), other = shapes[0], stats.beta(*shapes[1])

    def evaluate_integrand(b):
        above = alpha / (alpha + beta) * stats.beta.sf(b, alpha + 1, beta)
        return (above - b * stats.beta.sf(b, alpha, beta)) * weight(b) * other.pdf(b)

    expected = integrate.quad(evaluate_integrand, 0, other.isf(1e-15), epsabs=0, epsrel=1e-11)[0]
    assert_within_error(run_query(build_beta_spec(*shapes), f"E(max({contrast}, 0))"), expected)


def test_difference_from_uniform_group_has_mode_zero():
    assert run_query(build_beta_spec((1, 1), (5, 17)), "p[a] - p[b]")["mode"] == 0


def test_predictives_under_truncated_prior_match_skew_normal():
    prior = {"family": "normal", "mean": 0, "sd": 1, "lower": 0}
    spec = {
        "likelihood": {"family": "normal", "sd": 1},
        "prior": {"groups": dict.fromkeys("ab", prior)},
    }
    # A half-normal plus a normal is skew-normal.
    predictive = stats.skewnorm(1, scale=2**0.5)
    expected = integrate.quad(
        lambda x: predictive.pdf(x) * predictive.sf(x + 2), -12, 12, epsrel=1e-12
    )[0]
    assert_within_error(run_query(spec, "P(next[a] > next[b] + 2)"), expected)


def test_lazy_interpolation_saves_calls_and_is_exact_at_kink():
    call_sizes = []

    def evaluate_function(z, batch_index):
        call_sizes.append(z.size)
        return -np.abs(z - 0.3) - (batch_index + 1) * z**2

    z, batch_index = np.random.default_rng(1).normal(size=(20_000, 2)), np.arange(2)
    actual = LazyLogInterpolant(evaluate_function, np.outer([-4.0, 0, 4], [1, 1]), np.zeros(2))(
        z, batch_index
    )
    assert sum(call_sizes) < z.size / 20
    assert actual == pytest.approx(evaluate_function(z, batch_index), abs=1e-9)


@pytest.mark.parametrize("concentration", [3.0, np.geomspace(0.01, 300, 4000)])
def test_sampling_quantiles_invert_cdf(concentration):
    uniforms, direction = np.random.default_rng(2).random(4000), np.linspace(-1, 1, 4000)
    drawn = approximate_quantiles(distributions.VonMises(direction, concentration), uniforms).value
    subset = distributions.VonMises(direction, concentration).take(np.arange(0, 4000, 20))
    assert subset.cdf(drawn[::20]) == pytest.approx(uniforms[::20], abs=1e-6)


def test_far_tail_of_sum_with_singular_terms_matches_gamma():
    shapes, threshold = (0.2, 0.4, 300, 5, 1e4), 14_000
    actual = run_query(
        build_gamma_spec(*((shape, 1) for shape in shapes)), f"P({TOTAL} + rate[e] > {threshold})"
    )
    expected = np.log10(stats.gamma.sf(threshold, sum(shapes)))
    assert actual["log10"] == pytest.approx(expected, abs=4e-9)
