"""Heavy-tailed amounts above a known threshold."""

from priorly import distributions
from priorly.distributions import Gamma
from priorly.family import POSITIVE, Array, Density, Experiment, Form, Known, Rule, Sums, only_one
from priorly_families.common.rate import GammaTotal
from priorly_families.kernels import GammaKernel

SUMS = Sums(log_excess="log1p((values - scale) / scale)", n="1", log_base="-log(values)")
MIN_VALUE_RULE = Rule(
    "values >= scale",
    "a value is below the likelihood's `scale`",
    "Keep only the values of at least `scale`. Lower `scale` only if the Pareto tail does "
    "start lower: `shape` is estimated relative to it.",
)


class ParetoGamma(GammaTotal):
    name = "pareto"
    about = "Heavy-tailed amounts above a known threshold: claims, incomes, file sizes."
    known = {"scale": Known(POSITIVE, "the smallest possible value")}
    inferred = {"shape": POSITIVE}
    forms = (Form({"values": POSITIVE}, (SUMS,), rules=(MIN_VALUE_RULE,)),)
    kernel = GammaKernel(
        shape="n", rate="log_excess", rate_requires="at least one value above `scale`"
    )
    density = Density("shape * scale**shape / x**(shape + 1)", ("scale", "inf"))
    expected = "scale * shape / max(shape - 1, 0)"
    experiments = (Experiment("log_excess", "n"),)
    symbols, words = {"shape": r"\alpha"}, {"shape": "tail index"}
    model_latex = r"x_i \sim \mathrm{Pareto}(\alpha, <scale>)"
    example = {
        "likelihood": {"family": "pareto", "scale": 10},
        "prior": {"family": "gamma", "shape": 4, "rate": 2},
        "data": {"values": [12, 31, 10.8, 17, 64, 14]},
        "questions": {"finite_mean": "P(shape > 1)", "very_large": "P(next > 100)"},
    }

    def outcome(self, size: Array, **parameters: Array) -> distributions.Pareto:
        only_one(size)
        return distributions.Pareto(shape=parameters["shape"], scale=self.values["scale"])

    def predictive(self, belief: Gamma, size: Array) -> distributions.Exp:
        only_one(size)
        return distributions.Exp(super().predictive(belief, size), scale=self.values["scale"])
