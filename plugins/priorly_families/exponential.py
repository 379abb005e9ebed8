"""Lifetimes with a constant hazard, some of them censored."""

from typing import Any

from priorly.distributions import Gamma, NegativeBinomial, Poisson
from priorly.family import (
    BINARY,
    COUNT,
    NONNEGATIVE,
    POSITIVE,
    Array,
    Density,
    Experiment,
    Form,
    Sums,
    ratio,
)
from priorly_families.common.rate import GammaTotal
from priorly_families.kernels import GammaKernel

UNTIL_EVENTS = Experiment("time", "events")
UNTIL_TIME = Experiment("events", "time", until="time")


class ExponentialGamma(GammaTotal):
    name = "exponential"
    about = "Waiting times or lifetimes with a constant hazard, censored or not."
    inferred = {"rate": POSITIVE}
    forms = (
        Form(
            {"values": NONNEGATIVE, "event": BINARY},
            (Sums(events="event", time="values"),),
            defaults={"event": 1},
        ),
        Form({"events": COUNT, "time": NONNEGATIVE}, (Sums(events="events", time="time"),)),
    )
    kernel = GammaKernel(
        shape="events",
        rate="time",
        shape_requires="at least one event, that is, a lifetime that is not censored",
        rate_requires="some time at risk",
    )
    density = Density("rate * exp(-rate * x)", ("0", "inf"))
    expected = "1 / rate"
    counted_by, unit = "events", ("event", "events")
    experiments = (UNTIL_EVENTS, UNTIL_TIME)
    symbols, words = {"rate": r"\lambda"}, {"rate": "hazard rate"}
    model_latex = r"t_i \sim \mathrm{Exponential}(\lambda)"
    example = {
        "likelihood": "exponential",
        "prior": {"family": "gamma", "shape": 3, "rate": 400},
        "data": {"values": [95, 210, 48, 300, 300], "event": [1, 1, 1, 0, 0]},
        "questions": {"mean_life": "expected", "outlasts_200": "P(next > 200)"},
    }

    def statistic_given(self, experiment: Experiment, size: Array, **parameters: Array) -> Any:
        if experiment == UNTIL_TIME:
            return Poisson(rate=parameters["rate"] * size)
        return super().statistic_given(experiment, size, **parameters)

    def statistic_predictive(self, experiment: Experiment, belief: Gamma, size: Array) -> Any:
        if experiment == UNTIL_TIME:
            return NegativeBinomial(successes=belief.shape, odds=ratio(size, belief.rate))
        return super().statistic_predictive(experiment, belief, size)

    def prior_size(self, belief: Gamma) -> Array:
        return belief.shape
