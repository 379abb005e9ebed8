"""The mean of one observation as a function of the parameter, for a custom density.

Few densities have a formula that queries can invert, so it is usually a piecewise Chebyshev
interpolant in the unconstrained parameter, extrapolated as a power law.
"""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from math import inf

import numpy as np

from priorly.distributions import transforms
from priorly.expressions.nodes import Apply, Name, Node, Number, walk_tree
from priorly.numerics.arrays import Array
from priorly.numerics.chebyshev import Intervals, PiecewiseChebyshev
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.roots import find_root
from priorly.numerics.special import ignore_float_errors
from priorly.symbolic.evaluation import fold_constants
from priorly.symbolic.natural_prior import ExponentialFamily
from priorly.symbolic.sampling_distribution import PROBE_POINTS, build_sampling_distribution
from priorly.symbolic.stable_function import StableFunction

_INVERTIBLE_OPS = ("+", "-", "*", "/", "**", "neg", "exp", "log", "sqrt")
_QUADRATURE_EXTENT, _FORMULA_EXTENT = 40.0, 1e7
"""The unconstrained range of a table built by quadrature, and from a formula."""
_MIN_WIDTH = 0.25
_TOLERANCE, _MAX_NOISE = 2e-13, 1e-9
_MIN_DERIVATIVE = 1e-11


@lru_cache(maxsize=64)
@ignore_float_errors
def build_mean_function(family: ExponentialFamily) -> Node | MeanInterpolant | None:
    """Return E(x | theta) as a formula or an interpolant; None if undefined or not monotone."""
    formula = family.factors.mean
    if formula is not None and _is_invertible(formula := fold_constants(formula)):
        return formula
    if (domain := _find_finite_mean_domain(family)) is None:
        probes = build_sampling_distribution(family, family.from_unconstrained(PROBE_POINTS))
        return Name("inf") if np.isposinf(probes.mean()).all() else None
    probes = build_sampling_distribution(family, _from_unconstrained(domain, PROBE_POINTS[:3]))
    means, widths = probes.mean(), np.maximum(probes.ppf(0.75) - probes.ppf(0.25), probes.discrete)
    if np.ptp(means) < (tolerance := _MAX_NOISE * widths.min()):
        candidates = (0.0, float(f"{means[0]:.6g}"), float(means[0]))
        return Number(next(mean for mean in candidates if abs(mean - means[0]) <= tolerance))
    scale = None if family.support.low >= 0 else float(widths[0])
    extent = _FORMULA_EXTENT if formula else _QUADRATURE_EXTENT
    table = _fit_outward(_build_transformed_mean(family, domain, scale), extent)
    return MeanInterpolant(table, domain, scale) if _is_monotone(table) else None


def _is_invertible(formula: Node) -> bool:
    """Return whether `theta` occurs at most once, so `formula` inverts and does not cancel."""
    nodes = list(walk_tree(formula))
    is_supported = all(node.op in _INVERTIBLE_OPS for node in nodes if isinstance(node, Apply))
    return is_supported and [n for n in nodes if isinstance(n, Name)] in ([], [Name("theta")])


def _from_unconstrained(domain: tuple[float, float], z: Array) -> ExtendedFloat:
    return transforms.from_unconstrained(np.array(domain[0]), np.array(domain[1]), z)[0]


def _find_finite_mean_domain(family: ExponentialFamily) -> tuple[float, float] | None:
    """Return the parameter range in which the upper tail has a finite mean; None if empty."""
    low, high = family.domain.low, family.domain.high
    if family.support.high < inf or family.factors.mean is not None:
        return low, high

    def compute_tail_exponent(z: Array) -> Array:
        logs = family.log_density(
            ExtendedFloat.from_log([[200.0], [600.0]]), family.from_unconstrained(z)
        )
        return np.where(logs[1] == -inf, -inf, (logs[1] - logs[0]) / 400 + 2)

    is_divergent = compute_tail_exponent(np.array([-20.0, 20.0])) > -1e-9
    if is_divergent[0] == is_divergent[1]:
        return None if is_divergent[0] else (low, high)
    sign = 1 if is_divergent[1] else -1
    z = find_root(lambda z, _: sign * compute_tail_exponent(z), [-20.0], [20.0], atol=1e-14)
    bound = float(f"{family.from_unconstrained(z).value[0]:.12g}")
    return (low, bound) if is_divergent[1] else (bound, high)


def _build_transformed_mean(
    family: ExponentialFamily, domain: tuple[float, float], scale: float | None
) -> Callable[[Array], Array]:
    """Return a function of z: log(mean), or arcsinh(mean / `scale`) if `scale` is given."""
    formula = family.factors.mean
    if formula is not None and scale is None:
        log_mean = StableFunction(Apply("log", (formula,)), *domain)
        return lambda z: log_mean(_from_unconstrained(domain, z)).value
    mean_formula = formula and StableFunction(formula, *domain)

    def transformed_mean(z: Array) -> Array:
        theta = _from_unconstrained(domain, z)
        mean = (
            mean_formula(theta).value
            if mean_formula
            else build_sampling_distribution(family, theta).mean()
        )
        return np.log(mean) if scale is None else np.arcsinh(mean / scale)

    return transformed_mean


def _fit_outward(f: Callable[[Array], Array], extent: float) -> PiecewiseChebyshev:
    """Fit growing pieces from 0 in each direction, until `extent` or until they do not converge."""

    def refine(
        intervals: Intervals, values: Array, series: Array, _: int
    ) -> tuple[Array, Intervals]:
        magnitudes = np.abs(series) / np.abs(values).max(axis=0, initial=1)
        error = magnitudes[-3:].max(axis=0)
        # Coefficients that plateau are rounding noise, which a narrower piece cannot reduce.
        is_noise = (magnitudes[-8:].max(axis=0) / 10 < error) & (error < _MAX_NOISE)
        is_accepted = (error < _TOLERANCE) | is_noise
        inner, outer = np.sort(np.abs([intervals.low, intervals.high]), axis=0)
        start = np.where(is_accepted, outer, inner)
        width = intervals.width * np.where(is_accepted, 1.5, 0.5)
        is_active = (start < extent) & (width >= np.maximum(_MIN_WIDTH, start / 20))
        direction = np.sign(intervals.low + intervals.high)
        low, high = np.sort(direction * [start, start + width], axis=0)
        return is_accepted, Intervals(low, high, intervals.batch_index).take(is_active)

    initial = Intervals.from_edges(np.array([[-2.0], [0.0], [2.0]]))
    return PiecewiseChebyshev.fit(lambda z, _: f(z.ravel()).reshape(z.shape), initial, refine)


def _is_monotone(table: PiecewiseChebyshev) -> bool:
    """Return whether `table` covers [-2, 2], and is monotone up to noise."""
    if not table.series.size or table.edges[0] > -2 or table.edges[-1] < 2:
        return False
    values = table(np.sinh(np.linspace(*np.arcsinh(table.bounds[:, 0]), 400)))
    direction = 1 if values[-1] > values[0] else -1
    return bool((direction * np.diff(values) > -10 * _MAX_NOISE).all())


class MeanInterpolant:
    """A monotone function with its inverse and derivative. It is infinite outside `domain`."""

    def __init__(self, table: PiecewiseChebyshev, domain: tuple[float, float], scale: float | None):
        self._domain, self._scale = (np.array(domain[0]), np.array(domain[1])), scale
        self._bounds = table.bounds[:, 0]
        self._edge_values = table(self._bounds)
        self.is_increasing = bool(self._edge_values[1] > self._edge_values[0])
        self._sign = 1 if self.is_increasing else -1
        inward = np.array([1.0, -1.0])
        secants = (table(self._bounds + inward) - self._edge_values) * inward
        self._powers = np.array([_snap_to_fraction(power) for power in secants])
        self._table = replace(table, slopes=self._powers[:, None])
        self._derivative_table = table.differentiate()

    @ignore_float_errors
    def __call__(self, theta: ExtendedFloat) -> ExtendedFloat:
        z = transforms.to_unconstrained(*self._domain, theta)
        y = self._table(z)
        if self._scale is None:
            return ExtendedFloat.from_log(y)
        return ExtendedFloat(self._scale) * transforms.sinh(y)

    @ignore_float_errors
    def derivative(self, theta: ExtendedFloat) -> ExtendedFloat:
        z = transforms.to_unconstrained(*self._domain, theta)
        y = self._table(z)
        log = y if self._scale is None else np.log(self._scale) + transforms.log_cosh(y)
        log_jacobian = transforms.from_unconstrained(*self._domain, z)[1]
        log = log + np.log(self._evaluate_abs_derivative(z)) - log_jacobian
        return ExtendedFloat.from_log(log) if self.is_increasing else -ExtendedFloat.from_log(log)

    @ignore_float_errors
    def inverse(self, mean: ExtendedFloat) -> ExtendedFloat:
        """Return theta for `mean`, or a bound of the domain if no theta has that mean."""
        if self._scale is None:
            y = np.where(mean.sign <= 0, -inf, mean.log)
        else:
            y = transforms.arcsinh(mean / ExtendedFloat(self._scale))
        target, sign = y.ravel(), self._sign
        side = (sign * target >= sign * self._edge_values[1]).astype(int)
        distance = np.abs((target - self._edge_values[side]) / self._powers[side])
        distance[target == self._edge_values[side]] = 0
        z = self._bounds[side] + np.where(side, distance, -distance)
        interior = np.flatnonzero((side == 0) & (sign * target > sign * self._edge_values[0]))

        def compute_residual(points: Array, index: Array) -> tuple[Array, Array]:
            residual = sign * (self._table(points) - target[interior[index]])
            return residual, self._evaluate_abs_derivative(points)

        low, high = self._bounds
        z[interior] = find_root(compute_residual, low, high, np.zeros(len(interior)), atol=1e-15)
        z = z.reshape(y.shape)
        theta = transforms.from_unconstrained(*self._domain, np.where(np.isinf(z), 0, z))[0]
        return ExtendedFloat.where(
            np.isinf(z), ExtendedFloat(np.where(z < 0, *self._domain)), theta
        )

    def _evaluate_abs_derivative(self, z: Array) -> Array:
        """Return |dy/dz|, bounded away from 0 so that a transformed density stays finite."""
        is_outside = (z < self._bounds[0]) | (z > self._bounds[1])
        derivative = np.where(is_outside, np.where(z < 0, *self._powers), self._derivative_table(z))
        return np.maximum(self._sign * derivative, _MIN_DERIVATIVE)


def _snap_to_fraction(power: float) -> float:
    """Round `power` to a nearby simple fraction: a moment's existence can depend on it."""
    fraction = float(Fraction(power).limit_denominator(12))
    return fraction if abs(fraction - power) < 1e-4 else power
