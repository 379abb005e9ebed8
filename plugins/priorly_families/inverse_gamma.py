"""Inverse gamma observations of known shape."""

from priorly.distributions import BetaPrime, Gamma, InverseGamma
from priorly.family import POSITIVE, Array, Density, Experiment, Form, Known, Sums, only_one, ratio
from priorly_families.common.rate import GammaTotal
from priorly_families.kernels import GammaKernel

SUMS = Sums(reciprocals="1 / values", n="1", log_base="-(shape + 1) * log(values) - lgamma(shape)")


class InverseGammaScale(GammaTotal):
    name = "inverse_gamma"
    about = "Positive amounts whose reciprocals have a gamma distribution of known shape."
    known = {"shape": Known(POSITIVE, "the shape of each observation's distribution")}
    inferred = {"scale": POSITIVE}
    forms = (Form({"values": POSITIVE}, (SUMS,)),)
    kernel = GammaKernel(shape="n * shape", rate="reciprocals")
    density = Density(
        "scale**shape * x**(-shape - 1) * exp(-scale / x) / gamma(shape)", ("0", "inf")
    )
    expected = "scale / max(shape - 1, 0)"
    experiments = (Experiment("reciprocals", "n"),)
    symbols, words = {"scale": r"\beta"}, {"scale": "scale"}
    model_latex = r"x_i \sim \mathrm{InvGamma}(<shape>, \beta)"
    example = {
        "likelihood": {"family": "inverse_gamma", "shape": 4},
        "prior": {"family": "gamma", "shape": 3, "rate": 0.5},
        "data": {"values": [1.9, 3.2, 1.1, 2.4]},
        "questions": {"typical": "expected", "large": "P(next > 5)"},
    }

    def outcome(self, size: Array, **parameters: Array) -> InverseGamma:
        only_one(size)
        return InverseGamma(shape=self.each, scale=parameters["scale"])

    def predictive(self, belief: Gamma, size: Array) -> BetaPrime:
        only_one(size)
        return BetaPrime(alpha=belief.shape, beta=self.each, scale=ratio(1.0, belief.rate))
