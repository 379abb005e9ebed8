"""Probability of being best and expected loss, from smooth densities on one uniform grid.

A CDF costs many times more than a density. The mass of each cell therefore comes from interpolating
the log density, which is nearly quadratic even in the tails, and tails are cumulative sums of those
masses. Nothing is subtracted, so a probability of 1e-200 has full relative accuracy.
"""

from math import comb
from typing import NamedTuple

import numpy as np

from priorly.numerics.arrays import Array, iter_chunks
from priorly.numerics.gauss_rules import get_legendre_rule
from priorly.numerics.trapezoid import RELATIVE_ERROR, is_resolved

GHOST_POINTS = 5
"""The number of points at each end of a grid that are used only for interpolation."""
UNDERFLOW_THRESHOLD = 1e-293
"""Smaller results are reported as 0."""

_TOLERANCE = 3e-10
_CELL_CHUNK_SIZE = 2500
"""Small enough that BLAS starts no threads, which would cost more than the product."""
_STENCIL = np.arange(2 * GHOST_POINTS + 2)
_DIFFERENCE_WEIGHTS = np.array([(-1) ** k * comb(len(_STENCIL) - 1, k) for k in _STENCIL])
"""The stencil's highest finite difference, which also gives its barycentric weights."""
_NODES, _WEIGHTS = get_legendre_rule(6, -0.5, 0.5)
_GAUSS_ERROR = 2e-16
"""The relative error of that rule on exp(s t) over a unit cell, divided by s ** 12."""


class RankingIntegrals(NamedTuple):
    p_best: Array
    expected_loss: Array
    error: Array
    """The relative error of `p_best` and `expected_loss`."""


def _compute_lagrange_weights(points: Array) -> Array:
    """Return the stencil's barycentric interpolation weights at each of `points`."""
    terms: Array = _DIFFERENCE_WEIGHTS / (points[:, None] - _STENCIL)
    return terms / terms.sum(axis=1, keepdims=True)


_STENCIL_WEIGHTS = np.vstack(
    [
        _compute_lagrange_weights(GHOST_POINTS + 0.5 + _NODES),  # The values at the Gauss nodes.
        np.diff(np.eye(len(_STENCIL)), axis=0)[GHOST_POINTS],  # The increment across the cell.
        1.2e-4 * _DIFFERENCE_WEIGHTS,  # The last term of the interpolant.
    ]
)


def sum_leave_one_out(values: Array) -> Array:
    """Return `result[..., i] = sum(values[..., j] for j != i)`, in the shape of `values`.

    Uses prefix and suffix sums, because `total - values` cancels and is NaN at `-inf`.
    """
    sums = np.zeros(values.shape)
    np.add.accumulate(values[..., :-1], axis=-1, out=sums[..., 1:])
    sums[..., :-1] += np.add.accumulate(values[..., :0:-1], axis=-1)[..., ::-1]
    return sums


def integrate_ranking(
    log_density: Array, log_width: Array, needs_loss: Array
) -> RankingIntegrals | None:
    """Rank the columns of `log_density`; return None unless every integral converged.

    The rows are grid points, from worst to best. `log_density` is per grid step, and `log_width` is
    the log step length in the quantities' unit. Losses are checked only where `needs_loss`.
    """
    interior = slice(GHOST_POINTS, -GHOST_POINTS)
    density, log_width = np.exp(log_density[interior]), log_width[interior]
    cells = _integrate_cells(log_density)
    below = np.add.accumulate(cells[:, :-1], axis=1)
    above = np.add.accumulate(cells[:, :0:-1], axis=1)[:, ::-1]
    is_low = below[0] < above[0]
    tail, tail_error = np.where(is_low, below, above)
    tail = np.maximum(tail, 1e-305)
    cdf = np.where(is_low, tail, 1 - tail)
    log_others_cdf = sum_leave_one_out(np.where(is_low, np.log(tail), np.log1p(-tail)))
    others_cdf, log_scale = np.exp(log_others_cdf), log_width.max()
    width, others_sf = np.exp(log_width - log_scale), -np.expm1(log_others_cdf)
    wins, losses = density * others_cdf, cdf * others_sf * width[:, None]
    values = np.concatenate([wins, losses], axis=1)
    integrals = values.sum(axis=0)

    # The first-order effect of every tail's error on every result.
    cdf_rel_error = tail_error / cdf
    propagated = sum_leave_one_out((width * others_cdf[:, 0] * cdf[:, 0]) @ cdf_rel_error)
    loss_errors = width @ (tail_error * others_sf) + propagated
    errors = np.concatenate([cdf_rel_error.sum(axis=1) @ wins, loss_errors])
    converged = (errors < _TOLERANCE * integrals) & is_resolved(values, integrals)
    negligible = integrals + errors < UNDERFLOW_THRESHOLD
    converged = (converged | negligible).reshape(2, -1)
    is_normalized = np.abs(below[0, -1] - 1).max() < _TOLERANCE
    if not (is_normalized and (converged[0] & (converged[1] | ~needs_loss)).all()):
        return None
    p_best, loss = np.where(negligible, 0, integrals).reshape(2, -1)
    win_error, loss_error = np.where(negligible, 0, errors / integrals).reshape(2, -1)
    error = np.maximum(win_error, np.where(needs_loss, loss_error, 0)) + RELATIVE_ERROR
    return RankingIntegrals(p_best, loss * np.exp(log_scale), error)


def _integrate_cells(logs: Array) -> Array:
    """Return the mass of each cell and its error, with an extra cell beyond each end."""
    cell_count, width = len(logs) - 2 * GHOST_POINTS - 1, logs.shape[1]
    logs, flat = np.ascontiguousarray(logs), np.zeros((2, (cell_count + 2) * width))
    # Column j views the stencil of flat cell j. This is `as_strided` without its overhead.
    stencils: Array = np.ndarray((len(_STENCIL), cell_count * width), float, logs, 0, logs.strides)
    interior = flat[:, width:-width]
    for chunk in iter_chunks(cell_count * width, _CELL_CHUNK_SIZE):
        weighted = _STENCIL_WEIGHTS @ stencils[:, chunk].copy()
        interior[0, chunk] = mass = _WEIGHTS @ np.exp(weighted[:-2])
        increment, residual = np.abs(weighted[-2:])
        steepness = np.square(np.square(increment + 1))
        interior[1, chunk] = mass * (residual + _GAUSS_ERROR * steepness * steepness * steepness)
    cells = flat.reshape(2, -1, width)
    # A density that vanishes within the grid decays by a factor e in fewer cells than this.
    decay_length = cell_count / 10
    cells[1, 0], cells[1, -1] = cells[0, 1] * decay_length, cells[0, -2] * decay_length
    return cells
