"""The encoding of a spec or a data file that does not state one."""

import io
import re
from contextlib import suppress
from itertools import filterfalse, islice
from typing import IO

import charset_normalizer

from priorly.errors import SourcePosition

_MAX_CHAOS = 0.2
"""charset-normalizer's default threshold."""
_WORD = re.compile(rb"[A-Za-z\x80-\xff]+")
_MAX_SAMPLE_LINES = 2000


def detect_encoding(content: bytes) -> str:
    """Return charset-normalizer's verdict on `content`: `utf_16`, `cp1252`, or else `utf_8`.

    Text in any other encoding gets `utf_8`, so decoding it fails at a byte that can be located.
    """
    if b"\0" not in content:
        # The library scores five short chunks, and none under 16 letters. Give it the words that
        # depend on the encoding, with neutral context, or a Cyrillic label among numbers passes.
        lines = filterfalse(bytes.isascii, () if content.isascii() else content.splitlines())
        words = dict.fromkeys(_WORD.findall(b" ".join(islice(lines, _MAX_SAMPLE_LINES))))
        content = b"".join(word + b" text " for word in words if not word.isascii()) * 8
    # The threshold is applied below, as it would reject valid UTF-8 with many symbols.
    matches = charset_normalizer.from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        preemptive_behaviour=False,
        threshold=100,
    )
    chaos = {match.encoding: match.chaos for match in matches}
    if "utf_16" in chaos:
        return "utf_16"
    return "cp1252" if "utf_8" not in chaos and chaos.get("cp1252", 1) < _MAX_CHAOS else "utf_8"


def locate_undecodable(stream: IO[bytes], encoding: str, file_name: str) -> SourcePosition:
    """Return the position of the first byte of `stream` that is invalid in `encoding`."""
    with suppress(UnicodeError):  # UTF-16 without a byte-order mark.
        for number, line in enumerate(io.TextIOWrapper(stream, encoding, "replace"), 1):
            if "\ufffd" in line:
                return SourcePosition(
                    file_name, number, line.index("\ufffd") + 1, line.rstrip("\n")
                )
    return SourcePosition(file_name)
