"""Streaming decompression of gzip, bzip2, xz, Zstandard and zip files."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any
lazy import bz2
lazy import gzip
lazy import lzma
lazy import zipfile
lazy import zlib
lazy from compression import zstd

from priorly.errors import SourceLocation, quote_text

_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # The second is a skippable frame.
    "zip": rb"PK(\x03\x04|\x05\x06)",
}
_WORKBOOK_MEMBERS = {"[content_types].xml", "xl/workbook.xml", "xl/workbook.bin", "mimetype"}
_NON_DATA_MEMBER = re.compile(
    r"(^|/)(__MACOSX/|\.[^./]|(thumbs\.db|desktop\.ini|(readme|licen[cs]e)(\.(txt|md|pdf))?)?$)",
    re.IGNORECASE,
)
_MAX_REPORTED_MEMBERS = 5


def detect_compression(path: Path) -> str | None:
    """Return the key of `_SIGNATURES` that the file begins with, or None."""
    with path.open("rb") as file:
        magic_bytes = file.read(10)
    return next(
        (name for name, pattern in _SIGNATURES.items() if re.match(pattern, magic_bytes)), None
    )


def is_zipped_text(path: Path) -> bool:
    """Return whether `path` is a zip archive other than a workbook; by suffix if it is damaged."""
    if detect_compression(path) != "zip":
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return _WORKBOOK_MEMBERS.isdisjoint(map(str.lower, archive.namelist()))
    except zipfile.BadZipFile, NotImplementedError, ValueError:
        return path.suffix.lower() == ".zip"


@contextmanager
def open_decompressed(
    file: IO[bytes], compression: str | None, name: str, location: SourceLocation
) -> Iterator[tuple[Any, str]]:
    """Yield the decompressed stream of `file`, and the file name of its content.

    Corruption that is found while the stream is read raises an error at `location`.
    """
    if compression is None:
        yield file, name
        return
    try:
        if compression == "zip":
            with zipfile.ZipFile(file) as archive, _open_member(archive, name, location) as stream:
                yield stream, PurePosixPath(stream.name).name
        else:
            module: Any = {"gzip": gzip, "bzip2": bz2, "xz": lzma, "zstd": zstd}[compression]
            with module.open(file) as stream:
                yield stream, name
    except EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile:
        cause = f"{quote_text(name)} is damaged or cut short: it is not valid {compression} data"
        raise location.build_error(cause, "Fetch or compress it again.") from None


def _open_member(archive: zipfile.ZipFile, name: str, location: SourceLocation) -> IO[bytes]:
    members = [info for info in archive.infolist() if not _NON_DATA_MEMBER.search(info.filename)]
    if len(members) != 1:
        names_text = ", ".join(
            quote_text(info.filename) for info in members[:_MAX_REPORTED_MEMBERS]
        )
        names_text += ", …" * (len(members) > _MAX_REPORTED_MEMBERS)
        content = f"{len(members):,} files: {names_text}" if members else "no data file"
        fix = "An archive must hold one data file. Extract it, and name that file in `file`."
        raise location.build_error(f"the zip archive {quote_text(name)} holds {content}", fix)
    try:
        return archive.open(members[0])
    except RuntimeError:  # Includes NotImplementedError.
        cause = f"{quote_text(name)} is encrypted, or uses an unsupported compression method"
        raise location.build_error(cause, "Extract it, and name the data file in `file`.") from None
