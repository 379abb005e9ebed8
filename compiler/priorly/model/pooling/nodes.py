"""Quadrature nodes over the hyperparameters, for queries that involve several groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from priorly import distributions
from priorly.model.base import HyperparameterNodes, ParameterDistribution
from priorly.model.conjugate import ConjugateDistribution
from priorly.model.pooling.conditionals import ConditionalRuleCache
from priorly.model.pooling.evidence import PooledEvidence
from priorly.model.pooling.hyperposterior import Hyperposterior
from priorly.model.pooling.quadrature import HyperparameterRule, QuadratureOptions, build_joint_rule
from priorly.model.pooling.rare_events import (
    HyperparameterIntegrand,
    LogEstimate,
    NodeFunction,
    compute_expectation,
)
from priorly.numerics.arrays import Array, Index
from priorly.numerics.quadrature import log_sum_exp
from priorly.numerics.special import ignore_float_errors

_REFINEMENT_LEVELS = (
    QuadratureOptions(1e-6, 0.5, max_locations=4),
    QuadratureOptions(1e-8, 0.5, max_locations=6, shift=0.2, extra_nodes=1),
    QuadratureOptions(1e-8, 1e-7, max_locations=7, extra_nodes=2),
    QuadratureOptions(1e-10, 1e-9, max_locations=12, extra_nodes=3),
    QuadratureOptions(1e-9, 1.0, min_relative_width=1e-3),
    QuadratureOptions(1e-11, 0.1, min_relative_width=1e-4),
)
"""The first two levels suit orderings of groups, the next two the quantiles of a difference, and
the last two comparisons of several groups with a constant.
"""


@dataclass(frozen=True, eq=False)
class UnweightedNodes(HyperparameterNodes):
    """Arbitrary hyperparameter values, without quadrature weights."""

    evidence: PooledEvidence
    locations: Array
    dispersions: Array

    def condition_on(self, nodes: Index, groups: Index) -> ParameterDistribution:
        evidence = self.evidence
        prior = evidence.build_prior(self.locations[nodes], self.dispersions[nodes])
        data = evidence.data.take(evidence.unique_index[groups])
        return ConjugateDistribution(evidence.family, prior).update(data)


class QuadratureNodes(HyperparameterNodes):
    """The quadrature rule at one refinement level."""

    def __init__(self, posterior: Hyperposterior, level: int = 0):
        self._posterior, self._options = posterior, _REFINEMENT_LEVELS[level]
        self._next_level = (
            QuadratureNodes(posterior, level + 1) if level + 1 < len(_REFINEMENT_LEVELS) else None
        )

    @cached_property
    @ignore_float_errors
    def rule(self) -> HyperparameterRule:
        rule = build_joint_rule(self._posterior, self._options)
        index = np.flatnonzero(rule.log_weights > np.log(self._options.tolerance * 1e-6))
        index = index[np.argsort(rule.dispersions[index], kind="stable")]
        return HyperparameterRule(*(part[index] for part in rule))

    @cached_property
    def log_weights(self) -> Array:
        return self.rule.log_weights - log_sum_exp(self.rule.log_weights)

    @cached_property
    def dispersion_index(self) -> Index:
        """The index of each node's dispersion among the distinct dispersions."""
        return np.unique(self.rule.dispersions, return_inverse=True)[1]

    @property
    def is_jointly_normal(self) -> bool:
        """Whether the groups are jointly normal, conditional on the dispersion."""
        mean, normal = self._posterior.mean_hyperprior, distributions.Normal
        is_conjugate = isinstance(mean, normal) or mean.discrete
        return is_conjugate and isinstance(self._posterior.pooling.vague, normal)

    @property
    def resolves_locations(self) -> bool:
        return self._options.max_locations is None

    def with_values(self, locations: Array, dispersions: Array) -> UnweightedNodes:
        return UnweightedNodes(self._posterior.evidence, locations, dispersions)

    def condition_on(self, nodes: Index, groups: Index) -> ParameterDistribution:
        unweighted = self.with_values(self.rule.locations, self.rule.dispersions)
        return unweighted.condition_on(nodes, groups)

    def refine_rule(self) -> QuadratureNodes | None:
        return self._next_level

    def compute_expectation(
        self,
        log_integrand: NodeFunction,
        batch_size: int,
        node_cost: float,
        log_floor: float = -np.inf,
    ) -> LogEstimate:
        """Return log E[exp(`log_integrand`)] and its relative error, adapting nodes as needed."""
        integrand = HyperparameterIntegrand(log_integrand, batch_size, node_cost, log_floor)
        return compute_expectation(self._iterate_rules(), self._conditional_rules, integrand)

    def _iterate_rules(self) -> Iterator[HyperparameterRule]:
        nodes: QuadratureNodes | None = self
        while nodes and not nodes.resolves_locations:
            # The third level refines only small dispersions, which expectations do not need.
            if nodes._options is not _REFINEMENT_LEVELS[2]:
                yield nodes.rule
            nodes = nodes.refine_rule()

    @cached_property
    def _conditional_rules(self) -> ConditionalRuleCache:
        return ConditionalRuleCache(self._posterior, self.rule)
