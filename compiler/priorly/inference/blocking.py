"""The checks that block a verdict, and the groups in which each has failed.

To add one, have `Analysis._find_failures` yield a `CheckFailure`, and add its name to the schema.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from priorly.expressions.nodes import CONNECTIVES, Name, Node, walk_tree
from priorly.inference.diagnostics import run_sample_ratio_test
from priorly.inference.fitted_model import Fit
from priorly.inference.queries.binding import Fits
from priorly.inference.queries.symbol_table import is_ungrouped
from priorly.inference.queries.variables import GroupRef, RandomVariable, get_args, has_op
from priorly.numerics.arrays import Array
from priorly.spec.model import CompareSpec


class CheckFailure(NamedTuple):
    check: str
    analysis: str | None
    group_mask: Array
    """True for each group of `analysis` in which `check` failed."""


def find_sources(tree: Node) -> set[GroupRef]:
    """Return the groups whose data `tree` depends on, which excludes those inside `prior(…)`."""
    if isinstance(tree, RandomVariable):
        return {tree.source}
    return set() if has_op(tree, "prior") else set().union(*map(find_sources, get_args(tree)))


def find_compared_sources(rules: Iterable[Node]) -> Iterator[set[GroupRef]]:
    """Yield the groups of each comparison of numbers in `rules`."""
    for rule in rules:
        if has_op(rule, *CONNECTIVES):
            yield from find_compared_sources(get_args(rule))
        else:
            yield find_sources(rule)


def select_groups(group_mask: Array, source: GroupRef) -> Array:
    """Return `group_mask` for each group in turn, or its one entry if `source` names a group."""
    return group_mask if source.group is None else group_mask[[source.group]]


def check_sample_ratio(spec: CompareSpec, fits: Fits) -> dict[str, Any]:
    """Return the `checks.sample_ratio` entry.

    Of several analyses, it counts the largest that `of` names, or without `of` the first.
    """
    names = [n.analysis for n in walk_tree(spec.of.tree) if isinstance(n, Name)] if spec.of else []
    candidates = [name for name in fits if name in names] or [next(iter(fits))]
    name = max(candidates, key=lambda name: _count_observations(fits[name]).sum())
    entry = run_sample_ratio_test(fits[name], spec.split, spec.location["split"], name)
    return entry if name is None else entry | {"analysis": name}


def _count_observations(fit: Fit) -> Array:
    return fit.family.observations(fit.data)


def check_no_data(rules: Iterable[Node], fits: Fits) -> list[CheckFailure]:
    """Find the groups without data or their own prior that are compared with a group with data."""
    comparisons = [sources for sources in find_compared_sources(rules) if len(sources) > 1]
    has_data = {name: _has_data(fit) for name, fit in fits.items()} if comparisons else {}
    failed = {name: np.zeros_like(mask) for name, mask in has_data.items()}
    for sources in comparisons:
        masks = (select_groups(has_data[source.analysis], source) for source in sources)
        is_compared_with_data = np.any(np.broadcast_arrays(*masks), axis=0)
        for name, group in sources:
            if group is None:
                failed[name] |= is_compared_with_data & ~has_data[name]
            else:
                failed[name][group] |= is_compared_with_data.any() & ~has_data[name][group]
    masks_by_name = {
        name: mask & ~_has_own_prior(fits[name]) for name, mask in failed.items() if mask.any()
    }
    return [
        CheckFailure("no_data", name, mask) for name, mask in masks_by_name.items() if mask.any()
    ]


def _has_data(fit: Fit) -> Array:
    """A row of 0 trials is no data, but censored time without an event is."""
    has_data = _count_observations(fit) > 0
    for experiment in fit.family.experiments:
        has_data = has_data | (fit.data.columns.get(experiment.size, 0) > 0)
    return np.asarray(has_data & (fit.data.rows > 0))


def _has_own_prior(fit: Fit) -> Array:
    """An ungrouped analysis that states its own prior is like an entry of `prior.groups`."""
    prior = fit.prior_spec
    assert prior is not None
    if fit.pooled or (is_ungrouped(fit) and prior.location.path[2:] == ("prior",)):
        return np.ones(len(fit.groups), bool)
    return np.array([label in prior.groups for label in fit.groups])
