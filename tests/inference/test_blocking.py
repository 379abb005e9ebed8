"""Blocking checks, and groups that a rule compares with themselves. The data are invented."""

import pytest
from scipy import stats

import priorly
from priorly.report import render_report
from priorly.report.terminal import format_summary

SHIP = {"ship": "P(p[b] > p[a]) > 0.95"}
SHIP_ORDERS = {"ship": "P(orders.p[b] > orders.p[a]) > 0.95"}
EQUAL_SPLIT = {"a": 1, "b": 1}
BLOCKED_BY_SPLIT = {"verdict": "blocked", "blocked_by": ["sample_ratio"]}
BLOCKED_BY_NO_DATA = {"verdict": "blocked", "blocked_by": ["no_data"]}


def build_data(**counts):
    return {"groups": {g: {"successes": s, "trials": n} for g, (s, n) in counts.items()}}


BALANCED = build_data(a=(500, 5000), b=(620, 5030))
UNBALANCED = build_data(a=(500, 5000), b=(620, 4300))
SESSIONS = build_data(a=(90, 40_000), b=(95, 43_000))
EMPTY_CONTROL = build_data(a=(0, 0), b=(97, 100))


def run_spec(**keys):
    return priorly.run({"likelihood": "binomial", "prior": "uniform", **keys})


def get_decision(**keys):
    return run_spec(**keys).to_dict()["decision"]


def get_terminal_text(result):
    return " ".join(format_summary(result).replace("\n! ", " ").split())


def test_sample_ratio_in_analysis_blocks_only_rules_that_use_it():
    analyses = {
        "orders": {"data": UNBALANCED, "compare": {"split": EQUAL_SPLIT}},
        "clicks": {"data": BALANCED},
    }
    clicks = {"keep": "P(clicks.p[b] > clicks.p[a]) > 0.95"}
    assert get_decision(analyses=analyses, decision=SHIP_ORDERS) == BLOCKED_BY_SPLIT
    assert get_decision(analyses=analyses, decision=clicks) == {"verdict": "keep"}
    assert get_decision(analyses=analyses, decision=clicks | SHIP_ORDERS) == {"verdict": "keep"}
    assert get_decision(analyses=analyses, decision=SHIP_ORDERS | clicks) == BLOCKED_BY_SPLIT


@pytest.mark.parametrize(
    ("compare", "analysis", "counts"),
    [
        ({"of": "orders.p"}, "orders", [5000, 5030]),
        ({"of": "orders.p * crashes.p"}, "crashes", [40_000, 43_000]),
        ({}, "orders", [5000, 5030]),
    ],
)
def test_sample_ratio_counts_largest_compared_analysis(compare, analysis, counts):
    analyses = {"orders": {"data": BALANCED}, "crashes": {"data": SESSIONS}}
    result = run_spec(analyses=analyses, compare=compare | {"split": EQUAL_SPLIT})
    actual = result.to_dict()["checks"]["sample_ratio"]
    assert actual["analysis"] == analysis
    assert actual["p_value"] == pytest.approx(stats.chisquare(counts).pvalue, rel=1e-10)
    assert render_report(result, "html", "report")


def test_sample_ratio_at_top_level_blocks_counted_analysis_under_every_prior():
    orders = {"data": UNBALANCED, "decision": SHIP, "sensitivity": {"other": "jeffreys"}}
    analyses = {"orders": orders, "clicks": {"data": UNBALANCED, "decision": SHIP}}
    result = run_spec(analyses=analyses, compare={"of": "orders.p", "split": EQUAL_SPLIT})
    actual = result.to_dict()["analyses"]
    assert actual["orders"]["decision"] == BLOCKED_BY_SPLIT
    assert actual["orders"]["sensitivity"]["other"]["decision"] == BLOCKED_BY_SPLIT
    assert actual["clicks"]["decision"] == {"verdict": "ship"}
    text = get_terminal_text(result)
    assert "Check failed in orders" in text
    assert "a has 5,000 trials (4,650 planned) and b has 4,300 trials (4,650 planned)" in text


@pytest.mark.parametrize(
    ("paused", "expected"),
    [
        ({}, stats.chisquare([50, 60]).pvalue),
        ({"c": (0, 0)}, stats.chisquare([50, 60]).pvalue),
        ({"c": (0, 1)}, 0),
    ],
)
def test_sample_ratio_allows_zero_weight(paused, expected):
    data = build_data(a=(5, 50), b=(9, 60), **paused)
    result = run_spec(data=data, compare={"split": EQUAL_SPLIT | {"c": 0}}).to_dict()
    assert result["checks"]["sample_ratio"]["p_value"] == pytest.approx(expected, rel=1e-10)


def test_split_rejects_all_zero_weights():
    with pytest.raises(priorly.SpecError, match="every share of `split` is 0"):
        run_spec(data=BALANCED, compare={"split": {"a": 0, "b": 0}})


@pytest.mark.parametrize("level", ["top", "analysis"])
def test_checks_warn_keeps_verdict_and_alert(level):
    warn = {"checks": {"sample_ratio": "warn"}}
    orders = {"data": UNBALANCED, "compare": {"split": EQUAL_SPLIT}}
    top_level, orders = (warn, orders) if level == "top" else ({}, orders | warn)
    result = run_spec(analyses={"orders": orders}, decision=SHIP_ORDERS, **top_level)
    assert result.to_dict()["decision"] == {"verdict": "ship"}
    text = get_terminal_text(result)
    assert text.index("Check failed in orders") < text.index("sets this check to warn")


def test_blocked_by_lists_each_blocking_check():
    spec = {"data": EMPTY_CONTROL, "compare": {"split": EQUAL_SPLIT}, "decision": SHIP}
    assert get_decision(**spec)["blocked_by"] == ["sample_ratio", "no_data"]
    assert get_decision(**spec, checks={"sample_ratio": "warn"}) == BLOCKED_BY_NO_DATA


def test_checks_rejects_unknown_name():
    with pytest.raises(priorly.SpecError, match="Did you mean `no_data`"):
        run_spec(data=BALANCED, checks={"nodata": "warn"})


def test_no_data_alert_precedes_verdict():
    result = run_spec(data=EMPTY_CONTROL, decision=SHIP)
    assert result.to_dict()["decision"] == BLOCKED_BY_NO_DATA
    markdown = render_report(result, "md", "report")["report.md"].decode()
    for text in (get_terminal_text(result), markdown):
        assert text.index("There are no data for") < text.index("blocked")


@pytest.mark.parametrize(
    "keys",
    [
        {"prior": {"groups": {"a": {"family": "beta", "alpha": 2, "beta": 8}, "b": "uniform"}}},
        {"decision": {"ship": "P(p[b] > 0.5) > 0.95 and P(p[a] > 0.5) > 0.4"}},
        {"decision": {"ship": "E(p[b]) > prior(E(p[a]))"}},
        {"data": build_data(a=(0, 0), b=(0, 0)), "decision": {"ship": "P(p[b] > p[a]) > 0.4"}},
        {
            "likelihood": "exponential",
            "prior": {"family": "gamma", "shape": 1, "rate": 1},
            "data": {"groups": {"a": {"events": 0, "time": 90}, "b": {"events": 20, "time": 90}}},
            "decision": {"ship": "P(rate[b] > rate[a]) > 0.95"},
        },
        {
            "prior": "empirical_bayes",
            "data": build_data(a=(0, 0), b=(97, 100), c=(3, 100), d=(9, 100)),
            "decision": {"ship": "P(p[b] > p[a]) > 0.5"},
        },
    ],
    ids=["own prior", "not compared", "prior only", "both empty", "censored", "pooled"],
)
def test_no_data_passes(keys):
    assert get_decision(**{"data": EMPTY_CONTROL, "decision": SHIP} | keys) == {"verdict": "ship"}


def test_no_data_spans_analyses_unless_prior_is_their_own():
    rule = {"ship": "P(new.p > old.p) > 0.95"}
    new, old = {"data": {"successes": 97, "trials": 100}}, {"data": {"successes": 0, "trials": 0}}
    assert get_decision(analyses={"new": new, "old": old}, decision=rule) == BLOCKED_BY_NO_DATA
    old = {"prior": {"family": "beta", "alpha": 2, "beta": 8}}
    assert get_decision(analyses={"new": new, "old": old}, decision=rule) == {"verdict": "ship"}


@pytest.mark.parametrize("label_count", [2, 15])
@pytest.mark.parametrize(("key", "kind"), [("segments", "segments"), ("over", "history")])
def test_no_data_blocks_only_its_subanalysis(tmp_path, key, kind, label_count):
    rows = [f"{i},{arm}" for i in range(1, label_count) for arm in ("a,10,100", "b,60,100")]
    (path := tmp_path / "d.csv").write_text("\n".join(["day,arm,y,n", "0,b,97,100", *rows]))
    data = {"file": str(path), "successes": "y", "trials": "n", "by": "arm", key: "day"}
    result = run_spec(data=data, decision=SHIP)
    actual = [subanalysis["decision"] for subanalysis in result.to_dict()[kind].values()]
    assert actual == [BLOCKED_BY_NO_DATA] + [{"verdict": "ship"}] * (label_count - 1)
    assert result.table("decision", rows=kind)["decision.verdict"][0] == "blocked"
    assert ("Check failed in 1 segment" in format_summary(result)) == (kind == "segments")


def test_decision_per_group_skips_reference_and_blocks_empty_group():
    data = build_data(a=(100, 1000), b=(60, 1000), c=(0, 0))
    result = run_spec(data=data, decision={"kill": "P(p > p[a]) < 0.05"})
    expected = {"a": {"verdict": None}, "b": {"verdict": "kill"}, "c": BLOCKED_BY_NO_DATA}
    assert result.to_dict()["decision"]["groups"] == expected
    table = result.table("decision")
    assert table["decision.verdict"].tolist() == [None, "kill", "blocked"]
    assert table["decision.blocked_by.0"].tolist() == [None, None, "no_data"]
    assert "kill: 1 of 2" in get_terminal_text(result)
    markdown = render_report(result, "md", "report")["report.md"].decode()
    assert "There is no verdict for *a*" in markdown


def test_decision_per_group_judges_group_named_in_separate_comparison():
    rule = {"go": "P(p > 0.05) > 0.9 and P(p[a] > 0.05) > 0.9"}
    assert get_decision(data=BALANCED, decision=rule)["groups"]["a"] == {"verdict": "go"}
