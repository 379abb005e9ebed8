"""Chebyshev interpolation: single series, piecewise series in 1-D, and tensor products in 2-D."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.chebyshev import chebder, chebpts2, chebvander

from priorly.numerics.arrays import Array, Index, iter_chunks

type BatchFunction = Callable[[Array, Index], Array]
"""Maps points `(m, P)` and the batch index of each column to values `(m, P)`."""
type Transform = tuple[Array, Array]
"""Ascending nodes in [0, 1], and the matrix from the values there to Chebyshev coefficients."""

_CHUNK_SIZE_1D, _CHUNK_SIZE_2D = 8192, 2048
_MAX_NODE_COUNT_2D = 65


def build_root_transform(node_count: int) -> Transform:
    """Return the transform at the Chebyshev roots, which exclude the endpoints."""
    angles = np.pi * (np.arange(node_count)[::-1] + 0.5) / node_count
    to_series = np.cos(np.outer(np.arange(node_count), angles)) * 2 / node_count
    to_series[0] /= 2
    return (np.cos(angles) + 1) / 2, to_series


@cache
def build_lobatto_transform(node_count: int) -> Transform:
    """Return the transform at the Chebyshev-Lobatto nodes, which include the endpoints."""
    points = chebpts2(node_count)
    return (points + 1) / 2, np.linalg.inv(chebvander(points, node_count - 1))


DEFAULT_TRANSFORM = build_root_transform(20)


def evaluate_chebyshev(x: Array, series: Array, column: Index | None = None) -> Array:
    """Evaluate `series` `(terms, n)` by Clenshaw's recurrence, without the copies of `chebval`.

    Point i uses column `column[i]`, or column i if `column` is None.
    """
    rows = (row if column is None else row.take(column) for row in series[::-1])
    two_x, current, previous = 2 * x, next(rows) + 0 * x, np.zeros(x.shape)
    for _ in range(len(series) - 2):
        np.subtract(next(rows), previous, out=previous)
        previous += two_x * current
        current, previous = previous, current
    total: Array = next(rows) + x * current - previous
    return total


class Intervals(NamedTuple):
    """Intervals `(P,)`, each in the domain of the function `batch_index` of a batch."""

    low: Array
    high: Array
    batch_index: Index

    @classmethod
    def from_edges(cls, edges: Array, batch_index: Index | None = None) -> Intervals:
        """Return the nonempty intervals between `edges` `(m, n)`; by default, one column each."""
        row, column = np.nonzero(edges[1:] > edges[:-1])
        index = column if batch_index is None else batch_index[column]
        return cls(edges[row, column], edges[row + 1, column], index)

    @classmethod
    def concatenate(cls, parts: Iterable[Intervals]) -> Intervals:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def width(self) -> Array:
        width: Array = self.high - self.low
        return width

    def take(self, index: Index) -> Intervals:
        return Intervals(self.low[index], self.high[index], self.batch_index[index])

    def bisect(self) -> Intervals:
        edges = np.stack([self.low, (self.low + self.high) / 2, self.high])
        return self.from_edges(edges, self.batch_index)

    def argsort(self) -> Index:
        return np.lexsort((self.low, self.batch_index))

    def map_nodes(self, nodes: Array) -> Array:
        """Map `nodes` `(m,)` from [0, 1] to each interval: `(m, P)`."""
        return self.low + self.width * nodes[:, None]


def _build_keys(batch_index: Index, x: Array) -> Array:
    """Return complex keys, which sort by `batch_index` first: one search covers a whole batch."""
    keys = np.empty(x.shape, complex)
    keys.real, keys.imag = batch_index, x
    return keys


type Refiner = Callable[[Intervals, Array, Array, int], tuple[Array, Intervals]]
"""Maps the intervals, values, coefficients and number of an iteration to a mask of the accepted
intervals and the intervals to fit next. It may modify the coefficients in place."""


@dataclass(frozen=True, eq=False)
class PiecewiseChebyshev:
    """A batch of piecewise Chebyshev series, extrapolated linearly."""

    pieces: Intervals
    """Sorted by batch index, then by position."""
    series: Array
    """`(terms, pieces)`; or `(terms, pieces, n)` if n functions share the pieces."""
    slopes: Array | None = None
    """`(2, n)`: the slopes below and above the pieces. None means 0."""

    @classmethod
    def fit(
        cls,
        f: BatchFunction,
        intervals: Intervals,
        refine: Refiner,
        transform: Transform = DEFAULT_TRANSFORM,
    ) -> Self:
        """Fit `f` on `intervals`, then on those that `refine` returns, until there are none."""
        nodes, to_series = transform
        accepted_intervals: list[Intervals] = []
        accepted_series: list[Array] = []
        while len(intervals.low):
            values = f(intervals.map_nodes(nodes), intervals.batch_index)
            series = np.tensordot(to_series, values, 1)
            is_accepted, remaining = refine(intervals, values, series, len(accepted_series))
            accepted_intervals.append(intervals.take(is_accepted))
            accepted_series.append(series[:, is_accepted])
            intervals = remaining
        pieces = Intervals.concatenate(accepted_intervals)
        order = pieces.argsort()
        series = np.concatenate(accepted_series, axis=1).take(order, axis=1)
        return cls(pieces.take(order), np.ascontiguousarray(series))

    @cached_property
    def end_pieces(self) -> Index:
        """`(2, n)`: the first and the last piece of each function."""
        counts = np.bincount(self.pieces.batch_index)
        ends = np.cumsum(counts)
        return np.stack([ends - counts, ends - 1]) + np.zeros(self.series.shape[2:], int)

    @cached_property
    def bounds(self) -> Array:
        """`(2, n)`: the range that each function's pieces cover."""
        first, last = self.end_pieces
        return np.stack([self.pieces.low[first], self.pieces.high[last]])

    @property
    def edges(self) -> Array:
        """The edges of the pieces, if there is one function or the pieces are shared."""
        return np.append(self.pieces.low, self.pieces.high[-1])

    @cached_property
    def _keys(self) -> Array:
        return _build_keys(self.pieces.batch_index, self.pieces.low)

    def clip(self, x: Array, batch_index: Index | int) -> Array:
        low, high = self.bounds.take(batch_index, axis=1)
        return np.minimum(np.maximum(x, low), high)

    def find_piece(self, x: Array, batch_index: Index) -> Index:
        """Return the piece that contains each `x`, which must be within `bounds`."""
        if self.pieces.batch_index[-1] == 0:
            return np.searchsorted(self.pieces.low, x, side="right") - 1
        return np.searchsorted(self._keys, _build_keys(batch_index, x), side="right") - 1

    def evaluate_piece(self, x: Array, piece: Index, batch_index: Index | int = 0) -> Array:
        """Evaluate the series of `piece` at `x`. Only shared pieces need `batch_index`."""
        low, high = self.pieces.low[piece], self.pieces.high[piece]
        column = piece * self.series.shape[2] + batch_index if self.series.ndim > 2 else piece
        table = self.series.reshape(len(self.series), -1)
        return evaluate_chebyshev(2 * (x - low) / (high - low) - 1, table, column)

    def __call__(self, x: Array, batch_index: Index | int = 0) -> Array:
        clipped = self.clip(x, batch_index)
        x, index = np.broadcast_arrays(x, batch_index)
        shape, x, clipped, index = x.shape, x.ravel(), clipped.ravel(), index.ravel()
        values = np.empty(len(x))
        for chunk in iter_chunks(len(x), _CHUNK_SIZE_1D):
            piece = self.find_piece(clipped[chunk], index[chunk])
            values[chunk] = self.evaluate_piece(clipped[chunk], piece, index[chunk])
        if self.slopes is not None and (is_outside := x != clipped).any():
            excess = x[is_outside] - clipped[is_outside]
            slope = self.slopes[(excess > 0).astype(int), index[is_outside]]
            values[is_outside] += slope * np.where(slope == 0, 0, excess)
        return values.reshape(shape)

    def differentiate(self) -> PiecewiseChebyshev:
        """Return the derivative, which is constant beyond `bounds`."""
        series = (chebder(self.series).swapaxes(1, -1) * 2 / self.pieces.width).swapaxes(1, -1)
        return PiecewiseChebyshev(self.pieces, series)

    def with_tangent_extrapolation(self) -> PiecewiseChebyshev:
        slopes = self.differentiate()(self.bounds, np.arange(self.bounds.shape[1]))
        return replace(self, slopes=slopes)


class LazyChebyshev:
    """A `PiecewiseChebyshev` whose pieces are each fitted after `min_queries` queries.

    The pieces start as the intervals between integers. `check_fit` maps intervals, values and
    coefficients to two masks: which series converged, and which intervals may be bisected.
    """

    def __init__(
        self,
        f: BatchFunction,
        check_fit: Callable[[Intervals, Array, Array], tuple[Array, Array]],
        min_queries: int = 1,
    ):
        self._f, self._check_fit, self._min_queries = f, check_fit, min_queries
        first = Intervals.from_edges(np.array([[0.0], [1.0]]))
        self._table = PiecewiseChebyshev(first, np.full((len(DEFAULT_TRANSFORM[0]), 1), np.nan))
        # -inf for a piece that is fitted or has failed.
        self._query_counts = np.zeros(1)

    def __call__(self, x: Array, batch_index: Index) -> Array:
        """Interpolate at the finite points `x` `(P,)`; NaN where no piece is fitted."""
        piece = self._find_or_create_piece(x, batch_index)
        table, active = self._table, np.arange(len(x))
        while True:
            self._query_counts += np.bincount(piece, minlength=len(self._query_counts))
            is_due = self._query_counts >= self._min_queries
            if not is_due.any():
                break
            active = active[is_due[piece]]
            self._fit_pieces(np.flatnonzero(is_due))
            piece = self._table.find_piece(x[active], batch_index[active])
        if self._table is not table or len(piece) < len(x):
            piece = self._table.find_piece(x, batch_index)
        return self._table.evaluate_piece(x, piece)

    def _find_or_create_piece(self, x: Array, batch_index: Index) -> Index:
        piece = self._table.find_piece(x, batch_index)
        nearest = self._table.pieces.take(piece)
        is_missing = (nearest.batch_index != batch_index) | (x < nearest.low) | (x >= nearest.high)
        if not is_missing.any():
            return piece
        keys = np.unique(_build_keys(batch_index[is_missing], np.floor(x[is_missing])))
        self._replace_pieces([], Intervals(keys.imag, keys.imag + 1, keys.real.astype(int)))
        return self._table.find_piece(x, batch_index)

    def _fit_pieces(self, index: Index) -> None:
        intervals, (nodes, to_series) = self._table.pieces.take(index), DEFAULT_TRANSFORM
        values = self._f(intervals.map_nodes(nodes), intervals.batch_index)
        series = to_series @ values
        is_converged, can_bisect = self._check_fit(intervals, values, series)
        self._table.series[:, index] = np.where(is_converged, series, np.nan)
        self._query_counts[index] = -np.inf
        if (is_bisected := can_bisect & ~is_converged).any():
            self._replace_pieces(index[is_bisected], intervals.take(is_bisected).bisect())

    def _replace_pieces(self, removed: Index | list[int], added: Intervals) -> None:
        pieces = Intervals.concatenate([self._table.pieces, added])
        order = pieces.argsort()
        order = order[~np.isin(order, removed)]
        unfitted = np.full((len(self._table.series), len(added.low)), np.nan)
        series = np.hstack([self._table.series, unfitted]).take(order, axis=1)
        self._table = PiecewiseChebyshev(pieces.take(order), series)
        self._query_counts = np.append(self._query_counts, np.zeros(len(added.low)))[order]


@dataclass(frozen=True, eq=False)
class Chebyshev2D:
    """Tensor-product Chebyshev series on the rectangle with corners `low` and `high`."""

    low: Array
    high: Array
    series: Array
    """`(..., terms in x, terms in y)`. The leading axes index functions."""

    @classmethod
    def fit_grid(
        cls,
        f: Callable[[Array, Array], Array],
        low: Array,
        high: Array,
        transforms: Iterable[Transform],
    ) -> tuple[Chebyshev2D, Array]:
        """Fit `f`, which maps points `(P,)` to `(..., P)`; also return its values at the nodes."""
        (x_nodes, x_to_series), (y_nodes, y_to_series) = transforms
        nodes = np.reshape(np.meshgrid(x_nodes, y_nodes, indexing="ij"), (2, -1))
        values = f(*(low[:, None] + (high - low)[:, None] * nodes))
        values = values.reshape(*values.shape[:-1], len(x_nodes), len(y_nodes))
        return cls(low, high, x_to_series @ values @ y_to_series.T), values

    @classmethod
    def fit(
        cls, f: Callable[[Array, Array], Array], low: Array, high: Array, noise: float
    ) -> Chebyshev2D | None:
        """Fit one function, doubling the degree per axis; None if degree 64 does not converge."""
        counts, known = [9, 9], np.full((9, 9), np.nan)

        def evaluate_new_nodes(x: Array, y: Array) -> Array:
            values = known.flatten()
            is_new = np.isnan(values)
            values[is_new] = f(x[is_new], y[is_new])
            return values

        while True:
            transforms = map(build_lobatto_transform, counts)
            fitted, values = cls.fit_grid(evaluate_new_nodes, low, high, transforms)
            errors = np.abs(fitted.series[-2:]).max(), np.abs(fitted.series[:, -2:]).max()
            if max(errors) < 1e-10 + noise + 1e-15 * np.abs(values).max():
                return fitted
            axis = int(errors[1] > errors[0])
            if counts[axis] == _MAX_NODE_COUNT_2D or not np.isfinite(values).all():
                return None
            # Doubling the degree adds one node between each two.
            known = np.insert(values, np.arange(1, counts[axis]), np.nan, axis=axis)
            counts = list(known.shape)

    def __call__(self, x: Array, y: Array) -> Array:
        """Evaluate at (`x`, `y`), clipped to the rectangle; the functions' axes come first."""
        x, y = np.broadcast_arrays(x, y)
        shape, x, y = x.shape, x.ravel(), y.ravel()
        values = np.empty((*self.series.shape[:-2], len(x)))
        for chunk in iter_chunks(len(x), _CHUNK_SIZE_2D):
            terms = self.series @ self._evaluate_basis(y[chunk], 1)
            if terms.shape[-2] == 1:
                values[..., chunk] = terms[..., 0, :]
            else:
                x_basis = self._evaluate_basis(x[chunk], 0)
                np.einsum("...jp,jp->...p", terms, x_basis, out=values[..., chunk])
        return values.reshape(values.shape[:-1] + shape)

    def _evaluate_basis(self, x: Array, axis: int) -> Array:
        """Return the Chebyshev polynomials of `axis` at `x`, without the copies of `chebvander`."""
        count, low, high = self.series.shape[axis - 2], self.low[axis], self.high[axis]
        table = np.empty((max(count, 2), len(x)))
        table[0] = 1
        np.clip((x - (low + high) / 2) * (2 / (high - low)), -1, 1, out=table[1])
        two_x = 2 * table[1]
        for k in range(2, count):
            np.multiply(two_x, table[k - 1], out=table[k])
            table[k] -= table[k - 2]
        return table[:count]
