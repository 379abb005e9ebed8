"""Priors and posteriors with finite support on a scalar parameter."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.distributions.derived.composite import normalize_log_weights
from priorly.family.base import Family
from priorly.family.statistics import Statistics
from priorly.model.likelihood import Likelihood, take_groups
from priorly.model.scalar import ScalarDistribution
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.quadrature import log_sum_exp


@dataclass(frozen=True, eq=False)
class DiscreteDistribution(ScalarDistribution):
    family: Family
    values: Array
    """In spec order."""
    log_weights: Array
    """Shape (values, groups), normalised. NaN where every value has likelihood 0."""
    rounding_error: Array = field(default_factory=lambda: np.zeros(1))
    """Of the likelihoods behind `log_weights`, for each group."""

    @property
    def kind(self) -> str:  # type: ignore[override]
        return "point" if len(self.values) == 1 else "discrete"

    @property
    def size(self) -> int:
        return int(self.log_weights.shape[1])

    @property
    def proper(self) -> Array:
        return ~np.isnan(self.log_weights[0])

    @cached_property
    def distribution(self) -> Distribution:
        order = np.argsort(self.values)
        return distributions.Finite(self.values[order], self.log_weights[order])

    def take(self, index: Index) -> DiscreteDistribution:
        log_weights = take_groups(self.log_weights, index)
        error = take_groups(self.rounding_error, index)
        return replace(self, log_weights=log_weights, rounding_error=error)

    def estimate_rounding_error(self) -> Array:
        return np.broadcast_to(self.rounding_error, self.size)

    def update(self, data: Statistics) -> DiscreteDistribution:
        return self.update_with_evidence(Likelihood(self.family, (data,)))[0]

    def update_with_evidence(self, likelihood: Likelihood) -> tuple[DiscreteDistribution, Array]:
        joint = self.log_weights + likelihood.log(ExtendedFloat(self.values[:, None]))
        error = self.rounding_error + likelihood.estimate_rounding_error()
        posterior = replace(self, log_weights=normalize_log_weights(joint), rounding_error=error)
        return posterior, log_sum_exp(joint)

    def to_spec(self) -> dict[str, Any]:
        if len(self.values) == 1:
            return {"family": "point", "value": self.values}
        weights = np.exp(self.log_weights).T
        return {"family": "discrete", "values": self.values.tolist(), "weights": weights}

    def _integrate_parameter(
        self, conditional_fn: Callable[..., Any], group_count: int = 1
    ) -> Distribution:
        if len(self.values) > 1:
            return super()._integrate_parameter(conditional_fn, group_count)
        (name,) = self.family.inferred
        all_groups = np.arange(max(group_count, self.size))
        return conditional_fn(all_groups, **{name: np.repeat(self.values, len(all_groups))})
