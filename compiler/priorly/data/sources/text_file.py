"""A text file, decompressed and decoded."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from priorly.data.sources.base import SourceOptions
from priorly.data.sources.compression import detect_compression, open_decompressed
from priorly.errors import Diagnostic, SpecError, quote_text
from priorly.spec.encoding import detect_encoding, locate_undecodable

MAX_SMALL_FILE_BYTES = 2_000_000
"""Up to this size, parsing in Python is faster than starting an engine."""
MAX_CHUNK_BYTES = 14_000_000
LINE_END = "\r\r\n|\r\n?|\n"
"""The first is what a CSV writer leaves in a file opened in text mode on Windows."""
_TAIL_BYTES = 20_000


class TextFile:
    content_name: str
    """The file's name, or for a zip archive that of its member."""

    def __init__(self, path: Path, options: SourceOptions):
        self.path = path
        self.options = options
        self.name = options.data.file or path.name
        self.compression = detect_compression(path)
        with self._open_bytes() as (stream, _):
            head = stream.read(MAX_SMALL_FILE_BYTES + 1)
        self.is_small = len(head) <= MAX_SMALL_FILE_BYTES
        sample = head if self.is_small else _truncate_at_line_end(head)
        self.encoding = self._get_specified_encoding() or detect_encoding(sample)
        if "\0" in head[:1000].decode(self.encoding, "replace"):
            raise options.get_location("file").build_error(
                f"{quote_text(self.name)} is not a kind of file that priorly reads",
                "Save it as CSV, JSON Lines, Parquet or a workbook; only text may be compressed. "
                "If it is text, give its `encoding`, such as `utf-16-le`.",
            )
        with self.translate_decode_errors():
            text = codecs.getincrementaldecoder(self.encoding)().decode(head, self.is_small)
        self.head = text.removeprefix("\ufeff")
        """The text, or for a large file its beginning."""

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    @property
    def line_length(self) -> float:
        """The mean line length in the first 100,000 characters."""
        sample = self.head[:100_000]
        return len(sample) / max(sample.count("\n"), sample.count("\r"), 1)

    @contextmanager
    def open_text(self) -> Iterator[IO[str]]:
        """Yield the decoded text stream, with universal newlines."""
        if self.is_small:
            yield io.StringIO(self.head, newline=None)
            return
        with self.translate_decode_errors(), self._open_bytes() as (stream, _):
            yield io.TextIOWrapper(stream, "utf-8-sig" if self.is_utf8 else self.encoding)

    def iter_chunks(self, skip_count: int, line_count: int) -> Iterator[bytes]:
        """Yield UTF-8 chunks of about `line_count` complete lines, after the first `skip_count`."""
        file_size, progress = self.path.stat().st_size, self.options.progress or (lambda *_: None)
        chunk_size = min(MAX_CHUNK_BYTES, int(line_count * self.line_length))
        with self.translate_decode_errors(), self._open_bytes() as (stream, file):
            for index, chunk in enumerate(self._iter_utf8(stream, chunk_size)):
                chunk = chunk if index else chunk.removeprefix(codecs.BOM_UTF8)
                chunk += b"" if chunk.endswith(b"\n") else b"\n"
                if skip_count:
                    *skipped, chunk = re.split(LINE_END.encode(), chunk, maxsplit=skip_count)
                    skip_count -= len(skipped)
                progress(self.name, min(file.tell() / file_size, 0.99))
                yield chunk
        progress(self.name, 1.0)

    def _iter_utf8(self, stream: IO[bytes], size: int) -> Iterator[bytes]:
        """Yield whole lines, about `size` bytes at a time. The parser validates UTF-8 input."""
        if self.is_utf8 and "\n" in self.head:
            yield from iter(lambda: self._read_lines(stream, size), b"")
            return
        newline = "\n" if "\n" in self.head else None
        with io.TextIOWrapper(stream, self.encoding, newline=newline) as text:
            while chunk := text.read(size) + text.readline():
                yield chunk.encode()

    def _read_lines(self, stream: IO[bytes], size: int) -> bytes:
        if self.compression:
            return stream.read(size) + stream.readline()
        start = stream.tell()  # Finding the end first saves a copy.
        end = stream.seek(size, os.SEEK_CUR) + len(stream.readline())
        stream.seek(start)
        return stream.read(end - start)

    def read_last_lines(self, line_count: int) -> list[str]:
        """Return the last non-empty lines; none for a compressed file, which cannot seek."""
        if self.compression:
            return []
        with self.path.open("rb") as file:
            file.seek(max(self.path.stat().st_size - _TAIL_BYTES, 0))
            text = file.read().decode(self.encoding, "replace")
        return [line for line in text.splitlines() if line.strip(" ,;\t")][-line_count:]

    @contextmanager
    def _open_bytes(self) -> Iterator[tuple[Any, IO[bytes]]]:
        """Yield the decompressed stream, and the file under it."""
        location = self.options.get_location("file")
        with (
            self.path.open("rb") as file,
            open_decompressed(file, self.compression, self.name, location) as (
                stream,
                content_name,
            ),
        ):
            self.content_name = content_name
            yield stream, file

    def _get_specified_encoding(self) -> str | None:
        encoding = self.options.data.encoding
        if encoding is None:
            return None
        try:
            b" ".decode(encoding, "replace")
        except LookupError, ValueError:
            fix = "Usual ones are `utf-8`, `utf-16`, `cp1252` and `cp1251`."
            raise self.options.get_location("encoding").build_error(
                f"there is no encoding {quote_text(encoding)}", fix
            ) from None
        return encoding

    @contextmanager
    def translate_decode_errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            cause = f"this is not {self.encoding.replace('_', '-')} text"
            fix = (
                "Save the file as UTF-8, or give the `encoding` that it was saved in, such as "
                "`cp1252` (Western European), `cp1250` (Central European) or `cp1251` (Cyrillic)."
            )
            with self._open_bytes() as (stream, _):
                position = locate_undecodable(stream, self.encoding, self.name)
            raise SpecError(Diagnostic(cause, fix, position)) from None


def _truncate_at_line_end(head: bytes) -> bytes:
    """Cut at a line end, and to an even length, so as to split no character."""
    end = max(head.rfind(b"\n"), head.rfind(b"\r"), 0)
    return head[: end + end % 2]
