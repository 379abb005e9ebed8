"""Level sets of an integer distribution whose support is too large to enumerate."""

import numpy as np

from priorly.distributions.algorithms.breakpoints import broadcast_breakpoints
from priorly.distributions.algorithms.discrete_hdi import TIE_TOLERANCE
from priorly.distributions.algorithms.level_sets import DensityProfile, Extrema
from priorly.distributions.protocol import Region
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.roots import find_root


class LatticeProfile(DensityProfile):
    """A `DensityProfile` with z = x. Until `hdi` returns, intervals are half-open: (low, high]."""

    def from_unconstrained(self, z: Array, groups: Index) -> tuple[ExtendedFloat, Array]:
        return ExtendedFloat(z), np.zeros(z.shape)

    def _build_grid(self) -> tuple[Array, Array]:
        breakpoints = broadcast_breakpoints(self.distribution)
        bounds = np.stack([self.low, self.low + 1, self.high - 1, self.high])
        breakpoints = np.vstack(
            [breakpoints, np.where(np.isfinite(bounds), bounds, breakpoints[0])]
        )
        breakpoints = np.sort(np.clip(breakpoints, self.low, self.high), axis=0)
        z = np.round(self._subdivide_grid(breakpoints))
        return z, self.log_density(z, np.arange(self.size))

    def _find_extremum(
        self, sign: int, low: Array, best: Array, high: Array, log_density: Array, groups: Index
    ) -> tuple[Array, Array]:
        def compute_differences(k: Array, index: Index) -> tuple[Array, Array]:
            stencil = k + np.array([[-1], [0], [1]])
            before, current, after = sign * self.log_density(stencil, groups[index])
            return np.nan_to_num(current - after, nan=0), 2 * current - before - after

        maximizer = find_root(compute_differences, low, high, best, integer=True)
        return maximizer, sign * self.log_density(maximizer, groups)

    def _locate_maxima(self, maxima: Extrema) -> tuple[Array, Array]:
        group = maxima.group
        x, log_density = self._refine_extrema(maxima, 1)
        neighbors = self.log_density(x + np.array([[-1], [1]]), group)
        # At a very broad mode both neighbours tie to rounding, yet the mode is unique.
        small_drop, large_drop = np.sort(log_density - neighbors, axis=0)
        tied = (small_drop < TIE_TOLERANCE) & (large_drop > 1e3 * TIE_TOLERANCE)
        is_flat = (maxima.first == 0) & (maxima.last == len(self.z) - 1)
        return np.where(tied | is_flat, np.nan, x), log_density

    def _find_crossings(
        self, low: Array, high: Array, start: Array, sign: Array, threshold: Array, groups: Index
    ) -> tuple[Array, Array]:
        slopes = np.full(len(groups), np.nan)

        def compute_residual(k: Array, index: Index) -> tuple[Array, Array]:
            current, after = self.log_density(np.stack([k, k + 1]), groups[index])
            slopes[index] = after - current
            return sign[index] * (current - threshold[index]), sign[index] * slopes[index]

        low, high = np.maximum(low + 1, self.low[groups]), np.minimum(high, self.high[groups] + 1)
        return find_root(compute_residual, low, high, start, integer=True) - 1, slopes

    def get_endpoints(self, intervals: Array, groups: Index) -> ExtendedFloat:
        z = np.nan_to_num(intervals.T, nan=-np.inf, posinf=np.inf, neginf=-np.inf)
        return ExtendedFloat(np.clip(z, self.low[groups] - 1, self.high[groups]))

    def _has_converged(self, intervals: Array, mass: Array, level: Array, groups: Index) -> Array:
        before, last = self.get_endpoints(intervals, groups).value
        inner_ends, outer_ends = np.stack([before + 1, last]), np.stack([before, last + 1])
        log_inside = np.where(last > before, self.log_density(inner_ends, groups), np.inf)
        log_outside = np.where(last > before, self.log_density(outer_ends, groups), -np.inf)
        threshold = log_inside.min(axis=(0, 1))
        tied = log_inside <= threshold + TIE_TOLERANCE
        tied[0] &= last > before + 1
        is_minimal = mass - tied.sum(axis=(0, 1)) * np.exp(threshold) < level
        is_level_set = log_outside.max(axis=(0, 1)) < threshold - TIE_TOLERANCE
        converged: Array = (mass >= level) & is_minimal & is_level_set
        return converged

    def _score_mass(self, mass: Array, level: Array) -> Array:
        return np.where(mass >= level - 1e-14, mass, np.inf)

    def hdi(self, level: Array) -> Region:
        region = super().hdi(level)
        region.bounds[..., 0] += 1
        return region

    def _validate_mass(self, mass: Array, level: Array) -> Array:
        return np.where(mass <= 1, mass, np.nan)
