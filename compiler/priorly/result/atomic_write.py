"""Atomic file output: a failure or a kill never leaves a partly written file.

Every file is first written to a temporary file next to its target; then all are renamed.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from priorly.errors import (
    DiagnosticCollector,
    build_file_error,
    suggest_choices,
)

OUTPUT_SUFFIXES = (".html", ".md", ".json", ".csv", ".parquet")

type Content = Iterable[bytes]


def check_targets(paths: Iterable[Path], inputs: Sequence[Path]) -> None:
    """Raise `SpecError` for `paths` that are unwritable or among `inputs`, before any work."""
    diagnostics = DiagnosticCollector()
    for path in paths:
        with diagnostics.catch_errors():
            if path.suffix.lower() not in OUTPUT_SUFFIXES:
                cause = "the ending of an output's name picks its format, and this one picks none"
                raise build_file_error(path, cause, suggest_choices(path.suffix, OUTPUT_SUFFIXES))
            _check_target(path, inputs)
    diagnostics.raise_if_any()


def write_atomically(files: Iterable[tuple[Path, Content]], inputs: Sequence[Path]) -> list[Path]:
    """Write every file or none. They are renamed into position in the order given."""
    temp_paths: dict[Path, tuple[Path, Path]] = {}
    new_directories: list[Path] = []
    try:
        for path, content in files:
            _check_target(path, inputs)
            with _convert_os_errors(path):
                target = Path(os.path.realpath(path))
                if target not in temp_paths:
                    new_directories += reversed([f for f in target.parents if not f.exists()])
                    target.parent.mkdir(parents=True, exist_ok=True)
                    temp_path = target.with_name(f".priorly-{os.urandom(6).hex()}.part")
                    temp_paths[target] = path, temp_path
                    _write_temp_file(temp_path, content, target=target)
        for target, (path, temp_path) in temp_paths.items():
            with _convert_os_errors(path):
                temp_path.replace(target)
    except BaseException:
        for _, temp_path in temp_paths.values():
            with suppress(OSError):
                temp_path.unlink()
        for directory in reversed(new_directories):
            with suppress(OSError):
                directory.rmdir()
        raise
    return [path for path, _ in temp_paths.values()]


def _write_temp_file(temp_path: Path, content: Content, target: Path) -> None:
    with temp_path.open("xb") as file:
        if target.exists():
            shutil.copymode(target, temp_path)
        file.writelines(content)
        file.flush()
        os.fsync(file.fileno())


def _check_target(path: Path, inputs: Sequence[Path]) -> None:
    rename_fix = "Choose another name for the output."
    with _convert_os_errors(path):
        real_path = Path(os.path.realpath(path))
        directory = next(parent for parent in real_path.parents if parent.exists())
        if not real_path.exists():
            if not directory.is_dir():
                cause = f"`{directory.name}` is a file, so it cannot hold this"
                raise build_file_error(path, cause, rename_fix)
        elif any(source.exists() and real_path.samefile(source) for source in inputs):
            cause = "this output would overwrite the spec or its data"
            raise build_file_error(path, cause, rename_fix)
        elif not real_path.is_file():
            raise build_file_error(path, "this is a folder or a device, not a file", rename_fix)
        elif not os.access(real_path, os.W_OK):
            fix = "Make it writable, or save elsewhere."
            raise build_file_error(path, "this file is read-only", fix)
        if not os.access(directory, os.W_OK):
            fix = "Save to another folder."
            raise build_file_error(path, "its folder cannot be written to", fix)


@contextmanager
def _convert_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"this could not be written: {error.strerror or error}"
        fix = "Any earlier file of this name is as it was."
        raise build_file_error(path, cause, fix) from None
