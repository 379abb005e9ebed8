"""Finite, mixture, truncated and compound distributions, against SciPy and mpmath."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from priorly.distributions import (
    Beta,
    BetaBinomial,
    Binomial,
    Compound,
    Finite,
    Gamma,
    Mixture,
    MixtureSameFamily,
    Normal,
    Pareto,
    Poisson,
    StudentT,
    Truncated,
    Uniform,
)
from priorly.numerics.quadrature import integrate_log

PROBABILITIES = np.array([1e-6, 0.025, 0.5, 0.975])[:, None]


def to_log_weights(*weights):
    with np.errstate(divide="ignore"):
        return np.log(np.array(weights, float))[:, None]


def build_point_mass(value):
    return Finite([value], to_log_weights(1))


def assert_matches_scipy(actual, expected, rtol=1e-9):
    x = expected.ppf(PROBABILITIES)
    assert_allclose(actual.ppf(PROBABILITIES), x, rtol=rtol, atol=1e-12)
    assert_allclose(actual.logcdf(x), expected.logcdf(x), rtol=rtol * 10, atol=1e-12)
    assert_allclose(actual.sf(x), expected.sf(x), rtol=rtol * 10, atol=1e-14)
    density = expected.logpmf if actual.discrete else expected.logpdf
    assert_allclose(actual.logpdf(x), density(x), atol=rtol * 10)
    assert_allclose(actual.mean(), expected.mean(), rtol=rtol, atol=1e-12)
    assert_allclose(actual.sd(), expected.std(), rtol=rtol)
    if not actual.discrete:
        edges = np.concatenate([[[-np.inf]], actual.get_breakpoints(), [[np.inf]]])
        assert abs(integrate_log(lambda z, _: actual.from_unconstrained(z)[1], edges)[0]) < 1e-8


def test_finite_accepts_unsorted_and_duplicate_values():
    actual = Finite([3, 1, 0.1 + 0.2, 0.3, 7], to_log_weights(2, 4, 1, 1, 2))
    assert_matches_scipy(actual, stats.rv_discrete(values=([0.3, 1, 3, 7], [0.2, 0.4, 0.2, 0.2])))
    assert actual.ppf(0.6) == 1
    assert actual.isf(0.2) == 3
    assert actual.mode() == 1


def test_finite_accepts_values_per_group():
    actual = Finite([[2, 5], [1, 5], [2, 4]], to_log_weights(1, 1, 2))
    assert_allclose(actual.cdf(np.array([[1.5], [4.5]])), [[0.25, 0], [1, 0.5]])
    assert_array_equal(actual.mode(), [2, np.nan])
    assert_array_equal(actual.merge_duplicates().values, [[1, 4], [2, 5]])
    assert_allclose(actual.take(np.array([1])).mean(), 4.5)


def test_finite_preserves_tiny_probabilities():
    actual = Finite([0, 1, 2, 3], np.array([[0.0], [-5000], [0], [-40]]))
    assert_allclose(actual.log_interval_mass(0.5, 1.5), -5000 - np.log(2))
    assert_allclose(actual.logcdf(2), -np.exp(-40) / 2)


def test_beta_mixture_matches_uniform():
    components = [Beta(k + 1, 3 - k) for k in range(3)]
    assert_matches_scipy(Mixture(to_log_weights(1, 1, 1), components), stats.uniform())
    assert_matches_scipy(
        MixtureSameFamily(to_log_weights(1, 1, 1), Beta(np.arange(3) + 1, 3 - np.arange(3))),
        stats.uniform(),
    )


def test_same_family_normal_mixture_adds_variances():
    nodes, mass = np.polynomial.hermite_e.hermegauss(40)
    means = np.array([0.0, 10, -3])
    actual = MixtureSameFamily(
        np.log(mass)[:, None] + 0 * means, Normal((nodes[:, None] + means).ravel(), 2)
    )
    assert_allclose(
        actual.ppf(PROBABILITIES), stats.norm(means, 5**0.5).ppf(PROBABILITIES), atol=1e-9
    )
    assert_matches_scipy(actual.take(np.array([1])), stats.norm(10, 5**0.5))


def test_poisson_mixture_matches_enumeration():
    actual = Mixture(to_log_weights(1, 3), [Poisson(2), Poisson(900)])
    k = np.arange(1300)
    pmf = stats.poisson.pmf(k, 2) / 4 + 0.75 * stats.poisson.pmf(k, 900)
    assert_matches_scipy(actual, stats.rv_discrete(values=(k, pmf)))


def test_mixture_quantile_snaps_to_point_mass():
    actual = Mixture(to_log_weights(1, 1), [build_point_mass(0.3), Uniform(0, 1)])
    assert_array_equal(actual.ppf(np.array([[0.16], [0.5], [0.65]])), [[0.3]] * 3)
    assert actual.isf(0.5) == 0.3
    assert_allclose(actual.ppf(np.array([[0.1], [0.9]])), [[0.2], [0.8]])
    assert_allclose([actual.cdf(0.3), actual.mean()], [[0.65], [0.4]])


def test_mixture_propagates_infinite_and_undefined_moments():
    log_weights = np.array([[0.0], [-5000]])
    assert Mixture(log_weights, [Gamma(2, 1), Pareto(0.5, 1)]).mean() == np.inf
    assert Mixture(log_weights, [Normal(0, 1), StudentT(2, 0, 1)]).sd() == np.inf
    assert np.isnan(Mixture(log_weights, [Normal(0, 1), StudentT(1, 0, 1)]).mean())
    assert Mixture(to_log_weights(1, 0), [Normal(0, 1), StudentT(1, 0, 1)]).sd() == 1


@pytest.mark.parametrize(("lower", "upper"), [(-1, 2), (12, np.inf), (-np.inf, -30), (5, 5.5)])
def test_truncated_normal_matches_scipy(lower, upper):
    actual = Truncated(Normal(0, 1), lower, upper)
    expected = stats.truncnorm(lower, upper)
    assert_allclose(actual.ppf(PROBABILITIES), expected.ppf(PROBABILITIES), rtol=1e-9)
    assert_allclose([actual.mean(), actual.sd()], [[expected.mean()], [expected.std()]], rtol=1e-7)
    assert_allclose(actual.mode(), np.clip(0, lower, upper), atol=1e-10)


@pytest.mark.parametrize("distance", [1e3, 1e6, 1e10])
def test_truncated_normal_is_accurate_in_far_tail(distance):
    with mp.workdps(80):
        a = mp.mpf(distance)
        ratio = mp.npdf(a) / mp.ncdf(-a)
        mean, sd = float(ratio - a), float(mp.sqrt(1 + a * ratio - ratio**2))
    actual = Truncated(Normal(-distance, 1), 0, np.inf)
    assert_allclose([actual.mean(), actual.sd()], [[mean], [sd]], rtol=1e-9)
    assert actual.mode() == 0
    assert_allclose(actual.hdi(0.95).bounds, [[[0, actual.ppf(0.95)[0]]]], rtol=1e-8)


def test_truncation_makes_an_improper_base_proper():
    assert_matches_scipy(Truncated(Gamma(0, 0), 2, 50), stats.loguniform(2, 50))
    assert_matches_scipy(Truncated(Normal(0, np.inf), -1, 3), stats.uniform(-1, 4))
    assert not Truncated(Gamma(0, 0), 2, np.inf).proper.any()
    assert not Truncated(Beta(2, 2), 3, 4).proper.any()


@pytest.mark.parametrize(("lower", "upper"), [(3.5, 20), (150, 200)])
def test_truncated_count_includes_both_bounds(lower, upper):
    k = np.arange(np.ceil(lower), upper + 1)
    pmf = stats.betabinom.pmf(k, 200, 2, 30)
    expected = stats.rv_discrete(values=(k, pmf / pmf.sum()))
    assert_matches_scipy(Truncated(BetaBinomial(200, 2, 30), lower, upper), expected)


def test_truncated_mixture_reweights_components():
    mixed = Mixture(
        to_log_weights(1, 1, 2), [build_point_mass(0.1), build_point_mass(0.5), Uniform(0, 1)]
    )
    actual = Truncated(mixed, 0.5, 1)
    assert_allclose(
        [actual.log_mass, actual.cdf(0.5), actual.mean()], [[np.log(0.5)], [0.5], [0.625]]
    )
    assert actual.mode() == 0.5


@pytest.mark.parametrize(
    ("mixing", "conditional_fn", "expected"),
    [
        (Beta(3, 9), lambda p, _: Binomial(40, p), stats.betabinom(40, 3, 9)),
        (Gamma(2.5, 0.01), lambda rate, _: Poisson(rate), stats.nbinom(2.5, 1 / 101)),
        (Gamma(5, 2), lambda rate, _: Gamma(1, rate), stats.lomax(5, scale=2)),
        (Normal(1, 3), lambda mean, _: Normal(mean.value, 4), stats.norm(1, 5)),
        (Normal(1, 1), lambda mean, _: Normal(mean.value, 1e-4), stats.norm(1, (1 + 1e-8) ** 0.5)),
        (Poisson(6), lambda n, _: Binomial(n.value, 0.5), stats.poisson(3)),
        (Gamma(2, 1), lambda top, _: Uniform(0, top.value), stats.expon()),
        (build_point_mass(0.3), lambda p, _: Binomial(10, p), stats.binom(10, 0.3)),
    ],
)
def test_compound_matches_closed_form_predictive(mixing, conditional_fn, expected):
    assert_matches_scipy(Compound(mixing, conditional_fn), expected, rtol=1e-8)


def test_compound_detects_infinite_moments():
    assert Compound(Gamma(1, 1), lambda rate, _: Gamma(1, rate)).mean() == np.inf
    assert Compound(Gamma(2, 1), lambda rate, _: Gamma(1, rate)).sd() == np.inf


def test_compound_broadcasts_mixing_distribution():
    trials = np.array([5, 50, 500])
    actual = Compound(Beta(2, 3), lambda p, group_index: Binomial(trials[group_index], p), size=3)
    assert_allclose(
        actual.cdf(trials // 2), stats.betabinom.cdf(trials // 2, trials, 2, 3), rtol=1e-9
    )
    assert_allclose(actual.take(np.array([2, 0])).mean(), [200, 2], rtol=1e-9)


def test_compound_undefined_mean_is_nan():
    df = np.array([0.6, 1.5])
    actual = Compound(Gamma(df / 2, df / 2), lambda t, _: Normal(3, np.exp(-t.log / 2)))
    assert_array_equal([actual.mean(), actual.sd()], [[np.nan, 3], [np.nan, np.inf]])
    assert_allclose(actual.hdi(0.999999).bounds, StudentT(df, 3, 1).hdi(0.999999).bounds, rtol=1e-8)


def test_mixture_quantile_between_separated_components():
    even = Mixture(to_log_weights(1, 1), [Normal([-10, 0], [1, 1]), Normal([10, 400], [1, 3])])
    assert_allclose(even.ppf(0.5), [0, 100], atol=1e-10)
    uneven = Mixture(to_log_weights(0.3, 0.7), [Normal(0, 1), Normal(40, 1)])
    for x in (uneven.ppf(0.3), uneven.isf(0.7)):
        assert_allclose(0.3 * stats.norm.sf(x), 0.7 * stats.norm.cdf(x - 40), rtol=1e-9)


def test_truncated_mixture_components_are_renormalized():
    mixture = Mixture(np.log([[0.5], [0.5]]), [Normal(0, 1), Normal(2, 1)])
    components = Truncated(mixture, 1.0, np.inf).get_components()
    actual = [np.exp(log_weight) for log_weight, _ in components]
    assert_allclose(np.ravel(actual), stats.norm([0, 2]).sf(1), rtol=1e-12)
