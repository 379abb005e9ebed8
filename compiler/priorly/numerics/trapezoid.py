"""The trapezoid rule, which converges geometrically for smooth integrands with vanishing tails.

Its error is the integrand's spectrum at 2π per step, which is estimated from lower frequencies.
`integrate_trapezoid` evaluates dense grids, for cheap integrands. `integrate_by_halving` evaluates
no point twice, for expensive ones.
"""

from collections.abc import Callable

import numpy as np

from priorly.numerics.arrays import Array, Index, iter_chunks
from priorly.numerics.columns import expand_run_lengths
from priorly.numerics.quadrature import LogIntegrand, integrate_log
from priorly.numerics.special import ignore_float_errors

RELATIVE_ERROR = 2e-11
"""The error bound of every converged result of `integrate_trapezoid`."""
_FREQUENCIES = np.array([0.45j, 0.9j]) * np.pi
_MAX_SPECTRUM_TAIL = 3e-6
"""A spectrum below this at 0.9π, decaying like an analytic function's, is 1e-12 at 2π."""
_MAX_ENDPOINT_WEIGHT = 1e-13
_GRID_SIZES = (44, 56, 112)
_LOG_WINDOW = 33
_BATCH_CHUNK_SIZE = 500

_HALVING_RTOL = 1e-9
_HALVING_MAX_SPECTRUM_TAIL = 2e-5
"""As `_MAX_SPECTRUM_TAIL`, for 1e-10 at 2π."""
_HALVING_LOG_WINDOW = 25.0
_HALVING_MAX_POINTS = 1000
_HALVING_MAX_ITERATIONS = 45


def _has_geometric_decay(lower: Array, upper: Array, max_upper: float) -> Array:
    """Return where the spectrum at the two `_FREQUENCIES` decays like an analytic function's."""
    decays: Array = upper < np.minimum(lower**1.5, max_upper)
    return decays


def is_resolved(values: Array, total: Array, analytic: Array | bool = True) -> Array:
    """Return whether each column vanishes at both ends and its sum `total` has converged."""
    spectrum = np.exp(_FREQUENCIES * np.arange(len(values))[:, None]).view(float).T @ values
    lower, upper = np.hypot(spectrum[::2], spectrum[1::2]) / total
    decays = analytic & _has_geometric_decay(lower, upper, _MAX_SPECTRUM_TAIL)
    vanishes: Array = np.maximum(values[0], values[-1]) < _MAX_ENDPOINT_WEIGHT * total
    return vanishes & (decays | (upper < RELATIVE_ERROR))


def integrate_smooth(
    log_integrand: LogIntegrand, window: Array, kinks: Array, breakpoints: Array
) -> tuple[Array, Array]:
    """Apply the trapezoid rule from `window`; where it fails, `integrate_log` on `breakpoints`.

    For a smooth unimodal integrand, the trapezoid rule needs a fifth of the points.
    """
    log = integrate_trapezoid(log_integrand, window[0], window[1], kinks)
    error = np.full(len(log), RELATIVE_ERROR)
    if len(failed := np.flatnonzero(np.isnan(log))):
        log[failed], error[failed] = integrate_log(
            lambda z, index: log_integrand(z, failed[index]), breakpoints[:, failed]
        )
    return log, error


def integrate_trapezoid(
    log_integrand: LogIntegrand, low: Array, high: Array, kinks: Array
) -> Array:
    """Integrate `exp(log_integrand)` by the trapezoid rule, moving the window toward the mass.

    `low` and `high` `(n,)` are the initial window; a NaN window is skipped. The integrand is
    analytic except at `kinks` `(k, n)`. Returns the log integral, NaN where it did not converge.
    """
    result, valid = np.full(len(low), np.nan), np.flatnonzero(high > low)
    for rows in iter_chunks(len(valid), _BATCH_CHUNK_SIZE):
        index = valid[rows]
        left, right = low[index], high[index]
        for grid_size in _GRID_SIZES:
            step = (right - left) / (grid_size - 1)
            logs = log_integrand(left + step * np.arange(grid_size)[:, None], index)
            has_kink = ((kinks[:, index] > left) & (kinks[:, index] < right)).any(axis=0)
            log_max = logs.max(axis=0)
            values = np.exp(logs - log_max)
            total = values.sum(axis=0)
            log, converged = log_max + np.log(total * step), is_resolved(values, total, ~has_kink)
            result[index] = np.where(converged, log, np.nan)
            retry = np.flatnonzero(np.isfinite(log) & ~converged)
            if not len(retry):
                break
            logs, step, index = logs[:, retry], step[retry], index[retry]
            left = left[retry] + step * _count_empty_steps(logs)
            right = right[retry] - step * _count_empty_steps(logs[::-1])
    return result


def _count_empty_steps(logs: Array) -> Array:
    """Count the leading steps without mass; a negative count is the extension needed."""
    floor = logs.max(axis=0) - _LOG_WINDOW
    first = (logs > floor).argmax(axis=0)
    # Where the parabola through the first three points reaches the floor.
    curvature = np.fmax(2 * logs[1] - logs[0] - logs[2], 0)
    gradient, log_excess = logs[1] - logs[0] + curvature / 2, logs[0] - floor
    missing = 2 * log_excess / (gradient + np.sqrt(gradient**2 + 2 * curvature * log_excess))
    return np.where(first > 0, first - 1, -np.fmin(1.1 * missing + 1, 50 * len(logs)))


@ignore_float_errors
def integrate_by_halving(
    f: Callable[[Array, Index], Array], first: Array, last: Array, log_floor: float = -np.inf
) -> tuple[Array, Array]:
    """Return the log integrals `(n, c)` over the real line, and their relative errors.

    `f` maps points `(P,)` and their batch indices to logs `(P, c)`. The initial grid is the
    integers from `first` to `last`. It is extended by unit steps toward a peak outside it, and the
    step is halved only where there is mass above `log_floor`.
    """
    counts = (last - first + 1).astype(int)
    batch_index, rank = expand_run_lengths(counts)
    x = first[batch_index] + rank
    logs, step = np.fmax(f(x, batch_index), -np.inf), np.ones(len(counts))
    result, error = np.full((2, len(counts), logs.shape[1]), np.inf)
    for iteration in range(1, _HALVING_MAX_ITERATIONS + 1):
        is_first = np.diff(batch_index, prepend=-1) > 0
        is_last = np.roll(is_first, -1)
        starts, run = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        log_max = np.maximum.reduceat(logs, starts)
        has_mass = _has_mass(logs, log_max[run], is_first | is_last, log_floor)
        widths = np.where(~is_last & (has_mass | np.roll(has_mass, -1)), np.roll(x, -1) - x, 0)
        extend = has_mass & (is_first | is_last)
        active = np.logical_or.reduceat((widths > step[batch_index]) | extend, starts)
        exhausted = np.diff(starts, append=len(x)) > _HALVING_MAX_POINTS
        exhausted |= iteration == _HALVING_MAX_ITERATIONS
        if (ready := ~active | exhausted).any():
            index, selected = batch_index[starts[ready]], ready[run]
            values = np.nan_to_num(np.exp(logs[selected] - log_max[run[selected]]))
            positions = (x / step[batch_index])[selected]
            total, rel_error = _sum_runs(values, positions, np.flatnonzero(is_first[selected]))
            result[index] = log_max[ready] + np.log(total * step[index, None])
            rel_error = np.where(active[ready, None], 1, rel_error)
            error[index] = np.where(log_max[ready] > log_floor, rel_error, 0)
            unconverged = (error[index] > _HALVING_RTOL + 1e-14 * np.abs(result[index])).any(axis=1)
            step[index] /= 2
            active[ready] = unconverged & ~exhausted[ready]
        if not (keep := active[run]).any():
            break
        split = keep & (widths > step[batch_index])
        before, after = keep & extend & is_first, keep & extend & is_last
        new_x = np.concatenate([(x + widths / 2)[split], x[before] - 1, x[after] + 1])
        new_index = np.concatenate([batch_index[split], batch_index[before], batch_index[after]])
        x, batch_index = np.append(x[keep], new_x), np.append(batch_index[keep], new_index)
        order = np.lexsort((x, batch_index))
        logs = np.concatenate([logs[keep], np.fmax(f(new_x, new_index), -np.inf)])[order]
        x, batch_index = x[order], batch_index[order]
    return result, error


def _has_mass(logs: Array, log_max: Array, is_endpoint: Array, log_floor: float) -> Array:
    """Return whether any integrand has mass at each point, or may have a peak next to it."""
    threshold = np.maximum(log_max - _HALVING_LOG_WINDOW, log_floor - _HALVING_LOG_WINDOW)
    has_mass = np.asarray((logs > threshold).any(axis=1))
    row, column = np.nonzero((logs[1:-1] > logs[:-2]) & (logs[1:-1] >= logs[2:]))
    curvature = 2 * logs[row + 1, column] - logs[row, column] - logs[row + 2, column]
    peaks = row[logs[row + 1, column] + curvature / 4 > threshold[row + 1, column]] + 1
    has_mass[peaks[~is_endpoint[peaks]]] = True
    return has_mass


def _sum_runs(values: Array, positions: Array, starts: Index) -> tuple[Array, Array]:
    """Return the sum of each run and its relative error, the spectrum at 2π per step."""
    total = np.add.reduceat(values, starts)
    lower, upper = (
        np.abs(np.add.reduceat(values * np.exp(frequency * positions)[:, None], starts)) / total
        for frequency in _FREQUENCIES
    )
    decays = _has_geometric_decay(lower, upper, _HALVING_MAX_SPECTRUM_TAIL)
    return total, np.where(decays, upper**2, upper)
