"""The log expectation of a positive function of one variable, by summation or quadrature."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from priorly.distributions.base import Distribution
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import has_finite_support
from priorly.inference.queries.estimate import LogResult, Method
from priorly.inference.queries.variables import RandomVariable
from priorly.numerics.arrays import Array, Index, iter_chunks
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.quadrature import LogIntegrand, integrate_log, log_sum_exp, sum_series_log
from priorly.numerics.trapezoid import integrate_smooth

type LogFunction = Callable[[EvaluationContext], LogResult]
"""Returns log values of shape `(batch,)` or `(outputs, batch)`, with the variable fixed."""
type _LogValueFunction = Callable[[EvaluationContext], Array]

_BATCH_CHUNK_SIZE = 30_000
_TAIL_PROBE_OFFSETS = 2.0 ** np.arange(-2, 11)
_MAX_PROBE_LOG_MAGNITUDE = 300
_MAX_SPAN_RATIO = 7
"""The range of all breakpoints over that of the central three, which is 4.4 for a normal."""


def compute_log_expectation(
    context: EvaluationContext,
    variable: RandomVariable,
    log_function: LogFunction,
    extra_breakpoints: Sequence[ExtendedFloat] = (),
    unbounded: bool = False,
    smooth: bool = False,
) -> LogResult:
    """Return log E(exp(`log_function`)) over `variable`, with its relative error and method.

    `extra_breakpoints`, each of shape `(..., batch)`, are values where the function changes
    quickly. If it is `unbounded`, the far tails are probed for divergence. A `smooth` function is
    analytic except at those breakpoints, and has one peak or step.
    """
    methods = {Method.HYPERPARAMETER_RULE if variable.kind == "node" else Method.CLOSED_FORM}

    def evaluate_log(conditioned: EvaluationContext) -> Array:
        result = log_function(conditioned)
        methods.add(result.method)
        return result.log

    parts = []
    if variable.kind == "component":
        for log_weight, conditioned in context.iter_components(variable):
            parts.append((_apply_log_weight(log_weight, evaluate_log(conditioned)), np.zeros(1)))
        return LogResult(*_sum_log_parts(parts), max(methods))
    for log_weight, part in context.get_distribution(variable).get_components():
        methods.add(Method.SUM if part.discrete else Method.QUADRATURE)
        methods.add(Method.from_label(part.method))
        if has_finite_support(part):
            log, error = sum_finite_support(context, variable, part, evaluate_log), np.zeros(1)
        else:
            log, error = _integrate_part(
                context, variable, part, evaluate_log, extra_breakpoints, unbounded, smooth
            )
        parts.append((_apply_log_weight(log_weight, log), error))
    return LogResult(*_sum_log_parts(parts), max(methods))


def _apply_log_weight(log_weight: Array, log: Array) -> Array:
    """Return `log_weight + log`, with -inf for NaN, so that an undefined term adds nothing."""
    total = log_weight + log
    return np.where(np.isnan(total), -np.inf, total)


def _sum_log_parts(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    logs = np.array(np.broadcast_arrays(*(log for log, _ in parts)))
    total = log_sum_exp(logs)
    fractions = np.nan_to_num(np.exp(logs - total))
    errors = [fraction * error for fraction, (_, error) in zip(fractions, parts, strict=True)]
    return total, np.sum(errors, axis=0)


def _evaluate_at_points(
    context: EvaluationContext,
    variable: RandomVariable,
    log_function: _LogValueFunction,
    x: ExtendedFloat,
    shape: tuple[int, ...],
    batch_index: Index,
) -> Array:
    flat = x.map(lambda values: np.broadcast_to(values, shape).ravel())
    logs = log_function(context.take(np.tile(batch_index, shape[0])).condition_on(variable, flat))
    return logs.reshape(logs.shape[:-1] + shape)


def sum_finite_support(
    context: EvaluationContext,
    variable: RandomVariable,
    distribution: Any,
    log_function: _LogValueFunction,
) -> Array:
    values = distribution.values.reshape(len(distribution.values), -1)
    batch_index, chunk_size = np.arange(context.size), max(1, _BATCH_CHUNK_SIZE // context.size)
    sums = []
    for rows in iter_chunks(len(values), chunk_size):
        points, shape = ExtendedFloat(values[rows]), (len(values[rows]), context.size)
        logs = _evaluate_at_points(context, variable, log_function, points, shape, batch_index)
        sums.append(log_sum_exp(_apply_log_weight(distribution.log_weights[rows], logs), axis=-2))
    return log_sum_exp(np.array(sums))


def _integrate_part(
    context: EvaluationContext,
    variable: RandomVariable,
    distribution: Distribution,
    log_function: _LogValueFunction,
    extra_breakpoints: Sequence[ExtendedFloat],
    unbounded: bool,
    smooth: bool,
) -> tuple[Array, Array]:
    def log_integrand(z: Array, batch_index: Index) -> Array:
        subset = distribution.take(batch_index)
        if distribution.discrete:
            x, log_density = ExtendedFloat(z), subset.logpdf(z)
        else:
            x, log_density = subset.from_unconstrained(z)
        logs = _evaluate_at_points(context, variable, log_function, x, z.shape, batch_index)
        return _apply_log_weight(log_density, logs)

    def broadcast_rows(points: Array) -> Array:
        points = np.asarray(points, dtype=float)
        points = points.reshape(-1, points.shape[-1] if points.ndim else 1)
        return np.broadcast_to(points, (len(points), context.size))

    breakpoints = broadcast_rows(distribution.get_breakpoints())
    if distribution.discrete:
        low, high = distribution.support()
        extra = [point.value for point in extra_breakpoints]
    else:
        low, high = np.array(-np.inf), np.array(np.inf)
        extra = [distribution.to_unconstrained(point) for point in extra_breakpoints]
    inner_edges = np.concatenate([breakpoints, *map(broadcast_rows, extra)])
    edges = np.where(np.isfinite(inner_edges), inner_edges, breakpoints[0])
    edges = np.sort(np.clip(edges, low, high), axis=0)
    edges = np.concatenate([broadcast_rows(low), edges, broadcast_rows(high)])
    if smooth:
        window = np.where(is_compact(breakpoints), breakpoints[[0, -1]], np.nan)
        return integrate_smooth(log_integrand, window, inner_edges[len(breakpoints) :], edges)
    is_divergent = np.zeros(1, bool)
    if unbounded and not distribution.discrete:
        endpoints = edges[[1, -2]]
        is_divergent = _detect_tail_divergence(log_integrand, distribution, breakpoints, endpoints)
    if is_divergent.all():
        return np.full(is_divergent.shape, np.inf), np.zeros(is_divergent.shape)
    log, error = (sum_series_log if distribution.discrete else integrate_log)(log_integrand, edges)
    return np.where(is_divergent, np.inf, log), error


def is_compact(breakpoints: Array) -> Array:
    center = len(breakpoints) // 2
    central_span = breakpoints[center + 1] - breakpoints[center - 1]
    compact: Array = breakpoints[-1] - breakpoints[0] < _MAX_SPAN_RATIO * central_span
    return compact


def _detect_tail_divergence(
    log_integrand: LogIntegrand, distribution: Distribution, breakpoints: Array, endpoints: Array
) -> Array:
    """Probe beyond `endpoints` for growth: exp(x) times a Student t diverges only far out."""
    offsets = (breakpoints[-1] - breakpoints[0]) * _TAIL_PROBE_OFFSETS[:, None]
    z = np.stack([endpoints[0] - offsets, endpoints[1] + offsets], axis=1)
    x = distribution.from_unconstrained(z)[0]
    center = distribution.from_unconstrained(breakpoints[len(breakpoints) // 2])[0]
    log_magnitude = np.fmax(np.abs(x.log - np.nan_to_num(center.log, neginf=0)), np.abs(x.log1m))
    # Beyond this magnitude, intermediate overflow would look like growth.
    is_valid = log_magnitude < _MAX_PROBE_LOG_MAGNITUDE
    last = np.maximum(np.logical_and.accumulate(is_valid).sum(axis=0) - 1, 1)
    pairs = np.take_along_axis(z, np.stack([last - 1, last]), axis=0)
    logs = log_integrand(pairs.reshape(4, -1), np.arange(breakpoints.shape[1]))
    nearer, further = logs[..., :2, :], logs[..., 2:, :]
    return np.any(is_valid[1] & (further >= nearer - 1e-4) & (nearer > -np.inf), axis=-2)
