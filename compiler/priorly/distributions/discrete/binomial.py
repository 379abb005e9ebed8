"""The binomial distribution."""

from dataclasses import dataclass

import numpy as np

from priorly.distributions.discrete.base import CountDistribution, binomial_logpmf
from priorly.distributions.named import Parameter
from priorly.numerics.arrays import Array
from priorly.numerics.special.incomplete_gamma_beta import log_beta_tail


@dataclass(frozen=True, eq=False)
class Binomial(CountDistribution):
    """Successes in `trials`."""

    trials: Parameter
    p: Parameter

    def support(self) -> tuple[Array, Array]:
        return self._broadcast_batch(0.0), self._broadcast_batch(self.trials)

    def _logpmf(self, k: Array) -> Array:
        return binomial_logpmf(k, self.trials - k, self._get_extended("p"))

    def _log_interior_tail(self, k: Array, upper: bool) -> Array:
        return log_beta_tail(
            k + 1, np.maximum(self.trials - k, 1), self._get_extended("p"), not upper
        )

    def mean(self) -> Array:
        return self.trials * self.p

    def sd(self) -> Array:
        return np.sqrt(self.mean() * self._get_extended("p").complement().value)

    def _get_mode_threshold(self) -> Array:
        return (self.trials + 1) * self.p
