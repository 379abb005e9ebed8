"""The multivariate normal and Student distributions."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from priorly.distributions import matrices
from priorly.distributions.base import Distribution
from priorly.distributions.continuous.inverse_gamma import InverseGamma
from priorly.distributions.continuous.normal import Normal
from priorly.distributions.continuous.student_t import StudentT
from priorly.distributions.joint import Key, LabeledVector
from priorly.numerics.arrays import Array
from priorly.numerics.special import ignore_float_errors, log_rising_factorial


class Elliptical(LabeledVector):
    """mean + factor @ z, where z is spherical and the factor is triangular."""

    mean: Any
    factor: Any

    @abstractmethod
    def _build_univariate(
        self, location: Array, scale: Array, distance: Array | None = None
    ) -> Distribution:
        """Build a marginal or, given another variable's standardized `distance`, a conditional."""

    def marginal(self, key: Key) -> Distribution:
        i = self.get_index(key)
        scale = matrices.vector_norm(self.factor[..., i, :])
        return self._build_univariate(self.mean[..., i], scale)

    def linear(self, weights: Mapping[Key, float]) -> Distribution | None:
        vector = self.to_weight_vector(weights)
        if not vector.any():
            return None
        scale = matrices.vector_norm(vector @ self.factor)
        return self._build_univariate(self.mean @ vector, scale)

    def conditional(self, key: Key, given: Key, value: Array) -> Distribution:
        i, j = self.get_index(key), self.get_index(given)
        key_row, given_row = self.factor[..., i, :], self.factor[..., j, :]
        scale = matrices.vector_norm(given_row)
        direction = given_row / scale[..., None]
        projection = (key_row * direction).sum(axis=-1)
        distance = (value - self.mean[..., j]) / scale
        residual_scale = matrices.vector_norm(key_row - projection[..., None] * direction)
        location = self.mean[..., i] + projection * distance
        return self._build_univariate(location, residual_scale, distance)

    def _transform_spherical(self, spherical: Array) -> dict[Key, Array]:
        return self.unstack_values(self.mean + matrices.multiply_vector(self.factor, spherical))

    def _squared_mahalanobis(self, values: Mapping[Key, Array]) -> Array:
        factor = np.where(self.proper[..., None, None], self.factor, np.eye(len(self.labels)))
        offset = self.stack_values(values) - self.mean
        standard = matrices.multiply_vector(np.linalg.inv(factor), offset)
        return np.where(self.proper, (standard**2).sum(axis=-1), np.nan)


@dataclass(frozen=True, eq=False)
class MultivariateNormal(Elliptical):
    """The multivariate normal. An infinite variance makes it flat in that coordinate."""

    mean: Any
    covariance: Any
    labels: tuple[str, ...]
    name: str = "mean"

    ranks = {"mean": 1, "covariance": 2}

    @property
    def proper(self) -> Array:
        return matrices.has_full_rank(self.factor.mT) & np.isfinite(self.mean).all(axis=-1)

    @cached_property
    def factor(self) -> Array:
        finite = np.isfinite(self.covariance).all(axis=(-2, -1), keepdims=True)
        return np.where(finite, matrices.compute_cholesky(self.covariance).mT, np.nan)

    @property
    def precision(self) -> Array:
        finite = matrices.outer_product(np.isfinite(matrices.get_diagonal(self.covariance)))
        covariance = np.where(finite, self.covariance, np.eye(len(self.labels)))
        return finite * matrices.invert_symmetric(covariance)

    def _build_univariate(
        self, location: Array, scale: Array, distance: Array | None = None
    ) -> Normal:
        return Normal(location=location, scale=np.where(np.isnan(scale), np.inf, scale))

    @property
    def dimension(self) -> int:
        return len(self.labels)

    def from_unit(self, unit: Array) -> dict[Key, Array]:
        return self._transform_spherical(np.moveaxis(ndtri(unit), 0, -1))

    def logpdf(self, values: Mapping[Key, Array]) -> Array:
        constant = matrices.half_log_det(self.factor) + self.dimension * np.log(2 * np.pi) / 2
        return -self._squared_mahalanobis(values) / 2 - constant


@dataclass(frozen=True, eq=False)
class MultivariateT(Elliptical):
    """The multivariate Student's t, with scale matrix factor @ factorᵀ."""

    df: Any
    mean: Any
    factor: Any
    labels: tuple[str, ...]
    name: str = "mean"

    ranks = {"df": 0, "mean": 1, "factor": 2}

    @property
    def proper(self) -> Array:
        return (self.df > 0) & (np.abs(matrices.get_diagonal(self.factor)) > 0).all(axis=-1)

    @ignore_float_errors
    def _build_univariate(
        self, location: Array, scale: Array, distance: Array | None = None
    ) -> StudentT:
        if distance is None:
            return StudentT(df=self.df, location=location, scale=scale)
        scale_factor = np.hypot(np.sqrt(self.df), distance) / np.sqrt(self.df + 1)
        return StudentT(df=self.df + 1, location=location, scale=scale * scale_factor)

    @property
    def dimension(self) -> int:
        return len(self.labels) + 1

    def from_unit(self, unit: Array) -> dict[Key, Array]:
        variance = InverseGamma(shape=self.df / 2, scale=self.df / 2).ppf(unit[-1])
        return self._transform_spherical(np.moveaxis(np.sqrt(variance) * ndtri(unit[:-1]), 0, -1))

    @ignore_float_errors
    def logpdf(self, values: Mapping[Key, Array]) -> Array:
        half_dimension = len(self.labels) / 2
        constant = log_rising_factorial(self.df / 2, half_dimension) - half_dimension * np.log(
            np.pi * self.df
        )
        tail = (self.df / 2 + half_dimension) * np.log1p(
            self._squared_mahalanobis(values) / self.df
        )
        return constant - matrices.half_log_det(self.factor) - tail
