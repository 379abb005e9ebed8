"""Behaviour specific to data frames and to inline data."""

import random
from decimal import Decimal
from importlib import import_module

import numpy as np
import pandas as pd
import polars as pl
import pytest

from priorly.data import label_order


@pytest.mark.parametrize(
    "dtype", ["Int8", "Float32", "float32", "int64[pyarrow]", "object", "string"]
)
def test_pandas_nullable_dtypes_are_read(reduce_data, dtype, get_totals):
    groups = pd.Categorical(["a", "a", "b", "a"], ["unused", "b", "a"])
    frame = pd.DataFrame(
        {"g": groups, "x": pd.Series([100, None, 3, 100], dtype="Int64").astype(dtype)}
    )
    actual = reduce_data("poisson", frame.set_index("g"), values="x", by="g", missing="skip")
    assert get_totals(actual) == {"a": 200, "b": 3}
    assert actual.overall.rows_skipped.tolist() == [1, 0]


def test_polars_dtypes_are_read(reduce_data):
    frame = pl.DataFrame(
        {"g": ["a", "a", "b"], "x": [Decimal("1.50"), None, Decimal("2.25")], "n": [[1], [2], []]}
    ).with_columns(pl.col("g").cast(pl.Categorical))
    actual = reduce_data("exponential", frame.lazy(), values="x", by="g", missing="skip")
    assert actual.overall.statistics.time.tolist() == [1.5, 2.25]


def test_frame_columns_bind_to_fields_by_name(reduce_data):
    frame = {"g": np.array([10, 9]), "successes": [1, 2], "trials": np.array([3, 4], np.uint8)}
    overall = reduce_data("binomial", frame, by="g").overall
    assert list(overall.groups) == ["9", "10"]
    assert overall.statistics.trials.tolist() == [4, 3]


def test_invalid_frame_is_rejected(reduce_data, get_error_message):
    assert "not a data frame" in get_error_message(reduce_data, "poisson", [1, 2], values="x")
    assert "differ in length" in get_error_message(
        reduce_data, "poisson", {"x": [1], "g": [1, 2]}, values="x", by="g"
    )


@pytest.mark.parametrize(
    ("data", "fix"),
    [
        ({"values": "1, 0, 1"}, "`[1, 0, 1]`"),
        ({"values": ["1 0 1"]}, "`[1, 0, 1]`"),
        ({"values": "converted"}, "add the `file`"),
        ({"successes": 0.12, "trials": 50}, "not its share"),
        ({"successes": 1, "trials": "10k"}, "in full"),
        ({"successes": [1, 2], "trials": [5]}, "one value for each row"),
        ({"successes": 1}, "lack `trials`"),
        ({"values": [1], "by": "arm"}, "Name a `file`"),
    ],
)
def test_inline_data_errors_suggest_fix(reduce_data, get_error_message, data, fix):
    assert fix in get_error_message(reduce_data, "binomial", **data)


def test_inline_groups_may_use_different_forms(reduce_data):
    groups = {"raw": {"values": [1, 2, 6]}, "summary": {"mean": 3, "sd": 7**0.5, "n": 3}}
    statistics = reduce_data("normal", groups=groups).overall.statistics
    assert statistics.mean.tolist() == [3, 3]
    assert statistics.sum_squares == pytest.approx([14, 14], rel=1e-14)


def test_vectorized_label_sort_matches_python_sort():
    rng = random.Random(1)
    parts = ["arm ", "Arm ", "é", "a-rather-long-start-", "0", "7", "10", "/"]
    labels = list(dict.fromkeys("".join(rng.choices(parts, k=4)) for _ in range(900)))
    ordered = [labels[i] for i in label_order.argsort_labels(labels)[0]]
    for start in range(0, len(ordered), 50):
        window = ordered[start : start + 100]
        assert [window[i] for i in label_order.argsort_labels(window)[0]] == window
    assert label_order.argsort_labels(["arm 10", "arm 9", "Arm 2"])[0].tolist() == [2, 1, 0]


def test_overflowing_sums_are_rejected(reduce_data, get_error_message):
    assert "other units" in get_error_message(reduce_data, "normal", values=[1e300, -1e300])
    assert "other units" in get_error_message(
        reduce_data, "normal_estimate", estimate=[1, 2], se=[1, 1e-300]
    )


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow", "numpy"])
@pytest.mark.parametrize("unit", ["us", "ns"])
def test_duration_column_is_rejected(reduce_data, get_error_message, library, unit):
    module = import_module(library)
    constructor = {"pyarrow": "array", "numpy": "array"}.get(library, "Series")
    durations = getattr(module, constructor)(np.array([5, 90], "m8[s]").astype(f"m8[{unit}]"))
    assert "durations into numbers" in get_error_message(
        reduce_data, "exponential", {"x": durations}, values="x"
    )


def test_integer_beyond_float_range_is_rejected(reduce_data, get_error_message):
    assert "row 2" in get_error_message(reduce_data, "poisson", {"x": [1, 10**5000]}, values="x")


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_steps_follow_ordered_categories(reduce_data, library):
    module = import_module(library)
    order, phases = ["pilot", "unused", "ramp", "full"], ["full", "pilot", None, "ramp"]
    if library == "polars":
        phase = module.Series(phases, dtype=module.Enum(order))
    else:
        phase = pd.Series(pd.Categorical(phases, order, ordered=True))
        phase = module.array(phase) if library == "pyarrow" else phase
    frame = {"phase": phase, "x": [100, 1, 1000, 10]}
    history = reduce_data("poisson", frame, values="x", over="phase", missing="skip").history
    actual = [(step, table.statistics.total.item()) for step, table in history.items()]
    assert actual == [("pilot", 1), ("ramp", 11), ("full", 111)]
