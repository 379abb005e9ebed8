"""Batched operations on symmetric matrices and their Cholesky factors, invariant to scaling."""

import numpy as np

from priorly.numerics.arrays import Array
from priorly.numerics.special import ignore_float_errors

PIVOT_RTOL = 1e-13
"""A pivot below this fraction of the terms that cancelled in it is treated as 0."""


@ignore_float_errors
def compute_cholesky(matrix: Array) -> Array:
    """Return upper triangular R with RᵀR = `matrix`. A dependent column gets a zero row."""
    residual = np.array(matrix, dtype=float)
    root = np.zeros_like(residual)
    scales = np.sqrt(np.abs(get_diagonal(residual)))
    elimination = np.broadcast_to(np.eye(residual.shape[-1]), residual.shape).copy()
    for j in range(residual.shape[-1]):
        pivot = residual[..., j, j, None]
        cancelled = (np.abs(elimination[..., j]) * scales).sum(axis=-1, keepdims=True)
        row = np.where(
            pivot > PIVOT_RTOL * cancelled**2, residual[..., j, j:] / np.sqrt(pivot), 0.0
        )
        root[..., j, j:] = row
        multipliers = np.where(row[..., :1] > 0, row[..., 1:] / row[..., :1], 0.0)
        elimination[..., j + 1 :] -= elimination[..., j, None] * multipliers[..., None, :]
        residual[..., j:, j:] -= outer_product(row)
    return root


def is_semidefinite(matrix: Array) -> bool:
    scales = np.sqrt(np.abs(get_diagonal(matrix)))
    return bool(
        (
            np.abs(compute_gram(compute_cholesky(matrix)) - matrix) <= 1e-6 * outer_product(scales)
        ).all()
    )


def has_full_rank(root: Array) -> Array:
    return (np.abs(get_diagonal(root)) > 1e-11 * np.abs(root).max(axis=-2)).all(axis=-1)


def invert_triangular(root: Array) -> Array:
    """Return the inverse of the triangular `root`; NaN where it is singular."""
    is_regular = has_full_rank(root)[..., None, None]
    inverse = np.linalg.inv(np.where(is_regular, root, np.eye(root.shape[-1])))
    return np.where(is_regular, inverse, np.nan)


def invert_symmetric(matrix: Array) -> Array:
    return compute_gram(invert_triangular(compute_cholesky(matrix)).mT)


@ignore_float_errors
def half_log_det(root: Array) -> Array:
    return np.log(np.abs(get_diagonal(root))).sum(axis=-1)


def get_diagonal(matrix: Array) -> Array:
    return np.diagonal(matrix, axis1=-2, axis2=-1)


def compute_gram(root: Array) -> Array:
    return root.mT @ root


def outer_product(vector: Array) -> Array:
    return vector[..., :, None] * vector[..., None, :]


def vector_norm(vector: Array) -> Array:
    return np.hypot.reduce(vector, axis=-1, initial=0.0)


def multiply_vector(matrix: Array, vector: Array) -> Array:
    return (matrix @ vector[..., None])[..., 0]
