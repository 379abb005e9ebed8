"""Detects mixed units in a text column with two aggregates, within the one grouped query."""

import numpy as np

from priorly.data import cells
from priorly.data.columns import ColumnConversion
from priorly.data.engines.sql.aggregates import AggregateQuery
from priorly.data.engines.sql.subqueries import QueryBuilder


class UnitRange:
    """The extreme unit indexes of the nonzero cells in the rows that one plan uses."""

    def __init__(
        self,
        builder: QueryBuilder,
        plan_index: int,
        conversion: ColumnConversion,
        query: AggregateQuery,
    ):
        self._builder = builder
        self._column = conversion.column
        value = builder.get_value_alias(conversion)
        unit = builder.converters[conversion.column].build_unit_index(f"fast_{value}")
        self._unit = f"CASE WHEN used{plan_index} AND {value} != 0 THEN {unit} END"
        self._get_highest = query.add_aggregate(f"max({self._unit})")
        self._get_lowest = query.add_aggregate(f"min(NULLIF({self._unit}, {cells.NO_UNIT}))")

    def list_examples(self) -> list[str]:
        """Return two cells in incompatible units, or none. Call it after the query has run."""
        # PERCENT < NO_UNIT < every currency, so only compatible units leave no gap.
        lowest = np.fmin.reduce(self._get_lowest(), initial=np.inf)
        highest = np.fmax.reduce(self._get_highest(), initial=-np.inf)
        if lowest >= highest:
            return []
        units = [int(lowest), int(highest)]
        examples = []
        while units:  # In row order, where the source has one.
            predicate = f"{self._unit} IN ({', '.join(map(str, units))})"
            source = self._builder.build_rows_query(numbered=True)
            (row,) = self._builder.fetch_examples(source, predicate, 1, [self._unit])
            examples.append(cells.to_label(row.cells[self._column]))
            units.remove(int(row.extra[0]))
        return examples
