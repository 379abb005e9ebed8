"""The difference or ratio of two positive quantities, from a table of their joint distribution.

Each has a uniform grid on a stretched logarithmic scale, which resolves mass near a bound. A
probability is a sum over the grid of the outer quantity, of the inner one's tail at the value that
gives the requested difference.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from priorly.distributions.base import Distribution, Points, as_extended
from priorly.distributions.transforms import (
    UnconstrainingTransform,
    sort_breakpoints,
)
from priorly.inference.queries.hierarchical.convolution import (
    STENCIL,
    AbsoluteErrorDistribution,
    interpolate_stencil,
)
from priorly.numerics.arrays import Array, Index, iter_chunks
from priorly.numerics.columns import take_per_column
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.quadrature import log_sum_exp
from priorly.numerics.special import ignore_float_errors

_POINT_CHUNK_SIZE = 40_000
_NEGLIGIBLE = 1e-130
"""Products of smaller factors would be subnormal, on which processors are very slow."""
_NEAR_BOUNDS = np.array([[-5.0], [5.0]])
_TAIL_LEVELS = np.array([1e-11, 1e-6, 1e-3, 0.03, 0.2, 0.5])
_BREAKPOINT_LEVELS = np.r_[_TAIL_LEVELS, 1 - _TAIL_LEVELS[::-1]]


class GridAxis(NamedTuple):
    """For each group, a uniform grid from `first` to `last` in asinh(z / `width`)."""

    transform: UnconstrainingTransform
    width: Array
    first: Array
    last: Array

    @classmethod
    def from_mixture(
        cls,
        components: Distribution,
        mean: Array,
        sd: Array,
        endpoints: tuple[ExtendedFloat, ExtendedFloat],
        weights: Array,
    ) -> GridAxis:
        """Cover `components`, at index `node * batch + group`, with `weights` `(nodes, batch)`."""
        mean, sd = mean.reshape(weights.shape), sd.reshape(weights.shape)
        low, high = (np.full(weights.shape[1], np.ravel(x)[0]) for x in components.support())
        log_mean = (weights * np.log(mean)).sum(axis=0)
        transform = UnconstrainingTransform.from_center(low, high, np.exp(log_mean), high)
        relative = sd / mean + sd / (high - mean)
        width = np.minimum(2 * np.exp((weights * np.log(relative)).sum(axis=0)), 1.5)
        limits = (
            transform.to_unconstrained(x.map(lambda part: part.reshape(weights.shape)))
            for x in endpoints
        )
        below, above = (np.where(weights > 0, np.arcsinh(z / width), 0) for z in limits)
        return cls(transform, width, below.min(axis=0) - 0.3, above.max(axis=0) + 0.3)

    def take(self, index: Index) -> GridAxis:
        return GridAxis(self.transform.take(index), *(part[index] for part in self[1:]))

    def where(self, mask: Array, other: GridAxis) -> GridAxis:
        def select_fields(first: Iterable[Array], second: Iterable[Array]) -> list[Array]:
            return [np.where(mask, *pair) for pair in zip(first, second, strict=True)]

        fields = select_fields(vars(self.transform).values(), vars(other.transform).values())
        return GridAxis(UnconstrainingTransform(*fields), *select_fields(self[1:], other[1:]))

    def from_fraction(self, fraction: Array) -> tuple[ExtendedFloat, Array]:
        """Return x at `fraction` of the axis, and the log of dx / d`fraction`."""
        y = self.first + (self.last - self.first) * fraction
        x, log_jacobian = self.transform.from_unconstrained(self.width * np.sinh(y))
        return x, log_jacobian + np.log(self.width * np.cosh(y) * (self.last - self.first))

    def to_fraction(self, x: ExtendedFloat) -> Array:
        y = np.arcsinh(self.transform.to_unconstrained(x) / self.width)
        return np.nan_to_num((y - self.first) / (self.last - self.first), posinf=2, neginf=-1)


class HalfPlaneTables(NamedTuple):
    """Tables of shape `(batch, outer, inner)`, already weighted by the outer grid step."""

    outer: GridAxis
    inner: GridAxis
    is_outer_larger: Array
    """Where the outer quantity is the larger one."""
    tails: Array
    log_densities: Array


@dataclass(frozen=True)
class DifferenceTables:
    half_planes: tuple[HalfPlaneTables, HalfPlaneTables]
    """The tables where the first quantity is the larger, and where the second is."""
    is_ratio: bool
    breakpoints: ExtendedFloat

    @classmethod
    @ignore_float_errors
    def from_marginals(
        cls,
        marginals: tuple[Distribution, Distribution],
        axes: tuple[GridAxis, GridAxis],
        weights: Array,
        is_ratio: bool,
        grid_size: int,
    ) -> DifferenceTables:
        node_count, size = weights.shape
        masses, tails, breakpoints, boundary_masses = [], [], [], []
        for distribution, axis in zip(marginals, axes, strict=True):
            x, log_jacobian = axis.from_fraction(np.linspace(0, 1, grid_size)[:, None])
            node, group = np.nonzero(weights)
            subset, points = distribution.take(node * size + group), x[:, group]
            mass, cdf = np.zeros((2, size, grid_size, node_count))
            density = np.exp(subset.logpdf(points) + log_jacobian[:, group])
            mass[group, :, node] = np.nan_to_num(density).T
            cdf[group, :, node] = subset.cdf(points).T
            mass[mass < _NEGLIGIBLE], cdf[cdf < _NEGLIGIBLE] = 0, 0
            masses.append(mass)
            tails.append(cdf)
            mixed = np.einsum("gsk,kg->sg", cdf, weights)
            rows = (mixed < _BREAKPOINT_LEVELS[:, None, None]).sum(axis=1)
            breakpoints.append(axis.from_fraction(rows / (grid_size - 1))[0])
            near_bounds = axis.transform.from_unconstrained(_NEAR_BOUNDS)[0]
            rows = np.clip(axis.to_fraction(near_bounds), 0, 1) * (grid_size - 1)
            low, high = take_per_column(mixed, rows.astype(int))
            boundary_masses.append((low, np.where(axis.transform.high < np.inf, 1 - high, -1)))

        def build_half_plane(larger: int, smaller: int) -> HalfPlaneTables:
            # The inner quantity crosses one of its bounds, so choose the one with less mass there.
            is_outer_larger = is_ratio | (boundary_masses[smaller][0] < boundary_masses[larger][1])
            subset = is_outer_larger[:, None, None]
            outer = np.where(subset, masses[larger], masses[smaller])
            outer = outer * weights.T[:, None] / (grid_size - 1)
            inner = np.where(subset, masses[smaller], masses[larger]).swapaxes(1, 2)
            return HalfPlaneTables(
                axes[larger].where(is_outer_larger, axes[smaller]),
                axes[smaller].where(is_outer_larger, axes[larger]),
                is_outer_larger,
                outer @ np.where(subset, tails[smaller], 1 - tails[larger]).swapaxes(1, 2),
                np.log(np.fmax(outer @ inner, _NEGLIGIBLE)),
            )

        first, second = breakpoints[0], breakpoints[1][::-1]
        contrasts = first / second if is_ratio else first - second
        return cls((build_half_plane(0, 1), build_half_plane(1, 0)), is_ratio, contrasts)

    def compute_log_density(
        self, half_plane: HalfPlaneTables, x: ExtendedFloat, groups: Index
    ) -> Array:
        inner, fraction, logs = self._interpolate_table(
            half_plane, half_plane.log_densities, x, groups
        )
        is_valid = (fraction > 0) & (fraction < 1) & (logs > np.log(_NEGLIGIBLE) + 60)
        logs -= half_plane.inner.take(groups).from_fraction(fraction)[1]
        if self.is_ratio:
            logs += inner.log - x.log
        return log_sum_exp(np.where(is_valid, logs, -np.inf))

    def compute_tail(self, half_plane: HalfPlaneTables, x: ExtendedFloat, groups: Index) -> Array:
        """Return the probability of lying beyond `x`, away from equality of the two quantities."""
        _, _, tails = self._interpolate_table(half_plane, half_plane.tails, x, groups)
        total: Array = tails.sum(axis=0)
        return total

    def _interpolate_table(
        self, half_plane: HalfPlaneTables, table: Array, x: ExtendedFloat, groups: Index
    ) -> tuple[ExtendedFloat, Array, Array]:
        grid_size = table.shape[1]
        fractions = np.linspace(0, 1, grid_size)[:, None]
        outer, _ = half_plane.outer.take(groups).from_fraction(fractions)
        if self.is_ratio:
            inner = outer * ExtendedFloat.from_log(-np.abs(x.log))
        else:
            sign = np.where(half_plane.is_outer_larger[groups], -1.0, 1.0)
            inner = outer + abs(x) * ExtendedFloat(sign)
        fraction = half_plane.inner.take(groups).to_fraction(inner)
        position = np.clip(fraction, 0, 1) * (grid_size - 1)
        left = np.clip(position.astype(int), -STENCIL[0], grid_size - 1 - STENCIL[-1])
        rows = (groups * grid_size + np.arange(grid_size)[:, None]) * grid_size + left
        stencils = table.ravel()[rows[..., None] + STENCIL]
        return inner, fraction, interpolate_stencil(stencils, position - left)


@dataclass(frozen=True, eq=False)
class GridDifference(AbsoluteErrorDistribution):
    """A distribution from `DifferenceTables`. Its absolute error leaves far tails unresolved."""

    tables: DifferenceTables
    groups: Index
    """-1 for a group that has no table; the enclosing mixture gives it zero weight."""

    def support(self) -> tuple[Array, Array]:
        low = 0 if self.tables.is_ratio else -np.inf
        return np.full(self.size, float(low)), np.full(self.size, np.inf)

    @ignore_float_errors
    def _evaluate_half_planes(
        self, function: Callable[[HalfPlaneTables, ExtendedFloat, Index], Array], x: Points
    ) -> tuple[Array, Array]:
        """Return `function` at each `x`, and whether the first quantity is larger there."""
        tables, x = self.tables, as_extended(x)
        shape = np.broadcast_shapes(x.value.shape, self.groups.shape)
        x, groups = x.broadcast_to(shape).map(np.ravel), np.broadcast_to(self.groups, shape).ravel()
        is_first_larger = x.log > 0 if tables.is_ratio else x.sign > 0
        is_first_larger &= x.value >= 0
        result = np.zeros(len(groups))
        chunk_size = _POINT_CHUNK_SIZE // tables.half_planes[0].tails.shape[1]
        for half_plane, is_first in zip(tables.half_planes, (True, False), strict=True):
            index = np.flatnonzero((is_first_larger == is_first) & (groups >= 0))
            for chunk in iter_chunks(len(index), chunk_size):
                result[index[chunk]] = function(half_plane, x[index[chunk]], groups[index[chunk]])
        return result.reshape(shape), is_first_larger.reshape(shape)

    def logpdf(self, x: Points) -> Array:
        logs = self._evaluate_half_planes(self.tables.compute_log_density, x)[0]
        return np.where(np.isnan(logs) | (as_extended(x).value < self.support()[0]), -np.inf, logs)

    def cdf(self, x: Points) -> Array:
        tail, is_first_larger = self._evaluate_half_planes(self.tables.compute_tail, x)
        probability = np.clip(np.where(is_first_larger, 1 - tail, tail), 0, 1)
        return np.where(as_extended(x).value < self.support()[0], 0, probability)

    @ignore_float_errors
    def get_breakpoints(self) -> Array:
        return sort_breakpoints(self.to_unconstrained(self.tables.breakpoints[:, self.groups]))
