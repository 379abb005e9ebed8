"""The interface of a data source, and the base class of sources scanned in memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from priorly.data.columns import Column, DictionaryColumn
from priorly.data.engines.memory import MemoryScanResult
from priorly.data.options import get_option_location
from priorly.data.plan import ScanPlan, resolve_number_format
from priorly.data.scan_result import ScanResult
from priorly.data.statistics_table import ProgressCallback
from priorly.errors import DiagnosticCollector, SourceLocation, SourcePosition
from priorly.spec.model import DataSpec

FORMAT_SAMPLE_SIZE = 20_000
"""The number of cells per column from which the decimal mark is inferred."""


@dataclass(frozen=True)
class SourceOptions:
    """The arguments for opening a source. Resources to close are registered on `cleanup`."""

    data: DataSpec
    required_columns: Sequence[str]
    """The columns that the spec names, which identify the header row."""
    cleanup: ExitStack
    progress: ProgressCallback | None = None

    def get_location(self, key: str) -> SourceLocation:
        return get_option_location(self.data, key)

    @contextmanager
    def report_activity(self, task: str) -> Iterator[None]:
        """Report indeterminate progress on `task` for the duration of the context."""
        progress = self.progress or (lambda task, fraction: None)
        progress(task, None)
        try:
            yield
        finally:
            progress(task, 1.0)


class Source(ABC):
    kind: str
    name: str
    """For messages and provenance: no secret, and no path but one that the spec gives."""
    header: Sequence[str]
    has_header: bool | None = None
    """Whether a row gave the names in `header`. None if the format itself names its columns."""
    notes: Sequence[str] = ()
    """Sentences on the lines that the last scan skipped."""

    @abstractmethod
    def scan_plans(self, plans: Sequence[ScanPlan]) -> Sequence[ScanResult]:
        """Return a result for each of `plans`, which have the same groups, segments and steps."""


class InMemorySource(Source):
    row_count: int
    separator = ""
    result_class = MemoryScanResult
    total_label_columns: Sequence[str] = ()

    @abstractmethod
    def load_columns(self, names: Sequence[str]) -> Mapping[str, Column]:
        """Return `names` and `total_label_columns`, without empty rows, and set `row_count`."""

    @abstractmethod
    def locate_cell(self, row: int, column: str) -> SourcePosition: ...

    def scan_plans(self, plans: Sequence[ScanPlan]) -> Sequence[ScanResult]:
        required_columns = dict.fromkeys(name for plan in plans for name in plan.names.values())
        columns = self.load_columns(list(required_columns))

        def sample_cells(name: str) -> Sequence[Any]:
            column = columns[name]
            return (
                column.dictionary[:FORMAT_SAMPLE_SIZE]
                if isinstance(column, DictionaryColumn)
                else ()
            )

        number_format = resolve_number_format(plans, sample_cells, self.separator)
        diagnostics, results = DiagnosticCollector(), []
        for plan in plans:
            with diagnostics.catch_errors():
                results.append(
                    self.result_class(
                        plan,
                        columns,
                        self.row_count,
                        number_format,
                        self.locate_cell,
                        self.total_label_columns,
                    )
                )
        diagnostics.raise_if_any()
        return results
