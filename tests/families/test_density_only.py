"""Prediction and sampling for a family whose outcome has only `support` and `logpdf`."""

from dataclasses import dataclass

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

from priorly.distributions import Beta, Gamma
from priorly.distributions.named import Named, Parameter
from priorly.distributions.points import impossible, plain
from priorly.family import POSITIVE, POSITIVE_COUNT, PROBABILITY, Family, Form, Sums, check_family
from priorly.family.conformance import ConformanceError
from priorly.family.density_only import sample_outcome
from priorly_families.priors import BETA, GAMMA

RNG = np.random.default_rng(7)
UNIFORMS = RNG.random((5, 400))


@dataclass(frozen=True, eq=False)
class InverseGaussian(Named):
    """Inverse Gaussian with a mean of 1."""

    shape: Parameter

    def support(self):
        return np.zeros(self.batch), np.full(self.batch, np.inf)

    @np.errstate(all="ignore")
    def logpdf(self, x):
        x = plain(x)
        log = np.log(self.shape / (2 * np.pi * x**3)) / 2 - self.shape * (x - 1) ** 2 / (2 * x)
        return impossible(log, x <= 0)


class Wald(Family):
    name, about = "wald", "First passage times."
    inferred, prior = {"shape": POSITIVE}, GAMMA
    forms = (Form({"values": POSITIVE}, (Sums(n="1", gap="(values - 1)**2 / (2 * values)"),)),)

    def log_likelihood(self, data, shape):
        return data.n / 2 * np.log(shape) - shape * data.gap

    def update(self, belief, data):
        return Gamma(shape=belief.shape + data.n / 2, rate=belief.rate + data.gap)

    def outcome(self, size, shape):
        return InverseGaussian(shape=shape)


@dataclass(frozen=True, eq=False)
class UnmaskedGeometric(Named):
    """A geometric distribution whose `logpdf` is wrongly finite outside the support."""

    p: Parameter
    discrete = True

    def support(self):
        return np.ones(self.batch), np.full(self.batch, np.inf)

    def logpdf(self, x):
        return np.log(self.p) + (plain(x) - 1) * np.log1p(-self.p)


class GeometricFamily(Family):
    name, about = "tries", "Tries up to the first success."
    inferred, prior = {"p": PROBABILITY}, BETA
    forms = (Form({"values": POSITIVE_COUNT}, (Sums(n="1", failures="values - 1"),)),)
    example = {
        "likelihood": "tries",
        "prior": {"family": "beta", "alpha": 4, "beta": 5},
        "data": {"values": [1, 4, 2]},
    }

    def log_likelihood(self, data, p):
        return data.n * np.log(p) + data.failures * np.log1p(-p)

    def update(self, belief, data):
        return Beta(alpha=belief.alpha + data.n, beta=belief.beta + data.failures)

    def outcome(self, size, p):
        return UnmaskedGeometric(p=p)


def compute_inverse_gaussian_cdf(x, shape):
    return stats.invgauss.cdf(x, 1 / shape, scale=shape)


def test_continuous_predictive_matches_quadrature():
    predictive = Wald({}).predictive(Gamma(shape=6.0, rate=2.0), 1.0)
    median = predictive.ppf(0.5).item()
    cdf = integrate.quad(
        lambda s: compute_inverse_gaussian_cdf(median, s) * stats.gamma.pdf(s, 6, 0, 0.5), 0, 40
    )
    assert cdf[0] == approx(0.5, rel=1e-8)
    # The variance given the shape is 1 / shape, whose mean is rate / (6 - 1).
    assert [predictive.mean().item(), predictive.sd().item()] == approx([1, 0.4**0.5], rel=1e-8)


def test_discrete_predictive_matches_beta_negative_binomial():
    predictive, expected = (
        GeometricFamily({}).predictive(Beta(4.0, 5.0), 1.0),
        stats.betanbinom(1, 4, 5, loc=1),
    )
    assert predictive.sf(3.0) == approx(expected.sf(3), rel=1e-8)
    assert predictive.ppf(0.975) == expected.ppf(0.975)
    assert predictive.mean() == approx(expected.mean(), rel=1e-8)


@pytest.mark.parametrize(
    "shape", [np.array([3.0]), RNG.choice([0.5, 9.0], 400), RNG.gamma(0.8, 1, 400)]
)
def test_sample_outcome_inverts_continuous_cdf(shape):
    assert compute_inverse_gaussian_cdf(
        sample_outcome(Wald({}), {"shape": shape}, UNIFORMS), shape
    ) == approx(UNIFORMS, abs=2e-5)


@pytest.mark.parametrize("p", [np.array([0.01]), RNG.beta(4, 5, 400)])
def test_sample_outcome_inverts_discrete_cdf(p):
    assert (
        sample_outcome(GeometricFamily({}), {"p": p}, UNIFORMS) == stats.geom.ppf(UNIFORMS, p)
    ).all()


def test_check_family_detects_mass_outside_support():
    with pytest.raises(ConformanceError, match=r"density of `outcome` at 0 is .* its support"):
        check_family(GeometricFamily)
