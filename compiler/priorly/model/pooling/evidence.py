"""The marginal likelihood of all groups, as a function of their common prior's parameters.

Throughout this package, `location` is that prior's mean on its unconstrained scale, and
`dispersion` is the `spread` argument of `Pooling.member`.
"""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from priorly.distributions.base import Distribution
from priorly.family.base import Family
from priorly.family.pooling import Pooling
from priorly.family.statistics import Statistics
from priorly.numerics.arrays import Array, Index, iter_chunks
from priorly.numerics.extended_float import ExtendedFloat

type HyperparameterFunction = Callable[[Array, Array], Array]
"""A function of locations and dispersions, which broadcast together."""

_MAX_LOCATION_OFFSET = 200.0
"""On a logarithmic scale, the log evidence is linear beyond this distance from the data."""
_MAX_DISPERSION = 1e5
"""On such a scale, the evidence is a power law in the dispersion beyond this value."""
CHUNK_SIZE = 30_000
_PROFILE_SUBSAMPLE_SIZE = 200


class LocationProfile(NamedTuple):
    """The maximum of the evidence over the location, for each dispersion."""

    location: Array
    width: Array
    log_evidence: Array


class PooledEvidence:
    """The log marginal likelihood of all groups. Equal likelihoods are evaluated once."""

    def __init__(self, family: Family, pooling: Pooling, data: Statistics, origin: float = 0.0):
        """`origin` is the reference location if no group is informative."""
        self.family, self.pooling = family, pooling
        unpooled = self.update_prior(pooling.vague, data)
        columns = _get_parameter_matrix(family, unpooled, len(data))
        first, self.unique_index = _find_unique_columns(columns)
        self.data, self.counts = data.take(first), np.bincount(self.unique_index).astype(float)
        unpooled = unpooled.take(first)
        vague_column = _get_parameter_matrix(family, pooling.vague, 1)
        is_updated = (columns[:, first] != vague_column).any(axis=0)
        self.is_informative = unpooled.proper & is_updated
        self.estimates, self.errors = self.approximate_moments(unpooled)
        self.origin, self._subsamples = origin, dict[int, PooledEvidence]()
        if self.is_informative.any():
            self.origin = float(self._estimate_location(np.zeros(1))[0][0])

    def approximate_moments(self, distribution: Distribution) -> tuple[Array, Array]:
        """Return the mean and sd on the unconstrained scale, by the delta method."""
        scale, mean = self.pooling.scale, distribution.mean()
        low, high = distribution.support()
        inside = ExtendedFloat(np.clip(mean, np.nextafter(low, high), np.nextafter(high, low)))
        jacobian = np.exp(scale.log_jacobian(inside))
        return scale.to_unconstrained(inside), distribution.sd() / jacobian

    @property
    def max_dispersion(self) -> float:
        """A dispersion far larger than any that the data support."""
        if not self.pooling.scale.has_units:
            return _MAX_DISPERSION
        extent = np.abs(self.estimates - self.origin) + self.errors
        return _MAX_DISPERSION * float(extent[self.is_informative].max(initial=0))

    def width_to_dispersion(self, width: float, location: float) -> float:
        """Return the dispersion of a prior with unconstrained sd `width`, to first order."""
        small = np.array([1e-6 * width])
        _, sd = self.approximate_moments(self.build_prior(np.array([location]), small))
        return float(width * small[0] / sd[0])

    def clip_to_representable(self, location: Array) -> Array:
        """Clip `location` so that the prior's parameters neither overflow nor underflow."""
        if self.pooling.scale.has_units:
            return location
        return np.clip(
            location, self.origin - _MAX_LOCATION_OFFSET, self.origin + _MAX_LOCATION_OFFSET
        )

    def build_prior(self, location: Array, dispersion: Array) -> Distribution:
        location, dispersion = np.broadcast_arrays(self.clip_to_representable(location), dispersion)
        return self.pooling.member(self.pooling.scale.from_unconstrained(location), dispersion)

    def update_prior(self, prior: Distribution, data: Statistics) -> Distribution:
        posterior = self.family.update(prior, data)
        assert isinstance(posterior, Distribution)
        return posterior

    def evaluate_per_group(self, location: Array, dispersion: Array, data: Statistics) -> Array:
        """Return the log evidence of `data`, shape (points, groups), up to a constant per group."""
        log_evidence = np.zeros((len(location), len(data)))
        for rows in split_into_chunks(len(location), len(data)):
            prior = self.build_prior(location[rows, None], dispersion[rows, None])
            for columns in split_into_chunks(len(data), 1):
                part = data.take(np.arange(len(data))[columns]) if len(data) > CHUNK_SIZE else data
                logs = self.family.log_evidence(prior, part)
                log_evidence[rows, columns] = np.where(part.rows > 0, logs, 0)
        return log_evidence

    def __call__(self, location: Array, dispersion: Array) -> Array:
        """Return the total log evidence, extrapolated linearly at extreme locations."""
        location, dispersion = np.broadcast_arrays(location, dispersion)
        shape, location, dispersion = location.shape, location.ravel(), dispersion.ravel()
        total, clipped = np.empty(len(location)), self.clip_to_representable(location)
        for rows in split_into_chunks(len(location), len(self.data)):
            logs = self.evaluate_per_group(clipped[rows], dispersion[rows], self.data)
            total[rows] = logs @ self.counts
        if len(outside := np.flatnonzero(np.abs(location - clipped) > 0)):
            midpoint = (clipped[outside] + self.origin) / 2
            rise = total[outside] - self(midpoint, dispersion[outside])
            derivative = rise / (clipped[outside] - midpoint)
            total[outside] += derivative * (location - clipped)[outside]
        return np.where(np.isnan(total), -np.inf, total).reshape(shape)

    def get_subsample(self, max_groups: int) -> PooledEvidence:
        """Return a cached, reweighted subsample at `max_groups` quantiles of the estimates."""
        if len(self.data) <= max_groups:
            return self
        if max_groups not in self._subsamples:
            self._subsamples[max_groups] = self._build_subsample(max_groups)
        return self._subsamples[max_groups]

    def _build_subsample(self, max_groups: int) -> PooledEvidence:
        order = np.argsort(self.estimates)
        cumulative = np.cumsum(self.counts[order])
        levels = (np.arange(max_groups) + 0.5) / max_groups
        chosen = order[np.searchsorted(cumulative, levels * cumulative[-1])]
        subsample = copy.copy(self)
        subsample.data = self.data.take(chosen)
        subsample.counts = np.full(max_groups, cumulative[-1] / max_groups)
        subsample.estimates, subsample.errors = self.estimates[chosen], self.errors[chosen]
        subsample.is_informative, subsample._subsamples = self.is_informative[chosen], {}
        return subsample if subsample.is_informative.any() else self

    def _estimate_location(self, dispersion: Array) -> tuple[Array, Array]:
        """Return the inverse-variance weighted location and its standard error."""
        errors = np.hypot(self.errors[self.is_informative], dispersion[:, None])
        min_error = errors.min(axis=1)
        weights = self.counts[self.is_informative] * (min_error[:, None] / errors) ** 2
        total = weights.sum(axis=1)
        return weights @ self.estimates[self.is_informative] / total, min_error / np.sqrt(total)

    def profile_location(self, dispersion: Array, tolerance: float = 0.5) -> LocationProfile:
        """Maximise over the location by Newton's method, to `tolerance` standard errors."""
        subsample = self
        if len(self.data) > 3 * _PROFILE_SUBSAMPLE_SIZE:
            subsample = self.get_subsample(_PROFILE_SUBSAMPLE_SIZE)
        if subsample is self:
            location, width = self._estimate_location(dispersion)
        else:
            location, width, _ = subsample.profile_location(dispersion)
        max_step = np.inf if self.pooling.scale.has_units else 2.0
        log_evidence, active = np.empty(len(dispersion)), np.arange(len(dispersion))
        for _ in range(40):
            delta = np.minimum(width[active], max_step) / 20
            left, value, right = self(
                location[active] + delta * [[-1], [0], [1]], dispersion[active]
            )
            gradient, curvature = (right - left) / 2, 2 * value - left - right
            is_concave = curvature > 1e-13 * (1 + np.abs(value))
            width[active] = np.minimum(
                np.where(is_concave, delta / np.sqrt(curvature), width[active]), max_step
            )
            step = np.where(
                is_concave, gradient / curvature * delta, np.sign(gradient) * width[active]
            )
            step = np.clip(np.nan_to_num(step), -max_step, max_step)
            location[active] += step
            log_evidence[active] = value + gradient * step / delta / 2
            active = active[np.abs(step) > width[active] * tolerance]
            if not len(active):
                break
        return LocationProfile(location, width, log_evidence)


def split_into_chunks(row_count: int, column_count: int) -> list[slice]:
    """Return row slices of a matrix that are small enough for the CPU cache."""
    step = max(CHUNK_SIZE // max(column_count, 1), 1)
    return list(iter_chunks(row_count, step))


def _get_parameter_matrix(family: Family, distribution: Distribution, group_count: int) -> Array:
    serialized = family.prior.serialize_distribution(distribution) or {}
    return np.array(
        [np.broadcast_to(serialized[name], group_count) for name in family.prior.parameters]
    )


def _find_unique_columns(columns: Array) -> tuple[Index, Index]:
    """Return one index per distinct column, and the inverse mapping, like `np.unique`."""
    order = np.lexsort(columns)
    ordered = columns[:, order]
    is_first = np.concatenate([[True], (ordered[:, 1:] != ordered[:, :-1]).any(axis=0)])
    inverse = np.empty(len(order), np.intp)
    inverse[order] = np.cumsum(is_first) - 1
    return order[is_first], inverse
