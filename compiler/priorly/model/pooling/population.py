"""The marginal distributions of the groups and hyperparameters under one hyperposterior."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.derived.tabulated import select_batch
from priorly.family.statistics import Statistics
from priorly.model.pooling import marginals
from priorly.model.pooling.hyperposterior import Hyperposterior
from priorly.model.pooling.lazy_marginal import (
    LazyMarginal,
    mask_divergent_moments,
)
from priorly.model.pooling.nodes import QuadratureNodes
from priorly.model.pooling.quadrature import HyperparameterRule, QuadratureOptions, build_joint_rule
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors


class Population:
    """Lazily computed quantities that derive from one hyperposterior."""

    def __init__(self, posterior: Hyperposterior):
        self.posterior, self.evidence = posterior, posterior.evidence
        low, high = posterior.pooling.vague.support()
        self._bounds = float(np.min(low)), float(np.max(high))
        self._tables: dict[bytes, LazyMarginal] = {}
        self.nodes = QuadratureNodes(posterior)

    @cached_property
    @ignore_float_errors
    def rule(self) -> HyperparameterRule:
        """The rule for marginals."""
        location, error = self.posterior.pooled_estimate
        parts = self.posterior.mean_hyperprior.get_components()
        bounds = np.ravel([part.support() for _, part in parts])
        edges = self.posterior.pooling.scale.to_unconstrained(ExtendedFloat(bounds))
        # Near an edge of the mean's hyperprior, small dispersions need finer cells.
        min_cell_width = 1e-3 if (np.abs(edges - location) < 7 * error).any() else 1.0
        if error == 0:
            min_cell_width = 1e-8
        options = QuadratureOptions(1e-11, min_cell_width, min_nodes=10, is_even=True)
        return build_joint_rule(self.posterior, options)

    def get_group_marginals(self, groups: Index) -> Distribution:
        evidence = self.evidence
        chosen, index = select_batch(
            evidence.unique_index[groups], len(evidence.data), self._tables
        )
        if (key := chosen.tobytes()) not in self._tables:
            data = evidence.data.take(chosen)

            @cache
            @ignore_float_errors
            def tabulate() -> Distribution:
                return marginals.GroupDensities(self.posterior, self.rule, data).tabulate()

            is_informative = evidence.is_informative[chosen]
            get_moments = cache(partial(self._compute_moments, data, is_informative))
            self._tables[key] = LazyMarginal(
                lambda groups: tabulate().take(groups), get_moments, self._bounds, index
            )
        return replace(self._tables[key], index=index)

    @ignore_float_errors
    def _compute_moments(self, data: Statistics, is_informative: Array) -> tuple[Array, Array]:
        """Return means and sds, which may diverge for a group without data."""
        mean, sd = marginals.compute_group_moments(self.posterior, self.rule, data)
        if is_informative.all():
            return mean, sd

        def log_magnitude(location: Array, dispersion: Array) -> Array:
            prior = self.evidence.build_prior(location, dispersion)
            excess = np.maximum(location - self.evidence.clip_to_representable(location), 0)
            return np.log(np.hypot(prior.mean(), prior.sd())) + excess

        finite_count = np.where(is_informative, 2, self._count_finite_moments(log_magnitude))
        return mask_divergent_moments(mean, sd, finite_count, self._bounds)

    def _count_finite_moments(self, log_magnitude: Callable[[Array, Array], Array]) -> int:
        if np.isfinite(self._bounds).all():
            return 2
        return self.posterior.count_finite_moments(log_magnitude)

    def build_hyperparameter_marginals(self) -> dict[str, Distribution]:
        posterior, pooling = self.posterior, self.posterior.pooling

        def log_mean(location: Array, _: Array) -> Array:
            typical = np.abs(posterior.pooled_estimate).sum(keepdims=True)
            log, log_typical = (
                pooling.scale.from_unconstrained(z).log for z in (location, typical)
            )
            return np.logaddexp(2 * log, 2 * log_typical) / 2

        def count_dispersion_moments() -> int:
            return sum(posterior.has_moment(order * pooling.spread_power) for order in (1, 2))

        mean = _build_lazy_marginal(
            posterior.mean_hyperprior,
            partial(marginals.build_mean_marginal, posterior),
            partial(self._count_finite_moments, log_mean),
        )
        dispersion = _build_lazy_marginal(
            posterior.hyperprior, posterior.build_dispersion_marginal, count_dispersion_moments
        )
        return {"mean": mean, pooling.spread_name: dispersion}


@ignore_float_errors
def _build_lazy_marginal(
    hyperprior: Distribution, build: Callable[[], Distribution], count_moments: Callable[[], int]
) -> Distribution:
    if hyperprior.discrete:
        return build()
    get_table = cache(ignore_float_errors(build))
    low, high = (float(np.ravel(bound)[0]) for bound in hyperprior.support())

    @cache
    @ignore_float_errors
    def get_moments() -> tuple[Array, Array]:
        if (finite_count := count_moments()) == 0:
            return mask_divergent_moments(np.zeros(1), np.zeros(1), 0, (low, high))
        table = get_table()
        return mask_divergent_moments(table.mean(), table.sd(), finite_count, (low, high))

    return LazyMarginal(lambda _: get_table(), get_moments, (low, high), np.zeros(1, int))
