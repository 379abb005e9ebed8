"""The prior or posterior of one source, indexed by batch element."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

from priorly.distributions.base import Distribution
from priorly.distributions.joint import Joint, Key
from priorly.inference.queries.joint_normal import JointNormal
from priorly.model.base import HyperparameterNodes, MixtureComponent, ParameterDistribution
from priorly.numerics.arrays import Array, Index


def get_component_names(distribution: ParameterDistribution) -> list[str]:
    """Return the names of the mixture components, including those of nested mixtures."""
    return [
        name
        for c in distribution.get_components()
        for name in (c.name, *get_component_names(c.distribution))
    ]


@dataclass(frozen=True)
class BoundPosterior:
    """A posterior and a lazily applied `index`, so that all subsets share cached marginals.

    The getters return objects for the whole of `base`; `apply_index` selects the batch from them.
    """

    base: ParameterDistribution
    index: Index | None = None
    groups: Index | None = None
    """Under a hierarchical prior, the group index of each batch element."""
    shared: HyperparameterNodes | None = None
    cache: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def is_single(self) -> bool:
        """Whether every batch element has the same posterior."""
        return self.base.size == 1 and not self.shared

    def take(self, index: Index) -> BoundPosterior:
        if self.base.size == 1:
            return self
        return replace(self, index=index if self.index is None else self.index[index])

    def apply_index(self, batched: Any) -> Any:
        return batched if self.index is None or batched is None else batched.take(self.index)

    def get_marginal(self, key: Key) -> Distribution:
        return self._memoize(("marginal", key), lambda: self.base.marginal(key))

    def get_predictive(self, size: float) -> Distribution | Joint:
        return self._memoize(("predictive", size), lambda: self.base.predictive(size))

    def get_joint(self) -> Joint | None:
        return self._memoize("joint", self.base.get_joint)

    def get_components(self) -> list[MixtureComponent]:
        return self._memoize("components", self.base.get_components)

    def estimate_rounding_error(self) -> Array:
        return self._memoize("rounding error", self.base.estimate_rounding_error)

    @property
    def joint_normal(self) -> JointNormal | None:
        return self._memoize("joint normal", lambda: JointNormal.from_posterior(self.base))

    def _memoize[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self.cache:
            self.cache[key] = compute()
        result: T = self.cache[key]
        return result
