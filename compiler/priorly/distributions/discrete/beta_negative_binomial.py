"""The beta-negative-binomial distribution."""

from dataclasses import dataclass

import numpy as np

from priorly.distributions.algorithms.integrals import log_tails
from priorly.distributions.continuous.beta_prime import BetaPrime
from priorly.distributions.derived.compound import Compound
from priorly.distributions.discrete.base import CountDistribution
from priorly.distributions.discrete.beta_binomial import beta_binomial_logpmf
from priorly.distributions.discrete.negative_binomial import NegativeBinomial
from priorly.distributions.named import Parameter
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors, log1mexp

_MIN_SUMMABLE_ALPHA = 1.0
"""With a smaller alpha, the tail decays too slowly to be summed, and is integrated instead."""


@dataclass(frozen=True, eq=False)
class BetaNegativeBinomial(CountDistribution):
    """Failures before `successes`, with a success probability drawn from Beta(alpha, beta)."""

    successes: Parameter
    alpha: Parameter
    beta: Parameter

    method = "sum"

    @property
    def proper(self) -> Array:
        return (self.alpha > 0) & (self.beta > 0) & (self.successes >= 0)

    def support(self) -> tuple[Array, Array]:
        high = np.where(self.successes == 0, 0, np.inf)
        return self._broadcast_batch(0.0), self._broadcast_batch(high)

    def _logpmf(self, k: Array) -> Array:
        log_unordered = beta_binomial_logpmf(self.successes, k, self.alpha, self.beta)
        return log_unordered - np.log1p(k / self.successes)

    def _log_interior_tail(self, k: Array, upper: bool) -> Array:
        flat, flat_k = self.broadcast_groups(k.shape), k.ravel()
        # For one success the upper tail has a closed form; its complement is accurate unless tiny.
        log = flat._logpmf(flat_k) + np.log(flat.beta + flat_k) - np.log(flat.alpha)
        needs_fallback = (flat.successes != 1) | (log > -0.05)
        log = log if upper else log1mexp(log)
        is_heavy_tailed = (flat.alpha < _MIN_SUMMABLE_ALPHA) & flat.proper
        if len(index := np.flatnonzero(needs_fallback & is_heavy_tailed)):
            compound = flat.take(index)._to_compound()
            log[index] = compound._log_tail(ExtendedFloat(flat_k[index]), upper)
        if len(index := np.flatnonzero(needs_fallback & ~is_heavy_tailed)):
            log[index] = log_tails(flat.take(index), flat_k[index])[upper]
        return log.reshape(k.shape)

    def _to_compound(self) -> Compound:
        """Return this distribution as a negative binomial compounded over the failure odds."""

        def build_conditional(odds: ExtendedFloat, group_index: Index) -> NegativeBinomial:
            return NegativeBinomial(successes=self.take(group_index).successes, odds=odds)

        odds = BetaPrime(alpha=self.beta, beta=self.alpha, scale=1.0)
        return Compound(odds, build_conditional, self.size)

    @ignore_float_errors
    def mean(self) -> Array:
        mean = self.successes * self.beta / np.maximum(self.alpha - 1, 0)
        return self._mask_improper(np.where(self.successes == 0, 0, mean))

    @ignore_float_errors
    def sd(self) -> Array:
        a = self.alpha - 1
        dispersion = (self.successes + a) / a * (self.beta + a) / (a - 1)
        sd = np.where(a > 1, np.sqrt(self.mean() * dispersion), np.inf)
        return self._mask_improper(np.where(self.successes == 0, 0, sd))

    def _get_mode_threshold(self) -> Array:
        return (self.successes - 1) * (self.beta - 1) / (self.alpha + 1) * (self.successes > 1)

    def _approximate_breakpoints(self) -> Array:
        # A beta prime with the same power tail, and about the same centre and spread.
        r, a, b = self.successes, self.alpha, self.beta
        scale = r + b + a
        approximation = BetaPrime(alpha=np.maximum(r * b / scale, 1e-300), beta=a, scale=scale)
        return approximation.from_unconstrained(approximation.get_breakpoints())[0].value
