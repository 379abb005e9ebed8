"""Small analyses that together use every part of a result. The data are invented."""

import shutil
from pathlib import Path

import pytest

SAVED = Path(__file__).parent / "saved"


@pytest.fixture
def spec_directory(tmp_path, monkeypatch):
    """A directory with the specs and their data, other than the working directory."""
    directory = tmp_path / "study"
    shutil.copytree(SAVED / "specs", directory)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    return directory
