from pathlib import Path
from textwrap import dedent

import pytest

from priorly.errors import SpecError
from priorly.family.registry import Registry
from priorly.spec import load_text


@pytest.fixture(scope="session")
def registry():
    return Registry.load_installed()


@pytest.fixture(scope="session")
def load_yaml(registry):
    """Return a YAML loader that appends a default likelihood and prior where they are missing."""

    def load_yaml(text, **options):
        text = dedent(text).strip("\n") + "\n"
        for key, default in (("likelihood", "binomial"), ("prior", "uniform")):
            text += "" if key in text else f"{key}: {default}\n"
        return load_text(text, registry, name="s.yaml", directory=Path(), **options)

    return load_yaml


@pytest.fixture(scope="session")
def get_diagnostics(load_yaml):
    def get_diagnostics(text):
        with pytest.raises(SpecError) as caught:
            load_yaml(text)
        return caught.value.problems

    return get_diagnostics
