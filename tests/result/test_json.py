import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from priorly.result import lazy_columns, to_json_value
from priorly.result.json_writer import encode_json_chunks
from priorly.result.lazy_columns import (
    IntervalColumn,
    LazyMapping,
    Masked,
    Partitioned,
    PerGroup,
    SingleRow,
)

NAN, INF = math.nan, math.inf


def encode_json(tree):
    return b"".join(encode_json_chunks(tree)).decode()


def build_per_group(labels, tree):
    return PerGroup(labels, lambda index: tree)


def test_json_encodes_nonfinite_as_null_or_string():
    values = np.array([NAN, INF, -INF, 3.0, -0.0, 0.1, 1e15, 10.05])
    expected = '[null, "inf", "-inf", 3, 0, 0.1, 1000000000000000, 10.05]\n'
    assert encode_json(values) == encode_json(values.tolist()) == expected


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=20))
def test_json_round_trips_floats(values):
    assert [float(value) for value in to_json_value(np.array(values))] == values


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text(st.characters(codec="utf-8")), unique=True, max_size=5))
def test_json_round_trips_labels(labels):
    tree = build_per_group(labels, {"label": np.array(labels, dtype=object)})
    assert json.loads(encode_json(tree)) == {label: {"label": label} for label in labels}


def test_json_escapes_lone_surrogate():
    assert json.loads(encode_json({"title": "\ud800"})) == {"title": "\ud800"}


def test_json_encodes_heterogeneous_groups():
    hdi = np.array([[[0, 1], [2, 3]], [[4, 5], [NAN, NAN]], [[NAN, NAN], [NAN, NAN]]])
    tree = {
        "lift": Masked(np.array([False, True, True]), {"mean": np.array([NAN, 1.5, 2.5])}),
        "prior": Partitioned([(np.array([2, 0]), {"a": np.array([7, 8])}), (np.array([1]), None)]),
        "hdi": IntervalColumn(hdi),
        "eti": [np.array([1.0]), np.array([2.0, 3.0, 4.0])],
        "passed": np.array([True, False, True]),
        "weights": np.arange(6.0).reshape(3, 2),
    }
    assert to_json_value(build_per_group(["a", "b", "c"], tree)) == {
        "a": {
            "prior": {"a": 8},
            "hdi": [[0, 1], [2, 3]],
            "eti": [1, 2],
            "passed": True,
            "weights": [0, 1],
        },
        "b": {
            "lift": {"mean": 1.5},
            "prior": None,
            "hdi": [[4, 5]],
            "eti": [1, 3],
            "passed": False,
            "weights": [2, 3],
        },
        "c": {
            "lift": {"mean": 2.5},
            "prior": {"a": 7},
            "hdi": None,
            "eti": [1, 4],
            "passed": True,
            "weights": [4, 5],
        },
    }


def test_json_encodes_single_row_as_scalars():
    tree = LazyMapping(
        {"answer": SingleRow({"value": np.array([0.25]), "grid": np.ones((1, 3))}), "e": {}}
    )
    assert to_json_value(tree) == {"answer": {"value": 0.25, "grid": [1, 1, 1]}, "e": {}}


@pytest.mark.parametrize("n", [7, 8, 1500])
def test_json_computes_groups_in_batches(monkeypatch, n):
    monkeypatch.setattr(lazy_columns, "GROUP_BATCH_SIZE", 4)
    sizes = []

    def get_fields(index):
        sizes.append(len(index))
        return {"half": index / 2}

    tree = PerGroup([f"g{i}" for i in range(n)], get_fields)
    assert json.loads(encode_json(tree)) == {f"g{i}": {"half": i / 2} for i in range(n)}
    assert max(sizes) == 4
