"""The decision boundary: the verdict for every statistic of one or two groups at one look."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from priorly.expressions.nodes import Node
from priorly.inference.design.boundary.crossings import find_crossings
from priorly.inference.design.boundary.intervals import DecisionIntervals
from priorly.inference.design.boundary.monotonicity import infer_monotonicity
from priorly.inference.design.boundary.ranges import (
    SINGLE_ROW_AXIS,
    StatisticRange,
    StatisticScale,
    compute_range,
)
from priorly.inference.design.boundary.slices import Slices, concatenate_crossings
from priorly.inference.design.boundary.thresholds import extrapolate_crossings
from priorly.inference.design.study import Study
from priorly.inference.design.true_parameters import ScenarioParameters
from priorly.numerics.arrays import Array
from priorly.numerics.special import ignore_float_errors

TAIL_MASS = 1e-14
"""The probability truncated from each tail of a statistic's distribution."""
COARSE_TAIL_MASS = 1e-6
"""Sufficient for a chart, or to show that a size is far from the target."""
MAX_ROWS = 300_000
_MAX_EXHAUSTIVE_LENGTH = 100
"""An integer statistic with a range no longer than this is scanned over its full support."""
_BREAKPOINT_GRID_SIZE, _BREAKPOINT_SUBDIVISIONS = 65, 8

type Scenarios = Sequence[ScenarioParameters]


class DecisionBoundary:
    """Slices run along the statistic of `group`, one for each row: a statistic of `other_group`."""

    def __init__(
        self, study: Study, pair: Sequence[int], sizes: Array, scenarios: Scenarios, tail: float
    ):
        self.study, self.sizes, self.scenarios, self.tail = study, sizes, scenarios, tail
        self.pair, self.group = pair, pair[0]
        self.other_group = pair[1] if len(pair) > 1 else None
        self.slice_axis = self._compute_range(self.group)
        self.scale, self.extent = self.slice_axis
        low, high = self.extent.support_low, self.extent.support_high
        if self.is_precise and self.scale.is_integer and high - low <= _MAX_EXHAUSTIVE_LENGTH:
            self.extent = self.extent._replace(low=low, high=high)
        self._rows = np.zeros(0)
        self._crossing_cache = {c: np.zeros((2, 0)) for c in study.get_comparisons(pair)}

    def _compute_range(self, group: int) -> tuple[StatisticScale, StatisticRange]:
        true_parameters = list(dict.fromkeys(scenario[group] for scenario in self.scenarios))
        assert self.study.experiment is not None
        return compute_range(self.study.experiment, true_parameters, self.sizes[[group]], self.tail)

    @cached_property
    def row_axis(self) -> tuple[StatisticScale, StatisticRange]:
        """The scale and range of the rows. With one group there is a single row, at 0."""
        if self.other_group is None:
            return SINGLE_ROW_AXIS
        return self._compute_range(self.other_group)

    @cached_property
    def is_monotone(self) -> bool:
        directions = (infer_monotonicity(self.study, self.group, c) for c in self._crossing_cache)
        return None not in directions

    @property
    def is_precise(self) -> bool:
        return self.tail < COARSE_TAIL_MASS

    def get_intervals(self, rows: Array) -> DecisionIntervals:
        """Return the intervals on the slices at `rows`, values of the other group's statistic."""
        return DecisionIntervals.from_crossings(self._get_crossings(rows), self.scale)

    def _build_slices(self, rows: Array) -> Slices:
        (scale, row_range), zero_index = self.row_axis, np.zeros(len(rows), int)
        sizes = {group: np.full(len(rows), self.sizes[group]) for group in self.pair}
        fixed = {group: scale.to_statistic(rows) for group in self.pair[1:]}
        extent, row_sd = self.extent.take(zero_index), row_range.sd[zero_index]
        resolution = 2 if self.is_precise else 1
        return Slices(self.study, self.group, self.scale, extent, sizes, fixed, row_sd, resolution)

    def _get_crossings(self, rows: Array) -> dict[Node, Array]:
        """Return each comparison's crossings at `rows`, solving those that are not cached."""
        if len(new_rows := np.setdiff1d(rows, self._rows)):
            self._solve_rows(new_rows)
        index = np.searchsorted(self._rows, rows)
        return {c: crossings[:, index] for c, crossings in self._crossing_cache.items()}

    def _solve_rows(self, rows: Array) -> None:
        slices, updated = self._build_slices(rows), {}
        is_interior = (self._rows < rows[0]).any() and self._rows[-1] > rows[-1]
        order = np.argsort(np.r_[self._rows, rows])
        for comparison, cached in self._crossing_cache.items():
            guess = None
            if is_interior and self.is_monotone:
                guess = np.array([extrapolate_crossings(rows, self._rows, k) for k in cached])
            crossings = find_crossings(slices, comparison, guess)
            updated[comparison] = concatenate_crossings(cached, crossings)[:, order]
        self._rows, self._crossing_cache = np.r_[self._rows, rows][order], updated

    @cached_property
    def breakpoints(self) -> Array:
        """The rows of a continuous statistic at which the boundary has a jump or a kink."""
        _, extent = self.row_axis
        grid_size = _BREAKPOINT_GRID_SIZE if self.is_precise else _BREAKPOINT_GRID_SIZE // 4
        grid = np.linspace(extent.low, extent.high, grid_size)
        min_width = extent.sd[0] * max(1e-9, 1e3 * self.tail)
        while True:
            ordering = self._compare_crossings(grid.ravel()).reshape(-1, *grid.shape)
            cell, column = np.nonzero((ordering[:, 1:] != ordering[:, :-1]).any(axis=0))
            low, high = grid[cell, column], grid[cell + 1, column]
            converged = high - low <= np.maximum(min_width, 1e-14 * np.abs(low))
            if converged.all() or len(low) > _BREAKPOINT_GRID_SIZE:
                midpoints: Array = (low + high) / 2
                return midpoints
            grid = np.linspace(low, high, _BREAKPOINT_SUBDIVISIONS + 1)

    @ignore_float_errors
    def _compare_crossings(self, rows: Array) -> Array:
        """Return the absent crossings and their pairwise order, which change at breakpoints."""
        crossings = np.concatenate(list(self._get_crossings(rows).values()))
        is_above = [crossings - crossing > 1e-7 * self.extent.sd for crossing in crossings]
        return np.concatenate([crossings == np.inf, *is_above])
