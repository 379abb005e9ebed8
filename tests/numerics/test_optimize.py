"""Bracket narrowing, maximization and least squares, on problems with known solutions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from priorly.numerics.optimize import find_maximum, narrow_bracket, solve_least_squares


def run_narrowing(f, bracket, max_drop, **options):
    points = np.array(bracket, dtype=float)[:, None]
    return narrow_bracket(lambda x, _: f(x), points, f(points), max_drop, **options)


@pytest.mark.parametrize("sd", [1e-9, 1e-3, 0.5])
def test_narrow_bracket_width_is_normal_sd(sd):
    points, _, width = run_narrowing(lambda x: -(((x - 0.3) / sd) ** 2) / 2, [-4, 0, 9], 3)
    assert points[0] < 0.3 < points[2]
    assert_allclose(width, sd, rtol=1e-6)


def test_narrow_bracket_stops_at_discontinuity():
    points, values, _ = run_narrowing(lambda x: np.where(x < 0.7, x, -np.inf), [-4, 0, 9], 3)
    assert_allclose(points, 0.7, rtol=1e-14)
    assert values[2] == -np.inf


def test_narrow_bracket_keeps_wide_side_of_integer_bracket():
    points, _, _ = run_narrowing(lambda k: -abs(k - 12), [9, 10, 10_000], 0.1, integer=True)
    assert_array_equal(points.ravel(), [11, 12, 13])


def test_narrow_bracket_stops_above_target():
    _, values, _ = run_narrowing(lambda x: -np.log(abs(x - np.e)), [0, 2, 9], 0.1, target=5)
    assert 5 < values[1] < 12


def test_find_maximum_exceeds_half_precision():
    expected = np.array([0.5, 2.0, 7.0])

    def log_gamma_kernel(x, index):
        return expected[index] * np.log(x) - x

    start = 1.1 * expected
    start_value = log_gamma_kernel(start, np.arange(3))
    actual, _ = find_maximum(log_gamma_kernel, expected / 2, start, 2 * expected, start_value)
    assert_allclose(actual, expected, rtol=1e-10)


def test_solve_least_squares_finds_rosenbrock_minimum():
    def compute_residuals(u, _):
        return np.stack([u[:, 1] - u[:, 0] ** 2, 1 - u[:, 0]], axis=1)

    actual, _ = solve_least_squares(compute_residuals, np.array([[-1.2, 1], [3, 0]]), np.arange(2))
    assert_allclose(actual, 1, rtol=1e-9)
