"""The hyperposterior at fixed dispersions: the evidence times the hyperprior of the mean."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from priorly.distributions.base import Distribution
from priorly.model.pooling.evidence import HyperparameterFunction, LocationProfile, PooledEvidence
from priorly.numerics.arrays import Array, Index
from priorly.numerics.chebyshev import Chebyshev2D
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.gauss_rules import QuadratureRule, discretize_density

_POSITIVE_OFFSETS = np.concatenate(
    [[3.0, 6.5, 11], 11 * 3.0 ** np.arange(1, 5), 1e4 * 10.0 ** np.arange(12)]
)
_PANEL_OFFSETS = np.concatenate([-_POSITIVE_OFFSETS[::-1], [0], _POSITIVE_OFFSETS])
MIN_U = 1e-6
"""Any smaller `u` gives the same evidence, to within `MIN_U` squared."""
_MIN_GROUPS_TO_INTERPOLATE = 40
_INTERPOLANT_LOG_DROP = 60.0
_INTERPOLANT_RADIUS = 13.0


def get_hyperprior_breakpoints(hyperprior: Distribution) -> list[ExtendedFloat]:
    """Return the support bounds and interior breakpoints of each component of `hyperprior`."""
    parts = [part for _, part in hyperprior.get_components()]
    bounds = [ExtendedFloat(np.ravel(part.support())) for part in parts]
    smooth = [part for part in parts if part.proper.all() and not part.discrete]
    return bounds + [
        part.from_unconstrained(part.get_breakpoints())[0].map(np.ravel) for part in smooth
    ]


@dataclass(frozen=True, eq=False)
class LocationSlices:
    evidence: PooledEvidence
    hyperprior: Distribution
    """Of the mean: a density or a point mass."""
    interpolant: Chebyshev2D | None = None
    """The log evidence near its mass, in location and asinh(dispersion / `dispersion_scale`)."""
    dispersion_scale: float = 1.0

    def log_evidence(self, location: Array, dispersion: Array) -> Array:
        if self.interpolant is None:
            return self.evidence(location, dispersion)
        return self.interpolant(location, np.arcsinh(dispersion / self.dispersion_scale))

    def log_hyperprior(self, location: Array) -> Array:
        scale = self.evidence.pooling.scale
        mean = scale.from_unconstrained(location[..., None])
        logs: Array = (self.hyperprior.log_kernel(mean) + scale.log_jacobian(mean))[..., 0]
        return np.where(logs < np.inf, logs, -np.inf)

    def log_density(self, location: Array, dispersion: Array) -> Array:
        return self.log_evidence(location, dispersion) + self.log_hyperprior(location)

    @cached_property
    def breakpoints(self) -> Array:
        scale = self.evidence.pooling.scale
        points = np.concatenate(
            [scale.to_unconstrained(x) for x in get_hyperprior_breakpoints(self.hyperprior)]
        )
        return np.unique(points[np.isfinite(points)])

    @cached_property
    def bounds(self) -> tuple[float, float]:
        bounds = ExtendedFloat(np.ravel(self.hyperprior.support()))
        low, high = self.evidence.pooling.scale.to_unconstrained(bounds)
        if self.interpolant is not None:
            return max(low, self.interpolant.low[0]), min(high, self.interpolant.high[0])
        return low, high

    def discretize_location(
        self,
        dispersion: Array,
        breakpoints: Array | None = None,
        log_factor: HyperparameterFunction | None = None,
    ) -> QuadratureRule:
        """Return a rule over the location at each dispersion, whose panels end at `breakpoints`."""
        all_slices = np.arange(len(dispersion))

        def log_density(location: Array, batch_index: Index) -> Array:
            logs = self.log_density(location, dispersion[batch_index])
            return logs + log_factor(location, dispersion[batch_index]) if log_factor else logs

        if self.hyperprior.discrete:
            point = np.full(len(dispersion), self.breakpoints[0])
            logs = self.log_evidence(point, dispersion)
            if log_factor:
                logs = logs + log_factor(point, dispersion)
            return QuadratureRule(point, logs, all_slices)
        edges = self.build_edges(dispersion, _PANEL_OFFSETS)
        if breakpoints is not None:
            edges = np.concatenate([edges, np.clip(breakpoints, *self.bounds)])
        return discretize_density(log_density, edges)

    def build_edges(self, dispersion: Array, offsets: Array) -> Array:
        """Return sorted locations: breakpoints, and `offsets` standard errors from each mode."""
        profile = self._get_profile(dispersion)
        breakpoints = np.tile(self.breakpoints[:, None], len(dispersion))
        locations = np.vstack([profile.location + profile.width * offsets[:, None], breakpoints])
        return np.sort(np.clip(locations, *self.bounds), axis=0)

    def compute_log_totals(
        self, dispersion: Array, log_factor: HyperparameterFunction | None = None
    ) -> Array:
        """Integrate out the location; inf where the outermost panels still hold mass."""
        measure = self.discretize_location(dispersion, log_factor=log_factor)
        totals = measure.log_totals(len(dispersion))
        if self.hyperprior.discrete:
            return totals
        profile, batch_index = self._get_profile(dispersion), measure.batch_index
        distance = np.abs(measure.points - profile.location[batch_index])
        far_tail = measure.take(distance > profile.width[batch_index] * _POSITIVE_OFFSETS[-2])
        return np.where(far_tail.log_totals(len(dispersion)) > totals - 10, np.inf, totals)

    def _get_profile(self, dispersion: Array) -> LocationProfile:
        ones = np.ones(len(dispersion))
        if self.interpolant is not None:
            (low, high), widths = self.bounds, 2 * _INTERPOLANT_RADIUS
            return LocationProfile(ones * (low + high) / 2, ones * (high - low) / widths, ones)
        if not self.evidence.is_informative.any():
            width = np.ptp(self.breakpoints) / 16 if self.evidence.pooling.scale.has_units else 1
            return LocationProfile(ones * self.evidence.origin, ones * width, ones)
        if (key := dispersion.tobytes()) not in self._profile_cache:
            self._profile_cache[key] = self.evidence.profile_location(dispersion)
        return self._profile_cache[key]

    @cached_property
    def _profile_cache(self) -> dict[bytes, LocationProfile]:
        return {}

    def with_interpolant(self, scale: float, noise: float) -> LocationSlices:
        """With many groups, interpolate the evidence on the small rectangle that holds its mass.

        The caller must check that the hyperpriors have not moved the mass out of the rectangle.
        """
        evidence = self.evidence
        if evidence.is_informative.sum() < _MIN_GROUPS_TO_INTERPOLATE:
            return self
        low, high = 0.0, np.arcsinh(evidence.max_dispersion / scale)
        while True:
            u = np.linspace(low, high, 12)
            profile = evidence.profile_location(scale * np.sinh(np.maximum(u, MIN_U)))
            log_masses = profile.log_evidence + np.log(profile.width) + u
            significant = np.flatnonzero(log_masses > log_masses.max() - _INTERPOLANT_LOG_DROP)
            span = np.arange(max(significant[0] - 1, 0), min(significant[-1] + 2, len(u)))
            low, high = u[span[[0, -1]]]
            if len(span) > 8:
                break
        radius = _INTERPOLANT_RADIUS * profile.width[span]
        interpolant = Chebyshev2D.fit(
            lambda location, u: evidence(location, scale * np.sinh(np.maximum(u, MIN_U))),
            np.array([(profile.location[span] - radius).min(), low]),
            np.array([(profile.location[span] + radius).max(), high]),
            noise,
        )
        return replace(self, interpolant=interpolant, dispersion_scale=scale)
