"""Tolerances and meshes for Chebyshev interpolation of costly log densities."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from priorly.numerics.arrays import Array, Index
from priorly.numerics.chebyshev import (
    BatchFunction,
    Intervals,
    LazyChebyshev,
    PiecewiseChebyshev,
    build_lobatto_transform,
)
from priorly.numerics.columns import take_per_column
from priorly.numerics.gauss_rules import get_legendre_rule
from priorly.numerics.quadrature import log_sum_exp
from priorly.numerics.special import ignore_float_errors, log1mexp

_TOLERANCE = 1e-10

_MAX_WEIGHTED_BISECTIONS, _MAX_SPLITS_PER_ITERATION = 12, 48

_GAUSS_NODES, _GAUSS_WEIGHTS = (part[:, None] / 2 for part in get_legendre_rule(14))
_LOG_LOW_MASS = np.log(1e-3)
"""The tolerance is relaxed for a piece with less mass than this."""
_LOG_NEGLIGIBLE = np.log(1e-12)
_MAX_LOG_DROP = 25
"""The largest range of the log density over a piece that Gauss-Legendre can integrate."""
_MAX_ITERATIONS, _MAX_PIECES = 40, 300
_GRADED_MESH = np.concatenate([[0], 5.0 ** np.arange(-17, 1)])[:, None]
_BISECTION_MESH = np.minimum(np.arange(len(_GRADED_MESH)) / 2, 1)[:, None]

_MIN_QUERIES_TO_FIT, _MIN_LAZY_WIDTH = 40, 2.0**-8
_EXTENSION_STEPS = np.arange(1, 5)[:, None] / 8


def fit_log_factors(
    f: Callable[[Array], Array], edges: Array, noise: float, log_weight: Callable[[Array], Array]
) -> PiecewiseChebyshev:
    """Fit the logs of factors of densities by bisection of shared pieces, starting from `edges`.

    `f` maps points `(P,)` to values `(P, n)` with absolute error `noise`. The tolerance is tightest
    where the log density, `f + log_weight`, is near its maximum.
    """
    nodes, _ = transform = build_lobatto_transform(17)
    log_max = np.array(-np.inf)

    def evaluate_on_grid(function: Callable[[Array], Array], points: Array) -> Array:
        return np.fmax(function(points.ravel()), -1e200).reshape(*points.shape, -1)

    def refine(
        intervals: Intervals, values: Array, series: Array, iteration: int
    ) -> tuple[Array, Intervals]:
        nonlocal log_max
        log_density = values + evaluate_on_grid(log_weight, intervals.map_nodes(nodes))
        piece_max = np.fmax(log_density.max(axis=0), -1e200)
        log_max = np.maximum(log_max, piece_max.max(axis=0))
        error, drop = np.abs(series[-2:]).max(axis=0), log_max - piece_max
        rounding = noise * (1 + drop) + 1e-14 * np.abs(series[0])
        tolerance = np.maximum(_TOLERANCE * np.exp(np.minimum(drop / 5, 18)), rounding)
        is_split = ((error > tolerance) & (drop < 800)).any(axis=1)
        if iteration == _MAX_WEIGHTED_BISECTIONS or is_split.sum() > _MAX_SPLITS_PER_ITERATION:
            is_split[:] = False
        # An unconverged polynomial would oscillate, so it is replaced by the secant.
        is_diverged = error > 1
        series[2:, is_diverged] = 0
        series[0, is_diverged] = (values[-1] + values[0])[is_diverged] / 2
        series[1, is_diverged] = (values[-1] - values[0])[is_diverged] / 2
        return ~is_split, intervals.take(is_split).bisect()

    initial = Intervals.from_edges(edges[:, None])
    fitted = PiecewiseChebyshev.fit(lambda x, _: evaluate_on_grid(f, x), initial, refine, transform)
    return fitted.with_tangent_extrapolation()


def fit_log_densities(
    f: BatchFunction, edges: Array, cusps: Array, noise: Array
) -> PiecewiseLogDensity:
    """Fit normalized log densities from `edges` `(m, n)` outward, until the mass is negligible.

    `cusps` `(k, n)` are the edges at which a density may be singular. No tolerance is tighter than
    `noise` `(n,)`. Outside the pieces, the result decreases linearly.
    """
    for cusp in cusps:
        edges = np.where(np.abs(edges - cusp) < np.ptp(edges, axis=0) / 100, cusp, edges)
    bounds, piece_counts = edges[[0, -1]], np.zeros(edges.shape[1])

    def evaluate_clipped(z: Array, batch_index: Index) -> Array:
        values = np.nan_to_num(f(z, batch_index), nan=-np.inf, neginf=-np.inf, posinf=-np.inf)
        return np.maximum(values, values.max(axis=0, initial=-1e6) - 4 * _MAX_LOG_DROP)

    def refine(
        intervals: Intervals, values: Array, series: Array, iteration: int
    ) -> tuple[Array, Intervals]:
        (low, high, batch_index), width = intervals, intervals.width
        np.add.at(piece_counts, batch_index, 1)
        can_refine = (piece_counts[batch_index] < _MAX_PIECES) & (iteration < _MAX_ITERATIONS)
        is_split = _check_density_pieces(values, series, width, noise[batch_index])
        is_split &= can_refine & (width > 1e-14 * np.abs(low))
        remaining = [_subdivide(intervals.take(is_split), cusps)]
        has_mass = values[[0, -1]] + np.log(width) > _LOG_NEGLIGIBLE
        for side, (edge, step) in enumerate([(low, -2 * width), (high, 2 * width)]):
            is_extended = (edge == bounds[side, batch_index]) & has_mass[side] & can_refine
            index = batch_index[is_extended]
            bounds[side, index] += step[is_extended]
            new_edges = np.sort([edge[is_extended], bounds[side, index]], axis=0)
            remaining.append(Intervals.from_edges(new_edges, index))
        return ~is_split, Intervals.concatenate(remaining)

    fitted = PiecewiseLogDensity.fit(evaluate_clipped, Intervals.from_edges(edges), refine)
    end_widths = fitted.pieces.width[fitted.end_pieces]
    return replace(fitted, slopes=[[_MAX_LOG_DROP], [-_MAX_LOG_DROP]] / end_widths)


def _check_density_pieces(values: Array, series: Array, width: Array, noise: Array) -> Array:
    """Return which pieces must be subdivided, and make the worst `series` linear in place."""
    log_max = values.max(axis=0, initial=-1e6)
    log_mass = log_max + np.log(width)
    error = np.abs(series[-3:]).max(axis=0)
    relaxation = np.exp(0.8 * np.maximum(_LOG_LOW_MASS - log_mass, 0))
    is_inaccurate = error > np.maximum(_TOLERANCE, noise) * relaxation
    is_steep = (np.ptp(values, axis=0) > _MAX_LOG_DROP) & (log_mass > 2 * _LOG_LOW_MASS)
    # An unconverged polynomial could overshoot, and add mass.
    is_diverged = error > 0.01
    series[2:, is_diverged] = 0
    overshoot = np.maximum(series[0] + np.abs(series[1]) - log_max - 3, 0)
    series[0, is_diverged] -= overshoot[is_diverged]
    is_split: Array = (is_inaccurate | is_steep) & (log_mass > _LOG_NEGLIGIBLE)
    return is_split


def _subdivide(intervals: Intervals, cusps: Array) -> Intervals:
    """Bisect `intervals`, or grade them toward a cusp, at which no polynomial converges."""
    (low, high, batch_index), width = intervals, intervals.width
    is_low_cusp, is_high_cusp = ((cusps[:, batch_index] == end).any(axis=0) for end in (low, high))
    mesh = low + width * np.where(is_low_cusp & ~is_high_cusp, _GRADED_MESH, _BISECTION_MESH)
    mesh = np.where(is_high_cusp & ~is_low_cusp, high - width * _GRADED_MESH[::-1], mesh)
    mesh = np.where(mesh > high - 1e-15 * width, high, mesh)
    mesh[0] = low
    return Intervals.from_edges(mesh, batch_index)


class PiecewiseLogDensity(PiecewiseChebyshev):
    """Log densities with tail probabilities, by Gauss-Legendre quadrature on each piece."""

    @property
    def max_piece_count(self) -> int:
        return int(np.bincount(self.pieces.batch_index).max())

    def _integrate_piece(self, start: Array, end: Array, piece: Index) -> Array:
        """Return the log mass from `start` to `end` within `piece`."""
        points = (start + end) / 2 + (end - start) * _GAUSS_NODES
        logs = self.evaluate_piece(points, piece)
        log_mass: Array = log_sum_exp(logs + np.log(_GAUSS_WEIGHTS)) + np.log(np.abs(end - start))
        return log_mass

    @cached_property
    def _log_masses(self) -> Array:
        """For each piece, the log mass below it, above it and in total: `(3, pieces)`."""
        (low, high, batch_index), (first, _) = self.pieces, self.end_pieces
        piece = np.arange(len(low))
        rank = piece - first[batch_index]
        halves = (self._integrate_piece((low + high) / 2, end, piece) for end in (low, high))
        table = np.full((rank.max() + 3, len(first)), -np.inf)
        table[rank + 1, batch_index] = np.logaddexp(*halves)
        below, above = np.logaddexp.accumulate(table), np.logaddexp.accumulate(table[::-1])[::-1]
        totals = below[-1, batch_index]
        return np.stack([below[rank, batch_index], above[rank + 2, batch_index], totals])

    @property
    def log_totals(self) -> Array:
        totals: Array = self._log_masses[2, self.end_pieces[0]]
        return totals

    def log_tail(self, z: Array, batch_index: Index, upper: bool) -> Array:
        """Return the log fraction of the mass below `z`, or above it if `upper`."""
        z, batch_index = np.broadcast_arrays(z, batch_index)
        shape, z, batch_index = z.shape, z.ravel(), batch_index.ravel()
        clipped = self.clip(z, batch_index)
        piece = self.find_piece(clipped, batch_index)
        low, high, _ = self.pieces.take(piece)
        below, above, total = self._log_masses[:, piece]
        # Integrate the smaller tail: its complement has no cancellation.
        use_upper, log_beyond = above < below, np.minimum(below, above)
        log_partial = self._integrate_piece(clipped, np.where(use_upper, high, low), piece)
        is_outside = np.where(use_upper, z >= high, z <= low) & (log_beyond == -np.inf)
        if is_outside.any():
            log_decay_length = np.log((high - low)[is_outside] / _MAX_LOG_DROP)
            log_density = self(z[is_outside], batch_index[is_outside])
            log_partial[is_outside] = log_density + log_decay_length
        tail = np.minimum(np.logaddexp(log_partial, log_beyond) - total, 0)
        return np.where(use_upper == upper, tail, log1mexp(tail)).reshape(shape)


class LazyLogInterpolant:
    """Interpolates logarithms of any magnitude to one absolute tolerance, plus rounding.

    Pieces widen with distance from `breakpoints`, which span each function's mass. Points in an
    unfitted piece are evaluated by `f`. Beyond the point where a function drops below `floor`, it
    is extrapolated downward.
    """

    def __init__(self, f: BatchFunction, breakpoints: Array, noise: Array, floor: float = -np.inf):
        self._f, self._noise, self._floor = f, noise, floor
        self._center = breakpoints[len(breakpoints) // 2]
        self._width = (breakpoints[-1] - breakpoints[0]) / 4
        self._extent = np.abs(np.arcsinh((breakpoints[[0, -1]] - self._center) / self._width))
        if floor == -np.inf:
            self._extent += np.inf
        self._edge_value = np.zeros(self._extent.shape)
        self._table = LazyChebyshev(self._evaluate_exact, self._check_fit, _MIN_QUERIES_TO_FIT)

    @ignore_float_errors
    def __call__(self, z: Array, batch_index: Index) -> Array:
        z, batch_index = np.broadcast_arrays(z, batch_index)
        shape, z, batch_index = z.shape, z.ravel(), batch_index.ravel()
        u = np.arcsinh((z - self._center[batch_index]) / self._width[batch_index])
        side_and_batch = (u > 0).astype(int), batch_index
        self._extend_range(u, side_and_batch)
        excess = np.abs(u) - self._extent[side_and_batch]
        values = np.where(excess > 0, self._edge_value[side_and_batch] * (1 + excess), np.nan)
        is_inside = (excess <= 0) & np.isfinite(u)
        values[is_inside] = self._table(u[is_inside], batch_index[is_inside])
        if (is_unfitted := np.isnan(values)).any():
            values[is_unfitted] = self._f(z[None, is_unfitted], batch_index[is_unfitted])[0]
        return values.reshape(shape)

    def _evaluate_exact(self, u: Array, batch_index: Index) -> Array:
        z = self._center[batch_index] + self._width[batch_index] * np.sinh(u)
        return self._f(z, batch_index)

    def _check_fit(self, intervals: Intervals, values: Array, series: Array) -> tuple[Array, Array]:
        magnitude = np.abs(values).min(axis=0)
        # The rounding error of a point grows with the derivative.
        noise = self._noise[intervals.batch_index] * np.sqrt(1 + magnitude)
        tolerance = 2 * _TOLERANCE + noise + 1e-13 * magnitude
        is_converged = np.isfinite(series[0]) & (np.abs(series[-3:]).max(axis=0) < tolerance)
        return is_converged, (intervals.width > _MIN_LAZY_WIDTH) & np.isfinite(values).any(axis=0)

    def _extend_range(self, u: Array, side_and_batch: tuple[Index, Index]) -> None:
        """Extend the range to cover `u`, stopping where the function drops below the floor."""
        required = np.zeros(self._extent.shape)
        np.maximum.at(required, side_and_batch, np.abs(u))
        while (active := (required > self._extent) & ~(self._edge_value < self._floor)).any():
            side, batch_index = np.nonzero(active)
            extent = self._extent[active]
            steps = extent + _EXTENSION_STEPS * np.maximum(extent / 8, 1)
            values = self._evaluate_exact(np.where(side, steps, -steps), batch_index)
            is_low = values < self._floor
            row = np.where(is_low.any(axis=0), is_low.argmax(axis=0), -1)
            self._extent[active] = take_per_column(steps, row)
            self._edge_value[active] = take_per_column(values, row)
