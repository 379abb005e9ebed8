"""Evaluation of a formula in the parameter, with a high-precision fallback where it cancels.

Derivatives often cancel: the zero-truncated Poisson's information contains exp(θ) - θ - 1. Where
doubles lose too many digits, the value comes from Chebyshev pieces fitted with mpmath.
"""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
lazy import mpmath

from priorly.distributions import transforms
from priorly.expressions.nodes import Apply, Name, Node, Number
from priorly.numerics.arrays import Array, Index
from priorly.numerics.chebyshev import Intervals, LazyChebyshev
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors
from priorly.symbolic.evaluation import evaluate_with_error, zeta_derivative

_MAX_ERROR_ULPS = 2000
_EDGES = np.array([-96, -32, -12, -4, -1, 1, 4, 12, 32, 96], dtype=float)
"""In the unconstrained coordinate. Beyond them, a function is extrapolated linearly in it."""
_INTEGER_EDGES = np.arange(-4.0, 6)
"""`_EDGES` in the coordinate of `LazyChebyshev`, whose pieces start between integers."""
_MIN_WIDTH = 2.0**-5


class StableFunction:
    """The formula `tree` as a function of `theta` in (`low`, `high`)."""

    def __init__(self, tree: Node, low: float, high: float):
        self.tree, self.low, self.high = tree, low, high
        self._table = LazyChebyshev(self._evaluate_nodes, _check_fit)

    def __call__(self, theta: ExtendedFloat) -> ExtendedFloat:
        value, error = evaluate_with_error(self.tree, {"theta": theta})
        if value.value.shape != theta.value.shape:
            return ExtendedFloat(np.broadcast_to(value.value, theta.value.shape))
        with np.errstate(all="ignore"):
            inaccurate = ~(error * np.minimum(np.abs(value.value), 1) < _MAX_ERROR_ULPS)
        if not inaccurate.any():
            return value
        z = transforms.to_unconstrained(np.array(self.low), np.array(self.high), theta)
        inaccurate &= np.isfinite(z)
        fallback = np.zeros(z.shape)
        fallback[inaccurate] = self._interpolate_at(z[inaccurate])
        return ExtendedFloat.where(inaccurate, ExtendedFloat(fallback), value)

    @ignore_float_errors
    def _interpolate_at(self, z: Array) -> Array:
        clipped = np.clip(z, _EDGES[0], _EDGES[-1])
        u = np.interp(clipped, _EDGES, _INTEGER_EDGES).clip(max=np.nextafter(_INTEGER_EDGES[-1], 0))
        values = self._table(u, np.zeros(len(u), int))
        if (outside := z != clipped).any():
            step = np.sign(z[outside])
            gradient = values[outside] - self._interpolate_at(clipped[outside] - step)
            values[outside] += gradient * np.abs(z - clipped)[outside]
        return values

    def _evaluate_nodes(self, u: Array, _: Index) -> Array:
        z = np.interp(u, _INTEGER_EDGES, _EDGES)
        return np.reshape(
            [self._evaluate_precisely(point) for point in z.ravel().tolist()], z.shape
        )

    def _evaluate_precisely(self, z: float) -> float:
        """Evaluate with mpmath, doubling the precision until two results agree; else NaN."""
        previous = math.nan
        for doubling in range(4):
            with mpmath.workdps(int(25 + abs(z)) << doubling):
                theta = self._from_unconstrained(mpmath.mpf(z))
                try:
                    value = float(_evaluate_mpmath(self.tree, theta))
                except ArithmeticError, TypeError, ValueError:
                    value = math.nan
            if math.isfinite(value) and math.isclose(value, previous, rel_tol=1e-15, abs_tol=1e-15):
                return value
            previous = value
        return math.nan

    def _from_unconstrained(self, z: Any) -> Any:
        low, high = mpmath.mpf(self.low), mpmath.mpf(self.high)
        if math.isinf(self.high):
            return mpmath.sinh(z) if math.isinf(self.low) else low + mpmath.exp(z)
        if math.isinf(self.low):
            return high - mpmath.exp(-z)
        return low + (high - low) / (1 + mpmath.exp(-z))


def _check_fit(intervals: Intervals, values: Array, series: Array) -> tuple[Array, Array]:
    tolerance = 1e-13 * np.abs(values).max(axis=0, initial=1)
    can_bisect = (intervals.width > _MIN_WIDTH) & np.isfinite(values).all(axis=0)
    return np.abs(series[-2:]).max(axis=0) < tolerance, can_bisect


def _evaluate_mpmath(node: Node, theta: Any) -> Any:
    if isinstance(node, Number):
        return theta.context.mpf(repr(node.value))
    if isinstance(node, Name):
        return +theta.context.pi if node.name == "pi" else theta
    assert isinstance(node, Apply)
    return _get_mpmath_functions()[node.op](*(_evaluate_mpmath(arg, theta) for arg in node.args))


@cache
def _get_mpmath_functions() -> dict[str, Callable[..., Any]]:
    same_names = ("exp", "log", "log1p", "sqrt", "sin", "cos", "sign", "gamma", "erf", "erfc")
    return {name: getattr(mpmath, name) for name in (*same_names, "besseli", "polygamma")} | {
        "+": operator.add,
        "-": operator.sub,
        "*": operator.mul,
        "/": operator.truediv,
        "**": operator.pow,
        "neg": operator.neg,
        "abs": abs,
        "lgamma": mpmath.loggamma,
        "zeta": lambda s, order: zeta_derivative(s, int(order)),
    }
