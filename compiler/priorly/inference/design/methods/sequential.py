"""Exact verdict probabilities of a group sequential design, by recursion over its looks.

The statistic is sufficient, so the probability of not having stopped earlier, given its current
value, does not depend on the true parameter. It is propagated once for all scenarios.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from priorly.family.base import Experiment
from priorly.inference.design.boundary import DecisionBoundary, Scenarios
from priorly.inference.design.boundary.intervals import DecisionIntervals
from priorly.inference.design.methods.grids import GaussLegendreGrid, IntegerGrid, StatisticGrid
from priorly.inference.design.methods.single_look import CONTINUOUS_ERROR
from priorly.inference.design.study import ExactLimitError, OperatingCharacteristics, Study
from priorly.inference.design.true_parameters import (
    FixedParameters,
    ScenarioParameters,
    get_example_values,
)
from priorly.inference.queries.estimate import CLOSED_FORM_RTOL
from priorly.numerics.arrays import Array
from priorly.numerics.special import ignore_float_errors

_MAX_CELLS = 12_000_000
_CELL_CHUNK_SIZE = 1_000_000
_INITIAL_PANEL_WIDTH = 7.0
"""In standard deviations of the narrowest density that the grid must resolve."""

type BackwardKernel = Callable[[Array, Array], Array]
"""The density of the earlier statistic, given the later one."""


def evaluate_sequential(boundaries: Sequence[DecisionBoundary]) -> list[OperatingCharacteristics]:
    """Return each scenario's result. For a continuous statistic, halve panels to convergence."""
    first = boundaries[0]
    truncation_error = 4 * len(boundaries) * first.tail
    probabilities = _propagate_looks(boundaries, _INITIAL_PANEL_WIDTH)
    if first.scale.is_integer:
        error = truncation_error + CLOSED_FORM_RTOL
        return [OperatingCharacteristics(table, "sum", error) for table in probabilities]
    width, change = _INITIAL_PANEL_WIDTH, np.inf
    while change > max(CONTINUOUS_ERROR, 1e3 * first.tail):
        width /= 2
        try:
            refined = _propagate_looks(boundaries, width)
        except ExactLimitError:
            if change > 1e-4:
                raise
            break
        pairs = zip(refined, probabilities, strict=True)
        change = max(np.abs(new - old).max() for new, old in pairs)
        probabilities = refined
    results = []
    for table in probabilities:
        mass_error = np.abs(1 - table.sum(axis=(0, 1))).max()
        error = truncation_error + (2 * change + mass_error) + CONTINUOUS_ERROR
        results.append(OperatingCharacteristics(table, "quadrature", float(error)))
    return results


def _propagate_looks(boundaries: Sequence[DecisionBoundary], width: float) -> list[Array]:
    state = SequentialState(boundaries[0].study, boundaries[0].scenarios)
    for index in range(len(boundaries)):
        look = build_look_grid(boundaries, index, width)
        state = state.apply_look(look, is_final=index == len(boundaries) - 1)
    return [state.get_probabilities(scenario) for scenario in range(len(state.scenarios))]


def build_look_grid(
    boundaries: Sequence[DecisionBoundary], look: int, width: float = _INITIAL_PANEL_WIDTH
) -> LookGrid:
    """Discretize `boundaries[look]` finely enough for the increments before and after it."""
    boundary = boundaries[look]
    sizes = np.array([other.sizes for other in boundaries])[:, boundary.study.active_groups]
    steps = np.diff(sizes, axis=0, prepend=0)[look : look + 2]
    width *= np.sqrt(steps.min() / sizes[look : look + 2].max())
    axes: list[StatisticGrid] = []
    for scale, extent in (boundary.slice_axis, boundary.row_axis):
        if scale.is_integer:
            axes.append(IntegerGrid(scale, extent))
        else:
            breakpoints = boundary.breakpoints if axes else _find_kinks(boundaries[: look + 1])
            axes.append(GaussLegendreGrid(scale, extent, width * extent.sd.item(), breakpoints))
    return LookGrid(boundary.sizes, axes[0], axes[1], boundary.get_intervals(axes[1].nodes))


def _find_kinks(boundaries: Sequence[DecisionBoundary]) -> Array:
    """Return the cutoffs so far, which are kinks in the density of an increasing statistic."""
    if boundaries[0].other_group is not None or not boundaries[0].scale.is_logarithmic:
        return np.zeros(0)
    return np.concatenate([b.get_intervals(np.zeros(1)).edges[:, 0] for b in boundaries])


class LookGrid(NamedTuple):
    sizes: Array
    slice_grid: StatisticGrid
    row_grid: StatisticGrid
    intervals: DecisionIntervals
    """On the slices at the nodes of `row_grid`."""

    @property
    def axes(self) -> tuple[StatisticGrid, StatisticGrid]:
        return self.slice_grid, self.row_grid

    def compute_weights(self, interval_mask: Array) -> Array:
        """Return weights `(rows, nodes)` for a sum or integral over the selected intervals."""
        # An edge is added for the interval below it, and subtracted for the one above.
        signs = -np.diff(interval_mask.astype(float), axis=0, append=0)
        total = np.zeros((len(self.row_grid.nodes), len(self.slice_grid.nodes)))
        for edge, sign in zip(self.intervals.edges[1:], signs, strict=True):
            if sign.any():
                row_weights = sign * self.row_grid.weights
                total += row_weights[:, None] * self.slice_grid.compute_partial_weights(edge)
        return total


@dataclass(frozen=True)
class SequentialState:
    study: Study
    scenarios: Scenarios
    stop_probabilities: tuple[list[Array], ...] = ()
    """For each look so far and each scenario, stopping probabilities `(verdicts, values)`."""
    last_look: tuple[LookGrid, Array] | None = None
    """The latest look, and its node weights times the probability of continuing."""

    @staticmethod
    def supports_study(study: Study) -> bool:
        experiment = study.experiment
        is_additive = experiment is not None and (experiment.additive or experiment.averaged)
        return is_additive and len(study.pairs) == 1

    @ignore_float_errors
    def apply_look(self, look: LookGrid, is_final: bool = False) -> SequentialState:
        """Return the state after `look`. If `is_final`, every verdict stops the study."""
        if len(look.slice_grid.nodes) * len(look.row_grid.nodes) > _MAX_CELLS:
            raise ExactLimitError
        study, continuation = self.study, self._propagate_continuation(look)
        verdicts = study.select_verdict(look.intervals.holds)
        densities = [self._compute_densities(look, scenario) for scenario in self.scenarios]
        stopped = [np.zeros((len(study.verdicts), density.shape[1])) for density, _ in densities]
        for verdict in np.flatnonzero(study.stop_mask | is_final):
            weights = continuation * look.compute_weights(verdicts == verdict)
            for table, (slice_density, row_density) in zip(stopped, densities, strict=True):
                table[verdict] = row_density[:, 0] @ weights @ slice_density
        last_look = None
        if not is_final:
            last_look = look, continuation * look.compute_weights(~study.stop_mask[verdicts])
        stop_probabilities = *self.stop_probabilities, stopped
        return replace(self, stop_probabilities=stop_probabilities, last_look=last_look)

    def get_probabilities(self, scenario: int) -> Array:
        """Return the stopping probabilities `(looks, verdicts, values)`."""
        return np.array([look[scenario] for look in self.stop_probabilities]).clip(0, 1)

    def _compute_densities(self, look: LookGrid, scenario: ScenarioParameters) -> list[Array]:
        """Return the statistic's density at the nodes of each axis, `(nodes, values)`."""
        densities = [np.ones((1, 1))] * 2
        experiment = self.study.experiment
        assert experiment is not None
        for index, group in enumerate(self.study.active_groups):
            axis, size = look.axes[index], look.sizes[[group]]
            distribution = scenario[group].build_statistic_distribution(experiment, size)
            densities[index] = np.exp(axis.scale.log_density(distribution, axis.nodes[:, None]))
        return densities

    def _propagate_continuation(self, look: LookGrid) -> Array:
        """Return the probability of not having stopped earlier, at each node of `look`."""
        if self.last_look is None:
            return np.ones((1, 1))
        previous, continuation = self.last_look
        for index, group in enumerate(self.study.active_groups):
            earlier, later = previous.axes[index], look.axes[index]
            old_size, new_size = previous.sizes[[group]], look.sizes[[group]]
            kernel = self._build_kernel(group, old_size, new_size, earlier, later)
            chunks, cells = [], len(earlier.nodes) * len(later.nodes)
            for later_nodes in np.array_split(later.nodes, cells // _CELL_CHUNK_SIZE + 1):
                self.study.on_progress()
                if isinstance(earlier, GaussLegendreGrid) and earlier.scale.is_logarithmic:
                    matrix = earlier.evaluate_truncated(partial(kernel, later_nodes), later_nodes)
                else:
                    matrix = kernel(later_nodes, earlier.nodes[:, None])
                chunks.append(continuation @ matrix)
            continuation = np.hstack(chunks).T
        return continuation if len(self.study.active_groups) == 2 else continuation.T

    def _build_kernel(
        self,
        group: int,
        old_size: Array,
        new_size: Array,
        earlier: StatisticGrid,
        later: StatisticGrid,
    ) -> BackwardKernel:
        family, experiment, scale = self.study.family, self.study.experiment, earlier.scale
        assert experiment is not None
        if old_size == new_size:
            return lambda later_nodes, position: (later_nodes == position).astype(float)
        medians = [scenario[group].get_median() for scenario in self.scenarios]
        parameters, step = _find_interior_parameters(medians), new_size - old_size
        sizes = old_size, new_size, step
        before, after, increment = (
            parameters.build_statistic_distribution(experiment, n) for n in sizes
        )
        min_increment = later.nodes[0] - earlier.nodes[-1]
        if scale.is_integer and experiment.independent:
            max_increment = later.nodes[-1] - earlier.nodes[0]
            table = increment.logpdf(np.arange(min_increment, max_increment + 1))

        def evaluate_kernel(later_nodes: Array, position: Array) -> Array:
            total, previous = scale.to_statistic(later_nodes), scale.to_statistic(position)
            old_marginal, new_marginal = before, after
            if not experiment.independent:
                # No single parameter value allows every total, so each total gets its own.
                feasible = _find_feasible_parameters(parameters, experiment, total, new_size)
                old_marginal = feasible.build_statistic_distribution(experiment, old_size)
                new_marginal = feasible.build_statistic_distribution(experiment, new_size)
                observed = family.statistics_of(experiment, previous, old_size)
                further = family.further_statistic(experiment, step, observed, **feasible.values)
                log_density = further.logpdf(total - previous)
            elif experiment.averaged:
                log_density = increment.logpdf((new_size * total - old_size * previous) / step)
                log_density += np.log(new_size / step)
            elif scale.is_integer:
                log_density = table[(total - previous - min_increment).astype(int)]
            else:
                log_density = increment.logpdf(total - previous)
            log_density += scale.log_density(old_marginal, position) - new_marginal.logpdf(total)
            return np.exp(np.nan_to_num(log_density, nan=-np.inf, posinf=-np.inf))

        return evaluate_kernel


def _find_feasible_parameters(
    parameters: FixedParameters, experiment: Experiment, statistic: Array, size: Array
) -> FixedParameters:
    """Return for each `statistic` a parameter value that allows it, by matching the mean."""
    family = parameters.family
    ((name, domain),) = family.inferred.items()
    values = np.linspace(domain.low, domain.high, 2 * int(size.item()) + 1)
    values = values.round() if domain.is_integer else values
    candidates = FixedParameters(family, {name: values})
    means = candidates.build_statistic_distribution(experiment, size).mean()
    nearest = np.abs(means[:, None] - statistic).argmin(axis=0)
    return FixedParameters(family, {name: values[nearest]})


def _find_interior_parameters(candidates: Sequence[FixedParameters]) -> FixedParameters:
    """Return an interior parameter value, under which every statistic is possible."""
    family = candidates[0].family
    ((name, domain),) = family.inferred.items()
    values = np.concatenate([candidate.values[name] for candidate in candidates])
    values = np.sort(values[(values > domain.low) & (values < domain.high)])
    value = values[[len(values) // 2]] if len(values) else get_example_values(domain)[:1]
    return FixedParameters(family, {name: value})
