"""Properties of every distribution: at and beyond the support's bounds, and in batches."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sweep.subjects import NAMED, SUBJECTS, ParameterSampler

from priorly import distributions as d
from priorly.distributions.continuous.shape_interpolation import MIN_POINTS
from priorly.inference.summary import summarize_distribution


def draw_parameters(name, group_count, seed=3):
    draw = ParameterSampler(seed)
    return np.array([SUBJECTS[name].draw(draw) for _ in range(group_count)]).T


def compute_summaries(distribution):
    """Return one row of summary statistics per group."""
    summary = summarize_distribution(distribution, 0.9)
    bounds = summary["hdi"].bounds
    columns = [summary[name] for name in ("mean", "sd", "median", "mode", "eti", "hdi_mass")]
    return np.column_stack([*columns, bounds[:, 0, 0], np.fmax.reduce(bounds[:, :, 1], axis=1)])


@pytest.mark.parametrize("name", SUBJECTS)
def test_distribution_values_at_and_beyond_support_bounds(name):
    for parameters in draw_parameters(name, 3).T:
        distribution = SUBJECTS[name].build(*parameters)
        low, high = distribution.support()
        assert_array_equal([distribution.ppf(0), distribution.ppf(1)], [low, high])
        assert_array_equal([distribution.isf(1), distribution.isf(0)], [low, high])
        outside = np.array([[-np.inf], low - 1 - abs(low), high + 1 + abs(high), [np.inf]])
        assert_array_equal(distribution.logcdf(outside).ravel(), [-np.inf, -np.inf, 0, 0])
        assert_array_equal(distribution.logsf(outside).ravel(), [0, 0, -np.inf, -np.inf])
        assert_array_equal(distribution.logpdf(outside), -np.inf)
        assert not np.isnan(distribution.logpdf(np.array([low, high]))).any()


@pytest.mark.parametrize(
    "name", [name for name in SUBJECTS if "×" not in name and "over" not in name]
)
def test_batched_summaries_match_single_groups(name):
    parameters, build = draw_parameters(name, 8), SUBJECTS[name].build
    expected = np.concatenate(
        [compute_summaries(build(*group_parameters)) for group_parameters in parameters.T]
    )
    rtol = 1e-10 if name in NAMED else 1e-8
    batched = build(*parameters)
    assert_allclose(compute_summaries(batched), expected, rtol=rtol, atol=1e-300)
    index = np.array([5, 0, 5])
    assert_allclose(compute_summaries(batched.take(index)), expected[index], rtol=rtol, atol=1e-300)


@pytest.mark.parametrize("name", ["beta", "beta prime", "gamma", "inverse gamma", "Student"])
def test_interpolated_summaries_match_direct_computation(name):
    batched = SUBJECTS[name].build(*draw_parameters(name, 3 * MIN_POINTS))
    batches = np.array_split(np.arange(batched.size), 4)
    expected = np.concatenate([compute_summaries(batched.take(batch)) for batch in batches])
    assert_allclose(compute_summaries(batched), expected, rtol=2e-11, atol=1e-300)


def test_threaded_cdf_preserves_order():
    x = np.linspace(0, 1, 20_001)[:, None]
    assert_allclose(d.Beta(2, 1).cdf(x), x**2, rtol=1e-13)


@pytest.mark.parametrize(
    "distribution",
    [
        d.Beta([0, 2], 3),
        d.Gamma(3, [0, 2]),
        d.InverseGamma([0, 4], 1),
        d.BetaPrime(2, [0, 4], 1),
        d.Normal(0, [np.inf, 1]),
        d.StudentT([0, 4], 0, 1),
        d.Pareto([0, 3], 1),
        d.BetaBinomial(10, [0, 2], 3),
        d.NegativeBinomial(3.5, [np.inf, 1]),
    ],
    ids=lambda distribution: type(distribution).__name__,
)
def test_improper_group_gives_nan_without_affecting_others(distribution):
    improper, proper = compute_summaries(distribution)
    assert np.isnan(improper).all()
    assert_allclose(proper, compute_summaries(distribution.take(np.array([1])))[0], equal_nan=False)


@pytest.mark.parametrize("distribution", [d.Beta(1, 1), d.Uniform(0, 1)])
def test_uniform_density_has_nan_mode_and_hdi(distribution):
    nan = np.nan
    assert_allclose(
        compute_summaries(distribution), [[0.5, 12**-0.5, 0.5, nan, 0.05, 0.95, nan, nan, nan]]
    )


def test_hdi_is_independent_of_earlier_calls():
    def build_mixture():
        return d.Mixture(np.zeros(2), [d.Beta(30, 20), d.Beta(4, 9)])

    reused = build_mixture()
    reused.hdi(0.5), reused.hdi(0.95)
    assert_array_equal(reused.hdi(0.95).bounds, build_mixture().hdi(0.95).bounds)


def test_hdi_snaps_to_component_support_bound():
    distribution = d.Mixture(np.log([0.9, 0.1]), [d.HalfNormal(0.3), d.Normal(2, 5)])
    assert distribution.hdi(0.8).bounds[0, 0, 0] == 0


def test_hdi_excludes_narrow_interval_at_density_minimum():
    distribution = d.LogitNormal(0.97, 5.66)
    reference = SUBJECTS["logit-normal"].reference(0.97, 5.66)
    (_, left), (right, _) = distribution.hdi(0.999999).bounds[0]
    assert_allclose(distribution.cdf(right) - distribution.cdf(left), 1e-6, rtol=1e-8)
    assert abs(reference.logpdf(left) - reference.logpdf(right)) < 1e-13


def test_compound_logpdf_is_accurate_when_log_integrand_underflows():
    distribution = SUBJECTS["normal over an inverse gamma"].build(12, 0, 1)
    assert_allclose(distribution.logpdf(1e245), d.StudentT(12, 0, 1).logpdf(1e245), rtol=1e-12)


def test_beta_binomial_series_matches_summation():
    batched = d.BetaBinomial(*draw_parameters("beta-binomial", 400))
    k = np.floor(batched.trials * np.random.default_rng(1).random((2, 400)))
    for tail in ("logcdf", "logsf"):
        expected = [
            getattr(batched.take(chunk), tail)(k[:, chunk]) for chunk in np.split(np.arange(400), 5)
        ]
        assert_allclose(getattr(batched, tail)(k), np.hstack(expected), rtol=1e-10, atol=1e-300)
