"""`verify` detects self-consistent edits, and its first line states what it skipped."""

import base64
import json
import shutil
import zlib
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
from click.testing import CliRunner

import priorly
from priorly.cli.verify import verify as verify_command
from priorly.result import manifest
from priorly.verify import verify

SAVED_0_2 = Path(__file__).parent / "saved" / "0.2.0"
DELETE = object()


def save_report(study, name, suffix):
    return priorly.run(study / f"{name}.yaml").save(study / f"{name}.{suffix}")[-1]


def edit_json(path, edits):
    content = json.loads(path.read_bytes())
    for key_path, value in edits.items():
        *parent_keys, key = (int(key) if key.isdigit() else key for key in key_path.split("."))
        parent = reduce(getitem, parent_keys, content)
        if value is DELETE:
            del parent[key]
        else:
            parent[key] = value(parent[key]) if callable(value) else value
    path.write_text(json.dumps(content))


def forge_page(path, old="", new="", versions=()):
    """Replace text in the page, and update the manifest's hash and its copy of the text."""
    document, embedded = manifest.extract_manifest(path.read_bytes())
    assert old.encode() in document
    document = document.replace(old.encode(), new.encode(), 1)
    embedded |= {
        "sha256": manifest.hash_document(document),
        "lines": manifest.normalize_lines(document),
    }
    embedded["files"] = {
        name: manifest.hash_document((path.parent / name).read_bytes())
        for name in embedded["files"]
    }
    embedded["result"]["provenance"]["versions"].update(versions)
    compressed = base64.b64encode(zlib.compress(json.dumps(embedded).encode()))
    path.write_bytes(document + b"<!-- priorly-record " + compressed + b" -->")


def get_difference_paths(path):
    return [difference.partition(":")[0] for difference in verify(path).differences]


def get_first_line(*arguments):
    process = CliRunner().invoke(verify_command, list(map(str, arguments)), catch_exceptions=False)
    return process.output.splitlines()[0].removeprefix(f"{arguments[0]}: ")


@pytest.mark.parametrize("is_current_version", [True, False])
@pytest.mark.parametrize(
    ("name", "edits"),
    [
        ("blocked", {"checks": DELETE, "decision": DELETE}),
        ("blocked", {"checks.sample_ratio.passed": DELETE}),
        ("blocked", {"compare.b.lift": DELETE}),
        ("blocked", {"groups.a.parameters.p.eti": DELETE}),
        ("blocked", {"notes": ["The split was checked and is sound."]}),
        ("simulated", {"answers.tangled.value": None}),
        ("simulated", {"answers.tangled.log10": None}),
        ("simulated", {"answers.tangled.value": lambda value: value + 0.029}),
        ("written", {"sensitivity.vague.groups.all.posterior": DELETE}),
    ],
)
def test_verify_names_edited_json_keys(spec_directory, name, edits, is_current_version):
    if is_current_version:
        path = save_report(spec_directory, name, "json")
    else:
        path = Path(shutil.copy(SAVED_0_2 / f"{name}.json", spec_directory))
    edit_json(path, edits)
    assert get_difference_paths(path) == list(edits)


@pytest.mark.parametrize("version", [lambda current: current, "0.1.0", "0.2.0", "7"])
def test_verify_takes_tolerance_from_recomputation(spec_directory, version):
    path = save_report(spec_directory, "written", "json")
    edits = {"value": lambda value: value + 0.029, "method": "qmc", "error": 0.03}
    edit_json(path, {f"answers.high.{key}": value for key, value in edits.items()})
    edit_json(path, {"provenance.versions.priorly": version})
    assert {"answers.high.value", "answers.high.error"} <= set(get_difference_paths(path))


@pytest.mark.parametrize(
    "edits",
    [
        {"provenance.data.0.statistics": None},
        {"provenance.data.0.segments": None},
        {"provenance.data.0.notes": ["Every row was audited."]},
        {"provenance.data.0.source.name": "audited.csv"},
        {"provenance.data.0.source.rows": DELETE},
        {"provenance.data.0.statistics.columns.rows": DELETE},
    ],
)
def test_verify_compares_json_provenance(spec_directory, edits):
    path = save_report(spec_directory, "file", "json")
    edit_json(path, edits)
    assert not verify(path)


def test_verify_reports_exemption_for_edited_version(spec_directory):
    path = save_report(spec_directory, "blocked", "json")
    assert get_first_line(path) == "verified"
    edit_json(path, {"decision.blocked_by": DELETE})
    assert get_difference_paths(path) == ["decision.blocked_by"]
    edit_json(path, {"provenance.versions.priorly": "0.2.0"})
    expected = "verified in part; not checked: decision.blocked_by (saved by priorly 0.2.0)"
    assert get_first_line(path) == expected
    edit_json(path, {"provenance.versions.priorly": "0.2.9"})
    assert get_difference_paths(path) == ["decision.blocked_by"]


def test_verify_first_line_states_unread_data(spec_directory):
    path = save_report(spec_directory, "analyses", "html")
    assert get_first_line(path) == "verified"
    assert get_first_line(path, "--carried") == "verified in part; the data were not read"
    (spec_directory / "visits.csv").unlink()
    assert get_first_line(path) == "verified in part; the data were not read"


@pytest.mark.parametrize("suffix", ["html", "md"])
def test_verify_detects_rehashed_verdict(spec_directory, suffix):
    path = save_report(spec_directory, "blocked", suffix)
    forge_page(path, "blocked<" if suffix == "html" else "blocked**", "ship")
    for spec in (None, spec_directory / "blocked.yaml"):
        (difference,) = verify(path, spec=spec).differences
        assert "ship" in difference
    forge_page(path, versions={"numpy": "1.0"})
    assert not verify(path)
    forge_page(path, versions={"priorly": "0.2.0"})
    assert get_first_line(path).startswith("verified in part; not checked: the page's text")


def test_verify_detects_rehashed_chart(spec_directory):
    path = save_report(spec_directory, "blocked", "md")
    chart = next(spec_directory.glob("*-charts/*.svg"))
    chart.write_bytes(chart.read_bytes().replace(b"<title>", b"<title>Ship it. "))
    forge_page(path)
    assert verify(path).differences == [f"the chart blocked-charts/{chart.name} was edited"]


def test_verify_accepts_page_from_other_library_versions(spec_directory, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("scipy.__version__", "1.0.0")
        path = save_report(spec_directory, "blocked", "html")
    assert "scipy 1.0.0" in path.read_text(encoding="utf-8")
    assert get_first_line(path) == "verified"


def test_verify_runs_template_only_for_given_spec(spec_directory):
    spec = spec_directory / "template.yaml"
    spec.write_text(spec.read_text().replace("jinja}", "jinja, embed_statistics: all}"))
    path = save_report(spec_directory, "template", "html")
    assert get_first_line(path, "--spec", spec) == "verified"
    forge_page(path, "better", "worse")
    assert get_first_line(path, "--spec", spec) == "1 difference"
    (spec_directory / "sentence.jinja").write_text("{{ 1 / 0 }}")
    assert "a report alone runs no template" in get_first_line(path)
