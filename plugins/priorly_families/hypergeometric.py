"""A sample drawn without replacement from a population of known size."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from priorly import distributions
from priorly.family import (
    COUNT,
    NONNEGATIVE,
    POSITIVE_COUNT,
    Array,
    Experiment,
    Family,
    Form,
    Known,
    PriorFamily,
    Rule,
    Statistics,
    Sums,
    Undeclared,
    ratio,
)
from priorly_families.binomial import (
    LOG_CHOOSE_FORMULA,
    MAX_SUCCESSES_RULE,
    BinomialBeta,
    compute_log_row_allocation,
)
from priorly_families.common.proportion import describe_missing_outcomes
from priorly_families.priors import make_lazy_constructor

MAX_TRIALS_RULE = Rule(
    "trials <= population",
    "there are more `trials` than the `population` has members",
    "Check `population`. If items were put back after each draw, use `binomial`.",
)
DISCRETE_PARAMETER_NOTE = (
    "A count has no Fisher information. The prior used is the beta-binomial that Jeffreys' "
    "Beta(½, ½) gives to the population."
)


@dataclass(frozen=True)
class BetaBinomialPrior(PriorFamily):
    def build_distribution(self, values: Mapping[str, Any], family: Any) -> Any:
        (domain,) = family.inferred.values()
        return self.distribution(found=0, unseen=domain.high, population=domain.high, **values)

    def serialize_distribution(self, distribution: Any) -> dict[str, Any] | None:
        has_data = np.any(distribution.unseen < distribution.population)
        return None if has_data else super().serialize_distribution(distribution)


BETA_BINOMIAL = BetaBinomialPrior(
    "beta_binomial",
    make_lazy_constructor("PopulationCount"),
    {"alpha": NONNEGATIVE, "beta": NONNEGATIVE},
    COUNT,
    r"\mathrm{BetaBinomial}",
    r"\binom{N}{<x>} \, \mathrm{B}(<x> + <alpha>, N - <x> + <beta>)",
)


class HypergeometricBetaBinomial(Family):
    name = "hypergeometric"
    about = "A sample without replacement from a finite population: audits, lot inspection."
    known = {"population": Known(POSITIVE_COUNT, "how many items there are in all")}
    inferred = {"count": COUNT}
    prior = BETA_BINOMIAL
    forms = (
        Form(
            {"successes": COUNT, "trials": COUNT},
            (Sums(successes="successes", trials="trials", log_base=LOG_CHOOSE_FORMULA),),
            rules=(MAX_SUCCESSES_RULE, MAX_TRIALS_RULE),
        ),
    )
    group_rules = (MAX_TRIALS_RULE,)
    expected = "count / population"
    counted_by, unit = "trials", ("item", "items")
    experiments = (Experiment("successes", "trials", independent=False),)
    prior_notes = dict.fromkeys(("jeffreys", "reference"), DISCRETE_PARAMETER_NOTE)
    symbols, words = {"count": "K"}, {"count": "number of successes in the whole population"}
    model_latex = r"y \sim \mathrm{Hypergeometric}(<population>, K, n)"
    update_latex = BinomialBeta.update_latex
    example = {
        "likelihood": {"family": "hypergeometric", "population": 300},
        "prior": {"family": "beta_binomial", "alpha": 1, "beta": 9},
        "data": {"successes": 2, "trials": 60},
        "questions": {"at_most_20": "P(count <= 20)", "upper_bound": "Q(count, 0.95)"},
    }

    def __init__(self, values: Mapping[str, Any], labels: tuple[str, ...] = ()):
        super().__init__(values, labels)
        self.population = values["population"]
        description = f"a whole number from 0 to {self.population:.0f}"
        self.inferred = {
            "count": replace(
                COUNT, description=description, high=self.population, high_included=True
            )
        }

    def update(self, belief: Any, data: Statistics) -> Any:
        return replace(
            belief,
            found=belief.found + data.successes,
            unseen=belief.unseen - data.trials,
            alpha=belief.alpha + data.successes,
            beta=belief.beta + (data.trials - data.successes),
        )

    def log_likelihood(self, data: Statistics, count: Array) -> Array:
        return self.statistic_given(self.experiments[0], data.trials, count).logpdf(data.successes)

    def log_evidence(self, belief: Any, data: Statistics) -> Array:
        return self.predictive(belief, data.trials).logpdf(data.successes)

    def log_base(self, data: Statistics) -> Array:
        return compute_log_row_allocation(data, super().log_base(data))

    def mle(self, data: Statistics) -> Mapping[str, Array]:
        """Return the most likely `count`; NaN where two counts tie."""
        peak = ratio(data.successes * (self.population + 1), data.trials)
        is_tied = (peak == np.floor(peak)) & (data.successes > 0) & (data.successes < data.trials)
        return {"count": np.where(is_tied, np.nan, np.minimum(np.floor(peak), self.population))}

    def statistic_given(self, experiment: Experiment, size: Array, count: Array) -> Any:
        return distributions.Hypergeometric(population=self.population, count=count, trials=size)

    def further_statistic(
        self, experiment: Experiment, size: Array, seen: Statistics, count: Array
    ) -> Any:
        return distributions.Hypergeometric(
            population=self.population - seen.trials, count=count - seen.successes, trials=size
        )

    def outcome(self, size: Array, count: Array) -> Any:
        raise Undeclared(
            "prediction under this kind of prior",
            "Use a `beta_binomial` prior without bounds, or ask about `count`.",
        )

    def further_outcome(self, belief: Any, size: Array, count: Array) -> Any:
        return distributions.Hypergeometric(
            population=belief.unseen, count=count - belief.found, trials=size
        )

    def predictive(self, belief: Any, size: Array) -> Any:
        """Return the distribution of the successes in `size` draws from the unsampled items."""
        if np.any(size > belief.unseen):
            raise Undeclared("prediction for more items than are left", "Ask about fewer items.")
        return distributions.BetaBinomial(trials=size, alpha=belief.alpha, beta=belief.beta)

    def named_priors(self) -> Mapping[str, Any]:
        shapes = {"uniform": 1.0, "jeffreys": 0.5, "reference": 0.5, "haldane": 0.0}
        return {
            k: self.prior.build_distribution({"alpha": a, "beta": a}, self)
            for k, a in shapes.items()
        }

    def remedy(self, posterior: Any) -> str:
        return describe_missing_outcomes(posterior)
