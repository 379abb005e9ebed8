"""Reads each source once for all the analyses that use it."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from priorly.data.aggregation import build_reduction
from priorly.data.alignment import align_groups
from priorly.data.input_formats import select_form
from priorly.data.options import get_option_location
from priorly.data.plan import Binding, ScanPlan
from priorly.data.provenance import BackgroundDigest, Provenance
from priorly.data.request import DataRequest
from priorly.data.sources import MAX_PATH_LENGTH, open_source, resolve_local_path
from priorly.data.sources.base import Source, SourceOptions
from priorly.data.sources.header import check_header_setting, match_columns, normalize_name
from priorly.data.statistics_table import ProgressCallback, Reduction
from priorly.errors import UNKNOWN_LOCATION, DiagnosticCollector, SourceLocation, quote_text
from priorly.family.statistics import Form
from priorly.spec.model import DataSpec, FieldSpec


def reduce_sources(
    requests: Sequence[DataRequest],
    spec_directory: Path,
    frame: Any,
    progress: ProgressCallback | None,
) -> list[Reduction]:
    by_index: dict[int, Reduction] = {}
    diagnostics = DiagnosticCollector()
    for indexes in _group_indexes([_get_source_key(request, frame) for request in requests]):
        with diagnostics.catch_errors():
            shared = _reduce_source([requests[i] for i in indexes], spec_directory, frame, progress)
            by_index.update(zip(indexes, shared, strict=True))
    diagnostics.raise_if_any()
    return [by_index[i] for i in range(len(requests))]


def validate_source(request: DataRequest, spec_directory: Path) -> None:
    """Check that a local file exists and has the columns. No server is contacted."""
    data = _get_data_spec(request)
    if data.file is None and resolve_local_path(data, spec_directory) is None:
        form = select_form(data, request.forms)
        names = {name: name for name in _locate_column_names(data)}
        ScanPlan(request, data, form, _build_bindings(data, form, names))
        return
    with _open_for_requests([request], spec_directory, None, None) as source:
        _build_plan(request, source)


def _reduce_source(
    requests: Sequence[DataRequest],
    spec_directory: Path,
    frame: Any,
    progress: ProgressCallback | None,
) -> list[Reduction]:
    data = _get_data_spec(requests[0])
    path = resolve_local_path(data, spec_directory) if frame is None else None
    reductions: dict[int, Reduction] = {}
    diagnostics = DiagnosticCollector()
    with _open_for_requests(requests, spec_directory, frame, progress) as source:
        plans = []
        for request in requests:
            with diagnostics.catch_errors():
                plans.append(_build_plan(request, source))
        diagnostics.raise_if_any()
        digest = BackgroundDigest(path) if path else None
        name = data.file or data.table if frame is None else None
        for indexes in _group_indexes([_get_query_key(plan) for plan in plans]):
            shared = [plans[i] for i in indexes]
            scans = source.scan_plans(shared)
            if digest:
                digest.ensure_started()
            if not scans[0].row_count:
                setting = "file" if data.file else "table" if data.table else "query"
                cause = f"{_describe_source(source)} has no rows"
                raise get_option_location(data, setting).build_error(
                    cause, "Check what was exported."
                )
            tables = []
            for plan, scan in zip(shared, scans, strict=True):
                with diagnostics.catch_errors():
                    tables.append(build_reduction(plan, scan))
            diagnostics.raise_if_any()
            provenance = Provenance(
                kind=source.kind, name=name, rows=scans[0].row_count, sha256=digest
            )
            for i, reduction in zip(indexes, align_groups(shared, tables), strict=True):
                notes = (*source.notes, *reduction.notes)
                reductions[i] = replace(reduction, source=provenance, notes=notes)
    return [reductions[i] for i in range(len(requests))]


@contextmanager
def _open_for_requests(
    requests: Sequence[DataRequest],
    spec_directory: Path,
    frame: Any,
    progress: ProgressCallback | None,
) -> Iterator[Source]:
    data = _get_data_spec(requests[0])
    if frame is None:
        select_form(data, requests[0].forms)
    names = (name for request in requests for name in _locate_column_names(_get_data_spec(request)))
    required_columns = list(dict.fromkeys(names))
    try:
        with ExitStack() as cleanup:
            options = SourceOptions(data, required_columns, cleanup, progress)
            yield open_source(options, spec_directory, frame)
    except OSError as error:
        location = get_option_location(data, "file" if data.file else "database")
        raise location.build_error(f"reading the data failed: {error.strerror or error}") from None


def _build_plan(request: DataRequest, source: Source) -> ScanPlan:
    data = _get_data_spec(request)
    if not data.fields:  # A frame's columns may be named for the fields.
        header_names = set(map(normalize_name, source.header))
        field_names = (
            name for form in request.forms for name in form.fields if name in header_names
        )
        data = replace(data, fields={name: FieldSpec(name, data.location) for name in field_names})
    form = select_form(data, request.forms)
    locations = _locate_column_names(data)
    check_header_setting(data, locations, source.header, source.has_header)
    names = match_columns(locations, source.header, _describe_source(source), source.has_header)
    return ScanPlan(request, data, form, _build_bindings(data, form, names), names)


def _locate_column_names(data: DataSpec) -> dict[str, SourceLocation]:
    """Map each column name that `data` uses to its location in the spec."""
    locations: dict[str, SourceLocation] = {}
    for field in data.fields.values():
        value, location = field.value, field.location
        if isinstance(value, str):
            locations[value] = location
        else:
            entries = value.items() if isinstance(value, Mapping) else enumerate(value)
            locations.update(
                (name, location[key]) for key, name in entries if isinstance(name, str)
            )
    locations.update((name, get_option_location(data, "by")[i]) for i, name in enumerate(data.by))
    locations.update((name, condition.location.key) for name, condition in data.where.items())
    for key, name in (("segments", data.segments), ("over", data.over)):
        if name is not None:
            locations[name] = get_option_location(data, key)
    return locations


def _build_bindings(data: DataSpec, form: Form, names: Mapping[str, str]) -> dict[str, Binding]:
    bindings: dict[str, Binding] = {}
    for name, field in data.fields.items():
        value = field.value
        if form.fields[name].shape != "vector":
            if not isinstance(value, str):
                raise field.location.build_error(
                    f"with a source, `{name}` names one column",
                    "Write the column's name, or remove the source to give the data here.",
                )
            bindings[name] = names[value]
            continue
        columns = [value] if isinstance(value, str) else value
        pairs = list(columns.items()) if isinstance(columns, Mapping) else [(c, c) for c in columns]
        if not pairs or not all(isinstance(column, str) for _, column in pairs):
            fix = "Write a list of columns, or `{name: column, …}`."
            raise field.location.build_error(f"with a source, `{name}` names columns", fix)
        bindings[name] = {label: names[column] for label, column in pairs}
        if len(bindings[name]) < len(pairs):
            raise field.location.build_error(f"`{name}` lists a column twice", "List each once.")
    return bindings


def _get_data_spec(request: DataRequest) -> DataSpec:
    return request.data or DataSpec(UNKNOWN_LOCATION["data"])


def _describe_source(source: Source) -> str:
    return quote_text(source.name, MAX_PATH_LENGTH) if source.kind == "file" else source.name


def _get_source_key(request: DataRequest, frame: Any) -> Hashable:
    data = _get_data_spec(request)
    file_key = (data.file, data.sheet, data.encoding, data.header, data.database, data.database_env)
    return (*file_key, data.table, data.query) if frame is None else None


def _get_query_key(plan: ScanPlan) -> Hashable:
    """Return a key that is equal for plans that can share a query."""
    data = plan.data
    keys = (*data.by, data.segments, data.over)
    return tuple(name and plan.resolve_column(name) for name in keys), data.decimal


def _group_indexes(keys: Sequence[Hashable]) -> list[list[int]]:
    indexes_by_key: dict[Hashable, list[int]] = {}
    for i, key in enumerate(keys):
        indexes_by_key.setdefault(key, []).append(i)
    return list(indexes_by_key.values())
