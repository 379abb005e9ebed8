"""Conjugate priors and posteriors, which delegate each operation to the family."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.joint import Joint, Key
from priorly.family.base import Experiment, Family
from priorly.family.statistics import Statistics
from priorly.model.base import ParameterDistribution
from priorly.model.likelihood import Likelihood
from priorly.model.scalar import compute_evidence_from_posterior
from priorly.numerics.arrays import Array, Index


@dataclass(frozen=True, eq=False)
class ConjugateDistribution(ParameterDistribution):
    family: Family
    distribution: Any
    """A `Distribution` or a `Joint` of the family's conjugate prior."""

    kind: ClassVar[str] = "conjugate"

    @property
    def size(self) -> int:
        return int(self.distribution.size)

    @property
    def proper(self) -> Array:
        return np.broadcast_to(self.distribution.proper, self.size)

    def is_circular(self, key: Key) -> bool:
        """Return whether `key` has all reals as its domain but one period as its support."""
        domain = self.family.inferred[key[0]]
        unbounded = np.isinf(domain.low) and np.isinf(domain.high) and domain.shape == "one"
        return bool(unbounded and np.isfinite(self.marginal(key).support()).all())

    def estimate_rounding_error(self) -> Array:
        return self.family.lost_to_rounding(self.distribution)

    def take(self, index: Index) -> ConjugateDistribution:
        return ConjugateDistribution(self.family, self.distribution.take(index))

    def update(self, data: Statistics) -> ConjugateDistribution:
        return ConjugateDistribution(self.family, self.family.update(self.distribution, data))

    def log_evidence(self, data: Statistics) -> Array:
        size = max(self.size, len(data))
        evidence = np.full(size, np.nan)
        index = np.flatnonzero(np.broadcast_to(self.proper, size))
        if len(index):
            observed = data if len(data) == 1 else data.take(index)
            kernel = self.family.log_evidence(self.distribution.take(index), observed)
            log_base = self.family.log_base(observed)
            evidence[index] = np.where(observed.rows > 0, kernel + log_base, 0)
        return evidence

    def update_with_evidence(self, likelihood: Likelihood) -> tuple[ParameterDistribution, Array]:
        if isinstance(self.distribution, Joint) or self.is_circular(*self.family.keys):
            return super().update_with_evidence(likelihood)
        posterior = self.update(*likelihood.batches)
        prior = self.distribution
        return posterior, compute_evidence_from_posterior(prior, likelihood, posterior.distribution)

    def marginal(self, key: Key) -> Distribution:
        joint = self.get_joint()
        return self.distribution if joint is None else joint.marginal(key)

    def get_joint(self) -> Joint | None:
        return self.distribution if isinstance(self.distribution, Joint) else None

    def predictive(self, size: float) -> Distribution | Joint:
        return self.family.predictive(self.distribution, size)

    def statistic_predictive(self, experiment: Experiment, size: Array) -> Any:
        return self.family.statistic_predictive(experiment, self.distribution, size)

    def to_spec(self) -> dict[str, Any] | None:
        return self.family.prior.serialize_distribution(self.distribution)

    def describe_required_data(self) -> str:
        return self.family.remedy(self.distribution)
