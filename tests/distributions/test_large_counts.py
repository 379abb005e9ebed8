"""Count distributions too large to sum, against equivalent integrals and products."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sweep import kernels
from sweep.continuous import mp
from sweep.discrete import log_beta

from priorly import distributions as d

Z_SCORES = [-150, -3, 0, 1, 200]


def assert_tails(distribution, k, below, above):
    expected = np.array([below, above], float)
    actual = np.concatenate([distribution.logcdf(k), distribution.logsf(k)])
    assert (abs(actual - expected) <= 1e-10 * np.minimum(-expected, 1) + 1e-300).all(), (
        k,
        actual,
        expected,
    )


@pytest.mark.parametrize("rate", [1e6, 1e11, 1e15])
def test_poisson_tails_match_incomplete_gamma(rate):
    for k in np.round(rate + np.sqrt(rate) * np.array(Z_SCORES)):
        above, below = kernels.gamma(mp.mpf(k + 1), mp.one).log_tails(rate)
        assert_tails(d.Poisson(rate), k, below, above)


@pytest.mark.parametrize(("trials", "p"), [(1e7, 0.3), (1e15, 0.5), (1e15, 1e-6)])
def test_binomial_tails_match_incomplete_beta(trials, p):
    distribution = d.Binomial(trials, p)
    for k in np.round(distribution.mean() + distribution.sd() * Z_SCORES):
        above, below = kernels.beta(mp.mpf(k + 1), mp.mpf(trials - k)).log_tails(p)
        assert_tails(distribution, k, below, above)


@pytest.mark.parametrize(("successes", "odds"), [(0.01, 1e12), (3, 1e9), (1e6, 1e4), (1e14, 3)])
def test_negative_binomial_tails_match_incomplete_beta(successes, odds):
    distribution = d.NegativeBinomial(successes, odds)
    for k in np.round(distribution.mean() + distribution.sd() * Z_SCORES).clip(0):
        above, below = kernels.beta_prime(mp.mpf(k + 1), mp.mpf(successes), mp.one).log_tails(odds)
        assert_tails(distribution, k, below, above)


@pytest.mark.parametrize("trials", [1e5, 1e9, 1e14])
@pytest.mark.parametrize("beta", [0.01, 0.5, 3, 1e4])
def test_beta_binomial_tails_match_closed_form_for_unit_alpha(trials, beta):
    n, b = mp.mpf(trials), mp.mpf(beta)
    for k in (0, 17, trials // 1e4, trials // 3, trials - 2):
        above = log_beta(n + 1, b) - log_beta(n - k, b)
        if above > -23_000:
            assert_tails(d.BetaBinomial(trials, 1, beta), k, mp.log1p(-mp.exp(above)), above)


@pytest.mark.parametrize("alpha", [0.01, 0.5, 1, 2.5, 100])
@pytest.mark.parametrize("beta", [0.01, 3, 1e9])
def test_beta_geometric_tails_match_closed_form(alpha, beta):
    distribution, a, b = d.BetaNegativeBinomial(1, alpha, beta), mp.mpf(alpha), mp.mpf(beta)

    def log_above(k):
        with mp.workdps(250):
            return log_beta(a, b + k + 1) - log_beta(a, b)

    for k in (0, 30, 1e6, 1e13):
        assert_tails(distribution, k, mp.log1p(-mp.exp(log_above(k))), log_above(k))
    k = distribution.isf(0.025).item()
    if k < 1e9:
        assert log_above(k) <= np.log(0.025) < log_above(k - 1)
    else:
        assert_allclose(float(log_above(k)), np.log(0.025), rtol=1e-8)


@pytest.mark.parametrize(
    "distribution", [d.Poisson(1e13 + 0.5), d.Binomial(1e14, 0.3), d.BetaBinomial(1e14, 3e13, 7e13)]
)
def test_large_count_matches_normal_limit(distribution):
    normal = d.Normal(distribution.mean(), distribution.sd())
    region = distribution.hdi(0.95)
    assert_allclose(region.bounds, normal.hdi(0.95).bounds, rtol=0, atol=4)
    assert_allclose(distribution.ppf(0.025), normal.ppf(0.025), rtol=0, atol=4)
    assert 0.95 <= region.mass.item() < 0.950001


def test_heavy_tailed_beta_geometric_hdi_starts_at_zero():
    distribution = d.BetaNegativeBinomial(1, [0.01, 0.5, 3], 2)
    assert_allclose(
        distribution.hdi(0.9).bounds[:, 0].T, [[0, 0, 0], distribution.ppf(0.9)], rtol=1e-7
    )
