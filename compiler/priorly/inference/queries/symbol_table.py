"""Resolve the names of one analysis: parameters, `next`, `expected` and mixture components."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from math import inf, pi
from typing import Literal

import numpy as np

from priorly.distributions.joint import Joint
from priorly.errors import SourceLocation, SpecError, suggest_choices
from priorly.expressions.nodes import Apply, Name, Node, Number, substitute_nodes
from priorly.expressions.parser import parse_expression
from priorly.expressions.printing import to_text
from priorly.family.base import Family
from priorly.family.priors import RANK_BY_SHAPE
from priorly.family.undeclared import NoClosedFormSumError, Undeclared
from priorly.inference.fitted_model import Fit
from priorly.inference.queries.bound_posterior import get_component_names
from priorly.inference.queries.rewriting import ONE, LinearForm, simplify_expression
from priorly.inference.queries.variables import CurveApply, GroupRef, RandomVariable, apply_op
from priorly.model.base import ParameterDistribution

type ValueKind = Literal["number", "quantity", "event", "condition"]
"""An event is random. A condition compares numbers, so it is deterministic."""
CONSTANTS = {"pi": pi, "inf": inf}
MAX_SUM_TERMS = 100


def _split_homogeneous(
    posterior: ParameterDistribution, group: int | None
) -> list[ParameterDistribution]:
    """Return the posterior of `group` or, if it is None, one posterior per prior type."""
    if group is not None:
        return [posterior.take(np.array([group]))]
    return [part for _, part in posterior.get_partitions() or []] or [posterior]


class SymbolTable:
    """The symbols of one analysis."""

    def __init__(
        self,
        location: SourceLocation,
        name: str | None,
        fit: Fit,
        bind_tree: Callable[[Node], tuple[Node, ValueKind]],
    ):
        self.location, self.name, self.fit, self.family = location, name, fit, fit.family
        self.bind_tree = bind_tree

    def build_error(self, node: Node, cause: str, fix: str | None) -> SpecError:
        return self.location.with_span(node.span).build_error(cause, fix)

    @cached_property
    def component_names(self) -> list[str]:
        posteriors = _split_homogeneous(self.fit.posterior, None)
        return [name for posterior in posteriors for name in get_component_names(posterior)]

    def bind_name(self, node: Name) -> tuple[Node, ValueKind]:
        """Return the bound expression for `node` and its kind, or raise `SpecError`."""
        family, name = self.family, node.name
        if name == "theta" and len(family.inferred) == 1:
            (name,) = family.inferred
        if node.size is not None and name != "next":
            raise self.build_error(node, f"`{node.name}` takes no size", "Only `next(…)` does.")
        if name in family.inferred:
            rank = RANK_BY_SHAPE[family.inferred[name].shape]
            source, labels = self._resolve_subscripts(node, rank)
            # A covariance is symmetric, so both of its spellings are one quantity.
            key = (name, *sorted(labels, key=family.labels.index))
            return RandomVariable("parameter", source, key, span=node.span), "quantity"
        if name == "next":
            return self._bind_draw(node), "quantity"
        if name == "expected":
            return self._bind_expected(node)
        if name in self.component_names:
            return self._bind_component(node), "event"
        constants = {**CONSTANTS, **family.values}
        if isinstance(value := constants.get(name), float | int) and not node.labels:
            return Number(float(value), span=node.span), "number"
        names = [*family.inferred, "next", "expected", *self.component_names]
        fix = suggest_choices(name, names)
        quantity, _, label = name.partition("_")
        if name in self.fit.groups:
            fix = f"For that group's value, write `{names[0]}[{name}]`."
        elif quantity in names and label in self.fit.groups:
            fix = f"Write `{quantity}[{label}]`."
        cause = f"there is no quantity `{name}` in a {family.name} analysis"
        raise self.build_error(node, cause, fix)

    def _resolve_subscripts(self, node: Name, rank: int) -> tuple[GroupRef, tuple[str, ...]]:
        """Split the labels of `node` into an optional group and `rank` entry labels."""
        group_label_count = len(node.labels) - rank
        if group_label_count < 0 or (
            group_label_count == 0 < rank
            and node.labels[0] in set(self.fit.groups) - set(self.family.labels)
        ):
            form = node.name + "[ENTRY]" * rank
            fix = f"Write `{form}`, after any group. {suggest_choices('', self.family.labels)}"
            raise self.build_error(node, f"`{node.name}` has several entries", fix)
        if group_label_count > 1:
            cause = f"`{node.name}` has too many labels"
            raise self.build_error(node, cause, "Give the group once.")
        labels = node.labels[group_label_count:]
        for label in labels:
            if label not in self.family.labels:
                cause = f"`{node.name}` has no entry `{label}`"
                raise self.build_error(node, cause, suggest_choices(label, self.family.labels))
        if not group_label_count:
            return GroupRef(self.name, 0 if is_ungrouped(self.fit) else None), labels
        group = get_group_index(node.labels[0], self.fit.groups, self.location.with_span(node.span))
        return GroupRef(self.name, group), labels

    def _bind_draw(self, node: Name) -> Node:
        size = ONE if node.size is None else simplify_expression(self.bind_tree(node.size)[0])
        if not (isinstance(size, Number) and 0 < size.value <= 2.0**53):
            cause = "the size of `next(…)` must be a constant above 0, and at most 9e15"
            raise self.build_error(node, cause, "Write it as in `next(20)`.")
        if size.value % 1 and self.family.counted_by != "exposure":
            cause = "the size of `next(…)` must be a whole number here"
            raise self.build_error(node, cause, "Round it.")
        try:
            predictive, term_count = self._get_predictive(size.value)
        except Undeclared as unsupported:
            cause = f"`next` cannot be asked here: {self.family.name} declares no {unsupported}"
            fix = unsupported.fix or "Ask about a parameter instead."
            raise self.build_error(node, cause, fix) from None
        except ValueError as error:
            cause, *fixes = error.args
            raise self.build_error(node, cause, fixes[0] if fixes else None) from None
        source, labels = self._resolve_subscripts(node, int(isinstance(predictive, Joint)))
        draw = RandomVariable("draw", source, ("next", *labels), size.value, span=node.span)
        if not term_count:
            return draw
        # Each size gets distinct `term` indices: `next` of different sizes shares no observation.
        first_term = MAX_SUM_TERMS * term_count
        terms = (replace(draw, size=1.0, term=first_term + i) for i in range(term_count))
        return LinearForm(dict.fromkeys(terms, 1.0)).to_tree()

    def _get_predictive(self, size: float) -> tuple[object, int]:
        """Return (predictive of the sum, 0), or else (predictive of one observation, `size`)."""
        posterior = self.fit.posterior.take(np.zeros(1, int))
        try:
            return posterior.predictive(size), 0
        except NoClosedFormSumError:
            if size > MAX_SUM_TERMS:
                raise
            return posterior.predictive(1.0), int(size)

    def _bind_expected(self, node: Name) -> tuple[Node, ValueKind]:
        if curve := self.family.mean_function:
            theta, kind = self.bind_tree(replace(node, name=next(iter(self.family.inferred))))
            return CurveApply("expected", (theta,), curve, span=node.span), kind
        if self.family.expected is None:
            cause = f"`expected` is not one number that {self.family.name} declares"
            fix = f"Ask about a parameter instead. {format_parameter_hint(self.family, self.name)}"
            raise self.build_error(node, cause, self.family.expected_fix or fix)
        self._resolve_subscripts(node, 0)

        def qualify_node(part: Node) -> Node | None:
            if isinstance(part, Name):
                labels = (node.labels if part.name in self.family.inferred else ()) + part.labels
                return Name(part.name, labels, self.name, span=node.span)
            if isinstance(part, Apply):
                args = tuple(substitute_nodes(arg, qualify_node) for arg in part.args)
                return Apply(part.op, args, span=node.span)
            return None

        formula = parse_expression(self.family.expected)
        return self.bind_tree(substitute_nodes(formula, qualify_node))

    def _bind_component(self, node: Name) -> Node:
        source, _ = self._resolve_subscripts(node, 0)
        for posterior in _split_homogeneous(self.fit.posterior, source.group):
            if node.name not in get_component_names(posterior):
                cause = f"not every group asked about has a prior with the component `{node.name}`"
                fix = f"Name a group that has, as in `{node.name}[group]`."
                raise self.build_error(node, cause, fix)
        return apply_op("==", RandomVariable("component", source, (node.name,)), ONE)


def format_parameter_hint(family: Family, analysis: str | None) -> str:
    """Return a hint that lists the parameters, since the first is not a safe default."""
    names = (to_text(Name(key[0], key[1:], analysis)) for key in family.keys)
    return suggest_choices("", list(names))


def is_ungrouped(fit: Fit) -> bool:
    return len(fit.groups) == 1 and fit.groups[0] == "all"


def get_group_index(label: str, groups: Sequence[str], location: SourceLocation) -> int:
    try:
        return groups.index(label)
    except ValueError:
        cause = f"there is no group `{label}`"
        raise location.build_error(cause, suggest_choices(label, groups)) from None
