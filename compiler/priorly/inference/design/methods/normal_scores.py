"""Exact method for one two-parameter group whose data are simulated from two uniforms.

Their normal scores are two independent statistics, so the method for two groups applies.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from priorly.distributions import Normal
from priorly.distributions.base import Distribution
from priorly.distributions.joint import Joint
from priorly.expressions.nodes import Node
from priorly.family.base import Experiment
from priorly.inference.design.boundary import DecisionBoundary
from priorly.inference.design.methods.single_look import evaluate_single_look
from priorly.inference.design.study import OperatingCharacteristics, Study
from priorly.inference.design.true_parameters import FixedParameters, ScenarioParameters
from priorly.model.base import ParameterDistribution
from priorly.numerics.arrays import Array

_SCORES = [0, 1]
_MIN_TAIL_MASS = 1e-12
"""A uniform variate much nearer to 1 has no significant digits in its complement."""


def evaluate_by_normal_scores(
    study: Study, looks: Array, scenario: ScenarioParameters, tail: float
) -> OperatingCharacteristics | None:
    """Return None unless the study has one look, one such group and fixed parameters."""
    if study.experiment or len(looks) > 1 or len(study.active_groups) != 1:
        return None
    (group,), family = study.active_groups, study.family
    size, parameters = int(looks[0, group]), scenario[group]
    if not isinstance(parameters, FixedParameters) or family.simulation_dimension(size) != 2:
        return None
    outcome = family.outcome(1.0, **parameters.values)
    if isinstance(outcome, Joint) or outcome.discrete:
        return None
    arguments = {field.name: getattr(study, field.name) for field in fields(study)}
    arguments |= {"experiment": Experiment("score", "n"), "active_groups": _SCORES}
    score_study = _NormalScoreStudy(**arguments, group=group, size=size, true_parameters=parameters)
    scores = dict.fromkeys(_SCORES, _StandardNormalScore(family, {}))
    tail = max(tail, _MIN_TAIL_MASS)
    boundary = DecisionBoundary(score_study, _SCORES, np.ones(2), [scores], tail)
    return evaluate_single_look([boundary], scores)


class _StandardNormalScore(FixedParameters):
    def build_statistic_distribution(self, experiment: Experiment, size: Array) -> Distribution:
        return Normal(location=np.zeros(1), scale=np.ones(1))


@dataclass(frozen=True, eq=False)
class _NormalScoreStudy(Study):
    """A study whose two groups are the normal scores."""

    group: int
    size: int
    true_parameters: FixedParameters

    @cached_property
    def comparisons(self) -> dict[Node, set[int]]:
        return {comparison: set(_SCORES) for comparison in super().comparisons}

    def compute_posteriors(
        self, statistics: Mapping[int, Array], sizes: Mapping[int, Array]
    ) -> dict[int, ParameterDistribution]:
        uniforms = ndtr([statistics[score] for score in _SCORES])
        data = self.family.simulate(uniforms, self.size, **self.true_parameters.values)
        return {self.group: self.initial_distributions[self.group].update(data)}
