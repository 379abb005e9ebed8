"""Families that declare only a kernel and a density, against SciPy and the conformance check."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

from priorly.distributions import Beta, Gamma, InverseGamma, Normal
from priorly.family import (
    COUNT,
    POSITIVE,
    PROBABILITY,
    REAL,
    Density,
    Family,
    Form,
    Known,
    Moments,
    Statistics,
    Sums,
    Undeclared,
    check_family,
)
from priorly.family.conformance import ConformanceError
from priorly.family.kernel import format_formula_latex
from priorly_families.kernels import BetaKernel, GammaKernel, InverseGammaKernel, NormalKernel


class Rayleigh(Family):
    name, about = "rayleigh", "Magnitudes."
    inferred = {"precision": POSITIVE}
    density = Density("precision * x * exp(-precision * x**2 / 2)", ("0", "inf"))
    forms = (
        Form({"values": POSITIVE}, (Sums(n="1", sum_squares="values**2", log_base="log(values)"),)),
    )
    kernel = GammaKernel(shape="n", rate="sum_squares / 2")
    example = {
        "likelihood": name,
        "prior": {"family": "gamma", "shape": 2, "rate": 7},
        "data": {"values": [1.4, 2.9, 0.8]},
    }


class LaplaceScale(Family):
    name, about = "laplace_scale", "A density with a kink."
    known, inferred = {"location": Known(REAL)}, {"scale": POSITIVE}
    density = Density("exp(-abs(x - location) / scale) / (2 * scale)")
    forms = (
        Form({"values": REAL}, (Sums(n="1", gap="abs(values - location)", log_base="-log(2)"),)),
    )
    kernel = InverseGammaKernel(shape="n", scale="gap")
    example = {
        "likelihood": {"family": name, "location": 3},
        "prior": {"family": "inverse_gamma", "shape": 4, "scale": 5},
        "data": {"values": [1.4, 3.9, 0.8]},
    }


class Pascal(Family):
    name, about = "pascal", "Failures before the third success."
    inferred = {"chance": PROBABILITY}
    density = Density("choose(x + 2, x) * chance**3 * (1 - chance)**x", ("0", "inf"), True)
    sums = Sums(n="1", total="values", log_base="log((values + 1) * (values + 2) / 2)")
    forms = (Form({"values": COUNT}, (sums,)),)
    kernel = BetaKernel(alpha="3 * n", beta="total", jeffreys=(0, 0.5))
    example = {
        "likelihood": name,
        "prior": {"family": "beta", "alpha": 4, "beta": 5},
        "data": {"values": [1, 6, 2]},
    }


class HalvedNormal(Family):
    name, about = "halved", "Normal values about half of the parameter."
    known, inferred = {"sd": Known(POSITIVE)}, {"mean": REAL}
    density = Density("exp(-(x - mean / 2)**2 / (2 * sd**2)) / (sd * sqrt(2 * pi))")
    sums = Sums(total="values", log_base="-log(sd * sqrt(2 * pi))")
    forms = (Form({"values": REAL}, (Moments("values"), sums)),)
    kernel = NormalKernel(
        mean="2 * total / n", precision="n / (4 * sd**2)", residual="sum_squares / sd**2"
    )
    example = {
        "likelihood": {"family": name, "sd": 1.5},
        "prior": {"family": "normal", "mean": 1, "sd": 2},
        "data": {"values": [1.4, 3.9, -0.8]},
    }


@pytest.mark.parametrize("family", [Rayleigh, LaplaceScale, Pascal, HalvedNormal])
def test_kernel_family_passes_conformance_check(family):
    skipped = {result.check for result in check_family(family) if result.status != "passed"}
    assert skipped == {"expected", "experiments", "summaries"}


@pytest.mark.parametrize(
    ("family", "belief", "reference_belief", "compute_cdf"),
    [
        (
            Rayleigh({}),
            Gamma(6.0, 2.0),
            stats.gamma(6, 0, 0.5),
            lambda precision: stats.rayleigh.cdf(2, 0, precision**-0.5),
        ),
        (
            LaplaceScale({"location": 3}),
            InverseGamma(6.0, 2.0),
            stats.invgamma(6, 0, 2),
            lambda scale: stats.laplace.cdf(2, 3, scale),
        ),
        (Pascal({}), Beta(6.0, 2.0), stats.beta(6, 2), lambda p: stats.nbinom.cdf(2, 3, p)),
        (
            HalvedNormal({"sd": 1.5}),
            Normal(1.0, 2.0),
            stats.norm(1, 2),
            lambda mean: stats.norm.cdf(2, mean / 2, 1.5),
        ),
    ],
)
def test_density_predictive_matches_quadrature(family, belief, reference_belief, compute_cdf):
    expected, _ = integrate.quad(
        lambda theta: compute_cdf(theta) * reference_belief.pdf(theta),
        *reference_belief.support(),
        epsabs=1e-11,
    )
    assert family.predictive(belief, 1.0).cdf(2.0) == approx(expected, rel=1e-8)


def test_density_outcome_stays_finite_where_density_underflows():
    actual = Rayleigh({}).outcome(1.0, precision=4.0).logpdf(np.array([100.0, 0, -1, np.inf]))
    assert actual == approx([stats.rayleigh.logpdf(100, 0, 0.5), -np.inf, -np.inf, -np.inf])
    actual = Pascal({}).outcome(1.0, chance=0.3).logpdf(np.array([5000.0, 0, 0.5]))
    assert actual == approx(stats.nbinom.logpmf([5000, 0, 0.5], 3, 0.3), rel=1e-12)


def test_density_outcome_rejects_sum():
    with pytest.raises(Undeclared, match="total of this many observations"):
        Rayleigh({}).outcome(2.0, precision=1.0)


def test_family_members_override_kernel():
    class Mixin:
        def remedy(self, posterior):
            return "a larger sample"

    class Overriding(Mixin, Family):
        inferred, kernel = Rayleigh.inferred, Rayleigh.kernel
        update_latex = {}

        def mle(self, data):
            return {"precision": 2 * super().mle(data)["precision"]}

    family, data = (
        Overriding({}),
        Statistics({"n": np.array([3.0]), "sum_squares": np.array([12.0])}),
    )
    assert family.mle(data)["precision"] == approx(1)
    assert (family.remedy(Gamma(0.0, 0.0)), family.update_latex) == ("a larger sample", {})


def test_subclass_replaces_kernel():
    class Maxwell(Rayleigh):
        kernel = GammaKernel(shape="1.5 * n", rate="sum_squares / 2", shape_requires="a speed")

    data = Statistics({"n": np.array([4.0]), "sum_squares": np.array([12.0])})
    assert Maxwell({}).update(Gamma(1.0, 1.0), data).shape == approx(7)
    assert Maxwell({}).remedy(Gamma(0.0, 0.0)) == "a speed"
    assert Maxwell.update_latex["shape"] == r"<prior.shape> + 1.5 \cdot <n>"
    assert Rayleigh.update_latex["shape"] == "<prior.shape> + <n>"


def test_beta_kernel_omits_undeclared_jeffreys_prior():
    family = type("Unplanned", (Pascal,), {"kernel": BetaKernel(alpha="3 * n", beta="total")})
    assert set(family({}).named_priors()) == {"uniform", "haldane", "scale_invariant"}


def test_check_family_names_unknown_statistic_in_kernel():
    family = type("Misspelt", (Rayleigh,), {"kernel": GammaKernel(shape="n", rate="sqares / 2")})
    with pytest.raises(ConformanceError, match="`sqares / 2` uses `sqares`, which is no statistic"):
        check_family(family)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("a - (b - c)", "<a> - (<b> - <c>)"),
        ("(a + b) / (2 * c**2)", r"(<a> + <b>) / (2 \cdot {<c>}^2)"),
        ("-a * pi", r"(-<a>) \cdot \pi"),
        ("sqrt(a) + b**3", r"\sqrt{<a>} + {<b>}^{3}"),
    ],
)
def test_format_formula_latex_keeps_precedence(formula, expected):
    assert format_formula_latex(formula) == expected
