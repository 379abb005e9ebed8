"""The joint distribution of a normal or Student signal and noisy observations of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorly.distributions import matrices
from priorly.distributions.base import Distribution
from priorly.distributions.continuous.normal import Normal
from priorly.distributions.continuous.student_t import StudentT
from priorly.numerics.arrays import Array, Index
from priorly.numerics.special import ignore_float_errors


@dataclass(frozen=True, eq=False)
class Noisy:
    """The signal is `mean + factor @ z`, and an observation is `loadings @ signal + noise @ e`.

    z and every observation's e are jointly spherical: normal if `df` is None, else Student's t with
    `df` degrees of freedom, as their common variance is unknown.
    """

    df: Array | None
    mean: Array
    """`(n, k)`."""
    factor: Array
    """`(n, k, k)`."""
    noise: Array
    """`(n, m, m)`."""
    loadings: Array
    """`(m, k)`."""

    @classmethod
    def of(cls, signal: Any, noise: Any, loadings: Array | None = None) -> Noisy:
        """Build from a normal or Student `signal`, scalar or vector, and the `noise` scale."""
        if isinstance(signal, Normal | StudentT):
            mean, factor = signal.location.reshape(-1, 1), signal.scale.reshape(-1, 1, 1)
        else:
            mean, factor = signal.mean, signal.factor
        loadings = np.eye(mean.shape[-1]) if loadings is None else np.atleast_2d(loadings)
        noise = np.reshape(noise, (-1, len(loadings), len(loadings)))
        return cls(getattr(signal, "df", None), mean, factor, noise, loadings)

    def take(self, index: Index) -> Noisy:
        def take_groups(array: Array) -> Array:
            return array[index] if len(array) > 1 else array

        df = None if self.df is None else take_groups(self.df)
        mean, factor, noise = map(take_groups, (self.mean, self.factor, self.noise))
        return Noisy(df, mean, factor, noise, self.loadings)

    def _expand_linear_form(self, weights: Array) -> tuple[Array, Array]:
        """Return a weighted sum's location, and its coefficients on the spherical variables."""
        signal_count = self.mean.shape[-1]
        batches = weights[signal_count:].reshape(-1, len(self.loadings))
        rows = [weights[:signal_count] @ self.factor, *(batch @ self.noise for batch in batches)]
        group_count = max(map(len, rows))
        row = np.concatenate([np.broadcast_to(r, (group_count, r.shape[1])) for r in rows], axis=1)
        return self.mean @ weights[:signal_count], row

    @ignore_float_errors
    def build_distribution(
        self, weights: Array, conditions: Sequence[tuple[Array, Array]] = ()
    ) -> Distribution:
        """Return the distribution of the sum with `weights`, given (weights, value) `conditions`.

        Weights cover the signal, then the noise of each of any number of observations.
        """
        forms = [self._expand_linear_form(vector) for vector, _ in conditions]
        forms.append(self._expand_linear_form(weights))
        radius = np.zeros(1)
        for _, value in conditions:
            (location, row), *forms = forms
            scale = matrices.vector_norm(row)
            direction, distance = row / scale[:, None], (value - location) / scale
            projections = [(vector * direction).sum(axis=-1) for _, vector in forms]
            forms = [
                (offset + projection * distance, vector - projection[:, None] * direction)
                for (offset, vector), projection in zip(forms, projections, strict=True)
            ]
            radius = np.hypot(radius, distance)
        ((location, row),) = forms
        if self.df is None:
            return Normal(location, matrices.vector_norm(row))
        df = self.df + len(conditions)
        scale_factor = np.hypot(np.sqrt(self.df), radius) / np.sqrt(df)
        return StudentT(df, location, matrices.vector_norm(row) * scale_factor)
