"""An Arrow IPC file (Feather) or stream, converted to a temporary Parquet file for the scan."""

import tempfile
from pathlib import Path

import polars as pl

from priorly.data.columns import widen_floats
from priorly.data.sources.base import SourceOptions
from priorly.data.sources.parquet import ParquetSource
from priorly.data.sources.sql_source import get_first_line
from priorly.errors import quote_text

_ROW_GROUP_SIZE = 100_000


def open_arrow_ipc(path: Path, options: SourceOptions, is_stream: bool) -> ParquetSource:
    """Polars converts a file batch by batch, but can read a stream only as a whole."""
    name = options.data.file or path.name
    copy = Path(options.cleanup.enter_context(tempfile.TemporaryDirectory())) / "copy.parquet"
    try:
        with options.report_activity(f"Reading {name}"), path.open("rb") as file:
            frame = pl.read_ipc_stream(file).lazy() if is_stream else pl.scan_ipc(file)
            # DuckDB would read float16 as float32, and so 0.1 as 0.099975586.
            widened = pl.col(pl.Float16).map_batches(
                lambda series: pl.Series(widen_floats(series.to_numpy())),
                pl.Float64,
                is_elementwise=True,
            )
            frame.with_columns(widened).sink_parquet(
                copy, compression="lz4", statistics=False, row_group_size=_ROW_GROUP_SIZE
            )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise options.get_location("file").build_error(
            f"{quote_text(name)} cannot be read as Arrow IPC: {get_first_line(error)}",
            "Export it again, as Feather version 2 or as Parquet.",
        ) from None
    return ParquetSource(copy, options)
