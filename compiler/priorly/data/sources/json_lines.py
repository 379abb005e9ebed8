"""JSON Lines or a JSON array. DuckDB scans the file if it can, or else a normalised copy."""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb

from priorly.data.diagnostics import Locator
from priorly.data.engines.sql.dialects import DUCKDB
from priorly.data.engines.sql.relation import SqlColumn
from priorly.data.plan import ScanPlan
from priorly.data.scan_result import ScanResult
from priorly.data.sources.duckdb import DuckDbSource, format_path_literal
from priorly.data.sources.header import normalize_name
from priorly.data.sources.json_records import JsonRecord, iterate_array, iterate_lines
from priorly.data.sources.text_file import TextFile
from priorly.errors import SourcePosition, quote_text

_SCHEMA_SAMPLE_SIZE = 20_000
_MAX_DEPTH = 8


class _NeedsNormalizationError(Exception):
    """DuckDB cannot read the original file."""


class JsonSource(DuckDbSource):
    kind = "file"
    ordered = True
    _is_copied = False

    def __init__(self, file: TextFile):
        self.file = file
        self.name = file.name
        self._is_array = file.head.lstrip().startswith("[")
        records = islice(self._iterate_records(), _SCHEMA_SAMPLE_SIZE)
        paths = dict.fromkeys(path for record in records for path in _iter_key_paths(record.row))
        # Object keys may be ids, so only objects that the spec refers to are flattened.
        self._paths: dict[str, tuple[str, ...]] = {p[0]: p for p in paths if len(p) == 1}
        objects = tuple(
            normalize_name(name).rpartition(".")[0] for name in file.options.required_columns
        )
        for path in paths:
            if len(path) > 1 and normalize_name(".".join(path[:-1])) in objects:
                self._paths.setdefault(".".join(path), path)
        if not self._paths:
            raise file.options.get_location("file").build_error(
                f"{quote_text(file.name)} has no rows"
            )
        self.columns = [_describe_column(key, f"column{i}") for i, key in enumerate(self._paths)]
        self.open_connection(file.options, file.path)
        self.sql = self._build_read_sql(file.path, file.compression == "gzip")

    def scan_plans(self, plans: Sequence[ScanPlan]) -> Sequence[ScanResult]:
        if not self._is_copied:
            # DuckDB accepts an array that is truncated after a comma.
            last_line = "".join(self.file.read_last_lines(1)) if self._is_array else ""
            is_closed = not self._is_array or last_line.rstrip().endswith("]")
            with suppress(_NeedsNormalizationError):
                if is_closed and self.file.is_utf8 and self.file.compression in (None, "gzip"):
                    return super().scan_plans(plans)
            self._is_copied = True
            with self.options.report_activity(f"Tidying {self.name}"):
                self.sql = self._build_read_sql(self._write_normalized_copy(), False)
        return super().scan_plans(plans)

    def translate_error(self, error: duckdb.Error) -> Exception:
        is_out_of_memory = isinstance(error, duckdb.OutOfMemoryException)
        return (
            self.build_read_error(error)
            if self._is_copied or is_out_of_memory
            else _NeedsNormalizationError()
        )

    def _iterate_records(self) -> Iterator[JsonRecord]:
        with self.file.open_text() as lines:
            yield from (iterate_array if self._is_array else iterate_lines)(lines, self.name)

    def _build_read_sql(self, path: Path, is_gzipped: bool) -> str:
        pointers = (
            "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path)
            for path in self._paths.values()
        )
        selected = ", ".join(
            f"CAST(json_extract(json, {DUCKDB.format_text(pointer)}) AS VARCHAR) AS column{i}"
            for i, pointer in enumerate(pointers)
        )
        layout = "array" if self._is_array and not self._is_copied else "newline_delimited"
        return (
            f"(SELECT {selected} FROM read_json_objects({format_path_literal(path)}, format = "
            f"'{layout}', "
            "hive_partitioning = false, compression = "
            f"'{'gzip' if is_gzipped else 'uncompressed'}') "
            "WHERE CASE WHEN starts_with(ltrim(json), '{') THEN true ELSE error('no object') END)"
        )

    def _write_normalized_copy(self) -> Path:
        """Write the records as UTF-8 JSON Lines. Invalid JSON raises an error with its position."""
        path = Path(self.options.cleanup.enter_context(tempfile.TemporaryDirectory())) / "copy"
        with path.open("w", encoding="utf-8") as file:
            for record in self._iterate_records():
                file.write(record.text.lstrip().replace("\n", " ") + "\n")
        return path

    def create_locators(self, rows: Sequence[tuple[int, Mapping[str, Any]]]) -> list[Locator]:
        row_indexes = [index for index, _ in rows]
        records = self._iterate_records()
        return [
            partial(self._locate_key, next(islice(records, index - previous - 1, None)), index)
            for index, previous in zip(row_indexes, [-1, *row_indexes], strict=False)
        ]

    def _locate_key(self, record: JsonRecord, record_index: int, column: str) -> SourcePosition:
        key = json.dumps(self._paths[column][-1], ensure_ascii=False)
        offset = record.text.find(key)
        if not self._is_array:
            return SourcePosition(
                self.name, record.line_number, offset + 1 or None, record.text.rstrip(), len(key)
            )
        line_number = record.line_number + record.text.count("\n", 0, max(offset, 0))
        excerpt = " ".join(record.text.split())
        return SourcePosition(self.name, line_number, text=f"object {record_index + 1}: {excerpt}")


def _describe_column(name: str, raw: str) -> SqlColumn:
    """`raw` is SQL for the value as JSON text, in which only a string has quotes."""
    text = (
        f"""CASE WHEN starts_with({raw}, '"') THEN {raw} ->> '$' ELSE nullif({raw}, 'null') END"""
    )
    return SqlColumn(name, text, "text", typed_number=f"TRY_CAST({raw} AS DOUBLE)")


def _iter_key_paths(
    row: Mapping[str, Any], prefix: tuple[str, ...] = ()
) -> Iterator[tuple[str, ...]]:
    """Yield the key path of each value in `row`, including nested objects."""
    for key, value in row.items():
        if key:
            yield (*prefix, key)
            if isinstance(value, dict) and len(prefix) < _MAX_DEPTH:
                yield from _iter_key_paths(value, (*prefix, key))
