"""Quadrature rules over the hyperposterior.

The dispersion's range is split into cells, and each cell gets the Gauss rule of the posterior
within it. At each dispersion node the location is treated likewise. So the nodes follow the mass
under any hyperprior, and their number follows how fast the groups' posteriors change.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from priorly.model.pooling.hyperposterior import Hyperposterior
from priorly.numerics.arrays import Array, Index
from priorly.numerics.gauss_rules import QuadratureRule, build_gauss_rule

_MIN_LOG_WEIGHT = -42.0
_MAX_CELL_WIDTHS = 8.0
"""The maximum length of a location cell, in prior widths."""
_LOG_CELL_RATIO = 1.5
_WEIGHT_EXPONENT = 0.55
_ASINH_SCALE = 3.0
_CLIP_RADIUS = 40.0
"""On a logarithmic scale, a location beyond this distance affects no group that has data."""
_NODE_COUNTS = np.arange(1, 41)[:, None]


class DispersionRule(NamedTuple):
    u: Array
    log_weights: Array
    log_importance: Array
    """The log weight of a node's cell, or its log contribution to a moment if that is larger."""


class HyperparameterRule(NamedTuple):
    locations: Array
    dispersions: Array
    log_weights: Array
    is_resolved: Array
    """Whether the priors at neighbouring locations overlap enough to sum to a smooth density."""


class QuadratureOptions(NamedTuple):
    tolerance: float
    min_cell_width: float
    """Below u = 1, cells shrink geometrically toward 0, down to this width."""
    max_locations: int | None = None
    """Nodes per dispersion. None means as many as are needed to resolve the prior."""
    min_relative_width: float = 1 / 25
    """A prior narrower than this fraction of the location's standard error is not resolved."""
    min_nodes: int = 2
    """The minimum when there is a single cell. More nodes extend further into the tails."""
    is_even: bool = False
    """Whether the integrand is a function of the squared dispersion, so needs no node near 0."""
    shift: float = 0.0
    extra_nodes: int = 0
    """Comparing two rules estimates the error only if their nodes differ. So `shift` lowers the
    cell edges, and `extra_nodes` are added when there is a single cell.
    """


def build_dispersion_rule(
    posterior: Hyperposterior, options: QuadratureOptions, min_nodes: int = 2
) -> DispersionRule:
    """Return a composite Gauss rule for the posterior of `u`, with at least `min_nodes` a cell."""
    geometric_edges = np.exp(np.arange(0, np.log(options.min_cell_width), -_LOG_CELL_RATIO))
    breakpoints = np.concatenate([geometric_edges[:0:-1], np.arange(1, 100.0) - options.shift])
    u, log_weights, _ = posterior.discretize_u(np.concatenate([breakpoints, breakpoints * 0.6]))
    excess = np.maximum(u - u[np.argmax(log_weights)], 0)
    importance = log_weights + posterior.tail_moments * excess
    if not posterior.pooling.scale.has_units:
        u = np.minimum(u, posterior.log_dispersion_to_u(np.log(posterior.max_dispersion)))
    keep = importance > _MIN_LOG_WEIGHT
    u, log_weights, importance = u[keep], log_weights[keep], importance[keep]
    if np.ptp(u) < min(1, u.min()):
        breakpoints = breakpoints[:0]
    used, cells = np.unique(np.searchsorted(breakpoints, u), return_inverse=True)
    weight = np.minimum(QuadratureRule(u, importance, cells).log_totals(len(used)), 0)
    low, high = QuadratureRule(u, log_weights, cells).compute_bounds(len(used))
    # Between 0 and 1, integrands vary with log(u).
    graded = (used > 0) & (high <= 1)
    power = 2 if options.is_even else 1
    coordinate = np.where(graded[cells], np.log(u), u**power)
    length = np.where(graded, np.log(high / low), (high - low) / np.minimum(high, 1))
    # The integrands are analytic in a strip, whose width sets the rate of convergence.
    graded_weight = weight * np.where(graded, 1 / _WEIGHT_EXPONENT, 1)
    log_accuracy = _compute_log_accuracy(graded_weight, options.tolerance)
    counts = np.ceil(np.nan_to_num(log_accuracy / (2 * np.arcsinh(1.2 / length))))
    shifts = _measure_posterior_shifts(posterior, low, high)
    counts = np.maximum(counts, _compute_node_count(shifts, log_accuracy))
    if len(used) == 1:
        counts = np.maximum(counts, options.min_nodes) + options.extra_nodes
    measure = QuadratureRule(coordinate, log_weights, cells)
    rule = build_gauss_rule(measure, np.maximum(counts, min_nodes).astype(int))
    nodes = np.where(graded[rule.batch_index], np.exp(rule.points), rule.points ** (1 / power))
    return DispersionRule(nodes, rule.log_weights, weight[rule.batch_index])


def _compute_log_accuracy(log_weight: Array, tolerance: float) -> Array:
    """Return -log of a cell's tolerance, which low weight relaxes only in part, for the tails."""
    return np.maximum(_WEIGHT_EXPONENT * log_weight - np.log(tolerance), 1)


def _compute_node_count(widths: Array, log_accuracy: Array) -> Index:
    """Return the Gauss nodes needed for a Gaussian over `widths` sds, to exp(-`log_accuracy`)."""
    log_error = _NODE_COUNTS * np.log(widths**2 / 32) - gammaln(_NODE_COUNTS + 1)
    counts: Index = np.minimum((log_error > -log_accuracy).sum(axis=0) + 1, len(_NODE_COUNTS))
    return counts


def _measure_posterior_shifts(posterior: Hyperposterior, low: Array, high: Array) -> Array:
    """Return the largest shift of a group's posterior across each cell of `u`, in its sds."""
    evidence = posterior.evidence
    dispersions = posterior.u_to_dispersion(np.concatenate([low, high]))
    conditionals = posterior.slices.discretize_location(dispersions)
    locations, errors = conditionals.compute_moments(len(dispersions))
    prior = evidence.build_prior(locations[:, None], dispersions[:, None])
    informative = np.flatnonzero(evidence.is_informative)
    if not len(informative):
        return np.zeros(len(low))
    sds = np.hypot(evidence.errors, dispersions[0])
    z_scores = np.abs(evidence.estimates - evidence.origin) / sds
    outliers = evidence.data.take(informative[np.argsort(-z_scores[informative])[:20]])
    mean, width = evidence.approximate_moments(evidence.update_prior(prior, outliers))
    mean = mean.reshape(2, len(low), -1)
    width = np.hypot(width, errors[:, None]).reshape(2, len(low), -1)
    shifts: Array = np.nan_to_num(np.abs(mean[1] - mean[0]) / width.min(axis=0)).max(axis=1)
    return shifts


def build_joint_rule(posterior: Hyperposterior, options: QuadratureOptions) -> HyperparameterRule:
    """Return a nested rule over dispersion and location."""
    evidence, slices, tolerance = posterior.evidence, posterior.slices, options.tolerance
    dispersion_rule = build_dispersion_rule(posterior, options)
    dispersions, slice_count = posterior.u_to_dispersion(dispersion_rule.u), len(dispersion_rule.u)

    def discretize_slices(breakpoints: Array | None = None) -> QuadratureRule:
        measure = slices.discretize_location(dispersions, breakpoints).normalize(slice_count)
        return clip_rule_locations(posterior, measure)

    def combine_rules(rule: QuadratureRule, index: Index, resolved: Array) -> HyperparameterRule:
        log_weights = rule.log_weights + dispersion_rule.log_weights[index]
        return HyperparameterRule(rule.points, dispersions[index], log_weights, resolved[index])

    conditionals = discretize_slices()
    if options.max_locations is not None:
        log_accuracy = _compute_log_accuracy(dispersion_rule.log_importance, tolerance)
        fraction = log_accuracy / -np.log(tolerance)
        counts = np.maximum(np.ceil(options.max_locations * fraction), 2).astype(int)
        rule = build_location_rules(posterior, conditionals, counts)
        return combine_rules(rule, rule.batch_index, np.zeros(slice_count, bool))
    bulk = conditionals.take(conditionals.log_weights > _MIN_LOG_WEIGHT)
    low, high = bulk.compute_bounds(slice_count)
    _, error = conditionals.compute_moments(slice_count)
    priors = evidence.build_prior(bulk.points, dispersions[bulk.batch_index])
    _, widths = evidence.approximate_moments(priors)
    width = -bulk.reduce_max(-widths, slice_count)
    # On a logarithmic scale even a very wide prior has a steep edge, about this wide.
    max_width = np.inf if posterior.pooling.scale.has_units else 0.8
    resolved = (width > options.min_relative_width * error) | (width > max_width)
    width = np.maximum(np.minimum(width, max_width), (high - low) * options.min_relative_width / 40)
    width = np.where(resolved, width, error)
    cells = np.maximum(np.ceil((high - low) / (_MAX_CELL_WIDTHS * width)), 1).astype(int)
    cells[high == low] = 1
    length = (high - low) / cells
    multiples = np.arange(2 * cells.max() + 1)[:, None] / 2
    breakpoints = np.where(multiples <= cells, low + length * multiples, np.nan)
    points, log_weights, batch_index = discretize_slices(breakpoints)
    position = np.nan_to_num((points - low[batch_index]) / length[batch_index])
    cell_index = np.clip(position, 0, cells[batch_index] - 1).astype(int)
    slice_index = np.repeat(np.arange(slice_count), cells)
    first_cell = np.cumsum(cells) - cells
    cell_measure = QuadratureRule(points, log_weights, first_cell[batch_index] + cell_index)
    cell_measure = cell_measure.take(log_weights > _MIN_LOG_WEIGHT - 5)
    weight = cell_measure.log_totals(len(slice_index)) + dispersion_rule.log_importance[slice_index]
    log_accuracy = _compute_log_accuracy(weight, tolerance)
    counts = _compute_node_count((length / width)[slice_index], log_accuracy)
    min_counts = np.where(cells[slice_index] == 1, options.min_nodes, 3)
    rule = build_gauss_rule(cell_measure, np.maximum(counts, min_counts))
    return combine_rules(rule, slice_index[rule.batch_index], resolved)


def build_location_rules(
    posterior: Hyperposterior, measure: QuadratureRule, counts: Index
) -> QuadratureRule:
    """Return Gauss rules of `counts` nodes, concentrated near the data on a logarithmic scale."""
    if posterior.pooling.scale.has_units:
        return build_gauss_rule(measure, counts)
    location, _ = posterior.pooled_estimate
    points = np.arcsinh((measure.points - location) / _ASINH_SCALE)
    rule = build_gauss_rule(measure._replace(points=points), counts)
    return rule._replace(points=location + _ASINH_SCALE * np.sinh(rule.points))


def clip_locations(posterior: Hyperposterior, locations: Array) -> Array:
    if posterior.pooling.scale.has_units:
        return locations
    location, width = posterior.pooled_estimate
    return np.clip(
        locations, location - _CLIP_RADIUS - 10 * width, location + _CLIP_RADIUS + 10 * width
    )


def clip_rule_locations(posterior: Hyperposterior, measure: QuadratureRule) -> QuadratureRule:
    return measure._replace(points=clip_locations(posterior, measure.points))
