from itertools import product

import mpmath
import numpy as np
from pytest import approx

from priorly_families.natural import trigamma

SHAPES = [1e-40, 1e-9, 3e-5, 0.02, 0.7, 1.0, 2.5, 40.0, 3e4, 1e9, 1e40]


def test_trigamma_differences_avoid_cancellation():
    def h(x):
        return 1 / mpmath.polygamma(1, x)

    with mpmath.workdps(150):
        for a, b in product(map(mpmath.mpf, SHAPES), repeat=2):
            x, y = np.array([float(a)]), np.array([float(b)])
            actual = trigamma.compute_reciprocal(x), trigamma.compute_deficit(x)
            assert np.ravel(actual) == approx([float(h(a)), float(a - h(a))], rel=1e-14, abs=0)
            actual = trigamma.compute_increment(x, y), trigamma.compute_superadditivity(x, y)
            expected = float(h(a + b) - h(a)), float(h(a + b) - h(a) - h(b))
            assert np.ravel(actual) == approx(expected, rel=1e-9, abs=0)
