"""Encodes the keys of `by` and `segments`, and limits their sizes."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from priorly.data.columns import Column
from priorly.data.group_keys import GroupKey, LabelArray, encode_key, factorize_integers
from priorly.data.plan import ScanPlan
from priorly.errors import SourcePosition
from priorly.numerics.arrays import Array

MAX_LABEL_COUNTS = {"by": 5_000_000, "segments": 2_000, "over": 5_000}
MAX_TABLE_SIZE = 10_000_000
"""Groups times segments, steps or categories."""


def check_label_count(plan: ScanPlan, setting: str, label_count: int) -> None:
    if label_count > MAX_LABEL_COUNTS[setting]:
        raise plan.get_location(setting).build_error(
            f"`{setting}` has {label_count:,} different values, and the limit is "
            f"{MAX_LABEL_COUNTS[setting]:,}",
            "Use a coarser column, such as the day for a timestamp, or narrow it with `where`.",
        )


def check_table_size(plan: ScanPlan, setting: str, row_count: int, column_count: int) -> None:
    if row_count * column_count > MAX_TABLE_SIZE:
        raise plan.get_location(setting).build_error(
            f"this makes {row_count:,} × {column_count:,} sets of statistics, and the limit is "
            f"{MAX_TABLE_SIZE:,}",
            "Use coarser columns, or narrow them with `where`.",
        )


def check_entry_count(plan: ScanPlan, entry_count: int) -> None:
    if entry_count > MAX_TABLE_SIZE:
        raise plan.get_location("by").build_error(
            f"the rows fall into more than {MAX_TABLE_SIZE:,} sets, which is the limit",
            "Use coarser columns, or narrow them with `where`.",
        )


def encode_groups(
    plan: ScanPlan,
    keys: Mapping[str, Column],
    row_counts: Array,
    locate: Callable[[str, str], SourcePosition],
) -> tuple[GroupKey, dict[str, GroupKey]]:
    """Return the key of the combined `by` columns, and the key of each column."""
    column_keys = {
        column: encode_key(keys[column], row_counts, plan.data.ignore_case, partial(locate, column))
        for column in map(plan.resolve_column, plan.data.by)
    }
    if not column_keys:
        return GroupKey(("all",), np.zeros(len(row_counts), np.intp)), column_keys
    groups, *others = column_keys.values()
    for key in others:
        check_label_count(plan, "by", len(groups.labels))
        pairs, index = factorize_integers(groups.index * len(key.labels) + key.index)
        left, right = np.divmod(pairs, len(key.labels))
        joined = (np.array(groups.labels, object) + "/")[left] + np.array(key.labels, object)[right]
        if any("/" in label for label in key.labels) and len(set(joined)) < len(joined):
            raise plan.get_location("by").build_error(
                "two groups get the same name when these columns are joined with `/`",
                "Take the slashes out of the labels.",
            )
        groups = GroupKey(LabelArray(joined), index)
    check_label_count(plan, "by", len(groups.labels))
    return groups, column_keys


def encode_segments(
    plan: ScanPlan, column: Column, row_counts: Array, locate: Callable[[str], SourcePosition]
) -> GroupKey:
    segments = encode_key(column, row_counts, plan.data.ignore_case, locate)
    check_label_count(plan, "segments", len(segments.labels))
    return segments
