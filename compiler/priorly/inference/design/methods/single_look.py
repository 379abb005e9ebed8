"""Exact verdict probabilities of a design with a single look, at one size or at many.

Each value of the control's statistic is a row. Given a row the arms are independent, so the verdict
probabilities follow from each arm's interval masses; they are then summed or integrated over rows.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.derived.composite import METHODS
from priorly.expressions.nodes import Node
from priorly.inference.design.boundary import MAX_ROWS, DecisionBoundary
from priorly.inference.design.boundary.crossings import find_crossings
from priorly.inference.design.boundary.intervals import (
    DecisionIntervals,
    compute_verdict_probabilities,
)
from priorly.inference.design.boundary.ranges import (
    StatisticRange,
    StatisticScale,
    compute_enclosing_range,
)
from priorly.inference.design.boundary.slices import Slices
from priorly.inference.design.study import ExactLimitError, OperatingCharacteristics, Study
from priorly.inference.design.true_parameters import ScenarioParameters
from priorly.inference.queries.estimate import CLOSED_FORM_RTOL
from priorly.numerics.arrays import Array, Index
from priorly.numerics.columns import expand_run_lengths
from priorly.numerics.quadrature import integrate_log

CONTINUOUS_ERROR = 5e-9
"""Bound on the combined error of the thresholds and the quadrature over rows."""
_BREAKPOINT_LEVELS = np.array([1e-9, 1e-4, 0.05, 0.5])
_SDS_PER_PANEL, _MAX_PANELS = 8, 150
_ROWS_PER_SD = 2


class Rows(NamedTuple):
    """A quadrature rule over the control's statistic; the rows of each size are contiguous."""

    positions: Array
    weights: Array
    size_index: Index

    @classmethod
    def from_bounds(
        cls, scale: StatisticScale, distribution: Distribution, low: Array, high: Array, step: Array
    ) -> Rows:
        """Return the trapezoid rule at each size: an exact sum if `step` is 1 count."""
        counts = (high - low) // step + 1
        if counts.sum() > MAX_ROWS:
            raise ExactLimitError
        size_index, rank = expand_run_lengths(counts.astype(int))
        positions = low[size_index] + rank * step[size_index]
        if len(counts) == 1:
            log_density = scale.log_density(distribution, positions[:, None])[:, 0]
        else:
            log_density = scale.log_density(distribution.take(size_index), positions)
        return cls(positions, np.exp(log_density) * step[size_index], size_index)

    @classmethod
    def without_control(cls, size_count: int) -> Rows:
        return cls(np.zeros(size_count), np.ones(size_count), np.arange(size_count))

    @property
    def starts(self) -> Index:
        return np.flatnonzero(np.diff(self.size_index, prepend=-1))

    def sum_by_size(self, values: Array) -> Array:
        """Reduce the last axis of `values` from rows to sizes, by the row weights."""
        return np.add.reduceat(values * self.weights, self.starts, axis=-1)


@dataclass(frozen=True)
class SingleLook:
    """The verdict probabilities on each of `rows`, given each arm's intervals there."""

    study: Study
    distributions: Mapping[int, Distribution]
    """Each group's statistic. The batch runs over sizes, or at one size over parameter values."""
    rows: Rows
    arms: Sequence[DecisionIntervals]
    """One for each of `study.pairs`."""
    ranges: Mapping[int, StatisticRange] = field(default_factory=dict)
    """Each group's range at each size; empty if the batch runs over parameter values."""

    @classmethod
    def from_sizes(
        cls, study: Study, scenario: ScenarioParameters, sizes: Array, tail: float
    ) -> SingleLook:
        """Solve the boundary at all `sizes`, of shape `(sizes, groups)`, in one batch."""
        assert study.experiment is not None
        distributions, ranges = _build_distributions(study, scenario, sizes), {}
        for group in study.active_groups:
            scale, ranges[group] = compute_enclosing_range(
                study.experiment, scenario[group], sizes[:, group], tail
            )
        rows, row_sd, fixed = Rows.without_control(len(sizes)), np.ones(len(sizes)), {}
        for control in study.pairs[0][1:]:
            low, high, row_sd = ranges[control].low, ranges[control].high, ranges[control].sd
            step = np.ones(len(sizes)) if scale.is_integer else row_sd / _ROWS_PER_SD
            rows = Rows.from_bounds(scale, distributions[control], low, high, step)
            fixed = {control: scale.to_statistic(rows.positions)}

        def solve_arm(pair: tuple[int, ...]) -> DecisionIntervals:
            index, resolution = rows.size_index, 1 if fixed else 2
            extent, by_row = ranges[pair[0]].take(index), {g: sizes[index, g] for g in pair}
            slices = Slices(study, pair[0], scale, extent, by_row, fixed, row_sd[index], resolution)
            crossings = {c: find_crossings(slices, c) for c in study.get_comparisons(pair)}
            return DecisionIntervals.from_crossings(crossings, scale)

        return cls(study, distributions, rows, [solve_arm(pair) for pair in study.pairs], ranges)

    @property
    def scale(self) -> StatisticScale:
        return self.arms[0].scale

    @cached_property
    def masses(self) -> list[Array]:
        """Each arm's interval probabilities, of shape `(intervals, rows, values)`."""
        arms = zip(self.study.pairs, self.arms, strict=True)
        return [self._compute_masses(pair, arm) for pair, arm in arms]

    def _compute_masses(self, pair: tuple[int, ...], arm: DecisionIntervals) -> Array:
        distribution, by_row = self.distributions[pair[0]], self.rows.size_index
        if not self.ranges:
            return arm.compute_masses(distribution)
        extent = self.ranges[pair[0]]
        counts = extent.high - extent.low + 1
        if not self.scale.is_integer or len(pair) == 1 or counts.sum() > 10 * len(by_row):
            return arm.compute_masses(distribution.take(by_row), shared=False)
        # The rows of a size share one cumulative sum, which is faster than a CDF for each.
        size_index, rank = expand_run_lengths(counts.astype(int))
        log_mass = distribution.take(size_index).logpdf(extent.low[size_index] + rank)
        cumulative = np.r_[0, np.exp(log_mass).cumsum()]
        below = (arm.cutoffs + 1 - extent.low[by_row]).clip(0, counts[by_row]).astype(int)
        return np.diff(cumulative[np.flatnonzero(rank == 0)[by_row] + below], axis=0)[..., None]

    @cached_property
    def conditional(self) -> Array:
        """The probabilities given each row, of shape `(verdicts, values, rows)`."""
        return compute_verdict_probabilities(self.study, self.arms, self.masses).swapaxes(1, 2)

    def sum_verdicts(self) -> Array:
        """Return probabilities of shape `(verdicts, values)` or `(verdicts, sizes)`."""
        return self.rows.sum_by_size(self.conditional).reshape(len(self.study.verdicts), -1)

    def sum_comparison(self, comparison: Node) -> Array:
        """Return the probability that `comparison` holds at each size."""
        index = next(i for i, arm in enumerate(self.arms) if comparison in arm.holds)
        masses = self.masses[index][..., 0] * self.arms[index].holds[comparison]
        return self.rows.sum_by_size(masses.sum(axis=0))

    def estimate_trapezoid_error(self, verdict: int) -> Array:
        """Estimate the error due to the row spacing at each size, from sixth differences."""
        padded = np.pad(self.conditional[verdict, 0], 3, "edge")
        return self.rows.sum_by_size(np.abs(np.diff(padded, 6)) / 2**6)


def _build_distributions(
    study: Study, scenario: ScenarioParameters, sizes: Array
) -> dict[int, Distribution]:
    assert study.experiment is not None
    return {
        group: scenario[group].build_statistic_distribution(study.experiment, sizes[:, group])
        for group in study.active_groups
    }


def evaluate_single_look(
    arms: Sequence[DecisionBoundary], scenario: ScenarioParameters
) -> OperatingCharacteristics:
    """Evaluate one size to the full accuracy, on boundaries that several scenarios can share."""
    study, tail, scale = arms[0].study, arms[0].tail, arms[0].scale
    distributions = _build_distributions(study, scenario, arms[0].sizes[None])

    def build_look(rows: Rows) -> SingleLook:
        intervals = [arm.get_intervals(rows.positions) for arm in arms]
        return SingleLook(study, distributions, rows, intervals)

    def compute_conditional(positions: Array) -> Array:
        size_index = np.zeros(len(positions), int)
        return build_look(Rows(positions, np.ones(len(positions)), size_index)).conditional

    methods = [distribution.method for distribution in distributions.values()]
    method = max("sum" if scale.is_integer else "quadrature", *methods, key=METHODS.index)
    error = 2 * max(2, len(distributions)) * tail
    error += CLOSED_FORM_RTOL if method == "sum" else CONTINUOUS_ERROR
    if arms[0].other_group is None:
        probabilities = build_look(Rows.without_control(1)).sum_verdicts()
    elif (control := distributions[arms[0].other_group]).discrete:
        low, high = np.ravel([control.ppf(tail), control.isf(tail)])[:, None]
        rows = Rows.from_bounds(scale, control, low, high, np.ones(1))
        probabilities = build_look(rows).sum_verdicts()
    else:
        probabilities, quadrature_error = _integrate_over_rows(compute_conditional, control, arms)
        error += quadrature_error
    return OperatingCharacteristics(probabilities[None], method, error)


def _integrate_over_rows(
    conditional_fn: Callable[[Array], Array],
    distribution: Distribution,
    arms: Sequence[DecisionBoundary],
) -> tuple[Array, float]:
    """Integrate adaptively, with panel edges at the kinks and jumps of the boundaries."""
    (scale, extent), tail = arms[0].row_axis, arms[0].tail
    tails = np.r_[tail, _BREAKPOINT_LEVELS[tail < _BREAKPOINT_LEVELS]][:, None]
    quantiles = np.r_[distribution.ppf(tails), distribution.isf(tails)].ravel()
    quantiles = scale.to_position(quantiles).clip(extent.low, extent.high)
    low, high = quantiles.min(), quantiles.max()
    breakpoints = [quantiles, *(arm.breakpoints for arm in arms)]
    panel_count = min(int((high - low) / (_SDS_PER_PANEL * extent.sd[0])), _MAX_PANELS)
    if panel_count > len(quantiles):
        breakpoints.append(np.linspace(low, high, panel_count + 1))
    edges = np.unique(np.concatenate(breakpoints).clip(low, high))
    # The floor stops the quadrature from refining negligible probabilities.
    floor = tail * 1e3

    def log_integrand(rows: Array, _: Index) -> Array:
        conditional = conditional_fn(rows.ravel()).reshape(-1, *rows.shape)
        return np.log(conditional + floor) + scale.log_density(distribution, rows)

    logs, errors = integrate_log(log_integrand, edges[:, None], max(tail * 1e3, 2e-9))
    probabilities = np.exp(logs).reshape(len(arms[0].study.verdicts), -1) - floor
    error = float(np.max(errors * np.exp(logs)))
    return np.where(probabilities < floor * 1e-6, 0, probabilities), error
