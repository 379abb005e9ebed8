"""Base class and bounds for distributions of a scalar parameter with no conjugate formulas."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.distributions.joint import Key
from priorly.family.base import Experiment, build_compound
from priorly.family.statistics import Statistics
from priorly.model.base import ParameterDistribution, compute_log_evidence
from priorly.model.likelihood import Likelihood, find_interior_point, take_groups
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat


@dataclass(frozen=True, eq=False)
class TruncationBounds:
    """Inclusive bounds, infinite where absent. Each has length 1 or one value per group."""

    lower: Array
    upper: Array

    @classmethod
    def create_unbounded(cls) -> TruncationBounds:
        return cls(np.array([-np.inf]), np.array([np.inf]))

    def __and__(self, other: TruncationBounds) -> TruncationBounds:
        lower, upper = np.maximum(self.lower, other.lower), np.minimum(self.upper, other.upper)
        return TruncationBounds(lower, upper)

    def __bool__(self) -> bool:
        return bool(self.to_spec())

    def take(self, index: Index) -> TruncationBounds:
        return TruncationBounds(take_groups(self.lower, index), take_groups(self.upper, index))

    def truncate_distribution(self, distribution: Distribution) -> Distribution:
        if not self:
            return distribution
        return distributions.Truncated(distribution, self.lower, self.upper)

    def to_spec(self) -> dict[str, Array]:
        bounds = {"lower": self.lower, "upper": self.upper}
        return {name: bound for name, bound in bounds.items() if np.isfinite(bound).any()}


class ScalarDistribution(ParameterDistribution):
    @property
    @abstractmethod
    def distribution(self) -> Distribution: ...

    @property
    def size(self) -> int:
        return self.distribution.size

    @property
    def proper(self) -> Array:
        return np.broadcast_to(self.distribution.proper, self.size)

    @abstractmethod
    def update(self, data: Statistics) -> ScalarDistribution: ...

    def update_with_evidence(self, likelihood: Likelihood) -> tuple[ParameterDistribution, Array]:
        posterior = self.update(*likelihood.batches)
        prior = self.distribution
        return posterior, compute_evidence_from_posterior(prior, likelihood, posterior.distribution)

    def log_evidence(self, data: Statistics) -> Array:
        return np.where(self.proper, compute_log_evidence(self, data), np.nan)

    def marginal(self, key: Key) -> Distribution:
        return self.distribution

    def predictive(self, size: float) -> Distribution:
        return self._integrate_parameter(lambda _, **theta: self.family.outcome(size, **theta))

    def statistic_predictive(self, experiment: Experiment, size: Array) -> Distribution:
        sizes = np.atleast_1d(size)

        def build_conditional(group_index: Index, **theta: Any) -> Any:
            return self.family.statistic_given(experiment, take_groups(sizes, group_index), **theta)

        return self._integrate_parameter(build_conditional, len(sizes))

    def _integrate_parameter(
        self, conditional_fn: Callable[..., Any], group_count: int = 1
    ) -> Distribution:
        """Integrate the parameter out of `conditional_fn(group_index, **parameter)`."""
        (name,) = self.family.inferred
        first = np.zeros(1, dtype=int)
        # An unsupported feature raises here rather than inside the integral.
        point = find_interior_point(self.distribution.take(first))
        typical = conditional_fn(first, **{name: point})
        return build_compound(
            self.distribution,
            lambda theta, group_index: conditional_fn(group_index, **{name: theta.value}),
            max(group_count, self.size),
            typical,
        )


def compute_evidence_from_posterior(
    prior: Distribution, likelihood: Likelihood, posterior: Distribution
) -> Array:
    """Return log(prior × likelihood / posterior) - `log_scale`; -inf for impossible data.

    The ratio is constant in the parameter. It is evaluated in the bulk of the posterior, where no
    term is large enough to cause cancellation.
    """
    size = max(posterior.size, likelihood.size)
    evidence = np.full(size, -np.inf)
    index = np.flatnonzero(np.broadcast_to(posterior.proper & prior.proper, size))
    if len(index):
        prior_subset, posterior_subset = prior.take(index), posterior.take(index)
        point = find_interior_point(posterior_subset)
        ratio = prior_subset.logpdf(point) - posterior_subset.logpdf(point)
        evidence[index] = ratio + likelihood.log(ExtendedFloat(point), index)
    return evidence
