"""One subclass of each documented base, written as for 0.2.0: without a kernel."""

import numpy as np

from priorly.distributions import Binomial, Normal, Poisson
from priorly.family import (
    BINARY,
    COUNT,
    POSITIVE,
    REAL,
    Experiment,
    Form,
    Moments,
    Sums,
    hookimpl,
)
from priorly.numerics.special import log_choose
from priorly_families.common.location import Location
from priorly_families.common.proportion import Proportion
from priorly_families.common.rate import GammaTotal, Rate


def build_example(name, prior, values):
    return {"likelihood": name, "prior": prior, "data": {"values": values}}


class Flips(Proportion):
    name, about = "flips", "Bernoulli trials."
    forms = (Form({"values": BINARY}, (Sums(heads="values", n="1"),)),)
    jeffreys = (0.5, 0.5)
    example = build_example(name, {"family": "beta", "alpha": 2, "beta": 5}, [1, 0, 0, 1, 1])

    def tally(self, data):
        return data.heads, data.n - data.heads

    def log_base(self, data):
        return super().log_base(data) - log_choose(data.n, data.heads)

    def outcome(self, size, p):
        return Binomial(trials=size, p=p)


class Arrivals(Rate):
    name, about = "arrivals", "Poisson counts."
    inferred = {"rate": POSITIVE}
    forms = (
        Form({"values": COUNT}, (Sums(total="values", n="1", log_base="-lgamma(values + 1)"),)),
    )
    jeffreys_shape = 0.5
    lacking = ("an arrival", "a day")
    example = build_example(name, {"family": "gamma", "shape": 2, "rate": 3}, [4, 0, 2])

    def tally(self, data):
        return data.total, data.n

    def outcome(self, size, rate):
        return Poisson(rate=rate * size)


class Erlang(GammaTotal):
    name, about = "erlang", "Gamma values with shape 2 and three times the rate."
    inferred = {"rate": POSITIVE}
    forms = (
        Form({"values": POSITIVE}, (Sums(total="values", n="1", log_base="log(9 * values)"),)),
    )
    experiments = (Experiment("total", "n"),)
    each, factor = 2.0, 3.0
    example = build_example(name, {"family": "gamma", "shape": 4, "rate": 3}, [0.4, 1.3, 0.7])


class UnitNormal(Location):
    name, about = "unit_normal", "Normal values with a standard deviation of 1."
    inferred = {"mean": REAL}
    forms = (Form({"values": REAL}, (Moments("values"), Sums(log_base="-log(2 * pi) / 2"))),)
    example = build_example(name, {"family": "normal", "mean": 1, "sd": 2}, [0.4, -1.3, 2.7])

    def precision(self, data):
        return data.n

    def log_base(self, data):
        return super().log_base(data) - data.sum_squares / 2

    def outcome(self, size, mean):
        return Normal(location=size * mean, scale=np.sqrt(size))


@hookimpl
def priorly_families():
    return [Flips, Arrivals, Erlang, UnitNormal]
