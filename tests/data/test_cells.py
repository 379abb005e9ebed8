"""Percentages, negatives, currencies and thousands separators mean the same in every source."""

import pytest
from numpy.testing import assert_allclose

from priorly.data import cells

NUMBERS = {
    "accounting": {"(12.50)": -12.5, "$-4.00": -4, "-$4": -4, "($1,200.50)": -1200.5, "$ (3)": -3},
    "percent": {"12%": 0.12, "1.1 %": 0.011, "−3.5%": -0.035, "(2%)": -0.02, "(4)%": -0.04, "0": 0},
    "code": {
        "EUR 12.50": 12.5,
        "12 EUR": 12,
        "EUR-3": -3,
        "(2) EUR": -2,
        "1e2": 100,
        "EUR .5": 0.5,
    },
    "krone": {"12,50 kr": 12.5, "kr. 1.250,5": 1250.5, "kr.5": 5, "-7\u00a0kr.": -7, "3": 3},
    "real": {"R$ 1\u2009250,25": 1250.25, "-R$ 0,5": -0.5, "\u200eR$\u202f−2": -2},
    "rupee": {"₹10": 10, "(₹ 2.5)": -2.5},
}


@pytest.mark.on_spark
@pytest.mark.parametrize("style", NUMBERS)
def test_number_formats_have_their_exact_values(store_table, reduce_data, style):
    expected = NUMBERS[style]
    source = store_table({"id": list(range(len(expected))), "x": list(expected)})
    actual = reduce_data("normal", **source, values="x", by="id").overall.statistics.mean
    assert actual.tolist() == list(expected.values())


def test_number_formats_apply_to_inline_data(reduce_data, get_error_message):
    assert (
        reduce_data("normal", values=["(12.50)", "$-4.00", "$34.50"]).overall.statistics.mean == 6
    )
    assert_allclose(reduce_data("normal", values=["12%", "16%"]).overall.statistics.mean, 0.14)
    assert "currency" in get_error_message(reduce_data, "normal", values=["$1", "€1"])


def test_number_grammar_rejects_other_units(store_table, reduce_data, get_error_message):
    invalid = [
        *("12 kg", "5K", "1.5M", "3 all", "USD", "$5€", "U5SD", "1$2", "(-5)", "(5", "-(5)", "12'"),
        *("%12", "$5%", "1e3%", "<5", "12 EUR 5", "-$-5", "5%%", "$.", "A12"),
    ]
    source = store_table({"x": ["1.5", *invalid]})
    message = get_error_message(reduce_data, "normal", **source, values="x")
    assert f"{len(invalid) - 5} more rows" in message


def test_unit_indexes_order_percent_before_currencies():
    assert cells.get_unit_index("5%") == cells.PERCENT
    assert cells.get_unit_index("-1.5e3") == cells.NO_UNIT
    assert cells.PERCENT < cells.NO_UNIT < cells.get_unit_index("$5")


def test_point_is_a_blank(store_table, reduce_data, get_error_message):
    source = store_table({"id": [1, 2, 3], "x": ["10", ".", "14"]})
    assert "missing value" in get_error_message(reduce_data, "normal", **source, values="x")
    actual = reduce_data("normal", **source, values="x", missing="skip").overall
    assert (actual.statistics.mean, actual.rows_skipped) == (12, 1)


@pytest.mark.on_spark
def test_mixed_currencies_are_rejected_in_used_rows_only(
    store_table, reduce_data, get_error_message
):
    table = {"shop": ["us", "us", "us", "de"], "x": ["$10", "20", "$30", "40 €"]}
    settings = {**store_table(table), "values": "x"}
    assert "currency sign or code: `$10` and `40 €`" in get_error_message(
        reduce_data, "normal", **settings, by="shop"
    )
    assert reduce_data("normal", **settings, where={"shop": "us"}).overall.statistics.mean == 20


@pytest.mark.parametrize("kind", ["long csv", "jsonl", "sqlite", "postgresql"])
def test_mixed_currencies_are_detected_after_sampled_rows(
    store_table, reduce_data, get_error_message, force_chunked
):
    amounts = ["5"] * 21_000 + ["CHF 5"] + ["5"] * 3_000 + ["SEK 5"]
    source = store_table({"x": amounts})
    force_chunked(4096)
    assert "`CHF 5` and `SEK 5`" in get_error_message(reduce_data, "normal", **source, values="x")


def test_mixed_currencies_error_locates_the_second(reduce_text, get_error_message):
    assert "d.csv:4:3:" in get_error_message(
        reduce_text, "g,x\na,$1\nb,$2\nc,£3\n", "normal", values="x"
    )


@pytest.mark.parametrize("other", ["12", "0.12", "$12"])
def test_percentages_are_rejected_beside_other_numbers(
    store_table, reduce_data, get_error_message, other
):
    message = get_error_message(
        reduce_data, "normal", **store_table({"x": ["12%", other]}), values="x"
    )
    assert "with and without a percent sign" in message


def test_ambiguous_count_needs_decimal(store_table, reduce_data, get_error_message):
    settings = {**store_table({"g": ["a", "b"], "k": ["2.000", "95"]}), "values": "k"}
    assert "could be 2 or 2000" in get_error_message(reduce_data, "poisson", **settings)
    for decimal, expected in ((",", 2095), (".", 97)):
        assert (
            reduce_data("poisson", **settings, decimal=decimal).overall.statistics.total == expected
        )


@pytest.mark.parametrize("separator", [",", "\t", "|", " "])
def test_three_decimals_are_ambiguous_only_beside_evidence(
    reduce_text, get_error_message, separator
):
    def reduce_cells(likelihood, *texts):
        rows = "".join(f"a{separator}{text}\n" for text in texts)
        return reduce_text(f"g{separator}x\n{rows}", likelihood, values="x").overall.statistics

    assert "decimal" in get_error_message(reduce_cells, "poisson", "2.000", "5")
    assert "decimal" in get_error_message(reduce_cells, "exponential", "1.250", "950")
    assert reduce_cells("poisson", "2.000", "0.000").total == 2
    assert reduce_cells("poisson", "2.000", "1.000.000").total == 1_002_000
    assert reduce_cells("exponential", "1.250", "2.000", "3").time == 6.25
    assert reduce_cells("bernoulli", "1.000", "1").successes == 2


@pytest.mark.parametrize("kind", ["long csv", "jsonl", "sqlite", "postgresql"])
def test_ambiguous_count_is_detected_after_sampled_rows(
    store_table, reduce_data, get_error_message
):
    source = store_table({"k": ["5"] * 21_000 + ["2.000"]})
    assert "could be 2 or 2000" in get_error_message(reduce_data, "poisson", **source, values="k")
