"""Empirical Bayes against maxima found in high precision."""

import mpmath as mp
import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special

# Hits in the first 45 at-bats of 1970: Efron and Morris, JASA 70 (1975).
HITS = [18, 17, 16, 15, 14, 14, 13, 12, 11, 11, 10, 10, 10, 10, 10, 9, 8, 7]


def beta_evidence(a, b, y, n):
    return mp.log(mp.beta(a + y, b + n - y) / mp.beta(a, b))


def gamma_evidence(a, b, y, n):
    return mp.loggamma(a + y) - mp.loggamma(a) + a * mp.log(b) - (a + y) * mp.log(b + n)


def normal_evidence(mean, sd, y, se):
    return mp.log(mp.npdf(y, mean, mp.hypot(sd, se)))


def get_prior_parameters(result):
    _, *parameters = result["groups"]["g0"]["prior"].values()
    return parameters


@pytest.mark.parametrize(
    ("likelihood", "evidence", "first", "second"),
    [
        ("binomial", beta_evidence, [3, 14, 0, 9, 22, 0], [40, 52, 31, 77, 60, 0]),
        ("binomial", beta_evidence, HITS, [45] * 18),
        ("binomial", beta_evidence, [2, 5, 0, 11], [10**12] * 4),
        ("binomial", beta_evidence, [10**13, 2 * 10**13, 7 * 10**13], [10**15] * 3),
        ("poisson", gamma_evidence, [2, 19, 0, 41, 7], [3.5, 7.1, 2.2, 30, 12.4]),
        ("poisson", gamma_evidence, [3, 0, 0], [1e-50, 2e-50, 3e-50]),
        ("exponential", gamma_evidence, [3, 0, 17, 12], [100, 50, 120, 900]),
        ("normal_estimate", normal_evidence, [1.2, -0.4, 3.3, 0.8], [0.3, 1, 0.5, 0.001]),
        ("normal_estimate", normal_evidence, [-1.3, 1.3], [1, 1]),
    ],
)
def test_empirical_bayes_maximises_evidence(run_pooled, likelihood, evidence, first, second):
    result = run_pooled(likelihood, first, second, "empirical_bayes")
    actual = get_prior_parameters(result)
    scales = [abs(x) or 1 for x in actual] if evidence is not normal_evidence else [1, 1]

    def total_evidence(*point):
        parameters = [x * scale for x, scale in zip(point, scales, strict=True)]
        return mp.fsum(evidence(*parameters, y, n) for y, n in zip(first, second, strict=True))

    with mp.workdps(60):
        gradient = [
            lambda *point, order=order: mp.diff(total_evidence, point, order)
            for order in ((1, 0), (0, 1))
        ]
        start = [x / scale for x, scale in zip(actual, scales, strict=True)]
        expected = [float(x) for x in mp.findroot(gradient, start)]
        assert total_evidence(*expected) > max(
            total_evidence(expected[0] * k, expected[1] * k) for k in (0.9, 1.1)
        )
    assert start == approx(expected, rel=1e-8, abs=1e-9)
    assert result["groups"]["g0"]["log_evidence"] is None
    assert "ignore its own uncertainty" in result["notes"][0]


def test_empirical_bayes_finds_global_maximum(run_pooled):
    """Precise groups that agree give a local maximum at 0; noisy ones give a higher one."""
    y = np.array([0, 0, 0, 40, -35, 28, -44, 31, -27.0])
    se = np.array([0.01] * 3 + [8] * 6)
    sds = np.geomspace(1e-6, 1e3, 40_000)[:, None]
    weights = 1 / (se**2 + sds**2)
    residuals = y - (weights @ y / weights.sum(axis=1))[:, None]
    profile = (np.log(weights) - weights * residuals**2).sum(axis=1)
    assert profile[0] > profile[10_000]
    actual = get_prior_parameters(run_pooled("normal_estimate", y, se, "empirical_bayes"))
    assert actual[1] == approx(sds[profile.argmax(), 0], rel=1e-3)


def test_empirical_bayes_with_many_groups(run_pooled):
    rng = np.random.default_rng(3)
    n = rng.integers(5, 3000, 4000)
    y = rng.binomial(n, rng.beta(3, 30, 4000))

    def compute_score(point):
        a, b = point
        shared = special.psi(a + b) - special.psi(a + b + n)
        group_terms = special.psi(a + y) - special.psi(a), special.psi(b + n - y) - special.psi(b)
        return (group_terms + shared).sum(axis=1)

    expected = optimize.fsolve(compute_score, [3, 30], xtol=1e-12)
    assert get_prior_parameters(run_pooled("binomial", y, n, "empirical_bayes")) == approx(
        expected, rel=1e-8
    )
