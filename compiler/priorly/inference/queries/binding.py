"""Bind the names of a query to random variables, and type-check the expression."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isnan

from priorly.errors import SourceLocation, SpecError, suggest_choices
from priorly.expressions.extended_evaluation import OPERATIONS
from priorly.expressions.nodes import COMPARISONS, CONNECTIVES, Apply, Name, Node, Number, walk_tree
from priorly.inference.fitted_model import Fit
from priorly.inference.queries.angles import align_angles
from priorly.inference.queries.rewriting import KINK_OPS, simplify_expression
from priorly.inference.queries.symbol_table import CONSTANTS, SymbolTable, ValueKind
from priorly.inference.queries.variables import (
    EVIDENCE_RATIO,
    PERIOD_OFFSET,
    apply_op,
    count_variables,
    has_op,
)

type Fits = Mapping[str | None, Fit]

_SUMMARY_FUNCTIONS = ("P", "E", "SD", "Var", "Q", "prior")
SUMMARIES = (*_SUMMARY_FUNCTIONS, EVIDENCE_RATIO, PERIOD_OFFSET)
MAX_KINKS = 8
_FUNCTIONS = ("log", "exp", "sqrt", "logit", "abs", "min", "max", "BF", *_SUMMARY_FUNCTIONS)
_FUNCTION_SUGGESTIONS = {
    "mean": "E(…)",
    "median": "Q(…, 0.5)",
    "quantile": "Q(…, 0.05)",
    "ln": "log(…)",
    "std": "SD(…)",
    "pr": "P(…)",
    "prob": "P(…)",
}
_EXAMPLES = {"Q": "Q(p, 0.05)", "BF": "BF(one, other)", "min": "min(a, b)", "max": "max(a, b)"}


@dataclass(frozen=True)
class BoundQuery:
    tree: Node
    kind: ValueKind
    location: SourceLocation


def bind_query(tree: Node, location: SourceLocation, fits: Fits) -> BoundQuery:
    """Bind, simplify and validate `tree`, raising `SpecError` at `location` if it is invalid."""
    bound, kind = _Binder(location, fits).bind_node(tree)
    bound = simplify_expression(bound)
    for node in walk_tree(bound):
        if isinstance(node, Number) and isnan(node.value):
            span_location = location.with_span(node.span)
            raise span_location.build_error("this is not a number", "Check its arithmetic.")
        if (has_op(node, *SUMMARIES) or node is bound) and _count_kinks(node) > MAX_KINKS:
            cause = f"one quantity is inside more than the limit of {MAX_KINKS} abs, min or max"
            raise location.build_error(cause, "Ask it as several questions.")
    return BoundQuery(align_angles(bound, fits), kind, location)


def _count_kinks(tree: Node) -> int:
    """Return the largest number of distinct `abs`, `min` and `max` calls around one variable."""
    kinks = {node for node in walk_tree(tree) if has_op(node, *KINK_OPS)}
    counts = Counter(variable for kink in kinks for variable in count_variables(kink))
    return max(counts.values(), default=0)


class _Binder:
    def __init__(self, location: SourceLocation, fits: Fits):
        self.location, self.fits = location, fits

    def build_error(self, node: Node, cause: str, fix: str | None) -> SpecError:
        return self.location.with_span(node.span).build_error(cause, fix)

    def bind_node(self, node: Node) -> tuple[Node, ValueKind]:
        if isinstance(node, Name):
            return self._bind_name(node)
        if not isinstance(node, Apply):
            return node, "number"
        self._check_call(node)
        args, kinds = zip(*map(self.bind_node, node.args), strict=True)
        bound = replace(node, args=args)
        if node.op == "prior":
            return bound, kinds[0]
        if node.op == "BF":
            return self._bind_bayes_factor(node, args), "number"
        expects_boolean = node.op in (*CONNECTIVES, "P")
        for arg, kind in zip(node.args, kinds, strict=True):
            if expects_boolean and kind not in ("event", "condition"):
                cause = f"`{node.op}` needs an event, and this is a {kind}"
                raise self.build_error(arg, cause, "Compare it with something, as in `p > 0.5`.")
            if not expects_boolean and kind in ("event", "condition"):
                cause = "this is true or false, and a number is needed here"
                raise self.build_error(arg, cause, "For its probability, put it inside `P(…)`.")
        if node.op in COMPARISONS:
            self._check_probability_threshold(node)
        if node.op == "Q":
            self._check_quantile_level(node.args[1], simplify_expression(args[1]))
        is_random = "quantity" in kinds or "event" in kinds
        prior_kinds = {kind for arg, kind in zip(args, kinds, strict=True) if has_op(arg, "prior")}
        if is_random and prior_kinds - {"number"}:
            fix = "Put it outermost, as in `prior(P(p > 0.5))`."
            raise self.build_error(node, "`prior(…)` of something random cannot be combined", fix)
        if node.op in SUMMARIES:
            return bound, "number"
        if node.op in OPERATIONS:
            return bound, "quantity" if is_random else "number"
        return bound, "event" if is_random else "condition"

    def _check_call(self, node: Apply) -> None:
        if node.op not in _FUNCTIONS:
            if node.op in (*OPERATIONS, *COMPARISONS, *CONNECTIVES):
                return
            cause = f"there is no function `{node.op}`"
            raise self.build_error(node, cause, self._suggest_function(node))
        arity = 2 if node.op in _EXAMPLES else 1
        if len(node.args) < arity or (len(node.args) > arity and node.op not in ("min", "max")):
            cause = f"`{node.op}` takes {'two arguments' if arity == 2 else 'one argument'}"
            fix = f"Write it as in `{_EXAMPLES.get(node.op, node.op + '(…)')}`."
            if arity == 1 and isinstance(node.args[-1] if node.args else None, Number):
                fix = "If the comma is a decimal comma, write a point: `0.5`."
            raise self.build_error(node, cause, fix)

    def _suggest_function(self, call: Apply) -> str:
        if any(call.op in fit.family.inferred for fit in self.fits.values()):
            return f"A group goes in square brackets, as in `{call.op}[a]`."
        if call.op.lower() in _FUNCTION_SUGGESTIONS:
            return f"Write `{_FUNCTION_SUGGESTIONS[call.op.lower()]}`."
        return suggest_choices(call.op, _FUNCTIONS, 20)

    def _check_probability_threshold(self, node: Apply) -> None:
        """Reject a comparison of `P(…)` with a constant above 1, such as a percentage."""
        for probability, bound in (node.args, node.args[::-1]):
            if has_op(probability, "P") and isinstance(bound, Number) and bound.value > 1:
                cause = f"a probability is at most 1, so {bound.value:g} cannot be its threshold"
                fraction = bound.value / 100 if bound.value <= 100 else 0.95
                raise self.build_error(bound, cause, f"Write it as a share, such as {fraction:g}.")

    def _check_quantile_level(self, unbound: Node, level: Node) -> None:
        if not (isinstance(level, Number) and 0 < level.value < 1):
            is_percentage = isinstance(level, Number) and 1 < level.value < 100
            example = level.value / 100 if isinstance(level, Number) and is_percentage else 0.05
            cause = "a quantile's level must be a constant above 0 and below 1"
            raise self.build_error(unbound, cause, f"Write it as a share, such as {example:g}.")

    def _bind_bayes_factor(self, node: Apply, events: Sequence[Node]) -> Node:
        for unbound, event in zip(node.args, events, strict=True):
            if not (isinstance(unbound, Name) and has_op(event, "==")):
                fix = (
                    "Write the hypotheses as a prior with `family: mixture`, and name two of them."
                )
                raise self.build_error(unbound, "`BF` compares two components of a mixture", fix)
        return apply_op("/", *(apply_op(EVIDENCE_RATIO, event) for event in events))

    def _bind_name(self, node: Name) -> tuple[Node, ValueKind]:
        if node.name in _FUNCTIONS and node.labels:
            raise self.build_error(node, f"`{node.name}` is a function", "Give it round brackets.")
        if node.analysis in self.fits:
            fit = self.fits[node.analysis]
            return SymbolTable(self.location, node.analysis, fit, self.bind_node).bind_name(node)
        if node.analysis is None and node.name in CONSTANTS:
            return Number(CONSTANTS[node.name]), "number"
        if None in self.fits:
            cause = f"`{node.analysis}.` names an analysis, and there is only this one"
            pair, groups = (node.analysis, node.name), self.fits[None].groups
            suggestions = (
                f"{name}[{label}]" for label, name in (pair, pair[::-1]) if label in groups
            )
            raise self.build_error(node, cause, f"Write `{next(suggestions, node.name)}`.")
        names = [name for name in self.fits if name is not None]
        if node.analysis is None:
            fix = f"Say which, as in `{names[0]}.{node.name}`."
            raise self.build_error(node, f"`{node.name}` belongs to one of several analyses", fix)
        cause = f"there is no analysis `{node.analysis}`"
        raise self.build_error(node, cause, suggest_choices(node.analysis, names))
