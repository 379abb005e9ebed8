"""Run a spec on its statistics, and again for each analysis, prior, segment and step."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from priorly.data.statistics_table import ProgressCallback, Reduction, StatisticsTable
from priorly.distributions.base import Distribution
from priorly.errors import SourceLocation, SpecError
from priorly.expressions.nodes import Node
from priorly.inference.analysis import Analysis
from priorly.inference.batching import BatchSlot, Tables, assign_slots
from priorly.inference.blocking import CheckFailure
from priorly.inference.fit import ImproperPosterior, fit_model
from priorly.inference.fitted_model import Fit
from priorly.inference.group_summaries import describe_groups
from priorly.inference.summary import summarize_distribution
from priorly.model import Model
from priorly.model.likelihood import mask_groups
from priorly.result.lazy_columns import LazyMapping, SingleRow, SubanalysisResults
from priorly.result.table import SUBANALYSIS_COLUMNS
from priorly.spec.model import PriorSpec, Spec
lazy from priorly.inference.design import Design
lazy from priorly.inference.design.power_curves import PowerCurves

type RunOutcomes = Mapping[str, Run | str]
"""By name, a run, or the error message if its posterior is improper."""


class Run:
    """`models`, `reductions` and `fits` are keyed by analysis name; None if there is only one."""

    def __init__(
        self,
        spec: Spec,
        models: Mapping[str | None, Model],
        reductions: Mapping[str | None, Reduction],
        *,
        prior: PriorSpec | None = None,
        fits: Mapping[str | None, Fit] | None = None,
        parent: Run | None = None,
        progress: ProgressCallback | None = None,
        slot: BatchSlot | None = None,
        inherited_failures: Sequence[CheckFailure] = (),
    ):
        """`prior` overrides the spec's. `parent` is the full-data run, if this is a subanalysis."""
        self.spec, self.models, self.reductions = spec, models, reductions
        self.prior, self.parent, self.progress, self._slot = prior, parent, progress, slot
        self._inherited_failures = inherited_failures
        self.fits = fits or {
            n: fit_model(model, reductions[n].overall, prior) for n, model in models.items()
        }
        self.analysis = Analysis(spec, self.fits, prior is not None, slot)
        self.analyses = {name: self._build_analysis_run(name) for name in spec.analyses}

    def _build_analysis_run(self, name: str) -> Run:
        reduction = self.reductions[name]
        shared: dict[str, Any] = {
            kind: {} for kind in SUBANALYSIS_COLUMNS if self._has_common_column(kind)
        }
        analysis_spec = self.spec.analyses[name]
        return Run(
            analysis_spec,
            {None: self.models[name]},
            {None: replace(reduction, **shared)},
            prior=self.prior,
            fits={None: self.fits[name]},
            parent=self.parent and self.parent.analyses[name],
            progress=self.progress,
            slot=self._slot and self._slot.select_analysis(name),
            inherited_failures=self.analysis.get_inherited_failures(name),
        )

    def validate_queries(self) -> None:
        """Raise the errors that depend on the posterior. A subanalysis gives nulls instead."""
        self.analysis.check_quantities_exist()
        for run in self.analyses.values():
            run.validate_queries()
        # These are cheap to construct, which validates them.
        _ = dict(self._sensitivity), self._design

    def evaluate_query(self, tree: Node, location: SourceLocation) -> Any:
        """Evaluate a number or quantity, in the format of an entry of `answers`."""
        return self.analysis.evaluate_query(tree, location)

    @cached_property
    def quantities(self) -> Mapping[str, Distribution | None]:
        questions = self.analysis.questions.items()
        distribution = self.analysis.evaluator.get_distribution
        return LazyMapping(
            {name: partial(distribution, q) for name, q in questions if q.kind == "quantity"}
        )

    @cached_property
    def _sensitivity(self) -> RunOutcomes:
        if not self.spec.sensitivity:
            return {}
        analyses = {name: replace(s, sensitivity={}) for name, s in self.spec.analyses.items()}
        spec = replace(self.spec, sensitivity={}, analyses=analyses)
        full_data = {
            name: Reduction(reduction.overall) for name, reduction in self.reductions.items()
        }

        def run_with_prior(name: str) -> Run:
            # Segments and steps share the design that the full data have under the same prior.
            attempt = self.parent and self.parent._sensitivity[name]
            parent = attempt if isinstance(attempt, Run) else None
            prior = self.spec.sensitivity[name]
            return Run(
                spec,
                self.models,
                full_data,
                prior=prior,
                parent=parent,
                progress=self.progress,
                inherited_failures=self._inherited_failures,
            )

        return LazyMapping({n: partial(_try_run, run_with_prior, n) for n in self.spec.sensitivity})

    @cached_property
    def _segments(self) -> RunOutcomes:
        return self._build_subanalyses("segments")

    @cached_property
    def _history(self) -> RunOutcomes:
        return self._build_subanalyses("history")

    def _has_common_column(self, kind: str) -> bool:
        """Return whether all analyses are split into `kind` by the same column."""
        key = "segments" if kind == "segments" else "over"
        columns = {getattr(model.spec.data, key, None) for model in self.models.values()}
        return len(columns) == 1 and None not in columns

    def _build_subanalyses(self, kind: str, batched: bool = False) -> RunOutcomes:
        if not self._has_common_column(kind):
            return {}
        tables = {name: getattr(entry, kind) for name, entry in self.reductions.items()}
        labels = _merge_orders([list(entry) for entry in tables.values()])

        def get_tables(index: int) -> Tables:
            # An analysis with no new rows after filtering keeps its previous step's statistics.
            earlier = labels[index::-1] if kind == "history" else [labels[index]]
            return {
                name: next((entry[step] for step in earlier if step in entry), None)
                or self._build_empty_table(name)
                for name, entry in tables.items()
            }

        indices = range(len(labels))
        batch_slots = assign_slots(self.fits, list(map(get_tables, indices))) if batched else None

        def run_subanalysis(index: int) -> Run:
            entry = {name: Reduction(table) for name, table in get_tables(index).items()}
            slot = batch_slots[index] if batch_slots else None
            return Run(
                self.spec, self.models, entry, parent=self, progress=self.progress, slot=slot
            )

        return LazyMapping({g: partial(_try_run, run_subanalysis, i) for i, g in enumerate(labels)})

    def _build_empty_table(self, name: str | None) -> StatisticsTable:
        table = self.reductions[name].overall
        row_mask = np.zeros(len(table.groups), bool)
        data = mask_groups(self.fits[name].family, table.statistics, row_mask)
        return StatisticsTable(table.groups, data, row_mask.astype(int))

    @cached_property
    def _design(self) -> Design | None:
        design = self.spec.design
        if design is None:
            return None
        if self.parent is not None and not design.continues_from_data:
            return self.parent._design
        return Design(
            design, self.models[None], self.fits[None], self.analysis.rules, self.progress
        )

    def _evaluate_design(self) -> Mapping[str, Any]:
        """Return the `design` entry; under an alternative prior, `error` if it has no value."""
        try:
            assert self._design is not None
            entry = self._design.build_entry()
            # Evaluated in full, since some errors only appear while a scenario is computed.
            return entry if self.prior is None else dict(entry)
        except SpecError as error:
            if self.prior is None:
                raise
            return {"error": error.problems[0].cause}

    @property
    def design_curves(self) -> PowerCurves | None:
        return self._design.curves if self._design else None

    @cached_property
    def entries(self) -> dict[str, Any]:
        """Its result entries, with a callable in place of each value not yet computed."""
        spec, entries = self.spec, dict[str, Any]()
        if single_fit := self.fits.get(None):
            entries["groups"] = describe_groups(single_fit, spec.level, self._slot)
        entries |= self.analysis.build_entries(self._inherited_failures)
        if single_fit and single_fit.hyperparameters:
            hyperparameters = single_fit.hyperparameters.items()
            entries["hyperparameters"] = {
                n: SingleRow(summarize_distribution(marginal, spec.level))
                for n, marginal in hyperparameters
            }
        if single_fit and (notes := (*self.reductions[None].notes, *single_fit.notes)):
            entries["notes"] = list(notes)
        if spec.sensitivity:
            entries["sensitivity"] = LazyMapping(_build_lazy_trees(self._sensitivity))
        if spec.design:
            entries["design"] = self._evaluate_design
        if self.analyses:
            entries["analyses"] = {name: run.tree for name, run in self.analyses.items()}
        for kind, outcomes in (("segments", self._segments), ("history", self._history)):
            if outcomes:
                entries[kind] = SubanalysisResults(
                    _build_lazy_trees(outcomes), partial(self._build_batched_trees, kind)
                )
        return entries

    def _build_batched_trees(self, kind: str) -> LazyMapping:
        return LazyMapping(_build_lazy_trees(self._build_subanalyses(kind, batched=True)))

    @cached_property
    def tree(self) -> LazyMapping:
        return LazyMapping(self.entries)


def _try_run[T](build_run: Callable[[T], Run], key: T) -> Run | str:
    """Return `build_run(key)`, or the error message if its posterior is improper."""
    try:
        return build_run(key)
    except ImproperPosterior as error:
        return " ".join(filter(None, (error.problems[0].cause + ".", error.problems[0].fix)))


def _build_lazy_trees(outcomes: RunOutcomes) -> dict[str, Any]:
    def get_tree(name: str) -> Any:
        run = outcomes[name]
        return run.tree if isinstance(run, Run) else {"error": run}

    return {name: partial(get_tree, name) for name in outcomes}


def _merge_orders(orders: Sequence[list[str]]) -> list[str]:
    """Return the union of the labels, preserving the order within each list."""
    merged = max(orders, key=len).copy()
    for order in orders:
        if not set(order) <= set(merged):
            for previous, label in zip([None, *order], order, strict=False):
                if label not in merged:
                    merged.insert(0 if previous is None else merged.index(previous) + 1, label)
    return merged
