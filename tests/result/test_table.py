import csv
import math
from importlib import import_module

import duckdb
import narwhals as nw
import numpy as np
import pyarrow.parquet as parquet
import pytest

from priorly.errors import SpecError
from priorly.result import Result, lazy_columns
from priorly.result.lazy_columns import (
    IntervalColumn,
    LazyMapping,
    Masked,
    Partitioned,
    PerGroup,
    SingleRow,
)

NAN = math.nan
LABELS = ["a", "v1.2", "c"]


def fail_if_called():
    raise AssertionError("this was not asked for")


def build_per_group(build_fields, labels=LABELS):
    return PerGroup(
        labels, lambda index: build_fields(np.arange(len(labels)) if index is None else index)
    )


def build_group_fields(i):
    hdi = np.array([[[0, 1], [NAN, NAN]], [[2, 3], [4, 5]], [[6, 7], [NAN, NAN]]])[i]
    summary = {"mean": i / 10, "eti": [i - 1.0, i + 1.0], "hdi": IntervalColumn(hdi)}
    first, others = np.flatnonzero(i == 0), np.flatnonzero(i > 0)
    return {
        "prior": Partitioned(
            [(first, None), (others, {"family": "beta", "alpha": i[others] * 2.0})]
        ),
        "parameters": {"p": {"dark.red": summary}},
        "checks": {"dispersion": Masked(i != 1, {"passed": i == 0})},
    }


def build_tree(**entries):
    return {
        "format": 1,
        "groups": build_per_group(build_group_fields),
        "answers": {
            "each": {"groups": build_per_group(lambda i: {"value": i + 0.5})},
            "gap": SingleRow({"mean": np.array([9.0]), "method": "sum"}),
        },
        "compare": build_per_group(
            lambda i: {"p_best": i / 3, "lift": Masked(i > 0, {"mean": i * 1.0})}
        ),
        "checks": {"sample_ratio": {"passed": True}},
        **entries,
    }


def build_result(tree, **options):
    return Result(tree, fail_if_called, fail_if_called, **options)


def to_lists(table):
    return {name: [None if v != v else v for v in c.tolist()] for name, c in table.items()}


@pytest.mark.parametrize("batch", [2, 100])
def test_table_has_column_for_every_path(monkeypatch, batch):
    monkeypatch.setattr(lazy_columns, "GROUP_BATCH_SIZE", batch)
    table = to_lists(build_result(build_tree()).table())
    assert next(iter(table)) == "group"
    assert table == {
        "group": LABELS,
        "prior.family": [None, "beta", "beta"],
        "prior.alpha": [None, 2, 4],
        "parameters.p.dark.red.mean": [0, 0.1, 0.2],
        "parameters.p.dark.red.eti.0": [-1, 0, 1],
        "parameters.p.dark.red.eti.1": [1, 2, 3],
        "parameters.p.dark.red.hdi.0.0": [0, 2, 6],
        "parameters.p.dark.red.hdi.0.1": [1, 3, 7],
        "parameters.p.dark.red.hdi.1.0": [None, 4, None],
        "parameters.p.dark.red.hdi.1.1": [None, 5, None],
        "checks.dispersion.passed": [True, None, False],
        "answers.each.value": [0.5, 1.5, 2.5],
        "answers.gap.mean": [9, 9, 9],
        "answers.gap.method": ["sum"] * 3,
        "compare.p_best": [0, 1 / 3, 2 / 3],
        "compare.lift.mean": [None, 1, 2],
        "checks.sample_ratio.passed": [True] * 3,
    }


def test_table_selects_single_column():
    expected = to_lists(build_result(build_tree()).table())
    for name in list(expected)[1:]:
        assert to_lists(build_result(build_tree()).table(name)) == {
            "group": LABELS,
            name: expected[name],
        }


def test_table_computes_only_requested_columns_in_order():
    summary = LazyMapping(
        {"mean": lambda: np.ones(3), "hdi": fail_if_called, "eti": lambda: np.ones((3, 2))}
    )
    groups = build_per_group(
        lambda i: LazyMapping({"parameters": {"p": summary}, "checks": fail_if_called})
    )
    lazy = LazyMapping({"groups": groups, "answers": fail_if_called, "level": 0.9})
    table = build_result(lazy).table(["parameters.p.eti", "level", "parameters.p.mean", "group"])
    assert list(table) == [
        "group",
        "parameters.p.eti.0",
        "parameters.p.eti.1",
        "level",
        "parameters.p.mean",
    ]


def test_table_suggests_nearest_name_for_each_unknown_column():
    with pytest.raises(SpecError) as raised:
        build_result(build_tree()).table(
            ["parameters.p.dark.red.maen", "compre.p_best", "compare.p_best.x"]
        )
    assert [diagnostic.fix for diagnostic in raised.value.problems] == [
        "Did you mean `parameters.p.dark.red.mean`?",
        "Did you mean `compare.p_best`?",
        "Did you mean `compare.p_best`?",
    ]


def test_table_aligns_analyses_by_label():
    def build_analysis(labels):
        return {"level": 0.9, "groups": build_per_group(lambda i: {"n": i + 1.0}, labels)}

    table = build_result(
        {"analyses": {"x": build_analysis(["a", "b"]), "y": build_analysis(["c", "a"])}}
    ).table()
    assert to_lists(table) == {
        "group": ["a", "b", "c"],
        "analyses.x.n": [1, 2, None],
        "analyses.y.n": [2, None, 1],
    }


def test_table_gives_segments_as_columns_or_rows(tmp_path):
    segmented = build_result(build_tree(segments={"east": build_tree(), "1.5": build_tree()}))
    assert not any(name.startswith("segments") for name in segmented.table())
    assert segmented.table("segments.1.5.compare.p_best")["segments.1.5.compare.p_best"][1] == 1 / 3
    assert to_lists(segmented.table("compare.lift", rows="segments")) == {
        "segment": ["east"] * 3 + ["1.5"] * 3,
        "group": LABELS * 2,
        "compare.lift.mean": [None, 1, 2] * 2,
    }
    assert [p.name for p in segmented.save(tmp_path / "t.csv")] == ["t.segments.csv", "t.csv"]
    with pytest.raises(SpecError, match="no `history`"):
        segmented.table(rows="history")


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_table_matches_input_dataframe_type(library):
    module = import_module(library)
    frame = (module.table if library == "pyarrow" else module.DataFrame)({"x": [1]})
    table = build_result(build_tree(), frame=frame).table()
    assert type(table) is type(frame)
    table = nw.from_native(table)
    assert table["group"].to_list() == LABELS
    assert table["compare.lift.mean"].is_null().to_list() == [True, False, False]


def test_csv_escapes_formulas(tmp_path):
    labels = ["=1+1", "+A1", "-2+3", "@SUM(1)", " =x", "\t=x", "-5", 'a,"b"\nc', "x;=1"]
    groups = build_per_group(lambda i: {"=k": -1.0 - i, "big": np.array([np.inf])}, labels)
    (path,) = build_result({"groups": groups}).save(tmp_path / "t.csv")
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["group", "'=k", "big"]
    assert [row[0] for row in rows] == [f"'{label}" for label in labels[:6]] + labels[6:]
    assert rows[0][1:] == ["-1", "inf"]


def test_parquet_round_trips_table(tmp_path):
    (path,) = build_result(build_tree()).save(tmp_path / "it's.parquet")
    relation = duckdb.read_parquet(str(path))
    actual = dict(
        zip(relation.columns, map(list, zip(*relation.fetchall(), strict=True)), strict=True)
    )
    assert actual == to_lists(build_result(build_tree()).table())


def test_parquet_keeps_names_that_differ_only_in_case(tmp_path):
    groups = build_per_group(lambda i: {"p": {"AA": i + 1.0, "Aa": i + 2.0, "aa": i + 3.0}})
    (path,) = build_result({"groups": groups}).save(tmp_path / "t.parquet")
    assert parquet.read_table(path).to_pylist()[0] == {
        "group": "a",
        "p.AA": 1,
        "p.Aa": 2,
        "p.aa": 3,
    }
