"""Cached conditional rules over the location, at dispersions chosen by adaptive quadrature."""

from collections.abc import Callable

import numpy as np

from priorly.distributions.base import Distribution
from priorly.model.pooling.hyperposterior import Hyperposterior
from priorly.model.pooling.quadrature import (
    HyperparameterRule,
    build_location_rules,
    clip_rule_locations,
)
from priorly.numerics.arrays import Array
from priorly.numerics.gauss_rules import QuadratureRule

_LOG_DISPERSION_STEP = 1.2
"""The initial spacing of the slices."""

type DispersionTransform = Callable[[Array], tuple[Array, Array]]
"""Maps an integration variable to a log dispersion and the hyperprior's log density in it."""


class ConditionalRuleCache:
    """Rules over the location by dispersion. All integrands use the same dispersion grid."""

    def __init__(self, posterior: Hyperposterior, rule: HyperparameterRule):
        """`rule` locates the mass of the hyperposterior."""
        self.posterior, order = posterior, np.argsort(rule.dispersions)
        cumulative = np.cumsum(np.exp(rule.log_weights[order]))
        index = np.searchsorted(cumulative / cumulative[-1], [0.3, 0.9])
        low, high = rule.dispersions[order[index]]
        # Below one group's standard error, the dispersion has a diminishing effect.
        group_error = posterior.dispersion_scale * np.sqrt(posterior.evidence.counts.sum())
        self._typical_log_range = np.log([min(group_error, low), high]) + np.array([-1.3, 2])
        self._measures: dict[float, QuadratureRule] = {}
        self._rules: dict[tuple[float, int], QuadratureRule] = {}

    def build_transform(self, hyperprior: Distribution) -> tuple[DispersionTransform, Array]:
        """Return the transform for a smooth `hyperprior`, and two integers bracketing its mass."""
        posterior = self.posterior
        bounds = np.sort(np.log(np.ravel(hyperprior.support())) / posterior.pooling.spread_power)
        margins = np.where(np.isfinite(bounds[::-1]), [-0.5, 0.5], 0)
        low, high = np.clip(self._typical_log_range, *bounds) + margins

        def to_log_dispersion(t: Array) -> tuple[Array, Array]:
            # Uniform steps from `low` to `high`, growing exponentially outside them.
            uniform = t * _LOG_DISPERSION_STEP
            below, above = np.exp(low - uniform), np.exp(uniform - high)
            x, log_jacobian = _map_into_bounds(uniform - below + above, bounds)
            log_jacobian += np.log(_LOG_DISPERSION_STEP * (1 + below + above))
            return x, log_jacobian + posterior.log_hyperprior(x, hyperprior)

        return to_log_dispersion, np.round(np.array([low - 3, high + 1]) / _LOG_DISPERSION_STEP)

    def _get_discretization(self, dispersions: list[float]) -> QuadratureRule:
        if missing := [value for value in dispersions if value not in self._measures]:
            measure = self.posterior.exact_slices.discretize_location(np.array(missing))
            parts = clip_rule_locations(self.posterior, measure).split(len(missing))
            self._measures |= zip(missing, parts, strict=True)
        return QuadratureRule.concatenate([self._measures[value] for value in dispersions])

    def compute_log_totals(self, dispersions: Array) -> Array:
        """Return the log evidence at each dispersion, with the location integrated out."""
        distinct, row = np.unique(dispersions, return_inverse=True)
        return self._get_discretization(distinct.tolist()).log_totals(len(distinct))[row]

    def get_location_rules(self, dispersions: Array, node_count: int) -> QuadratureRule:
        """Return a Gauss rule of `node_count` locations for each of `dispersions`."""
        distinct, row = np.unique(dispersions, return_inverse=True)
        keys = [(dispersion, node_count) for dispersion in distinct.tolist()]
        if missing := [key for key in keys if key not in self._rules]:
            measure = self._get_discretization([dispersion for dispersion, _ in missing])
            rules = build_location_rules(self.posterior, measure, np.full(len(missing), node_count))
            self._rules |= zip(missing, rules.split(len(missing)), strict=True)
        return QuadratureRule.concatenate([self._rules[key] for key in keys]).select_batch(row)


def _map_into_bounds(x: Array, bounds: Array) -> tuple[Array, Array]:
    """Map `x` into `bounds` by a logistic or softplus; also return the log Jacobian."""
    if np.isfinite(bounds).all():
        logit = (x - bounds.mean()) * 4 / np.ptp(bounds)
        log_below, log_above = -np.logaddexp(0, -logit), -np.logaddexp(0, logit)
        return bounds[0] + np.ptp(bounds) * np.exp(log_below), log_below + log_above + np.log(4)
    for bound, sign in zip(bounds, (1, -1), strict=True):
        if np.isfinite(bound):
            inward = sign * (x - bound)
            return bound + sign * np.logaddexp(0, inward), -np.logaddexp(0, -inward)
    return x, np.zeros(len(x))
