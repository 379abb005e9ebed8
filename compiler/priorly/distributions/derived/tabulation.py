"""Locates the mass of a positive function, and tabulates it on adaptive quadrature panels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from priorly.distributions.algorithms.expectation import detect_divergence
from priorly.distributions.transforms import UnconstrainingTransform
from priorly.numerics.arrays import Array, Index
from priorly.numerics.columns import stack_rows, take_per_column
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.optimize import narrow_bracket
from priorly.numerics.quadrature import Panels, log_sum_exp, refine_panels
from priorly.numerics.special import ignore_float_errors

type LogKernel = Callable[[ExtendedFloat, Index], Array]
type UnconstrainedLogDensity = Callable[[Array, Index], Array]

LOG_MIN_PANEL_MASS = np.log(1e-28)
"""Panels with a smaller log fraction of the total mass are omitted."""
_TOLERANCE = 1e-11
_MIN_TAIL = np.exp(LOG_MIN_PANEL_MASS) / _TOLERANCE
_MAX_PEAKS = 12


def _mirror_offsets(steps: Array) -> Array:
    return np.concatenate([-steps[::-1], [0], steps])[:, None]


_SCAN_GRID = _mirror_offsets(2.0 ** np.arange(12))
_PEAK_OFFSETS = _mirror_offsets(np.array([2.5, 6, 12, 30, 100]))
_TAIL_OFFSETS = _mirror_offsets(4.0 ** np.arange(1, 19))


@dataclass(frozen=True)
class MassTable:
    transform: UnconstrainingTransform
    edges: Array
    """`(k + 1, n)`; groups with fewer panels repeat their last edge."""
    log_below: Array
    """The log fraction of the mass below each edge."""
    log_above: Array
    log_total: Array
    """+inf or -inf where the function has no finite, positive integral."""
    error: float


def build_unconstrained_density(
    kernel: LogKernel, transform: UnconstrainingTransform
) -> UnconstrainedLogDensity:
    """Return the unnormalized log density of z, with NaN and +inf replaced by -inf."""

    def log_density(z: Array, group_index: Index) -> Array:
        x, log_jacobian = transform.take(group_index).from_unconstrained(z)
        with np.errstate(all="ignore"):
            logs = kernel(x, group_index) + log_jacobian
        return np.where(logs < np.inf, logs, -np.inf)

    return log_density


@ignore_float_errors
def tabulate_mass(kernel: LogKernel, low: Array, high: Array, hints: Array) -> MassTable:
    """Tabulate `kernel` for each column of `hints`, which are values near which mass may lie."""
    initial = UnconstrainingTransform.from_points(low, high, hints)
    group_count = hints.shape[1]
    hint_z = initial.to_unconstrained(ExtendedFloat(hints))
    grid = stack_rows([_SCAN_GRID, np.where(np.isfinite(hint_z), hint_z, 0)], group_count)
    brackets, width, at_jump = _find_peaks(build_unconstrained_density(kernel, initial), grid)
    left, peak, right = brackets[:, 0]
    transform = initial.move_center(peak, width)
    log_density = build_unconstrained_density(kernel, transform)
    bracket_z = transform.to_unconstrained(initial.from_unconstrained(brackets)[0])
    # For one smooth peak, regular steps make better edges than its search bracket.
    bracket_z[:, 0] = np.where(right - left < width / 2, bracket_z[:, 0], 0)
    steps = _PEAK_OFFSETS * np.where(transform.is_unbounded, 0.4, np.minimum(width, 1))
    hint_z = transform.to_unconstrained(ExtendedFloat(hints))
    edges = stack_rows([steps, _TAIL_OFFSETS, *bracket_z, hint_z], group_count)
    edges = np.sort(np.where(np.isfinite(edges), edges, 0), axis=0)
    # A function that increases until x overflows is treated as divergent.
    is_divergent = at_jump & (abs(initial.from_unconstrained(peak)[0].log) > 300)
    is_divergent |= detect_divergence(log_density, group_count)
    edges = np.where(is_divergent, 0, edges)
    panels = refine_panels(log_density, edges, _TOLERANCE, min_tail=_MIN_TAIL)
    return _build_table(transform, is_divergent, panels)


def _find_peaks(log_f: UnconstrainedLogDensity, z: Array) -> tuple[Array, Array, Array]:
    """Return tight brackets `(3, peaks, n)` around the local maxima of `log_f`, highest first.

    Also returns the highest one's width, and whether `log_f` drops to -inf next to it.
    """
    group_count = z.shape[1]
    z = np.sort(z, axis=0)
    repeated = np.diff(z, axis=0, prepend=-np.inf) == 0
    z = np.sort(np.where(repeated, _SCAN_GRID[-1], z), axis=0)
    logs = log_f(z, np.arange(group_count))
    is_peak = (logs[1:-1] > logs[:-2]) & (logs[1:-1] >= logs[2:]) & (z[1:-1] < z[2:])
    peak_logs = np.where(is_peak, logs[1:-1], -np.inf)
    peak_count = int(np.clip(is_peak.sum(axis=0).max(), 1, _MAX_PEAKS))
    rows = np.argsort(-peak_logs, axis=0, kind="stable")[:peak_count]
    is_valid = take_per_column(is_peak, rows)
    bracket_rows = np.arange(3)[:, None, None] + rows
    brackets = np.where(is_valid, take_per_column(z, bracket_rows), 0)
    values = np.where(is_valid, take_per_column(logs, bracket_rows), -np.inf)
    width = np.ones(is_valid.shape)
    groups = np.nonzero(is_valid)[1]
    brackets[:, is_valid], values[:, is_valid], width[is_valid] = narrow_bracket(
        lambda z, index: log_f(z, groups[index]), brackets[:, is_valid], values[:, is_valid], 3
    )
    order = np.argsort(-values[1], axis=0, kind="stable")
    at_discontinuity = take_per_column(is_valid & (values.min(axis=0) == -np.inf), order[0])
    brackets = np.take_along_axis(brackets, order[None], axis=1)
    return brackets, take_per_column(width, order[0]), at_discontinuity


def _build_table(
    transform: UnconstrainingTransform, is_divergent: Array, panels: Panels
) -> MassTable:
    """Arrange the panels in one column per group, with a zero-mass panel in each gap."""
    panels = panels.take(np.lexsort((panels.low, panels.batch_index)))
    low, high, group_index = panels.low, panels.high, panels.batch_index
    first = np.searchsorted(group_index, group_index)
    slots = np.cumsum(1 + (low > np.roll(high, 1)))
    row = slots - slots[first]
    shape = (row.max(initial=0) + 1, len(is_divergent))
    edges = np.full((shape[0] + 1, shape[1]), -np.inf)
    edges[row + 1, group_index], edges[row, group_index] = high, low
    edges = np.nan_to_num(np.maximum.accumulate(edges), neginf=0)
    masses, errors = np.full((2, *shape), -np.inf)
    masses[row, group_index], errors[row, group_index] = panels.log_mass, panels.log_error
    total = log_sum_exp(masses)
    log_zeros = np.full((1, shape[1]), -np.inf)
    return MassTable(
        transform,
        edges,
        np.logaddexp.accumulate(np.concatenate([log_zeros, masses - total])),
        np.logaddexp.accumulate(np.concatenate([log_zeros, masses[::-1] - total]))[::-1],
        np.where(is_divergent, np.inf, total),
        float(np.nan_to_num(np.exp(log_sum_exp(errors) - total)).max(initial=_TOLERANCE)),
    )
