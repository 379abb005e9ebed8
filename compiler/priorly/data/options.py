"""Validates the combinations of keys under `data`."""

from priorly.errors import DiagnosticCollector, SourceLocation
from priorly.spec.model import DataSpec

_NEEDS_SOURCE = "Name a `file` or a `database`, or write the groups out under `groups`."


def validate_options(data: DataSpec, has_frame: bool) -> None:
    """Raise for incompatible keys. A frame replaces the file or database, and their options."""
    has_database = data.database is not None or data.database_env is not None
    has_source = has_frame or has_database or data.file is not None
    diagnostics = DiagnosticCollector()

    def add_error(key: str, cause: str, fix: str) -> None:
        diagnostics.add(get_option_location(data, key).key.build_error(cause, fix))

    if data.file is not None and has_database:
        add_error("database", "the data have both a `file` and a `database`", "Keep one.")
    if data.table is not None and data.query is not None:
        add_error("query", "the data have both a `table` and a `query`", "Keep one.")
    for key in ("table", "query"):
        if getattr(data, key) is not None and not has_database:
            add_error(key, f"`{key}` needs a `database`", "Name one, or remove this.")
    for key in ("sheet", "encoding"):
        if getattr(data, key) is not None and data.file is None:
            add_error(key, f"`{key}` needs a `file`", "Name one, or remove this.")
    if not data.header and not has_source:
        add_error("header", "`header` needs a `file`", "Name one, or remove this.")
    for key in ("by", "where", "segments", "over"):
        if getattr(data, key) and not has_source:
            add_error(key, f"`{key}` names columns, but the data have no source", _NEEDS_SOURCE)
    if data.order and data.over is None:
        add_error("order", "`order` lists the steps of `over`", "Name their column with `over`.")
    if data.groups:
        for name, field in data.fields.items():
            fix = "Move it into each group."
            diagnostics.add(
                field.location.key.build_error(f"`{name}` cannot stand beside `groups`", fix)
            )
    diagnostics.raise_if_any()


def get_option_location(data: DataSpec, key: str) -> SourceLocation:
    return data.key_locations.get(key) or data.location[key]
