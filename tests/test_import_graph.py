"""What the import contracts in pyproject.toml assume, and the cycles that they cannot see."""

from graphlib import TopologicalSorter

import grimp
import pytest


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph("priorly", "priorly_families", cache_dir=None)


def test_graph_includes_lazy_imports(graph):
    (actual,) = graph.get_import_details(importer="priorly", imported="priorly.api")
    assert actual["line_contents"].startswith("lazy from")


def test_modules_have_no_cycle(graph):
    """`acyclic_siblings` ignores a cycle between a package's `__init__` and its modules."""
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    TopologicalSorter(imports).prepare()  # Raises CycleError with the modules in the cycle.
