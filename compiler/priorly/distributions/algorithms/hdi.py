"""Modes and highest-density regions of any distribution, with any number of local maxima."""

import numpy as np

from priorly.distributions.algorithms.breakpoints import broadcast_breakpoints
from priorly.distributions.algorithms.discrete_hdi import PmfTable, drop_nested_intervals
from priorly.distributions.algorithms.discrete_level_sets import LatticeProfile
from priorly.distributions.algorithms.level_sets import DensityProfile
from priorly.distributions.protocol import DistributionLike, HdiSolver, Region
from priorly.numerics.arrays import Array, Index, iter_chunks
from priorly.numerics.special import ignore_float_errors

_CHUNK_SIZE = 4000
_MAX_ENUMERATED = 400
_LOG_NEGLIGIBLE = np.log(1e-12)
_TIE_TOLERANCE = 1e-10


class MixedTypeSolver:
    """Finds the mode and HDI of `point_masses` plus a `continuous` part of mass `continuous_mass`.

    A point mass is denser than any density: the largest is the mode, and they enter a region first.
    """

    def __init__(
        self, point_masses: PmfTable, continuous: DistributionLike, continuous_mass: Array
    ):
        values, log_probs = point_masses
        log_probs = np.where(log_probs > _LOG_NEGLIGIBLE, log_probs, -np.inf)
        self.point_masses = PmfTable(values, log_probs)
        self.continuous, self.continuous_mass = continuous, continuous_mass

    def mode(self) -> Array:
        mode = self.point_masses.mode()
        index = np.flatnonzero(self.point_masses.log_probs.max(axis=0) == -np.inf)
        if len(index):
            mode[index] = find_mode(self.continuous.take(index))
        return mode

    def hdi(self, level: Array) -> Region:
        inside, mass = self.point_masses.mask_hdi(level, _TIE_TOLERANCE)
        values = np.where(inside, self.point_masses.values, np.nan)
        bounds = np.repeat(values.T[..., None], 2, axis=-1)
        if len(index := np.flatnonzero(mass < level - 1e-14)):
            remaining_level = (level - mass) / self.continuous_mass
            region = compute_hdi(self.continuous.take(index), remaining_level[index])
            extra_bounds = np.full((len(mass), *region.bounds.shape[1:]), np.nan)
            extra_bounds[index] = region.bounds
            mass[index] = np.where(np.isnan(region.mass), np.nan, level[index])
            bounds = np.concatenate([bounds, extra_bounds], axis=1)
        bounds[np.isnan(mass)] = np.nan
        return Region(drop_nested_intervals(bounds), np.minimum(mass, 1))


def tabulate_pmf(distribution: DistributionLike) -> PmfTable:
    """Enumerate the integers between the outermost breakpoints of `distribution`."""
    first, last = broadcast_breakpoints(distribution)[[0, -1]]
    values = first + np.arange(int((last - first).max()) + 1)[:, None]
    return PmfTable(values, distribution.logpdf(values))


def build_solver(distribution: DistributionLike) -> HdiSolver:
    """Select the solver for a continuous or an integer `distribution`."""
    if not distribution.discrete:
        return DensityProfile(distribution)
    if np.ptp(distribution.get_breakpoints(), axis=0).max() < _MAX_ENUMERATED:
        return tabulate_pmf(distribution)
    return LatticeProfile(distribution)


def _get_solvers(distribution: DistributionLike) -> list[tuple[Index, HdiSolver]]:
    """Return a solver for each chunk of proper groups, cached on `distribution`."""
    solvers: list[tuple[Index, HdiSolver]] | None = vars(distribution).get("_hdi_solvers")
    if solvers is None:
        solvers = []
        proper = np.flatnonzero(np.broadcast_to(distribution.proper, distribution.size))
        for chunk in iter_chunks(len(proper), _CHUNK_SIZE):
            groups = proper[chunk]
            subset = distribution if len(groups) == distribution.size else distribution.take(groups)
            solvers.append((groups, subset.build_hdi_solver()))
        vars(distribution)["_hdi_solvers"] = solvers
    return solvers


@ignore_float_errors
def find_mode(distribution: DistributionLike) -> Array:
    """Return the mode of each group; NaN where it is not unique."""
    modes = np.full(distribution.size, np.nan)
    for groups, solver in _get_solvers(distribution):
        modes[groups] = solver.mode()
    return modes


@ignore_float_errors
def compute_hdi(distribution: DistributionLike, level: float | Array) -> Region:
    """Return the highest-density region with mass `level`; NaN where it is not unique."""
    levels = np.broadcast_to(np.asarray(level, dtype=float), distribution.size)
    regions = [
        (groups, solver.hdi(levels[groups])) for groups, solver in _get_solvers(distribution)
    ]
    interval_count = max((region.bounds.shape[1] for _, region in regions), default=1)
    bounds, mass = np.full((len(levels), interval_count, 2), np.nan), np.full(len(levels), np.nan)
    for groups, region in regions:
        bounds[groups, : region.bounds.shape[1]], mass[groups] = region
    return Region(bounds, mass)
