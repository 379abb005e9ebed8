"""The base class of the parametric integer distributions."""

from abc import abstractmethod

import numpy as np

from priorly.distributions.algorithms import integrals
from priorly.distributions.named import ClosedFormTailMixin
from priorly.distributions.points import Points, plain
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors, log_factorial_remainder
from priorly.numerics.special.deviance import beta_deviance

_BREAKPOINT_SCORES = np.array([-9.0, -5.0, -2.0, 0.0, 2.0, 5.0, 9.0])


def binomial_logpmf(successes: Array, failures: Array, p: ExtendedFloat) -> Array:
    """Return the binomial log probability, for real `successes` and `failures`."""
    smaller, larger = np.minimum(successes, failures), np.maximum(successes, failures)
    log_coefficient = log_factorial_remainder(smaller + larger) - log_factorial_remainder(larger)
    log_coefficient = log_coefficient - log_factorial_remainder(smaller)
    return log_coefficient - beta_deviance(successes, failures, p)


class CountDistribution(ClosedFormTailMixin):
    """An integer distribution. Subclass hooks need only be valid at integers in the support."""

    discrete = True
    is_unimodal = True

    @abstractmethod
    def _logpmf(self, k: Array) -> Array: ...

    def _log_interior_tail(self, k: Array, upper: bool) -> Array:
        """Return a log tail at `k`, which is in the support and below its upper bound."""
        return integrals.log_tails(self, k)[upper]

    @abstractmethod
    def _get_mode_threshold(self) -> Array:
        """Return the real c such that P(k) > P(k - 1) exactly when k < c."""

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        k = plain(x)
        low, high = self.support()
        outside = (k < low) | (k > high) | (np.floor(k) < k) | np.isinf(k)
        log = np.where(low == high, 0 * k, self._logpmf(np.where(outside, low, k)))
        return self._mask_improper(np.where(outside, -np.inf, log))

    @ignore_float_errors
    def _log_tail(self, x: Points, upper: bool) -> Array:
        k = np.floor(plain(x))
        low, high = self.support()
        outside = (k < low) | (k >= high)
        log = self._log_interior_tail(np.where(outside, low, k), upper)
        return self._mask_improper(np.where(outside, np.where((k < low) == upper, 0, -np.inf), log))

    def moment(self, power: float) -> Array | None:
        if power == 1:
            return self.mean()
        return self.mean() ** 2 + self.sd() ** 2 if power == 2 else None

    @ignore_float_errors
    def get_any_mode(self) -> Array:
        """Return a most probable value, even where it is not unique."""
        return np.clip(np.floor(self._get_mode_threshold()), *self.support())

    @ignore_float_errors
    def mode(self) -> Array:
        low, high = self.support()
        threshold = self._get_mode_threshold()
        nearest = np.round(threshold)
        is_integer = np.abs(threshold - nearest) <= 1e-15 * threshold
        tied = is_integer & (nearest > low) & (nearest <= high)
        return self._mask_improper(np.where(tied, np.nan, self.get_any_mode()))

    def _approximate_breakpoints(self) -> Array:
        """Return seven real breakpoints; by default from the mean and standard deviation."""
        mean, sd = self.mean(), self.sd()
        scores = self._as_column(_BREAKPOINT_SCORES)
        dispersion = np.where(mean > 0, sd * sd / mean, 0).clip(1)
        skew_correction = dispersion * np.maximum(scores, 0) ** 2 / 3
        return mean + sd * scores + np.where(sd > 0, skew_correction, 0)

    @ignore_float_errors
    def get_breakpoints(self) -> Array:
        low, high = self.support()
        return np.clip(np.round(self._approximate_breakpoints()), low, np.minimum(high, 1e300))
