"""Batched beta-binomial tails, by a series that is short where trials exceed the shapes.

Y <= k exactly when p < U, for U ~ Beta(k + 1, n - k). Incrementing `alpha` subtracts a known
positive term from that probability, which tends to 0 as `alpha` grows, so the terms sum to it.
"""

import numpy as np

from priorly.numerics.arrays import Array
from priorly.numerics.special import ignore_float_errors

_TERMS_PER_CHECK, _MAX_TERMS = 8, 400
_MAX_LOG_TAIL = np.log(0.99)


@ignore_float_errors
def log_tail_by_series(
    k: Array, n: Array, a: Array, b: Array, log_mass: Array, upper: bool
) -> Array:
    """Return a log tail for 1-D arrays with 0 <= `k` < `n`, given `log_mass` at `k`.

    NaN where the series does not converge, or where its sum is at least 0.99.
    """
    log_step = log_mass + np.log((a + k) / (a + b + n) * (n - k))
    c, d = k + 1, n - k
    # As with the incomplete beta function, the series for the smaller tail is the shorter.
    mirrored = (a + c) * (b + 1) > (b + d) * (a + 1)
    a, b, c, d = np.where(mirrored, [b, a, d, c], [a, b, c, d])
    log_tail = log_step + np.log(_sum_series(a, b, c, d) / a)
    log_tail = np.where(log_tail < _MAX_LOG_TAIL, log_tail, np.nan)
    return np.where(mirrored == upper, log_tail, np.log1p(-np.exp(log_tail)))


def _sum_series(a: Array, b: Array, c: Array, d: Array) -> Array:
    """Return the sum of the series divided by its first term; NaN where unconverged."""
    sums, index = np.full(len(a), np.nan), np.arange(len(a))
    state = np.array([a + c, a + b, a + b + c + d, a + 1, d, np.ones(len(a)), np.ones(len(a))])
    for start in range(0, _MAX_TERMS, _TERMS_PER_CHECK):
        first, second, shape_sum, last, d, term, total = state
        for j in range(start, start + _TERMS_PER_CHECK):
            ratio = (first + j) / (shape_sum + j) * ((second + j) / (last + j))
            term *= ratio
            total += term
        # The terms decay geometrically at first, and asymptotically as j^(-d - 1).
        remainder = term * (1 / (1 - ratio) + (shape_sum + j) / d)
        converged = (ratio < 1) & (remainder < 1e-15 * total)
        sums[index[converged]] = total[converged]
        if not len(index := index[~converged]):
            break
        state = state[:, ~converged]
    return sums
