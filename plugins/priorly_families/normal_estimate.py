"""Published estimates, each with its standard error."""

import numpy as np

from priorly.distributions import Normal
from priorly.family import (
    POSITIVE,
    REAL,
    Array,
    Experiment,
    Form,
    Known,
    Moments,
    Sums,
    Undeclared,
    ratio,
)
from priorly_families.common.location import Location
from priorly_families.kernels import NormalKernel

WEIGHTED_MOMENTS = Moments(
    "estimate", weight="1 / se**2", names=("precision", "mean", "heterogeneity")
)


class NormalEstimate(Location):
    name = "normal_estimate"
    about = "Estimates with known standard errors, such as log hazard ratios from studies."
    known = {"next_se": Known(POSITIVE, "the standard error of `next`, a new estimate", False)}
    inferred = {"mean": REAL}
    forms = (
        Form(
            {"estimate": REAL, "se": POSITIVE},
            (WEIGHTED_MOMENTS, Sums(log_base="-log(se * sqrt(2 * pi))")),
        ),
    )
    kernel = NormalKernel(mean="mean", precision="precision", residual="heterogeneity")
    expected = "mean"
    counted_by, unit = "rows", ("estimate", "estimates")
    experiments = (Experiment("mean", "precision", additive=False, averaged=True),)
    symbols, words = {"mean": r"\mu"}, {"mean": "true value"}
    model_latex = r"y_i \sim \mathrm{Normal}(\mu, \mathrm{se}_i)"
    example = {
        "likelihood": {"family": "normal_estimate", "next_se": 0.15},
        "prior": {"family": "normal", "mean": 0, "sd": 0.35},
        "data": {"estimate": [-0.31, -0.12], "se": [0.14, 0.2]},
        "questions": {"benefit": "P(mean < 0)", "replicates": "P(next < -1.96 * 0.15)"},
    }

    def statistic_given(self, experiment: Experiment, size: Array, mean: Array) -> Normal:
        return Normal(location=mean, scale=ratio(1.0, np.sqrt(size)))

    def statistic_predictive(self, experiment: Experiment, belief: Normal, size: Array) -> Normal:
        return Normal(belief.location, np.hypot(belief.scale, ratio(1.0, np.sqrt(size))))

    def outcome(self, size: Array, mean: Array) -> Normal:
        return Normal(location=size * mean, scale=self._compute_noise_sd(size))

    def predictive(self, belief: Normal, size: Array) -> Normal:
        return Normal(
            size * belief.location, np.hypot(size * belief.scale, self._compute_noise_sd(size))
        )

    def _compute_noise_sd(self, size: Array) -> Array:
        if "next_se" not in self.values:
            raise Undeclared(
                "standard error for a new estimate", "Give it as `next_se` under `likelihood`."
            )
        return np.sqrt(size) * self.values["next_se"]
