"""Finite mixtures of proper priors. Data update both the components and the weights."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.distributions.derived.composite import normalize_log_weights
from priorly.distributions.joint import Joint, Key
from priorly.family.base import Experiment, Family
from priorly.family.statistics import Statistics
from priorly.model.base import MixtureComponent, ParameterDistribution, compute_log_evidence
from priorly.model.likelihood import Likelihood, mask_groups, take_groups
from priorly.numerics.arrays import Array, Index
from priorly.numerics.quadrature import log_sum_exp


@dataclass(frozen=True, eq=False)
class MixtureDistribution(ParameterDistribution):
    family: Family
    names: tuple[str, ...]
    log_weights: Array
    """Shape (components, groups), normalised. NaN where every component has evidence 0."""
    parts: tuple[ParameterDistribution, ...]
    log_evidence_ratios: Array = field(default_factory=lambda: np.zeros((1, 1)))
    """Of each component to the mixture, over all data so far. Broadcasts like `log_weights`."""

    kind: ClassVar[str] = "mixture"

    @property
    def size(self) -> int:
        return max(self.log_weights.shape[1], *(part.size for part in self.parts))

    @property
    def proper(self) -> Array:
        return np.broadcast_to(~np.isnan(self.log_weights[0]), self.size)

    def take(self, index: Index) -> MixtureDistribution:
        parts = tuple(part.take(index) for part in self.parts)
        log_weights = take_groups(self.log_weights, index)
        log_ratios = take_groups(self.log_evidence_ratios, index)
        return MixtureDistribution(self.family, self.names, log_weights, parts, log_ratios)

    def update(self, data: Statistics) -> MixtureDistribution:
        return self.update_with_evidence(Likelihood(self.family, (data,)))[0]

    def log_evidence(self, data: Statistics) -> Array:
        return compute_log_evidence(self, data)

    def update_with_evidence(self, likelihood: Likelihood) -> tuple[MixtureDistribution, Array]:
        parts, evidences = zip(*(_update_component(b, likelihood) for b in self.parts), strict=True)
        joint = self.log_weights + np.array(evidences)
        log_evidence = log_sum_exp(joint)
        with np.errstate(invalid="ignore"):
            log_ratios = self.log_evidence_ratios + (np.array(evidences) - log_evidence)
        log_weights = normalize_log_weights(joint)
        posterior = MixtureDistribution(self.family, self.names, log_weights, parts, log_ratios)
        return posterior, log_evidence

    def marginal(self, key: Key) -> Any:
        return self.mix_distributions([part.marginal(key) for part in self.parts])

    def predictive(self, size: float) -> Distribution | Joint:
        return self.mix_distributions([part.predictive(size) for part in self.parts])

    def statistic_predictive(self, experiment: Experiment, size: Array) -> Any:
        parts = [part.statistic_predictive(experiment, size) for part in self.parts]
        return self.mix_distributions(parts)

    def get_components(self) -> list[MixtureComponent]:
        log_ratios = np.broadcast_to(self.log_evidence_ratios, (len(self.names), self.size))
        columns = self.names, self.log_weights, self.parts, log_ratios
        return list(map(MixtureComponent, *columns, strict=True))

    def to_spec(self) -> dict[str, Any] | None:
        serialized = {}
        for component in self.get_components():
            if (component_spec := component.distribution.to_spec()) is None:
                return None
            serialized[component.name] = component_spec | {"weight": np.exp(component.log_weight)}
        return {"family": "mixture", "components": serialized}

    def mix_distributions(self, parts: Sequence[Any]) -> Distribution | Joint:
        """Mix `parts`, one distribution per component, with the current weights."""
        size = max(self.size, *(part.size for part in parts))
        log_weights = np.broadcast_to(self.log_weights, (len(parts), size))
        is_joint = isinstance(parts[0], Joint)
        mixture_class: Any = distributions.JointMixture if is_joint else distributions.Mixture
        return mixture_class(log_weights, tuple(parts))


def _update_component(
    prior: ParameterDistribution, likelihood: Likelihood
) -> tuple[ParameterDistribution, Array]:
    """Update one component. Where its evidence is 0 it keeps its prior, with weight 0."""
    posterior, evidence = prior.update_with_evidence(likelihood)
    possible = evidence > -np.inf
    if not possible.all():
        (data,) = likelihood.batches
        posterior = prior.update(mask_groups(prior.family, data, possible))
    return posterior, evidence
