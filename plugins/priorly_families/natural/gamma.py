"""Gamma observations whose shape is unknown."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import digamma, gammaln

from priorly import distributions
from priorly.distributions import BetaPrime, Gamma
from priorly.family import POSITIVE, Array, Form, Known, Statistics, Sums, ratio
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.roots import find_root
from priorly.numerics.special import ignore_float_errors, log_gamma_peak
from priorly_families.gamma_rate import GAMMA_DENSITY
from priorly_families.natural import trigamma
from priorly_families.natural.base import MIN_DISPERSION, NaturalFamily
from priorly_families.natural.two_parameter import PairFamily

SYMBOLS, DISPLAY_NAMES = {"shape": r"\nu", "rate": r"\lambda"}, {"shape": "shape", "rate": "rate"}
EXAMPLE_DATA = {"values": [6.1, 9.4, 3.8, 7.7, 12.9, 5.2]}


class GammaShape(NaturalFamily):
    name = "gamma"
    about = "Positive amounts with a gamma distribution of known rate."
    known = {"rate": Known(POSITIVE, "the rate of each observation's distribution")}
    inferred = {"shape": POSITIVE}
    totals = ("sum_logs",)
    forms = (
        Form(
            {"values": POSITIVE},
            (Sums(n="1", sum_logs="log(values)", log_base="-log(values) - rate * values"),),
        ),
    )
    density, expected = GAMMA_DENSITY, "shape / rate"
    symbols, words = SYMBOLS, DISPLAY_NAMES
    model_latex = r"x_i \sim \mathrm{Gamma}(\nu, <rate>)"
    example = {
        "likelihood": {"family": "gamma", "rate": 0.5},
        "prior": {"family": "natural", "size": 1, "total": 1.5},
        "data": EXAMPLE_DATA,
        "questions": {"above_three": "P(shape > 3)"},
    }

    def _compute_geometric_mean(self, size: Array, logs: Array) -> ExtendedFloat:
        """Return the geometric mean of the values, in units of 1 / rate."""
        return ExtendedFloat.from_log(ratio(logs, size) + np.log(self.values["rate"]))

    def log_kernel(self, size: Array, logs: Array, shape: Array) -> Array:
        # The density at the geometric mean has no large terms, however large the shape is.
        log_density = Gamma(shape, 1.0).logpdf(self._compute_geometric_mean(size, logs))
        return np.where(size > 0, size * log_density, shape * logs)

    @ignore_float_errors
    def compute_log_offset(self, size: Array, logs: Array) -> Array:
        mean = self._compute_geometric_mean(size, logs)
        return np.where(size > 0, size * (mean.value + mean.log), 0.0)

    def log_fisher_determinant(self, shape: Array) -> Array:
        return -np.log(trigamma.compute_reciprocal(shape))

    def compute_relative_dispersion(self, size: Array, logs: Array) -> Array:
        """Return the sd of a log value, 1 / √shape, over the magnitude of the kernel's terms."""
        log_shape = np.maximum(self._compute_geometric_mean(size, logs).log, 1)
        return np.exp(-log_shape / 2) / (log_shape + np.abs(logs / size))

    def is_integrable(self, size: Array, logs: Array) -> Array:
        return (size > 0) | (logs < 0)

    def mle(self, data: Statistics) -> Mapping[str, Array]:
        target = ratio(data.sum_logs, data.n) + np.log(self.values["rate"])
        return {
            "shape": find_root(lambda a, i: digamma(a) - target[i], 0, np.inf, np.ones(len(data)))
        }

    def outcome(self, size: Array, shape: Array) -> Gamma:
        return Gamma(shape=size * shape, rate=self.values["rate"])


class GammaBoth(PairFamily):
    name = "gamma"
    about = "Positive amounts with a gamma distribution whose shape and rate are both unknown."
    inferred = {"shape": POSITIVE, "rate": POSITIVE}
    totals, outer_parameter = ("sum_logs", "sum_values"), "shape"
    prior_notes = {
        "jeffreys": "Under this prior the density of `rate` has a narrow spike at 0, which is "
        "then its mode. Read the median."
    }
    forms = (
        Form(
            {"values": POSITIVE},
            (Sums(n="1", sum_logs="log(values)", sum_values="values", log_base="-log(values)"),),
        ),
    )
    density, expected = GAMMA_DENSITY, "shape / rate"
    symbols, words = SYMBOLS, DISPLAY_NAMES
    model_latex = r"x_i \sim \mathrm{Gamma}(\nu, \lambda)"
    example = {
        "likelihood": "gamma",
        "prior": {"family": "natural", "size": 2, "total": {"sum_logs": 3.2, "sum_values": 14}},
        "data": EXAMPLE_DATA,
        "questions": {"more_regular_than_exponential": "P(shape > 1)"},
    }

    def log_kernel(
        self, size: Array, logs: Array, total: Array, shape: Array, rate: Array
    ) -> Array:
        return shape * (logs + size * np.log(rate)) - rate * total - size * gammaln(shape)

    def log_fisher_determinant(self, shape: Array, rate: Array) -> Array:
        unit_rate_determinant = trigamma.compute_deficit(shape) / trigamma.compute_reciprocal(shape)
        return np.log(unit_rate_determinant) - 2 * np.log(rate)

    def compute_relative_dispersion(self, size: Array, logs: Array, total: Array) -> Array:
        return _compute_log_mean_ratio(size, logs, total) / (1 + np.abs(logs / size))

    def is_integrable(self, size: Array, logs: Array, total: Array) -> Array:
        is_dispersed = self.compute_relative_dispersion(size, logs, total) > MIN_DISPERSION
        return (total > 0) & np.where(size > 0, is_dispersed, logs < 0)

    def build_conditional(self, belief: Any, name: str, other: Array) -> Gamma | None:
        if name == "shape":
            return None
        # In the rate, the uniform prior has shape 1 and Jeffreys' has shape 0.
        prior_shape = 1.0 if belief.base_prior == "uniform" else 0.0
        return Gamma(belief.count * other + prior_shape, belief.totals[:, 1])

    def log_marginal(self, belief: Any, name: str, x: Array) -> Array:
        if name == "rate":
            return super().log_marginal(belief, name, x)
        size, (logs, total) = belief.count, belief.totals.T
        # Γ(size·x) / Γ(x)^size, with the cancelling terms removed analytically.
        log_ratio = _compute_log_mean_ratio(size, logs, total)
        log = size * (log_gamma_peak(x) - x * log_ratio) - log_gamma_peak(size * x)
        if belief.base_prior == "uniform":
            return np.where(size > 0, log + np.log(size * x), x * logs) - np.log(total)
        return log + self.log_base_prior(belief.base_prior, x, np.ones(1))

    def get_parameter_range(self, belief: Any, name: str) -> tuple[Any, Any, Any]:
        interior = 1.0 if name == "shape" else ratio(belief.count + 1, belief.totals[:, 1])
        return 0.0, np.inf, interior

    @ignore_float_errors
    def mle(self, data: Statistics) -> Mapping[str, Array]:
        sums = data.n, data.sum_logs, data.sum_values
        log_ratio = np.where(self.is_integrable(*sums), _compute_log_mean_ratio(*sums), np.nan)
        shape = find_root(
            lambda a, i: digamma(a) - np.log(a) + log_ratio[i], 0, np.inf, 0.5 / log_ratio
        )
        return {"shape": shape, "rate": shape * data.n / data.sum_values}

    def outcome(self, size: Array, shape: Array, rate: Array) -> Gamma:
        return Gamma(shape=size * shape, rate=rate)

    def predictive(self, belief: Any, size: Array) -> Any:
        def build_beta_prime(shape: Any, group_index: Array) -> BetaPrime:
            rate: Any = self.build_conditional(belief.take(group_index), "rate", shape.value)
            return BetaPrime(alpha=size * shape.value, beta=rate.shape, scale=rate.rate)

        return distributions.Compound(belief.marginal(("shape",)), build_beta_prime)


def _compute_log_mean_ratio(size: Array, logs: Array, total: Array) -> Array:
    """Return log(arithmetic mean / geometric mean)."""
    return np.log(total / size) - logs / size
