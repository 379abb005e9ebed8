import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

import priorly_families
from priorly.errors import SpecError
from priorly.family import POSITIVE, Known, hookimpl
from priorly.family.registry import Registry
from priorly.spec import load_spec
from priorly.spec.schema import build_schema

POISSON = Registry.load_installed().select_family("poisson", ())


def build_plugin(families=(), priors=()):
    return SimpleNamespace(
        __name__="visitor",
        priorly_families=hookimpl(lambda: families),
        priorly_priors=hookimpl(lambda: priors),
    )


def test_plugin_extends_schema_and_loader():
    odd = replace(POISSON.prior, name="odd", parameters={"oddness": POSITIVE}, alternatives={})
    attributes = {"name": "clicks", "known": {"dead_time": Known(POSITIVE)}, "prior": odd}
    registry = Registry(priorly_families, build_plugin([type("Clicks", (POISSON,), attributes)]))
    spec = {"likelihood": {"family": "clicks", "dead_time": "1/4"}}
    spec["prior"] = {"family": "odd", "oddness": 2}
    assert load_spec(spec, registry).likelihood.known == {"dead_time": 0.25}
    assert "dead_time" in str(build_schema(registry))
    assert registry.get_plugin(odd).name == "visitor"
    spec["prior"]["oddness"] = 0
    with pytest.raises(SpecError, match="`oddness` must be a number above 0"):
        load_spec(spec, registry)


@pytest.mark.parametrize(
    ("faulty", "expected"),
    [
        (
            build_plugin([type("Rival", (POISSON,), {})]),
            "`poisson`, which `priorly_families` already has",
        ),
        (build_plugin([type("R", (POISSON,), {"name": "r", "aliases": ("normal",)})]), "`normal`"),
        (build_plugin(priors=[replace(POISSON.prior)]), "the prior `gamma`"),
        (build_plugin(priors=[replace(POISSON.prior, name="jeffreys")]), "the prior `jeffreys`"),
        (build_plugin([int]), "not a subclass of Family"),
        (build_plugin([type("R", (POISSON,), {"name": "r", "forms": None})]), "forms"),
        (build_plugin([type("R", (POISSON,), {"name": "r", "known": {"k": POSITIVE}})]), "known"),
        (
            build_plugin(priors=[replace(POISSON.prior, name="r", parameters={"a": 1})]),
            "parameters",
        ),
        (SimpleNamespace(priorly_family=hookimpl(lambda: ())), "priorly_family"),
    ],
)
def test_faulty_plugin_is_reported_and_isolated(faulty, expected):
    registry = Registry(priorly_families, faulty)
    (fault,) = registry.failures
    assert expected in str(fault)
    assert registry.select_family("poisson", ()) is POISSON
    assert registry.priors["gamma"] is POISSON.prior
    assert load_spec({"likelihood": "poisson", "prior": "flat"}, registry).prior.family == "uniform"


@pytest.mark.parametrize(
    ("changes", "is_accepted"),
    [
        ({"pooling": None}, True),
        ({"parameters": {"oddness": POSITIVE}}, False),
        ({"name": "mixture"}, False),
    ],
)
def test_family_prior_shares_name_only_with_equal_parameters(changes, is_accepted):
    attributes = {"name": "clicks", "prior": replace(POISSON.prior, **changes)}
    registry = Registry(priorly_families, build_plugin([type("Clicks", (POISSON,), attributes)]))
    assert ("clicks" in registry.families) == is_accepted
    assert len(registry.failures) == (0 if is_accepted else 1)


def test_plugin_import_error_is_reported(tmp_path):
    (tmp_path / "a_broken.py").write_text("import absent_library")
    package = tmp_path / "a_broken-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: a-broken\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[priorly]\na_broken = a_broken\n")
    (tmp_path / "good.yaml").write_text("likelihood: poisson\nprior: jeffreys")
    (tmp_path / "needs.yaml").write_text("likelihood: rayleigh\nprior: jeffreys")
    process = subprocess.run(
        [sys.executable, "-m", "priorly", "check", "good.yaml", "needs.yaml"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (process.returncode, process.stdout) == (2, "good.yaml: ok\n")
    assert "`a-broken` cannot be imported" in process.stderr
    assert f"'absent_library') at {tmp_path / 'a_broken.py'}:1" in process.stderr


def test_known_parameters_select_family_variant(registry):
    inferred = [
        list(registry.select_family("normal", known).inferred)
        for known in ([], ["sd"], ["variance"], ["mean"])
    ]
    assert inferred == [["mean", "variance"], ["mean"], ["mean"], ["variance"]]
