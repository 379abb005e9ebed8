"""Base classes of the parametric distributions."""

from abc import abstractmethod
from collections.abc import Callable
from math import comb
from typing import Any, ClassVar, Self

import numpy as np

from priorly.distributions.base import Distribution, Region, batched_cached_property
from priorly.distributions.points import Points, broadcast_flat
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors

type Parameter = Any
"""Passed as a number, array or `ExtendedFloat`; stored as an array with at least one axis."""


class Named(Distribution):
    """A distribution whose fields are all numeric arrays, of any broadcastable shapes."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _extended: dict[str, ExtendedFloat]

    def __post_init__(self) -> None:
        state = vars(self)
        state["_extended"] = {}
        for name in self.__dataclass_fields__:
            value = state[name]
            if isinstance(value, ExtendedFloat):
                self._extended[name] = value.map(np.atleast_1d)
                value = value.value
            state[name] = np.array(value, dtype=float, copy=None, ndmin=1)

    def _get_extended(self, name: str) -> ExtendedFloat:
        """Return the parameter `name` as an `ExtendedFloat`, at its original precision."""
        return self._extended.get(name) or ExtendedFloat(getattr(self, name))

    @property
    def batch(self) -> tuple[int, ...]:
        return np.broadcast(*[getattr(self, name) for name in self.__dataclass_fields__]).shape

    @property
    def size(self) -> int:
        return self.batch[-1]

    def _map_arrays(self, transform: Callable[[Array], Array]) -> Self:
        """Return a copy with `transform` applied to each parameter and batched cache."""
        result = object.__new__(type(self))
        state = vars(result)
        for name, value in vars(self).items():
            is_cache = isinstance(getattr(type(self), name, None), batched_cached_property)
            if is_cache or name in self.__dataclass_fields__:
                state[name] = transform(value)
        state["_extended"] = {name: x.map(transform) for name, x in self._extended.items()}
        return result

    def take(self, index: Index) -> Self:
        if self.size == 1:
            return self
        return self._map_arrays(lambda array: array if array.shape[-1] == 1 else array[..., index])

    def broadcast_groups(self, shape: tuple[int, ...]) -> Self:
        if len(self.batch) == 1:
            return super().broadcast_groups(shape)
        names = self.__dataclass_fields__
        flat = {name: broadcast_flat(self._get_extended(name), shape) for name in names}
        return type(self)(**flat)

    def _broadcast_batch(self, value: Array | float) -> Array:
        """Return `value` as a new array of shape `batch`."""
        return np.full(self.batch, value)

    def _mask_improper(self, value: Array | float) -> Array:
        return np.where(self.proper, value, np.nan)

    def _as_column(self, values: Array) -> Array:
        """Reshape the 1-D `values` to a leading axis that broadcasts against the parameters."""
        return values.reshape(-1, *[1] * len(self.batch))

    def _build_region(self, low: Array, high: Array, mass: Array | float) -> Region:
        """Return the one-interval `Region` [`low`, `high`]; NaN for improper groups."""
        bounds = np.stack([self._mask_improper(low), self._mask_improper(high)], axis=-1)
        return Region(bounds[..., None, :], np.where(np.isnan(bounds[..., 0]), np.nan, mass))


class ClosedFormTailMixin(Named):
    """Implements `logcdf` and `logsf` through one `_log_tail` method."""

    method = "closed form"

    @abstractmethod
    def _log_tail(self, x: Points, upper: bool) -> Array: ...

    def logcdf(self, x: Points) -> Array:
        return self._log_tail(x, False)

    def logsf(self, x: Points) -> Array:
        return self._log_tail(x, True)


@ignore_float_errors
def compute_integer_moment(
    location: Array, scale: Array, power: float, ratio: Callable[[int], Array | float]
) -> Array | None:
    """Return E(location + scale Z)^power for a symmetric Z, by the binomial theorem.

    `ratio(k)` is E Z^k / E Z^(k - 2). Returns None unless `power` is an integer in [0, 100].
    """
    if not (0 <= power <= 100 and power == int(power)):
        return None
    total: Array = location**power
    central = np.ones(1)
    for k in range(2, int(power) + 1, 2):
        central = central * ratio(k) * scale * scale
        total = total + comb(int(power), k) * central * location ** (power - k)
    return total
