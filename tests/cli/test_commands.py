import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from priorly import api
from priorly.cli import cli
from priorly.cli.family_formatting import get_required_keys
from priorly.family.registry import RESERVED_PRIORS, Registry

SPEC = "likelihood: binomial\nprior: uniform\ndata: {successes: 3, trials: 10}\n"
CASES = [
    " ".join([name, *(f"--known {key}" for key in get_required_keys(family))])
    for name, variants in Registry.load_installed().families.items()
    for family in variants
]


@pytest.fixture(autouse=True)
def spec_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.yaml").write_text(SPEC)
    Path("b.yaml").write_text(SPEC.replace("3", "5"))
    Path("wrong.yaml").write_text(SPEC + "level: 95\n")


def invoke_cli(command, **environment):
    return CliRunner().invoke(cli, command.split(), env=environment)


def read_posterior_alpha(path):
    return json.loads(Path(path).read_bytes())["groups"]["all"]["posterior"]["alpha"]


def test_run_writes_report_to_spec_directory():
    Path("sub").mkdir()
    Path("a.yaml").rename("sub/a.b.yaml")
    result = invoke_cli("run sub/a.b.yaml")
    assert (result.exit_code, result.stderr) == (0, "")
    assert "a.b.html" in result.stdout
    assert "<svg" in Path("sub/a.b.html").read_text(encoding="utf-8")


def test_run_continues_after_invalid_spec():
    Path("out").mkdir()
    Path("out/wrong.json").write_text("earlier")
    result = invoke_cli("run a.yaml wrong.yaml b.yaml -o out/{name}.json -o out/{name}.csv")
    assert result.exit_code == 2
    assert result.stderr.startswith("wrong.yaml:4:8: ")
    assert (read_posterior_alpha("out/a.json"), read_posterior_alpha("out/b.json")) == (4, 6)
    assert Path("out/wrong.json").read_text() == "earlier"
    assert len(list(Path("out").iterdir())) == 5


def test_run_rejects_output_path_as_spec():
    result = invoke_cli("run out.html")
    assert (result.exit_code, "`-o` names an output" in result.stderr) == (2, True)


def test_run_rejects_shared_output():
    result = invoke_cli("run a.yaml b.yaml -o out.json")
    assert (result.exit_code, Path("out.json").exists()) == (2, False)
    assert "{name}" in result.stderr


def test_run_rejects_directory_as_output():
    result = invoke_cli("run a.yaml b.yaml -o out/")
    assert (result.exit_code, "out/{name}.html" in result.stderr) == (2, True)


def test_run_does_not_overwrite_other_spec_data():
    Path("a.csv").write_text("x\n1\n")
    Path("b.yaml").write_text("likelihood: binomial\nprior: flat\ndata: {file: a.csv, values: x}")
    assert invoke_cli("run a.yaml b.yaml -o {name}.csv").exit_code == 2
    assert Path("a.csv").read_text() == "x\n1\n"


def test_run_strips_terminal_escape_sequences():
    Path("a.yaml").write_text('title: "\\e]0;x\\a\\e[2J"\n' + SPEC)
    result = CliRunner().invoke(cli, ["run", "a.yaml", "-o", "a.json"], color=True)
    assert result.exit_code == 0
    assert not set("\x1b\a") & set(result.output)


def test_check_reports_every_spec_and_writes_nothing():
    result = invoke_cli("check wrong.yaml a.yaml absent.yaml")
    assert (result.exit_code, result.stdout) == (2, "a.yaml: ok\n")
    assert "wrong.yaml:4:8" in result.stderr and "absent.yaml: there is no such" in result.stderr
    assert len(list(Path().iterdir())) == 3


def test_internal_error_exits_with_70(monkeypatch):
    monkeypatch.setattr(api, "check", lambda spec: 1 / 0)
    result = invoke_cli("check a.yaml")
    assert result.exit_code == 70
    assert "ZeroDivisionError" in result.stderr


@pytest.mark.parametrize("case", CASES)
def test_new_prints_runnable_spec(case):
    starter = invoke_cli(f"new {case}").stdout
    assert starter.startswith("# yaml-language-server: $schema=")
    Path("starter.yaml").write_text(starter, encoding="utf-8")
    result = invoke_cli("run starter.yaml -o starter.json")
    assert (result.exit_code, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("new poison", "Did you mean `poisson`?"),
        ("new normal --known rate", "`sd`"),
        ("families bta", "Did you mean `beta`?"),
        ("rnu a.yaml", "Did you mean `run`?"),
        ("a.yaml", "priorly run a.yaml"),
        ("run a.yaml -o a.pdf", ".html"),
        ("run .", "cannot be read"),
    ],
)
def test_invalid_command_prints_suggestion(command, expected_message):
    result = invoke_cli(command)
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected_message in result.stderr


def test_families_describes_every_likelihood_and_prior():
    registry, listing = Registry.load_installed(), invoke_cli("families").stdout
    for name in {*registry.families, *registry.priors, *RESERVED_PRIORS}:
        assert name in listing
        assert f"`{name}`" in invoke_cli(f"families {name}").stdout


def test_schema_is_json():
    assert "likelihood" in json.loads(invoke_cli("schema").stdout)["properties"]


@pytest.mark.parametrize(("prefix", "expected"), [("ch", "check"), ("new poi", "poisson")])
def test_completion_suggests_commands_and_families(prefix, expected):
    assert "_PRIORLY_COMPLETE=bash_complete" in invoke_cli("completion bash").stdout
    environment = {"COMP_WORDS": f"priorly {prefix}", "COMP_CWORD": str(len(prefix.split()))}
    assert (
        invoke_cli("", _PRIORLY_COMPLETE="bash_complete", **environment).stdout
        == f"plain,{expected}\n"
    )
