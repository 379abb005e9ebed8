"""Likelihoods of the form rate^events · exp(−rate · time), whose conjugate prior is a gamma."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from priorly.distributions import BetaPrime, Gamma, InverseGamma
from priorly.family import Array, Experiment, Family, Statistics, ratio
from priorly.family.kernel import Kernel, evaluate_increments
from priorly_families.priors import GAMMA, INVERSE_GAMMA


def compute_log_gamma_evidence(shape: Array, rate: Array, events: Array, time: Array) -> Array:
    """Return log E[λ^events · exp(−λ · time)] for λ ~ Gamma(`shape`, `rate`).

    Uses Bayes' rule at the posterior mean.
    """
    prior, posterior = Gamma(shape, rate), Gamma(shape + events, rate + time)
    mean = posterior.mean()
    with np.errstate(invalid="ignore"):
        log_ratio = prior.logpdf(mean) - posterior.logpdf(mean)
        return xlogy(events, mean) - mean * time + log_ratio


class Rate(Family):
    """The algebra of `GammaKernel`. A subclass declares that kernel, or overrides `tally`."""

    prior = GAMMA
    jeffreys_shape = 0.0
    """The shape of Jeffreys' prior."""
    lacking = ("at least one observation", "at least one value above 0")
    """The `remedy` texts for a posterior with shape <= 0, and for one with rate <= 0."""

    def tally(self, data: Statistics) -> tuple[Array, Array]:
        """Return `events` and `time` for each group: the increments to the shape and the rate."""
        return evaluate_increments(self.kernel, self.values | data.columns)

    def update(self, belief: Any, data: Statistics) -> Any:
        events, time = self.tally(data)
        return Gamma(shape=belief.shape + events, rate=belief.rate + time)

    def rate_of(self, parameters: Mapping[str, Array]) -> Array:
        (rate,) = parameters.values()
        return rate

    def shape_and_rate(self, belief: Any) -> tuple[Array, Array]:
        return belief.shape, belief.rate

    def log_likelihood(self, data: Statistics, **parameters: Array) -> Array:
        """Return the Poisson log probability of the events, which has no large terms."""
        events, time = self.tally(data)
        rate = self.rate_of(parameters)
        with np.errstate(over="ignore", invalid="ignore"):
            log_poisson = Gamma(shape=events + 1, rate=1.0).logpdf(rate * time)
        if np.all(time > 0):
            return log_poisson
        return np.where(time > 0, log_poisson, xlogy(events, rate))

    def log_base(self, data: Statistics) -> Array:
        events, time = self.tally(data)
        log_correction = np.where(time > 0, gammaln(events + 1) - xlogy(events, time), 0.0)
        return super().log_base(data) + log_correction

    def mle(self, data: Statistics) -> Mapping[str, Array]:
        return dict.fromkeys(self.inferred, ratio(*self.tally(data)))

    def named_priors(self) -> Mapping[str, Any]:
        jeffreys_shapes = dict.fromkeys(("jeffreys", "reference"), self.jeffreys_shape)
        shapes = {"uniform": 1.0, "scale_invariant": 0.0, **jeffreys_shapes}
        return {name: Gamma(shape=shape, rate=0.0) for name, shape in shapes.items()}

    def remedy(self, posterior: Any) -> str:
        shape, _ = self.shape_and_rate(posterior)
        return self.lacking[0 if np.all(shape <= 0) else 1]


class GammaTotal(Rate):
    """A rate whose sufficient statistic is a sum of one gamma variable per observation.

    `experiments[0]` names the sum and the count. This class adds their closed-form sampling and
    predictive distributions. They are also `outcome` and `predictive`, so override those two unless
    the gamma variable is the observation itself.
    """

    @cached_property
    def each(self) -> float:
        """The gamma variable's shape. The default is the kernel's for a count of 1, or else 1."""
        return self._compute_unit_increments()[0]

    @cached_property
    def factor(self) -> float:
        """Its rate over the likelihood's. The default is the kernel's for a sum of 1, or else 1."""
        return self._compute_unit_increments()[1]

    def _compute_unit_increments(self) -> tuple[float, float]:
        if not isinstance(self.kernel, Kernel):
            return 1.0, 1.0
        experiment = self.experiments[0]
        values = self.values | {experiment.statistic: 1.0, experiment.size: 1.0}
        shape, rate = evaluate_increments(self.kernel, values)
        return float(shape), float(rate)

    def sum_and_count(self, data: Statistics) -> tuple[Array, Array]:
        experiment = self.experiments[0]
        return data.columns[experiment.statistic], data.columns[experiment.size]

    def tally(self, data: Statistics) -> tuple[Array, Array]:
        total, count = self.sum_and_count(data)
        return self.each * count, self.factor * total

    def log_base(self, data: Statistics) -> Array:
        # For a single summary row, the large terms cancel analytically.
        total, count = self.sum_and_count(data)
        is_summary = (data.rows == 1) & (count > 1) & (total > 0) & ("log_base" in data.columns)
        closed_form = np.log(np.where(is_summary, ratio(self.each * count, total), 1.0))
        return np.where(is_summary, closed_form, super().log_base(data))

    def statistic_given(self, experiment: Experiment, size: Array, **parameters: Array) -> Any:
        return Gamma(shape=self.each * size, rate=self.factor * self.rate_of(parameters))

    def statistic_predictive(self, experiment: Experiment, belief: Any, size: Array) -> Any:
        shape, rate = self.shape_and_rate(belief)
        return BetaPrime(alpha=self.each * size, beta=shape, scale=rate / self.factor)

    def outcome(self, size: Any, **parameters: Array) -> Any:
        return self.statistic_given(self.experiments[0], size, **parameters)

    def predictive(self, belief: Any, size: Any) -> Any:
        return self.statistic_predictive(self.experiments[0], belief, size)


class ReciprocalRate(Rate):
    """The algebra of `InverseGammaKernel`: the parameter is the reciprocal of the rate."""

    prior = INVERSE_GAMMA

    def update(self, belief: InverseGamma, data: Statistics) -> InverseGamma:
        events, time = self.tally(data)
        return InverseGamma(shape=belief.shape + events, scale=belief.scale + time)

    def rate_of(self, parameters: Mapping[str, Array]) -> Array:
        return ratio(1.0, super().rate_of(parameters))

    def shape_and_rate(self, belief: InverseGamma) -> tuple[Array, Array]:
        return belief.shape, belief.scale

    def mle(self, data: Statistics) -> Mapping[str, Array]:
        events, time = self.tally(data)
        return dict.fromkeys(self.inferred, ratio(time, events))

    def named_priors(self) -> Mapping[str, InverseGamma]:
        jeffreys_shapes = dict.fromkeys(("jeffreys", "reference"), self.jeffreys_shape)
        shapes = {"uniform": -1.0, **jeffreys_shapes, "scale_invariant": 0.0}
        return {name: InverseGamma(shape=shape, scale=0.0) for name, shape in shapes.items()}


class InverseRate(GammaTotal, ReciprocalRate):
    """A `GammaTotal` whose parameter is a scale or a variance."""

    def remedy(self, posterior: InverseGamma) -> str:
        if np.all(posterior.shape <= 0):
            return describe_required_observations(-posterior.shape / self.each)
        return self.lacking[1]


def describe_required_observations(deficit: Array) -> str:
    """Return "at least N more observations" for the smallest integer N above `deficit`."""
    required = int(np.max(deficit)) + 1
    return f"at least {required} more observation{'s' if required > 1 else ''}"


def build_log_base_formula(total: str, shape: str, factor: float) -> str:
    """Return the `log_base` formula of a row whose `total` is Gamma(`shape`, `factor` · rate)."""
    return f"xlogy({shape} - 1, {total}) + {shape} * log({factor}) - lgamma({shape})"
