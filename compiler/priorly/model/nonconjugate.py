"""Non-conjugate priors on a scalar parameter, with posteriors normalised by quadrature."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.family.base import Family
from priorly.family.statistics import Statistics
from priorly.model.likelihood import Likelihood, get_periods
from priorly.model.scalar import ScalarDistribution, TruncationBounds
from priorly.model.serialization import take_serialized
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat


@dataclass(frozen=True, eq=False)
class NonconjugateDistribution(ScalarDistribution):
    family: Family
    prior: Distribution
    """Before truncation to `bounds`."""
    serialized: dict[str, Any] | None
    likelihood: Likelihood
    bounds: TruncationBounds = field(default_factory=TruncationBounds.create_unbounded)

    kind: ClassVar[str] = "nonconjugate"

    @property
    def size(self) -> int:
        return max(self.prior.size, self.likelihood.size, *map(len, self.bounds.to_spec().values()))

    @cached_property
    def distribution(self) -> Distribution:
        if self.likelihood.is_empty:
            return self.bounds.truncate_distribution(self.prior)
        support = self._support
        low, high = (np.broadcast_to(bound, self.size) for bound in (support.lower, support.upper))
        peaks = self.likelihood.get_breakpoints()
        for period in get_periods(self.family).values():
            peaks = low + (peaks - low) % period
        breakpoints = [peaks, self._get_prior_breakpoints()]
        stacked = np.concatenate(
            [np.broadcast_to(points, (len(points), self.size)) for points in breakpoints]
        )
        return distributions.TabulatedDistribution(self._log_kernel, low, high, stacked)

    def take(self, index: Index) -> NonconjugateDistribution:
        if self.size == 1:
            return self
        taken = NonconjugateDistribution(
            self.family,
            self.prior.take(index),
            take_serialized(self.serialized, index),
            self.likelihood.take(index),
            self.bounds.take(index),
        )
        if "distribution" in vars(self) and not self.likelihood.is_empty:
            vars(taken)["distribution"] = self.distribution.take(index)  # Costly to compute.
        return taken

    def update(self, data: Statistics) -> NonconjugateDistribution:
        return replace(
            self, likelihood=self.likelihood.multiply_by(Likelihood(self.family, (data,)))
        )

    def estimate_rounding_error(self) -> Array:
        return np.broadcast_to(self.likelihood.estimate_rounding_error(), self.size)

    def to_spec(self) -> dict[str, Any] | None:
        if self.serialized is None or not self.likelihood.is_empty:
            return None
        return self.serialized | self.bounds.to_spec()

    def describe_required_data(self) -> str | None:
        return "more data" if (self._support.lower < self._support.upper).all() else None

    @cached_property
    def _support(self) -> TruncationBounds:
        return (
            self.bounds
            & TruncationBounds(*self.prior.support())
            & TruncationBounds(*self.likelihood.support())
        )

    def _log_kernel(self, theta: ExtendedFloat, group_index: Index) -> Array:
        prior = self.prior.take(group_index)
        with np.errstate(all="ignore"):
            log_prior = prior.logpdf(theta) if self._has_proper_prior else prior.log_kernel(theta)
            return np.asarray(log_prior + self.likelihood.log(theta, group_index))

    @cached_property
    def _has_proper_prior(self) -> bool:
        return bool(self.prior.proper.all())

    def _get_prior_breakpoints(self) -> Array:
        if not self._has_proper_prior:
            return np.empty((0, 1))
        return self.prior.from_unconstrained(self.prior.get_breakpoints())[0].value
