"""Report contents. Expected values come from SciPy's distributions or from counting."""

import json
import re

import numpy as np
import pytest
from scipy import stats

CHILDREN = """
    title: Children
    description: |
      Short.

      The *long* story.
    likelihood: poisson
    prior: {family: gamma, shape: 2, rate: 1, why: About two.}
    data: {groups: {none: {total: 217, n: 111}, degree: {total: 66, n: 44}}}
    questions:
      higher: P(rate[none] > rate[degree])
      gap: rate[none] - rate[degree]
"""
ARMS = """
    likelihood: binomial
    prior: uniform
    data: {groups: {a: {successes: 80, trials: 1500}, b: {successes: %d, trials: %d}}}
    compare: {baseline: a%s}
    decision: {ship: "P(p[b] > p[a]) > 0.95"}
"""
ROWS = "g,s,t,y,x\na,u,1,1,0.3\nb,u,2,0,1.2\na,u,2,0,0.5\nb,u,3,1,2\na,v,3,1,1\nb,w,4,0,0.1\n"


def build_shops_spec(group_count, seed=1, extra=""):
    """Return a spec, its files and the posterior means, for rates drawn from the prior."""
    rng = np.random.default_rng(seed)
    trials = rng.integers(200, 3000, group_count)
    successes = rng.binomial(trials, rng.beta(5, 80, group_count))
    rows = (f"shop {k},{s},{t}\n" for k, (s, t) in enumerate(zip(successes, trials, strict=True)))
    spec = f"""
        likelihood: binomial
        prior: {{family: beta, alpha: 5, beta: 80}}
        data: {{file: shops.csv, successes: s, trials: t, by: shop}}
        {extra}
    """
    return spec, {"shops.csv": "shop,s,t\n" + "".join(rows)}, (successes + 5) / (trials + 85)


def test_answer_section_comes_first_with_sentences(report):
    actual = report(CHILDREN)
    assert list(actual.page.sections)[:4] == ["top", "answer", "background", "data"]
    assert "Short." in actual.page["top"]
    assert actual.page["background"] == "Background The long story."
    probability = stats.beta.cdf(112 / 157, 219, 68)
    assert f"{1 - probability:.1%}" == "97.3%"
    assert (
        "Higher | 97.3% | The probability that the event rate for none is above that for degree."
    ) in actual.page["answer"]
    low, high = stats.gamma(68, scale=1 / 45).interval(0.95)
    for text in (actual.page["answer"], actual.markdown, actual.terminal):
        assert f"({low:.2f} to {high:.2f})" in text


def test_model_section_substitutes_numbers(report):
    actual = report(CHILDREN)
    assert "{2} + {66} = 68" in actual.markdown
    assert "Row mean" not in actual.markdown
    assert "<mo>&#x0223C;</mo>" in actual.html


def test_posterior_yaml_loads_as_next_prior(report):
    first = report(CHILDREN)
    prior = re.search(r"```yaml\n(prior:.*?)```", first.markdown, re.S)[1]
    reloaded = report(f"likelihood: poisson\n{prior}").result.to_dict()["groups"]
    assert reloaded["none"]["prior"] == {"family": "gamma", "shape": 219, "rate": 112}


def test_report_is_deterministic(report):
    first, second = report(CHILDREN), report(CHILDREN)
    assert (first.html, first.files) == (second.html, second.files)


def test_failed_check_precedes_answer(report):
    actual = report(ARMS % (80, 1200, ", split: {a: 1, b: 1}"))
    assert "Check failed: the groups are not the sizes" in actual.page["top"]
    assert "Verdict | blocked" in actual.page["answer"]
    for text in (actual.markdown, actual.terminal):
        assert text.index("Check failed") < text.index("blocked")


def test_alert_flags_best_group_with_little_data(report):
    assert "“b” leads on very little data" in report(ARMS % (0, 2, "")).page["top"]
    assert "little data" not in report(ARMS % (110, 1500, "")).page.text


def test_verdict_states_value_and_threshold(report):
    actual = report(ARMS % (90, 1500, ""))
    first, second = stats.beta(81, 1421), stats.beta(91, 1411)
    probability = second.expect(first.cdf, lb=0.02, ub=0.1)
    assert f"is {probability:.1%}; ship needs it above 95%." in actual.page["answer"]


def test_column_uses_medians_if_any_group_does(report):
    actual = report("""
        likelihood: exponential
        prior: jeffreys
        data: {groups: {a: {events: 1, time: 100}, b: {events: 30, time: 1300}}}
        questions: {life: expected}
    """)
    assert "Life (median)" in actual.page["answer"]
    assert f"{stats.invgamma(30, scale=1300).median():.1f} (" in actual.page["answer"]


def test_many_groups_show_top_rows_and_histogram(report):
    spec, files, means = build_shops_spec(5000)
    actual = report(spec, files)
    shown = re.findall(r"\| shop (\d+)", actual.page["answer"])
    assert shown == [str(k) for k in np.argsort(-means)[:12]]
    assert "Across all 5,000 groups" in actual.page["posterior"]
    assert len(actual.html) < 100_000
    # The top groups of thousands have small p-values even under a correct prior.
    assert "Check failed" not in actual.page.text


def test_prior_conflict_check_fails_for_many_groups(report):
    spec, files, _ = build_shops_spec(5000)
    actual = report(spec.replace("alpha: 5, beta: 80", "alpha: 200, beta: 800"), files)
    assert "the data conflict with the prior" in actual.page["top"]


def test_comparison_is_reported_with_one_group_shown(report):
    spec, files, means = build_shops_spec(14, extra="compare: {}\n        report: {top: 1}")
    assert f"Most likely best | shop {means.argmax()} " in report(spec, files).page["answer"]


def test_sensitivity_reports_verdict_change_first(report):
    actual = report("""
        likelihood: binomial
        prior: uniform
        data: {successes: 9, trials: 10}
        questions: {odds: p / (1 - p)}
        decision: {go: P(p > 0.5) > 0.95}
        sensitivity: {firm_doubt: {family: beta, alpha: 50, beta: 50}}
    """)
    assert "the verdict goes from go to undecided under firm doubt." in actual.page["answer"]
    assert f"{stats.beta(59, 51).mean():.3f} (" in actual.page["sensitivity"]


def test_subanalyses_mark_improper_posteriors(report):
    actual = report(
        """
        likelihood: binomial
        prior: haldane
        data: {file: rows.csv, values: y, segments: s, over: t}
        """,
        {"rows.csv": ROWS},
    )
    assert "| u | 0.500 (" in actual.page["segments"]
    assert "| v | no proper posterior" in actual.page["segments"]
    assert "| 1 | no proper posterior | 2 | 0.3" in actual.page["history"]
    assert "history-1.svg" in actual.markdown


def test_analyses_may_have_different_groups(report):
    actual = report(
        """
        data: {file: rows.csv}
        analyses:
          one: {likelihood: binomial, prior: uniform, data: {values: y, by: g}}
          two: {likelihood: poisson, prior: uniform, data: {values: y, by: s}}
        questions: {first: P(one.p > 0.5), second: P(two.rate > 1)}
        """,
        {"rows.csv": ROWS},
    )
    assert f"| a | {stats.beta(3, 2).sf(0.5):.1%}" in actual.page["answer"]
    assert f"| w | {stats.gamma(1).sf(1):.1%}" in actual.page["answer"]


def test_improper_prior_omits_best_group(report):
    actual = report("""
        likelihood: binomial
        prior: {groups: {a: haldane, b: uniform}}
        compare: {baseline: a}
        questions: {twice: "2 * p[a]"}
    """)
    assert "Most likely best" not in actual.page.text
    assert "It is improper" in actual.page["prior"]


def test_prior_section_shows_fitted_quantiles(report):
    actual = report("""
        likelihood: {family: weibull, shape: 2}
        prior: {family: lognormal, of: expected, quantiles: {0.1: 100, 0.9: 500}}
    """)
    assert "| 10% | 100 | 100 | 90% | 500 | 500" in actual.page["prior"]


@pytest.mark.parametrize("looks", [[], [10]])
def test_design_boundary_and_power_match_rule(report, looks):
    design = {"size": 30, "scenarios": {"hoped": 0.35}} | ({"looks": looks} if looks else {})
    actual = report(f"""
        likelihood: binomial
        prior: uniform
        decision: {{go: P(p > 0.2) > 0.97}}
        design: {json.dumps(design)}
    """)

    def find_min_successes(n):
        return next(k for k in range(n) if stats.beta(1 + k, 1 + n - k).sf(0.2) > 0.97)

    power = stats.binom(30, 0.35).sf(find_min_successes(30) - 1)
    if looks:
        early = np.arange(find_min_successes(10))
        type_two_error = stats.binom(10, 0.35).pmf(early) @ stats.binom(20, 0.35).cdf(
            find_min_successes(30) - 1 - early
        )
        power = 1 - type_two_error
        assert (
            f"| 10 trials | 0 to {find_min_successes(10) - 1} | {find_min_successes(10)} to 10"
            in actual.page["design"]
        )
    assert f"Hoped: chance of go | {power:.1%}" in actual.page["answer"]
    assert f"{power:.1%}" in actual.terminal
    assert f"| {find_min_successes(30)} to 30" in actual.page["design"]
    assert "posterior" not in actual.page.sections


def test_size_search_reports_nonmonotonic_power(report):
    spec = """
        likelihood: binomial
        prior: uniform
        decision: {go: P(p > 0.2) > 0.95}
        design:
          scenarios: {hoped: 0.4}
          find_size: {scenario: hoped, verdict: go, at_least: 0.8, max: %d}
    """
    actual = report(spec % 80)
    design = actual.result.to_dict()["design"]
    assert design["size"] < design["stable_size"]
    assert f"Size needed | {design['size']} trials" in actual.page["answer"]
    assert f"it holds from {design['stable_size']} trials up to" in actual.page["answer"]
    assert "one more observation can lower the chance" in actual.page["design"]
    assert "There is no size up to 10" in report(spec % 10).page["answer"]


def test_continuous_boundary_is_shown_as_mean(report):
    actual = report("""
        likelihood: {family: normal, sd: 2}
        prior: uniform
        decision: {go: P(mean > 0) > 0.975}
        design: {size: 50, scenarios: {hoped: 0.8}}
    """)
    assert f"above {stats.norm.ppf(0.975) * 2 / 50**0.5:.4f}" in actual.page["design"]


def test_verdict_uses_label_of_compared_expression(report):
    actual = report("""
        likelihood: binomial
        prior: uniform
        data: {groups: {a: {successes: 3, trials: 20}, b: {successes: 12, trials: 20}}}
        compare: {of: 5 * p}
        decision: {go: "P(5 * p[b] > 5 * p[a]) > 0.9"}
        report: {labels: {compare: income}}
    """)
    assert "that the income for b is above the income for a is" in actual.page["answer"]


def test_verdict_is_undefined_without_queried_component(report):
    actual = report("""
        likelihood: binomial
        prior:
          family: mixture
          components:
            fair: {family: point, value: 0.5, weight: 1}
            bent: {family: beta, alpha: 1, beta: 1, weight: 1}
        data: {successes: 5, trials: 10}
        questions: {sound: P(fair)}
        decision: {keep: P(fair) > 0.5}
        sensitivity: {flat: uniform}
    """)
    assert "| flat | undefined | undefined | 0.500" in actual.page["sensitivity"]
    assert "to undefined" not in actual.page["answer"]
