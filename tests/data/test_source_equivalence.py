"""The same rows give the same statistics and the same errors from every source."""

import math
from collections import Counter
from dataclasses import replace
from datetime import date, datetime, timedelta
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose

from priorly import data, model, spec
from priorly.family.registry import Registry
from priorly.family.statistics import CrossMoments

RNG = np.random.default_rng(20240311)
N = 120
VISITS = {
    "arm": RNG.choice(["007", "7", "NA", "Zürich", "o'neil"], N).tolist(),
    "country": RNG.choice(["de", "fr", "it"], N).tolist(),
    "day": [date(2024, 1, 28) + timedelta(int(d)) for d in RNG.integers(0, 6, N)],
    "age": RNG.integers(15, 30, N).tolist(),
    "bought": (RNG.random(N) < 0.4).tolist(),
    "revenue": (RNG.integers(0, 2, N) * RNG.integers(1, 9999, N) / 100).tolist(),
    "clicks": RNG.poisson(9, N).tolist(),
    "hours": (RNG.integers(1, 999, N) / 100).tolist(),
}
ROWS = [dict(zip(VISITS, row, strict=True)) for row in zip(*VISITS.values(), strict=True)]


def get_by_group(table, name):
    return dict(zip(table.groups, table.statistics.columns[name].tolist(), strict=True))


def sum_by_arm(rows, value, groups=None):
    groups = groups or {row["arm"] for row in ROWS}
    return {arm: math.fsum(value(row) for row in rows if row["arm"] == arm) for arm in groups}


def compute_exact_products(xs, ys):
    xs, ys = list(map(Fraction, xs)), list(map(Fraction, ys))
    return float(sum(x * y for x, y in zip(xs, ys, strict=True)) - sum(xs) * sum(ys) / len(xs))


@pytest.mark.on_spark
def test_reduction_applies_groups_filters_segments_and_steps(store_table, reduce_data):
    actual = reduce_data(
        "bernoulli",
        **store_table(VISITS),
        values="Bought",
        by="arm",
        where={
            "country": ["de", "fr"],
            "age": {"min": 17, "below": 28},
            "day": {"max": "2024-02-01"},
        },
        segments="country",
        over="day",
    )
    selected = [
        r
        for r in ROWS
        if r["country"] != "it" and 17 <= r["age"] < 28 and r["day"] <= date(2024, 2, 1)
    ]
    assert list(actual.overall.groups) == ["7", "007", "NA", "o'neil", "Zürich"]
    assert get_by_group(actual.overall, "successes") == sum_by_arm(selected, lambda r: r["bought"])
    assert get_by_group(actual.overall, "trials") == sum_by_arm(selected, lambda r: 1)
    assert list(actual.segments) == ["de", "fr"]
    french = [r for r in selected if r["country"] == "fr"]
    assert get_by_group(actual.segments["fr"], "successes") == sum_by_arm(
        french, lambda r: r["bought"]
    )
    assert list(actual.history) == [str(date(2024, 1, 28) + timedelta(d)) for d in range(5)]
    early = [r for r in selected if r["day"] <= date(2024, 1, 30)]
    assert get_by_group(actual.history["2024-01-30"], "trials") == sum_by_arm(early, lambda r: 1)
    assert actual.source["rows"] == N


@pytest.mark.on_spark
def test_log_sums_and_weighted_squares_match_reference(store_table, reduce_data):
    overall = reduce_data(
        "poisson", **store_table(VISITS), values="clicks", exposure="hours", by="arm"
    ).overall
    base = sum_by_arm(
        ROWS, lambda r: r["clicks"] * math.log(r["hours"]) - math.lgamma(r["clicks"] + 1)
    )
    total, hours = sum_by_arm(ROWS, lambda r: r["clicks"]), sum_by_arm(ROWS, lambda r: r["hours"])
    squares = sum_by_arm(
        ROWS,
        lambda r: r["hours"] * (r["clicks"] / r["hours"] - total[r["arm"]] / hours[r["arm"]]) ** 2,
    )
    assert get_by_group(overall, "total") == total
    assert get_by_group(overall, "exposure") == pytest.approx(hours, rel=1e-14)
    assert get_by_group(overall, "log_base") == pytest.approx(base, rel=1e-13)
    assert get_by_group(overall, "row_squares") == pytest.approx(squares, rel=1e-12)


@pytest.mark.on_spark
def test_sum_squares_is_accurate_at_any_scale(store_table, reduce_data):
    groups = {
        "far": [1e7 + step / 8 for step in (1, -1, 0, 3, 2, -2)],
        "huge": [1e120, 2e120, 4e120, 7e120],
        "same": [0.1] * 7,
        "tiny": [1e-120, 2e-120, 4e-120, 7e-120],
    }
    table = {"g": [g for g, xs in groups.items() for _ in xs], "x": sum(groups.values(), [])}  # noqa: RUF017
    statistics = reduce_data("normal", **store_table(table), values="x", by="g").overall.statistics
    assert_allclose(
        statistics.sum_squares, [compute_exact_products(x, x) for x in groups.values()], 1e-13
    )
    assert_allclose(statistics.mean, [math.fsum(x) / len(x) for x in groups.values()], 1e-15)
    assert statistics.sum_squares[2] == 0
    assert statistics.mean[2] == 0.1


def test_products_are_accurate_for_ill_conditioned_design(store_table, reduce_all):
    year = [2000.0 + i % 17 for i in range(60)]
    table = {"year": year, "square": [y * y for y in year], "y": VISITS["hours"][:60]}
    settings = store_table(table)
    frame = settings.pop("frame", None)
    source = {**settings, "values": "y", "predictors": ["year", "square"]}
    document = {"likelihood": "regression", "prior": "reference", "data": source}
    statistics = reduce_all(document, frame)[0].overall.statistics
    expected = [[compute_exact_products(a, b) for a in table.values()] for b in table.values()]
    assert statistics.labels == ("year", "square")
    assert_allclose(statistics.products[0], expected, 1e-13)


def test_categories_are_counted_by_two_group_columns(store_table, reduce_data):
    overall = reduce_data(
        "categorical", **store_table(VISITS), values="country", by=["bought", "day"]
    ).overall
    counts = Counter((f"{str(r['bought']).lower()}/{r['day']}", r["country"]) for r in ROWS)
    assert overall.statistics.labels == ("de", "fr", "it")
    actual = {
        (group.lower().replace("0/", "false/").replace("1/", "true/"), country): count
        for group, row in get_by_group(overall, "counts").items()
        for country, count in zip(overall.statistics.labels, row, strict=True)
        if count
    }
    assert actual == counts


def test_maximum_respects_boolean_filter(store_table, reduce_data):
    overall = reduce_data(
        "uniform", **store_table(VISITS), values="hours", where={"bought": True}
    ).overall
    assert get_by_group(overall, "max") == {"all": max(r["hours"] for r in ROWS if r["bought"])}


def test_analyses_share_scan_and_groups(store_table, reduce_all):
    settings = store_table({"arm": ["a", "a", "b", "c", "c"], "revenue": [0.0, 2.5, 0.0, 1.0, 4.0]})
    frame = settings.pop("frame", None)
    document = {
        "prior": "uniform",
        "data": {**settings, "values": "revenue", "by": "arm"},
        "analyses": {
            "conversion": {"likelihood": "bernoulli", "data": {"success": {"above": 0}}},
            "basket": {"likelihood": "exponential", "data": {"where": {"revenue": {"above": 0}}}},
        },
    }
    conversion, basket = reduce_all(document, frame)
    assert get_by_group(conversion.overall, "successes") == {"a": 1, "b": 0, "c": 2}
    assert get_by_group(basket.overall, "time") == {"a": 2.5, "b": 0, "c": 5}


@pytest.mark.on_spark
def test_missing_option_applies_to_blanks_but_not_empty_rows(
    store_table, reduce_data, get_error_message
):
    source = store_table({"g": ["a", "a", None, "b", "b", None], "x": [1, None, None, 3, 4, 9]})
    assert "missing: skip" in get_error_message(
        reduce_data, "poisson", **source, values="x", by="g"
    )
    skipped = reduce_data("poisson", **source, values="x", by="g", missing="skip")
    assert get_by_group(skipped.overall, "total") == {"a": 1, "b": 7}
    assert skipped.overall.rows_skipped.tolist() == [1, 0]
    assert skipped.notes == ("Rows skipped because `g` is blank: 1.",)
    zero = reduce_data("poisson", **source, values="x", missing=0)
    assert get_by_group(zero.overall, "rows") == {"all": 5}


@pytest.mark.on_spark
def test_text_numbers_and_dates_are_parsed(store_table, reduce_data):
    table = {
        "x": [" 1,5", "2.000,25 ", "NA", "−3", "7", "100"],
        "day": ["13/03/2024", "01/03/2024", "02/03/2024", "03/03/2024", "29/02/2024", "14/03/2024"],
        "at": ["2024-03-01T23:00Z", "2024-03-01", "2024-03-01 10:00", "2024-03-02T01:00+02:00"]
        + ["2024-03-02"] * 2,
    }
    source = store_table(table)
    for where in (
        {"day": {"min": "2024-03-01", "max": "2024-03-13"}},
        {"at": {"max": "2024-03-01"}},
    ):
        overall = reduce_data("normal", **source, values="x", missing="skip", where=where).overall
        assert overall.statistics.mean == pytest.approx([1998.75 / 3], rel=1e-14)
        assert overall.rows_skipped.tolist() == [1]


def test_date_bound_covers_entire_day(store_table, reduce_data):
    times = [datetime(2024, 3, 1), datetime(2024, 3, 1, 23, 59, 30), datetime(2024, 3, 2)]
    source = store_table({"at": times, "x": [1, 10, 100]})
    for bound, total in (("max", 11), ("above", 100), ("min", 111)):
        actual = reduce_data("poisson", **source, values="x", where={"at": {bound: "2024-03-01"}})
        assert actual.overall.statistics.total == total


@pytest.mark.parametrize("cell", [0.4, -1.0, math.inf])
def test_invalid_cell_is_reported(store_table, reduce_data, get_error_message, kind, cell):
    if kind == "xlsx" and cell == math.inf:
        pytest.skip("a workbook cannot hold it")
    source = store_table({"g": ["a", "b", "c"], "x": [1.0, cell, 2.0]})
    message = get_error_message(reduce_data, "poisson", **source, values="x", by="g")
    assert "`x` must be a whole number" in message
    assert f"`{cell:g}" in message.lower()


def test_rule_is_checked_only_on_selected_rows(store_table, reduce_data, get_error_message):
    source = store_table({"g": ["a", "b"], "won": [1, 9], "tried": [50, 5]})
    fields = {"successes": "won", "trials": "tried"}
    assert "`won` is 9, `tried` is 5" in get_error_message(
        reduce_data, "binomial", **source, **fields
    )
    assert (
        reduce_data("binomial", **source, **fields, where={"g": "a"}).overall.statistics.trials
        == 50
    )


def test_similar_labels_are_reported_or_merged(store_table, reduce_data, get_error_message):
    source = store_table({"g": ["Control", "control", "control ", "treated"], "x": [1, 2, 4, 8]})
    poisson = {**source, "values": "x"}
    assert "ignore_case" in get_error_message(reduce_data, "poisson", **poisson, by="g")
    assert "ignore_case" in get_error_message(
        reduce_data, "poisson", **poisson, where={"g": "control"}
    )
    assert "`treated`?" in get_error_message(
        reduce_data, "poisson", **poisson, where={"g": "traeted"}
    )
    merged = reduce_data("poisson", **poisson, by="g", ignore_case=True)
    assert get_by_group(merged.overall, "total") == {"control": 7, "treated": 8}
    separate = reduce_data("poisson", **poisson, by="g", ignore_case=False)
    assert get_by_group(separate.overall, "total") == {"Control": 1, "control": 6, "treated": 8}
    absent = reduce_data("poisson", **poisson, where={"g": ["treated", "x'); --"]})
    assert absent.notes == ("`x'); --` never occurs in `g`.",)


def test_total_row_is_rejected_as_group(store_table, reduce_data, get_error_message):
    summing = store_table({"g": ["a", "b", "Grand Total"], "x": [3, 4, 7]})
    assert "total of the others" in get_error_message(
        reduce_data, "poisson", **summing, values="x", by="g"
    )
    company = store_table({"g": ["BP", "Shell", "Total"], "x": [3, 4, 5]})
    assert (
        len(
            reduce_data("poisson", **company, values="x", by="g", summary_rows=False).overall.groups
        )
        == 3
    )


def test_long_ids_stay_distinct(store_table, reduce_data, kind):
    if kind == "xlsx":
        pytest.skip("a workbook holds only doubles")
    ids = [2**60 + 1, 2**60, 2**60 + 1]
    source = store_table({"id": ids, "x": [1, 2, 4]})
    overall = reduce_data("poisson", **source, values="x", by="id").overall
    assert get_by_group(overall, "total") == {str(2**60): 2, str(2**60 + 1): 5}
    assert (
        reduce_data(
            "poisson", **source, values="x", where={"id": str(2**60)}
        ).overall.statistics.total
        == 2
    )


def test_total_label_in_unused_column_is_rejected(store_table, reduce_data, get_error_message):
    labels = ["a", "a", "a Total", "b", "b Total", "Grand Total"]
    fields = {"successes": "won", "trials": "tried"}
    for rows in (5, 6):
        table = {"g": labels, "won": [1, 2, 3, 4, 4, 7], "tried": [5, 6, 11, 9, 9, 20]}
        source = store_table({name: cells[:rows] for name, cells in table.items()})
        assert "total of the others" in get_error_message(
            reduce_data, "binomial", **source, **fields
        )


def test_group_named_all_is_data_unless_every_sum_matches(store_table, reduce_data):
    source = store_table({"g": ["all", "new"], "won": [50, 30], "tried": [100, 100]})
    overall = reduce_data("binomial", **source, successes="won", trials="tried", by="g").overall
    assert get_by_group(overall, "successes") == {"all": 50, "new": 30}


@pytest.mark.on_spark
def test_deduplicated_rows_keep_their_multiplicity(store_table, reduce_data, get_error_message):
    """Few distinct rows trigger deduplication. Group b's large mean triggers a second pass."""
    rows = [("a", 1, 0.5)] * 7 + [("a", 4, 2.0)] * 3 + [("a", None, 2.0)] * 2
    rows += [("b", 10**7, 1.0)] * 5 + [("b", 10**7 + 2, 1.0)] * 5 + [(None, None, None)] * 2
    source = store_table(dict(zip("gxt", map(list, zip(*rows, strict=True)), strict=True)))
    overall = reduce_data(
        "poisson", **source, values="x", exposure="t", by="g", missing="skip"
    ).overall
    assert get_by_group(overall, "total") == {"a": 19, "b": 10**8 + 10}
    assert get_by_group(overall, "exposure") == {"a": 9.5, "b": 10}
    assert get_by_group(overall, "row_squares") == pytest.approx({"a": 0, "b": 10}, abs=1e-13)
    assert overall.rows_skipped.tolist() == [2, 0]
    assert "7 more rows" in get_error_message(
        reduce_data, "bernoulli", **source, values="t", where={"g": "a"}
    )


@pytest.mark.parametrize("cell", ["+-5", "0x10", "1e", "1 0", "--1", "1.2.3"])
def test_malformed_number_is_rejected(store_table, reduce_data, get_error_message, cell):
    assert f"`{cell}`" in get_error_message(
        reduce_data, "normal", **store_table({"x": ["1", cell]}), values="x"
    )


def test_products_are_accurate_for_large_means(store_table, reduce_all):
    table = {
        "g": ["a", "b"] * 20,
        "u": [1e9 * (i % 2) + h for i, h in enumerate(VISITS["hours"][:40])],
        "v": [-1e6 + r for r in VISITS["revenue"][:40]],
    }
    settings = store_table(table)
    frame = settings.pop("frame", None)
    source = {**settings, "values": {"u": "u", "v": "v"}, "by": "g"}
    document = {"likelihood": "multivariate_normal", "prior": "jeffreys", "data": source}
    products = reduce_all(document, frame)[0].overall.statistics.products
    for i, actual in enumerate(products):
        expected = [
            [compute_exact_products(table[a][i::2], table[b][i::2]) for b in "uv"] for a in "uv"
        ]
        assert_allclose(actual, expected, 1e-12)


@pytest.mark.parametrize("over", [None, "half"])
def test_triangular_root_is_accurate_for_collinear_columns(store_table, tmp_path, over):
    """The squares of a root's diagonal are the pivots of exact elimination."""
    years = [1990.0 + i % 23 for i in range(60)]
    columns = {"a": years, "b": [y**2 for y in years], "c": [y**3 for y in years]}
    settings = store_table({**columns, "half": [i // 30 for i in range(60)]})
    frame = settings.pop("frame", None)
    document = {"likelihood": "regression", "prior": "reference"}
    document["data"] = {**settings, "predictors": ["a", "b"], "values": "c"}
    document["data"] |= {"over": over} if over else {}
    registry = Registry.load_installed()
    request = model.resolve_model(
        spec.load_spec(document, registry, has_frame=True), registry
    ).request
    form = replace(request.forms[0], statistics=(CrossMoments(("predictors", "values"), root="r"),))
    (actual,) = data.reduce_data([replace(request, forms=[form])], tmp_path, frame)

    rows = np.array([[1] * 60, *(list(map(int, cells)) for cells in columns.values())], object)
    schur_complement, pivots = rows @ rows.T * Fraction(1), []
    while len(
        schur_complement := schur_complement[1:, 1:]
        - np.outer(schur_complement[1:, 0], schur_complement[0, 1:]) / schur_complement[0, 0]
    ):
        pivots.append(float(schur_complement[0, 0]))
    for table in (actual.overall, *list(actual.history.values())[-1:]):
        assert_allclose(np.diag(table.statistics.r[0]) ** 2, pivots, 1e-9)
