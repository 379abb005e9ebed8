"""Each kind of question against an exact sum, an integral by mpmath or a published identity."""

from fractions import Fraction
from itertools import product
from math import comb, prod

import mpmath as mp
import numpy as np
import pytest
from scipy import stats
from sweep.identities import (
    build_beta_spec,
    build_dirichlet_spec,
    build_gamma_spec,
    build_grouped_spec,
    build_normal_spec,
)
from sweep.questions import run_query

import priorly

TWO_BETAS = build_beta_spec((3, 5), (4, 2))
HYPOTHESES = {
    "likelihood": "binomial",
    "prior": {
        "family": "mixture",
        "components": {
            "fair": {"family": "point", "value": 0.5, "weight": 3},
            "bent": {"family": "beta", "alpha": 1, "beta": 1, "weight": 1},
        },
    },
    "data": {"successes": 9, "trials": 12},
}
BASKETS = build_grouped_spec(
    "lognormal", "normal_inverse_gamma", "mean kappa shape scale", (3, 20, 10, 6)
)


def assert_answer(spec, question, expected, method=None):
    actual = run_query(spec, question)
    assert actual["value"] == pytest.approx(float(expected), rel=1e-9, abs=1e-300)
    assert abs(actual["value"] - float(expected)) <= actual["error"] + 2e-16 * abs(expected)
    assert actual["method"] == method if method else actual["method"] != "qmc"


def compute_dirichlet_moment(shapes, *counts):
    """Return E(Π p^count) under a Dirichlet with integer `shapes`."""
    rising = (prod(range(a, a + k)) for a, k in zip(shapes, counts, strict=True))
    return Fraction(prod(rising), prod(range(sum(shapes), sum(shapes) + sum(counts))))


def compute_beta_binomial_pmf(shapes, n):
    return [comb(n, k) * compute_dirichlet_moment(shapes, k, n - k) for k in range(n + 1)]


@pytest.mark.parametrize("op", ["<", "<=", "==", "!=", ">=", ">"])
def test_predictive_comparison_handles_ties(op):
    true_signs = {"<": [-1], "<=": [-1, 0], "==": [0], "!=": [-1, 1], ">=": [0, 1], ">": [1]}[op]
    pairs = product(
        enumerate(compute_beta_binomial_pmf((3, 5), 10)),
        enumerate(compute_beta_binomial_pmf((4, 2), 30)),
    )
    expected = sum(p * q for (j, p), (k, q) in pairs if np.sign(3 * j - k) in true_signs)
    assert_answer(TWO_BETAS, f"P(next(10)[a] / 10 {op} next(30)[b] / 30)", expected, "sum")


def test_draws_are_independent_given_parameter():
    pairs = [(j, k) for j in range(7) for k in range(5) if j > k]
    expected = sum(
        comb(6, j) * comb(4, k) * compute_dirichlet_moment((3, 5), j + k, 10 - j - k)
        for j, k in pairs
    )
    assert_answer(TWO_BETAS, "P(next(6)[a] > next(4)[a])", expected)
    assert_answer(TWO_BETAS, "P(next(6)[a] == next(6)[a])", 1)
    assert_answer(TWO_BETAS, "E(next(6)[a] * p[a])", 6 * compute_dirichlet_moment((3, 5), 2, 0))


def test_normal_draws_with_unknown_variance_use_closed_form():
    prior = {"family": "normal_inverse_gamma", "mean": 5, "kappa": 4, "shape": 6, "scale": 8}
    spec = {"likelihood": "normal", "prior": prior, "questions": {"q": "P(next(3) > 3 * next + 1)"}}
    actual = priorly.run(spec).to_dict()["answers"]["q"]
    assert actual["method"] == "closed form"
    # The mean cancels, and leaves Student's t with 12 degrees of freedom and a scale of 4.
    assert actual["value"] == pytest.approx(stats.t(12, scale=4).sf(1), rel=1e-9)


def test_count_difference_has_exact_summary():
    pmf = np.convolve(
        compute_beta_binomial_pmf((3, 5), 10), compute_beta_binomial_pmf((4, 2), 10)[::-1]
    )
    actual, cdf = run_query(TWO_BETAS, "next(10)[a] - next(10)[b]"), np.cumsum(pmf)
    quantiles = [np.argmax(cdf >= Fraction(q, 40)) - 10 for q in (1, 20, 39)]
    assert [actual["eti"][0], actual["median"], actual["eti"][1]] == quantiles
    assert actual["mode"] == np.argmax(pmf) - 10
    ((low, high),) = actual["hdi"]
    assert actual["hdi_mass"] == pytest.approx(float(sum(pmf[low + 10 : high + 11])), 1e-12)


def test_count_times_rate_has_point_mass_at_zero():
    spec = {"analyses": {"x": build_beta_spec((1, 9)), "y": build_gamma_spec((1, 2))}}
    actual = run_query(spec, "x.next[a] * y.rate[a]")
    assert actual["mode"] == actual["median"] == 0
    assert actual["eti"][1] == pytest.approx(np.log(0.1 / 0.025) / 2, 1e-9)


def test_mixed_type_expression_has_no_mode_or_hdi():
    actual = run_query(build_beta_spec((120, 900)), "next[a] * p[a]")
    assert actual["mode"] is actual["hdi"] is None


@pytest.mark.parametrize(("a", "b"), [((12, 30), (8, 33)), ((5, 20_000), (15_000, 9_000))])
def test_beta_comparison_matches_exact_sum(a, b):
    with mp.workdps(30):
        terms = (
            mp.beta(b[0] + i, a[1] + b[1]) / ((a[1] + i) * mp.beta(1 + i, a[1]) * mp.beta(*b))
            for i in range(a[0])
        )
        expected = float(mp.log10(mp.fsum(terms)))
    assert run_query(build_beta_spec(a, b), "P(p[a] > p[b])")["log10"] == pytest.approx(
        expected, abs=1e-9
    )


def test_log_probability_in_tail_flat_to_rounding():
    actual = run_query(
        build_gamma_spec((0.001, 0.001), (0.001, 0.001)), "P(rate[a] - rate[b] < -1e100)"
    )
    assert actual["log10"] == pytest.approx(-1e97 / np.log(10))


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("P(p[a] < p[b] < p[c])", Fraction(1, 6)),
        ("P(p[a] > max(p[b], p[c], p[d]))", Fraction(1, 4)),
        ("P(p[a] + p[b] + p[c] < 1.5)", Fraction(1, 2)),
        ("P(p[a] + p[b] + p[c] < 0.5)", Fraction(1, 48)),
        ("P(p[a] + p[b] + p[c] + p[d] < 1)", Fraction(1, 24)),
        ("P(p[a] * p[b] > 2 * p[c] * p[d])", 0.25 + np.log(2) / 8),
        ("P(abs(p[a] - p[b]) < 0.25)", Fraction(7, 16)),
        ("P(p[a] > 0.7 or not p[b] < 0.6)", Fraction(29, 50)),
        ("P(p[a] * (1 - p[a]) > 0.16)", Fraction(3, 5)),
        ("P(p[a] > E(p[b] ** 2))", Fraction(2, 3)),
        ("E(max(p[a] - p[b], 0))", Fraction(1, 6)),
        ("E(max(p[a], p[b], p[c]))", Fraction(3, 4)),
        ("E(p[a] ** p[b])", np.log(2)),
        ("E(log(p[a] * p[b]))", -2),
        ("Var(abs(p[a] - p[b]))", Fraction(1, 18)),
        ("SD(logit(p[a]) - logit(p[b]))", np.pi * np.sqrt(2 / 3)),
        ("Q(p[a] - p[b], 1e-12) + 1", 2e-12**0.5),
        ("Q(p[a] / p[b], 0.9)", 5),
    ],
)
def test_uniform_queries_match_closed_forms(question, expected):
    assert_answer(build_beta_spec(*[(1, 1)] * 4), question, expected)


@pytest.mark.parametrize(
    ("spec", "question", "expected"),
    [
        (build_beta_spec((1, 5)), "E(1 / p[a])", "inf"),
        (build_beta_spec((2, 5)), "SD(1 / p[a])", "inf"),
        (build_beta_spec((1, 5)), "E(3 - 1 / p[a])", "-inf"),
        (build_beta_spec((1, 5), (1, 4)), "E(1 / p[a] - 1 / p[b])", None),
        (TWO_BETAS, "E(1 / (p[a] - p[b]))", None),
        (build_gamma_spec((3, 1)), "E(exp(rate[a]))", "inf"),
        (build_normal_spec((0, 1, 0.5, 1)), "E(mean[a])", None),
        (build_normal_spec((5, 9, 9, 1), (5, 9, 9, 1)), "E(mean[a] / mean[b])", None),
        (BASKETS, "E(expected[a])", "inf"),
        (
            {"analyses": {"x": TWO_BETAS, "y": BASKETS}},
            "E(max(x.p[a] * y.expected[a] - x.p[b], 0))",
            "inf",
        ),
    ],
)
def test_divergent_moment_is_infinite_or_undefined(spec, question, expected):
    assert run_query(spec, question)["value"] == expected


def test_hdi_reaches_bound_where_both_densities_are_singular():
    actual = run_query(build_beta_spec((0.5, 30.5), (0.5, 0.5)), "p[a] - p[b]")
    assert (actual["hdi"][0][0], len(actual["hdi"]), actual["mode"]) == (-1, 2, 0)


@pytest.mark.parametrize("shapes", [(1, 1), (1.5, 3.5), (2.5, 40.5)])
def test_difference_of_identical_groups_has_mode_zero(shapes):
    assert run_query(build_beta_spec(shapes, shapes), "p[a] - p[b]")["mode"] == 0


def test_mixture_queries_match_exact_fractions():
    fair, bent = Fraction(comb(12, 9), 2**12), Fraction(1, 13)
    p_fair = 3 * fair / (3 * fair + bent)
    assert_answer(HYPOTHESES, "BF(fair, bent)", fair / bent)
    assert_answer(HYPOTHESES, "prior(P(fair))", 0.75)
    assert_answer(HYPOTHESES, "P(p == 0.5)", p_fair)
    assert_answer(HYPOTHESES, "E(p)", p_fair / 2 + (1 - p_fair) * Fraction(10, 14))
    above = Fraction(sum(comb(13, k) for k in range(10)), 2**13)
    assert_answer(HYPOTHESES, "P(p > 0.5)", (1 - p_fair) * above)
    assert_answer(HYPOTHESES, "P(bent and p >= 0.5)", (1 - p_fair) * above)


def test_dirichlet_queries_match_closed_forms():
    spec = build_dirichlet_spec(5, 7, 2)
    assert_answer(spec, "P(p[a] > p[b])", Fraction(sum(comb(11, k) for k in range(5)), 2**11))
    assert_answer(spec, "E(p[a] * p[b])", compute_dirichlet_moment((5, 7, 2), 1, 1, 0))
    expected = comb(10, 3) * comb(7, 5) * compute_dirichlet_moment((5, 7, 2), 3, 5, 2)
    assert_answer(spec, "P(next(10)[a] == 3 and next(10)[b] == 5)", expected)
    assert_answer(build_dirichlet_spec(0.5, 0.5, 0.5, 0.5), "P(p[a] > max(p[b], p[c], p[d]))", 0.25)


def test_tolerance_limit_uses_joint_mean_and_variance():
    def evaluate_integrand(precision):
        probability = mp.ncdf((7 - 5 - 1.645 / mp.sqrt(precision)) * mp.sqrt(4 * precision))
        return probability * 8**6 * precision**5 * mp.exp(-8 * precision) / 120

    expected = mp.quad(evaluate_integrand, [0, 0.5, 1, 2, mp.inf])
    assert_answer(
        build_normal_spec((5, 4, 6, 8)), "P(mean[a] + 1.645 * sqrt(variance[a]) < 7)", expected
    )


def test_coefficient_contrast_matches_least_squares():
    rng = np.random.default_rng(3)
    x = np.column_stack([np.ones(9), rng.normal(size=(9, 2))])
    y = x @ [1, 2, 1.5] + rng.normal(size=9)
    data = {"values": y.tolist(), "predictors": {"u": x[:, 1].tolist(), "v": x[:, 2].tolist()}}
    fit, (squares,), *_ = np.linalg.lstsq(x, y)
    contrast = np.array([0, 1, -1])
    t = contrast @ fit / np.sqrt(squares / 6 * contrast @ np.linalg.inv(x.T @ x) @ contrast)
    tail = mp.betainc(3, 0.5, 0, 6 / (6 + t**2), regularized=True) / 2
    spec = {"likelihood": "regression", "prior": "reference", "data": data}
    assert_answer(spec, "P(coefficient[u] < coefficient[v])", tail if t > 0 else 1 - tail)


def test_total_without_closed_form_is_sum_of_draws():
    spec = build_grouped_spec("uniform", "pareto", "shape scale", (3, 2))
    assert_answer(spec, "E(next(2)[a])", 3)
    assert_answer(spec, "P(next(2)[a] < 1)", Fraction(3, 5 * 4 * 2))


def test_qmc_is_labelled_reproducible_and_within_error():
    spec = build_beta_spec(*[(2, 1)] * 4)
    question = "P(p[a] * p[b] + p[b] * p[c] + p[c] * p[a] > 3 * p[d] ** 2)"
    actual = run_query(spec, question)
    assert actual["method"] == "qmc"
    # The square of a Beta(2, 1) is uniform, so this is the mean of a product of two.
    assert abs(actual["value"] - 4 / 9) <= actual["error"] <= 1e-4
    assert run_query(spec, question) == actual


def test_error_bound_includes_parameter_clipping():
    vague = build_grouped_spec("exponential", "gamma", "shape rate", (0.001, 1))
    actual = run_query(vague, "P(next(2)[a] > next[a])")
    assert abs(actual["value"] - 0.75) <= actual["error"]


@pytest.mark.parametrize("seed", range(3))
def test_batched_query_matches_single_group_query(seed):
    shapes = 0.5 + np.random.default_rng(seed).poisson([[3, 40], [300, 4000]] * 7)
    spec = build_beta_spec(*shapes.tolist())
    for question, field in [("P(p{} > 1.1 * p[a])", "value"), ("p{} / p[a]", "hdi")]:
        actual = run_query(spec, question.format(""))["groups"]
        for label in "bc":
            expected = run_query(spec, question.format(f"[{label}]"))
            assert np.ravel(actual[label][field]) == pytest.approx(np.ravel(expected[field]), 1e-8)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("P(p[c] > 0.5)", "there is no group `c`"),
        ("p_a", "Write `p[a]`"),
        ("p(a)", "square brackets"),
        ("mean(p)", "Write `E(…)`"),
        ("P(p[a])", "needs an event"),
        ("E(p[a] > 0.5)", "put it inside `P(…)`"),
        ("p[a] > p[b]", "write `P(p[a] > p[b])`"),
        ("Q(p[a], 95)", "such as 0.95"),
        ("Q(p[a])", "takes two arguments"),
        ("next(2.5)[a]", "whole number"),
        ("BF(p[a], p[b])", "two components of a mixture"),
        ("log(p[a] - p[b])", "the log of what is not above 0, with probability 0.88"),
        ("1 / next[a]", "a division by 0, with probability 0.62"),
        ("p[a] - prior(p[a])", "Put it outermost"),
    ],
)
def test_invalid_query_reports_cause_and_fix(question, message):
    with pytest.raises(priorly.SpecError) as caught:
        run_query(TWO_BETAS, question)
    assert message in str(caught.value)


@pytest.mark.parametrize("op", ["<", "<=", ">=", ">"])
@pytest.mark.parametrize(
    ("quantile", "expected", "thresholds"),
    [
        ("Q(p[a], 0.25)", 0.25, (0.2, 0.25, 0.3)),
        ("Q(p[a] - p[b], 0.5)", 0, (-1e-6, 0, 1e-6)),
        ("Q(next(3)[a], 0.5)", 1, (0, 1, 1.5, 2)),
        ("Q(next(3)[a], 0.6)", 2, (1, 2, 3)),
        ("Q(max(p[a], 0.7), 0.5)", 0.7, (0.6, 0.7, 0.8)),
    ],
)
def test_quantile_rule_at_and_near_ties(op, quantile, expected, thresholds):
    true_signs = {"<": [-1], "<=": [-1, 0], ">=": [0, 1], ">": [1]}[op]
    for threshold in thresholds:
        spec = {
            **build_beta_spec((1, 1), (1, 1)),
            "decision": {"go": f"{quantile} {op} {threshold}"},
        }
        verdict = priorly.run(spec).to_dict()["decision"]["verdict"]
        assert (verdict == "go") == (np.sign(expected - threshold) in true_signs)
