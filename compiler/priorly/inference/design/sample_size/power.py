"""Verdict probabilities under one scenario, as a function of the sample size."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from priorly.inference.design.boundary import COARSE_TAIL_MASS, TAIL_MASS
from priorly.inference.design.boundary.ranges import SINGLE_ROW_AXIS
from priorly.inference.design.methods import DesignEvaluator
from priorly.inference.design.methods.grids import IntegerGrid
from priorly.inference.design.methods.sequential import LookGrid, SequentialState, build_look_grid
from priorly.inference.design.methods.single_look import SingleLook
from priorly.inference.design.plan import DesignPlan
from priorly.inference.design.sample_size.oscillation import compute_oscillations
from priorly.inference.design.study import ExactLimitError, PowerTarget, Study, split_comparisons
from priorly.numerics.arrays import Array, iter_chunks

_VECTORIZED_CHUNK_SIZE, _CHUNK_SIZE = 2000, 60
_BATCH_TAIL_MASS = 1e-7
_TRAPEZOID_ERROR = 5e-3
"""The error that a kink in the boundary may add to the trapezoid rule over rows."""


class PowerValues(NamedTuple):
    """The last axis runs over sizes. All but `verdicts` concern the target's verdict."""

    verdicts: Array
    comparisons: Array
    """The probability at the final look of each comparison that the verdict depends on."""
    oscillations: Array
    """A `PowerOscillation` for each size if the statistic is an integer, else None."""


class PowerFunction:
    def __init__(
        self,
        plan: DesignPlan,
        scenario: str,
        looks: Callable[[float], Array],
        target: PowerTarget | None = None,
    ):
        """`looks` maps a size to its looks. Results are accurate enough to decide `target`."""
        self.plan, self.scenario, self.looks, self.target = plan, scenario, looks, target
        self.true_parameters = plan.scenarios[scenario]
        one_look = len(plan.looks) == int(plan.spec.size is not None)
        one_statistic = len(plan.referenced_groups) == 1 and plan.experiment is not None
        self.is_vectorized = one_look and one_statistic
        """Whether many sizes cost hardly more than one."""
        rules = plan.study.conditions[: target.verdict + 1] if target else []
        comparisons = (comparison for rule in rules for comparison in split_comparisons(rule))
        self._comparisons = list(dict.fromkeys(comparisons))
        self._state_cache: dict[int, SequentialState] = {}

    def evaluate_sizes(self, sizes: Array, progress: Callable[[float], None]) -> PowerValues:
        verdicts = np.full((len(self.plan.study.verdicts), len(sizes)), np.nan)
        comparisons = np.full((len(self._comparisons), len(sizes)), np.nan)
        result = PowerValues(verdicts, comparisons, np.full(len(sizes), None))
        study, _ = self.plan.build_study(self.scenario, self.looks(sizes[-1]))
        looks = [self.plan.get_remaining_looks(self.scenario, self.looks(n))[0] for n in sizes]
        groups = self.plan.referenced_groups
        batchable = [i for i in range(len(sizes)) if study.pairs and looks[i][:, groups].all()]
        chunk_size = _VECTORIZED_CHUNK_SIZE if self.is_vectorized else _CHUNK_SIZE
        for chunk in iter_chunks(len(batchable), chunk_size):
            progress(chunk.start / len(sizes))
            self._evaluate_batch(study, {i: looks[i] for i in batchable[chunk]}, result)
        for index in np.flatnonzero(np.isnan(verdicts[0])):
            progress(index / len(sizes))
            verdicts[:, index] = self._evaluate_size(sizes[index])
        return result

    def _evaluate_size(self, size: float) -> Array:
        study, looks = self.plan.build_study(self.scenario, self.looks(size))
        for tail in (COARSE_TAIL_MASS, TAIL_MASS):
            evaluator = DesignEvaluator(study, looks, [self.true_parameters], tail, self.target)
            (result,) = evaluator.characteristics
            probabilities: Array = result.probabilities.sum(axis=0)[:, 0]
            is_final = result.method == "qmc"
            if is_final or not self.target or self.target.is_resolved(probabilities, result.error):
                break
        return probabilities

    def _evaluate_batch(self, study: Study, looks: dict[int, Array], result: PowerValues) -> None:
        """Fill `result` at the keys of `looks`, leaving NaN where the accuracy is insufficient."""
        indices, tail = list(looks), TAIL_MASS if self.is_vectorized else _BATCH_TAIL_MASS
        final_sizes = np.array([size_looks[-1] for size_looks in looks.values()])
        try:
            batch = SingleLook.from_sizes(study, self.true_parameters, final_sizes, tail)
            probabilities = batch.sum_verdicts()
        except ExactLimitError:
            for subset in (indices[::2], indices[1::2]) if len(indices) > 1 else ():
                self._evaluate_batch(study, {i: looks[i] for i in subset}, result)
            return
        for index, size_looks in enumerate(looks.values()):
            if len(size_looks) > 1:
                probabilities[:, index] = self._evaluate_sequential(batch, index, size_looks)
        if self.target is None:
            result.verdicts[:, indices] = probabilities
            return
        look_counts = np.array([len(size_looks) for size_looks in looks.values()])
        error = 4 * len(study.active_groups) * look_counts * tail
        if batch.scale.is_integer:
            result.oscillations[indices] = compute_oscillations(batch, self.target.verdict)
        elif len(study.active_groups) > 1:
            error += 2 * batch.estimate_trapezoid_error(self.target.verdict) + _TRAPEZOID_ERROR
        resolved = self.is_vectorized | self.target.is_resolved(probabilities, error)
        result.verdicts[:, indices] = np.where(resolved, probabilities, np.nan)
        result.comparisons[:, indices] = [batch.sum_comparison(c) for c in self._comparisons]

    def _evaluate_sequential(self, batch: SingleLook, index: int, looks: Array) -> Array | float:
        """Evaluate size `index` of `batch` with interim `looks`; NaN if that is unsupported.

        The interim looks are the same at every size, so their state is cached.
        """
        study, interim = batch.study, looks[:-1]
        if not (batch.scale.is_integer and SequentialState.supports_study(study)):
            return np.nan
        try:
            if len(interim) not in self._state_cache:
                state = SequentialState(study, [self.true_parameters])
                evaluator = DesignEvaluator(study, interim, state.scenarios, _BATCH_TAIL_MASS)
                for look in range(len(interim)):
                    state = state.apply_look(build_look_grid(evaluator.boundaries, look))
                self._state_cache[len(interim)] = state
            final_look = _build_final_grid(batch, index, looks[-1])
            final_state = self._state_cache[len(interim)].apply_look(final_look, is_final=True)
        except ExactLimitError:
            return np.nan
        probabilities: Array = final_state.get_probabilities(0).sum(axis=0)[:, 0]
        return probabilities


def _build_final_grid(batch: SingleLook, index: int, sizes: Array) -> LookGrid:
    """Return the grid of size `index` of `batch`, whose statistic must be an integer."""
    extents = [batch.ranges[group].take(np.array([index])) for group in batch.study.pairs[0]]
    row_range = extents[1] if len(extents) > 1 else SINGLE_ROW_AXIS[1]
    slice_grid, row_grid = IntegerGrid(batch.scale, extents[0]), IntegerGrid(batch.scale, row_range)
    intervals = batch.arms[0].take(np.flatnonzero(batch.rows.size_index == index))
    return LookGrid(sizes, slice_grid, row_grid, intervals)
