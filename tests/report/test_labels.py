"""Report wording that would mislead if it changed. The data are invented."""

import pytest


@pytest.mark.parametrize(
    ("data", "unit"),
    [
        ("{total: 9, n: 4}", "observations"),
        ("{values: [1, 3, 0, 5]}", "observations"),
        ("{groups: {a: {total: 9, n: 4}}}", "observations"),
        ("{total: 9, exposure: 4}", "units of exposure"),
        ("{values: [4, 5], exposure: [1, 3]}", "units of exposure"),
    ],
)
def test_size_unit_is_exposure_only_if_provided(report, data, unit):
    actual = report(
        f"likelihood: poisson\nprior: {{family: gamma, shape: 3, rate: 2}}\ndata: {data}"
    )
    assert f"4 {unit}" in actual.page["data"]
    assert f"worth 2 {unit}" in actual.page["prior"]


def test_methods_paragraph_lists_mixture_components(report):
    actual = report("""
        likelihood: poisson
        prior:
          family: mixture
          components:
            history: {family: gamma, shape: 8, scale: 0.25, weight: 4}
            vague: {family: gamma, shape: 1, rate: 0.5, weight: 1}
        data: {total: 9, n: 4}
    """)
    expected = "Gamma(shape 8, rate 4) with weight 0.8 and Gamma(shape 1, rate 0.5) with weight 0.2"
    assert expected in actual.page["reuse"]


def test_meta_analysis_answer_gives_population_mean(report):
    actual = report("""
        likelihood: normal_estimate
        prior: {family: hierarchical, sd: {family: point, value: 0.4}}
        data: {groups: {a: {estimate: 1, se: 0.3}, b: {estimate: 2, se: 0.3}}}
        report: {labels: {mean: effect}}
    """)
    # Each estimate has variance 0.3² + 0.4² about the mean: 1.5 ± 1.96 × 0.5 / √2.
    assert "Mean effect across groups" in actual.terminal
    assert "0.81 to 2.19" in actual.page["answer"]
    assert "SD between" not in actual.terminal
    assert "population's sd, a point distribution with value 0.4" in actual.page["reuse"]


def test_bimodal_answer_gives_both_hdi_intervals(report):
    actual = report("""
        likelihood: {family: normal, sd: 1}
        prior:
          family: mixture
          components:
            low: {family: normal, mean: -30, sd: 1, weight: 1}
            high: {family: normal, mean: 30, sd: 1, weight: 1}
        data: {mean: 0, n: 1}
    """)
    # Each peak is at ±15, and reaches 1.96 / √2 either way.
    assert "−16.4 to −13.6 and 13.6 to 16.4" in actual.page["answer"]
    assert "Median | 0 |" in actual.page["posterior"]


def test_tipping_points_list_unchanged_results_first(report):
    actual = report("""
        likelihood: binomial
        prior:
          groups:
            a: {family: beta, mean: 0.1, size: 2}
            b: {family: beta, mean: 0.2, size: 2}
        data: {groups: {a: {successes: 30, trials: 40}, b: {successes: 8, trials: 40}}}
        decision: {go: "P(p[a] > p[b]) > 0.95"}
    """)
    text = actual.page["sensitivity"]
    assert text.index("That holds") < text.index("It becomes")


def test_terminal_reports_skipped_rows_and_segments(report):
    rows = ["y,site", *["1,north"] * 9, *["0,south"] * 9, ",south", ",north"]
    spec = """
        likelihood: binomial
        prior: uniform
        data: {file: rows.csv, values: y, missing: skip, segments: site}
        decision: {go: P(p > 0.5) > 0.95}
    """
    actual = " ".join(report(spec, {"rows.csv": "\n".join(rows)}).terminal.split())
    assert "2 rows with a missing value were skipped." in actual
    assert "The verdict is go in north; undecided in south." in actual


def test_sampled_check_states_group_counts(report):
    groups = ", ".join(f"g{k}: {{successes: {k % 7}, trials: 9}}" for k in range(450))
    actual = report(f"likelihood: binomial\nprior: uniform\ndata: {{groups: {{{groups}}}}}")
    assert "Passed in the 200 groups checked, out of 450" in actual.page["method"]
    assert "none was found in the 200 groups checked, out of 450" in actual.page["reuse"]


def test_method_section_reports_unavailable_check(report):
    actual = report("likelihood: multinomial\nprior: uniform\ndata: {counts: {a: 3, b: 4, c: 1}}")
    assert "no check of conflict" in actual.page["method"]


def test_prediction_is_plotted_once(report):
    actual = report("""
        likelihood: binomial
        prior: uniform
        data: {successes: 3, trials: 9}
        questions: {batch: next(25)}
    """)
    assert [name for name in actual.files if "predictions" in name or "questions" in name] == [
        "report-charts/predictions-1.svg"
    ]


def test_analysis_sensitivity_excludes_top_level_verdict(report):
    actual = report("""
        likelihood: binomial
        prior: uniform
        analyses:
          a: {data: {successes: 3, trials: 90}, sensitivity: {other: jeffreys}}
          b: {data: {successes: 9, trials: 90}}
        decision: {go: P(b.p > a.p) > 0.95}
    """)
    assert "not recomputed under the other priors" in actual.page["answer"]
