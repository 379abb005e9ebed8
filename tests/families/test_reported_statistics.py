"""A result's `statistics` omit internal sums and are labelled."""

import numpy as np
from pytest import approx

VALUES, DOSES = [0.4, 1.3, 2.2, 0.9, 3.1], [1, 2, 3, 4, 6]


def get_statistics(result):
    return result["groups"]["all"]["statistics"]


def test_statistics_omit_internal_sums(run_spec):
    counts = run_spec("binomial", "uniform", {"successes": [3, 4], "trials": [10, 9]})
    assert get_statistics(counts) == {"rows": 2, "successes": 7, "trials": 19}
    events = run_spec("poisson", "jeffreys", {"values": [3, 5], "exposure": [1.5, 2]})
    assert get_statistics(events) == {"rows": 2, "total": 8, "exposure": 3.5}


def test_mean_and_max_are_null_without_rows(run_spec):
    assert get_statistics(run_spec("normal", "reference"))["mean"] is None
    assert get_statistics(run_spec("uniform", "reference")) == {"rows": 0, "max": None, "n": 0}


def test_regression_statistics_are_keyed_by_predictor(run_spec):
    data = {"values": VALUES, "predictors": {"values": DOSES}}
    actual, products = (
        get_statistics(run_spec("regression", "reference", data)),
        4 * np.cov(DOSES, VALUES),
    )
    assert [actual["mean"], actual["sum_squares"]] == approx([np.mean(VALUES), products[1, 1]])
    assert actual["predictors"] == {
        "mean": {"values": approx(np.mean(DOSES))},
        "products": {"values": {"values": approx(products[0, 0])}},
        "products_with_values": {"values": approx(products[0, 1])},
    }
