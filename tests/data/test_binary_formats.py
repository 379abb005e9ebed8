"""Arrow IPC, Stata, SPSS and SAS files."""

import hashlib
import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import priorly
from priorly.verify import verify

WRITERS = {
    "feather": lambda frame, path: frame.to_pandas().to_feather(path),
    "ipc": lambda frame, path: frame.write_ipc(path, compression="zstd"),
    "ipc stream": lambda frame, path: frame.write_ipc_stream(path),
    "dta": pyreadstat.write_dta,
    "old dta": lambda frame, path: pyreadstat.write_dta(frame, path, version=10),
    "sav": pyreadstat.write_sav,
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "sas7bdat": pyreadstat.write_sas7bdat,
    "xport": pyreadstat.write_xport,
    "xport 5": lambda frame, path: pyreadstat.write_xport(frame, path, file_format_version=5),
}
TABLE = {
    "arm": ["a", "a", "b", "b", "b"],
    "n": [1.0, 2.0, 4.0, None, 16.0],
    "day": [date(2024, 3, day) for day in (1, 2, 3, 4, 5)],
}


@pytest.fixture
def path(tmp_path):
    """It has no suffix, since the content tells the format."""
    return tmp_path / "data"


@pytest.fixture(params=["dta", "sav"])
def write_labelled(request, path):
    def write_file(codes, labels):
        frame = pl.DataFrame({"x": codes, "n": [2**i for i in range(len(codes))]})
        WRITERS[request.param](frame, path, variable_value_labels={"x": labels})
        return {"file": "data"}

    return write_file


@pytest.mark.parametrize("file_format", WRITERS)
def test_file_is_read_by_content(path, reduce_data, get_error_message, file_format, get_totals):
    WRITERS[file_format](pl.DataFrame(TABLE), path)
    settings = {"file": "data", "values": "n", "by": "arm"}
    actual = reduce_data(
        "poisson", **settings, missing="skip", where={"day": {"max": "2024-03-04"}}
    )
    assert get_totals(actual) == {"a": 3, "b": 4}
    assert actual.overall.rows_skipped.tolist() == [0, 1]
    assert dict(actual.source) == {
        "kind": "file",
        "name": "data",
        "rows": 5,
        "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
    }
    assert get_error_message(reduce_data, "poisson", **settings).startswith(
        "data, row 4: `n` is blank"
    )


@pytest.mark.parametrize("file_format", WRITERS)
def test_truncated_file_is_an_error(path, reduce_data, get_error_message, file_format):
    WRITERS[file_format](pl.DataFrame({"n": np.arange(3000.0)}), path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 | 1])
    assert "cannot be read" in get_error_message(reduce_data, "poisson", file="data", values="n")


def test_transport_file_with_two_data_sets_is_an_error(path, reduce_data, get_error_message):
    WRITERS["xport 5"](pl.DataFrame(TABLE), path)
    library_header_size, content = 240, path.read_bytes()
    path.write_bytes(content + content[library_header_size:])
    assert "several SAS data sets" in get_error_message(
        reduce_data, "poisson", file="data", values="n"
    )


@pytest.mark.parametrize("file_format", ["ipc", "sav"])
def test_verify_detects_changed_data(path, tmp_path, file_format):
    WRITERS[file_format](pl.DataFrame({"n": [1, 2]}), path)
    spec = tmp_path / "spec.yaml"
    spec.write_text("likelihood: poisson\nprior: jeffreys\ndata: {file: data, values: n}\n")
    priorly.run(spec).save(tmp_path / "result.json")
    assert verify(tmp_path / "result.json")
    WRITERS[file_format](pl.DataFrame({"n": [1, 3]}), path)
    assert not verify(tmp_path / "result.json")


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_arrow_narrow_float_means_its_shortest_decimal_text(path, reduce_data, dtype, get_totals):
    pl.DataFrame({"x": np.array([0.1, 0.3, np.nan], dtype), "n": [1, 2, 4]}).write_ipc(path)
    actual = reduce_data("poisson", file="data", values="n", by="x", missing="skip")
    assert get_totals(actual) == {"0.1": 1, "0.3": 2}


def test_stata_float_means_its_shortest_decimal_text(path, reduce_data, get_totals):
    pd.DataFrame({"x": np.array([0.1, 0.3], "float32"), "n": [1, 2]}).to_stata(path)
    actual = reduce_data("poisson", file="data", values="n", where={"x": {"above": 0.1}})
    assert get_totals(actual) == {"all": 2}


def test_value_labels_name_groups_and_order_steps(write_labelled, reduce_data, get_totals):
    source = write_labelled(
        [3, 1, 2, 7, 8, 9], {1: "Low", 2: "Mid", 3: "High", 8: "Other", 9: "Other"}
    )
    expected = {"Low": 2, "Mid": 4, "High": 1, "7": 8, "Other (8)": 16, "Other (9)": 32}
    assert get_totals(reduce_data("poisson", **source, values="n", by="x")) == expected
    assert list(reduce_data("poisson", **source, values="n", over="x").history) == list(expected)


@pytest.mark.parametrize("condition", ["High", 3, {"above": 2}, {"not": ["Low", 2]}], ids=str)
def test_condition_lists_a_value_label_or_its_code(
    write_labelled, reduce_data, condition, get_totals
):
    source = write_labelled([1, 2, 3], {1: "Low", 2: "Mid", 3: "High"})
    actual = reduce_data("poisson", **source, values="n", by="x", where={"x": condition})
    assert get_totals(actual) == {"High": 4}
    assert not actual.notes


def test_labelled_numbers_are_their_codes(write_labelled, reduce_data, get_totals):
    source = write_labelled([1, 2, 5, 9, None], {1: "Never", 5: "Always", 9: "N/A"})
    assert get_totals(reduce_data("poisson", **source, values="x", missing="skip")) == {"all": 8}


@pytest.mark.parametrize(("yes", "no"), [(1, 0), (1, 2), (0, 1)])
def test_yes_and_no_labels_decide_success(write_labelled, reduce_data, yes, no):
    source = write_labelled([yes, yes, no], {yes: "Yes", no: "No"})
    assert reduce_data("bernoulli", **source, values="x").overall.statistics.successes.tolist() == [
        2
    ]


def test_numeric_labels_that_differ_from_codes_are_no_numbers(
    write_labelled, reduce_data, get_error_message, get_totals
):
    source = write_labelled([1, 2], {1: "2", 2: "10"})
    assert "ambiguous" in get_error_message(reduce_data, "poisson", **source, values="x")
    assert get_totals(reduce_data("poisson", **source, values="n", where={"x": 2})) == {"all": 1}


def test_spss_user_missing_values_are_blank(path, reduce_data, get_totals):
    frame = pl.DataFrame({"arm": ["a", "a", "a", "x"], "n": [1, 99, -1, 4]})
    missing_ranges = {"n": [{"lo": -9, "hi": -1}, 99], "arm": ["x"]}
    labels = {"n": {99: "Refused"}, "arm": {"a": "Active"}}
    pyreadstat.write_sav(frame, path, missing_ranges=missing_ranges, variable_value_labels=labels)
    actual = reduce_data("poisson", file="data", values="n", by="arm", missing="skip")
    assert get_totals(actual) == {"Active": 1}


def test_stata_extended_missing_values_are_blank(path, reduce_data, get_totals):
    frame = pd.DataFrame({"n": pd.Series([1, "a", 2], dtype=object)})
    pyreadstat.write_dta(frame, path, missing_user_values={"n": ["a"]})
    actual = reduce_data("poisson", file="data", values="n", missing="skip")
    assert (get_totals(actual), actual.overall.rows_skipped.tolist()) == ({"all": 3}, [1])


def test_missing_extra_is_named(path, reduce_data, get_error_message, monkeypatch):
    pyreadstat.write_sav(pl.DataFrame(TABLE), path)
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    monkeypatch.delitem(sys.modules, "priorly.data.sources.readstat", raising=False)
    assert "pip install '.[readstat]'" in get_error_message(
        reduce_data, "poisson", file="data", values="n"
    )
