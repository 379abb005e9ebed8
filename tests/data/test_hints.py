"""Following the fix in an error about a cell gives the right answer."""

import re

import pytest
import yaml

import priorly

REVENUE = {"arm": ["a"] * 4 + ["b"] * 4, "revenue": [0, 0, 8, 12, 9, 10, 11, 10]}


def extract_setting(message, key):
    return yaml.safe_load(re.search(f"`({key}: [^`]*)`", message)[1])


def test_hint_for_status_codes_selects_one_code(reduce_data, get_error_message):
    frame = {"t": [30, 45, 12, 80], "status": [1, 2, 2, 1]}
    fields = {"values": "t", "event": "status"}
    message = get_error_message(reduce_data, "exponential", frame, **fields)
    assert "above: 0" not in message
    assert "which one is the event" in message
    actual = reduce_data("exponential", frame, **fields, **extract_setting(message, "success"))
    assert actual.overall.statistics.events == 2


@pytest.mark.parametrize("likelihood", ["lognormal", {"family": "gamma", "shape": 2}])
@pytest.mark.parametrize(("zero", "missing"), [(0, {}), (None, {}), (None, {"missing": 0})])
def test_hint_for_zeros_keeps_their_rows(reduce_data, get_error_message, likelihood, zero, missing):
    frame = {"id": [1, 2], "revenue": [zero, 8.5]}
    message = get_error_message(reduce_data, likelihood, frame, values="revenue", **missing)
    assert "`normal`" in message
    assert "conversion.p * basket.expected" in message
    assert "leave such rows out" not in message


def test_hint_for_zeros_estimates_revenue_per_user(reduce_data, get_error_message):
    message = get_error_message(reduce_data, "lognormal", REVENUE, values="revenue")
    basket = {"family": "lognormal", "log_sd": 0.2}
    spec = {
        "data": {"values": "revenue", "by": "arm"},
        "analyses": {
            "conversion": {
                "likelihood": "bernoulli",
                "prior": "uniform",
                "data": extract_setting(message, "success"),
            },
            "basket": {
                "likelihood": basket,
                "prior": "flat",
                "data": {"where": {"revenue": {"above": 0}}},
            },
        },
        "compare": {"baseline": "a", **extract_setting(message, "of")},
    }
    # Buyers spend about 10 in both arms, and twice as many buy in b.
    assert priorly.run(spec, data=REVENUE).to_dict()["compare"]["b"]["lift"]["median"] > 0.5


@pytest.mark.parametrize("cell", ["<0.5", "100+", "1.5K", "-3"])
def test_hint_never_excludes_a_measured_value(reduce_data, get_error_message, cell):
    assert "where" not in get_error_message(
        reduce_data, "lognormal", {"x": ["2", cell]}, values="x"
    )


def test_hint_for_text_cell_excludes_that_text(reduce_data, get_error_message):
    frame = {"order count": ["2", "don't know", "3"]}
    message = get_error_message(reduce_data, "poisson", frame, values="order count")
    actual = reduce_data(
        "poisson", frame, values="order count", **extract_setting(message, "where")
    )
    assert actual.overall.statistics.total == 5
