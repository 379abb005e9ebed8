"""Evaluation of derived formulas on `ExtendedFloat` arrays, with a running error bound."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import special

from priorly.expressions.nodes import Apply, Name, Node, Number, substitute_nodes, walk_tree
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors

type ValueWithError = tuple[ExtendedFloat, Any]
"""A value and its relative error, in units of machine epsilon."""

_FLOAT_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "sin": np.sin,
    "cos": np.cos,
    "sign": np.sign,
    "erf": special.erf,
}


def evaluate_formula(tree: Node, values: Mapping[str, ExtendedFloat]) -> ExtendedFloat:
    return evaluate_with_error(tree, values)[0]


def fold_constants(tree: Node) -> Node:
    """Replace each constant subtree by a number, except negations and quotients."""

    def fold_node(subtree: Node) -> Node | None:
        if isinstance(subtree, Apply) and subtree.op in ("neg", "/"):
            return None
        if any(isinstance(node, Name) and node.name != "pi" for node in walk_tree(subtree)):
            return None
        return Number(float(evaluate_formula(subtree, {}).value))

    return substitute_nodes(tree, fold_node)


@ignore_float_errors
def evaluate_with_error(tree: Node, values: Mapping[str, ExtendedFloat]) -> ValueWithError:
    return _evaluate_node(tree, values)


def _evaluate_node(node: Node, values: Mapping[str, ExtendedFloat]) -> ValueWithError:
    if isinstance(node, Number):
        return ExtendedFloat(node.value), 0.0
    if isinstance(node, Name):
        return ExtendedFloat(math.pi) if node.name == "pi" else values[node.name], 1.0
    assert isinstance(node, Apply)
    args, errors = zip(*(_evaluate_node(arg, values) for arg in node.args), strict=True)
    u, v, error = args[0], args[-1], errors[-1]
    match node.op:
        case "neg":
            return -u, error
        case "abs":
            return abs(u), error
        case "+" | "-":
            total = u + v if node.op == "+" else u - v
            is_complement = node.op == "-" and Number(1.0) in node.args
            if is_complement and any(map(_has_exact_log1m, node.args)):
                return total, sum(errors)
            weights = (np.exp(arg.log - total.log) for arg in args)
            return total, 1 + sum(e * weight for e, weight in zip(errors, weights, strict=True))
        case "*":
            return u * v, sum(errors)
        case "/":
            return u / v, sum(errors)
        case "sqrt":
            return _compute_power(u, ExtendedFloat(0.5)), error
        case "**":
            return _compute_power(u, v), 1 + np.abs(v.value) * (errors[0] + np.abs(u.log) * error)
        case "exp":
            return u.exp(), 1 + np.abs(u.value) * error
        case "log":
            return u.ln(), 1.0 if _has_exact_log1m(node.args[0]) else 1 + error / np.abs(u.log)
        case "log1p":
            log = _evaluate_log1p(u, values, node.args[0])
            if _is_exact_negation(node.args[0]):
                return log, error
            return log, 1 + error * np.exp(u.log - log.value - log.log)
    return _evaluate_special(node.op, u, v, sum(errors))


def _compute_power(u: ExtendedFloat, v: ExtendedFloat) -> ExtendedFloat:
    """Return `u ** v`, with log |1 - result| accurate even where 1 - `u` underflows."""
    power = u**v
    return ExtendedFloat(
        power.value,
        lambda: power.log,
        lambda: np.where(u.log1m < -600, u.log1m + v.log, power.log1m),
    )


def _has_exact_log1m(node: Node) -> bool:
    """Return whether the value of `node` stores log |1 - x| to full precision."""
    if isinstance(node, Apply):
        return node.op == "exp" or (node.op in ("**", "sqrt") and _has_exact_log1m(node.args[0]))
    return isinstance(node, Name)


def _is_exact_negation(node: Node) -> bool:
    return isinstance(node, Apply) and node.op == "neg" and _has_exact_log1m(node.args[0])


def _evaluate_log1p(
    u: ExtendedFloat, values: Mapping[str, ExtendedFloat], node: Node
) -> ExtendedFloat:
    if _is_exact_negation(node):
        operand = _evaluate_node(node.args[0], values)[0]  # type: ignore[attr-defined]
        log = np.where(operand.is_above_one, np.nan, operand.log1m)
    else:
        log = np.where(np.isposinf(u.value), u.log, np.log1p(u.value))
    return ExtendedFloat(log, lambda: np.where(np.abs(u.value) < 1e-20, u.log, np.log(np.abs(log))))


def _evaluate_special(name: str, u: ExtendedFloat, v: ExtendedFloat, error: Any) -> ValueWithError:
    x = v.value
    match name:
        case "lgamma" | "gamma":
            log = np.where(np.abs(x) < 1e-20, -u.log, special.gammaln(x))
            if name == "gamma":
                return ExtendedFloat(special.gamma(x), lambda: log), error * (1 + np.abs(log))
            # Where lgamma overflows, Stirling's formula gives its logarithm.
            return ExtendedFloat(
                log, lambda: np.where(x > 1e300, u.log + np.log(u.log - 1), ExtendedFloat(log).log)
            ), error
        case "erfc":
            log = special.log_ndtr(-math.sqrt(2) * x) + math.log(2)
            return ExtendedFloat.from_log(log), error * (1 + np.abs(log))
        case "besseli":
            scaled = special.i1e(x) if u.value else special.i0e(x)
            log = np.log(np.abs(scaled)) + np.abs(x)
            bessel = ExtendedFloat(np.sign(scaled) * np.exp(log), lambda: log)
            return bessel, error * (1 + np.abs(x))
        case "zeta":
            value = np.where(u.value > 1, zeta_derivative(np.minimum(u.value, 1e6), int(x)), np.nan)
            error = error * u.value / (u.value - 1)
        case "polygamma":
            value = special.polygamma(int(u.value), x)
        case _:
            return ExtendedFloat(_FLOAT_FUNCTIONS[name](x)), error
    is_in_range = np.isfinite(value) & (np.abs(value) > 1e-290)
    return ExtendedFloat(value), np.where(is_in_range, error, np.inf)


def zeta_derivative(s: Any, order: int) -> Any:
    """Return the `order`th derivative of Riemann's zeta at `s` > 1, by Euler–Maclaurin summation.

    SciPy has none, and mpmath's is too slow for large `s`. Accepts arrays and mpmath numbers.
    """
    n, log_n = 20, math.log(20)
    rising, corrections = np.polynomial.Polynomial([0, 1]), np.polynomial.Polynomial([0.5])
    for j, bernoulli in enumerate((1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730), 1):
        corrections += rising * (bernoulli / math.factorial(2 * j) / n ** (2 * j - 1))
        rising *= np.polynomial.Polynomial.fromroots([1 - 2 * j, -2 * j])
    tail = 0
    for k in range(order + 1):
        pole = n * (-1) ** k * math.factorial(k) / (s - 1) ** (k + 1)
        correction = sum(float(c) * s**i for i, c in enumerate(corrections.deriv(k).coef))
        tail += math.comb(order, k) * (-log_n) ** (order - k) * (pole + correction)
    head = sum((-math.log(k)) ** order * float(k) ** -s for k in range(1, n))
    return head + tail * float(n) ** -s
