"""Gauss rules: the classical ones, and those of a discretized positive function."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import hermite_e, legendre

from priorly.numerics.arrays import Array, Index
from priorly.numerics.columns import expand_run_lengths
from priorly.numerics.quadrature import (
    ENDPOINT_NODE,
    LogIntegrand,
    PanelRule,
    log_sum_exp_by_group,
    refine_panels,
)

_DISCRETIZATION_RTOL = 1e-13


@cache
def get_legendre_rule(node_count: int, low: float = -1, high: float = 1) -> tuple[Array, Array]:
    """Return the Gauss-Legendre nodes and weights on [`low`, `high`]. Do not modify them."""
    nodes, weights = legendre.leggauss(node_count)
    half_width = (high - low) / 2
    return (low + half_width) + half_width * nodes, half_width * weights


def get_hermite_rule(node_count: int) -> tuple[Array, Array]:
    """Return the Gauss-Hermite nodes and weights for the weight function exp(-x²/2)."""
    return hermite_e.hermegauss(node_count)


class QuadratureRule(NamedTuple):
    """A batch of discrete measures: weighted points, each with the index of its measure."""

    points: Array
    log_weights: Array
    batch_index: Index

    def take(self, keep: Array) -> QuadratureRule:
        return QuadratureRule(*(part[keep] for part in self))

    @classmethod
    def concatenate(cls, parts: Sequence[QuadratureRule]) -> QuadratureRule:
        """Build a batch in which each of `parts` is one measure."""
        points, log_weights, _ = map(np.concatenate, zip(*parts, strict=True))
        sizes = [len(part.points) for part in parts]
        return cls(points, log_weights, np.repeat(np.arange(len(parts)), sizes))

    def select_batch(self, indices: Index) -> QuadratureRule:
        """Select the measures `indices`, which may repeat. `batch_index` must be sorted."""
        first = np.searchsorted(self.batch_index, indices, "left")
        stop = np.searchsorted(self.batch_index, indices, "right")
        batch_index, rank = expand_run_lengths(stop - first)
        selected = first[batch_index] + rank
        return QuadratureRule(self.points[selected], self.log_weights[selected], batch_index)

    def split(self, batch_size: int) -> list[QuadratureRule]:
        order = np.argsort(self.batch_index, kind="stable")
        boundaries = np.searchsorted(self.batch_index[order], np.arange(1, batch_size))
        return [self.take(index) for index in np.split(order, boundaries)]

    def log_totals(self, batch_size: int) -> Array:
        return log_sum_exp_by_group(self.log_weights, self.batch_index, batch_size)

    def normalize(self, batch_size: int) -> QuadratureRule:
        log_totals = self.log_totals(batch_size)
        return self._replace(log_weights=self.log_weights - log_totals[self.batch_index])

    def reduce_max(self, values: Array, batch_size: int) -> Array:
        maxima = np.full(batch_size, -np.inf)
        np.maximum.at(maxima, self.batch_index, values)
        return maxima

    def compute_bounds(self, batch_size: int) -> tuple[Array, Array]:
        return -self.reduce_max(-self.points, batch_size), self.reduce_max(self.points, batch_size)

    def compute_moments(self, batch_size: int) -> tuple[Array, Array]:
        """Return the mean and standard deviation of each measure."""
        points, log_weights, batch_index = self.normalize(batch_size)
        weights = np.exp(log_weights)
        start = self.reduce_max(np.where(log_weights > -20, points, -np.inf), batch_size)
        offset = np.bincount(batch_index, weights * (points - start[batch_index]), batch_size)
        deviations = points - start[batch_index] - offset[batch_index]
        radius = np.maximum(self.reduce_max(np.abs(deviations), batch_size), 1e-300)
        scaled = deviations / radius[batch_index]
        variance = np.bincount(batch_index, weights * scaled**2, batch_size)
        return start + offset, radius * np.sqrt(variance)


class _LegendrePanelRule(PanelRule):
    """Gauss-Legendre, for the fewest weighted nodes. The endpoints only check the estimate."""

    interior_nodes, weights = get_legendre_rule(16)
    nodes = np.r_[-ENDPOINT_NODE, interior_nodes, ENDPOINT_NODE]
    _to_coefficients = np.linalg.inv(legendre.legvander(interior_nodes, 15))

    def estimate_mean(self, values: Array, low: Array, high: Array) -> tuple[Array, Array]:
        interior = values[:, 1:-1]
        largest = interior.max(axis=1)
        last_terms = np.abs(self._to_coefficients[-3:] @ interior).max(axis=1)
        # The rule is exact to twice the degree of the series, so the error is squared.
        error = np.where(largest < np.exp(-2), 1, last_terms**2 / largest)
        return self.weights @ interior / 2, error / 2


def discretize_density(log_density: LogIntegrand, breakpoints: Array) -> QuadratureRule:
    """Build adaptive composite Gauss-Legendre rules, one for each column of `breakpoints`.

    The breakpoints need not be sorted, and NaN is padding. Every peak needs one near it.
    """
    rule, edges = _LegendrePanelRule(), np.fmax.accumulate(np.sort(breakpoints, axis=0))
    panels = refine_panels(
        log_density, edges, _DISCRETIZATION_RTOL, min_tail=1, rule=rule, keep_values=True
    )
    points = rule.compute_nodes(panels.low, panels.high)[1:-1]
    weights = rule.weights[:, None] * (panels.high - panels.low) / 2
    log_weights = panels.log_values[1:-1] + np.log(weights)
    batch_index = np.broadcast_to(panels.batch_index, points.shape)
    return QuadratureRule(points, log_weights, batch_index).take(log_weights > -np.inf)


def build_gauss_rule(measure: QuadratureRule, node_counts: Index) -> QuadratureRule:
    """Compress each measure to its Gauss rule with `node_counts` nodes.

    The Stieltjes procedure gives the recurrence of the orthogonal polynomials, and the eigenvectors
    of the Jacobi matrix give the rule (Golub and Welsch, Mathematics of Computation 23, 1969).
    """
    batch_size, batch_index = len(node_counts), measure.batch_index
    totals, (low, high) = measure.log_totals(batch_size), measure.compute_bounds(batch_size)
    span = np.where(high > low, high - low, 1)
    x = (measure.points - low[batch_index]) / span[batch_index]
    node_counts = np.minimum(node_counts, np.bincount(batch_index, minlength=batch_size))
    diagonal, off_diagonal = np.zeros((2, node_counts.max() + 1, batch_size))
    current, previous = np.exp((measure.log_weights - totals[batch_index]) / 2), np.zeros(len(x))
    for k in range(node_counts.max()):
        diagonal[k] = np.bincount(batch_index, x * current * current, batch_size)
        residual = (x - diagonal[k, batch_index]) * current
        residual -= off_diagonal[k, batch_index] * previous
        off_diagonal[k + 1] = np.sqrt(np.bincount(batch_index, residual**2, batch_size))
        # The recurrence terminates if the measure has fewer support points.
        node_counts[(off_diagonal[k + 1] < 1e-9) & (node_counts > k)] = k + 1
        current, previous = residual / np.maximum(off_diagonal[k + 1, batch_index], 1e-9), current
    rules = []
    for node_count in np.unique(node_counts[node_counts > 0]):
        index, steps = np.flatnonzero(node_counts == node_count), np.arange(node_count)
        jacobi = np.zeros((len(index), node_count, node_count))
        jacobi[:, steps, steps] = diagonal[:node_count, index].T
        jacobi[:, steps[1:], steps[:-1]] = off_diagonal[1:node_count, index].T
        nodes, vectors = np.linalg.eigh(jacobi)
        points = low[index, None] + span[index, None] * np.clip(nodes, 0, 1)
        log_weights = totals[index, None] + 2 * np.log(np.abs(vectors[:, 0]))
        rules.append((points.ravel(), log_weights.ravel(), np.repeat(index, node_count)))
    result = QuadratureRule(*map(np.concatenate, zip(*rules, strict=True)))
    return result.take(result.log_weights > -np.inf)
