"""Evaluate queries against fitted analyses, caching the work that they share."""

from collections.abc import Callable, Sequence
from typing import Any

from priorly.distributions.base import Distribution
from priorly.errors import SourceLocation
from priorly.expressions.nodes import Node
from priorly.inference.queries import result_columns
from priorly.inference.queries.batch import QueryBatch, get_query_groups
from priorly.inference.queries.binding import BoundQuery, Fits, bind_query
from priorly.numerics.arrays import Index
from priorly.result.lazy_columns import GROUP_BATCH_SIZE, PerGroup, SingleRow


class QueryEvaluator:
    def __init__(self, fits: Fits, level: float):
        self.fits, self.level = fits, level
        self._batch_cache: dict[Any, QueryBatch] = {}

    def bind_query(self, tree: Node, location: SourceLocation) -> BoundQuery:
        return bind_query(tree, location, self.fits)

    def get_groups(self, *queries: BoundQuery) -> Sequence[str] | None:
        return get_query_groups([query.tree for query in queries], self.fits, queries[0].location)

    def get_batch(self, groups: Sequence[str] | None, index: Index | None = None) -> QueryBatch:
        size = 1 if groups is None else len(groups if index is None else index)
        key = size, None if index is None else index.tobytes()
        if key in self._batch_cache:
            return self._batch_cache[key]
        batch = QueryBatch.from_groups(self.fits, index, size)
        # Chunks of a long output are not cached, so that memory use stays bounded.
        if index is None or size < GROUP_BATCH_SIZE // 8:
            self._batch_cache[key] = batch
        return batch

    def map_over_groups(
        self, groups: Sequence[str] | None, build_columns: Callable[[Index | None], Any]
    ) -> Any:
        """Return one entry, or one per group. `build_columns` takes the requested group index."""
        return (
            SingleRow(build_columns(None))
            if groups is None
            else {"groups": PerGroup(groups, build_columns)}
        )

    def evaluate_query(self, query: BoundQuery) -> Any:
        groups = self.get_groups(query)
        return self.map_over_groups(
            groups,
            lambda index: result_columns.build_columns(
                query, self.get_batch(groups, index), self.level
            ),
        )

    def check_query(self, query: BoundQuery) -> None:
        result_columns.check_defined(query, self.get_batch(self.get_groups(query)))

    def get_distribution(self, query: BoundQuery) -> Distribution | None:
        """Return the distribution over all groups; None unless one partition covers them."""
        batch = self.get_batch(self.get_groups(query))
        quantities = result_columns.get_quantities(query.tree, batch, self.level)
        is_homogeneous = len(quantities) == 1 and quantities[0].partition.context.size == batch.size
        return quantities[0].estimate.distribution if is_homogeneous else None
