"""The normal distribution, and the base class of its monotone transforms."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtri

from priorly.distributions.base import Region
from priorly.distributions.named import ClosedFormTailMixin, Parameter, compute_integer_moment
from priorly.distributions.points import Points, plain
from priorly.distributions.transforms import NORMAL_BREAKPOINTS
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import LOG_2PI, ignore_float_errors


class TransformedNormal(ClosedFormTailMixin):
    """An increasing function of a standard normal variable, which is its coordinate z."""

    @abstractmethod
    def _compute_x(self, z: Array) -> ExtendedFloat: ...

    def _standard_logpdf(self, z: Array) -> Array:
        return self._mask_improper(-(z * z + LOG_2PI) / 2)

    def _log_tail(self, x: Points, upper: bool) -> Array:
        z = self.to_unconstrained(x)
        return self._mask_improper(log_ndtr(-z if upper else z))

    @ignore_float_errors
    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        return self._compute_x(self._mask_improper(-ndtri(q) if upper else ndtri(q)))

    @ignore_float_errors
    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        return self._compute_x(z), self._standard_logpdf(z)

    def get_breakpoints(self) -> Array:
        return self._mask_improper(self._as_column(NORMAL_BREAKPOINTS))


@dataclass(frozen=True, eq=False)
class Normal(TransformedNormal):
    """The normal distribution. An infinite `scale` gives the improper flat density."""

    location: Parameter
    scale: Parameter

    is_unimodal = True

    @property
    def proper(self) -> Array:
        return (self.scale < np.inf) & np.isfinite(self.location)

    def support(self) -> tuple[Array, Array]:
        return self._broadcast_batch(-np.inf), self._broadcast_batch(np.inf)

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        return self._standard_logpdf(self.to_unconstrained(x)) - np.log(self.scale)

    def log_kernel(self, x: Points) -> Array:
        return np.where(self.proper, self.logpdf(x), 0.0)

    def mean(self) -> Array:
        return self._mask_improper(self.location)

    def sd(self) -> Array:
        return self._mask_improper(self.scale)

    def moment(self, power: float) -> Array | None:
        moment = compute_integer_moment(self.location, self.scale, power, lambda k: k - 1.0)
        return None if moment is None else self._mask_improper(moment)

    def mode(self) -> Array:
        return self.mean()

    def hdi(self, level: float) -> Region:
        return self._build_region(self.ppf((1 - level) / 2), self.isf((1 - level) / 2), level)

    def _compute_x(self, z: Array) -> ExtendedFloat:
        return ExtendedFloat(self.location + self.scale * z)

    @ignore_float_errors
    def to_unconstrained(self, x: Points) -> Array:
        return (plain(x) - self.location) / self.scale
