"""Directions whose concentration is unknown."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.special import i0e, i1e

from priorly import distributions
from priorly.family import NONNEGATIVE, Array, Form, Known, Statistics, Sums, only_one, ratio
from priorly.numerics.roots import find_root
from priorly.numerics.special import evaluate_polynomial
from priorly_families.natural.base import MIN_DISPERSION, NaturalFamily
from priorly_families.natural.two_parameter import PairFamily
from priorly_families.priors import ANGLE, DIRECTION
from priorly_families.von_mises import (
    DISPLAY_NAMES,
    EXAMPLE_DATA,
    RADIANS_RULE,
    RESULTANT_FORM,
    SYMBOLS,
    VON_MISES_DENSITY,
    compute_log_kernel,
    compute_mean_direction,
)
lazy from priorly_families.natural.unimodal_kernel import UnimodalKernel

_VARIANCE_SERIES = (0, 0, 1 / 2, 1 / 4, 3 / 8, 25 / 32, 65 / 32, 3219 / 512)


def _compute_mean_cosine(concentration: Array) -> Array:
    return i1e(concentration) / i0e(concentration)


def _compute_cosine_variance(concentration: Array) -> Array:
    mean = _compute_mean_cosine(concentration)
    direct = 1 - np.where(concentration > 0, mean / concentration, 0.5) - mean**2
    return np.where(
        concentration > 200, evaluate_polynomial(_VARIANCE_SERIES, 1 / concentration), direct
    )


def _solve_concentration_mle(mean: Array) -> Array:
    """Solve I₁(κ) / I₀(κ) = `mean` for κ; 0 if `mean` <= 0, and inf if it is 1 up to rounding."""
    root = find_root(lambda k, i: _compute_mean_cosine(k) - mean[i], 0, np.inf, np.ones(len(mean)))
    return np.where(mean <= 0, 0.0, np.where(mean > 1 - MIN_DISPERSION, np.inf, root))


class VonMisesFamily(NaturalFamily):
    name = "von_mises"
    density = VON_MISES_DENSITY
    symbols, words = SYMBOLS, DISPLAY_NAMES

    def outcome(self, size: Array, **parameters: Array) -> distributions.VonMises:
        only_one(size)
        return distributions.VonMises(**self.values, **parameters)


class VonMisesConcentration(VonMisesFamily):
    about = "Angles about a known direction, with an unknown concentration."
    known = {"direction": Known(DIRECTION, "the mean direction, in radians")}
    inferred = {"concentration": NONNEGATIVE}
    totals, base_prior_names = ("sum_cos",), ("uniform", "jeffreys", "reference")
    lacking = "at least one value away from the known direction"
    _sums = Sums(n="1", sum_cos="cos(values - direction)", log_base="-log(2 * pi)")
    forms = (Form({"values": ANGLE}, (_sums,), rules=(RADIANS_RULE,)),)
    model_latex = r"x_i \sim \mathrm{VonMises}(<direction>, \kappa)"
    example = {
        "likelihood": {"family": "von_mises", "direction": 1.2},
        "prior": {"family": "natural", "size": 2, "total": 1},
        "data": EXAMPLE_DATA,
        "questions": {"tight": "P(concentration > 2)"},
    }

    def log_kernel(self, size: Array, cosines: Array, concentration: Array) -> Array:
        return compute_log_kernel(size, cosines, concentration)

    def log_fisher_determinant(self, concentration: Array) -> Array:
        return np.log(_compute_cosine_variance(concentration))

    def compute_relative_dispersion(self, size: Array, cosines: Array) -> Array:
        return 1 - cosines / size

    def is_integrable(self, size: Array, cosines: Array) -> Array:
        return cosines < size * (1 - MIN_DISPERSION)

    def mle(self, data: Statistics) -> Mapping[str, Array]:
        return {"concentration": _solve_concentration_mle(ratio(data.sum_cos, data.n))}


class VonMisesBoth(VonMisesFamily, PairFamily):
    about = "Angles whose direction and concentration are both unknown."
    inferred = {"direction": ANGLE, "concentration": NONNEGATIVE}
    totals, outer_parameter = ("sum_cos", "sum_sin"), "concentration"
    forms = (RESULTANT_FORM,)
    model_latex = r"x_i \sim \mathrm{VonMises}(\mu, \kappa)"
    example = {
        "likelihood": "von_mises",
        "prior": {"family": "natural", "size": 2, "total": {"sum_cos": 0.7, "sum_sin": 0.6}},
        "data": EXAMPLE_DATA,
        "questions": {"beyond_one": "P(direction > 1)"},
    }

    def log_kernel(self, size: Array, cos: Array, sin: Array, angle: Array, kappa: Array) -> Array:
        return compute_log_kernel(size, cos * np.cos(angle) + sin * np.sin(angle), kappa)

    def log_fisher_determinant(self, direction: Any, concentration: Array) -> Array:
        direction_information = concentration * _compute_mean_cosine(concentration)
        return np.log(direction_information * _compute_cosine_variance(concentration))

    def compute_relative_dispersion(self, size: Array, cos: Array, sin: Array) -> Array:
        return 1 - np.hypot(cos, sin) / size

    def is_integrable(self, size: Array, cos: Array, sin: Array) -> Array:
        return self.compute_relative_dispersion(size, cos, sin) > MIN_DISPERSION

    def build_conditional(
        self, belief: Any, name: str, other: Array
    ) -> distributions.VonMises | None:
        if name != "direction":
            return None
        resultant = _get_resultant(belief)
        return distributions.VonMises(np.angle(resultant), other * abs(resultant))

    def log_marginal(self, belief: Any, name: str, x: Array) -> Array:
        if name == "direction":
            return super().log_marginal(belief, name, x)
        length = abs(_get_resultant(belief))
        return self._integrate_direction(x, belief.count, length, belief.base_prior)

    def _integrate_direction(self, x: Array, size: Array, length: Array, base_prior: str) -> Array:
        """Return the log kernel at the concentration `x`, with the direction integrated out."""
        log_integral = np.log(2 * np.pi * i0e(x * length))
        return (
            compute_log_kernel(size, length, x)
            + log_integral
            + self.log_base_prior(base_prior, x, x)
        )

    def get_parameter_range(self, belief: Any, name: str) -> tuple[Any, Any, Any]:
        if name == "concentration":
            return super().get_parameter_range(belief, name)
        center = np.where(belief.proper, np.angle(_get_resultant(belief)), 0.0)
        return center - np.pi, center + np.pi, center

    def mle(self, data: Statistics) -> Mapping[str, Array]:
        length = ratio(np.hypot(data.sum_cos, data.sum_sin), data.n)
        return {
            "direction": compute_mean_direction(data),
            "concentration": _solve_concentration_mle(length),
        }

    def predictive(self, belief: Any, size: Array) -> Any:
        """Return the distribution of a new angle, within π of the mean direction of `belief`."""
        only_one(size)

        def log_kernel(subset: Any, x: Array) -> Array:
            updated = subset.count + 1, abs(_get_resultant(subset) + np.exp(1j * x))
            log_marginal = partial(self._integrate_direction, base_prior=subset.base_prior)
            return UnimodalKernel(log_marginal, updated).log_normaliser

        return belief.tabulate_kernel(log_kernel, *self.get_parameter_range(belief, "direction"))


def _get_resultant(belief: Any) -> Array:
    return belief.totals[:, 0] + 1j * belief.totals[:, 1]
