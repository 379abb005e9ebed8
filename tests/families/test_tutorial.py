"""docs/plugins.md builds the example plugin, and documents the whole contract."""

import re
import sys
from inspect import getmembers
from pathlib import Path
from types import ModuleType

import pytest

from priorly.family import Family, check_family, hooks
from priorly.family.conformance import CHECKS, ConformanceError

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8")
REFERENCE = (ROOT / "docs" / "plugin-reference.md").read_text(encoding="utf-8")
STEPS = re.findall(r"```python skip\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def load_family(monkeypatch):
    def execute_source(source):
        monkeypatch.setitem(sys.modules, "tutorial", module := ModuleType("tutorial"))
        exec(source, vars(module))
        (family,) = module.priorly_families()
        return family

    return execute_source


def test_tutorial_steps_concatenate_to_example():
    example = (ROOT / "plugins/example/src/priorly_laplace.py").read_text(encoding="utf-8")
    assert re.sub("\n+", "\n", "".join(STEPS)) == re.sub("\n+", "\n", example)


def test_each_tutorial_step_passes_more_checks(load_family):
    results_by_step = (check_family(load_family("".join(STEPS[:count]))) for count in (1, 2, 3))
    first, second, third = (
        sum(f.status == "passed" for f in results) for results in results_by_step
    )
    assert first < second < third


def test_tutorial_defect_gives_documented_message(load_family):
    defective = load_family(STEPS[0].replace('shape="n"', 'shape="n / 2"'))
    with pytest.raises(ConformanceError, match=re.escape(re.search("FAILED +(.*)…", PAGE)[1])):
        check_family(defective)


def test_every_declaration_hook_and_check_is_documented():
    declared = {name for name, _ in getmembers(Family)} | set(Family.__annotations__)
    internal_names = {"stack_parameters", "keys", "get_declared_labels", "mean_function"}
    names = {name for name in declared - internal_names if not name.startswith("_")}
    assert {name for name in names if f"\n- `{name}" not in REFERENCE} == set()
    names |= {f"{name}()" for name in dir(hooks) if name.startswith("priorly_")}
    assert {name for name in names if f"`{name}`" not in PAGE} == set()
    assert {name for name in CHECKS if f"\n| {name} |" not in PAGE} == set()
