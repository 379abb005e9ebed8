"""Quadrature grids over one group's statistic, for sums and integrals up to any cutoff."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import legendre

from priorly.inference.design.boundary.ranges import StatisticRange, StatisticScale
from priorly.inference.design.study import ExactLimitError
from priorly.numerics.arrays import Array
from priorly.numerics.gauss_rules import get_legendre_rule

_MAX_INTEGER_NODES, _MAX_NODES = 20_000, 5000
_NODES, _WEIGHTS = get_legendre_rule(20)
_LAGRANGE = np.linalg.inv(legendre.legvander(_NODES, len(_NODES) - 1))
_LAGRANGE_INTEGRALS = legendre.legint(_LAGRANGE, lbnd=-1)


class IntegerGrid:
    def __init__(self, scale: StatisticScale, extent: StatisticRange):
        if (extent.high - extent.low).item() > _MAX_INTEGER_NODES:
            raise ExactLimitError
        self.scale, self.nodes = scale, np.arange(extent.low.item(), extent.high.item() + 1)
        self.weights = np.ones(len(self.nodes))

    def compute_partial_weights(self, cutoffs: Array) -> Array:
        """Return weights `(cutoffs, nodes)` for the sum or integral up to each cutoff."""
        return (self.nodes <= cutoffs[:, None]).astype(float)


class GaussLegendreGrid:
    def __init__(
        self, scale: StatisticScale, extent: StatisticRange, width: float, breakpoints: Array
    ):
        panel_count = np.ceil((extent.high - extent.low).item() / width)
        if panel_count * len(_NODES) > _MAX_NODES:
            raise ExactLimitError
        uniform_edges = np.linspace(extent.low, extent.high, int(panel_count) + 1).ravel()
        self.scale = scale
        self.edges = np.union1d(uniform_edges, breakpoints.clip(extent.low, extent.high))
        self.midpoints = (self.edges[1:] + self.edges[:-1]) / 2
        self.half_widths = np.diff(self.edges) / 2
        self.nodes = (self.midpoints[:, None] + self.half_widths[:, None] * _NODES).ravel()
        self.weights = (self.half_widths[:, None] * _WEIGHTS).ravel()

    def compute_partial_weights(self, cutoffs: Array) -> Array:
        local_x = (cutoffs[:, None] - self.midpoints) / self.half_widths
        weights = np.where(local_x[..., None] >= 1, _WEIGHTS, 0.0)
        inside = np.abs(local_x) < 1
        weights[inside] = legendre.legval(local_x[inside], _LAGRANGE_INTEGRALS).T
        return (weights * self.half_widths[:, None]).reshape(len(cutoffs), -1)

    def evaluate_truncated(self, kernel: Callable[[Array], Array], cutoffs: Array) -> Array:
        """Evaluate functions that each drop to 0 at one of `cutoffs`; shape `(nodes, cutoffs)`.

        In the panel that contains the cutoff, the values are those of the L2 polynomial projection.
        """
        values = kernel(self.nodes[:, None]).reshape(len(self.midpoints), len(_NODES), len(cutoffs))
        panel = (np.searchsorted(self.edges, cutoffs) - 1).clip(0, len(self.midpoints) - 1)
        local_cutoff = ((cutoffs - self.midpoints[panel]) / self.half_widths[panel]).clip(-1, 1)
        # A quadratic substitution clusters points at the cutoff, where a density may be infinite.
        root = (1 - _NODES[:, None]) / 2
        points = local_cutoff - (local_cutoff + 1) * root**2
        weighted = kernel(self.midpoints[panel] + self.half_widths[panel] * points)
        weighted *= _WEIGHTS[:, None] * root * (local_cutoff + 1)
        projection = (legendre.legval(points, _LAGRANGE) * weighted).sum(axis=1).T / _WEIGHTS
        values[panel, :, np.arange(len(cutoffs))] = projection
        return values.reshape(len(self.nodes), len(cutoffs))


type StatisticGrid = IntegerGrid | GaussLegendreGrid
