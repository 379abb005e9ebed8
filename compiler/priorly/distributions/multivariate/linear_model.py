"""Regression coefficients whose common variance has an inverse gamma distribution."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from priorly.distributions import matrices
from priorly.distributions.base import Distribution
from priorly.distributions.continuous.inverse_gamma import InverseGamma
from priorly.distributions.joint import Key, LabeledVector
from priorly.distributions.multivariate.elliptical import MultivariateT
from priorly.distributions.multivariate.normal_inverse_gamma import NormalInverseGamma
from priorly.numerics.arrays import Array
from priorly.numerics.special import ignore_float_errors

VARIANCE = ("variance",)


@dataclass(frozen=True, eq=False)
class LinearModel(LabeledVector):
    """variance ~ InverseGamma(shape, scale); coefficients ~ N(mean, variance · kappa⁻¹).

    Computations use `root`, the upper Cholesky factor of `kappa`, which keeps twice as many digits
    where predictors are nearly collinear.
    """

    mean: Any
    kappa: Any
    root: Any
    shape: Any
    scale: Any
    labels: tuple[str, ...]
    name: str = "coefficient"

    ranks = {"mean": 1, "kappa": 2, "root": 2, "shape": 0, "scale": 0}

    @property
    def keys(self) -> tuple[Key, ...]:
        return (*super().keys, VARIANCE)

    @property
    def proper(self) -> Array:
        return matrices.has_full_rank(self.root) & (self.shape > 0) & (self.scale > 0)

    @cached_property
    def _factor(self) -> Array:
        return matrices.invert_triangular(self.root)

    @cached_property
    @ignore_float_errors
    def coefficients(self) -> MultivariateT:
        factor = np.sqrt(self.scale / self.shape)[..., None, None] * self._factor
        df = np.where(self.proper, 2 * self.shape, np.nan)
        return MultivariateT(df, self.mean, factor, self.labels, self.name)

    @ignore_float_errors
    def project_coefficients(self, weights: Array) -> NormalInverseGamma:
        """Return the joint distribution of `weights @ coefficients` and the variance."""
        kappa = np.where(self.proper, matrices.vector_norm(weights @ self._factor) ** -2.0, 0.0)
        return NormalInverseGamma(self.mean @ weights, kappa, self.shape, self.scale)

    def marginal(self, key: Key) -> Distribution:
        if key == VARIANCE:
            return InverseGamma(shape=self.shape, scale=np.where(self.proper, self.scale, 0.0))
        return self.coefficients.marginal(key)

    def conditional(self, key: Key, given: Key, value: Array) -> Distribution:
        if VARIANCE not in (key, given):
            return self.coefficients.conditional(key, given, value)
        pair = self.project_coefficients(self.to_weight_vector({key: 1.0, given: 1.0}))
        pair_key, pair_given = pair.keys[::-1] if key == VARIANCE else pair.keys
        return pair.conditional(pair_key, pair_given, value)

    def linear(self, weights: Mapping[Key, float]) -> Distribution | None:
        return None if VARIANCE in weights else self.coefficients.linear(weights)

    @property
    def dimension(self) -> int:
        return len(self.labels) + 1

    def from_unit(self, unit: Array) -> dict[Key, Array]:
        variance = self.marginal(VARIANCE).ppf(unit[-1])
        normals = np.moveaxis(np.sqrt(variance) * ndtri(unit[:-1]), 0, -1)
        coefficients = self.mean + matrices.multiply_vector(self._factor, normals)
        return {**self.unstack_values(coefficients), VARIANCE: variance}

    @ignore_float_errors
    def logpdf(self, values: Mapping[Key, Array]) -> Array:
        variance = values[VARIANCE]
        offset = matrices.multiply_vector(self.root, self.stack_values(values) - self.mean)
        deviance = (offset**2).sum(axis=-1) / variance
        deviance = deviance + len(self.labels) * np.log(2 * np.pi * variance)
        log_marginal = self.marginal(VARIANCE).logpdf(variance)
        return log_marginal + matrices.half_log_det(self.root) - deviance / 2
