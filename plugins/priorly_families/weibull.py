"""Lifetimes whose hazard rises or falls as a known power of time."""

from collections.abc import Mapping
from typing import Any

from scipy.special import gamma

from priorly import distributions
from priorly.distributions import Gamma
from priorly.family import BINARY, POSITIVE, Array, Density, Form, Known, Sums, only_one
from priorly_families.common.rate import GammaTotal
from priorly_families.exponential import UNTIL_EVENTS, ExponentialGamma

SUMS = Sums(
    events="event",
    time="values**shape",
    log_base="event * (log(shape) + (shape - 1) * log(values))",
)


class WeibullGamma(GammaTotal):
    name = "weibull"
    about = "Lifetimes that survive past x with probability exp(−rate·x^shape), censored or not."
    known = {"shape": Known(POSITIVE, "above 1 the hazard rises with age; below 1 it falls")}
    inferred = {"rate": POSITIVE}
    forms = (Form({"values": POSITIVE, "event": BINARY}, (SUMS,), defaults={"event": 1}),)
    kernel = ExponentialGamma.kernel
    density = Density("rate * shape * x**(shape - 1) * exp(-rate * x**shape)", ("0", "inf"))
    expected = "gamma(1 + 1 / shape) * rate**(-1 / shape)"
    counted_by, unit = "events", ("event", "events")
    experiments = (UNTIL_EVENTS,)
    symbols, words = {"rate": r"\lambda"}, {"rate": "rate"}
    model_latex = r"P(t_i > t) = \exp(-\lambda \, t^{<shape>})"
    example = {
        "likelihood": {"family": "weibull", "shape": 2},
        "prior": {"family": "gamma", "shape": 2, "rate": 150},
        "data": {"values": [7.5, 11, 4.2, 12, 12], "event": [1, 1, 1, 0, 0]},
        "questions": {"outlasts_five": "P(next > 5)", "mean_life": "expected"},
    }

    def __init__(self, values: Mapping[str, Any], labels: tuple[str, ...] = ()):
        super().__init__(values, labels)
        # The question language has no gamma function, so its value is substituted.
        self.expected = f"{gamma(1 + 1 / values['shape'])} * rate**(-1 / shape)"

    def outcome(self, size: Array, **parameters: Array) -> distributions.Power:
        only_one(size)
        return distributions.Power(
            super().outcome(size, **parameters), power=1 / self.values["shape"]
        )

    def predictive(self, belief: Gamma, size: Array) -> distributions.Power:
        only_one(size)
        return distributions.Power(super().predictive(belief, size), power=1 / self.values["shape"])
