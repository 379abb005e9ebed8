"""Priors and posteriors of angles, which are parameters whose `Domain` has a `period`.

Comparisons and summaries are computed on the real line, so each distribution is wrapped to the
window of one period about its circular mean. A conjugate distribution does that itself.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from priorly import distributions
from priorly.distributions.algorithms.expectation import log_expectation
from priorly.distributions.base import Distribution
from priorly.distributions.joint import Joint, Key
from priorly.family.base import Experiment, Family
from priorly.family.statistics import Statistics
from priorly.model.base import MixtureComponent, ParameterDistribution
from priorly.model.likelihood import get_periods, take_groups
from priorly.model.mixture import MixtureDistribution
from priorly.model.nonconjugate import NonconjugateDistribution
from priorly.model.scalar import ScalarDistribution, TruncationBounds
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.quadrature import log_sum_exp
from priorly.spec.model import PriorSpec

MAX_PERIODS = 50
"""The limit on the number of periods between a prior's quantiles at `_NEGLIGIBLE_TAIL`."""
_NEGLIGIBLE_TAIL = 1e-16
_CENTER_ERROR = 1e-9
"""Of a window's center, in periods. A mean resultant shorter than this has no direction."""


def wrap_prior(prior: ParameterDistribution, spec: PriorSpec) -> CircularDistribution:
    """Wrap `prior` around the circle, or raise at the part of `spec` that cannot be wrapped."""
    for component in prior.get_components():
        wrap_prior(component.distribution, spec.components[component.name])
    if isinstance(prior, NonconjugateDistribution):
        _check_wrappable(prior.distribution, prior.family, spec)
    return CircularDistribution(prior)


def _check_wrappable(prior: Distribution, family: Family, spec: PriorSpec) -> None:
    ((name, period),) = get_periods(family).items()
    if not prior.proper.all():
        cause, mean, sd = "is improper", 0.0, period
    else:
        low, high = _find_mass_range(prior)
        support = np.array(np.broadcast_arrays(*prior.support()))
        if (high - low).max() > MAX_PERIODS * period:
            cause = f"has tails that span over {MAX_PERIODS} turns"
        elif (prior.logpdf(support) == np.inf).any():
            cause = "has an infinite density"
        else:
            return
        below, mean, above = prior.ppf(np.array([[0.16], [0.5], [0.84]]))[:, 0]
        sd = min((above - below) / 2, period)
    raise spec.location.build_error(
        f"`{name}` is an angle, and a prior that {cause} cannot be wrapped around the circle",
        f"Use a `{family.prior.name}` prior, or "
        f"`{{family: normal, mean: {round(mean, 3) + 0:g}, sd: {sd:.3g}}}`.",
    )


def restrict_to_arc(
    prior: Distribution, period: float, bounds: TruncationBounds
) -> distributions.TabulatedDistribution:
    """Restrict a circular `prior` to the arc between finite `bounds`, of at most one `period`."""
    low, high, _ = np.broadcast_arrays(bounds.lower, bounds.upper, np.empty(prior.size))
    excess = np.maximum(high - low - period, 0) / 2
    return _tabulate_wrapped(prior, period, low + excess, high - excess)


@dataclass(frozen=True, eq=False)
class CircularDistribution(ParameterDistribution):
    """`base`, with each angle wrapped to one period."""

    base: ParameterDistribution
    shared_centers: Mapping[str, Array] | None = None
    """For a mixture component, the mixture's circular mean of each angle."""

    def __post_init__(self) -> None:
        vars(self).update(family=self.base.family, kind=self.base.kind)

    @property
    def size(self) -> int:
        return self.base.size

    @property
    def proper(self) -> Array:
        return self._folded.proper

    def take(self, index: Index) -> CircularDistribution:
        centers = self.shared_centers or vars(self).get("_centers")
        return CircularDistribution(self.base.take(index), centers and _take_all(centers, index))

    def update(self, data: Statistics) -> CircularDistribution:
        return CircularDistribution(self._folded.update(data))

    def log_evidence(self, data: Statistics) -> Array:
        return self._folded.log_evidence(data)

    def marginal(self, key: Key) -> Distribution:
        if key not in self._marginals:
            marginal = self._folded.marginal(key)
            if period := self.family.inferred[key[0]].period:
                marginal = wrap_distribution(marginal, period, self._centers[key[0]])
            self._marginals[key] = marginal
        return self._marginals[key]

    def predictive(self, size: float) -> Distribution | Joint:
        base, values = self._folded, self.family.forms[0].fields.get("values")
        if not (values and values.period and values.shape == "one"):
            return base.predictive(size)
        center = next(iter(self._centers.values()))
        if isinstance(base, ScalarDistribution):
            return _tabulate_predictive(base, size, values.period, center)
        if isinstance(base, MixtureDistribution):
            return base.mix_distributions(
                [c.distribution.predictive(size) for c in self._components]
            )
        predictive: Any = base.predictive(size)
        return wrap_distribution(predictive, values.period, center)

    def statistic_predictive(self, experiment: Experiment, size: Array) -> Distribution:
        return self._folded.statistic_predictive(experiment, size)

    def to_spec(self) -> dict[str, Any] | None:
        return self.base.to_spec()

    def describe_required_data(self) -> str | None:
        return self.base.describe_required_data()

    def estimate_rounding_error(self) -> Array:
        return self.base.estimate_rounding_error()

    def get_joint(self) -> Joint | None:
        joint = self.base.get_joint()
        return joint and _WrappedJoint(joint, self)

    def get_components(self) -> list[MixtureComponent]:
        return self._components

    @cached_property
    def _components(self) -> list[MixtureComponent]:
        return [
            replace(part, distribution=CircularDistribution(part.distribution, self._centers))
            for part in self._folded.get_components()
        ]

    @cached_property
    def _marginals(self) -> dict[Key, Distribution]:
        return {}

    @cached_property
    def _folded(self) -> ParameterDistribution:
        return _fold_prior(self.base)

    @cached_property
    def _centers(self) -> Mapping[str, Array]:
        return self.shared_centers or {
            name: _compute_circular_mean(self._folded.marginal((name,)), period)
            for name, period in get_periods(self.family).items()
        }


@dataclass(frozen=True, eq=False)
class _WrappedJoint(Joint):
    """`joint`, with the windows of `parent`."""

    joint: Joint
    parent: CircularDistribution

    @property
    def size(self) -> int:
        return max(self.joint.size, *map(len, self.parent._centers.values()))

    @property
    def keys(self) -> tuple[Key, ...]:
        return self.joint.keys

    @property
    def dimension(self) -> int:
        return self.joint.dimension

    def take(self, index: Index) -> _WrappedJoint:
        return _WrappedJoint(self.joint.take(index), self.parent.take(index))

    def marginal(self, key: Key) -> Distribution:
        return self.parent.marginal(key)

    def conditional(self, key: Key, given: Key, value: Array) -> Distribution | None:
        conditional = self.joint.conditional(key, given, self._unwrap(given, value))
        if conditional is None or not (period := self.parent.family.inferred[key[0]].period):
            return conditional
        return wrap_distribution(conditional, period, self.parent._centers[key[0]])

    def from_unit(self, unit: Array) -> dict[Key, Array]:
        values = self.joint.from_unit(unit)
        for name, period in get_periods(self.parent.family).items():
            values[name,] = wrap_angle(values[name,], period, self.parent._centers[name])
        return values

    def logpdf(self, values: Mapping[Key, Array]) -> Array:
        return self.joint.logpdf({key: self._unwrap(key, x) for key, x in values.items()})

    def _unwrap(self, key: Key, value: Array) -> Array:
        """Move `value`, if it is an angle, into the period that `joint` covers."""
        if not (period := self.parent.family.inferred[key[0]].period):
            return value
        return wrap_angle(value, period, sum(self.joint.marginal(key).support()) / 2, 0)


def wrap_angle(angle: Array, period: float, center: Array, slack: float = _CENTER_ERROR) -> Array:
    """Move `angle` by the fewest periods to within (0.5 + `slack`) periods of `center`."""
    turns = (center - angle) / period
    return angle + period * np.round(turns - np.sign(turns) * slack)


def wrap_distribution(distribution: Distribution, period: float, center: Array) -> Distribution:
    """Return the distribution of `wrap_angle(X, period, center)`; `center` has shape (groups,)."""
    log_weights, parts = zip(*distribution.get_components(), strict=True)
    if isinstance(distribution, distributions.Finite):
        values = wrap_angle(distribution.columns, period, center)
        return distributions.Finite(values, distribution.log_weights).merge_duplicates()
    if parts[0] is not distribution:
        wrapped = tuple(wrap_distribution(part, period, center) for part in parts)
        return distributions.Mixture(np.array(np.broadcast_arrays(*log_weights)), wrapped)
    low, high = distribution.support()
    midpoint = (low + high) / 2
    shift = wrap_angle(midpoint, period, center) - midpoint
    reach = np.abs(midpoint + shift - center) + (high - low) / 2
    if (fits := reach <= period * (0.5 + _CENTER_ERROR)).all():
        return distributions.Affine(distribution, 1.0, shift) if shift.any() else distribution
    return _tabulate_wrapped(
        distribution,
        period,
        np.where(fits, low + shift, center - period / 2),
        np.where(fits, high + shift, center + period / 2),
    )


def _tabulate_wrapped(
    distribution: Distribution, period: float, low: Array, high: Array
) -> distributions.TabulatedDistribution:
    """Tabulate the sum of the densities at x + k * `period`, for x from `low` to `high`."""
    start, end = (np.broadcast_to(x, low.shape) for x in _find_mass_range(distribution))
    support_low, support_high = distribution.support()
    # The data may favor angles that lie only in the prior's far tails.
    start, end = np.maximum(start - period, support_low), np.minimum(end + period, support_high)
    period_count = int(np.ceil((end - start).max() / period - _CENTER_ERROR))

    def log_kernel(x: ExtendedFloat, group_index: Index) -> Array:
        subset, first = distribution.take(group_index), start[group_index]
        lowest = np.maximum(x.value - period * np.floor((x.value - first) / period), first)
        if period_count == 1:
            # Rounding must not open a gap between the ends of a support of exactly one period.
            last = end[group_index]
            lowest = np.where(np.isclose(lowest, last, rtol=0, atol=1e-14), last, lowest)
        terms = [subset.logpdf(lowest + k * period) for k in range(max(period_count, 1))]
        return log_sum_exp(np.array(terms))

    breakpoints = distribution.from_unconstrained(distribution.get_breakpoints())[0].value
    hints = np.vstack([np.broadcast_to(breakpoints, (len(breakpoints), len(low))), start, end])
    hints = wrap_angle(hints, period, (low + high) / 2)
    hints = np.where((low < hints) & (hints < high), hints, np.nan)
    return distributions.TabulatedDistribution(log_kernel, low, high, hints)


def _tabulate_predictive(
    posterior: ScalarDistribution, size: float, period: float, center: Array
) -> Distribution:
    """Average the periodic density of a draw over `posterior`, on the period about `center`."""
    family, mixing = posterior.family, posterior.distribution

    def build_outcome(theta: Array) -> Any:
        return family.outcome(size, **dict.fromkeys(family.inferred, theta))

    build_outcome(center)  # An unsupported `size` raises here rather than inside the integral.

    def log_kernel(x: ExtendedFloat, group_index: Index) -> Array:
        points, groups = (array.ravel() for array in np.broadcast_arrays(x.value, group_index))

        def log_f(theta: ExtendedFloat, point_index: Index) -> Array:
            outcome = build_outcome(theta.value)
            midpoint = sum(outcome.support()) / 2
            return outcome.logpdf(wrap_angle(points[point_index], period, midpoint, 0))

        return log_expectation(mixing, log_f, groups, bounded=True).reshape(x.value.shape)

    quantiles = mixing.ppf(np.linspace(0.001, 0.999, 9)[:, None])
    hints = wrap_angle(quantiles, period, center)
    low, high = center - period / 2, center + period / 2
    return distributions.TabulatedDistribution(log_kernel, low, high, hints, is_expensive=True)


def _fold_prior(prior: ParameterDistribution) -> ParameterDistribution:
    """Wrap each non-conjugate prior that spans over a period, so that a posterior has one copy."""
    if isinstance(prior, MixtureDistribution):
        return replace(prior, parts=tuple(map(_fold_prior, prior.parts)))
    if not isinstance(prior, NonconjugateDistribution) or not prior.likelihood.is_empty:
        return prior
    (period,), distribution = get_periods(prior.family).values(), prior.distribution
    low, high = distribution.support()
    if (high - low <= period * (1 + _CENTER_ERROR)).all():
        return prior
    median = np.broadcast_to(distribution.ppf(0.5), prior.size)
    folded = _tabulate_wrapped(distribution, period, median - period / 2, median + period / 2)
    return replace(prior, prior=folded, bounds=TruncationBounds.create_unbounded())


def _find_mass_range(distribution: Distribution) -> tuple[Array, Array]:
    """Return the support, with an infinite bound replaced by a far quantile."""
    low, high = distribution.support()
    if np.isfinite(low).all() and np.isfinite(high).all():
        return low, high
    return distribution.ppf(_NEGLIGIBLE_TAIL), distribution.isf(_NEGLIGIBLE_TAIL)


def _compute_circular_mean(distribution: Distribution, period: float) -> Array:
    """Return the direction of the mean resultant nearest to the mean; the mean if it has none."""
    radians_per_unit, groups = 2 * np.pi / period, np.arange(distribution.size)
    mean = np.broadcast_to(distribution.mean(), distribution.size)

    def average(function: np.ufunc) -> Array:
        def log_f(x: ExtendedFloat, group_index: Index) -> Array:
            # The 2 keeps the integrand positive.
            return np.log(2 + function(radians_per_unit * (x.value - mean[group_index])))

        return np.exp(log_expectation(distribution, log_f, groups, bounded=True)) - 2

    resultant = average(np.cos) + 1j * average(np.sin)
    offset = np.where(abs(resultant) > _CENTER_ERROR, np.angle(resultant), 0)
    return mean + offset / radians_per_unit


def _take_all(arrays: Mapping[str, Array], index: Index) -> dict[str, Array]:
    return {name: take_groups(array, index) for name, array in arrays.items()}
