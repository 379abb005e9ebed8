"""`priorly verify` accepts unmodified reports, and names each difference in the others."""

import base64
import json
import re
import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import priorly
from priorly.cli.verify import verify as verify_command
from priorly.result import manifest
from priorly.verify import verify

FORMATS = ["html", "md", "json"]
BASE_SPEC = "likelihood: bernoulli\nprior: uniform\nquestions: {better: 'P(p[b] > p[a])'}\n"


def save_report(directory, suffix="json", data="file: visits.csv"):
    spec = directory / "simple.yaml"
    spec.write_text(f"{BASE_SPEC}data: {{{data}, values: bought, by: arm}}\n")
    return priorly.run(spec).save(directory / f"simple.{suffix}")[-1]


def replace_in_file(path, old, new):
    content = path.read_bytes()
    assert old.encode() in content
    path.write_bytes(content.replace(old.encode(), new.encode(), 1))


def join_messages(verification):
    return "\n".join([*verification.basis, *verification.differences])


def add_success(file):
    replace_in_file(file, "a,east,1,0,0", "a,east,1,1,9.5")


@pytest.mark.parametrize("suffix", FORMATS)
def test_verify_falls_back_to_embedded_statistics(spec_directory, suffix):
    saved = save_report(spec_directory, suffix)
    actual = verify(saved)
    assert actual and "from the data in" in join_messages(actual)

    moved = Path(shutil.copy(saved, "moved"))
    actual = verify(moved)
    assert actual and "statistics that the report carries" in join_messages(actual)
    assert "from the data in" in join_messages(verify(moved, folder=spec_directory))


@pytest.mark.parametrize("suffix", FORMATS)
def test_verify_names_changed_data_and_affected_values(spec_directory, suffix):
    saved = save_report(spec_directory, suffix)
    add_success(spec_directory / "visits.csv")
    actual = verify(saved)
    assert not actual
    for expected in ("sha256 of visits.csv", "statistics.a.successes", "answers.better.value"):
        assert expected in join_messages(actual)
    assert "groups.b" not in join_messages(actual)
    assert verify(saved, carried=True)


def test_verify_reports_data_change_with_equal_statistics(spec_directory):
    saved = save_report(spec_directory)
    replace_in_file(spec_directory / "visits.csv", "a,east", "a,west")
    (difference,) = verify(saved).differences
    assert "the data changed" in difference


def test_verify_reports_invalid_data(spec_directory):
    saved = save_report(spec_directory)
    replace_in_file(spec_directory / "visits.csv", "a,east,1,0,", "a,east,1,maybe,")
    actual = verify(saved)
    assert not actual and "maybe" in join_messages(actual)


def test_verify_prefers_file_with_matching_hash(spec_directory, monkeypatch):
    moved = Path(shutil.copy(save_report(spec_directory), Path.cwd()))
    Path("visits.csv").write_text("arm,bought\na,1\nb,0\n")
    monkeypatch.chdir(spec_directory)
    actual = verify(moved)
    assert actual and "from the data in visits.csv" in join_messages(actual)


def test_verify_reads_external_file_only_if_hash_matches(spec_directory):
    (spec_directory / "specs").mkdir()
    saved = save_report(spec_directory / "specs", data="file: ../visits.csv")
    actual = verify(saved)
    assert actual and "from the data in" in join_messages(actual)
    (spec_directory / "visits.csv").write_text("private,notes\n1,2\n")
    actual = verify(saved)
    assert "the data changed" in join_messages(actual) and "private" not in join_messages(actual)


@pytest.mark.parametrize("suffix", ["html", "md"])
def test_verify_detects_edited_digit_in_page(spec_directory, suffix):
    saved = save_report(spec_directory, suffix)
    content = saved.read_text(encoding="utf-8")
    digits = list(re.finditer(r"\d", content[: content.rindex("<!--")]))
    for digit in digits[:: len(digits) // 12]:
        other = str((int(digit[0]) + 1) % 10)
        saved.write_text(content[: digit.start()] + other + content[digit.end() :], "utf-8")
        (difference,) = verify(saved, carried=True).differences
        line = content.count("\n", 0, digit.start()) + 1
        assert difference.startswith(f"line {line} was edited")


def test_verify_detects_edited_chart(spec_directory):
    saved = save_report(spec_directory, "md")
    chart = next(spec_directory.glob("*/*.svg"))
    replace_in_file(chart, "0", "1")
    assert chart.name in join_messages(verify(saved))


def iterate_numbers(node, path=()):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield from iterate_numbers(node[key], (*path, key))
    elif type(node) in (int, float):
        yield path, node


def test_verify_detects_edited_number_in_json(spec_directory):
    saved = save_report(spec_directory)
    original = saved.read_text()
    # A stated error is itself an estimate, so only an implausible one differs.
    edits = [
        (path, 0.01 if path[-1] == "error" else value + 1 if value % 1 == 0 else value * 1.000001)
        for path, value in iterate_numbers(json.loads(original))
        if path[0] != "format" and "b" not in path
    ]
    assert len(edits) > 30
    for path, value in edits:
        edited = node = json.loads(original)
        for key in path[:-1]:
            node = node[key]
        node[path[-1]] = value
        saved.write_text(json.dumps(edited))
        actual = verify(saved)
        assert not actual, path
        assert path[0] == "provenance" or ".".join(map(str, path)) in join_messages(actual)


def test_verify_tolerates_rounding_error(spec_directory):
    saved = save_report(spec_directory)
    perturbed = json.loads(saved.read_text(), parse_float=lambda text: float(text) * (1 + 1e-13))
    saved.write_text(json.dumps(perturbed))
    assert verify(saved)


@pytest.mark.parametrize("path", [("groups", "a"), ("answers", "better"), ("answers",)])
def test_verify_detects_deleted_json_key(spec_directory, path):
    saved = save_report(spec_directory)
    edited = json.loads(saved.read_text())
    del (edited[path[0]] if path[1:] else edited)[path[-1]]
    saved.write_text(json.dumps(edited))
    assert verify(saved).differences == [f"{'.'.join(path)}: the report lacks this"]


def test_verify_detects_edited_manifest(spec_directory):
    saved = save_report(spec_directory, "html")
    document, embedded = manifest.extract_manifest(saved.read_bytes())
    embedded["result"]["provenance"]["data"][0]["statistics"]["columns"]["successes"][1] += 1
    compressed = base64.b64encode(zlib.compress(json.dumps(embedded).encode()))
    saved.write_bytes(document + b"<!-- priorly-record " + compressed + b" -->")
    assert "groups.b.parameters.p.mean" in join_messages(verify(saved, carried=True))
    saved.write_bytes(document + b"<!-- priorly-record " + compressed[:-40] + b" -->")
    assert "damaged" in join_messages(verify(saved))


def test_verify_detects_edited_embedded_spec(spec_directory):
    saved = save_report(spec_directory)
    replace_in_file(saved, "prior: uniform", "prior: jeffreys")
    assert "groups.a.prior.alpha" in join_messages(verify(saved))
    replace_in_file(saved, "prior: jeffreys", "prior: nonsense")
    assert "can no longer be computed" in join_messages(verify(saved))


@pytest.mark.parametrize("suffix", FORMATS)
def test_verify_tolerates_bom_and_crlf(spec_directory, suffix):
    saved = save_report(spec_directory, suffix)
    for file in (saved, *spec_directory.glob("*/*.svg")):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert verify(saved).differences == []


def test_verify_with_dataframe(spec_directory):
    frame = pd.read_csv(spec_directory / "visits.csv")
    spec = {"likelihood": "bernoulli", "prior": "uniform", "data": {"values": "bought"}}
    (saved,) = priorly.run(spec, data=frame).save("frame.html")
    actual = verify(saved)
    assert actual and "dataframe is not at hand" in join_messages(actual)
    assert verify(saved, frame=frame)
    assert "statistics.all.trials" in join_messages(verify(saved, frame=frame[1:]))


def execute_sql(study, *statements):
    with closing(sqlite3.connect(study / "visits.sqlite")) as connection, connection:
        for statement in statements:
            connection.execute(statement)


@pytest.mark.parametrize("relation", ["table: visits", "query: SELECT * FROM visits"])
def test_verify_with_database_file(spec_directory, relation):
    rows = "('a', 1), ('a', 0), ('b', 1), ('b', 1)"
    execute_sql(
        spec_directory, "CREATE TABLE visits (arm, bought)", f"INSERT INTO visits VALUES {rows}"
    )
    saved = save_report(spec_directory, data=f"database: visits.sqlite, {relation}")
    actual = verify(saved)
    assert actual and (
        "runs no query" if "query" in relation else "from the data"
    ) in join_messages(actual)
    execute_sql(spec_directory, "UPDATE visits SET bought = 0 WHERE arm = 'b'")
    actual = verify(saved)
    assert "the data changed" in join_messages(actual)
    assert ("statistics.b" in join_messages(actual)) == ("table" in relation)
    assert "statistics.b" in join_messages(verify(saved, spec=spec_directory / "simple.yaml"))


def test_verify_never_connects_to_server(spec_directory, monkeypatch):
    saved = save_report(spec_directory)
    replace_in_file(saved, "file: visits.csv", "database: {env: WAREHOUSE}, table: visits")
    monkeypatch.setenv("WAREHOUSE", "postgresql:///warehouse")
    monkeypatch.setattr("priorly.data.reduce_data", lambda *_: pytest.fail("it read the data"))
    assert "statistics that the report carries" in join_messages(verify(saved))


def test_verify_keeps_groups_of_shared_scan(spec_directory):
    with (spec_directory / "visits.csv").open("a") as file:
        file.write("c,east,1,0,0\n")
    replace_in_file(
        spec_directory / "analyses.yaml",
        "reference",
        "{family: normal_inverse_gamma, mean: 30, kappa: 1, shape: 2, scale: 900}",
    )
    (saved,) = priorly.run(spec_directory / "analyses.yaml").save(spec_directory / "analyses.json")
    assert verify(saved).differences == []


def test_verify_with_pruned_or_omitted_statistics(spec_directory, monkeypatch):
    rows = "".join(f"g{i},{i % 17},{20 + i}\n" for i in range(300))
    (spec_directory / "many.csv").write_text(f"shop,orders,visits\n{rows}")
    data = "{file: many.csv, by: shop, successes: orders, trials: visits}"
    header = "likelihood: binomial\nprior: uniform\nreport: {embed_statistics: all}"
    (spec_directory / "many.yaml").write_text(f"{header}\ndata: {data}\n")
    result = priorly.run(spec_directory / "many.yaml")
    result.save(spec_directory / "with.html")
    full_manifest = (spec_directory / "with.html").read_bytes().rpartition(b"priorly-record")[2]
    monkeypatch.setattr(manifest, "_MAX_COMPRESSED_BYTES", len(full_manifest) * 3 // 4 - 1000)
    result.save(spec_directory / "slim.html")
    assert verify(spec_directory / "slim.html", carried=True) and verify(
        spec_directory / "slim.html"
    )
    monkeypatch.setattr(manifest, "_MAX_COMPRESSED_BYTES", 100)
    result.save(spec_directory / "without.html")
    assert verify(spec_directory / "with.html", carried=True) and verify(
        spec_directory / "without.html"
    )
    with pytest.raises(priorly.SpecError, match="statistics of every group"):
        verify(spec_directory / "without.html", carried=True)
    replace_in_file(spec_directory / "many.csv", "g123,4,", "g123,5,")
    assert "statistics.g123.successes" in join_messages(verify(spec_directory / "with.html"))
    assert not verify(spec_directory / "without.html")


def test_verify_command_exit_codes(spec_directory):
    saved = save_report(spec_directory)

    def run_command(path):
        return CliRunner().invoke(verify_command, [str(path)])

    assert run_command(saved).exit_code == 0
    assert "not a whole priorly report" in str(run_command(spec_directory / "visits.csv").exception)
    add_success(spec_directory / "visits.csv")
    process = run_command(saved)
    assert process.exit_code == 1 and "answers.better.value" in process.output


def test_verify_compares_json_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("priorly.verify.result_diff.GROUP_BATCH_SIZE", 2)
    groups = {label: {"successes": k, "trials": 9} for k, label in enumerate("abcde")}
    saved = priorly.run({"likelihood": "binomial", "prior": "uniform", "data": {"groups": groups}})
    edited = saved.to_dict()
    edited["groups"]["e"]["posterior"]["alpha"] += 1
    edited["groups"]["f"] = edited["groups"].pop("c")
    (tmp_path / "edited.json").write_text(json.dumps(edited))
    paths = [line.split(":")[0] for line in verify(tmp_path / "edited.json").differences]
    assert paths == ["groups.c", "groups.e.posterior.alpha", "groups.f"]
