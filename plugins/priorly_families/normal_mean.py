"""Normal observations with a known standard deviation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from priorly import distributions
from priorly.distributions import Normal
from priorly.family import (
    POSITIVE,
    POSITIVE_COUNT,
    REAL,
    Array,
    Density,
    Experiment,
    Form,
    Known,
    Moments,
    Statistics,
    Sums,
    ratio,
)
from priorly_families.common.location import Location
from priorly_families.kernels import NormalKernel


class NormalMean(Location):
    name = "normal"
    about = "Measurements with an unknown mean and a known standard deviation."
    known = {
        "sd": Known(POSITIVE, "the standard deviation of one observation"),
        "variance": Known(POSITIVE, "its square", instead_of="sd"),
    }
    inferred = {"mean": REAL}
    forms: Any = (
        Form({"values": REAL}, (Moments("values"), Sums(total="values"))),
        Form(
            {"mean": REAL, "n": POSITIVE_COUNT},
            (Moments("mean", weight="n"), Sums(total="mean * n", log_base="log(n) / 2")),
        ),
    )
    kernel = NormalKernel(mean="mean", precision="n / sd**2")
    density = Density("exp(-(x - mean)**2 / (2 * sd**2)) / (sd * sqrt(2 * pi))")
    expected = "mean"
    experiments = (Experiment("total", "n"),)
    symbols, words = {"mean": r"\mu"}, {"mean": "mean"}
    model_latex = r"x_i \sim \mathrm{Normal}(\mu, <sd>)"
    example = {
        "likelihood": {"family": "normal", "sd": 4},
        "prior": {"family": "normal", "mean": 500, "sd": 6},
        "data": {"values": [503.1, 497.4, 506.2, 501.8, 504.5]},
        "questions": {"overfilled": "P(mean > 500)", "next_one": "next"},
    }

    def __init__(self, values: Mapping[str, Any], labels: tuple[str, ...] = ()):
        super().__init__(values, labels)
        sd_key, variance_key = self.known  # The lognormal subclass renames both.
        if sd_key not in values:
            self.values[sd_key] = values[variance_key] ** 0.5
        self.sd = self.values[sd_key]

    def log_base(self, data: Statistics) -> Array:
        scatter = data.columns.get("sum_squares", 0.0) / (2 * self.sd**2)
        return super().log_base(data) - data.rows * np.log(self.sd * np.sqrt(2 * np.pi)) - scatter

    def statistic_given(self, experiment: Experiment, size: Array, **parameters: Array) -> Normal:
        (mean,) = parameters.values()
        return Normal(location=size * mean, scale=np.sqrt(size) * self.sd)

    def statistic_predictive(self, experiment: Experiment, belief: Normal, size: Array) -> Normal:
        scale = np.hypot(size * belief.scale, np.sqrt(size) * self.sd)
        return Normal(location=size * belief.location, scale=scale)

    def statistics_of(self, experiment: Experiment, statistic: Array, size: Array) -> Statistics:
        data = super().statistics_of(experiment, statistic, size)
        return Statistics({**data.columns, "mean": np.nan_to_num(ratio(data.total, data.n))})

    def outcome(self, size: Array, **parameters: Array) -> Any:
        return self.statistic_given(self.experiments[0], size, **parameters)

    def predictive(self, belief: Normal, size: Array) -> Any:
        return self.statistic_predictive(self.experiments[0], belief, size)

    def signal_and_noise(self, belief: Normal) -> distributions.Noisy:
        return distributions.Noisy.of(belief, self.sd)

    def prior_size(self, belief: Normal) -> Array:
        return (self.sd / belief.scale) ** 2
