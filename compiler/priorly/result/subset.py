"""Select subsets of a result tree without computing its columns."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from priorly.family.statistics import INTERNAL_STATISTICS
from priorly.numerics.arrays import Index
from priorly.result.lazy_columns import (
    IntervalColumn,
    LazyMapping,
    Masked,
    Partitioned,
    PerGroup,
    SingleRow,
)
from priorly.result.table import SUBANALYSIS_COLUMNS

_MAX_GROUPS, _MAX_SUBANALYSES = 20, 5
_EXPENSIVE_SUMMARY_KEYS = ("mode", "hdi", "hdi_mass")
_EXPENSIVE_COMPARISON_KEYS = ("difference", "lift")


def select_manifest_sample(node: Any, in_subanalysis: bool = False) -> Any:
    """Return a subset that is cheap to embed. The embedded statistics determine the remainder."""
    if isinstance(node, PerGroup):
        node = take_groups(node, select_even_indices(len(node.labels), _MAX_GROUPS))
    if not isinstance(node, Mapping):
        return _map_children(node, lambda tree: select_manifest_sample(tree, in_subanalysis))
    omitted: Collection[str]
    if "method" in node and "hdi" in node:
        omitted = node.keys() - {"method"} if in_subanalysis else _EXPENSIVE_SUMMARY_KEYS
    else:
        omitted = _EXPENSIVE_COMPARISON_KEYS if in_subanalysis and "p_best" in node else ()
    selected = {}
    for key in (key for key in node if key not in omitted):
        part = node[key]
        has_subanalyses = key in (*SUBANALYSIS_COLUMNS, "sensitivity") and "answers" in node
        if has_subanalyses:
            names, indices = list(part), select_even_indices(len(part), _MAX_SUBANALYSES)
            part = {names[i]: part[names[i]] for i in indices}
        selected[key] = select_manifest_sample(part, in_subanalysis or has_subanalyses)
    return selected


def prune_statistics(data: Mapping[str, Any]) -> dict[str, Any]:
    """Zero the `INTERNAL_STATISTICS` of unsampled groups in an entry of `provenance.data`.

    They affect only their own group's evidence and checks, but fill most of a manifest.
    """

    def prune_table(table: Mapping[str, Any]) -> dict[str, Any]:
        item_count = len(table["groups"])
        is_sampled = np.isin(np.arange(item_count), select_even_indices(item_count, _MAX_GROUPS))
        columns = {
            name: np.where(is_sampled, column, 0) if name in INTERNAL_STATISTICS else column
            for name, column in table["columns"].items()
        }
        return {**table, "columns": columns}

    if data["statistics"] is None:
        return dict(data)
    subanalyses = {
        kind: data[kind] and {name: prune_table(table) for name, table in data[kind].items()}
        for kind in SUBANALYSIS_COLUMNS
    }
    return {**data, "statistics": prune_table(data["statistics"]), **subanalyses, "slimmed": True}


def select_matching(node: Any, saved: Sequence[Any]) -> Any:
    """Restrict `node` to the groups and keys that occur in any JSON value of `saved`."""
    templates = [template for template in saved if isinstance(template, dict)]
    if not templates:
        return node
    keys = set().union(*templates)
    if isinstance(node, Mapping):
        return {
            k: select_matching(node[k], [s.get(k) for s in templates]) for k in node if k in keys
        }
    if isinstance(node, PerGroup):
        node = take_groups(node, [i for i, label in enumerate(node.labels) if label in keys])
        templates = [value for template in templates for value in template.values()]
    return _map_children(node, lambda tree: select_matching(tree, templates))


def _map_children(node: Any, transform: Callable[[Any], Any]) -> Any:
    """Return `node` with `transform` applied to the trees that it wraps."""
    match node:
        case PerGroup(labels, fields):
            return PerGroup(labels, lambda index: transform(fields(index)))
        case Partitioned(parts):
            return Partitioned([(index, transform(tree)) for index, tree in parts])
        case Masked() | SingleRow():
            return replace(node, tree=transform(node.tree))
    return node


def take_groups(node: PerGroup, indices: Sequence[int]) -> PerGroup:
    if len(indices) == len(node.labels):
        return node
    index = np.array(indices, dtype=int)
    return PerGroup(
        [node.labels[i] for i in indices],
        lambda subset: node.fields(index if subset is None else index[subset]),
    )


def take_rows(node: Any, rows: Index) -> Any:
    """Restrict a tree of columns to `rows`."""
    match node:
        case LazyMapping():
            return LazyMapping({key: lambda key=key: take_rows(node[key], rows) for key in node})
        case Mapping():
            selected = {key: take_rows(value, rows) for key, value in node.items()}
            return {
                k: v for k, v in selected.items() if not isinstance(v, Masked) or v.present.any()
            }
        case Partitioned(parts):
            overlaps = []
            for index, tree in parts:
                _, new_index, part_rows = np.intersect1d(
                    rows, index, assume_unique=True, return_indices=True
                )
                if len(new_index):
                    overlaps.append((new_index, take_rows(tree, part_rows)))
            return Partitioned(overlaps)
        case Masked(present, tree):
            return Masked(take_rows(present, rows), take_rows(tree, rows))
        case IntervalColumn(bounds):
            return IntervalColumn(take_rows(bounds, rows))
        case np.ndarray() if node.ndim and len(node) > 1:
            return node[rows]
    return node


def select_even_indices(count: int, limit: int) -> list[int]:
    """Return up to `limit` evenly spaced indices below `count`, including the first and last."""
    return [round(k) for k in np.linspace(0, count - 1, min(count, limit)).tolist()]
