"""Gives the analyses of one table the same groups, segments and steps."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from priorly.data.group_keys import take_labels
from priorly.data.label_order import argsort_labels
from priorly.data.plan import ScanPlan
from priorly.data.statistics_table import Reduction, StatisticsTable
from priorly.family.aggregation import merge_statistics


def align_groups(plans: Sequence[ScanPlan], reductions: Sequence[Reduction]) -> list[Reduction]:
    """Extend each reduction to the union of all groups, segments and steps.

    A group with no rows in one analysis gets empty statistics, so its posterior is the prior. An
    analysis whose `where` tests one of its key columns is left unchanged.
    """
    alignable = [
        i
        for i, plan in enumerate(plans)
        if not set(map(plan.resolve_column, plan.data.where)) & set(plan.keys)
    ]
    aligned = list(reductions)
    if len(alignable) < 2:
        return aligned
    groups = _merge_labels([reductions[i].overall.groups for i in alignable])
    segments = _merge_labels([tuple(reductions[i].segments) for i in alignable])
    steps = _merge_labels([tuple(reductions[i].history) for i in alignable])
    for i in alignable:
        aligned[i] = _reindex_reduction(plans[i], reductions[i], groups, segments, steps)
    return aligned


def _merge_labels(lists: Sequence[Sequence[str]]) -> Sequence[str]:
    """Return the union of `lists`: the longest if it contains the others, else sorted."""
    longest = max(lists, key=len)
    if all(labels == longest or set(labels) <= set(longest) for labels in lists):
        return longest
    labels = list(dict.fromkeys(label for labels in lists for label in labels))
    return take_labels(labels, argsort_labels(labels)[0])


def _reindex_reduction(
    plan: ScanPlan,
    reduction: Reduction,
    groups: Sequence[str],
    segments: Sequence[str],
    steps: Sequence[str],
) -> Reduction:
    has_same_groups = reduction.overall.groups == groups
    index_by_label = {} if has_same_groups else {label: i for i, label in enumerate(groups)}
    target_index = (
        np.arange(len(groups))
        if has_same_groups
        else np.array([index_by_label[g] for g in reduction.overall.groups])
    )

    def reindex_table(table: StatisticsTable | None) -> StatisticsTable:
        if table and has_same_groups:
            return table
        rows = np.arange(len(target_index) if table else 0)
        table = table or reduction.overall
        statistics = merge_statistics(
            plan.form, table.statistics.take(rows), target_index[rows], len(groups)
        )
        skipped = np.bincount(target_index[rows], table.rows_skipped[rows], len(groups))
        return StatisticsTable(groups, statistics, skipped.astype(np.int64))

    history: dict[str, StatisticsTable] = {}
    latest = None
    for step in steps:
        latest = reduction.history.get(step, latest)
        history[step] = reindex_table(latest)
    by_segment: Mapping[str, StatisticsTable] = {
        name: reindex_table(reduction.segments.get(name)) for name in segments
    }
    return replace(
        reduction, overall=reindex_table(reduction.overall), segments=by_segment, history=history
    )
