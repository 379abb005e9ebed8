"""The distribution of an expression with its method and error, and the errors of its quantiles."""

from dataclasses import dataclass

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.distributions.derived.transformed import Affine
from priorly.inference.queries.empirical_distribution import EmpiricalDistribution
from priorly.inference.queries.estimate import CLOSED_FORM_RTOL, QUADRATURE_RTOL, Estimate, Method
from priorly.inference.queries.exact.expression_distribution import ExpressionDistribution
from priorly.inference.queries.exact.tabulated import (
    TABULATION_ATOL,
    TabulatedExpression,
    can_interpolate_tails,
    enable_tail_interpolation,
)
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat


@dataclass(frozen=True)
class DistributionEstimate:
    distribution: Distribution
    method: Method = Method.CLOSED_FORM
    cdf_error: float = 0.0
    """The absolute error of any probability, apart from that of the integral at one point."""

    def refine_far_tails(self) -> DistributionEstimate:
        """Enable far-tail interpolation if tabulation is the only source of absolute error."""
        distribution = self.distribution
        exact = (
            distribution.exact if isinstance(distribution, TabulatedExpression) else distribution
        )
        if self.cdf_error != TABULATION_ATOL or type(exact) is not ExpressionDistribution:
            return self
        if not can_interpolate_tails(exact.context):
            return self
        if isinstance(distribution, TabulatedExpression):
            return DistributionEstimate(distribution.with_tail_interpolation, self.method)
        context = enable_tail_interpolation(exact.context)
        return DistributionEstimate(ExpressionDistribution(exact.tree, context), self.method)

    def estimate_quantile(self, level: float) -> Estimate:
        distribution = self.distribution
        value = distribution.quantile(level)
        if isinstance(distribution, EmpiricalDistribution):
            error = ExtendedFloat(distribution.get_quantile_error(level))
            return Estimate(value, error, self.method)
        if distribution.discrete:
            return Estimate.from_constant(value).include_method(self.method)
        # To first order, the quantile's error is the CDF's error divided by the density.
        rtol = CLOSED_FORM_RTOL if self.method is Method.CLOSED_FORM else QUADRATURE_RTOL / 10
        cdf_error = rtol * min(level, 1 - level) + self._bound_tail_error(value, upper=level > 0.5)
        log_density = distribution.logpdf(value)
        error = ExtendedFloat(cdf_error) / ExtendedFloat.from_log(log_density)
        error = ExtendedFloat.where(np.isfinite(log_density), error, ExtendedFloat(0.0))
        return Estimate.from_relative_error(value, 1e-14, self.method).add_error(error)

    def bound_interval_error(self, interval: Array, median: Array, level: float) -> Array:
        """Return one absolute error for `median` and the equal-tailed `interval`, `(batch, 2)`."""
        distribution, tail = self.distribution, (1 - level) / 2
        if isinstance(distribution, EmpiricalDistribution):
            return np.maximum(*map(distribution.get_quantile_error, (tail, 1 - tail)))
        points = np.c_[median, interval].T
        cdf_error = np.maximum(
            self._bound_tail_error(ExtendedFloat(points[:2]), upper=False).max(axis=0),
            self._bound_tail_error(ExtendedFloat(points[2]), upper=True),
        )
        rtol = QUADRATURE_RTOL if distribution.method == "quadrature" else CLOSED_FORM_RTOL
        magnitude = np.abs(np.nan_to_num(points, posinf=0, neginf=0)).max(axis=0)
        bound: Array = magnitude * (rtol + cdf_error / tail)
        return bound

    def _bound_tail_error(self, x: ExtendedFloat, upper: bool) -> Array:
        return np.fmax(self.cdf_error, _bound_integration_error(self.distribution, x, upper))


def _bound_integration_error(distribution: Distribution, x: ExtendedFloat, upper: bool) -> Array:
    """Return the largest absolute error of the integrals behind a tail probability at `x`."""
    error = np.zeros(x.value.shape)
    match distribution:
        case ExpressionDistribution():
            error = error + distribution.bound_tail_error(x, upper)
        case Affine():
            error = _bound_integration_error(distribution.base, distribution.invert_value(x), upper)
        case distributions.Truncated():
            error = _bound_integration_error(distribution.base, x, upper)
        case distributions.Mixture():
            for component in distribution.components:
                error = np.fmax(error, _bound_integration_error(component, x, upper))
    return error
