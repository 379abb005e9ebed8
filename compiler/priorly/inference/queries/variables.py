"""Random variables, the leaves of a bound expression, and helpers for expression trees."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from priorly.distributions.joint import Key
from priorly.expressions.nodes import Apply, Node, walk_tree


class GroupRef(NamedTuple):
    """One group of one analysis. A `group` of None means the group of each batch element."""

    analysis: str | None
    group: int | None


_NO_SOURCE = GroupRef(None, None)

PERIOD_OFFSET = "period_offset"
"""The operation `(angle, period, *references)`: the number that `angles.align_angles` adds."""
EVIDENCE_RATIO = "evidence_ratio"
"""The operation `(component,)`: the component's evidence divided by that of its whole mixture."""


@dataclass(frozen=True)
class RandomVariable(Node):
    """A leaf of a bound expression.

    By `kind`: a `draw` is `next(size)`; a `component` is the indicator of a mixture component; a
    `node` is the index of a hyperparameter quadrature node; an `extra` is an auxiliary constant or
    distribution introduced during evaluation.
    """

    kind: Literal["parameter", "draw", "component", "node", "extra"]
    source: GroupRef = _NO_SOURCE
    key: Key = ()
    size: float = 0
    term: int = 0
    """Index of the observation in a sum that has no closed-form distribution."""

    @property
    def draw_id(self) -> tuple[float, int]:
        """Draws of one group with the same `draw_id` are entries of one vector."""
        return self.size, self.term


@dataclass(frozen=True)
class CurveApply(Apply):
    """A family's `expected_curve`, or its derivative, applied to the single argument."""

    function: Any


@lru_cache(maxsize=4096)
def count_variables(tree: Node) -> Counter[RandomVariable]:
    """Count each variable in `tree`, in order of appearance. Cached: do not mutate the result."""
    return Counter(node for node in walk_tree(tree) if isinstance(node, RandomVariable))


def apply_op(op: str, *args: Node) -> Apply:
    return Apply(op, args)


def has_op(tree: Node, *ops: str) -> bool:
    return isinstance(tree, Apply) and tree.op in ops


def get_args(tree: Node) -> tuple[Node, ...]:
    return tree.args if isinstance(tree, Apply) else ()
