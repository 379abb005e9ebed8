"""Evaluate queries by quasi-Monte Carlo, the fallback where no exact method applies."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import repeat

import numpy as np

from priorly.expressions.nodes import Node
from priorly.inference.queries.arithmetic import evaluate_expression
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import (
    get_free_parameters,
    is_continuous,
    partition_independent,
)
from priorly.inference.queries.estimate import Estimate, Method
from priorly.inference.queries.exact.probability import compute_log_probability
from priorly.inference.queries.sampling import condition_on_draws, draw_variables
from priorly.inference.queries.variables import RandomVariable, count_variables
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.qmc import (
    SCRAMBLES,
    ScrambledSobol,
    count_dimensions,
    integrate_qmc,
    iter_checkpoints,
)

PROBABILITY_ERROR = 1e-4
_RARE_EVENT_ERROR = 0.9 * PROBABILITY_ERROR
_MEAN_RTOL = 1e-5
_INITIAL_POINTS, _POINT_CHUNK_SIZE = 2**9, 2**13
_MAX_PROBABILITY_POINTS, _MAX_MEAN_POINTS = 2**21, 2**14
_HILL_POINTS, _HILL_ORDER = 2**11, 200
_MAX_INVERSE_TAIL_INDEX = 0.55


class QmcSampler:
    """Samples `integrand`, a function of `variables`, in a context of size 1."""

    def __init__(
        self,
        context: EvaluationContext,
        variables: Sequence[RandomVariable],
        integrand: Callable[[EvaluationContext], Array],
    ):
        self.context, self.variables, self.integrand = context, variables, integrand
        dimension, _ = count_dimensions(partial(draw_variables, context, variables))
        self.sobol = ScrambledSobol(dimension)

    def draw_values(self, point_count: int) -> Array:
        """Evaluate the integrand at the next points: shape `(..., SCRAMBLES, point_count)`."""
        uniforms = self.sobol.draw_points(point_count)
        tiled = self.context.take(np.zeros(uniforms.shape[1], int))
        values = self.integrand(condition_on_draws(tiled, self.variables, iter(uniforms)))
        return values.reshape(*values.shape[:-1], SCRAMBLES, point_count)

    def integrate(self, atol: float, max_points: int) -> tuple[Array, Array]:
        """Return the mean and its error, doubling the points until the error is within `atol`."""
        estimate = integrate_qmc(
            lambda point_count: self.draw_values(point_count).sum(axis=-1),
            iter_checkpoints(_INITIAL_POINTS, max_points),
            _POINT_CHUNK_SIZE,
            lambda estimate: bool(estimate.error <= atol),
        )
        return estimate.mean, estimate.error


def split_batch(context: EvaluationContext) -> Iterator[EvaluationContext]:
    return (context.take(np.array([element])) for element in range(context.size))


def estimate_probability(event: Node, context: EvaluationContext) -> Estimate:
    def compute_conditional(drawn: EvaluationContext) -> Array:
        return np.exp(compute_log_probability(event, drawn).log)

    variables = _select_sampled_variables(event, context)
    samplers = (QmcSampler(part, variables, compute_conditional) for part in split_batch(context))
    estimates = [s.integrate(PROBABILITY_ERROR, _MAX_PROBABILITY_POINTS) for s in samplers]
    value, error = np.array(estimates).T
    return Estimate(
        ExtendedFloat(value), ExtendedFloat(floor_rare_event_error(value, error)), Method.QMC
    )


def _select_sampled_variables(event: Node, context: EvaluationContext) -> list[RandomVariable]:
    """Return the variables to draw, leaving one to be integrated exactly (Rao-Blackwellization)."""
    variables, counts = context.get_free_variables(event), count_variables(event)
    single_use = [v for v in variables[::-1] if counts[v] == 1 and v.kind != "component"]
    clusters = partition_independent(context, variables, context.fixed)
    for variable in single_use:
        if [variable] in clusters and is_continuous(context.get_distribution(variable)):
            return [other for other in variables if other != variable]
    if draw := next((v for v in single_use if v.kind == "draw" and len(v.key) == 1), None):
        parameters = get_free_parameters(context, draw, context.fixed)
        others = [other for other in dict.fromkeys([*parameters, *variables]) if other != draw]
        element = condition_on_draws(next(split_batch(context)), others, repeat(np.full(1, 0.5)))
        distribution = element.get_distribution(draw)
        if is_continuous(distribution) and distribution.method == "closed form":
            return others
    return variables


def floor_rare_event_error(probability: Array, error: Array) -> Array:
    """Raise `error` near 0 and 1, where all scrambles can miss a rare region and still agree."""
    is_rare = np.minimum(probability, 1 - probability) < 1e-3
    return np.maximum(error, np.where(is_rare, _RARE_EVENT_ERROR, 1e-9))


def estimate_mean(tree: Node, context: EvaluationContext) -> Estimate:
    """Return the mean of `tree`; NaN where Hill's estimator shows too heavy a tail."""
    variables = context.get_free_variables(tree)

    def evaluate_draws(drawn: EvaluationContext) -> Array:
        values = evaluate_expression(tree, drawn.fixed).value
        return np.nan_to_num(values, posinf=np.inf, neginf=-np.inf)

    def estimate_element(element: EvaluationContext) -> tuple[Array | float, Array | float]:
        pilot = QmcSampler(element, variables, evaluate_draws).draw_values(_HILL_POINTS)
        magnitudes = np.sort(np.abs(pilot), axis=None)
        threshold = magnitudes[-_HILL_ORDER - 1]
        inverse_tail_index = np.log(magnitudes[-_HILL_ORDER:] / threshold).mean()
        if threshold > 0 and not inverse_tail_index < _MAX_INVERSE_TAIL_INDEX:
            return np.nan, np.nan
        sampler = QmcSampler(element, variables, evaluate_draws)
        return sampler.integrate(_MEAN_RTOL * magnitudes.mean(), _MAX_MEAN_POINTS)

    value, error = np.array([estimate_element(element) for element in split_batch(context)]).T
    return Estimate(ExtendedFloat(value), ExtendedFloat(error), Method.QMC)
