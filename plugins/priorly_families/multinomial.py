"""Observations that each fall in one of several categories."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammaln

from priorly import distributions
from priorly.family import (
    COUNT,
    LABEL,
    PROBABILITY,
    Array,
    Density,
    Form,
    Known,
    Statistics,
    Sums,
    Tally,
    ratio,
)
from priorly_families.common.counts import Counts
from priorly_families.joint_priors import DIRICHLET

CATEGORIES = Known(
    replace(LABEL, shape="list"), "every category, unless `counts` or the prior lists them", False
)
LOG_MULTINOMIAL_FORMULA = "lgamma(sum(counts) + 1) - sum(lgamma(counts + 1))"


class MultinomialDirichlet(Counts):
    name = "multinomial"
    aliases = ("categorical",)
    about = "Observations that each fall in one of several categories."
    known = {"categories": CATEGORIES, **Counts.known}
    inferred = {"p": replace(PROBABILITY, shape="vector")}
    prior = DIRICHLET
    forms = (
        Form({"values": LABEL}, (Tally("values"),)),
        Form(
            {"counts": replace(COUNT, shape="vector")},
            (Sums(counts="counts", log_base=LOG_MULTINOMIAL_FORMULA),),
        ),
    )
    density = Density("p**x", ("0", "1"), discrete=True, per_label=True)
    symbols, words = {"p": "p"}, {"p": "share"}
    model_latex = r"(y_1, \ldots, y_k) \sim \mathrm{Multinomial}(n, p)"
    update_latex = {"alpha": "<prior.alpha> + <counts>"}
    example = {
        "likelihood": "multinomial",
        "prior": {"family": "dirichlet", "alpha": {"bus": 2, "car": 3, "bike": 1.5}},
        "data": {"counts": {"bus": 18, "car": 25, "bike": 7}},
        "questions": {"car_leads": "P(p[car] > p[bus])", "margin": "p[car] - p[bus]"},
    }

    def __init__(self, values: Mapping[str, Any], labels: tuple[str, ...] = ()):
        super().__init__(values, labels)
        if len(labels) == 1:
            raise ValueError(
                f"`{labels[0]}` is the only category", "List every one under `categories`."
            )

    def update(self, belief: distributions.Dirichlet, data: Statistics) -> distributions.Dirichlet:
        return distributions.Dirichlet(belief.alpha + data.counts, self.labels)

    def log_likelihood(self, data: Statistics, p: Array) -> Array:
        totals = distributions.Multinomial(self.observations(data), p, self.labels)
        return totals.logpdf(totals.unstack_values(data.counts))

    def log_base(self, data: Statistics) -> Array:
        total = self.observations(data)
        log_coefficient = gammaln(total + 1) - gammaln(data.counts + 1).sum(axis=-1)
        return np.where(data.rows > 1, super().log_base(data) - log_coefficient, 0.0)

    def observations(self, data: Statistics) -> Array:
        return data.counts.sum(axis=-1)

    def mle(self, data: Statistics) -> Mapping[str, Array]:
        return {"p": ratio(data.counts, self.observations(data)[:, None])}

    def outcome(self, size: Array, p: Array) -> distributions.Multinomial:
        return distributions.Multinomial(size, p, self.labels)

    def predictive(
        self, belief: distributions.Dirichlet, size: Array
    ) -> distributions.DirichletMultinomial:
        return distributions.DirichletMultinomial(size, belief.alpha, self.labels)

    def simulation_dimension(self, size: int) -> int:
        return super().simulation_dimension(len(self.labels) - 1)

    def simulate(self, unit: Array, size: int, p: Array) -> Statistics:
        outcome = distributions.Multinomial(size, p, self.labels)
        counts = outcome.stack_values(outcome.from_unit(unit))
        return Statistics({"counts": counts, "rows": counts.sum(axis=-1)}, self.labels)

    def named_priors(self) -> Mapping[str, distributions.Dirichlet]:
        alphas = {"uniform": 1.0, "jeffreys": 0.5, "reference": 0.5, "haldane": 0.0}
        ones = np.ones(len(self.labels))
        return {
            name: distributions.Dirichlet(alpha * ones, self.labels)
            for name, alpha in alphas.items()
        }

    def remedy(self, posterior: distributions.Dirichlet) -> str:
        missing = [f"`{self.labels[i]}`" for i in np.flatnonzero(posterior.alpha[0] <= 0)]
        shown = [*missing[:5], "…"] if len(missing) > 5 else missing
        return f"at least one observation of {', '.join(shown)}"

    def prior_size(self, belief: distributions.Dirichlet) -> Array:
        return belief.alpha.sum(axis=-1)
