"""Draw a query's random variables by inversion, from given uniform points."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from priorly.distributions.algorithms.sampling import approximate_quantiles
from priorly.expressions.nodes import Node
from priorly.inference.queries.arithmetic import evaluate_expression
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import (
    find_outer_candidates,
    get_free_parameters,
    has_conditional,
    partition_independent,
)
from priorly.inference.queries.variables import RandomVariable
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.qmc import (
    Uniforms,
)

_PILOT_POINTS = 61

type Draws = dict[RandomVariable, ExtendedFloat]


def draw_variables(
    context: EvaluationContext, variables: Sequence[RandomVariable], uniforms: Uniforms
) -> Draws:
    """Draw `variables` jointly by inversion, once per batch element, from rows of `uniforms`."""
    values: Draws = {}
    for members in partition_independent(context, variables, context.fixed):
        cluster = [variable for variable in members if isinstance(variable, RandomVariable)]
        values |= _draw_dependent(context, cluster, uniforms)
    return values


def _draw_dependent(
    context: EvaluationContext, variables: list[RandomVariable], uniforms: Uniforms
) -> Draws:
    def draw_marginal(variable: RandomVariable) -> Draws:
        return {variable: approximate_quantiles(context.get_distribution(variable), next(uniforms))}

    first = variables[0]
    if len(variables) == 1 and has_conditional(context, first, context.fixed):
        return draw_marginal(first)
    leading = next(iter(find_outer_candidates(context, variables, context.fixed)), first)
    if leading.kind == "component":
        return _draw_mixture(context, leading, variables, uniforms)
    is_node = leading.kind == "node"
    unknown = [leading] if is_node else get_free_parameters(context, first, context.fixed)
    if len(unknown) == 1:
        values = draw_marginal(unknown[0])
    else:
        posterior = context.posteriors[first.source]
        joint = (
            posterior.apply_index(posterior.get_joint())
            if unknown
            else context.get_predictive(first)
        )
        by_key = joint.from_unit(np.array([next(uniforms) for _ in range(joint.dimension)]))
        values = {v: ExtendedFloat(by_key[v.key]) for v in unknown or variables}
    remaining = [variable for variable in variables if variable not in values]
    return values | draw_variables(condition_on_all(context, values), remaining, uniforms)


def _draw_mixture(
    context: EvaluationContext,
    indicator: RandomVariable,
    variables: list[RandomVariable],
    uniforms: Uniforms,
) -> Draws:
    residual = next(uniforms)
    values: Draws = {}
    for log_weight, component in context.iter_components(indicator):
        free = [variable for variable in variables if variable not in component.fixed]
        drawn = {**component.fixed, **draw_variables(component, free, uniforms)}
        for variable in variables:
            previous = values.get(variable, drawn[variable])
            values[variable] = ExtendedFloat.where(residual > 0, drawn[variable], previous)
        residual = residual - np.exp(log_weight)
    return values


def condition_on_all(context: EvaluationContext, values: Draws) -> EvaluationContext:
    for variable, value in values.items():
        context = context.condition_on(variable, value)
    return context


def condition_on_draws(
    context: EvaluationContext, variables: Sequence[RandomVariable], uniforms: Uniforms
) -> EvaluationContext:
    return condition_on_all(context, draw_variables(context, variables, uniforms))


def draw_pilot_sample(tree: Node, context: EvaluationContext) -> ExtendedFloat:
    """Evaluate `tree` on a rank-1 lattice, shape `(points, batch)`, to place breakpoints."""
    rank = np.arange(_PILOT_POINTS)
    strides = (pow(17, power, _PILOT_POINTS) for power in count())
    rows = (((rank * stride) % _PILOT_POINTS + 0.5) / _PILOT_POINTS for stride in strides)
    tiled = context.take(np.tile(np.arange(context.size), _PILOT_POINTS))
    uniforms = (np.repeat(row, context.size) for row in rows)
    tiled = condition_on_draws(tiled, context.get_free_variables(tree), uniforms)
    sample = evaluate_expression(tree, tiled.fixed)
    return sample.map(lambda x: np.broadcast_to(x, tiled.size).reshape(_PILOT_POINTS, context.size))
