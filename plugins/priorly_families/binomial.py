"""Successes in a fixed number of trials."""

import numpy as np

from priorly.distributions import Beta, BetaBinomial, Binomial
from priorly.family import (
    BINARY,
    COUNT,
    Array,
    Density,
    Experiment,
    Form,
    Moments,
    Rule,
    Statistics,
    Sums,
    ratio,
)
from priorly.numerics.special import log_choose
from priorly_families.common.proportion import Proportion
from priorly_families.kernels import BetaKernel

LOG_CHOOSE_FORMULA = (
    "lgamma(trials + 1) - lgamma(successes + 1) - lgamma(max(trials - successes, 0) + 1)"
)
MAX_SUCCESSES_RULE = Rule(
    "successes <= trials",
    "there are more `successes` than `trials`",
    "`trials` counts successes and failures together.",
)


def compute_log_row_allocation(data: Statistics, log_coefficients: Array) -> Array:
    """Return the log probability of the rows' success counts, given their total.

    `log_coefficients` is the sum of the rows' log binomial coefficients.
    """
    return np.where(data.rows > 1, log_coefficients - log_choose(data.trials, data.successes), 0.0)


class BinomialBeta(Proportion):
    name = "binomial"
    aliases = ("bernoulli",)
    about = "Successes in independent trials: conversions, responses, defects."
    forms = (
        Form({"values": BINARY}, (Sums(successes="values", trials="1"),)),
        Form(
            {"successes": COUNT, "trials": COUNT},
            (
                Sums(successes="successes", used_rows="trials > 0", log_base=LOG_CHOOSE_FORMULA),
                Moments(
                    "successes / (trials + (trials == 0))",
                    weight="trials",
                    names=("trials", "row_mean", "row_squares"),
                ),
            ),
            rules=(MAX_SUCCESSES_RULE,),
        ),
    )
    kernel = BetaKernel(alpha="successes", beta="trials - successes", jeffreys=(0.5, 0.5))
    density = Density("p**x * (1 - p)**(1 - x)", ("0", "1"), discrete=True)
    expected = "p"
    counted_by, unit = "trials", ("trial", "trials")
    experiments = (Experiment("successes", "trials"),)
    model_latex = r"y \sim \mathrm{Binomial}(n, p)"
    example = {
        "likelihood": "binomial",
        "prior": {"family": "beta", "alpha": 2, "beta": 8},
        "data": {"successes": 14, "trials": 50},
        "questions": {"above_a_fifth": "P(p > 0.2)", "in_the_next_20": "next(20)"},
    }

    def log_base(self, data: Statistics) -> Array:
        return compute_log_row_allocation(data, super().log_base(data))

    def outcome(self, size: Array, p: Array) -> Binomial:
        return Binomial(trials=size, p=p)

    def predictive(self, belief: Beta, size: Array) -> BetaBinomial:
        return BetaBinomial(trials=size, alpha=belief.alpha, beta=belief.beta)

    def prior_size(self, belief: Beta) -> Array:
        return belief.alpha + belief.beta

    def dispersion(self, data: Statistics) -> tuple[Array, Array]:
        if "used_rows" not in data.columns:
            return np.zeros(len(data)), np.zeros(len(data))
        successes, failures = self.tally(data)
        is_testable = (data.trials > data.used_rows) & (successes > 0) & (failures > 0)
        pearson = ratio(data.row_squares * data.trials**2, successes * failures)
        return np.where(is_testable, pearson, 0.0), np.where(is_testable, data.used_rows - 1, 0.0)
