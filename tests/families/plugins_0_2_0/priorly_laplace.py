"""The Laplace distribution for priorly, as a likelihood and as a prior."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from priorly.distributions import Gamma
from priorly.distributions.named import Named, Parameter
from priorly.distributions.points import Points, plain
from priorly.family import (
    POSITIVE,
    REAL,
    Array,
    Density,
    Experiment,
    Family,
    Form,
    Known,
    PriorFamily,
    Statistics,
    Sums,
    hookimpl,
    only_one,
    ratio,
)
from priorly_families.priors import GAMMA


@hookimpl
def priorly_families() -> list[type[Family]]:
    return [LaplaceLikelihood]


class LaplaceLikelihood(Family):
    name = "laplace"
    about = "Errors about a known centre, with heavier tails than a normal distribution's."
    known = {"location": Known(REAL, "the centre of each observation's distribution")}
    inferred = {"rate": POSITIVE}
    prior = GAMMA
    forms = (
        Form(
            {"values": REAL}, (Sums(n="1", distance="abs(values - location)", log_base="-log(2)"),)
        ),
    )
    example = {
        "likelihood": {"family": "laplace", "location": 10},
        "prior": {"family": "gamma", "shape": 3, "rate": 5},
        "data": {"values": [10.4, 8.1, 13.2, 9.7, 11.5]},
        "questions": {"mean_error": "1 / rate"},
    }

    def log_likelihood(self, data: Statistics, rate: Array) -> Array:
        return data.n * np.log(rate) - rate * data.distance

    def update(self, belief: Gamma, data: Statistics) -> Gamma:
        return Gamma(shape=belief.shape + data.n, rate=belief.rate + data.distance)

    density = Density("rate / 2 * exp(-rate * abs(x - location))")
    symbols, words = {"rate": r"\lambda"}, {"rate": "rate of decay"}
    model_latex = r"x_i \sim \mathrm{Laplace}(<location>, \lambda)"
    update_latex = {"shape": "<prior.shape> + <n>", "rate": "<prior.rate> + <distance>"}
    experiments = (Experiment("distance", "n"),)
    report_sections = {
        "Summed distance from the centre": "{% for label, group in groups.items() %}"
        "- {{ label }}: {{ group.statistics.distance | number }}\n"
        "{% endfor %}"
    }

    def statistic_given(self, experiment: Experiment, size: Array, rate: Array) -> Gamma:
        return Gamma(shape=size, rate=rate)

    def mle(self, data: Statistics) -> dict[str, Array]:
        return {"rate": ratio(data.n, data.distance)}

    def named_priors(self) -> dict[str, Gamma]:
        shapes = {"uniform": 1.0, "jeffreys": 0.0, "reference": 0.0, "scale_invariant": 0.0}
        return {name: Gamma(shape=shape, rate=0.0) for name, shape in shapes.items()}

    def remedy(self, posterior: Gamma) -> str:
        return "at least one value that differs from `location`"

    expected = "location"

    def outcome(self, size: Array, rate: Array) -> Laplace:
        only_one(size)
        return Laplace(location=self.values["location"], rate=rate)


@dataclass(frozen=True, eq=False)
class Laplace(Named):
    location: Parameter
    rate: Parameter

    def support(self) -> tuple[Array, Array]:
        return np.full(self.batch, -np.inf), np.full(self.batch, np.inf)

    def logpdf(self, x: Points) -> Array:
        return np.log(self.rate / 2) - self.rate * np.abs(plain(x) - self.location)

    def logcdf(self, x: Points) -> Array:
        return self._log_beyond(self.location - plain(x))

    def logsf(self, x: Points) -> Array:
        return self._log_beyond(plain(x) - self.location)

    def _log_beyond(self, offset: Array) -> Array:
        far = np.log(0.5) - self.rate * np.abs(offset)
        return np.where(offset > 0, far, np.log1p(-np.exp(far)))

    def mean(self) -> Array:
        return np.broadcast_to(self.location, self.batch)

    def sd(self) -> Array:
        return np.broadcast_to(np.sqrt(2) / self.rate, self.batch)


LAPLACE = PriorFamily(
    name="laplace",
    distribution=Laplace,
    parameters={"location": REAL, "rate": POSITIVE},
    support=REAL,
    latex=r"\mathrm{Laplace}",
    density_latex=r"\exp(-<rate> \cdot |<x> - <location>|)",
)


@hookimpl
def priorly_priors() -> list[PriorFamily]:
    return [LAPLACE]
