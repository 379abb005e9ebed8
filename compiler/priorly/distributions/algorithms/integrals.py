"""Tails, interval probabilities and moments from `logpdf`, by quadrature or summation."""

from collections.abc import Callable

import numpy as np

from priorly.distributions.algorithms.breakpoints import (
    broadcast_breakpoints,
    broadcast_support,
    evaluate_density,
)
from priorly.distributions.points import Points, as_extended, broadcast_flat, plain
from priorly.distributions.protocol import DistributionLike
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.quadrature import integrate_log, sum_series_log
from priorly.numerics.special import LOG_HALF, ignore_float_errors, log1mexp, log_difference

_RTOL = 1e-11
_CANCELLATION_THRESHOLD = 1e-3


def _get_integration_bounds(distribution: DistributionLike) -> Array:
    """Return the range of z, or the support if discrete, with shape `(2, n)`."""
    if distribution.discrete:
        return broadcast_support(distribution)
    return np.repeat([[-np.inf], [np.inf]], distribution.size, axis=1)


def _integrate_or_sum(
    distribution: DistributionLike, log_integrand: Callable[[Array, Index], Array], edges: Array
) -> Array:
    integrate = sum_series_log if distribution.discrete else integrate_log
    return integrate(log_integrand, edges, _RTOL)[0]


@ignore_float_errors
def log_tails(distribution: DistributionLike, x: Points) -> tuple[Array, Array]:
    """Return `logcdf` and `logsf` at `x`, by accumulating the mass between sorted points."""
    shape = np.broadcast_shapes(plain(x).shape, distribution.batch)
    if len(distribution.batch) > 1:
        distribution = distribution.broadcast_groups(shape)
    group_count, discrete = distribution.size, distribution.discrete
    points = broadcast_flat(x, shape).map(lambda array: array.reshape(-1, group_count))
    coordinates = np.floor(points.value) if discrete else distribution.to_unconstrained(points)
    low, high = _get_integration_bounds(distribution)
    breakpoints = broadcast_breakpoints(distribution)
    is_nan = np.isnan(coordinates) | np.isnan(breakpoints).any(axis=0)
    edges = np.concatenate([coordinates, breakpoints, [low - discrete, high]])
    edges = np.clip(np.where(np.isnan(edges), high, edges), low - discrete, high)
    order = edges.argsort(axis=0)
    edges = np.take_along_axis(edges, order, axis=0)
    row, group = np.nonzero(edges[1:] > edges[:-1])
    log_masses = np.full((len(edges) + 1, group_count), -np.inf)
    log_masses[row + 1, group] = _integrate_or_sum(
        distribution,
        lambda z, batch_index: evaluate_density(distribution.take(group[batch_index]), z)[1],
        np.stack([edges[row, group] + discrete, edges[row + 1, group]]),
    )
    rank = order.argsort(axis=0)[: len(coordinates)]
    below = np.take_along_axis(np.logaddexp.accumulate(log_masses, axis=0), rank, axis=0)
    above = np.logaddexp.accumulate(log_masses[::-1], axis=0)[::-1]
    above = np.take_along_axis(above, rank + 1, axis=0)
    smaller = np.where(is_nan, np.nan, np.minimum(below, above))
    larger = log1mexp(smaller)
    log_cdf, log_sf = np.where(below < above, [smaller, larger], [larger, smaller])
    return log_cdf.reshape(shape), log_sf.reshape(shape)


@ignore_float_errors
def log_interval_mass(distribution: DistributionLike, low: Points, high: Points) -> Array:
    """Subtract the smaller tails, or integrate the density where the subtraction would cancel."""
    start, stop = as_extended(low), as_extended(high)
    larger, smaller = distribution.logcdf(stop), distribution.logcdf(start)
    right = smaller > LOG_HALF
    if right.any():
        larger = np.where(right, distribution.logsf(start), larger)
        smaller = np.where(right, distribution.logsf(stop), smaller)
    log = log_difference(larger, smaller)
    narrow = np.abs(larger - smaller) < _CANCELLATION_THRESHOLD * (1 + 1e-3 * np.abs(larger))
    if narrow.any() and len(distribution.get_components()) == 1:
        index = np.flatnonzero(narrow)
        start, stop = (broadcast_flat(bound, log.shape)[index] for bound in (start, stop))
        subset = distribution.broadcast_groups(log.shape).take(index)
        log[narrow] = _integrate_narrow_interval(subset, start, stop)
    return log


def _integrate_narrow_interval(
    distribution: DistributionLike, start: ExtendedFloat, stop: ExtendedFloat
) -> Array:
    low, high = distribution.support()
    if distribution.discrete:
        edges = np.stack([np.maximum(np.floor(start.value) + 1, low), np.minimum(stop.value, high)])
        return sum_series_log(lambda k, index: distribution.take(index).logpdf(k), edges)[0]
    difference = stop - start
    width, margin = difference.value, np.minimum(start.value - low, high - stop.value)
    first, last = distribution.to_unconstrained(start), distribution.to_unconstrained(stop)
    # Between close floats the width is exact in x, but not in z.
    is_close = (difference.sign > 0) & (width < 0.1 * margin)
    is_close &= (margin > 1e-289) & (last - first < 1e-3)
    close, distant = np.flatnonzero(is_close), np.flatnonzero(~is_close & (last > first))

    def log_density_in_x(fraction: Array, index: Index) -> Array:
        groups = close[index]
        return distribution.take(groups).logpdf(start.value[groups] + fraction * width[groups])

    def log_density_in_z(z: Array, index: Index) -> Array:
        return distribution.take(distant[index]).from_unconstrained(z)[1]

    log = np.full(len(width), -np.inf)
    if len(close):
        edges = np.repeat([[0.0], [1.0]], len(close), axis=1)
        log[close] = integrate_log(log_density_in_x, edges, _RTOL)[0] + difference.log[close]
    if len(distant):
        edges = np.stack([first[distant], last[distant]])
        log[distant] = integrate_log(log_density_in_z, edges, _RTOL)[0]
    return log


def _log_moments(distribution: DistributionLike, center: Array, power: int) -> Array:
    """Return log E|X - center|^power, split into the parts below and above `center`: `(2, n)`."""
    group_count, discrete = distribution.size, distribution.discrete
    low, high = _get_integration_bounds(distribution)
    breakpoints = broadcast_breakpoints(distribution)
    split = np.floor(center) if discrete else distribution.to_unconstrained(center)
    left = np.clip(np.concatenate([[low], breakpoints, [split]]), low, split)
    right = np.concatenate([[split + discrete], np.maximum(breakpoints, split + discrete), [high]])

    def log_integrand(z: Array, batch_index: Index) -> Array:
        x, log = evaluate_density(distribution.take(batch_index % group_count), z)
        log_distance = (x + ExtendedFloat(-center[batch_index % group_count])).log
        return np.where(log == -np.inf, log, log + power * log_distance)

    logs = _integrate_or_sum(distribution, log_integrand, np.concatenate([left, right], axis=1))
    # A float64 density is cut off at overflow, so divergence is detected from its slope.
    batch_index = np.arange(2 * group_count)
    direction = np.where(batch_index < group_count, -1.0, 1.0)
    probes = np.array([[2.0**45], [2.0**50]] if discrete else [[300.0], [330.0]])
    near, far = log_integrand(probes * direction, batch_index) + (np.log(probes) if discrete else 0)
    is_unbounded = np.isinf(broadcast_support(distribution)).ravel()
    probes_in_tail = np.tile(np.abs(breakpoints[len(breakpoints) // 2]), 2) < probes[0] * 0.97
    is_divergent = is_unbounded & probes_in_tail & (far > near - 1e-6) & (far > -np.inf)
    return np.where(is_divergent, np.inf, logs).reshape(2, group_count)


@ignore_float_errors
def compute_mean(distribution: DistributionLike) -> Array:
    batch = distribution.batch
    if len(batch) > 1:
        distribution = distribution.broadcast_groups(batch)
    breakpoints = broadcast_breakpoints(distribution)
    center = evaluate_density(distribution, breakpoints[len(breakpoints) // 2])[0].value
    below, above = np.exp(_log_moments(distribution, center, 1))
    mean: Array = center + (above - below)
    return mean.reshape(batch)


@ignore_float_errors
def compute_sd(distribution: DistributionLike) -> Array:
    batch = distribution.batch
    if len(batch) > 1:
        distribution = distribution.broadcast_groups(batch)
    center = np.broadcast_to(distribution.mean(), distribution.size)
    finite = np.isfinite(center)
    logs = _log_moments(distribution, np.where(finite, center, 0.0), 2)
    return np.where(finite, np.exp(np.logaddexp(*logs) / 2), np.abs(center)).reshape(batch)
