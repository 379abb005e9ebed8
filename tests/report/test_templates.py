import pytest

import priorly.api
from priorly.errors import SpecError
from priorly.family.registry import Registry

SPEC = """
    title: Cats & <dogs>
    likelihood: binomial
    prior: uniform
    data: {successes: 2, trials: 10}
    report: {template: %s}
"""
USER_TEMPLATE = """\
    {% extends base %}
    {% block predictions %}{% endblock %}
    {% block footer %}
    {{ title }}: {{ result.groups.all.parameters.p.mean | number(2) }}. {{ super() }}
    {% endblock %}
"""


def test_template_extends_both_formats(report):
    actual = report(SPEC % "own.jinja", {"own.jinja": USER_TEMPLATE})
    assert "Cats &amp; &lt;dogs&gt;: 0.25. <p>Made with priorly" in actual.html
    assert "Cats &amp; &lt;dogs>: 0.25. Made with priorly" in actual.markdown
    assert "posterior" in actual.page.sections
    assert "predictions" not in actual.page.sections
    assert "#predictions" not in actual.html
    assert "## Predictions" not in actual.markdown


def test_template_suffix_selects_format(report):
    actual = report(SPEC % "own.html.jinja", {"own.html.jinja": USER_TEMPLATE})
    assert "predictions" not in actual.page.sections
    assert "## Predictions" in actual.markdown


def test_template_can_move_section(report):
    moved = """\
        {% extends base %}
        {% block data %}{{ show(sections.prior) }}{{ super() }}{% endblock %}
        {% block prior %}{% endblock %}
    """
    actual = report(SPEC % "own.jinja", {"own.jinja": moved})
    assert list(actual.page.sections)[:4] == ["top", "answer", "prior", "data"]
    assert actual.markdown.index("## Prior") < actual.markdown.index("## Data")
    assert "](report-charts/prior-1.svg)" in actual.markdown


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("{% if %}", "not valid Jinja"),
        ("{{ 1 | nothing }}", "nothing"),
        ("{{ result.groups.all.nothing }}", "nothing"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ title.__class__.__mro__ }}", "sandbox"),
        ("{{ alerts.append(1) }}", "sandbox"),
        ("{% include 'spec.yaml' %}", "no template `spec.yaml`"),
    ],
)
def test_template_error_reports_line(report, line, expected):
    template = f"{{% extends base %}}\n{{% block footer %}}\n{line}\n{{% endblock %}}\n"
    with pytest.raises(SpecError) as raised:
        report(SPEC % "own.jinja", {"own.jinja": template})
    assert str(raised.value).startswith("own.jinja:3")
    assert expected in str(raised.value)
    assert line in str(raised.value)


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("template: own.jinja", r"(?s)own.jinja:2.*no block `postrior`.*Did you mean `posterior`"),
        ("template: absent.jinja", r"spec.yaml:3:20: .*cannot be read"),
        ("sort: q", r"(?s)spec.yaml:3:16: .*`p`"),
    ],
)
def test_check_finds_errors_under_report(tmp_path, setting, expected):
    (tmp_path / "own.jinja").write_text("{% extends base %}\n{% block postrior %}{% endblock %}")
    spec = tmp_path / "spec.yaml"
    spec.write_text(f"likelihood: binomial\nprior: uniform\nreport: {{{setting}}}\n")
    with pytest.raises(SpecError, match=expected):
        priorly.api.check(spec)


def test_plugin_section_is_rendered(report, monkeypatch):
    section = (
        "{% for label, g in groups.items() %}\n"
        "- {{ label }}: **{{ g.parameters.rate.mean | number }}**\n{% endfor %}"
    )
    family = Registry.load_installed().select_family("poisson", ())
    monkeypatch.setattr(family, "report_sections", {"Rates": section})
    actual = report("""
        likelihood: poisson
        prior: uniform
        data: {groups: {"*a*": {total: 4, n: 2}, b: {total: 8, n: 3}}}
    """)
    assert actual.page["plugin-1"] == "Rates *a*: 2.50 b: 3.00"
    assert "## Rates\n\n- \\*a\\*: **2.50**\n- b: **3.00**" in actual.markdown
