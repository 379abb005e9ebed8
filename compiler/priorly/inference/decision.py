"""Bind ordered decision rules and compute their verdict."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import compress, product
from typing import Any

import numpy as np

from priorly.errors import DiagnosticCollector
from priorly.expressions.nodes import Node
from priorly.inference.blocking import (
    CheckFailure,
    find_compared_sources,
    find_sources,
    select_groups,
)
from priorly.inference.queries.batch import QueryBatch
from priorly.inference.queries.binding import BoundQuery
from priorly.inference.queries.evaluator import QueryEvaluator
from priorly.inference.queries.scalars import evaluate_condition
from priorly.inference.queries.variables import GroupRef
from priorly.model.heterogeneous import group_indices_by_code
from priorly.numerics.arrays import Array, Index
from priorly.result.lazy_columns import LazyMapping, Masked, Partitioned
from priorly.spec.model import Expression

UNDECIDED, BLOCKED = "undecided", "blocked"
type Rules = Mapping[str, BoundQuery]


def bind_rules(rules: Mapping[str, Expression], evaluator: QueryEvaluator) -> Rules:
    diagnostics, bound = DiagnosticCollector(), {}
    for name, rule in rules.items():
        with diagnostics.catch_errors():
            if rule.text.strip().lower() in ("otherwise", "else", "default"):
                cause = "a rule must be a comparison; where none holds, the verdict is `undecided`"
                raise rule.location.build_error(
                    cause, "Leave this rule out, or write the opposite comparison."
                )
            bound[name] = question = evaluator.bind_query(rule.tree, rule.location)
            if question.kind == "event":
                cause = "this rule is about something random, so it neither holds nor fails"
                raise rule.location.build_error(
                    cause, f"Say how sure to be, as in `P({rule.text}) > 0.95`."
                )
            if question.kind != "condition":
                cause = f"a rule must be true or false, and this is a {question.kind}"
                raise rule.location.build_error(
                    cause, "Compare a number with a threshold: `P(…) > 0.95`."
                )
    diagnostics.raise_if_any()
    return bound


def find_first_true(masks: Iterable[Array]) -> Array:
    """Return elementwise the index of the first true mask, or the number of `masks`.

    Stops consuming `masks` once every element is resolved.
    """
    first_index, unresolved = np.zeros(1, int), np.ones(1, bool)
    for holds in masks:
        unresolved = unresolved & ~holds
        first_index = first_index + unresolved
        if not unresolved.any():
            break
    return first_index


def find_first_satisfied_rule(conditions: Iterable[Node], batch: QueryBatch) -> Array:
    return find_first_true(evaluate_condition(tree, batch) for tree in conditions)


def build_decision(
    rules: Rules, evaluator: QueryEvaluator, failures: Sequence[CheckFailure]
) -> Any:
    """Return the `decision` entry. The first rule that holds or is blocked gives the verdict."""
    groups = evaluator.get_groups(*rules.values())
    trees = [rule.tree for rule in rules.values()]
    group_count = 1 if groups is None else len(groups)
    checks = list(dict.fromkeys(failure.check for failure in failures))
    blocked = np.zeros((group_count, len(rules), len(checks)), bool)
    for rule_index, tree in enumerate(trees):
        for source, (check, analysis, group_mask) in product(find_sources(tree), failures):
            if source.analysis == analysis:
                blocked[:, rule_index, checks.index(check)] |= select_groups(group_mask, source)
    is_reference = np.zeros(group_count, bool)
    is_reference[_find_reference_groups(trees)] = True
    names = np.array([*rules, UNDECIDED], dtype=object)

    def build_columns(index: Index | None) -> LazyMapping:
        rows = slice(None) if index is None else index
        batch, rule_masks = evaluator.get_batch(groups, index), blocked[rows].any(axis=2).T

        @cache
        def compute_verdicts() -> Array:
            first = find_first_true(
                mask if mask.all() else mask | evaluate_condition(tree, batch)
                for tree, mask in zip(trees, rule_masks, strict=True)
            )
            is_blocked = (rule_masks & (first == np.arange(len(trees))[:, None])).any(axis=0)
            verdicts = np.where(is_blocked, BLOCKED, names[first])
            verdicts[is_reference[rows]] = None
            return verdicts

        def list_checks() -> Masked:
            patterns, codes = np.unique(blocked[rows].any(axis=1), axis=0, return_inverse=True)
            lists = [
                (row_index, list(compress(checks, patterns[code])))
                for code, row_index in group_indices_by_code(codes)
            ]
            return Masked(compute_verdicts() == BLOCKED, Partitioned(lists))

        return LazyMapping(
            {"verdict": compute_verdicts, **({"blocked_by": list_checks} if checks else {})}
        )

    return evaluator.map_over_groups(groups, build_columns)


def _find_reference_groups(rules: Iterable[Node]) -> list[int]:
    """Return the groups that a rule would compare with themselves, as `p > p[a]` does `a`."""
    return [
        group
        for sources in find_compared_sources(rules)
        for analysis, group in sources
        if group is not None and GroupRef(analysis, None) in sources
    ]
