"""A distribution's quadrature breakpoints, and their default search from the density alone."""

import numpy as np

from priorly.distributions.points import replace_nan
from priorly.distributions.protocol import DistributionLike
from priorly.distributions.transforms import LOG_DROPS
from priorly.numerics.arrays import Array, Index, iter_chunks
from priorly.numerics.columns import take_per_column
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.optimize import narrow_bracket
from priorly.numerics.special import ignore_float_errors

_INTEGER_OFFSETS = np.concatenate([np.arange(1.0, 16), 2 ** np.arange(4, 63, 0.5)])
_REAL_OFFSETS = np.concatenate([np.geomspace(1e-150, 0.01, 75), np.geomspace(0.05, 700, 120)])
_STEP_MULTIPLES = 2.0 ** np.arange(-2, 62)[:, None]
_CHUNK_SIZE = 2000


def broadcast_breakpoints(distribution: DistributionLike) -> Array:
    """Return the breakpoints with one column per group, `(k, n)`."""
    breakpoints = distribution.get_breakpoints()
    return np.broadcast_to(breakpoints, (len(breakpoints), distribution.size))


def broadcast_support(distribution: DistributionLike) -> Array:
    """Return the bounds of the support with one column per group, `(2, n)`."""
    return np.stack([np.broadcast_to(bound, distribution.size) for bound in distribution.support()])


def evaluate_density(distribution: DistributionLike, z: Array) -> tuple[ExtendedFloat, Array]:
    """Return x at `z` and the log density of z. For a discrete `distribution`, z is x itself."""
    if distribution.discrete:
        return ExtendedFloat(z), distribution.logpdf(z)
    return distribution.from_unconstrained(z)


@ignore_float_errors
def find_breakpoints(distribution: DistributionLike) -> Array:
    """Find breakpoints around the global maximum, by a log-spaced scan and `narrow_bracket`."""
    groups = np.arange(distribution.size)
    subsets = (distribution.take(groups[chunk]) for chunk in iter_chunks(len(groups), _CHUNK_SIZE))
    return np.concatenate([_find_chunk_breakpoints(subset) for subset in subsets], axis=1)


def _find_chunk_breakpoints(distribution: DistributionLike) -> Array:
    discrete, groups = distribution.discrete, np.arange(distribution.size)
    low, high = broadcast_support(distribution)

    def round_to_support(z: Array) -> Array:
        return np.clip(np.round(z), low, high) if discrete else z

    def log_density(z: Array, index: Index) -> Array:
        subset = distribution if index is groups else distribution.take(index)
        return replace_nan(evaluate_density(subset, z)[1])

    offsets = _INTEGER_OFFSETS if discrete else _REAL_OFFSETS
    origin = round_to_support(np.zeros(len(groups)))
    grid = round_to_support(origin + np.concatenate([-offsets[::-1], [0], offsets])[:, None])
    logs = log_density(grid, groups)
    best, log_max = logs.argmax(axis=0), logs.max(axis=0)
    # Neighbours whose log densities tie with the maximum do not bracket it.
    lower = logs < log_max - 1e-6 * (1 + 1e-6 * np.abs(log_max))
    row = np.arange(len(grid))[:, None]
    left = np.where(lower & (row < best), row, 0).max(axis=0)
    right = np.where(lower & (row > best), row, len(grid) - 1).min(axis=0)
    rows = np.stack([left, best, right])
    (_, peak, _), (_, log_max, _), width = narrow_bracket(
        log_density, take_per_column(grid, rows), take_per_column(logs, rows), 0.1, integer=discrete
    )

    width = np.maximum(width, np.maximum(4e-16 * np.abs(peak), discrete))
    breakpoints = [peak]
    for side in (-1, 1):
        z = round_to_support(peak + side * width * _STEP_MULTIPLES)
        suffix_max = np.maximum.accumulate(log_density(z, groups)[::-1], axis=0)[::-1]
        for log_drop in LOG_DROPS:
            row = np.minimum((suffix_max > log_max - log_drop).sum(axis=0), len(z) - 1)
            breakpoints.append(z[row, groups])
    return np.sort(breakpoints, axis=0)
