"""Symbolic monotonicity of an expression in one group's statistic.

An experiment's statistic has a monotone likelihood ratio. Under any prior the posterior is
therefore stochastically monotone in it, as is the probability or mean of any monotone quantity.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from priorly.expressions.nodes import Apply, Node, Number
from priorly.family.base import Experiment, Family
from priorly.family.undeclared import Undeclared
from priorly.inference.design.study import Study
from priorly.inference.design.true_parameters import get_example_values
from priorly.inference.queries.interval_arithmetic import Bounds, apply_interval_op
from priorly.inference.queries.variables import (
    EVIDENCE_RATIO,
    PERIOD_OFFSET,
    CurveApply,
    RandomVariable,
    count_variables,
)
from priorly.numerics.special import ignore_float_errors

type Monotonicity = int | None
"""1 for increasing, -1 for decreasing, 0 for constant, None for unknown."""

_INCREASING_OPS = ("+", "min", "max", "exp", "log", "sqrt", "logit", "and", "or", "P", "E", "Q")
_UNBOUNDED = (np.array(-np.inf), np.array(np.inf))


def infer_monotonicity(study: Study, group: int, comparison: Node) -> Monotonicity:
    experiment = study.experiment
    assert experiment is not None
    if len(study.family.keys) > 1:
        return None
    # If the parameter bounds the data, a prior can make data impossible; no comparison holds there.
    bounded = not (experiment.additive and experiment.independent)
    if bounded and study.priors[group].kind != "conjugate":
        return None
    return _MonotonicityAnalyzer(study, group).infer_direction(comparison)


class _MonotonicityAnalyzer:
    def __init__(self, study: Study, group: int):
        self.study, self.group = study, group
        (self.domain,) = study.family.inferred.values()

    @ignore_float_errors
    def infer_direction(self, tree: Node) -> Monotonicity:
        """Return the monotonicity of a number, a quantity or a comparison's boolean value."""
        if self.group not in {variable.source.group or 0 for variable in count_variables(tree)}:
            return 0
        if isinstance(tree, RandomVariable):
            return _infer_variable_direction(self.study.family, self.study.experiment, tree.kind)
        assert isinstance(tree, Apply)
        if tree.op == "prior":
            return 0
        directions = [self.infer_direction(arg) for arg in tree.args]
        signs = self._infer_derivative_signs(tree)
        return _combine_directions(map(_multiply_signs, directions, signs, strict=True))

    def _infer_derivative_signs(self, tree: Apply) -> list[Monotonicity]:
        """The sign of the derivative in each argument."""
        if isinstance(tree, CurveApply):
            return [1 if tree.function.is_increasing else -1]
        if tree.op in _INCREASING_OPS:
            return [1] * len(tree.args)
        first, last = self._infer_sign(tree.args[0]), self._infer_sign(tree.args[-1])
        match tree.op:
            case "-" | ">" | ">=":
                return [1, -1]
            case "<" | "<=":
                return [-1, 1]
            case "neg":
                return [-1]
            case "abs":
                return [first]
            case "*":
                return [last, first]
            case "/":
                return [last, last and _multiply_signs(first, -1)]
            case "**" if first == 1:
                return [last, None]
        return [None] * len(tree.args)

    def _infer_sign(self, tree: Node) -> Monotonicity:
        low, high = self._infer_bounds(tree)
        return 1 if np.all(low >= 0) else -1 if np.all(high <= 0) else None

    def _infer_bounds(self, tree: Node) -> Bounds:
        """Return bounds on `tree` that hold for all data."""
        if isinstance(tree, Number):
            return np.array(tree.value), np.array(tree.value)
        if isinstance(tree, RandomVariable):
            domain_bounds = np.array(self.domain.low), np.array(self.domain.high)
            return domain_bounds if tree.kind == "parameter" else _UNBOUNDED
        assert isinstance(tree, Apply)
        if isinstance(tree, CurveApply):
            return _UNBOUNDED
        if tree.op in ("E", "Q", "prior"):
            return self._infer_bounds(tree.args[0])
        if tree.op in ("P", "SD", "Var", EVIDENCE_RATIO):
            return np.array(0.0), np.array(1.0 if tree.op == "P" else np.inf)
        if tree.op in ("<", "<=", ">", ">=", "==", "!=", "and", "or", PERIOD_OFFSET):
            return _UNBOUNDED
        return apply_interval_op(tree.op, [self._infer_bounds(arg) for arg in tree.args])


@lru_cache(maxsize=64)
def _infer_variable_direction(family: Family, experiment: Experiment, kind: str) -> Monotonicity:
    if kind not in ("parameter", "draw"):
        return None
    ((name, domain),) = family.inferred.items()
    examples = {name: get_example_values(domain)}
    direction = _compare_distributions(family.statistic_given(experiment, np.ones(1), **examples))
    if kind == "parameter":
        return direction
    try:
        return direction * _compare_distributions(family.outcome(1.0, **examples))
    except Undeclared:
        return None


def _compare_distributions(pair: Any) -> int:
    """Return 1 if the second distribution of `pair` is stochastically larger, else -1."""
    log_cdf = pair.logcdf(pair.ppf(0.5).min())
    return 1 if log_cdf[1] <= log_cdf[0] else -1


def _multiply_signs(direction: Monotonicity, sign: Monotonicity) -> Monotonicity:
    if direction == 0:
        return 0
    return None if direction is None or sign is None else direction * sign


def _combine_directions(directions: Iterable[Monotonicity]) -> Monotonicity:
    nonzero = set(directions) - {0}
    return (nonzero.pop() if len(nonzero) == 1 else None) if nonzero else 0
