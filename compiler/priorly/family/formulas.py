"""Expand a form's formulas to scalar expressions, substituting known values and vector fields."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from priorly.expressions.nodes import Apply, Name, Node, Number
from priorly.expressions.parser import parse_expression

type FieldBinding = Node | list[Node]
"""One expression, or one for each label."""


def bind_known_values(known: Mapping[str, Any], labels: Sequence[str]) -> dict[str, FieldBinding]:
    """Bind the known numbers, and the known vectors that have a number for each label."""
    bindings: dict[str, FieldBinding] = {}
    for name, value in known.items():
        if isinstance(value, Real):
            bindings[name] = Number(float(value))
        elif isinstance(value, Mapping) and all(isinstance(value.get(k), Real) for k in labels):
            bindings[name] = [Number(float(value[label])) for label in labels]
    return bindings


def expand_formula(formula: str, bindings: Mapping[str, FieldBinding]) -> FieldBinding:
    """Parse `formula` and replace each name by its binding."""
    return _substitute_bindings(parse_expression(formula), bindings)


def get_components(binding: FieldBinding) -> list[Node]:
    return binding if isinstance(binding, list) else [binding]


def _substitute_bindings(node: Node, bindings: Mapping[str, FieldBinding]) -> FieldBinding:
    if isinstance(node, Name):
        return bindings.get(node.name, node)
    if not isinstance(node, Apply):
        return node
    args = [_substitute_bindings(arg, bindings) for arg in node.args]
    if node.op == "sum":
        return _build_balanced_sum(get_components(args[0]))
    scalars = [arg for arg in args if isinstance(arg, Node)]
    if len(scalars) == len(args):
        return Apply(node.op, tuple(scalars))
    width = max(len(arg) for arg in args if isinstance(arg, list))
    return [
        Apply(node.op, tuple(arg[i] if isinstance(arg, list) else arg for arg in args))
        for i in range(width)
    ]


def _build_balanced_sum(terms: list[Node]) -> Node:
    """Sum `terms` as a balanced tree, so that the depth is logarithmic in their number."""
    if len(terms) < 2:
        return terms[0] if terms else Number(0.0)
    midpoint = len(terms) // 2
    return Apply(
        "+", (_build_balanced_sum(terms[:midpoint]), _build_balanced_sum(terms[midpoint:]))
    )
