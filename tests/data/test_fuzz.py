"""Seeded corruption of files and cells: the engines agree, and raise only `SpecError`."""

import os
import random

import pytest

from priorly.errors import SpecError

ROUNDS = int(os.environ.get("PRIORLY_FUZZ_ROUNDS", "40"))
FILE = b'Title\n\ng,x,note\na,1,u\nb,2,"v,w"\na,4,\nb,8,z\n'
FILE_FRAGMENTS = [
    *(b",", b";", b"\t", b'"', b'""', b"\n", b"\r", b"\r\n", b" ", b"#", b"\\", b"'", b"."),
    *(b"\0", b"\xef\xbb\xbf", b"\xff\xfe", b"\xe9", b"\xc2\xa0", b"g", b"x", b"g,x\n", b",,\n"),
]
CELL_FRAGMENTS = [*"0012359..,,-+eE  ", "000", "\u00a0", "\t", "−", "€", "%", "_", "NA", "inf", "x"]


def get_outcome(reduce, *args, **settings):
    try:
        overall = reduce(*args, **settings).overall
    except SpecError as error:
        assert error.problems[0].place is not None
        return "refused"
    return list(overall.groups), {k: v.tolist() for k, v in overall.statistics.columns.items()}


def test_text_engines_agree_on_corrupt_file(tmp_path, reduce_data, force_chunked, monkeypatch):
    rng, success_count = random.Random(3), 0
    for _ in range(ROUNDS):
        content = bytearray(FILE)
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(content))
            content[start : start + rng.choice([0, 0, 1, 3])] = rng.choice(FILE_FRAGMENTS)
        (tmp_path / "d.csv").write_bytes(content)
        expected = get_outcome(reduce_data, "geometric", file="d.csv", values="x", by="g")
        force_chunked(rng.choice([None, 1, 8]))
        assert (
            get_outcome(reduce_data, "geometric", file="d.csv", values="x", by="g") == expected
        ), content
        monkeypatch.undo()
        success_count += expected != "refused"
    assert 0 < success_count < ROUNDS


@pytest.mark.parametrize("kind", ["long csv", "sqlite", "postgresql"])
def test_engine_number_parsing_matches_python(store_table, reduce_data, kind):
    rng = random.Random(5)
    for _ in range(ROUNDS // 2):
        cell = "".join(rng.choices(CELL_FRAGMENTS, k=rng.randint(1, 5)))
        table = {"g": ["a", "b"], "x": ["1", cell]}
        settings = {"values": "x", "by": "g", "missing": "skip", "decimal": rng.choice(".,")}
        expected = get_outcome(reduce_data, "normal", table, **settings)
        assert get_outcome(reduce_data, "normal", **store_table(table), **settings) == expected, (
            cell,
            settings,
        )
