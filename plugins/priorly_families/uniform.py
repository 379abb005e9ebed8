"""Values that are uniform between 0 and an unknown upper bound."""

from collections.abc import Mapping

import numpy as np
from scipy.special import xlogy

from priorly import distributions
from priorly.distributions import Beta
from priorly.family import (
    NONNEGATIVE,
    POSITIVE,
    POSITIVE_COUNT,
    Array,
    Density,
    Experiment,
    Family,
    Form,
    Maxima,
    Statistics,
    Sums,
    only_one,
)
from priorly_families.common.rate import describe_required_observations
from priorly_families.priors import PARETO

NONREGULAR_NOTE = (
    "The uniform's support depends on its parameter, so it has no Fisher information and no "
    "Jeffreys prior in the usual sense. The scale-invariant prior 1/θ is used."
)


class UniformPareto(Family):
    name = "uniform"
    about = "Values spread evenly between 0 and an unknown upper bound."
    inferred = {"upper": POSITIVE}
    prior = PARETO
    forms = (
        Form({"values": NONNEGATIVE}, (Maxima(max="values"), Sums(n="1"))),
        Form(
            {"max": POSITIVE, "n": POSITIVE_COUNT},
            (Maxima(max="max"), Sums(n="n", log_base="log(n) + (n - 1) * log(max)")),
        ),
    )
    density = Density("1 / upper", ("0", "upper"))
    expected = "upper / 2"
    experiments = (Experiment("max", "n", additive=False),)
    prior_notes = dict.fromkeys(("jeffreys", "reference"), NONREGULAR_NOTE)
    symbols, words = {"upper": r"\theta"}, {"upper": "upper bound"}
    model_latex = r"x_i \sim \mathrm{Uniform}(0, \theta)"
    update_latex = {"shape": "<prior.shape> + <n>", "scale": r"\max(<prior.scale>, <max>)"}
    example = {
        "likelihood": "uniform",
        "prior": {"family": "pareto", "shape": 1.5, "scale": 20},
        "data": {"values": [19, 40, 42, 60]},
        "questions": {"above_100": "P(upper > 100)", "new_record": "P(next > 60)"},
    }

    def update(self, belief: distributions.Pareto, data: Statistics) -> distributions.Pareto:
        return distributions.Pareto(
            shape=belief.shape + data.n, scale=np.maximum(belief.scale, data.max)
        )

    def log_likelihood(self, data: Statistics, upper: Array) -> Array:
        return np.where(
            upper >= data.max, -xlogy(data.n, upper / _get_reference_scale(data)), -np.inf
        )

    def log_base(self, data: Statistics) -> Array:
        # For a single row, the large terms cancel analytically.
        one_row = np.log(np.maximum(data.n, 1) / _get_reference_scale(data))
        general = super().log_base(data) - xlogy(data.n, _get_reference_scale(data))
        return np.where(data.rows == 1, one_row, general)

    def log_evidence(self, belief: distributions.Pareto, data: Statistics) -> Array:
        bound = np.maximum(belief.scale, data.max)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_tail = belief.logsf(bound) - np.log1p(data.n / belief.shape)
        return log_tail + self.log_likelihood(data, bound)

    def mle(self, data: Statistics) -> Mapping[str, Array]:
        return {"upper": np.where(data.n > 0, data.max, np.nan)}

    def outcome(self, size: Array, upper: Array) -> distributions.Uniform:
        only_one(size)
        return distributions.Uniform(low=0.0, high=upper)

    def predictive(self, belief: distributions.Pareto, size: Array) -> distributions.Mixture:
        only_one(size)
        return self.statistic_predictive(self.experiments[0], belief, size)

    def statistic_given(
        self, experiment: Experiment, size: Array, upper: Array
    ) -> distributions.Affine:
        return distributions.Affine(Beta(alpha=size, beta=1.0), scale=upper)

    def statistic_predictive(
        self, experiment: Experiment, belief: distributions.Pareto, size: Array
    ) -> distributions.Mixture:
        """Return the maximum's distribution: a scaled beta below `belief.scale`, `belief` above."""
        weights = np.stack(np.broadcast_arrays(np.atleast_1d(belief.shape), size))
        with np.errstate(divide="ignore", invalid="ignore"):
            log_weights = np.log(weights / weights.sum(axis=0))
        return distributions.Mixture(
            log_weights, (self.statistic_given(experiment, size, belief.scale), belief)
        )

    def named_priors(self) -> Mapping[str, distributions.Pareto]:
        shapes = {"uniform": -1.0, "jeffreys": 0.0, "reference": 0.0, "scale_invariant": 0.0}
        return {
            name: distributions.Pareto(shape=shape, scale=0.0) for name, shape in shapes.items()
        }

    def remedy(self, posterior: distributions.Pareto) -> str:
        if np.all(posterior.shape <= 0):
            return describe_required_observations(-posterior.shape)
        return "at least one value above 0"


def _get_reference_scale(data: Statistics) -> Array:
    """Return the sample maximum (1 if it is 0), the scale that keeps the likelihood near 1."""
    return np.where(data.max > 0, data.max, 1.0)
