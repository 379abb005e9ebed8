"""The declared density of one observation, and the distribution that it defines."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from priorly.distributions.base import Distribution
from priorly.distributions.named import Named, Parameter
from priorly.distributions.points import Points, as_extended, impossible
from priorly.expressions.evaluation import evaluate_expression, resolve_function
from priorly.expressions.nodes import Apply, Name, Node, Number
from priorly.expressions.parser import parse_expression
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "tan": np.tan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "gamma": special.gamma,
    "factorial": special.factorial,
    "choose": special.binom,
    "beta": special.beta,
    "zeta": special.zeta,
    "erf": special.erf,
    "erfc": special.erfc,
    "bessel_i0": special.i0,
}
"""The functions that a density may call, in addition to those of a form's formulas."""
_LOG_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "exp": lambda u: u,
    "gamma": special.gammaln,
    "factorial": lambda n: special.gammaln(n + 1),
    "choose": lambda n, k: -np.log1p(n) - special.betaln(k + 1, n - k + 1),
    "beta": special.betaln,
    "bessel_i0": lambda u: np.log(special.i0e(u)) + np.abs(u),
}
"""The logarithms of the functions that overflow."""


@dataclass(frozen=True)
class Density:
    """The density or mass function of one observation `x`.

    `formula` and the two bounds in `support` are expressions in the inferred and the known names.
    `discrete` marks an integer-valued `x`.
    """

    formula: str
    support: tuple[str, str] = ("-inf", "inf")
    discrete: bool = False
    per_label: bool = False
    """The density is the product of `formula` over labels; `x` and the parameter each sum to 1."""


def evaluate_density(node: Node, values: Mapping[str, Any]) -> Array:
    """Evaluate the formula `node` of a density, broadcast over `values`."""
    if not isinstance(node, Apply):
        return evaluate_expression(node, values)
    function = _FUNCTIONS.get(node.op) or resolve_function(node)
    return np.asarray(function(*(evaluate_density(arg, values) for arg in node.args)), dtype=float)


def _evaluate_log_density(node: Node, values: Mapping[str, Any], x: ExtendedFloat) -> Array:
    """Return log |`node`|, expanding products and powers so that no factor overflows."""

    def evaluate_log(operand: Node) -> Array:
        return _evaluate_log_density(operand, values, x)

    match node:
        case Name("x"):
            return x.log
        case Apply("-", (Number(1), Name("x"))):
            return x.log1m
        case Apply("*", (left, right)):
            return evaluate_log(left) + evaluate_log(right)
        case Apply("/", (numerator, denominator)):
            return evaluate_log(numerator) - evaluate_log(denominator)
        case Apply("sqrt", (radicand,)):
            return evaluate_log(radicand) / 2
        case Apply("**", (base, exponent)):
            power = evaluate_density(exponent, values)
            return np.where(power == 0, 0.0, power * evaluate_log(base))
        case Apply(op, args) if op in _LOG_FUNCTIONS:
            return _LOG_FUNCTIONS[op](*(evaluate_density(arg, values) for arg in args))
    return np.log(np.abs(evaluate_density(node, values)))


def build_outcome(
    density: Density, known: Mapping[str, float], parameters: Mapping[str, Any]
) -> Distribution:
    """Return the distribution with `density`, given `known` numbers and one scalar parameter."""
    ((name, theta),) = parameters.items()
    low, high = density.support
    outcome_class = _build_outcome_class(
        density.formula, low, high, density.discrete, name, **known
    )
    return outcome_class(theta)


@lru_cache(maxsize=64)
def _build_outcome_class(
    formula: str, low: str, high: str, is_discrete: bool, name: str, /, **known: float
) -> Callable[[Any], Distribution]:
    """Return a distribution class whose only field, `theta`, is the parameter `name`."""
    tree, low_tree, high_tree = map(parse_expression, (formula, low, high))

    @dataclass(frozen=True, eq=False)
    class DensityOutcome(Named):
        theta: Parameter

        discrete = is_discrete
        method = "sum" if is_discrete else "quadrature"

        def support(self) -> tuple[Array, Array]:
            values = {**known, name: self.theta}
            low, high = (evaluate_density(bound, values) for bound in (low_tree, high_tree))
            return self._broadcast_batch(low), self._broadcast_batch(high)

        @ignore_float_errors
        def logpdf(self, x: Points) -> Array:
            x = as_extended(x)
            log = _evaluate_log_density(tree, {**known, name: self.theta, "x": x.value}, x)
            low, high = self.support()
            # NaN is inf - inf, from factors that overflow at a bound of `x` or of the parameter.
            is_outside = (x.value < low) | (x.value > high) | np.isnan(log)
            if is_discrete:
                is_outside |= x.value != np.floor(x.value)
            is_undefined = np.isnan(x.value) | np.isnan(self.theta)
            return np.where(is_undefined, np.nan, impossible(log, is_outside))

    return DensityOutcome
