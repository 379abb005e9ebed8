"""Expectations over the hyperparameters, to a relative tolerance however small they are.

A rule built on the hyperposterior suits integrands that vary slowly across it. A rare event's
probability does not: its mass may lie at hyperparameters that the rule omits. Then the nodes are
adapted to the integrand, in slices of fixed dispersion.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from priorly.distributions.base import Distribution
from priorly.model.pooling.conditionals import ConditionalRuleCache
from priorly.model.pooling.evidence import CHUNK_SIZE
from priorly.model.pooling.quadrature import HyperparameterRule, clip_locations
from priorly.numerics.arrays import Array, Index, iter_chunks
from priorly.numerics.quadrature import integrate_log, log_sum_exp
from priorly.numerics.special import ignore_float_errors
from priorly.numerics.trapezoid import integrate_by_halving

type LogEstimate = tuple[Array, Array]
"""Logarithms of shape (n, c), and the relative errors of their exponentials."""
type NodeFunction = Callable[[Array, Array, Index], LogEstimate]
"""A function of locations, dispersions and batch indices, all of one length."""

_RTOL = 5e-9
_NEAR_CONVERGENCE_RTOL = 1e-6
"""If two rules agree to this tolerance, the next will probably meet `_RTOL`."""
_MAX_RELIABLE_DIFFERENCE = 1e-3
"""Two rules that differ by more may both have missed the mass."""
_LOG_OMITTED_MASS = np.log(1e-11)
"""The hyperposterior mass outside a rule's range."""
_MIN_UNRESOLVED_LOG = -600.0
"""Replaces smaller estimates with no correct digit, so that their error does not overflow."""
_SMALL_RULE_NODES, _TYPICAL_ADAPTIVE_NODES = 130, 600
"""Above `_SMALL_RULE_NODES` nodes, adaptive integration is cheaper than the next rule."""
_SLICE_RTOL = 2e-9
_GAUSS_ORDERS = (4, 7, 12, 19, 30)
"""Tried in turn on each slice. Two even orders would agree on any step near their midpoint."""
_BOUND_OFFSETS = 4 * np.sinh(np.linspace(-6, 6, 41))
"""In standard errors of the location."""
_TARGET_COST, _MAX_COST = 6.0, 16.0
"""Adaptive integration runs if one query costs under `_TARGET_COST`, up to `_MAX_COST`."""
_COST_PER_GROUP = 1e-7
_EVALUATIONS_PER_SLICE = 150


@dataclass(frozen=True)
class HyperparameterIntegrand:
    evaluate: NodeFunction
    batch_size: int
    node_cost: float
    """The nominal seconds per node. It limits the work deterministically, without a clock."""
    log_floor: float
    """Expectations below this need no relative accuracy."""


class _WorkBudgetExceeded(Exception):
    pass


@ignore_float_errors
def compute_expectation(
    rules: Iterator[HyperparameterRule],
    conditional_rules: ConditionalRuleCache,
    integrand: HyperparameterIntegrand,
) -> LogEstimate:
    """Apply `rules` until two agree; where none do, integrate adaptively.

    Where that would exceed the work budget, returns the last rule's result and error estimate.
    """
    active_index = np.arange(integrand.batch_size)
    logs, errors = _apply_rule(next(rules), integrand, active_index)
    previous = np.empty(logs.shape)
    max_queries = _TARGET_COST / _TYPICAL_ADAPTIVE_NODES / integrand.node_cost
    for rule in rules:
        previous[active_index] = logs[active_index]
        logs[active_index], errors[active_index] = _apply_rule(rule, integrand, active_index)
        differences = np.where(logs > integrand.log_floor, _compute_difference(logs, previous), 0)
        unconverged = (differences > _widen_tolerance(logs, _RTOL)).any(axis=1)
        is_near = differences.max(axis=1) < _NEAR_CONVERGENCE_RTOL
        prefers_next_rule = is_near & (len(rule.locations) < _SMALL_RULE_NODES)
        is_over_budget = unconverged.sum() > max_queries
        active_index = np.flatnonzero(unconverged & (prefers_next_rule | is_over_budget))
        if not 0 < len(active_index) * len(rule.locations) * integrand.node_cost < _TARGET_COST / 4:
            break
    is_reliable = differences < _MAX_RELIABLE_DIFFERENCE
    logs = np.where(is_reliable, logs, np.maximum(logs, _MIN_UNRESOLVED_LOG))
    omitted_error = 3 * np.abs(np.expm1(previous - logs)) + np.exp(_LOG_OMITTED_MASS - logs)
    errors += np.where(is_reliable, differences, omitted_error)
    # The most probable events come first, in case the budget runs out.
    order = np.argsort(-logs[unconverged].min(axis=1), kind="stable")
    pending = np.flatnonzero(unconverged)[order]
    integral = _AdaptiveHyperparameterIntegral(conditional_rules, integrand, logs.shape[1])
    if max_queries >= 1:
        with suppress(_WorkBudgetExceeded):
            for chunk in iter_chunks(len(pending), int(max_queries / 4) + 1):
                batch_index = pending[chunk]
                refined, error = integral.integrate_batch(batch_index)
                better = error < np.minimum(errors[batch_index], 0.1)
                logs[batch_index] = np.where(better, refined, logs[batch_index])
                errors[batch_index] = np.where(better, error, errors[batch_index])
    return logs, errors + conditional_rules.posterior.noise_level


def _compute_difference(first: Array, second: Array) -> Array:
    return np.where(first == second, 0, np.fmin(np.abs(first - second), 1e150))


def _widen_tolerance(logs: Array, tolerance: float) -> Array:
    """Add to `tolerance` the rounding error of `logs`, which is proportional to their magnitude."""
    return tolerance + 1e-13 * np.nan_to_num(np.abs(logs), posinf=0)


def _apply_rule(
    rule: HyperparameterRule, integrand: HyperparameterIntegrand, batch_index: Index
) -> LogEstimate:
    node_count, parts = len(rule.locations), []
    log_weights = rule.log_weights - log_sum_exp(rule.log_weights)
    for chunk in np.array_split(batch_index, len(batch_index) * node_count // CHUNK_SIZE + 1):
        nodes = np.tile(np.arange(node_count), len(chunk))
        values = integrand.evaluate(
            rule.locations[nodes], rule.dispersions[nodes], np.repeat(chunk, node_count)
        )
        counts = np.full(len(chunk), node_count)
        parts.append(_sum_weighted_segments(values, log_weights[nodes], counts))
    logs, errors = map(np.concatenate, zip(*parts, strict=True))
    return logs, errors


def _sum_weighted_segments(estimate: LogEstimate, log_weights: Array, counts: Index) -> LogEstimate:
    """Return weighted log sums and relative errors over consecutive segments of length `counts`."""
    logs, starts = np.fmax(estimate[0] + log_weights[:, None], -np.inf), np.cumsum(counts) - counts
    log_max = np.nan_to_num(np.maximum.reduceat(logs, starts), posinf=0, neginf=0)
    values = np.exp(logs - np.repeat(log_max, counts, axis=0))
    total = np.add.reduceat(values, starts)
    error = np.add.reduceat(values * estimate[1], starts) / total
    return log_max + np.log(total), np.nan_to_num(error)


class _AdaptiveHyperparameterIntegral:
    """Nested adaptive integration: over the location in each slice, then over the dispersion.

    An extra last column holds the hyperposterior's normalising constant.
    """

    def __init__(
        self,
        conditional_rules: ConditionalRuleCache,
        integrand: HyperparameterIntegrand,
        column_count: int,
    ):
        self.conditional_rules, self.posterior = conditional_rules, conditional_rules.posterior
        self.integrand, self._cost = integrand, 0.0
        self._log_max = np.full((integrand.batch_size, column_count), -np.inf)
        self._log_error = np.full((integrand.batch_size, column_count), -np.inf)

    def _add_cost(self, node_count: int, evidence_count: int) -> None:
        evidence_cost = evidence_count * len(self.posterior.evidence.data) * _COST_PER_GROUP
        self._cost += node_count * self.integrand.node_cost + evidence_cost
        if self._cost > _MAX_COST:
            raise _WorkBudgetExceeded

    def integrate_batch(self, batch_index: Index) -> LogEstimate:
        parts = [
            self._integrate_component(w, part, batch_index)
            for w, part in self.posterior.hyperprior.get_components()
        ]
        logs, errors = (np.stack(column, axis=1) for column in zip(*parts, strict=True))
        total = log_sum_exp(logs, axis=1)
        error = np.nan_to_num(np.exp(logs - total[:, None]) * errors).sum(axis=1)
        relative_error = np.nan_to_num(np.exp(self._log_error - self._log_max))
        slice_error = relative_error[batch_index] + _SLICE_RTOL
        return total[:, :-1] - total[:, -1:], error[:, :-1] + error[:, -1:] + slice_error

    def _integrate_component(
        self, log_weight: Array, hyperprior: Distribution, batch_index: Index
    ) -> LogEstimate:
        """Integrate over a discrete dispersion hyperprior, or one smooth component of any other."""
        if hyperprior.discrete:
            x, log_weights = (
                np.repeat(column, len(batch_index))
                for column in self.posterior.get_discrete_support()
            )
            logs = self._integrate_slices(x, log_weights, np.resize(batch_index, len(x)))
            total = log_sum_exp(logs.reshape(-1, len(batch_index), logs.shape[1]))
            return total, np.zeros(total.shape)
        transform, (first, last) = self.conditional_rules.build_transform(hyperprior)

        def log_integrand(t: Array, index: Index) -> Array:
            x, log_weights = transform(t)
            return self._integrate_slices(x, log_weights + log_weight, batch_index[index])

        return integrate_by_halving(
            log_integrand, np.full(len(batch_index), first), np.full(len(batch_index), last)
        )

    def _integrate_slices(self, x: Array, log_weights: Array, batch_index: Index) -> Array:
        """Integrate over the location at log dispersions `x`, refining slices while they matter."""
        dispersions, correction = self.posterior.clip_dispersions(x)
        self._add_cost(0, len(np.unique(dispersions)) * _EVALUATIONS_PER_SLICE)
        log_weights = log_weights + correction
        log_total = (log_weights + self.conditional_rules.compute_log_totals(dispersions))[:, None]
        first_order, *orders = _GAUSS_ORDERS
        logs, errors = self._apply_gauss_rule(dispersions, log_weights, batch_index, first_order)
        active, log_error = np.arange(len(x)), np.empty(logs.shape)
        upper_bound, previous_error = log_total + np.zeros(logs.shape), np.zeros(logs.shape)
        log_floor = log_total + self.integrand.log_floor
        for order in (*orders, None):
            slices = dispersions[active], log_weights[active], batch_index[active]
            if order is None:
                refined, errors[active] = self._integrate_adaptive(*slices)
                difference = np.zeros(refined.shape)
            else:
                refined, errors[active] = self._apply_gauss_rule(*slices, order)
                difference = _compute_difference(refined, logs[active])
            # Where two rules differ widely, the mass lies outside the nodes of both.
            unreliable = active[(difference > 1).any(axis=1)]
            if order == orders[1] and len(unreliable):
                bound = self._compute_upper_bound(dispersions[unreliable], batch_index[unreliable])
                upper_bound[unreliable] = bound + log_weights[unreliable, None]
            log_bound = np.fmin(refined + difference**2, np.maximum(refined, upper_bound[active]))
            # At a discontinuity, rules converge so slowly that two may agree by chance.
            error = np.minimum(difference + 1e3 * difference**2 + previous_error[active], 1)
            log_error[active], logs[active] = log_bound + np.log(error), refined
            previous_error[active] = 0 if order == orders[-1] else difference**2
            np.fmax.at(self._log_max, batch_index, np.maximum(logs, log_floor))
            log_max = self._log_max[batch_index[active]]
            log_tolerance = log_max + np.log(_widen_tolerance(log_max, _SLICE_RTOL))
            active = active[(log_error[active] > log_tolerance).any(axis=1)]
            if not len(active):
                break
        np.fmax.at(self._log_error, batch_index, np.logaddexp(log_error, logs + np.log(errors)))
        return np.hstack([np.maximum(logs, log_floor - 50), log_total])

    def _apply_gauss_rule(
        self, dispersions: Array, log_weights: Array, batch_index: Index, node_count: int
    ) -> LogEstimate:
        locations, weights, row = self.conditional_rules.get_location_rules(dispersions, node_count)
        self._add_cost(len(locations), 0)
        values = self.integrand.evaluate(locations, dispersions[row], batch_index[row])
        return _sum_weighted_segments(values, weights + log_weights[row], np.bincount(row))

    def _evaluate_factors(
        self, locations: Array, dispersions: Array, batch_index: Index
    ) -> tuple[Array, Array]:
        """Return the log hyperposterior and log integrand (c, m, P) at `locations` (m, P)."""
        self._add_cost(locations.size, locations.size)
        slices = self.posterior.exact_slices
        clipped = clip_locations(self.posterior, locations.ravel())
        logs, _ = self.integrand.evaluate(
            clipped, np.tile(dispersions, len(locations)), np.tile(batch_index, len(locations))
        )
        return slices.log_density(locations, dispersions), logs.T.reshape(-1, *locations.shape)

    def _compute_upper_bound(self, dispersions: Array, batch_index: Index) -> Array:
        """Bound each slice's integral, given that both factors are monotone between grid points."""
        locations = self.posterior.exact_slices.build_edges(dispersions, _BOUND_OFFSETS)
        density, logs = (
            np.fmax(factor[..., 1:, :], factor[..., :-1, :])
            for factor in self._evaluate_factors(locations, dispersions, batch_index)
        )
        log_terms = density + logs + np.log(np.diff(locations, axis=0))
        return log_sum_exp(np.fmax(log_terms, -np.inf), 1).T

    def _integrate_adaptive(
        self, dispersions: Array, log_weights: Array, batch_index: Index
    ) -> LogEstimate:
        """Integrate over the location where the integrand is steep or peaks in a far tail."""

        def log_integrand(locations: Array, row: Index) -> Array:
            density, logs = self._evaluate_factors(locations, dispersions[row], batch_index[row])
            return np.fmax(logs + density + log_weights[row], -np.inf)

        offsets = np.array([-np.inf, -11, -4, 0, 4, 11, np.inf])
        edges = self.posterior.exact_slices.build_edges(dispersions, offsets)
        logs, errors = integrate_log(log_integrand, edges, _SLICE_RTOL)
        return logs.T, errors.T
