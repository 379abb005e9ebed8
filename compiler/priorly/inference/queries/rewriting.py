"""Rewrite bound expressions into equivalent forms that have an exact method."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import inf, isnan, nan

from priorly.expressions.extended_evaluation import OPERATIONS
from priorly.expressions.nodes import COMPARISONS, Apply, Node, Number, substitute_nodes, walk_tree
from priorly.inference.queries.arithmetic import evaluate_expression
from priorly.inference.queries.variables import (
    CurveApply,
    RandomVariable,
    apply_op,
    count_variables,
    get_args,
    has_op,
)

ZERO, ONE = Number(0.0), Number(1.0)
KINK_OPS = ("abs", "min", "max")
_NEGATED_OPS = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
MIRRORED_OPS = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


@dataclass
class LinearForm:
    """A constant plus a weighted sum of terms."""

    weights: dict[Node, float] = field(default_factory=dict)
    constant: float = 0.0

    def to_tree(self) -> Node:
        terms = [_build_product(Number(w), term) for term, w in self.weights.items() if w]
        if self.constant or not terms:
            terms.append(Number(self.constant))
        # Add pairwise, so that the tree has logarithmic depth.
        while len(terms) > 1:
            pairs = [apply_op("+", a, b) for a, b in zip(terms[::2], terms[1::2], strict=False)]
            terms = [*pairs, *terms[2 * len(pairs) :]]
        return terms[0]


@lru_cache(maxsize=1024)
def to_linear_form(tree: Node) -> LinearForm:
    """Collect the terms of `tree` by weight. Cached: do not mutate the result."""
    form = LinearForm()
    pending = [(tree, 1.0)]
    while pending:
        match pending.pop():
            case Number(value), weight:
                form.constant += weight * value
            case Apply("+", (a, b)), weight:
                pending += [(b, weight), (a, weight)]
            case Apply("-", (a, b)), weight:
                pending += [(b, -weight), (a, weight)]
            case Apply("neg", (a,)), weight:
                pending.append((a, -weight))
            case Apply("*", (Number(factor), a) | (a, Number(factor))), weight:
                pending.append((a, weight * factor))
            case Apply("/", (a, Number(divisor))), weight if divisor:
                pending.append((a, weight / divisor))
            case term, weight:
                total = form.weights.get(term, 0.0) + weight
                form.weights[term] = total if abs(total) > 4e-16 * abs(weight) else 0.0
    form.weights = {term: weight for term, weight in form.weights.items() if weight}
    return form


def _count_occurrences(tree: Node) -> int:
    return count_variables(tree).total()


def simplify_expression(tree: Node) -> Node:
    """Fold constants, push `not` inward, and minimize the occurrences of each variable.

    A subtree that would not shrink is unchanged: `1 - p` keeps digits that `-p + 1` may lose.
    """
    if not isinstance(tree, Apply):
        return tree
    tree = replace(tree, args=tuple(map(simplify_expression, tree.args)))
    if tree.op in OPERATIONS and all(isinstance(arg, Number) for arg in tree.args):
        value = evaluate_expression(tree, {})
        # A constant outside the float64 range stays symbolic, and evaluates to an `ExtendedFloat`.
        is_out_of_range = abs(value.value) in (0, inf) and abs(value.log) < 1e300
        return tree if is_out_of_range else Number(float(value.value), span=tree.span)
    match tree:
        case Apply("not", (event,)):
            return negate_event(event)
        case Apply(op, (left, right)) if op in COMPARISONS:
            form = to_linear_form(apply_op("-", left, right))
            collected = LinearForm(form.weights).to_tree()
            if _count_occurrences(collected) < _count_occurrences(tree):
                return apply_op(op, collected, Number(-form.constant))
        case Apply("+" | "-"):
            collected = to_linear_form(tree).to_tree()
            if _count_occurrences(collected) < _count_occurrences(tree):
                return collected
        case Apply("*", (a, b)) if a == b:
            return apply_op("**", a, Number(2.0))
        case Apply("/", (a, b)) if a == b:
            return ONE
        case Apply("/", (a, Apply("-", (Number(1.0), b)))) if a == b:
            return Apply("exp", (Apply("logit", (a,), span=tree.span),))
        case Apply("/", (a, b)) if b in to_linear_form(a).weights:
            form = to_linear_form(a)
            other_terms = {term: weight for term, weight in form.weights.items() if term != b}
            remainder = LinearForm(other_terms, form.constant).to_tree()
            if remainder == ZERO:
                return Number(form.weights[b])
            fraction = Apply("/", (remainder, b), span=tree.span)
            return apply_op("-", fraction, Number(-form.weights[b]))
        case Apply("**", (Number(base), power)) if base > 0:
            log_base = simplify_expression(apply_op("log", Number(base)))
            return apply_op("exp", apply_op("*", power, log_base))
        case Apply("log", (Apply("exp", (inner,)),)):
            return inner
    return tree


@lru_cache(maxsize=1024)
def rewrite_as_odds(tree: Node) -> Node:
    """Rewrite `a / (a + b)` as `1 / (1 + b / a)`, where `a` occurs once and is invertible."""
    if not isinstance(tree, Apply):
        return tree
    tree = replace(tree, args=tuple(map(rewrite_as_odds, tree.args)))
    match tree:
        case Apply("/", (part, total)) if part in to_linear_form(total).weights:
            return apply_op("/", ONE, simplify_expression(apply_op("/", total, part)))
    return tree


def replace_subtree(tree: Node, old: Node, new: Node) -> Node:
    return substitute_nodes(tree, {old: new})


def negate_event(event: Node) -> Node:
    assert isinstance(event, Apply)
    if event.op in _NEGATED_OPS:
        return replace(event, op=_NEGATED_OPS[event.op])
    return apply_op("or" if event.op == "and" else "and", *map(negate_event, event.args))


@lru_cache(maxsize=1024)
def expand_event(event: Node) -> Node:
    """Rewrite `max(a, b) < t` as `a < t and b < t`, and so on, and flatten connectives."""
    assert isinstance(event, Apply)
    if event.op in ("and", "or"):
        parts = [expand_event(arg) for arg in event.args]
        flat = (x for part in parts for x in (get_args(part) if has_op(part, event.op) else [part]))
        return apply_op(event.op, *dict.fromkeys(flat))
    if event.op in MIRRORED_OPS:
        left, right = event.args
        for op, side, other in ((event.op, left, right), (MIRRORED_OPS[event.op], right, left)):
            if isinstance(side, Apply) and side.op in KINK_OPS:
                join = "and" if (side.op == "min") == (op[0] == ">") else "or"
                comparisons = (apply_op(op, arg, other) for arg in _get_alternatives(side))
                return expand_event(apply_op(join, *comparisons))
    return event


def _get_alternatives(kink: Apply) -> tuple[Node, ...]:
    return (kink.args[0], apply_op("neg", kink.args[0])) if kink.op == "abs" else kink.args


@lru_cache(maxsize=1024)
def split_branches(
    tree: Node, variables: tuple[RandomVariable, ...]
) -> list[tuple[tuple[Node, ...], Node]]:
    """Return (conditions, expression) for each piece of `tree` that is smooth in `variables`."""
    kinks = (node for node in walk_tree(tree) if has_op(node, *KINK_OPS))
    kink = next((node for node in kinks if count_variables(node).keys() & variables), None)
    if not isinstance(kink, Apply):
        return [((), tree)]
    alternatives = _get_alternatives(kink)
    strict_op, weak_op = ("<", "<=") if kink.op == "min" else (">", ">=")
    branches = []
    for i, alternative in enumerate(alternatives):
        # A tie goes to the earlier alternative.
        comparisons = [apply_op(strict_op, alternative, other) for other in alternatives[:i]]
        comparisons += [apply_op(weak_op, alternative, other) for other in alternatives[i + 1 :]]
        conditions = tuple(map(simplify_expression, comparisons))
        reduced = simplify_expression(replace_subtree(tree, kink, alternative))
        branches += [
            (conditions + nested, smooth) for nested, smooth in split_branches(reduced, variables)
        ]
    return branches


def has_kink(tree: Node) -> bool:
    return any(has_op(node, *KINK_OPS) for node in walk_tree(tree))


def compute_homogeneity_degree(
    tree: Node, variables: Collection[RandomVariable], is_positive: bool
) -> float:
    """Return k such that scaling `variables` by s scales `tree` by s**k; NaN if none exists.

    Unless the factor s `is_positive`, only the four arithmetic operations preserve homogeneity.
    """
    if not isinstance(tree, Apply):
        return float(tree in variables)
    degrees = [compute_homogeneity_degree(arg, variables, is_positive) for arg in tree.args]
    if any(map(isnan, degrees)):
        return nan
    match tree:
        case Apply("*"):
            return degrees[0] + degrees[1]
        case Apply("/"):
            return degrees[0] - degrees[1]
        case Apply("**", (_, Number(power))) if is_positive:
            return degrees[0] * power
        case Apply("sqrt") if is_positive:
            return degrees[0] / 2
    if tree.op in ("+", "-", "neg") or (is_positive and tree.op in (*KINK_OPS, *COMPARISONS)):
        distinct = {d for d, arg in zip(degrees, tree.args, strict=True) if arg != ZERO} or {0.0}
        if len(distinct) > 1:
            return nan
        return 0 if tree.op in COMPARISONS else distinct.pop()
    return nan if any(degrees) else 0


def find_divisors(tree: Node) -> list[Node]:
    """Return the random subexpressions at whose zeros `tree` may have a pole."""
    divisors = []
    for node in walk_tree(tree):
        match node:
            case Apply("/", (_, denominator)):
                divisors.append(denominator)
            case Apply("**", (base, Number(power))) if power < 0:
                divisors.append(base)
    return [divisor for divisor in dict.fromkeys(divisors) if count_variables(divisor)]


def find_singularities(tree: Node) -> list[tuple[Node, Node]]:
    """Return equations (left, right) at whose solutions `tree` has a pole or a kink."""
    equations: list[tuple[Node, Node]] = [(pole, ZERO) for pole in find_divisors(tree)]
    for node in walk_tree(tree):
        if isinstance(node, Apply) and node.op in KINK_OPS and len(node.args) <= 2:
            equations.append((node.args[0], ZERO if node.op == "abs" else node.args[-1]))
    return equations


def _build_product(a: Node, b: Node) -> Node:
    if ZERO in (a, b):
        return ZERO
    return b if a == ONE else a if b == ONE else apply_op("*", a, b)


def _build_sum(a: Node, b: Node) -> Node:
    return b if a == ZERO else a if b == ZERO else apply_op("+", a, b)


@lru_cache(maxsize=1024)
def differentiate_expression(tree: Node, variable: RandomVariable) -> Node:
    """Return the symbolic derivative of `tree`, which must have no kink in `variable`."""
    if variable not in count_variables(tree):
        return ZERO
    if not isinstance(tree, Apply):
        return ONE
    u, v = tree.args[0], tree.args[-1]
    if isinstance(tree, CurveApply):
        return _build_product(
            replace(tree, function=tree.function.derivative), differentiate_expression(u, variable)
        )
    minus_one = Number(-1.0)
    partials: dict[str, tuple[Node, ...]] = {
        "+": (ONE, ONE),
        "-": (ONE, minus_one),
        "neg": (minus_one,),
        "*": (v, u),
        "/": (apply_op("/", ONE, v), apply_op("neg", apply_op("/", tree, v))),
        "**": (
            _build_product(v, apply_op("**", u, apply_op("-", v, ONE))),
            _build_product(tree, apply_op("log", u)),
        ),
        "exp": (tree,),
        "log": (apply_op("/", ONE, u),),
        "sqrt": (apply_op("/", Number(0.5), tree),),
        "logit": (apply_op("/", ONE, apply_op("*", u, apply_op("-", ONE, u))),),
    }
    total: Node = ZERO
    for partial, arg in zip(partials[tree.op], tree.args, strict=True):
        total = _build_sum(total, _build_product(partial, differentiate_expression(arg, variable)))
    return total
