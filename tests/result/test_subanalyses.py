"""Batched segments and history steps match their separate evaluation."""

import numpy as np
import pandas as pd
import pytest

import priorly
from priorly.inference import batching
from priorly.result.json_writer import to_json_value
from priorly.verify.result_diff import diff_results

DRAWS = {
    "bernoulli": lambda random, n: random.binomial(1, 0.3, n),
    "poisson": lambda random, n: random.poisson(3, n),
    "normal": lambda random, n: random.normal(9, 2, n),
}


def build_dataframe(likelihood):
    random = np.random.default_rng(3)
    frame = pd.DataFrame({"day": random.integers(0, 14, 900), "arm": random.choice([*"abc"], 900)})
    frame = frame.assign(x=DRAWS[likelihood](random, 900), y=random.exponential(5, 900))
    return frame[(frame.day > 0) | (frame.arm != "b")]


def assert_batched_matches(result, kind, names):
    batched = result.to_dict()[kind]
    for name in names:
        unbatched = result.tree[kind][name]
        assert not list(diff_results(batched[name], unbatched, is_complete=True))
        assert not list(
            diff_results(
                to_json_value(unbatched), result.tree[kind].get_batched()[name], is_complete=True
            )
        )


@pytest.mark.parametrize(
    ("likelihood", "key", "kind"),
    [
        ("bernoulli", "segments", "segments"),
        ("poisson", "over", "history"),
    ],
)
def test_batching_handles_initially_missing_group(likelihood, key, kind, monkeypatch):
    monkeypatch.setattr(batching, "_GROUP_CHUNK_SIZE", 39)
    spec = {
        "likelihood": likelihood,
        "prior": "reference",
        "data": {"values": "x", "by": "arm", key: "day"},
        "questions": {"one": "P(expected[c] > expected[b])", "each": "E(expected - expected[c])"},
        "compare": {"baseline": "a"} if likelihood == "poisson" else {},
    }
    result = priorly.run(spec, data=build_dataframe(likelihood))
    assert_batched_matches(result, kind, ["0", "7"])
    table = result.table("answers.each.value", rows=kind)
    unbatched = to_json_value(result.tree[kind]["13"]["answers"])["each"]["groups"]["b"]["value"]
    assert table.iloc[-2, -1] == pytest.approx(unbatched, 1e-9)


def test_batching_handles_multiple_analyses():
    spec = {
        "data": {"by": "arm", "segments": "day"},
        "analyses": {
            "buys": {"likelihood": "bernoulli", "prior": "uniform", "data": {"values": "x"}},
            "spends": {"likelihood": "exponential", "prior": "jeffreys", "data": {"values": "y"}},
        },
        "questions": {"revenue": "E(buys.p * spends.expected)"},
    }
    assert_batched_matches(
        priorly.run(spec, data=build_dataframe("bernoulli")), "segments", ["0", "5"]
    )
