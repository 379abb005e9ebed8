"""The inverse Wishart and normal-inverse-Wishart distributions."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy.special import gammaln, ndtri

from priorly.distributions import matrices
from priorly.distributions.base import Distribution
from priorly.distributions.continuous.gamma import Gamma
from priorly.distributions.continuous.inverse_gamma import InverseGamma
from priorly.distributions.joint import Joint, Key
from priorly.distributions.multivariate.cross_covariance import CrossCovariance
from priorly.distributions.multivariate.elliptical import MultivariateNormal, MultivariateT
from priorly.distributions.multivariate.normal_inverse_gamma import NormalInverseGamma
from priorly.distributions.points import replace_nan
from priorly.numerics.arrays import Array
from priorly.numerics.special import ignore_float_errors, log_rising_factorial


@dataclass(frozen=True, eq=False)
class InverseWishart(Joint):
    """Density ∝ |Σ|^(−(df + k + 1)/2) · exp(−tr(scale · Σ⁻¹)/2), for k labels."""

    df: Any
    scale: Any
    labels: tuple[str, ...]

    ranks = {"df": 0, "scale": 2}

    @property
    def keys(self) -> tuple[Key, ...]:
        return tuple(("covariance", *pair) for pair in product(self.labels, repeat=2))

    @cached_property
    def root(self) -> Array:
        return matrices.compute_cholesky(self.scale)

    @property
    def proper(self) -> Array:
        return (self.df > len(self.labels) - 1) & matrices.has_full_rank(self.root)

    @property
    def marginal_df(self) -> Array:
        """The degrees of freedom of one variance; NaN if improper."""
        return np.where(self.proper, self.df - len(self.labels) + 1, np.nan)

    def marginal(self, key: Key) -> Distribution:
        i, j = sorted(self.labels.index(label) for label in key[1:])
        scale = self.scale
        if i == j or not self.proper.any():
            return InverseGamma(np.nan_to_num(self.marginal_df) / 2, scale[..., i, i] / 2)
        return CrossCovariance(
            self.marginal_df + 1, scale[..., i, i], scale[..., j, j], scale[..., i, j]
        )

    @ignore_float_errors
    def build_student_t(self, mean: Array, multiplier: Array, name: str) -> MultivariateT:
        """Return N(`mean`, `multiplier` × covariance) with the covariance marginalized out."""
        factor = np.sqrt(multiplier / self.marginal_df)[..., None, None] * self.root.mT
        return MultivariateT(self.marginal_df, mean, factor, self.labels, name)

    @ignore_float_errors
    def log_marginal_kernel(self, sample_size: Array, products: Array) -> Array:
        """Return log E(|Σ|^(−sample_size/2) · exp(−tr(products · Σ⁻¹)/2)), without cancellation."""
        whitener = matrices.invert_triangular(self.root)
        eigenvalues = np.linalg.eigvalsh(np.nan_to_num(whitener.mT @ products @ whitener))
        posterior_root = matrices.compute_cholesky(self.scale + products)
        posterior_half_log_det = matrices.half_log_det(posterior_root)
        log_det_change = np.where(
            eigenvalues[..., -1] < 1,
            np.log1p(eigenvalues).sum(axis=-1) / 2,
            posterior_half_log_det - matrices.half_log_det(self.root),
        )
        gammas = log_rising_factorial(self._half_dfs, sample_size[..., None] / 2).sum(axis=-1)
        log_scale = len(self.labels) * np.log(2) / 2 - posterior_half_log_det
        return gammas + sample_size * log_scale - self.df * log_det_change

    @property
    def _half_dfs(self) -> Array:
        return (self.df[..., None] - np.arange(len(self.labels))) / 2

    @property
    def dimension(self) -> int:
        return len(self.labels) * (len(self.labels) + 1) // 2

    def draw_root(self, unit: Array) -> Array:
        """R with RᵀR = Σ, by Bartlett's decomposition."""
        k, unit = len(self.labels), np.moveaxis(unit, 0, -1)
        chi = np.sqrt(Gamma(shape=self._half_dfs, rate=0.5).ppf(unit[..., :k]))
        triangle = chi[..., None] * np.eye(k)
        triangle[..., *np.triu_indices(k, 1)] = ndtri(unit[..., k:])
        return np.linalg.inv(triangle).mT @ self.root

    def unstack_matrix(self, matrix: Array) -> dict[Key, Array]:
        entries = np.moveaxis(matrix.reshape(*matrix.shape[:-2], -1), -1, 0)
        return dict(zip(self.keys, entries, strict=True))

    def stack_matrix(self, values: Mapping[Key, Array]) -> Array:
        entries = np.stack(np.broadcast_arrays(*(values[key] for key in self.keys)), axis=-1)
        return entries.reshape(*entries.shape[:-1], len(self.labels), -1)

    def from_unit(self, unit: Array) -> dict[Key, Array]:
        return self.unstack_matrix(matrices.compute_gram(self.draw_root(unit)))

    @ignore_float_errors
    def logpdf(self, values: Mapping[Key, Array]) -> Array:
        k, root = len(self.labels), matrices.compute_cholesky(self.stack_matrix(values))
        trace = ((self.root @ matrices.invert_triangular(root)) ** 2).sum(axis=(-2, -1))
        gammas = gammaln(self._half_dfs).sum(axis=-1) + k * (k - 1) / 4 * np.log(np.pi)
        constant = self.df * (matrices.half_log_det(self.root) - k * np.log(2) / 2) - gammas
        log = constant - (self.df + k + 1) * matrices.half_log_det(root) - trace / 2
        return np.where(matrices.has_full_rank(root), log, -np.inf)


@dataclass(frozen=True, eq=False)
class NormalInverseWishart(Joint):
    """covariance ~ InverseWishart(df, scale), and given that, N(mean, covariance / kappa)."""

    mean: Any
    kappa: Any
    df: Any
    scale: Any
    labels: tuple[str, ...]

    ranks = {"mean": 1, "kappa": 0, "df": 0, "scale": 2}

    @cached_property
    def covariances(self) -> InverseWishart:
        return InverseWishart(np.where(self.kappa > 0, self.df, np.nan), self.scale, self.labels)

    @cached_property
    @ignore_float_errors
    def means(self) -> MultivariateT:
        return self.covariances.build_student_t(self.mean, 1 / self.kappa, "mean")

    @property
    def keys(self) -> tuple[Key, ...]:
        return (*self.means.keys, *self.covariances.keys)

    @property
    def proper(self) -> Array:
        return self.covariances.proper

    def marginal(self, key: Key) -> Distribution:
        return (self.means if key[0] == "mean" else self.covariances).marginal(key)

    def conditional(self, key: Key, given: Key, value: Array) -> Distribution | None:
        if key[0] == given[0] == "mean":
            return self.means.conditional(key, given, value)
        if len({*key[1:], *given[1:]}) > 1:
            return None
        i = self.labels.index(key[1])
        shape, scale = self.covariances.marginal_df / 2, self.scale[..., i, i] / 2
        pair = NormalInverseGamma(
            self.mean[..., i], self.kappa, shape, scale, ("mean", "covariance")
        )
        return pair.conditional(key[:1], given[:1], value)

    def linear(self, weights: Mapping[Key, float]) -> Distribution | None:
        return self.means.linear(weights) if all(key[0] == "mean" for key in weights) else None

    @property
    def dimension(self) -> int:
        return len(self.labels) + self.covariances.dimension

    def from_unit(self, unit: Array) -> dict[Key, Array]:
        k = len(self.labels)
        root = self.covariances.draw_root(unit[k:])
        normals = np.moveaxis(ndtri(unit[:k]) / np.sqrt(self.kappa), 0, -1)
        means = self.means.unstack_values(self.mean + matrices.multiply_vector(root.mT, normals))
        return {**means, **self.covariances.unstack_matrix(matrices.compute_gram(root))}

    def logpdf(self, values: Mapping[Key, Array]) -> Array:
        covariance = self.covariances.stack_matrix(values) / self.kappa[..., None, None]
        log_conditional = MultivariateNormal(self.mean, covariance, self.labels).logpdf(values)
        return self.covariances.logpdf(values) + replace_nan(log_conditional)
