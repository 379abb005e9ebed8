"""Proportions that have a beta distribution."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import digamma

from priorly import distributions
from priorly.distributions import Beta
from priorly.family import (
    POSITIVE,
    Array,
    Density,
    Domain,
    Form,
    Known,
    Statistics,
    Sums,
    only_one,
    ratio,
)
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.roots import find_root
from priorly.numerics.special import ignore_float_errors, log_beta
from priorly_families.natural import trigamma
from priorly_families.natural.base import MIN_DISPERSION, NaturalFamily
from priorly_families.natural.two_parameter import PairFamily

VALUE_FIELDS = {"values": Domain("above 0 and below 1", 0, 1)}
LOG, LOG_COMPLEMENT = "log(values)", "log1p(-values)"
EXAMPLE_DATA = {"values": [0.31, 0.18, 0.44, 0.27, 0.52, 0.23]}
NODE_COUNT = 48


def _solve_shape_mle(mean_log: Array, other_shape: Any) -> Array:
    """Return the maximum-likelihood estimate of one shape, given `other_shape`."""
    mean_log, other_shape = np.broadcast_arrays(mean_log, other_shape)
    return find_root(
        lambda a, i: digamma(a) - digamma(a + other_shape[i]) - mean_log[i], 0, np.inf, other_shape
    )


class BetaFamily(NaturalFamily):
    name = "beta"
    density = Density("x**(alpha - 1) * (1 - x)**(beta - 1) / beta(alpha, beta)", ("0", "1"))
    expected = "alpha / (alpha + beta)"
    symbols = {"alpha": r"\alpha", "beta": r"\beta"}
    words = {"alpha": "first shape", "beta": "second shape"}

    def outcome(self, size: Array, **parameters: Array) -> Beta:
        only_one(size)
        return Beta(**self.values, **parameters)


class OneShape(BetaFamily):
    @property
    def known_shape(self) -> float:
        (value,) = self.values.values()
        return float(value)

    def log_kernel(self, size: Array, logs: Array, shape: Array) -> Array:
        # The density at the geometric mean has no large terms, however large the shapes are.
        geometric_mean = ExtendedFloat.from_log(ratio(logs, size))
        log_density = Beta(shape, self.known_shape).logpdf(geometric_mean)
        return np.where(size > 0, size * log_density, shape * logs)

    @ignore_float_errors
    def compute_log_offset(self, size: Array, logs: Array) -> Array:
        mean = ExtendedFloat.from_log(ratio(logs, size))
        return np.where(size > 0, size * (mean.log - (self.known_shape - 1) * mean.log1m), 0.0)

    def compute_relative_dispersion(self, size: Array, logs: Array) -> Array:
        return 1 / (1 + np.sqrt(self.known_shape) * (1 - logs / size))

    def log_fisher_determinant(self, shape: Array) -> Array:
        increment = trigamma.compute_increment(shape, np.asarray(self.known_shape))
        reciprocal_at_sum = trigamma.compute_reciprocal(shape + self.known_shape)
        return np.log(increment / reciprocal_at_sum) - np.log(trigamma.compute_reciprocal(shape))

    def is_integrable(self, size: Array, logs: Array) -> Array:
        return logs < 0

    def mle(self, data: Statistics) -> Mapping[str, Array]:
        mean_log = ratio(data.columns[self.totals[0]], data.n)
        return dict.fromkeys(self.inferred, _solve_shape_mle(mean_log, self.known_shape))


class BetaAlpha(OneShape):
    about = "Proportions with a beta distribution whose second shape is known."
    known = {"beta": Known(POSITIVE, "the second shape")}
    inferred = {"alpha": POSITIVE}
    totals = ("sum_logs",)
    forms = (
        Form(
            VALUE_FIELDS,
            (Sums(n="1", sum_logs=LOG, log_base=f"(beta - 1) * {LOG_COMPLEMENT} - {LOG}"),),
        ),
    )
    model_latex = r"x_i \sim \mathrm{Beta}(\alpha, <beta>)"
    example = {
        "likelihood": {"family": "beta", "beta": 8},
        "prior": {"family": "natural", "size": 1, "total": -1.5},
        "data": EXAMPLE_DATA,
        "questions": {"mean": "expected"},
    }


class BetaBeta(OneShape):
    about = "Proportions with a beta distribution whose first shape is known."
    known = {"alpha": Known(POSITIVE, "the first shape")}
    inferred = {"beta": POSITIVE}
    totals = ("sum_log_complements",)
    _log_base_formula = f"(alpha - 1) * {LOG} - {LOG_COMPLEMENT}"
    forms = (
        Form(
            VALUE_FIELDS,
            (Sums(n="1", sum_log_complements=LOG_COMPLEMENT, log_base=_log_base_formula),),
        ),
    )
    model_latex = r"x_i \sim \mathrm{Beta}(<alpha>, \beta)"
    example = {
        "likelihood": {"family": "beta", "alpha": 4},
        "prior": {"family": "natural", "size": 1, "total": -0.5},
        "data": EXAMPLE_DATA,
        "questions": {"mean": "expected"},
    }


class BetaBoth(BetaFamily, PairFamily):
    about = "Proportions with a beta distribution whose shapes are both unknown."
    inferred = {"alpha": POSITIVE, "beta": POSITIVE}
    totals, outer_parameter = ("sum_logs", "sum_log_complements"), "alpha"
    _sums = Sums(
        n="1",
        sum_logs=LOG,
        sum_log_complements=LOG_COMPLEMENT,
        log_base=f"-{LOG} - {LOG_COMPLEMENT}",
    )
    forms = (Form(VALUE_FIELDS, (_sums,)),)
    model_latex = r"x_i \sim \mathrm{Beta}(\alpha, \beta)"
    example = {
        "likelihood": "beta",
        "prior": {
            "family": "natural",
            "size": 2,
            "total": {"sum_logs": -2.6, "sum_log_complements": -1.1},
        },
        "data": EXAMPLE_DATA,
        "questions": {"one_peak": "P(alpha > 1)"},
    }

    def log_kernel(
        self, size: Array, logs: Array, log1ms: Array, alpha: Array, beta: Array
    ) -> Array:
        return alpha * logs + beta * log1ms - size * log_beta(alpha, beta)

    def log_fisher_determinant(self, alpha: Array, beta: Array) -> Array:
        logs = (np.log(trigamma.compute_reciprocal(shape)) for shape in (alpha, beta, alpha + beta))
        return np.log(trigamma.compute_superadditivity(alpha, beta)) - sum(logs)

    def compute_relative_dispersion(self, size: Array, logs: Array, log1ms: Array) -> Array:
        return 1 - np.exp(logs / size) - np.exp(log1ms / size)

    def is_integrable(self, size: Array, logs: Array, log1ms: Array) -> Array:
        return self.compute_relative_dispersion(size, logs, log1ms) > MIN_DISPERSION

    @ignore_float_errors
    def mle(self, data: Statistics) -> Mapping[str, Array]:
        has_mle = self.is_integrable(data.n, data.sum_logs, data.sum_log_complements)
        mean_log = np.where(has_mle, data.sum_logs / data.n, np.nan)
        mean_log1m = data.sum_log_complements / data.n

        def compute_residual(alpha: Array, i: Array) -> Array:
            beta = _solve_shape_mle(mean_log1m[i], alpha)
            return digamma(alpha) - digamma(alpha + beta) - mean_log[i]

        alpha = find_root(compute_residual, 0, np.inf, np.ones(len(data)))
        return {"alpha": alpha, "beta": _solve_shape_mle(mean_log1m, alpha)}

    def predictive(self, belief: Any, size: Array) -> Any:
        """Integrate over both log shapes by the trapezoid rule, which converges geometrically."""
        only_one(size)
        marginal, grid = belief.marginal(("alpha",)), np.linspace(0, 1, NODE_COUNT)[:, None]
        low, high = np.log(marginal.ppf(1e-15)), np.log(marginal.isf(1e-15))
        alpha = np.exp(low + (high - low) * grid)
        conditional = self.build_conditional(belief, "beta", alpha)
        low, high = conditional.get_breakpoints()[[0, -1]]
        beta, log_density = conditional.from_unconstrained(low + (high - low) * grid[:, None])
        log_weights = log_density + np.log(high - low) + marginal.logpdf(alpha) + np.log(alpha)
        components = Beta(np.broadcast_to(alpha, log_weights.shape).ravel(), beta.value.ravel())
        return distributions.MixtureSameFamily(
            log_weights.reshape(-1, belief.size), components, error=1e-8
        )
