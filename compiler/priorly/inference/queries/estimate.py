"""A computed value with its error bound and method, and first-order error propagation."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from priorly.expressions.extended_evaluation import OPERATIONS
from priorly.inference.queries.arithmetic import compare_with_ties
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat

CLOSED_FORM_RTOL = 1e-10
"""The relative accuracy required of every distribution's closed forms."""
QUADRATURE_RTOL = 1e-8
_EPSILON = ExtendedFloat(4e-16)
_ZERO = ExtendedFloat(0.0)
_METHOD_LABELS = ("closed form", "sum", "quadrature", "quadrature", "qmc")


class Method(IntEnum):
    """How a value is computed. `max` of several methods is the least exact."""

    CLOSED_FORM = 0
    SUM = 1
    QUADRATURE = 2
    HYPERPARAMETER_RULE = 3
    """Quadrature on a fixed rule over shared hyperparameters, which the caller must refine."""
    QMC = 4

    @classmethod
    def from_label(cls, label: str) -> Method:
        """Return the method named `label`, as in a result or in `Distribution.method`."""
        return cls(_METHOD_LABELS.index(label))

    @property
    def label(self) -> str:
        """The name of the method in a result."""
        return _METHOD_LABELS[self]


class LogResult(NamedTuple):
    """A positive value for each batch element, as its logarithm and its relative error."""

    log: Array
    error: Array = np.zeros(1)
    method: Method = Method.CLOSED_FORM

    def replace_at(self, index: Index, log: Array, error: Array) -> LogResult:
        """Return a copy with `log` and `error` at the batch elements in `index`."""
        logs, errors = (np.array(x) for x in np.broadcast_arrays(self.log, self.error))
        logs[index], errors[index] = log, error
        return LogResult(logs, errors, self.method)


@dataclass(frozen=True)
class Estimate:
    """A value for each batch element, its absolute error, and the least exact method used."""

    value: ExtendedFloat
    error: ExtendedFloat
    method: Method = Method.CLOSED_FORM

    @classmethod
    def from_constant(cls, value: ExtendedFloat) -> Estimate:
        """Treat an integer `value` as exact, and any other as rounded once or twice."""
        rtol = np.where(value.value % 1 > 0, _EPSILON.value, 0)
        return cls(value, abs(value) * ExtendedFloat(rtol))

    @classmethod
    def from_relative_error(
        cls,
        value: ExtendedFloat,
        rtol: ArrayLike = CLOSED_FORM_RTOL,
        method: Method = Method.CLOSED_FORM,
    ) -> Estimate:
        error = abs(value) * ExtendedFloat(rtol)
        return cls(value, ExtendedFloat.where(np.isfinite(value.log), error, _ZERO), method)

    @classmethod
    def where(cls, condition: Array, if_true: Estimate, if_false: Estimate) -> Estimate:
        value = ExtendedFloat.where(condition, if_true.value, if_false.value)
        error = ExtendedFloat.where(condition, if_true.error, if_false.error)
        return cls(value, error, max(if_true.method, if_false.method))

    def add_error(self, error: ExtendedFloat) -> Estimate:
        return replace(self, error=self.error + error)

    def include_method(self, method: Method) -> Estimate:
        """Return this estimate, as one that also depends on a result of `method`."""
        return replace(self, method=max(self.method, method))

    def replace_value(self, mask: Array, value: ExtendedFloat) -> Estimate:
        return replace(self, value=ExtendedFloat.where(mask, value, self.value))


EXACT_ZERO = Estimate(_ZERO, _ZERO)
UNDEFINED = ExtendedFloat(np.nan)


def get_closed_form_rtol(log: Array) -> Array:
    """Return the relative error of a closed form that is computed as its logarithm, `log`."""
    return CLOSED_FORM_RTOL * (1 + 1e-4 * np.abs(log))


def combine_estimates(op: str, *args: Estimate) -> Estimate:
    """Apply `op`; the error is the sum of the changes that each argument's error causes."""
    operation = OPERATIONS[op]
    values = [arg.value for arg in args]
    value = operation(*values)
    error = abs(value) * _EPSILON
    for i, arg in enumerate(args):
        if op in ("+", "-", "neg", "abs", "min", "max"):
            error = error + arg.error
        elif arg.error.sign.any():
            perturbed = operation(*values[:i], arg.value + arg.error, *values[i + 1 :])
            error = error + abs(perturbed - value)
    error = ExtendedFloat.where(np.isfinite(value.log), error, _ZERO)
    return Estimate(value, error, max(arg.method for arg in args))


def compare_estimates(op: str, left: Estimate, right: Estimate) -> Array:
    """Apply the comparison `op`, treating values within their summed errors as equal."""
    difference = abs(left.value - right.value)
    tied = ~(left.error + right.error < difference) & ~np.isnan(difference.value)
    both_infinite = np.isinf(left.value.log) & (left.value.value == right.value.value)
    return compare_with_ties(
        op, left.value, right.value, tied | both_infinite & (difference.log != np.inf)
    )
