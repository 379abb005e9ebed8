"""The three normal families, applied to the logarithms of the values."""

from typing import Any

from priorly import distributions
from priorly.distributions import Normal
from priorly.family import (
    POSITIVE,
    REAL,
    Array,
    Density,
    Family,
    Form,
    Known,
    Moments,
    Sums,
    only_one,
)
from priorly_families.kernels import NormalKernel
from priorly_families.normal import NormalBoth
from priorly_families.normal_mean import NormalMean
from priorly_families.normal_variance import NormalVariance

VALUE_FIELDS = {"values": POSITIVE}
LOG_BASE_FORMULA = "-log(values * sqrt(2 * pi))"
DENSITY_TEMPLATE = "exp(-(log(x) - log_mean)**2 / (2 * {0})) / (x * sqrt(2 * pi * {0}))"
SYMBOLS = {"log_mean": r"\mu", "log_variance": r"\sigma^2"}
DISPLAY_NAMES = {"log_mean": "mean of the logarithms", "log_variance": "variance of the logarithms"}
EXAMPLE_DATA = {"values": [38, 112, 54, 71, 23, 160]}


class OfLogarithms(Family):
    """A mixin that turns a normal family into its lognormal counterpart."""

    name = "lognormal"
    density = Density(DENSITY_TEMPLATE.format("log_variance"), ("0", "inf"))
    expected = "exp(log_mean + log_variance / 2)"
    symbols, words = SYMBOLS, DISPLAY_NAMES

    def outcome(self, size: Array, **parameters: Array) -> distributions.LogNormal:
        only_one(size)
        normal: Any = super().outcome(size, **parameters)
        return distributions.LogNormal(log_mean=normal.location, log_sd=normal.scale)

    def predictive(self, belief: Any, size: Array) -> Any:
        only_one(size)
        log_value: Any = super().predictive(belief, size)
        if isinstance(log_value, Normal):
            return distributions.LogNormal(log_mean=log_value.location, log_sd=log_value.scale)
        return distributions.Exp(log_value)


class LogNormalMean(OfLogarithms, NormalMean):
    about = "Skewed positive amounts whose logarithms have a known standard deviation."
    known = {
        "log_sd": Known(POSITIVE, "the standard deviation of an observation's logarithm"),
        "log_variance": Known(POSITIVE, "its square", instead_of="log_sd"),
    }
    inferred = {"log_mean": REAL}
    forms = (
        Form(
            VALUE_FIELDS,
            (Moments("log(values)"), Sums(total="log(values)", log_base="-log(values)")),
        ),
    )
    kernel = NormalKernel(mean="mean", precision="n / log_sd**2")
    density = Density(DENSITY_TEMPLATE.format("log_sd**2"), ("0", "inf"))
    expected = "exp(log_mean + log_sd**2 / 2)"
    model_latex = r"\log x_i \sim \mathrm{Normal}(\mu, <log_sd>)"
    example = {
        "likelihood": {"family": "lognormal", "log_sd": 0.7},
        "prior": {"family": "normal", "mean": 4, "sd": 1},
        "data": EXAMPLE_DATA,
        "questions": {"median": "exp(log_mean)", "mean": "expected"},
    }


class LogNormalVariance(OfLogarithms, NormalVariance):
    about = "Skewed positive amounts whose logarithms have a known mean."
    known = {"log_mean": Known(REAL, "the mean of an observation's logarithm")}
    inferred = {"log_variance": POSITIVE}
    forms = (
        Form(
            VALUE_FIELDS,
            (Sums(sum_squares="(log(values) - log_mean)**2", n="1", log_base=LOG_BASE_FORMULA),),
        ),
    )
    model_latex = r"\log x_i \sim \mathrm{Normal}(<log_mean>, \sigma)"
    example = {
        "likelihood": {"family": "lognormal", "log_mean": 4},
        "prior": {"family": "inverse_gamma", "shape": 3, "scale": 1},
        "data": EXAMPLE_DATA,
        "questions": {"large": "P(next > 200)"},
    }


class LogNormalBoth(OfLogarithms, NormalBoth):
    about = "Skewed positive amounts, such as order values or durations."
    inferred = {"log_mean": REAL, "log_variance": POSITIVE}
    forms = (Form(VALUE_FIELDS, (Moments("log(values)"), Sums(log_base=LOG_BASE_FORMULA))),)
    model_latex = r"\log x_i \sim \mathrm{Normal}(\mu, \sigma)"
    example = {
        "likelihood": "lognormal",
        "prior": {
            "family": "normal_inverse_gamma",
            "mean": 4,
            "kappa": 0.5,
            "shape": 3,
            "scale": 1,
        },
        "data": EXAMPLE_DATA,
        "questions": {"median": "exp(log_mean)", "large": "P(next > 200)"},
    }
