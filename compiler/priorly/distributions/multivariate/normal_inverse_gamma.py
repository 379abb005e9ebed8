"""A normal mean whose variance has an inverse gamma distribution."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from priorly.distributions.base import Distribution
from priorly.distributions.continuous.inverse_gamma import InverseGamma
from priorly.distributions.continuous.normal import Normal
from priorly.distributions.continuous.student_t import StudentT
from priorly.distributions.joint import Joint, Key
from priorly.numerics.arrays import Array
from priorly.numerics.special import ignore_float_errors


@dataclass(frozen=True, eq=False)
class NormalInverseGamma(Joint):
    """variance ~ InverseGamma(shape, scale), and given that, N(mean, variance / kappa)."""

    mean: Any
    kappa: Any
    shape: Any
    scale: Any
    names: tuple[str, ...] = ("mean", "variance")

    ranks = {"mean": 0, "kappa": 0, "shape": 0, "scale": 0}

    @property
    def keys(self) -> tuple[Key, ...]:
        return tuple((name,) for name in self.names)

    @property
    def proper(self) -> Array:
        return (self.kappa > 0) & (self.shape > 0) & (self.scale > 0) & np.isfinite(self.mean)

    @ignore_float_errors
    def build_student_t(self, location: Array, factor: Array) -> StudentT:
        """Return N(`location`, `factor` × variance) with the variance marginalized out."""
        scale = np.sqrt(self.scale / self.shape) * np.sqrt(factor)
        return StudentT(np.where(self.proper, 2 * self.shape, np.nan), location, scale)

    @ignore_float_errors
    def marginal(self, key: Key) -> Distribution:
        if key == self.keys[0]:
            return self.build_student_t(self.mean, 1 / self.kappa)
        return InverseGamma(shape=self.shape, scale=np.where(self.proper, self.scale, 0.0))

    @ignore_float_errors
    def conditional(self, key: Key, given: Key, value: Array) -> Distribution:
        if key == self.keys[0]:
            return Normal(location=self.mean, scale=np.sqrt(value / self.kappa))
        scale_increment = self.kappa * (value - self.mean) ** 2 / 2
        return InverseGamma(shape=self.shape + 0.5, scale=self.scale + scale_increment)

    @property
    def dimension(self) -> int:
        return 2

    @ignore_float_errors
    def from_unit(self, unit: Array) -> dict[Key, Array]:
        mean, variance = self.keys
        variances = self.marginal(variance).ppf(unit[1])
        return {
            mean: self.mean + np.sqrt(variances / self.kappa) * ndtri(unit[0]),
            variance: variances,
        }

    def logpdf(self, values: Mapping[Key, Array]) -> Array:
        mean, variance = self.keys
        log_conditional = self.conditional(mean, variance, values[variance]).logpdf(values[mean])
        return self.marginal(variance).logpdf(values[variance]) + log_conditional
