"""The likelihood function of a scalar parameter, for use with non-conjugate priors."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from priorly.distributions.base import Distribution
from priorly.family.aggregation import build_empty_statistics
from priorly.family.base import Family
from priorly.family.domains import Domain
from priorly.family.statistics import Statistics
from priorly.family.undeclared import Undeclared
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat

_MIN_MAGNITUDE, _MAX_MAGNITUDE = 1e-300, 1e300


def get_scalar_parameter(family: Family) -> tuple[str, Domain] | None:
    """Return the name and domain of the family's parameter; None unless it is one scalar."""
    (name, domain), *others = family.inferred.items()
    return None if others or domain.shape != "one" else (name, domain)


def get_periods(family: Family) -> dict[str, float]:
    """Return the period of each scalar parameter that is an angle."""
    domains = family.inferred.items()
    return {name: d.period for name, d in domains if d.period and d.shape == "one"}


def take_groups(array: Array, index: Index) -> Array:
    """Select `index` along the last axis. An axis of length 1 broadcasts, so is unchanged."""
    return array if array.shape[-1] == 1 else array[..., index]


def find_interior_point(distribution: Distribution) -> Array:
    """Return, per group, a float in the bulk of the mass and strictly inside the support."""
    if distribution.discrete:
        return distribution.ppf(0.5)
    breakpoints = distribution.get_breakpoints()
    point, _ = distribution.from_unconstrained(breakpoints[len(breakpoints) // 2])
    low, high = distribution.support()
    return np.clip(
        point.value,
        np.nextafter(low, _MAX_MAGNITUDE) + _MIN_MAGNITUDE,
        np.nextafter(high, -_MAX_MAGNITUDE),
    )


@dataclass(frozen=True, eq=False)
class Likelihood:
    """A likelihood whose `log` is relative: `log + log_scale` is the data's log probability.

    With 1e12 trials a log-likelihood is near -1e12, and rounding hides its dependence on the
    parameter. The posterior under a flat prior is the same function, rescaled so that it keeps its
    precision, and is used instead wherever the family has one.
    """

    family: Family
    batches: tuple[Statistics, ...] = ()

    @property
    def size(self) -> int:
        return max(map(len, self.batches), default=1)

    @property
    def is_empty(self) -> bool:
        return not any(data.rows.any() for data in self.batches)

    def take(self, index: Index) -> Likelihood:
        batches = tuple(_take_statistics(data, index) for data in self.batches)
        return Likelihood(self.family, batches)

    def multiply_by(self, other: Likelihood) -> Likelihood:
        return Likelihood(self.family, self.batches + other.batches) if self.batches else other

    def log(self, theta: ExtendedFloat, group_index: Index | None = None) -> Array:
        """Evaluate at `theta`, shape (..., P). `group_index` maps columns to groups (None: all)."""
        group_index = np.arange(self.size) if group_index is None else group_index
        exact = take_groups(self._uses_flat_posterior, group_index)
        if not exact.any():
            return self._evaluate_with_extrapolation(theta, group_index)
        with np.errstate(all="ignore"):
            relative: Array = self._flat_posterior.take(group_index).logpdf(theta)
        if exact.all():
            return relative
        return np.where(exact, relative, self._evaluate_with_extrapolation(theta, group_index))

    @cached_property
    def log_scale(self) -> Array:
        scale = np.zeros(self.size) + sum(self.family.log_base(data) for data in self.batches)
        index = np.flatnonzero(self._uses_flat_posterior)
        if len(index):
            flat = self._flat_posterior.take(index)
            point = find_interior_point(flat)
            scale[index] += self._evaluate_family_likelihood(point, index) - flat.logpdf(point)
        return scale

    def estimate_rounding_error(self) -> Array:
        """Return the rounding error of the posterior under a flat prior, for each group."""
        if self.is_empty or self._flat_posterior is None:
            return np.zeros(1)
        return self.family.lost_to_rounding(self._flat_posterior)

    def support(self) -> tuple[Array, Array]:
        """Return the bounds where it is positive, which data may narrow, as for a uniform."""
        if self._has_closed_form:
            return self._flat_posterior.support()
        (domain,) = self.family.inferred.values()
        return np.array([domain.low]), np.array([domain.high])

    def get_breakpoints(self) -> Array:
        """Return parameter values near the maximum, shape (k, groups); NaN where there is none."""
        index = np.flatnonzero(self._has_proper_flat_posterior)
        if not len(index):
            try:
                peaks = [peak for data in self.batches for peak in self.family.mle(data).values()]
            except Undeclared:
                return np.empty((0, self.size))
            return np.array([np.broadcast_to(peak, self.size) for peak in peaks])
        flat = self._flat_posterior.take(index)
        points = flat.from_unconstrained(flat.get_breakpoints())[0].value
        breakpoints = np.full((len(points), self.size), np.nan)
        breakpoints[:, index] = points
        return breakpoints

    @cached_property
    def _flat_posterior(self) -> Any:
        """The posterior under a flat prior; None if the family has no such prior."""
        if not get_scalar_parameter(self.family):
            return None
        flat = self.family.named_priors().get("uniform")
        return None if flat is None else reduce(self.family.update, self.batches, flat)

    @cached_property
    def _has_proper_flat_posterior(self) -> Array:
        flat = self._flat_posterior
        return np.broadcast_to(flat is not None and flat.proper, self.size)

    @cached_property
    def _has_closed_form(self) -> bool:
        """Whether the flat posterior can stand in for the likelihood. An angle's has one period."""
        flat = self._flat_posterior
        return flat is not None and flat.method != "quadrature" and not get_periods(self.family)

    @cached_property
    def _uses_flat_posterior(self) -> Array:
        return self._has_proper_flat_posterior & self._has_closed_form

    def _evaluate_with_extrapolation(self, theta: ExtendedFloat, group_index: Index) -> Array:
        """Evaluate; past `_MAX_MAGNITUDE`, extrapolate by the power law that sets the moments."""
        log_values = self._evaluate_family_likelihood(theta.value, group_index)
        if not (overflows := theta.value > _MAX_MAGNITUDE).any():
            return log_values
        with np.errstate(all="ignore"):
            reference = np.full(len(group_index), _MAX_MAGNITUDE / np.e)
            power = log_values - self._evaluate_family_likelihood(reference, group_index)
            extrapolated = log_values + power * (theta.log - np.log(_MAX_MAGNITUDE))
        return np.where(overflows & (extrapolated < np.inf), extrapolated, log_values)

    def _evaluate_family_likelihood(self, theta: Array, group_index: Index) -> Array:
        """Sum `family.log_likelihood` over the batches; -inf where it is NaN."""
        (name,) = self.family.inferred
        total = np.zeros(np.broadcast_shapes(theta.shape, group_index.shape))
        finite = np.clip(theta, -_MAX_MAGNITUDE, _MAX_MAGNITUDE)
        with np.errstate(all="ignore"):
            for data in (_take_statistics(batch, group_index) for batch in self.batches):
                term = self.family.log_likelihood(data, **{name: finite})
                total += np.where(data.rows > 0, term, 0)
        return np.where(np.isnan(total), -np.inf, total)


def _take_statistics(data: Statistics, index: Index) -> Statistics:
    return data if len(data) == 1 else data.take(index)


def mask_groups(family: Family, data: Statistics, keep: Array) -> Statistics:
    """Return `data` with empty statistics in the groups where `keep` is False."""
    empty_columns = build_empty_statistics(family.forms[0], 1, data.labels).columns
    columns = {
        name: np.where(
            keep.reshape(-1, *[1] * (column.ndim - 1)), column, empty_columns.get(name, 0)
        )
        for name, column in data.columns.items()
    }
    return Statistics(columns, data.labels)
