"""What an engine returns from a scan."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from priorly.data.columns import Column
from priorly.errors import SourcePosition
from priorly.family.aggregation import merge_statistics
from priorly.family.statistics import Form, Statistics
from priorly.numerics.arrays import Array, Index


class TableRows(Protocol):
    """Consecutive rows of a source, with their cells."""

    row_count: int
    keys: Mapping[str, Column]
    used: Array
    locate: Callable[[int, str], SourcePosition]
    """From a row's index and a column's name to the position of that cell."""

    def read_numbers(self, column: str) -> Array:
        """Return the cells of `column` in row order, with NaN where a cell is no number."""


class ScanResult(Protocol):
    """The entries that an engine returns: single rows, or sets of rows with equal keys."""

    row_count: int
    """The number of rows in the source."""
    keys: Mapping[str, Column]
    used: Array
    """Each entry's number of used rows. `skipped` is its number dropped for a blank."""
    skipped: Array
    total_label_columns: Sequence[str]
    """Key columns that are included only because they may label a total row."""

    def aggregate_entries(
        self, selected: Index | None, index: Index, group_count: int
    ) -> Statistics:
        """Aggregate the `selected` entries (None for all) into the groups given by `index`."""

    def locate_label(self, column: str, label: str) -> SourcePosition:
        """Return the position of a used row that has `label` in `column`."""

    def list_observed_labels(self, column: str) -> list[str]:
        """Return the labels of `column`: at least those similar to a condition's labels."""

    def list_distinct_labels(self, column: str) -> list[str]: ...

    def list_unit_examples(self, column: str) -> list[str]:
        """Return nonzero cells of a numeric column's used rows that show any conflict of units."""

    def list_in_row_order(self, column: str) -> list[str]:
        """Return a column's distinct labels, in the order of the first row that has each."""

    def read_last_rows(self) -> TableRows | None:
        """Return the rows at the end of the source, or all of them; None if they are not known."""

    def read_numbers(self, column: str) -> Array:
        """Return every cell of a column as a number or NaN, in any order, whatever `where` says."""


class GroupedEntries:
    """Implements `ScanResult.aggregate_entries` for entries that already hold statistics."""

    form: Form
    statistics: Statistics

    def aggregate_entries(
        self, selected: Index | None, index: Index, group_count: int
    ) -> Statistics:
        statistics = self.statistics if selected is None else self.statistics.take(selected)
        return merge_statistics(self.form, statistics, index, group_count)
