"""The interface of multivariate distributions."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import numpy as np

from priorly.distributions.base import Distribution
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat

type Key = tuple[str, ...]
"""Identifies one variable: `("variance",)`, `("p", "red")`, `("covariance", "pre", "post")`."""


class Joint(ABC):
    """A frozen dataclass with fields over groups, then labels: `(n,)`, `(n, k)`, `(n, k, k)`.

    Extra axes may precede the group axis, and a field with one group broadcasts.
    """

    ranks: ClassVar[Mapping[str, int]] = {}
    """Maps each batched field to the number of label axes after its group axis."""

    def __post_init__(self) -> None:
        for name, rank in self.ranks.items():
            array = np.array(getattr(self, name), dtype=float, ndmin=rank + 1, copy=None)
            object.__setattr__(self, name, array)

    @property
    def size(self) -> int:
        lengths = (getattr(self, name).shape[-1 - rank] for name, rank in self.ranks.items())
        return np.broadcast_shapes(*lengths)[0]

    def take(self, index: Index) -> Self:
        changes = {
            name: np.take(array, index, axis=-1 - rank)
            for name, rank in self.ranks.items()
            if (array := getattr(self, name)).shape[-1 - rank] != 1
        }
        return replace(cast(Any, self), **changes)

    @property
    @abstractmethod
    def keys(self) -> tuple[Key, ...]: ...

    @property
    def proper(self) -> Array:
        return np.ones(self.size, dtype=bool)

    @abstractmethod
    def marginal(self, key: Key) -> Distribution: ...

    def conditional(self, key: Key, given: Key, value: Array) -> Distribution | None:
        """Return the distribution of `key` when `given` equals `value`, of shape `(..., n)`.

        Returns None if there is no closed form.
        """
        return None

    def condition_on(self, key: Key, fixed: Mapping[Key, ExtendedFloat]) -> Distribution | None:
        """Return the distribution of `key` given the `fixed` values; None if no closed form."""
        (other, value), *remaining = fixed.items()
        return None if remaining else self.conditional(key, other, value.value)

    def linear(self, weights: Mapping[Key, float]) -> Distribution | None:
        """Return the distribution of a weighted sum of the variables; None if no closed form."""
        return None

    def get_unnormalized(self, key: Key) -> Distribution | None:
        """Return the distribution of X[key] if the variables are X / sum(X), X independent."""
        return None

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The number of uniform variates that `from_unit` takes."""

    @abstractmethod
    def from_unit(self, unit: Array) -> dict[Key, Array]:
        """Map uniform variates `unit`, of shape `(dimension, ..., n)`, to every variable."""

    def get_central_point(self) -> dict[Key, Array]:
        """Return a point in the bulk of the mass."""
        return self.from_unit(np.full((self.dimension, self.size), 0.5))

    @abstractmethod
    def logpdf(self, values: Mapping[Key, Array]) -> Array: ...


class LabeledVector(Joint):
    """A joint distribution with one variable per label, keyed `(name, label)`."""

    name: str
    labels: tuple[str, ...]

    @property
    def keys(self) -> tuple[Key, ...]:
        return tuple((self.name, label) for label in self.labels)

    def get_index(self, key: Key) -> int:
        return self.labels.index(key[1])

    def to_weight_vector(self, weights: Mapping[Key, float]) -> Array:
        return np.array([weights.get((self.name, label), 0.0) for label in self.labels])

    def stack_values(self, values: Mapping[Key, Array]) -> Array:
        columns = np.broadcast_arrays(*(values[self.name, label] for label in self.labels))
        return np.stack(columns, axis=-1)

    def unstack_values(self, array: Array) -> dict[Key, Array]:
        return {(self.name, label): array[..., i] for i, label in enumerate(self.labels)}
