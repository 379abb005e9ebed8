"""The elicited quantity: the parameter itself or, with `of`, a monotone function of it."""

import numpy as np
from scipy.special import expit

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.expressions.evaluation import evaluate_expression, resolve_function
from priorly.expressions.extended_evaluation import OPERATIONS
from priorly.expressions.nodes import (
    Apply,
    ExpressionError,
    Name,
    Node,
    substitute_nodes,
    walk_tree,
)
from priorly.expressions.parser import parse_expression
from priorly.family.base import Family, get_known_numbers
from priorly.family.domains import Domain
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.roots import find_root
from priorly.spec.model import Expression

_PROBE_GRID = np.sinh(np.linspace(-6.5, 6.5, 1301))
"""Unconstrained points, densest at 0, whose exponentials span 1e-144 to 1e144."""
_OVERFLOW_THRESHOLD = 300.0
"""Beyond this size a formula such as exp(x) / (1 + exp(x)) may be NaN through overflow alone."""


def to_unconstrained(x: Array, low: float, high: float) -> Array:
    """Map the interval (`low`, `high`) onto the reals by the identity, a log or a logit."""
    if np.isinf(low) and np.isinf(high):
        return x
    above = np.log(x - low) if np.isfinite(low) else 0.0
    below = np.log(high - x) if np.isfinite(high) else 0.0
    return np.asarray(above - below)


def from_unconstrained(z: Array, low: float, high: float) -> Array:
    if np.isfinite(low):
        return np.asarray(low + (np.exp(z) if np.isinf(high) else (high - low) * expit(z)))
    return z if np.isinf(high) else high - np.exp(-z)


class ElicitedQuantity:
    """The identity function of the parameter, with range (`low`, `high`)."""

    is_increasing = True

    def __init__(self, name: str, support: Domain):
        self.text, self.low, self.high = name, support.low, support.high
        self.support = support

    def to_unconstrained(self, theta: Array) -> Array:
        """Map `theta` onto the reals. The bounds of an integer parameter stay finite."""
        margin = float(self.support.is_integer)
        return to_unconstrained(theta, self.support.low - margin, self.support.high + margin)

    def from_parameter(self, theta: Array) -> Array:
        return theta

    def to_parameter(self, value: Array) -> Array:
        return value

    def compute_moments(self, prior: Distribution, typical_value: Array) -> tuple[Array, Array]:
        """Return the mean and standard deviation. `typical_value` should be near the mean."""
        return prior.mean(), prior.sd()


def _fit_power_law(x: Array, y: Array) -> tuple[float, float] | None:
    """Return (factor, power) if y = factor × x ** power, whose moments have closed forms."""
    usable = (np.abs(y) > 1e-300) & (np.abs(y) < 1e300)
    if usable.sum() < 2 or x[0] <= 0 or np.ptp(np.sign(y[usable])):
        return None
    log_x, log_y = np.log(x[usable]), np.log(np.abs(y[usable]))
    power = float(f"{(log_y[-1] - log_y[0]) / (log_x[-1] - log_x[0]):.14g}")
    if np.ptp(log_y - power * log_x) > 1e-11:
        return None
    central = np.argmin(np.abs(log_x))
    return float(y[usable][central] / x[usable][central] ** power), power


class TransformedQuantity(ElicitedQuantity):
    """A monotone function of the parameter, given by the expression `of`."""

    def __init__(self, of: Expression, family: Family, support: Domain):
        (self._name,) = family.inferred
        super().__init__(of.text, support)
        self._known = get_known_numbers(family)
        self._tree = of.tree
        if Name("expected") in walk_tree(of.tree) and family.expected:
            self._tree = substitute_nodes(of.tree, {"expected": parse_expression(family.expected)})
        grid = from_unconstrained(_PROBE_GRID, support.low, support.high)
        if np.isinf(support.low) and np.isinf(support.high):
            grid = np.concatenate([-np.exp(_PROBE_GRID[::-1]), np.exp(_PROBE_GRID)])
        grid = np.unique(grid[(grid > support.low) & (grid < support.high)])
        try:
            values = self.from_parameter(grid)
        except ExpressionError as error:
            raise of.location.with_span(error.span).build_error(error.cause, error.fix) from None
        if (np.isnan(values) & (np.abs(grid) < _OVERFLOW_THRESHOLD)).any():
            raise of.location.build_error(
                f"`{of.text}` does not exist for every value of `{self._name}`",
                "State the belief about a quantity that always exists.",
            )
        self._grid, values = grid[~np.isnan(values)], values[~np.isnan(values)]
        self._power = _fit_power_law(self._grid, values)
        self.is_increasing = bool(values[-1] > values[0])
        self._sign = 1.0 if self.is_increasing else -1.0
        self._increasing_values = np.maximum.accumulate(self._sign * values)
        is_monotone = np.isclose(
            self._increasing_values, self._sign * values, rtol=1e-9, atol=1e-14
        )
        if values[0] == values[-1] or not is_monotone.all():
            raise of.location.build_error(
                f"`{of.text}` neither rises nor falls steadily with `{self._name}`",
                f"State the belief about a quantity that does, such as `{self._name}` itself.",
            )
        bounds = self.from_parameter(np.array([support.low, support.high]))
        self.low, self.high = sorted(np.where(np.isnan(bounds), values[[0, -1]], bounds).tolist())

    def from_parameter(self, theta: Array) -> Array:
        values = evaluate_expression(self._tree, {**self._known, self._name: theta, "theta": theta})
        return np.broadcast_to(values, theta.shape)

    def to_parameter(self, value: Array) -> Array:
        target = self._sign * value
        cell = np.clip(np.searchsorted(self._increasing_values, target), 1, len(self._grid) - 1)
        return find_root(
            lambda theta, index: self._sign * self.from_parameter(theta) - target[index],
            self._grid[cell - 1],
            self._grid[cell],
        )

    def compute_moments(self, prior: Distribution, typical_value: Array) -> tuple[Array, Array]:
        if self._power:
            factor, power = self._power
            if (mean := prior.moment(power)) is not None:
                sd = np.sqrt(prior.moment(2 * power) - mean**2)
                if not (sd < mean / 100).any():  # Else cancellation has lost precision.
                    return factor * mean, abs(factor) * sd
        group_count = prior.size
        typical_value = np.broadcast_to(typical_value, group_count)

        def log_power(theta: ExtendedFloat, batch_index: Index) -> Array:
            """Return the log of the positive part, negative part and square of the deviation."""
            term, group = np.divmod(batch_index, group_count)
            value = self._evaluate_extended(self._tree, theta)
            deviation = value - ExtendedFloat(typical_value[group])
            contributes = (term == 2) | (deviation.sign == 1 - 2 * term)
            return np.where(contributes, np.maximum(term, 1) * deviation.log, -np.inf)

        logs = distributions.log_expectation(prior, log_power, np.tile(np.arange(group_count), 3))
        above, below, rms = np.exp(logs.reshape(3, group_count) / [[1], [1], [2]])
        return typical_value + (above - below), rms * np.sqrt(1 - ((above - below) / rms) ** 2)

    def _evaluate_extended(self, node: Node, theta: ExtendedFloat) -> ExtendedFloat:
        """Evaluate in extended precision: a heavy tail has mass within rounding of a bound."""
        if not isinstance(node, Apply):
            is_parameter = node in (Name(self._name), Name("theta"))
            return theta if is_parameter else ExtendedFloat(evaluate_expression(node, self._known))
        args = [self._evaluate_extended(arg, theta) for arg in node.args]
        if node.op in OPERATIONS:
            return OPERATIONS[node.op](*args)
        return ExtendedFloat(resolve_function(node)(*(arg.value for arg in args)))
