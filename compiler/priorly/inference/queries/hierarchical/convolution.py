"""Differences and ratios of independent variables, by FFT convolution on a uniform grid.

The grid is periodic over the range of the difference. The decay of the product of the two spectra
gives the error estimate.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import fft

from priorly.distributions.base import Distribution, Points, as_extended, batched_cached_property
from priorly.distributions.derived.transformed import TransformedDistribution
from priorly.distributions.transforms import sort_breakpoints
from priorly.numerics.arrays import Array, Index, iter_chunks
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors

_GRID_SIZES = [2**power for power in range(5, 14)]
_MAX_SIZE_IF_SINGULAR = 256
TOLERANCE = 2e-11
_POINT_CHUNK_SIZE = 50_000
_OVERSAMPLING = 4
STENCIL = np.arange(-4, 6)
_TO_POWERS = np.linalg.inv(np.vander(STENCIL - 0.5))
_STENCIL_ERROR = 2.5e-4
"""The interpolation error of a sinusoid, divided by (phase step) ** 10."""
_MIN_RELATIVE_DENSITY = 1e-11
"""A density below this fraction of the uniform density is rounding noise."""
_MIN_BREAKPOINT_TAIL = 1e-8
_BREAKPOINT_FRACTIONS = np.linspace(0.01, 0.99, 41)[:, None]


def interpolate_stencil(values: Array, offset: Array) -> Array:
    """Interpolate at `offset` from `values` at the points of `STENCIL`, on the last axis."""
    powers = _TO_POWERS @ values.reshape(-1, len(STENCIL)).T
    result: Array = np.polyval(powers, offset.ravel() - 0.5).reshape(offset.shape)
    return result


class ConvolutionOperand(NamedTuple):
    """One operand of a batch of differences, with mass between `low` and `high`."""

    density: Callable[[Array, Index], Array]
    """Maps points `(m, P)` and the difference index of each column to densities."""
    low: Array
    high: Array


@dataclass(frozen=True)
class ConvolutionTable:
    """Densities and CDFs, concatenated in `values`, each on its own uniform grid."""

    low: Array
    length: Array
    grid_size: Index
    offsets: Index
    values: Array
    error: Array
    """The absolute error of any probability, times the total weight of its mixture."""

    def __call__(self, row: int, x: Array, mixture_index: Index) -> Array:
        """Interpolate the density (`row` 0) or the CDF (`row` 1) at `x`."""
        size = self.grid_size[mixture_index]
        fraction = np.clip((x - self.low[mixture_index]) / self.length[mixture_index], 0, 1)
        position = np.nan_to_num(fraction) * size
        left = position.astype(int)
        index = (left[..., None] + STENCIL) % size[:, None] + self.offsets[mixture_index, None]
        result = interpolate_stencil(self.values[row][index], position - left)
        inside = (fraction > 0) & (fraction < 1)
        result = np.where(inside, result, 0)
        return result + fraction if row else result


def convolve_differences(
    first: ConvolutionOperand,
    second: ConvolutionOperand,
    weights: Array,
    mixture_index: Index,
    is_singular: Array,
) -> ConvolutionTable:
    """Tabulate mixtures of `first - second`, grouped by sorted `mixture_index`, with `weights`.

    The grid is doubled until convergence. The tolerance is looser relative to a mixture of small
    weight, and the grid size is limited where `is_singular`.
    """
    starts = np.flatnonzero(np.diff(mixture_index, prepend=-1))
    low = np.minimum.reduceat(first.low - second.high, starts)
    length = np.maximum.reduceat(first.high - second.low, starts) - low
    total, sizes = np.add.reduceat(weights, starts), np.bincount(mixture_index)
    counts, offsets = np.zeros((2, len(starts)), int)
    errors, tables, filled = np.full(len(starts), np.inf), [], 0

    def compute_spectrum(selected: Index, count: int) -> tuple[Array, Array]:
        members = np.flatnonzero(np.isin(mixture_index, selected))
        segment_starts = np.cumsum(sizes[selected]) - sizes[selected]
        step, origin = length[mixture_index[members]] / count, low[mixture_index[members]]
        spectra = [
            _transform_operand(first, members, origin, step, count),
            _transform_operand(second, members, 0.0, step, count),
        ]
        mass_error = sum(np.abs(side[0] - 1) for side in spectra)
        product = spectra[0] * spectra[1].conj() * weights[members]
        spectrum = np.add.reduceat(product, segment_starts, axis=1)
        harmonics = np.arange(1, len(spectrum))[:, None]
        phase_step = 2 * np.pi * harmonics / count / _OVERSAMPLING
        aliasing = _STENCIL_ERROR * phase_step**10 / harmonics
        error = np.add.reduceat(mass_error * weights[members], segment_starts)
        error += np.abs(spectrum[-3:]).max(axis=0)
        error += (np.abs(spectrum[1:]) * aliasing).sum(axis=0)
        # A mixture of negligible weight may have no mass at any grid point.
        spectrum[0] = np.maximum(spectrum[0].real, 1e-300)
        return spectrum / spectrum[0].real, error

    for count in _GRID_SIZES:
        pending = np.flatnonzero(counts == 0)
        step = max(_POINT_CHUNK_SIZE // (count * sizes.max()), 1)
        for selected in (pending[chunk_slice] for chunk_slice in iter_chunks(len(pending), step)):
            spectrum, errors[selected] = compute_spectrum(selected, count)
            done = errors[selected] < TOLERANCE * (1 + 20 * total[selected])
            done |= count >= np.where(is_singular[selected], _MAX_SIZE_IF_SINGULAR, _GRID_SIZES[-1])
            accepted, fine_size = selected[done], count * _OVERSAMPLING
            counts[accepted] = fine_size
            offsets[accepted] = filled + fine_size * np.arange(len(accepted))
            tables.append(_invert_spectrum(spectrum[:, done], length[accepted], fine_size))
            filled += fine_size * len(accepted)
    return ConvolutionTable(low, length, counts, offsets, np.concatenate(tables, axis=1), errors)


def _transform_operand(
    operand: ConvolutionOperand, members: Index, origin: Array | float, step: Array, count: int
) -> Array:
    """Return the FFT of the masses of `operand` on a periodic grid of `count` points."""
    # The operand has mass on only part of the period.
    start = operand.low[members]
    skipped = np.ceil((start - origin) / step)
    step_count = min(np.max((operand.high[members] - start) / step) + 1, count)
    steps = np.arange(step_count)[:, None]
    points = start + (origin - start + skipped * step) + steps * step
    masses, rows = np.zeros((count, len(members))), ((skipped + steps) % count).astype(int)
    np.put_along_axis(masses, rows, operand.density(points, members) * step, axis=0)
    spectrum: Array = fft.rfft(masses, axis=0)
    return spectrum


def _invert_spectrum(spectrum: Array, length: Array, grid_size: int) -> Array:
    """Return the density, and the CDF minus the linear ramp from 0 to 1."""
    harmonics = np.arange(len(spectrum))[:, None]
    integral = np.where(harmonics > 0, spectrum / (2j * np.pi * np.maximum(harmonics, 1)), 0)
    density, cdf = fft.irfft([spectrum / length, integral], grid_size, axis=1, norm="forward")
    return np.stack([density.T.ravel(), (cdf - cdf[0]).T.ravel()])


class AbsoluteErrorDistribution(Distribution):
    """Derives log tails from `cdf`, which subclasses compute with an absolute error."""

    method = "quadrature"

    @ignore_float_errors
    def logcdf(self, x: Points) -> Array:
        return np.log(self.cdf(x))

    @ignore_float_errors
    def logsf(self, x: Points) -> Array:
        return np.log1p(-self.cdf(x))


@dataclass(frozen=True, eq=False)
class ConvolutionDifference(AbsoluteErrorDistribution):
    lattices: ConvolutionTable
    batch_index: Index
    is_log_scale: bool
    """Whether the lattice holds the logarithm of the quantity."""

    def support(self) -> tuple[Array, Array]:
        return np.full(self.size, 0 if self.is_log_scale else -np.inf), np.full(self.size, np.inf)

    def _to_lattice_coordinate(self, x: Points) -> Array:
        x = as_extended(x)
        return np.where(x.value < 0, -np.inf, x.log) if self.is_log_scale else x.value

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        points = self._to_lattice_coordinate(x)
        density = self.lattices(0, points, self.batch_index)
        is_resolved = density * self.lattices.length[self.batch_index] > _MIN_RELATIVE_DENSITY
        log_jacobian = points if self.is_log_scale else 0
        return np.where(is_resolved, np.log(density) - log_jacobian, -np.inf)

    def cdf(self, x: Points) -> Array:
        return np.clip(self.lattices(1, self._to_lattice_coordinate(x), self.batch_index), 0, 1)

    @ignore_float_errors
    def get_breakpoints(self) -> Array:
        low, length = self.lattices.low[self.batch_index], self.lattices.length[self.batch_index]
        points = low + length * _BREAKPOINT_FRACTIONS
        x = ExtendedFloat.from_log(points) if self.is_log_scale else points
        return self.to_unconstrained(x)


@dataclass(frozen=True, eq=False)
class TrimmedBreakpoints(TransformedDistribution):
    """`base` without breakpoints in its far tails, where noise could be mistaken for modes."""

    base: Distribution

    def transform_value(self, y: ExtendedFloat) -> ExtendedFloat:
        return y

    def invert_value(self, x: ExtendedFloat) -> ExtendedFloat:
        return x

    def logpdf(self, x: Points) -> Array:
        return self.base.logpdf(x)

    def get_breakpoints(self) -> Array:
        breakpoints: Array = self._central_breakpoints
        return breakpoints

    @batched_cached_property
    @ignore_float_errors
    def _central_breakpoints(self) -> Array:
        breakpoints = self.base.get_breakpoints()
        cdf = self.base.cdf(self.base.from_unconstrained(breakpoints)[0])
        is_central = np.minimum(cdf, 1 - cdf) > _MIN_BREAKPOINT_TAIL
        return sort_breakpoints(np.where(is_central, breakpoints, np.nan))
