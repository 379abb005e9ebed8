"""Comparisons of regressions, negative baselines and angles, and Bayes factors. Invented data."""

import re
from math import pi

import mpmath
import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import priorly
from priorly.report import render_report
from priorly.report.terminal import format_summary
from priorly.report.view_model import View

X = [1, 2, 3, 4, 5, 6]
RESPONSES = {"a": [51.2, 52.9, 53.1, 54.8, 55.2, 57.1], "b": [51.9, 52.8, 54.2, 54.6, 56.3, 57.0]}
REGRESSION = {
    "likelihood": {"family": "regression", "at": {"x": 3}},
    "prior": "reference",
    "data": {"groups": {g: {"values": y, "predictors": {"x": X}} for g, y in RESPONSES.items()}},
    "compare": {"baseline": "a"},
}
VON_MISES = {"family": "von_mises", "concentration": 20}


def render_markdown(result):
    return render_report(result, "md", "report")["report.md"].decode().replace("\u00a0", " ")


def fit_line(y):
    """Return the classical t distribution of the mean response at x = 3."""
    coefficients, covariance = np.polyfit(X, y, 1, cov=True)
    return stats.t(4, coefficients @ [3, 1], np.sqrt([3, 1] @ covariance @ [3, 1]))


def test_compare_regressions_against_baseline():
    a, b = map(fit_line, RESPONSES.values())
    actual = priorly.run(REGRESSION).to_dict()["compare"]["b"]
    expected = integrate.quad(lambda q: b.sf(a.ppf(q)), 0, 1, epsabs=1e-12)[0]
    assert actual["p_beats_baseline"] == approx(expected, rel=1e-8)
    assert actual["difference"]["sd"] == approx(np.hypot(a.std(), b.std()), rel=1e-8)


def test_ratio_with_cancelling_terms_has_zero_sd():
    questions = {"half": "SD(expected[a] / (2 * expected[a]))"}
    spec = REGRESSION | {"questions": questions}
    del spec["compare"]
    assert priorly.run(spec).to_dict()["answers"]["half"]["value"] == approx(0, abs=1e-15)


@pytest.mark.parametrize(
    ("spec", "hint"),
    [
        (REGRESSION | {"likelihood": "regression"}, "as `at: {name: value}`"),
        (
            {
                "likelihood": "exponential",
                "prior": "jeffreys",
                "analyses": {"life": {"data": {"groups": {g: {"values": X} for g in "ab"}}}},
                "compare": {"baseline": "a"},
            },
            "`of: life.expected`",
        ),
    ],
)
def test_compare_without_quantity_hints_at_expected(spec, hint):
    with pytest.raises(priorly.SpecError, match=re.escape(hint)):
        priorly.run(spec)


def build_estimates(**estimates):
    return {"groups": {g: {"estimate": x, "se": 0.01} for g, x in estimates.items()}}


@pytest.mark.parametrize(
    ("keys", "tolerance"),
    [
        ({}, 1e-5),
        ({"compare": {"baseline": "a", "better": "lower"}}, 1e-5),
        ({"prior": "hierarchical"}, 1e-4),
        ({"compare": {"baseline": "a", "of": "mean + 1e-6 * next * next(2)"}}, 1e-3),
    ],
    ids=["exact", "lower", "pooled", "simulated"],
)
def test_lift_over_negative_baseline_has_sign_of_difference(keys, tolerance):
    data = build_estimates(a=-10, b=-8, c=-15, d=-9, e=-12)
    spec = {"likelihood": "normal_estimate", "prior": "flat", "data": data}
    if "next" in str(keys):
        groups = {g: {"mean": row["estimate"], "n": 10_000} for g, row in data["groups"].items()}
        spec |= {"likelihood": {"family": "normal", "sd": 1}, "data": {"groups": groups}}
    table = priorly.run(spec | {"compare": {"baseline": "a"}} | keys).table("compare.lift.median")
    assert table["compare.lift.median"][1:3] == approx([0.2, -0.5], abs=tolerance)


def test_lift_follows_sign_of_each_segment(tmp_path):
    signs = [(-1) ** i for i in range(14)]
    rows = [f"{i},a,{10 * s},0.01\n{i},b,{10 * s + 2},0.01" for i, s in enumerate(signs)]
    (path := tmp_path / "d.csv").write_text("\n".join(["segment,arm,x,se", *rows]))
    data = {"file": str(path), "estimate": "x", "se": "se", "by": "arm", "segments": "segment"}
    spec = {"likelihood": "normal_estimate", "prior": "flat", "data": data}
    result = priorly.run(spec | {"compare": {"baseline": "a"}})
    actual = result.table("compare.lift.median", rows="segments")["compare.lift.median"]
    assert actual[1::2] == approx([0.2] * 14, abs=1e-5)


def run_angles(rotation, likelihood=VON_MISES, prior="uniform", **keys):
    centres = {"a": 0.0, "b": 0.1, "c": -0.15}
    noise = np.array([-0.2, -0.1, 0, 0.1, 0.2])
    groups = {g: {"values": (x + rotation + noise).tolist()} for g, x in centres.items()}
    return priorly.run(
        {"likelihood": likelihood, "prior": prior, "data": {"groups": groups}, **keys}
    )


def test_angles_across_pi_match_integral():
    questions = {"further": "P(direction[b] > direction[a])"}
    actual = run_angles(3.1, questions=questions).to_dict()["answers"]["further"]["value"]
    concentration = 20 * np.cos([-0.2, -0.1, 0, 0.1, 0.2]).sum()
    a, b = stats.vonmises(concentration), stats.vonmises(concentration, 0.1)
    expected = integrate.quad(lambda x: a.pdf(x) * b.sf(x), -2, 2, points=[0])[0]
    assert actual == approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("likelihood", "questions"),
    [
        (VON_MISES, {"next": "P(next[b] > next[a])", "each": "P(direction > direction[a])"}),
        ("von_mises", {}),
    ],
    ids=["known concentration", "unknown concentration"],
)
def test_angle_comparisons_are_invariant_under_rotation(likelihood, questions):
    questions = questions | {"gap": "E(direction[b]) - E(direction[c])"}
    compare = {"of": "direction", "baseline": "a"}
    columns = ["compare.p_best", "compare.expected_loss", "compare.p_beats_baseline"]
    columns += [f"answers.{name}.value" for name in questions]
    expected, actual = (
        run_angles(rotation, likelihood, questions=questions, compare=compare).table(columns)
        for rotation in (0, 3.1)
    )
    for column in columns:
        assert actual[column] == approx(expected[column], abs=1e-7, nan_ok=True), column


def test_angle_of_one_group_is_not_moved_by_others():
    questions = {"own": "E(direction[b])", "both": "P(direction[a] > 0 and direction[b] < 0)"}
    actual = run_angles(3.1, questions=questions).to_dict()["answers"]
    assert actual["own"]["value"] == approx(3.2 - 2 * pi)
    assert actual["both"]["value"] == approx(1)


def test_angle_charts_share_one_period():
    result = run_angles(3.1, compare={"of": "direction", "baseline": "a"})
    plots = View.from_result(result).analysis.get_plots()
    for plot in (plots.overlay, plots.predictions[0].plot):
        assert 2 < plot.low < 3.1 < plot.high < 4.2
    assert re.search(r"b against a +\+0\.10", format_summary(result))
    assert "| b | 3.20 (" in " ".join(render_markdown(result).split())


@pytest.mark.parametrize(
    "keys",
    [
        {"data": {"values": [10, 350, 20]}},
        {"data": {"values": [10, 350, 20]}, "likelihood": "von_mises"},
        {"data": {"values": [-45, 1]}, "likelihood": {"family": "von_mises", "direction": 1}},
        {"likelihood": {"family": "von_mises", "direction": 90}},
        {"prior": {"family": "von_mises", "direction": 90, "concentration": 1}},
    ],
)
def test_von_mises_rejects_degrees(keys):
    spec = {"likelihood": VON_MISES, "prior": "uniform", "data": {"values": [0.1, 6.28]}}
    with pytest.raises(priorly.SpecError, match=r"(?s)radians.*pi / 180"):
        priorly.run(spec | keys)


def run_hypotheses(successes, trials, weights=(1, 1), **keys):
    components = {
        "null": {"family": "point", "value": 0.5, "weight": weights[0]},
        "free": {"family": "uniform", "weight": weights[1]},
    }
    prior = {"family": "mixture", "components": components}
    data = {"successes": successes, "trials": trials}
    return priorly.run({"likelihood": "binomial", "prior": prior, "data": data} | keys)


def compute_log10_factor(successes, trials):
    return float(mpmath.log10(mpmath.beta(successes + 1, trials - successes + 1) * 2**trials))


@pytest.mark.parametrize("weights", [(1, 1), (1, 0), (0, 1)])
@pytest.mark.parametrize("counts", [(15, 20), (70_000, 100_000)])
def test_bayes_factor_has_log10_at_any_weight(counts, weights):
    questions = {"up": "BF(free, null)", "down": "BF(null, free)"}
    actual = run_hypotheses(*counts, weights, questions=questions).to_dict()["answers"]
    expected = compute_log10_factor(*counts)
    assert [actual[name]["log10"] for name in questions] == approx([expected, -expected], rel=1e-10)


def test_bayes_factor_of_nested_component_with_zero_weight():
    inner = {"free": {"family": "uniform", "weight": 1}}
    inner["low"] = {"family": "point", "value": 0.2, "weight": 3}
    components = {
        "null": {"family": "point", "value": 0.5, "weight": 1},
        "rest": {"family": "mixture", "components": inner, "weight": 0},
    }
    data = {"groups": {"a": {"successes": 15, "trials": 20}, "b": {"successes": 4, "trials": 9}}}
    prior = {"family": "mixture", "components": components}
    result = run_hypotheses(0, 0, prior=prior, data=data, questions={"up": "BF(free, null)"})
    expected = [10 ** compute_log10_factor(15, 20), 10 ** compute_log10_factor(4, 9)]
    assert result.table("answers.up.value")["answers.up.value"] == approx(expected, rel=1e-10)


def test_bayes_factor_beyond_double_range_is_printed_and_compared():
    exponent, fraction = divmod(compute_log10_factor(70_000, 100_000), 1)
    rules = {
        "too_high": f"BF(free, null) > 10 ** {exponent + 1}",
        "too_low": f"BF(null, free) < 10 ** {-exponent - 1}",
        "between": f"BF(free, null) > 10 ** {exponent}",
    }
    result = run_hypotheses(70_000, 100_000, questions={"up": "BF(free, null)"}, decision=rules)
    assert result.to_dict()["decision"]["verdict"] == "between"
    power = f"{exponent:.0f}".translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))
    expected = f"{10**fraction:.2f} × 10{power}"
    assert expected in format_summary(result)
    markdown = render_markdown(result)
    assert f"The data are {expected} times as probable" in markdown
    assert "∞" not in markdown


@pytest.mark.parametrize("weights", [(1, 1), (1, 0)])
def test_design_with_bayes_factor_rule_matches_enumeration(weights):
    design = {"size": 40, "scenarios": {"biased": 0.7}}
    result = run_hypotheses(0, 0, weights, decision={"go": "BF(free, null) > 3"}, design=design)
    counts = [k for k in range(41) if compute_log10_factor(k, 40) > np.log10(3)]
    actual = result.to_dict()["design"]["scenarios"]["biased"]["verdicts"]["go"]
    assert actual == approx(stats.binom(40, 0.7).pmf(counts).sum(), rel=1e-9)


def test_log10_of_moment_beyond_double_range():
    spec = {"likelihood": {"family": "normal", "sd": 1}}
    spec["prior"] = {"family": "normal", "mean": 2000, "sd": 2}
    questions = {"large": "E(exp(mean))", "negative": "E(-mean)"}
    actual = priorly.run(spec | {"questions": questions}).to_dict()["answers"]
    assert actual["large"]["log10"] == approx(2002 / np.log(10), rel=1e-10)
    assert actual["negative"]["log10"] is None
