"""A sentence based on a subset of the groups states that subset."""

import pytest

GROUPS = {"a": (5000, 10_000), "b": (4500, 10_000), "c": (4000, 10_000), "d": (0, 2)}
DATA = {label: {"successes": k, "trials": n} for label, (k, n) in GROUPS.items()}
TOP_THREE = f"""
    likelihood: binomial
    data: {{groups: {DATA}}}
    report: {{top: 3, sort: p}}
"""


@pytest.mark.parametrize(
    ("extra", "section", "expected"),
    [
        (
            "",
            "prior",
            "less than 0.1% of what prior and data are worth together in the groups shown",
        ),
        ("questions: {high: P(p > 0.45)}", "questions", ", in the top 3 of 4 groups"),
        ("questions: {high: P(p > 0.45)}", "method", "was answered: the top 3 of 4 groups"),
        ("compare: {of: p / (1 + p)}", "answer", "interval, in the top 3 of 4 groups"),
        ("compare: {baseline: a}", "comparison", "intervals: the first 2 of 3"),
        ("sensitivity: {none: haldane}", "reuse", "prior, of which 1 gave no posterior."),
    ],
)
def test_report_names_scope_of_sentence(report, extra, section, expected):
    assert expected in report(f"{TOP_THREE}    prior: uniform\n    {extra}").page[section]


def test_report_names_groups_with_conjugate_prior(report):
    prior = dict.fromkeys("abc", "uniform") | {"d": {"family": "point", "value": 0.1}}
    actual = report(f"{TOP_THREE}    prior: {{groups: {prior}}}")
    assert "The prior for a, b and c is conjugate" in actual.page["model"]


def test_report_counts_groups_that_a_check_covers(report):
    actual = report(f"""
        likelihood: binomial
        prior: {{groups: {{a: uniform, b: haldane}}}}
        data: {{groups: {{a: {DATA["a"]}, b: {DATA["b"]}}}}}
    """)
    assert "Passed in the 1 group checked, out of 2" in actual.page["method"]


def test_report_counts_only_groups_in_its_histogram(report):
    groups = {f"g{i}": {"successes": i, "trials": 40} for i in range(30)}
    actual = report(f"""
        likelihood: binomial
        prior: uniform
        data: {{groups: {groups}}}
        questions: {{odds_against: E((1 - p) / p)}}
        report: {{top: 3, sort: odds_against}}
    """)
    assert "Across the 29 of 30 groups where it is finite" in actual.page["posterior"]
