"""The chunked CSV engine gives the same result as the in-memory engine."""

import csv
import io
import os
import random
from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose

from priorly.errors import SpecError

ROUNDS = int(os.environ.get("PRIORLY_FUZZ_ROUNDS", "40"))
NOTES = ["", "plain", "a,b", 'a "b"', "one\ntwo", "\r\n", '"', ",", " ", "x" * 70, "é", "1,2\n3,4"]
CORRUPTIONS = ['"', ",", "\n", "\r", " ", ' "', '""', ",,,\n", "\n\n", "\u00a0,,,\n", ""]


def get_outcome(reduce, *args, **settings):
    try:
        overall = reduce(*args, **settings).overall
    except SpecError:
        return "refused"
    columns = {name: c.tolist() for name, c in overall.statistics.columns.items()}
    return list(overall.groups), columns, overall.rows_skipped.tolist()


def test_chunked_scan_matches_csv_module_on_corrupt_input(
    tmp_path, reduce_data, force_chunked, monkeypatch
):
    rng, success_count = random.Random(8), 0
    settings = {"file": "d.csv", "values": "x", "by": "g", "missing": "skip"}
    for _ in range(ROUNDS):
        notes = rng.sample(NOTES, rng.randint(1, 3))
        cells = {"n": notes, "m": notes, "g": ["a", "b", *notes[1:]], "x": [0, 1, 5, 7, ""]}
        header, text = rng.sample(list(cells), 4), io.StringIO()
        quoting, end = rng.choice([0, 1, 2]), rng.choice(["\n", "\r\n"])
        writer = csv.writer(text, quoting=quoting, lineterminator=end)
        writer.writerows([header, *([rng.choice(cells[n]) for n in header] for _ in range(12))])
        content = text.getvalue()
        for _ in range(rng.randint(0, 2)):
            offset = rng.randrange(18, len(content))
            content = (
                content[:offset] + rng.choice(CORRUPTIONS) + content[offset + rng.randint(0, 1) :]
            )
        (tmp_path / "d.csv").write_bytes(content.encode())
        expected = get_outcome(reduce_data, "geometric", **settings)
        force_chunked(rng.choice([None, None, 20, 100]))
        assert get_outcome(reduce_data, "geometric", **settings) == expected, content
        monkeypatch.undo()
        success_count += expected != "refused"
    assert ROUNDS / 4 < success_count < ROUNDS


def test_width_check_rejects_short_and_long_rows_together(reduce_text, get_error_message):
    for rows in ("a,1,u,u\nb,1\n", "b,1\na,1,u,u\n", "b,1,\nb,1\na,1,u,u\n"):
        assert "cells, but the header has 3" in get_error_message(
            reduce_text, "g,x,n\na,0,u\n" + rows, values="x"
        )


@pytest.mark.parametrize("digits", [0, 6])
def test_chunk_merge_gives_statistics_of_all_rows(tmp_path, reduce_data, force_chunked, digits):
    """With 0 `digits`, rows repeat and are deduplicated."""
    rng = np.random.default_rng(digits)
    group, part = rng.integers(0, 7, 3000), rng.integers(0, 3, 3000)
    values = np.round(rng.normal(1e6 * group, 2), digits)
    rows = "".join(f"g{g},{p},{x}\n" for g, p, x in zip(group, part, values, strict=True))
    (tmp_path / "d.csv").write_text("g,p,x\n" + rows)
    force_chunked(5000)
    settings = {"values": "x", "by": "g", "segments": "p", "where": {"p": [0, 2]}}
    actual, repeated = (reduce_data("normal", file="d.csv", **settings) for _ in range(2))
    for table, is_selected in ((actual.overall, part != 1), (actual.segments["2"], part == 2)):
        group_values = [values[is_selected & (group == g)] for g in range(7)]
        assert table.statistics.n.tolist() == list(map(len, group_values))
        assert_allclose(table.statistics.mean, list(map(np.mean, group_values)), 1e-15, 1e-15)
        assert_allclose(
            table.statistics.sum_squares, [len(x) * x.var() for x in group_values], 1e-9
        )
    assert (actual.overall.statistics.sum_squares == repeated.overall.statistics.sum_squares).all()


def test_date_order_is_inferred_from_entire_file(reduce_text, get_error_message):
    where = {"t": {"min": "2024-02-01"}}
    rows = "t,x\n01/02/2024,1\n02/01/2024,10\n"
    assert (
        reduce_text(
            rows + "13/02/2024,100\n", "poisson", values="x", where=where
        ).overall.statistics.total
        == 101
    )
    assert (
        reduce_text(
            rows + "02/13/2024,100\n", "poisson", values="x", where=where
        ).overall.statistics.total
        == 110
    )
    assert "d.csv:2:1" in get_error_message(reduce_text, rows, "poisson", values="x", where=where)


@pytest.mark.parametrize(
    ("form", "hours"),
    [
        ("%Y-%m-%d %H:%M", 0),
        ("%Y-%m-%dT%H:%M:%S.%f", 0),
        ("%Y-%m-%dT%H:%M:%SZ", 0),
        (" %Y-%m-%d %H:%M:%S ", 0),
        ("%Y-%m-%d %H:%M:%S+02", 2),
        ("%Y-%m-%dT%H:%M-05:30", -5.5),
    ],
)
def test_iso_times_are_compared_in_utc(reduce_text, form, hours):
    timestamps = [datetime(2024, 3, 1, 12) + timedelta(hours=hours, minutes=m) for m in (-1, 0, 1)]
    rows = "".join(
        f"{timestamp.strftime(form)},{10**i}\n" for i, timestamp in enumerate(timestamps)
    )
    actual = reduce_text(
        "t,x\n" + rows, "poisson", values="x", where={"t": {"min": "2024-03-01 12:00"}}
    )
    assert actual.overall.statistics.total == 110


def test_errors_in_several_chunks_are_reported_together(
    tmp_path, reduce_data, get_error_message, force_chunked
):
    force_chunked(20)
    rows = ['"a\na",1\n'] * 40
    rows[3], rows[30] = "a,two\n", "a,three\n"
    (tmp_path / "d.csv").write_text("Title\ng,x\n" + "".join(rows))
    message = get_error_message(reduce_data, "poisson", file="d.csv", values="x")
    assert "d.csv:9:3" in message and "d.csv:62:3" in message and "not been checked" not in message
    (tmp_path / "d.csv").write_text("g,x\n" + "a,two\n" * 100)
    assert "not been checked" in get_error_message(reduce_data, "poisson", file="d.csv", values="x")


def test_progress_increases_to_one(tmp_path, reduce_all, force_chunked):
    force_chunked(10_000)
    (tmp_path / "d.csv").write_text("g,x\n" + "a,1\n" * 20_000)
    fractions = []
    document = {"likelihood": "poisson", "prior": "uniform"}
    data = {"file": "d.csv", "values": "x"}
    reduce_all(document | {"data": data}, progress=lambda _, fraction: fractions.append(fraction))
    assert fractions == sorted(fractions) and fractions[0] < 0.5 and fractions[-1] == 1
