"""Multivariate distributions, against SciPy's densities and their own samples."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from priorly import distributions as d
from priorly.numerics.extended_float import ExtendedFloat

LABELS = ("a", "b", "c")
MEAN = np.array([1.0, -2.0, 0.5])
MATRIX = np.array([[2.0, 0.6, -0.3], [0.6, 1.0, 0.2], [-0.3, 0.2, 0.5]])
ROOT = np.linalg.cholesky(MATRIX)
ALPHA = np.array([2.5, 7.0, 1.2])
PROBABILITIES = ALPHA / ALPHA.sum()


def normal_logpdf(x, covariance):
    return stats.multivariate_normal(MEAN, covariance).logpdf(x)


def inverse_wishart_logpdf(x):
    return stats.invwishart(9, MATRIX).logpdf(x.reshape(3, 3))


JOINTS = {
    "Dirichlet": (d.Dirichlet(ALPHA, LABELS), stats.dirichlet(ALPHA).logpdf),
    "multinomial": (
        d.Multinomial(12, PROBABILITIES, LABELS),
        stats.multinomial(12, PROBABILITIES).logpmf,
    ),
    "Dirichlet-multinomial": (
        d.DirichletMultinomial(12, ALPHA, LABELS),
        stats.dirichlet_multinomial(ALPHA, 12).logpmf,
    ),
    "normal": (d.MultivariateNormal(MEAN, MATRIX, LABELS), lambda x: normal_logpdf(x, MATRIX)),
    "Student": (
        d.MultivariateT(7, MEAN, ROOT, LABELS),
        stats.multivariate_t(MEAN, MATRIX, df=7).logpdf,
    ),
    "normal-inverse-gamma": (
        d.NormalInverseGamma(1, 3, 5, 2),
        lambda x: stats.normal_inverse_gamma(1, 3, 5, 2).logpdf(*x),
    ),
    "linear model": (
        d.LinearModel(MEAN, MATRIX, ROOT.T, 5, 2, LABELS),
        lambda x: (
            normal_logpdf(x[:3], x[3] * np.linalg.inv(MATRIX))
            + stats.invgamma(5, scale=2).logpdf(x[3])
        ),
    ),
    "inverse Wishart": (d.InverseWishart(9, MATRIX, LABELS), inverse_wishart_logpdf),
    "normal-inverse-Wishart": (
        d.NormalInverseWishart(MEAN, 3, 9, MATRIX, LABELS),
        lambda x: normal_logpdf(x[:3], x[3:].reshape(3, 3) / 3) + inverse_wishart_logpdf(x[3:]),
    ),
}


def draw_samples(joint, log2_count):
    uniforms = stats.qmc.Sobol(joint.dimension, seed=1).random_base2(log2_count)
    return joint.from_unit(uniforms.T[..., None])


@pytest.mark.parametrize("name", JOINTS)
def test_joint_logpdf_matches_scipy(name):
    joint, logpdf = JOINTS[name]
    values = draw_samples(joint, 2)
    rows = np.hstack([values[key] for key in joint.keys])
    assert_allclose(joint.logpdf(values).ravel(), [logpdf(row) for row in rows], rtol=1e-11)


def assert_cdf_matches_sample(distribution, sample):
    points = np.quantile(sample, [0.1, 0.5, 0.9], method="lower")[:, None]
    assert_allclose(
        distribution.cdf(points).ravel(), (sample.ravel() <= points).mean(axis=1), atol=0.012
    )


@pytest.mark.parametrize("name", JOINTS)
def test_marginals_and_sums_match_samples(name):
    joint, _ = JOINTS[name]
    values = draw_samples(joint, 12)
    for key in joint.keys[:5]:
        distribution = joint.marginal(key)
        assert_cdf_matches_sample(distribution, values[key])
        assert_allclose(distribution.mean(), values[key].mean(), atol=0.03 * values[key].std())
    first, second, *_ = joint.keys
    if (total := joint.linear({first: 1.0, second: 1.0})) is not None:
        assert_cdf_matches_sample(total, values[first] + values[second])


@pytest.mark.parametrize("name", [name for name in JOINTS if name != "inverse Wishart"])
def test_conditionals_average_to_the_marginal(name):
    joint, _ = JOINTS[name]
    first, second, *_ = joint.keys
    distribution = joint.marginal(first)
    x = distribution.ppf(0.3)
    conditional = joint.conditional(first, second, draw_samples(joint, 12)[second])
    assert_allclose(conditional.cdf(x).mean(), distribution.cdf(x), atol=0.003)


@pytest.mark.parametrize("name", ["Dirichlet", "multinomial", "Dirichlet-multinomial"])
def test_condition_on_satisfies_chain_rule(name):
    joint, _ = JOINTS[name]
    values, (first, *remaining) = draw_samples(joint, 3), joint.keys
    total, fixed = (
        joint.marginal(first).logpdf(values[first]),
        {first: ExtendedFloat(values[first])},
    )
    for key in remaining:
        if (distribution := joint.condition_on(key, fixed)) is not None:
            total = total + distribution.logpdf(values[key])
        fixed[key] = ExtendedFloat(values[key])
    assert_allclose(total, joint.logpdf(values), rtol=1e-12)


def test_condition_on_determines_last_count():
    joint, _ = JOINTS["Dirichlet-multinomial"]
    first, second, third = joint.keys
    last = joint.condition_on(third, {first: ExtendedFloat([3, 12]), second: ExtendedFloat([4, 0])})
    assert_allclose([last.mean(), last.ppf(0.01), last.mode(), last.sd()], [[5, 0]] * 3 + [[0, 0]])
    assert_allclose(last.cdf([[4], [5]]), [[0, 1], [1, 1]])
