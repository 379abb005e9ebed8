import operator

import mpmath as mp
import numpy as np
import pytest

from priorly.numerics.extended_float import ExtendedFloat

BINARY = [operator.add, operator.sub, operator.mul, operator.truediv]


def to_mpmath(x, i):
    return x.sign[i] * mp.exp(x.log[i])


@pytest.mark.parametrize("op", BINARY)
@pytest.mark.parametrize("max_log", [3, 800, 1e5])
def test_arithmetic_is_accurate_beyond_float_range(op, max_log):
    rng = np.random.default_rng(1)
    a, b = (ExtendedFloat.from_log(rng.uniform(-max_log, max_log, 50)) for _ in range(2))
    b = ExtendedFloat.where(rng.random(50) < 0.5, b, -b)
    actual = op(a, b)
    for i in range(50):
        assert (
            abs(to_mpmath(actual, i) / op(to_mpmath(a, i), to_mpmath(b, i)) - 1) < 1e-13 * max_log
        )


@pytest.mark.parametrize("op", BINARY[1:])
def test_arithmetic_is_accurate_near_one(op):
    logits = np.random.default_rng(2).uniform(5, 600, (2, 50))
    actual = op(*map(ExtendedFloat.from_logit, logits))
    actual = actual if op is operator.sub else actual - ExtendedFloat(1.0)
    with mp.workdps(300):
        expected = [
            op(*(1 / (1 + mp.exp(-z)) for z in pair)) - (op is not operator.sub)
            for pair in logits.T
        ]
    assert actual.value == pytest.approx([float(x) for x in expected], rel=1e-12, abs=0)


def test_add_preserves_small_offset_near_one():
    actual = ExtendedFloat.from_logit([50.0]) + ExtendedFloat([1e-22])
    assert actual.complement().value == pytest.approx(np.exp(-50) - 1e-22, rel=1e-13, abs=0)


def test_less_than_breaks_float_ties():
    for ascending in (
        ExtendedFloat.from_log([-3e3, -2e3, -1e3]),
        ExtendedFloat.from_logit([50, 900, 2e3]),
    ):
        assert (ascending[:-1] < ascending[1:]).all()
        assert not (ascending[1:] < ascending[:-1]).any()


def test_pow_does_not_amplify_rounding_error():
    survival = (ExtendedFloat(1.0) - ExtendedFloat([1e-18])) ** ExtendedFloat(1e18)
    assert survival.value == pytest.approx(np.exp(-1), 1e-14)
