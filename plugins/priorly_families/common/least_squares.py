"""Least squares by QR from the triangular factor of the centered rows, without using XᵀX."""

from typing import Any

import numpy as np

from priorly.distributions import matrices
from priorly.family import Array, Statistics
from priorly.numerics.special import ignore_float_errors

_RANK_RTOL = 1e-14


def compute_reduced_design(data: Statistics, intercept: bool) -> Array:
    """Return a triangular `[X y]` per group with the same Gram matrix as all its rows."""
    ones = np.ones((len(data), int(intercept)))
    mean_row = np.sqrt(data.n)[:, None] * np.concatenate([ones, data.mean], axis=-1)
    centered_rows = np.pad(data.root, ((0, 0), (0, 0), (int(intercept), 0)))
    return _compute_r_factor(np.concatenate([mean_row[:, None], centered_rows], axis=1))


def _compute_r_factor(rows: Array) -> Array:
    """Return R of the QR factorization by modified Gram–Schmidt, overwriting `rows`.

    A column that depends linearly on earlier ones, up to rounding, gets a zero row.
    """
    column_count, norms = rows.shape[-1], matrices.vector_norm(rows.mT)
    r_factor = np.zeros((len(rows), column_count, column_count))
    combinations = r_factor + np.eye(column_count)
    for j in range(column_count):
        residual_norm = matrices.vector_norm(rows[..., j])
        term_magnitude = (np.abs(combinations[..., j]) * norms).sum(axis=-1)
        pivot = np.where(residual_norm > _RANK_RTOL * term_magnitude, residual_norm, np.inf)[
            :, None
        ]
        q_column = rows[..., j] / pivot
        r_factor[:, j, j:] = matrices.multiply_vector(rows[..., j:].mT, q_column)
        projections = r_factor[:, None, j, j + 1 :]
        rows[..., j + 1 :] -= q_column[..., None] * projections
        combinations[..., j + 1 :] -= (combinations[..., j] / pivot)[..., None] * projections
    return r_factor


def compute_gram_matrix(data: Statistics, intercept: bool) -> Array:
    """Return XᵀX, for display only."""
    ones = np.ones((len(data), int(intercept)))
    means = np.concatenate([ones, data.mean[:, :-1]], axis=-1)
    centered = np.pad(data.products[:, :-1, :-1], ((0, 0), *[(int(intercept), 0)] * 2))
    return centered + data.n[:, None, None] * matrices.outer_product(means)


def solve_regularized(design: Array, mean: Array, root: Array) -> tuple[Array, Array, Array]:
    """Minimize |y − Xβ|² + |root·(β − mean)|² by QR, where `design` is `[X y]`.

    Returns β, the triangular factor of XᵀX + rootᵀ·root, and the minimum.
    """
    predictors = design[..., :-1]
    residuals = design[..., -1] - matrices.multiply_vector(predictors, mean)
    rows = np.concatenate(
        [np.broadcast_to(predictors, (*residuals.shape, mean.shape[-1])), residuals[..., None]],
        axis=-1,
    )
    prior_rows = np.pad(root, ((0, 0), (0, 0), (0, 1)))
    prior_rows = np.broadcast_to(prior_rows, (len(rows), *prior_rows.shape[1:]))
    r_factor: Any = np.linalg.qr(np.concatenate([rows, prior_rows], axis=1), mode="r")
    root, residual_norm = r_factor[:, :-1, :-1], np.abs(r_factor[:, -1, -1])
    step = matrices.multiply_vector(matrices.invert_triangular(root), r_factor[:, :-1, -1])
    is_exact_fit = residual_norm <= 1e-15 * matrices.vector_norm(residuals)
    return mean + np.nan_to_num(step), root, np.where(is_exact_fit, 0.0, residual_norm**2)


@ignore_float_errors
def bound_rounding_error(model: Any) -> Array:
    """Bound the rounding error of a `LinearModel`, in its own sds; 0 where it is improper.

    QR is backward stable: each column is perturbed by a few roundings of its norm. That changes the
    covariance by the scaled condition number, and the fit by the magnitude of its cancelling terms.
    """
    norms = matrices.vector_norm(model.root.mT)
    condition = matrices.vector_norm(
        matrices.vector_norm(norms[..., None] * matrices.invert_triangular(model.root))
    )
    terms = (norms * np.abs(model.mean)).sum(axis=-1) / np.sqrt(model.scale / model.shape)
    error = np.finfo(float).eps * (condition * np.sqrt(1 + 2 * model.shape) + 2 * terms)
    return np.where(model.proper, error, 0.0)


def find_collinear_columns(root: Array) -> list[int]:
    """Return the columns of the first linear dependency, the dependent one last; [] if none."""
    for j in range(len(root)):
        if not matrices.has_full_rank(root[: j + 1, : j + 1]):
            weights = np.linalg.solve(root[:j, :j], root[:j, j])
            norms = matrices.vector_norm(root.T)
            return [*np.flatnonzero(np.abs(weights) * norms[:j] > 1e-6 * norms[j]), j]
    return []
