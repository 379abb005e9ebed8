"""The intervals between crossings on each slice, and the verdict probabilities they give."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from priorly.distributions.base import Distribution
from priorly.expressions.nodes import Apply, Node
from priorly.inference.design.boundary.ranges import StatisticScale
from priorly.inference.design.study import ExactLimitError, Study
from priorly.inference.queries.variables import apply_op
from priorly.numerics.arrays import Array, Index
from priorly.numerics.special import ignore_float_errors

_MAX_RESIDUAL_CONDITIONS = 500


class DecisionIntervals(NamedTuple):
    """The intervals of each slice on which every comparison is constant."""

    edges: Array
    """Positions `(k + 1, slices)`, from -inf to inf. An interval includes only its upper edge."""
    holds: Mapping[Node, Array]
    """The boolean value of each comparison, `(k, slices)`."""
    scale: StatisticScale

    @classmethod
    def from_crossings(
        cls, crossings: Mapping[Node, Array], scale: StatisticScale
    ) -> DecisionIntervals:
        interior = np.sort(np.concatenate(list(crossings.values())), axis=0)
        infinity = np.full((1, interior.shape[1]), np.inf)
        edges = np.concatenate([-infinity, interior[np.isfinite(interior).any(axis=1)], infinity])
        counts = {c: (x[:, None] <= edges[:-1]).sum(axis=0) for c, x in crossings.items()}
        return cls(edges, {c: count % 2 == 1 for c, count in counts.items()}, scale)

    def take(self, index: Index) -> DecisionIntervals:
        holds = {comparison: mask[:, index] for comparison, mask in self.holds.items()}
        return DecisionIntervals(self.edges[:, index], holds, self.scale)

    @property
    def cutoffs(self) -> Array:
        """The edges, rounded down for an integer statistic."""
        return np.floor(self.edges) if self.scale.is_integer else self.edges

    @ignore_float_errors
    def compute_masses(self, distribution: Distribution, shared: bool = True) -> Array:
        """Return each interval's probability, `(k, slices, distributions)`.

        Unless `shared`, `distribution` has one batch element for each slice.
        """
        interior = self.scale.to_statistic(self.cutoffs[1:-1])
        interior = interior[..., None] if shared else interior
        is_finite = np.isfinite(interior)
        points = np.where(is_finite, interior, distribution.support()[0].clip(-1, None) + 1)
        below = np.where(is_finite, distribution.cdf(points), interior > 0)
        above = np.where(is_finite, distribution.sf(points), interior < 0)
        zeros, ones = np.zeros((1, *below.shape[1:])), np.ones((1, *below.shape[1:]))
        below, above = np.concatenate([zeros, below, ones]), np.concatenate([ones, above, zeros])
        # Subtract in the nearer tail, so that a small mass keeps its relative accuracy.
        mass = np.where(below[1:] < above[:-1], np.diff(below, axis=0), -np.diff(above, axis=0))
        return mass.clip(0) if shared else mass.clip(0)[..., None]


def compute_verdict_probabilities(
    study: Study, arms: Sequence[DecisionIntervals], masses: Sequence[Array]
) -> Array:
    """Return probabilities `(verdicts, slices, distributions)`; `arms` are independent by slice."""
    # Each arm resolves its comparisons. Outcomes with equal residual conditions are summed.
    residuals: dict[tuple[Node | bool, ...], Array] = {tuple(study.conditions): np.ones(1)}
    for arm, mass in zip(arms, masses, strict=True):
        previous, residuals = residuals, {}
        for holds, pattern_mass in _iterate_patterns(arm, mass):
            for conditions, probability in previous.items():
                residual = tuple(_simplify_condition(condition, holds) for condition in conditions)
                residuals[residual] = residuals.get(residual, 0) + probability * pattern_mass
        if len(residuals) > _MAX_RESIDUAL_CONDITIONS:
            raise ExactLimitError
    result = np.zeros((len(study.verdicts), *np.broadcast_shapes(*(m.shape[1:] for m in masses))))
    for conditions, probability in residuals.items():
        verdict = conditions.index(True) if True in conditions else len(conditions)
        result[verdict] += probability
    return result


def _iterate_patterns(
    arm: DecisionIntervals, mass: Array
) -> Iterator[tuple[dict[Node, bool], Array]]:
    """Yield each combination of `arm`'s comparison values, with its probability by slice."""
    unvisited = np.ones(mass.shape[:2], bool)
    while unvisited.any():
        holds = {c: bool(mask.flat[unvisited.argmax()]) for c, mask in arm.holds.items()}
        same = np.logical_and.reduce([unvisited, *(arm.holds[c] == t for c, t in holds.items())])
        unvisited &= ~same
        yield holds, (mass * same[..., None]).sum(axis=0)


def _simplify_condition(condition: Node | bool, holds: Mapping[Node, bool]) -> Node | bool:
    """Partially evaluate `condition`, given the comparison values in `holds`."""
    if isinstance(condition, bool):
        return condition
    if not (isinstance(condition, Apply) and condition.op in ("and", "or")):
        return holds.get(condition, condition)
    args = [_simplify_condition(arg, holds) for arg in condition.args]
    short_circuit = condition.op == "or"
    if short_circuit in args:
        return short_circuit
    remaining = [arg for arg in args if not isinstance(arg, bool)]
    return apply_op(condition.op, *remaining) if remaining else not short_circuit
