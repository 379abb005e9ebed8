"""`compare` and `decision`, in cases that the accuracy sweep does not generate."""

from fractions import Fraction
from itertools import product

import mpmath as mp
import numpy as np
import pytest
from sweep.identities import build_beta_spec, build_gamma_spec, build_grouped_spec
from sweep.questions import run_query

import priorly
from priorly.verify.result_diff import diff_results


def run_comparison(spec, **compare):
    return priorly.run({**spec, "compare": compare}).to_dict()["compare"]


def get_column(entries, name):
    return [entry[name] for entry in entries.values()]


def run_decision(spec, **rules):
    return priorly.run({**spec, "decision": rules}).to_dict()["decision"]["verdict"]


@pytest.mark.parametrize("better", ["higher", "lower"])
def test_p_best_splits_ties_equally(better):
    values = {"a": [0.1, 0.3], "b": [0.1, 0.2, 0.3], "c": [0.3, 0.1, 0.4, 0.05]}
    priors = {label: {"family": "discrete", "values": support} for label, support in values.items()}
    actual = run_comparison({"likelihood": "binomial", "prior": {"groups": priors}}, better=better)
    outcomes = np.array(list(product(*values.values())))
    losses = abs(outcomes - (np.max if better == "higher" else np.min)(outcomes, 1, keepdims=True))
    wins = (losses == 0) / (losses == 0).sum(axis=1, keepdims=True)
    assert get_column(actual, "p_best") == pytest.approx(wins.mean(axis=0), 1e-12)
    assert get_column(actual, "expected_loss") == pytest.approx(losses.mean(axis=0), 1e-12)
    assert actual["a"]["method"] == "sum"


def test_compare_predictive_handles_ties():
    actual = run_comparison(build_beta_spec((1, 3), (1, 1)), of="next", baseline="a")["b"]
    assert actual["p_beats_baseline"] == pytest.approx(3 / 8)
    assert actual["p_best"] == pytest.approx(3 / 8 + 1 / 4)
    assert actual["expected_loss"] == pytest.approx(1 / 8)


def test_compare_handles_mixture_with_point_mass():
    parts = {
        "none": {"family": "point", "value": 0.5, "weight": 1},
        "some": {"family": "beta", "alpha": 2, "beta": 1, "weight": 1},
    }
    priors = {
        "a": {"family": "mixture", "components": parts},
        "b": {"family": "point", "value": 0.5},
    }
    actual = run_comparison({"likelihood": "binomial", "prior": {"groups": priors}})
    assert actual["a"]["p_best"] == pytest.approx(1 / 4 + 3 / 8, 1e-9)
    assert actual["a"]["expected_loss"] == pytest.approx(1 / 48, 1e-9)


def test_compare_thousand_groups_matches_closed_form():
    shapes = np.random.default_rng(1).uniform(50, 150, 1000)
    spec = {**build_beta_spec(*((a, 1) for a in shapes.tolist())), "compare": {"baseline": "g0"}}
    table = priorly.run(spec).table(["compare.p_best", "compare.p_beats_baseline"])
    assert table["compare.p_best"] == pytest.approx(shapes / shapes.sum(), 1e-9)
    beats = shapes / (shapes + shapes[0])
    assert table["compare.p_beats_baseline"][1:] == pytest.approx(beats[1:], 1e-9)


@pytest.mark.parametrize("scale", [1e-120, 1.0, 1e120])
def test_compare_narrow_groups_is_scale_invariant(scale):
    actual = run_comparison(build_gamma_spec((1e13, scale), (1e13 + 4e6, scale)))["b"]
    # Edgeworth's first correction is of the order of 1e-13 here.
    difference, sd = 4e6, mp.sqrt(2e13 + 4e6)
    assert actual["p_best"] == pytest.approx(float(mp.ncdf(difference / sd)), 1e-8)
    loss = sd * mp.npdf(difference / sd) - difference * mp.ncdf(-difference / sd)
    assert actual["expected_loss"] == pytest.approx(float(loss) / scale, 1e-8)


def test_compare_handles_group_narrower_than_float64():
    assert get_column(run_comparison(build_gamma_spec((1e300, 1), (5, 1))), "p_best") == [1, 0]


def test_loss_is_infinite_only_if_another_mean_is_infinite():
    lifetimes = build_grouped_spec("exponential", "gamma", "shape rate", (1, 1), (5, 2))
    losses = get_column(run_comparison(lifetimes), "expected_loss")
    expected = mp.quad(lambda t: mp.exp(-1 / t) * mp.gammainc(5, 0, 2 / t) / 24, [0, 1, 4, mp.inf])
    assert losses == [pytest.approx(float(expected), 1e-9), "inf"]


def test_compare_lognormal_revenue_uses_quadrature():
    nig = "lognormal", "normal_inverse_gamma", "mean kappa shape scale"
    baskets = build_grouped_spec(*nig, (3.5, 120, 60.5, 40), (3.4, 140, 70.5, 50))
    spec = {"analyses": {"x": build_beta_spec((120, 900), (140, 880)), "y": baskets}}
    actual = run_comparison(spec, of="x.p * y.expected")["b"]
    pairwise = run_query(spec, "P(x.p[b] * y.expected[b] > x.p[a] * y.expected[a])")
    assert actual["method"] == pairwise["method"] == "quadrature"
    assert actual["p_best"] == pytest.approx(pairwise["value"], 1e-8)
    assert actual["expected_loss"] == "inf"

    def evaluate_characteristic(t, alpha, beta, mean, kappa, shape, scale):
        s = 1j * t
        log_beta_term = mp.loggamma(alpha + s) - mp.loggamma(alpha + beta + s) - mp.loggamma(alpha)
        root = mp.sqrt(4 * scale * (t**2 / kappa - s) / 2)
        variance = 2 * (root / 2) ** shape * mp.besselk(shape, root) / mp.gamma(shape)
        return mp.exp(log_beta_term + mp.loggamma(alpha + beta) + s * mean) * variance

    def evaluate_integrand(t):
        a = evaluate_characteristic(t, 120, 900, 3.5, 120, 60.5, 40)
        return mp.im(evaluate_characteristic(t, 140, 880, 3.4, 140, 70.5, 50) * mp.conj(a)) / t

    # Gil-Pelaez inversion, by the midpoint rule.
    expected = 0.5 + sum(evaluate_integrand(mp.mpf(t)) for t in range(1, 50, 2)) * 2 / mp.pi
    assert actual["p_best"] == pytest.approx(float(expected), 1e-8)


@pytest.mark.parametrize("seed", range(4))
def test_decision_treats_threshold_within_error_as_equal(seed):
    shapes = tuple(np.exp(np.random.default_rng(seed).uniform(-2, 14, 2)).tolist())
    spec = build_beta_spec(shapes, shapes)
    for number, threshold in [
        ("P(p[a] > p[b])", 0.5),
        ("E(p[a] - p[b])", 0),
        ("Q(p[a] / p[b], 0.5)", 1),
    ]:
        rules = {
            name: f"{number} {op} {threshold}"
            for name, op in zip("xyz", ["<", ">", ">="], strict=True)
        }
        assert run_decision(spec, **rules) == "z"


def test_decision_resolves_small_margin_from_threshold():
    spec, probability = build_beta_spec((19, 1), (1, 1)), Fraction(19, 20)
    assert run_decision(spec, go=f"P(p[a] > p[b]) > {float(probability)}") == "undecided"
    assert run_decision(spec, go=f"P(p[a] > p[b]) > {float(probability) - 1e-9}") == "go"


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"compare": {"of": "P(p > 0.5)"}}, "must be a quantity"),
        ({"compare": {"of": "p[a]"}}, "two or more groups"),
        ({"compare": {"baseline": "control"}}, "there is no group `control`"),
        ({"decision": {"go": "p[a] > p[b]"}}, "Say how sure to be"),
        ({"decision": {"go": "P(p[a] > p[b])"}}, "must be true or false"),
        ({"decision": {"go": "P(p[a] > p[b]) > 95"}}, "such as 0.95"),
        ({"decision": {"stop": "otherwise"}}, "the verdict is `undecided`"),
    ],
)
def test_invalid_compare_or_decision_reports_cause_and_fix(extra, message):
    with pytest.raises(priorly.SpecError) as caught:
        priorly.run({**build_beta_spec((3, 5), (4, 2)), **extra})
    assert message in str(caught.value)


def compare_power_distributions(shapes, of, better):
    """Compare Beta(a, 1) groups, whose CDF is x ** a. `BASE` in `of` is the first group."""
    return run_comparison(
        build_beta_spec(*((a, 1) for a in shapes)), of=of.replace("BASE", "p[a]"), better=better
    )


@pytest.mark.parametrize("shapes", [(3, 5), (3, 5, 2, 4)])
@pytest.mark.parametrize(("of", "better"), [("p / BASE", "higher"), ("1 - p / BASE", "lower")])
def test_lift_over_named_group_is_exact(shapes, of, better):
    actual, (base_shape, *other_shapes) = compare_power_distributions(shapes, of, better), shapes
    total = sum(other_shapes)
    # Given the named group's x, the maximum of the others has the CDF t ** total.
    best = mp.quad(
        lambda x: base_shape * x ** (base_shape - 2) * (total + x ** (total + 1)) / (total + 1),
        [0, 1],
    )
    means = [1, *(a / (a + 1) * base_shape / (base_shape - 1) for a in other_shapes)]
    assert get_column(actual, "method") == ["quadrature"] * len(shapes)
    assert get_column(actual, "p_best") == pytest.approx(np.divide(shapes, sum(shapes)), 1e-9)
    assert get_column(actual, "expected_loss") == pytest.approx(float(best) - np.array(means), 1e-8)


def test_lift_over_group_with_mass_near_zero_has_infinite_loss():
    actual = compare_power_distributions((0.5, 2, 1.5), "p / BASE", "higher")
    assert get_column(actual, "p_best") == pytest.approx([1 / 8, 4 / 8, 3 / 8], 1e-9)
    assert get_column(actual, "expected_loss") == ["inf"] * 3


def test_lift_keeps_exact_p_best_when_loss_is_simulated():
    actual = compare_power_distributions((0.5, 2, 1.5), "p / BASE", "lower")
    # The minimum of the other two has the survival function (1 - t ** 2) (1 - t ** 1.5).
    p_best = mp.quad(lambda x: 0.5 * x**-0.5 * (1 - x**2) * (1 - x**1.5), [0, 1])
    loss = mp.quad(lambda x: 0.5 * x**-1.5 * (x**3 / 3 + x**2.5 / 2.5 - x**4.5 / 4.5), [0, 1])
    assert actual["a"]["p_best"] == pytest.approx(float(p_best), 1e-9)
    assert get_column(actual, "expected_loss") == [pytest.approx(float(loss), 1e-2), "inf", "inf"]


def test_compare_constant_quantity_is_tie():
    assert get_column(
        compare_power_distributions((1, 2), "0 * p", "higher"), "p_best"
    ) == pytest.approx([0.5] * 2, abs=1e-4)


def test_compare_two_groups_is_exact_for_kinked_quantity():
    actual = compare_power_distributions((3, 5), "max(p - BASE, 0)", "lower")
    assert get_column(actual, "method") == ["quadrature"] * 2
    assert get_column(actual, "p_best") == pytest.approx([5 / 8 + 3 / 16, 3 / 16], 1e-9)
    assert get_column(actual, "expected_loss") == pytest.approx([0, 8 / 9 - 3 / 4], 1e-8)


def test_qmc_ranking_is_within_error_and_splits_ties():
    actual = compare_power_distributions((3, 5, 2), "max(p - BASE, 0)", "higher")
    residuals = np.subtract(get_column(actual, "p_best"), [0.1, 0.6, 0.3])
    assert get_column(actual, "method") == ["qmc"] * 3
    assert np.all(abs(residuals) < get_column(actual, "error"))
    assert max(get_column(actual, "error")) <= 1e-4


def test_qmc_ranking_of_many_groups_is_within_error(monkeypatch):
    monkeypatch.setattr(
        "priorly.inference.comparison.probability_best._build_distributions", lambda _: None
    )
    shapes = np.random.default_rng(2).uniform(3, 9, 25)
    actual = run_comparison(build_beta_spec(*((a, 1) for a in shapes.tolist())))
    losses = shapes.sum() / (shapes.sum() + 1) - shapes / (shapes + 1)
    assert get_column(actual, "method") == ["qmc"] * 25
    assert np.all(
        abs(get_column(actual, "p_best") - shapes / shapes.sum()) < get_column(actual, "error")
    )
    assert max(get_column(actual, "error")) <= 1e-4
    assert get_column(actual, "expected_loss") == pytest.approx(losses, 1e-3)


def test_infinite_loss_does_not_affect_p_best():
    spec = build_grouped_spec(
        "lognormal", "normal_inverse_gamma", "mean kappa shape scale", *[(2, 7, 3, 1)] * 3
    )
    actual = run_comparison(spec, of="exp(log_mean)")
    assert get_column(actual, "p_best") == pytest.approx([1 / 3] * 3, 1e-9)
    assert get_column(actual, "expected_loss") == ["inf"] * 3


def test_verify_ignores_saved_error_of_comparison():
    result = priorly.run(
        {**build_gamma_spec((20, 1e-3), (24, 1e-3)), "compare": {"of": "rate - rate[a]"}}
    )
    saved = {"compare": result.to_dict()["compare"]}
    entry, tree = saved["compare"]["b"], {"compare": result.tree["compare"]}
    entry |= {"method": "qmc", "error": 2e-4, "p_best": entry["p_best"] + 1e-4}
    entry["expected_loss"] *= 1.001
    actual = [line.partition(":")[0] for line in diff_results(saved, tree, is_complete=True)]
    assert actual == [f"compare.b.{key}" for key in ("p_best", "expected_loss", "method", "error")]
