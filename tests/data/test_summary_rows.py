"""Rows of totals and of descriptive statistics are never counted as data."""

import gzip
import statistics

import pytest

COUNTS = {"successes": "s", "trials": "n"}
SITES = "site,s,n\na,3,10\nb,5,20\nc,2,30\n"
VALUES = [10.5, 12.25, 17.0, 9.75]
MEASUREMENTS = "id,x\n" + "".join(f"{i},{value}\n" for i, value in enumerate(VALUES))


@pytest.mark.parametrize("label", ["Total", "Grand total:", "TOTAL (n=3)", "a Total", "Gesamt"])
def test_total_is_an_error_whatever_its_numbers(store_table, reduce_data, get_error_message, label):
    source = store_table({"site": ["a", label, "b"], "s": [3, 7, 5], "n": [10, 77, 20]})
    assert "total of the others" in get_error_message(reduce_data, "binomial", **source, **COUNTS)


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        ("Total,10,60\n", {"where": {"s": {"min": 3}}}),
        ("Total visitors,10,60\n", {"where": {"s": {"min": 3}}}),
        ("All sites,10,60\n", {}),
        ("All,10,60\n", {"where": {"s": {"min": 3}}}),
        ("d,,20\nTotal,14,80\n", {"missing": "skip"}),
        ("d,,20\nAll,14,80\n", {"missing": "skip"}),
        ("d,,20\n,14,80\n", {"missing": "skip"}),
        (",10,60\n", {}),
        (",10,60\n", {"where": {"s": {"min": 3}}}),
    ],
)
def test_total_is_an_error_beside_dropped_rows(reduce_text, get_error_message, rows, settings):
    message = get_error_message(reduce_text, SITES + rows, "binomial", **COUNTS, **settings)
    assert f"d.csv:{4 + rows.count('\n')}:" in message and "summary_rows: false" in message


@pytest.mark.on_spark
def test_unlabelled_total_is_an_error_in_every_source(store_table, reduce_data, get_error_message):
    source = store_table({"site": ["a", "b", "c", None], "s": [3, 5, 2, 10], "n": [10, 20, 30, 60]})
    assert "has no label" in get_error_message(reduce_data, "binomial", **source, **COUNTS)


def test_table_without_labels_needs_more_than_a_coincidence(reduce_text, get_error_message):
    assert reduce_text("x\n1\n2\n3\n", "poisson", values="x").overall.statistics.total == 6
    assert "has no label" in get_error_message(
        reduce_text, "x\n4\n2\n3\n8\n6\n23\n", "poisson", values="x"
    )


@pytest.mark.parametrize(
    ("label", "value"),
    [
        ("Mean", statistics.mean(VALUES)),
        ("Average", round(statistics.mean(VALUES), 1)),
        ("Average age", statistics.mean(VALUES)),
        ("Sample mean", statistics.mean(VALUES)),
        ("Median", statistics.median(VALUES)),
        ("SD", round(statistics.stdev(VALUES), 2)),
        ("Std. Dev.", statistics.pstdev(VALUES)),
        ("S.E.M.", round(statistics.stdev(VALUES) / 2, 3)),
        ("Max", max(VALUES)),
        ("N", len(VALUES)),
        ("All", statistics.mean(VALUES)),
    ],
)
def test_descriptive_statistic_is_an_error(reduce_text, get_error_message, label, value):
    message = get_error_message(
        reduce_text, f"{MEASUREMENTS}{label},{value}\n", "exponential", values="x"
    )
    assert f"d.csv:6:1: the row labelled `{label}`" in message


def test_suggested_filter_excludes_every_summary_row(store_table, reduce_data, get_error_message):
    source = store_table({"id": ["1", "2", "3", "Mean", "SD"], "x": [10, 12, 14, 12, 2]})
    message = get_error_message(reduce_data, "poisson", **source, values="x")
    assert "`where: {id: {not: [Mean, SD]}}`" in message
    assert "`SD`" in get_error_message(
        reduce_data, "poisson", **source, values="x", where={"id": {"not": "Mean"}}
    )
    actual = reduce_data("poisson", **source, values="x", where={"id": {"not": ["Mean", "SD"]}})
    assert actual.overall.statistics.total == 36


@pytest.mark.parametrize("steps", [("Q4 25", "Q1 26"), ("1", "2"), ("2025-12-31", "2026-01-01")])
def test_total_among_steps_is_reported_as_a_total(reduce_text, get_error_message, steps):
    content = "t,s,n\n{},3,10\n{},5,20\nTotal,8,30\n".format(*steps)
    message = get_error_message(reduce_text, content, "binomial", **COUNTS, over="t")
    assert "`where: {t: {not: Total}}`" in message and "order" not in message


def test_pooled_estimate_is_an_error(reduce_text, get_error_message):
    content = "study,y,se\nA,0.3,0.2\nB,0.1,0.25\nC,0.5,0.3\nOverall,0.28,0.14\n"
    assert "`Overall`" in get_error_message(
        reduce_text, content, "normal_estimate", estimate="y", se="se"
    )


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("SD,4,25", 14),
        ("Average,9,11", 19),
        ("All,4,25", 14),
        ("d,10,60", 20),
        (",4,25", 14),
        ("Total knee replacement,4,25", 14),
    ],
)
def test_last_row_whose_numbers_do_not_fit_is_data(reduce_text, row, expected):
    assert (
        reduce_text(f"{SITES}{row}\n", "binomial", **COUNTS).overall.statistics.successes
        == expected
    )


def test_frequent_category_named_total_is_data(reduce_text):
    content = "procedure,y\n" + "total,1\npartial,0\ntotal,0\npartial,1\n" * 10
    assert reduce_text(content, values="y").overall.statistics.successes == 20


def test_total_row_may_be_selected_or_declared_data(reduce_text):
    content = SITES + "Total,10,60\n"
    selected = reduce_text(content, "binomial", **COUNTS, where={"site": "Total"})
    assert selected.overall.statistics.successes == 10
    assert (
        reduce_text(content, "binomial", **COUNTS, summary_rows=False).overall.statistics.successes
        == 20
    )


@pytest.mark.parametrize("last_row", ["Total,7", "Mean,4.5", ",1350000"])
def test_long_compressed_file_has_its_last_row_checked(
    tmp_path, reduce_data, get_error_message, last_row
):
    rows = "".join(f"row {i},{i % 10}.0\n" for i in range(300_000))
    (tmp_path / "d.csv.gz").write_bytes(gzip.compress(f"id,x\n{rows}{last_row}\n".encode(), 1))
    likelihood = {"family": "normal", "sd": 1}
    assert "d.csv.gz:300002:" in get_error_message(
        reduce_data, likelihood, file="d.csv.gz", values="x"
    )
