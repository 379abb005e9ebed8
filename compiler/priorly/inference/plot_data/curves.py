"""Discretize one group's distributions as curves on a common axis that covers their mass."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.numerics.arrays import Array
from priorly.result.plot_data import DensityCurve, Plot

POINT_COUNT = 90
MAX_BARS = 70
_MAX_COMPONENTS = 12
_LEVELS = np.array([0.0005, 0.025, 0.5, 0.975, 0.9995])
_DERIVED_POINT_COUNT = 61
_TAIL_EXTENSION = 0.8
"""The extension beyond an interval's bound, as a fraction of its distance from the median."""
_EMPTY = np.empty(0)


@np.errstate(all="ignore")
def build_plot(
    primary: Mapping[str, Distribution],
    secondary: Mapping[str, Distribution] | None = None,
    log_kernels: Mapping[str, Callable[[Array], Array]] | None = None,
    include: Sequence[float] = (),
) -> Plot | None:
    """Plot distributions on an axis fitted to the `primary` ones; None if there is no curve.

    The axis extends to `secondary` and the values in `include` unless that would compress
    `primary`. `log_kernels` are unnormalized log densities.
    """
    primary = {
        name: distribution for name, distribution in primary.items() if distribution.proper.all()
    }
    secondary = secondary or {}
    quantile_sets = {
        name: _compute_quantiles(distribution)
        for name, distribution in {**secondary, **primary}.items()
        if distribution.proper.all()
    }
    if not primary or not all(np.isfinite(quantile_sets[name][1:4]).all() for name in primary):
        return None
    extra_values = [
        *include,
        *(x for name in secondary if name in quantile_sets for x in quantile_sets[name][[1, 3]]),
    ]
    axis = _choose_axis(
        list(primary.values()), np.array([quantile_sets[name] for name in primary]), extra_values
    )
    if not 0 < axis.high - axis.low < np.inf:
        return None
    curves = {}
    for name, distribution in {**secondary, **primary}.items():
        if name in quantile_sets:
            curves[name] = _build_curve(distribution, quantile_sets[name], axis, POINT_COUNT)
        else:
            curves[name] = _build_unnormalized_curve(
                partial(_evaluate_at_points, distribution.log_kernel), axis, True
            )
    for name, log_density in (log_kernels or {}).items():
        curves[name] = _build_unnormalized_curve(log_density, axis, False)
    return axis._replace(curves=curves)


@np.errstate(all="ignore")
def plot_derived_quantity(quantity: Distribution, known_quantiles: Sequence[float]) -> Plot | None:
    """Plot from `known_quantiles` (lower, median, upper); more would need many integrals."""
    low, median, high = known_quantiles
    if quantity.discrete or not low < median < high < np.inf:
        return build_plot({"posterior": quantity})
    support_low, support_high = (float(np.ravel(bound)[0]) for bound in quantity.support())
    # A positive tail is extended geometrically.
    start = _extend_tail(low, median, is_geometric=low > 0 and support_low >= 0)
    stop = min(_extend_tail(high, median, is_geometric=low > 0), 1e300)
    quantiles = np.clip([start, low, median, high, stop], support_low, support_high)
    axis = _choose_axis([quantity], quantiles[None], ())
    if not 0 < axis.high - axis.low < np.inf:
        return None
    curve = _build_curve(quantity, quantiles, axis, _DERIVED_POINT_COUNT)
    return axis._replace(curves={"posterior": curve})


def _extend_tail(bound: float, median: float, is_geometric: bool) -> float:
    if is_geometric:
        return float(bound * (bound / median) ** _TAIL_EXTENSION)
    return bound + _TAIL_EXTENSION * (bound - median)


def _evaluate_at_points(function: Callable[[Array], Array], x: Array) -> Array:
    """Evaluate a method of a single distribution at the points `x`."""
    return np.broadcast_to(function(x[:, None]), (len(x), 1))[:, 0]


def _compute_quantiles(distribution: Distribution) -> Array:
    return _evaluate_at_points(distribution.ppf, _LEVELS)


def _choose_axis(
    primary: Sequence[Distribution], quantile_sets: Array, extra_values: Sequence[float]
) -> Plot:
    """Return a `Plot` without curves: the axis bounds, and whether it is log or integer."""
    support_low = min(float(np.min(distribution.support()[0])) for distribution in primary)
    support_high = max(float(np.max(distribution.support()[1])) for distribution in primary)
    lower, median, upper = quantile_sets[:, 1:4].T
    discrete = all(distribution.discrete for distribution in primary)
    is_integer = discrete and bool((quantile_sets == np.round(quantile_sets)).all())
    is_skewed = upper.max() > 15 * median.min() and upper.max() > 30 * lower.min()
    log = bool(is_skewed and lower.min() > 1e-280 and not discrete)
    to_axis, from_axis = (np.log, np.exp) if log else (np.asarray, np.asarray)
    positions = to_axis(quantile_sets)
    # Heavy tails are truncated shortly beyond the central 95%.
    max_extension = 0.6 * (positions[:, 3] - positions[:, 1])
    max_extension[max_extension == 0] = np.inf
    low = np.maximum(positions[:, 0], positions[:, 1] - max_extension).min()
    high = np.minimum(positions[:, 4], positions[:, 3] + max_extension).max()
    width = (high - low) or abs(high) / 10 or 1
    for value in to_axis(np.array(extra_values, dtype=float)):
        if low - 3 * width < value < high + 3 * width:
            low, high = min(low, value), max(high, value)
        elif np.isfinite(value) and not discrete:
            # Out of range: extend the axis slightly in its direction.
            low, high = (low - 0.2 * width, high) if value < low else (low, high + 0.2 * width)
    margin = 0.04 * (high - low) or width
    if discrete:
        margin = max(margin, 0.6 * is_integer)
        return Plot(float(low - margin), float(high + margin), False, is_integer, {})
    low, high = from_axis([low - margin, high + margin])
    if log:
        low, high = np.clip([low, high], 1e-300, 1e300)
    else:
        snap = (high - low) / 5
        low = support_low if low - snap < support_low else low
        high = support_high if high + snap > support_high else high
    return Plot(float(max(low, support_low)), float(min(high, support_high)), log, False, {})


def _build_grid(axis: Plot, low: float, high: float, point_count: int) -> Array:
    low, high = max(low, axis.low), min(high, axis.high)
    if not low < high:
        return _EMPTY
    x = np.geomspace(low, high, point_count) if axis.log else np.linspace(low, high, point_count)
    return np.unique(np.clip(np.round(x), np.ceil(low), np.floor(high))) if axis.is_integer else x


def _build_curve(
    distribution: Distribution, quantiles: Array, axis: Plot, point_count: int
) -> DensityCurve:
    parts = distribution.get_components()
    continuous = [(float(np.max(weight)), part) for weight, part in parts if not part.discrete]
    point_masses = [
        _list_point_masses(part, axis, np.exp(np.max(weight)))
        for weight, part in parts
        if part.discrete
    ]
    all_values, all_masses = np.hstack([(_EMPTY, _EMPTY), *point_masses])
    values, inverse = np.unique(all_values, return_inverse=True)
    masses = np.bincount(inverse, all_masses, len(values))
    if not continuous:
        if len(values) <= MAX_BARS:
            return DensityCurve(_EMPTY, _EMPTY, values, masses)
        # Too many bars: draw their envelope as a density.
        densities = masses if axis.is_integer else masses / np.gradient(values)
        step, peak = math.ceil(len(values) / (4 * POINT_COUNT)), float(densities.max())
        return DensityCurve(values[::step], densities[::step], _EMPTY, _EMPTY, peak)
    # A narrow peak gets its own grid, since the common grid could miss it.
    quantile_sets = (
        [quantiles]
        if len(parts) == 1
        else [_compute_quantiles(part) for _, part in continuous[:_MAX_COMPONENTS]]
    )
    grids = [_build_grid(axis, axis.low, axis.high, point_count)]
    for levels in quantile_sets:
        if np.count_nonzero((grids[0] > levels[1]) & (grids[0] < levels[3])) < point_count / 3:
            grids.append(_build_grid(axis, levels[0], levels[4], point_count // 3))
            grids.append(_build_grid(axis, levels[1], levels[3], point_count // 3))
    edges = np.array([end for _, part in continuous for end in part.support()], float).ravel()
    edges = edges[(edges > axis.low) & (edges < axis.high)]
    grids += [np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf)]
    x = np.unique(np.concatenate(grids))

    def compute_density(x: Array) -> Array:
        log_y = np.logaddexp.reduce(
            [weight + _evaluate_at_points(part.logpdf, x) for weight, part in continuous]
        )
        y: Array = np.nan_to_num(np.exp(log_y + np.log(x) if axis.log else log_y), posinf=np.inf)
        return y

    y = compute_density(x)
    peak = _compute_display_peak(y)
    if not axis.is_integer and len(extra := _refine_at_kinks(x, y / peak, axis.log)):
        x, order = np.unique(np.concatenate([x, extra]), return_index=True)
        y = np.concatenate([y, compute_density(extra)])[order]
        peak = max(peak, min(_compute_display_peak(y), 1.5 * peak))
    return DensityCurve(x, y, values, masses, peak)


def _refine_at_kinks(x: Array, y: Array, log: bool) -> Array:
    """Return extra points around each point where `y` deviates visibly from the chord."""
    positions = np.log(x) if log else x
    chord = y[:-2] + (y[2:] - y[:-2]) * (positions[1:-1] - positions[:-2]) / (
        positions[2:] - positions[:-2]
    )
    kinks = np.flatnonzero(np.abs(y[1:-1] - chord) > 0.012)
    starts = np.union1d(kinks, kinks + 1)
    extra = np.linspace(positions[starts], positions[starts + 1], 6)[1:-1].ravel()
    return np.exp(extra) if log else extra


def _list_point_masses(part: Distribution, axis: Plot, weight: float) -> tuple[Array, Array]:
    if isinstance(part, distributions.Finite):
        values = np.asarray(part.values, dtype=float)
        values = values[(values >= axis.low) & (values <= axis.high)]
    elif axis.is_integer:
        low, high = (float(np.ravel(bound)[0]) for bound in part.support())
        values = _build_grid(axis, low, high, 2 * POINT_COUNT)
    else:
        values = np.unique(
            _evaluate_at_points(part.ppf, np.linspace(0.0005, 0.9995, 5 * POINT_COUNT))
        )
        values = values[(values >= axis.low) & (values <= axis.high)]
    if not len(values):
        return _EMPTY, _EMPTY
    return values, weight * np.nan_to_num(np.exp(_evaluate_at_points(part.logpdf, values)))


def _build_unnormalized_curve(
    log_density: Callable[[Array], Array], axis: Plot, is_density: bool
) -> DensityCurve:
    x = _build_grid(axis, axis.low, axis.high, 2 * POINT_COUNT)
    log_y = log_density(x) + (np.log(x) if is_density and axis.log else 0)
    log_max = log_y[np.isfinite(log_y)].max(initial=-np.inf)
    y = np.nan_to_num(np.exp(log_y - log_max), posinf=np.inf)
    return DensityCurve(x, y, _EMPTY, _EMPTY, _compute_display_peak(y), is_unnormalized=True)


def _compute_display_peak(y: Array) -> float:
    """Return the maximum of `y`, capped so that a pole at a bound does not flatten the curve."""
    finite = y[np.isfinite(y)]
    interior_max = finite[1:-1].max(initial=0)
    return float(min(finite.max(initial=0), 1.5 * interior_max or np.inf))
