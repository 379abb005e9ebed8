"""`header: false` names the columns 1, 2, …, and keeps the first row."""

import openpyxl
import pytest


def get_times(reduction):
    return dict(zip(reduction.overall.groups, reduction.overall.statistics.time, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        "a,1.5\nb,2\na,4\n",
        "\ufeffa,1.5\r\nb,2\r\na,4",
        "a;1,5\nb;2,0\na;4,0\n",
        "sep=;\na;1,5\nb;2\na;4\n",
        "a\t1,5\nb\t2\na\t4\n".encode("utf-16"),
        "a  1.5\nb  2\na  4\n",
        "\n\n# exported today\na,1.5,\nb,2,\na,4,\n\nSource: x\n",
    ],
)
def test_headerless_csv_keeps_every_row(reduce_text, content):
    actual = reduce_text(content, "exponential", header=False, values=2, by=1)
    assert get_times(actual) == {"a": 5.5, "b": 2}


@pytest.mark.parametrize(
    ("content", "settings", "expected"),
    [
        ("28\n26\n", {}, 54),
        ("1,2\n1,2\n3,4\n", {"where": {"2": 2}}, 2),
        ("1,5\n2,25\n", {"decimal": ","}, 3.75),
        ("1 250\n2 000\n", {}, 3250),
        ('""\n5\n\n7\n', {"missing": "skip"}, 12),
    ],
)
def test_headerless_csv_reads_its_first_column(reduce_text, content, settings, expected):
    actual = reduce_text(content, "exponential", header=False, values=1, **settings)
    assert get_times(actual) == {"all": expected}


def test_headerless_csv_locates_errors(reduce_text, get_error_message):
    assert "d.csv:1:3" in get_error_message(reduce_text, "a,x\nb,1\n", header=False, values=2)
    assert "d.csv:1: this row has 1 cell" in get_error_message(
        reduce_text, "T\na,1\nb,1\n", header=False, values=2
    )
    assert "from 1 to 2" in get_error_message(reduce_text, "a,1\nb,1\n", header=False, values="x")


def test_headerless_sheet_keeps_every_row(tmp_path, reduce_data):
    book = openpyxl.Workbook()
    for row in ([], ["a", 1.5], ["b", 2], ["a", 4]):
        book.active.append(row)
    book.create_sheet("empty")
    book.save(tmp_path / "d.xlsx")
    actual = reduce_data("exponential", file="d.xlsx", header=False, values=2, by=1)
    assert get_times(actual) == {"a": 5.5, "b": 2}


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "dict", "sqlite"])
def test_header_false_is_rejected_for_formats_with_column_names(
    store_table, reduce_data, get_error_message
):
    message = get_error_message(
        reduce_data, "poisson", header=False, values="1", **store_table({"1": [1, 2]})
    )
    assert "`header: false` is for CSV files and sheets" in message


def test_header_false_is_rejected_for_inline_data(reduce_data, get_error_message):
    assert "`header` needs a `file`" in get_error_message(
        reduce_data, "poisson", header=False, values=[1, 2]
    )


def test_analyses_with_different_header_settings_scan_separately(tmp_path, reduce_all):
    (tmp_path / "d.csv").write_text("1\n10\n100\n")
    analyses = {name: {"data": {"header": name == "with"}} for name in ("with", "without")}
    data = {"file": "d.csv", "values": 1}
    document = {"likelihood": "exponential", "prior": "uniform", "data": data, "analyses": analyses}
    assert list(map(get_times, reduce_all(document))) == [{"all": 110}, {"all": 111}]


@pytest.mark.parametrize("content", ["28\n26\n", "a,28\nb,26\n", "yes\nno\n"])
def test_missing_column_hint_offers_no_value_as_a_name(reduce_text, get_error_message, content):
    message = get_error_message(reduce_text, content, values="x")
    assert "header: false" in message
    assert "Choose from" not in message


def test_column_number_is_not_taken_for_a_header_cell(reduce_text, get_error_message):
    assert "header: false" in get_error_message(reduce_text, "0\n0\n1\n0\n1\n", values=1)
    assert (
        reduce_text("0,1\n1,1\n", values=1).overall.statistics.successes == 1
    )  # As pandas names them.
