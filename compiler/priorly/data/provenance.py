"""A report's metadata about its source. File hashes are computed in the background."""

import hashlib
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from priorly.data.write_ahead_log import read_committed_blocks

_HASH_CHUNK_SIZE = 12_000_000
"""Large, because the thread must reacquire the GIL after each chunk, unless a scan frees it."""
_CONCURRENT_HASH_CHUNK_SIZE = 1_000_000
_LARGE_FILE_BYTES = 1_000_000_000
"""A larger file is hashed during its scan, while it is still in the page cache."""


def hash_file(path: Path, block_size: int = _HASH_CHUNK_SIZE) -> str | None:
    """The SHA-256 of a file with the commits in its write-ahead log, or None if unreadable."""
    digest = hashlib.sha256()
    try:
        for block in read_committed_blocks(path, block_size):
            digest.update(block)
    except OSError:
        return None
    return digest.hexdigest()


class BackgroundDigest:
    """Runs `hash_file` in a thread, normally after the scan, which uses every core."""

    def __init__(self, path: Path):
        self._path = path
        self._digest: str | None = None
        self._thread = threading.Thread(target=self._compute_digest, daemon=True)
        self._chunk_size = _HASH_CHUNK_SIZE
        if path.stat().st_size > _LARGE_FILE_BYTES:
            self._chunk_size = _CONCURRENT_HASH_CHUNK_SIZE
            self.ensure_started()

    def ensure_started(self) -> None:
        if self._thread.ident is None:
            self._thread.start()

    def _compute_digest(self) -> None:
        self._digest = hash_file(self._path, self._chunk_size)

    def wait_for_digest(self) -> str | None:
        self._thread.join()
        return self._digest


class Provenance(Mapping[str, Any]):
    """Metadata about a source. Reading a `BackgroundDigest` value blocks until it is ready."""

    def __init__(self, **metadata: Any):
        self._metadata = metadata

    def __getitem__(self, key: str) -> Any:
        value = self._metadata[key]
        return value.wait_for_digest() if isinstance(value, BackgroundDigest) else value

    def __iter__(self) -> Iterator[str]:
        return iter(self._metadata)

    def __len__(self) -> int:
        return len(self._metadata)
