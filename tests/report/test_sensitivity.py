"""The sensitivity summary is computed from every answer that it covers."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, optimize, stats

UNCHANGED = "No answer changes much"
BORROWING = """
    likelihood: binomial
    prior:
      groups:
        t: uniform
        c: {family: beta, alpha: 4, beta: 16}
    decision:
      go: P(p[t] > p[c]) > 0.975
    design:
      size: {groups: {t: 40, c: 20}}
      scenarios:
        drift: 0.5
        no_effect: 0.2
        hoped: {groups: {t: 0.6, c: 0.2}}
"""
ONE_ARM = """
    likelihood: binomial
    prior: uniform
    decision: {go: P(p > 0.3) > 0.95}
"""


def get_terminal_text(report):
    return " ".join(report.terminal.split())


def get_json(report):
    return report.result.to_dict()


def enumerate_type_one_error(control_alpha, control_beta):
    """Sum over every result of `BORROWING` when both rates are 0.5."""
    nodes, weights = np.polynomial.legendre.leggauss(100)
    rates, treated, control = (nodes + 1) / 2, np.arange(41)[:, None], np.arange(21)[:, None]
    densities = stats.beta.pdf(rates, control_alpha + control, control_beta + 20 - control)
    passes = stats.beta.sf(rates, 1 + treated, 41 - treated) @ (densities * weights / 2).T > 0.975
    return (stats.binom.pmf(treated, 40, 0.5) * stats.binom.pmf(control, 20, 0.5).T)[passes].sum()


def test_sensitivity_repeats_design_under_each_prior(report):
    actual = report(BORROWING + "    sensitivity: {no_borrowing: uniform}")
    design = get_json(actual)["sensitivity"]["no_borrowing"]["design"]
    assert design["scenarios"]["drift"]["verdicts"]["go"] == approx(enumerate_type_one_error(1, 1))
    assert f"| As stated | {enumerate_type_one_error(4, 16):.1%}" in actual.page["sensitivity"]
    assert "| no borrowing | 2.7%" in actual.page["sensitivity"]
    assert "goes from 26.1% to 2.7% under no borrowing" in get_terminal_text(actual)


def test_sensitivity_reports_small_absolute_change_in_error_rate(report):
    actual = report(
        ONE_ARM
        + """
    design: {size: 40, scenarios: {no_effect: 0.3}}
    sensitivity: {sceptic: {family: beta, alpha: 3, beta: 12}}
    """
    )
    rates = [
        stats.binom.pmf(k := np.arange(41), 40, 0.3)
        @ (stats.beta.sf(0.3, a + k, b + 40 - k) > 0.95)
        for a, b in [(1, 1), (3, 12)]
    ]
    assert abs(rates[0] - rates[1]) < 0.1
    assert f"goes from {rates[0]:.1%} to {rates[1]:.2%}" in get_terminal_text(actual)


def test_sensitivity_compares_size_needed(report):
    actual = report(
        """
    likelihood: binomial
    prior: uniform
    decision: {accept: P(p < 0.05) > 0.95}
    design: {find_size: {given: {successes: 0}, verdict: accept}}
    sensitivity: {informed: {family: beta, alpha: 1, beta: 21}}
    """
    )
    # The posterior is Beta(1, b + n), and 0.95 ** 59 is the first power below 0.05.
    assert "the size needed goes from 58 trials to 38 trials" in get_terminal_text(actual)


def test_sensitivity_compares_boundary_without_scenarios(report):
    design = "    design: {size: 40}\n    sensitivity: "
    actual = report(ONE_ARM + design + "{sceptic: {family: beta, alpha: 3, beta: 12}}")
    successes = np.arange(41)
    expected = successes[stats.beta.sf(0.3, 3 + successes, 52 - successes) > 0.95][0]
    assert "the decision boundary changes under sceptic" in actual.page["answer"]
    assert f"| {expected} to 40" in actual.page["sensitivity"]
    assert UNCHANGED in report(ONE_ARM + design + "{same: uniform}").page["answer"]


@pytest.mark.parametrize(
    ("rule", "truth", "prior", "cause"),
    [
        ("P(p[a] > p[b]) > 0.9", "prior", "haldane", "improper"),
        ("P(p[a] > p[b]) > 0.9", "0.5", "empirical_bayes", "pooled"),
        ("P(low[a]) > 0.9", "0.5", "uniform", "component"),
    ],
)
def test_sensitivity_survives_impossible_design(report, rule, truth, prior, cause):
    actual = report(f"""
        likelihood: binomial
        prior:
          family: mixture
          components:
            low: {{family: beta, alpha: 1, beta: 2, weight: 1}}
            high: {{family: beta, alpha: 2, beta: 1, weight: 1}}
        data: {{groups: {{a: {{successes: 30, trials: 90}}, b: {{successes: 60, trials: 90}}}}}}
        decision: {{go: "{rule}"}}
        design: {{size: 10, scenarios: {{assumed: {truth}}}}}
        sensitivity: {{other: {prior}}}
    """)
    repeated = get_json(actual)["sensitivity"]["other"]
    assert list(repeated["design"]) == ["error"]
    assert cause in repeated["design"]["error"]
    assert "The design cannot be computed under other" in actual.page["answer"]
    assert UNCHANGED not in actual.page["answer"]


def test_sensitivity_repeats_design_of_analysis_in_segments(report):
    actual = report(
        """
        likelihood: binomial
        prior: uniform
        sensitivity: {sceptic: {family: beta, alpha: 3, beta: 12}}
        analyses:
          trial:
            data: {file: rows.csv, values: y, segments: site}
            decision: {go: P(p > 0.3) > 0.95}
            design: {size: 40, scenarios: {hoped: 0.5}}
        """,
        {"rows.csv": "y,site\n1,north\n0,north\n1,south\n"},
    )
    successes = np.arange(41)
    passes = stats.beta.sf(0.3, 3 + successes, 52 - successes) > 0.95
    expected = stats.binom.pmf(successes, 40, 0.5) @ passes
    tree = get_json(actual)
    for part in tree, tree["segments"]["south"]:
        design = part["sensitivity"]["sceptic"]["analyses"]["trial"]["design"]
        assert design["scenarios"]["hoped"]["verdicts"]["go"] == approx(expected)
    assert f"{expected:.1%}" in actual.page["sensitivity"]


def test_sensitivity_compares_probability_of_best_beside_baseline(report):
    counts = {"a": (400, 4000), "b": (520, 4000), "c": (1, 30)}
    groups = {label: {"successes": k, "trials": n} for label, (k, n) in counts.items()}
    actual = report(f"""
        likelihood: binomial
        prior: jeffreys
        compare: {{baseline: a}}
        sensitivity: {{flat: uniform}}
        data: {{groups: {groups}}}
    """)

    def integrate_probability_of_best(shape):
        a, b, c = (stats.beta(shape + k, shape + n - k) for k, n in counts.values())
        return integrate.quad(lambda p: b.pdf(p) * a.cdf(p) * c.cdf(p), 0.08, 0.18)[0]

    before, after = map(integrate_probability_of_best, (0.5, 1))
    assert f"goes from {before:.1%} to {after:.1%} under flat" in actual.page["answer"]


def build_groups_spec(last_group, extra):
    groups = {f"g{i}": {"successes": 50_000, "trials": 100_000} for i in range(7)}
    return f"""
        likelihood: binomial
        prior: uniform
        sensitivity: {{firm: {{family: beta, alpha: 10, beta: 10}}}}
        data: {{groups: {groups | {"last": last_group}}}}
        {extra}
    """


def test_sensitivity_compares_every_group_shown(report):
    actual = report(build_groups_spec({"successes": 0, "trials": 8}, ""))
    assert f"for last” goes from {1 / 10:.3f} to {10 / 28:.3f}" in actual.page["answer"]


def test_sensitivity_names_scope_when_groups_are_hidden(report):
    actual = report("""
        likelihood: binomial
        prior: uniform
        sensitivity: {firm: {family: beta, alpha: 10, beta: 10}}
        data: {groups: {a: {successes: 5000, trials: 10000}, b: {successes: 0, trials: 8}}}
        report: {top: 1}
    """)
    assert "judging by the 1 group shown." in actual.page["answer"]


def test_sensitivity_detects_swapped_verdicts(report):
    actual = report("""
        likelihood: binomial
        prior: uniform
        sensitivity:
          split:
            groups:
              a: {family: beta, alpha: 1, beta: 9}
              b: {family: beta, alpha: 9, beta: 1}
        data: {groups: {a: {successes: 5001, trials: 10000}, b: {successes: 4999, trials: 10000}}}
        decision: {go: P(p > 0.5) > 0.5}
    """)
    assert "the verdict changes for a and b under split" in actual.page["answer"]


def test_sensitivity_compares_every_parameter(report):
    counts = {f"c{i}": 100_000 for i in range(7)} | {"rare": 0}
    actual = report(f"""
        likelihood: multinomial
        prior: uniform
        sensitivity: {{firm: {{family: dirichlet, alpha: 5}}}}
        data: {{counts: {counts}}}
    """)
    assert "(rare)" in actual.page["answer"].partition("The prior matters:")[2].partition("goes")[0]


def test_sensitivity_names_answer_without_value(report):
    actual = report("""
        likelihood: binomial
        prior:
          family: mixture
          components:
            low: {family: beta, alpha: 1, beta: 2, weight: 1}
            high: {family: beta, alpha: 2, beta: 1, weight: 1}
        data: {successes: 500, trials: 1000}
        questions: {is_low: P(low)}
        sensitivity: {flat: uniform}
    """)
    assert UNCHANGED not in actual.page["answer"]
    assert "“Is low” has no value under flat" in actual.page["answer"]


def test_tipping_points_cover_every_mixture_weight(report):
    shapes = {"a": (20, 80), "b": (22, 80), "c": (18, 80), "d": (21, 80), "robust": (1, 1)}
    components = {
        name: {"family": "beta", "alpha": a, "beta": b, "weight": 1}
        for name, (a, b) in shapes.items()
    }
    actual = report(f"""
        likelihood: binomial
        prior: {{family: mixture, components: {components}}}
        data: {{successes: 19, trials: 30}}
        decision: {{go: P(p > 0.4) > 0.95}}
    """)

    def compute_excess(weight):
        def compute_joint_density(p):
            historical = np.mean([stats.beta.pdf(p, *shapes[name]) for name in "abcd"])
            return ((1 - weight) * historical + weight) * stats.binom.pmf(19, 30, p)

        return (
            integrate.quad(compute_joint_density, 0.4, 1)[0]
            / integrate.quad(compute_joint_density, 0, 1)[0]
            - 0.95
        )

    (point,) = (
        p for p in actual.result.plot_data.get_tipping_points().points if p.component == "robust"
    )
    assert point.lower.value == approx(optimize.brentq(compute_excess, 1e-4, 0.2), rel=2e-3)
    assert "The weight of robust in the prior | 20% | undecided at" in actual.page["sensitivity"]


def test_tipping_points_state_what_was_not_searched(report, monkeypatch):
    monkeypatch.setattr("priorly.inference.tipping_points.MAX_PARAMETERS", 1)
    components = {f"c{i}": {"family": "point", "value": (i + 1) / 4, "weight": 1} for i in range(3)}
    questions = {f"q{i}": f"P(p > 0.{i + 1})" for i in range(5)}
    text = report(f"""
        likelihood: binomial
        prior: {{family: mixture, components: {components}}}
        data: {{successes: 900, trials: 1000}}
        questions: {questions}
    """).page["sensitivity"]
    assert "No tipping point was sought for 1 other conclusion." in text
    assert "The search left out 2 more numbers of the prior." in text


def test_power_chart_marks_only_scenarios_on_its_curve(report):
    actual = report(BORROWING)
    assert actual.result.plot_data.get_power_curves()[0].markers == {"no_effect": 0.2, "hoped": 0.6}
    assert "scenarios on this curve: no effect and hoped." in actual.page["answer"]


def test_power_chart_matches_uncertain_truths_by_distribution(report):
    actual = report("""
        likelihood: binomial
        prior: uniform
        decision: {go: "P(p[t] > p[c]) > 0.9"}
        data: {groups: {t: {successes: 1, trials: 2}, c: {successes: 1, trials: 2}}}
        design:
          size: 10
          scenarios:
            hoped: {groups: {t: 0.8, c: {family: beta, alpha: 2, beta: 8}}}
            same_control: {groups: {t: 0.3, c: {family: beta, alpha: 2, beta: 8}}}
            other_control: {groups: {t: 0.4, c: {family: beta, alpha: 8, beta: 2}}}
            continued: {groups: {t: 0.5, c: posterior}}
    """)
    assert actual.result.plot_data.get_power_curves()[0].markers == {
        "hoped": 0.8,
        "same_control": 0.3,
    }


def test_segments_summary_names_its_scope(report, monkeypatch):
    monkeypatch.setattr("priorly.report.sections.subanalyses.MAX_SEGMENTS", 2)
    rows = ["y,site", *["1,a", "1,b"] * 9, "0,a", "0,b", *["0,c"] * 9]
    spec = """
        likelihood: binomial
        prior: haldane
        data: {file: rows.csv, values: y, segments: site}
        decision: {go: P(p > 0.5) > 0.95}
    """
    actual = report(spec, {"rows.csv": "\n".join(rows)})
    assert "The verdict among the first 2 segments is go in a and b." in actual.page["segments"]
    assert "for the first 2 of the 3 values" in get_terminal_text(actual)
    assert "go in a and b; undefined in c." in get_terminal_text(actual)
