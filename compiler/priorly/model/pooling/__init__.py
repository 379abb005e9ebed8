"""Priors estimated from the groups: `empirical_bayes` and `hierarchical`."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.errors import suggest_choices
from priorly.family.aggregation import merge_statistics
from priorly.family.base import Family
from priorly.family.domains import POSITIVE, Domain
from priorly.family.pooling import Pooling
from priorly.family.statistics import Statistics
from priorly.family.undeclared import Undeclared
from priorly.model.base import ImproperPosterior, ParameterDistribution
from priorly.model.conjugate import ConjugateDistribution
from priorly.model.effective_sample_size import compute_effective_sample_size
from priorly.model.likelihood import get_scalar_parameter, mask_groups
from priorly.model.pooling.empirical_bayes import maximise_evidence
from priorly.model.pooling.evidence import PooledEvidence
from priorly.model.pooling.hierarchy import HierarchicalDistribution, ImplicitPrior
from priorly.model.pooling.hyperposterior import Hyperposterior
from priorly.model.pooling.population import Population
from priorly.model.pooling.tail_sensitivity import TailDominance, find_tail_dominance
from priorly.numerics.special import ignore_float_errors
from priorly.spec.model import PriorSpec

type HyperpriorBuilder = Callable[[PriorSpec, Domain], Distribution]

MAX_HIERARCHICAL_GROUPS = 100_000
"""The limit on groups with distinct statistics: each stores a table of its posterior."""
_ESTIMATED_PRIOR_NOTE = (
    "The prior was estimated from these same groups. Intervals ignore its own uncertainty, so "
    "they are too narrow when the groups are few; `hierarchical` allows for it."
)
_COMPLETE_POOLING_NOTE = (
    "The groups differ no more than chance would make them, so empirical Bayes ends in complete "
    "pooling: every group gets the posterior of all the data together, under {prior}. A group's "
    "interval is that of the common value, and comparisons cannot tell the groups apart. That "
    "does not show that they are alike: `hierarchical` allows for differences."
)


@dataclass(frozen=True)
class PooledFit:
    prior: ParameterDistribution
    posterior: ParameterDistribution
    hyperparameters: Mapping[str, Distribution] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def validate_pooled_prior(
    spec: PriorSpec, family: Family, build_hyperprior: HyperpriorBuilder
) -> None:
    """Raise the errors in `spec` that can be detected without data."""
    _build_hyperpriors(spec, family, build_hyperprior)


@ignore_float_errors
def fit_pooled_prior(
    spec: PriorSpec, family: Family, data: Statistics, build_hyperprior: HyperpriorBuilder
) -> PooledFit:
    """Fit an `empirical_bayes` or `hierarchical` prior to the groups in `data`."""
    if spec.family == "empirical_bayes":
        evidence = PooledEvidence(family, _require_pooling(spec, family), data)
        return _fit_empirical_bayes(spec, evidence, data)
    mean, dispersion = _build_hyperpriors(spec, family, build_hyperprior)
    return _fit_hierarchical(spec, family, data, mean, dispersion)


def _require_pooling(spec: PriorSpec, family: Family) -> Pooling:
    """Return the family's `Pooling`. Raise if it has none or if `spec` is truncated."""
    if family.prior.pooling is None or get_scalar_parameter(family) is None:
        raise spec.location.build_error(
            f"`{spec.family}` cannot pool this `{family.name}` likelihood: its conjugate prior, "
            f"`{family.prior.name}`, declares no `pooling`",
            "Use a likelihood whose prior is a beta, gamma or normal. For example, give each "
            "group's estimate and standard error to `normal_estimate`.",
        )
    for key in ("lower", "upper"):
        if getattr(spec, key) is not None:
            raise spec.location[key].key.build_error(
                f"`{spec.family}` cannot be truncated",
                f"Remove `{key}`. Under `hierarchical` it can bound a hyperprior.",
            )
    return family.prior.pooling


def _build_hyperpriors(
    spec: PriorSpec, family: Family, build_hyperprior: HyperpriorBuilder
) -> tuple[Distribution, Distribution]:
    """Return the hyperpriors of the mean and of the sd, size or shape."""
    pooling = _require_pooling(spec, family)
    assert family.prior.support is not None
    support = family.prior.support
    domains = {"mean": Domain(support.description, support.low, support.high)}
    domains[pooling.spread_name] = POSITIVE
    hyperpriors = {
        "mean": pooling.mean_hyperprior,
        pooling.spread_name: distributions.Gamma(shape=1 / pooling.spread_power, rate=0.0),
    }
    for name, hyperprior_spec in spec.hyperpriors.items():
        if name not in domains:
            cause = f"a `{family.prior.name}` prior has no hyperparameter `{name}`"
            raise spec.location[name].key.build_error(cause, suggest_choices("", domains))
        hyperpriors[name] = hyperprior = build_hyperprior(hyperprior_spec, domains[name])
        if not any(part.discrete for _, part in hyperprior.get_components()):
            continue
        if not isinstance(hyperprior, distributions.Finite) or (
            name == "mean" and hyperprior.sd()[0] > 0
        ):
            allowed = "a `point`" if name == "mean" else "a `point` or `discrete`"
            raise hyperprior_spec.location.build_error(
                f"the hyperprior of `{name}` must be continuous, or else {allowed}",
                "Put a narrow continuous prior in place of each point mass.",
            )
    mean, dispersion = hyperpriors.values()
    return mean, dispersion


def _build_posterior_error(spec: PriorSpec, cause: str, fix: str) -> ImproperPosterior:
    return ImproperPosterior(*spec.location.build_error(cause, fix).problems)


def _count_informative_groups(evidence: PooledEvidence) -> int:
    return int(evidence.counts[evidence.is_informative].sum())


def _fit_empirical_bayes(spec: PriorSpec, evidence: PooledEvidence, data: Statistics) -> PooledFit:
    family = evidence.family
    if (group_count := _count_informative_groups(evidence)) < 2:
        raise _build_posterior_error(
            spec,
            f"too few groups for `empirical_bayes`: it needs 2 with data, and has {group_count}",
            "Give the data more groups (`groups`, or `by` with a file), or state the prior.",
        )
    fitted_prior = None if _has_common_estimate(evidence) else _fit_prior(spec, evidence)
    total = merge_statistics(family.forms[0], data, np.zeros(len(data), np.intp), 1)
    jeffreys = family.named_priors().get("jeffreys")
    base = evidence.pooling.vague if jeffreys is None else jeffreys
    base_prior = ConjugateDistribution(family, base)
    if fitted_prior and not _outweighs_data(fitted_prior, total, base_prior):
        return PooledFit(fitted_prior, fitted_prior.update(data), notes=(_ESTIMATED_PRIOR_NOTE,))
    posterior = base_prior.update(total.take(np.zeros(len(data), np.intp)))
    if not posterior.proper.all():
        raise _build_posterior_error(
            spec,
            "the posterior is improper: `empirical_bayes` pools these groups completely, and "
            "Jeffreys' prior needs more than all their data",
            "It would be proper with "
            f"{posterior.take(np.zeros(1, np.intp)).describe_required_data()}. "
            "Or use a proper prior.",
        )
    note = _COMPLETE_POOLING_NOTE.format(
        prior="a vague prior" if jeffreys is None else "Jeffreys' prior"
    )
    return PooledFit(ImplicitPrior(family, base_prior.distribution), posterior, notes=(note,))


def _fit_prior(spec: PriorSpec, evidence: PooledEvidence) -> ConjugateDistribution | None:
    """Return the prior that maximises the evidence, or None if that is a point mass."""
    if (best := maximise_evidence(evidence)) is None:
        raise _build_posterior_error(
            spec,
            "no prior fits these groups best: the evidence does not fall as the prior widens",
            f"Pooling needs {evidence.pooling.needs}. Or state the prior.",
        )
    if best.dispersion == 0:
        return None
    prior = evidence.build_prior(np.array([best.location]), np.array([best.dispersion]))
    return ConjugateDistribution(evidence.family, prior)


def _outweighs_data(
    prior: ConjugateDistribution, total: Statistics, base_prior: ConjugateDistribution
) -> bool:
    """Compare `prior_size` with the observations, or precisions if the family declares no size."""
    if np.isnan(prior_size := compute_effective_sample_size(prior)).any():
        return bool(prior.distribution.sd() < base_prior.update(total).distribution.sd())
    return bool(prior_size > prior.family.observations(total))


def _has_common_estimate(evidence: PooledEvidence) -> bool:
    """Return whether every group's likelihood peaks at one value, which may be a bound."""
    with suppress(Undeclared):
        (estimates,) = evidence.family.mle(evidence.data).values()
        return bool(np.ptp(estimates[evidence.is_informative]) == 0)
    return False


def _fit_hierarchical(
    spec: PriorSpec, family: Family, data: Statistics, mean: Distribution, dispersion: Distribution
) -> PooledFit:
    pooling, all_groups = _require_pooling(spec, family), np.arange(len(data))
    origin = 0.0
    if mean.proper.all():
        origin = float(pooling.scale.to_unconstrained(mean.quantile(0.5))[0])

    def build_population(observed: Statistics) -> Population:
        evidence = PooledEvidence(family, pooling, observed, origin)
        return Population(Hyperposterior(evidence, mean, dispersion))

    prior: ParameterDistribution = ImplicitPrior(family, pooling.improper)
    if mean.proper.all() and dispersion.proper.all():
        empty_data = mask_groups(family, data, np.zeros(len(data), bool))
        prior = HierarchicalDistribution(family, build_population(empty_data), all_groups)
    elif not data.rows.any():
        return PooledFit(prior, prior)
    fitted = build_population(data)
    if (unique_count := len(fitted.evidence.data)) > MAX_HIERARCHICAL_GROUPS:
        raise spec.location.build_error(
            f"{unique_count:,} different groups exceed the limit of {MAX_HIERARCHICAL_GROUPS:,} "
            "for `hierarchical`",
            "Use `empirical_bayes`: with so many groups it gives nearly the same answers.",
        )
    group_count = _count_informative_groups(fitted.evidence)
    if (group_count < 2 and not dispersion.proper.all()) or not fitted.posterior.proper:
        raise _build_improper_error(spec, pooling, group_count)
    has_default_dispersion = pooling.spread_name not in spec.hyperpriors
    if has_default_dispersion and (dominance := find_tail_dominance(fitted.posterior)):
        raise _build_tail_error(spec, pooling.spread_name, dominance)
    posterior = HierarchicalDistribution(family, fitted, all_groups)
    return PooledFit(prior, posterior, fitted.build_hyperparameter_marginals())


def _build_tail_error(spec: PriorSpec, name: str, dominance: TailDominance) -> ImproperPosterior:
    inflation, log_mean, log_sd = dominance
    factor = f"{inflation:.0f}" if inflation < 1000 else "over 1,000"
    entry = f"{name}: {{family: lognormal, log_mean: {log_mean:.1f}, log_sd: {log_sd:g}}}"
    edit = (
        f"add `{entry}` beside `mean`"
        if spec.hyperpriors
        else f"write the prior as `{{family: hierarchical, {entry}}}`"
    )
    low, high = np.exp(round(log_mean, 1) + np.array([-1.96, 1.96]) * log_sd)
    return _build_posterior_error(
        spec,
        f"the data say too little about how far groups differ: the tail of the default hyperprior "
        f"of `{name}` makes the interval of the population's mean {factor} times as wide",
        f"State a proper hyperprior: {edit}. That puts the {name} between {float(f'{low:.2g}'):g} "
        f"and {float(f'{high:.2g}'):g} with 95% probability; change it to what you know of such "
        "groups.",
    )


def _build_improper_error(spec: PriorSpec, pooling: Pooling, group_count: int) -> ImproperPosterior:
    name = pooling.spread_name
    groups_text = "1 group with data" if group_count == 1 else f"{group_count:,} groups with data"
    if spec.hyperpriors:
        return _build_posterior_error(
            spec,
            "the posterior is improper: "
            f"these hyperpriors need more than the {groups_text} can give",
            f"Give `mean` and `{name}` proper hyperpriors, or add groups.",
        )
    return _build_posterior_error(
        spec,
        f"too few groups for a hierarchical prior: the posterior is improper with the {groups_text}"
        if group_count < 3
        else f"the posterior is improper: too few of the {groups_text} say how far groups differ",
        f"It needs {pooling.needs}. Or state proper hyperpriors: give `{{family: hierarchical}}` "
        f"the keys `mean` and `{name}`, each with a prior.",
    )
