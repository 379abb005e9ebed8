"""The beta-binomial distribution."""

from dataclasses import dataclass

import numpy as np

from priorly.distributions.algorithms.integrals import log_tails
from priorly.distributions.continuous.beta import Beta
from priorly.distributions.discrete.base import CountDistribution, binomial_logpmf
from priorly.distributions.discrete.beta_binomial_series import log_tail_by_series
from priorly.distributions.named import Parameter
from priorly.numerics.arrays import Array
from priorly.numerics.special import ignore_float_errors, log_beta_peak
from priorly.numerics.special.deviance import ExtendedProportion, beta_deviance

_MIN_GROUPS_FOR_SERIES = 100


def beta_binomial_logpmf(successes: Array, failures: Array, alpha: Array, beta: Array) -> Array:
    """Evaluate likelihood × prior / posterior at the posterior mean, avoiding cancellation."""
    a, b = alpha + successes, beta + failures
    p = ExtendedProportion(a / (a + b), b / (a + b))
    prior = log_beta_peak(alpha, beta) - beta_deviance(alpha, beta, p)
    return binomial_logpmf(successes, failures, p) + (prior - log_beta_peak(a, b))


@dataclass(frozen=True, eq=False)
class BetaBinomial(CountDistribution):
    """Successes in `trials` that share one p, drawn from Beta(alpha, beta)."""

    trials: Parameter
    alpha: Parameter
    beta: Parameter

    method = "sum"

    @property
    def is_unimodal(self) -> bool:  # type: ignore[override]
        return not ((self.alpha < 1) & (self.beta < 1)).any()

    @property
    def proper(self) -> Array:
        return (self.alpha > 0) & (self.beta > 0) & (self.trials >= 0)

    def support(self) -> tuple[Array, Array]:
        return self._broadcast_batch(0.0), self._broadcast_batch(self.trials)

    def _logpmf(self, k: Array) -> Array:
        return beta_binomial_logpmf(k, self.trials - k, self.alpha, self.beta)

    def _log_interior_tail(self, k: Array, upper: bool) -> Array:
        # The points of a group share one sum, so the series is faster only for many groups.
        if self.size < _MIN_GROUPS_FOR_SERIES:
            return super()._log_interior_tail(k, upper)
        flat, flat_k = self.broadcast_groups(k.shape), k.ravel()
        n, a, b, _ = np.broadcast_arrays(flat.trials, flat.alpha, flat.beta, flat_k)
        log = log_tail_by_series(flat_k, n, a, b, flat._logpmf(flat_k), upper)
        if len(failed := np.flatnonzero(np.isnan(log))):
            log[failed] = log_tails(flat.take(failed), flat_k[failed])[upper]
        return log.reshape(k.shape)

    @ignore_float_errors
    def mean(self) -> Array:
        return self._mask_improper(self.trials * (self.alpha / (self.alpha + self.beta)))

    @ignore_float_errors
    def sd(self) -> Array:
        total = self.alpha + self.beta
        return np.sqrt(self.mean() * (self.beta / total) * (total + self.trials) / (total + 1))

    def _get_mode_threshold(self) -> Array:
        a, b = self.alpha - 1, self.beta - 1
        # Without an interior mode, the more probable bound is the mode. Equal bounds tie.
        boundary_threshold = np.where(a == b, 1, np.where(a > b, self.trials + 0.5, 0))
        return np.where(a + b > 0, (self.trials + 1) * a / (a + b), boundary_threshold)

    def _approximate_breakpoints(self) -> Array:
        # The beta distribution with the same mean and variance.
        n, total = self.trials, self.alpha + self.beta
        shape_factor = np.maximum(n - 1, 0.1) / (total + n)
        approximation = Beta(alpha=self.alpha * shape_factor, beta=self.beta * shape_factor)
        return n * approximation.from_unconstrained(approximation.get_breakpoints())[0].value
