"""A continuous distribution defined by a log kernel and normalized by quadrature."""

import copy
from collections.abc import Callable, Container
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri_exp

from priorly.distributions.algorithms.expectation import (
    detect_divergence,
    log_squared_deviation,
    pad_with_infinity,
)
from priorly.distributions.algorithms.quantiles import to_smaller_tail
from priorly.distributions.base import Distribution, Points, Region
from priorly.distributions.derived.composite import broadcast_group_index
from priorly.distributions.derived.tabulation import (
    LOG_MIN_PANEL_MASS,
    LogKernel,
    MassTable,
    UnconstrainedLogDensity,
    build_unconstrained_density,
    tabulate_mass,
)
from priorly.distributions.points import as_extended
from priorly.distributions.transforms import UnconstrainingTransform
from priorly.numerics.arrays import Array, Index, iter_chunks
from priorly.numerics.columns import count_at_most
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.gauss_rules import get_legendre_rule
from priorly.numerics.interpolation import LazyLogInterpolant
from priorly.numerics.quadrature import integrate_log, log_sum_exp
from priorly.numerics.roots import find_root
from priorly.numerics.special import ignore_float_errors, log1mexp, log_difference
lazy from priorly.distributions.derived.chebyshev_table import ChebyshevTable

# Gauss-Legendre rule for part of a panel, on which the density is known to be smooth.
_NODES, _WEIGHTS = get_legendre_rule(12)
_UNIT_NODES, _LOG_WEIGHTS = (_NODES[:, None] + 1) / 2, np.log(_WEIGHTS[:, None] / 2)
_LOG_MIN_TABULATED_TAIL = LOG_MIN_PANEL_MASS + np.log(1e11)
_LOG_NEGLIGIBLE = np.log(1e-17)
_CHUNK_SIZE = 5000
_MAX_EAGER_GROUPS = 300
"""With at most this many groups, a request for one tabulates all."""


class _Panels(NamedTuple):
    """A `MassTable`, the functions that it tabulates, and a distribution's columns in both."""

    table: MassTable
    log_kernel: LogKernel
    log_density: UnconstrainedLogDensity
    columns: Index


class _TableCache:
    """The tables of one kernel, which are built on demand and shared by all subsets of groups."""

    def __init__(self, log_kernel: LogKernel, low: Array, high: Array, hints: Array):
        self.log_kernel, self.low, self.high, self.hints = log_kernel, low, high, hints
        self._tables: dict[bytes, MassTable] = {}

    @cached_property
    def single_piece(self) -> ChebyshevTable:
        return ChebyshevTable(self.log_kernel, self.low, self.high, self.hints)

    def get_panels(self, groups: Index) -> _Panels:
        chosen, columns = select_batch(groups, len(self.low), self._tables)

        def log_kernel(x: ExtendedFloat, column: Index) -> Array:
            return self.log_kernel(x, chosen[column])

        if (key := chosen.tobytes()) not in self._tables:
            low, high, hints = self.low[chosen], self.high[chosen], self.hints[:, chosen]
            self._tables[key] = tabulate_mass(log_kernel, low, high, hints)
        table = self._tables[key]
        log_density = build_unconstrained_density(log_kernel, table.transform)
        return _Panels(table, log_kernel, log_density, columns)


def select_batch(
    requested: Index, group_count: int, cache: Container[bytes]
) -> tuple[Index, Index]:
    """Return the groups to compute, and the indices of `requested` among them."""
    all_groups = np.arange(group_count)
    if group_count <= _MAX_EAGER_GROUPS or all_groups.tobytes() in cache:
        return all_groups, requested
    chosen, index = np.unique(requested, return_inverse=True)
    return chosen, index


def _interpolate_panels(panels: _Panels, breakpoints: Array) -> _Panels:
    """Return `panels` with the log kernel interpolated in z, except at the support's bounds."""
    noise = 1e-15 * np.abs(np.nan_to_num(panels.table.log_total, posinf=0, neginf=0))
    log_density = LazyLogInterpolant(panels.log_density, breakpoints, noise)

    def log_kernel(x: ExtendedFloat, groups: Index) -> Array:
        transform = panels.table.transform.take(groups)
        z = transform.to_unconstrained(x)
        at_bound = ~np.isfinite(z)
        z = np.where(at_bound, 0, z)
        log: Array = log_density(z, groups) - transform.from_unconstrained(z)[1]
        if at_bound.any():
            columns = np.broadcast_to(groups, z.shape)[at_bound]
            log[at_bound] = panels.log_kernel(x[at_bound], columns)
        return log

    return panels._replace(log_kernel=log_kernel, log_density=log_density)


class TabulatedDistribution(Distribution):
    """The mass is tabulated once on adaptive panels; tails beyond them are integrated on demand.

    `log_kernel(x, group_index)` takes points `(..., P)` and each column's group. NaN counts as
    -inf. `hints`, of shape `(k, n)`, are values near which mass may lie; one mode is found without
    them. If `is_expensive`, the kernel must be smooth, and is interpolated where it is often
    evaluated.

    With `single_piece_first`, the first and last `hints` should span the mass. Central quantiles,
    modes and HDIs then come from one `ChebyshevTable`, and panels are built only for the groups
    where that fails or another method is called.
    """

    method = "quadrature"

    def __init__(
        self,
        log_kernel: LogKernel,
        low: ArrayLike,
        high: ArrayLike,
        hints: ArrayLike,
        is_expensive: bool = False,
        single_piece_first: bool = False,
    ):
        hints = np.asarray(hints, dtype=float)
        low, high = np.asarray(low, dtype=float), np.asarray(high, dtype=float)
        low, high, hints = np.broadcast_arrays(low, high, hints.reshape(len(hints), -1))
        self._cache = _TableCache(log_kernel, low[0], high[0], hints)
        self._index: Index = np.arange(hints.shape[1])
        self._single_piece_first = single_piece_first
        if not single_piece_first:
            self._panels = self._cache.get_panels(self._index)
        if is_expensive:
            self._panels = _interpolate_panels(self._panels, self.get_breakpoints())

    @cached_property
    def _panels(self) -> _Panels:
        return self._cache.get_panels(self._index)

    @property
    def size(self) -> int:
        return len(self._index)

    def take(self, index: Index) -> TabulatedDistribution:
        if self.size == 1:
            return self
        subset = copy.copy(self)
        for cached in ("_moments", "_hdi_solvers"):
            vars(subset).pop(cached, None)
        subset._index = self._index[index]
        if "_panels" in vars(self):
            subset._panels = self._panels._replace(columns=self._panels.columns[index])
        return subset

    @property
    def _table(self) -> MassTable:
        return self._panels.table

    @property
    def _groups(self) -> Index:
        """The column of `_table` for each group."""
        return self._panels.columns

    @property
    def _log_density(self) -> UnconstrainedLogDensity:
        return self._panels.log_density

    @property
    def error(self) -> float:
        return self._table.error

    @property
    def log_normaliser(self) -> Array:
        """The log integral of the kernel; infinite where this is not `proper`."""
        total: Array = self._table.log_total[self._groups]
        return total

    @property
    def proper(self) -> Array:
        return np.isfinite(self.log_normaliser)

    @property
    def _transform(self) -> UnconstrainingTransform:
        return self._table.transform.take(self._groups)

    @property
    def _log_total(self) -> Array:
        return np.where(self.proper, self.log_normaliser, np.nan)

    def support(self) -> tuple[Array, Array]:
        return self._cache.low[self._index], self._cache.high[self._index]

    def _broadcast_columns(self, shape: tuple[int, ...]) -> tuple[tuple[int, ...], Index]:
        shape = np.broadcast_shapes(shape, (self.size,))
        return shape, np.broadcast_to(self._groups, shape[-1:])

    def log_kernel(self, x: Points) -> Array:
        x = as_extended(x)
        shape, groups = self._broadcast_columns(x.value.shape)
        low, high = self.support()
        with np.errstate(all="ignore"):
            logs = self._panels.log_kernel(x.broadcast_to(shape), groups)
        return np.where((x.value < low) | (x.value > high) | np.isnan(logs), -np.inf, logs)

    def logpdf(self, x: Points) -> Array:
        return self.log_kernel(x) - self._log_total

    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        shape, groups = self._broadcast_columns(np.shape(z))
        z = np.broadcast_to(np.asarray(z, dtype=float), shape)
        log_density = self._log_density(z, groups) - self._log_total
        return self._transform.from_unconstrained(z)[0], log_density

    def to_unconstrained(self, x: Points) -> Array:
        return self._transform.to_unconstrained(as_extended(x))

    def get_breakpoints(self) -> Array:
        table, groups = self._table, self._groups
        first = np.maximum((table.log_below[:, groups] < _LOG_NEGLIGIBLE).sum(axis=0) - 1, 0)
        last = (table.log_above[:, groups] >= _LOG_NEGLIGIBLE).sum(axis=0)
        last = np.minimum(last, len(table.edges) - 1)
        rows = first + np.arange(max((last - first).max(initial=0), 2) + 1)[:, None]
        breakpoints: Array = table.edges[np.minimum(rows, last), groups]
        return breakpoints

    def logcdf(self, x: Points) -> Array:
        return self._log_tail(x, upper=False)

    def logsf(self, x: Points) -> Array:
        return self._log_tail(x, upper=True)

    def _log_tail(self, x: Points, upper: bool) -> Array:
        z = self.to_unconstrained(x)
        shape, group_index = broadcast_group_index(z.shape, self.size)
        z, groups = np.broadcast_to(z, shape).ravel(), self._groups[group_index]
        table = self._table
        panel = count_at_most(table.edges, z, groups) - 1
        # Integrate only the smaller tail: its complement loses no precision.
        nearest = np.clip(panel, 0, len(table.edges) - 2)
        use_upper = table.log_above[nearest + 1, groups] < table.log_below[nearest, groups]
        use_upper = np.where(panel == nearest, use_upper, panel > 0)
        tail = self._log_tail_in_panel(z, groups, panel, use_upper)
        if (large := tail > -0.01).any():
            use_upper = use_upper ^ large
            tail[large] = self._log_tail_in_panel(
                z[large], groups[large], panel[large], use_upper[large]
            )
        return np.where(use_upper == upper, tail, log1mexp(tail)).reshape(shape)

    @ignore_float_errors
    def _log_tail_in_panel(self, z: Array, groups: Index, panel: Index, upper: Array) -> Array:
        table = self._table
        edge = np.clip(panel + upper, 0, len(table.edges) - 1)
        log_outside = np.where(upper, table.log_above[edge, groups], table.log_below[edge, groups])
        edge_z = table.edges[edge, groups]
        inside = (panel >= 0) & (panel < len(table.edges) - 1)
        log_partial = self._integrate_within_panel(np.where(inside, z, edge_z), edge_z, groups)
        tail = np.logaddexp(log_outside, log_partial)
        if (far := (tail < _LOG_MIN_TABULATED_TAIL) & np.isfinite(z)).any():
            start, stop = np.where(upper, z, -np.inf), np.where(upper, np.inf, z)
            tail[far] = self._integrate_interval(start[far], stop[far], groups[far])
        return np.where(np.isfinite(table.log_total[groups]) & ~np.isnan(z), tail, np.nan)

    def _integrate_within_panel(self, a: Array, b: Array, groups: Index) -> Array:
        """Return the log probability between `a` and `b`, which lie in one panel."""
        sums = [np.empty(0)]
        for chunk in iter_chunks(len(a), _CHUNK_SIZE):
            nodes = a[chunk] + (b - a)[chunk] * _UNIT_NODES
            sums.append(log_sum_exp(self._log_density(nodes, groups[chunk]) + _LOG_WEIGHTS))
        log_mass: Array = np.concatenate(sums) + np.log(abs(b - a)) - self._table.log_total[groups]
        return log_mass

    @ignore_float_errors
    def _integrate_interval(self, a: Array, b: Array, groups: Index) -> Array:
        """Return the log probability between any `a` and `b`, with full relative accuracy."""
        edges = np.clip(pad_with_infinity(self._table.edges[:, groups]), a, b)
        total = integrate_log(lambda z, i: self._log_density(z, groups[i]), edges)[0]
        log_mass: Array = total - self._table.log_total[groups]
        return log_mass

    @ignore_float_errors
    def log_interval_mass(self, low: Points, high: Points) -> Array:
        below, above = self.logcdf(high), self.logsf(low)
        log_tail = np.minimum(below, above)
        log_excluded = np.where(below < above, self.logcdf(low), self.logsf(high))
        between = np.where(log_tail == -np.inf, log_tail, log_difference(log_tail, log_excluded))
        if (cancelled := between < log_tail - 3).any():
            a, b, groups = (
                np.broadcast_to(array, between.shape)[cancelled]
                for array in (self.to_unconstrained(low), self.to_unconstrained(high), self._groups)
            )
            between[cancelled] = self._integrate_interval(a, np.maximum(a, b), groups)
        return between

    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        q = np.asarray(q, dtype=float)
        if not self._single_piece_first or q.ndim:
            return self._compute_panel_quantile(q, upper)
        x = self._cache.single_piece.find_quantile(float(1 - q if upper else q), self._index)
        if not (failed := np.isnan(x.value)).any():
            return x
        fallback = self.take(np.flatnonzero(failed))._compute_panel_quantile(q, upper)
        return ExtendedFloat.where(failed, fallback[np.cumsum(failed) - 1], x)

    def mode(self) -> Array:
        if not self._single_piece_first:
            return super().mode()
        modes = self._cache.single_piece.find_mode(self._index)
        if len(failed := np.flatnonzero(np.isnan(modes))):
            modes[failed] = Distribution.mode(self.take(failed))
        return modes

    def hdi(self, level: float) -> Region:
        if not self._single_piece_first:
            return super().hdi(level)
        bounds = self._cache.single_piece.find_hdi(level, self._index).T[:, None]
        mass = np.full(self.size, level)
        if len(failed := np.flatnonzero(np.isnan(bounds).any(axis=(1, 2)))):
            fallback, mass[failed] = Distribution.hdi(self.take(failed), level)
            padding = [(0, 0), (0, fallback.shape[1] - 1), (0, 0)]
            bounds = np.pad(bounds, padding, constant_values=np.nan)
            bounds[failed] = fallback
        return Region(bounds, mass)

    @ignore_float_errors
    def _compute_panel_quantile(self, q: Array, upper: bool) -> ExtendedFloat:
        shape, group_index = broadcast_group_index(q.shape, self.size)
        tail, above = to_smaller_tail(np.broadcast_to(q, shape).ravel(), upper)
        target, groups = np.log(tail), self._groups[group_index]
        proper = np.isfinite(self._table.log_total[groups])
        z = np.where(proper & (target == -np.inf), np.where(above, np.inf, -np.inf), np.nan)
        if (interior := proper & np.isfinite(target)).any():
            z[interior] = self._invert_tail(target[interior], groups[interior], above[interior])
        z = z.reshape(shape)
        at_bound = np.isinf(z)
        x = self._transform.from_unconstrained(np.where(at_bound, 0, z))[0]
        if not at_bound.any():
            return x
        return ExtendedFloat.where(at_bound, ExtendedFloat(np.where(z < 0, *self.support())), x)

    def _invert_tail(self, target: Array, groups: Index, upper: Array) -> Array:
        """Solve log tail = `target` for z, by Newton's method within the bracketing panel."""
        table, sign = self._table, np.where(upper, -1, 1)
        below = count_at_most(table.log_below, target, groups)
        above = count_at_most(-table.log_above, -target, groups)
        panel = np.clip(np.where(upper, above, below) - 1, 0, len(table.edges) - 2)
        ends = np.stack([panel, panel + 1]), groups
        low, high = table.edges[ends]

        def compute_residual(z: Array, index: Index) -> tuple[Array, Array]:
            columns = groups[index]
            panel = count_at_most(table.edges, z, columns) - 1
            tail = self._log_tail_in_panel(z, columns, panel, upper[index])
            derivative = np.exp(self._log_density(z, columns) - table.log_total[columns] - tail)
            return sign[index] * (tail - target[index]), derivative

        # For a near-normal density, the tail's normal score is nearly linear across a panel.
        first, last = ndtri_exp(np.where(upper, table.log_above[ends], table.log_below[ends]))
        fraction = (ndtri_exp(target) - first) / (last - first)
        start = low + (high - low) * np.where((fraction > 0) & (fraction < 1), fraction, 0.5)
        # The last Newton step is taken, and leaves an error of about its square.
        atol = 1e-10 * np.minimum(high - low, 1)
        in_far_tail = target < _LOG_MIN_TABULATED_TAIL
        low, high = np.where(in_far_tail, -np.inf, low), np.where(in_far_tail, np.inf, high)
        return find_root(compute_residual, low, high, start, atol=atol)

    def _log_expectations(
        self, log_f: Callable[[Array, Array, Index], Array], function_count: int
    ) -> Array:
        """Return log E f, `(function_count, n)`, for `log_f(log |x - center|, sign, group)`."""
        transform, groups = self._transform, self._groups

        def log_integrand(z: Array, group_index: Index) -> Array:
            weight = log_f(transform.take(group_index).log_offset(z), np.sign(z), group_index)
            logs: Array = self._log_density(z, groups[group_index]) + weight
            return logs

        is_divergent = detect_divergence(log_integrand, self.size)

        def log_convergent_integrand(z: Array, group_index: Index) -> Array:
            logs = log_integrand(z, group_index)
            return np.where(is_divergent[:, None, group_index], -np.inf, logs)

        edges = np.where(self.proper, pad_with_infinity(self.get_breakpoints()), 0)
        total = integrate_log(log_convergent_integrand, edges, components=function_count)[0]
        return np.where(is_divergent, np.inf, total) - self._log_total

    @cached_property
    @ignore_float_errors
    def _moments(self) -> tuple[Array, Array]:
        def log_powers(log: Array, sign: Array, _: Index) -> Array:
            return np.stack([*(np.where(sign == s, log, -np.inf) for s in (1, -1)), 2 * log])

        above, below, square = self._log_expectations(log_powers, 3)
        offset, rms = np.exp(above) - np.exp(below), np.exp(square / 2)
        sd = np.where(np.isinf(offset), np.inf, rms * np.sqrt(1 - (offset / rms) ** 2))
        if len(cancelled := np.flatnonzero(abs(offset) > 0.99 * rms)):
            # The mode is far from the bulk of the mass, so the subtraction above has cancelled.
            center = offset[cancelled]

            def log_square(log: Array, sign: Array, group_index: Index) -> Array:
                return log_squared_deviation(log, sign, center[group_index])[None]

            squares = self.take(cancelled)._log_expectations(log_square, 1)
            sd[cancelled] = np.exp(squares[0] / 2)
        return self._transform.center + offset, sd

    def mean(self) -> Array:
        return self._moments[0]

    def sd(self) -> Array:
        return self._moments[1]
