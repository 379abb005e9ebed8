"""Read access to a result for reports: JSON values, restricted to the shown groups."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from priorly.distributions.joint import Key
from priorly.expressions.nodes import Name, Node
from priorly.inference.queries.angles import get_period
from priorly.report.estimates import PointAndInterval, unify_estimates
from priorly.report.labels import LabelFormatter
from priorly.report.number_format import Unit
from priorly.report.rich_text import Text, join_list
from priorly.result import Result, to_json_value
from priorly.result.lazy_columns import LazyMapping, Masked, Partitioned, PerGroup, SingleRow
from priorly.result.plot_data import AnalysisPlotData, PlotData
from priorly.spec.model import DesignSpec, ReportSpec, Spec

_EXPENSIVE_KEYS = ("mode", "hdi", "hdi_mass")
_EXPENSIVE_DERIVED_KEYS = (*_EXPENSIVE_KEYS, "sd", "method", "error")


@dataclass(frozen=True)
class View:
    """A result or one of its analyses, in the main run or under another prior or subset of rows."""

    plot_data: PlotData
    tree: Mapping[str, Any]
    formatter: LabelFormatter
    name: str | None = None
    """The name of the analysis; None at the top level."""
    _cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def from_result(cls, result: Result) -> View:
        plot_data = result.plot_data
        return cls(plot_data, result.tree, _build_formatter(plot_data, plot_data.spec.report))

    @property
    def spec(self) -> Spec:
        return self.plot_data.spec

    @property
    def analysis(self) -> AnalysisPlotData:
        assert self.plot_data.analysis is not None
        return self.plot_data.analysis

    @property
    def design(self) -> DesignSpec:
        assert self.spec.design is not None
        return self.spec.design

    @property
    def is_planning(self) -> bool:
        """Whether the spec has a design and no data."""
        return self.spec.design is not None and not self.has_data

    @property
    def has_data(self) -> bool:
        return any(part.analysis.data.rows.any() for part in self.analyses)

    @property
    def is_grouped(self) -> bool:
        return list(self.plot_data.groups[:2]) != ["all"]

    @property
    def has_hidden_groups(self) -> bool:
        return len(self.labels) < len(self.plot_data.groups)

    @cached_property
    def labels(self) -> list[str]:
        return [self.plot_data.groups[index] for index in self.plot_data.ranking.displayed]

    @cached_property
    def parts(self) -> list[View]:
        """This view, then one for each of its analyses."""
        views = [self]
        for name, part in self.plot_data.analyses.items():
            formatter = _build_formatter(part, self.formatter.report)
            views.append(View(part, self.tree["analyses"][name], formatter, name))
        return views

    @property
    def analyses(self) -> list[View]:
        """The parts that have a likelihood of their own."""
        return [part for part in self.parts if part.plot_data.analysis]

    @property
    def keys(self) -> list[Key]:
        """The keys of the inferred parameters; for a symmetric matrix, one triangle only."""
        keys: dict[Any, Key] = {}
        for key in self.analysis.family.keys:
            keys.setdefault((key[0], *sorted(key[1:])), key)
        return list(keys.values())

    def get_group_index(self, label: str) -> int:
        return self._group_indices[label]

    @cached_property
    def _group_indices(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self.plot_data.groups)}

    @property
    def heading_level(self) -> int:
        """The level of a heading in a section, which is lower under an analysis's own heading."""
        return 4 if self.name else 3

    def format_group_suffix(self, label: str | None) -> Text:
        """Return ` for <label>`, or "" if there is no label or the data are ungrouped."""
        return self.formatter.format_suffix("for", label if self.is_grouped else None)

    def format_group_prefix(self, label: str) -> Text:
        """Return `<label>: `, or "" if the data are ungrouped."""
        return [self.formatter.format_label(label), ": "] if self.is_grouped else ""

    def join_by_group(self, texts: Mapping[str, Text]) -> Text:
        """Join `texts`, keyed by label, as `x for a and y for b`."""
        return join_list([text, self.format_group_suffix(label)] for label, text in texts.items())

    def with_tree(self, tree: Mapping[str, Any]) -> View:
        return replace(self, tree=tree)

    def read_path(self, *path: Any, full: bool = False, groups: Sequence[int] | None = None) -> Any:
        """Return the JSON value at `path`, which omits group labels, or None if it is absent.

        `full` includes a Summary's expensive keys. `groups` holds group indices, and defaults to
        the shown groups.
        """
        key = path, full, None if groups is None else tuple(groups)
        return self.get_or_compute(key, lambda: self._select_json(self.tree, path, full, groups))

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return `compute()`, evaluated once for each `key` in this view."""
        if key not in self._cache:
            self._cache[key] = compute()
        value: T = self._cache[key]
        return value

    def evaluate_query(self, node: Node) -> Any:
        """Evaluate the expression `node`, in the form of an entry of `answers`."""
        return self._select_json(self.plot_data.evaluate_query(node), (), False, None)

    def _select_json(
        self, tree: Any, path: Sequence[Any], full: bool, groups: Sequence[int] | None
    ) -> Any:
        indices = self.plot_data.ranking.displayed if groups is None else groups
        selected = {index: self.plot_data.groups[index] for index in indices}
        return to_json_value(_select_subtree(tree, path, selected, full))

    def read_groups(self, *path: str, full: bool = False) -> dict[str, Any]:
        values: dict[str, Any] = self.read_path("groups", *path, full=full)
        return values

    @cached_property
    def decision(self) -> dict[str, Any]:
        return self.read_path("decision") or {}

    def read_estimates(self, key: Key, full: bool = False) -> dict[str, PointAndInterval]:
        unit, is_discrete = self.get_unit(key), self.analysis.is_discrete(key)
        summaries = self.read_groups("parameters", *key, full=full)
        return self._build_estimates(summaries, unit, is_discrete)

    def _build_estimates(
        self, summaries: Mapping[str, Any], unit: Unit, is_discrete: bool = False
    ) -> dict[str, PointAndInterval]:
        build = partial(self.formatter.build_estimate, unit=unit, is_discrete=is_discrete)
        return unify_estimates({label: build(summary) for label, summary in summaries.items()})

    def get_unit(self, key: Key) -> Unit:
        return self.formatter.infer_unit(Name(key[0]))

    def get_period(self, node: Node) -> float | None:
        """Return the period of `node` if it names an angle, and otherwise None."""
        if not isinstance(node, Name) or not (family := self.formatter.families.get(node.analysis)):
            return None
        name = next(iter(family.inferred)) if node.name == "theta" else node.name
        return get_period(family, name)

    @cached_property
    def has_comparison(self) -> bool:
        """Whether there is a comparison with a defined result. An improper prior gives none."""
        if "compare" not in self.tree or self.is_planning:
            return False
        return None not in self.read_path("compare", "p_best").values()

    @property
    def compared_node(self) -> Node:
        assert self.spec.compare is not None
        return self.spec.compare.of.tree if self.spec.compare.of else Name("expected")

    @property
    def compared_phrase(self) -> Text:
        """The compared quantity as a noun phrase, with its article."""
        label = self.formatter.report.labels.get("compare")
        return f"the {label}" if label else self.formatter.describe_node(self.compared_node)

    @cached_property
    def compared_estimates(self) -> dict[str, PointAndInterval]:
        unit = self.formatter.infer_unit(self.compared_node)
        return self._build_estimates(self.evaluate_query(self.compared_node)["groups"], unit)

    def iterate_subanalyses(self, kind: str) -> Iterator[tuple[str, Mapping[str, Any]]]:
        """Yield each name and tree under `kind`: `segments`, `history` or `sensitivity`."""
        trees = self.tree.get(kind) or {}
        return ((name, trees[name]) for name in trees)


def _build_formatter(plot_data: PlotData, report: ReportSpec) -> LabelFormatter:
    parts = [(None, plot_data), *plot_data.analyses.items()]
    families = {name: part.analysis.family for name, part in parts if part.analysis}
    return LabelFormatter(report, families, plot_data.spec)


def _match_group_indices(labels: Sequence[str], groups: Mapping[int, str]) -> list[int]:
    """Return the indices in `groups`, or the first few if `labels` is a different grouping.

    A question about one of several analyses may have other groups than the top level.
    """
    if all(k < len(labels) and labels[k] == label for k, label in groups.items()):
        return list(groups)
    return list(range(min(len(labels), max(len(groups), 2))))


def _select_subtree(node: Any, path: Sequence[Any], groups: Mapping[int, str], full: bool) -> Any:
    """Select `path` and `groups` from the lazy tree `node`, without computing anything else."""

    def select_child(tree: Any, subpath: Sequence[Any] = path) -> Any:
        return _select_subtree(tree, subpath, groups, full)

    match node:
        case PerGroup():
            indices = np.array(_match_group_indices(node.labels, groups), dtype=int)
            labels = [node.labels[index] for index in indices]
            return PerGroup(
                labels, lambda i: select_child(node.fields(indices if i is None else indices[i]))
            )
        case Partitioned():
            return Partitioned([(index, select_child(tree)) for index, tree in node.parts])
        case Masked():
            return Masked(node.present, select_child(node.tree))
        case SingleRow():
            return SingleRow(select_child(node.tree))
        case Mapping() if path:
            child = node.get(path[0])
            return select_child(child.tree if isinstance(child, Masked) else child, path[1:])
        case Mapping():
            expensive = _EXPENSIVE_DERIVED_KEYS if "method" in node else _EXPENSIVE_KEYS
            omitted = expensive if "hdi_mass" in node and not full else ()
            return LazyMapping(
                {k: lambda k=k: select_child(node[k]) for k in node if k not in omitted}
            )
    return None if path else node
