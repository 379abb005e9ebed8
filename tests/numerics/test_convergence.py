"""The loop that refines a discretization until successive results agree."""

import numpy as np

from priorly.numerics.convergence import refine_to_tolerance


def measure_change(coarse, fine):
    return abs(fine - coarse)


def refine_sequence(results, tolerance, min_improvement=None):
    def get_finer_level(level, _):
        return level + 1 if level + 1 < len(results) else None

    compute = results.__getitem__
    return refine_to_tolerance(
        compute, 0, get_finer_level, measure_change, tolerance, min_improvement
    )


def test_refine_to_tolerance_bounds_the_error_of_the_midpoint_rule():
    def integrate_exp(panel_count):
        return np.exp((np.arange(panel_count) + 0.5) / panel_count).mean()

    actual = refine_to_tolerance(integrate_exp, 1, lambda n, _: 2 * n, measure_change, 1e-6)
    assert abs(actual.fine - (np.e - 1)) < actual.change <= 1e-6
    assert measure_change(integrate_exp(actual.level // 2), actual.coarse) > 1e-6


def test_refine_to_tolerance_returns_the_last_level_if_none_converges():
    actual = refine_sequence([0, 8, 9, 12], 0.1)
    assert (actual.level, actual.coarse, actual.fine, actual.change) == (2, 9, 12, 3)


def test_refine_to_tolerance_rejects_levels_without_the_minimum_improvement():
    actual = refine_sequence([0, 8, 9, 9.5], 0.1, min_improvement=5)
    assert (actual.level, actual.change) == (1, 1)


def test_refine_to_tolerance_reports_an_infinite_change_for_a_single_level():
    actual = refine_sequence([3], 0.1)
    assert (actual.fine, actual.change) == (3, np.inf)
