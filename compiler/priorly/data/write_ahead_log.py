"""The committed content of a data file, which for a database includes its write-ahead log."""

import struct
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path

_LOG_HEADER = struct.Struct(">8xI4x8s8x")
"""SQLite's page size and salt."""
_FRAME_HEADER = struct.Struct(">II8s8x")
"""SQLite's page number, page count of the database (0 unless the frame commits), and salt."""
_MIN_PAGE_SIZE, _MAX_PAGE_SIZE = 512, 65_536


def read_committed_blocks(path: Path, block_size: int) -> Iterator[bytes | memoryview]:
    """Yield the content of `path`. Each block is valid only until the next is requested.

    SQLite's is the file as a checkpoint would leave it. DuckDB's is the file followed by its log.
    """
    path = path.resolve()
    sqlite_log, duckdb_log = Path(f"{path}-wal"), Path(f"{path}.wal")
    with path.open("rb") as file:
        header = file.peek(16)
        if header.startswith(b"SQLite format 3") and sqlite_log.is_file():
            with sqlite_log.open("rb") as log:
                page_size, page_count, offsets = _index_sqlite_log(log)
                for page_number in range(1, page_count + 1):
                    page = file.read(page_size)
                    if page_number in offsets:
                        log.seek(offsets[page_number])
                        page = log.read(page_size)
                    yield page
                if page_count:
                    return
        yield from _read_blocks(file, block_size)
    if header[8:12] == b"DUCK" and duckdb_log.is_file():
        with duckdb_log.open("rb") as log:
            yield from _read_blocks(log, block_size)


def _read_blocks(file: BufferedReader, block_size: int) -> Iterator[memoryview]:
    block = memoryview(bytearray(block_size))
    while size := file.readinto(block):
        yield block[:size]


def _index_sqlite_log(log: BufferedReader) -> tuple[int, int, dict[int, int]]:
    """The page size, and as of the last commit the page count and each logged page's offset."""
    page_size, log_salt = _LOG_HEADER.unpack(log.read(_LOG_HEADER.size).ljust(_LOG_HEADER.size))
    page_count = 0
    committed: dict[int, int] = {}
    pending: dict[int, int] = {}
    frame_size = _FRAME_HEADER.size + page_size
    while _MIN_PAGE_SIZE <= page_size <= _MAX_PAGE_SIZE:
        frame = log.read(frame_size)
        if len(frame) < frame_size:
            break
        page_number, commit_page_count, salt = _FRAME_HEADER.unpack_from(frame)
        if salt != log_salt:  # The remaining frames date from before the log was restarted.
            break
        pending[page_number] = log.tell() - page_size
        if commit_page_count:
            committed |= pending
            page_count, pending = commit_page_count, {}
    return page_size, page_count, committed
