"""Equal inputs give byte-identical outputs, which contain nothing machine-specific."""

import hashlib
import json
import os
import shutil
import subprocess
import sys

import priorly
from priorly.result import manifest

SUFFIXES = ("html", "md", "json", "csv", "parquet")


def test_outputs_are_independent_of_process_directory_and_order(spec_directory, tmp_path):
    other = shutil.copytree(spec_directory, tmp_path / "another place")
    priorly.run(spec_directory / "analyses.yaml").save(
        *(spec_directory / "out" / f"r.{e}" for e in SUFFIXES)
    )
    outputs = [argument for suffix in SUFFIXES[::-1] for argument in ("-o", f"out/r.{suffix}")]
    subprocess.run(
        [sys.executable, "-m", "priorly", "run", "analyses.yaml", *outputs],
        cwd=other,
        env=os.environ | {"PYTHONHASHSEED": "71", "TZ": "Asia/Tokyo"},
        capture_output=True,
        check=True,
    )
    first, second = (
        {file.relative_to(out): file.read_bytes() for file in out.rglob("*.*")}
        for out in (spec_directory / "out", other / "out")
    )
    assert len(first) > len(SUFFIXES)
    assert [name for name in first | second if first.get(name) != second.get(name)] == []


def test_manifest_contains_provenance_without_paths(spec_directory):
    result = priorly.run(spec_directory / "analyses.yaml")
    (saved,) = result.save("r.html")
    embedded = manifest.extract_manifest(saved.read_bytes())[1]
    provenance = embedded["result"]["provenance"]
    assert provenance | {"spec_file": "analyses.yaml"} == result.to_dict()["provenance"]
    assert provenance["spec"] == (spec_directory / "analyses.yaml").read_bytes().decode()
    assert {"priorly", "numpy", "scipy"} <= provenance["versions"].keys()
    digest = hashlib.sha256((spec_directory / "visits.csv").read_bytes()).hexdigest()
    assert [part["source"]["sha256"] for part in provenance["data"]] == [digest] * 2
    assert provenance["data"][0]["statistics"]["columns"]["trials"] == [30, 30]
    assert spec_directory.parent.name not in json.dumps(embedded)
