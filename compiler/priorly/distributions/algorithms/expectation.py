"""Expectations in log space, and a divergence test for their integrals."""

from collections.abc import Callable, Sequence

import numpy as np

from priorly.distributions.algorithms.breakpoints import (
    broadcast_breakpoints,
    broadcast_support,
    evaluate_density,
)
from priorly.distributions.points import replace_nan
from priorly.distributions.protocol import DistributionLike
from priorly.numerics.arrays import Array, Index, iter_chunks
from priorly.numerics.columns import take_per_column
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.quadrature import integrate_log, log_sum_exp, sum_series_log
from priorly.numerics.roots import find_root
from priorly.numerics.special import ignore_float_errors

type LogFunction = Callable[[ExtendedFloat, Index], Array]
"""Maps points `(m, P)` and each column's batch index to log values `(m, P)`."""

_TAIL_PROBES = 4.0 ** np.arange(3, 9)
_FALLBACK_RADIUS = 1500.0
_CHUNK_SIZE = 200_000


@ignore_float_errors
def log_expectation(
    distribution: DistributionLike,
    log_f: LogFunction,
    groups: Index,
    bounded: bool = False,
    jumps: Sequence[LogFunction] = (),
) -> Array:
    """Return log E f(X) for each entry of `groups`. NaN from `log_f` is treated as -inf.

    Unless f is `bounded`, the tails are tested for divergence, which gives +inf. f may be
    discontinuous where one of the monotone functions in `jumps` changes sign.
    """
    terms = []
    for weight, component in distribution.get_components():
        weight = np.broadcast_to(weight, (distribution.size,))[groups % distribution.size]
        columns = groups % component.size
        term = weight + _log_component_expectation(component, log_f, columns, bounded, jumps)
        terms.append(np.where(weight == -np.inf, weight, term))
    return log_sum_exp(np.stack(terms))


def _log_component_expectation(
    component: DistributionLike,
    log_f: LogFunction,
    groups: Index,
    bounded: bool,
    jumps: Sequence[LogFunction],
) -> Array:
    if point_masses := component.get_point_masses():
        return _sum_point_masses(*point_masses, log_f, groups)

    def log_integrand(z: Array, batch_index: Index) -> Array:
        x, log_density = evaluate_density(component.take(groups[batch_index]), z)
        return replace_nan(log_density + log_f(x, batch_index))

    breakpoints = broadcast_breakpoints(component)[:, groups]
    if component.discrete:
        low, high = broadcast_support(component)[:, groups]
        return sum_series_log(log_integrand, np.vstack([low, breakpoints, high]))[0]
    low, high = breakpoints[[0, -1]]
    jump_points = [_find_sign_change(component.take(groups), jump, low, high) for jump in jumps]
    edges = pad_with_infinity(np.sort([*breakpoints, *jump_points], axis=0))
    total = integrate_log(log_integrand, edges)[0]
    if len(retried := np.flatnonzero(total == -np.inf)):
        # Even log f may underflow everywhere near the mass, so retry on a wider range.
        edges = np.repeat([[-_FALLBACK_RADIUS], [_FALLBACK_RADIUS]], len(retried), axis=1)
        total[retried] = integrate_log(lambda z, i: log_integrand(z, retried[i]), edges)[0]
    if not bounded:
        total[detect_divergence(log_integrand, len(groups))] = np.inf
    return total


def _sum_point_masses(values: Array, log_probs: Array, log_f: LogFunction, groups: Index) -> Array:
    batch_index, sums = np.arange(len(groups)), np.empty(len(groups))
    for chunk in iter_chunks(len(groups), max(_CHUNK_SIZE // len(values), 1)):
        log_values = log_f(ExtendedFloat(values[:, groups[chunk]]), batch_index[chunk])
        sums[chunk] = log_sum_exp(replace_nan(log_probs[:, groups[chunk]] + log_values))
    return sums


def _find_sign_change(
    component: DistributionLike, f: LogFunction, low: Array, high: Array
) -> Array:
    """Return the z in [`low`, `high`] where `f` changes sign, or `low` if it does not."""
    ends = component.from_unconstrained(np.stack([low, high]))[0]
    first, last = np.sign(f(ends, np.arange(len(low))))

    def compute_residual(z: Array, index: Index) -> Array:
        return last[index] * f(component.take(index).from_unconstrained(z)[0], index)

    # An empty bracket returns its bound.
    return find_root(compute_residual, low, np.where(first * last < 0, high, low), atol=1e-15)


def pad_with_infinity(breakpoints: Array) -> Array:
    """Return `breakpoints`, `(k, n)`, with a row of -inf prepended and one of +inf appended."""
    infinity = np.full((1, breakpoints.shape[1]), np.inf)
    return np.concatenate([-infinity, breakpoints, infinity])


@ignore_float_errors
def detect_divergence(log_f: Callable[[Array, Index], Array], batch_size: int) -> Array:
    """Return a mask of the `batch_size` integrands of z whose integral diverges in either tail.

    z is logarithmic in the tails, so a power of x is linear in `log_f`. The slope is measured at
    the last probes before the integrand overflows. `log_f` may stack several integrands.
    """
    probes = np.concatenate([-_TAIL_PROBES, _TAIL_PROBES])
    z = np.broadcast_to(probes[:, None], (len(probes), batch_size))
    log_values = np.moveaxis(np.broadcast_arrays(log_f(z, np.arange(batch_size)), z)[0], -2, 0)
    tail_diverges = []
    for logs in log_values.reshape(2, len(_TAIL_PROBES), -1):
        last = np.cumprod(np.isfinite(logs), axis=0).sum(axis=0) - 1
        last_three = take_per_column(logs, last + np.array([[-2], [-1], [0]]))
        earlier, change = np.diff(last_three, axis=0)
        is_flat = change / _TAIL_PROBES[last] > -1e-9
        # A power of z drops equally at each probe, and must decay faster than 1 / z.
        decays_slowly = (last >= 2) & (change > -np.log(4) - 0.01) & (change > 1.5 * earlier)
        overflows = (logs == np.inf).any(axis=0)
        tail_diverges.append(np.where(last >= 1, is_flat | decays_slowly, overflows))
    is_divergent: Array = np.any(tail_diverges, axis=0).reshape(log_values.shape[1:])
    return is_divergent


def log_squared_deviation(log: Array, sign: Array, center: Array) -> Array:
    """Return log (x - center)², from `log` = log |x| and the `sign` of x."""
    return 2 * np.where(log > 700, log, np.log(abs(sign * np.exp(log) - center)))
