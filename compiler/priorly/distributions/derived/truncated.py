"""A distribution truncated to an interval."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.base import Distribution, Region, batched_cached_property
from priorly.distributions.derived.finite import Finite
from priorly.distributions.derived.mixture import Mixture
from priorly.distributions.derived.tabulated import TabulatedDistribution
from priorly.distributions.derived.tail_kernel import build_stable_kernel
from priorly.distributions.derived.transformed import Affine
from priorly.distributions.points import Points, plain
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.quadrature import log_sum_exp
from priorly.numerics.special import ignore_float_errors


@dataclass(frozen=True, eq=False)
class Truncated(Distribution):
    """Both bounds are included, and may be infinite. The base may be improper."""

    base: Distribution
    lower: Array
    upper: Array

    def __post_init__(self) -> None:
        vars(self).update(
            lower=np.array(self.lower, float, ndmin=1),
            upper=np.array(self.upper, float, ndmin=1),
            discrete=self.base.discrete,
            method="sum" if self.base.discrete else "quadrature",
            is_unimodal=self.base.is_unimodal,
        )

    @batched_cached_property
    @ignore_float_errors
    def log_mass(self) -> Array:
        """The log probability of [`lower`, `upper`] under `base`; NaN if `base` is improper."""
        components = self.base.get_components()
        masses = [weight + _log_mass(part, self.lower, self.upper) for weight, part in components]
        total = log_sum_exp(np.stack(np.broadcast_arrays(*masses)))
        return np.where(self.base.proper, total, np.nan)

    @batched_cached_property
    @ignore_float_errors
    def _renormalized_base(self) -> Distribution:
        """The renormalized distribution to which the methods delegate."""
        base, components = self.base, self.base.get_components()
        if isinstance(base, Finite):
            inside = base.mask_interval(self.lower, self.upper)
            return Finite(base.values, np.where(inside, base.log_weights, -np.inf))
        if len(components) > 1 or components[0][1] is not base:
            parts = [(w, Truncated(part, self.lower, self.upper)) for w, part in components]
            weights = np.stack(np.broadcast_arrays(*(w + part.log_mass for w, part in parts)))
            return Mixture(weights, [part._renormalized_base for _, part in parts])
        low, high = self._clip_support()
        if base.discrete:
            return _TruncatedDiscrete(base, np.ceil(low), np.floor(high), self.log_mass)
        hints = np.full((1, self.size), np.nan)
        if len(proper := np.flatnonzero(np.broadcast_to(base.proper, self.size))):
            proper_base = base.take(proper)
            breakpoints = proper_base.from_unconstrained(proper_base.get_breakpoints())[0].value
            hints = np.full((len(breakpoints), self.size), np.nan)
            hints[:, proper] = breakpoints
        kernel, origin = build_stable_kernel(base, low, high, hints)
        tabulated = TabulatedDistribution(kernel, low - origin, high - origin, hints - origin)
        tabulated.is_unimodal = base.is_unimodal
        return Affine(tabulated, shift=origin) if origin.any() else tabulated

    @property
    def proper(self) -> Array:
        if np.all(self.base.proper):
            return np.asarray(self.log_mass > -np.inf)
        return self._renormalized_base.proper

    def support(self) -> tuple[Array, Array]:
        if self.discrete or len(self.base.get_components()) > 1:
            return self._renormalized_base.support()
        return self._clip_support()

    def _clip_support(self) -> tuple[Array, Array]:
        low, high = (np.broadcast_to(bound, self.size) for bound in self.base.support())
        return np.maximum(low, self.lower), np.minimum(high, self.upper)

    def logpdf(self, x: Points) -> Array:
        return self._renormalized_base.logpdf(x)

    def log_kernel(self, x: Points) -> Array:
        outside = (plain(x) < self.lower) | (plain(x) > self.upper)
        return np.where(outside, -np.inf, self.base.log_kernel(x))

    def logcdf(self, x: Points) -> Array:
        return self._renormalized_base.logcdf(x)

    def logsf(self, x: Points) -> Array:
        return self._renormalized_base.logsf(x)

    def log_interval_mass(self, low: Points, high: Points) -> Array:
        return self._renormalized_base.log_interval_mass(low, high)

    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        return self._renormalized_base.quantile(q, upper)

    def mean(self) -> Array:
        return self._renormalized_base.mean()

    def sd(self) -> Array:
        return self._renormalized_base.sd()

    def mode(self) -> Array:
        return np.clip(self._renormalized_base.mode(), *self.support())

    def hdi(self, level: float) -> Region:
        bounds, mass = self._renormalized_base.hdi(level)
        return Region(np.clip(bounds, *(bound[:, None, None] for bound in self.support())), mass)

    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        return self._renormalized_base.from_unconstrained(z)

    def to_unconstrained(self, x: Points) -> Array:
        return self._renormalized_base.to_unconstrained(x)

    def get_breakpoints(self) -> Array:
        return self._renormalized_base.get_breakpoints()

    def get_components(self) -> list[tuple[Array, Distribution]]:
        if isinstance(self.base, Finite) or self.base.get_components()[0][1] is not self.base:
            return self._renormalized_base.get_components()
        return super().get_components()


def _log_mass(component: Distribution, lower: Array, upper: Array) -> Array:
    if isinstance(component, Finite):
        inside = component.mask_interval(lower, upper)
        return log_sum_exp(np.where(inside, component.log_weights, -np.inf))
    return component.log_interval_mass(np.ceil(lower) - 1 if component.discrete else lower, upper)


@dataclass(frozen=True, eq=False)
class _TruncatedDiscrete(Distribution):
    """An integer distribution `base` truncated to [`low`, `high`], which has `log_mass`."""

    base: Distribution
    low: Array
    high: Array
    log_mass: Array

    discrete = True
    method = "sum"

    @property
    def proper(self) -> Array:
        return np.asarray(self.log_mass > -np.inf)

    def support(self) -> tuple[Array, Array]:
        return self.low, self.high

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        outside = (plain(x) < self.low) | (plain(x) > self.high)
        return np.where(outside, -np.inf, self.base.logpdf(x) - self.log_mass)

    def get_breakpoints(self) -> Array:
        breakpoints = np.clip(self.base.get_breakpoints(), self.low, self.high)
        # Where most of the base's mass is outside, the rest decays from the nearer bound.
        in_tail = self.log_mass < np.log(1e-2)
        if not in_tail.any():
            return breakpoints
        tail_breakpoints = np.where(in_tail, super().get_breakpoints(), breakpoints[0])
        return np.sort(np.concatenate([breakpoints, tail_breakpoints]), axis=0)
