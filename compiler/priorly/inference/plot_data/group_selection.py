"""Select and order the groups that a report displays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from priorly.distributions.joint import Key
from priorly.result.lazy_columns import PerGroup
from priorly.result.plot_data import GroupRanking
from priorly.result.table import build_table
from priorly.spec.model import ReportSpec

MAX_UNSORTED_GROUPS = 12
MAX_UNTRUNCATED_GROUPS = 60
DEFAULT_TOP_COUNT = 20
MAX_DISPLAYED_GROUPS = 1000


def rank_groups(
    tree: Mapping[str, Any], groups: Sequence[str], keys: Sequence[Key], report: ReportSpec
) -> GroupRanking:
    """Sort in descending order; a few groups keep their order unless `report.sort` is set."""
    default_count = len(groups) if len(groups) <= MAX_UNTRUNCATED_GROUPS else DEFAULT_TOP_COUNT
    top_count = min(report.top or default_count, MAX_DISPLAYED_GROUPS)
    columns = _list_sort_columns(tree, keys, report)
    keeps_order = len(groups) <= min(top_count, MAX_UNSORTED_GROUPS) and report.sort is None
    if not columns or len(groups) == 1 or keeps_order:
        return GroupRanking(range(min(len(groups), top_count)))
    for column in columns:
        values = np.asarray(build_table(tree, [column])[column], dtype=float)
        if np.isfinite(values).all():
            break
    order = np.argsort(np.where(np.isnan(values), np.inf, -values), kind="stable")
    return GroupRanking(order[:top_count].tolist(), column, values)


def _list_sort_columns(
    tree: Mapping[str, Any], keys: Sequence[Key], report: ReportSpec
) -> list[str]:
    """Return candidate sort columns. The first that is finite in every group is used."""
    answers, sort = tree.get("answers", {}), report.sort
    per_group = {
        name: node
        for name in answers
        if isinstance(answers[name], Mapping)
        and isinstance(node := answers[name].get("groups"), PerGroup)
    }
    if sort in per_group:
        fields = (
            ["value"] if "value" in per_group[sort].fields(np.arange(1)) else ["mean", "median"]
        )
        return [f"answers.{sort}.{field}" for field in fields]
    if sort in answers:
        raise report.location["sort"].build_error(
            f"the question `{sort}` has one answer, so it cannot put the groups in order",
            "Sort by a parameter, or by a question that names no group.",
        )
    matching_keys = [key for key in keys if key[0] == sort]
    if "compare" in tree and not matching_keys:
        return ["compare.p_best"]
    first = (matching_keys or keys)[:1]
    return [".".join(("parameters", *key, field)) for key in first for field in ("mean", "median")]
