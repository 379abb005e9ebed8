"""The distribution of an expression with an interpolated density, for use at many points."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from priorly.distributions.algorithms.level_sets import LOG_DENSITY_ATOL
from priorly.distributions.base import Distribution, Points, Region, as_extended
from priorly.distributions.transforms import UnconstrainingTransform
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import get_marginal, is_smooth_unimodal
from priorly.inference.queries.exact.expression_distribution import (
    ExpressionDistribution,
    MixedTypeExpression,
)
from priorly.inference.queries.exact.partition_of_unity import MassExtent
from priorly.inference.queries.rewriting import has_kink
from priorly.numerics.arrays import Array, Index
from priorly.numerics.chebyshev import BatchFunction
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.interpolation import (
    LazyLogInterpolant,
    PiecewiseLogDensity,
    fit_log_densities,
)
from priorly.numerics.special import EPSILON, ignore_float_errors

TABULATION_ATOL = 1e-11
"""Absolute error of any probability, without far-tail interpolation."""
FAR_TAIL_PROBABILITY = 5e-3
"""A probability below this needs far-tail interpolation."""
MIN_LOG_PROBABILITY = -24_000.0
"""Far tails are interpolated down to this log probability, which is below 1e-10000."""
_MAX_MASS_ERROR, _MIN_POINT_MASS = 3e-10, 1e-3
_MAX_ROUNDING_NOISE = 2e-11
_MIN_RESOLVED_TAIL = 1e-8


@ignore_float_errors
def tabulate_distribution(exact: ExpressionDistribution) -> Distribution:
    """Interpolate the log density of `exact`.

    Returns a `MixedTypeExpression` if there is a point mass, and `exact` itself if the interpolant
    does not integrate to 1.
    """
    breakpoints, noise = exact.get_breakpoints()[1:-1], _estimate_rounding_noise(exact)
    cusps = [np.broadcast_to(exact.to_unconstrained(x), exact.size) for x in exact.find_cusps()]
    cusp_masses = (_compute_cusp_mass(cusp, exact, breakpoints) for cusp in cusps)
    if any(np.any(mass > _MAX_MASS_ERROR) for mass in cusp_masses):
        return MixedTypeExpression(exact.tree, exact.context)
    table = fit_log_densities(
        lambda z, batch_index: exact.take(batch_index).from_unconstrained(z)[1],
        breakpoints,
        np.reshape(cusps, (-1, exact.size)),
        noise,
    )
    if np.any(table.log_totals < -_MIN_POINT_MASS - noise):
        return MixedTypeExpression(exact.tree, exact.context)
    if not np.all(np.abs(table.log_totals) < _MAX_MASS_ERROR + noise):
        return exact
    is_smooth = not cusps and not has_kink(exact.tree)
    is_unimodal = is_smooth and all(map(is_smooth_unimodal, _generate_marginals(exact)))
    return TabulatedExpression(
        exact, table, np.arange(exact.size), exact.transform, breakpoints, is_unimodal
    )


def _generate_marginals(exact: ExpressionDistribution) -> Iterator[Distribution]:
    for variable in exact.context.get_free_variables(exact.tree):
        yield get_marginal(exact.context, variable)


def _compute_cusp_mass(cusp: Array, exact: ExpressionDistribution, breakpoints: Array) -> Array:
    """Return the mass closer to `cusp` than the interpolant's pieces can resolve."""
    inside = (cusp > breakpoints[0]) & (cusp < breakpoints[-1])
    if not inside.any():
        return np.zeros(1)
    radius = 1e-70 * np.ptp(breakpoints, axis=0) + 1e-15 * np.abs(cusp)
    z = np.where(inside, [cusp - radius, cusp + radius], 0)
    below, above = exact.cdf(exact.transform.from_unconstrained(z)[0])
    return np.where(inside, above - below, 0)


def _estimate_rounding_noise(exact: ExpressionDistribution) -> Array:
    """Return the float64 rounding error of the log density, large for a narrow distribution."""

    def compute_location_to_width(x: ExtendedFloat) -> Array:
        median = x[len(x.value) // 2]
        ratio: Array = np.exp(np.minimum(median.log, median.log1m) - (x[-1] - x[0]).log)
        return np.nan_to_num(ratio, posinf=0)

    breakpoints, _ = exact.transform.from_unconstrained(exact.get_breakpoints())
    ratio = compute_location_to_width(breakpoints)
    extents = map(MassExtent, _generate_marginals(exact))
    marginal_ratio = min(compute_location_to_width(extent.breakpoints).min() for extent in extents)
    noise: Array = 100 * EPSILON * np.maximum(ratio, marginal_ratio)
    return noise


@dataclass(frozen=True, eq=False)
class TabulatedExpression(Distribution):
    """An `ExpressionDistribution` whose log density is interpolated in unconstrained space."""

    exact: ExpressionDistribution
    table: PiecewiseLogDensity
    groups: Index
    transform: UnconstrainingTransform
    breakpoints: Array
    is_smooth_unimodal: bool

    method = "quadrature"

    @property
    def size(self) -> int:
        return len(self.groups)

    def take(self, index: Index) -> TabulatedExpression:
        if self.size == 1:
            return self
        groups, transform = self.groups[index], self.transform.take(index)
        breakpoints = self.breakpoints[:, index]
        return replace(self, groups=groups, transform=transform, breakpoints=breakpoints)

    def support(self) -> tuple[Array, Array]:
        return self.transform.low, self.transform.high

    def to_unconstrained(self, x: Points) -> Array:
        return self.transform.to_unconstrained(as_extended(x))

    def get_breakpoints(self) -> Array:
        return self.breakpoints

    @ignore_float_errors
    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        return self.transform.from_unconstrained(z)[0], self._evaluate_log_density(z)

    def _evaluate_log_density(self, z: Array) -> Array:
        return self.table(z, self.groups)

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        z = self.to_unconstrained(x)
        finite = np.where(np.isfinite(z), z, 0)
        log = self._evaluate_log_density(finite) - self.transform.from_unconstrained(finite)[1]
        return np.where(np.isfinite(z), log, -np.inf)

    @ignore_float_errors
    def _log_tail(self, x: Points, upper: bool) -> Array:
        z = self.to_unconstrained(x)
        log = self.table.log_tail(np.where(np.isfinite(z), z, 0), self.groups, upper)
        return np.where(np.isinf(z), np.where((z > 0) == upper, -np.inf, 0), log + 0 * z)

    def logcdf(self, x: Points) -> Array:
        return self._log_tail(x, upper=False)

    def logsf(self, x: Points) -> Array:
        return self._log_tail(x, upper=True)

    @ignore_float_errors
    def mode(self) -> Array:
        mode = Distribution.mode(self)
        if self._is_in_far_tail(mode):
            return Distribution.mode(self.with_tail_interpolation)
        # A mode at a cusp is too flat to locate, as for the difference of identical groups.
        for cusp in self.exact.take(self.groups).find_cusps():
            mode = np.where(np.abs(self.cdf(mode) - self.cdf(cusp)) < 1e-6, cusp.value, mode)
        # So is a mode where the density is constant to rounding, as with one uniform group.
        for cusp in self.exact.take(self.groups).find_cusps(include_smooth=True):
            is_flat = self.logpdf(cusp) > self.logpdf(mode) - LOG_DENSITY_ATOL
            is_distant = abs(self.cdf(mode) - self.cdf(cusp)) > 1e-4
            mode = np.where(is_flat & is_distant, cusp.value, mode)
        return mode

    @ignore_float_errors
    def hdi(self, level: float) -> Region:
        region = Distribution.hdi(self, level)
        x, (low, high) = region.bounds.T, self._find_truncated_endpoints()
        z = self.to_unconstrained(x)
        if self._is_in_far_tail(np.where((z <= low) | (z >= high), np.nan, x)):
            return Distribution.hdi(self.with_tail_interpolation, level)
        x = np.where(z <= low, self.transform.low, np.where(z >= high, self.transform.high, x))
        return Region(x.T, region.mass)

    def _find_truncated_endpoints(self) -> Array:
        """Return the table's endpoints where the density extends to the support bound; else NaN."""
        bounds = self.table.bounds[:, self.groups]
        inward = np.array([[1], [-1]]) * np.minimum(np.diff(bounds, axis=0) / 8, 1)
        z = np.stack([bounds, bounds + inward])
        outer, inner = self.table(z, self.groups) - self.transform.from_unconstrained(z)[1]
        return np.where((outer > inner - 1e-3) & np.isfinite(self.support()), bounds, np.nan)

    def _is_in_far_tail(self, x: Array) -> bool:
        """Return whether any `x` has too little tail mass for the table, whatever its density."""
        below = self.cdf(x)
        return bool(np.any(np.minimum(below, 1 - below) < _MIN_RESOLVED_TAIL))

    @cached_property
    def with_tail_interpolation(self) -> TabulatedExpression:
        """This distribution with far-tail interpolation, also in the tables that it depends on."""
        context = enable_tail_interpolation(self.exact.context)
        exact = ExpressionDistribution(self.exact.tree, context)
        transform, breakpoints = self.exact.transform, self.exact.get_breakpoints()
        vars(exact)["_transform_and_breakpoints"] = transform, breakpoints
        noise = _estimate_rounding_noise(self.exact)

        def to_x(z: Array, index: Index) -> ExtendedFloat:
            return transform.take(index).from_unconstrained(z)[0]

        functions: list[BatchFunction] = [
            lambda z, index: exact.take(index).logcdf(to_x(z, index)),
            lambda z, index: exact.take(index).logsf(to_x(z, index)),
            lambda z, index: exact.take(index).from_unconstrained(z)[1],
        ]
        interpolants = [
            LazyLogInterpolant(f, breakpoints[1:-1], noise, MIN_LOG_PROBABILITY) for f in functions
        ]
        return _TailInterpolatedExpression(
            exact,
            self.table,
            self.groups,
            self.transform,
            self.breakpoints,
            self.is_smooth_unimodal,
            interpolants,
        )


@dataclass(frozen=True, eq=False)
class _TailInterpolatedExpression(TabulatedExpression):
    tail_interpolants: list[LazyLogInterpolant]
    """The log CDF, the log survival function and the log density in unconstrained space."""

    @property
    def with_tail_interpolation(self) -> TabulatedExpression:
        return self

    def _replace_tail_values(
        self, log: Array, z: Array, interpolant: LazyLogInterpolant, threshold: Array | float
    ) -> Array:
        z, groups, log = np.broadcast_arrays(z, self.groups, log)
        if (small := (log < threshold) & np.isfinite(z)).any():
            log = log.copy()
            log[small] = interpolant(z[small], groups[small])
        return log

    def _evaluate_log_density(self, z: Array) -> Array:
        threshold = np.log(FAR_TAIL_PROBABILITY / np.ptp(self.breakpoints, axis=0))
        log = super()._evaluate_log_density(z)
        return self._replace_tail_values(log, z, self.tail_interpolants[2], threshold)

    @ignore_float_errors
    def _log_tail(self, x: Points, upper: bool) -> Array:
        log, z = super()._log_tail(x, upper), self.to_unconstrained(x)
        threshold = np.log(FAR_TAIL_PROBABILITY)
        return self._replace_tail_values(log, z, self.tail_interpolants[upper], threshold)


def can_interpolate_tails(context: EvaluationContext) -> bool:
    """Return False if a tabulated variable is so narrow that rounding noise would dominate."""
    parts = (
        distribution.exact
        for distribution in context.extras.values()
        if isinstance(distribution, TabulatedExpression)
    )
    return all(
        np.all(_estimate_rounding_noise(part) <= _MAX_ROUNDING_NOISE)
        and can_interpolate_tails(part.context)
        for part in parts
    )


def enable_tail_interpolation(context: EvaluationContext) -> EvaluationContext:
    extras = {
        variable: distribution.with_tail_interpolation
        if isinstance(distribution, TabulatedExpression)
        else distribution
        for variable, distribution in context.extras.items()
    }
    return replace(context, extras=extras, input_error=0.0)
