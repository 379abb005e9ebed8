"""Truncation of any prior to its `lower` and `upper` bounds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.derived.composite import normalize_log_weights
from priorly.family.base import Family
from priorly.family.statistics import Statistics
from priorly.model.base import ParameterDistribution
from priorly.model.conjugate import ConjugateDistribution
from priorly.model.discrete import DiscreteDistribution
from priorly.model.likelihood import Likelihood, find_interior_point, get_periods
from priorly.model.mixture import MixtureDistribution
from priorly.model.nonconjugate import NonconjugateDistribution
from priorly.model.prior_validation import VALUE_RTOL
from priorly.model.scalar import ScalarDistribution, TruncationBounds
from priorly.numerics.arrays import Array, Index
from priorly.numerics.quadrature import log_sum_exp
from priorly.spec.model import PriorSpec
lazy from priorly.model import circular


@dataclass(frozen=True, eq=False)
class TruncatedConjugate(ScalarDistribution):
    """A conjugate distribution within fixed `bounds`. Data update `base`."""

    family: Family
    base: ConjugateDistribution
    bounds: TruncationBounds

    kind: ClassVar[str] = "truncated"

    @cached_property
    def distribution(self) -> Distribution:
        return self.bounds.truncate_distribution(self.base.distribution)

    def estimate_rounding_error(self) -> Array:
        return self.base.estimate_rounding_error()

    def take(self, index: Index) -> TruncatedConjugate:
        return TruncatedConjugate(self.family, self.base.take(index), self.bounds.take(index))

    def update(self, data: Statistics) -> TruncatedConjugate:
        return TruncatedConjugate(self.family, self.base.update(data), self.bounds)

    def to_spec(self) -> dict[str, Any] | None:
        serialized = self.base.to_spec()
        return serialized and serialized | self.bounds.to_spec()

    def describe_required_data(self) -> str | None:
        overlap = self.bounds & TruncationBounds(*self.base.distribution.support())
        possible = (overlap.lower < overlap.upper).all() and not self.base.proper.all()
        return self.base.describe_required_data() if possible else None


def truncate_prior(
    prior: ParameterDistribution, bounds: TruncationBounds, specs: Sequence[PriorSpec]
) -> ParameterDistribution:
    """Condition `prior` on `bounds`. `specs` give the source locations for errors."""
    return _truncate_with_mass(prior, bounds, specs, "the prior")[0]


def _truncate_with_mass(
    prior: ParameterDistribution,
    bounds: TruncationBounds,
    specs: Sequence[PriorSpec],
    description: str,
    needs_mass: bool = False,
) -> tuple[ParameterDistribution, Array]:
    """Return the truncated prior and, if `needs_mass`, the log probability within `bounds`."""

    def require_mass(has_mass: Array) -> None:
        for i in np.flatnonzero(~has_mass).tolist():
            key = "upper" if specs[i].lower is None else "lower"
            fix = "Move `lower` and `upper` so that they take in some of it."
            cause = f"the bounds leave nothing of {description}"
            raise specs[i].location[key].build_error(cause, fix)

    if isinstance(prior, MixtureDistribution):
        parts = [
            _truncate_with_mass(
                c.distribution, bounds, specs, f"the component `{c.name}`", needs_mass=True
            )
            for c in prior.get_components()
        ]
        log_masses = np.array(np.broadcast_arrays(*(log_mass for _, log_mass in parts)))
        log_weights, components = prior.log_weights + log_masses, tuple(part for part, _ in parts)
        mixture = replace(prior, log_weights=normalize_log_weights(log_weights), parts=components)
        return mixture, log_sum_exp(log_weights)
    if isinstance(prior, DiscreteDistribution):
        values = prior.values[:, None]
        tolerance = VALUE_RTOL * np.abs(values)
        inside = (values + tolerance >= bounds.lower) & (values - tolerance <= bounds.upper)
        log_weights = np.where(inside, prior.log_weights, -np.inf)
        require_mass(log_sum_exp(log_weights) > -np.inf)
        used = inside.any(axis=1)
        kept = normalize_log_weights(log_weights[used])
        return DiscreteDistribution(prior.family, prior.values[used], kept), log_sum_exp(
            log_weights
        )

    assert isinstance(prior, ConjugateDistribution | TruncatedConjugate | NonconjugateDistribution)
    periods = list(get_periods(prior.family).values())
    is_arc = np.isfinite(bounds.lower).all() and np.isfinite(bounds.upper).all()
    if periods and is_arc and isinstance(prior, ConjugateDistribution):
        require_mass(bounds.lower < bounds.upper)
        arc = circular.restrict_to_arc(prior.distribution, periods[0], bounds)
        return _drop_conjugacy(prior, arc, bounds), arc.log_normaliser
    overlap = bounds & TruncationBounds(*prior.distribution.support())
    if prior.distribution.discrete:
        require_mass(np.ceil(overlap.lower) <= overlap.upper)
    else:
        require_mass(overlap.lower < overlap.upper)
    truncated: TruncatedConjugate | NonconjugateDistribution
    if not isinstance(prior, ConjugateDistribution):
        truncated = replace(prior, bounds=prior.bounds & bounds)
    elif prior.is_circular(*prior.family.keys):
        # The conjugate posterior would move the branch cut, perhaps to within the bounds.
        truncated = _drop_conjugacy(prior, prior.distribution, bounds)
    else:
        truncated = TruncatedConjugate(prior.family, prior, bounds)
    if not needs_mass:
        return truncated, np.zeros(1)
    point = find_interior_point(truncated.distribution)
    return truncated, prior.distribution.logpdf(point) - truncated.distribution.logpdf(point)


def _drop_conjugacy(
    prior: ConjugateDistribution, density: Distribution, bounds: TruncationBounds
) -> NonconjugateDistribution:
    """Return a prior that is written as `prior`, but is updated from `density` by quadrature."""
    likelihood = Likelihood(prior.family)
    return NonconjugateDistribution(prior.family, density, prior.to_spec(), likelihood, bounds)
