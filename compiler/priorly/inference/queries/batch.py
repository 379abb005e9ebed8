"""The batch on which a query is evaluated, and its partitions with one model structure each."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from priorly.errors import SourceLocation
from priorly.expressions.nodes import Node, substitute_nodes
from priorly.inference.queries.binding import Fits
from priorly.inference.queries.bound_posterior import BoundPosterior
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.rewriting import simplify_expression
from priorly.inference.queries.variables import GroupRef, RandomVariable, count_variables
from priorly.model.base import ParameterDistribution
from priorly.numerics.arrays import Index
from priorly.numerics.extended_float import ExtendedFloat


class BatchPartition(NamedTuple):
    """The batch elements at `batch_index`, whose posteriors are proper and of one type."""

    batch_index: Index
    tree: Node
    context: EvaluationContext


@dataclass(frozen=True)
class QueryBatch:
    """The `size` groups or data sets on which queries are evaluated, with cached results."""

    size: int
    load_posterior: Callable[[GroupRef, bool], BoundPosterior]
    """Takes a source and `use_prior`, and returns its prior or posterior for the whole batch."""
    cache: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def from_groups(cls, fits: Fits, index: Index | None, size: int) -> QueryBatch:
        """Build one element per group in `index`; None means groups 0 to `size` - 1."""

        def load_posterior(source: GroupRef, use_prior: bool) -> BoundPosterior:
            fit = fits[source.analysis]
            distribution = fit.prior if use_prior else fit.posterior
            groups = index if source.group is None else np.array([source.group])
            shared = distribution.get_hyperparameter_nodes()
            if groups is None:
                return BoundPosterior(distribution, None, np.arange(size), shared)
            return BoundPosterior(distribution.take(groups), None, groups, shared)

        return cls(size, load_posterior)

    @classmethod
    def from_posteriors(
        cls, priors: Sequence[ParameterDistribution], posteriors: Sequence[ParameterDistribution]
    ) -> QueryBatch:
        """Build a batch of data sets from one batched prior and posterior per group."""

        def load_posterior(source: GroupRef, use_prior: bool) -> BoundPosterior:
            return BoundPosterior((priors if use_prior else posteriors)[source.group or 0])

        return cls(max(posterior.size for posterior in posteriors), load_posterior)

    def iter_partitions(
        self, tree: Node, use_prior: bool, values: Mapping[RandomVariable, ExtendedFloat]
    ) -> Iterator[BatchPartition]:
        """Yield partitions with one model structure each, omitting improper elements."""
        sources = dict.fromkeys(a.source for a in count_variables(tree) if a.kind != "extra")
        posteriors = {source: self._get_posterior(source, use_prior) for source in sources}
        labels = np.zeros(self.size, int)
        for source, posterior in posteriors.items():
            labels = np.where(posterior.base.proper & (labels >= 0), labels, -1)
            splits = [index for index, _ in posterior.base.get_partitions() or []]
            splits += [same for _, same in _find_aliased_groups(source, posteriors)]
            for index in splits:
                labels[index] = np.where(labels[index] < 0, -1, labels[index] + labels.max() + 1)
        clipped = _find_clipped_parameters(tree, posteriors)
        full_context = EvaluationContext(self.size, posteriors, values, clipped_parameters=clipped)
        if not labels.any() and not any(p.base.get_partitions() for p in posteriors.values()):
            yield BatchPartition(np.arange(self.size), tree, full_context)
            return
        for label in np.unique(labels[labels >= 0]):
            index = np.flatnonzero(labels == label)
            subset = {
                source: self._get_posterior_subset(source, use_prior, index)
                for source in posteriors
            }
            context = replace(full_context.take(index), posteriors=subset, plan_cache={})
            yield BatchPartition(index, _merge_aliased_variables(tree, subset), context)

    def _get_posterior(self, source: GroupRef, use_prior: bool) -> BoundPosterior:
        if (source, use_prior) not in self.cache:
            self.cache[source, use_prior] = self.load_posterior(source, use_prior)
        posterior: BoundPosterior = self.cache[source, use_prior]
        return posterior

    def _get_posterior_subset(
        self, source: GroupRef, use_prior: bool, index: Index
    ) -> BoundPosterior:
        if (key := (source, use_prior, index.tobytes())) not in self.cache:
            posterior = self._get_posterior(source, use_prior)
            groups = posterior.groups
            groups = groups if groups is None or len(groups) == 1 else groups[index]
            self.cache[key] = BoundPosterior(
                posterior.base.take(index), None, groups, posterior.shared
            )
        subset: BoundPosterior = self.cache[key]
        return subset


def _find_clipped_parameters(
    tree: Node, posteriors: Mapping[GroupRef, BoundPosterior]
) -> frozenset[RandomVariable]:
    """Return the positive parameters of each source that has several variables in `tree`."""
    counts = Counter(a.source for a in count_variables(tree) if a.kind in ("parameter", "draw"))
    return frozenset(
        RandomVariable("parameter", source, (name,))
        for source, count in counts.items()
        for name, domain in posteriors[source].base.family.inferred.items()
        if count > 1 and (domain.low, domain.high) == (0, np.inf)
    )


def _find_aliased_groups(
    source: GroupRef, posteriors: Mapping[GroupRef, BoundPosterior]
) -> Iterator[tuple[GroupRef, Index]]:
    """Yield each named source and the elements where `source` is it, as in `p > p[control]`."""
    groups = posteriors[source].groups
    if source.group is None and groups is not None:
        for named in posteriors:
            if named.analysis == source.analysis and named.group is not None:
                yield named, np.flatnonzero(groups == named.group)


def _merge_aliased_variables(tree: Node, posteriors: Mapping[GroupRef, BoundPosterior]) -> Node:
    aliases = {
        e: named
        for e in posteriors
        for named, index in _find_aliased_groups(e, posteriors)
        if len(index)
    }
    if not aliases:
        return tree
    replacements: dict[Node, Node] = {
        a: replace(a, source=aliases[a.source])
        for a in count_variables(tree)
        if a.source in aliases and a.kind != "extra"
    }
    return simplify_expression(substitute_nodes(tree, replacements))


def get_query_groups(
    trees: Sequence[Node], fits: Fits, location: SourceLocation
) -> Sequence[str] | None:
    """Return the groups that `trees` are evaluated for; None if all their groups are named."""
    variables = (variable for tree in trees for variable in count_variables(tree))
    names = list(dict.fromkeys(a.source.analysis for a in variables if a.source.group is None))
    if not names:
        return None
    groups = fits[names[0]].groups
    for name in names[1:]:
        if list(fits[name].groups) != list(groups):
            unmatched = sorted(set(groups) ^ set(fits[name].groups))
            cause = f"`{names[0]}` and `{name}` do not have the same groups"
            cause += f": only one has `{unmatched[0]}`." if unmatched else "."
            fix = "Give both the same groups, or name the groups in the question."
            raise location.build_error(cause, fix)
    return groups
