"""`--plugin FILE.py`, and the reporting of plugins that fail to load."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from priorly.cli import cli

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8")
SOURCE = re.search(r"```python file=rayleigh.py\n(.*?)```", PAGE, re.DOTALL)[1]
SPEC = "likelihood: rayleigh\nprior: jeffreys\ndata: {values: [1, 3]}"


@pytest.fixture(autouse=True)
def plugin_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("spec.yaml").write_text(SPEC)
    (tmp_path / "rayleigh.py").write_text(SOURCE)
    return tmp_path / "rayleigh.py"


def invoke_cli(command, *plugins):
    options = [item for path in plugins for item in ("--plugin", str(path))]
    return CliRunner().invoke(cli, [*command.split(), *options])


@pytest.mark.parametrize(
    "command", ["check spec.yaml", "new rayleigh", "families rayleigh", "derive spec.yaml"]
)
def test_plugin_option_applies_to_one_command(command, plugin_path):
    assert invoke_cli(command, plugin_path).exit_code == 0
    assert invoke_cli(command).exit_code == 2


def test_plugin_option_extends_schema_and_ignores_repeated_file(plugin_path):
    assert '"rayleigh"' in invoke_cli("schema", plugin_path, "rayleigh.py").stdout


def test_provenance_records_file_name_and_hash(plugin_path):
    assert invoke_cli("run spec.yaml -o r.json -o r.html", plugin_path).exit_code == 0
    result = json.loads(Path("r.json").read_text())
    assert result["groups"]["all"]["posterior"] == {"family": "gamma", "shape": 2, "rate": 5}
    assert re.fullmatch(r"0\+sha256\.\w{12}", result["provenance"]["versions"]["rayleigh.py"])
    for report in ("r.json", "r.html"):
        assert str(plugin_path.parent) not in Path(report).read_text(encoding="utf-8")


def test_provenance_records_only_files_in_use(plugin_path):
    prior = "{family: laplace, location: 0, rate: 4}"
    data = "{estimate: 0.5, se: 0.3}"
    Path("spec.yaml").write_text(f"likelihood: normal_estimate\nprior: {prior}\ndata: {data}")
    invoke_cli(
        "run spec.yaml -o r.json", plugin_path, ROOT / "plugins/example/src/priorly_laplace.py"
    )
    versions = json.loads(Path("r.json").read_text())["provenance"]["versions"]
    assert [name for name in versions if name.endswith(".py")] == ["priorly_laplace.py"]


def test_verify_loads_plugin_only_from_option(plugin_path):
    invoke_cli("run spec.yaml -o r.md", plugin_path)
    process = invoke_cli("verify r.md")
    assert process.exit_code == 2
    assert "made with the plugin `rayleigh.py`" in process.stderr
    assert invoke_cli("verify r.md", plugin_path).exit_code == 0
    plugin_path.write_text(f"# A comment.\n{SOURCE}")
    process = invoke_cli("verify r.md", plugin_path)
    assert (process.exit_code, "It was made with rayleigh.py" in process.stdout) == (0, True)
    plugin_path.write_text(SOURCE.replace('"sum_squares / 2"', '"sum_squares"'))
    assert invoke_cli("verify r.md", plugin_path).exit_code == 1


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\nimport absent_library", "No module named 'absent_library') at broken.py:2"),
        ("\n\ndef f(:", "(SyntaxError: invalid syntax) at broken.py:3"),
        ("import json\ndef f():\n    json.loads('')\nf()", "(char 0)) at broken.py:3"),
        ("import sys\nsys.exit(3)", "(SystemExit: 3) at broken.py:2"),
        (SOURCE.replace('shape="n"', 'shape="n +"'), "at broken.py:5"),
        (SOURCE.replace("[Rayleigh]", "[Raleigh]"), "is not defined) at broken.py:25"),
        (SOURCE.replace("@hookimpl", ""), "`broken.py` registers nothing"),
        (SOURCE.replace('name = "rayleigh"', 'name = "poisson"'), "`priorly` already has"),
    ],
    ids=["import", "syntax", "library", "exit", "formula", "hook", "no hook", "name conflict"],
)
def test_failing_plugin_file_exits_2(source, message):
    Path("broken.py").write_text(source)
    process = invoke_cli("families", "broken.py")
    assert (process.exit_code, process.stdout) == (2, "")
    assert message in process.stderr


@pytest.mark.parametrize(
    ("path", "message"), [("absent.py", "does not exist"), ("spec.yaml", "not a .py file")]
)
def test_plugin_option_rejects_invalid_path(path, message):
    process = invoke_cli("families", path)
    assert (process.exit_code, message in process.stderr) == (2, True)
