"""A distribution on a finite set of values: a mixture of point masses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.algorithms.discrete_hdi import PmfTable
from priorly.distributions.base import Distribution, Points, Region
from priorly.distributions.derived.composite import (
    compute_mixture_mean,
    compute_mixture_sd,
    normalize_log_weights,
)
from priorly.distributions.points import as_extended
from priorly.numerics.arrays import Array, Index
from priorly.numerics.columns import count_at_most, stack_rows, take_per_column
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.quadrature import log_sum_exp
from priorly.numerics.special import ignore_float_errors, log1mexp, log_difference

_VALUE_RTOL = 1e-13


@dataclass(frozen=True, eq=False)
class Finite(Distribution):
    """`values` is `(k,)` or `(k, n)`, unsorted; `log_weights` is `(k, n)`, unnormalized."""

    values: Array
    log_weights: Array

    discrete = True
    method = "sum"

    def __post_init__(self) -> None:
        values = np.asarray(self.values, dtype=float)
        log_probs = normalize_log_weights(self.log_weights)
        if values.ndim > 1:
            values, log_probs = np.broadcast_arrays(values, log_probs)
        vars(self).update(values=values, log_weights=log_probs)

    @classmethod
    @ignore_float_errors
    def from_mixture(cls, components: list[tuple[Array, Finite]]) -> Finite:
        """Build the mixture of `components`, which are (log weights, `Finite`) pairs."""
        log_probs = [np.where(w == -np.inf, w, w + part.log_weights) for w, part in components]
        group_count = max(log.shape[1] for log in log_probs)
        if all(component.values.ndim == 1 for _, component in components):
            values = np.concatenate([component.values for _, component in components])
        else:
            values = stack_rows([component.columns for _, component in components], group_count)
        return cls(values, stack_rows(log_probs, group_count))

    def merge_duplicates(self) -> Finite:
        """Return a copy with sorted values, merging those that are equal up to rounding.

        A group with fewer values than others repeats its last, with zero weight.
        """
        values, log_probs = self.table
        values = values[:, 0] if self.values.ndim == 1 else np.fmax.accumulate(values)
        return Finite(values, log_probs)

    @property
    def columns(self) -> Array:
        """The values, as `(k, 1)` or `(k, n)`."""
        return self.values.reshape(len(self.values), -1)

    def mask_interval(self, low: Array, high: Array) -> Array:
        """Return a mask of the values in [`low`, `high`], up to rounding."""
        x = self.columns
        within: Array = ((x >= low) | _is_close(x, low)) & ((x <= high) | _is_close(x, high))
        return within

    def find_nearest(self, x: Array) -> Array:
        values = np.fmax.accumulate(self.table.values)
        midpoints = np.vstack([values[:-1] / 2 + values[1:] / 2, np.full_like(values[0], np.nan)])
        row = count_at_most(midpoints, x, np.arange(self.size))
        return take_per_column(values, np.minimum(row, len(values) - 1))

    @property
    def size(self) -> int:
        return int(self.log_weights.shape[1])

    def take(self, index: Index) -> Finite:
        if self.size == 1:
            return self
        values = self.values if self.values.ndim == 1 else self.values[:, index]
        return Finite(values, self.log_weights[:, index])

    @property
    def proper(self) -> Array:
        return np.asarray(~np.isnan(self.log_weights).any(axis=0))

    @cached_property
    @ignore_float_errors
    def table(self) -> PmfTable:
        """The distinct values in order, padded with NaN, and their log probabilities."""
        order = np.argsort(self.columns, axis=0, kind="stable")
        values = take_per_column(self.columns, order)
        log_probs = take_per_column(self.log_weights, order)
        repeats = _is_close(values[1:], values[:-1])
        if not repeats.any():
            return PmfTable(values, log_probs)
        row = np.concatenate([np.zeros_like(repeats[:1], int), np.cumsum(~repeats, axis=0)])
        distinct = np.full((row.max() + 1, values.shape[1]), np.nan)
        distinct[row, np.arange(values.shape[1])] = values
        summed = np.full((len(distinct), self.size), -np.inf)
        np.logaddexp.at(summed, (row, np.arange(self.size)), log_probs)
        return PmfTable(distinct, summed)

    @cached_property
    def _log_tails(self) -> tuple[Array, Array]:
        """Row i has the log probability of the i smallest values, and of the others."""
        log_probs = self.table.log_probs
        log_zeros = np.full((1, self.size), -np.inf)
        with np.errstate(all="ignore"):
            below = np.logaddexp.accumulate(np.concatenate([log_zeros, log_probs]))
            above = np.logaddexp.accumulate(np.concatenate([log_zeros, log_probs[::-1]]))[::-1]
        return (
            np.where(below > above, log1mexp(above), below),
            np.where(below > above, above, log1mexp(below)),
        )

    def _search_values(self, x: Points) -> tuple[Index, Array]:
        """Return the number of values at most `x`, and whether `x` equals the last of them."""
        values, x = self.table.values, as_extended(x)
        # A value that has underflowed to 0 keeps its sign.
        points = np.where(x.value == 0, x.sign * 5e-324, x.value)
        rank = count_at_most(values, points, np.arange(self.size))
        matches_below = (rank > 0) & _is_close(points, take_per_column(values, rank - 1))
        next_value = take_per_column(values, np.minimum(rank, len(values) - 1))
        matches_above = ~matches_below & _is_close(points, next_value)
        return rank + matches_above, matches_below | matches_above

    def support(self) -> tuple[Array, Array]:
        possible = np.where(self.log_weights > -np.inf, self.columns, np.nan)
        return np.fmin.reduce(possible), np.fmax.reduce(possible)

    def get_breakpoints(self) -> Array:
        probabilities = np.array([0, 1e-6, 0.01, 0.2, 0.5, 0.8, 0.99, 1 - 1e-6, 1])
        return self.ppf(probabilities[:, None])

    def logpdf(self, x: Points) -> Array:
        rank, in_support = self._search_values(x)
        return np.where(in_support, take_per_column(self.table.log_probs, rank - 1), -np.inf)

    def logcdf(self, x: Points) -> Array:
        return take_per_column(self._log_tails[0], self._search_values(x)[0])

    def logsf(self, x: Points) -> Array:
        return take_per_column(self._log_tails[1], self._search_values(x)[0])

    @ignore_float_errors
    def log_interval_mass(self, low: Points, high: Points) -> Array:
        first, stop = self._search_values(low)[0], self._search_values(high)[0]
        below_low, above_low = (take_per_column(tail, first) for tail in self._log_tails)
        below_high, above_high = (take_per_column(tail, stop) for tail in self._log_tails)
        use_below = below_high < above_low
        log_tail = np.where(use_below, below_high, above_low)
        between = log_difference(log_tail, np.where(use_below, below_low, above_high))
        between = np.where((stop > first) & (log_tail > -np.inf), between, -np.inf)
        # Between more probable values the subtraction cancels, so sum the terms instead.
        if (cancelled := (stop > first) & (between < log_tail - 7)).any():
            first, stop, group = (
                np.broadcast_to(array, cancelled.shape)[cancelled]
                for array in (first, stop, np.arange(self.size))
            )
            log_probs = self.table.log_probs
            steps = first + np.arange((stop - first).max())[:, None]
            terms = log_probs[np.minimum(steps, len(log_probs) - 1), group]
            between[cancelled] = log_sum_exp(np.where(steps < stop, terms, -np.inf))
        return between

    @ignore_float_errors
    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        target, log_tail = np.log(np.atleast_1d(q), dtype=float), self._log_tails[upper][1:]
        # A probability that equals `q` up to rounding counts as reaching it.
        if upper:
            log_tail, target = -log_tail, -target * (1 - 1e-12)
        else:
            target = target * (1 + 1e-12)
        row = count_at_most(log_tail, np.nextafter(target, -np.inf), np.arange(self.size))
        values = np.fmax.accumulate(self.table.values)
        x = take_per_column(values, np.minimum(row, len(values) - 1))
        return ExtendedFloat(np.where(self.proper, np.clip(x, *self.support()), np.nan))

    def mean(self) -> Array:
        return compute_mixture_mean(self.log_weights, self.columns)

    def sd(self) -> Array:
        return compute_mixture_sd(self.log_weights, self.columns, np.zeros(1))

    def moment(self, power: float) -> Array | None:
        with np.errstate(all="ignore"):
            return compute_mixture_mean(self.log_weights, self.columns**power)

    def get_point_masses(self) -> tuple[Array, Array]:
        return np.broadcast_to(self.columns, self.log_weights.shape), self.log_weights

    def build_hdi_solver(self) -> PmfTable:
        return self.table

    def mode(self) -> Array:
        return self.table.mode()

    def hdi(self, level: float | Array) -> Region:
        return self.table.hdi(level)


def _is_close(a: Array, b: Array) -> Array:
    """Compare `a` and `b` up to rounding; two integers must be exactly equal."""
    with np.errstate(all="ignore"):
        are_integers = (a == np.floor(a)) & (b == np.floor(b))
        is_near = np.abs(a - b) <= _VALUE_RTOL * np.minimum(abs(a), abs(b))
        is_close: Array = (a == b) | (is_near & ~are_integers)
    return is_close
