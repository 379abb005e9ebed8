"""Summaries of many smooth unimodal densities, each from one Chebyshev series of its log."""

from dataclasses import replace

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import ndtri

from priorly.distributions.derived.tabulation import LogKernel
from priorly.distributions.transforms import UnconstrainingTransform
from priorly.numerics.arrays import Array, Index, iter_chunks
from priorly.numerics.chebyshev import build_lobatto_transform, evaluate_chebyshev
from priorly.numerics.columns import count_at_most
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.optimize import maximize_series
from priorly.numerics.roots import find_root
from priorly.numerics.special import ignore_float_errors

_NODE_COUNT, _DENSE_NODE_COUNT = 48, 128
_LOG_DENSITY_TOLERANCE, _DENSITY_TOLERANCE = 3e-10, 1e-13
_MAX_ENDPOINT_LOG_DENSITY = -27.0
_MIN_TAIL_PROBABILITY = 2e-4
_MAX_ITERATIONS = 8
_NEWTON_TOLERANCE = 1e-8
"""The last Newton step is taken, and leaves an error of about its square."""
_CHUNK_SIZE = 500


class ChebyshevTable:
    """One series per group, in -1 < t < 1, which spans the first to the last row of `hints`.

    This needs a tenth of the evaluations of adaptive panels. Results are NaN for a group whose
    series does not converge, that has mass outside the span, or that has no single interior mode.
    """

    @ignore_float_errors
    def __init__(self, log_kernel: LogKernel, low: Array, high: Array, hints: Array):
        # A large scale makes z linear in an unbounded x, so that a normal density is a parabola.
        transform = UnconstrainingTransform.from_points(low, high, hints)
        self._transform = replace(transform, scale=1e6 * transform.scale)
        start, stop = self._transform.to_unconstrained(ExtendedFloat(hints[[0, -1]]))
        is_finite = np.isfinite(stop - start)
        self._midpoint = np.where(is_finite, (start + stop) / 2, 0)
        self._half_width = np.where(is_finite, (stop - start) / 2, 0)

        unit_nodes, to_series = build_lobatto_transform(_NODE_COUNT)
        self._nodes, groups = 2 * unit_nodes - 1, np.arange(len(low))
        log_pdf, log_density = np.empty((2, _NODE_COUNT, len(low)))
        for chunk in iter_chunks(len(groups), _CHUNK_SIZE):
            x, log_jacobian = self._map_to_support(self._nodes[:, None], groups[chunk])
            log_pdf[:, chunk] = log_kernel(x, groups[chunk])
            log_density[:, chunk] = log_pdf[:, chunk] + log_jacobian
        log_pdf -= log_pdf.max(axis=0)
        log_density -= log_density.max(axis=0)
        # `_log_pdf` is the log kernel of x, and `_log_density` the log density of t.
        self._log_pdf, self._log_density = to_series @ log_pdf, to_series @ log_density
        self._gradient = chebyshev.chebder(self._log_pdf)

        dense_nodes, to_dense = build_lobatto_transform(_DENSE_NODE_COUNT)
        to_dense_values = chebyshev.chebvander(2 * dense_nodes - 1, _NODE_COUNT - 1)
        density = to_dense @ np.exp(to_dense_values @ self._log_density)
        self._cdf = chebyshev.chebint(np.eye(_DENSE_NODE_COUNT), lbnd=-1) @ density
        total = self._cdf.sum(axis=0)
        self._cdf /= total
        self._log_density[0] -= np.log(total)
        self._node_cdf = chebyshev.chebvander(self._nodes, _DENSE_NODE_COUNT) @ self._cdf

        residual = np.maximum(abs(self._log_density[-2:]), abs(self._log_pdf[-2:])).max(axis=0)
        is_valid = residual < _LOG_DENSITY_TOLERANCE
        is_valid &= abs(density[-2:]).max(axis=0) < _DENSITY_TOLERANCE
        is_valid &= log_density[[0, -1]].max(axis=0) < _MAX_ENDPOINT_LOG_DENSITY
        rises = np.diff(log_pdf, axis=0) > 0
        is_valid &= rises[0] & ((rises[1:] != rises[:-1]).sum(axis=0) == 1)
        self._mode_guess = np.where(is_valid, self._nodes[log_pdf.argmax(axis=0)], np.nan)

    def _map_to_support(self, t: Array, groups: Index) -> tuple[ExtendedFloat, Array]:
        """Return x at `t`, and log dx/dt up to a constant."""
        z = self._midpoint[groups] + self._half_width[groups] * t
        return self._transform.take(groups).from_unconstrained(z)

    def _guess_quantile(self, level: float, groups: Index) -> Array:
        """Interpolate the CDF's normal score linearly between nodes; NaN if invalid or extreme."""
        row = count_at_most(self._node_cdf, np.full(len(groups), level), groups)
        rows = np.clip(row, 1, _NODE_COUNT - 1) + np.array([[-1], [0]])
        left_score, right_score = ndtri(self._node_cdf[rows, groups])
        left, right = self._nodes[rows]
        t = left + (right - left) * (ndtri(level) - left_score) / (right_score - left_score)
        is_extreme = not min(level, 1 - level) >= _MIN_TAIL_PROBABILITY
        return np.where(np.isnan(self._mode_guess[groups]) | is_extreme, np.nan, t)

    @ignore_float_errors
    def find_quantile(self, level: float, groups: Index) -> ExtendedFloat:
        t = self._guess_quantile(level, groups)
        valid = np.flatnonzero(~np.isnan(t))

        def compute_residual(t: Array, index: Index) -> tuple[Array, Array]:
            columns = groups[valid[index]]
            density = np.exp(evaluate_chebyshev(t, self._log_density, columns))
            return evaluate_chebyshev(t, self._cdf, columns) - level, density

        t[valid] = find_root(compute_residual, -1, 1, t[valid], atol=_NEWTON_TOLERANCE)
        return self._map_to_support(t, groups)[0]

    @ignore_float_errors
    def find_mode(self, groups: Index) -> Array:
        t = maximize_series(self._log_pdf.take(groups, axis=1), self._mode_guess[groups])
        return self._map_to_support(t, groups)[0].value

    @ignore_float_errors
    def find_hdi(self, level: float, groups: Index) -> Array:
        """Return the bounds `(2, n)` of the highest-density interval.

        Applies Newton's method to both ends at once, for equal densities and the mass `level`. A
        one-dimensional search for the density threshold is ill-conditioned for a small `level`.
        """
        t = np.stack([self._guess_quantile((1 + side * level) / 2, groups) for side in (-1, 1)])
        tables = self._log_pdf, self._gradient, self._cdf, self._log_density
        series = [table.take(groups, axis=1) for table in tables]
        for _ in range(_MAX_ITERATIONS):
            log_pdf, gradient, cdf, log_density = (evaluate_chebyshev(t, s) for s in series)
            density = np.exp(log_density)
            imbalance, excess = log_pdf[1] - log_pdf[0], cdf[1] - cdf[0] - level
            determinant = gradient[1] * density[0] - gradient[0] * density[1]
            step = (imbalance * density[::-1] - excess * gradient[::-1]) / determinant
            t -= step
            if not (abs(step) > _NEWTON_TOLERANCE).any():
                break
        t[(abs(step) > _NEWTON_TOLERANCE) | (abs(t) > 1)] = np.nan
        return self._map_to_support(t, groups)[0].value
