"""Column types of data frames: narrow floats, wide integers, sparse arrays and nulls."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

FLOAT_COLUMNS = {
    "numpy": lambda array: array,
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "masked": np.ma.masked_invalid,
    "scalars": list,
    "objects": lambda array: np.array(list(array), object),
    "pandas": pd.Series,
    "pandas objects": lambda array: pd.Series(list(array), dtype=object),
    "pandas sparse": lambda array: pd.Series(pd.arrays.SparseArray(array)),
    "pandas arrow": lambda array: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(array))),
    "polars": pl.Series,
    "arrow": pa.array,
    "arrow scalars": lambda array: list(pa.array(array)),
}
FLOAT32_COLUMNS = {
    "pandas nullable": lambda array: pd.Series(array, dtype="Float32"),
    "pandas category": lambda array: pd.Series(array, dtype="category"),
    "arrow dictionary": lambda array: pa.array(array).dictionary_encode(),
    "arrow run-end": lambda array: pa.RunEndEncodedArray.from_arrays([1, 2, 3, 4], array),
}


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, dtype) for name in FLOAT_COLUMNS for dtype in ("float16", "float32")]
    + [(name, "float32") for name in FLOAT32_COLUMNS],
)
def test_narrow_float_means_its_shortest_decimal_text(reduce_data, name, dtype, get_totals):
    column = (FLOAT_COLUMNS | FLOAT32_COLUMNS)[name](np.array([0.1, 0.3, 0.7, np.nan], dtype))
    frame = {"x": column, "n": [1, 2, 4, 8]}

    def sum_counts(**settings):
        return get_totals(reduce_data("poisson", frame, values="n", missing="skip", **settings))

    assert sum_counts(where={"x": {"above": 0.1}}) == {"all": 6}
    assert sum_counts(where={"x": {"min": 0.3, "max": 0.7}}) == {"all": 6}
    assert sum_counts(where={"x": 0.3}) == {"all": 2}
    assert sum_counts(by="x") == {"0.1": 1, "0.3": 2, "0.7": 4}
    actual = reduce_data("normal", frame, values="x", missing="skip").overall.statistics.mean
    assert actual == pytest.approx([1.1 / 3], rel=1e-14)


ID_COLUMNS = {
    "numpy": lambda ids: np.array(ids, np.uint64),
    "pandas": lambda ids: pd.Series(ids, dtype="UInt64"),
    "polars": lambda ids: pl.Series(ids, dtype=pl.UInt64),
    "polars 128-bit": lambda ids: pl.Series(ids, dtype=pl.UInt128),
    "polars decimal": lambda ids: pl.Series(list(map(Decimal, ids))),
    "arrow": lambda ids: pa.array(ids, pa.uint64()),
    "arrow decimal": lambda ids: pa.array(ids, pa.decimal128(24, 2)),
    "decimals": lambda ids: list(map(Decimal, ids)),
}


@pytest.mark.parametrize("name", ID_COLUMNS)
@pytest.mark.parametrize("first", [1234567890123456789, 2**64 - 2])
def test_long_ids_stay_distinct(reduce_data, name, first, get_totals):
    frame = {"id": ID_COLUMNS[name]([first, first + 1, first]), "n": [1, 2, 4]}
    actual = get_totals(reduce_data("poisson", frame, values="n", by="id"))
    assert actual == {str(first): 5, str(first + 1): 2}
    assert get_totals(reduce_data("poisson", frame, values="n", where={"id": first + 1})) == {
        "all": 2
    }


@pytest.mark.parametrize("sign", [1, -1])
def test_long_id_condition_excludes_the_nearest_double(reduce_data, sign, get_totals):
    frame = {"id": sign * np.array([2**53, 2**53 + 1]), "n": [1, 2]}
    actual = reduce_data("poisson", frame, values="n", where={"id": sign * (2**53 + 1)})
    assert get_totals(actual) == {"all": 2}


def test_decimal_column_ignores_the_decimal_mark(reduce_data):
    frame = pl.DataFrame({"x": [Decimal("1.125"), Decimal("2.250")]})
    assert reduce_data("normal", frame, values="x", decimal=",").overall.statistics.mean == [1.6875]


@pytest.mark.parametrize("fill_value", [0, np.nan, pd.NA])
@pytest.mark.parametrize("dtype", ["int64", "float64", "object"])
def test_sparse_columns_are_read(reduce_data, dtype, fill_value, get_totals):
    counts = pd.arrays.SparseArray(np.array([0, 3, 0, 5], dtype), fill_value=fill_value)
    frame = pd.DataFrame({"n": counts, "arm": pd.arrays.SparseArray(["a", "a", "b", "b"])})
    assert get_totals(reduce_data("poisson", frame, values="n", by="arm")) == {"a": 3, "b": 5}


def test_sparse_indicators_are_binary(reduce_data):
    frame = pd.get_dummies(pd.Series(["a", "b", "a"]), sparse=True)
    assert reduce_data("bernoulli", frame, values="a").overall.statistics.successes.tolist() == [2]


@pytest.mark.parametrize(
    "null",
    [
        *(pd.NA, pd.NaT, np.ma.masked, np.float32("nan"), Decimal("nan"), pa.scalar(None)),
        *(np.datetime64("NaT", "ns"), np.timedelta64("NaT", "ns")),
    ],
    ids=repr,
)
@pytest.mark.parametrize(
    "container",
    [list, lambda cells: np.fromiter(cells, object), lambda cells: pd.Series(cells, dtype=object)],
)
def test_null_scalar_is_blank(reduce_data, get_error_message, null, container, get_totals):
    frame = {"arm": container(["a", "a", null, "b"]), "n": container([1, null, 4, 8])}
    assert "`n` is blank" in get_error_message(reduce_data, "poisson", frame, values="n")
    actual = reduce_data("poisson", frame, values="n", by="arm", missing="skip")
    assert get_totals(actual) == {"a": 1, "b": 8}


def test_columns_that_differ_in_case_need_the_exact_name(
    reduce_data, get_error_message, get_totals
):
    frame = {"Count": [1, 2], "count": [4, 8]}
    assert get_totals(reduce_data("poisson", frame, values="count")) == {"all": 12}
    assert "2 columns" in get_error_message(reduce_data, "poisson", frame, values="COUNT")
