"""Oversized and fuzzed input gives a located error, and no other failure."""

import copy
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from priorly.errors import SpecError
from priorly.spec import load_spec, load_text
from priorly.spec.document import MAX_BYTES, MAX_GRID, MAX_NAMED, MAX_VALUES

HEAD = "likelihood: binomial\nprior: uniform\n"
GRID = f"{{family: discrete, values: {{from: 0, to: 1, count: {MAX_GRID}}}}}"


def build_flow_mapping(count, value):
    return "{" + ", ".join(f"n{n}: {value}" for n in range(count)) + "}"


def build_exponential_aliases(template):
    lines = [f"a{n + 1}: &a{n + 1} " + template.replace("*", f"*a{n}") for n in range(30)]
    return "\n".join(["a0: &a0 {x: 1}", *lines])


OVERSIZED_SPECS = {
    "long": lambda: "#" * (MAX_BYTES + 1),
    "brackets": lambda: "title: " + "[" * 1_000_000,
    "dashes": lambda: "title:\n" + "- " * 1_000_000,
    "aliases": lambda: build_exponential_aliases("[*, *, *, *, *, *, *, *]"),
    "chained": lambda: "\n".join(["0: &0 []", *(f"{n + 1}: &{n + 1} [*{n}]" for n in range(2000))]),
    "expression": lambda: "questions:\n  q: " + "p+" * 1_000_000 + "p",
    "values": lambda: "data: {values: [" + "1," * MAX_VALUES + "]}",
    "lines": lambda: "data:\n  values:\n" + "  - 1\n" * MAX_VALUES,
    "long text": lambda: (
        "title: &t " + "p+" * 20_000 + "\nquestions: " + build_flow_mapping(9000, "*t")
    ),
    "questions": lambda: "questions: " + build_flow_mapping(MAX_NAMED + 1, "p"),
    "inherited": lambda: (
        f"data: {{values: {[1] * 9000}}}\nanalyses: " + build_flow_mapping(900, "{}")
    ),
    "grids": lambda: "sensitivity: " + build_flow_mapping(500, GRID),
    "weighed": lambda: (
        f"sensitivity: {{a: {GRID}}}\ndata: {{groups: {build_flow_mapping(300, '{values: 1}')}}}"
    ),
    "compared": lambda: (
        f"compare: {{}}\ndata: {{groups: {build_flow_mapping(5001, '{values: 1}')}}}"
    ),
    "planned": lambda: "decision: {go: P(p > 0.5) > 0.9}\ndesign: {size: 1e13, scenarios: {a: 1}}",
    "grid": lambda: "sensitivity: {a: {family: discrete, values: {from: 0, to: 1, count: 1e13}}}",
}

# The resource limits end the process, failing the test, if rejection takes much memory or time.
LIMITED_SCRIPT = """
import resource, signal, sys
from priorly.errors import SpecError
from priorly.family.registry import Registry
from priorly import check

Registry.load_installed()
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 300 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (size, size))
for path in sys.argv[1:]:
    signal.setitimer(signal.ITIMER_PROF, 1)
    try:
        check(path)
    except SpecError as error:
        print(error.problems[0].cause, flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_oversized_spec_is_rejected_within_resource_limits(tmp_path):
    for name, text in OVERSIZED_SPECS.items():
        (tmp_path / name).write_text(HEAD + text())
    command = [sys.executable, "-c", LIMITED_SCRIPT, *OVERSIZED_SPECS, "/dev/zero"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    causes = process.stdout.splitlines()
    assert (process.returncode, len(causes)) == (0, len(OVERSIZED_SPECS) + 1), process.stderr
    assert [cause for cause in causes if "limit" not in cause and "at most" not in cause] == []


def test_cyclic_or_exponential_mapping_is_rejected(registry):
    cyclic, doubled = {}, [1]
    cyclic["analyses"] = {"a": cyclic}
    for _ in range(28):
        doubled = [doubled, doubled]
    for spec in (cyclic, {"data": doubled}):
        with pytest.raises(SpecError, match="limit"):
            load_spec(spec, registry)


def test_error_is_located_through_merge_chain(get_diagnostics):
    chain = [f"    g{n + 1}: &g{n + 1} {{<<: [*g{n}, *g{n}]}}" for n in range(1500)]
    lines = ["data:", "  groups:", "    g0: &g0 {values: 1}", *chain, "compare: {<<: *g1500}"]
    (diagnostic,) = get_diagnostics("\n".join(lines))
    assert diagnostic.place.line == 3


def test_large_specs_within_limits_load(load_yaml):
    values = load_yaml("data: {values: [" + "1, 0, " * 50_000 + "]}").data.fields["values"].value
    assert values == [1, 0] * 50_000
    lines = [f"    g{n}: {{successes: {n}, trials: 10000}}" for n in range(10_000)]
    groups = load_yaml("\n".join(["data:", "  groups:", *lines])).data.groups
    assert groups["g9999"].fields["successes"].value == 9999
    grid = load_yaml(f"prior: {GRID}")
    assert len(grid.prior.parameters["values"]) == MAX_GRID


def test_error_message_is_truncated(get_diagnostics):
    lines = [f"    g{n}: {{sucesses: {n}, trials: 10000}}" for n in range(3000)]
    message = str(SpecError(*get_diagnostics("\n".join(["data:", "  groups:", *lines]))))
    assert message.count("Did you mean") == 20
    assert message.endswith("more mistakes than these 20.")


FULL_SPEC = yaml.safe_load("""
title: t
likelihood: {family: normal, sd: 1}
level: 0.9
prior:
  groups:
    a: {family: normal, quantiles: {0.1: 0, 0.9: 1}, of: mean, lower: 0}
    b: {family: mixture, components: {c: {family: point, value: 1, weight: 1}}}
data: {file: f, values: x, by: [g], where: {h: {min: 1}, i: [a]}, missing: skip}
questions: {q: mean}
compare: {baseline: a, of: mean, split: {a: 1}}
decision: {go: 1 > 0}
sensitivity:
  grid: {family: discrete, values: {from: 0, to: 1, count: 2}, weights: [1, 2]}
  pooled: {family: hierarchical, sd: flat}
  matrix: {family: normal_inverse_gamma, mean: {a: 0}, kappa: {a: {a: 1}}, shape: 1, scale: 1}
design:
  find_size: {scenario: s, verdict: go, at_least: 0.5, ratio: {a: 1}}
  looks: [1, {groups: {a: 2}}]
  stop_on: [go]
  scenarios: {s: {groups: {a: prior, b: {mean: 1}}}}
report: {top: 1, labels: {q: words}, percent: true}
analyses:
  one: {data: {success: 1, database: {env: E}}}
  two:
    likelihood: {family: categorical, categories: [a]}
    data: {file: ~, groups: {a: {counts: {a: [1]}}}}
""")


def iterate_paths(part, path=()):
    children = (
        part.items() if isinstance(part, dict) else enumerate(part) if type(part) is list else ()
    )
    for key, value in children:
        yield (*path, key)
        yield from iterate_paths(value, (*path, key))


key_strategy = st.sampled_from(
    sorted({str(path[-1]) for path in iterate_paths(FULL_SPEC)} | {"beta", "1/0", ""})
)
value_strategy = st.recursive(
    key_strategy | st.none() | st.booleans() | st.floats() | st.integers(-2, 2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(key_strategy, inner, max_size=2),
    max_leaves=3,
)
fuzz = settings(max_examples=300, derandomize=True, deadline=None, database=None)


def assert_loads_or_locates_error(text, registry):
    try:
        load_text(text, registry, name="s.yaml", directory=Path())
    except SpecError as error:
        assert all(
            diagnostic.place.line and diagnostic.place.column for diagnostic in error.problems
        )
        assert str(error).startswith("s.yaml:")


def test_fuzz_base_spec_is_valid(registry):
    assert list(load_spec(FULL_SPEC, registry).analyses) == ["one", "two"]


@fuzz
@given(st.sampled_from(list(iterate_paths(FULL_SPEC))), value_strategy)
def test_fuzzed_value_loads_or_gives_located_error(registry, path, value):
    spec = part = copy.deepcopy(FULL_SPEC)
    for step in path[:-1]:
        part = part[step]
    part[path[-1]] = value
    try:
        load_spec(spec, registry)
    except SpecError:
        assert_loads_or_locates_error(yaml.dump(spec, Dumper=yaml.CSafeDumper), registry)


TEXT = yaml.dump(FULL_SPEC, default_flow_style=None)
yaml_fragments = [
    *"{}[],:-?&*!|>'\"%#~ \t\n\\é\x85\u2028\ufeff",
    "&a ",
    "*a ",
    "<<: ",
    "\n---\n",
    "\n...\n",
]


@fuzz
@given(
    st.integers(0, len(TEXT)),
    st.integers(0, 9),
    st.lists(st.sampled_from(yaml_fragments), max_size=4),
)
def test_fuzzed_text_loads_or_gives_located_error(registry, start, removed, typed):
    assert_loads_or_locates_error(TEXT[:start] + "".join(typed) + TEXT[start + removed :], registry)
