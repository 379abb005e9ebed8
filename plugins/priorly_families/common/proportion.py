"""Likelihoods of the form p^successes · (1 − p)^failures, whose conjugate prior is a beta."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from priorly.distributions import Beta, beta_binomial_logpmf, binomial_logpmf
from priorly.family import PROBABILITY, Array, Family, Statistics, ratio
from priorly.family.kernel import evaluate_increments
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors, log_choose
from priorly_families.common.counts import Counts
from priorly_families.priors import BETA


class Probability(Family):
    """The algebra of `BetaKernel`. A subclass declares that kernel, or overrides `tally`."""

    prior = BETA
    jeffreys: tuple[float, float] | None = None
    """The parameters of Jeffreys' prior, or None to omit that prior."""

    def tally(self, data: Statistics) -> tuple[Array, Array]:
        """Return the success count and the failure count of each group."""
        return evaluate_increments(self.kernel, self.values | data.columns)

    def update(self, belief: Beta, data: Statistics) -> Beta:
        successes, failures = self.tally(data)
        return Beta(alpha=belief.alpha + successes, beta=belief.beta + failures)

    @ignore_float_errors
    def log_likelihood(self, data: Statistics, *args: Array, **parameters: Array) -> Array:
        """Return the binomial log probability of the totals, which has no large terms."""
        (p,) = args or parameters.values()
        return binomial_logpmf(*self.tally(data), ExtendedFloat(p))

    @ignore_float_errors
    def log_evidence(self, belief: Beta, data: Statistics) -> Array:
        return beta_binomial_logpmf(*self.tally(data), belief.alpha, belief.beta)

    def log_base(self, data: Statistics) -> Array:
        successes, failures = self.tally(data)
        return super().log_base(data) - log_choose(successes + failures, failures)

    def mle(self, data: Statistics) -> Mapping[str, Array]:
        successes, failures = self.tally(data)
        return dict.fromkeys(self.inferred, ratio(successes, successes + failures))

    def named_priors(self) -> Mapping[str, Beta]:
        shapes = {"uniform": (1.0, 1.0), "haldane": (0.0, 0.0), "scale_invariant": (0.0, 1.0)}
        if self.jeffreys:
            shapes |= dict.fromkeys(("jeffreys", "reference"), self.jeffreys)
        return {name: Beta(alpha=a, beta=b) for name, (a, b) in shapes.items()}

    def remedy(self, posterior: Beta) -> str:
        return describe_missing_outcomes(posterior)


class Proportion(Counts, Probability):
    """A probability of success `p` from counts, which `fractional: true` allows to be non-integer.

    A subclass declares a `BetaKernel`, or else sets `jeffreys` to the two parameters of Jeffreys'
    prior and overrides `tally(data)` to return the successes and the failures.

    `log_likelihood` includes the binomial coefficient of the totals. A subclass subtracts it in
    `log_base`, where it can cancel analytically.
    """

    inferred = {"p": PROBABILITY}
    symbols = {"p": "p"}
    words = {"p": "probability of success"}

    def log_base(self, data: Statistics) -> Array:
        return Family.log_base(self, data)


def describe_missing_outcomes(posterior: Any) -> str:
    """Describe the observations that would make `posterior.alpha` and `.beta` positive."""
    shapes = {"success": posterior.alpha, "failure": posterior.beta}
    return " and ".join(
        f"at least one {outcome}" for outcome, n in shapes.items() if np.all(n <= 0)
    )
