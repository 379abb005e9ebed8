"""Finite mixtures: of distributions of any types, or of many members of one family."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions import transforms
from priorly.distributions.algorithms import quantiles
from priorly.distributions.algorithms.breakpoints import broadcast_breakpoints, evaluate_density
from priorly.distributions.algorithms.discrete_hdi import PmfTable
from priorly.distributions.base import Distribution, Points
from priorly.distributions.derived.composite import (
    compute_mixture_mean,
    compute_mixture_sd,
    get_least_exact_method,
    normalize_log_weights,
)
from priorly.distributions.derived.finite import Finite
from priorly.distributions.points import as_extended
from priorly.distributions.protocol import HdiSolver
from priorly.distributions.transforms import UnconstrainingTransform, sort_breakpoints
from priorly.numerics.arrays import Array, Index, iter_chunks
from priorly.numerics.columns import stack_extended_rows, take_per_column
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.quadrature import log_sum_exp
from priorly.numerics.roots import find_root
from priorly.numerics.special import ignore_float_errors, log1mexp
lazy from priorly.distributions.algorithms import hdi

_CHUNK_SIZE = 200_000
_TAIL_PROBABILITIES = np.array([1e-17, 1e-11, 1e-7, 1e-4, 0.003, 0.04, 0.2])


class MixtureBase(Distribution):
    """A distribution whose probabilities are weighted averages of its components'."""

    @abstractmethod
    def _log_average(self, log_fn: Callable[..., Array], *points: ExtendedFloat) -> Array:
        """Return the log of the weighted average of `exp(log_fn(component, *points))`."""

    @abstractmethod
    def _compute_x_breakpoints(self) -> ExtendedFloat:
        """Return unsorted values of x, `(k, n)`, between which the continuous density is smooth."""

    @abstractmethod
    def _select_groups(self, index: Index) -> Self:
        """Implement `take` for a distribution with more than one group."""

    def take(self, index: Index) -> Self:
        if self.size == 1:
            return self
        subset = self._select_groups(index)
        # Keep the transform: a refitted one could change the meaning of the caller's z.
        if "_parametrization" in vars(self):
            transform, breakpoints = self._parametrization
            vars(subset)["_parametrization"] = transform.take(index), breakpoints[:, index]
        return subset

    def logpdf(self, x: Points) -> Array:
        return self._log_average(_compute_logpdf, as_extended(x))

    def logcdf(self, x: Points) -> Array:
        return self._log_tail(as_extended(x), upper=False)

    def logsf(self, x: Points) -> Array:
        return self._log_tail(as_extended(x), upper=True)

    def cdf(self, x: Points) -> Array:
        return np.minimum(np.exp(self._log_average(_LOG_TAIL_FUNCTIONS[False], as_extended(x))), 1)

    def sf(self, x: Points) -> Array:
        return np.minimum(np.exp(self._log_average(_LOG_TAIL_FUNCTIONS[True], as_extended(x))), 1)

    def _log_tail(self, x: ExtendedFloat, upper: bool) -> Array:
        tail = self._log_average(_LOG_TAIL_FUNCTIONS[upper], x)
        # A log probability near 0 is accurate only as the complement of the other tail.
        near_one = np.nonzero(tail > -0.01)
        if len(near_one[0]):
            points = x.broadcast_to(tail.shape)[near_one]
            other = self.take(near_one[-1])._log_average(_LOG_TAIL_FUNCTIONS[not upper], points)
            tail[near_one] = log1mexp(other)
        return tail

    def log_interval_mass(self, low: Points, high: Points) -> Array:
        bounds = as_extended(low), as_extended(high)
        between = self._log_average(lambda part, a, b: part.log_interval_mass(a, b), *bounds)
        return np.minimum(between, 0)

    @cached_property
    def _parametrization(self) -> tuple[UnconstrainingTransform, Array]:
        """The unconstraining transform, and the sorted breakpoints in its coordinate."""
        breakpoints = self._compute_x_breakpoints()
        breakpoints = breakpoints.broadcast_to((len(breakpoints.value), self.size))
        transform = UnconstrainingTransform.from_points(*self.support(), breakpoints.value)
        return transform, sort_breakpoints(transform.to_unconstrained(breakpoints))

    @ignore_float_errors
    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        x, log_jacobian = self._parametrization[0].from_unconstrained(np.asarray(z, dtype=float))
        return x, transforms.apply_jacobian(self.logpdf(x), log_jacobian)

    def to_unconstrained(self, x: Points) -> Array:
        return self._parametrization[0].to_unconstrained(as_extended(x))

    def get_breakpoints(self) -> Array:
        return self._integer_breakpoints if self.discrete else self._parametrization[1]

    @cached_property
    def _integer_breakpoints(self) -> Array:
        breakpoints = sort_breakpoints(np.round(self._compute_x_breakpoints().value))
        return np.clip(breakpoints, *self.support())


# These are module-level functions because `Compound` caches an interpolant for each.
def _compute_logpdf(component: Distribution, x: ExtendedFloat) -> Array:
    return component.logpdf(x)


_LOG_TAIL_FUNCTIONS: dict[bool, Callable[[Distribution, ExtendedFloat], Array]] = {
    False: lambda component, x: component.logcdf(x),
    True: lambda component, x: component.logsf(x),
}


def evaluate_breakpoints(distribution: Distribution) -> tuple[ExtendedFloat, Array]:
    """Return x at the breakpoints, and the approximate log mass around each."""
    z = broadcast_breakpoints(distribution)
    x, log_density = evaluate_density(distribution, z)
    with np.errstate(all="ignore"):
        return x, log_density + np.log(np.gradient(z, axis=0) + distribution.discrete)


@dataclass(frozen=True, eq=False)
class Mixture(MixtureBase):
    """A mixture of `components`. `log_weights` has shape `(k, n)` and need not be normalized.

    With both point masses and densities, `logpdf` is the density of the continuous part.
    """

    log_weights: Array
    components: Sequence[Distribution]

    def __post_init__(self) -> None:
        object.__setattr__(self, "log_weights", normalize_log_weights(self.log_weights))
        object.__setattr__(self, "discrete", all(part.discrete for part in self.components))
        object.__setattr__(self, "method", get_least_exact_method(*self.components))

    @classmethod
    def from_components(cls, components: Sequence[tuple[Array, Distribution]]) -> Distribution:
        """Build the simplest equivalent of the mixture of `components`, with log weights."""
        if len(components) == 1:
            return components[0][1]
        finite = [(weight, part) for weight, part in components if isinstance(part, Finite)]
        if len(finite) == len(components):
            return Finite.from_mixture(finite)
        weights, parts = zip(*components, strict=True)
        return cls(_broadcast_stack(weights), list(parts))

    @cached_property
    def size(self) -> int:
        return max(self.log_weights.shape[1], *(component.size for component in self.components))

    def _select_groups(self, index: Index) -> Self:
        weights = self.log_weights if self.log_weights.shape[1] == 1 else self.log_weights[:, index]
        return type(self)(weights, [component.take(index) for component in self.components])

    @property
    def proper(self) -> Array:
        absent = self.log_weights == -np.inf
        is_valid = self._map_components(lambda part: part.proper) & ~np.isnan(self.log_weights)
        proper: Array = (absent | is_valid).all(axis=0)
        return proper

    def _map_components(self, function: Callable[[Distribution], Array]) -> Array:
        return np.stack([np.broadcast_to(function(part), self.size) for part in self.components])

    def support(self) -> tuple[Array, Array]:
        absent = self.log_weights == -np.inf
        low = np.where(absent, np.inf, self._map_components(lambda part: part.support()[0]))
        high = np.where(absent, -np.inf, self._map_components(lambda part: part.support()[1]))
        return low.min(axis=0), high.max(axis=0)

    def _log_average(self, log_fn: Callable[..., Array], *points: ExtendedFloat) -> Array:
        terms = [(weight, log_fn(part, *points)) for weight, part in self.get_components()]
        return _log_weighted_sum(terms)

    def _select_components(self, discrete: bool) -> list[tuple[Array, Distribution]]:
        return [(w, part) for w, part in self.get_components() if part.discrete == discrete]

    def _log_partial_density(self, x: Points, discrete: bool) -> Array:
        """Return the log density of the discrete or of the continuous components alone."""
        components = self._select_components(discrete)
        return _log_weighted_sum([(weight, part.logpdf(x)) for weight, part in components])

    def logpdf(self, x: Points) -> Array:
        return self._log_partial_density(x, self.discrete)

    def _compute_x_breakpoints(self) -> ExtendedFloat:
        components = self._select_components(self.discrete)
        breakpoints = [evaluate_breakpoints(part)[0] for _, part in components]
        return stack_extended_rows(breakpoints, self.size)

    @ignore_float_errors
    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        components, q = self.get_components(), np.asarray(q, dtype=float)
        finite = [(weight, part) for weight, part in components if isinstance(part, Finite)]
        if len(finite) == len(components):
            return Finite.from_mixture(finite).quantile(q, upper)
        if self.discrete:
            return super().quantile(q, upper)
        # The components' quantiles bracket the mixture's.
        weights, parts = zip(*components, strict=True)
        part_quantiles = [part.quantile(q, upper) for part in parts]
        z = _broadcast_stack([self.to_unconstrained(x) for x in part_quantiles])
        low, high = np.fmin.reduce(z, axis=0), np.fmax.reduce(z, axis=0)
        start = np.sum([np.exp(w) * part_z for w, part_z in zip(weights, z, strict=True)], axis=0)
        jump = np.full(low.shape, np.nan)
        for part, x in zip(parts, part_quantiles, strict=True):
            if part.discrete:
                jump = np.where(self._is_quantile_jump(x.value, q, upper), x.value, jump)
        high = np.where(np.isnan(jump), high, low)
        x = quantiles.solve_quantile(self, q, upper, (low, start, high))
        discrete = self._select_components(discrete=True)
        if len(parts) > 1 and not discrete:
            return self._refine_flat_quantile(x, z, q, upper)
        # Root finding approaches the jump at any other point mass, but may not reach it.
        for _, part in discrete:
            nearest = part.find_nearest(x.value) if isinstance(part, Finite) else x.value.round()
            jump = np.where(self._is_quantile_jump(nearest, q, upper), nearest, jump)
        if np.isnan(jump).all():
            return x
        return ExtendedFloat.where(np.isnan(jump), x, ExtendedFloat(jump))

    def _refine_flat_quantile(
        self, result: ExtendedFloat, component_z: Array, q: Array, upper: bool
    ) -> ExtendedFloat:
        """Refine quantiles where `q` is exactly the total weight of the components on one side.

        The CDF is flat there to float64 precision, so solve for equal tail mass from the two sides.
        """
        z = self.to_unconstrained(result)
        left = component_z < z
        weights = np.stack([np.broadcast_to(w, z.shape) for w, _ in self.get_components()])
        tied = abs((np.exp(weights) * (left != upper)).sum(axis=0) - q) < 4e-15 * q
        if not (tied := tied & (q < 1)).any():
            return result
        tied_groups = self.broadcast_groups(z.shape).take(np.flatnonzero(tied))
        left, weights, component_z = left[:, tied], weights[:, tied], component_z[:, tied]

        def compute_residual(trial_z: Array, index: Index) -> Array:
            subset = tied_groups.take(index)
            x = subset.from_unconstrained(trial_z)[0]
            parts = [part for _, part in subset.get_components()]
            below = weights[:, index] + _broadcast_stack([part.logcdf(x) for part in parts])
            above = weights[:, index] + _broadcast_stack([part.logsf(x) for part in parts])
            log_from_right = log_sum_exp(np.where(left[:, index], -np.inf, below))
            return log_from_right - log_sum_exp(np.where(left[:, index], above, -np.inf))

        roots = np.full(z.shape, np.nan)
        low, high = component_z.min(axis=0), component_z.max(axis=0)
        roots[tied] = find_root(compute_residual, low, high, z[tied], atol=1e-15)
        return ExtendedFloat.where(np.isnan(roots), result, self.from_unconstrained(roots)[0])

    def _is_quantile_jump(self, x: Array, q: Array, upper: bool) -> Array:
        """Return a mask of where a point mass at `x` takes the tail probability across `q`."""
        jump, tolerance = np.exp(self._log_partial_density(x, discrete=True)), 1e-13 * q
        excess = q - self.sf(x) if upper else self.cdf(x) - q
        crosses: Array = (jump > 0) & (excess >= -tolerance) & (excess < jump - tolerance)
        return crosses

    def mean(self) -> Array:
        means = self._map_components(lambda part: part.mean())
        return compute_mixture_mean(self.log_weights, means)

    def sd(self) -> Array:
        means = self._map_components(lambda part: part.mean())
        sds = self._map_components(lambda part: part.sd())
        return compute_mixture_sd(self.log_weights, means, sds)

    def moment(self, power: float) -> Array | None:
        moments = [component.moment(power) for component in self.components]
        known = [moment for moment in moments if moment is not None]
        if len(known) < len(moments):
            return None
        return compute_mixture_mean(self.log_weights, _broadcast_stack(known))

    def build_hdi_solver(self) -> HdiSolver:
        discrete, continuous = self._select_components(True), self._select_components(False)
        if not discrete:
            return super().build_hdi_solver()
        point_masses = Mixture.from_components(discrete)
        if not continuous and not isinstance(point_masses, Finite):
            return super().build_hdi_solver()
        if isinstance(point_masses, Finite):
            values, log_probs = point_masses.table
        else:
            values, log_probs = hdi.tabulate_pmf(point_masses)
        if not continuous:
            return PmfTable(values, np.broadcast_to(log_probs, (len(values), self.size)))
        density = Mixture.from_components(continuous)
        if density.size < self.size:
            # Each group needs its own HDI of the one density, at its own level.
            density = Mixture(np.zeros((1, self.size)), [density])
        log_discrete_mass, log_continuous_mass = (
            log_sum_exp(np.stack([weight for weight, _ in parts]))
            for parts in (discrete, continuous)
        )
        table = PmfTable(values, log_probs + log_discrete_mass)
        return hdi.MixedTypeSolver(table, density, np.exp(log_continuous_mass))

    def get_components(self) -> list[tuple[Array, Distribution]]:
        return self._flat_components

    @cached_property
    def _flat_components(self) -> list[tuple[Array, Distribution]]:
        leaves = []
        for weight, component in zip(self.log_weights, self.components, strict=True):
            for leaf_weight, leaf in component.get_components():
                log_weight = np.where(weight == -np.inf, weight, weight + leaf_weight)
                leaves.append((np.broadcast_to(log_weight, self.size), leaf))
        return leaves


def _broadcast_stack(columns: Sequence[Array]) -> Array:
    return np.stack(np.broadcast_arrays(*(np.atleast_1d(column) for column in columns)))


def _log_weighted_sum(terms: list[tuple[Array, Array]]) -> Array:
    """Return log Σ exp(weight + term), ignoring terms with zero weight, which may be NaN."""
    with np.errstate(all="ignore"):
        logs = [np.where(weight == -np.inf, weight, weight + term) for weight, term in terms]
    return log_sum_exp(_broadcast_stack(logs))


@dataclass(frozen=True, eq=False)
class MixtureSameFamily(MixtureBase):
    """`log_weights` has shape `(k, n)`; `stacked` has k·n groups, indexed `node * n + group`."""

    log_weights: Array
    stacked: Distribution
    error: float = 0.0
    """The error of its probabilities relative to the integral that it approximates."""

    method = "quadrature"

    def __post_init__(self) -> None:
        object.__setattr__(self, "log_weights", normalize_log_weights(self.log_weights))
        object.__setattr__(self, "discrete", self.stacked.discrete)

    @property
    def size(self) -> int:
        return int(self.log_weights.shape[1])

    def _select_groups(self, index: Index) -> Self:
        positions = np.arange(len(self.log_weights))[:, None] * self.size + index
        stacked = self.stacked.take(positions.ravel())
        return type(self)(self.log_weights[:, index], stacked, self.error)

    def _reshape_by_node(self, column: Array) -> Array:
        return np.broadcast_to(column, (self.log_weights.size,)).reshape(self.log_weights.shape)

    @property
    def proper(self) -> Array:
        is_valid = self._reshape_by_node(self.stacked.proper) & ~np.isnan(self.log_weights)
        return np.asarray(is_valid.all(axis=0))

    def support(self) -> tuple[Array, Array]:
        low, high = self.stacked.support()
        return self._reshape_by_node(low).min(axis=0), self._reshape_by_node(high).max(axis=0)

    def _log_average(self, log_fn: Callable[..., Array], *points: ExtendedFloat) -> Array:
        node_count, group_count = self.log_weights.shape
        shape = np.broadcast_shapes((group_count,), *(x.value.shape for x in points))
        rows = [x.broadcast_to(shape).map(lambda a: a.reshape(-1, group_count)) for x in points]
        average = np.empty(rows[0].value.shape)
        step = max(_CHUNK_SIZE // (node_count * group_count), 1)
        for chunk in iter_chunks(len(average), step):
            logs = log_fn(self.stacked, *(_tile_chunk(x, chunk, node_count) for x in rows))
            with np.errstate(all="ignore"):
                terms = logs.reshape(-1, node_count, group_count) + self.log_weights
            terms = np.where(self.log_weights == -np.inf, -np.inf, terms)
            average[chunk] = log_sum_exp(terms, axis=1)
        return average.reshape(shape)

    def _compute_x_breakpoints(self) -> ExtendedFloat:
        return compute_mixture_breakpoints(self.log_weights, self.stacked, *self.support())

    def mean(self) -> Array:
        return compute_mixture_mean(self.log_weights, self._reshape_by_node(self.stacked.mean()))

    def sd(self) -> Array:
        means, sds = map(self._reshape_by_node, (self.stacked.mean(), self.stacked.sd()))
        return compute_mixture_sd(self.log_weights, means, sds)

    def moment(self, power: float) -> Array | None:
        if (moments := self.stacked.moment(power)) is None:
            return None
        return compute_mixture_mean(self.log_weights, self._reshape_by_node(moments))


def _tile_chunk(x: ExtendedFloat, chunk: slice, node_count: int) -> ExtendedFloat:
    return x.map(lambda array: np.tile(array[chunk], node_count))


def compute_mixture_breakpoints(
    log_weights: Array, stacked: Distribution, low: Array, high: Array
) -> ExtendedFloat:
    """Approximate a mixture's quantiles by those of its components' mass-weighted breakpoints."""
    group_count = log_weights.shape[1]
    x, log_mass = evaluate_breakpoints(stacked)
    with np.errstate(all="ignore"):
        mass = np.exp(normalize_log_weights(log_mass) + log_weights.ravel())
    x = x.broadcast_to(mass.shape).map(lambda array: array.reshape(-1, group_count))
    z, mass = x.value, np.nan_to_num(mass).reshape(-1, group_count)
    if not stacked.discrete:
        z = UnconstrainingTransform.from_points(low, high, x.value).to_unconstrained(x)
    order = np.argsort(np.where(np.isfinite(z), z, np.nan), axis=0)
    mass = take_per_column(np.where(np.isfinite(z), mass, 0), order)
    below, above = np.cumsum(mass, axis=0), np.cumsum(mass[::-1], axis=0)
    rows = [(below < probability).sum(axis=0) for probability in (*_TAIL_PROBABILITIES, 0.5)]
    rows += [len(mass) - 1 - (above < tail).sum(axis=0) for tail in _TAIL_PROBABILITIES]
    chosen = take_per_column(order, np.clip(rows, 0, len(mass) - 1))
    return x.map(lambda array: take_per_column(array, chosen))
