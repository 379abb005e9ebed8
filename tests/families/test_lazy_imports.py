import subprocess
import sys
from importlib import import_module

from priorly import distributions

RARE_DISTRIBUTIONS = ("Dirichlet", "Mixture", "Truncated", "Pareto", "VonMises", "LogNormal")


def test_built_in_families_defer_lazy_imports():
    code = "import sys, priorly_families; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    # Taken from the objects, so that a moved module is still checked.
    rare_modules = {getattr(distributions, name).__module__ for name in RARE_DISTRIBUTIONS}
    assert distributions.Beta.__module__ in loaded
    assert not loaded & {*rare_modules, import_module("sympy").__name__}
