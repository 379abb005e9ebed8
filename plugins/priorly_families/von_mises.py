"""Directions of known concentration."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import i0e

from priorly import distributions
from priorly.family import (
    POSITIVE,
    Array,
    Density,
    Family,
    Form,
    Known,
    Rule,
    Statistics,
    Sums,
    only_one,
)
from priorly_families.priors import ANGLE, VON_MISES

VON_MISES_DENSITY = Density(
    "exp(concentration * cos(x - direction)) / (2 * pi * bessel_i0(concentration))", ("-pi", "pi")
)
# 6.3 is 2π rounded up to one decimal.
RADIANS_RULE = Rule(
    "abs(values) <= 6.3",
    "an angle must be in radians, between -2π and 2π",
    "Multiply degrees by pi / 180 (0.0174533), or hours of the day by pi / 12. "
    "If the values are radians, reduce them modulo 2π.",
)
RESULTANT_FORM = Form(
    {"values": ANGLE},
    (Sums(n="1", sum_cos="cos(values)", sum_sin="sin(values)", log_base="-log(2 * pi)"),),
    rules=(RADIANS_RULE,),
)
SYMBOLS = {"direction": r"\mu", "concentration": r"\kappa"}
DISPLAY_NAMES = {"direction": "mean direction", "concentration": "concentration"}
EXAMPLE_DATA = {"values": [0.9, 1.7, 0.4, 1.2, 2.1, 1.0]}


def compute_log_kernel(size: Array, cosine_sum: Array, concentration: Array) -> Array:
    """Return the log-likelihood, without 2π. `cosine_sum` sums cos(angle - direction)."""
    return concentration * (cosine_sum - size) - size * np.log(i0e(concentration))


def compute_mean_direction(data: Statistics) -> Array:
    """Return the angle of the resultant vector; NaN where its length is 0 up to rounding."""
    is_defined = np.hypot(data.sum_cos, data.sum_sin) > 1e-15 * data.n
    return np.where(is_defined, np.arctan2(data.sum_sin, data.sum_cos), np.nan)


class VonMisesDirection(Family):
    name = "von_mises"
    about = "Angles about an unknown direction: headings, wind, times of day."
    known = {"concentration": Known(POSITIVE, "about one over the variance, in radians")}
    inferred = {"direction": ANGLE}
    prior = VON_MISES
    forms = (RESULTANT_FORM,)
    density = VON_MISES_DENSITY
    symbols, words = SYMBOLS, DISPLAY_NAMES
    model_latex = r"x_i \sim \mathrm{VonMises}(\mu, <concentration>)"
    _resultant_latex = (
        r"<prior.concentration> \cdot e^{i \cdot <prior.direction>}"
        r" + <concentration> \cdot (<sum_cos> + i \cdot <sum_sin>)"
    )
    update_latex = {
        "direction": rf"\arg\left({_resultant_latex}\right)",
        "concentration": rf"\left|{_resultant_latex}\right|",
    }
    example = {
        "likelihood": {"family": "von_mises", "concentration": 3},
        "prior": {"family": "von_mises", "direction": 0.8, "concentration": 2},
        "data": EXAMPLE_DATA,
        "questions": {"degrees": "direction * 180 / pi", "beyond_one": "P(direction > 1)"},
    }

    def update(self, belief: distributions.VonMises, data: Statistics) -> distributions.VonMises:
        # Angles are measured from the prior's direction, so the posterior's stays within π of it.
        resultant = (data.sum_cos + 1j * data.sum_sin) * np.exp(-1j * belief.direction)
        total = belief.concentration + self.values["concentration"] * resultant
        return distributions.VonMises(
            direction=belief.direction + np.angle(total), concentration=np.abs(total)
        )

    def log_likelihood(self, data: Statistics, direction: Array) -> Array:
        cosine_sum = data.sum_cos * np.cos(direction) + data.sum_sin * np.sin(direction)
        return compute_log_kernel(data.n, cosine_sum, self.values["concentration"])

    def mle(self, data: Statistics) -> Mapping[str, Array]:
        return {"direction": compute_mean_direction(data)}

    def outcome(self, size: Array, direction: Array) -> distributions.VonMises:
        only_one(size)
        return distributions.VonMises(
            direction=direction, concentration=self.values["concentration"]
        )

    def predictive(self, belief: distributions.VonMises, size: Array) -> Any:
        """Return the distribution of a new angle, within π of `belief.direction`."""
        only_one(size)
        mu, kappa = np.broadcast_arrays(belief.direction, belief.concentration)
        noise_kappa = self.values["concentration"]

        def log_kernel(x: Any, index: Array) -> Array:
            kappa_sum = kappa[index] + noise_kappa
            deficit = 4 * kappa[index] * noise_kappa * np.sin((x.value - mu[index]) / 2) ** 2
            length = np.sqrt(np.maximum(kappa_sum**2 - deficit, 0))
            return np.log(i0e(length)) - deficit / (kappa_sum + length)

        return distributions.TabulatedDistribution(log_kernel, mu - np.pi, mu + np.pi, mu[None])

    def named_priors(self) -> Mapping[str, distributions.VonMises]:
        flat = distributions.VonMises(direction=0.0, concentration=0.0)
        return dict.fromkeys(("uniform", "jeffreys", "reference"), flat)
