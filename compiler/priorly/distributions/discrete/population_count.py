"""The number of marked items in a finite population, after a sample of it is observed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.base import Region
from priorly.distributions.discrete.beta_binomial import BetaBinomial
from priorly.distributions.named import Named, Parameter
from priorly.distributions.points import Points, plain
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat


@dataclass(frozen=True, eq=False)
class PopulationCount(Named):
    """The `found` marked items plus a beta-binomial count among the `unseen` items."""

    population: Parameter
    unseen: Parameter
    found: Parameter
    alpha: Parameter
    beta: Parameter

    discrete = True
    method = "sum"

    @property
    def _unseen_count(self) -> BetaBinomial:
        return BetaBinomial(
            trials=self._broadcast_batch(self.unseen), alpha=self.alpha, beta=self.beta
        )

    @property
    def proper(self) -> Array:
        return self._broadcast_batch((self.alpha > 0) & (self.beta > 0) & (self.unseen >= 0))

    def support(self) -> tuple[Array, Array]:
        return self._broadcast_batch(self.found), self._broadcast_batch(self.found + self.unseen)

    def logpdf(self, x: Points) -> Array:
        return self._unseen_count.logpdf(plain(x) - self.found)

    def logcdf(self, x: Points) -> Array:
        return self._unseen_count.logcdf(plain(x) - self.found)

    def logsf(self, x: Points) -> Array:
        return self._unseen_count.logsf(plain(x) - self.found)

    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        return ExtendedFloat(self.found + self._unseen_count.quantile(q, upper).value)

    def mean(self) -> Array:
        return self.found + self._unseen_count.mean()

    def sd(self) -> Array:
        return self._unseen_count.sd()

    def mode(self) -> Array:
        return self.found + self._unseen_count.mode()

    def hdi(self, level: float) -> Region:
        bounds, mass = self._unseen_count.hdi(level)
        return Region(self.found[..., np.newaxis, np.newaxis] + bounds, mass)

    def get_breakpoints(self) -> Array:
        return self.found + self._unseen_count.get_breakpoints()
