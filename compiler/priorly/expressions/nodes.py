"""Syntax tree nodes for questions, decisions, prior constraints, densities and row formulas.

Nodes compare and hash by structure. `span`, their range in the source text, is only for errors.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Node:
    span: tuple[int, int] = field(default=(0, 0), compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Number(Node):
    value: float


@dataclass(frozen=True)
class Name(Node):
    """`p`, `p[b][red]`, `next(20)[b]` or `basket.rate[b]`. Labels are the text as typed."""

    name: str
    labels: tuple[str, ...] = ()
    analysis: str | None = None
    size: Node | None = None
    """The 20 of `next(20)`."""


@dataclass(frozen=True)
class Apply(Node):
    """An operator or a function with its arguments.

    Arithmetic is `+ - * / **` with two arguments and `neg` with one. Comparisons have two: a chain
    such as `a < b < c` is parsed as `a < b and b < c`. `and` and `or` have two or more, `not` one.
    Any other `op` is a function name as typed, such as `log` or `P`, which each evaluator
    validates.
    """

    op: str
    args: tuple[Node, ...]


COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
CONNECTIVES = ("and", "or", "not")


class ExpressionError(ValueError):
    """An error in an expression, at the character range `span` of its text."""

    def __init__(self, cause: str, fix: str | None, span: tuple[int, int]):
        super().__init__(cause, fix, span)
        self.cause, self.fix, self.span = cause, fix, span

    def __str__(self) -> str:
        return self.cause


def get_children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Apply):
        return node.args
    return (node.size,) if isinstance(node, Name) and node.size is not None else ()


def walk_tree(tree: Node) -> Iterator[Node]:
    """Yield every node in preorder, including the size argument of `next(…)`."""
    pending = [tree]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(get_children(node)))


type Replacements = Mapping[str, Node] | Mapping[Node, Node] | Callable[[Node], Node | None]


def substitute_nodes(tree: Node, replacements: Replacements) -> Node:
    """Return `tree` with subtrees replaced, outermost first; replacements are not revisited.

    A mapping's keys are nodes, or the text of names that have no label, size or analysis. A
    function returns a node's replacement, or None to descend into it.
    """
    if isinstance(replacements, Mapping):
        table = {Name(key) if isinstance(key, str) else key: n for key, n in replacements.items()}
        return substitute_nodes(tree, table.get)
    if (replacement := replacements(tree)) is not None:
        return replacement
    if isinstance(tree, Apply):
        return replace(tree, args=tuple(substitute_nodes(arg, replacements) for arg in tree.args))
    if isinstance(tree, Name) and tree.size is not None:
        return replace(tree, size=substitute_nodes(tree.size, replacements))
    return tree
