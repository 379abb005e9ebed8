"""The distribution of an expression, computed from the probabilities of events about it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions import transforms
from priorly.distributions.base import Distribution, Points, Region, as_extended
from priorly.distributions.transforms import UnconstrainingTransform
from priorly.expressions.nodes import Node
from priorly.inference.queries.arithmetic import evaluate_expression
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import get_marginal, is_continuous, spans_pooled_groups
from priorly.inference.queries.estimate import Method
from priorly.inference.queries.exact.inversion import invert_expression
from priorly.inference.queries.exact.partition_of_unity import MassExtent
from priorly.inference.queries.exact.probability import (
    bound_unresolved_mass,
    compute_log_density,
    compute_log_probability,
    integrate_with_best_order,
)
from priorly.inference.queries.interval_arithmetic import compute_bounds
from priorly.inference.queries.planner import requires_integration
from priorly.inference.queries.sampling import draw_pilot_sample
from priorly.inference.queries.variables import RandomVariable, apply_op
from priorly.numerics.arrays import Array, Index, iter_chunks
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors

_BREAKPOINT_OFFSETS = np.array([10.0, 4.4, 2.4, 1.0])[:, None]
"""In multiples of the distance from the median to about the 2nd and 98th percentile."""
_LINEAR_RANGE = 12
"""An unbounded quantity's transform is nearly linear over this many quartile deviations."""
_POINT_CHUNK_SIZE = 10_000


@dataclass(frozen=True, eq=False)
class ExpressionDistribution(Distribution):
    """The distribution of `tree`, with each CDF or density value computed by integration."""

    tree: Node
    context: EvaluationContext

    method = "quadrature"

    @property
    def size(self) -> int:
        return self.context.size

    def take(self, index: Index) -> Self:
        if self.size == 1:
            return self
        taken = type(self)(self.tree, self.context.take(index))
        if "_transform_and_breakpoints" in vars(self):
            transform, breakpoints = self._transform_and_breakpoints
            vars(taken)["_transform_and_breakpoints"] = transform.take(index), breakpoints[:, index]
        return taken

    @ignore_float_errors
    def support(self) -> tuple[Array, Array]:
        low, high = compute_bounds(self.tree, self.context)
        return np.broadcast_to(low, self.size), np.broadcast_to(high, self.size)

    @ignore_float_errors
    def _evaluate_in_chunks(
        self, x: Points, function: Callable[[RandomVariable, EvaluationContext], Array]
    ) -> Array:
        x = as_extended(x)
        shape = np.broadcast_shapes(x.value.shape, (self.size,))
        if 0 in shape:
            return np.empty(shape)
        batch_index = np.broadcast_to(np.arange(self.size), shape).ravel()
        flat = x.map(lambda part: np.broadcast_to(part, shape).ravel())
        chunks = iter_chunks(len(batch_index), _POINT_CHUNK_SIZE)
        subsets = (self.context.take(batch_index[i]).add_constant(flat[i]) for i in chunks)
        result = np.concatenate([function(target, context) for target, context in subsets])
        return np.where(np.isnan(flat.value), np.nan, result).reshape(shape)

    def _compute_log_probability(self, op: str, x: Points) -> Array:
        def integrate_event(target: RandomVariable, context: EvaluationContext) -> Array:
            event = apply_op(op, self.tree, target)
            return np.minimum(integrate_with_best_order(event, context).log, 0)

        return self._evaluate_in_chunks(x, integrate_event)

    def bound_tail_error(self, x: Points, upper: bool) -> Array:
        """Return the absolute integration error of `sf(x)` if `upper`, else of `cdf(x)`."""

        def bound_error(target: RandomVariable, context: EvaluationContext) -> Array:
            event = apply_op(">" if upper else "<=", self.tree, target)
            log, error, _ = integrate_with_best_order(event, context)
            return error * np.exp(log) + bound_unresolved_mass(log, error)

        if not requires_integration(self.tree, self.context):
            return np.zeros(1)
        return self._evaluate_in_chunks(x, bound_error)

    def get_cdf_method(self) -> Method:
        is_pooled = spans_pooled_groups(self.context, self.tree)
        return Method.HYPERPARAMETER_RULE if is_pooled else Method.QUADRATURE

    def logcdf(self, x: Points) -> Array:
        return self._compute_log_probability("<=", x)

    def logsf(self, x: Points) -> Array:
        return self._compute_log_probability(">", x)

    def logpdf(self, x: Points) -> Array:
        if self.discrete:
            return self._compute_log_probability("==", x)
        return self._evaluate_in_chunks(
            x, lambda target, context: compute_log_density(self.tree, target, context)
        )

    @ignore_float_errors
    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        x, log_jacobian = self.transform.from_unconstrained(np.asarray(z, dtype=float))
        return x, transforms.apply_jacobian(self.logpdf(x), log_jacobian)

    def to_unconstrained(self, x: Points) -> Array:
        return self.transform.to_unconstrained(as_extended(x))

    @property
    def transform(self) -> UnconstrainingTransform:
        return self._transform_and_breakpoints[0]

    def get_breakpoints(self) -> Array:
        return self._transform_and_breakpoints[1]

    @cached_property
    @ignore_float_errors
    def _transform_and_breakpoints(self) -> tuple[UnconstrainingTransform, Array]:
        values = self._draw_pilot_sample()
        low, high = self.support()
        transform = UnconstrainingTransform.from_points(low, high, values.value)
        # Center the transform at 0, so that a small difference keeps its relative accuracy.
        is_near_zero = np.abs(transform.center) < 50 * transform.scale
        at_zero = (low < 0) & (high > 0) & (~transform.is_unbounded | is_near_zero)
        center = np.where(at_zero, 0, transform.center)
        scale = np.maximum(_LINEAR_RANGE * transform.scale, _compute_min_scale(values.value))
        transform = UnconstrainingTransform.from_center(low, high, center, scale)
        z = values.value if self.discrete else transform.to_unconstrained(values)
        return transform, self._place_breakpoints(transform, z)

    def _draw_pilot_sample(self) -> ExtendedFloat:
        return draw_pilot_sample(self.tree, self.context)

    def _place_breakpoints(self, transform: UnconstrainingTransform, z: Array) -> Array:
        z = np.sort(np.where(np.isfinite(z), z, np.nan), axis=0)
        last, batch_index = np.maximum((~np.isnan(z)).sum(axis=0) - 1, 0), np.arange(self.size)
        low, median, high = np.nan_to_num(
            z[[last // 60, last // 2, last - last // 60], batch_index]
        )
        min_width = np.maximum((high - low) / 20, np.maximum(1e-15 * np.abs(median), self.discrete))
        min_width = np.where(last > 0, min_width, 1)
        below = median - _BREAKPOINT_OFFSETS * np.maximum(median - low, min_width)
        above = median + _BREAKPOINT_OFFSETS * np.maximum(high - median, min_width)
        breakpoints = np.concatenate([below, [median], above])
        if self.discrete:
            return np.sort(np.clip(np.round(breakpoints), *self.support()), axis=0)
        cusps = [transform.to_unconstrained(x) for x in self.find_cusps()]
        cusps = [np.where((z > below[0]) & (z < above[0]), z, median) for z in cusps]
        return np.sort([*breakpoints, *(z for z in cusps if (z != median).any())], axis=0)

    def find_cusps(self, include_smooth: bool = False) -> list[ExtendedFloat]:
        """Return the values at singular bounds of both variables, as 0 for two rare rates."""
        context, variables = self.context, self.context.get_free_variables(self.tree)
        if len(variables) != 2:
            return []
        limits = []
        for variable in variables:
            if not is_continuous(marginal := get_marginal(context, variable)):
                return []
            is_included = MassExtent(marginal).has_boundary_singularity.any(axis=1) | include_smooth
            limits.append(
                map(ExtendedFloat, compress(compute_bounds(variable, context), is_included))
            )
        corners = (dict(zip(variables, pair, strict=True)) for pair in product(*limits))
        return [evaluate_expression(self.tree, {**context.fixed, **corner}) for corner in corners]


def _compute_min_scale(values: Array) -> Array:
    """Return a lower bound on the scale, for when a narrow peak contains both quartiles."""
    ordered = np.sort(values, axis=0)
    return np.nan_to_num(ordered[-2] - ordered[1], posinf=0) * 1e-3


class IntegerExpression(ExpressionDistribution):
    """An expression that takes only integer values."""

    discrete = True
    method = "sum"

    def get_cdf_method(self) -> Method:
        """Evaluate the CDF once: a sum over dependent draws may integrate over their parameter."""
        breakpoints = self.get_breakpoints()
        median = ExtendedFloat(breakpoints[len(breakpoints) // 2, :1])
        target, context = self.context.take(np.zeros(1, int)).add_constant(median)
        result = compute_log_probability(apply_op("<=", self.tree, target), context)
        return max(result.method, Method.SUM)


class MixedTypeExpression(ExpressionDistribution):
    """An expression with point masses that its density omits, so its mode and HDI are NaN."""

    def mode(self) -> Array:
        return np.full(self.size, np.nan)

    def hdi(self, level: float) -> Region:
        return Region(np.full((self.size, 1, 2), np.nan), np.full(self.size, np.nan))


class NonLatticeExpression(MixedTypeExpression):
    """A discrete expression with too many values to enumerate: quantiles, but no density."""

    def logpdf(self, x: Points) -> Array:
        return np.full(np.broadcast_shapes(as_extended(x).value.shape, (self.size,)), -np.inf)


class MonotoneTransform(ExpressionDistribution):
    """A strictly monotone function of one variable, which maps quantiles to quantiles."""

    method = "closed form"

    @property
    def variable(self) -> RandomVariable:
        return self.context.get_free_variables(self.tree)[0]

    @property
    def base(self) -> Distribution:
        return self.context.get_distribution(self.variable)

    @ignore_float_errors
    def _apply_function(self, x: ExtendedFloat) -> ExtendedFloat:
        return evaluate_expression(self.tree, {**self.context.fixed, self.variable: x})

    def get_cdf_method(self) -> Method:
        return Method.from_label(get_marginal(self.context, self.variable).method)

    def is_increasing(self) -> Array:
        target, context = self.context.add_constant(ExtendedFloat(1.0))
        solution = invert_expression(self.tree, target, self.variable, context)
        assert solution is not None
        return solution.is_increasing

    @ignore_float_errors
    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        is_increasing, base = self.is_increasing(), self.base
        if is_increasing.all() or not is_increasing.any():
            return self._apply_function(base.quantile(q, upper == is_increasing.all()))
        return self._apply_function(
            ExtendedFloat.where(is_increasing, base.quantile(q, upper), base.quantile(q, not upper))
        )

    def _draw_pilot_sample(self) -> ExtendedFloat:
        x = self._apply_function(self.base.from_unconstrained(self.base.get_breakpoints())[0])
        return x.broadcast_to((len(x.value), self.size))

    def _place_breakpoints(self, transform: UnconstrainingTransform, z: Array) -> Array:
        minimum = np.where(np.isfinite(z), z, np.inf).min(axis=0)
        return np.sort(np.where(np.isfinite(z), z, np.where(np.isinf(minimum), 0, minimum)), axis=0)


class DiscreteMonotoneTransform(MonotoneTransform, NonLatticeExpression):
    """A monotone function of a discrete variable, which also maps its mode and HDI."""

    _draw_pilot_sample = ExpressionDistribution._draw_pilot_sample
    _place_breakpoints = ExpressionDistribution._place_breakpoints

    def mode(self) -> Array:
        return self._apply_function(ExtendedFloat(self.base.mode())).value

    def hdi(self, level: float) -> Region:
        region = self.base.hdi(level)
        bounds = self._apply_function(ExtendedFloat(np.moveaxis(region.bounds, 0, -1))).value
        bounds = np.moveaxis(bounds, -1, 0)
        return Region(np.sort(bounds.reshape(len(bounds), -1)).reshape(bounds.shape), region.mass)
