"""A finite mixture of joint distributions over the same variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.derived.mixture import Mixture
from priorly.distributions.joint import Joint, Key
from priorly.numerics.arrays import Array, Index
from priorly.numerics.quadrature import log_sum_exp


@dataclass(frozen=True, eq=False)
class JointMixture(Joint):
    log_weights: Array
    """`(components, groups)`, normalised."""
    components: Sequence[Joint]

    @property
    def keys(self) -> tuple[Key, ...]:
        return self.components[0].keys

    @property
    def size(self) -> int:
        return int(self.log_weights.shape[1])

    def take(self, index: Index) -> JointMixture:
        if self.size == 1:
            return self
        return JointMixture(self.log_weights[:, index], [c.take(index) for c in self.components])

    def marginal(self, key: Key) -> Distribution:
        univariates = tuple(component.marginal(key) for component in self.components)
        return Mixture(self.log_weights, univariates)

    def linear(self, weights: Mapping[Key, float]) -> Distribution | None:
        univariates: Any = tuple(component.linear(weights) for component in self.components)
        if any(univariate is None for univariate in univariates):
            return None
        return Mixture(self.log_weights, univariates)

    @property
    def dimension(self) -> int:
        return 1 + max(component.dimension for component in self.components)

    def from_unit(self, unit: Array) -> dict[Key, Array]:
        chosen = sum(unit[0] > edge for edge in np.exp(self.log_weights).cumsum(axis=0)[:-1])
        samples: dict[Key, Array] = {}
        for index, component in enumerate(self.components):
            for key, value in component.from_unit(unit[1 : 1 + component.dimension]).items():
                samples[key] = np.where(chosen == index, value, samples.get(key, value))
        return samples

    def logpdf(self, values: Mapping[Key, Array]) -> Array:
        pairs = zip(self.log_weights, self.components, strict=True)
        return log_sum_exp(
            np.array([weight + component.logpdf(values) for weight, component in pairs])
        )
