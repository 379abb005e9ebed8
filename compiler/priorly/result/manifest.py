"""The manifest at the end of an HTML or Markdown report, which `priorly verify` checks.

It is one comment of compressed JSON, independent of the document's wording and layout:

    format     2; in format 1, `result` always had the spec
    markup     `html` or `md`
    result     the part of the result's JSON that `report/embedding.py` selects
    lines      the document itself, so that an edit can be shown; null if it is too long
    sha256     of the document's lines
    files      name: hash, for the charts beside a Markdown report

Reports are kept for years: a later format may add keys, but these keep their meaning.
"""

import base64
import hashlib
import json
import re
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from priorly.result.json_writer import encode_json_chunks
from priorly.result.subset import prune_statistics
from priorly.result.table import SUBANALYSIS_COLUMNS

FORMAT = 2
_PREFIX, _SUFFIX = b"<!-- priorly-record ", b" -->"
_MANIFEST_PATTERN = re.compile(re.escape(_PREFIX) + rb"([A-Za-z0-9+/=\s]*)-->")
_MAX_COMPRESSED_BYTES = 1_000_000
"""Above it the statistics are pruned, and then omitted, so that verifying needs the data."""
_MAX_DOCUMENT_BYTES = 4_000_000
_MAX_DECOMPRESSED_BYTES = 2**27


def embed_manifest(
    document: bytes, markup: str, files: Mapping[str, bytes], embedded: Mapping[str, Any]
) -> bytes:
    """Append to `document` a manifest whose `result` is `embedded`."""
    provenance = dict(embedded["provenance"])
    is_short = len(document) < _MAX_DOCUMENT_BYTES
    manifest = {
        "format": FORMAT,
        "markup": markup,
        "result": {**embedded, "provenance": provenance},
        "lines": np.array(normalize_lines(document), object) if is_short else None,
        "sha256": hash_document(document),
        "files": {name: hash_document(content) for name, content in files.items()},
    }
    data, omitted = provenance["data"] or [], dict.fromkeys(("statistics", *SUBANALYSIS_COLUMNS))
    compressed = _compress_manifest(manifest, _MAX_COMPRESSED_BYTES)
    if compressed is None:
        provenance["data"] = list(map(prune_statistics, data))
        compressed = _compress_manifest(manifest, _MAX_COMPRESSED_BYTES)
    if compressed is None:
        provenance["data"] = [part | omitted for part in data]
        compressed = _compress_manifest(manifest, np.inf)
    assert compressed is not None
    return b"".join((document, b"\n", _PREFIX, base64.b64encode(compressed), _SUFFIX, b"\n"))


def extract_manifest(content: bytes) -> tuple[bytes, Any]:
    """Return the document and its manifest or None. Raise ValueError if that is corrupt."""
    start = content.rfind(_PREFIX)
    if start < 0:
        return content, None
    if not (match := _MANIFEST_PATTERN.match(content, start)):
        raise ValueError("it is cut short")
    decompressor = zlib.decompressobj()
    try:
        text = decompressor.decompress(base64.b64decode(match[1]), _MAX_DECOMPRESSED_BYTES)
    except zlib.error as error:
        raise ValueError("it does not unpack") from error
    if not decompressor.eof:
        raise ValueError("it is cut short, or larger than any that priorly writes")
    return content[:start] + content[match.end() :], json.loads(text)


def normalize_lines(document: bytes) -> list[str]:
    """Split into lines, dropping what an editor or git may change: BOM and trailing whitespace."""
    text = document.decode("utf-8-sig", errors="replace")
    return [line.rstrip() for line in text.rstrip().split("\n")]


def hash_document(document: bytes) -> str:
    return hashlib.sha256("\n".join(normalize_lines(document)).encode()).hexdigest()


def _compress_manifest(manifest: Mapping[str, Any], max_bytes: float) -> bytes | None:
    compressor = zlib.compressobj(4)
    compressed = bytearray()
    raw_size = 0
    for chunk in encode_json_chunks(manifest, indented=False):
        compressed += compressor.compress(chunk)
        raw_size += len(chunk)
        if len(compressed) > max_bytes or raw_size > max_bytes * 100:
            return None
    return bytes(compressed + compressor.flush())
