"""Quantiles of distributions whose shape parameters vary between groups."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.algorithms import quantiles
from priorly.distributions.continuous.shape_interpolation import MIN_POINTS, interpolate_cached
from priorly.distributions.named import ClosedFormTailMixin
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors

_MAX_SHARED_PROBABILITIES = 32


class InterpolatedQuantileMixin(ClosedFormTailMixin):
    """Computes each quantile by the fastest of three methods that is accurate for it.

    Large batches are interpolated over the shape parameters. Small ones use SciPy's inverse, in the
    range where it is fast and accurate. Newton's method on the log tail is the fallback.
    """

    @abstractmethod
    def _get_shape_coordinates(self) -> tuple[Array, Array | None]:
        """Return the shape as a width (0 in the normal limit) and a fraction in (0, 1) or None."""

    @classmethod
    @abstractmethod
    def _from_shape_coordinates(cls, width: Array, fraction: Array) -> Self:
        """Build a distribution with the shape coordinates `width` and `fraction`."""

    @abstractmethod
    def _to_pivot(self, x: ExtendedFloat) -> Array:
        """Standardize `x` to a scale that depends only on the shape and has a normal limit."""

    @abstractmethod
    def _from_pivot(self, pivot: Array) -> ExtendedFloat: ...

    @abstractmethod
    def _invert_with_scipy(self, tail: Array, upper: Array) -> ExtendedFloat:
        """Return SciPy's quantiles for `tail` <= 0.5; NaN outside their reliable range."""

    @ignore_float_errors
    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        q = np.asarray(q, dtype=float)
        shared = q.size <= _MAX_SHARED_PROBABILITIES and q.shape[-1:] in ((), (1,))
        if not (shared and len(self.batch) == 1 and self.size >= MIN_POINTS):
            return self._compute_quantile(q, upper)
        width, fraction = self._get_shape_coordinates()
        arguments = (tuple(q.flat), upper)
        pivot = interpolate_cached(
            self._compute_pivots, arguments, q.size, self._mask_improper(width), fraction
        )
        result = self._from_pivot(pivot.reshape(*q.shape[:-1], -1))
        return self._apply_fallback(result, q, upper, InterpolatedQuantileMixin._compute_quantile)

    @classmethod
    def _compute_pivots(
        cls, width: Array, fraction: Array, q: tuple[float, ...], upper: bool
    ) -> Array:
        grid = cls._from_shape_coordinates(width, fraction)
        return grid._to_pivot(grid._compute_quantile(np.reshape(q, (-1, 1)), upper))

    def _compute_quantile(self, q: Array, upper: bool) -> ExtendedFloat:
        result = self._invert_with_scipy(*quantiles.to_smaller_tail(q, upper))
        return self._apply_fallback(result, q, upper, quantiles.solve_quantile)

    def _apply_fallback(
        self,
        result: ExtendedFloat,
        q: Array,
        upper: bool,
        fallback: Callable[[InterpolatedQuantileMixin, Array, bool], ExtendedFloat],
    ) -> ExtendedFloat:
        """Replace the NaN entries of `result` in proper groups with quantiles from `fallback`."""
        missing = np.isnan(result.value)
        if not missing.any() or not (missing := missing & self.proper).any():
            return result
        index = np.flatnonzero(missing)
        missing_q = np.broadcast_to(q, missing.shape)[missing]
        solved = fallback(self.broadcast_groups(missing.shape).take(index), missing_q, upper)

        def merge_results(primary: Array, replacement: Array) -> Array:
            merged_values = np.array(primary)
            merged_values[missing] = replacement
            return merged_values

        return ExtendedFloat(
            merge_results(result.value, solved.value),
            lambda: merge_results(result.log, solved.log),
            lambda: merge_results(result.log1m, solved.log1m),
        )
