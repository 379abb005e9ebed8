"""Modes and level sets of a density, from a grid on which it is piecewise monotone.

One density evaluation may cost a quadrature, so each step evaluates all its points in one call.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from priorly.distributions.algorithms.breakpoints import broadcast_breakpoints, broadcast_support
from priorly.distributions.algorithms.discrete_hdi import find_run_bounds
from priorly.distributions.algorithms.expectation import pad_with_infinity
from priorly.distributions.points import replace_nan
from priorly.distributions.protocol import DistributionLike, Region
from priorly.distributions.transforms import (
    UnconstrainingTransform,
    sort_breakpoints,
)
from priorly.numerics.arrays import Array, Index
from priorly.numerics.columns import take_per_column
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.optimize import find_maximum
from priorly.numerics.roots import find_root
from priorly.numerics.special import ignore_float_errors

LOG_DENSITY_ATOL = 1e-9
"""Log densities within this distance are treated as equal."""
_TAIL_OFFSETS = np.array([4.0, 16, 64, 256, 1024])[:, None]


class Extrema(NamedTuple):
    """Local maxima or minima: the first and last grid row of each one's plateau, and its group."""

    first: Index
    last: Index
    group: Index


class DensityProfile:
    """A continuous density on a grid: `log_f` is the log density of x at the coordinates `z`."""

    @ignore_float_errors
    def __init__(self, distribution: DistributionLike):
        self.distribution = distribution
        self.size = distribution.size
        self.low, self.high = broadcast_support(distribution)
        self.jumps = [] if distribution.discrete else self._find_jumps()
        self.z, self.log_f = self._build_grid()
        maxima, minima = _find_extrema(self.log_f)
        self.peak_group = maxima.group
        self.peak_x, self.peak_log_density = self._locate_maxima(maxima)
        self._refine_extrema(minima, -1)
        order = np.argsort(self.z, axis=0, kind="stable")
        self.z, self.log_f = take_per_column(self.z, order), take_per_column(self.log_f, order)

    def from_unconstrained(self, z: Array, groups: Index) -> tuple[ExtendedFloat, Array]:
        return self.transform.take(groups).from_unconstrained(z)

    def log_density(self, z: Array, groups: Index) -> Array:
        x = self.from_unconstrained(z, groups)[0]
        return replace_nan(self.distribution.take(groups).logpdf(x))

    def _find_jumps(self) -> list[Array]:
        """Return the components' support bounds; NaN in groups where they are not interior."""
        components = self.distribution.get_components()
        bounds = [bound for _, component in components for bound in component.support()]
        interior = (np.where((x > self.low) & (x < self.high), x, np.nan) for x in bounds)
        return [bound for bound in interior if not np.isnan(bound).all()]

    def _subdivide_grid(self, breakpoints: Array) -> Array:
        """Split each interval of `breakpoints` in four, unless the density is unimodal."""
        if self.distribution.is_unimodal:
            return breakpoints
        steps = np.diff(breakpoints, axis=0)[:, None] * (np.arange(4) / 4)[:, None]
        return np.vstack([(breakpoints[:-1, None] + steps).reshape(-1, self.size), breakpoints[-1]])

    def _build_grid(self) -> tuple[Array, Array]:
        """Return the grid `z` and its log densities, extended where they rise toward a bound."""
        x = self.distribution.from_unconstrained(broadcast_breakpoints(self.distribution))[0]
        self.transform = UnconstrainingTransform.from_points(self.low, self.high, x.value)
        jumps = [self.transform.to_unconstrained(ExtendedFloat(jump)) for jump in self.jumps]
        near_jumps = [jump_z + step for jump_z in jumps for step in (-1e-11, 1e-11)]
        breakpoints = np.vstack([self.transform.to_unconstrained(x), *near_jumps])
        z = self._subdivide_grid(sort_breakpoints(breakpoints))
        grid = np.stack([z, self.log_density(z, np.arange(self.size))])
        for end, direction in ((0, -1), (-1, 1)):
            # The mode can lie where there is almost no mass, as for a wide lognormal.
            increase = _compute_edge_increase(grid[0], grid[1], end)
            if len(rising := np.flatnonzero(increase > LOG_DENSITY_ATOL)):
                tail = self._build_tail(grid[:, end], direction, rising)
                grid = np.hstack([grid, tail] if direction > 0 else [tail[:, ::-1], grid])
        return grid[0], grid[1]

    def _build_tail(self, edge: Array, direction: int, groups: Index) -> Array:
        """Return z and `log_f`, `(2, k, n)`, beyond `edge` for `groups`; others repeat `edge`."""
        tail = np.repeat(edge[:, None], len(_TAIL_OFFSETS) + 1, axis=1)
        z, log_f = tail[:, 1:]
        z[:, groups] += direction * _TAIL_OFFSETS
        log_f[:, groups] = self.log_density(z[:, groups], groups)
        # Points that have rounded to the bound carry no information, so repeat the last valid one.
        round_trip = self.transform.to_unconstrained(self.transform.from_unconstrained(z)[0])
        is_valid = np.logical_and.accumulate(np.isfinite(log_f) & np.isfinite(round_trip))
        return np.take_along_axis(tail, is_valid.cumsum(axis=0)[None], axis=1)

    def _find_extremum(
        self, sign: int, low: Array, best: Array, high: Array, log_density: Array, groups: Index
    ) -> tuple[Array, Array]:
        def compute_objective(z: Array, index: Index) -> Array:
            return sign * self.log_density(z, groups[index])

        return find_maximum(compute_objective, low, best, high, log_density)

    def _refine_extrema(self, extrema: Extrema, sign: int) -> tuple[Array, Array]:
        """Move a grid point onto each interior extremum; return z and the log density of all."""
        first, last, group = extrema
        row = (first + last) // 2
        z, log_f = self.z[row, group], self.log_f[row, group]
        interior = (first > 0) & (last < len(self.z) - 1)
        if interior.any():
            group_index = group[interior]
            low = self.z[first[interior] - 1, group_index]
            high = self.z[last[interior] + 1, group_index]
            z[interior], maximum = self._find_extremum(
                sign, low, z[interior], high, sign * log_f[interior], group_index
            )
            log_f[interior] = sign * maximum
            self.z[row, group], self.log_f[row, group] = z, log_f
        return z, log_f

    def _locate_maxima(self, maxima: Extrema) -> tuple[Array, Array]:
        """Return x at each of `maxima` (NaN for a plateau) and its log density."""
        first, last, group = maxima
        is_first, is_last = first == 0, last == len(self.z) - 1
        rows = np.clip([first - 1, first, last, last + 1], 0, len(self.z) - 1)
        before, start, stop, after = self.from_unconstrained(self.z[rows, group], group)[0].value
        min_gap = 1e-6 * np.ptp(self.z, axis=0) / len(self.z)
        distinct = np.cumsum(np.diff(self.z, axis=0, prepend=0) > min_gap, axis=0)
        is_flat = distinct[last, group] - distinct[first, group] > 1
        is_flat &= np.log(stop - start) + self.log_f[first, group] > np.log(1e-3)
        z, log_density = self._refine_extrema(maxima, 1)
        x = self._snap_to_jumps(self.from_unconstrained(z, group)[0].value, group)
        x = np.where((before < 0) & (after > 0) & (abs(x) < 1e-11 * (after - before)), 0, x)
        for at_end, end, bound in ((is_first, 0, self.low), (is_last, -1, self.high)):
            pole = _compute_edge_increase(self.z, self.log_f, end)[group] > 1e-6
            if (pole & at_end).any():
                # A steep but bounded density also increases up to the last representable x.
                pole &= ~np.isfinite(self.distribution.logpdf(bound))[group]
            x[at_end] = bound[group[at_end]]
            log_density[at_end] = np.where(pole, np.inf, self.log_f[end, group])[at_end]
        return np.where(is_flat | (is_first & is_last), np.nan, x), log_density

    def mode(self) -> Array:
        highest = np.full(self.size, -np.inf)
        np.maximum.at(highest, self.peak_group, self.peak_log_density)
        tied = self.peak_log_density >= highest[self.peak_group] - LOG_DENSITY_ATOL
        mode = np.full(self.size, np.nan)
        mode[self.peak_group[tied]] = self.peak_x[tied]
        return np.where(np.bincount(self.peak_group[tied], minlength=self.size) == 1, mode, np.nan)

    def _find_crossings(
        self, low: Array, high: Array, start: Array, sign: Array, threshold: Array, groups: Index
    ) -> tuple[Array, Array]:
        """Solve log density = `threshold`, crossing in direction `sign`; also return the slope."""
        slopes = np.full(len(groups), np.nan)
        step = 1e-5 * np.where(np.isfinite(high - low), high - low, 1)

        def compute_residual(z: Array, index: Index) -> tuple[Array, Array]:
            current, shifted = self.log_density(np.stack([z, z + step[index]]), groups[index])
            slopes[index] = (shifted - current) / step[index]
            return sign[index] * (current - threshold[index]), sign[index] * slopes[index]

        # The last Newton step is applied, so the remaining error is far below `atol`.
        return find_root(compute_residual, low, high, start, rtol=1e-15, atol=step * 1e-3), slopes

    @ignore_float_errors
    def _compute_level_set(self, threshold: Array, groups: Index) -> tuple[Array, Array]:
        """Return the intervals `(g, intervals, 2)` in z where `log_f` is at least `threshold`.

        Also returns the derivative of their mass with respect to -`threshold`.
        """
        z, log_f = self.z[:, groups], self.log_f[:, groups]
        above = log_f >= threshold
        edges = pad_with_infinity(np.full((len(z) - 1, len(groups)), np.nan))
        falls = [~(_compute_edge_increase(z, log_f, end) > -LOG_DENSITY_ATOL) for end in (0, -1)]
        in_left_tail, in_right_tail = above[[0, -1]] & falls & (log_f[[0, -1]] < np.inf)
        row, column = np.nonzero(np.vstack([in_left_tail, above[1:] != above[:-1], in_right_tail]))
        cells = np.stack([row, row + 1]), column
        low, high = pad_with_infinity(z)[cells]
        left, right = np.pad(log_f, [(1, 1), (0, 0)], constant_values=-np.inf)[cells]
        group_index, target = groups[column], threshold[column]
        last_z, last_threshold, last_slope = self._last_crossings[:, row, group_index]
        start = last_z + (target - last_threshold) / last_slope
        secant_root = low + (high - low) * (target - left) / (right - left)
        secant_root = np.select([np.isinf(low), np.isinf(high)], [high - 1, low + 1], secant_root)
        start = np.where((start > low) & (start < high), start, secant_root)
        sign = np.where(left < target, 1.0, -1.0)
        roots, slope = self._find_crossings(low, high, start, sign, target, group_index)
        self._last_crossings[:, row, group_index] = roots, target, slope
        edges[row, column] = roots
        density = np.exp(target + self.from_unconstrained(roots, group_index)[1])
        rate = np.nan_to_num(density / abs(slope), posinf=0)
        return find_run_bounds(above, edges[:-1], edges[1:]), np.bincount(column, rate, len(groups))

    def get_endpoints(self, intervals: Array, groups: Index) -> ExtendedFloat:
        """Return x at the endpoints of `intervals`, `(2, intervals, g)`. NaN ones are empty."""
        z = np.nan_to_num(intervals.T, nan=-np.inf, posinf=np.inf, neginf=-np.inf)
        bound = np.where(z < 0, self.low[groups], self.high[groups])
        at_bound = abs(z) > 1e300
        x = self.from_unconstrained(np.where(at_bound, 0, z), groups)[0]
        return ExtendedFloat.where(at_bound, ExtendedFloat(bound), x)

    def _compute_mass(self, intervals: Array, level: Array, groups: Index) -> Array:
        subset, endpoints = self.distribution.take(groups), self.get_endpoints(intervals, groups)
        below = subset.cdf(endpoints)
        if (level > 0.995).any():
            # The small excluded mass is accurate only in the survival function.
            below = np.where(below > 0.5, 1 - subset.sf(endpoints), below)
        mass: Array = (below[1] - below[0]).sum(axis=0)
        return mass

    def _has_converged(self, intervals: Array, mass: Array, level: Array, groups: Index) -> Array:
        converged: Array = abs(mass - level) < 1e-10 * np.minimum(level, 1 - level) + 1e-15
        return converged

    def _score_mass(self, mass: Array, level: Array) -> Array:
        """Return the distance of `mass` from `level`; the lowest-scoring region is kept."""
        residual: Array = abs(mass - level)
        return residual

    def _validate_mass(self, mass: Array, level: Array) -> Array:
        """Return the mass to report; NaN if it misses `level`, as at a plateau of the density."""
        return np.where(abs(mass - level) < 1e-7, level, np.nan)

    def _snap_to_jumps(self, x: Array, groups: Index) -> Array:
        """Snap `x` to a nearby discontinuity, which root finding approaches but may not reach."""
        for jump in self.jumps:
            subset, jump_x = self.distribution.take(groups), jump[groups]
            scale = np.where(jump_x == 0, np.exp(-subset.logpdf(jump_x)), abs(jump_x))
            close = abs(x - jump_x) < 1e-8 * scale
            x = np.where(close & (abs(subset.cdf(x) - subset.cdf(jump_x)) < 1e-8), jump_x, x)
        return x

    def _fit_narrow_gaps(self, intervals: Array, mass: Array, level: Array) -> None:
        """Resize in place a gap at a minimum that is too flat for the threshold to resolve."""
        widths = np.nan_to_num(intervals[:, 1:, 0] - intervals[:, :-1, 1], nan=np.inf)
        if not len(groups := np.flatnonzero(widths.min(axis=1) < 1e-3)):
            return
        gap = widths[groups].argmin(axis=1)
        # `_refine_extrema` has put a grid point on the minimum.
        row = abs(self.z[:, groups] - intervals[groups, gap, 1]).argmin(axis=0)
        width, midpoint = widths[groups, gap], self.z[row, groups]
        log_minimum = self.log_density(midpoint, groups)
        density = np.exp(log_minimum + self.from_unconstrained(midpoint, groups)[1])
        new_width = width + (mass - level)[groups] / density
        sides = midpoint + np.array([[-0.5], [0.5]]) * np.fmax(width, new_width)
        log_rise = abs(self.log_density(sides, groups) - log_minimum).max(axis=0)
        is_flat = (new_width > 0) & (log_rise < LOG_DENSITY_ATOL)
        groups, gap = groups[is_flat], gap[is_flat]
        intervals[groups, gap, 1] = (midpoint - new_width / 2)[is_flat]
        intervals[groups, gap + 1, 0] = (midpoint + new_width / 2)[is_flat]
        mass[groups] = level[groups]

    @ignore_float_errors
    def hdi(self, level: Array) -> Region:
        """Solve for the density threshold whose level set has mass `level`, by Newton's method."""
        best = np.full((self.size, (len(self.z) + 1) // 2, 2), np.nan)
        best_mass = np.full(self.size, np.inf)
        # Reset the warm starts, so that results do not depend on earlier calls.
        self._last_crossings = np.full((3, len(self.z) + 1, self.size), np.nan)

        def compute_residual(log_drop: Array, groups: Index) -> tuple[Array, Array]:
            intervals, rate = self._compute_level_set(log_reference[groups] - log_drop, groups)
            target = level[groups]
            mass = np.minimum(self._compute_mass(intervals, target, groups), 1)
            better = self._score_mass(mass, target) <= self._score_mass(best_mass[groups], target)
            best[groups[better]], best_mass[groups[better]] = np.nan, mass[better]
            best[groups[better], : intervals.shape[1]] = intervals[better]
            # The excluded mass is roughly proportional to the threshold density.
            value = np.log1p(-target) - np.log1p(-mass)
            slope = rate / (1 - mass)
            return np.where(self._has_converged(intervals, mass, target, groups), 0, value), slope

        finite = np.where(np.isfinite(self.log_f), self.log_f, np.nan)
        x, log_jacobian = self.from_unconstrained(self.z, np.arange(self.size))
        row = np.nan_to_num(finite + log_jacobian, nan=-np.inf).argmax(axis=0)
        log_reference = take_per_column(self.log_f, row)
        log_uniform = -np.log(x.value[-1] - x.value[0])
        # Near an interior pole, finite-difference slopes are too inaccurate to start from.
        is_interior = take_per_column(log_jacobian, row) > np.log(1e-6) - log_uniform
        is_pole = is_interior & (log_reference > log_uniform + 25)
        log_reference = np.where(is_pole, log_uniform + 3, log_reference)
        min_drop = log_reference - self.log_f.max(axis=0)
        max_drop = log_reference - np.fmin.reduce(finite) + 1
        find_root(compute_residual, min_drop, max_drop, ndtri((1 + level) / 2) ** 2 / 2, atol=1e-13)
        best = best[:, : max(np.isfinite(np.sign(best[..., 0])).sum(axis=1).max(initial=0), 1)]
        if best.shape[1] > 1 and not self.distribution.discrete:
            self._fit_narrow_gaps(best, best_mass, level)
        mass = self._validate_mass(best_mass, level)
        all_groups = np.arange(self.size)
        bounds = self._snap_to_jumps(self.get_endpoints(best, all_groups).value, all_groups).T
        is_undefined = np.isnan(best) | np.isnan(mass)[:, None, None]
        return Region(np.where(is_undefined, np.nan, bounds), mass)


def _compute_edge_increase(z: Array, log_f: Array, end: int) -> Array:
    """Return `log_f` at the outermost row `end` minus `log_f` at the next distinct `z`."""
    z, log_f = (z, log_f) if end == 0 else (z[::-1], log_f[::-1])
    is_distinct = abs(z - z[0]) > 1e-4 * np.ptp(z, axis=0) / len(z)
    increase: Array = log_f[0] - take_per_column(log_f, is_distinct.argmax(axis=0))
    return increase


def _find_extrema(log_f: Array) -> tuple[Extrema, Extrema]:
    """Return the local maxima of `log_f`, endpoints included, and the minima between them."""
    change = np.diff(log_f, axis=0)
    noise = LOG_DENSITY_ATOL + 1e-14 * np.nan_to_num(abs(log_f[1:]), posinf=0)
    ones = np.ones((1, log_f.shape[1]))
    steps = np.concatenate([ones, np.where(abs(change) > noise, np.sign(change), 0), -ones])
    group, row = np.nonzero(steps.T)
    sign = steps[row, group]
    same_group = group[1:] == group[:-1]

    def find_turns(direction: int) -> Extrema:
        turn = np.flatnonzero(same_group & (sign[:-1] == direction) & (sign[1:] == -direction))
        return Extrema(row[turn], row[turn + 1] - 1, group[turn])

    return find_turns(1), find_turns(-1)
