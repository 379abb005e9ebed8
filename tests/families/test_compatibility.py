"""Plugins that were written for 0.2.0 still pass `plugin check`.

`priorly_laplace.py` is that release's example plugin, and `priorly_wind_speed.py` the output of
its `plugin new`. Do not edit them.
"""

from pathlib import Path

import pytest
from click.testing import CliRunner

from priorly.cli import cli

PLUGIN_DIRECTORY = Path(__file__).parent / "plugins_0_2_0"


@pytest.mark.parametrize(
    ("file", "name", "passed_count"),
    [
        ("priorly_laplace.py", "laplace", 20),
        ("priorly_wind_speed.py", "wind_speed", 19),
        ("base_subclasses.py", "flips", 17),
        ("base_subclasses.py", "arrivals", 17),
        ("base_subclasses.py", "erlang", 18),
        ("base_subclasses.py", "unit_normal", 17),
    ],
)
def test_plugin_check_passes_plugin_for_0_2_0(file, name, passed_count):
    arguments = ["plugin", "check", name, "--plugin", str(PLUGIN_DIRECTORY / file)]
    process = CliRunner().invoke(cli, arguments)
    assert f"\n{passed_count} passed, 0 failed" in process.stdout, process.output
