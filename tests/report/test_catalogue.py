"""Every family's starter spec gives a complete report in every format."""

import re
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from priorly.cli import cli
from priorly.family.registry import Registry

UNFORMATTED = re.compile(r"\bnan\b|\bNone\b|\{'|\{\"|<[a-z_.]+>|np\.float")


@pytest.mark.parametrize("family", Registry.load_installed().families)
def test_starter_spec_renders_complete_report(report, family):
    actual = report(CliRunner().invoke(cli, ["new", family]).stdout)
    assert {"answer", "data", "model", "prior", "posterior", "reuse"} <= set(actual.page.sections)
    prose = actual.markdown.partition("## For reuse")[0]
    assert UNFORMATTED.findall(prose + actual.terminal) == []
    charts = [text for name, text in actual.files.items() if name.endswith(".svg")]
    assert len(charts) == actual.html.count("<figure>") > 0
    for chart in charts:
        assert ElementTree.fromstring(chart)[0].text
        assert not re.search(r"\b(nan|inf)\b", chart)
