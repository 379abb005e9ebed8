"""Seeded randomized quasi-Monte Carlo: two point generators and one adaptive sampling loop.

The seeds and the order of the random draws determine the numbers in saved reports.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count
from typing import NamedTuple

import numpy as np
lazy from scipy.stats import qmc

from priorly.numerics.arrays import Array

SCRAMBLES = 16
_STUDENT_999 = 4.073
"""Student's t for 16 scrambles: the stated error holds 999 times in 1000."""
_SOBOL_SEED, NET_SEED = 1763, 1812
_NET_BITS, _NET_DIMENSIONS = 30, 24

type Uniforms = Iterator[Array]
"""Yields uniform variates in (0, 1), one array for each dimension."""


class QmcEstimate(NamedTuple):
    replicates: Array
    """The mean of each scramble, of shape `(..., SCRAMBLES)`."""
    point_count: int
    """The number of points in each scramble."""

    @property
    def mean(self) -> Array:
        mean: Array = self.replicates.mean(axis=-1)
        return mean

    @property
    def error(self) -> Array:
        """The 99.9% bound on the absolute error of `mean`."""
        bound: Array = _STUDENT_999 * self.replicates.std(axis=-1, ddof=1) / np.sqrt(SCRAMBLES)
        return bound


def integrate_qmc(
    draw_sums: Callable[[int], Array],
    checkpoints: Iterable[int],
    chunk_size: int,
    is_converged: Callable[[QmcEstimate], bool],
    is_extensible: bool = True,
) -> QmcEstimate:
    """Return the estimate at the first point count in `checkpoints` that converges, or the last.

    `draw_sums(n)` sums the integrand over n new points in each scramble, giving the shape
    `(..., SCRAMBLES)`; n is a power of two, at most `chunk_size`. Unless `is_extensible`, its calls
    do not continue one sequence, so a checkpoint that fits in one chunk discards earlier points.
    """
    sums, point_count = np.zeros(1), 0
    for checkpoint in checkpoints:
        if not is_extensible and checkpoint <= chunk_size:
            sums, point_count = np.zeros(1), 0
        while point_count < checkpoint:
            step = floor_power_of_two(min(chunk_size, checkpoint - point_count))
            sums = sums + draw_sums(step)
            point_count += step
        estimate = QmcEstimate(sums / point_count, point_count)
        if is_converged(estimate):
            break
    return estimate


def iter_checkpoints(first: int, last: int, quadruple_below: int = 0) -> Iterator[int]:
    """Yield point counts from `first` to `last`, doubling them from `quadruple_below` on."""
    while first < last:
        yield first
        first *= 4 if first < quadruple_below else 2
    yield last


def floor_power_of_two(limit: float) -> int:
    """Round `limit` down to a power of two, where Sobol' points are balanced; at least 1."""
    return 1 << int(np.log2(max(1, limit)))


def count_dimensions[T](draw: Callable[[Uniforms], T]) -> tuple[int, T]:
    """Call `draw` at the center of the unit cube; return the dimensions it used, and its result."""
    counter = count()
    result = draw(np.full(1, 0.5) for _ in counter)
    return next(counter), result


class ScrambledSobol:
    """Independent scrambles of the Sobol' sequence. Each call continues the sequence."""

    def __init__(self, dimension: int):
        self.engines = [qmc.Sobol(dimension, rng=_SOBOL_SEED + i) for i in range(SCRAMBLES)]

    def draw_points(self, point_count: int) -> Array:
        """Return uniforms in (0, 1), of shape `(dimension, SCRAMBLES * point_count)`."""
        return np.concatenate([engine.random(point_count) for engine in self.engines]).T + 2.0**-31


class ShiftedSobolNet:
    """Copies of the first `point_count` Sobol' points, each with a random digital shift.

    Dimensions beyond `_NET_DIMENSIONS` are stratified only marginally.
    """

    def __init__(self, point_count: int, rng: np.random.Generator):
        points = qmc.Sobol(_NET_DIMENSIONS, rng=NET_SEED, bits=_NET_BITS).random(point_count)
        self.net = (points.T * 2**_NET_BITS).astype(np.int64)
        self.rng = rng

    def iter_uniforms(self, copy_count: int, offsets: Uniforms) -> Uniforms:
        """Yield each dimension, of shape `(copy_count * point_count,)`.

        `offsets` shift the digits below the net's resolution, so the copies fill its cells evenly.
        """
        permutations = (self.rng.permutation(self.net[0]) for _ in count())
        for row in chain(self.net, permutations):
            coarse = self.rng.integers(len(row), size=copy_count)
            shift = ((coarse + next(offsets)) * (2**_NET_BITS // len(row))).astype(int)
            yield ((row ^ shift[:, None]).ravel() + 0.5) / 2**_NET_BITS
