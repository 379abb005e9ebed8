"""Evaluate many subanalyses (segments or history steps) at once, by stacking their groups.

With few groups the overhead of each array operation dominates, so a hundred stacked subanalyses
cost as much as a few separate ones.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from priorly.data.statistics_table import StatisticsTable
from priorly.expressions.nodes import Apply, walk_tree
from priorly.family.aggregation import concatenate_statistics
from priorly.inference.fitted_model import Fit
from priorly.inference.queries import result_columns
from priorly.inference.queries.batch import QueryBatch
from priorly.inference.queries.binding import BoundQuery, Fits
from priorly.inference.queries.bound_posterior import BoundPosterior
from priorly.inference.queries.evaluator import QueryEvaluator
from priorly.inference.queries.variables import GroupRef
from priorly.model.conjugate import ConjugateDistribution
from priorly.numerics.arrays import Index, iter_chunks
from priorly.result.subset import take_rows

_GROUP_CHUNK_SIZE = 1000
_MIN_SUBANALYSES = 13

type Tables = Mapping[str | None, StatisticsTable]
"""One subanalysis's statistics, by analysis."""


@dataclass(frozen=True)
class SubanalysisBatch:
    full_fits: Fits
    tables: Sequence[Tables]
    cache: dict[Hashable, Any] = field(default_factory=dict)

    @cached_property
    def fits(self) -> Fits:
        return {
            name: _fit_stacked_tables(fit, [tables[name] for tables in self.tables])
            for name, fit in self.full_fits.items()
        }

    def build_query_batch(self, row_count: int) -> QueryBatch:
        """`row_count` is the number of rows in each subanalysis: its group count, or 1."""
        subanalysis_count = len(self.tables)

        def bind_source(source: GroupRef, use_prior: bool) -> BoundPosterior:
            fit = self.fits[source.analysis]
            distribution = fit.prior if use_prior else fit.posterior
            if source.group is None:
                groups = np.tile(np.arange(row_count), subanalysis_count)
                return BoundPosterior(distribution, None, groups)
            group_index = np.arange(subanalysis_count) * len(fit.groups) + source.group
            selected = distribution.take(np.repeat(group_index, row_count))
            return BoundPosterior(selected, None, np.array([source.group]))

        return QueryBatch(row_count * subanalysis_count, bind_source)


class BatchSlot(NamedTuple):
    """One subanalysis of a `SubanalysisBatch`."""

    batch: SubanalysisBatch
    batch_index: int

    def get_rows(
        self, key: Hashable, compute: Callable[[], Any], row_count: int, index: Index | None
    ) -> Any:
        """Return this slot's rows (those at `index`, if given) of columns cached for the batch."""
        if key not in self.batch.cache:
            self.batch.cache[key] = compute()
        rows = np.arange(row_count) if index is None else index
        return take_rows(self.batch.cache[key], self.batch_index * row_count + rows)

    def select_analysis(self, name: str) -> BatchSlot:
        batch = self.batch
        if name not in batch.cache:
            tables: list[Tables] = [{None: entry[name]} for entry in batch.tables]
            batch.cache[name] = SubanalysisBatch({None: batch.full_fits[name]}, tables)
        return BatchSlot(batch.cache[name], self.batch_index)


class BatchedQueryEvaluator(QueryEvaluator):
    def __init__(self, fits: Fits, level: float, slot: BatchSlot):
        super().__init__(fits, level)
        self.slot = slot

    def evaluate_query(self, query: BoundQuery) -> Any:
        groups = self.get_groups(query)
        row_count = 1 if groups is None else len(groups)
        # Tabulated functions differ by subanalysis, so the key holds only operators and leaves.
        structure = tuple(
            node.op if isinstance(node, Apply) else node for node in walk_tree(query.tree)
        )

        def compute_columns() -> Any:
            return result_columns.build_columns(
                query, self.slot.batch.build_query_batch(row_count), self.level
            )

        rows = partial(
            self.slot.get_rows, (query.location.path, structure), compute_columns, row_count
        )
        return self.map_over_groups(groups, rows)


def assign_slots(full_fits: Fits, tables: Sequence[Tables]) -> Sequence[BatchSlot | None]:
    """Return a slot for each subanalysis if they are many, small and conjugate; else Nones."""
    max_batch_size = _GROUP_CHUNK_SIZE // max(len(fit.groups) for fit in full_fits.values())
    is_conjugate = all(
        isinstance(fit.posterior, ConjugateDistribution) and not fit.pooled
        for fit in full_fits.values()
    )
    if not is_conjugate or min(len(tables), max_batch_size) < _MIN_SUBANALYSES:
        return [None] * len(tables)
    if any(len(entry[n].groups) != len(full_fits[n].groups) for entry in tables for n in entry):
        return [None] * len(tables)
    chunks = iter_chunks(len(tables), max_batch_size)
    batches = [SubanalysisBatch(full_fits, tables[chunk]) for chunk in chunks]
    return [BatchSlot(batch, index) for batch in batches for index in range(len(batch.tables))]


def _fit_stacked_tables(fit: Fit, tables: list[StatisticsTable]) -> Fit:
    """The result's `groups` remain those of one subanalysis."""
    data = concatenate_statistics([table.statistics for table in tables])
    prior = fit.prior.take(np.tile(np.arange(len(fit.groups)), len(tables)))
    skipped = np.concatenate([table.rows_skipped for table in tables])
    return replace(fit, prior=prior, posterior=prior.update(data), data=data, rows_skipped=skipped)
