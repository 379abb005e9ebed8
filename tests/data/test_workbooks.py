"""Workbook features: sheets, merged cells, formula errors and typed dates."""

import zipfile
from datetime import date, datetime

import openpyxl
import pytest

TABLE = [["arm", "x"], ["a", 1], ["b", 2]]


@pytest.fixture
def save_workbook(tmp_path):
    def write_sheets(merged=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
            for cells in merged:
                sheet.merge_cells(cells)
        book.save(tmp_path / "d.xlsx")
        return {"file": "d.xlsx", "values": "x", "by": "arm"}

    return write_sheets


def test_sheet_is_selected_by_columns(save_workbook, reduce_data, get_totals):
    indented = [[None, "Report"], [], *([None, *row] for row in TABLE)]
    actual = reduce_data("poisson", **save_workbook(Notes=[["Read me"]], Empty=[], Q3=indented))
    assert get_totals(actual) == {"a": 1, "b": 2}


def test_ambiguous_sheet_requires_name(save_workbook, reduce_data, get_error_message, get_totals):
    book = save_workbook(Q3=TABLE, Q4=[*TABLE, ["b", 5]])
    assert "`sheet: Q3`" in get_error_message(reduce_data, "poisson", **book)
    assert get_totals(reduce_data("poisson", **book, sheet="q4")) == {"a": 1, "b": 7}
    assert "no sheet `Summary`" in get_error_message(
        reduce_data, "poisson", **book, sheet="Summary"
    )


def test_merged_cells_repeat_labels_but_not_numbers(
    save_workbook, reduce_data, get_error_message, get_totals
):
    rows = [
        ["arm", "x"],
        ["a", 1],
        [None, 2],
        [2024, 4],
        [None, 8],
        [date(2024, 1, 2), 16],
        [None, 32],
    ]
    book = save_workbook(["A2:A3", "A4:A5", "A6:A7"], S=rows)
    assert get_totals(reduce_data("poisson", **book)) == {
        "a": 3,
        "2024": 12,
        "2024-01-02": 48,
    }
    assert "cell B3" in get_error_message(
        reduce_data, "poisson", **save_workbook(["B2:B3"], S=TABLE)
    )


def test_formula_error_is_not_blank(save_workbook, reduce_data, get_error_message):
    message = get_error_message(
        reduce_data, "poisson", **save_workbook(S=[*TABLE, ["b", "#DIV/0!"]]), missing=0
    )
    assert "`#DIV/0!`" in message
    assert "sheet S, row 4, cell B4" in message
    absent = reduce_data("poisson", **save_workbook(S=[*TABLE, ["b", "#N/A"]]), missing="skip")
    assert absent.overall.rows_skipped.tolist() == [0, 1]


def test_true_and_one_are_different_labels(save_workbook, reduce_data, get_totals):
    actual = reduce_data("poisson", **save_workbook(S=[["arm", "x"], [True, 1], [1, 2], ["1", 4]]))
    assert get_totals(actual) == {"1": 6, "true": 1}


def test_typed_and_text_dates_are_merged(save_workbook, reduce_data, get_error_message):
    days = [date(2024, 3, 2), datetime(2024, 3, 1), "2024-03-02", "1 Mar 2024"]
    rows = [["arm", "x", "day"], *(["a", 2**i, day] for i, day in enumerate(days))]
    history = reduce_data("poisson", **save_workbook(S=rows), over="day").history
    assert {day: t.statistics.total[t.groups.index("a")] for day, t in history.items()} == {
        "2024-03-01": 10,
        "2024-03-02": 15,
    }
    book = save_workbook(S=[*rows, ["a", 1, 45353]])
    message = get_error_message(
        reduce_data, "poisson", **book, where={"day": {"min": "2024-03-02"}}
    )
    assert "format the column as dates" in message


def test_ods_workbook_is_read(tmp_path, reduce_data, get_totals):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, r))}</table:table-row>" for r in TABLE
    )
    with zipfile.ZipFile(tmp_path / "d.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest/>")
        file.writestr("content.xml", f'<d><table:table table:name="S">{rows}</table:table></d>')
    assert get_totals(reduce_data("poisson", file="d.ods", values="x", by="arm")) == {
        "a": 1,
        "b": 2,
    }


def test_truncated_workbook_is_an_error(tmp_path, save_workbook, reduce_data, get_error_message):
    settings, path = save_workbook(S=TABLE), tmp_path / "d.xlsx"
    path.write_bytes(path.read_bytes()[:1000])
    assert "cannot be read as a workbook" in get_error_message(reduce_data, "poisson", **settings)
