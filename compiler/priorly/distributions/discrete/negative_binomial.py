"""The negative binomial distribution."""

from dataclasses import dataclass

import numpy as np

from priorly.distributions.discrete.base import CountDistribution, binomial_logpmf
from priorly.distributions.named import Parameter
from priorly.numerics.arrays import Array
from priorly.numerics.special import ignore_float_errors
from priorly.numerics.special.deviance import ExtendedProportion
from priorly.numerics.special.incomplete_gamma_beta import log_beta_tail


@dataclass(frozen=True, eq=False)
class NegativeBinomial(CountDistribution):
    """Failures before a real number of `successes`. `odds` are those of a failure, (1 - p) / p."""

    successes: Parameter
    odds: Parameter

    @property
    def proper(self) -> Array:
        return (self.successes >= 0) & (self._get_extended("odds").log < np.inf)

    def support(self) -> tuple[Array, Array]:
        return self._broadcast_batch(0.0), self._broadcast_batch(
            np.where(self.successes == 0, 0, np.inf)
        )

    def _get_failure_probability(self) -> ExtendedProportion:
        return ExtendedProportion.from_odds(self._get_extended("odds"))

    def _logpmf(self, k: Array) -> Array:
        return binomial_logpmf(k, self.successes, self._get_failure_probability()) - np.log1p(
            k / self.successes
        )

    def _log_interior_tail(self, k: Array, upper: bool) -> Array:
        return log_beta_tail(k + 1, self.successes, self._get_failure_probability(), not upper)

    @ignore_float_errors
    def mean(self) -> Array:
        return self._mask_improper(self.successes * self.odds)

    @ignore_float_errors
    def sd(self) -> Array:
        return np.sqrt(self.mean()) * np.sqrt(1 + self.odds)

    def _get_mode_threshold(self) -> Array:
        return (self.successes - 1) * self.odds
