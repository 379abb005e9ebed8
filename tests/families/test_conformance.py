"""Every built-in family passes the conformance check, and injected defects fail it."""

from dataclasses import replace

import numpy as np
import pytest

import priorly_families
from priorly.distributions import BetaPrime, Gamma, InverseGamma, Normal, NormalInverseGamma
from priorly.family import POSITIVE, REAL, Density, Family, Form, Moments, Sums, check_family
from priorly.family.conformance import ConformanceError
from priorly_families.binomial import BinomialBeta
from priorly_families.exponential import ExponentialGamma
from priorly_families.lognormal import LogNormalBoth
from priorly_families.maxwell import MaxwellGamma
from priorly_families.multinomial import MultinomialDirichlet
from priorly_families.multivariate_normal import MultivariateBoth
from priorly_families.negative_binomial import NegativeBinomialBeta
from priorly_families.normal import NormalBoth
from priorly_families.normal_mean import NormalMean
from priorly_families.normal_variance import NormalVariance
from priorly_families.poisson import PoissonGamma
from priorly_families.priors import GAMMA
from priorly_families.regression import Regression
from priorly_families.weibull import WeibullGamma


@pytest.mark.parametrize("family", priorly_families.priorly_families(), ids=lambda f: f.__name__)
def test_check_family_passes_built_in_family(family):
    passed = {result.check for result in check_family(family) if result.status == "passed"}
    assert passed >= {"posterior", "evidence", "mle", "sequential", "order", "empty data"}


class MinimalFamily(Family):
    """A family with only the required declarations."""

    name, about = "bare", "Waiting times."
    inferred, prior = {"rate": POSITIVE}, GAMMA
    forms = (Form({"values": POSITIVE}, (Sums(n="1", total="values"),)),)
    example = {
        "likelihood": "bare",
        "prior": {"family": "gamma", "shape": 2, "rate": 1},
        "data": {"values": [0.4, 2.5, 1.2]},
    }

    def log_likelihood(self, data, rate):
        return data.n * np.log(rate) - rate * data.total

    def update(self, belief, data):
        return Gamma(belief.shape + data.n, belief.rate + data.total)


def test_check_family_skips_undeclared_features():
    skipped = {f.check: f.detail for f in check_family(MinimalFamily) if f.status == "skipped"}
    assert skipped["mle"] == "the family has no mle"
    assert "posterior" not in skipped


def inject_defect(check, family, **overrides):
    return pytest.param(type(family.__name__, (family,), overrides), check)


def build_biased_update(family, **changes):
    """An `update` whose posterior has each named parameter off by `change(belief, data)`."""

    def update(self, belief, data):
        posterior = family.update(self, belief, data)
        shifts = {name: change(belief, data) for name, change in changes.items()}
        return replace(
            posterior, **{name: getattr(posterior, name) + shift for name, shift in shifts.items()}
        )

    return update


DEFECTS = {
    "scale for rate in the update": inject_defect(
        "posterior", PoissonGamma,
        update=lambda _, b, d: Gamma(b.shape + d.total, 1 / (b.rate + d.exposure)),
    ),
    "scale for rate, hidden by a prior rate of 1": inject_defect(
        "sequential", MinimalFamily,
        update=lambda _, b, d: Gamma(b.shape + d.n, 1 / b.rate + d.total),
    ),
    "scale for rate in the outcome": inject_defect(
        "outcome", MinimalFamily, outcome=lambda _, size, rate: Gamma(size, 1 / rate)
    ),
    "shape and scale swapped in the predictive": inject_defect(
        "predictive", ExponentialGamma,
        predictive=lambda _, b, size: BetaPrime(alpha=size, beta=b.rate, scale=b.shape),
    ),
    "a dropped Jacobian in the data": inject_defect(
        "likelihood", LogNormalBoth,
        forms=(
            Form({"values": POSITIVE}, (Moments("log(values)"), Sums(log_base="-log(2*pi)/2"))),
        ),
    ),
    "a dropped Jacobian in 1/sd": inject_defect(
        "flat priors", NormalVariance,
        named_priors=lambda _: {"scale_invariant": InverseGamma(shape=-0.5, scale=0.0)},
    ),
    "a dropped Jacobian in Jeffreys' prior": inject_defect(
        "jeffreys", MaxwellGamma, named_priors=lambda _: {"jeffreys": Gamma(shape=1.0, rate=0.0)}
    ),
    "n for n/2": inject_defect(
        "posterior", NormalVariance,
        update=build_biased_update(NormalVariance, shape=lambda _, d: d.n / 2),
    ),
    "n for n/2 with two parameters": inject_defect(
        "posterior", NormalBoth, update=build_biased_update(NormalBoth, shape=lambda _, d: d.n / 2)
    ),
    "n for n/2 in a regression": inject_defect(
        "posterior", Regression, update=build_biased_update(Regression, shape=lambda _, d: d.n / 2)
    ),
    "n for n/2 in likelihood and update alike": inject_defect(
        "likelihood", NormalVariance, each=1.0,
    ),
    "one degree of freedom too few": inject_defect(
        "posterior", MultivariateBoth,
        update=build_biased_update(MultivariateBoth, df=lambda *_: -1),
    ),
    "the reference prior called Jeffreys'": inject_defect(
        "jeffreys", NormalBoth,
        named_priors=lambda _: {"jeffreys": NormalInverseGamma(0, 0, -0.5, 0)},
    ),
    "the binomial's Jeffreys prior for another design": inject_defect(
        "jeffreys", NegativeBinomialBeta, jeffreys=(0.5, 0.5)
    ),
    "a reference prior that is not Jeffreys'": inject_defect(
        "reference", MinimalFamily,
        named_priors=lambda _: {"jeffreys": Gamma(0.0, 0.0), "reference": Gamma(0.5, 0.0)},
    ),
    "evidence without its constant": inject_defect(
        "evidence", MultinomialDirichlet,
        log_evidence=lambda self, b, d: Family.log_evidence(self, b, d) + 0.001,
    ),
    "future observations taken as independent": inject_defect(
        "predictive", NormalMean,
        predictive=lambda self, b, n: Normal(n * b.location, n**0.5 * np.hypot(b.scale, self.sd)),
    ),
    "a summary's sd taken with n for n − 1": inject_defect(
        "summaries", NormalBoth,
        forms=(
            NormalBoth.forms[0],
            replace(NormalBoth.forms[1], statistics=(Moments("mean", "n", "n * sd**2"),)),
        ),
    ),
    "0/0 where there are no rows": inject_defect(
        "empty data", MinimalFamily,
        update=build_biased_update(MinimalFamily, rate=lambda _, d: 0 * d.total / d.n),
    ),
    "groups added together": inject_defect(
        "groups", MinimalFamily, update=lambda _, b, d: Gamma(b.shape + d.n, b.rate + d.total.sum())
    ),
    "a reciprocal estimate": inject_defect(
        "mle", MinimalFamily, mle=lambda _, d: {"rate": d.total / d.n},
    ),
    "a wrong mean": inject_defect("expected", NegativeBinomialBeta, expected="successes / p"),
    "a mean that questions cannot read": inject_defect(
        "expected", WeibullGamma, __init__=Family.__init__,
        expected="exp(lgamma(1 + 1 / shape)) * rate**(-1 / shape)",
    ),
    "a misprinted density": inject_defect(
        "density", MinimalFamily, density=Density("exp(-x / rate) / rate", ("0", "inf"))
    ),
    "a formula with an unknown name": inject_defect(
        "declarations", BinomialBeta, model_latex="<trails>"
    ),
    "data that fit no form": inject_defect(
        "example", MinimalFamily, forms=(Form({"x": REAL}, ()),),
    ),
}  # fmt: skip


@pytest.mark.parametrize(("family", "check"), DEFECTS.values(), ids=DEFECTS)
def test_check_family_detects_defect(family, check):
    with pytest.raises(ConformanceError) as exc_info:
        check_family(family)
    details = {result.check: result.detail for result in exc_info.value.failures}
    assert "Error" not in details[check]
