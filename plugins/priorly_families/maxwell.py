"""Speeds of particles in a gas."""

from priorly import distributions
from priorly.distributions import Gamma
from priorly.family import (
    POSITIVE,
    POSITIVE_COUNT,
    Array,
    Density,
    Experiment,
    Form,
    Sums,
    only_one,
)
from priorly_families.common.rate import GammaTotal, build_log_base_formula
from priorly_families.kernels import GammaKernel

RAW_SUMS = Sums(sum_squares="values**2", n="1", log_base="log(2 / pi) / 2 + 2 * log(values)")
SUMMARY_SUMS = Sums(
    sum_squares="sum_squares", n="n", log_base=build_log_base_formula("sum_squares", "1.5 * n", 0.5)
)


class MaxwellGamma(GammaTotal):
    name = "maxwell"
    about = "Speeds: the length of a vector of three independent normal components."
    inferred = {"precision": POSITIVE}
    forms = (
        Form({"values": POSITIVE}, (RAW_SUMS,)),
        Form({"sum_squares": POSITIVE, "n": POSITIVE_COUNT}, (SUMMARY_SUMS,)),
    )
    kernel = GammaKernel(shape="3 * n / 2", rate="sum_squares / 2")
    density = Density(
        "sqrt(2 / pi) * precision**(3 / 2) * x**2 * exp(-precision * x**2 / 2)", ("0", "inf")
    )
    expected = "sqrt(8 / (pi * precision))"
    experiments = (Experiment("sum_squares", "n"),)
    symbols, words = {"precision": r"\theta"}, {"precision": "precision of each component"}
    model_latex = r"f(x_i) = \sqrt{2 / \pi} \; \theta^{3/2} x_i^2 \exp(-\theta x_i^2 / 2)"
    example = {
        "likelihood": "maxwell",
        "prior": {"family": "gamma", "shape": 2, "rate": 7},
        "data": {"values": [2.9, 4.4, 1.8, 3.5]},
        "questions": {"mean_speed": "expected", "fast": "P(next > 6)"},
    }

    def outcome(self, size: Array, **parameters: Array) -> distributions.Power:
        only_one(size)
        return distributions.Power(super().outcome(size, **parameters), power=0.5)

    def predictive(self, belief: Gamma, size: Array) -> distributions.Power:
        only_one(size)
        return distributions.Power(super().predictive(belief, size), power=0.5)
