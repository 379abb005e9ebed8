"""Normal observations about a known mean."""

from typing import Any

import numpy as np

from priorly import distributions
from priorly.distributions import InverseGamma, Normal
from priorly.family import (
    NONNEGATIVE,
    POSITIVE,
    POSITIVE_COUNT,
    REAL,
    Array,
    Density,
    Experiment,
    Form,
    Known,
    Sums,
    ratio,
)
from priorly_families.common.rate import InverseRate, build_log_base_formula
from priorly_families.kernels import InverseGammaKernel

NORMAL_DENSITY = Density("exp(-(x - mean)**2 / (2 * variance)) / sqrt(2 * pi * variance)")
RAW_SUMS = Sums(sum_squares="(values - mean)**2", n="1", log_base="-log(2 * pi) / 2")
SUMMARY_SUMS = Sums(
    sum_squares="sum_squares", n="n", log_base=build_log_base_formula("sum_squares", "n / 2", 0.5)
)


class NormalVariance(InverseRate):
    name = "normal"
    about = "Measurements with a known mean and an unknown variance."
    known = {"mean": Known(REAL, "the mean of one observation")}
    inferred = {"variance": POSITIVE}
    forms: Any = (
        Form({"values": REAL}, (RAW_SUMS,)),
        Form({"sum_squares": NONNEGATIVE, "n": POSITIVE_COUNT}, (SUMMARY_SUMS,)),
    )
    kernel = InverseGammaKernel(
        shape="n / 2",
        scale="sum_squares / 2",
        scale_requires="at least one value that differs from the known mean",
    )
    density = NORMAL_DENSITY
    expected = "mean"
    experiments = (Experiment("sum_squares", "n"),)
    symbols, words = {"variance": r"\sigma^2"}, {"variance": "variance"}
    model_latex = r"x_i \sim \mathrm{Normal}(<mean>, \sigma)"
    example = {
        "likelihood": {"family": "normal", "mean": 20},
        "prior": {"family": "inverse_gamma", "shape": 3, "scale": 0.5},
        "data": {"values": [20.3, 19.4, 20.1, 20.7, 19.8]},
        "questions": {"sd": "sqrt(variance)", "in_tolerance": "P(19 < next < 21)"},
    }

    def outcome(self, size: Array, **parameters: Array) -> Any:
        (mean,), (variance,) = self.values.values(), parameters.values()
        return Normal(location=size * mean, scale=np.sqrt(size * variance))

    def predictive(self, belief: InverseGamma, size: Array) -> Any:
        (mean,) = self.values.values()
        with np.errstate(invalid="ignore"):
            scale = np.sqrt(size * ratio(belief.scale, belief.shape))
        return distributions.StudentT(df=2 * belief.shape, location=size * mean, scale=scale)
