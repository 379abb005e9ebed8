"""Flatten a result to a table: a row for each group, and a column for each JSON path.

Paths omit `groups.LABEL`, which the row identifies. A value that is not per group is repeated on
every row. Only the branches that lead to a requested column are computed.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from priorly.errors import Diagnostic, SpecError, find_closest_match, suggest_choices
from priorly.numerics.arrays import Array, Index
from priorly.result.lazy_columns import (
    IntervalColumn,
    Masked,
    Partitioned,
    PerGroup,
    SingleRow,
    get_bulk_view,
    iterate_batches,
)

SUBANALYSIS_COLUMNS = {"segments": "segment", "history": "step"}
"""The result keys that hold subanalyses, each with the name of its label column."""

_NON_DEFAULT_KEYS = {
    "format",
    "title",
    "description",
    "level",
    "provenance",
    "notes",
    "design",
    *SUBANALYSIS_COLUMNS,
}
_MAX_LIST_LENGTH = 32
"""A longer list, such as a grid's weights, gives columns only if requested by name."""

type ColumnRequests = list[tuple[int, tuple[str, ...]]]
"""The index of each request, and the remaining components of its path."""
type LeafColumn = tuple[int, str, Array, Index | None]
"""The request index, column name, values, and row index (None for all rows)."""


def build_table(
    tree: Mapping[str, Any], columns: str | Sequence[str] | None = None, rows: str | None = None
) -> dict[str, Array]:
    """Return `columns` of `tree`, stacked over the subanalyses named by `rows` if given."""
    requested = [columns] if isinstance(columns, str) else columns
    if rows is None:
        return _TableBuilder(tree).build_columns(requested)
    available = [name for name in SUBANALYSIS_COLUMNS if name in tree]
    if rows not in available:
        fix = (
            suggest_choices(rows, available) if available else "Add `segments` or `over` to `data`."
        )
        raise SpecError(Diagnostic(f"this result has no `{rows}` to give rows", fix))
    if requested is not None:
        requested = [name for name in requested if name != SUBANALYSIS_COLUMNS[rows]]
    parts = {name: build_table(part, requested) for name, part in get_bulk_view(tree[rows]).items()}
    sizes = [len(part["group"]) for part in parts.values()]
    stacked = _ColumnBuilder(sum(sizes))
    for part, stop, size in zip(parts.values(), np.cumsum(sizes), sizes, strict=True):
        for name, values in part.items():
            stacked.set_rows(0, name, values, slice(stop - size, stop))
    labels = np.repeat(_to_object_array(list(parts)), sizes)
    return {SUBANALYSIS_COLUMNS[rows]: labels, **stacked.build_columns()}


def _to_object_array(labels: Sequence[str]) -> Array:
    return np.array(labels, dtype=object)


class _ColumnBuilder:
    """Columns that are filled incrementally. Rows that are never set are null."""

    def __init__(self, row_count: int):
        self.row_count = row_count
        self.values: dict[str, Array] = {}
        self.request_indices: dict[str, int] = {}
        self.boolean_names: set[str] = set()

    def set_rows(self, request_index: int, name: str, values: Array, rows: Index | slice) -> None:
        self.request_indices.setdefault(name, request_index)
        numeric = values.dtype.kind in "fiu"
        column = self.values.get(name)
        if column is None:
            column = np.full(self.row_count, np.nan if numeric else None)
        elif not numeric and column.dtype != object:
            column = np.where(np.isnan(column), np.array(None), column)
        if numeric and column.dtype == object:
            values = np.where(np.isnan(values), np.array(None), values)
        if values.dtype == bool:
            self.boolean_names.add(name)
        column[rows] = values
        self.values[name] = column

    def build_columns(self) -> dict[str, Array]:
        for name in self.boolean_names:
            if all(isinstance(cell, bool) for cell in set(self.values[name])):
                self.values[name] = self.values[name].astype(bool)
        # Drop an all-null column if other groups give it child columns.
        parent_names = {name[:i] for name in self.values for i, c in enumerate(name) if c == "."}
        names = sorted(self.request_indices, key=self.request_indices.__getitem__)
        return {
            name: self.values[name]
            for name in names
            if name not in parent_names or any(v is not None and v == v for v in self.values[name])
        }


@dataclass
class _RequestTracker:
    """Records how far each requested path matched, to suggest corrections."""

    matched: set[int] = field(default_factory=set)
    mismatches: dict[int, list[tuple[int, str, list[str]]]] = field(default_factory=dict)

    def route_requests(
        self, keys: Mapping[str, Any], requests: ColumnRequests, name: str
    ) -> dict[str, ColumnRequests]:
        """Group `requests` by the key that each continues through. A key may contain dots."""
        requests_by_key: dict[str, ColumnRequests] = {}
        for request_index, path in requests:
            if not path:
                self.matched.add(request_index)
            splits = [
                (".".join(path[:length]), path[length:]) for length in range(1, len(path) + 1)
            ]
            matches = [(key, remainder) for key, remainder in splits if key in keys]
            if path and not matches:
                self.mismatches.setdefault(request_index, []).append((len(path), name, list(keys)))
            for key, remainder in matches if path else [(key, ()) for key in keys]:
                requests_by_key.setdefault(key, []).append((request_index, remainder))
        return requests_by_key

    def build_diagnostic(self, request_index: int, column: str) -> Diagnostic:
        mismatches = self.mismatches.get(request_index, [])
        cause = f"this result has no column `{column}`"
        if not mismatches:
            return Diagnostic(cause)
        min_remaining = min(mismatch[0] for mismatch in mismatches)
        deepest = [
            (name, keys) for remaining, name, keys in mismatches if remaining == min_remaining
        ]
        component, *remainder = column.split(".")[-min_remaining:]
        prefix = deepest[0][0]
        if not (keys := [key for _, keys in deepest for key in keys if key != "groups"]):
            return Diagnostic(cause, f"Did you mean `{prefix[:-1]}`?")
        if suggestion := find_closest_match(component, keys):
            intended = ".".join([prefix + suggestion, *remainder])
            return Diagnostic(cause, f"Did you mean `{intended}`?")
        return Diagnostic(cause, suggest_choices("", dict.fromkeys(prefix + key for key in keys)))


class _TableBuilder:
    def __init__(self, tree: Mapping[str, Any]):
        self.tree = tree
        self.labels = _get_group_labels(tree)
        self.columns = _ColumnBuilder(len(self.labels))
        self.tracker = _RequestTracker()

    def build_columns(self, requested: Sequence[str] | None) -> dict[str, Array]:
        if requested is None:
            self._add_node(_select_default_keys(self.tree), [(0, ())], "")
        else:
            names = [name for name in requested if name != "group"]
            requests = [(r, tuple(name.split("."))) for r, name in enumerate(names)]
            self._add_node(self.tree, requests, "")
            if unmatched := [r for r in range(len(names)) if r not in self.tracker.matched]:
                raise SpecError(*(self.tracker.build_diagnostic(r, names[r]) for r in unmatched))
        return {"group": _to_object_array(self.labels), **self.columns.build_columns()}

    def _add_node(self, node: Any, requests: ColumnRequests, name: str) -> None:
        if isinstance(node, PerGroup):
            self._add_groups(node, requests, name)
        elif isinstance(node, Mapping):
            grouped = isinstance(node.get("groups"), PerGroup)
            requests_by_key = self.tracker.route_requests(node, requests, name)
            if grouped:
                requests_by_key.pop("groups", None)
                group_requests = [item for item in requests if _may_be_per_group(item[1], node)]
                if group_requests:
                    self._add_groups(node["groups"], group_requests, name)
            for key, child_requests in requests_by_key.items():
                self._add_node(node[key], child_requests, f"{name}{key}.")
        else:
            shared = node.tree if isinstance(node, SingleRow) else _add_group_axis(node)
            for request_index, column, values, _ in self._iterate_leaves(shared, requests, name):
                self.columns.set_rows(request_index, column, values, slice(None))

    def _add_groups(self, node: PerGroup, requests: ColumnRequests, name: str) -> None:
        rows = None
        if node.labels is not self.labels and list(node.labels) != list(self.labels):
            row_of = {label: row for row, label in enumerate(self.labels)}
            rows = np.array([row_of[label] for label in node.labels], dtype=int)
        for span, tree in iterate_batches(node):
            for request_index, column, values, index in self._iterate_leaves(tree, requests, name):
                group_index = span if index is None else index + span.start
                target = group_index if rows is None else rows[group_index]
                self.columns.set_rows(request_index, column, values, target)

    def _iterate_leaves(
        self, node: Any, requests: ColumnRequests, name: str
    ) -> Iterator[LeafColumn]:
        if isinstance(node, Partitioned):
            for part, tree in node.parts:
                leaves = self._iterate_leaves(tree, requests, name)
                for request_index, column, values, index in leaves:
                    yield request_index, column, values, part if index is None else part[index]
        elif isinstance(node, Masked):
            yield from self._iterate_masked_leaves(node, requests, name)
        elif (branches := _get_children(node, requests)) is not None:
            requests_by_key = self.tracker.route_requests(branches, requests, name)
            for key, child_requests in requests_by_key.items():
                yield from self._iterate_leaves(branches[key], child_requests, f"{name}{key}.")
        else:
            # Every child path of a null node is null.
            for request_index, path in requests:
                if node is None or not path:
                    self.tracker.matched.add(request_index)
                    values = np.atleast_1d(np.nan if node is None else node)
                    column = name + ".".join(path) if path else name[:-1]
                    yield request_index, column, values, None
                else:
                    self.tracker.route_requests({}, [(request_index, path)], name)

    def _iterate_masked_leaves(
        self, node: Masked, requests: ColumnRequests, name: str
    ) -> Iterator[LeafColumn]:
        if node.present.all():
            yield from self._iterate_leaves(node.tree, requests, name)
        elif node.present.any():
            leaves = self._iterate_leaves(node.tree, requests, name)
            for request_index, column, values, index in leaves:
                rows = np.arange(len(node.present)) if index is None else index
                present = node.present[rows]
                present_values = np.broadcast_to(values, rows.shape)[present]
                yield request_index, column, present_values, rows[present]
        else:
            self.tracker.matched.update(request_index for request_index, _ in requests)


def _may_be_per_group(path: tuple[str, ...], node: Mapping[str, Any]) -> bool:
    """Only `checks` occurs both at the top level and within each group."""
    return not path or path[0] not in node or path[0] == "checks"


def _get_children(node: Any, requests: ColumnRequests) -> Mapping[str, Any] | None:
    """Return the named children of a column tree; None for a single column."""
    if isinstance(node, Mapping):
        return node
    if isinstance(node, IntervalColumn):
        used = int((~np.isnan(node.bounds).all(axis=(0, 2))).sum())
        node = node.bounds[:, : max(used, 1)]
    if isinstance(node, np.ndarray) and node.ndim > 1:
        node = node.swapaxes(0, 1)
    elif not isinstance(node, list | tuple):
        return None
    if len(node) > _MAX_LIST_LENGTH and not any(path for _, path in requests):
        return {}
    return {str(index): item for index, item in enumerate(node)}


def _add_group_axis(value: Any) -> Any:
    return value[np.newaxis] if isinstance(value, np.ndarray) else value


def _select_default_keys(tree: Mapping[str, Any]) -> dict[str, Any]:
    """Return the part of `tree` that a table holds if no columns are requested."""
    selected = {key: tree[key] for key in tree if key not in _NON_DEFAULT_KEYS}
    for key in selected.keys() & {"analyses", "sensitivity"}:
        selected[key] = {name: _select_default_keys(part) for name, part in selected[key].items()}
    return selected


def _get_group_labels(tree: Mapping[str, Any]) -> Sequence[str]:
    if "groups" in tree:
        labels: Sequence[str] = tree["groups"].labels
        return labels
    return list(dict.fromkeys(chain(*map(_get_group_labels, tree["analyses"].values()))))
