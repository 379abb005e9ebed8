"""A group's true parameters under a scenario, and the distribution of its statistic."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from priorly.distributions.base import Distribution
from priorly.family.base import Experiment, Family
from priorly.family.domains import Domain
from priorly.inference.queries.bound_posterior import BoundPosterior
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.sampling import draw_variables
from priorly.inference.queries.variables import GroupRef, RandomVariable
from priorly.model.base import ParameterDistribution
from priorly.numerics.arrays import Array
from priorly.numerics.qmc import Uniforms
from priorly.result import to_json_value
from priorly.result.lazy_columns import SingleRow


@dataclass(frozen=True, eq=False)
class FixedParameters:
    """Fixed parameter values. Each may be an array, as along a power curve."""

    family: Family
    values: Mapping[str, Array]

    def build_statistic_distribution(self, experiment: Experiment, size: Array) -> Distribution:
        distribution: Distribution = self.family.statistic_given(experiment, size, **self.values)
        return distribution

    def get_median(self) -> FixedParameters:
        return self

    def draw_values(self, uniforms: Uniforms, study_count: int) -> Mapping[str, Array]:
        return self.values


@dataclass(frozen=True, eq=False)
class RandomParameters:
    """Parameters drawn from `distribution` for each study, as for assurance."""

    distribution: ParameterDistribution

    def build_statistic_distribution(self, experiment: Experiment, size: Array) -> Distribution:
        return self.distribution.statistic_predictive(experiment, size)

    def get_median(self) -> FixedParameters:
        return self._get_quantile(0.5)

    def get_tail_quantiles(self, tail: float) -> list[FixedParameters]:
        return [self._get_quantile(tail), self._get_quantile(tail, upper=True)]

    def _get_quantile(self, level: float, upper: bool = False) -> FixedParameters:
        """Return a quantile of the family's only scalar parameter."""
        family = self.distribution.family
        (key,) = family.keys
        value = self.distribution.marginal(key).quantile(level, upper).value
        return FixedParameters(family, {key[0]: np.atleast_1d(value)})

    def draw_values(self, uniforms: Uniforms, study_count: int) -> Mapping[str, Array]:
        family, source = self.distribution.family, GroupRef(None, 0)
        variables = [RandomVariable("parameter", source, key) for key in family.keys]
        context = EvaluationContext(study_count, {source: BoundPosterior(self.distribution)})
        samples = draw_variables(context, variables, uniforms)
        by_key = {v.key: np.broadcast_to(samples[v].value, study_count) for v in variables}
        return family.stack_parameters(by_key)


type TrueParameters = FixedParameters | RandomParameters
type ScenarioParameters = Mapping[int, TrueParameters]
"""One scenario's true parameters, for each group that the rules use."""


def is_same_parameters(first: TrueParameters, second: TrueParameters) -> bool:
    """Return whether both are equal values or equal distributions; False if unknown."""
    if isinstance(first, FixedParameters) and isinstance(second, FixedParameters):
        return all(np.array_equal(value, second.values[n]) for n, value in first.values.items())
    if isinstance(first, FixedParameters) or isinstance(second, FixedParameters):
        return False
    serialized = [to_json_value(SingleRow(p.distribution.to_spec())) for p in (first, second)]
    return first is second or (serialized[0] is not None and serialized[0] == serialized[1])


def get_example_values(domain: Domain) -> Array:
    """Return two arbitrary values in `domain`, in increasing order."""
    low, high, steps = domain.low, domain.high, np.array([1.0, 2.0])
    if np.isfinite(high) and not domain.is_integer:
        return low + (high - low) * steps / 3 if np.isfinite(low) else high - steps[::-1]
    return steps + (low if np.isfinite(low) else 0) - domain.is_integer
