"""The range of a group's statistic, and the scale on which it is searched."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorly.distributions.base import Distribution
from priorly.family.base import Experiment, Family
from priorly.inference.design.true_parameters import (
    FixedParameters,
    TrueParameters,
    get_example_values,
)
from priorly.numerics.arrays import Array, Index
from priorly.numerics.special import ignore_float_errors

_MIN_STATISTIC, _MAX_STATISTIC = 1e-250, 1e250
_MIN_SIZES_TO_INTERPOLATE, _SIZE_RATIO = 100, 1.1


class StatisticScale(NamedTuple):
    """Positions on a slice: the statistic, or its log if it is continuous and positive."""

    is_integer: bool
    is_logarithmic: bool

    def to_position(self, statistic: Array) -> Array:
        return np.log(statistic) if self.is_logarithmic else statistic

    def to_statistic(self, position: Array) -> Array:
        return np.exp(position) if self.is_logarithmic else position

    def log_density(self, distribution: Distribution, position: Array) -> Array:
        log_jacobian = position if self.is_logarithmic else 0
        return distribution.logpdf(self.to_statistic(position)) + log_jacobian


class StatisticRange(NamedTuple):
    """Bounds, center and standard deviation of the position on each slice."""

    support_low: Array
    support_high: Array
    """The bounds of the support."""
    low: Array
    high: Array
    """The bounds under the scenarios, with the tails truncated."""
    center: Array
    sd: Array
    """Half the central 68% interval at a fixed parameter: the finest scale of any verdict."""

    def take(self, index: Index) -> StatisticRange:
        return StatisticRange(*(part[index] for part in self))

    def clip_to_support(self, position: Array) -> Array:
        return position.clip(self.support_low, self.support_high)


SINGLE_ROW_AXIS = (
    StatisticScale(True, False),
    StatisticRange(*np.zeros((6, 1)))._replace(sd=np.ones(1)),
)
"""The row axis when there is no second group: one row, at 0."""


@ignore_float_errors
def compute_range(
    experiment: Experiment, true_parameters: Sequence[TrueParameters], size: Array, tail: float
) -> tuple[StatisticScale, StatisticRange]:
    """Return the statistic's range at each `size` under all `true_parameters`, omitting `tail`."""
    if len(size) < _MIN_SIZES_TO_INTERPOLATE:
        scale, parts = _compute_range_quantiles(experiment, true_parameters, size, tail)
    else:
        # Quantiles are slow to compute and smooth in the size, so they are interpolated.
        steps = np.floor(np.log(size) / np.log(_SIZE_RATIO))
        size_grid = np.union1d(size[np.unique(steps, return_index=True)[1]], size.max())
        scale, parts = _compute_range_quantiles(experiment, true_parameters, size_grid, tail)
        parts = [np.interp(size, size_grid, part) for part in parts]
    low, high, center, sd = parts
    support_low, support_high = np.full((2, len(size)), [[-np.inf], [np.inf]])
    if scale.is_integer:
        family = true_parameters[0].get_median().family
        support_low, support_high = _compute_support(family, experiment, size)
        padding = 1 if len(size) >= _MIN_SIZES_TO_INTERPOLATE else 0
        low = np.fmax(np.floor(low) - padding, support_low)
        high = np.fmin(np.ceil(high) + padding, support_high)
        center, sd = center.round(), sd.clip(1)
    return scale, StatisticRange(support_low, support_high, low, high, center, sd)


def compute_enclosing_range(
    experiment: Experiment, parameters: TrueParameters, size: Array, tail: float
) -> tuple[StatisticScale, StatisticRange]:
    """Like `compute_range`, but wider and much faster for random `parameters`."""
    if isinstance(parameters, FixedParameters) or not experiment.independent:
        return compute_range(experiment, [parameters], size, tail)
    scale, at_median = compute_range(experiment, [parameters.get_median()], size, tail)
    _, at_tails = compute_range(experiment, parameters.get_tail_quantiles(tail), size, tail)
    return scale, at_median._replace(low=at_tails.low, high=at_tails.high)


def _compute_range_quantiles(
    experiment: Experiment, true_parameters: Sequence[TrueParameters], size: Array, tail: float
) -> tuple[StatisticScale, list[Array]]:
    medians = (parameters.get_median() for parameters in true_parameters)
    at_median = [median.build_statistic_distribution(experiment, size) for median in medians]
    is_integer, (support_low, _) = at_median[0].discrete, at_median[0].support()
    scale = StatisticScale(is_integer, not is_integer and bool(np.all(support_low == 0)))
    min_statistic = _MIN_STATISTIC if scale.is_logarithmic else -_MAX_STATISTIC

    def compute_positions(distribution: Distribution) -> Array:
        """Return the positions of the `tail`, 16% and 50% quantiles, then upper `tail` and 16%."""
        levels = np.array([[tail], [0.16], [0.5]])
        quantiles = np.concatenate([distribution.ppf(levels), distribution.isf(levels[:2])])
        quantiles = scale.to_position(quantiles.clip(min_statistic, _MAX_STATISTIC))
        # Several values of the parameter go with one size, or one with several sizes.
        return quantiles[..., None] if len(size) == 1 else quantiles[:, None]

    median_positions = [compute_positions(distribution) for distribution in at_median]
    full_positions = [
        positions_at_median
        if isinstance(parameters, FixedParameters)
        else compute_positions(parameters.build_statistic_distribution(experiment, size))
        for parameters, positions_at_median in zip(true_parameters, median_positions, strict=True)
    ]
    low, _, _, high, _ = np.concatenate(full_positions, axis=1)
    _, lower, center, _, upper = np.concatenate(median_positions, axis=1)
    return scale, [low.min(axis=0), high.max(axis=0), center[0], (upper - lower).min(axis=0) / 2]


def _compute_support(family: Family, experiment: Experiment, size: Array) -> tuple[Array, Array]:
    """Return the support of an integer statistic over all parameter values."""
    ((name, domain),) = family.inferred.items()
    values = (domain.low, domain.high) if domain.is_integer else get_example_values(domain)
    bounds = [
        np.broadcast_to(bound, size.shape)
        for value in values
        for bound in family.statistic_given(experiment, size, **{name: np.array([value])}).support()
    ]
    return np.min(bounds, axis=0), np.max(bounds, axis=0)
