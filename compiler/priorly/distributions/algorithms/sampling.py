"""Fast approximate quantiles for inverse-transform sampling."""

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import ndtr, ndtri

from priorly.distributions.protocol import DistributionLike
from priorly.numerics.arrays import Array, iter_chunks
from priorly.numerics.chebyshev import (
    DEFAULT_TRANSFORM,
    Intervals,
    PiecewiseChebyshev,
    build_lobatto_transform,
    evaluate_chebyshev,
)
from priorly.numerics.columns import take_per_column
from priorly.numerics.extended_float import ExtendedFloat

_MIN_DRAWS_TO_INTERPOLATE = 3204
_NORMAL_SCORES = np.linspace(-6.2, 6.2, 41)
_SCORE_NODE_COUNT, _MAX_BISECTIONS = 8, 4
_TOLERANCE = 1e-7
"""The absolute error in probability."""
_CHUNK_SIZE = 1000
_NODES, _TO_SERIES = DEFAULT_TRANSFORM
_GRID = np.linspace(-1, 1, 61)
_GRID_VANDERMONDE = chebyshev.chebvander(_GRID, len(_NODES))


def approximate_quantiles(distribution: DistributionLike, uniforms: Array) -> ExtendedFloat:
    """Approximate `distribution.quantile(uniforms)` for the 1-D array `uniforms`."""
    is_simple = not distribution.discrete and len(distribution.get_components()) <= 1
    if uniforms.size < _MIN_DRAWS_TO_INTERPOLATE or not is_simple:
        return distribution.quantile(uniforms)
    if _has_common_shape(distribution):
        table = _fit_quantile_function(distribution.take(np.zeros(1, int)))
        if table is not None:
            return distribution.from_unconstrained(table(ndtri(uniforms)))[0]
    if distribution.size == 1 or not distribution.has_default_tails:
        return distribution.quantile(uniforms)
    z, group_index = np.empty(distribution.size), np.arange(distribution.size)
    for chunk in iter_chunks(distribution.size, _CHUNK_SIZE):
        z[chunk] = _invert_piecewise_cdf(distribution.take(group_index[chunk]), uniforms[chunk])
    if len(failed := np.flatnonzero(np.isnan(z))):
        subset = distribution.take(failed)
        z[failed] = subset.to_unconstrained(subset.quantile(uniforms[failed]))
    return distribution.from_unconstrained(z)[0]


def _has_common_shape(distribution: DistributionLike) -> bool:
    """Return whether all groups have the same density in z, which omits location and scale."""
    breakpoints = distribution.get_breakpoints()
    if np.ptp(breakpoints, axis=-1).any():
        return False
    probes = breakpoints[[0, len(breakpoints) // 2, -1], :1]
    return not np.ptp(distribution.from_unconstrained(probes)[1], axis=-1).any()


def _fit_quantile_function(distribution: DistributionLike) -> PiecewiseChebyshev | None:
    """Fit z against the normal score by bisection; None if a piece does not converge."""

    def compute_quantiles(scores: Array, _: Array) -> Array:
        z = distribution.to_unconstrained(distribution.quantile(ndtr(scores.ravel())))
        return np.where(np.isfinite(z), z, np.nan).reshape(scores.shape)

    def refine(
        intervals: Intervals, z: Array, series: Array, iteration: int
    ) -> tuple[Array, Intervals]:
        density = np.exp(distribution.from_unconstrained(z)[1]).max(axis=0)
        is_inaccurate = np.abs(series[-2:]).sum(axis=0) * density > _TOLERANCE
        series[:, is_inaccurate] = np.nan
        is_split = is_inaccurate & (iteration < _MAX_BISECTIONS)
        return ~is_split, intervals.take(is_split).bisect()

    initial = Intervals.from_edges(_NORMAL_SCORES[:, None])
    transform = build_lobatto_transform(_SCORE_NODE_COUNT)
    table = PiecewiseChebyshev.fit(compute_quantiles, initial, refine, transform)
    return table.with_tangent_extrapolation() if np.isfinite(table.series).all() else None


def _invert_piecewise_cdf(distribution: DistributionLike, uniforms: Array) -> Array:
    """Return one quantile in z for each group, from Chebyshev series between its breakpoints.

    NaN where the series are inaccurate.
    """
    edges = distribution.get_breakpoints() + np.zeros(len(uniforms))
    tail_edges = (2 * edges[[1, -2]] + edges[[0, -1]]) / 3
    edges = np.sort(np.concatenate([edges, tail_edges]), axis=0)
    width = np.diff(edges, axis=0)
    log_density = distribution.from_unconstrained(edges[:-1] + width * _NODES[:, None, None])[1]
    density = np.tensordot(_TO_SERIES, np.exp(log_density) * (width / 2), 1)
    cdf = chebyshev.chebint(density, lbnd=-1)
    masses = cdf.sum(axis=0)
    totals = np.cumsum(masses, axis=0)
    piece = np.minimum((totals < uniforms).sum(axis=0), len(width) - 1)
    target = uniforms - take_per_column(totals - masses, piece)
    group_index = np.arange(len(uniforms))
    density, cdf = density[:, piece, group_index], cdf[:, piece, group_index]
    t = _GRID[np.abs(_GRID_VANDERMONDE @ cdf - target).argmin(axis=0)]
    for _ in range(4):
        residual = evaluate_chebyshev(t, cdf) - target
        newton_step = residual / evaluate_chebyshev(t, density)
        t = np.clip(t - newton_step.clip(-0.05, 0.05), -1, 1)
    error = np.abs(residual) + np.abs(totals[-1] - 1) + np.abs(cdf[-2:]).sum(axis=0)
    z = take_per_column(edges, piece) + take_per_column(width, piece) * (1 + t) / 2
    return np.where(error < 10 * _TOLERANCE, z, np.nan)
