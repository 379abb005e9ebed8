"""Distributions defined by a kernel, against the equivalent parametric distributions."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from priorly.distributions import TabulatedDistribution
from priorly.numerics.extended_float import ExtendedFloat

NO_HINT = np.full((1, 1), np.nan)
PROBABILITIES = np.array([1e-12, 0.025, 0.5, 0.975])[:, None]


def build_tabulated(kernel, low=-np.inf, high=np.inf, hints=NO_HINT):
    return TabulatedDistribution(lambda x, _: kernel(x), low, high, hints)


def build_gamma(shape, rate=1.0):
    return build_tabulated(lambda x: (shape - 1) * x.log - rate * x.value, 0)


def build_beta(a, b):
    return build_tabulated(lambda x: (a - 1) * x.log + (b - 1) * x.log1m, 0, 1)


def build_normal(mean, sd):
    return build_tabulated(lambda x: -(((x.value - mean) / sd) ** 2) / 2)


def build_student_t(df):
    return build_tabulated(lambda x: -(df + 1) / 2 * np.logaddexp(0, 2 * x.log - np.log(df)))


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda: build_gamma(3.5, 2), stats.gamma(3.5, scale=0.5)),
        (lambda: build_gamma(0.3, 1e120), stats.gamma(0.3, scale=1e-120)),
        (lambda: build_gamma(1e4, 1e-120), stats.gamma(1e4, scale=1e120)),
        (lambda: build_beta(0.5, 0.5), stats.beta(0.5, 0.5)),
        (lambda: build_beta(4, 1e6), stats.beta(4, 1e6)),
        (lambda: build_beta(3000, 7000), stats.beta(3000, 7000)),
        (lambda: build_normal(12345.678, 1e-3), stats.norm(12345.678, 1e-3)),
        (lambda: build_normal(3e-120, 1e-121), stats.norm(3e-120, 1e-121)),
        (lambda: build_normal(-3e100, 1e99), stats.norm(-3e100, 1e99)),
        (lambda: build_student_t(2.5), stats.t(2.5)),
        (lambda: build_tabulated(lambda x: -((x.value - 3) ** 2) / 2, -1e10, 1e10), stats.norm(3)),
        (lambda: build_tabulated(lambda x: x.value - 2, high=2), stats.weibull_max(1, loc=2)),
        (
            lambda: build_tabulated(lambda x: np.where(x.value > 5, -4 * x.log, -np.inf), 0),
            stats.pareto(3, scale=5),
        ),
    ],
)
def test_tabulated_locates_mass_without_hints(build, expected):
    actual = build()
    x = expected.ppf(PROBABILITIES)
    assert_allclose(actual.ppf(PROBABILITIES), x, rtol=1e-9, atol=1e-12 * expected.std())
    assert_allclose(actual.cdf(x[1:]), PROBABILITIES[1:], rtol=1e-8)
    assert_allclose(actual.sf(x), 1 - PROBABILITIES, rtol=1e-8)
    assert_allclose(actual.logpdf(x[1:]), expected.logpdf(x[1:]), atol=1e-8)
    assert_allclose(actual.mean(), expected.mean(), rtol=1e-9, atol=1e-12 * expected.std())
    assert_allclose(actual.sd(), expected.std(), rtol=1e-8)


def test_tabulated_log_tails_are_accurate():
    x = np.array([[5.0], [12], [40], [200]])
    actual = build_normal(0, 1)
    assert_allclose(actual.logsf(x), stats.norm.logsf(x), rtol=1e-10)
    assert_allclose(actual.logcdf(-x), stats.norm.logsf(x), rtol=1e-10)
    assert_allclose(actual.logcdf(x[:2]), stats.norm.logcdf(x[:2]), rtol=1e-9)
    assert_allclose(actual.isf(1e-250), stats.norm.isf(1e-250), rtol=1e-10)
    narrow = mp.log(mp.quad(mp.npdf, [1, 1 + 2.0**-20]))
    assert_allclose(actual.log_interval_mass(1, 1 + 2.0**-20), float(narrow), rtol=1e-9)


def test_tabulated_resolves_mass_below_float_range():
    actual = build_gamma(1e-4)
    tail = mp.gammainc(mp.mpf(1e-4), 0, mp.exp(-5000), regularized=True)
    assert_allclose(actual.cdf(ExtendedFloat.from_log([-5000.0])), float(tail), rtol=1e-9)
    assert_allclose(actual.quantile(float(tail)).log, -5000, rtol=1e-8)
    assert_allclose([actual.mean(), actual.sd()], [[1e-4], [1e-2]], rtol=1e-8)


def test_tabulated_resolves_mass_within_epsilon_of_one():
    actual = build_beta(1e18, 3)
    assert_allclose(np.exp(actual.quantile(0.5).log1m), stats.gamma(3).median() / 1e18, rtol=1e-8)
    assert_allclose(actual.sd(), 3**0.5 / 1e18, rtol=1e-8)


@pytest.mark.parametrize(
    "build",
    [
        lambda: build_gamma(0),
        lambda: build_gamma(2, 0),
        lambda: build_beta(3, 0),
        lambda: build_beta(-1, 2),
        lambda: build_tabulated(lambda x: 0 * x.value),
        lambda: build_tabulated(lambda x: -np.log1p(abs(x.value))),
        lambda: build_tabulated(lambda x: x.value**2),
        lambda: build_tabulated(lambda x: np.full(x.value.shape, -np.inf)),
    ],
)
def test_non_normalizable_kernel_is_improper(build):
    actual = build()
    assert not actual.proper.any()
    summaries = [actual.mean(), actual.sd(), actual.ppf(0.5), actual.cdf(0.5), actual.mode()]
    assert np.isnan([*summaries, actual.hdi(0.9).mass]).all()


def test_tabulated_detects_divergent_moments():
    assert np.isnan(build_student_t(1).mean())
    assert abs(build_student_t(2).mean()) < 1e-10
    assert build_student_t(2).sd() == np.inf
    one_sided = build_tabulated(lambda x: -2 * np.log1p(x.value), 0)
    assert one_sided.mean() == one_sided.sd() == np.inf


def test_tabulated_resolves_separated_narrow_modes():
    def log_kernel(x):
        return np.logaddexp(
            stats.norm.logpdf(x.value, -50, 1e-3), np.log(3) + stats.norm.logpdf(x.value, 70, 0.1)
        )

    actual = build_tabulated(log_kernel, hints=np.array([[-49.99], [71]]))
    assert_allclose(actual.log_normaliser, np.log(4), rtol=1e-9)
    assert_allclose(actual.cdf(0), 0.25, rtol=1e-9)
    assert_allclose(actual.mean(), 40, rtol=1e-9)
    assert_allclose(actual.mode(), -50, rtol=1e-10)


def test_tabulated_batch_isolates_improper_group():
    shape = np.exp(np.random.default_rng(1).uniform(-2, 8, 300))
    shape[7] = 0
    actual = TabulatedDistribution(
        lambda x, group_index: (shape[group_index] - 1) * x.log - x.value, 0, np.inf, shape[None]
    )
    assert (actual.proper == (shape > 0)).all()
    assert_allclose(actual.ppf(0.3), stats.gamma(shape).ppf(0.3), rtol=1e-9)
    assert_allclose(actual.sd(), stats.gamma(shape).std(), rtol=1e-9)
    index = np.array([5, 5, 200])
    assert_allclose(
        actual.take(index).cdf(shape[index]), stats.gamma(shape[index]).cdf(shape[index]), rtol=1e-9
    )
    assert_allclose(actual.take(index[2:]).mean(), shape[200], rtol=1e-9)


def test_tabulated_moments_when_mode_has_negligible_mass():
    def log_kernel(x, _):
        return np.logaddexp(-((x.value / 1e-16) ** 2) / 2 + 1, -((x.value - 100) ** 2) / 2)

    actual = TabulatedDistribution(log_kernel, -np.inf, np.inf, [0, 1e-16, -1e-16, 100])
    assert_allclose([actual.mean(), actual.sd()], [[100], [1]], rtol=1e-9)


def test_tabulated_detects_logarithmic_divergence():
    powers = np.array([0.5, 1, 3])
    actual = TabulatedDistribution(
        lambda x, group_index: -x.log - powers[group_index] * np.log1p(x.log),
        1,
        np.inf,
        [[2, 2, 2]],
    )
    assert_array_equal(actual.proper, [False, False, True])
    assert_allclose(actual.log_normaliser[2], np.log(0.5), rtol=1e-8)


def build_single_piece(reference, log_kernel):
    hints = np.stack([reference.ppf(1e-16), reference.median(), reference.isf(1e-16)])
    return TabulatedDistribution(log_kernel, *reference.support(), hints, single_piece_first=True)


@pytest.mark.parametrize(
    "expected",
    [stats.beta([30, 1, 500, 0.5], [70, 9, 3000, 0.5]), stats.norm([-3, 1e4], [1e-3, 50])],
    ids=["beta", "normal"],
)
def test_single_piece_summaries_match_panels(expected):
    a, b = (np.array(parameter) for parameter in expected.args)

    def log_kernel(x, i):
        if expected.dist.name == "norm":
            return -(((x.value - a[i]) / b[i]) ** 2) / 2
        return (a[i] - 1) * x.log + (b[i] - 1) * x.log1m

    actual = build_single_piece(expected, log_kernel)
    panels = TabulatedDistribution(log_kernel, *expected.support(), [expected.median()])
    for q in (1e-9, 0.025, 0.5):
        assert_allclose(actual.ppf(q), expected.ppf(q), rtol=1e-9)
        assert_allclose(actual.isf(q), expected.isf(q), rtol=1e-9)
    assert_allclose(actual.mode(), panels.mode(), rtol=1e-9)
    assert_allclose(actual.hdi(0.9).bounds, panels.hdi(0.9).bounds, rtol=1e-8)


def test_single_piece_subdivides_only_failed_groups():
    shapes, evaluation_counts = np.full(400, 50.0), np.zeros(400, int)
    shapes[7] = 1

    def log_kernel(x, i):
        np.add.at(evaluation_counts, np.broadcast_to(i, x.value.shape), 1)
        return (shapes[i] - 1) * x.log - x.value

    expected = stats.gamma(shapes)
    assert_allclose(build_single_piece(expected, log_kernel).ppf(0.1), expected.ppf(0.1), rtol=1e-9)
    assert_array_equal(np.flatnonzero(evaluation_counts > 50), [7])
