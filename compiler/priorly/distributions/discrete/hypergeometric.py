"""The hypergeometric distribution."""

from dataclasses import dataclass

import numpy as np

from priorly.distributions.discrete.base import CountDistribution, binomial_logpmf
from priorly.distributions.named import Parameter
from priorly.numerics.arrays import Array
from priorly.numerics.special import ignore_float_errors
from priorly.numerics.special.deviance import ExtendedProportion


@dataclass(frozen=True, eq=False)
class Hypergeometric(CountDistribution):
    """Marked items among `trials` drawn without replacement, when `count` of all are marked."""

    population: Parameter
    count: Parameter
    trials: Parameter

    method = "sum"

    def support(self) -> tuple[Array, Array]:
        low = np.maximum(self.trials - (self.population - self.count), 0)
        return low, self._broadcast_batch(np.minimum(self.count, self.trials))

    def _logpmf(self, k: Array) -> Array:
        # Draw each item independently, then condition on how many were drawn.
        undrawn = self.population - self.trials
        p = ExtendedProportion(self.trials / self.population, undrawn / self.population)
        unmarked = binomial_logpmf(self.trials - k, undrawn - (self.count - k), p)
        return (
            binomial_logpmf(k, self.count - k, p)
            + unmarked
            - binomial_logpmf(self.trials, undrawn, p)
        )

    def mean(self) -> Array:
        return self.trials * self.count / np.maximum(self.population, 1)

    @ignore_float_errors
    def sd(self) -> Array:
        unmarked = (self.population - self.count) / np.maximum(self.population, 1)
        undrawn = (self.population - self.trials) / np.maximum(self.population - 1, 1)
        return np.sqrt(self.mean() * unmarked * undrawn)

    def _get_mode_threshold(self) -> Array:
        return (self.trials + 1) * (self.count + 1) / (self.population + 2)
