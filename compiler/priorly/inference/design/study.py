"""A planned study: its groups, their initial distributions and its decision rules."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri_exp

from priorly.expressions.nodes import Apply, Node, Number
from priorly.family.base import Experiment, Family
from priorly.inference.decision import UNDECIDED, Rules, find_first_true
from priorly.inference.queries.batch import QueryBatch
from priorly.inference.queries.scalars import (
    evaluate_condition,
    evaluate_scalar,
    rewrite_quantile_comparison,
)
from priorly.inference.queries.variables import count_variables, get_args, has_op
from priorly.model.base import ParameterDistribution
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors

QUERY_CHUNK_SIZE = 8192


class ExactLimitError(Exception):
    """An exact method would exceed one of its size limits."""


class OperatingCharacteristics(NamedTuple):
    """The stopping probabilities by look and verdict under one scenario."""

    probabilities: Array
    """Shape `(looks, verdicts, values)`; the last axis runs over parameter values."""
    method: str
    error: float


class PowerTarget(NamedTuple):
    """The required probability of a verdict."""

    verdict: int
    probability: float

    def is_resolved(self, probabilities: Array, error: Array | float) -> Array:
        """Return whether the verdict's probability is more than `error` from the target."""
        resolved: Array = np.abs(probabilities[self.verdict] - self.probability) > error
        return resolved


@dataclass(frozen=True, eq=False)
class Study:
    """Arrays of sizes and statistics run over the groups, and count only future data."""

    family: Family
    experiment: Experiment | None
    priors: Sequence[ParameterDistribution]
    initial_distributions: Sequence[ParameterDistribution]
    rules: Rules
    active_groups: Sequence[int]
    """The groups that the rules use and that get more data, in order of first use."""
    stop_mask: Array
    """For each verdict, whether it ends the study at an interim look."""
    on_progress: Callable[[], None]
    """Called periodically to report progress."""

    @property
    def verdicts(self) -> list[str]:
        return [*self.rules, UNDECIDED]

    @cached_property
    def conditions(self) -> list[Node]:
        return [rule.tree for rule in self.rules.values()]

    @cached_property
    def comparisons(self) -> dict[Node, set[int]]:
        """The operands of `and` and `or` in the rules, each with its active groups."""
        comparisons = (c for rule in self.conditions for c in split_comparisons(rule))
        groups = {c: {v.source.group or 0 for v in count_variables(c)} for c in comparisons}
        return {c: used.intersection(self.active_groups) for c, used in groups.items()}

    @cached_property
    def pairs(self) -> list[tuple[int, ...]]:
        """`(arm, control)` pairs, or `(group,)` for one group; empty without a common control.

        The arms are conditionally independent given the control's statistic.
        """
        if self.experiment is None:
            return []
        for control in reversed(self.active_groups):
            if all(len(groups - {control}) <= 1 for groups in self.comparisons.values()):
                arms = [group for group in self.active_groups if group != control]
                return [(arm, control) for arm in arms] or [(control,)]
        return []

    def get_comparisons(self, groups: Collection[int]) -> list[Node]:
        """Return the comparisons that use no active group outside `groups`."""
        return [c for c, used in self.comparisons.items() if used.issubset(groups)]

    def select_verdict(self, holds: Mapping[Node, Array]) -> Array:
        """Return the index in `verdicts`, given the boolean value of each comparison."""

        def evaluate_condition(tree: Node) -> Array:
            if not has_op(tree, "and", "or"):
                return holds[tree]
            join = np.logical_and if has_op(tree, "and") else np.logical_or
            operands = np.broadcast_arrays(*map(evaluate_condition, get_args(tree)))
            joined: Array = join.reduce(operands)
            return joined

        return find_first_true(np.broadcast_arrays(*map(evaluate_condition, self.conditions)))

    def compute_posteriors(
        self, statistics: Mapping[int, Array], sizes: Mapping[int, Array]
    ) -> dict[int, ParameterDistribution]:
        assert self.experiment is not None
        build_statistics = partial(self.family.statistics_of, self.experiment)
        return {
            g: self.initial_distributions[g].update(build_statistics(statistic, sizes[g]))
            for g, statistic in statistics.items()
        }

    def build_query_batch(self, posteriors: dict[int, ParameterDistribution]) -> QueryBatch:
        """Groups missing from `posteriors` keep their initial distributions."""
        self.on_progress()
        current = [posteriors.get(g, d) for g, d in enumerate(self.initial_distributions)]
        return QueryBatch.from_posteriors(self.priors, current)

    @ignore_float_errors
    def evaluate_comparison(
        self, comparison: Node, posteriors: dict[int, ParameterDistribution]
    ) -> tuple[Array, Array]:
        """Return whether `comparison` holds, and its margin.

        The margin is the left side minus the right, with probabilities on the probit scale so that
        it is nearly linear in the data.
        """
        batch = self.build_query_batch(posteriors)
        if has_op(comparison, "prior"):
            return evaluate_condition(comparison, batch), np.zeros(batch.size)
        assert isinstance(comparison, Apply)
        sides = rewrite_quantile_comparison(comparison).args
        left, right = (evaluate_scalar(side, batch).estimate.value for side in sides)
        if all(has_op(side, "P") or isinstance(side, Number) for side in sides):
            margin = _compute_probit(left) - _compute_probit(right)
        else:
            margin = left.value - right.value
        return evaluate_condition(comparison, batch), np.broadcast_to(margin, batch.size)


def _compute_probit(probability: ExtendedFloat) -> Array:
    is_lower_tail = probability.value < 0.5
    return np.where(is_lower_tail, ndtri_exp(probability.log), -ndtri_exp(probability.log1m))


def split_comparisons(condition: Node) -> list[Node]:
    """Flatten the `and` and `or` nodes of `condition` into its comparisons."""
    if has_op(condition, "and", "or"):
        return [comparison for arg in get_args(condition) for comparison in split_comparisons(arg)]
    return [condition]
