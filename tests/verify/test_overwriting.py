"""An output that the user did not name replaces only a file that priorly wrote."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import priorly
from priorly.cli.run import run

SAVED = Path(__file__).parent / "saved"


def run_command(*arguments):
    return CliRunner().invoke(run, list(map(str, arguments)))


@pytest.mark.parametrize("content", ["<h1>Notes</h1>", "About <!-- priorly-record comments -->"])
def test_run_keeps_foreign_default_output(spec_directory, content):
    path = spec_directory / "factor.html"
    path.write_text(content)
    process = run_command(spec_directory / "factor.yaml")
    assert process.exit_code == 2
    assert "priorly did not write" in process.output
    assert path.read_text() == content
    assert run_command(spec_directory / "factor.yaml", "-o", path).exit_code == 0


@pytest.mark.parametrize("saved", ["0.1.0/file.html", "0.2.0/template.html"])
def test_run_replaces_earlier_report(spec_directory, saved):
    path = Path(shutil.copy(SAVED / saved, spec_directory / "factor.html"))
    for _ in range(2):
        assert run_command(spec_directory / "factor.yaml").exit_code == 0
    assert "A point hypothesis" in path.read_text(encoding="utf-8")


@pytest.mark.parametrize("charts", ["0.1.0/design-charts", "0.2.0/factor-charts"])
def test_save_replaces_earlier_charts(spec_directory, charts):
    chart = shutil.copytree(SAVED / charts, spec_directory / "out-charts") / "answer-1.svg"
    assert chart in priorly.run(spec_directory / "blocked.yaml").save(spec_directory / "out.md")


@pytest.mark.parametrize(
    ("output", "derived", "content"),
    [
        ("out.md", "out-charts/answer-1.svg", "<svg/>"),
        ("out.csv", "out.segments.csv", "segment,group,budget\neast,a,5\n"),
        ("out.csv", "out.history.csv", "day,event\n"),
        ("out.parquet", "out.segments.parquet", "PAR1 and no more"),
    ],
)
def test_save_keeps_foreign_derived_file(spec_directory, output, derived, content):
    result = priorly.run(spec_directory / "file.yaml")
    result.save(spec_directory / output)
    assert spec_directory / derived in result.save(spec_directory / output)
    (spec_directory / output).unlink()
    (spec_directory / derived).write_text(content)
    with pytest.raises(priorly.SpecError, match="priorly did not write"):
        result.save(spec_directory / output)
    assert (spec_directory / derived).read_text() == content
    assert not (spec_directory / output).exists()
