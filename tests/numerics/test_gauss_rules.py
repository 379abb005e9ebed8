import numpy as np
import pytest
from scipy.special import gammaln, roots_genlaguerre

from priorly.numerics.gauss_rules import build_gauss_rule, discretize_density, get_legendre_rule

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
SHAPES = np.array([3.0, 7.5])


def discretize_gamma_kernels():
    # Unsorted, and padded with NaN.
    breakpoints = np.array([[2, 0, 20, 60, 300, np.nan], [300, 60, 25, 6, 1, 0]]).T
    return discretize_density(lambda x, index: (SHAPES[index] - 1) * np.log(x) - x, breakpoints)


def test_legendre_rule_is_exact_on_given_interval():
    nodes, weights = get_legendre_rule(4, 1, 3)
    assert weights @ nodes**7 == pytest.approx((3**8 - 1) / 8, rel=1e-14)


def test_discretize_density_matches_gamma_moments():
    rule = discretize_gamma_kernels()
    mean, sd = rule.compute_moments(2)
    assert rule.log_totals(2) == pytest.approx(gammaln(SHAPES), abs=1e-12)
    assert np.r_[mean, sd**2] == pytest.approx(np.tile(SHAPES, 2), rel=1e-12)


def test_gauss_rule_of_gamma_kernel_is_laguerre():
    rules = build_gauss_rule(discretize_gamma_kernels(), np.array([3, 4])).split(2)
    for actual, shape, node_count in zip(rules, SHAPES, (3, 4), strict=True):
        nodes, weights = roots_genlaguerre(node_count, shape - 1)
        assert actual.points == pytest.approx(nodes, rel=1e-9)
        assert np.exp(actual.log_weights) == pytest.approx(weights, rel=1e-8)
