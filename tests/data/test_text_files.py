"""Each variant of a text file gives the clean file's result, or an error with its position."""

import gzip
import hashlib
import json
import unicodedata

import polars as pl
import pytest

from priorly.data.sources import duckdb

CLEAN = "arm,x,note\nZürich,1250.5,a\n007,2,b\nNA,0.25,c\nZürich,3,d\n7,4,e\n"
TIMES = {"7": 4, "007": 2, "NA": 0.25, "Zürich": 1253.5}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

FILE_VARIANTS = {
    "clean": CLEAN,
    "no last line end": CLEAN.rstrip(),
    "Windows": ("\ufeff" + CLEAN).replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).replace("c\n", "c\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "cp1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "accents apart": CLEAN.replace("ü", unicodedata.normalize("NFD", "ü"), 1),
    "gzip": gzip.compress(GERMAN.encode("cp1252")),
    "bars": CLEAN.replace(",", "|"),
    "German": GERMAN,
    "German thousands": GERMAN.replace("1250", "1.250"),
    "French thousands": GERMAN.replace("1250,5", "1\u202f250,50 €"),
    "Swiss thousands": CLEAN.replace(",", ";").replace("1250", "1'250"),
    "English thousands": CLEAN.replace("1250.5", '"$1,250.50"'),
    "sep line": "sep=;\n" + GERMAN,
    "title rows": 'Sales, "Q3,,\nx\n\n,,\n' + CLEAN,
    "title that names a column": "arm\n" + CLEAN,
    "header in another case": CLEAN.replace("arm,x", " ARM , X "),
    "empty rows": CLEAN.replace("b\n", "b\n\n,,\n , ,\n") + ",,\n\n",
    "separator at each line's end": CLEAN.replace("\n", ",\n"),
    "separator at each row's end": CLEAN.replace("\n", ",\n").replace("note,", "note"),
    "spaces after separators": CLEAN.replace(",", ", ").replace(" d", ' "d, e"'),
    "line ends in quotes": CLEAN.replace(",b", ',"b\n9,9,""9""\r\n"'),
    "a quote inside a cell": CLEAN.replace(",b", ',5" disk'),
    "an unused name twice": CLEAN.replace("\n", ",z\n").replace("note,z", "note,note"),
    "a long last cell": CLEAN.rstrip() + "e" * 2_500_000,
    "end-of-file mark": CLEAN + "\x1a",
}


def get_by_group(table, name):
    return dict(zip(table.groups, table.statistics.columns[name].tolist(), strict=True))


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_file_variants_give_same_result(reduce_text, tmp_path, variant):
    actual = reduce_text(FILE_VARIANTS[variant], "exponential", values="x", by="arm")
    assert get_by_group(actual.overall, "time") == TIMES
    assert actual.source["rows"] == 5
    assert actual.source["sha256"] == hashlib.sha256((tmp_path / "d.csv").read_bytes()).hexdigest()


INVALID_FILES = {
    "a word": (CLEAN.replace(",2,", ",two,"), "d.csv:3:5: `x` must be", "`two`"),
    "a percentage": (CLEAN.replace(",2,", ",2%,"), "d.csv:3:5:", "percent sign"),
    "a failed formula": (CLEAN.replace(",2,", ",#DIV/0!,"), "d.csv:3:5:", "#DIV/0!"),
    "infinity": (CLEAN.replace(",2,", ",inf,"), "d.csv:3:5:", "`inf`"),
    "a blank": (CLEAN.replace(",2,", ",#N/A,"), "d.csv:3:5:", "missing: skip"),
    "after quoted lines": ('T\n\narm,note,x\na,"1\n\n2",3\n\nb,"\n",-4\n', "d.csv:9:3:", "`-4`"),
    "a short row": (CLEAN.replace("2,b", "2"), "d.csv:3:", "has 2 cells"),
    "a long row": (CLEAN.replace("2,b", "2,5,b"), "d.csv:3:", "has 4 cells"),
    "an unmarked footer": (CLEAN + "From the shop\n", "d.csv:7:", "if it is a note"),
    "an open quote": (CLEAN.replace(",b", ',"b'), "d.csv:3:", "quotes"),
    "a second header": (CLEAN + CLEAN, "d.csv:7:", "arm,x,note"),
    "a used name twice": (CLEAN.replace("note", "X ").replace("x", "X"), "2 columns", "`x`"),
    "two decimal marks": (GERMAN.replace(";2;", ";2.5;"), "d.csv:3:5:", "`2.5`"),
    "an unclear mark": ("arm;x\na;1.250\nb;3\n", "d.csv:2:3:", "1.25 or 1250"),
    "a total": (CLEAN + "Total,1259.75,\n", "d.csv:7:1:", "total of the others"),
    "a total elsewhere": (CLEAN + "NA,1259.75,Gesamtergebnis\n", "d.csv:7:12:", "total of"),
    "a total with no number": (CLEAN + "Total,,\n", "d.csv:7:7:", "if it is a total"),
    "a header alone": ("arm,x\n,\n", "has no rows", "d.csv"),
    "cut short": (gzip.compress(CLEAN.encode())[:-9], "damaged or cut short", "d.csv"),
    "no text": (bytes(range(256)), "d.csv", "UTF-8|Save it as CSV"),
}


@pytest.mark.parametrize("case", INVALID_FILES)
def test_invalid_file_error_has_position(reduce_text, get_error_message, case):
    content, position, cause = INVALID_FILES[case]
    message = get_error_message(reduce_text, content, "exponential", values="x", by="arm")
    assert position in message
    assert any(fragment in message for fragment in cause.split("|"))


def test_decimal_and_encoding_options_are_applied(reduce_text):
    content = "g;x\nМосква;1.250\n".encode("cp1251")
    for decimal, time in ((",", 1250), (".", 1.25)):
        actual = reduce_text(
            content, "exponential", values="x", by="g", decimal=decimal, encoding="cp1251"
        )
        assert get_by_group(actual.overall, "time") == {"Москва": time}


def test_valid_utf8_is_never_read_as_another_encoding(reduce_text):
    actual = reduce_text("g,x\n\x1b[1mÖ\x1b[0m,1\n−,0\n", values="x", by="g")
    assert set(actual.overall.groups) == {"\x1b[1mÖ\x1b[0m", "−"}


def test_decimal_mark_is_inferred_once_for_all_analyses(tmp_path, reduce_all, reduce_text):
    reduce_text("n;price;y\n1.200;2,5;1\n", values="y")
    analyses = {name: {"data": {"values": name}} for name in ("n", "price")}
    document = {"likelihood": "exponential", "prior": "uniform", "data": {"file": "d.csv"}}
    actual = reduce_all(document | {"analyses": analyses})
    assert [reduction.overall.statistics.time[0] for reduction in actual] == [1200, 2.5]


@pytest.mark.parametrize(
    "steps",
    [
        ["9", "10", "100"],
        ["-1,5", "0,25", "2"],
        ["week 9", "week 10", "week 11"],
        ["31/12/2023", "1/2/2024", "2/2/2024"],
        ["12/31/23", "1/2/24", "2/1/24"],
        ["2.12.2023", "1.2.2024", "1.3.2024"],
        ["Dec 2023", "Feb 2024", "April 2024"],
        ["30-Dec-2023", "Jan 2nd, 2024", "2024-01-03 10:00"],
        ["Q4 2023", "Q1 2024", "Q2 2024"],
    ],
)
def test_steps_are_sorted_chronologically(reduce_text, steps):
    rows = "".join(f'"{steps[i]}",{10**i}\n' for i in (1, 2, 0))
    history = reduce_text("t,x\n" + rows, "poisson", values="x", over="t").history
    assert [table.statistics.total[0] for table in history.values()] == [1, 11, 111]


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        (["01/02/2024", "02/01/2024"], "day or the month first"),
        (["2024-01-02", "45300"], "not a date"),
        (["janv. 2024", "févr. 2024"], "not clear whether"),
        (["30 Dec", "2 Jan"], "year is not clear"),
    ],
)
def test_ambiguous_steps_are_rejected(reduce_text, get_error_message, steps, cause):
    content = "t,x\n" + "".join(f"{step},1\n" for step in steps)
    assert cause in get_error_message(reduce_text, content, values="x", over="t")


def test_spec_errors_suggest_specific_fix(reduce_text, get_error_message):
    content = "arm,week,x\na,1,0\nb,2,1\n"
    assert "`{above: 0}`" in get_error_message(reduce_text, content, values="x", success=">0")
    assert "`{max: 1}`" in get_error_message(
        reduce_text, content, values="x", where={"week": "<= 1"}
    )
    assert "`[arm, week]`" in get_error_message(reduce_text, content, values="x", by="arm, week")
    assert "`week`, `x`" in get_error_message(
        reduce_text, content, "binomial", successes="3", trials="10"
    )


@pytest.mark.parametrize(
    ("last_row", "expected"),
    [
        (b"b,0.4\n", "d.csv:600002:3: `x` must be a whole number"),
        (b"b\n", "d.csv:600002: this row has 1 cell"),
        (b"b,1,\n", 1),
        (b"b,1\r\n", 1),
        (b",\nb,1\n", 1),
        (b'b, "1"\n', 1),
        ("é,7\n".encode(), 7),
        (b'b,"1,000"\n', "d.csv:600002:3:"),
        (b"Total,600000\n", "d.csv:600002:1: the row labelled `Total`"),
    ],
)
def test_large_file_last_row_is_validated(
    tmp_path, reduce_data, get_error_message, last_row, expected
):
    (tmp_path / "d.csv").write_bytes(b"g,x\n" + b"a,1\n" * 600_000 + last_row)
    settings = {"file": "d.csv", "values": "x", "by": "g"}
    if isinstance(expected, str):
        assert expected in get_error_message(reduce_data, "poisson", **settings)
    else:
        assert reduce_data("poisson", **settings).overall.statistics.total.tolist() == [
            600_000,
            expected,
        ]


def test_json_lines_are_read_and_errors_located(reduce_text, get_error_message):
    lines = '\ufeff{"g": "007", "x": true}\r\n\n{"x": 0, "g": 7, "more": [1]}\n{"g": 7, "x": "1"}\n'
    actual = reduce_text(lines, file="d.jsonl", values="x", by="g")
    assert get_by_group(actual.overall, "trials") == {"7": 2, "007": 1}
    for last, position in (('{"g": 7}', ":5"), ('{"g": 7, "x": 2}', ":5:10"), ('{"g": 7,', ":5:")):
        assert f"d.jsonl{position}" in get_error_message(
            reduce_text, lines + last, file="d.jsonl", values="x", by="g"
        )


@pytest.mark.parametrize(("yes", "no"), [("WAHR", "FALSCH"), ("VRAI", "FAUX")])
def test_localized_excel_booleans_are_parsed(reduce_text, yes, no):
    text = f"x;kept\n{yes};{yes}\n{no};{yes}\n{yes};{yes}\n{yes};{no}\n"
    actual = reduce_text(text, values="x", where={"kept": True}).overall.statistics
    assert (actual.successes.tolist(), actual.trials.tolist()) == ([2], [3])


def test_filter_matching_no_rows_reports_label(reduce_text, get_error_message):
    assert "`ios` never occurs" in get_error_message(
        reduce_text, "x,g\n1,web\n", values="x", where={"g": "ios"}
    )


@pytest.mark.parametrize("file", ["d.jsonl", "d.parquet"])
def test_nested_fields_are_addressed_by_path(tmp_path, reduce_data, get_error_message, file):
    events = [
        {"user": {"plan": {"a/b": "free"}}, "it": {"paid": True, "n": 0}, "it.n": 5},
        {"user": {"plan": {"a/b": "pro"}}, "it": {"paid": False, "n": 0}, "it.n": 7},
        {"user": {"plan": {"a/b": "pro"}}, "it": None, "it.n": 1},
    ]
    (tmp_path / "d.jsonl").write_text("\n".join(map(json.dumps, events)))
    pl.DataFrame(events).write_parquet(tmp_path / "d.parquet")
    source = {"file": file, "by": "User.plan.a/b"}
    actual = reduce_data("bernoulli", values="it.paid", missing="skip", **source).overall
    assert get_by_group(actual, "successes") == {"free": 1, "pro": 0}
    assert actual.rows_skipped.tolist() == [0, 1]
    assert (
        get_by_group(reduce_data("poisson", values="it.n", **source).overall, "total")["pro"] == 8
    )
    assert "`it.paid` is blank" in get_error_message(
        reduce_data, "bernoulli", values="it.paid", **source
    )
    assert "mean `it.paid`" in get_error_message(
        reduce_data, "bernoulli", values="it.payd", **source
    )


def test_duckdb_scan_retries_without_memory_limit(tmp_path, reduce_data, monkeypatch):
    monkeypatch.setattr(duckdb, "_MEMORY_LIMIT", "1MB")  # Less than one of the file's buffers.
    (tmp_path / "d.jsonl").write_text('{"g": "a", "x": 1}\n{"g": "b", "x": 0}\n')
    actual = reduce_data("bernoulli", file="d.jsonl", values="x", by="g")
    assert get_by_group(actual.overall, "successes") == {"a": 1, "b": 0}
