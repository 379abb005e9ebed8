"""Accurate per-group sums, maxima and centered cross products."""

from collections.abc import Sequence
from math import frexp, ldexp

import numpy as np

from priorly.numerics.arrays import Array, Index

_MAX_NAIVE_TERMS = 1000
"""Up to this many terms, adding them in order is accurate enough."""


class Grouping:
    """Assigns rows to `groups` groups by `index`; `copies` are optional frequency weights."""

    def __init__(self, index: Index, groups: int, copies: Array | None = None):
        self.index = index
        self.groups = groups
        self._copies = copies
        self.rows = np.bincount(index, copies, groups).astype(float)
        self._is_long = len(index) > _MAX_NAIVE_TERMS and self.rows.max() > _MAX_NAIVE_TERMS

    def sum(self, values: Array) -> Array:
        """Sum `values`, one per row or a scalar, in each group."""
        if values.ndim == 0:
            return np.where(self.rows > 0, values, 0.0) * self.rows
        if self._copies is not None:
            values = values * self._copies
        if self._is_long and 0 < (bound := float(np.abs(values).max()) * len(values)) < 1e300:
            # Values rounded to one coarse grid sum exactly, and the remainders are tiny.
            grid = ldexp(1.0, frexp(bound)[1] + 1)
            coarse = (values + grid) - grid
            return self._sum_naive(coarse) + self._sum_naive(values - coarse)
        return self._sum_naive(values)

    def _sum_naive(self, values: Array) -> Array:
        if self.groups == 1 and self._is_long:  # Several times faster than bincount.
            return values.sum(keepdims=True)
        return np.bincount(self.index, values, self.groups).astype(float, copy=False)

    def max(self, values: Array) -> Array:
        largest = np.full(self.groups, -np.inf)
        np.maximum.at(largest, self.index, values)
        return largest

    def compute_moments(
        self, columns: Sequence[Array], weights: Array
    ) -> tuple[Array, Array, Array]:
        """Return summed weights `(n,)`, means `(n, k)` and scatter matrices `(n, k, k)`."""
        total = self.sum(weights)
        divisor = np.where(total > 0, total, 1.0)
        counted = weights > 0 if weights.ndim else slice(None)
        means = np.zeros((self.groups, len(columns)))
        deviations, corrections = [], []
        for i, column in enumerate(columns):
            # Shifting by one of the group's values gives constant data exactly zero variance.
            center = np.zeros(self.groups)
            center[self.index[counted]] = column[counted]
            center += self.sum(weights * (column - center[self.index])) / divisor
            deviations.append(column - center[self.index])
            corrections.append(self.sum(weights * deviations[i]) / divisor)
            means[:, i] = center + corrections[i]
        products = np.zeros((self.groups, len(columns), len(columns)))
        for i, deviation in enumerate(deviations):
            weighted = weights * deviation
            for j in range(i + 1):
                product = (
                    self.sum(weighted * deviations[j]) - total * corrections[i] * corrections[j]
                )
                products[:, i, j] = products[:, j, i] = product if j < i else product.clip(0)
        return total, means, products
