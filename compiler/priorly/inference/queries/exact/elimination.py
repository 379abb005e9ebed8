"""Variable elimination: select the integration variable and its quadrature breakpoints."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, product

import numpy as np

from priorly.distributions.base import Distribution
from priorly.expressions.nodes import Node
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import (
    has_conditional,
    is_continuous,
    is_smooth_unimodal,
    partition_independent,
)
from priorly.inference.queries.estimate import LogResult, Method
from priorly.inference.queries.exact.expectation import LogFunction, compute_log_expectation
from priorly.inference.queries.exact.inversion import invert_expression, is_invertible
from priorly.inference.queries.exact.partition_of_unity import MassExtent
from priorly.inference.queries.interval_arithmetic import compute_bounds
from priorly.inference.queries.rewriting import find_singularities, has_kink, to_linear_form
from priorly.inference.queries.variables import RandomVariable, apply_op
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat

type Equation = tuple[Node, Node]


def _is_independent_pair(variables: list[RandomVariable], context: EvaluationContext) -> bool:
    """Return whether `variables` are two independent variables with known distributions."""
    if len(variables) != 2 or len(partition_independent(context, variables, context.fixed)) != 2:
        return False
    return all(has_conditional(context, variable, context.fixed) for variable in variables)


def _get_free_variables(equation: Equation, context: EvaluationContext) -> list[RandomVariable]:
    return context.get_free_variables(apply_op("-", *equation))


def eliminate_variable(
    context: EvaluationContext,
    candidates: Sequence[RandomVariable],
    equations: Sequence[Equation],
    log_integrand: LogFunction,
    unbounded: bool = False,
    is_solved: bool = False,
    integrate_partitioned: Callable[[EvaluationContext], LogResult] | None = None,
) -> LogResult:
    """Return the log expectation of `exp(log_integrand)` over one of the `candidates`.

    The solutions of `equations` are breakpoints. Of two independent variables, each batch element
    integrates over the one that gives the smoother integrand: the narrower, or the one with a
    reachable boundary singularity. `is_solved` means that the integrand is the other's tail or
    density at the solution of `equations[0]`. Elements where both variables reach a boundary
    singularity of the other go to `integrate_partitioned`. `unbounded` tests for divergence.
    """
    is_solved = is_solved and _are_parallel(equations) and not any(map(has_kink, equations[0]))
    singularities = map(find_singularities, chain.from_iterable(equations))
    equations = [*equations, *chain.from_iterable(singularities)]
    variables = context.get_free_variables(apply_op("and", *chain.from_iterable(equations)))
    if (
        unbounded
        or not _is_independent_pair(variables, context)
        or set(candidates) - set(variables)
    ):
        if integrate_partitioned and _are_both_singular(candidates, equations, context):
            return integrate_partitioned(context)
        outer = min(
            candidates, key=lambda a: _count_root_searches(a, variables, equations, context)
        )
        breakpoints = []
        if outer.kind != "component":
            breakpoints += _find_breakpoints(outer, equations, context)
        if not unbounded:
            breakpoints += _find_corner_breakpoints(outer, equations, context)
        return compute_log_expectation(context, outer, log_integrand, breakpoints, unbounded)
    extents = {variable: MassExtent(context.get_distribution(variable)) for variable in variables}
    orders = [_IntegrationOrder(variable, extents, equations, context) for variable in candidates]
    solvable = all(is_invertible(*equations[0], variable, context) for variable in variables)
    marginals = (extent.distribution for extent in extents.values())
    smooth = is_solved and solvable and all(map(is_smooth_unimodal, marginals))
    chosen = np.argmin([order.roughness for order in orders], axis=0)
    log, error, method = np.empty(context.size), np.empty(context.size), Method.CLOSED_FORM
    both_singular = np.flatnonzero(orders[0].reaches_singularity & orders[-1].reaches_singularity)
    if integrate_partitioned and solvable and len(orders) == 2 and len(both_singular):
        chosen[both_singular] = -1
        subset = context.take(both_singular)
        log[both_singular], error[both_singular], method = integrate_partitioned(subset)
    for i, order in enumerate(orders):
        if len(index := np.flatnonzero(chosen == i)):
            breakpoints = [point[..., index] for point in order.breakpoints]
            part = compute_log_expectation(
                context.take(index), order.outer, log_integrand, breakpoints, smooth=smooth
            )
            log[index], error[index], method = part.log, part.error, max(method, part.method)
    return LogResult(log, error, method)


def _are_both_singular(
    variables: Sequence[RandomVariable], equations: Sequence[Equation], context: EvaluationContext
) -> bool:
    """Return whether there are two `variables`, and each reaches the other's singular bound."""

    def reaches_singularity(variable: RandomVariable) -> bool:
        distribution = context.get_distribution(variable)
        low, high = distribution.support()
        points = _find_corner_breakpoints(variable, equations[:1], context)
        return (
            any(np.any((low < point.value) & (point.value < high)) for point in points)
            and is_invertible(*equations[0], variable, context)
            and bool(MassExtent(distribution).has_boundary_singularity.any())
        )

    return len(variables) == 2 and all(map(reaches_singularity, variables))


def _are_parallel(equations: Sequence[Equation]) -> bool:
    """Return whether `equations` differ only by constants, so their solutions never cross."""
    first, *others = (to_linear_form(apply_op("-", *pair)).weights for pair in equations)
    return all(weights in (first, {term: -w for term, w in first.items()}) for weights in others)


def _count_root_searches(
    outer: RandomVariable,
    variables: list[RandomVariable],
    equations: Sequence[Equation],
    context: EvaluationContext,
) -> int:
    """Count the `equations` that need a numerical root search in the inner variable."""
    inner = [variable for variable in variables if variable != outer]
    if len(inner) != 1:
        return 0
    relevant = [pair for pair in equations if inner[0] in _get_free_variables(pair, context)]
    return sum(not is_invertible(*pair, inner[0], context) for pair in relevant)


def _find_breakpoints(
    variable: RandomVariable, equations: Sequence[Equation], context: EvaluationContext
) -> list[ExtendedFloat]:
    """Solve for `variable` those `equations` in which it is the only free variable."""
    univariate = (pair for pair in equations if _get_free_variables(pair, context) == [variable])
    solutions = (invert_expression(*pair, variable, context) for pair in univariate)
    return [solution.root for solution in solutions if solution]


def _find_corner_breakpoints(
    variable: RandomVariable, equations: Sequence[Equation], context: EvaluationContext
) -> list[ExtendedFloat]:
    """Solve `equations` for `variable` with the other variables at their support bounds.

    The integrand has a kink there, or its support ends: a sum is small only if each term is.
    """
    breakpoints = []
    for pair in equations:
        others = [other for other in _get_free_variables(pair, context) if other != variable]
        if not 0 < len(others) <= 3 or any(other.kind == "component" for other in others):
            continue
        limits = [
            [ExtendedFloat(x) for x in compute_bounds(other, context) if np.isfinite(x).any()]
            for other in others
        ]
        for corner in product(*limits):
            values = {**context.fixed, **dict(zip(others, corner, strict=True))}
            if solution := invert_expression(*pair, variable, replace(context, fixed=values)):
                breakpoints.append(solution.root)
    return breakpoints


class _IntegrationOrder:
    """The breakpoints and roughness score of an integral over `outer`, of two variables."""

    def __init__(
        self,
        outer: RandomVariable,
        extents: Mapping[RandomVariable, MassExtent],
        equations: Sequence[Equation],
        context: EvaluationContext,
    ):
        (inner,) = extents.keys() - {outer}
        self.outer, self._extent = outer, extents[outer]
        self.breakpoints = _find_breakpoints(outer, equations, context)
        self.reaches_singularity, self._is_singular_in_bulk = np.zeros((2, context.size), bool)
        distribution = extents[inner].distribution
        joint = [pair for pair in equations if len(_get_free_variables(pair, context)) == 2]
        if _is_mixed(distribution):
            joint = []
        search_count = _count_root_searches(outer, [inner], joint, context)
        self.roughness = np.full(context.size, 100.0 * search_count)
        if joint and not _is_mixed(self._extent.distribution):
            parts = [
                extents[inner] if part is distribution else MassExtent(part)
                for _, part in distribution.get_components()
            ]
            for pair, part in product(joint, parts):
                bulk = invert_expression(
                    *pair, outer, context.condition_on(inner, part.breakpoints)
                )
                edge = invert_expression(*pair, outer, context.condition_on(inner, part.bounds))
                if bulk is not None and edge is not None:
                    self._add_bounds(edge.root, part)
                    self._add_bulk(
                        bulk.root.broadcast_to((len(part.breakpoints.value), context.size))
                    )
        self.roughness += self._is_singular_in_bulk
        self.breakpoints = [
            point.broadcast_to((*point.value.shape[:-1], context.size))
            for point in self.breakpoints
        ]

    def _is_in_support(self, x: ExtendedFloat) -> Array:
        bounds = self._extent.bounds
        return (bounds[0] < x) & (x < bounds[1])

    def _add_bounds(self, images: ExtendedFloat, inner: MassExtent) -> None:
        """Score the `images` of the bounds of `inner`, and add them as breakpoints."""
        self.breakpoints.append(images)
        if (is_reached := self._is_in_support(images)).any():
            is_singular = is_reached & inner.has_boundary_singularity
            is_in_bulk = self._extent.contains_value(images)
            self._is_singular_in_bulk |= (is_singular & is_in_bulk).any(axis=0)
            # For a far-tail event, the integrand's mass may lie at the singularity.
            self.reaches_singularity |= is_singular.any(axis=0)
            self.roughness += np.where(is_singular.any(axis=0), 0.3, 0)

    def _add_bulk(self, images: ExtendedFloat) -> None:
        """Score the `images` of the inner variable's breakpoints, and add those that are needed."""
        is_inside, omitted = self._extent.contains_value(images), ExtendedFloat(np.nan)
        self.roughness += is_inside.mean(axis=0)
        # Only a much narrower inner variable needs its own breakpoints.
        if (is_narrower := np.asarray(is_inside.all(axis=0))).any():
            self.breakpoints.append(ExtendedFloat.where(is_narrower, images, omitted))
        # With heavy tails, an extreme value most probably comes from one variable alone.
        if not is_smooth_unimodal(self._extent.distribution):
            row = slice(len(is_inside) // 2, len(is_inside) // 2 + 1)
            self.breakpoints.append(ExtendedFloat.where(is_inside[row], omitted, images[row]))
            # That gives a narrow peak, which the other integration order may not have.
            has_peak = self._is_in_support(images[row]) & ~is_inside[row]
            self.roughness += np.where(has_peak[0], 0.1, 0)


def _is_mixed(distribution: Distribution) -> bool:
    """Return whether `distribution` has both a density and point masses."""
    return not (distribution.discrete or is_continuous(distribution))
