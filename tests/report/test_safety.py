"""User input is escaped in every format."""

import json
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from priorly.report.rich_text import as_code, to_markdown, to_plain_text

SPECIAL_TEXTS = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=y>',
    "a | b",
    "[link](http://example.invalid)",
    "**$x$** `c` {{ 7*7 }}",
    "\x1b[31mred\x07\u202e",
    "</svg>&amp;\n# two",
]
GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
ALLOWED_TAGS = {
    "details",
    "summary",
    "p",
    "h1",
    "h2",
    "h3",
    "pre",
    "code",
    "em",
    "strong",
    "ul",
    "li",
}


def build_spec(labels):
    groups = {label: {"successes": 3 + 9 * k, "trials": 90} for k, label in enumerate(labels)}
    text = " ".join(SPECIAL_TEXTS)
    spec = {
        "title": text,
        "description": "*Emphasis* stays. <b>no</b> ![x](http://example.invalid/x) "
        + SPECIAL_TEXTS[0],
        "likelihood": "binomial",
        "prior": {"family": "beta", "alpha": 1, "beta": 2, "why": f"```\n{SPECIAL_TEXTS[1]}"},
        "data": {"groups": groups},
        "questions": {"high": "P(p > 0.1)"},
        "compare": {"baseline": labels[0]},
        "decision": {SPECIAL_TEXTS[1]: "P(p > 0.1) > 0.9"},
        "sensitivity": {SPECIAL_TEXTS[0]: "jeffreys"},
        "report": {"labels": {"p": text, "high": text}},
    }
    return json.dumps(spec)


@pytest.fixture(params=[SPECIAL_TEXTS[:3], SPECIAL_TEXTS], ids=["few groups", "more groups"])
def special_report(request, report):
    return report(build_spec(request.param))


def test_html_gains_no_element_or_attribute(special_report):
    assert not {tag for tag, _ in special_report.page.tags} & {"script", "img", "b"}
    attributes = [pair for _, attrs in special_report.page.tags for pair in attrs.items()]
    assert all(
        value.startswith("#")
        for name, value in attributes
        if name in ("href", "src") and "example" not in value
    )
    assert not any(name.startswith("on") for name, _ in attributes)
    assert SPECIAL_TEXTS[0] in special_report.page["data"]
    assert "<em>Emphasis</em>" in special_report.html


def test_markdown_renders_to_the_same_text(special_report, page):
    rendered = page(GITHUB.render(special_report.markdown))
    tables = {"table", "thead", "tbody", "tr", "th", "td", "blockquote", "img", "a"}
    assert {tag for tag, _ in rendered.tags} <= ALLOWED_TAGS | tables
    assert all(a["src"] in special_report.files for tag, a in rendered.tags if tag == "img")
    assert [tag for tag, _ in rendered.tags].count("h1") == 1
    assert "| a | b | 21 | 90" in rendered.text


def test_chart_files_are_well_formed_and_inert(special_report):
    charts = [text for name, text in special_report.files.items() if name.endswith(".svg")]
    assert charts
    allowed_tags = {"svg", "title", "style", "rect", "g", "path", "line", "circle", "text"}
    for chart in charts:
        assert {
            node.tag.partition("}")[2] for node in ElementTree.fromstring(chart).iter()
        } <= allowed_tags


def test_control_characters_are_escaped(special_report):
    for text in (special_report.terminal, special_report.html, *special_report.files.values()):
        assert not set(text) & set("\x1b\x07\u202e")
    assert r"\x1b[31mred" in special_report.terminal


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.text("ab1 .)_*`[]()<>&|\\#!~-+=$:\n", min_size=1, max_size=12), st.booleans())
def test_markdown_escaping_round_trips(text, is_code):
    expected = to_plain_text(text).strip()
    escaped = to_markdown(as_code(expected) if is_code else text, in_table=True)
    documents = [f"| {escaped} | x |\n|-|-|\n"] + ([] if is_code else [escaped])
    for document in documents if expected and not (is_code and "\\|" in expected) else ():
        first = next(token for token in GITHUB.parse(document) if token.type == "inline")
        assert {child.type for child in first.children} == {"code_inline" if is_code else "text"}
        assert "".join(child.content for child in first.children) == expected
