"""Uncalculated formulas, error values, merged labels and hidden sheets."""

import zipfile

import openpyxl
import pytest

TABLE = [["arm", "x"], ["a", 1], ["b", 2]]
ODS_NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "table", "text")
)


@pytest.fixture
def write_xlsx(tmp_path):
    """`replacements` edits the XML, to store what other writers than openpyxl do."""

    def write_workbook(merged=(), states=None, replacements=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = (states or {}).get(name, "visible")
            for row in rows:
                sheet.append(row)
            for cell_range in merged:
                sheet.merge_cells(cell_range)
        book.save(tmp_path / "d.xlsx")
        with zipfile.ZipFile(tmp_path / "d.xlsx") as archive:
            parts = {name: archive.read(name).decode() for name in archive.namelist()}
        with zipfile.ZipFile(tmp_path / "d.xlsx", "w") as archive:
            for name, xml in parts.items():
                xml = xml.replace("<v></v>", "<v/>").replace("<v />", "<v/>")
                for old, new in (replacements or {}).items():
                    xml = xml.replace(old, new)
                archive.writestr(name, xml)
        return {"file": "d.xlsx", "values": "x", "by": "arm"}

    return write_workbook


@pytest.fixture
def write_ods(tmp_path):
    def format_cell(cell):
        if str(cell).startswith("<"):
            return cell
        text = f"<text:p>{cell}</text:p>"
        return f'<table:table-cell office:value-type="string">{text}</table:table-cell>'

    def write_workbook(rows):
        xml = "".join(
            f"<table:table-row>{''.join(map(format_cell, row))}</table:table-row>" for row in rows
        )
        with zipfile.ZipFile(tmp_path / "d.ods", "w") as archive:
            archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            archive.writestr("META-INF/manifest.xml", "<manifest/>")
            table = f'<table:table table:name="S">{xml}</table:table>'
            archive.writestr("content.xml", f"<d {ODS_NAMESPACES}>{table}</d>")
        return {"file": "d.ods", "values": "x", "by": "arm"}

    return write_workbook


@pytest.mark.parametrize("missing", [0, "skip"])
@pytest.mark.parametrize(
    ("row", "cell"), [(["b", "=B2*2"], "B4"), (["=A2", 4], "A4"), (["=A2", "=B2"], "B4")]
)
def test_uncalculated_formula_is_an_error(
    write_xlsx, reduce_data, get_error_message, row, cell, missing
):
    settings = write_xlsx(Notes=[["Read me"]], S=[*TABLE, row])
    message = get_error_message(reduce_data, "poisson", **settings, missing=missing)
    assert "formula with no cached value" in message
    assert f"sheet S, row 4, cell {cell}" in message
    assert "recalculate" in message


@pytest.mark.parametrize("formula", ["<f>B2</f>", '<f t="shared" si="0"/>', "<f>B2</f><v/>"])
def test_uncalculated_formula_is_detected_without_flag(
    write_xlsx, reduce_data, get_error_message, formula
):
    replacements = {"<f>B2</f><v/>": formula, 'fullCalcOnLoad="1"': ""}
    settings = write_xlsx(replacements=replacements, S=[*TABLE, ["b", "=B2"]])
    assert "no cached value" in get_error_message(reduce_data, "poisson", **settings, missing=0)


def test_uncalculated_formula_is_ignored_where_unused(write_xlsx, reduce_data, get_totals):
    rows = [["arm", "x", "y"], ["a", 1, "=B2"], [None, None, "=B3"], ["c", "=B2", "=B4"]]
    actual = reduce_data("poisson", **write_xlsx(S=rows), where={"arm": {"not": "c"}})
    assert get_totals(actual) == {"a": 1}


def test_placeholder_zero_is_uncalculated(write_xlsx, reduce_data, get_error_message, get_totals):
    rows, zero = [*TABLE, ["b", "=B2*2"]], {"<v/>": "<v>0</v>"}
    assert "no cached value" in get_error_message(
        reduce_data, "poisson", **write_xlsx(replacements=zero, S=rows)
    )
    saved_by_excel = write_xlsx(replacements=zero | {'fullCalcOnLoad="1"': ""}, S=rows)
    assert get_totals(reduce_data("poisson", **saved_by_excel)) == {"a": 1, "b": 2}


def test_cached_values_are_read(write_xlsx, reduce_data, get_totals):
    cached = {
        "<f>B2*4</f><v/>": "<f>B2*4</f><v>4</v>",
        "<f>B2*0</f><v/>": "<f>B2*0</f><v>0</v>",
        "><f>T(1)</f>": ' t="str"><f>T(1)</f>',
    }
    rows = [*TABLE, ["b", "=B2*4"], ["b", "=B2*0"], ["b", "=T(1)"]]
    actual = reduce_data("poisson", **write_xlsx(replacements=cached, S=rows), missing="skip")
    assert get_totals(actual) == {"a": 1, "b": 6}
    assert actual.overall.rows_skipped.tolist() == [0, 1]


def test_merged_label_leaves_empty_rows_empty(write_xlsx, reduce_data):
    rows = [["arm", "x"], ["a", 1], [None, 2], [], ["b", 4]]
    actual = reduce_data("poisson", **write_xlsx(["A2:A4", "A5:A9"], S=rows), missing=0)
    assert actual.overall.statistics.rows.tolist() == [2, 1]


def test_merged_number_is_counted_once_after_another_scan(write_xlsx, reduce_all, get_totals):
    write_xlsx(["A2:A3"], S=[["dose", "x"], [5, 1], [None, 2]])
    model = {"likelihood": "poisson", "prior": "uniform"}
    analyses = {
        "by_dose": model | {"data": {"file": "d.xlsx", "values": "x", "by": "dose"}},
        "dose": model | {"data": {"file": "d.xlsx", "values": "dose", "missing": 0}},
    }
    assert list(map(get_totals, reduce_all({"analyses": analyses}))) == [{"5": 3}, {"all": 5}]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_hidden_sheet_is_read_only_by_name(
    write_xlsx, reduce_data, get_error_message, state, get_totals
):
    old_rows = [["arm", "x"], ["a", 9]]
    settings = write_xlsx(states={"Old": state}, New=TABLE, Old=old_rows)
    assert get_totals(reduce_data("poisson", **settings)) == {"a": 1, "b": 2}
    settings = write_xlsx(states={"Old": state}, New=[["arm", "count"], ["a", 1]], Old=old_rows)
    assert "`Old` is hidden" in get_error_message(reduce_data, "poisson", **settings)
    assert get_totals(reduce_data("poisson", **settings, sheet="Old")) == {"a": 9}


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ('<table:table-cell table:formula="of:=1+1"/>', "no cached value"),
        (
            '<table:table-cell table:formula="of:=1/0" office:value-type="float" office:value="0">'
            "<text:p>#DIV/0!</text:p></table:table-cell>",
            "#DIV/0!",
        ),
    ],
)
def test_ods_formula_without_a_value_is_an_error(
    write_ods, reduce_data, get_error_message, cell, expected
):
    message = get_error_message(
        reduce_data, "poisson", **write_ods([*TABLE, ["b", cell]]), missing=0
    )
    assert expected in message
    assert "cell B4" in message


def test_ods_merged_label_belongs_to_each_row(write_ods, reduce_data, get_totals):
    merged = (
        '<table:table-cell table:number-rows-spanned="2" office:value-type="string">'
        "<text:p>c</text:p></table:table-cell>"
    )
    settings = write_ods([*TABLE, [merged, 4], ["<table:covered-table-cell/>", 8]])
    assert get_totals(reduce_data("poisson", **settings, missing="skip"))["c"] == 12


@pytest.mark.parametrize(
    "settings",
    [
        {"values": "x", "by": "arm"},
        {"values": "x", "segments": "arm", "missing": "skip"},
        {"values": "x", "where": {"arm": "a"}, "missing": 0},
        {"values": "x", "where": {"arm": {"not": "a"}}},
        {"values": "arm", "success": "a", "missing": "skip"},
    ],
    ids=str,
)
def test_error_value_is_no_label(store_table, reduce_data, get_error_message, settings):
    source = store_table({"arm": ["a", "b", "#REF!"], "x": [1, 0, 1]})
    message = get_error_message(reduce_data, "bernoulli", **source, **settings)
    assert "`arm` is `#REF!`, a spreadsheet's error value" in message


def test_error_value_is_ignored_in_an_excluded_row(store_table, reduce_data, get_totals):
    source = store_table({"arm": ["a", "#1!", "#N/A"], "year": [1, 1, 2], "x": [1, 2, 4]})
    for where in ({"arm": {"not": "#N/A"}}, {"arm": ["a", "#1!"], "year": {"max": 1}}):
        actual = reduce_data("poisson", **source, values="x", by="arm", where=where)
        assert get_totals(actual) == {"a": 1, "#1!": 2}
