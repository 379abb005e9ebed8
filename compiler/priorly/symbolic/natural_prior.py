"""A numerical one-parameter exponential family, and its prior A(θ)^size exp(total B(θ))."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from priorly import distributions
from priorly.distributions import TabulatedDistribution, transforms
from priorly.distributions.base import Distribution
from priorly.expressions.nodes import Name, substitute_nodes
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.gauss_rules import get_legendre_rule
from priorly.numerics.roots import find_root
from priorly.symbolic.evaluation import evaluate_formula
from priorly.symbolic.messages import DensitySpec, Factorization
from priorly.symbolic.stable_function import StableFunction
from priorly.symbolic.subprocess_runner import run_with_timeout

_LARGE_COUNT = 200.0
_LARGE_SIZE = 1e4
_NEAR_MODE_DROP = 1e-4
"""The log-likelihood drop per observation within which the score is integrated."""
_EPSILON = 2e-16
_SUM_ERROR_ULPS = 10
_NODES, _WEIGHTS = get_legendre_rule(5)

type LogBase = Callable[[ExtendedFloat], Array]
"""The log of a fixed factor that multiplies a natural prior, as in some Jeffreys priors."""


@dataclass(frozen=True)
class _CoefficientMap:
    """Converts between a named distribution and the two coefficients of its log density."""

    to_distribution: Callable[[Array, Array], Distribution]
    to_coefficients: Callable[[Any], tuple[Array, Array]]


def _build_normal(shift: Array, precision: Array) -> Distribution:
    location = np.divide(shift, precision, out=np.zeros_like(shift), where=precision != 0)
    with np.errstate(divide="ignore"):
        return distributions.Normal(location=location, scale=precision**-0.5)


def _multiply_term(weight: Array, term: ExtendedFloat) -> ExtendedFloat:
    """Return `weight` * `term`, with 0 * inf = 0."""
    return ExtendedFloat.where(weight == 0, ExtendedFloat(0.0), ExtendedFloat(weight) * term)


_COEFFICIENT_MAPS = {
    "Gamma": _CoefficientMap(
        lambda u, v: distributions.Gamma(shape=u + 1, rate=v), lambda d: (d.shape - 1, d.rate)
    ),
    "InverseGamma": _CoefficientMap(
        lambda u, v: distributions.InverseGamma(shape=u - 1, scale=v),
        lambda d: (d.shape + 1, d.scale),
    ),
    "Beta": _CoefficientMap(
        lambda u, v: distributions.Beta(alpha=u + 1, beta=v + 1),
        lambda d: (d.alpha - 1, d.beta - 1),
    ),
    "Normal": _CoefficientMap(_build_normal, lambda d: (d.location / d.scale**2, d.scale**-2.0)),
}


class ExponentialFamily:
    def __init__(self, spec: DensitySpec):
        """Raise ValueError(cause, fix) if the density is not an exponential family."""
        self.density_spec = spec
        self.factors: Factorization = run_with_timeout("factorization", "factorize_density", spec)
        (self.domain,), (self.support,) = spec.parameters, spec.observed
        low, high = self.domain.low, self.domain.high
        self._bounds = np.array(low), np.array(high)
        self.log_a = StableFunction(self.factors.log_a, low, high)
        self.b = StableFunction(self.factors.b, low, high)
        self.mean_t = StableFunction(self.factors.mean_t, low, high)
        self.log_jeffreys = StableFunction(self.factors.log_jeffreys, low, high)
        self._large_count_form = None
        if self.factors.large_count_form:
            log_rate, remainder = self.factors.large_count_form
            of_count = substitute_nodes(remainder, {"x": Name("theta")})
            stable_remainder = StableFunction(of_count, 0, np.inf)
            self._large_count_form = StableFunction(log_rate, low, high), stable_remainder

    def log_kernel(self, theta: ExtendedFloat, size: Array, total: Array) -> Array:
        """Return size log A + total B: the log-likelihood for `size` = n and `total` = Σ T."""
        log = (_multiply_term(size, self.log_a(theta)) + _multiply_term(total, self.b(theta))).value
        return np.where(np.isnan(log), -np.inf, log)

    def log_drop(self, theta: ExtendedFloat, size: Array, total: Array, mode: Array) -> Array:
        """Return the log kernel at `theta` minus its value at `mode`.

        With much data the two terms cancel, so near `mode` the score is integrated instead.
        """
        with np.errstate(invalid="ignore"):
            log_max = self.log_kernel(ExtendedFloat(mode), size, total)
            drop = self.log_kernel(theta, size, total) - log_max
        if (near := np.abs(drop) < _NEAR_MODE_DROP * size).any():
            points, size, total, mode = (
                np.broadcast_to(part, drop.shape)[near] for part in (theta.value, size, total, mode)
            )
            half_width = (points - mode) / 2
            nodes = ExtendedFloat(mode + half_width * (1 + _NODES[:, None]))
            derivative = evaluate_formula(self.factors.b_derivative, {"theta": nodes}).value
            score = derivative * (total - size * self.mean_t(nodes).value)
            drop[near] = half_width * (_WEIGHTS @ score)
        return drop

    def log_density(self, x: ExtendedFloat, theta: ExtendedFloat) -> Array:
        log = evaluate_formula(self.factors.log_density, {"x": x, "theta": theta}).value
        if self._large_count_form and (large := x.value > _LARGE_COUNT).any():
            log_rate, remainder = self._large_count_form
            count = ExtendedFloat.where(large, x, ExtendedFloat(_LARGE_COUNT))
            with np.errstate(all="ignore"):
                log_drop = np.exp(count.log + log_rate(theta).value)
                log_large = self.log_a(theta).value - log_drop + remainder(count).value
            log = np.where(large & ~np.isnan(log_large), log_large, log)
        if (unknown := np.isnan(log)).any():
            t = evaluate_formula(self.factors.t, {"x": x}).value
            log_psi = evaluate_formula(self.factors.log_psi, {"x": x}).value
            with np.errstate(invalid="ignore"):
                log = np.where(unknown, self.log_kernel(theta, np.ones(1), t) + log_psi, log)
        return np.where(np.isnan(log), -np.inf, log)

    def build_prior(self, size: Any, total: Any, log_base: LogBase | None = None) -> Distribution:
        """Return the natural prior; raise ValueError(cause, fix) if it grows without bound."""
        size, total = np.broadcast_arrays(np.atleast_1d(size) * 1.0, total * 1.0)
        if self.factors.named is None:
            return NaturalPriorDistribution(self, size, total, log_base)
        u, v = self._compute_coefficients(size, total)
        if (v < 0).any() and self.factors.named.name != "Beta":
            raise ValueError(
                "this natural prior grows exponentially, so it is no belief at all",
                "Take `size` imagined observations, and the `total` of their T(x). "
                "`priorly derive` shows T.",
            )
        if self.factors.named.name == "Normal" and ((v == 0) & (u != 0)).any():
            raise ValueError("a natural prior of size 0 has no total here", "Make `total` 0 too.")
        return self._coefficient_map.to_distribution(u, v)

    def build_jeffreys_prior(self) -> Distribution:
        if named := self.factors.named:
            return self._coefficient_map.to_distribution(*np.array(named.log_jeffreys)[:, None])
        if self.factors.jeffreys_natural:
            return self.build_prior(*self.factors.jeffreys_natural)
        return self.build_prior(0, 0, lambda theta: self.log_jeffreys(theta).value)

    def build_reciprocal_prior(self, both_bounds: bool = False) -> Distribution:
        """Return the prior 1 / θ, or with `both_bounds` 1 / (θ (1 - θ))."""
        if named := self.factors.named:
            u = 1.0 if named.name == "InverseGamma" else -1.0
            v = -1.0 if both_bounds else 0.0
            return self._coefficient_map.to_distribution(np.array([u]), np.array([v]))
        if both_bounds:
            return self.build_prior(0, 0, lambda theta: -theta.log - theta.log1m)
        return self.build_prior(0, 0, lambda theta: -theta.log)

    def update(self, prior: Any, size: Array, total: Array) -> Distribution:
        if isinstance(prior, NaturalPriorDistribution):
            return self.build_prior(prior.count + size, prior.total + total, prior.log_base)
        u, v = self._coefficient_map.to_coefficients(prior)
        delta_u, delta_v = self._compute_coefficients(size, total)
        return self._coefficient_map.to_distribution(*np.broadcast_arrays(u + delta_u, v + delta_v))

    def get_size_and_total(self, distribution: Any) -> tuple[Array, Array] | None:
        """Invert `build_prior`; return None if `distribution` is not a natural prior."""
        if isinstance(distribution, NaturalPriorDistribution):
            return None if distribution.log_base else (distribution.count, distribution.total)
        assert self.factors.named is not None
        (a1, a2), (b1, b2) = self.factors.named.log_a, self.factors.named.b
        u, v = self._coefficient_map.to_coefficients(distribution)
        determinant = a1 * b2 - a2 * b1
        return (u * b2 - v * b1) / determinant, (v * a1 - u * a2) / determinant

    def bound_rounding_error(self, distribution: Any) -> Array:
        """Bound the rounding error of `distribution`, in standard deviations; 0 where improper."""
        error = np.zeros(distribution.size)
        if not len(index := np.flatnonzero(distribution.proper)):
            return error
        distribution = distribution.take(index)
        size_and_total = self.get_size_and_total(distribution)
        size, total = size_and_total or (distribution.count, distribution.total)
        breakpoints = distribution.get_breakpoints()
        theta, _ = distribution.from_unconstrained(breakpoints[len(breakpoints) // 2])
        with np.errstate(all="ignore"):
            z = transforms.to_unconstrained(*self._bounds, theta)
            sides = self.from_unconstrained(z + np.array([[-1e-3], [1e-3]]))
            # The variance of T is the derivative of its mean by B.
            delta_mean = np.ptp(self.mean_t(sides).value, axis=0)
            delta_b = np.ptp(self.b(sides).value, axis=0)
            ulps = _SUM_ERROR_ULPS * np.abs(total) / np.sqrt(size * delta_mean / delta_b)
            if isinstance(distribution, NaturalPriorDistribution):
                terms = np.abs(self.log_a(theta).value) + np.abs(self.b(theta).value * total / size)
                # At larger sizes `log_drop` replaces these terms wherever there is mass.
                ulps += terms * np.minimum(size, 10 * _LARGE_SIZE)
        error[index] = _EPSILON * np.nan_to_num(ulps, posinf=0)
        return error

    @property
    def _coefficient_map(self) -> _CoefficientMap:
        assert self.factors.named is not None
        return _COEFFICIENT_MAPS[self.factors.named.name]

    def _compute_coefficients(self, size: Array, total: Array) -> tuple[Array, Array]:
        assert self.factors.named is not None
        (a1, a2), (b1, b2) = self.factors.named.log_a, self.factors.named.b
        return a1 * size + b1 * total, a2 * size + b2 * total + 0.0

    def from_unconstrained(self, z: Array) -> ExtendedFloat:
        return transforms.from_unconstrained(*self._bounds, z)[0]

    def find_mode(self, size: Array, total: Array) -> Array:
        """Return the kernel's mode, where E(T) = `total` / `size`; NaN where `size` is 0.

        E(T) is monotone, so this is its only root, or else the nearest bound of the domain.
        """
        left, right = self.mean_t(self.from_unconstrained(np.array([-1.0, 1.0]))).value
        with np.errstate(all="ignore"):
            target = total / size
        direction, targets = (1 if left < right else -1), target.ravel()

        def compute_residual(u: Array, index: Index) -> Array:
            excess = self.mean_t(self.from_unconstrained(np.sinh(u))).value - targets[index]
            # If E(T) rounds to its limit, the mode is at that bound.
            residual = np.where(excess == 0, -1e-300 * u, direction * excess)
            return np.where(np.isnan(residual), np.copysign(np.inf, u), residual)

        u = find_root(compute_residual, -7.2, 7.2, np.zeros(target.shape), rtol=2e-16, atol=1e-18)
        bound = np.where(u < 0, self.domain.low, self.domain.high)
        theta = np.where(abs(u) > 7.2 - 1e-9, bound, self.from_unconstrained(np.sinh(u)).value)
        return np.where(size > 0, theta, np.nan)


class NaturalPriorDistribution(TabulatedDistribution):
    """A natural prior that is not a named distribution, optionally times `exp(log_base)`."""

    def __init__(
        self, family: ExponentialFamily, count: Array, total: Array, log_base: LogBase | None
    ):
        mode = np.full(len(count), np.nan)
        if (large := count > _LARGE_SIZE).any():
            mode[large] = family.find_mode(count[large], total[large])
        # Near a bound of the domain, the score varies too fast for a five-node rule.
        with np.errstate(invalid="ignore"):
            margin = np.minimum(mode - family.domain.low, family.domain.high - mode)
            probes = ExtendedFloat(mode + np.outer([-0.2, 0, 0.2], margin))
            left, center, right = family.log_kernel(probes, count, total)
            is_narrow = center - np.maximum(left, right) > _NEAR_MODE_DROP * count
        centered = np.isinf(margin) | is_narrow

        def log_kernel(theta: ExtendedFloat, index: Index) -> Array:
            log = family.log_kernel(theta, count[index], total[index])
            if (use_drop := centered[index]).any():
                drop = family.log_drop(theta, count[index], total[index], mode[index])
                log = np.where(use_drop, drop, log)
            return log if log_base is None else log + log_base(theta)

        self.count, self.total, self.log_base = count, total, log_base
        hints = np.where(centered, mode, np.nan)[None]
        super().__init__(log_kernel, family.domain.low, family.domain.high, hints)

    def take(self, index: Index) -> NaturalPriorDistribution:
        subset: Any = super().take(index)
        if subset is not self:
            subset.count, subset.total = self.count[index], self.total[index]
        return subset


get_exponential_family = lru_cache(maxsize=64)(ExponentialFamily)
"""Cached, because the factorization is slow and one run requests it many times."""
