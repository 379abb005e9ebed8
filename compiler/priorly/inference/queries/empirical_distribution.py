"""The empirical distribution of an expression, from quasi-Monte Carlo samples."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from priorly.distributions.base import Distribution, Points, Region, plain
from priorly.expressions.nodes import Node
from priorly.inference.queries.arithmetic import evaluate_expression
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.qmc import QmcSampler, split_batch
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.qmc import QmcEstimate
from priorly.numerics.special import ignore_float_errors

_POINTS = 2**13
_LEVELS = ndtr(np.linspace(-4.2, 4.2, 4201))
_SMOOTHING_RADIUS = 60


@dataclass(frozen=True, eq=False)
class EmpiricalDistribution(Distribution):
    quantiles: Array
    """The quantiles at `_LEVELS`, of shape `(levels, batch)`."""
    errors: Array
    """The absolute error of each quantile."""

    method = "qmc"

    @classmethod
    def from_expression(cls, tree: Node, context: EvaluationContext) -> EmpiricalDistribution:
        def evaluate_draws(drawn: EvaluationContext) -> Array:
            return evaluate_expression(tree, drawn.fixed).value

        quantiles, errors = [], []
        for element in split_batch(context):
            sampler = QmcSampler(element, context.get_free_variables(tree), evaluate_draws)
            values = np.sort(sampler.draw_values(_POINTS))
            pooled = np.sort(values, axis=None)[(_LEVELS * values.size).astype(int)]
            by_scramble = QmcEstimate(values[:, (_LEVELS * _POINTS).astype(int)].T, _POINTS)
            quantiles.append(pooled)
            errors.append(by_scramble.error + np.abs(np.gradient(pooled)))
        return cls(np.transpose(quantiles), np.transpose(errors))

    def _look_up_level(self, table: Array, q: ArrayLike) -> Array:
        row = np.minimum(np.searchsorted(_LEVELS, q), len(_LEVELS) - 1)
        result: Array = table[row, np.arange(self.size)]
        return result

    def _find_row(self, x: Points) -> Array:
        values = plain(x)
        shape = np.broadcast_shapes(values.shape, (self.size,))
        values = np.broadcast_to(values, shape).reshape(-1, self.size)
        rows = [np.searchsorted(*pair) for pair in zip(self.quantiles.T, values.T, strict=True)]
        return np.transpose(rows).reshape(shape)

    def support(self) -> tuple[Array, Array]:
        return self.quantiles[0], self.quantiles[-1]

    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        return ExtendedFloat(self._look_up_level(self.quantiles, np.subtract(1, q) if upper else q))

    def get_quantile_error(self, q: ArrayLike) -> Array:
        """Return the error of the quantile at `q`; infinite beyond the sampled tails."""
        is_resolved = np.abs(np.subtract(q, 0.5)) < 0.5 - 4 / _POINTS
        return np.where(is_resolved, self._look_up_level(self.errors, q), np.inf)

    @ignore_float_errors
    def logcdf(self, x: Points) -> Array:
        return np.log(np.concatenate([[0], _LEVELS[:-1], [1]])[self._find_row(x)])

    @ignore_float_errors
    def logsf(self, x: Points) -> Array:
        return np.log(-np.expm1(self.logcdf(x)))

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        """Return a finite-difference estimate, accurate enough only for charts."""
        row, group = self._find_row(x), np.arange(self.size)
        low = np.maximum(row - _SMOOTHING_RADIUS, 0)
        high = np.minimum(row + _SMOOTHING_RADIUS, len(_LEVELS) - 1)
        width = self.quantiles[high, group] - self.quantiles[low, group]
        inside = (row > 0) & (row < len(_LEVELS))
        return np.where(inside, np.log((_LEVELS[high] - _LEVELS[low]) / width), -np.inf)

    def mode(self) -> Array:
        """Return NaN: a sample gives no error bound for the mode."""
        return np.full(self.size, np.nan)

    def hdi(self, level: float) -> Region:
        """Return NaN: a sample does not determine the number of intervals in the region."""
        return Region(np.full((self.size, 1, 2), np.nan), np.full(self.size, np.nan))
