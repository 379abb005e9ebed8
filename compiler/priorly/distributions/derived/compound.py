"""Compound distributions: a parameter is marginalized out by quadrature or summation."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Self

import numpy as np

from priorly.distributions.algorithms.expectation import log_expectation, log_squared_deviation
from priorly.distributions.base import Distribution
from priorly.distributions.derived.composite import broadcast_group_index
from priorly.distributions.derived.mixture import MixtureBase
from priorly.distributions.points import broadcast_flat
from priorly.numerics.arrays import Array, Index
from priorly.numerics.columns import stack_extended_rows
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.interpolation import LazyLogInterpolant
from priorly.numerics.special import ignore_float_errors

type ConditionalFunction = Callable[[ExtendedFloat, Index], Distribution]
_TAIL_PROBABILITIES = np.array([1e-16, 1e-8, 1e-3, 0.1])[:, None]
_MIN_POINTS_TO_INTERPOLATE = 20


class Compound(MixtureBase):
    """The average of `conditional_fn(theta, group_index)` over theta ~ `mixing`.

    `theta` has shape `(..., P)` and `group_index` `(P,)`. A `mixing` distribution with one group
    broadcasts to `size` groups.
    """

    error = 1e-10

    def __init__(
        self, mixing: Distribution, conditional_fn: ConditionalFunction, size: int | None = None
    ):
        self.mixing = mixing
        self._conditional_fn = conditional_fn
        self._groups: Index = np.arange(size or mixing.size)
        self._root = self
        typical = self._build_conditional(mixing.quantile(0.5))
        is_discrete_mixing = all(component.discrete for _, component in mixing.get_components())
        self.discrete = typical.discrete
        is_sum = is_discrete_mixing and typical.method != "quadrature"
        self.method = "sum" if is_sum else "quadrature"

    @property
    def size(self) -> int:
        return len(self._groups)

    def _select_groups(self, index: Index) -> Self:
        subset = object.__new__(type(self))
        subset.discrete, subset.method = self.discrete, self.method
        subset._conditional_fn, subset._root = self._conditional_fn, self._root
        subset.mixing, subset._groups = self.mixing.take(index), self._groups[index]
        return subset

    @property
    def proper(self) -> Array:
        return np.broadcast_to(self.mixing.proper, self.size)

    def _build_conditional(self, theta: ExtendedFloat) -> Distribution:
        shape = np.broadcast_shapes(theta.value.shape, (self.size,))
        return self._conditional_fn(theta.broadcast_to(shape), self._groups)

    @ignore_float_errors
    def support(self) -> tuple[Array, Array]:
        thetas = np.stack(np.broadcast_arrays(*self.mixing.support(), self.mixing.ppf(0.5)))
        bounds = self._build_conditional(ExtendedFloat(thetas)).support()
        low, high = (np.broadcast_to(bound, (3, self.size)) for bound in bounds)
        return np.fmin.reduce(low), np.fmax.reduce(high)

    def _log_average(self, log_fn: Callable[..., Array], *points: ExtendedFloat) -> Array:
        """Integrate `log_fn`, or interpolate it for the many points of an enclosing integral."""
        x, root = points[0], self._root
        has_few_points = x.value.size < _MIN_POINTS_TO_INTERPOLATE * root.size
        if len(points) > 1 or self.discrete or has_few_points:
            return self._integrate_mixing(log_fn, *points)
        transform, breakpoints = root._parametrization

        def integrate_at(z: Array, groups: Index) -> Array:
            x = transform.take(groups).from_unconstrained(z)[0]
            return root.take(groups)._integrate_mixing(log_fn, x)

        if log_fn not in root._interpolants:
            noise = np.zeros(root.size)
            root._interpolants[log_fn] = LazyLogInterpolant(integrate_at, breakpoints, noise)
        z = transform.take(self._groups).to_unconstrained(x)
        z, groups = np.broadcast_arrays(z, self._groups)
        log = root._interpolants[log_fn](np.where(np.isfinite(z), z, 0), groups)
        if (at_bound := ~np.isfinite(z)).any():
            bounds = x.broadcast_to(z.shape)[at_bound]
            log[at_bound] = root.take(groups[at_bound])._integrate_mixing(log_fn, bounds)
        return log

    @cached_property
    def _varying_bounds(self) -> list[int]:
        """The support bounds (0 lower, 1 upper) that depend on theta, as a uniform's do."""
        if self.discrete:
            return []
        bounds = self._build_conditional(self.mixing.quantile(np.array([[0.3], [0.7]]))).support()
        pairs = (np.broadcast_to(bound, (2, self.size)) for bound in bounds)
        return [side for side, (first, second) in enumerate(pairs) if np.any(first != second)]

    @cached_property
    def _interpolants(self) -> dict[Callable[..., Array], LazyLogInterpolant]:
        return {}

    def _integrate_mixing(self, log_fn: Callable[..., Array], *points: ExtendedFloat) -> Array:
        shape = np.broadcast_shapes(*(x.value.shape for x in points))
        shape, group_index = broadcast_group_index(shape, self.size)
        flat, groups = [broadcast_flat(x, shape) for x in points], self._groups[group_index]

        def log_f(theta: ExtendedFloat, index: Index) -> Array:
            return log_fn(self._conditional_fn(theta, groups[index]), *(x[index] for x in flat))

        def compute_bound_offset(side: int, theta: ExtendedFloat, index: Index) -> Array:
            bound = self._conditional_fn(theta, groups[index]).support()[side]
            return np.broadcast_to(bound - flat[0].value[index], theta.value.shape)

        jumps = [partial(compute_bound_offset, side) for side in self._root._varying_bounds]
        average = log_expectation(self.mixing, log_f, group_index, bounded=True, jumps=jumps)
        return np.where(self.proper, average.reshape(shape), np.nan)

    @ignore_float_errors
    def _compute_x_breakpoints(self) -> ExtendedFloat:
        """Return the conditional's center at several thetas, and its breakpoints at a few."""
        breakpoints = []
        for _, component in self.mixing.get_components():
            lower = component.quantile(_TAIL_PROBABILITIES)
            upper = component.quantile(_TAIL_PROBABILITIES[::-1], upper=True)
            median = component.quantile(np.full((1, 1), 0.5))
            theta = stack_extended_rows([lower, median, upper], self.size)
            theta_count = len(theta.value)
            conditionals = self._build_conditional(theta).broadcast_groups((theta_count, self.size))
            z = conditionals.get_breakpoints()
            z = np.broadcast_to(z, (len(z), theta_count * self.size))
            x = ExtendedFloat(z) if self.discrete else conditionals.from_unconstrained(z)[0]
            # Of the grid of breakpoints by thetas, keep the middle column and row, and corners.
            grid = np.arange(len(z) * theta_count).reshape(len(z), theta_count)
            sampled = np.round(np.linspace(0, len(z) - 1, theta_count)).astype(int)
            corners = grid[[0, 0, -1, -1], [0, -1, 0, -1]]
            rows = np.concatenate([grid[sampled, theta_count // 2], grid[len(z) // 2], corners])
            breakpoints.append(x.map(lambda array: array.reshape(-1, self.size))[rows])
        return stack_extended_rows(breakpoints, self.size)

    @cached_property
    @ignore_float_errors
    def _moments(self) -> tuple[Array, Array]:
        groups = np.arange(self.size)
        typical = self._build_conditional(self.mixing.quantile(0.5))
        typical_mean = np.broadcast_to(typical.mean(), self.size)
        center = np.where(np.isfinite(typical_mean), typical_mean, 0)

        def average_offset(log_f: Callable[[Array, Array, Index], Array]) -> Array:
            def log_integrand(theta: ExtendedFloat, index: Index) -> Array:
                offset = self._conditional_fn(theta, self._groups[index]).mean() - center[index]
                return log_f(np.log(abs(offset)), np.sign(offset), index)

            return log_expectation(self.mixing, log_integrand, groups)

        def log_sd(theta: ExtendedFloat, index: Index) -> Array:
            return np.log(self._conditional_fn(theta, self._groups[index]).sd())

        above = average_offset(lambda log, sign, _: np.where(sign > 0, log, -np.inf))
        below = average_offset(lambda log, sign, _: np.where(sign < 0, log, -np.inf))
        offset = np.exp(above) - np.exp(below)
        shift = np.where(np.isfinite(offset), offset, 0)
        log_between = average_offset(lambda log, s, i: log_squared_deviation(log, s, shift[i]))
        log_within = log_expectation(self.mixing, lambda theta, i: 2 * log_sd(theta, i), groups)
        between, within = np.exp(log_between / 2), np.exp(log_within / 2)
        defined = self.proper & ~np.isnan(typical_mean)
        low, high = self.support()
        if (is_heavy_tailed := (within == np.inf) & (low == -np.inf) & (high == np.inf)).any():
            # If the expected sd is infinite, both signed parts of the mean diverge.
            is_divergent = log_expectation(self.mixing, log_sd, groups) == np.inf
            defined &= ~(is_heavy_tailed & np.isfinite(typical.sd()) & is_divergent)
        mean = np.where(defined, center + offset, np.nan)
        return mean, np.where(np.isnan(mean), np.nan, np.hypot(between, within))

    def mean(self) -> Array:
        return self._moments[0]

    def sd(self) -> Array:
        return self._moments[1]
