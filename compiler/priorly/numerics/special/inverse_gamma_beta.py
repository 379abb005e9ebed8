"""SciPy's gamma, beta and Student t quantiles, with NaN where they are slow or inaccurate."""

import numpy as np
from scipy import special

from priorly.numerics.arrays import Array
from priorly.numerics.masks import fill_where
from priorly.numerics.special import ignore_float_errors
from priorly.numerics.special.deviance import TINY, ExtendedProportion


@ignore_float_errors
def invert_gamma_tail(a: Array, tail: Array, upper: Array) -> Array:
    y = np.full(np.broadcast(a, tail).shape, np.nan)
    use_scipy = (a < 1e4) & (tail > 1e-100)
    fill_where(y, use_scipy & upper, special.gammainccinv, a, tail)
    fill_where(y, use_scipy & ~upper, special.gammaincinv, a, tail)
    return np.where(y > TINY, y, np.nan)


@ignore_float_errors
def invert_beta_tail(a: Array, b: Array, tail: Array, upper: Array) -> ExtendedProportion:
    x = np.full(np.broadcast(a, b, tail).shape, np.nan)
    use_scipy = (a + b < 1e5) & (tail > 1e-30) & (np.minimum(a, b) > 0.1)
    fill_where(x, use_scipy & upper, special.betainccinv, a, b, tail)
    fill_where(x, use_scipy & ~upper, special.betaincinv, a, b, tail)
    x = np.where((x > TINY) & (x < 0.999), x, np.nan)
    return ExtendedProportion(x, 1 - x)


@ignore_float_errors
def invert_student_tail(df: Array, tail: Array, upper: Array) -> Array:
    t = special.stdtrit(df, tail)
    return np.where((tail > 1e-30) & (t > -1e30) & (df > 0.1), np.where(upper, -t, t), np.nan)
