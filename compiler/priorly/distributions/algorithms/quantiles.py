"""Quantiles by root finding on the log tail probability."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from priorly.distributions.protocol import DistributionLike
from priorly.distributions.transforms import NORMAL_BREAKPOINTS
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.roots import find_root
from priorly.numerics.special import ignore_float_errors

_TIE_TOLERANCE = 1e-12
"""A discrete log tail within this distance of the target counts as reaching it."""

type Bracket = tuple[Array, Array, Array]
"""The lower bound, initial guess and upper bound of a quantile, in unconstrained coordinates."""


def to_smaller_tail(q: ArrayLike, upper: bool) -> tuple[Array, Array]:
    """Return `q` as a tail probability of at most 0.5, and a mask of where it is the upper tail."""
    q = np.asarray(q, dtype=float)
    flip = q > 0.5
    return np.where(flip, 1 - q, q), flip != upper


@ignore_float_errors
def solve_quantile(
    distribution: DistributionLike, q: ArrayLike, upper: bool, bracket: Bracket | None = None
) -> ExtendedFloat:
    """Solve for the quantiles at `q`, within `bracket` if given; `upper` selects the upper tail."""
    tail, above = to_smaller_tail(q, upper)
    shape = np.broadcast_shapes(tail.shape, distribution.batch)
    # This comes first, so that `flat` inherits the cached breakpoints.
    breakpoints = distribution.get_breakpoints()
    flat = distribution.broadcast_groups(shape)
    if len(distribution.batch) > 1:
        breakpoints = flat.get_breakpoints()
    else:
        groups = np.broadcast_to(np.arange(distribution.size), shape).ravel()
        breakpoints = np.broadcast_to(breakpoints, (len(breakpoints), distribution.size))[:, groups]
    tail, above = (np.broadcast_to(array, shape).ravel() for array in (tail, above))
    if bracket is None:
        start = _guess_quantile(breakpoints, np.where(above, -1, 1) * ndtri(tail))
        search = np.stack(np.broadcast_arrays(-np.inf, start, np.inf))
    else:
        search = np.stack([np.broadcast_to(array, shape).ravel() for array in bracket])
    roots = np.full(len(tail), np.nan)
    for side in (False, True):
        if (index := np.flatnonzero((above == side) & (tail > 0))).size:
            arguments = (flat.take(index), np.log(tail[index]), side)
            roots[index] = (
                _solve_discrete(*arguments, search[1, index])
                if flat.discrete
                else _solve_continuous(*arguments, search[:, index], breakpoints[:, index])
            )
    x = ExtendedFloat(roots.reshape(shape))
    if not distribution.discrete:
        x = distribution.from_unconstrained(x.value)[0]
    if (tail > 0).all():
        return x
    low, high = distribution.support()
    bound = np.where(above.reshape(shape), high, low)
    return ExtendedFloat.where(tail.reshape(shape) == 0, ExtendedFloat(bound), x)


def _guess_quantile(breakpoints: Array, normal_score: Array) -> Array:
    """Interpolate `breakpoints` at `normal_score`, as if they were a normal distribution's."""
    last = len(breakpoints) - 1
    position = np.interp(np.nan_to_num(normal_score), NORMAL_BREAKPOINTS, np.linspace(0, last, 7))
    row = np.clip(position.astype(int), 0, max(last - 1, 0))
    column = np.arange(len(normal_score))
    left, right = breakpoints[row, column], breakpoints[np.minimum(row + 1, last), column]
    guess: Array = left + (position - row) * (right - left)
    return guess


def _solve_continuous(
    distribution: DistributionLike, target: Array, upper: bool, search: Array, breakpoints: Array
) -> Array:
    # The last Newton step leaves an error of about its square, in units of the narrowest feature.
    widths = np.diff(breakpoints, axis=0)
    tolerance = 1e-9 * np.where(widths > 0, widths, 1).min(axis=0, initial=1)

    def compute_residual(z: Array, index: Index) -> tuple[Array, Array]:
        subset = distribution.take(index)
        x, log_density = subset.from_unconstrained(z)
        log = subset.logsf(x) if upper else subset.logcdf(x)
        value, slope = target[index] - log, np.exp(log_density - log)
        # Near a jump or in the far tail, a step can be tiny although the root is distant.
        steep = slope * (tolerance[index] + 1e-14 * abs(z)) > 1e-4
        return value if upper else -value, np.where(steep & (abs(value) > 1e-4), np.nan, slope)

    low, start, high = search
    # The root is often at an end of the bracket, which `find_root` never evaluates.
    margin = np.where(high > low, 1e-3 * (high - low), 0)
    return find_root(compute_residual, low - margin, high + margin, start, atol=tolerance)


def _solve_discrete(
    distribution: DistributionLike, target: Array, upper: bool, start: Array
) -> Array:
    def compute_residual(k: Array, index: Index) -> tuple[Array, Array]:
        subset = distribution.take(index)
        log = subset.logsf(k) if upper else subset.logcdf(k)
        value = target[index] - log if upper else log - target[index]
        return value + _TIE_TOLERANCE, np.logaddexp(0, subset.logpdf(k) - log)

    return find_root(compute_residual, *distribution.support(), start, integer=True)
