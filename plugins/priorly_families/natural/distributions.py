"""Natural conjugate priors and posteriors, of one positive parameter or of two parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from priorly.distributions import Distribution, Joint, TabulatedDistribution
from priorly.distributions.joint import Key
from priorly.distributions.points import Points, plain
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors


def _is_proper(family: Any, count: Array, totals: Array, base_prior: str) -> Array:
    with np.errstate(all="ignore"):
        return family.is_integrable(count, *totals.T) & ((count > 0) | (base_prior == "uniform"))


class ScalarNaturalDistribution(TabulatedDistribution):
    """The natural conjugate prior or posterior of one positive parameter."""

    def __init__(self, family: Any, count: Array, totals: Array, base_prior: str):
        self.family, self.count, self.totals, self.base_prior = family, count, totals, base_prior
        proper = _is_proper(family, count, totals, base_prior)

        def log_density(x: ExtendedFloat, group_index: Index) -> Array:
            # Rounding could hide a divergence, so improper groups get a constant kernel.
            log = self._evaluate_kernel(count[group_index], totals[group_index], x.value)
            return np.where(proper[group_index], log, 0.0)

        super().__init__(log_density, 0.0, np.inf, np.ones((1, len(count))))

    @ignore_float_errors
    def _evaluate_kernel(self, count: Array, totals: Array, x: Array) -> Array:
        log_prior = self.family.log_base_prior(self.base_prior, x)
        return self.family.log_kernel(count, *totals.T, x) + log_prior

    def log_kernel(self, x: Points) -> Array:
        log = self._evaluate_kernel(self.count, self.totals, plain(x))
        return np.where((plain(x) < 0) | np.isnan(log), -np.inf, log)

    def take(self, index: Index) -> Any:
        subset: Any = super().take(index)
        if subset is not self:
            subset.count, subset.totals = self.count[index], self.totals[index]
        return subset


@dataclass(frozen=True, eq=False)
class BivariateNaturalDistribution(Joint):
    """The natural conjugate prior or posterior of two parameters.

    It factorizes into the marginal of `family.outer_parameter` and the conditional of the other.
    """

    family: Any
    count: Any
    totals: Any
    base_prior: str

    ranks = {"count": 0, "totals": 1}

    @property
    def keys(self) -> tuple[Key, ...]:
        return self.family.keys

    @cached_property
    def proper(self) -> Array:
        return _is_proper(self.family, self.count, self.totals, self.base_prior)

    @property
    def _ordered_keys(self) -> list[Key]:
        return sorted(self.keys, key=lambda key: key != (self.family.outer_parameter,))

    @cached_property
    def _marginals(self) -> dict[Key, TabulatedDistribution]:
        return {}

    def take(self, index: Index) -> BivariateNaturalDistribution:
        """Select the groups `index`, keeping the cached marginals, which are expensive."""
        if self.size == 1:
            return self
        subset = super().take(index)
        subset._marginals.update(
            {key: marginal.take(index) for key, marginal in self._marginals.items()}
        )
        return subset

    def marginal(self, key: Key) -> TabulatedDistribution:
        if key not in self._marginals:
            self._marginals[key] = self.tabulate_kernel(
                lambda belief, x: self.family.log_marginal(belief, key[0], x),
                *self.family.get_parameter_range(self, key[0]),
            )
        return self._marginals[key]

    def tabulate_kernel(
        self, log_kernel: Any, low: Any, high: Any, hint: Any
    ) -> TabulatedDistribution:
        """Normalize `log_kernel(belief, x)` over [`low`, `high`]; improper groups stay improper."""

        @ignore_float_errors
        def log_density(x: ExtendedFloat, group_index: Index) -> Array:
            points, group_index = np.broadcast_arrays(x.value, group_index)
            log = np.full(points.shape, -np.inf)
            is_valid = self.proper[group_index] & np.isfinite(points)
            if is_valid.any():
                log[is_valid] = log_kernel(self.take(group_index[is_valid]), points[is_valid])
            return log

        hint = np.where(self.proper, hint, 1.0)
        return TabulatedDistribution(log_density, low, high, hint[None], is_expensive=True)

    def conditional(self, key: Key, given: Key, value: Array) -> Distribution | None:
        return self.family.build_conditional(self, key[0], value)

    @property
    def log_normaliser(self) -> Array:
        return self.marginal(self._ordered_keys[0]).log_normaliser

    @property
    def dimension(self) -> int:
        return 2

    def from_unit(self, unit: Array) -> dict[Key, Array]:
        outer_key, inner_key = self._ordered_keys
        value = self.marginal(outer_key).ppf(unit[0])
        conditional = self.family.build_conditional(self, inner_key[0], value)
        return {outer_key: value, inner_key: conditional.ppf(unit[1])}

    @ignore_float_errors
    def logpdf(self, values: Mapping[Key, Array]) -> Array:
        parameters = [values[key] for key in self.keys]
        kernel = self.family.log_kernel(self.count, *self.totals.T, *parameters)
        log_prior = self.family.log_base_prior(self.base_prior, *parameters)
        return kernel + log_prior - self.log_normaliser
