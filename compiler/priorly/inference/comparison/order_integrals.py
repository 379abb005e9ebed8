"""Rank arbitrary distributions, by sums over point masses and quadrature between them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from priorly.distributions import transforms
from priorly.distributions.base import Distribution
from priorly.distributions.transforms import UnconstrainingTransform
from priorly.inference.comparison.grid_integrals import rank_on_uniform_grid
from priorly.inference.queries.arithmetic import EQUALITY_RTOL
from priorly.inference.queries.dependence import has_finite_support
from priorly.numerics.arrays import Array, Index, iter_chunks
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.gauss_rules import get_legendre_rule
from priorly.numerics.order_statistics import (
    UNDERFLOW_THRESHOLD,
    RankingIntegrals,
    sum_leave_one_out,
)
from priorly.numerics.quadrature import integrate_log, log_sum_exp, sum_series_log
from priorly.numerics.special import log1mexp

_LOG_FLOOR = -700.0
"""Smaller log values underflow in float64, so they are not refined."""
_MAX_TIE_NODES = 60
_POINT_CHUNK_SIZE = 400_000

type IndexedDistributions = Sequence[tuple[Index, Distribution]]


class OrderIntegrator:
    """Integrates P(best) and, where `needs_loss`, the expected loss of independent quantities."""

    def __init__(self, marginals: IndexedDistributions, maximize: bool, needs_loss: Array):
        self.marginals, self.maximize, self.needs_loss = marginals, maximize, needs_loss
        self.size, self.chunk_size = len(needs_loss), max(1, _POINT_CHUNK_SIZE // len(needs_loss))
        self.components = [part for _, m in marginals for _, part in m.get_components()]
        supports = [distribution.support() for _, distribution in marginals]
        self.low = np.array([min(np.min(low) for low, _ in supports)])
        self.high = np.array([max(np.max(high) for _, high in supports)])

    def compute_ranking(self) -> RankingIntegrals:
        if all(m.discrete and not has_finite_support(m) for _, m in self.marginals):
            return self.sum_integer_support()
        p_best, loss, error = self.integrate_continuous()
        return RankingIntegrals(p_best + self.sum_point_masses(), loss, error)

    def evaluate_marginals(
        self, function: Callable[[Distribution, ExtendedFloat], Array], x: ExtendedFloat
    ) -> Array:
        """Return `function` at each point of `x`, with a last axis over the quantities."""
        points = x.map(lambda part: part[..., None])
        result = np.empty((*x.value.shape, self.size))
        for index, distribution in self.marginals:
            result[..., index] = function(distribution, points)
        return result

    def compute_log_worse(self, x: ExtendedFloat) -> Array:
        """Return log P(worse than `x`); the side that equality takes matters only at atoms."""
        if self.maximize:
            return self.evaluate_marginals(lambda marginal, points: marginal.logcdf(points), x)
        return self.evaluate_marginals(lambda marginal, points: marginal.logsf(points), x)

    @cached_property
    def mass_points(self) -> Array:
        """The values at which some quantity has a point mass."""
        parts = [part for part in self.components if part.discrete]
        values = np.unique(np.concatenate([np.zeros(0), *map(_enumerate_support, parts)]))
        is_distinct = np.diff(values, prepend=-np.inf) > EQUALITY_RTOL * np.abs(values)
        distinct: Array = values[is_distinct]
        return distinct

    def _build_ranking(self, logs: Array, errors: Array) -> RankingIntegrals:
        logs, errors = logs.reshape(2, self.size), errors.reshape(2, self.size)
        negligible = logs < np.log(UNDERFLOW_THRESHOLD)
        p_best, loss = np.where(negligible, 0.0, np.exp(logs))
        return RankingIntegrals(p_best, loss, np.where(negligible, 0, errors).max(axis=0))

    def _stack_integrands(self, log_best: Array, log_loss: Array, log_density: Array) -> Array:
        floor = _LOG_FLOOR + log_density.max(axis=-1, keepdims=True)
        log_loss = np.where(self.needs_loss, log_loss, -np.inf)
        logs = np.fmax(np.concatenate([log_best, log_loss], axis=-1), floor)
        return np.moveaxis(logs, -1, 0)

    def integrate_continuous(self) -> RankingIntegrals:
        parts = [part for part in self.components if not part.discrete]
        if not parts:
            return self._sum_step_losses()
        breakpoints = [part.from_unconstrained(part.get_breakpoints())[0] for part in parts]
        transform = _build_common_transform(self.low, self.high, breakpoints)

        def evaluate_densities(z: Array) -> tuple[Array, Array]:
            x, log_jacobian = transform.from_unconstrained(z)
            density = self.evaluate_marginals(_compute_log_density, x)
            return density + log_jacobian[:, None], log_jacobian

        def log_integrand(z: Array, _: Index) -> Array:
            x, log_jacobian = transform.from_unconstrained(z)
            log_worse, log_jacobian = self.compute_log_worse(x), log_jacobian[..., None]
            density = self.evaluate_marginals(_compute_log_density, x)
            density = transforms.apply_jacobian(density, log_jacobian)
            log_others = sum_leave_one_out(log_worse)
            log_loss = log_worse + log1mexp(log_others) + log_jacobian
            return self._stack_integrands(density + log_others, log_loss, density)

        bounds = (np.ravel(bound) for part in parts for bound in part.support())
        kinks = np.concatenate([self.mass_points, *bounds])
        kinks = np.unique(kinks[(kinks > self.low) & (kinks < self.high)])
        z = [transform.to_unconstrained(x) for x in breakpoints]
        if not len(kinks):
            ranking = rank_on_uniform_grid(evaluate_densities, z, self.maximize, self.needs_loss)
            if ranking:
                return ranking
        inner = np.sort([*_thin_breakpoints(z), *transform.to_unconstrained(ExtendedFloat(kinks))])
        edges = np.array([-np.inf, *inner, np.inf])[:, None]
        return self._build_ranking(
            *integrate_log(log_integrand, edges, 1e-9, components=2 * self.size)
        )

    def _sum_step_losses(self) -> RankingIntegrals:
        """Sum the loss between point masses, where its integrand is constant."""
        loss = np.zeros(self.size)
        for chunk in iter_chunks(len(self.mass_points) - 1, self.chunk_size):
            low, high = self.mass_points[:-1][chunk], self.mass_points[1:][chunk]
            log_worse = self.compute_log_worse(ExtendedFloat(low / 2 + high / 2))
            loss += (high - low) @ np.exp(log_worse + log1mexp(sum_leave_one_out(log_worse)))
        return RankingIntegrals(np.zeros(self.size), loss, np.zeros(self.size))

    def _compute_log_best(self, log_worse: Array, log_mass: Array) -> Array:
        """Return log P(best) at one value, integrating a uniform tie-breaker by Gauss-Legendre."""
        nodes, weights = get_legendre_rule(min(self.size // 2 + 1, _MAX_TIE_NODES), 0, 1)
        terms = (
            np.log(weight) + sum_leave_one_out(np.logaddexp(log_worse, log_mass + np.log(u)))
            for u, weight in zip(nodes, weights, strict=True)
        )
        log_best: Array = log_mass + log_sum_exp(np.array(list(terms)))
        return log_best

    def sum_point_masses(self) -> Array:
        total = np.zeros(self.size)
        for chunk in iter_chunks(len(self.mass_points), self.chunk_size):
            x = self.mass_points[chunk]
            offset = 3 * EQUALITY_RTOL * np.abs(x) + 1e-300
            just_worse = x - offset if self.maximize else x + offset
            log_worse = self.compute_log_worse(ExtendedFloat(just_worse))
            log_mass = self.evaluate_marginals(_compute_log_mass, ExtendedFloat(x))
            total += np.exp(self._compute_log_best(log_worse, log_mass)).sum(axis=0)
        return total

    def sum_integer_support(self) -> RankingIntegrals:
        def compute_log_terms(k: Array, _: Index) -> Array:
            log_worse = self.compute_log_worse(ExtendedFloat(k - 0.5 if self.maximize else k + 0.5))
            mass = self.evaluate_marginals(_compute_log_mass, ExtendedFloat(k))
            loss = log_worse + log1mexp(sum_leave_one_out(log_worse))
            return self._stack_integrands(self._compute_log_best(log_worse, mass), loss, mass)

        inner = _thin_breakpoints([marginal.get_breakpoints() for _, marginal in self.marginals])
        edges = np.array([*self.low, *np.clip(inner, self.low, self.high), *self.high])[:, None]
        return self._build_ranking(
            *sum_series_log(compute_log_terms, edges, components=2 * self.size)
        )


def _enumerate_support(distribution: Any) -> Array:
    if has_finite_support(distribution):
        return np.ravel(distribution.values)
    return np.arange(np.min(distribution.ppf(1e-17)), np.max(distribution.isf(1e-17)) + 1)


def _compute_log_density(distribution: Distribution, x: ExtendedFloat) -> Array:
    return np.array(-np.inf) if distribution.discrete else distribution.logpdf(x)


def _compute_log_mass(distribution: Distribution, x: ExtendedFloat) -> Array:
    components = distribution.get_components()
    logs = [weight + part.logpdf(x) for weight, part in components if part.discrete]
    return log_sum_exp(np.array(np.broadcast_arrays(*logs))) if logs else np.array(-np.inf)


def _build_common_transform(
    low: Array, high: Array, breakpoints: list[ExtendedFloat]
) -> UnconstrainingTransform:
    """Return one transform, centered on the quantity that is narrowest relative to its median."""
    medians = np.concatenate([x.value[len(x.value) // 2].ravel() for x in breakpoints])
    width = np.concatenate([np.ravel(x.value[-1] - x.value[0]) for x in breakpoints])
    spacings = np.concatenate([np.diff(x.value, axis=0).ravel() for x in breakpoints])
    center = medians[[np.nan_to_num(np.abs(medians) / width).argmax()]]
    min_spacing = spacings[spacings > 0].min(initial=np.inf, keepdims=True)
    return UnconstrainingTransform.from_center(low, high, center, 4 * min_spacing)


def _thin_breakpoints(breakpoints: list[Array]) -> list[float]:
    """Merge `breakpoints` into few panels, none much wider than any quantity's own panel there."""
    columns = [np.reshape(z, (len(z), -1)) for z in breakpoints]
    starts = np.concatenate([z[:-1].ravel() for z in columns])
    stops = np.concatenate([z[1:].ravel() for z in columns])
    is_valid = np.isfinite(starts) & np.isfinite(stops) & (stops >= starts)
    if not is_valid.any():
        return [0.0]
    order = np.argsort(starts[is_valid])
    starts, stops = starts[is_valid][order], stops[is_valid][order]
    widths = np.where(stops > starts, stops - starts, np.inf)
    edges, last = [float(starts[0])], stops.max()
    while edges[-1] < last:
        ahead = stops > edges[-1]
        limits = np.maximum(starts[ahead], edges[-1]) + 2 * widths[ahead]
        edges.append(float(min(limits.min(), last)))
    return edges
