"""Marginal posteriors of each group's parameter and of the population mean.

A group's density is its likelihood times its leave-one-out predictive prior. That is a sum over
quadrature nodes of the conditional prior, times the node's weight over the group's own evidence:
one matrix product for all groups. It is smooth however sharp the likelihood is, so a few hundred
interpolation points, shared by all groups, represent it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.family.statistics import Statistics
from priorly.model.likelihood import Likelihood
from priorly.model.pooling.evidence import split_into_chunks
from priorly.model.pooling.hyperposterior import Hyperposterior
from priorly.model.pooling.quadrature import (
    HyperparameterRule,
    QuadratureOptions,
    build_dispersion_rule,
)
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.gauss_rules import get_legendre_rule
from priorly.numerics.interpolation import fit_log_factors
from priorly.numerics.quadrature import log_sum_exp
from priorly.numerics.special import ignore_float_errors

_NODES, _WEIGHTS = get_legendre_rule(32)

_KERNEL_WIDTHS = 7.5
_LOG_FLOOR = -345.0
"""Products of smaller factors would be subnormal, which is very slow."""


@dataclass(frozen=True)
class _AsinhTransform:
    """y = asinh((z - location) / width): linear near `location`, logarithmic far from it."""

    location: float
    width: float

    def to_asinh(self, z: Array) -> Array:
        return np.arcsinh((z - self.location) / self.width)

    def from_asinh(self, y: Array) -> Array:
        return self.location + self.width * np.sinh(y)

    def build_edges(self, points: Array, margin: float) -> Array:
        y = self.to_asinh(points[np.isfinite(points)])
        low, high = y.min() - margin, y.max() + margin
        return np.linspace(low, high, int(high - low) + 2)


def compute_group_moments(
    posterior: Hyperposterior, rule: HyperparameterRule, data: Statistics
) -> tuple[Array, Array]:
    """Return each group's mean and standard deviation, by the law of total variance."""
    evidence, weights = posterior.evidence, np.exp(rule.log_weights - log_sum_exp(rule.log_weights))
    prior = evidence.build_prior(rule.locations[:, None], rule.dispersions[:, None])
    mean, sd = np.empty((2, len(data)))
    for chunk in split_into_chunks(len(data), len(weights)):
        conditional = evidence.update_prior(prior, data.take(np.arange(len(data))[chunk]))
        means, sds = conditional.mean(), conditional.sd()
        reference, scale = means[weights.argmax()], sds.max(axis=0)
        mean[chunk] = reference + weights @ (means - reference)
        sd[chunk] = scale * np.sqrt(weights @ (np.hypot(sds, means - mean[chunk]) / scale) ** 2)
    return mean, sd


class GroupDensities:
    """The posterior densities of the groups in `data`."""

    def __init__(self, posterior: Hyperposterior, rule: HyperparameterRule, data: Statistics):
        evidence, scale = posterior.evidence, posterior.pooling.scale
        self._scale, self._likelihood = scale, Likelihood(evidence.family, (data,))
        priors = evidence.build_prior(rule.locations, rule.dispersions)
        top_nodes = rule.log_weights.argmax(axis=0, keepdims=True)
        x = _get_breakpoints(evidence.update_prior(priors.take(top_nodes), data))
        self._breakpoints = x.broadcast_to((len(x.value), len(data)))
        self._low, self._high = (np.ravel(bound)[0] for bound in priors.support())
        points = np.concatenate(
            [scale.to_unconstrained(_get_breakpoints(priors)), scale.to_unconstrained(x)], None
        )
        location, error = posterior.pooled_estimate
        min_width = np.hypot(error, evidence.approximate_moments(priors)[1].min())
        if error > 0 and not (rule.dispersions < posterior.dispersion_scale).any():
            location = float(rule.locations[top_nodes[0]])
        self._axis = axis = _AsinhTransform(
            location, min_width if scale.has_units else min(min_width, 1)
        )
        predict = _build_log_predictive(posterior, rule, data)

        def log_factor(y: Array) -> Array:
            theta = scale.from_unconstrained(axis.from_asinh(y)[:, None])
            logs: Array = self._likelihood.log(theta) + np.log(np.cosh(y))[:, None]
            return logs

        edges = axis.build_edges(points, margin=1.6)
        self._log_predictive = fit_log_factors(
            lambda y: predict(axis.from_asinh(y)), edges, posterior.noise_level, log_factor
        )

    @ignore_float_errors
    def _log_kernel(self, theta: ExtendedFloat, group_index: Index) -> Array:
        predicted = self._log_predictive(
            self._axis.to_asinh(self._scale.to_unconstrained(theta)), group_index
        )
        return (
            self._likelihood.log(theta, group_index) + predicted - self._scale.log_jacobian(theta)
        )

    def tabulate(self) -> Distribution:
        hints = self._breakpoints.value
        return distributions.TabulatedDistribution(
            self._log_kernel, self._low, self._high, hints, single_piece_first=True
        )


def _get_breakpoints(distribution: Distribution) -> ExtendedFloat:
    return distribution.from_unconstrained(distribution.get_breakpoints())[0]


def _build_log_predictive(
    posterior: Hyperposterior, rule: HyperparameterRule, data: Statistics
) -> Callable[[Array], Array]:
    """Return the leave-one-out log density on the unconstrained scale, shape (points, groups)."""
    evidence = posterior.evidence
    locations, dispersions, log_weights, _ = (part[rule.is_resolved] for part in rule)
    weights = log_weights[:, None] - evidence.evaluate_per_group(locations, dispersions, data)
    log_max = weights.max(axis=0, initial=-np.inf)
    scaled = np.exp(np.maximum(weights - log_max, _LOG_FLOOR))

    def sum_resolved_nodes(z: Array) -> Array:
        kernel = _evaluate_log_prior(posterior, locations, dispersions, z[:, None])
        kernel_max = kernel.max(axis=1, keepdims=True, initial=-1e300)
        sums = np.exp(np.maximum(kernel - kernel_max, _LOG_FLOOR)) @ scaled
        log_density: Array = np.log(sums) + kernel_max + log_max
        # Where the two factors peak at different nodes, their scaled product can underflow.
        point, group = np.nonzero((sums < np.exp(_LOG_FLOOR + 45)) & (kernel_max > -1e300))
        for chunk in split_into_chunks(len(point), len(locations)):
            index = point[chunk], group[chunk]
            log_density[index] = log_sum_exp(kernel[index[0]].T + weights[:, index[1]])
        return log_density

    unresolved_terms = []
    for dispersion in np.unique(rule.dispersions[~rule.is_resolved]):
        log_weight = log_sum_exp(rule.log_weights[rule.dispersions == dispersion])
        log_weight -= posterior.slices.compute_log_totals(np.array([dispersion]))[0]
        unresolved_terms.append(
            partial(_convolve_narrow_prior, posterior, data, dispersion, float(log_weight))
        )

    def log_predictive(z: Array) -> Array:
        chunks = [z[chunk] for chunk in split_into_chunks(len(z), len(locations) // 4)]
        log_density = np.concatenate([sum_resolved_nodes(z_chunk) for z_chunk in chunks])
        for term in unresolved_terms:
            log_density = np.logaddexp(log_density, term(z))
        return log_density

    return log_predictive


def _evaluate_log_prior(
    posterior: Hyperposterior, locations: Array, dispersions: Array, z: Array
) -> Array:
    scale = posterior.pooling.scale
    theta = scale.from_unconstrained(z)
    prior = posterior.evidence.build_prior(locations, dispersions)
    logs = prior.logpdf(theta) + scale.log_jacobian(theta)
    return np.where(logs < np.inf, logs, -np.inf)


def _convolve_narrow_prior(
    posterior: Hyperposterior, data: Statistics, dispersion: float, log_weight: float, z: Array
) -> Array:
    """Integrate over locations near each `z`, for a `dispersion` too small for the rule."""
    evidence, slices, dispersions = posterior.evidence, posterior.slices, np.array([dispersion])
    radius = _KERNEL_WIDTHS * evidence.approximate_moments(evidence.build_prior(z, dispersions))[1]
    low, high = (np.clip(bound, *slices.bounds) for bound in (z - radius, z + radius))
    active_index = np.flatnonzero(high > low)
    half_width = (high - low)[active_index] / 2
    locations = low[active_index] + half_width * (1 + _NODES[:, None])
    logs = slices.log_density(locations, dispersions) + log_weight
    log_prior = _evaluate_log_prior(posterior, locations, dispersions, z[active_index])
    logs += log_prior + np.log(_WEIGHTS[:, None] * half_width)
    log_density = np.full((len(z), len(data)), -np.inf)
    for chunk in split_into_chunks(len(active_index), len(data)):
        nodes = locations[:, chunk]
        group_evidence = evidence.evaluate_per_group(
            nodes.ravel(), np.full(nodes.size, dispersion), data
        )
        terms = logs[:, chunk, None] - group_evidence.reshape(*nodes.shape, -1)
        log_density[active_index[chunk]] = log_sum_exp(np.where(terms < np.inf, terms, -np.inf))
    return log_density


def build_mean_marginal(posterior: Hyperposterior) -> Distribution:
    """Return the posterior of the population mean."""
    slices, scale = posterior.slices, posterior.pooling.scale
    hyperprior = slices.hyperprior
    if hyperprior.discrete:
        return hyperprior
    options = QuadratureOptions(1e-11, 1.0, is_even=True)
    u, log_weights, _ = build_dispersion_rule(posterior, options, min_nodes=16)
    dispersions = posterior.u_to_dispersion(u)
    conditionals = slices.discretize_location(dispersions)
    log_weights = log_weights - conditionals.log_totals(len(u))
    top_nodes = np.argsort(-conditionals.log_weights - log_weights[conditionals.batch_index])[:200]
    location, error = posterior.pooled_estimate
    if slices.interpolant is not None:
        location, error = float(np.mean(slices.bounds)), float(np.ptp(slices.bounds)) / 4
    axis = _AsinhTransform(location, error)

    def log_evidence(y: Array) -> Array:
        logs = slices.log_evidence(axis.from_asinh(y)[:, None], dispersions)
        return log_sum_exp(logs + log_weights, 1)[:, None]

    def log_importance(y: Array) -> Array:
        return (slices.log_hyperprior(axis.from_asinh(y)) + np.abs(y))[:, None]

    edges = axis.build_edges(conditionals.points, margin=0)
    interpolant = fit_log_factors(log_evidence, edges, posterior.noise_level, log_importance)

    @np.errstate(all="ignore")
    def log_kernel(mean: ExtendedFloat, _: Index) -> Array:
        log_prior: Array = hyperprior.log_kernel(mean.map(lambda x: x[..., None]))[..., 0]
        return log_prior + interpolant(axis.to_asinh(scale.to_unconstrained(mean)))

    breakpoints = np.concatenate(
        [np.quantile(conditionals.points[top_nodes], [0, 0.5, 1]), slices.breakpoints]
    )
    return distributions.TabulatedDistribution(
        log_kernel, *hyperprior.support(), scale.from_unconstrained(breakpoints).value[:, None]
    )
