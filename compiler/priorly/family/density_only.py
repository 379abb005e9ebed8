"""Predictive distributions and sampling for an outcome that has `logpdf` but no `logcdf`.

Each tail probability is then an integral, so averaging or inverting it would nest integrals.
Tabulating the density once is thousands of times faster.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri
lazy from scipy.interpolate import RectBivariateSpline

from priorly import distributions
from priorly.distributions import transforms
from priorly.distributions.base import Distribution, Points, plain
from priorly.family.domains import Domain
from priorly.family.undeclared import Undeclared
from priorly.numerics.arrays import Array
from priorly.numerics.columns import count_at_most
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.quadrature import sum_series_log
from priorly.numerics.special import ignore_float_errors, log1mexp

_MAX_CACHED_TERMS = 256
_MAX_COUNT = 2.0**40
_MAX_SUMMED_LOG_CDF = np.log1p(-1e-4)
_PROBITS = np.linspace(-6, 6, 4001)
_KNOT_LEVELS = ndtr(np.linspace(-5, 5, 49))
_MAX_MASS_EVALUATIONS = 4_000_000
_SCALAR_TRUTH_FIX = "Give each scenario's truth as a number."


class OutcomeModel(Protocol):
    """The members of `Family` that sampling needs."""

    inferred: Mapping[str, Domain]

    def outcome(self, size: Any, *args: Any, **parameters: Any) -> Any: ...

    def __hash__(self) -> int: ...


def tabulate_compound(
    compound: distributions.Compound, kinks: Sequence[float] = ()
) -> Distribution:
    """Return `compound` with tail probabilities computed from its density."""
    if compound.discrete:
        return SummedDiscreteCompound(compound)
    breakpoints = np.outer([np.nan, *kinks], np.ones(compound.size))
    if any(part.discrete for _, part in compound.mixing.get_components()):
        # A discrete mixing distribution may give widely separated modes.
        mode_breakpoints = compound.from_unconstrained(compound.get_breakpoints())[0].value
        breakpoints = np.concatenate([breakpoints, mode_breakpoints])
    return _tabulate_density(compound, breakpoints)


def _tabulate_density(distribution: Distribution, breakpoints: Array) -> Distribution:
    def log_density(x: ExtendedFloat, group_index: Array) -> Array:
        return distribution.take(group_index).logpdf(x)

    return distributions.TabulatedDistribution(log_density, *distribution.support(), breakpoints)


@dataclass(frozen=True, eq=False)
class SummedDiscreteCompound(Distribution):
    """A discrete compound whose CDF sums its masses, which is faster than averaging CDFs."""

    compound: distributions.Compound
    _log_cdf_cache: dict[int, Array] = field(default_factory=dict, init=False)

    discrete = True
    method = "quadrature"

    def support(self) -> tuple[Array, Array]:
        return self.compound.support()

    def logpdf(self, x: Points) -> Array:
        return self.compound.logpdf(x)

    @cached_property
    def _low(self) -> float:
        return float(np.min(self.support()[0]))

    def get_breakpoints(self) -> Array:
        """Return the compound's breakpoints, which need no integral, clipped to exact integers."""
        return np.clip(self.compound.get_breakpoints(), -_MAX_COUNT, _MAX_COUNT)

    def logcdf(self, x: Points) -> Array:
        log_cdf = self._sum_lower_tail(x)
        is_accurate = log_cdf < _MAX_SUMMED_LOG_CDF
        return log_cdf if is_accurate.all() else np.where(is_accurate, log_cdf, super().logcdf(x))

    def logsf(self, x: Points) -> Array:
        log_cdf = self._sum_lower_tail(x)
        log_sf, is_accurate = log1mexp(log_cdf), log_cdf < _MAX_SUMMED_LOG_CDF
        return log_sf if is_accurate.all() else np.where(is_accurate, log_sf, super().logsf(x))

    @ignore_float_errors
    def _sum_lower_tail(self, x: Points) -> Array:
        """Return log P(X <= `x`) without summing the upper tail, which may decay too slowly."""
        low = self._low
        term_count = np.floor(plain(x)) - low + 1
        term_count, group_index = np.broadcast_arrays(term_count, np.arange(self.size))
        if not (is_finite := np.isfinite(term_count)).any():
            return np.full(term_count.shape, np.nan)
        cached_count = np.where(is_finite, np.clip(term_count, 0, _MAX_CACHED_TERMS), 0).astype(int)
        cache_size = 2 ** int(cached_count.max(initial=8) - 1).bit_length()
        if cache_size not in self._log_cdf_cache:
            log_masses = self.logpdf(low + np.arange(float(cache_size))[:, None])
            log_masses = np.pad(log_masses, ((1, 0), (0, 0)), constant_values=-np.inf)
            self._log_cdf_cache[cache_size] = np.logaddexp.accumulate(log_masses, axis=0)
        cached = self._log_cdf_cache[cache_size][cached_count, group_index]
        log_cdf = np.where(is_finite, cached, np.nan)
        is_uncached = (term_count > _MAX_CACHED_TERMS) & (log_cdf < _MAX_SUMMED_LOG_CDF)
        if is_uncached.any():
            uncached_groups, last = group_index[is_uncached], low + term_count[is_uncached] - 1
            edges = np.stack([np.full(len(last), low + _MAX_CACHED_TERMS), last])
            log_remainder = sum_series_log(
                lambda k, batch_index: self.compound.take(uncached_groups[batch_index]).logpdf(k),
                edges,
            )[0]
            log_cdf[is_uncached] = np.logaddexp(log_cdf[is_uncached], log_remainder)
        return log_cdf

    @ignore_float_errors
    def quantile(self, q: ArrayLike, upper: bool = False) -> ExtendedFloat:
        """Return the quantile; NaN where it lies beyond the first `_MAX_COUNT` support points."""
        level = 1 - np.asarray(q) if upper else np.asarray(q)
        for term_count in (8, _MAX_CACHED_TERMS, _MAX_COUNT):
            cdf = np.exp(self._sum_lower_tail(self._low + term_count - 1))
            is_out_of_range = (cdf < level) & (cdf < np.exp(_MAX_SUMMED_LOG_CDF))
            if not is_out_of_range.any():
                break
        result = super().quantile(np.where(is_out_of_range, float(upper), q), upper)
        replacement = np.where(level < 1, np.nan, np.inf)
        return ExtendedFloat(np.where(is_out_of_range, replacement, result.value))


def sample_outcome(family: OutcomeModel, parameters: Mapping[str, Array], uniforms: Array) -> Array:
    """Transform `uniforms` `(rows, studies)` to observations. `parameters` may vary by study."""
    true_parameters = {name: np.ravel(value) for name, value in parameters.items()}
    varying = [name for name, value in true_parameters.items() if np.ptp(value)]
    outcome: Any = family.outcome(1.0, **true_parameters)
    if outcome.discrete:
        return _sample_discrete(outcome if varying else outcome.take(np.zeros(1, int)), uniforms)
    probits = ndtri(uniforms).clip(*_PROBITS[[0, -1]])
    if not varying:
        scalars = tuple((name, value[0]) for name, value in true_parameters.items())
        z = np.interp(probits, _PROBITS, _get_quantile_table(family, scalars))
    elif len(varying) == 1:
        domain, theta = family.inferred[varying[0]], true_parameters[varying[0]]
        low, high = np.array(domain.low), np.array(domain.high)
        unconstrained_theta = transforms.to_unconstrained(low, high, ExtendedFloat(theta))
        z = _interpolate_quantiles(outcome, unconstrained_theta.clip(-700, 700), probits)
    else:
        return np.asarray(outcome.ppf(uniforms))
    return outcome.from_unconstrained(z)[0].value


def _tabulate_quantiles(distribution: Distribution, probits: Array) -> Array:
    """Return quantiles on the unconstrained scale, with shape `(probits, groups)`."""
    breakpoints = distribution.get_breakpoints() + np.zeros(distribution.size)
    hints = distribution.from_unconstrained(breakpoints)[0].value
    tabulated = _tabulate_density(distribution, hints)
    return distribution.to_unconstrained(tabulated.quantile(ndtr(probits)[:, None]))


@lru_cache(maxsize=64)
def _get_quantile_table(
    family: OutcomeModel, true_parameters: tuple[tuple[str, float], ...]
) -> Array:
    parameters = {name: np.array([value]) for name, value in true_parameters}
    return _tabulate_quantiles(family.outcome(1.0, **parameters), _PROBITS).ravel()


def _interpolate_quantiles(
    outcome: Distribution, unconstrained_theta: Array, probits: Array
) -> Array:
    """Fit a bivariate spline to the quantile tables of studies that span the parameter's range."""
    values, study_index = np.unique(unconstrained_theta, return_index=True)
    ranks = np.arange(len(values))
    if len(values) > len(_KNOT_LEVELS):
        ranks = np.unique(np.round(_KNOT_LEVELS * ranks[-1]).astype(int))
    coarse_probits = _PROBITS[::32]
    table = _tabulate_quantiles(outcome.take(study_index[ranks]), coarse_probits)
    if not np.isfinite(table).all():
        raise Undeclared("way to simulate a truth that ranges so widely", _SCALAR_TRUTH_FIX)
    spline = RectBivariateSpline(coarse_probits, values[ranks], table, ky=min(3, len(ranks) - 1))
    return np.asarray(spline.ev(*np.broadcast_arrays(probits, unconstrained_theta)))


def _sample_discrete(outcome: Distribution, uniforms: Array) -> Array:
    """Invert each study's CDF by summing masses, in doubling blocks, past its largest uniform."""
    uniforms = uniforms.clip(*ndtr(_PROBITS[[0, -1]]))
    first = np.maximum(outcome.get_breakpoints()[0], outcome.support()[0]) + np.zeros(outcome.size)
    draws, cdf = first + np.zeros(uniforms.shape), np.zeros(outcome.size)
    max_uniform = uniforms.max(axis=0 if outcome.size > 1 else None) + cdf
    start, evaluation_count = 0, 0
    while len(active_index := np.flatnonzero(cdf < max_uniform)):
        offsets = np.arange(start, 2 * start + 8)[:, None]
        start += len(offsets)
        evaluation_count += len(offsets) * len(active_index)
        if evaluation_count > _MAX_MASS_EVALUATIONS:
            fix = "Plan for a truth under which the counts are less spread."
            raise Undeclared("way to simulate counts that range so widely", fix)
        masses = np.exp(outcome.take(active_index).logpdf(first[active_index] + offsets))
        block_cdf = cdf[active_index] + np.cumsum(masses, axis=0)
        cdf[active_index] = block_cdf[-1]
        if outcome.size == 1:
            draws += np.searchsorted(block_cdf[:, 0], uniforms)
        else:
            column_index = np.arange(len(active_index))
            draws[:, active_index] += [
                count_at_most(block_cdf, row, column_index) for row in uniforms[:, active_index]
            ]
    return draws
