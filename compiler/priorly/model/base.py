"""Abstract base classes for priors and posteriors over a family's parameters."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.joint import Joint, Key
from priorly.errors import SpecError
from priorly.family.base import Experiment, Family
from priorly.family.statistics import Statistics
from priorly.family.undeclared import Undeclared
from priorly.model.likelihood import Likelihood
from priorly.numerics.arrays import Array, Index


class ImproperPosterior(SpecError):
    """The posterior is improper, or the data have probability 0 under the prior."""


@dataclass(frozen=True)
class MixtureComponent:
    name: str
    log_weight: Array
    distribution: ParameterDistribution
    log_evidence_ratio: Array
    """log(posterior weight / prior weight), which is defined at a prior weight of 0 too."""


class ParameterDistribution(ABC):
    """An immutable prior or posterior, batched over groups. Size 1 broadcasts against any data."""

    family: Family

    kind: ClassVar[str] = "pooled"
    """`conjugate`, `truncated`, `nonconjugate`, `point`, `discrete`, `mixture` or `groups`."""

    @property
    @abstractmethod
    def size(self) -> int: ...

    @property
    @abstractmethod
    def proper(self) -> Array:
        """Boolean per group. Also False for a posterior whose data have prior probability 0."""

    @abstractmethod
    def take(self, index: Index) -> ParameterDistribution: ...

    @abstractmethod
    def update(self, data: Statistics) -> ParameterDistribution: ...

    @abstractmethod
    def log_evidence(self, data: Statistics) -> Array:
        """Return the log marginal likelihood of `data`, with base measure; NaN if improper."""

    @abstractmethod
    def marginal(self, key: Key) -> Distribution: ...

    @abstractmethod
    def predictive(self, size: float) -> Distribution | Joint:
        """Return the distribution of `next(size)`: closed form if conjugate, else by quadrature."""

    @abstractmethod
    def to_spec(self) -> dict[str, Any] | None:
        """Serialize to spec syntax, with an array over groups per number; None if inexpressible."""

    def statistic_predictive(self, experiment: Experiment, size: Array) -> Distribution:
        """Return the marginal distribution of `experiment`'s statistic."""
        raise Undeclared("statistic_predictive")

    def update_with_evidence(self, likelihood: Likelihood) -> tuple[ParameterDistribution, Array]:
        """Return the posterior for one batch, and log evidence minus `likelihood.log_scale`."""
        (data,) = likelihood.batches
        return self.update(data), self.log_evidence(data) - likelihood.log_scale

    def describe_required_data(self) -> str | None:
        """Describe the data that would make this single group proper; None if no data can."""
        return None

    def estimate_rounding_error(self) -> Array:
        """Return each group's error from rounded statistics, in posterior standard deviations."""
        error = np.zeros(self.size)
        for index, distribution in self.get_partitions() or ():
            error[index] = distribution.estimate_rounding_error()
        for component in self.get_components():
            error = np.fmax(error, component.distribution.estimate_rounding_error())
        return error

    def get_joint(self) -> Joint | None:
        """Return the joint distribution; None for a scalar parameter or a mixture."""
        return None

    def get_components(self) -> list[MixtureComponent]:
        """Return the mixture components with normalised weights; empty if not a mixture."""
        return []

    def get_partitions(self) -> list[tuple[Index, ParameterDistribution]] | None:
        """Return (group indices, distribution) per prior type; None if all groups have one type.

        A partitioned distribution supports only `size`, `proper`, `take`, `update` and
        `log_evidence`. Taking groups of one type gives an unpartitioned distribution.
        """
        return None

    def get_hyperparameter_nodes(self) -> HyperparameterNodes | None:
        """Return the nodes that `marginal` averages over; None if the groups are independent."""
        return None


class HyperparameterNodes(ABC):
    """Quadrature nodes over hyperparameters. Groups are independent conditional on a node."""

    log_weights: Array

    @abstractmethod
    def condition_on(self, nodes: Index, groups: Index) -> ParameterDistribution:
        """Return the conditional distribution of `groups[i]` at `nodes[i]`, for each i."""

    def refine_rule(self) -> HyperparameterNodes | None:
        """Return a rule with more nodes, for error estimation; None at the highest level."""
        return None


def compute_log_evidence(distribution: ParameterDistribution, data: Statistics) -> Array:
    """Implement `log_evidence` for a class that overrides `update_with_evidence`."""
    likelihood = Likelihood(distribution.family, (data,))
    return np.where(
        data.rows > 0, distribution.update_with_evidence(likelihood)[1] + likelihood.log_scale, 0
    )
