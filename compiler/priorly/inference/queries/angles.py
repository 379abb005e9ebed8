"""Align the angles of different groups on one period, so that 3.1 and 3.2 differ by 0.1.

Each group's posterior spans one period about its mode. An expression that relates groups adds to
each angle the multiple of the period that brings it nearest to their circular mean.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from priorly.expressions.nodes import CONNECTIVES, Apply, Node, Number, substitute_nodes, walk_tree
from priorly.family.base import Family
from priorly.inference.fitted_model import Fit
from priorly.inference.queries.variables import (
    PERIOD_OFFSET,
    RandomVariable,
    apply_op,
    get_args,
    has_op,
)
from priorly.numerics.arrays import Array

_SCOPES = (*CONNECTIVES, "P", "SD", "Var", "prior")
"""Operations that do not return an angle. Each of their arguments is aligned separately."""


def get_period(family: Family, name: str) -> float | None:
    """Return the period of the parameter `name`, or of `next`; None if it is not an angle."""
    domain = family.forms[0].fields.get("values") if name == "next" else family.inferred.get(name)
    return domain.period if domain else None


def compute_circular_mean(angles: Array, period: float) -> Array:
    """Average along axis 0, within half a period of `angles[0]`."""
    radians = 2 * np.pi / period * (angles - angles[0])
    mean: Array = angles[0] + np.angle(np.exp(1j * radians).sum(0)) * period / (2 * np.pi)
    return mean


def compute_offset(angle: Array, centre: Array, period: float) -> Array:
    """Return the multiple of `period` that moves `angle` nearest to `centre`."""
    return period * np.round((centre - angle) / period)


def compute_group_offsets(means: Sequence[float], period: float | None) -> Array:
    """Return the offsets that align `means` about their circular mean; 0 for NaN or no `period`."""
    angles, offsets = np.array(means, float), np.zeros(len(means))
    if period and (is_finite := np.isfinite(angles)).any():
        centre = compute_circular_mean(angles[is_finite], period)
        offsets[is_finite] = compute_offset(angles[is_finite], centre, period)
    return offsets


def find_angles(tree: Node, fits: Mapping[str | None, Fit]) -> dict[RandomVariable, float]:
    """Return the periods of the angles in the outermost scope of `tree`, named groups first."""

    def walk_scope(node: Node) -> Iterator[RandomVariable]:
        if isinstance(node, RandomVariable) and node.kind in ("parameter", "draw"):
            yield node
        for arg in () if has_op(node, *_SCOPES) else get_args(node):
            yield from walk_scope(arg)

    periods = {a: get_period(fits[a.source.analysis].family, a.key[0]) for a in walk_scope(tree)}
    ordered = sorted(periods, key=lambda a: (a.source.group is None, a.source.group))
    return {variable: period for variable in ordered if (period := periods[variable])}


def remove_alignment(tree: Node) -> Node:
    def remove_offset(node: Node) -> Node | None:
        is_shifted = has_op(node, "+") and has_op(get_args(node)[1], PERIOD_OFFSET)
        return get_args(node)[0] if is_shifted else None

    return substitute_nodes(tree, remove_offset)


def _compare_modulo_period(node: Node, fits: Mapping[str | None, Fit]) -> Node | None:
    """Rewrite `==` or `!=` between angles and numbers to ignore whole periods; else None."""
    periods, (left, right) = find_angles(node, fits), get_args(node)
    if not periods or not all(x in periods or isinstance(x, Number) for x in (left, right)):
        return None
    op, connective = ("==", "or") if has_op(node, "==") else ("!=", "and")
    period, difference = next(iter(periods.values())), apply_op("-", left, right)
    shifted = (apply_op(op, difference, Number(turns * period)) for turns in (-2, -1, 1, 2))
    return apply_op(connective, node, *shifted)


def align_angles(tree: Node, fits: Mapping[str | None, Fit], centre: float | None = None) -> Node:
    """Align angles about `centre`; by default, about their mean if they are of several groups."""
    if any(has_op(node, PERIOD_OFFSET) for node in walk_tree(tree)):
        return tree
    periods = find_angles(tree, fits)
    references = tuple(periods) if centre is None else (Number(centre),)
    if centre is None and len({variable.source for variable in periods}) < 2:
        periods = {}

    def shift_angle(node: Node) -> Node | None:
        if has_op(node, "==", "!=") and (equality := _compare_modulo_period(node, fits)):
            return equality
        if isinstance(node, Apply) and node.op in _SCOPES:
            args = tuple(align_angles(arg, fits) for arg in node.args)
            return Apply(node.op, args, span=node.span)
        if isinstance(node, RandomVariable) and node in periods and node != references[0]:
            return apply_op(
                "+", node, apply_op(PERIOD_OFFSET, node, Number(periods[node]), *references)
            )
        return None

    return substitute_nodes(tree, shift_angle)
