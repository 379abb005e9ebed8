"""Compressed text gives the result of the plain file."""

import bz2
import gzip
import io
import lzma
import tracemalloc
import zipfile
from compression import zstd

import pytest

CSV = "g,x\nZürich,1\nb,2\nZürich,4\n"
JSON_LINES = '{"g": "Zürich", "x": 1}\n{"g": "b", "x": 2}\n{"g": "Zürich", "x": 4}\n'
JSON_ARRAY = "[" + JSON_LINES.replace("}\n{", "},\n{") + "]"
EXPECTED = {"Zürich": 5, "b": 2}


def build_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda content: zstd.compress(
        content, options={zstd.CompressionParameter.checksum_flag: 1}
    ),
    "zip": lambda content: build_zip({"export/data": content}),
}


@pytest.mark.parametrize("suffix", COMPRESSORS)
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.csv", CSV.encode()),
        ("d.csv", CSV.encode("utf-16")),
        ("d.jsonl", JSON_LINES.encode()),
        ("d.json", JSON_ARRAY.encode()),
    ],
)
def test_compression_does_not_change_the_result(reduce_text, suffix, name, content, get_totals):
    actual = reduce_text(
        COMPRESSORS[suffix](content), "poisson", f"{name}.{suffix}", values="x", by="g"
    )
    assert get_totals(actual) == EXPECTED


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_compression_reads_concatenated_streams(reduce_text, suffix, get_totals):
    content = b"".join(map(COMPRESSORS[suffix], CSV.encode().splitlines(keepends=True)))
    assert get_totals(reduce_text(content, "poisson", values="x", by="g")) == EXPECTED


@pytest.mark.parametrize("suffix", COMPRESSORS)
@pytest.mark.parametrize("is_truncated", [True, False])
def test_compression_rejects_corrupt_data(reduce_text, get_error_message, suffix, is_truncated):
    content = COMPRESSORS[suffix](("x\n" + "".join(f"{i}\n" for i in range(999))).encode())
    midpoint = len(content) // 2
    damaged = content[:midpoint] + (b"" if is_truncated else b"\xff" * 8 + content[midpoint + 8 :])
    assert "damaged or cut short" in get_error_message(
        reduce_text, damaged, "poisson", f"d.{suffix}", values="x"
    )


def test_zip_ignores_metadata_and_takes_the_format_from_its_member(reduce_text, get_totals):
    clutter = ["__MACOSX/a/._d.jsonl", "a/", "a/.DS_Store", "Thumbs.db", "README.txt"]
    content = build_zip(dict.fromkeys(clutter, "") | {"a/d.jsonl": "\n " + JSON_LINES})
    assert get_totals(reduce_text(content, "poisson", "d.zip", values="x", by="g")) == EXPECTED


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ({"a.csv": CSV, "b.csv": CSV}, "2 files: `a.csv`, `b.csv`"),
        ({}, "no data file"),
        ({"a.xlsx": build_zip({"xl/workbook.xml": ""})}, "only text may be compressed"),
    ],
)
def test_zip_needs_one_text_file(reduce_text, get_error_message, members, expected):
    assert expected in get_error_message(
        reduce_text, build_zip(members), "poisson", "d.zip", values="x"
    )


@pytest.mark.parametrize("suffix", ["zst", "zip"])
def test_compression_streams_a_long_file(tmp_path, reduce_data, force_chunked, suffix, get_totals):
    content = b"x,padding\n" + (b"1," + b"a" * 997 + b"\n") * 60_000
    (tmp_path / "d").write_bytes(COMPRESSORS[suffix](content))
    force_chunked(500_000)
    reduce_data("poisson", file="d", values="x")  # Imports allocate too.
    tracemalloc.start()
    actual = reduce_data("poisson", file="d", values="x")
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert get_totals(actual) == {"all": 60_000}
    assert peak_bytes < len(content) / 2
