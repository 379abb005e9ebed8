"""The `wind_speed` likelihood for priorly.

It starts as the Rayleigh distribution with a gamma prior. Put your own pair in its place, and run
`priorly plugin check wind_speed` after each change.
"""

import numpy as np

from priorly.distributions import Gamma, Power
from priorly.family import (
    POSITIVE,
    Array,
    Density,
    Family,
    Form,
    Statistics,
    Sums,
    hookimpl,
    only_one,
    ratio,
)
from priorly_families.priors import GAMMA


class WindSpeedLikelihood(Family):
    name = "wind_speed"
    about = "Positive amounts whose squares have an exponential distribution."
    inferred = {"rate": POSITIVE}
    prior = GAMMA
    # Sums over the rows. `log_base` is the part of the log density that no parameter enters.
    forms = (
        Form({"values": POSITIVE}, (Sums(n="1", squares="values**2", log_base="log(2 * values)"),)),
    )
    # `priorly new wind_speed` prints this spec, and `priorly plugin check` works with its numbers.
    example = {
        "likelihood": "wind_speed",
        "prior": {"family": "gamma", "shape": 2, "rate": 7},
        "data": {"values": [1.4, 2.9, 0.8, 2.2]},
        "questions": {"typical": "expected", "large": "P(next > 4)"},
    }

    # Each number in `data` and `belief` is an array with one entry for each group.

    def log_likelihood(self, data: Statistics, rate: Array) -> Array:
        return data.n * np.log(rate) - rate * data.squares

    def update(self, belief: Gamma, data: Statistics) -> Gamma:
        return Gamma(shape=belief.shape + data.n, rate=belief.rate + data.squares)

    # The rest is optional. Delete what you do not need: the check then skips it.

    density = Density("2 * rate * x * exp(-rate * x**2)", support=("0", "inf"))
    expected = "sqrt(pi / rate) / 2"
    symbols, words = {"rate": r"\lambda"}, {"rate": "rate"}
    model_latex = r"f(x_i) = 2 \lambda x_i \exp(-\lambda x_i^2)"
    update_latex = {"shape": "<prior.shape> + <n>", "rate": "<prior.rate> + <squares>"}

    def outcome(self, size: Array, rate: Array) -> Power:
        """One new observation, given the parameter. It gives `next`."""
        only_one(size)
        return Power(Gamma(shape=1.0, rate=rate), power=0.5)

    def mle(self, data: Statistics) -> dict[str, Array]:
        return {"rate": ratio(data.n, data.squares)}

    def named_priors(self) -> dict[str, Gamma]:
        shapes = {"uniform": 1.0, "jeffreys": 0.0, "reference": 0.0, "scale_invariant": 0.0}
        return {name: Gamma(shape=shape, rate=0.0) for name, shape in shapes.items()}


@hookimpl
def priorly_families() -> list[type[Family]]:
    return [WindSpeedLikelihood]
