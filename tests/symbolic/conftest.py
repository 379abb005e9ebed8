from importlib import import_module

import pytest


@pytest.fixture
def in_process(monkeypatch):
    """Run SymPy tasks in this process, for speed. test_errors.py tests the subprocess."""

    def run_in_process(module, task, *args):
        return list(getattr(import_module(f"priorly.symbolic.{module}"), task)(*args))[-1]

    for module in ("natural_prior", "family_density"):
        monkeypatch.setattr(f"priorly.symbolic.{module}.run_with_timeout", run_in_process)
