"""The multinomial and Dirichlet-multinomial distributions."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.continuous.gamma import Gamma
from priorly.distributions.discrete.beta_binomial import BetaBinomial
from priorly.distributions.discrete.binomial import Binomial
from priorly.distributions.joint import Key, LabeledVector
from priorly.distributions.multivariate.dirichlet import Dirichlet, sum_excluding, sum_suffixes
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors, log_factorial_remainder


class CategoryCounts(LabeledVector):
    """Counts of `trials` by label, in a family that is closed under merging labels."""

    trials: Array

    @property
    @abstractmethod
    def _category_weights(self) -> Array: ...

    @abstractmethod
    def _build_count(self, trials: Array, weight: Array, other_weight: Array) -> Distribution:
        """Return the distribution of the count in a category of `weight` against `other_weight`."""

    def marginal(self, key: Key) -> Distribution:
        i = self.get_index(key)
        return self._build_count(
            self.trials, self._category_weights[..., i], sum_excluding(self._category_weights, i)
        )

    def conditional(self, key: Key, given: Key, value: Array) -> Distribution | None:
        return self.condition_on(key, {given: ExtendedFloat(value)})

    def condition_on(self, key: Key, fixed: Mapping[Key, ExtendedFloat]) -> Distribution:
        remaining = np.maximum(self.trials - sum(count.value for count in fixed.values()), 0)
        if len(fixed) == self.dimension:
            return Binomial(trials=remaining, p=1.0)
        i = self.get_index(key)
        other_weight = sum_excluding(self._category_weights, i, *map(self.get_index, fixed))
        return self._build_count(remaining, self._category_weights[..., i], other_weight)

    def linear(self, weights: Mapping[Key, float]) -> Distribution | None:
        vector = self.to_weight_vector(weights)
        if set(vector) != {0, 1}:
            return None
        return self._build_count(
            self.trials, self._category_weights @ vector, self._category_weights @ (1 - vector)
        )

    @property
    def dimension(self) -> int:
        return len(self.labels) - 1

    def from_unit(self, unit: Array) -> dict[Key, Array]:
        counts, remaining, suffix_sums = [], self.trials, sum_suffixes(self._category_weights)
        for i in range(self.dimension):
            counts.append(
                self._build_count(
                    remaining, self._category_weights[..., i], suffix_sums[..., i]
                ).ppf(unit[i])
            )
            remaining = remaining - counts[-1]
        return dict(zip(self.keys, [*counts, remaining], strict=True))


@dataclass(frozen=True, eq=False)
class Multinomial(CategoryCounts):
    trials: Any
    p: Any
    labels: tuple[str, ...]
    name: str = "next"

    ranks = {"trials": 0, "p": 1}

    @property
    def _category_weights(self) -> Array:
        return self.p

    @ignore_float_errors
    def _build_count(self, trials: Array, weight: Array, other_weight: Array) -> Binomial:
        return Binomial(
            trials=trials, p=np.where(weight > 0, weight / (weight + other_weight), 0.0)
        )

    def logpdf(self, values: Mapping[Key, Array]) -> Array:
        """Evaluate independent Poisson counts conditioned on their sum. Counts may be real."""
        counts = self.stack_values(values)
        log_poissons = Gamma(np.maximum(counts, 0) + 1, 1.0).logpdf(self.trials[..., None] * self.p)
        possible = (counts >= 0).all(axis=-1) & np.isclose(
            counts.sum(axis=-1), self.trials, rtol=1e-14, atol=0
        )
        return np.where(
            possible, log_poissons.sum(axis=-1) + log_factorial_remainder(self.trials), -np.inf
        )


@dataclass(frozen=True, eq=False)
class DirichletMultinomial(CategoryCounts):
    trials: Any
    alpha: Any
    labels: tuple[str, ...]
    name: str = "next"

    ranks = {"trials": 0, "alpha": 1}

    @property
    def _category_weights(self) -> Array:
        return self.alpha

    @property
    def proper(self) -> Array:
        return np.broadcast_to((self.alpha > 0).all(axis=-1), self.size)

    def _build_count(self, trials: Array, weight: Array, other_weight: Array) -> BetaBinomial:
        return BetaBinomial(trials=trials, alpha=weight, beta=other_weight)

    @ignore_float_errors
    def logpdf(self, values: Mapping[Key, Array]) -> Array:
        """Apply Bayes' rule at the posterior mean, where no large terms cancel."""
        prior = Dirichlet(self.alpha, self.labels)
        posterior = Dirichlet(self.alpha + np.maximum(self.stack_values(values), 0), self.labels)
        p = posterior.get_central_point()
        likelihood = Multinomial(self.trials, prior.stack_values(p), self.labels, self.name)
        return likelihood.logpdf(values) + (prior.logpdf(p) - posterior.logpdf(p))
