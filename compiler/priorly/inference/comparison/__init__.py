"""Compare groups: P(best), expected loss, and each group's contrast with a baseline."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from priorly.expressions.nodes import Name, Node
from priorly.expressions.printing import to_text
from priorly.inference.comparison.probability_best import ComparisonResult, compare_groups
from priorly.inference.comparison.relative import bind_to_group
from priorly.inference.queries.angles import (
    align_angles,
    compute_circular_mean,
    find_angles,
    remove_alignment,
)
from priorly.inference.queries.binding import BoundQuery
from priorly.inference.queries.evaluator import QueryEvaluator
from priorly.inference.queries.interval_arithmetic import compute_bounds
from priorly.inference.queries.rewriting import ONE, ZERO, simplify_expression
from priorly.inference.queries.scalars import evaluate_scalar, iter_defined_partitions
from priorly.inference.queries.symbol_table import format_parameter_hint, get_group_index
from priorly.inference.queries.variables import apply_op, has_op
from priorly.numerics.arrays import Index
from priorly.numerics.special import ignore_float_errors
from priorly.result.lazy_columns import LazyMapping, Masked, PerGroup
from priorly.spec.model import CompareSpec

MAX_GROUPS = 5000
_MAX_NONNEGATIVE_PROBABILITY = 1e-12
"""A baseline is negative if P(baseline >= 0) is below this."""


class Comparison:
    def __init__(self, spec: CompareSpec, evaluator: QueryEvaluator):
        self.spec, self.evaluator, self.maximize = spec, evaluator, spec.better == "higher"
        self.query = _bind_compared_quantity(spec, evaluator)
        groups = evaluator.get_groups(self.query)
        if groups is None or len(groups) < 2:
            fix = "Give the data groups (`groups`, or `by` with a file), and name none in `of`."
            cause = "a comparison needs a quantity that two or more groups have"
            raise self.query.location.build_error(cause, fix)
        if len(groups) > MAX_GROUPS:
            cause = f"{len(groups):,} groups are more than the limit of {MAX_GROUPS:,} to compare"
            fix = "Ask a question of each group, and `report.sort` by it."
            raise spec.location.key.build_error(cause, fix)
        self.groups, self.baseline = groups, None
        if spec.baseline is not None:
            self.baseline = get_group_index(spec.baseline, groups, spec.location["baseline"])

    def build_entry(self) -> PerGroup:
        return PerGroup(self.groups, self._build_columns)

    def _build_columns(self, index: Index | None) -> LazyMapping:
        rows = np.arange(len(self.groups)) if index is None else index
        entries: dict[str, Any] = {
            "p_best": lambda: self._result.p_best[rows],
            "expected_loss": lambda: self._result.expected_loss[rows],
        }
        if self.baseline is not None:
            tree, baseline = self.query.tree, bind_to_group(self.query.tree, self.baseline)
            beats = apply_op("P", apply_op(">" if self.maximize else "<", tree, baseline))
            difference = apply_op("-", tree, baseline)
            mask = partial(Masked, rows != self.baseline)
            evaluate = partial(self._evaluate_query, index)
            entries["p_beats_baseline"] = lambda: mask(evaluate(beats, "number")["value"])
            entries["difference"] = lambda: mask(evaluate(difference, "quantity"))
            entries["lift"] = lambda: mask(evaluate(self._build_lift(tree, baseline), "quantity"))
        entries["method"] = lambda: self._result.method
        entries["error"] = lambda: self._result.error[rows]
        return LazyMapping(entries)

    def _evaluate_query(
        self, index: Index | None, tree: Node, kind: Literal["number", "quantity"]
    ) -> Any:
        tree = align_angles(simplify_expression(tree), self.evaluator.fits)
        result = self.evaluator.evaluate_query(BoundQuery(tree, kind, self.query.location))
        return result["groups"].fields(index)

    def _build_lift(self, tree: Node, baseline: Node) -> Node:
        """Return (tree - baseline) / |baseline|, in a form in which `baseline` occurs once."""
        ratio = apply_op("/", tree, baseline)
        if self._is_negative(baseline):
            return apply_op("-", ONE, ratio)
        return apply_op("-", ratio, ONE)

    @ignore_float_errors
    def _is_negative(self, baseline: Node) -> bool:
        batch = self.evaluator.get_batch(None)
        partitions = iter_defined_partitions(baseline, batch, False)
        if all(np.all(compute_bounds(p.tree, p.context)[0] >= 0) for p in partitions):
            return False
        event = simplify_expression(apply_op(">=", baseline, ZERO))
        nonnegative = evaluate_scalar(apply_op("P", event), batch)
        return bool(nonnegative.estimate.value.value.item() < _MAX_NONNEGATIVE_PROBABILITY)

    @cached_property
    def aligned_query(self) -> BoundQuery:
        """`query`, with any angles aligned about the circular mean of all groups."""
        fits, batch = self.evaluator.fits, self.evaluator.get_batch(self.groups)
        if not (periods := find_angles(self.query.tree, fits)):
            return self.query
        period = next(iter(periods.values()))
        results = (evaluate_scalar(apply_op("E", angle), batch) for angle in periods)
        means = np.hstack([result.estimate.value.value for result in results])
        # Every offset is 0, and more exact methods apply without them.
        if np.ptp(means) < period / 2:
            return replace(self.query, tree=remove_alignment(self.query.tree))
        center = float(compute_circular_mean(means, period))
        return replace(self.query, tree=align_angles(self.query.tree, fits, center))

    @cached_property
    def _result(self) -> ComparisonResult:
        batch, named_batch = self.evaluator.get_batch(self.groups), self.evaluator.get_batch(None)
        return compare_groups(self.aligned_query.tree, batch, named_batch, self.maximize)


def _bind_compared_quantity(spec: CompareSpec, evaluator: QueryEvaluator) -> BoundQuery:
    if spec.of is not None:
        query = evaluator.bind_query(spec.of.tree, spec.of.location)
        if query.kind != "quantity" or has_op(query.tree, "prior"):
            cause = "`of` must be a quantity, such as a parameter"
            raise spec.of.location.build_error(cause, "Leave out `P(…)`, `E(…)` and comparisons.")
        return query
    name, fit = next(iter(evaluator.fits.items()))
    fix = f"Name the quantity to compare with `of`. {format_parameter_hint(fit.family, name)}"
    if fit.family.expected or fit.family.mean_function:
        query = evaluator.bind_query(Name("expected", (), name), spec.location)
        if query.kind == "quantity" and name is None:
            return replace(query, location=spec.location.key)
        if query.kind == "quantity":
            fix = f"Say what to compare, as in `of: {to_text(Name('expected', (), name))}`."
    elif fit.family.expected_fix:
        fix = fit.family.expected_fix + (f" Then write `of: {name}.expected`." if name else "")
    cause = "`compare` needs `of` here: there is no one unknown `expected`"
    raise spec.location.key.build_error(cause, fix)
