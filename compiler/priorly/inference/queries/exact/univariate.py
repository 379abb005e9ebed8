"""Probabilities and densities with one free variable, where an event is a union of intervals."""

from functools import reduce
from itertools import pairwise

import numpy as np

from priorly.distributions.base import Distribution
from priorly.expressions.nodes import Apply, Node
from priorly.inference.queries.arithmetic import EQUALITY_RTOL, evaluate_event, evaluate_expression
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import has_finite_support, is_continuous
from priorly.inference.queries.estimate import LogResult, Method
from priorly.inference.queries.exact.expectation import sum_finite_support
from priorly.inference.queries.exact.inversion import (
    NEG_INF,
    POS_INF,
    Solution,
    find_roots,
    find_transitions,
    invert_expression,
    rewrite_nonmonotone_inequality,
)
from priorly.inference.queries.rewriting import differentiate_expression, split_branches
from priorly.inference.queries.variables import RandomVariable, apply_op, count_variables
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat

type Intervals = list[tuple[ExtendedFloat, ExtendedFloat]]
"""Disjoint intervals low < x <= high. An interval may be empty for some batch elements."""


def compute_log_indicator(event: Node, context: EvaluationContext) -> LogResult:
    log = np.where(evaluate_event(event, context.fixed), 0.0, -np.inf)
    return LogResult(np.broadcast_to(log, context.size))


def compute_log_probability(
    event: Node, variable: RandomVariable, context: EvaluationContext
) -> LogResult:
    def compute_indicator(conditioned: EvaluationContext) -> Array:
        return compute_log_indicator(event, conditioned).log

    distribution = context.get_distribution(variable)
    parts = [(np.zeros(1), distribution)]
    if not is_continuous(distribution):
        parts = distribution.get_components()
    logs = []
    for log_weight, part in parts:
        if has_finite_support(part):
            log = sum_finite_support(context, variable, part, compute_indicator)
        else:
            intervals = _IntervalSolver(variable, part, context).solve_event(event)
            masses = [_compute_log_mass(part, low, high) for low, high in intervals]
            log = reduce(np.logaddexp, masses) if masses else np.full(1, -np.inf)
        logs.append(log_weight + log)
    log = np.broadcast_to(np.minimum(reduce(np.logaddexp, logs), 0), context.size)
    return LogResult(log, method=max(Method.from_label(part.method) for _, part in parts))


def _compute_log_mass(distribution: Distribution, low: ExtendedFloat, high: ExtendedFloat) -> Array:
    if low is NEG_INF:
        return distribution.logcdf(high)
    if high is POS_INF:
        return distribution.logsf(low)
    return np.where(low < high, distribution.log_interval_mass(low, high), -np.inf)


def compute_root_densities(
    tree: Node, target: Node, variable: RandomVariable, context: EvaluationContext
) -> list[tuple[ExtendedFloat, Array]]:
    """Return each root of a smooth `tree = target`, and its log contribution to the density."""
    distribution = context.get_distribution(variable)
    roots = []
    for point in find_roots(tree, target, variable, distribution, context):
        formula = differentiate_expression(tree, variable)
        derivative = evaluate_expression(formula, {**context.fixed, variable: point})
        log = distribution.logpdf(point) - derivative.log
        roots.append((point, np.where(np.isnan(log), -np.inf, log)))
    return roots


class _IntervalSolver:
    def __init__(
        self, variable: RandomVariable, distribution: Distribution, context: EvaluationContext
    ):
        self.variable, self.distribution, self.context = variable, distribution, context

    def solve_event(self, event: Node) -> Intervals:
        assert isinstance(event, Apply)
        if self.variable not in count_variables(event):
            return _build_real_line(evaluate_event(event, self.context.fixed))
        if event.op == "and":
            return reduce(_intersect_intervals, map(self.solve_event, event.args))
        if event.op == "or":
            return reduce(_union_intervals, map(self.solve_event, event.args))
        pieces = split_branches(event, (self.variable,))
        if len(pieces) > 1:
            branches = (apply_op("and", *conditions, branch) for conditions, branch in pieces)
            return [interval for branch in branches for interval in self.solve_event(branch)]
        if event.op == "!=":
            return _complement_intervals(self.solve_event(apply_op("==", *event.args)))
        if event.op == "==":
            return _intersect_intervals(
                self.solve_event(apply_op("<=", *event.args)),
                self.solve_event(apply_op(">=", *event.args)),
            )
        if solution := invert_expression(event.args[0], event.args[1], self.variable, self.context):
            return self._build_half_line(event, solution)
        variable, distribution, context = self.variable, self.distribution, self.context
        is_discrete = distribution.discrete
        if not is_discrete and (result := rewrite_nonmonotone_inequality(event, variable, context)):
            rewritten, context = result
            return _IntervalSolver(variable, distribution, context).solve_event(rewritten)
        starts_true, points = find_transitions(event, variable, distribution, context)
        cells = enumerate(pairwise([NEG_INF, *points, POS_INF]))
        return _drop_empty([_mask_interval(starts_true ^ bool(i % 2), *cell) for i, cell in cells])

    def _build_half_line(self, event: Apply, solution: Solution) -> Intervals:
        root, is_lower = solution.root, solution.is_increasing == (event.op[0] == "<")
        is_closed = event.op.endswith("=")
        if self.distribution.discrete:
            tolerance = np.minimum(EQUALITY_RTOL * np.maximum(np.abs(root.value), 1), 0.25)
            shift = np.where(is_lower == is_closed, tolerance, -tolerance)
            root = ExtendedFloat(np.floor(root.value + shift))
        elif self.context.rounds_outward:
            root = _perturb_value(root, np.where(is_lower, 1, -1))
        if (is_constant := np.isnan(root.value)).any():
            limit = ExtendedFloat(np.where(is_lower == is_closed, np.inf, -np.inf))
            root = ExtendedFloat.where(is_constant, limit, root)
        if is_lower.all():
            return [(NEG_INF, root)]
        if not is_lower.any():
            return [(root, POS_INF)]
        return [
            (NEG_INF, ExtendedFloat.where(is_lower, root, NEG_INF)),
            (ExtendedFloat.where(is_lower, POS_INF, root), POS_INF),
        ]


def _perturb_value(x: ExtendedFloat, direction: Array) -> ExtendedFloat:
    """Move `x` in `direction` by a few ulps of its distance from the nearer of 0 and 1."""
    complement, step = x.complement(), 1e-15 * direction
    from_one = (complement * ExtendedFloat(1 - step * complement.sign)).complement()
    return ExtendedFloat.where(
        np.abs(complement.value) < 0.01, from_one, x * ExtendedFloat(1 + step * x.sign)
    )


def _mask_interval(
    mask: Array, low: ExtendedFloat, high: ExtendedFloat
) -> tuple[ExtendedFloat, ExtendedFloat]:
    return (low, high) if mask.all() else (low, ExtendedFloat.where(mask, high, NEG_INF))


def _build_real_line(mask: Array) -> Intervals:
    return _drop_empty([_mask_interval(mask, NEG_INF, POS_INF)])


def _drop_empty(intervals: Intervals) -> Intervals:
    return [(low, high) for low, high in intervals if (low < high).any()]


def _intersect_intervals(first: Intervals, second: Intervals) -> Intervals:
    def get_max(a: ExtendedFloat, b: ExtendedFloat) -> ExtendedFloat:
        return b if a is NEG_INF else a if b is NEG_INF else a.maximum(b)

    def get_min(a: ExtendedFloat, b: ExtendedFloat) -> ExtendedFloat:
        return b if a is POS_INF else a if b is POS_INF else a.minimum(b)

    return _drop_empty([(get_max(a, c), get_min(b, d)) for a, b in first for c, d in second])


def _complement_intervals(intervals: Intervals) -> Intervals:
    complements = ([(NEG_INF, low), (high.maximum(low), POS_INF)] for low, high in intervals)
    return reduce(_intersect_intervals, complements, [(NEG_INF, POS_INF)])


def _union_intervals(first: Intervals, second: Intervals) -> Intervals:
    return first + _intersect_intervals(_complement_intervals(first), second)
