"""Nonlinear least-squares search for the prior that satisfies elicitation constraints."""

from collections.abc import Mapping, Sequence

import numpy as np

from priorly.errors import SpecError
from priorly.family.base import Family
from priorly.family.priors import PriorFamily
from priorly.model.elicitation.search_space import PriorSearchSpace
from priorly.numerics.arrays import Array, Index
from priorly.numerics.optimize import estimate_jacobian, solve_least_squares, sum_squares
from priorly.spec.model import PriorSpec

_COST_TOLERANCE = 1e-14
"""The sum of squared residuals below which the constraints are satisfied."""
_MAX_NOTES = 3
_SWEEP_OFFSETS = np.sinh(np.linspace(-3.8, 3.8, 15))
_MAX_REFINEMENTS = 4


def elicit_parameters(
    specs: Sequence[PriorSpec], prior: PriorFamily, family: Family
) -> tuple[dict[str, Array], list[str]]:
    """Return parameters for `specs` with the same constraint keys, and notes on inexact fits."""
    with np.errstate(all="ignore"):
        space = PriorSearchSpace(specs, prior, family)
        best, costs = _fit_constraints(space)
        _check_identifiable(space, best)
        values = _round_parameters(space, best, costs)
        unsatisfied = np.flatnonzero(costs > _COST_TOLERANCE)[:_MAX_NOTES]
        return values, [_format_residual_note(space, values, i) for i in unsatisfied]


def _fit_constraints(space: PriorSearchSpace) -> tuple[Array, Array]:
    """Return each spec's solution and cost. Raise if inexact, unless it is overdetermined."""
    spec_count = len(space.specs)
    best, costs = np.zeros((spec_count, len(space.free))), np.full(spec_count, np.inf)
    min_gain = 1e-12 if space.is_overdetermined else 1e-3

    def try_start(start: Array, spec_index: Index) -> None:
        solution, residuals = solve_least_squares(
            space.compute_residuals, start, spec_index, min_gain
        )
        new_costs = sum_squares(residuals)
        better = new_costs < costs[spec_index]
        best[spec_index[better]], costs[spec_index[better]] = solution[better], new_costs[better]

    max_cost = np.finfo(float).max if space.is_overdetermined else _COST_TOLERANCE
    while len(unsolved := np.flatnonzero(costs > max_cost)):
        starts, first = space.select_starts(unsolved), unsolved[0]
        for start in starts:
            active = costs[unsolved] > _COST_TOLERANCE
            if active.any():
                try_start(start[active], unsolved[active])
        nearest = None
        if max_cost < costs[first] < np.inf:
            nearest = _find_nearest_feasible(space, starts[0, 0], first)
        if nearest is not None:
            try_start(nearest[None], unsolved[:1])
        if costs[first] > max_cost:
            raise _build_infeasible_error(space, nearest, first, costs[first] == np.inf)
    return best, costs


def _find_nearest_feasible(space: PriorSearchSpace, start: Array, i: int) -> Array | None:
    """Minimise the last constraint's residual subject to the others; None if they are infeasible.

    The feasible points form a curve, traced by fixing one parameter at a time on a grid.
    """
    fixed_axis = np.repeat(np.arange(len(start)), len(_SWEEP_OFFSETS))
    fixed_values = start[fixed_axis] + np.tile(_SWEEP_OFFSETS, len(start))

    def compute_augmented_residuals(u: Array, row: Index) -> Array:
        others = space.compute_residuals(u, np.full(len(u), i), include_last=False)
        return np.column_stack([others, u[np.arange(len(u)), fixed_axis[row]] - fixed_values[row]])

    nearest = None
    for _ in range(_MAX_REFINEMENTS):
        rows = np.arange(len(fixed_values))
        starts = np.tile(start, (len(rows), 1))
        u, residuals = solve_least_squares(compute_augmented_residuals, starts, rows)
        rows = rows[sum_squares(residuals) < 1e-10]
        violations = np.abs(space.compute_residuals(u[rows], np.full(len(rows), i))[:, -1])
        if not (violations < np.inf).any():
            break
        row = rows[np.nanargmin(violations)]
        nearest = start = u[row]
        axis_rows = np.flatnonzero(fixed_axis == fixed_axis[row])
        if row in (axis_rows[0], axis_rows[-1]):
            break
        low, high = fixed_values[row - 1], fixed_values[row + 1]
        fixed_values = np.linspace(low, high, len(_SWEEP_OFFSETS))
        fixed_axis = np.full(len(fixed_values), fixed_axis[row])
    return nearest


def _build_infeasible_error(
    space: PriorSearchSpace, nearest: Array | None, i: int, has_infinite_cost: bool
) -> SpecError:
    spec, constraint = space.specs[i], space.constraints.all[-1]
    target = constraint.values[i]
    cause = f"no `{spec.family}` prior has {constraint.label} at {target:g}"
    if len(space.constraints.all) > 1 or space.fixed:
        cause += ", given the rest of this belief"
    fix = "State another belief, or choose another family."
    if nearest is not None:
        spec_index = np.array([i])
        values = space.to_parameters(nearest[None], spec_index)
        limit = space.evaluate_constraints(values, spec_index)[-1].item()
        side = "below" if limit < target else "above"
        fix = f"With the rest as it is, {constraint.label} must be {side} {limit:.4g}."
    elif has_infinite_cost:
        fix = "State quantiles: they exist even where a heavy tail leaves no finite `mean` or `sd`."
    return constraint.get_location(spec).build_error(cause, fix)


def _check_identifiable(space: PriorSearchSpace, u: Array) -> None:
    """Raise if the residuals' Jacobian at `u` is rank-deficient."""
    jacobian = estimate_jacobian(space.compute_residuals, u, np.arange(len(u)))
    singular = np.linalg.svd(jacobian, compute_uv=False)
    for i in np.flatnonzero(singular[:, -1] < 1e-10 * np.maximum(singular[:, 0], 1)).tolist():
        raise space.specs[i].location.build_error(
            f"many `{space.prior.name}` priors agree with this belief",
            "State how wide it is, with `sd` or a quantile further out.",
        )


def _round_parameters(space: PriorSearchSpace, u: Array, costs: Array) -> dict[str, Array]:
    """Round to 11 digits (6, not 6.000000000000002) wherever that does not raise the cost."""
    all_specs = np.arange(len(u))
    values = space.to_parameters(u, all_specs)
    rounded = dict(values)
    for name, z in zip(space.free, u.T, strict=True):
        rounded[name] = np.array([float(f"{value:.11g}") for value in values[name]])
        rounded[name][(np.abs(z) < 1e-12) & space.is_location(name)] = 0
    rounded_costs = sum_squares(space.compute_parameter_residuals(rounded, all_specs))
    accepted = rounded_costs <= np.maximum(costs, 1e-27)
    return {name: np.where(accepted, rounded[name], values[name]) for name in values}


def _format_residual_note(space: PriorSearchSpace, values: Mapping[str, Array], i: int) -> str:
    spec_index, constraints = np.array([i]), space.constraints
    row = {name: column[spec_index] for name, column in values.items()}
    actual = space.evaluate_constraints(row, spec_index)
    pairs = "; ".join(
        f"{constraint.label} is {value.item():.4g}, not {constraint.values[i]:g}"
        for constraint, value in zip(constraints.all, actual, strict=True)
    )
    spec_path = ".".join(map(str, space.specs[i].location.path))
    return (
        f"No `{space.prior.name}` prior meets all that `{spec_path}` states about "
        f"`{constraints.quantity.text}`. In the closest, which is used, {pairs}."
    )
