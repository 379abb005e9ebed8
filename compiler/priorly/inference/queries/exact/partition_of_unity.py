"""Split a density's integral between two variables, so that neither meets a singular bound.

With no successes under Jeffreys' prior a density is infinite at 0. A variable's unconstraining
transform removes that singularity, but along another variable it is too narrow for float64.
"""

from functools import partial, reduce

import numpy as np

from priorly.distributions.base import Distribution
from priorly.expressions.nodes import Node, Number
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.rewriting import ONE, differentiate_expression
from priorly.inference.queries.variables import RandomVariable, apply_op
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat

_SHARPNESS = Number(6.0)
_SINGULARITY_DISTANCE = 1e-4
"""Mass this close to a bound, as a fraction of the central width, makes the bound singular."""


class MassExtent:
    """The region that holds a distribution's mass, from its quadrature breakpoints."""

    def __init__(self, distribution: Distribution):
        self.distribution = distribution
        z = distribution.get_breakpoints()
        z = z.reshape(len(z), -1)
        self.breakpoints = (
            ExtendedFloat(z) if distribution.discrete else distribution.from_unconstrained(z)[0]
        )

    def contains_value(self, x: ExtendedFloat) -> Array:
        return (self.breakpoints[0] < x) & (x < self.breakpoints[-1])

    @property
    def width(self) -> ExtendedFloat:
        center, radius = len(self.breakpoints.value) // 2, max(len(self.breakpoints.value) // 6, 1)
        return self.breakpoints[center + radius] - self.breakpoints[center - radius]

    @property
    def bounds(self) -> ExtendedFloat:
        """The bounds of the support, of shape `(2, batch)`."""
        bounds = np.broadcast_arrays(*self.distribution.support())
        return ExtendedFloat(np.stack(bounds).reshape(2, -1))

    @property
    def has_boundary_singularity(self) -> Array:
        """Whether mass concentrates at each of the `bounds`."""
        distances = self.breakpoints[[0, -1]] - self.bounds
        is_near = distances.log < np.log(_SINGULARITY_DISTANCE) + self.width.log
        return is_near & (not self.distribution.discrete)


def build_partition_weights(
    tree: Node, variables: list[RandomVariable], context: EvaluationContext
) -> tuple[list[Node], EvaluationContext]:
    """Return a weight expression for each of two variables, near 1 where it is nearer a bound."""
    scales = []
    for variable in variables:
        extent = MassExtent(context.get_distribution(variable))
        width, context = context.add_constant(extent.width)
        center, context = context.add_constant(
            extent.breakpoints[len(extent.breakpoints.value) // 2]
        )
        # In a heavy tail, the density's length scale is the distance to its center.
        square = apply_op("**", apply_op("/", apply_op("-", variable, center), width), Number(2.0))
        distances: list[Node] = [apply_op("*", width, apply_op("sqrt", apply_op("+", ONE, square)))]
        for is_upper, bound in enumerate(extent.distribution.support()):
            if np.isfinite(bound).all():
                value = bound if np.ptp(bound) else np.ravel(bound)[:1]
                limit, context = context.add_constant(ExtendedFloat(value))
                larger, smaller = (limit, variable) if is_upper else (variable, limit)
                distances.append(apply_op("-", larger, smaller))
        inverse = reduce(partial(apply_op, "+"), (apply_op("/", ONE, d) for d in distances))
        derivative = differentiate_expression(tree, variable)
        scales.append(apply_op("abs", apply_op("/", derivative, inverse)))
    odds = (apply_op("**", apply_op("/", *pair), _SHARPNESS) for pair in (scales, scales[::-1]))
    return [apply_op("/", ONE, apply_op("+", ONE, ratio)) for ratio in odds], context
