"""A source that is scanned by SQL, with progress and Ctrl-C while a query runs."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from priorly.data.columns import Column, build_column
from priorly.data.engines.sql.engine import scan_relation
from priorly.data.engines.sql.relation import Relation
from priorly.data.plan import ScanPlan
from priorly.data.scan_result import ScanResult
from priorly.data.sources.base import Source, SourceOptions

_PROGRESS_DELAY_SECONDS, _POLL_SECONDS = 0.5, 0.1


class SqlSource(Source, Relation):
    options: SourceOptions

    @property
    def header(self) -> Sequence[str]:  # type: ignore[override]
        return [column.name for column in self.columns]

    def scan_plans(self, plans: Sequence[ScanPlan]) -> Sequence[ScanResult]:
        return scan_relation(self, plans)

    def run_interruptibly[T](
        self,
        task: Callable[[], T],
        interrupt: Callable[[], object],
        get_progress: Callable[[], float | None] = lambda: None,
    ) -> T:
        """Run `task` in a thread; meanwhile report progress, and call `interrupt` on Ctrl-C."""
        progress = self.options.progress
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(task)
            is_reporting = False
            try:
                timeout = _PROGRESS_DELAY_SECONDS
                while not wait([future], timeout).done:
                    is_reporting, timeout = True, _POLL_SECONDS
                    if progress:
                        progress(self.name, get_progress())
            finally:
                while not future.done():
                    interrupt()
                    wait([future], _POLL_SECONDS)
                if is_reporting and progress:
                    progress(self.name, 1.0)
            return future.result()


def rows_to_columns(rows: Sequence[Sequence[Any]], column_count: int) -> list[Column]:
    return [build_column([row[i] for row in rows]) for i in range(column_count)]


def get_first_line(error: BaseException) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0]
