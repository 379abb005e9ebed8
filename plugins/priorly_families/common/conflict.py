"""The prior-data conflict p-value of a normal sample with unknown mean and variance."""

import numpy as np
from scipy.special import xlogy

from priorly.distributions import Beta, BetaPrime
from priorly.family import Array
from priorly.numerics.arrays import Index
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.quadrature import integrate_log, log_sum_exp
from priorly.numerics.roots import find_root
from priorly.numerics.special import ignore_float_errors

_MAX_LOG_RANGE = 2000.0
"""This far below `min(high, 0)`, the mass of the log sum of squares underflows float64."""


@ignore_float_errors
def compute_log_conflict_p_value(squares: Array, distance: Array, n: Array, shape: Array) -> Array:
    """Return the log density-ordered prior predictive p-value of a sample mean and variance.

    `squares` and `distance` are the increments to the prior's scale, relative to that scale, from
    the centered sum of squares and from the offset of the sample mean. `n` is the sample size and
    `shape` the prior's shape; all broadcast to (groups,). The joint density is proportional to
    `squares**k / (1 + squares + distance)**h`. `squares` is beta prime, and the ratio `(1 +
    squares) / (1 + squares + distance)` is an independent beta.
    """
    squares, distance, n, shape = np.broadcast_arrays(squares, distance, n, shape)
    k, h = (n - 3) / 2, shape + n / 2
    ratio_distribution = Beta(alpha=h - 0.5, beta=np.full(len(h), 0.5))
    log_p = ratio_distribution.logcdf(ExtendedFloat.from_log(-np.log1p(distance)))
    index = np.flatnonzero(n > 1)
    if not len(index):
        return log_p
    k, h, ratio_distribution = k[index], h[index], ratio_distribution.take(index)
    observed_level = np.log1p(squares + distance)[index] - xlogy(k, squares[index]) / h
    squares_distribution = BetaPrime(alpha=k + 1, beta=shape[index], scale=np.ones(len(h)))

    def compute_log_max_ratio(z: Array, i: Index) -> Array:
        """Return the largest log ratio at `z = log(squares)` with density <= the observed one."""
        return np.asarray(np.logaddexp(0, z) - k[i] / h[i] * z - observed_level[i])

    # Outside [low, high] every distance is in the tail. For n < 4, `low` is -inf.
    mode = np.log(np.maximum(k, 0) / (h - k))
    high = find_root(compute_log_max_ratio, mode, np.inf)
    low = np.where(
        k > 0, find_root(lambda z, i: -compute_log_max_ratio(z, i), -np.inf, mode), -np.inf
    )
    width = high - np.maximum(low, np.minimum(high, 0) - _MAX_LOG_RANGE)

    def log_integrand(angle: Array, i: Index) -> Array:
        """Substitute a squared sine for `z`, to remove the square-root endpoint singularities."""
        z = high[i] - width[i] * np.sin(angle) ** 2
        log_conditional = ratio_distribution.take(i).logcdf(
            ExtendedFloat.from_log(np.minimum(compute_log_max_ratio(z, i), 0))
        )
        log_jacobian = np.log(width[i] * np.sin(2 * angle))
        log_density = squares_distribution.take(i).logpdf(ExtendedFloat.from_log(z)) + z
        return np.asarray(log_density + log_jacobian + log_conditional)

    breakpoints = np.outer([0, np.pi / 4, np.pi / 2], np.ones(len(h)))
    log_tails = (
        squares_distribution.logcdf(ExtendedFloat.from_log(low)),
        squares_distribution.logsf(ExtendedFloat.from_log(high)),
    )
    log_interior = integrate_log(log_integrand, breakpoints, rtol=1e-9)[0]
    log_total = log_sum_exp(np.stack([log_interior, *log_tails]))
    log_p[index] = np.select([observed_level == np.inf, width > 0], [-np.inf, log_total], 0)
    return log_p
