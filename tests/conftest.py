import signal
import tomllib
from pathlib import Path

import pytest

from priorly.family.registry import Registry

EXAMPLE_PLUGIN = Path(__file__).parent.parent / "plugins" / "example"

# A background process and its children inherit an ignored SIGINT, which tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def install_plugin(tmp_path_factory, monkeypatch):
    """`install_plugin(directory)` registers a plugin's entry points until the test ends."""

    def register_plugin(directory):
        project = tomllib.loads((directory / "pyproject.toml").read_text(encoding="utf-8"))[
            "project"
        ]
        site = tmp_path_factory.mktemp("site")
        dist_info = site / f"{project['name'].replace('-', '_')}-{project['version']}.dist-info"
        dist_info.mkdir()
        (dist_info / "METADATA").write_text(
            f"Name: {project['name']}\nVersion: {project['version']}"
        )
        entry_points = (
            f"{name} = {target}" for name, target in project["entry-points"]["priorly"].items()
        )
        (dist_info / "entry_points.txt").write_text("\n".join(["[priorly]", *entry_points]))
        monkeypatch.syspath_prepend(site)
        monkeypatch.syspath_prepend(directory / "src")
        Registry.load_installed.cache_clear()

    yield register_plugin
    Registry.load_installed.cache_clear()


@pytest.fixture
def example_plugin(install_plugin):
    """The `laplace` likelihood and prior, from plugins/example."""
    install_plugin(EXAMPLE_PLUGIN)
