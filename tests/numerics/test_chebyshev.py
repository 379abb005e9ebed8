from dataclasses import replace

import numpy as np
import pytest
from scipy.special import gammaln

from priorly.numerics.chebyshev import Chebyshev2D, Intervals, LazyChebyshev, PiecewiseChebyshev
from priorly.numerics.interpolation import fit_log_factors

SHARPNESS = np.array([1.0, 30.0, 900.0])
EDGES = np.array([[-1.0, -2.0, 0.0], [1.0, 0.5, 3.0]])
BATCH_INDEX = np.arange(3)


def evaluate_runge(x, batch_index):
    return 1 / (1 + SHARPNESS[batch_index] * x**2)


def bisect_unconverged(intervals, values, series, iteration):
    is_converged = np.abs(series[-2:]).max(axis=0) < 1e-14
    return is_converged, intervals.take(~is_converged).bisect()


def check_fit(intervals, values, series):
    return np.abs(series[-2:]).max(axis=0) < 1e-14, intervals.width > 2**-7


@pytest.fixture(scope="module")
def runge_table():
    return PiecewiseChebyshev.fit(evaluate_runge, Intervals.from_edges(EDGES), bisect_unconverged)


def test_piecewise_chebyshev_matches_each_function_and_its_derivative(runge_table):
    x = np.linspace(*EDGES, 5001)
    expected = evaluate_runge(x, BATCH_INDEX)
    np.testing.assert_allclose(runge_table(x, BATCH_INDEX), expected, atol=1e-13, rtol=0)
    actual_derivative = runge_table.differentiate()(x, BATCH_INDEX)
    np.testing.assert_allclose(actual_derivative, -2 * SHARPNESS * x * expected**2, atol=1e-9)


def test_piecewise_chebyshev_extrapolates_along_tangents(runge_table):
    step = np.array([[-2.0], [2.0]])
    edge_values = evaluate_runge(EDGES, BATCH_INDEX)
    expected = edge_values - 2 * SHARPNESS * EDGES * edge_values**2 * step
    actual = runge_table.with_tangent_extrapolation()(EDGES + step, BATCH_INDEX)
    np.testing.assert_allclose(actual, expected, atol=1e-8)


def test_piecewise_chebyshev_handles_non_finite_points(runge_table):
    table = replace(runge_table, slopes=np.outer([0.0, -1.0], np.ones(3)))
    actual = table(np.array([-np.inf, np.inf, np.nan]), 0)
    np.testing.assert_allclose(actual, [0.5, -np.inf, np.nan])


def test_fit_log_factors_interpolates_functions_on_shared_pieces():
    def evaluate_logs(x):
        return np.log(evaluate_runge(x[:, None], BATCH_INDEX))

    table = fit_log_factors(evaluate_logs, np.array([-4.0, 4.0]), 0.0, lambda x: -(x[:, None] ** 2))
    x = np.linspace(-1, 1, 301)
    np.testing.assert_allclose(table(x[:, None], BATCH_INDEX), evaluate_logs(x), atol=1e-9)


def test_lazy_chebyshev_fits_only_after_min_queries():
    table = LazyChebyshev(evaluate_runge, check_fit, min_queries=3)
    x, batch_index = np.array([-4.25, -4.5]), np.array([1, 1])
    assert np.isnan(table(x, batch_index)).all()
    np.testing.assert_allclose(table(x, batch_index), evaluate_runge(x, batch_index), atol=1e-14)


def test_lazy_chebyshev_is_nan_only_near_a_kink():
    def evaluate_kink(x, batch_index):
        return np.abs(x - 0.3 * batch_index - 0.1)

    rng, table = np.random.default_rng(1), LazyChebyshev(evaluate_kink, check_fit)
    for count in (0, 5, 3000):
        x, batch_index = rng.uniform(-2, 2, count), rng.integers(3, size=count)
        actual, expected = table(x, batch_index), evaluate_kink(x, batch_index)
        is_fitted = ~np.isnan(actual)
        np.testing.assert_allclose(actual[is_fitted], expected[is_fitted], atol=1e-13)
        assert (expected[~is_fitted] < 2**-7).all()
    assert not is_fitted.all()


def test_chebyshev_2d_converges_and_evaluates_each_node_once():
    call_sizes = []

    def evaluate_function(x, y):
        call_sizes.append(x.size)
        return gammaln(x + y) + np.sin(3 * y)

    table = Chebyshev2D.fit(evaluate_function, np.array([2.0, 0.0]), np.array([3.0, 5.0]), 0.0)
    assert sum(call_sizes) == table.series.size
    x, y = np.linspace(2, 3, 60)[:, None], np.linspace(0, 5, 70)
    np.testing.assert_allclose(table(x, y), evaluate_function(x, y), atol=1e-10)


def test_chebyshev_2d_rejects_a_kink():
    assert Chebyshev2D.fit(lambda x, y: np.abs(x - y), np.zeros(2), np.ones(2), 0.0) is None
