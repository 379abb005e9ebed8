"""Build a query's result columns: a number with its method and error, or a Summary."""

from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from priorly.distributions.derived.composite import METHODS
from priorly.expressions.nodes import Node
from priorly.inference.queries import moments
from priorly.inference.queries.batch import BatchPartition, QueryBatch
from priorly.inference.queries.binding import SUMMARIES, BoundQuery
from priorly.inference.queries.distribution_estimate import DistributionEstimate
from priorly.inference.queries.domain_checks import find_domain_violations, has_restricted_domain
from priorly.inference.queries.estimate import Estimate
from priorly.inference.queries.hierarchical.probability import refine_until_converged
from priorly.inference.queries.hierarchical.refinement import estimate_converged_distribution
from priorly.inference.queries.planner import MAX_TABULATED_BATCH_SIZE
from priorly.inference.queries.scalars import (
    evaluate_scalar,
    iter_defined_partitions,
    partition_batch,
)
from priorly.inference.queries.variables import get_args, has_op
from priorly.inference.summary import SUMMARY_FIELDS, summarize_distribution
from priorly.model.serialization import broadcast_serialized
from priorly.numerics.arrays import Array
from priorly.numerics.special import ignore_float_errors
from priorly.result.lazy_columns import LazyMapping, Partitioned

_METHOD_NAMES = np.array(METHODS, dtype=object)
_QMC = METHODS.index("qmc")
_LOG10_RTOL = 1e-3
_MAX_TABULATED_LEVEL = 0.9999
"""An interval at a higher level needs far-tail interpolation."""
_FIELDS = (*SUMMARY_FIELDS, "method", "error")


def build_columns(query: BoundQuery, batch: QueryBatch, level: float) -> Any:
    """Return lazy columns for `query`; None for batch elements where it is undefined."""
    if query.kind == "number":
        return _build_number_columns(query.tree, batch)
    quantities = get_quantities(query.tree, batch, level)
    parts: list[Any] = [(q.partition.batch_index, q.build_columns()) for q in quantities]
    defined_index = np.concatenate([np.zeros(0, int), *(index for index, _ in parts)])
    if len(defined_index) < batch.size:
        parts.append((np.setdiff1d(np.arange(batch.size), defined_index), dict.fromkeys(_FIELDS)))
    return parts[0][1] if len(parts) == 1 else Partitioned(parts)


def _unwrap_prior(tree: Node) -> tuple[Node, bool]:
    """Strip any outer `prior(…)` from `tree`, and return whether there was one."""
    use_prior = has_op(tree, "prior")
    while has_op(tree, "prior"):
        tree = get_args(tree)[0]
    return tree, use_prior


def _build_number_columns(tree: Node, batch: QueryBatch) -> LazyMapping:
    get_result = cache(lambda: evaluate_scalar(tree, batch))
    is_probability = has_op(_unwrap_prior(tree)[0], "P")

    def broadcast_column(column: Array) -> Array:
        return np.broadcast_to(column, batch.size)

    @ignore_float_errors
    def compute_error() -> Array:
        raw_value, bound = get_result().estimate.value.value, get_result().estimate.error.value
        # Add the rounding applied to the value after its error was computed.
        rounding = abs(raw_value) * 1.2e-16 + abs(raw_value - compute_value())
        rounding = np.where(np.isfinite(raw_value), rounding, 0)
        return broadcast_column(np.where(np.isnan(raw_value), np.nan, bound + rounding))

    @ignore_float_errors
    def compute_log10() -> Array:
        estimate = get_result().estimate
        log_rtol = np.log(np.where(get_result().method == _QMC, 1, _LOG10_RTOL))
        is_accurate = estimate.error.log <= log_rtol + estimate.value.log
        is_defined = is_accurate & (estimate.value.sign >= 0)
        return broadcast_column(np.where(is_defined, estimate.value.log / np.log(10) + 0.0, np.nan))

    def compute_value() -> Array:
        estimate, method = get_result()
        value = estimate.value.value + 0.0
        # A probability below its error bound has no significant digit.
        is_noise = (
            is_probability & (method < _QMC) & (value < np.minimum(estimate.error.value, 1e-9))
        )
        return broadcast_column(np.where(is_noise, 0, value))

    entries = {
        "value": compute_value,
        "method": lambda: broadcast_column(_METHOD_NAMES[get_result().method]),
        "error": compute_error,
        "log10": compute_log10,
    }
    return LazyMapping(entries)


@ignore_float_errors
def get_quantities(tree: Node, batch: QueryBatch, level: float) -> list[Quantity]:
    """Return a cached `Quantity` for each partition of `batch` where `tree` is defined."""
    if ("quantity", tree) not in batch.cache:
        inner, use_prior = _unwrap_prior(tree)
        batch.cache["quantity", tree] = [
            Quantity(partition, level)
            for partition in iter_defined_partitions(inner, batch, use_prior)
        ]
    result: list[Quantity] = batch.cache["quantity", tree]
    return result


class Quantity:
    """A random quantity on one batch partition, and its lazily computed Summary at `level`."""

    def __init__(self, partition: BatchPartition, level: float):
        self.partition, self.level = partition, level
        _, self.tree, self.context = partition

    @cached_property
    @ignore_float_errors
    def estimate(self) -> DistributionEstimate:
        if self.level > _MAX_TABULATED_LEVEL:
            return estimate_converged_distribution(self.tree, self.context).refine_far_tails()
        tabulate = self.context.size <= MAX_TABULATED_BATCH_SIZE
        return estimate_converged_distribution(self.tree, self.context, tabulate)

    @cached_property
    def summary(self) -> LazyMapping:
        return summarize_distribution(self.estimate.distribution, self.level)

    @cached_property
    @ignore_float_errors
    def mean(self) -> Estimate:
        return refine_until_converged(partial(moments.compute_mean, self.tree), self.context)

    @cached_property
    @ignore_float_errors
    def sd(self) -> Estimate:
        return refine_until_converged(partial(moments.compute_sd, self.tree), self.context)

    def build_columns(self) -> LazyMapping:
        entries = {name: partial(self._get_column, name) for name in SUMMARY_FIELDS}
        return LazyMapping({**entries, "method": self._get_method, "error": self._bound_error})

    def _get_column(self, name: str) -> Any:
        if name in ("mean", "sd"):
            moment = self.mean if name == "mean" else self.sd
            return broadcast_serialized(np.atleast_1d(moment.value.value + 0.0), self.context.size)
        return broadcast_serialized(self.summary[name], self.context.size)

    def _get_method(self) -> str:
        return max(self.estimate.method, self.mean.method, self.sd.method).label

    @ignore_float_errors
    def _bound_error(self) -> Array:
        """Return one absolute error bound for all values of the Summary."""
        interval = self.summary["eti"]
        bound = self.estimate.bound_interval_error(interval, self.summary["median"], self.level)
        for moment in (self.mean, self.sd):
            bound = np.maximum(bound, np.nan_to_num(moment.error.value, posinf=0))
        scales = np.ptp(interval, axis=-1), 2 * self.sd.value.value
        scale = sum(np.nan_to_num(x, posinf=0) for x in scales)
        return np.broadcast_to(
            bound + self.context.rounding_displacement * scale, self.context.size
        )


@ignore_float_errors
def check_defined(query: BoundQuery, batch: QueryBatch) -> None:
    """Raise `SpecError` if a subexpression is undefined with non-negligible probability."""

    def check_subtree(tree: Node, use_prior: bool, is_random: bool) -> None:
        if has_op(tree, "prior"):
            return check_subtree(get_args(tree)[0], True, is_random)
        if has_op(tree, *SUMMARIES):
            return check_subtree(get_args(tree)[0], use_prior, True)
        for arg in get_args(tree):
            check_subtree(arg, use_prior, False)
        if not is_random or not has_restricted_domain(tree):
            return None
        for _, expression, context in partition_batch(tree, batch, use_prior):
            for violation in find_domain_violations(expression, context):
                formatted = f"{np.nanmax(violation.probability):.2g}"
                cause = f"this is {violation.reason}, with probability {formatted}"
                fix = "Ask about a quantity that always exists, or bound the prior with `lower`."
                raise query.location.with_span(violation.node.span).build_error(cause, fix)
        return None

    check_subtree(query.tree, False, query.kind == "quantity")
