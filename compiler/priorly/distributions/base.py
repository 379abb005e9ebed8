"""The interface of univariate distributions.

A distribution is a frozen dataclass whose fields are arrays over groups; a single group has length
one. Groups lie along the **last** axis, and arguments broadcast against it: with `n` groups, `x`
has shape `(..., n)`. `Named` distributions take parameters of any broadcastable shapes.

Undefined or non-unique results are NaN, and infinite results are ±inf.

Subclasses must implement only `support` and `logpdf`. The other methods default to quadrature or
summation and root finding, and each can be overridden with a closed form.
"""

from abc import ABC, abstractmethod
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions import transforms
from priorly.distributions.algorithms import integrals, quantiles
from priorly.distributions.algorithms.breakpoints import find_breakpoints
from priorly.distributions.points import Points, as_extended, plain
from priorly.distributions.protocol import HdiSolver, Region
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors
lazy from priorly.distributions.algorithms import hdi as hdi_search

__all__ = ["Distribution", "Points", "Region", "as_extended", "batched_cached_property", "plain"]


class batched_cached_property(cached_property[Any]):
    """A cached array over groups, such as a normalizer, that `take` indexes and preserves."""


def _take_groups(value: Any, index: Index) -> Any:
    """Index the group axis of a field `value`, recursively. Axes of length 1 are kept."""
    if isinstance(value, np.ndarray):
        return value[..., index] if value.ndim and value.shape[-1] != 1 else value
    if isinstance(value, ExtendedFloat):
        return value.map(lambda part: _take_groups(part, index))
    if isinstance(value, tuple):
        return tuple(_take_groups(part, index) for part in value)
    return value.take(index) if isinstance(value, Distribution) else value


def _get_group_counts(value: Any) -> set[int]:
    if isinstance(value, tuple):
        return set().union(*map(_get_group_counts, value))
    if isinstance(value, Distribution):
        return {value.size}
    return set(value.shape[-1:]) if isinstance(value, np.ndarray) else set()


class Distribution(ABC):
    discrete: bool = False
    """True if the support is a set of integers or, for `Finite`, of enumerated values."""

    method: str = "closed form"
    """How tails and quantiles are computed: `closed form`, `sum` or `quadrature`."""

    is_unimodal: bool = False
    """True if the density is unimodal or monotone, so that searches skip other maxima."""

    has_default_tails: bool = True
    """True if `logcdf` is not overridden, so that each call integrates or sums the density."""

    def __init_subclass__(cls) -> None:
        cls.has_default_tails = cls.logcdf is Distribution.logcdf
        if cls.has_default_tails and cls.method == "closed form":
            cls.method = "sum" if cls.discrete is True else "quadrature"

    @property
    def size(self) -> int:
        """The number of groups."""
        counts = _get_group_counts(tuple(self._get_parameters().values())) - {1}
        return counts.pop() if counts else 1

    @property
    def batch(self) -> tuple[int, ...]:
        """The shape that the parameters broadcast to; its last axis is over groups."""
        return (self.size,)

    def _get_parameters(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.init}  # type: ignore[arg-type]

    def take(self, index: Index) -> Self:
        """Select the groups at `index`. A single group broadcasts, so is returned unchanged."""
        if self.size == 1:
            return self
        changes = {
            name: _take_groups(value, index) for name, value in self._get_parameters().items()
        }
        subset = replace(self, **changes)  # type: ignore[type-var]
        for name, value in vars(self).items():
            if isinstance(getattr(type(self), name, None), batched_cached_property):
                vars(subset)[name] = _take_groups(value, index)
        return subset

    def broadcast_groups(self, shape: tuple[int, ...]) -> Self:
        """Return one group per element of an argument of `shape`, in `ravel` order."""
        return self.take(np.broadcast_to(np.arange(self.size), shape).ravel())

    @property
    def proper(self) -> Array:
        return np.ones(self.batch, bool)

    @abstractmethod
    def support(self) -> tuple[Array, Array]:
        """Return the lower and upper bounds of the support."""

    @abstractmethod
    def logpdf(self, x: Points) -> Array:
        """Log density, or log probability if discrete; -inf outside the support."""

    def log_kernel(self, x: Points) -> Array:
        """Return `logpdf` up to an additive constant; also defined for improper distributions."""
        return self.logpdf(x)

    def logcdf(self, x: Points) -> Array:
        """Return log P(X <= x), with full relative accuracy in both tails."""
        return integrals.log_tails(self, x)[0]

    def logsf(self, x: Points) -> Array:
        """Return log P(X > x), with full relative accuracy in both tails."""
        return integrals.log_tails(self, x)[1]

    def cdf(self, x: Points) -> Array:
        return np.exp(self.logcdf(x))

    def sf(self, x: Points) -> Array:
        return np.exp(self.logsf(x))

    def log_interval_mass(self, low: Points, high: Points) -> Array:
        """Return log P(low < X <= high), accurately for narrow and far-tail intervals too."""
        return integrals.log_interval_mass(self, low, high)

    def ppf(self, q: ArrayLike) -> Array:
        """The smallest x with P(X <= x) >= q."""
        return self.quantile(q).value

    def isf(self, q: ArrayLike) -> Array:
        """The smallest x with P(X > x) <= q."""
        return self.quantile(q, upper=True).value

    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        """Return `ppf(q)`, or `isf(q)` if `upper`, as an `ExtendedFloat`."""
        return quantiles.solve_quantile(self, q, upper)

    def mean(self) -> Array:
        return integrals.compute_mean(self)

    def sd(self) -> Array:
        """Return the standard deviation, which is representable where the variance overflows."""
        return integrals.compute_sd(self)

    def moment(self, power: float) -> Array | None:
        """Return E(X ** power) for a real `power`, or None if there is no closed form."""
        return None

    def mode(self) -> Array:
        return hdi_search.find_mode(self)

    def hdi(self, level: float) -> Region:
        return hdi_search.compute_hdi(self, level)

    def build_hdi_solver(self) -> HdiSolver:
        """Build the solver behind the default `mode` and `hdi`. All groups must be proper."""
        return hdi_search.build_solver(self)

    # A continuous distribution is integrated in an unconstrained coordinate z that it defines: z
    # increases with x and covers the reals, and its density is smooth and bounded. For a gamma
    # distribution, z = log(x / mean).

    @ignore_float_errors
    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        """Return x at the unconstrained coordinate `z`, and the log density of z."""
        x, log_jacobian = transforms.from_unconstrained(*self.support(), np.asarray(z, dtype=float))
        return x, transforms.apply_jacobian(self.logpdf(x), log_jacobian)

    def to_unconstrained(self, x: Points) -> Array:
        """Return the unconstrained coordinate of `x`; ±inf at and beyond the support's bounds."""
        return transforms.to_unconstrained(*self.support(), as_extended(x))

    def get_breakpoints(self) -> Array:
        """Return increasing quadrature breakpoints in z, of shape `(k, n)`.

        The density is smooth between them, and about 1e-16 of the mass lies beyond each end. They
        need no quantiles, so are cheap. A discrete distribution returns integer values of x.
        """
        breakpoints: Array = self._cached_breakpoints
        return breakpoints

    @batched_cached_property
    def _cached_breakpoints(self) -> Array:
        return find_breakpoints(self)

    def get_components(self) -> list[tuple[Array, Distribution]]:
        """Return (log weights, component) pairs; each component is continuous or discrete."""
        return [(np.zeros(self.size), self)]

    def get_point_masses(self) -> tuple[Array, Array] | None:
        """Return the values and log probabilities `(k, n)` if they are stored, else None."""
        return None
