"""Reduces data sources to sufficient statistics. No other stage sees rows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from priorly.data.inline import create_empty_table, reduce_inline
from priorly.data.options import validate_options
from priorly.data.request import DataRequest
from priorly.data.statistics_table import ProgressCallback, Reduction, StatisticsTable
from priorly.errors import DiagnosticCollector
from priorly.spec.model import DataSpec
lazy from priorly.data.scan import reduce_sources, validate_source
lazy from priorly.data.sources import resolve_local_path

__all__ = [
    "DataRequest",
    "ProgressCallback",
    "Reduction",
    "StatisticsTable",
    "has_source",
    "list_data_files",
    "reduce_data",
    "validate_data",
]


@np.errstate(all="ignore")  # Overflow is reported as an error afterwards.
def reduce_data(
    requests: Sequence[DataRequest],
    spec_directory: Path,
    frame: Any = None,
    progress: ProgressCallback | None = None,
) -> list[Reduction]:
    """Compute each request's statistics. Requests on the same source share one scan."""
    diagnostics = DiagnosticCollector()
    by_index: dict[int, Reduction] = {}
    source_requests: dict[int, DataRequest] = {}
    for i, request in enumerate(requests):
        with diagnostics.catch_errors():
            if request.data:
                validate_options(request.data, frame is not None)
            if has_source(request.data, frame):
                source_requests[i] = request
            elif request.data is None:
                by_index[i] = Reduction(create_empty_table(request, request.groups))
            else:
                by_index[i] = reduce_inline(request, request.data)
    if source_requests:
        with diagnostics.catch_errors():
            reductions = reduce_sources(
                list(source_requests.values()), spec_directory, frame, progress
            )
            by_index.update(zip(source_requests, reductions, strict=True))
    diagnostics.raise_if_any()
    return [by_index[i] for i in range(len(requests))]


@np.errstate(all="ignore")
def validate_data(request: DataRequest, spec_directory: Path) -> None:
    """Raise `SpecError` for the errors in `request` that need no scan of its source."""
    if request.data:
        validate_options(request.data, has_frame=False)
    if has_source(request.data, None):
        validate_source(request, spec_directory)
    elif request.data is not None:
        reduce_inline(request, request.data)


def list_data_files(data: DataSpec | None, spec_directory: Path) -> list[Path]:
    """Return the local files that `data` is read from."""
    if not has_source(data, None):
        return []
    assert data is not None
    path = resolve_local_path(data, spec_directory)
    return [path] if path else []


def has_source(data: DataSpec | None, frame: Any = None) -> bool:
    if data is None:
        return frame is not None
    named = (data.file, data.database, data.database_env) != (None, None, None)
    return named or (frame is not None and not data.groups)
