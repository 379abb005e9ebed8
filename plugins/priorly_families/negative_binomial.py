"""Failures before a fixed number of successes."""

import numpy as np

from priorly import distributions
from priorly.distributions import Beta, NegativeBinomial
from priorly.family import (
    COUNT,
    POSITIVE,
    POSITIVE_COUNT,
    Array,
    Density,
    Experiment,
    Form,
    Known,
    Statistics,
    Sums,
    ratio,
)
from priorly.numerics.special import log_choose
from priorly_families.common.proportion import Proportion
from priorly_families.kernels import BetaKernel


def build_negative_binomial_forms(successes: str) -> tuple[Form, Form]:
    """Return the raw and summary forms; `successes` is the formula for the successes per run."""

    def format_log_choose(failures: str, required: str) -> str:
        return f"lgamma({failures} + {required}) - lgamma({required}) - lgamma({failures} + 1)"

    raw = Sums(total="values", n="1", log_base=format_log_choose("values", successes))
    summary = Sums(total="total", n="n", log_base=format_log_choose("total", f"n * {successes}"))
    return Form({"values": COUNT}, (raw,)), Form({"total": COUNT, "n": POSITIVE_COUNT}, (summary,))


class NegativeBinomialBeta(Proportion):
    name = "negative_binomial"
    about = "Failures before a set number of successes."
    known = {"successes": Known(POSITIVE, "the successes that end each run"), **Proportion.known}
    forms = build_negative_binomial_forms("successes")
    kernel = BetaKernel(alpha="successes * n", beta="total", jeffreys=(0, 0.5))
    density = Density(
        "choose(x + successes - 1, x) * p**successes * (1 - p)**x", ("0", "inf"), discrete=True
    )
    expected = "successes * (1 - p) / p"
    experiments = (Experiment("total", "n"),)
    model_latex = r"x_i \sim \mathrm{NegBinomial}(<successes>, p)"
    example = {
        "likelihood": {"family": "negative_binomial", "successes": 4},
        "prior": {"family": "beta", "alpha": 3, "beta": 5},
        "data": {"values": [6, 11, 3, 9]},
        "questions": {"long_run": "P(next > 12)"},
    }

    @property
    def successes_per_run(self) -> float:
        return float(self.values["successes"])

    def log_base(self, data: Statistics) -> Array:
        successes, failures = self.tally(data)
        log_coefficient = log_choose(successes + failures, failures)
        log_last_success = np.log(np.where(data.n > 0, ratio(successes, successes + failures), 1))
        return np.where(data.rows > 1, super().log_base(data) - log_coefficient, log_last_success)

    def outcome(self, size: Array, p: Array) -> NegativeBinomial:
        return NegativeBinomial(successes=self.successes_per_run * size, odds=ratio(1 - p, p))

    def predictive(self, belief: Beta, size: Array) -> distributions.BetaNegativeBinomial:
        return distributions.BetaNegativeBinomial(
            self.successes_per_run * size, belief.alpha, belief.beta
        )
