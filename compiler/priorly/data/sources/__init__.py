"""Detects and opens data sources. A source's library is imported only when it is used."""

import os
import re
from pathlib import Path
from typing import Any

from priorly.data.sources.base import Source, SourceOptions
from priorly.data.sources.compression import is_zipped_text
from priorly.errors import find_closest_match, quote_text
from priorly.spec.model import DataSpec
lazy from priorly.data.sources.arrow_ipc import open_arrow_ipc
lazy from priorly.data.sources.csv.chunked_scan import LargeCsvSource
lazy from priorly.data.sources.csv.dialect import CsvLayout, SmallCsvSource
lazy from priorly.data.sources.dataframe import DataFrameSource
lazy from priorly.data.sources.duckdb_file import DuckDbFileSource
lazy from priorly.data.sources.json_lines import JsonSource
lazy from priorly.data.sources.parquet import ParquetSource
lazy from priorly.data.sources.spark import SparkSource
lazy from priorly.data.sources.sqlite import SqliteSource
lazy from priorly.data.sources.text_file import TextFile
lazy from priorly.data.sources.workbook import WorkbookSource

MAX_PATH_LENGTH = 250
"""The length at which a path is truncated in a message."""
_URL = re.compile(r"([a-z][a-z0-9]+)(\+\w+)?://", re.IGNORECASE)
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_ARROW_STREAM = b"\xff\xff\xff\xff"
_READSTAT_SIGNATURES = {
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sav": rb"\$FL[23]",
    "sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}


def resolve_local_path(data: DataSpec, spec_directory: Path) -> Path | None:
    """Return the path of the data file or database file, or None for a server."""
    name = data.file if data.file is not None else _get_database_address(data)
    if name and data.file is None and (url := _URL.match(name)):
        is_file = url[1].lower() in ("sqlite", "duckdb")
        name = name[url.end() :].removeprefix("/") if is_file else None
    elif name and data.file is None and re.search(r"\b(host|dbname|password|service)\s*=", name):
        name = None
    return spec_directory / os.path.expanduser(name) if name else None  # noqa: PTH111 (never raises)


def open_source(options: SourceOptions, spec_directory: Path, frame: Any) -> Source:
    if frame is not None:
        return _open_frame(options, frame)
    data = options.data
    if data.file is not None and _URL.match(data.file):
        raise options.get_location("file").build_error(
            "`file` is an address", "Download it, and give its path."
        )
    path = resolve_local_path(data, spec_directory)
    if path is None and data.file is None:
        return _open_server(options)
    setting = "database" if data.file is None else "file"
    # The variable's value may be a mistyped URL that contains a password.
    name = (
        f"that {quote_text(data.database_env)} names"
        if data.database_env
        else quote_text(data.file or (path and path.name), MAX_PATH_LENGTH)
    )
    try:
        with (path or spec_directory).open("rb") as file:
            magic_bytes = file.read(32)
    except FileNotFoundError, NotADirectoryError, ValueError:
        assert path is not None
        if "@" in (data.database or ""):
            fix = "A server's begins with postgresql://."
            raise options.get_location(setting).build_error(
                "this is no file, and no URL", fix
            ) from None
        raise options.get_location(setting).build_error(
            f"there is no file {name}", _suggest_path(path)
        ) from None
    except IsADirectoryError:
        fix = "Name one file. Parquet in several parts can be passed as a data frame in Python."
        raise options.get_location(setting).build_error(f"{name} is a folder", fix) from None
    except OSError as error:
        cause = f"the file {name} cannot be read: {error.strerror}"
        raise options.get_location(setting).build_error(cause.removesuffix(": None")) from None
    assert path is not None
    is_database = magic_bytes.startswith(b"SQLite format 3") or magic_bytes[8:12] == b"DUCK"
    if is_database and setting == "file":
        fix = "Write `database:` in place of `file:`, and name a `table`."
        raise options.get_location(setting).build_error(f"{name} is a database", fix)
    if setting == "file":
        return _open_file(options, path, magic_bytes)
    if not is_database:
        fix = "For CSV, Parquet or a workbook, write `file:` in place of `database:`."
        raise options.get_location(setting).build_error(
            f"the file {name} is no SQLite or DuckDB database", fix
        )
    if magic_bytes.startswith(b"SQLite"):
        return SqliteSource(path, options)
    return DuckDbFileSource(path, options)


def _get_database_address(data: DataSpec) -> str | None:
    return os.environ.get(data.database_env, "").strip() if data.database_env else data.database


def _suggest_path(path: Path) -> str:
    try:
        suggestion = find_closest_match(
            path.name, sorted(entry.name for entry in path.parent.iterdir())
        )
    except OSError, ValueError:
        suggestion = None
    return (
        f"Did you mean {quote_text(suggestion)}?"
        if suggestion
        else "Paths are relative to the spec."
    )


def _open_frame(options: SourceOptions, frame: Any) -> Source:
    if hasattr(type(frame), "sparkSession"):
        return SparkSource(frame, options)
    return DataFrameSource(frame, options)


def _open_file(options: SourceOptions, path: Path, magic_bytes: bytes) -> Source:
    if magic_bytes.startswith(_WORKBOOK_SIGNATURES) and not is_zipped_text(path):
        return WorkbookSource(path, options)
    if options.data.sheet is not None:
        raise options.get_location("sheet").key.build_error(
            "`sheet` is for workbooks", "Remove it."
        )
    if magic_bytes.startswith(b"PAR1") and (
        path.suffix.lower() == ".parquet" or magic_bytes[4:5] < b" "
    ):
        return ParquetSource(path, options)
    if magic_bytes.startswith((b"ARROW1\0\0", b"FEA1\0", _ARROW_STREAM)):
        return open_arrow_ipc(path, options, is_stream=magic_bytes.startswith(_ARROW_STREAM))
    for file_format, signature in _READSTAT_SIGNATURES.items():
        if re.match(signature, magic_bytes):
            return _open_readstat(options, path, file_format)
    file = TextFile(path, options)
    if {".jsonl", ".ndjson", ".json"} & {
        *map(str.lower, Path(file.content_name).suffixes[-2:])
    } or (_JSON_START.match(file.head)):
        return JsonSource(file)
    if file.is_small:
        return SmallCsvSource(CsvLayout(file))
    return LargeCsvSource(CsvLayout(file))


def _open_readstat(options: SourceOptions, path: Path, file_format: str) -> Source:
    try:
        from priorly.data.sources.readstat import ReadStatSource
    except ImportError:
        raise options.get_location("file").build_error(
            "Stata, SPSS and SAS files need pyreadstat, which is not installed",
            "Run `pip install '.[readstat]'` in a clone of priorly.",
        ) from None
    return ReadStatSource(path, options, file_format)


def _open_server(options: SourceOptions) -> Source:
    location, address = options.get_location("database"), _get_database_address(options.data)
    if not address:
        cause = f"the environment variable {quote_text(options.data.database_env)} is not set"
        raise location.build_error(cause, "Set it to the database's URL.")
    if url := _URL.match(address):
        if url[1].lower() not in ("postgresql", "postgres"):
            fix = "Use PostgreSQL, SQLite or DuckDB, or pass the rows as a data frame."
            raise location.build_error(f"priorly does not read {quote_text(url[1])} databases", fix)
        address = f"postgresql://{address[url.end() :]}"
    try:
        from priorly.data.sources.postgresql import PostgresSource
    except ImportError:
        fix = "In your clone of priorly, run `pip install '.[postgres]'`."
        raise location.build_error("the PostgreSQL driver is not installed", fix) from None
    return PostgresSource(address, options)
