"""JSON arrays, and JSON numbers beside text."""

import bz2
import gzip
import json

import pytest

from priorly.data.sources import json_lines, json_records

ROWS = [{"arm": "a", "n": 1}, {"arm": 'b"],{é', "n": 2}, {"n": 4, "arm": "a", "tags": [1, True]}]
LAYOUTS = {
    "lines": lambda rows: "\n".join(map(json.dumps, rows)),
    "array": json.dumps,
    "indented array": lambda rows: json.dumps(rows, indent=2),
}


@pytest.fixture(params=[1, 1_000_000], ids=["by character", "whole"])
def read_json(request, tmp_path, reduce_data, monkeypatch):
    """The file has no suffix. Only its first object is parsed before DuckDB scans it."""
    monkeypatch.setattr(json_records, "_CHUNK_SIZE", request.param)
    monkeypatch.setattr(json_lines, "_SCHEMA_SAMPLE_SIZE", 1)

    def reduce_content(content, likelihood="poisson", **settings):
        (tmp_path / "d").write_bytes(content.encode() if isinstance(content, str) else content)
        return reduce_data(likelihood, file="d", values="n", **settings)

    return reduce_content


@pytest.mark.parametrize("layout", ["array", "indented array"])
@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"\n {text}\n\n".encode("utf-8-sig"),
        lambda text: gzip.compress(text.encode()),
        lambda text: bz2.compress(text.encode()),
    ],
)
def test_array_is_read(read_json, layout, encode, get_totals):
    actual = read_json(encode(LAYOUTS[layout](ROWS)), by="arm")
    assert get_totals(actual) == {"a": 5, 'b"],{é': 2}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[{"n": 1},\n {"n": 2},', "d:2:11: invalid JSON array: expecting an object at the end"),
        ('[{"n": 1}, {"n": 2}', "d:1:20: invalid JSON array: expecting `,` or `]` at the end"),
        ('[{"n": 1},\n\n 7]', "d:3:2: invalid JSON array: expecting an object at `7"),
        ('[{"n": 1},\n {"n" 2}]', "d:2:7: invalid JSON array: expecting ':' delimiter"),
        ('[{"n": 1}]\n[{"n": 2}]', "d:2:1: invalid JSON array: there is more text"),
    ],
)
def test_array_syntax_error_is_located(read_json, get_error_message, text, expected):
    assert get_error_message(read_json, text).startswith(expected)


@pytest.mark.parametrize(("layout", "line_number"), [("array", 1), ("indented array", 8)])
def test_array_bad_value_is_located(read_json, get_error_message, layout, line_number):
    message = get_error_message(read_json, LAYOUTS[layout]([ROWS[0], {"arm": "b", "n": "two"}]))
    assert message.startswith(f"d:{line_number}: `n` must be a whole number")
    assert "object 2: {" in message


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("settings", [{}, {"decimal": ","}, {"by": "n"}], ids=str)
def test_number_ignores_the_decimal_mark(read_json, layout, settings):
    text = LAYOUTS[layout]([{"n": n} for n in (1.125, "1,5", 0.25, 0.5, "1.125,5")])
    statistics = read_json(text, "normal", **settings).overall.statistics
    assert statistics.mean @ statistics.rows == pytest.approx(1128.875)


def test_number_is_no_evidence_of_the_decimal_mark(read_json, get_error_message):
    text = LAYOUTS["lines"]([{"n": 0.5}, {"n": "1,500"}])
    assert "could be 1500 or 1.5" in get_error_message(read_json, text, "normal")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("first", [2**53, 2**64 - 2, 10**30])
def test_long_ids_stay_distinct(read_json, layout, first, get_totals):
    text = LAYOUTS[layout]([{"id": first, "n": 1}, {"id": first + 1, "n": 2}])
    assert get_totals(read_json(text, by="id")) == {str(first): 1, str(first + 1): 2}
    assert get_totals(read_json(text, where={"id": first + 1})) == {"all": 2}
