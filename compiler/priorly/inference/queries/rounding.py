"""Propagate the rounding error of a posterior's statistics into the error of a result.

`rounding_displacement` bounds the posterior's shift in units of its standard deviation. To first
order, the mean of any quantity then moves by at most that fraction of the quantity's sd.
"""

import numpy as np

from priorly.expressions.nodes import Node
from priorly.inference.queries import moments
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.estimate import CLOSED_FORM_RTOL, QUADRATURE_RTOL, Estimate, Method
from priorly.numerics.extended_float import ExtendedFloat


def bound_probability_error(probability: ExtendedFloat, displacement: float) -> ExtendedFloat:
    """Return the absolute error. A tail z sds out changes by z² times a change of scale."""
    log_tail = np.fmin(probability.log, probability.log1m)
    sensitivity = ExtendedFloat(1 - np.nan_to_num(log_tail, neginf=0))
    return ExtendedFloat.from_log(log_tail) * sensitivity * ExtendedFloat(2 * displacement)


def add_rounding_error(
    estimate: Estimate, operator: str, tree: Node, context: EvaluationContext
) -> Estimate:
    """Widen the error of the `estimate` of `P`, `E`, `Q`, `SD` or `Var` of `tree`."""
    tolerance = CLOSED_FORM_RTOL if estimate.method is Method.CLOSED_FORM else QUADRATURE_RTOL
    if not (displacement := context.rounding_displacement) > tolerance / 1000:
        return estimate
    value = estimate.value
    if operator == "P":
        return estimate.add_error(bound_probability_error(value, displacement))
    scale = abs(value)
    if operator in ("E", "Q"):
        sd = moments.compute_sd(tree, context).value
        if operator == "Q":
            sd = sd + abs(value - moments.compute_mean(tree, context).value)
        scale = ExtendedFloat.where(np.isfinite(sd.value), sd, scale)
    return estimate.add_error(Estimate.from_relative_error(scale, 2 * displacement).error)
