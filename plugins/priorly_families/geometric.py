"""Failures before the first success."""

from priorly.family import Density
from priorly_families.common.proportion import Proportion
from priorly_families.kernels import BetaKernel
from priorly_families.negative_binomial import NegativeBinomialBeta, build_negative_binomial_forms


class GeometricBeta(NegativeBinomialBeta):
    name = "geometric"
    about = "Failures before the first success."
    known = {**Proportion.known}
    forms = build_negative_binomial_forms("1")
    kernel = BetaKernel(alpha="n", beta="total", jeffreys=(0, 0.5))
    density = Density("p * (1 - p)**x", ("0", "inf"), discrete=True)
    expected = "(1 - p) / p"
    successes_per_run = 1.0
    model_latex = r"x_i \sim \mathrm{Geometric}(p)"
    example = {
        "likelihood": "geometric",
        "prior": {"family": "beta", "alpha": 2, "beta": 4},
        "data": {"values": [2, 0, 5, 1, 3]},
        "questions": {"first_try": "P(next == 0)"},
    }
