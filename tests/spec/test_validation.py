"""Errors from every stage are reported together, with no cascading errors."""

from contextlib import nullcontext
from fractions import Fraction
from textwrap import dedent

import pytest

import priorly

GROUPS = "data: {groups: {a: {successes: 1, trials: 4}, b: {successes: 2, trials: 4}}}"
MIXTURE = "{family: mixture, components: {fair: {family: point, value: 0.5, weight: -1}}}"

# ‹ marks each character at which a message must point.
SPECS = {
    "every stage": """
        likelihood: binomial
        level: ‹95
        prior: {family: ‹gamma, shape: 1, rate: 1}
        data: {successes: ‹12, trials: 10}
        questions: {a: P(‹q > 0.5), b: P(p ‹^ 2), c: E(p)}
    """,
    "a prior that cannot be read may have components": f"""
        likelihood: binomial
        prior: {MIXTURE.replace("-1", "‹-1")}
        {GROUPS}
        questions: {{a: P(fair), b: "P(‹p[c] > 0.5)"}}
    """,
    "data that cannot be read may have any groups": """
        likelihood: poisson
        prior: jeffreys
        ‹dta: {groups: {a: {total: 1, n: 2}}}
        questions: {a: "P(rate[a] > 1)", b: ‹raet}
        compare: {baseline: a}
    """,
    "data that cannot be read may name categories": """
        likelihood: categorical
        prior: uniform
        data: {‹vlues: [red, blue]}
        questions: {a: "p[red]"}
    """,
    "a file": """
        likelihood: binomial
        prior: ‹jefreys
        data: {file: d.csv, values: ‹convertd, by: arm}
        questions: {a: "P(p[a] > ‹q[b])"}
    """,
    "a question that cannot be read can still be sorted by": f"""
        likelihood: binomial
        prior: uniform
        {GROUPS}
        questions: {{gap: p ‹^ 2}}
        report: {{sort: gap}}
    """,
    "several analyses": """
        prior: uniform
        analyses:
          a: {likelihood: binomial, data: {successes: ‹3, trials: 1}, questions: {q: ‹rate}}
          b: {likelihood: poisson, prior: ‹{family: gamma, shape: 1}}
        questions: {z: a.p * ‹b.rat}
    """,
    "a misspelt key does not make an analysis inherit": """
        likelihood: binomial
        prior: haldane
        analyses:
          a: {likelihood: poisson, ‹priors: jeffreys}
    """,
}


@pytest.mark.parametrize("command", [priorly.check, priorly.run])
@pytest.mark.parametrize("name", SPECS)
def test_only_marked_errors_are_reported(tmp_path, name, command):
    lines = dedent(SPECS[name]).strip().split("\n")
    expected = [
        (number, len(line[:index].replace("‹", "")) + 1)
        for number, line in enumerate(lines, 1)
        for index, character in enumerate(line)
        if character == "‹"
    ]
    (tmp_path / "d.csv").write_text("arm,converted\na,1\nb,0\n")
    (tmp_path / "s.yaml").write_text("\n".join(lines).replace("‹", ""))
    with pytest.raises(priorly.SpecError) as caught:
        command(tmp_path / "s.yaml")
    assert [(p.place.line, p.place.column) for p in caught.value.problems] == expected


FROM_A_FILE = {
    "likelihood": "binomial",
    "prior": "uniform",
    "data": {"file": "d.csv", "values": "converted", "by": "arm"},
    "decision": {"go": "P(p[b] > p[a]) > 0.95"},
}
UNGROUPED = {"data": {"file": "d.csv", "values": "converted"}, "decision": {"go": "E(p) > 0.5"}}


def build_design(size=10, truth=0.3):
    return {"design": {"size": size, "scenarios": {"s": truth}}}


@pytest.mark.parametrize(
    ("extra", "is_valid"),
    [
        (build_design(), True),
        (build_design({"groups": {"a": 10, "b": 20}}), True),
        (build_design(truth="posterior") | {"prior": "haldane"}, True),
        (build_design() | {"decision": {"go": "E(p) > 0.5"}}, True),
        (build_design() | UNGROUPED, True),
        (build_design(truth=1.5), False),
        (build_design(10.5), False),
        (build_design({"groups": {"a": 10}}), False),
        (build_design({"groups": {"a": 10}}) | UNGROUPED, False),
        ({"compare": {"split": {"a": 1, "b": 1}}}, True),
        ({"compare": {"split": {"a": 1, "b": 1}}, "decision": None}, True),
        ({"compare": {"split": {"a": 1, "bb": 1}}}, False),
    ],
)
def test_check_agrees_with_run_on_designs_and_splits(tmp_path, monkeypatch, extra, is_valid):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "d.csv").write_text("arm,converted\na,1\nb,0\na,0\nb,1\n")
    for command in (priorly.check, priorly.run):
        with nullcontext() if is_valid else pytest.raises(priorly.SpecError):
            command(FROM_A_FILE | extra)


@pytest.mark.parametrize("number", [10**400, -(10**5000), Fraction(10**400, 3)], ids="abc")
def test_numbers_beyond_float_range_are_rejected(number):
    spec = {"likelihood": "poisson", "prior": "jeffreys", "data": {"values": [1]}}
    for extra in ({"level": number}, {"data": {"values": [number]}}, {"questions": {number: "1"}}):
        with pytest.raises(priorly.SpecError, match="too large"):
            priorly.run(spec | extra)
