"""A result's lazy columns have the same methods and errors in whatever order they are read."""

import numpy as np
import pytest

import priorly

COUNTS = {"a": (12, 40), "b": (19, 45), "c": (7, 38)}
ARMS = {
    "likelihood": "binomial",
    "prior": "uniform",
    "data": {"groups": {name: {"successes": s, "trials": n} for name, (s, n) in COUNTS.items()}},
}
POOLED = {
    "likelihood": "normal_estimate",
    "prior": {"family": "hierarchical", "sd": {"family": "half_normal", "sd": 1}},
    "data": {
        "groups": {
            name: {"estimate": estimate, "se": 0.5}
            for name, estimate in zip("abc", (0.2, 1.1, 0.6), strict=True)
        }
    },
}
SPECS = {
    "quadrature": {
        **ARMS,
        "questions": {"product": "p * p[a]", "tail": "P(p[a] * p[b] > p[c])"},
    },
    "tabulated": {
        **ARMS,
        "questions": {"ratio": "p[a] * p[b] / p[c]", "tail": "P(p[a] * p[b] / p[c] < 0.05)"},
    },
    "censored": {**ARMS, "questions": {"gain": "max(p[b] - p[a], 0)"}},
    "far tails": {**ARMS, "level": 0.99999, "questions": {"sum": "p[a] + p[b] + p[c]"}},
    "discrete": {**ARMS, "questions": {"gap": "next[a] - next[b]"}},
    "qmc": {**ARMS, "questions": {"cycle": "p[a] * p[b] + p[b] * p[c] + p[c] * p[a]"}},
    "pooled": {
        **POOLED,
        "questions": {"gap": "mean[a] - mean[b]", "beats": "P(mean[a] > mean[b])"},
    },
    "lift": {**ARMS, "compare": {"baseline": "a"}},
}


def select_accuracy_columns(table):
    return {path: table[path] for path in table if path.endswith((".method", ".error"))}


def assert_columns_equal(actual, expected):
    assert actual.keys() == expected.keys()
    for path in expected:
        np.testing.assert_array_equal(actual[path], expected[path], err_msg=path)


@pytest.fixture(scope="module", params=SPECS)
def case(request):
    """Return a spec, the paths of its query columns, and their accuracy when read in order."""
    spec = SPECS[request.param]
    table = priorly.run(spec).table(["compare" if "compare" in spec else "answers"])
    expected = select_accuracy_columns(table)
    assert expected
    return spec, [path for path in table if "." in path], expected


@pytest.mark.parametrize("seed", range(2))
def test_accuracy_is_independent_of_read_order(case, seed):
    spec, paths, expected = case
    result, table = priorly.run(spec), {}
    for path in np.random.default_rng(seed).permutation(paths):
        table |= result.table([str(path)])
    assert_columns_equal(select_accuracy_columns(table), expected)


def test_accuracy_is_the_same_when_read_alone(case):
    spec, _, expected = case
    actual = {path: priorly.run(spec).table([path])[path] for path in expected}
    assert_columns_equal(actual, expected)
