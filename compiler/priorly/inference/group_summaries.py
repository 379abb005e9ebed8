"""The `groups.LABEL` entries of a result, as lazily computed columns."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, lru_cache, partial
from operator import getitem
from typing import Any

import numpy as np

from priorly.distributions.joint import Key
from priorly.family.undeclared import Undeclared
from priorly.inference import diagnostics
from priorly.inference.batching import BatchSlot
from priorly.inference.fitted_model import Fit
from priorly.inference.queries.angles import compute_offset, get_period
from priorly.inference.summary import SUMMARY_FIELDS, summarize_distribution
from priorly.model.base import ParameterDistribution
from priorly.model.conjugate import ConjugateDistribution
from priorly.model.effective_sample_size import compute_effective_sample_size
from priorly.model.serialization import broadcast_serialized
from priorly.numerics.arrays import Array, Index
from priorly.result.lazy_columns import LazyMapping, Partitioned, PerGroup

_MAX_CACHED_GROUPS = 1000
_BATCHED_KEYS = ("parameters", "log_evidence", "checks")


def describe_groups(fit: Fit, level: float, slot: BatchSlot | None = None) -> PerGroup:
    """Return the `groups` entry. Small selections are cached, since a report rereads them."""

    @lru_cache(maxsize=8)
    def get_cached_fields(indices: tuple[int, ...]) -> Any:
        return _build_fields(_select_groups(fit, np.array(indices, dtype=int)), level)

    def get_fields(index: Index | None) -> Any:
        indices = range(len(fit.groups)) if index is None else index
        if len(indices) <= _MAX_CACHED_GROUPS:
            return get_cached_fields(tuple(map(int, indices)))
        return _build_fields(_select_groups(fit, index), level)

    def get_batched_fields(slot: BatchSlot, index: Index | None) -> Any:
        unbatched, compute = get_fields(index), lambda: _build_fields(slot.batch.fits[None], level)
        batched = slot.get_rows(("groups",), compute, len(fit.groups), index)
        sources = {key: batched if key in _BATCHED_KEYS else unbatched for key in unbatched}
        return LazyMapping({key: partial(getitem, source, key) for key, source in sources.items()})

    return PerGroup(fit.groups, partial(get_batched_fields, slot) if slot else get_fields)


def _select_groups(fit: Fit, index: Index | None) -> Fit:
    """Return `fit` with its arrays restricted to `index`; `groups` is left unchanged."""
    if index is None or np.array_equal(index, np.arange(len(fit.data))):
        return fit
    return replace(
        fit,
        prior=fit.prior.take(index),
        posterior=fit.posterior.take(index),
        data=fit.data.take(index),
        rows_skipped=fit.rows_skipped[index],
    )


def _build_fields(fit: Fit, level: float) -> Any:
    if partitions := fit.prior.get_partitions():
        return Partitioned(
            [(index, _build_fields(_select_groups(fit, index), level)) for index, _ in partitions]
        )
    group_count = len(fit.data)
    nan_column = partial(np.full, group_count, np.nan)
    prior_size = cache(
        lambda: np.broadcast_to(compute_effective_sample_size(fit.prior), group_count)
    )
    return LazyMapping(
        {
            "prior": lambda: broadcast_serialized(fit.prior.to_spec(), group_count),
            "posterior": lambda: broadcast_serialized(fit.posterior.to_spec(), group_count),
            "statistics": lambda: fit.family.shown(fit.data),
            "rows_skipped": fit.rows_skipped,
            "parameters": lambda: _summarize_parameters(fit, level),
            "log_evidence": nan_column if fit.pooled else lambda: fit.prior.log_evidence(fit.data),
            "prior_size": prior_size,
            "prior_weight": lambda: _compute_prior_weight(
                prior_size(), fit.family.observations(fit.data)
            ),
            "checks": lambda: diagnostics.run_group_checks(fit),
        }
    )


def _compute_prior_weight(prior_size: Array, observations: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.where(np.isinf(prior_size), 1.0, prior_size / (prior_size + observations))


def _summarize_parameters(fit: Fit, level: float) -> Any:
    proper = np.broadcast_to(fit.posterior.proper, len(fit.data))
    if proper.any() and not proper.all():
        partitions = np.flatnonzero(proper), np.flatnonzero(~proper)
        parts = [(i, _summarize_parameters(_select_groups(fit, i), level)) for i in partitions]
        return Partitioned(parts)
    estimates = cache(lambda: _compute_mles(fit))
    posterior = fit.posterior if proper.all() else None

    def build_summary(key: Key) -> LazyMapping:
        columns = _summarize_marginal(posterior, key, level, len(fit.data))
        return LazyMapping(
            {**columns, "mle": lambda: _wrap_angle(estimates()[key], posterior, key)}
        )

    return _nest_by_key({key: partial(build_summary, key) for key in fit.family.keys})


def _summarize_marginal(
    posterior: ParameterDistribution | None, key: Key, level: float, group_count: int
) -> dict[str, Any]:
    if posterior is None:
        return {
            name: None if name in ("eti", "hdi") else np.full(group_count, np.nan)
            for name in SUMMARY_FIELDS
        }
    summary = summarize_distribution(posterior.marginal(key), level)
    return {name: partial(_broadcast_column, summary, name, group_count) for name in summary}


def _broadcast_column(summary: Mapping[str, Any], name: str, group_count: int) -> Any:
    return broadcast_serialized(summary[name], group_count)


def _compute_mles(fit: Fit) -> dict[Key, Array]:
    """Maximum-likelihood estimates; NaN without data, or if the family declares none."""
    family, has_data = fit.family, fit.data.rows > 0
    try:
        with np.errstate(all="ignore"):
            estimates = family.mle(fit.data)
    except Undeclared:
        return dict.fromkeys(family.keys, np.full(len(has_data), np.nan))
    label_index = {label: i for i, label in enumerate(family.labels)}
    return {
        (name, *labels): np.where(
            has_data, estimates[name][(..., *map(label_index.get, labels))], np.nan
        )
        for name, *labels in family.keys
    }


def _wrap_angle(estimate: Array, posterior: ParameterDistribution | None, key: Key) -> Array:
    """Wrap a circular parameter's `estimate` into the period that its posterior covers."""
    if not isinstance(posterior, ConjugateDistribution) or not posterior.is_circular(key):
        if posterior and (period := get_period(posterior.family, key[0])):
            return estimate + compute_offset(estimate, posterior.marginal(key).mean(), period)
        return estimate
    low, high = posterior.marginal(key).support()
    return np.asarray(estimate - (high - low) * np.floor((estimate - low) / (high - low)))


def _nest_by_key(leaves: Mapping[Key, Callable[[], Any]]) -> LazyMapping:
    branches: dict[str, dict[Key, Callable[[], Any]]] = {}
    for key, leaf in leaves.items():
        branches.setdefault(key[0], {})[key[1:]] = leaf
    return LazyMapping(
        {name: children.get(()) or _nest_by_key(children) for name, children in branches.items()}
    )
