"""Rank groups by quasi-Monte Carlo, where no exact method applies.

Given their shared variables (a named group, or hyperparameters), groups are independent. So each is
sampled in its own few dimensions, and sorting counts every combination of the samples. That is far
more accurate than counting the maxima of joint draws.
"""

from collections.abc import Iterator
from itertools import chain, count

import numpy as np

from priorly.expressions.nodes import Node
from priorly.inference.queries.arithmetic import evaluate_expression
from priorly.inference.queries.batch import BatchPartition, QueryBatch
from priorly.inference.queries.dependence import get_node_variable
from priorly.inference.queries.qmc import floor_rare_event_error
from priorly.inference.queries.sampling import condition_on_all, draw_variables
from priorly.inference.queries.scalars import iter_defined_partitions
from priorly.inference.queries.variables import RandomVariable, apply_op
from priorly.numerics.arrays import Array
from priorly.numerics.qmc import (
    NET_SEED,
    SCRAMBLES,
    ShiftedSobolNet,
    floor_power_of_two,
    integrate_qmc,
    iter_checkpoints,
)

_INITIAL_POINTS = 2**9
_VALUE_CHUNK_SIZE, _MAX_VALUES = 2**23, 2**26


def simulate_ranking(
    trees: list[Node], named_batch: QueryBatch, maximize: bool, tolerance: float
) -> tuple[Array, Array, Array]:
    """Return `p_best`, the expected loss and the error of `p_best`, given one tree per group."""
    sampler = _RankingSampler(trees, named_batch, maximize)
    values_per_point = SCRAMBLES * len(trees)
    chunk_size = max(_INITIAL_POINTS, floor_power_of_two(_VALUE_CHUNK_SIZE / values_per_point))
    # Under a hierarchical prior each draw has its own distribution, and costs far more.
    max_values = _MAX_VALUES // 8 if sampler.nodes else _MAX_VALUES
    estimate = integrate_qmc(
        sampler.draw_sums,
        _plan_checkpoints(chunk_size, max_values / values_per_point),
        chunk_size,
        lambda estimate: estimate.error[0].max() <= tolerance,
        is_extensible=False,
    )
    p_best, loss = estimate.mean
    return p_best, loss, floor_rare_event_error(p_best, estimate.error[0])


def _plan_checkpoints(chunk_size: int, budget: float) -> Iterator[int]:
    """Grow one point set to `chunk_size`, then add sets of that size until `budget` is spent."""
    growing = iter_checkpoints(_INITIAL_POINTS, chunk_size, quadruple_below=chunk_size)
    for checkpoint in chain(growing, count(2 * chunk_size, chunk_size)):
        yield checkpoint
        budget -= min(checkpoint, chunk_size)
        if budget <= 0:
            return


class _RankingSampler:
    def __init__(self, trees: list[Node], named_batch: QueryBatch, maximize: bool):
        def bind_tree(tree: Node) -> BatchPartition:
            return next(iter_defined_partitions(tree, named_batch, False))

        self.rng = np.random.default_rng(NET_SEED)
        self.sign = 1 if maximize else -1
        self.groups = [bind_tree(tree) for tree in trees]
        by_group = [group.context.get_free_variables(group.tree) for group in self.groups]
        common = set.intersection(*({v.source for v in variables} for variables in by_group))
        variables = dict.fromkeys(chain.from_iterable(by_group))
        self.shared = [v for v in variables if v.source in common and v.source.group is not None]
        self.context = bind_tree(apply_op("max", trees[0], *self.shared)).context
        pooled = (source for source, p in self.context.posteriors.items() if p.shared)
        nodes = (get_node_variable(RandomVariable("node", source)) for source in pooled)
        self.nodes = list(dict.fromkeys(nodes))

    def draw_sums(self, point_count: int) -> Array:
        """Return `point_count` times P(best) and the loss, of shape `(2, groups, SCRAMBLES)`."""
        outer_count = 2 ** (point_count.bit_length() // 2 + 1) if self.shared or self.nodes else 1
        replicate_count, inner_count = SCRAMBLES * outer_count, point_count // outer_count
        offsets = (self.rng.random(SCRAMBLES) for _ in count())
        outer = ShiftedSobolNet(outer_count, self.rng).iter_uniforms(SCRAMBLES, offsets)
        context = self.context.take(np.zeros(replicate_count, int))
        shared = {node: context.get_distribution(node).quantile(next(outer)) for node in self.nodes}
        shared |= draw_variables(condition_on_all(context, shared), self.shared, outer)
        replicate = np.repeat(np.arange(replicate_count), inner_count)
        shared = {variable: value[replicate] for variable, value in shared.items()}
        net = ShiftedSobolNet(inner_count, self.rng)
        values = np.empty((replicate_count, len(self.groups), inner_count))
        for index, group in enumerate(self.groups):
            context = condition_on_all(group.context.take(np.zeros_like(replicate)), shared)
            inner = net.iter_uniforms(replicate_count, outer)
            drawn = draw_variables(context, context.get_free_variables(group.tree), inner)
            sample = self.sign * evaluate_expression(group.tree, {**context.fixed, **drawn}).value
            values[:, index] = np.broadcast_to(sample, len(replicate)).reshape(-1, inner_count)
        rankings = [self._rank_combinations(scramble) for scramble in np.split(values, SCRAMBLES)]
        return point_count * np.stack(rankings, axis=-1)

    def _rank_combinations(self, values: Array) -> Array:
        """Average over each choice of one value per group in `(replicates, groups, points)`."""
        replicate_count, group_count, point_count = values.shape
        values = np.nan_to_num(values, nan=-1e300, posinf=1e300, neginf=-1e300)
        flat = values.reshape(replicate_count, -1)
        # Equal values of different groups are interleaved, which splits a tie equally.
        tie_order = self.rng.permuted(np.tile(np.arange(group_count), (replicate_count, 1)), axis=1)
        tie_order[1::2] = tie_order[:-1:2, ::-1]
        shuffle = tie_order[:, None] * point_count + np.arange(point_count)[:, None]
        shuffle = shuffle.reshape(flat.shape)
        order = np.argsort(np.take_along_axis(flat, shuffle, axis=1), kind="stable")
        order = np.take_along_axis(shuffle, order, axis=1)
        group, ordered = order // point_count, np.take_along_axis(flat, order, axis=1)
        by_group = np.argsort(group.astype(np.int16), kind="stable")
        rank = np.empty_like(order)
        np.put_along_axis(rank, by_group, np.tile(np.arange(point_count), group_count), axis=1)
        # In descending order, each value is the maximum of 1 / (rank + 1) of the remaining choices.
        fraction = 1 / (rank[:, ::-1] + 1)
        wins = fraction.copy()
        wins[:, 1:] *= np.cumprod(1 - fraction[:, :-1], axis=1)
        p_best = np.bincount(group[:, ::-1].ravel(), wins.ravel(), group_count) / replicate_count
        largest = (wins * ordered[:, ::-1]).sum() / replicate_count
        means = values.mean(axis=(0, 2))
        return np.array([p_best, np.maximum(largest - means, 0)])
