"""Polling file watcher for `priorly run --watch`."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path

from priorly.cli.console import print_error

_POLL_SECONDS = 0.1

type FileSignatures = dict[Path, tuple[int, ...] | None]


def watch_files(
    get_paths: Callable[[], Iterable[Path]], on_change: Callable[[set[Path]], object]
) -> None:
    """Call `on_change` with all paths, then with each set of changed paths, until Ctrl-C.

    `get_paths` is called again after each `on_change`, which may alter its result.
    """
    baseline = _read_signatures(get_paths())
    changed = set(baseline)
    try:
        while True:
            on_change(changed)
            # Signatures from before the run are kept, so that a save during the run is detected.
            baseline = {
                path: baseline.get(path, signature)
                for path, signature in _read_signatures(get_paths()).items()
            }
            print_error("Watching for changes. Press Ctrl-C to stop.")
            current = _wait_for_change(baseline)
            changed, baseline = (
                {path for path in current if current[path] != baseline[path]},
                current,
            )
            print_error(f"\n{', '.join(sorted(path.name for path in changed))} changed.")
    except KeyboardInterrupt:
        print_error("")


def _wait_for_change(baseline: FileSignatures) -> FileSignatures:
    """Poll until the signatures differ from `baseline` and are stable for one interval."""
    previous = baseline
    while True:
        time.sleep(_POLL_SECONDS)
        current = _read_signatures(baseline)
        if current == previous != baseline:
            return current
        previous = current


def _read_signatures(paths: Iterable[Path]) -> FileSignatures:
    """Return (mtime, size, inode) for each path; None if it cannot be read."""
    signatures: FileSignatures = {}
    for path in paths:
        try:
            status = path.stat()
            signatures[path] = (status.st_mtime_ns, status.st_size, status.st_ino)
        except OSError:
            signatures[path] = None
    return signatures
