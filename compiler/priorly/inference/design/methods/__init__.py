"""Evaluate a study at fixed sizes by the most accurate method that applies.

The methods are `single_look`, `sequential`, `normal_scores` and, as a fallback, `simulation`.
"""

from functools import cached_property

import numpy as np

from priorly.inference.decision import find_first_satisfied_rule
from priorly.inference.design.boundary import (
    COARSE_TAIL_MASS,
    TAIL_MASS,
    DecisionBoundary,
    Scenarios,
)
from priorly.inference.design.methods.normal_scores import evaluate_by_normal_scores
from priorly.inference.design.methods.sequential import SequentialState, evaluate_sequential
from priorly.inference.design.methods.simulation import simulate_design
from priorly.inference.design.methods.single_look import evaluate_single_look
from priorly.inference.design.study import (
    ExactLimitError,
    OperatingCharacteristics,
    PowerTarget,
    Study,
)
from priorly.inference.design.true_parameters import ScenarioParameters
from priorly.numerics.arrays import Array

_SMALL_PROBABILITY, _MIN_TAIL_MASS = 1e-5, 1e-40


class DesignEvaluator:
    """`looks` has a row of group sizes for each look, including the final one."""

    def __init__(
        self,
        study: Study,
        looks: Array,
        scenarios: Scenarios,
        tail: float = TAIL_MASS,
        target: PowerTarget | None = None,
    ):
        self.study, self.looks, self.scenarios, self.tail = study, looks, scenarios, tail
        self.target = target
        """If given, a simulation stops once it resolves whether the target is reached."""
        self._refined_cache: dict[int, OperatingCharacteristics] = {}

    @cached_property
    def boundaries(self) -> list[DecisionBoundary]:
        """One for each look; empty unless one or two scalar statistics are sufficient."""
        if len(self.study.pairs) != 1 or not self.looks[:, self.study.active_groups].all():
            return []
        return [self._build_boundary(self.study.pairs[0], sizes) for sizes in self.looks]

    @cached_property
    def _arm_boundaries(self) -> list[DecisionBoundary]:
        """Each arm's boundary against the control; empty with several looks."""
        if len(self.looks) > 1 or not self.looks[0, self.study.active_groups].all():
            return []
        sizes = self.looks[0]
        return self.boundaries or [self._build_boundary(pair, sizes) for pair in self.study.pairs]

    def _build_boundary(self, pair: tuple[int, ...], sizes: Array) -> DecisionBoundary:
        return DecisionBoundary(self.study, pair, sizes, self.scenarios, self.tail)

    @cached_property
    def characteristics(self) -> list[OperatingCharacteristics]:
        """The operating characteristics of each scenario."""
        if (exact := self.exact_characteristics) is not None:
            return exact
        if len(self.scenarios) > 1:
            # Evaluate separately, so that only the scenarios over an exact limit are simulated.
            return [self._select_scenario(s, self.tail).characteristics[0] for s in self.scenarios]
        budget = 1 if self.tail < COARSE_TAIL_MASS or self.target else 1 / 64
        return [simulate_design(self.study, self.looks, self.scenarios[0], budget, self.target)]

    def _select_scenario(self, scenario: ScenarioParameters, tail: float) -> DesignEvaluator:
        return DesignEvaluator(self.study, self.looks, [scenario], tail)

    def refine_characteristics(self, scenario: int) -> OperatingCharacteristics:
        """Return one scenario's result, with smaller tails if a small probability needs them."""
        if scenario not in self._refined_cache:
            result = self.characteristics[scenario]
            totals = result.probabilities.sum(axis=0)
            min_probability = totals[totals > 0].min()
            is_truncated = len(self.looks) > 1 or len(self.study.active_groups) > 1
            if result.method == "sum" and is_truncated and min_probability < _SMALL_PROBABILITY:
                tail = max(min_probability * TAIL_MASS / _SMALL_PROBABILITY / 10, _MIN_TAIL_MASS)
                refined = self._select_scenario(self.scenarios[scenario], tail)
                result = (refined.exact_characteristics or [result])[0]
            self._refined_cache[scenario] = result
        return self._refined_cache[scenario]

    @cached_property
    def exact_characteristics(self) -> list[OperatingCharacteristics] | None:
        if (completed := self._evaluate_completed_study()) is not None:
            return [completed] * len(self.scenarios)
        try:
            if arms := self._arm_boundaries:
                return [evaluate_single_look(arms, scenario) for scenario in self.scenarios]
            if self._supports_recursion():
                return evaluate_sequential(self.boundaries)
            if len(self.scenarios) > 1:
                return None
            result = evaluate_by_normal_scores(self.study, self.looks, self.scenarios[0], self.tail)
            return [result] if result else None
        except ExactLimitError:
            return None

    def _evaluate_completed_study(self) -> OperatingCharacteristics | None:
        """Return the current verdict with probability 1 if no data remain, else None."""
        study = self.study
        if self.looks[-1, study.active_groups].any():
            return None
        probabilities = np.zeros((len(self.looks), len(study.verdicts), 1))
        verdict = find_first_satisfied_rule(study.conditions, study.build_query_batch({}))
        probabilities[-1, verdict] = 1
        return OperatingCharacteristics(probabilities, "closed form", 0.0)

    def _supports_recursion(self) -> bool:
        if not (self.boundaries and SequentialState.supports_study(self.study)):
            return False
        grows = np.diff(self.looks[:, self.study.active_groups], axis=0).all()
        return bool(grows or self.boundaries[0].scale.is_integer)
