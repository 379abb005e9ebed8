"""Per-group QR factors of centered data, computed from the rows.

Forming the cross products squares the condition number, so their Cholesky factor has half as many
correct digits.
"""

from collections.abc import Sequence

import numpy as np

from priorly.numerics.arrays import Array
from priorly.numerics.grouped_reductions import Grouping

_MIN_EIGENVALUE = 1e-13


def compute_centered_r(grouping: Grouping, columns: Sequence[Array], means: Array) -> Array:
    """Return upper triangular R, `(n, k, k)`, where RᵀR is the scatter matrix about `means`."""
    deviations = [column - means[grouping.index, i] for i, column in enumerate(columns)]
    return _apply_gram_schmidt(grouping, [np.ones(len(grouping.index)), *deviations])


def merge_r_factors(grouping: Grouping, counts: Array, means: Array, factors: Array) -> Array:
    """Return the R factor of merged groups from each part's `counts`, `means` and `factors`."""
    _, pooled_means, _ = grouping.compute_moments(list(means.T), counts)
    width = means.shape[1] + 1
    rows = np.zeros((len(counts), width, width))
    rows[:, 0, 0], rows[:, 1:, 1:] = np.sqrt(counts), factors
    rows[:, 0, 1:] = np.sqrt(counts)[:, None] * (means - pooled_means[grouping.index])
    row_grouping = Grouping(np.repeat(grouping.index, width), grouping.groups)
    return _apply_gram_schmidt(row_grouping, list(rows.reshape(-1, width).T))


def _apply_gram_schmidt(grouping: Grouping, columns: list[Array]) -> Array:
    """Return each group's R factor by modified Gram–Schmidt, without its first row and column.

    The first column is the intercept, which absorbs the rounding error of the means.
    """
    factor = np.zeros((grouping.groups, len(columns), len(columns)))
    for i in range(len(columns)):
        norm = factor[:, i, i] = np.sqrt(grouping.sum(columns[i] ** 2))
        normalized = columns[i] / np.where(norm > 0, norm, 1.0)[grouping.index]
        for j in range(i + 1, len(columns)):
            factor[:, i, j] = grouping.sum(normalized * columns[j])
            columns[j] = columns[j] - normalized * factor[grouping.index, i, j]
    return factor[:, 1:, 1:]


def compute_preconditioner(products: Array) -> Array:
    """Return an invertible upper triangular B, `(k, k)`, with BᵀB near the sum of `products`.

    For engines that can only sum: the columns times B⁻¹ are nearly orthogonal, so their cross
    products are well conditioned, and the Cholesky factor of those, times B, is the R factor of the
    rows.
    """
    total = products.sum(axis=0)
    norms = np.sqrt(np.where(np.diag(total) > 0, np.diag(total), 1.0))
    eigenvalues, eigenvectors = np.linalg.eigh(total / np.outer(norms, norms))
    factor = np.linalg.qr(
        np.sqrt(np.maximum(eigenvalues, _MIN_EIGENVALUE))[:, None] * eigenvectors.T, mode="r"
    )
    return np.asarray(factor) * norms
