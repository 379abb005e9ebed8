"""Modes and highest-density regions from the generic search, against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

from priorly.distributions import (
    Beta,
    BetaBinomial,
    BetaPrime,
    Binomial,
    Exp,
    Finite,
    Gamma,
    LogNormal,
    Mixture,
    NegativeBinomial,
    Normal,
    Pareto,
    Poisson,
    StudentT,
    TabulatedDistribution,
    Truncated,
    Uniform,
)
from priorly.distributions.algorithms import hdi


def build_mixture(weights, *components):
    return Mixture(np.log(np.array(weights, float))[:, None], components)


def build_point_mass(value):
    return Finite([value], np.zeros((1, 1)))


def find_shortest_interval(reference, level):
    def log_density_difference(p):
        return reference.logpdf(reference.ppf(p)) - reference.logpdf(reference.ppf(p + level))

    p = optimize.brentq(
        log_density_difference, 1e-300, 1 - level - 1e-15, xtol=1e-300, rtol=1e-15, maxiter=2000
    )
    return reference.ppf([p, p + level])


@pytest.mark.parametrize(
    ("distribution", "reference", "mode"),
    [
        (Beta(3, 9), stats.beta(3, 9), 0.2),
        (Beta(4e8 + 1, 6e8 + 1), stats.beta(4e8 + 1, 6e8 + 1), 0.4),
        (Gamma(1.05, 1e-120), stats.gamma(1.05, scale=1e120), 0.05e120),
        (StudentT(0.7, 5, 2), stats.t(0.7, 5, 2), 5),
        (Normal(0, 1e-100), stats.norm(0, 1e-100), 0),
        (LogNormal(0, 10), stats.lognorm(10), np.exp(-100)),
    ],
)
@pytest.mark.parametrize("level", [0.5, 0.95])
def test_unimodal_mode_and_hdi_match_reference(distribution, reference, mode, level):
    assert_allclose(hdi.find_mode(distribution), mode, rtol=1e-9)
    region = hdi.compute_hdi(distribution, level)
    assert_allclose(region.bounds[0], [find_shortest_interval(reference, level)], rtol=1e-7)
    assert region.mass == level


def test_mode_and_hdi_at_support_bound():
    assert_allclose(hdi.compute_hdi(Gamma(1, 2), 0.9).bounds, [[[0, np.log(10) / 2]]], rtol=1e-9)
    assert_allclose(
        hdi.compute_hdi(Beta(3, 0.2), 0.9).bounds, [[[stats.beta(3, 0.2).ppf(0.1), 1]]], rtol=1e-9
    )
    assert_allclose(hdi.compute_hdi(Pareto(2, 3), 0.75).bounds, [[[3, 6]]], rtol=1e-9)
    assert [hdi.find_mode(d) for d in (Gamma(1, 2), Gamma(0.01, 1), Beta(3, 1), Pareto(2, 3))] == [
        0,
        0,
        1,
        3,
    ]


def test_non_unique_mode_and_hdi_are_nan():
    bimodal = build_mixture([1, 1], Normal(-10, 1), Normal(10, 1))
    stepped = build_mixture([1, 1], Uniform(0, 3), Uniform(1, 2))
    for distribution in (Beta(1, 1), Beta(0.5, 0.7), bimodal, stepped):
        assert np.isnan(hdi.find_mode(distribution))
    for distribution in (Beta(1, 1), stepped):
        assert np.isnan(hdi.compute_hdi(distribution, 0.9).bounds).all()
    endpoint = stats.beta(0.5, 0.5).ppf(0.45)
    assert_allclose(
        hdi.compute_hdi(Beta(0.5, 0.5), 0.9).bounds, [[[0, endpoint], [1 - endpoint, 1]]], rtol=1e-9
    )


def test_mode_and_hdi_at_cusp():
    distribution = TabulatedDistribution(lambda x, _: -abs(x.value - 0.7), -np.inf, np.inf, [[0.0]])
    assert_allclose(distribution.mode(), 0.7, rtol=1e-9)
    assert_allclose(
        distribution.hdi(0.9).bounds, [[[0.7 - np.log(10), 0.7 + np.log(10)]]], rtol=1e-8
    )


def test_hdi_ends_at_discontinuity():
    distribution = build_mixture([1, 1], Truncated(Normal(0, 1), 0, np.inf), Normal(0, 30))
    ((low, high),) = distribution.hdi(0.45).bounds[0]
    assert abs(low) < 1e-9
    assert_allclose(
        stats.norm.cdf(high) - 0.5 + (stats.norm.cdf(high / 30) - 0.5) / 2, 0.45, rtol=1e-8
    )


def test_random_mixture_hdi_satisfies_definition():
    random = np.random.default_rng(3)
    means, sds = random.normal(0, 6, (3, 150)), np.exp(random.normal(0, 1, (3, 150)))
    weights = random.dirichlet([1, 1, 1], 150).T
    distribution = Mixture(np.log(weights), [Normal(m, s) for m, s in zip(means, sds, strict=True)])

    def evaluate_mixture(method, x):
        return (weights * method(x[..., None, :], means, sds)).sum(axis=-2)

    endpoints = distribution.hdi(0.9).bounds.T
    assert_allclose(
        np.nansum(np.diff(evaluate_mixture(stats.norm.cdf, endpoints), axis=0)[0], axis=0),
        0.9,
        rtol=1e-8,
    )
    densities = evaluate_mixture(stats.norm.pdf, endpoints)
    threshold = densities[0, 0]
    assert_allclose(np.where(np.isnan(densities), 1, densities / threshold), 1, rtol=1e-7)
    grid = (means + sds * np.linspace(-4, 4, 201)[:, None, None]).reshape(-1, 150)
    inside = ((grid >= endpoints[0][:, None]) & (grid <= endpoints[1][:, None])).any(axis=0)
    assert_array_equal(inside, evaluate_mixture(stats.norm.pdf, grid) >= threshold)
    assert (
        evaluate_mixture(stats.norm.pdf, distribution.mode())
        >= evaluate_mixture(stats.norm.pdf, grid).max(axis=0) * (1 - 1e-12)
    ).all()


def test_hdi_includes_point_masses_first():
    distribution = build_mixture([0.2, 0.8], build_point_mass(9), Normal(0, 1))
    half_width = stats.norm.ppf(0.5 + 0.7 / 0.8 / 2)
    assert distribution.mode() == 9
    assert_allclose(distribution.hdi(0.9).bounds, [[[-half_width, half_width], [9, 9]]], rtol=1e-9)
    assert_allclose(
        build_mixture([0.2, 0.8], build_point_mass(1), Normal(0, 1)).hdi(0.9).bounds,
        [[[-half_width, half_width]]],
        rtol=1e-9,
    )
    point_region = build_mixture([0.96, 0.04], build_point_mass(1), Normal(0, 1)).hdi(0.95)
    assert_array_equal(point_region.bounds, [[[1, 1]]])
    assert_allclose(point_region.mass, 0.96)
    assert_allclose(
        build_mixture([1e-40, 1], build_point_mass(9), Normal(2, 1)).mode(), 2, rtol=1e-10
    )


K = np.arange(30_000)
COUNT_CASES = [
    (Binomial(20, 0.3), stats.binom.pmf(K, 20, 0.3)),
    (Poisson(20_000.4), stats.poisson.pmf(K, 20_000.4)),
    (NegativeBinomial(0.5, 40), stats.nbinom.pmf(K, 0.5, 1 / 41)),
    (BetaBinomial(3000, 0.6, 0.8), stats.betabinom.pmf(K, 3000, 0.6, 0.8)),
    (
        build_mixture([1, 2], Poisson(30.5), Poisson(5000.5)),
        (stats.poisson.pmf(K, 30.5) + 2 * stats.poisson.pmf(K, 5000.5)) / 3,
    ),
]


@pytest.mark.parametrize(("distribution", "pmf"), COUNT_CASES)
def test_discrete_hdi_matches_enumeration(distribution, pmf):
    order = np.argsort(-pmf)
    expected = order[: np.searchsorted(np.cumsum(pmf[order]), 0.9) + 1]
    region = hdi.compute_hdi(distribution, 0.9)
    assert_array_equal(
        np.concatenate([np.arange(a, b + 1) for a, b in region.bounds[0]]), np.sort(expected)
    )
    assert_allclose(region.mass, pmf[expected].sum(), rtol=1e-9)
    assert hdi.find_mode(distribution) == order[0]


def test_tied_discrete_mode_is_nan():
    assert np.isnan(hdi.find_mode(Poisson(4)))
    assert np.isnan(hdi.find_mode(Poisson(40_000)))


@pytest.mark.parametrize(
    ("weight", "shapes", "scales"),
    [
        (0.028, (4.15, 6.09), (8.84, 4.15)),
        (0.4, (4.6, 0.0637), (0.00028, 0.0013)),
        (2e-23, (6800, 5500), (1e7, 1.5e7)),
    ],
)
def test_mode_and_hdi_with_interior_discontinuity(weight, shapes, scales):
    components = [Pareto(*parameters) for parameters in zip(shapes, scales, strict=True)]
    distribution = Mixture(np.log([weight, 1 - weight]), components)
    probabilities = np.array([[0.025], [0.5], [0.975]])
    reference = stats.pareto(shapes, scale=scales)

    def evaluate_mixture(function, x):
        return function(np.asarray(x)[..., None]) @ [weight, 1 - weight]

    assert distribution.mode() == scales[evaluate_mixture(reference.pdf, scales).argmax()]
    assert_allclose(
        evaluate_mixture(reference.cdf, distribution.ppf(probabilities)), probabilities, rtol=1e-9
    )
    starts, stops = distribution.hdi(0.95).bounds[0].T
    assert set(starts) <= set(scales)
    assert_allclose(
        np.sum(evaluate_mixture(reference.cdf, stops) - evaluate_mixture(reference.cdf, starts)),
        0.95,
        rtol=1e-9,
    )
    densities = evaluate_mixture(reference.pdf, stops)
    assert_allclose(densities, densities[0], rtol=1e-7)


def test_hdi_endpoint_overflows_to_infinity():
    distribution = Exp(BetaPrime(1, [1.09, 5], [1236, 2]), scale=3)
    endpoints = [np.inf, 3 * np.exp(stats.lomax(5, scale=2).ppf(0.95))]
    assert_allclose(distribution.hdi(0.95).bounds[:, 0].T, [[3, 3], endpoints])
