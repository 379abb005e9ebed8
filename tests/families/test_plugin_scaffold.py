"""`priorly plugin new` and `priorly plugin check`, as the author of a plugin uses them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from priorly.cli import cli


def invoke_cli(*arguments):
    return CliRunner().invoke(cli, arguments)


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    sys.modules.pop("priorly_wind_speed", None)


@pytest.fixture
def create_plugin(tmp_path, install_plugin):
    """`create_plugin(old, new)` scaffolds `wind_speed`, edits its module, and installs it."""

    def scaffold_and_install(old="", new=""):
        assert invoke_cli("plugin", "new", "wind_speed").exit_code == 0
        module = tmp_path / "wind_speed" / "src" / "priorly_wind_speed.py"
        assert old in module.read_text()
        module.write_text(module.read_text().replace(old, new))
        install_plugin(tmp_path / "wind_speed")

    return scaffold_and_install


def test_scaffolded_family_is_available_in_every_command(create_plugin):
    create_plugin()
    assert "wind_speed" in invoke_cli("families").stdout
    assert "priorly-wind-speed 0.1.0" in invoke_cli("families", "wind_speed").stdout
    assert "wind_speed" in invoke_cli("schema").stdout
    assert invoke_cli("plugin", "check", "wind_speed").exit_code == 0
    Path("first.yaml").write_text(invoke_cli("new", "wind_speed").stdout)
    assert invoke_cli("run", "first.yaml", "-o", "first.json", "-o", "first.html").exit_code == 0
    result = json.loads(Path("first.json").read_text())
    # P(next > 4) = E exp(-16 rate), and the posterior is Gamma(6, 22.85).
    assert result["answers"]["large"]["value"] == pytest.approx((22.85 / 38.85) ** 6, rel=1e-8)
    assert "priorly-wind-speed" in str(result["provenance"])
    assert "<svg" in Path("first.html").read_text(encoding="utf-8")


def test_scaffolded_package_passes_generated_test():
    invoke_cli("plugin", "new", "wind_speed")
    process = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd="wind_speed", capture_output=True
    )
    assert b"1 passed" in process.stdout


def test_plugin_check_exits_1_on_wrong_kernel(create_plugin):
    create_plugin('shape="n"', 'shape="n / 2"')
    process = invoke_cli("plugin", "check", "wind_speed")
    assert process.exit_code == 1
    assert "FAILED   likelihood: over one observation" in process.stdout


def test_plugin_check_reports_exception_location(create_plugin):
    override = "    def mle(self, data):\n        return data.sqares\n\n"
    create_plugin("    # The rest", f"{override}    # The rest")
    process = invoke_cli("plugin", "check", "wind_speed")
    assert process.exit_code == 1
    assert "no statistic is called 'sqares' (priorly_wind_speed.py:31)" in process.stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("priorly_families.kernels", "absent_library", "priorly_wind_speed.py:8"),
        ("import GammaKernel", "import", "cannot be imported (SyntaxError"),
        ('name = "wind_speed"', 'name = "poisson"', "`poisson`, which `priorly` already has"),
    ],
)
def test_failing_plugin_is_reported_and_isolated(create_plugin, old, new, message):
    create_plugin(old, new)
    process = invoke_cli("plugin", "check", "wind_speed")
    assert process.exit_code == 2
    assert "priorly-wind-speed" in process.stderr
    assert message in process.stderr
    Path("a.yaml").write_text("likelihood: poisson\nprior: jeffreys\ndata: {total: 4, n: 2}")
    assert invoke_cli("run", "a.yaml", "-o", "a.json").exit_code == 0
    posterior = json.loads(Path("a.json").read_text())["groups"]["all"]["posterior"]
    assert posterior == {"family": "gamma", "shape": 4.5, "rate": 2}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("poisson", "already has a likelihood"),
        ("bernoulli", "already has a likelihood"),
        ("families", "already a module"),
        ("mine", "already exists"),
        *(
            (invalid_name, "cannot name")
            for invalid_name in ("Wind", "../up", "two words", "1st", "a" * 300, "")
        ),
    ],
)
def test_plugin_new_writes_nothing_for_invalid_name(tmp_path, name, message):
    Path("mine").mkdir()
    process = invoke_cli("plugin", "new", name)
    assert (process.exit_code, [path.name for path in tmp_path.rglob("*")]) == (2, ["mine"])
    assert message in process.stderr


def test_plugin_check_covers_every_variant():
    process = invoke_cli("plugin", "check", "normal")
    assert (process.exit_code, process.stdout.count("passed   posterior\n")) == (0, 3)
