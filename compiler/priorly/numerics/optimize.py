"""Batched optimization: one-dimensional maxima, and nonlinear least squares."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from priorly.numerics.arrays import Array, Index
from priorly.numerics.chebyshev import build_lobatto_transform, evaluate_chebyshev
from priorly.numerics.columns import take_per_column
from priorly.numerics.roots import find_root
from priorly.numerics.special import EPSILON, ignore_float_errors

type Objective = Callable[[Array, Index], Array]
"""Maps points `(m, P)` and each column's batch index to values `(m, P)`."""
type ResidualFunction = Callable[[Array, Index], Array]
"""Maps unknowns `(P, unknowns)` and each row's batch index to `(P, residuals)`."""

_MAX_NARROWINGS = 400
_FIT_NODE_COUNT = 13
_MAXIMIZER_RTOL = 1e-10
_MAX_ITERATIONS = 40
_DIFFERENCE_STEP = 1e-5
_MAX_STEP = 3.0
_STEP_FRACTIONS = 4.0 ** -np.arange(7)


@ignore_float_errors
def narrow_bracket(
    f: Objective,
    points: Array,
    values: Array,
    max_drop: float,
    *,
    target: float = np.inf,
    integer: bool = False,
) -> tuple[Array, Array, Array]:
    """Narrow brackets around maxima by grid search, until `f` drops by under `max_drop` in each.

    `points`, `(3, P)`, are each bracket's lower end, best point and upper end, and `values` are `f`
    there. A search also stops at a discontinuity, or once `f` exceeds `target`. Returns the new
    `points` and `values`, and each peak's width: its standard deviation if `f` is a log density.
    """
    points, values = points.copy(), values.copy()
    width = np.full(points.shape[1], np.nan)
    # In a small batch the call overhead dominates, so each call tests more points.
    section_count = 5 if len(width) > 200 else 16
    fractions = np.arange(1, section_count)[:, None] / section_count
    for _ in range(_MAX_NARROWINGS):
        spans, drops = np.diff(points, axis=0), values[1] - values[[0, 2]]
        is_flat = drops < max_drop
        # A parabola through the three points gives the width, unless one side is a jump.
        parabolic_width = np.sqrt(spans.sum(axis=0) / (2 * (drops / spans).sum(axis=0)))
        flat_span = take_per_column(np.where(is_flat, spans, np.nan), is_flat.argmax(axis=0))
        width = np.where(np.isnan(width), flat_span, width)
        converged = is_flat.all(axis=0)
        width[converged] = np.minimum(parabolic_width, 4 * spans.sum(axis=0))[converged]

        resolution = 16 * EPSILON * abs(points[1]) + np.where(is_flat.any(axis=0), 1e-16 * width, 0)
        done = converged | (spans.max(axis=0) <= np.maximum(resolution, integer))
        done |= ~np.isfinite(values[1]) | (values[1] > target)
        if not len(index := np.flatnonzero(~done)):
            break
        low, best, high = points[:, index]
        probes = np.concatenate([low + (best - low) * fractions, best + (high - best) * fractions])
        probes = np.round(probes) if integer else probes
        known_rows = [0, len(fractions), len(probes)]
        grid = np.insert(probes, known_rows, points[:, index], axis=0)
        grid_values = np.insert(f(probes, index), known_rows, values[:, index], axis=0)
        rows = _find_bracket_rows(grid, grid_values[1:-1].argmax(axis=0) + 1)
        points[:, index] = take_per_column(grid, rows)
        values[:, index] = take_per_column(grid_values, rows)
    return points, values, np.where(width > 0, width, np.maximum(points[2] - points[0], 1e-300))


def _find_bracket_rows(grid: Array, best_row: Index) -> Array:
    """Return `best_row` between the rows of its distinct neighbours in the sorted `grid`."""
    best = take_per_column(grid, best_row)
    rows = np.stack([(grid < best).sum(axis=0) - 1, best_row, (grid <= best).sum(axis=0)])
    return np.clip(rows, 0, len(grid) - 1)


@ignore_float_errors
def find_maximum(
    f: Objective, low: Array, best: Array, high: Array, best_value: Array
) -> tuple[Array, Array]:
    """Return the maximizer and maximum of each function in [`low`, `high`], by Chebyshev fits.

    Comparing values locates a smooth maximum to only half the precision of `f`; a fit across it
    gives nearly full precision, and tolerates rounding noise. `best` is the best point known and
    `best_value` is `f` there; it is kept if the maximum is a cusp.
    """
    unit_nodes, to_series = build_lobatto_transform(_FIT_NODE_COUNT)
    low, best, high, best_value = (np.array(part) for part in (low, best, high, best_value))
    maximizer, maximum = best.copy(), best_value.copy()
    error_estimate = np.full(len(low), np.inf)
    tolerance = np.maximum(_MAXIMIZER_RTOL * (high - low), 4e-16 * abs(best))
    index = np.flatnonzero(best_value < np.inf)
    while len(index):
        a, b = low[index], high[index]
        midpoint, half_width = a / 2 + b / 2, (b - a) / 2
        z = midpoint + half_width * (2 * unit_nodes[:, None] - 1)
        values = f(z, index)
        higher = values.max(axis=0) > best_value[index]
        best[index[higher]] = take_per_column(z, values.argmax(axis=0))[higher]
        best_value[index[higher]] = values.max(axis=0)[higher]

        series = to_series @ (values - best_value[index])
        residual = abs(series[-2:]).sum(axis=0)
        relative_residual = residual / (best_value[index] - values.min(axis=0))
        smooth = relative_residual < 1e-4
        # A fit that does not improve on the last one is limited by rounding noise.
        improved = relative_residual * half_width < error_estimate[index] / 20
        noisy = (error_estimate[index] < np.inf) & ~improved & (residual < 1e-8)
        t = maximize_series(series, np.where(smooth, (best[index] - midpoint) / half_width, np.nan))
        fitted = best_value[index] + evaluate_chebyshev(t, series)
        updated = index[~noisy]
        maximizer[updated] = np.where(smooth, midpoint + half_width * t, best[index])[~noisy]
        maximum[updated] = np.where(smooth, fitted, best_value[index])[~noisy]
        error_estimate[index] = np.where(smooth, relative_residual * half_width, np.inf)

        low[index] = np.where(z < best[index] - 1e-3 * half_width, z, a).max(axis=0)
        high[index] = np.where(z > best[index] + 1e-3 * half_width, z, b).min(axis=0)
        uncertainty = np.where(smooth, error_estimate[index], half_width)
        stalled = high[index] - low[index] > 1.5 * half_width
        done = noisy | stalled | (best_value[index] == np.inf)
        index = index[(uncertainty > tolerance[index]) & ~done]
    return maximizer, maximum


def maximize_series(series: Array, start: Array) -> Array:
    """Return each Chebyshev series' local maximizer in [-1, 1] near `start`; NaN where that is."""
    maximizer = np.full(len(start), np.nan)
    columns = np.flatnonzero(~np.isnan(start))
    descent = -chebyshev.chebder(series.take(columns, axis=1))
    curvature = chebyshev.chebder(descent)

    def compute_residual(t: Array, index: Index) -> tuple[Array, Array]:
        return evaluate_chebyshev(t, descent, index), evaluate_chebyshev(t, curvature, index)

    # The last Newton step is taken, and leaves an error of about its square.
    start = np.clip(start[columns], -1 + 1e-9, 1 - 1e-9)
    maximizer[columns] = find_root(compute_residual, -1, 1, start, atol=1e-9)
    return maximizer


def sum_squares(residuals: Array) -> Array:
    squares = (residuals**2).sum(axis=-1)
    return np.where(np.isnan(squares), np.inf, squares)


def estimate_jacobian(f: ResidualFunction, u: Array, batch_index: Index) -> Array:
    """Return the Jacobian `(P, residuals, unknowns)` by central differences; 0 if not finite."""
    batch_size, dimension = u.shape
    step = np.maximum(_DIFFERENCE_STEP, 1e-12 * np.abs(u))
    shifts = np.eye(dimension)[:, None, :] * step
    probes = np.concatenate([u + shifts, u - shifts]).reshape(-1, dimension)
    residuals = f(probes, np.tile(batch_index, 2 * dimension))
    forward, backward = residuals.reshape(2, dimension, batch_size, -1)
    jacobian = np.moveaxis(forward - backward, 0, -1) / (2 * step[:, None, :])
    return np.where(np.isfinite(jacobian), jacobian, 0)


def solve_least_squares(
    f: ResidualFunction, start: Array, batch_index: Index, min_gain: float = 0.01
) -> tuple[Array, Array]:
    """Minimize the sum of squares of `f`, by Gauss-Newton with a backtracking line search.

    Returns the unknowns, which should have a scale near 1, and their residuals. A problem stops
    once a step reduces its cost by less than the fraction `min_gain`.
    """
    u, residuals = start.copy(), f(start, batch_index).copy()
    active = np.flatnonzero(np.isfinite(sum_squares(residuals)))
    for _ in range(_MAX_ITERATIONS):
        active = active[sum_squares(residuals[active]) > 1e-29]
        if not len(active):
            break
        inverse = np.linalg.pinv(estimate_jacobian(f, u[active], batch_index[active]), rcond=1e-13)
        step = -(inverse @ residuals[active][..., None])[..., 0]
        step /= np.maximum(1, np.abs(step).max(axis=1, keepdims=True) / _MAX_STEP)
        cost = sum_squares(residuals[active])
        pending = np.arange(len(active))
        for fraction in _STEP_FRACTIONS:
            rows = active[pending]
            trial = u[rows] + fraction * step[pending]
            trial_residuals = f(trial, batch_index[rows])
            improved = sum_squares(trial_residuals) < cost[pending]
            u[rows[improved]] = trial[improved]
            residuals[rows[improved]] = trial_residuals[improved]
            pending = pending[~improved & (cost[pending] > 1e-22)]
            if not len(pending):
                break
        active = active[sum_squares(residuals[active]) < cost * (1 - min_gain)]
    return u, residuals
