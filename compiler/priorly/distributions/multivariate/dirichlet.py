"""The Dirichlet distribution."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.continuous.beta import Beta
from priorly.distributions.continuous.gamma import Gamma
from priorly.distributions.derived.transformed import Affine
from priorly.distributions.joint import Key, LabeledVector
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors, log_gamma_peak
from priorly.numerics.special.deviance import TINY


def sum_excluding(values: Array, *indices: int) -> Array:
    """Sum the last axis of `values` except at `indices`; subtracting them would cancel."""
    return np.delete(values, indices, axis=-1).sum(axis=-1)


def sum_suffixes(values: Array) -> Array:
    """Return the sum of the entries after each one but the last, along the last axis."""
    return np.cumsum(values[..., :0:-1], axis=-1)[..., ::-1]


@dataclass(frozen=True, eq=False)
class Dirichlet(LabeledVector):
    alpha: Any
    labels: tuple[str, ...]
    name: str = "p"

    ranks = {"alpha": 1}

    @property
    def proper(self) -> Array:
        return (self.alpha > 0).all(axis=-1)

    def marginal(self, key: Key) -> Beta:
        i = self.get_index(key)
        return Beta(np.where(self.proper, self.alpha[..., i], 0.0), sum_excluding(self.alpha, i))

    def conditional(self, key: Key, given: Key, value: Array) -> Distribution | None:
        return self.condition_on(key, {given: ExtendedFloat(value)})

    def condition_on(self, key: Key, fixed: Mapping[Key, ExtendedFloat]) -> Distribution | None:
        if len(fixed) == self.dimension:
            return None
        first, *remaining = fixed.values()
        remaining_mass = first.complement().value - sum(fraction.value for fraction in remaining)
        i = self.get_index(key)
        other_alpha = sum_excluding(self.alpha, i, *map(self.get_index, fixed))
        return Affine(Beta(self.alpha[..., i], other_alpha), scale=np.maximum(remaining_mass, TINY))

    def linear(self, weights: Mapping[Key, float]) -> Distribution | None:
        """Return an affine beta if the weights take two values (merged categories), else None."""
        vector = self.to_weight_vector(weights)
        if len(levels := np.unique(vector)) != 2:
            return None
        low, high = levels
        merged = Beta(*(self.alpha[..., vector == level].sum(axis=-1) for level in (high, low)))
        return merged if (low, high) == (0, 1) else Affine(merged, scale=high - low, shift=low)

    def get_unnormalized(self, key: Key) -> Gamma:
        return Gamma(shape=self.alpha[..., self.get_index(key)], rate=self.alpha.sum(axis=-1))

    @property
    def dimension(self) -> int:
        return len(self.labels) - 1

    def from_unit(self, unit: Array) -> dict[Key, Array]:
        fractions, remaining, suffix_sums = [], np.ones(1), sum_suffixes(self.alpha)
        for i in range(self.dimension):
            fraction = Beta(self.alpha[..., i], suffix_sums[..., i]).quantile(unit[i])
            fractions.append(remaining * fraction.value)
            remaining = remaining * fraction.complement().value
        return dict(zip(self.keys, [*fractions, remaining], strict=True))

    @ignore_float_errors
    def get_central_point(self) -> dict[Key, Array]:
        return self.unstack_values(self.alpha / self.alpha.sum(axis=-1, keepdims=True))

    @ignore_float_errors
    def logpdf(self, values: Mapping[Key, Array]) -> Array:
        """Return the log density of all but the last entry, as gammas conditioned on a sum of 1."""
        total = self.alpha.sum(axis=-1)
        log_gammas = Gamma(shape=self.alpha, rate=total[..., None]).logpdf(
            self.stack_values(values)
        )
        return log_gammas.sum(axis=-1) - log_gamma_peak(total)
