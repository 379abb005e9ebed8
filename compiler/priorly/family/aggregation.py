"""Compute a form's sufficient statistics from arrays of rows, and merge them across groups."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from priorly.expressions.evaluation import evaluate_expression
from priorly.expressions.nodes import Name, Node, Number
from priorly.family.formulas import FieldBinding, bind_known_values, expand_formula, get_components
from priorly.family.statistics import (
    CrossMoments,
    Form,
    Maxima,
    Moments,
    Statistics,
    Sums,
    Tally,
)
from priorly.numerics.arrays import Array, Index
from priorly.numerics.grouped_qr import compute_centered_r, merge_r_factors
from priorly.numerics.grouped_reductions import Grouping


def compute_statistics(
    form: Form,
    columns: Mapping[str, Any],
    known: Mapping[str, Any],
    labels: Sequence[str],
    group_index: Index,
    group_count: int,
) -> Statistics:
    """Compute the statistics of `form` for each group, from rows that are already validated.

    A column has shape `(rows,)`, or `(rows, k)` for a vector field. A label field holds indices
    into `labels`. A field with a default may be omitted.
    """
    bindings = bind_known_values(known, labels)
    bindings.update((name, Number(value)) for name, value in form.defaults.items())
    values: dict[str, Array] = {}
    for name, array in columns.items():
        column = np.asarray(array, float)
        if column.ndim == 2:
            components = {f"{name} {i}": component for i, component in enumerate(column.T)}
            bindings[name] = [Name(component) for component in components]
            values.update(components)
        else:
            bindings[name] = Name(name)
            values[name] = column
    grouping = Grouping(np.asarray(group_index), group_count)
    return evaluate_aggregates(form, bindings, values, labels, grouping)


def evaluate_aggregates(
    form: Form,
    bindings: Mapping[str, FieldBinding],
    values: Mapping[str, Array],
    labels: Sequence[str],
    grouping: Grouping,
) -> Statistics:
    """Compute the statistics of `form`; `bindings` maps each field to an expression in `values`."""

    def evaluate_rows(expression: Node) -> Array:
        if not len(grouping.index):
            return np.zeros(0)
        return np.asarray(evaluate_expression(expression, values), float)

    def evaluate_column(expression: Node) -> Array:
        return np.broadcast_to(evaluate_rows(expression), grouping.index.shape)

    result = {"rows": grouping.rows}
    for aggregate in form.statistics:
        if isinstance(aggregate, Sums | Maxima):
            reduce_fn = grouping.sum if isinstance(aggregate, Sums) else grouping.max
            for name, formula in aggregate.formulas.items():
                expressions = expand_formula(formula, bindings)
                if isinstance(expressions, list):
                    components = [reduce_fn(evaluate_rows(part)) for part in expressions]
                    result[name] = _stack_columns(components, grouping.groups)
                else:
                    result[name] = reduce_fn(evaluate_rows(expressions))
        elif isinstance(aggregate, Tally):
            (field,) = get_components(bindings[aggregate.field])
            result[aggregate.name] = count_labels(evaluate_column(field), len(labels), grouping)
        else:
            expressions, weight, within = expand_moment_formulas(aggregate, bindings)
            columns = [evaluate_column(expression) for expression in expressions]
            weights = evaluate_rows(weight)
            total_weight, means, products = _compute_moments(grouping, columns, weights)
            products += grouping.sum(evaluate_rows(within))[:, None, None]
            result.update(name_moments(aggregate, total_weight, means, products))
            if isinstance(aggregate, CrossMoments) and aggregate.root:
                result[aggregate.root] = compute_centered_r(grouping, columns, means)
    return Statistics(result, tuple(labels))


def _compute_moments(
    grouping: Grouping, columns: list[Array], weights: Array
) -> tuple[Array, Array, Array]:
    """Compute grouped moments, without centring if no group has several rows, as in summaries."""
    if grouping.rows.max(initial=0) > 1:
        return grouping.compute_moments(columns, weights)
    means = [grouping.sum(np.where(weights > 0, column, 0.0)) for column in columns]
    products = np.zeros((grouping.groups, len(columns), len(columns)))
    return grouping.sum(weights), _stack_columns(means, grouping.groups), products


def expand_moment_formulas(
    aggregate: Moments | CrossMoments, bindings: Mapping[str, FieldBinding]
) -> tuple[list[Node], Node, Node]:
    """Return expressions for the columns to centre, the row weight and the within-row squares."""
    if isinstance(aggregate, CrossMoments):
        expressions = [
            expression for name in aggregate.fields for expression in get_components(bindings[name])
        ]
        return expressions, Number(1.0), Number(0.0)
    expression, weight, within = (
        get_components(expand_formula(formula, bindings))[0]
        for formula in (aggregate.formula, aggregate.weight, aggregate.within)
    )
    return [expression], weight, within


def name_moments(
    aggregate: Moments | CrossMoments, total_weight: Array, means: Array, products: Array
) -> dict[str, Array]:
    """Key the moments by `aggregate.names`, dropping the column axes for `Moments`."""
    if isinstance(aggregate, Moments):
        means, products = means[:, 0], products[:, 0, 0]
    return dict(zip(aggregate.names, (total_weight, means, products), strict=True))


def count_labels(
    label_index: Array, label_count: int, grouping: Grouping, row_counts: Array | None = None
) -> Array:
    """Count rows by group and label, as `(groups, labels)`. `row_counts` weights the entries."""
    cell_index = grouping.index * label_count + label_index.astype(np.intp)
    counts = np.bincount(cell_index, row_counts, grouping.groups * label_count)
    return counts.astype(float).reshape(grouping.groups, label_count)


def build_empty_statistics(form: Form, group_count: int, labels: Sequence[str] = ()) -> Statistics:
    """Return the statistics of `group_count` groups with no rows."""
    columns = {
        name: np.zeros((0, len(labels)) if domain.shape == "vector" else 0)
        for name, domain in form.fields.items()
    }
    return compute_statistics(form, columns, {}, labels, np.zeros(0, np.intp), group_count)


def concatenate_statistics(parts: Sequence[Statistics]) -> Statistics:
    """Concatenate `parts` along the group axis."""
    columns = {name: np.concatenate([p.columns[name] for p in parts]) for name in parts[0].columns}
    return Statistics(columns, parts[0].labels)


def merge_statistics(
    form: Form, statistics: Statistics, target_index: Index, group_count: int
) -> Statistics:
    """Merge group `i` of `statistics` into group `target_index[i]` of the result."""
    grouping = Grouping(np.asarray(target_index), group_count)
    source_columns = statistics.columns
    result = {}

    def reduce_column(reduce_fn: Any, column: Array) -> Array:
        if column.ndim == 1:
            return np.asarray(reduce_fn(column))
        flat = column.reshape(len(column), int(np.prod(column.shape[1:])))
        merged = _stack_columns([reduce_fn(component) for component in flat.T], group_count)
        return merged.reshape(group_count, *column.shape[1:])

    for aggregate in form.statistics:
        if isinstance(aggregate, Maxima):
            for name in aggregate.formulas:
                result[name] = reduce_column(grouping.max, source_columns[name])
        elif isinstance(aggregate, Moments | CrossMoments):
            weights, means, within = (source_columns[name] for name in aggregate.names)
            columns = [means] if means.ndim == 1 else list(means.T)
            result.update(name_moments(aggregate, *grouping.compute_moments(columns, weights)))
            result[aggregate.names[2]] += reduce_column(grouping.sum, within)
            if isinstance(aggregate, CrossMoments) and aggregate.root:
                result[aggregate.root] = merge_r_factors(
                    grouping, weights, means, source_columns[aggregate.root]
                )
    for name, column in source_columns.items():
        if name not in result:
            result[name] = reduce_column(grouping.sum, column)
    return Statistics({name: result[name] for name in source_columns}, statistics.labels)


def _stack_columns(columns: list[Array], group_count: int) -> Array:
    return np.stack(columns, axis=1) if columns else np.zeros((group_count, 0))
