"""Labels that differ only in their encoding or number format are one label in every source."""

import pandas
import pytest

CITIES = ["New York", "New\u00a0York", "\u2003New\u202fYork\u200b", "\ufeffNew Y\u00adork", "Oslo"]


def get_by_group(table, name):
    return dict(zip(table.groups, table.statistics.columns[name].tolist(), strict=True))


@pytest.mark.on_spark
def test_unicode_spaces_do_not_split_labels(store_table, reduce_data):
    source = {**store_table({"home\u00a0city": CITIES, "x": [1, 2, 4, 8, 16]}), "values": "x"}
    actual = reduce_data("poisson", **source, by="home city", segments="home\u2009ci\u200bty")
    assert get_by_group(actual.overall, "total") == {"New York": 15, "Oslo": 16}
    assert list(actual.segments) == ["New York", "Oslo"]
    for label, ignore_case in (("New York", False), ("new\u00a0york", True)):
        actual = reduce_data(
            "poisson", **source, where={"home city": label}, ignore_case=ignore_case
        )
        assert actual.overall.statistics.total == 15


def test_joiners_keep_labels_apart(store_table, reduce_data):
    source = store_table({"g": ["می\u200cرود", "میرود"], "x": [1, 2]})
    assert len(reduce_data("poisson", **source, values="x", by="g").overall.groups) == 2


def test_cell_of_unicode_spaces_is_blank(store_table, reduce_data):
    source = store_table({"g": ["a", "a", "\u2003"], "x": ["1", "\u2007\u200b", "\u00a0"]})
    actual = reduce_data("poisson", **source, values="x", by="g", missing="skip").overall
    assert (actual.statistics.total, actual.rows_skipped) == (1, 1)


@pytest.mark.on_spark
def test_integer_labels_merge_with_their_zero_fraction(store_table, reduce_data):
    table = {"g": ["1", "1.0", "1.1", "1.10", "2.00"], "x": [1, 2, 4, 8, 16]}
    source = {**store_table(table), "values": "x"}
    actual = reduce_data("poisson", **source, by="g", segments="g")
    assert get_by_group(actual.overall, "total") == {"1": 3, "1.1": 4, "1.10": 8, "2": 16}
    assert list(actual.segments) == ["1", "1.1", "1.10", "2"]
    for label, expected in (("1", 3), ("1.0", 3), ("1.10", 8), ("2", 16)):
        assert (
            reduce_data("poisson", **source, where={"g": label}).overall.statistics.total
            == expected
        )


@pytest.mark.parametrize("other", ["01", "1.0.1", "beta"])
def test_integer_labels_stay_apart_beside_text(store_table, reduce_data, other):
    source = store_table({"g": ["1", "1.0", other], "x": [1, 2, 4]})
    assert set(reduce_data("poisson", **source, values="x", by="g").overall.groups) == {
        "1",
        "1.0",
        other,
    }


def test_categories_are_normalized(store_table, reduce_data):
    source = store_table({"score": ["1", "1.0", "2.0"], "city": CITIES[:3]})
    for likelihood, labels in (
        ("categorical", ("1", "2")),
        ({"family": "categorical", "categories": ["1.0", "2.0"]}, ("1.0", "2.0")),
    ):
        actual = reduce_data(likelihood, **source, values="score").overall.statistics
        assert (actual.labels, actual.counts.tolist()) == (labels, [[2, 1]])
    likelihood = {"family": "categorical", "categories": ["New\u00a0York", "Oslo"]}
    assert reduce_data(likelihood, **source, values="city").overall.statistics.counts.tolist() == [
        [3, 0]
    ]


def test_steps_are_normalized(store_table, reduce_data):
    source = {**store_table({"t": ["2.0", "1.0", "2"], "x": [1, 2, 4]}), "values": "x", "over": "t"}
    assert list(reduce_data("poisson", **source).history) == ["1", "2"]
    assert list(reduce_data("poisson", **source, order=["2.0", "1.0"]).history) == ["2", "1"]


def test_steps_in_parentheses_are_not_negative(reduce_data):
    frame = {"t": ["(1)", "(2)"], "x": [1, 2]}
    assert list(reduce_data("poisson", frame, values="x", over="t").history) == ["(1)", "(2)"]


def test_ordered_categories_are_normalized(reduce_data):
    steps = pandas.Categorical(["1.0", "2.0"], ["2.0", "1.0"], ordered=True)
    frame = pandas.DataFrame({"t": steps, "x": [1, 2]})
    assert list(reduce_data("poisson", frame, values="x", over="t").history) == ["2", "1"]


def test_inline_groups_keep_their_names(reduce_data):
    groups = {"0.5": {"values": [1]}, "1.0": {"values": [2]}}
    assert list(reduce_data("poisson", groups=groups).overall.groups) == ["0.5", "1.0"]
