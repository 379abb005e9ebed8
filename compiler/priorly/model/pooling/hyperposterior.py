"""The posterior of the location and dispersion of the groups' common prior.

The dispersion is parameterised by `u = asinh(dispersion / dispersion_scale)`. In `u` the log
evidence is smooth, even at 0 (complete pooling), and asymptotically linear.
"""

from functools import cached_property

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.model.pooling.evidence import HyperparameterFunction, PooledEvidence
from priorly.model.pooling.slices import MIN_U, LocationSlices, get_hyperprior_breakpoints
from priorly.numerics.arrays import Array, Index
from priorly.numerics.chebyshev import PiecewiseChebyshev
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.gauss_rules import QuadratureRule, discretize_density
from priorly.numerics.interpolation import fit_log_factors
from priorly.numerics.quadrature import log_sum_exp

_TAIL_LOG_RANGE = 300.0
"""Tail powers are measured at the ends of this range of logs, about `dispersion_scale`."""
_MIN_DECAY_RATE = 1e-3
_TAIL_SUBSAMPLE_SIZE = 100
_LOG_NEGLIGIBLE = np.log(1e-14)


class Hyperposterior:
    def __init__(self, evidence: PooledEvidence, mean: Distribution, dispersion: Distribution):
        """`dispersion` is the hyperprior of the spec's hyperparameter: the sd, size or shape."""
        self.evidence, self.pooling, self.hyperprior = evidence, evidence.pooling, dispersion
        self.mean_hyperprior, self.exact_slices = mean, LocationSlices(evidence, mean)
        self._tail_power_cache: dict[HyperparameterFunction | None, float] = {}
        log_bounds = np.log(np.ravel(dispersion.support())) / self.pooling.spread_power
        self._log_range = float(log_bounds.min()), float(log_bounds.max())

    def log_hyperprior(self, log_dispersion: Array, part: Distribution | None = None) -> Array:
        """Return the log kernel of `log_dispersion` under the hyperprior or `part`."""
        log_value = log_dispersion[..., None] * self.pooling.spread_power
        hyperparameter = ExtendedFloat.from_log(log_value)
        logs = ((part or self.hyperprior).log_kernel(hyperparameter) + hyperparameter.log)[..., 0]
        return np.where(logs < np.inf, logs, -np.inf)

    @cached_property
    def pooled_estimate(self) -> tuple[float, float]:
        """The location under complete pooling, and its standard error."""
        evidence, slices = self.evidence, self.exact_slices
        widths = [*evidence.errors[evidence.is_informative], *np.diff(slices.breakpoints)]
        tiny = 1e-8 * min(widths or [np.exp(np.median(self._log_breakpoints))])
        location, width = slices.discretize_location(np.array([tiny])).compute_moments(1)
        return float(location[0]), float(width[0])

    @cached_property
    def _log_breakpoints(self) -> Array:
        """The hyperprior's breakpoints, as log dispersions."""
        breakpoints = get_hyperprior_breakpoints(self.hyperprior)
        logs = np.concatenate([x.log for x in breakpoints]) / self.pooling.spread_power
        return logs[np.isfinite(logs)]

    @cached_property
    def dispersion_scale(self) -> float:
        """The dispersion at which the prior's width equals the location's standard error."""
        location, width = self.pooled_estimate
        if width > 0:
            return self.evidence.width_to_dispersion(width, location)
        if self.evidence.is_informative.any():
            errors = self.evidence.errors[self.evidence.is_informative]
            width = errors.min() / np.sqrt(self.evidence.counts.sum())
            return self.evidence.width_to_dispersion(width, location)
        return float(np.exp(np.median(self._log_breakpoints)))

    @cached_property
    def noise_level(self) -> float:
        """The error in a log density from rounding the location."""
        location, width = self.pooled_estimate
        magnitude = abs(location) + (0 if self.pooling.scale.has_units else 1)
        return 1e-15 * magnitude / (width or self.dispersion_scale)

    @cached_property
    def max_dispersion(self) -> float:
        """The dispersion beyond which the evidence is a power law."""
        if not self.pooling.scale.has_units:
            return self.evidence.max_dispersion
        extent = np.abs(self.exact_slices.breakpoints - self.evidence.origin).max(initial=0)
        return max(
            self.evidence.max_dispersion,
            1e5 * min(extent, 1e3 * self.dispersion_scale),
            1e5 * self.dispersion_scale,
        )

    def log_dispersion_to_u(self, log_dispersion: Array) -> Array:
        ratio = log_dispersion - np.log(self.dispersion_scale)
        return np.where(ratio > 30, ratio + np.log(2), np.arcsinh(np.exp(ratio)))

    def u_to_dispersion(self, u: Array) -> Array:
        return self.dispersion_scale * np.sinh(np.maximum(u, MIN_U))

    def get_discrete_support(self) -> tuple[Array, Array]:
        """Return the log dispersions and log weights of a discrete hyperprior."""
        assert isinstance(self.hyperprior, distributions.Finite)
        values = np.unique(self.hyperprior.values)
        log_weights = self.hyperprior.logpdf(values[:, None])[:, 0]
        return np.log(values) / self.pooling.spread_power, log_weights

    def clip_dispersions(self, log_dispersion: Array) -> tuple[Array, Array]:
        """Return dispersions clipped to the computable range, and the log evidence correction."""
        log_max = np.log(self.max_dispersion) + (60 if self.pooling.scale.has_units else 0)
        excess = np.maximum(log_dispersion - log_max, 0)
        correction = excess
        if excess.any():
            correction = np.where(excess > 0, excess * self._get_tail_power(None), 0)
        return self.u_to_dispersion(self.log_dispersion_to_u(log_dispersion - excess)), correction

    # Convergence of integrals is determined from the powers of their tails.

    @property
    def proper(self) -> bool:
        if self.hyperprior.proper.all() and self.mean_hyperprior.proper.all():
            return True
        if not self.evidence.is_informative.any():
            return False
        return bool(np.isfinite(self.pooled_estimate).all() and self.has_moment())

    def has_moment(
        self, power: float = 0, log_factor: HyperparameterFunction | None = None
    ) -> bool:
        """Return whether dispersion^`power` × exp(`log_factor`) has a finite posterior integral."""
        low, high = self._log_range
        # Each row is a step of 1/2 outward, in the lower tail and in the upper.
        offsets = np.outer([-1, 1], [_TAIL_LOG_RANGE, _TAIL_LOG_RANGE + 1]) / 2
        rises = np.diff(self.log_hyperprior(np.log(self.dispersion_scale) + offsets))[:, 0]
        lower_power, upper_power = 2 * np.nan_to_num(rises, nan=-np.inf)
        if low == -np.inf and lower_power - power > -_MIN_DECAY_RATE:
            return False
        evidence_power = self._get_tail_power(log_factor)
        return evidence_power < np.inf and (
            high < np.inf or upper_power + power + evidence_power < -_MIN_DECAY_RATE
        )

    def _get_tail_power(self, log_factor: HyperparameterFunction | None) -> float:
        """Return the evidence's power in large dispersions; inf if it diverges in the location."""
        if log_factor not in self._tail_power_cache:
            power = self._measure_tail_power(self._tail_slices, log_factor)
            self._tail_power_cache[log_factor] = power
        return self._tail_power_cache[log_factor]

    @cached_property
    def _tail_slices(self) -> LocationSlices:
        """Slices of a subsample if its tail is far steeper than any moment needs; else exact."""
        evidence = self.evidence.get_subsample(_TAIL_SUBSAMPLE_SIZE)
        subsample = LocationSlices(evidence, self.mean_hyperprior)
        is_steep = evidence is not self.evidence and self._measure_tail_power(subsample, None) < -20
        return subsample if is_steep else self.exact_slices

    def _measure_tail_power(
        self, slices: LocationSlices, log_factor: HyperparameterFunction | None
    ) -> float:
        last = min(np.log(self.max_dispersion), self._log_range[1])
        totals = slices.compute_log_totals(np.exp([last - 1, last]), log_factor)
        return float(totals[1] - totals[0]) if np.isfinite(totals).all() else np.inf

    def count_finite_moments(self, log_magnitude: HyperparameterFunction) -> int:
        """Return how many of its first two moments a quantity with this `log_magnitude` has."""
        if not self.has_moment(log_factor=log_magnitude):
            return 0
        return 1 + self.has_moment(
            log_factor=lambda location, dispersion: 2 * log_magnitude(location, dispersion)
        )

    # The posterior distribution.

    @cached_property
    def _approximation(self) -> tuple[LocationSlices, PiecewiseChebyshev]:
        interpolated = self.exact_slices.with_interpolant(self.dispersion_scale, self.noise_level)
        surface, (low, high) = interpolated.interpolant, interpolated.bounds
        if surface is not None and low <= high:
            interpolant = self._interpolate_evidence(interpolated, surface.low[1], surface.high[1])
            if self._covers_mass(interpolated, interpolant):
                return interpolated, interpolant
        max_u = float(self.log_dispersion_to_u(np.log(self.max_dispersion)))
        return self.exact_slices, self._interpolate_evidence(self.exact_slices, 0, max_u)

    def _interpolate_evidence(
        self, slices: LocationSlices, low: float, high: float
    ) -> PiecewiseChebyshev:
        def log_evidence(u: Array) -> Array:
            return np.minimum(slices.compute_log_totals(self.u_to_dispersion(u)), 1e200)[:, None]

        max_u = float(self.log_dispersion_to_u(np.array(self._log_range[1])))
        high = min(high, max(max_u, low + 1e-3))
        edges = np.linspace(low, high, int((high - low) / 1.5) + 2)
        return fit_log_factors(
            log_evidence, edges, self.noise_level + 1e-12, self._compute_log_importance
        )

    def _compute_log_importance(self, u: Array) -> Array:
        """Return the log weight for interpolation: the hyperprior, raised to cover two moments."""
        log_dispersion = np.clip(np.log(self.u_to_dispersion(u)), *self._log_range)
        if self.hyperprior.discrete:
            return np.zeros((len(u), 1))
        log_density = np.nan_to_num(self.log_hyperprior(log_dispersion), neginf=-1e200)
        return (log_density + 2 * u if self.pooling.scale.has_units else log_density)[:, None]

    def _covers_mass(self, slices: LocationSlices, interpolant: PiecewiseChebyshev) -> bool:
        """Return whether the mass outside the interpolated rectangle of `slices` is negligible."""
        assert slices.interpolant is not None
        low, high = slices.interpolant.low, slices.interpolant.high
        measure = self._discretize_u(interpolant, interpolant.edges)
        outside = (measure.points < low[1]) | (measure.points > high[1])
        if not len(measure.points) or np.any(measure.log_weights[outside] > _LOG_NEGLIGIBLE):
            return False
        stride = max(len(measure.points) // 40, 1)
        u, log_weights, _ = (part[::stride] for part in measure.take(~outside))
        conditionals = slices.discretize_location(self.u_to_dispersion(u)).normalize(len(u))
        near_boundary = np.abs(2 * (conditionals.points - low[0]) / (high[0] - low[0]) - 1) > 0.97
        joint = conditionals.log_weights + log_weights[conditionals.batch_index]
        return not np.any(joint[near_boundary] > _LOG_NEGLIGIBLE)

    @property
    def slices(self) -> LocationSlices:
        return self._approximation[0]

    def log_evidence(self, u: Array) -> Array:
        """Return the log evidence at `u`, with the location integrated out."""
        return self._approximation[1](u)

    def discretize_u(self, breakpoints: Array) -> QuadratureRule:
        """Return the normalised posterior of `u` as a rule whose panels end at `breakpoints`."""
        return self._discretize_u(self._approximation[1], breakpoints)

    def _discretize_u(self, interpolant: PiecewiseChebyshev, breakpoints: Array) -> QuadratureRule:
        if self.hyperprior.discrete:
            log_dispersions, log_weights = self.get_discrete_support()
            u = self.log_dispersion_to_u(log_dispersions)
            rule = QuadratureRule(u, log_weights + interpolant(u), np.zeros(len(u), int))
            return rule.normalize(1)
        # Heavy tails are resolved far enough for their finite moments.
        moment_order = self.tail_moments

        def log_density(log_dispersion: Array, _: Index) -> Array:
            u = self.log_dispersion_to_u(log_dispersion)
            return self.log_hyperprior(log_dispersion) + interpolant(u) + moment_order * u

        interior = np.log(self.u_to_dispersion(np.concatenate([breakpoints, interpolant.edges])))
        offsets = np.concatenate([-(2.0 ** np.arange(24)), np.arange(100)])
        tails = np.log(self.dispersion_scale) + offsets
        edges = np.clip(np.concatenate([interior, tails, self._log_breakpoints]), *self._log_range)
        log_dispersion, logs, batch_index = discretize_density(log_density, edges[:, None])
        u = self.log_dispersion_to_u(log_dispersion)
        return QuadratureRule(u, logs - moment_order * u, batch_index).normalize(1)

    @cached_property
    def tail_moments(self) -> int:
        """How many of the dispersion's first two moments are both needed and finite."""
        return sum(map(self.has_moment, (1, 2))) if self.pooling.scale.has_units else 0

    def build_dispersion_marginal(self) -> Distribution:
        """Return the posterior of the sd, size or shape."""
        if isinstance(self.hyperprior, distributions.Finite):
            values = np.unique(self.hyperprior.values)
            return distributions.Finite(values, self.discretize_u(values).log_weights[:, None])
        power = self.pooling.spread_power

        def log_kernel(hyperparameter: ExtendedFloat, _: Index) -> Array:
            u = self.log_dispersion_to_u(hyperparameter.log / power)
            column = hyperparameter.map(lambda x: x[..., None])
            logs: Array = self.hyperprior.log_kernel(column)[..., 0]
            return logs + self.log_evidence(u)

        u, log_weights, _ = self.discretize_u(np.empty(0))
        order = np.argsort(u)
        cumulative = np.exp(np.logaddexp.accumulate(log_weights[order]) - log_sum_exp(log_weights))
        typical = u[order][np.searchsorted(cumulative, [1e-6, 0.02, 0.2, 0.5, 0.8, 0.98, 0.9999])]
        dispersions = np.concatenate([self.u_to_dispersion(typical), np.exp(self._log_breakpoints)])
        hints = dispersions[:, None] ** power
        return distributions.TabulatedDistribution(log_kernel, *self.hyperprior.support(), hints)
