"""The Poisson distribution."""

from dataclasses import dataclass

import numpy as np

from priorly.distributions.discrete.base import CountDistribution
from priorly.distributions.named import Parameter
from priorly.numerics.arrays import Array
from priorly.numerics.special import log_factorial_remainder
from priorly.numerics.special.deviance import gamma_deviance
from priorly.numerics.special.incomplete_gamma_beta import log_gamma_tail


@dataclass(frozen=True, eq=False)
class Poisson(CountDistribution):
    """A count of events with mean `rate`."""

    rate: Parameter

    def support(self) -> tuple[Array, Array]:
        return self._broadcast_batch(0.0), self._broadcast_batch(np.inf)

    def _logpmf(self, k: Array) -> Array:
        return -log_factorial_remainder(k) - gamma_deviance(
            k, self._get_extended("rate"), self.rate - k
        )

    def _log_interior_tail(self, k: Array, upper: bool) -> Array:
        return log_gamma_tail(k + 1, self._get_extended("rate"), self.rate - (k + 1), not upper)

    def mean(self) -> Array:
        return self.rate

    def sd(self) -> Array:
        return np.sqrt(self.rate)

    def _get_mode_threshold(self) -> Array:
        return self.rate
