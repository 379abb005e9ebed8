"""Normal observations whose mean and variance are both unknown."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtri, xlogy

from priorly import distributions
from priorly.distributions import Gamma, Normal
from priorly.family import (
    NONNEGATIVE,
    POSITIVE,
    POSITIVE_COUNT,
    REAL,
    Array,
    Family,
    Form,
    Moments,
    Statistics,
    Sums,
    ratio,
    shares,
)
from priorly_families.common.conflict import compute_log_conflict_p_value
from priorly_families.common.location import LOCATION_ROUNDING_NOTE, bound_location_error
from priorly_families.common.rate import compute_log_gamma_evidence, describe_required_observations
from priorly_families.joint_priors import NORMAL_INVERSE_GAMMA, TWO_JEFFREYS
from priorly_families.normal_variance import NORMAL_DENSITY

# The parameter-free term of the log joint density of the sample mean and standard deviation.
SUMMARY_LOG_BASE = (
    "log(n / (2 * pi)) / 2 + xlogy(max(n - 2, 0), sd)"
    " + (n > 1) * (log(2) + xlogy((n - 1) / 2, (n - 1) / 2) - lgamma(max(n - 1, 1) / 2))"
)


class NormalBoth(Family):
    name = "normal"
    about = "Measurements whose mean and variance are both unknown."
    inferred = {"mean": REAL, "variance": POSITIVE}
    prior = NORMAL_INVERSE_GAMMA
    forms: Any = (
        Form({"values": REAL}, (Moments("values"), Sums(log_base="-log(2 * pi) / 2"))),
        Form(
            {"mean": REAL, "sd": NONNEGATIVE, "n": POSITIVE_COUNT},
            (
                Moments("mean", weight="n", within="(n - 1) * sd**2"),
                Sums(log_base=SUMMARY_LOG_BASE),
            ),
        ),
    )
    summary_fields = {"sd": "sqrt(sum_squares / (n - 1))"}
    density = NORMAL_DENSITY
    expected = "mean"
    prior_notes = TWO_JEFFREYS
    rounding_note = LOCATION_ROUNDING_NOTE
    symbols = {"mean": r"\mu", "variance": r"\sigma^2"}
    words = {"mean": "mean", "variance": "variance"}
    model_latex = r"x_i \sim \mathrm{Normal}(\mu, \sigma)"
    update_latex = {
        "mean": r"\frac{<prior.kappa> \cdot <prior.mean> + <n> \cdot <mean>}{<prior.kappa> + <n>}",
        "kappa": "<prior.kappa> + <n>",
        "shape": "<prior.shape> + <n> / 2",
        "scale": r"<prior.scale> + \frac{<sum_squares>}{2}"
        r" + \frac{<prior.kappa> \cdot <n> \cdot (<mean> - <prior.mean>)^2}"
        r"{2 \cdot (<prior.kappa> + <n>)}",
    }
    example = {
        "likelihood": "normal",
        "prior": {
            "family": "normal_inverse_gamma",
            "mean": 70,
            "kappa": 2,
            "shape": 3,
            "scale": 50,
        },
        "data": {"values": [74.2, 68.9, 77.5, 71.3, 80.1, 73.6]},
        "questions": {"above_70": "P(mean > 70)", "sd": "sqrt(variance)", "next_one": "next"},
    }

    def update(
        self, belief: distributions.NormalInverseGamma, data: Statistics
    ) -> distributions.NormalInverseGamma:
        prior_weight, data_weight = shares(belief.kappa, data.n)
        return distributions.NormalInverseGamma(
            mean=prior_weight * belief.mean + data_weight * data.mean,
            kappa=belief.kappa + data.n,
            shape=belief.shape + data.n / 2,
            scale=belief.scale + (data.sum_squares + _compute_mean_distance(belief, data)) / 2,
            names=belief.names,
        )

    def log_likelihood(self, data: Statistics, **parameters: Array) -> Array:
        mean, variance = (parameters[name] for name in self.inferred)
        squares = data.sum_squares + data.n * (data.mean - mean) ** 2
        return -xlogy(data.n / 2, variance) - ratio(squares, 2 * variance)

    def log_evidence(self, belief: distributions.NormalInverseGamma, data: Statistics) -> Array:
        squares = data.sum_squares + _compute_mean_distance(belief, data)
        log_marginal = compute_log_gamma_evidence(
            belief.shape, belief.scale, data.n / 2, squares / 2
        )
        return log_marginal - np.log1p(ratio(data.n, belief.kappa)) / 2

    def lost_to_rounding(self, belief: distributions.NormalInverseGamma) -> Array:
        student_t: Any = belief.marginal(belief.keys[0])
        return bound_location_error(belief.mean, student_t.scale)

    def mle(self, data: Statistics) -> Mapping[str, Array]:
        estimates = np.where(data.n > 0, data.mean, np.nan), ratio(data.sum_squares, data.n)
        return dict(zip(self.inferred, estimates, strict=True))

    def outcome(self, size: Array, **parameters: Array) -> Any:
        mean, variance = (parameters[name] for name in self.inferred)
        return Normal(location=size * mean, scale=np.sqrt(size * variance))

    def predictive(self, belief: distributions.NormalInverseGamma, size: Array) -> Any:
        return belief.build_student_t(size * belief.mean, size + ratio(size**2, belief.kappa))

    def signal_and_noise(self, belief: distributions.NormalInverseGamma) -> distributions.Noisy:
        noise = belief.build_student_t(belief.mean, np.ones(1))
        return distributions.Noisy.of(belief.marginal(belief.keys[0]), noise.scale)

    def simulation_dimension(self, size: int) -> int:
        return 2

    def simulate(self, unit: Array, size: int, **parameters: Array) -> Statistics:
        mean, variance = (parameters[name] for name in self.inferred)
        zeros = np.zeros(unit.shape[-1])
        chi_squared = Gamma(shape=(size - 1) / 2, rate=0.5).ppf(unit[1]) if size > 1 else zeros
        simulated = {
            "mean": mean + np.sqrt(variance / size) * ndtri(unit[0]),
            "sum_squares": variance * chi_squared,
        }
        return Statistics({**simulated, "n": zeros + size, "rows": zeros + size, "log_base": zeros})

    def named_priors(self) -> Mapping[str, distributions.NormalInverseGamma]:
        shapes = {"uniform": -1.5, "jeffreys": 0.0, "reference": -0.5, "scale_invariant": -0.5}
        names = tuple(self.inferred)
        return {
            name: distributions.NormalInverseGamma(0, 0, shape, 0, names)
            for name, shape in shapes.items()
        }

    def remedy(self, posterior: distributions.NormalInverseGamma) -> str:
        distinct_text = "at least two different values"
        if np.all(posterior.shape > 0):
            return distinct_text
        count_text = describe_required_observations(-2 * posterior.shape)
        if np.all(posterior.scale > 0):
            return count_text
        return f"{count_text}, and {distinct_text} in all"

    def prior_size(self, belief: distributions.NormalInverseGamma) -> Array:
        return belief.kappa

    def log_conflict(self, belief: distributions.NormalInverseGamma, data: Statistics) -> Array:
        terms = data.sum_squares, _compute_mean_distance(belief, data)
        squares, distance = (term / (2 * belief.scale) for term in terms)
        return compute_log_conflict_p_value(squares, distance, data.n, belief.shape)


def _compute_mean_distance(belief: distributions.NormalInverseGamma, data: Statistics) -> Array:
    """Return the squared offset of the sample mean from the prior's, times κn / (κ + n)."""
    prior_weight, _ = shares(belief.kappa, data.n)
    return prior_weight * data.n * (data.mean - belief.mean) ** 2
