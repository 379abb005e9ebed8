"""Comments, footnotes and empty lines mean the same in short files, long files and sheets."""

import csv
import io
import random

import openpyxl
import pytest

from priorly.errors import SpecError

TABLE = "site,s,n\na,3,10\nb,5,20\n"
FIELDS = {"successes": "s", "trials": "n"}


@pytest.fixture(params=["csv", "padded csv", "sheet"])
def read_saved(request, reduce_text, tmp_path, reduce_data):
    """Reduce CSV text as it is, or as a spreadsheet saves it again."""

    def reduce_content(content, likelihood, **settings):
        if request.param == "csv":
            return reduce_text(content, likelihood, **settings)
        rows = list(csv.reader(io.StringIO(content)))
        if request.param == "sheet":
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append([int(cell) if cell.isdigit() else cell or None for cell in row])
            book.save(tmp_path / "d.xlsx")
            return reduce_data(likelihood, file="d.xlsx", **settings)
        buffer, width = io.StringIO(), len(rows[0])
        csv.writer(buffer).writerows(row + [""] * (width - len(row)) for row in rows)
        return reduce_text(buffer.getvalue() if width > 1 else content, likelihood, **settings)

    return reduce_content


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (TABLE.replace("b,", "# recounted in May\nb,"), "`# recounted in May`"),
        (TABLE.replace("a,", "#recounted in May\na,"), "`#recounted in May`"),
        (TABLE + "Source: survey\n(provisional)\n", "`Source: survey`, `(provisional)`"),
        (
            TABLE + "\nFigures are rounded\nSee page 4 too\n\n\n",
            "`Figures are rounded`, `See page 4 too`",
        ),
        (TABLE + '\n"Note: one, two\nand `three`, four"\n', "`Note: one, two and 'three', four`"),
    ],
)
def test_notes_are_skipped_and_reported(read_saved, content, expected):
    actual = read_saved(content, "binomial", **FIELDS)
    assert (actual.overall.statistics.successes, actual.overall.statistics.trials) == (8, 30)
    assert actual.source["rows"] == 2
    assert actual.notes == (f"Lines skipped as notes: {expected}.",)


@pytest.mark.parametrize(
    "tail",
    [
        "#1,\n#ff0000,\n",
        "# 1,\n# of visits,0\n",
        "\nuser7,\n\n12,\n",
        "Type: A,\nc,0\n",
        "\nNew York,\nc,0\n",
    ],
)
def test_data_rows_that_resemble_notes_are_kept(read_saved, tail):
    actual = read_saved("g,x\na,1\n" + tail, "bernoulli", values="x", missing=0)
    assert (actual.overall.statistics.trials, actual.notes) == (3, ())


@pytest.mark.parametrize(
    ("tail", "line"),
    [("c\n", 4), ("\nc,2\n", 5), ("\n17\n", 5), ("\nSource: x\nc,1,2\n", 5), ("Source: x\nc\n", 4)],
)
def test_other_short_rows_are_errors(reduce_text, get_error_message, tail, line):
    assert f"d.csv:{line}: this row has" in get_error_message(
        reduce_text, TABLE + tail, "binomial", **FIELDS
    )


def test_notes_are_truncated(reduce_text):
    (note,) = reduce_text(TABLE + f"# {'x' * 5000}, y\n" * 25, "binomial", **FIELDS).notes
    assert note.endswith("and 15 more.")
    assert len(note) < 2200


def test_errors_below_a_comment_are_located(reduce_text, get_error_message):
    assert "d.csv:5:3" in get_error_message(
        reduce_text, TABLE + "# x\nc,?,9\n\nSource: y\n", "binomial", **FIELDS
    )


def test_total_above_footer_is_rejected(read_saved, get_error_message):
    content = TABLE + "Total,8,30\n" + "Note: rounded\n" * 5
    assert "Total" in get_error_message(read_saved, content, "binomial", **FIELDS)


@pytest.mark.parametrize(
    "content",
    [
        'x\n5\n""\n""\n8\n',
        "x\n5\n\n\n8\n\n\n",
        "x\n\n5\n \n8",
        "x\n5\n# checked twice\n\n\n8\n\nSource: survey\n",
    ],
)
def test_single_column_blanks_are_rows(read_saved, get_error_message, content):
    actual = read_saved(content, "poisson", values="x", missing=0).overall
    assert (actual.statistics.total, actual.statistics.rows) == (13, 4)
    assert read_saved(content, "poisson", values="x", missing="skip").overall.rows_skipped == 2
    assert "is blank" in get_error_message(read_saved, content, "poisson", values="x")


@pytest.mark.parametrize(
    ("content", "row_count"),
    [('x\n5\n8\n""\n""\n\n', 4), ("x\r\r\n5\r\r\n8\r\r\n", 2), ("x\r5\r\r8\r\r", 3)],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_single_column_line_ends_add_no_rows(reduce_text, content, row_count, encoding):
    actual = reduce_text(content.encode(encoding), "poisson", values="x", missing=0)
    assert actual.overall.statistics.rows == row_count


def test_single_column_of_labels_has_no_notes(read_saved):
    actual = read_saved(
        "x\nred\n# other\nType: A\n(none)\n", "bernoulli", values="x", success="red"
    )
    assert (actual.overall.statistics.trials, actual.notes) == (4, ())


@pytest.mark.parametrize("header", ["g,x", "x"])
def test_notes_agree_between_short_and_long_files(
    tmp_path, reduce_data, force_chunked, monkeypatch, header
):
    generator = random.Random(header)
    lines = ["", " ", '""', "# a b", "Note: c", "(d)", '"Note: e,\nf"', 'Note: 5" g', "3", "4"]
    if header == "g,x":
        lines[-2:] = [
            ",",
            "a,3",
            "b,4",
            "#1,5",
            "# h,",
            '"# i,j",',
            "c,",
            "Some text,",
            "Some text",
        ]

    def get_outcome(content):
        (tmp_path / "d.csv").write_bytes(content.encode())
        try:
            actual = reduce_data("poisson", file="d.csv", values="x", missing=0)
        except SpecError:
            return None
        return actual.overall.statistics.total.tolist(), actual.source["rows"], actual.notes

    read_count = 0
    for _ in range(30):
        line_end = generator.choice(["\n", "\r\n", "\r"])
        content = line_end.join([header, header.replace("x", "1"), *generator.choices(lines, k=5)])
        expected = get_outcome(content)
        force_chunked(generator.choice([None, 1, 12]))
        assert get_outcome(content) == expected, content
        monkeypatch.undo()
        read_count += expected is not None
    assert read_count > 5
