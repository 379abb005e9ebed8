"""Conditions in `where` and `success` select the same rows in every source."""

import pytest

import priorly


def get_total(reduction, statistic="total"):
    return reduction.overall.statistics.columns[statistic].sum()


def test_not_excludes_labels_and_keeps_blanks(store_table, reduce_data):
    source = store_table({"site": ["a", None, "b", "Total"], "x": [1, 2, 4, 7]})
    for missing in ({}, {"missing": "skip"}, {"missing": 0}):
        actual = reduce_data(
            "poisson", **source, values="x", where={"site": {"not": "Total"}}, **missing
        )
        assert get_total(actual) == 7
        assert get_total(actual, "rows") == 3
        assert actual.overall.rows_skipped.sum() == 0
    where = {"site": {"not": ["Total", "a"]}}
    assert get_total(reduce_data("poisson", **source, values="x", where=where)) == 6


def test_not_negates_bounds_and_treats_blanks_as_missing(
    store_table, reduce_data, get_error_message
):
    source = store_table({"age": [10, 30, None, 70], "x": [1, 2, 4, 8]})
    settings = {**source, "values": "x", "where": {"age": {"not": {"min": 18, "max": 65}}}}
    assert "missing value" in get_error_message(reduce_data, "poisson", **settings)
    assert get_total(reduce_data("poisson", **settings, missing="skip")) == 9
    assert get_total(reduce_data("poisson", **settings, missing=0)) == 13


def test_not_in_success_never_counts_a_blank_as_a_success(
    store_table, reduce_data, get_error_message
):
    source = store_table({"id": [1, 2, 3, 4], "status": ["paid", "failed", None, "trial"]})
    settings = {**source, "values": "status", "success": {"not": "failed"}}
    assert "missing value" in get_error_message(reduce_data, "bernoulli", **settings)
    for missing, trials in (("skip", 3), (0, 4)):
        actual = reduce_data("bernoulli", **settings, missing=missing)
        assert (get_total(actual, "successes"), get_total(actual, "trials")) == (2, trials)


@pytest.mark.parametrize(
    ("success", "expected"),
    [({"not": 2}, 3), ({"not": {"not": 2}}, 1), ({"not": {"above": 1}}, 1)],
)
def test_not_applies_to_inline_data(reduce_data, success, expected):
    actual = reduce_data("bernoulli", values=[1, 2, 3, 3], success=success)
    assert get_total(actual, "successes") == expected


def test_not_is_rejected_beside_bounds(reduce_data, get_error_message):
    message = get_error_message(reduce_data, "bernoulli", values=[1], success={"not": 2, "min": 0})
    assert "cannot be combined" in message


def test_not_is_stated_in_the_report(tmp_path):
    data = {"values": "x", "where": {"site": {"not": "Total"}}}
    spec = {"likelihood": "poisson", "prior": "jeffreys", "data": data}
    result = priorly.run(spec, data={"site": ["a", "Total"], "x": [3, 3]})
    result.save(tmp_path / "report.md")
    assert "`site` is not `Total`" in (tmp_path / "report.md").read_text()


def test_yes_and_no_match_every_spelling(store_table, reduce_data):
    answers = ["yes", "Y", "y", "TRUE", "T", "1", "1.0", "ja", "no", "N", "0", "unsure"]
    source = store_table({"answer": answers, "x": [1] * len(answers)})
    actual = reduce_data("bernoulli", **source, values="answer", success="yes")
    assert get_total(actual, "successes") == 8
    assert get_total(reduce_data("poisson", **source, values="x", where={"answer": "no"})) == 3


@pytest.mark.parametrize(
    ("label", "other"), [("Y", "yes"), ("Y", "1"), ("1", "Y"), ("ja", "TRUE"), ("2", "2,0")]
)
def test_unlisted_synonym_is_rejected(store_table, reduce_data, get_error_message, label, other):
    source = store_table({"answer": [label, other, "other"], "x": [1, 2, 4]})
    expected = f"has `{other}`, which may be another spelling of `{label}`"
    assert expected in get_error_message(
        reduce_data, "bernoulli", **source, values="answer", success=label
    )
    source["values"] = "x"
    assert expected in get_error_message(
        reduce_data, "poisson", **source, where={"answer": {"not": label}}
    )
    assert get_total(reduce_data("poisson", **source, where={"answer": [label, other]})) == 3
    assert (
        get_total(reduce_data("poisson", **source, where={"answer": label}, ignore_case=False)) == 1
    )


def test_unlisted_case_is_rejected_beside_a_synonym(store_table, reduce_data, get_error_message):
    source = store_table({"answer": ["Y", "yEs", "no"]})
    assert "ignore_case" in get_error_message(
        reduce_data, "bernoulli", **source, values="answer", success="yes"
    )


def test_initials_are_not_synonyms(store_table, reduce_data):
    source = store_table({"gender": ["F", "M", "N"], "x": [1, 2, 4]})
    assert get_total(reduce_data("poisson", **source, values="x", where={"gender": "F"})) == 1


def test_digit_matches_flags(store_table, reduce_data):
    source = store_table({"paid": [True, False, True], "x": [1, 2, 4]})
    actual = reduce_data("poisson", **source, values="x", where={"paid": 1})
    assert (get_total(actual), actual.notes) == (5, ())


def test_bound_with_a_unit_is_converted_in_the_hint(reduce_data, get_error_message):
    assert "Write `0.05`" in get_error_message(
        reduce_data, "bernoulli", values=["7%"], success={"above": "5%"}
    )
