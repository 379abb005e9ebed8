"""Model checks. Each gives a p-value, and passes unless it is below a significance level."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
from scipy.special import chdtrc

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.errors import DiagnosticCollector, SourceLocation, suggest_choices
from priorly.family.base import Experiment, Family
from priorly.family.undeclared import Undeclared
from priorly.inference.fitted_model import Fit
from priorly.model.base import ParameterDistribution
from priorly.model.conjugate import ConjugateDistribution
from priorly.numerics.arrays import Array
from priorly.result.lazy_columns import LazyMapping, Masked

SIGNIFICANCE_LEVELS = {"sample_ratio": 0.001, "prior_conflict": 0.01, "dispersion": 0.001}
_OUTCOMES_PER_SEARCH = 200
"""Enumerating this many outcomes costs about as much as the search for one p-value."""
_TIE_TOLERANCE = 1e-11


def run_sample_ratio_test(
    fit: Fit, split: Mapping[str, float], location: SourceLocation, analysis: str | None = None
) -> dict[str, Any]:
    """Run Pearson's χ² test of the groups' sample sizes against the weights in `split`.

    A group with weight 0 need not occur in the data. Errors use `location` and `analysis`.
    """
    diagnostics, groups = DiagnosticCollector(), set(fit.groups)
    scope = "" if analysis is None else f" in the analysis `{analysis}`"
    for label, weight in split.items():
        if weight and label not in groups:
            cause = f"there is no group `{label}`{scope}"
            diagnostics.add(
                location[label].key.build_error(cause, suggest_choices(label, fit.groups))
            )
    diagnostics.raise_if_any()
    for label in fit.groups:
        if label not in split:
            fix = "Give every group a share: the planned one, or 0 if it was to get no data."
            raise location.key.build_error(f"`split` has no share for `{label}`{scope}", fix)
    weights = np.array([split[label] for label in fit.groups], dtype=float)
    counts = fit.family.observations(fit.data)
    expected = counts.sum() * weights / weights.sum()
    with np.errstate(all="ignore"):
        pearson = np.where(counts == expected, 0, (counts - expected) ** 2 / expected).sum()
    p_value = float(chdtrc(max(np.count_nonzero(weights) - 1, 1), pearson))
    return {"passed": p_value >= SIGNIFICANCE_LEVELS["sample_ratio"], "p_value": p_value}


def run_group_checks(fit: Fit) -> dict[str, Masked]:
    """Return the checks that apply to any group of `fit`, whose priors are of one type."""
    checks = {"prior_conflict": _check_prior_conflict(fit), "dispersion": _check_dispersion(fit)}
    return {
        name: _build_check_entry(name, *check) for name, check in checks.items() if check[0].any()
    }


type GroupCheck = tuple[Array, Callable[[], Array]]
"""A mask of the groups that it applies to, and a function that computes their p-values."""


def _build_check_entry(name: str, applies: Array, compute: Callable[[], Array]) -> Masked:
    p_value = cache(compute)
    passed = lambda: ~(p_value() < SIGNIFICANCE_LEVELS[name])  # noqa: E731
    return Masked(applies, LazyMapping({"passed": passed, "p_value": p_value}))


def _check_dispersion(fit: Fit) -> GroupCheck:
    try:
        pearson, df = fit.family.dispersion(fit.data)
    except Undeclared:
        pearson = df = np.zeros(len(fit.data))
    return df >= 1, lambda: np.where(df >= 1, chdtrc(np.maximum(df, 1), pearson), np.nan)


def _check_prior_conflict(fit: Fit) -> GroupCheck:
    """Test each group under the first of the family's experiments that matches its data."""
    columns, group_count = fit.data.columns, len(fit.data)
    pending = (fit.data.rows > 0) & (fit.prior.proper if not fit.pooled else False)
    if not fit.family.experiments:
        return _check_conflict_by_family(fit, pending)
    applies, plans = np.zeros(group_count, dtype=bool), []
    for experiment in fit.family.experiments:
        if not columns.keys() >= {experiment.statistic, experiment.size}:
            continue
        statistic, size = columns[experiment.statistic], columns[experiment.size]
        if statistic.ndim > 1 or not len(index := np.flatnonzero(pending & (size > 0))):
            continue
        try:
            example = fit.prior.take(index[:1]).statistic_predictive(experiment, size[index[:1]])
        except Undeclared:
            continue
        pending[index] = False
        if example.discrete:
            index = index[statistic[index] == np.round(statistic[index])]
        applies[index] = True
        plans += [(experiment, index)] if len(index) else []

    def compute_p_values() -> Array:
        result = np.full(group_count, np.nan)
        for experiment, index in plans:
            statistic, size = columns[experiment.statistic][index], columns[experiment.size][index]
            result[index] = _compute_prior_predictive_p_values(
                fit.prior.take(index), experiment, statistic, size
            )
        return result

    return applies, compute_p_values


def _check_conflict_by_family(fit: Fit, applies: Array) -> GroupCheck:
    """Use `Family.log_conflict` for a conjugate prior, if no scalar statistic is sufficient."""
    prior, index = fit.prior, np.flatnonzero(applies)
    is_overridden = type(fit.family).log_conflict is not Family.log_conflict

    def compute_p_values() -> Array:
        assert isinstance(prior, ConjugateDistribution)
        result = np.full(len(applies), np.nan)
        log_p = fit.family.log_conflict(prior.take(index).distribution, fit.data.take(index))
        result[index] = np.exp(np.minimum(log_p, 0))
        return result

    return applies & (is_overridden and isinstance(prior, ConjugateDistribution)), compute_p_values


def _compute_prior_predictive_p_values(
    prior: ParameterDistribution, experiment: Experiment, statistic: Array, size: Array
) -> Array:
    """Groups with a common prior share work, and one enumeration if their sizes are equal."""
    if prior.size > 1:
        return _compute_density_p_value(prior.statistic_predictive(experiment, size), statistic)
    distinct, inverse = np.unique(size + 1j * statistic, return_inverse=True)
    statistic, size = distinct.imag, distinct.real
    sizes, starts, counts = np.unique(size, return_index=True, return_counts=True)
    result = np.full(len(distinct), np.nan)
    # For a closed form, one vectorized search is faster than enumerating each size.
    parts = [component.distribution for component in prior.get_components()] or [prior]
    is_conjugate = all(isinstance(part, ConjugateDistribution) for part in parts)
    for i in () if is_conjugate else np.flatnonzero(counts > 2):
        distribution = prior.statistic_predictive(experiment, sizes[i : i + 1])
        low, high = (bound.item() for bound in distribution.support())
        if not distribution.discrete or np.isinf(high):
            break
        if high - low < _OUTCOMES_PER_SEARCH * counts[i]:
            rows = slice(starts[i], starts[i] + counts[i])
            result[rows] = _enumerate_density_p_value(
                distribution, np.arange(low, high + 1), statistic[rows]
            )
    if len(remaining := np.flatnonzero(np.isnan(result))):
        result[remaining] = _compute_density_p_value(
            prior.statistic_predictive(experiment, size[remaining]), statistic[remaining]
        )
    return result[inverse]


def _compute_density_p_value(distribution: Distribution, observed: Array) -> Array:
    return np.exp(np.minimum(distributions.log_density_p_value(distribution, observed), 0))


def _enumerate_density_p_value(
    distribution: Distribution, outcomes: Array, observed: Array
) -> Array:
    """Sum the probabilities of the `outcomes` no more probable than each of `observed`."""
    logs = distribution.logpdf(np.concatenate([observed, outcomes])[:, None])[:, 0]
    levels, sorted_logs = logs[: len(observed)], np.sort(logs[len(observed) :])
    thresholds = levels * (1 - _TIE_TOLERANCE) + _TIE_TOLERANCE
    cumulative = np.concatenate([[0], np.cumsum(np.exp(sorted_logs))])
    return np.minimum(cumulative[np.searchsorted(sorted_logs, thresholds, side="right")], 1)
