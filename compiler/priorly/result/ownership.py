"""Recognize priorly's own files, so that an implicitly named output replaces no other file."""

import io
from collections.abc import Callable
from pathlib import Path

lazy import polars as pl

from priorly.errors import build_file_error
from priorly.result.manifest import extract_manifest
from priorly.result.table import SUBANALYSIS_COLUMNS


def check_replaceable(path: Path, is_own_format: Callable[[bytes], bool]) -> None:
    """Raise SpecError if `path` is a non-empty file whose content `is_own_format` rejects."""
    try:
        if not path.is_file() or not path.stat().st_size or is_own_format(path.read_bytes()):
            return
    except OSError, ValueError:
        pass  # An unreadable or damaged file is not known to be priorly's.
    cause = "an output would replace this file, which priorly did not write"
    fix = "Move or delete the file, or give the output another name."
    raise build_file_error(path, cause, fix)


def is_report(content: bytes) -> bool:
    return extract_manifest(content)[1] is not None


def is_chart(content: bytes) -> bool:
    """Match the background rectangle of `chart.svg.jinja`."""
    return b'rx="6" fill="#fff" style="fill: var(--paper)"/>' in content


def is_stacked_table(content: bytes) -> bool:
    """Match the column names of a CSV or Parquet table of segments or history steps."""
    if content.startswith(b"PAR1"):
        try:
            names = list(pl.read_parquet_schema(io.BytesIO(content)))
        except pl.exceptions.PolarsError:
            return False
    else:
        names = io.BytesIO(content).readline().decode().rstrip().split(",")
    has_labels = any(names[:2] == [first, "group"] for first in SUBANALYSIS_COLUMNS.values())
    has_results = "error" in names or any(n.startswith(("parameters.", "analyses.")) for n in names)
    return has_labels and has_results
