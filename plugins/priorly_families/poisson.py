"""Counts of events, each row with its own exposure."""

import numpy as np

from priorly.distributions import Gamma, NegativeBinomial, Poisson
from priorly.family import (
    COUNT,
    NONNEGATIVE,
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
from priorly_families.common.counts import Counts
from priorly_families.common.rate import Rate
from priorly_families.kernels import GammaKernel


def _build_form(count: str, exposure: str, /, **defaults: float) -> Form:
    """Return the form whose event counts and exposures are in the fields `count`, `exposure`."""
    log_base = f"xlogy({count}, {exposure}) - lgamma({count} + 1)"
    rate = f"{count} / ({exposure} + ({exposure} == 0))"
    return Form(
        {count: COUNT, exposure: COUNT if exposure == "n" else NONNEGATIVE},
        (
            Sums(total=count, used_rows=f"{exposure} > 0", log_base=log_base),
            Moments(rate, weight=exposure, names=("exposure", "row_mean", "row_squares")),
        ),
        defaults,
        (
            Rule(
                f"{exposure} > 0 or {count} == 0",
                f"there are events where `{exposure}` is 0",
                f"Give the `{exposure}` in which they happened.",
            ),
        ),
    )


class PoissonGamma(Counts, Rate):
    name = "poisson"
    about = "Counts of events in a given exposure: accidents, cases, arrivals."
    inferred = {"rate": NONNEGATIVE}
    forms = (
        _build_form("values", "exposure", exposure=1),
        _build_form("total", "n"),
        _build_form("total", "exposure"),
    )
    summary_fields = {"n": "exposure"}
    kernel = GammaKernel(
        shape="total",
        rate="exposure",
        jeffreys_shape=0.5,
        shape_requires="at least one event",
        rate_requires="some exposure",
    )
    density = Density("rate**x * exp(-rate) / factorial(x)", ("0", "inf"), discrete=True)
    expected = "rate"
    counted_by, unit = "exposure", ("unit of exposure", "units of exposure")
    experiments = (Experiment("total", "exposure"),)
    symbols, words = {"rate": r"\lambda"}, {"rate": "event rate"}
    model_latex = r"y_i \sim \mathrm{Poisson}(\lambda \, e_i)"
    example = {
        "likelihood": "poisson",
        "prior": {"family": "gamma", "shape": 3, "rate": 2},
        "data": {"values": [2, 0, 5, 3], "exposure": [1, 0.5, 2, 1.5]},
        "questions": {"above_two": "P(rate > 2)", "quiet_spell": "P(next == 0)"},
    }

    def log_base(self, data: Statistics) -> Array:
        return np.where(data.rows > 1, super().log_base(data), 0.0)

    def outcome(self, size: Array, rate: Array) -> Poisson:
        return Poisson(rate=rate * size)

    def predictive(self, belief: Gamma, size: Array) -> NegativeBinomial:
        return NegativeBinomial(successes=belief.shape, odds=ratio(size, belief.rate))

    def prior_size(self, belief: Gamma) -> Array:
        return belief.rate

    def dispersion(self, data: Statistics) -> tuple[Array, Array]:
        is_testable = data.total > 0
        pearson = ratio(data.row_squares * data.exposure, data.total)
        return np.where(is_testable, pearson, 0.0), np.where(is_testable, data.used_rows - 1, 0.0)
