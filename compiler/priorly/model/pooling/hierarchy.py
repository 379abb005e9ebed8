"""Priors and posteriors of groups under a hierarchical model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.family.base import Family
from priorly.family.statistics import Statistics
from priorly.family.undeclared import Undeclared
from priorly.model.base import HyperparameterNodes
from priorly.model.pooling.population import Population
from priorly.model.scalar import ScalarDistribution
from priorly.numerics.arrays import Array, Index

_MAX_MIXTURE_NODES = 400
_MAX_MIXTURE_ELEMENTS = 5_000_000
_UNSUPPORTED_UPDATE = "way to update one pooled group apart from the rest"


@dataclass(frozen=True, eq=False)
class HierarchicalDistribution(ScalarDistribution):
    family: Family
    population: Population
    groups: Index

    @cached_property
    def distribution(self) -> Distribution:
        return self.population.get_group_marginals(self.groups)

    @property
    def size(self) -> int:
        return len(self.groups)

    @property
    def proper(self) -> Array:
        return np.ones(self.size, bool)

    def take(self, index: Index) -> HierarchicalDistribution:
        return self if self.size == 1 else replace(self, groups=self.groups[index])

    def get_hyperparameter_nodes(self) -> HyperparameterNodes:
        return self.population.nodes

    def predictive(self, size: float) -> Distribution:
        """For a small rule, mix the conjugate predictives, to avoid a second integral."""
        evidence, rule = self.population.evidence, self.population.rule
        unique_index, node_count = evidence.unique_index[self.groups], len(rule.locations)
        max_nodes = min(_MAX_MIXTURE_NODES, _MAX_MIXTURE_ELEMENTS / self.size)
        is_smooth = rule.is_resolved.all() and evidence.is_informative[unique_index].all()
        if node_count > max_nodes or not is_smooth:
            return super().predictive(size)
        prior = evidence.build_prior(*(np.repeat(part, self.size) for part in rule[:2]))
        data = evidence.data.take(np.tile(unique_index, node_count))
        stacked = self.family.predictive(self.family.update(prior, data), size)
        assert isinstance(stacked, Distribution)
        log_weights = np.repeat(rule.log_weights[:, None], self.size, axis=1)
        return distributions.MixtureSameFamily(log_weights, stacked)

    def update(self, data: Statistics) -> ScalarDistribution:
        raise Undeclared(_UNSUPPORTED_UPDATE)

    def to_spec(self) -> None:
        return None


@dataclass(frozen=True, eq=False)
class ImplicitPrior(ScalarDistribution):
    """A prior with no spec syntax and no `prior_size`, which cannot be updated per group.

    It is a hierarchical prior with an improper hyperprior, or the prior of complete pooling.
    """

    family: Family
    limit: Distribution

    @property
    def distribution(self) -> Distribution:
        return self.limit

    def take(self, index: Index) -> ImplicitPrior:
        return self

    def update(self, data: Statistics) -> ScalarDistribution:
        raise Undeclared(_UNSUPPORTED_UPDATE)

    def to_spec(self) -> None:
        return None
