"""The order of the steps of `over`."""

import pytest


def write_steps(labels):
    return "t,x\n" + "".join(f'"{label}",1\n' for label in labels)


@pytest.mark.parametrize(
    "expected",
    [
        ["Q3 24", "Q4 24", "Q1 25"],
        ["Q4'99", "Q1'00", "Q2'00"],
        ["FY24 Q4", "FY25 Q1", "FY25 Q2"],
        ["3Q24", "4Q24", "1Q25"],
        ["H2-24", "H1-25", "H2-25"],
        ["2024-W52", "2025-W01", "2025-W10"],
        ["week 52 2024", "week 1 2025", "week 10 2025"],
        ["2022/23", "2023/24", "2024/25"],
        ["12 AM", "9 AM", "1 PM"],
        ["9:30 a.m.", "12:15 p.m.", "1:00 p.m."],
        ["9:05", "10:00", "23:59:59"],
        ["Day -7", "Day -1", "Day 7"],
        ["D−14", "D0", "D+3"],
        ["week-2", "week-9", "week-10"],
        ["1st visit", "2nd visit", "10th visit"],
        ["1 week", "2 weeks", "12 weeks"],
        ["0.25 h", "0.5 h", "2 h"],
        ["Cycle 1 Day 1", "Cycle 1 Day 8", "Cycle 1 Day 15"],
    ],
    ids=lambda labels: labels[0],
)
def test_steps_are_sorted_by_meaning(reduce_text, expected):
    content = write_steps([expected[i] for i in (2, 0, 1)])
    assert list(reduce_text(content, "poisson", values="x", over="t").history) == expected


@pytest.mark.parametrize(
    "labels",
    [
        ["screening", "baseline", "follow-up"],
        ["Nov", "Dec", "Jan"],
        ["Sun", "Mon", "Tue"],
        ["T-3", "T-2", "T-1"],
        ["v1.9", "v1.10", "v1.11"],
        ["500 users", "1,000 users", "2,000 users"],
        ["Baseline", "Week 2", "Week 4"],
        ["Day 14", "Week 4", "Month 3"],
        ["Cycle 1 Day 8", "Cycle 2 Day 1", "Cycle 2 Day 8"],
        ["Nov-24", "Dec-24", "Jan-25"],
    ],
    ids=lambda labels: labels[0],
)
def test_ambiguous_steps_require_explicit_order(reduce_text, get_error_message, labels):
    content = write_steps(labels)
    message = get_error_message(reduce_text, content, "poisson", values="x", over="t")
    assert "`order: [" in message and message.rindex(labels[0]) < message.rindex(labels[2])
    assert (
        list(reduce_text(content, "poisson", values="x", over="t", order=labels).history) == labels
    )


@pytest.mark.on_spark
def test_month_names_need_the_rows_in_calendar_order(store_table, reduce_data, get_error_message):
    source = store_table({"t": ["Jan", "Feb", "Jan", "Nov"], "x": [1, 2, 3, 4]})
    assert list(reduce_data("poisson", **source, values="x", over="t").history) == [
        "Jan",
        "Feb",
        "Nov",
    ]
    source = store_table({"t": ["Nov", "Dec", "Jan"], "x": [1, 2, 3]})
    assert "`order: [Nov, Dec, Jan]`" in get_error_message(
        reduce_data, "poisson", **source, values="x", over="t"
    )


def test_weekday_names_in_calendar_order_need_no_order(reduce_text):
    expected = ["Mon", "Tue", "Fri"]
    assert (
        list(reduce_text(write_steps(expected * 2), "poisson", values="x", over="t").history)
        == expected
    )


def test_date_may_have_an_hour_without_minutes(reduce_text):
    content = write_steps(["2024-03-01 1 PM", "2024-03-01 9 AM"])
    actual = list(reduce_text(content, "poisson", values="x", over="t").history)
    assert actual == ["2024-03-01 09:00:00", "2024-03-01 13:00:00"]


def test_order_overrides_numbers_and_may_list_future_steps(reduce_text):
    settings = {"values": "x", "over": "t", "order": [52, 1, 2]}
    assert list(reduce_text(write_steps([1, 52]), "poisson", **settings).history) == ["52", "1"]


def test_order_must_list_every_step(reduce_text, get_error_message):
    settings = {"values": "x", "over": "t", "order": ["first", "secnd"]}
    message = get_error_message(
        reduce_text, write_steps(["first", "second"]), "poisson", **settings
    )
    assert "d.csv:3:1:" in message and "`second`, which `order` lacks" in message


def test_order_needs_over(reduce_text, get_error_message):
    assert "with `over`" in get_error_message(
        reduce_text, write_steps([1]), "poisson", values="x", order=[1]
    )


@pytest.mark.parametrize("labels", [["24-12-30", "25-01-02"], ["24/12/30", "24/12/31", "25/01/01"]])
def test_two_digit_year_that_could_be_first_is_an_error(reduce_text, get_error_message, labels):
    for settings in ({"over": "t"}, {"where": {"t": {"min": "2024-12-31"}}}):
        message = get_error_message(
            reduce_text, write_steps(labels), "poisson", values="x", **settings
        )
        assert "the day or the year first" in message


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["30/12/24", "31/12/24", "01/01/25"], ["2024-12-30", "2024-12-31", "2025-01-01"]),
        (["99-12-31", "00-01-01"], ["1999-12-31", "2000-01-01"]),
    ],
)
def test_two_digit_year_is_read_where_the_dates_prove_its_position(reduce_text, labels, expected):
    assert (
        list(reduce_text(write_steps(labels), "poisson", values="x", over="t").history) == expected
    )
