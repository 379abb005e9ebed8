"""The report text for a design's sizes and looks."""

import priorly


def render_markdown(directory, labels, **design):
    spec = {
        "likelihood": "exponential",
        "prior": "uniform",
        "decision": {"pass": "P(expected > 100) > 0.9"},
        "design": {"until": "time", "scenarios": {"good": 0.002}, **design},
        "report": {"labels": labels},
    }
    priorly.run(spec).save(directory / "report.md")
    return (directory / "report.md").read_text(encoding="utf-8")


def test_design_report_uses_unit_labels(tmp_path):
    search = {"given": {"events": 1}, "verdict": "pass"}
    assert "Size needed: a total time of 389" in render_markdown(tmp_path, {}, find_size=search)
    markdown = render_markdown(tmp_path, {"time": "hours", "events": "failures"}, find_size=search)
    assert "Size needed: 389 hours" in markdown
    assert "when the number of failures is 1" in markdown


def test_design_report_with_empty_stop_on(tmp_path):
    markdown = render_markdown(tmp_path, {}, size=900, looks=[500], stop_on=[])
    assert "stops early" not in markdown
    assert "| A total time of 500 | – | – | 0 or more |" in markdown


def test_design_report_omits_look_beyond_final_size(tmp_path):
    search = {"given": {"events": 1}, "verdict": "pass"}
    markdown = render_markdown(tmp_path, {}, find_size=search, looks=[500])
    assert "with a look" not in markdown
    assert "The chance of each verdict" in markdown
