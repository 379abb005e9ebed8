"""The difference and the ratio of two groups of one hierarchical population.

Given the dispersion, either is smooth and has one scale. So each dispersion node gets one
distribution, with the population's location integrated out, and the result is their mixture.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from priorly import distributions
from priorly.distributions.base import Distribution
from priorly.distributions.derived.normal_ratio import NormalRatio
from priorly.distributions.derived.transformed import Affine
from priorly.expressions.nodes import Apply, Node, substitute_nodes
from priorly.inference.queries.arithmetic import evaluate_expression
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.dependence import get_node_variable
from priorly.inference.queries.distribution import build_distribution
from priorly.inference.queries.exact.expression_distribution import MonotoneTransform
from priorly.inference.queries.hierarchical.convolution import (
    TOLERANCE,
    ConvolutionDifference,
    ConvolutionOperand,
    TrimmedBreakpoints,
    convolve_differences,
)
from priorly.inference.queries.hierarchical.grid_difference import (
    DifferenceTables,
    GridAxis,
    GridDifference,
)
from priorly.inference.queries.hierarchical.nodes import (
    condition_on_first_node,
    get_hyperparameter_rule,
)
from priorly.inference.queries.rewriting import (
    ONE,
    compute_homogeneity_degree,
    differentiate_expression,
    replace_subtree,
    to_linear_form,
)
from priorly.inference.queries.variables import RandomVariable, apply_op
from priorly.numerics.arrays import Array, Index
from priorly.numerics.convergence import refine_to_tolerance
from priorly.numerics.extended_float import ExtendedFloat

_TRUNCATED_MASS = 1e-13
"""The weighted mass of each node that a lattice may omit in either tail."""
_MIN_BOUND_DISTANCE = 3.0
"""A mean within this many standard deviations of a bound counts as near it."""
_MAX_TAIL_LENGTH = 40.0
"""A tail longer than this many standard deviations counts as heavy."""
_GRID_SIZES = (150, 210, 300, 430)
_CDF_ATOL = 2e-9
_MAX_CELLS = 8_000_000
_MAX_GRID_BATCH_SIZE = 400
"""Each batch element holds its joint tables in memory."""


class _Operand(NamedTuple):
    """One group's term, for every batch element and node."""

    distribution: Distribution
    center: Array
    width: Array
    """Delta-method approximation of the standard deviation, as `center` is of the mean."""
    endpoints: tuple[ExtendedFloat, ExtendedFloat]
    """The quantiles beyond which the mass is omitted."""

    @classmethod
    def from_term(cls, term: Node, context: EvaluationContext, weights: Array) -> _Operand:
        (variable,) = context.get_free_variables(term)
        base, distribution = context.get_distribution(variable), build_distribution(term, context)
        values = {**context.fixed, variable: ExtendedFloat(base.mean())}
        center = evaluate_expression(term, values).value
        derivative = evaluate_expression(differentiate_expression(term, variable), values).value
        tail = np.minimum(_TRUNCATED_MASS / weights, 0.01)
        endpoints = distribution.quantile(tail), distribution.quantile(tail, upper=True)
        return cls(distribution, center, np.abs(derivative) * base.sd(), endpoints)

    def take(self, index: Index) -> _Operand:
        endpoints = self.endpoints[0][index], self.endpoints[1][index]
        distribution = self.distribution.take(index)
        return _Operand(distribution, self.center[index], self.width[index], endpoints)

    def needs_grid(self) -> Array:
        """Return where the term is positive and is near a bound or has a heavy tail."""
        low, high = self.distribution.support()
        bound_distance = np.minimum(self.center - low, high - self.center)
        is_near_bound = bound_distance < _MIN_BOUND_DISTANCE * self.width
        is_heavy_tailed = self.endpoints[1].value > self.center + _MAX_TAIL_LENGTH * self.width
        return (low == 0) & (is_near_bound | is_heavy_tailed)

    def to_lattice(self, is_log_scale: bool) -> ConvolutionOperand:
        def evaluate_density(points: Array, members: Index) -> Array:
            distribution = self.distribution.take(members)
            if is_log_scale:
                logs = distribution.logpdf(ExtendedFloat.from_log(points)) + points
            else:
                logs = distribution.logpdf(points)
            return np.nan_to_num(np.exp(logs), posinf=0)

        low, high = (x.log if is_log_scale else x.value for x in self.endpoints)
        return ConvolutionOperand(evaluate_density, low, high)


class PairContrast(NamedTuple):
    """`weight · (first − second) + constant`, or the same of their ratio, with `weight` > 0.

    `first` and `second` apply one monotone function to the parameters of two groups.
    """

    first: Node
    second: Node
    is_ratio: bool
    weight: float
    constant: float
    is_normal: bool = False
    """Whether both terms are normal, given the hyperparameters."""
    by_node: bool = False
    """A ratio of normal groups that are not jointly normal has a closed form only at each node."""

    def build_distribution(self, context: EvaluationContext) -> tuple[Distribution, float]:
        """Return the distribution on the rule of `context`, and its absolute probability error."""
        (variable,) = context.get_free_variables(self.first)
        nodes = get_hyperparameter_rule(variable, context)
        node_count, size = len(nodes.log_weights), context.size
        # Batch-major order keeps the nodes of one element and one dispersion contiguous.
        expanded = context.take(np.repeat(np.arange(size), node_count))
        node_index = ExtendedFloat(np.tile(np.arange(node_count), size))
        expanded = expanded.condition_on(get_node_variable(variable), node_index)
        runs = np.arange(node_count) if self.by_node else nodes.dispersion_index
        weights = np.exp(nodes.log_weights)
        totals = np.bincount(runs, weights)
        component_index = (np.arange(size)[:, None] * len(totals) + runs).ravel()
        weights, totals = np.tile(weights, size), np.repeat(totals[:, None], size, axis=1)
        terms = self.first, self.second
        if self.is_normal and (self.by_node or nodes.is_jointly_normal):
            first, second = (build_distribution(term, expanded) for term in terms)
            components = self._build_normal_contrast(first, second, weights, component_index)
            return _build_mixture(totals, components), 0.0
        operands = [_Operand.from_term(term, expanded, weights) for term in terms]
        distribution, error = self._convolve_operands(operands, weights, component_index, totals)
        return Affine(TrimmedBreakpoints(distribution), self.weight, self.constant), error

    def _convolve_operands(
        self, operands: list[_Operand], weights: Array, component_index: Index, totals: Array
    ) -> tuple[Distribution, float]:
        """Convolve on a lattice per dispersion node, with a 2-D grid where that is inaccurate."""
        size = totals.shape[1]
        first, second = (operand.to_lattice(self.is_ratio) for operand in operands)
        node_needs_grid = operands[0].needs_grid() | operands[1].needs_grid()
        needs_grid = np.bincount(component_index, node_needs_grid) > 0
        lattices = convolve_differences(first, second, weights, component_index, needs_grid)
        needs_grid &= ~(lattices.error < TOLERANCE * (1 + 20 * totals.T.ravel()))
        error = float(np.where(needs_grid, 0, lattices.error).reshape(size, -1).sum(axis=1).max())
        stacked = ConvolutionDifference(lattices, np.arange(len(needs_grid)), self.is_ratio)
        if not needs_grid.any():
            return _build_mixture(totals, stacked), error
        by_node = np.arange(len(component_index)).reshape(size, -1).T
        grid_weights = np.where(needs_grid[component_index], weights, 0)[by_node]
        grid_mass = grid_weights.sum(axis=0)
        if len(grid_index := np.flatnonzero(grid_mass)) > _MAX_GRID_BATCH_SIZE:
            return _build_mixture(totals, stacked), np.inf
        needed = np.flatnonzero(grid_weights.any(axis=1))[:, None], grid_index
        order = by_node[needed].ravel()
        tables, grid_error = _refine_grid_tables(
            [operand.take(order) for operand in operands],
            grid_weights[needed] / grid_mass[grid_index],
            grid_mass[grid_index],
            self.is_ratio,
        )
        table_index = np.where(grid_mass > 0, np.cumsum(grid_mass > 0) - 1, -1)
        lattice_weights = np.where(needs_grid.reshape(size, -1).T, 0, totals)
        log_weights = np.log([lattice_weights.sum(axis=0), grid_mass])
        lattice_weights[0, ~lattice_weights.any(axis=0)] = 1
        parts = _build_mixture(lattice_weights, stacked), GridDifference(tables, table_index)
        return distributions.Mixture(log_weights, parts), error + grid_error

    def _build_normal_contrast(
        self, first: Distribution, second: Distribution, weights: Array, component_index: Index
    ) -> Distribution:
        totals = np.bincount(component_index, weights)

        def average_nodes(values: Array) -> Array:
            return np.bincount(component_index, weights * values) / totals

        bases, base_variance = second.mean(), second.sd() ** 2
        differences = first.mean() - bases
        difference, base = average_nodes(differences), average_nodes(bases)
        differences = differences - difference[component_index]
        bases = bases - base[component_index]
        if not self.is_ratio:
            sd = np.sqrt(average_nodes(differences**2 + first.sd() ** 2 + base_variance))
            return distributions.Normal(self.weight * difference + self.constant, self.weight * sd)
        # Regress the difference on the denominator; the residual is independent of it.
        base_sd = np.sqrt(average_nodes(bases**2 + base_variance))
        slope = average_nodes(differences * bases - base_variance) / base_sd**2
        slopes = slope[component_index]
        residual_variances = (differences - slopes * bases) ** 2 + (1 + slopes) ** 2 * base_variance
        residual_sd = np.sqrt(average_nodes(residual_variances + first.sd() ** 2))
        return NormalRatio(
            np.where(base < 0, -1, 1) * (difference - slope * base) / residual_sd,
            np.maximum(np.abs(base) / base_sd, 1e-100),
            self.weight * slope + (self.weight + self.constant),
            self.weight * residual_sd / base_sd,
        )


def _build_mixture(weights: Array, components: Distribution) -> Distribution:
    order = np.arange(weights.size).reshape(weights.T.shape).T.ravel()
    return distributions.MixtureSameFamily(np.log(weights), components.take(order))


def _refine_grid_tables(
    operands: list[_Operand], weights: Array, grid_mass: Array, is_ratio: bool
) -> tuple[DifferenceTables, float]:
    """Enlarge the grid until the CDF, weighted by `grid_mass`, converges; return its error too."""
    first, second = (GridAxis.from_mixture(*operand, weights) for operand in operands)
    marginals = operands[0].distribution, operands[1].distribution
    probe_points: list[ExtendedFloat] = []

    def build_tables(size: int) -> tuple[DifferenceTables, Array]:
        tables = DifferenceTables.from_marginals(
            marginals, (first, second), weights, is_ratio, size
        )
        # Every size is probed at the breakpoints of the first.
        probe_points.append(tables.breakpoints)
        return tables, GridDifference(tables, np.arange(len(grid_mass))).cdf(probe_points[0])

    def get_larger_size(size: int, _: object) -> int | None:
        cell_count = (weights.size + len(grid_mass) * size) * size
        is_too_costly = size > _GRID_SIZES[0] and cell_count > _MAX_CELLS
        return None if is_too_costly else dict(pairwise(_GRID_SIZES)).get(size)

    step = refine_to_tolerance(
        build_tables,
        _GRID_SIZES[0],
        get_larger_size,
        lambda coarse, fine: float(np.max(grid_mass * np.abs(fine[1] - coarse[1]))),
        _CDF_ATOL,
    )
    return step.fine[0], step.change


def match_pair_contrast(tree: Node, context: EvaluationContext) -> PairContrast | None:
    form = to_linear_form(tree)
    match sorted(form.weights.items(), key=lambda term: -term[1]):
        case [(first, weight), (second, other)] if other == -weight:
            pair = PairContrast(first, second, False, weight, form.constant)
        case [(Apply("/", (first, second)), weight)] if weight > 0:
            pair = PairContrast(first, second, True, weight, form.constant)
        case _:
            return None
    variables = [*context.get_free_variables(first), *context.get_free_variables(second)]
    if [variable.kind for variable in variables] != ["parameter", "parameter"]:
        return None
    a, b = variables
    is_one_population = a != b and get_node_variable(a) == get_node_variable(b)
    if not is_one_population or replace_subtree(first, a, b) != second:
        return None
    distribution = build_distribution(first, condition_on_first_node(context, a))
    if isinstance(distribution, distributions.Normal):
        is_jointly_normal = get_hyperparameter_rule(a, context).is_jointly_normal
        return pair._replace(is_normal=True, by_node=pair.is_ratio and not is_jointly_normal)
    if first != a and type(distribution) is not MonotoneTransform:
        return None
    return None if pair.is_ratio and np.any(distribution.support()[0] < 0) else pair


def rewrite_as_ratio(tree: Node, first: RandomVariable, second: RandomVariable) -> Node:
    """Rewrite a scale-invariant `tree`, such as `(a - b) / (a + b)`, in terms of `a / b`."""
    if compute_homogeneity_degree(tree, (first, second), is_positive=False) != 0:
        return tree
    scaled: dict[Node, Node] = {first: apply_op("/", first, second), second: ONE}
    return substitute_nodes(tree, scaled)
