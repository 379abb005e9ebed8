"""Families with two inferred parameters and a natural prior."""

from typing import Any

import numpy as np

from priorly.family import Array
from priorly_families.natural.base import NaturalFamily
lazy from priorly_families.natural.unimodal_kernel import UnimodalKernel


class PairFamily(NaturalFamily):
    base_prior_names = ("uniform", "jeffreys")
    lacking = "at least two different values"
    outer_parameter: str
    """The parameter that is sampled first; `build_conditional` must accept its values."""

    def build_conditional(self, belief: Any, name: str, other: Array) -> Any:
        """Return the distribution of `name` given the value `other` of the other parameter."""
        return self.build_numeric_conditional(belief, name, other)

    def build_numeric_conditional(self, belief: Any, name: str, other: Array) -> Any:
        is_first = name == next(iter(self.inferred))

        def log_density(x: Array, other: Array, *data: Array) -> Array:
            parameters = (x, other) if is_first else (other, x)
            log_prior = self.log_base_prior(belief.base_prior, *parameters)
            return self.log_kernel(*data, *parameters) + log_prior

        return UnimodalKernel(log_density, (np.atleast_1d(other), belief.count, *belief.totals.T))

    def log_marginal(self, belief: Any, name: str, x: Array) -> Array:
        """Return the log kernel at `name` = `x`, with the other parameter integrated out."""
        (other,) = set(self.inferred) - {name}
        return self.build_numeric_conditional(belief, other, x).log_normaliser

    def get_parameter_range(self, belief: Any, name: str) -> tuple[Any, Any, Any]:
        """Return the lower bound, the upper bound and an interior point of the parameter `name`."""
        return 0.0, np.inf, 1.0
