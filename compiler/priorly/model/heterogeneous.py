"""Priors whose type differs between groups, and concatenation of per-group priors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, ClassVar, NoReturn

import numpy as np

from priorly.distributions.joint import Joint, Key
from priorly.family.base import Family
from priorly.family.statistics import Statistics
from priorly.model.base import ParameterDistribution
from priorly.model.conjugate import ConjugateDistribution
from priorly.numerics.arrays import Array, Index

type Partition = tuple[Index, ParameterDistribution]


def concatenate_priors(partitions: Sequence[Partition]) -> ParameterDistribution:
    """Combine `partitions` that cover all groups, stacking the conjugate ones where possible."""
    conjugate = [(i, prior) for i, prior in partitions if isinstance(prior, ConjugateDistribution)]
    if len(conjugate) > 1 and (stacked := _stack_conjugates(conjugate)):
        others = [part for part in partitions if not isinstance(part[1], ConjugateDistribution)]
        partitions = [stacked, *others]
    if len(partitions) == 1:
        return partitions[0][1]
    group_count = sum(len(index) for index, _ in partitions)
    partition_index, position = np.empty((2, group_count), dtype=int)
    for partition_id, (index, _) in enumerate(partitions):
        partition_index[index], position[index] = partition_id, np.arange(len(index))
    priors = tuple(prior for _, prior in partitions)
    return HeterogeneousPrior(priors[0].family, priors, partition_index, position)


def _stack_conjugates(
    partitions: Sequence[tuple[Index, ConjugateDistribution]],
) -> Partition | None:
    """Stack into one batch; None unless all have one class and differ only in per-group arrays."""
    family, first = partitions[0][1].family, partitions[0][1].distribution
    if not is_dataclass(first) or len({type(prior.distribution) for _, prior in partitions}) > 1:
        return None
    groups = np.concatenate([index for index, _ in partitions])
    order = np.argsort(groups)
    stacked = {}
    for name in (field.name for field in fields(first) if field.init):
        values = [getattr(prior.distribution, name) for _, prior in partitions]
        if all(isinstance(value, np.ndarray) and value.ndim for value in values):
            if not isinstance(first, Joint) and values[0].ndim > 1:
                return None
            parts = zip(values, (len(index) for index, _ in partitions), strict=True)
            broadcast = [np.broadcast_to(value, (n, *value.shape[1:])) for value, n in parts]
            stacked[name] = np.concatenate(broadcast)[order]
        elif not all(np.array_equal(value, values[0]) for value in values):
            return None
    return groups[order], ConjugateDistribution(family, replace(first, **stacked))  # type: ignore[type-var]


@dataclass(frozen=True, eq=False)
class HeterogeneousPrior(ParameterDistribution):
    family: Family
    priors: tuple[ParameterDistribution, ...]
    partition_index: Index
    position: Index
    """Each group's index within its partition; increasing over the groups of a partition."""

    kind: ClassVar[str] = "groups"

    @property
    def size(self) -> int:
        return len(self.partition_index)

    @property
    def proper(self) -> Array:
        return self._gather_column(lambda index, prior: prior.proper).astype(bool)

    def get_partitions(self) -> list[Partition]:
        parts = group_indices_by_code(self.partition_index)
        return [(index, self.priors[code]) for code, index in parts]

    def take(self, index: Index) -> ParameterDistribution:
        position = self.position[index]
        parts = group_indices_by_code(self.partition_index[index])
        taken = [(subset, self.priors[code].take(position[subset])) for code, subset in parts]
        return concatenate_priors(taken)

    def update(self, data: Statistics) -> HeterogeneousPrior:
        priors = tuple(prior.update(data.take(index)) for index, prior in self.get_partitions())
        return replace(self, priors=priors)

    def log_evidence(self, data: Statistics) -> Array:
        return self._gather_column(lambda index, prior: prior.log_evidence(data.take(index)))

    def marginal(self, key: Key) -> NoReturn:
        raise TypeError("groups of different kinds have no common marginal: use `get_partitions`")

    def predictive(self, size: float) -> NoReturn:
        raise TypeError("groups of different kinds have no common predictive: use `get_partitions`")

    def to_spec(self) -> dict[str, Any] | None:
        return None

    def _gather_column(self, get_values: Callable[[Index, ParameterDistribution], Array]) -> Array:
        gathered = np.empty(self.size)
        for index, prior in self.get_partitions():
            gathered[index] = get_values(index, prior)
        return gathered


def group_indices_by_code(codes: Index) -> list[tuple[int, Index]]:
    """Return each distinct value of `codes`, with the indices at which it occurs."""
    order = np.argsort(codes, kind="stable")
    distinct, starts = np.unique(codes[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(order, starts[1:]), strict=True))
