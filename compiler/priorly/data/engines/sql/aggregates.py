"""Translates a plan's statistics to SQL aggregates, and their results to arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple, Protocol

import numpy as np

from priorly.data.engines.sql.expressions import join_balanced
from priorly.data.engines.sql.subqueries import QueryBuilder
from priorly.distributions.matrices import compute_cholesky, get_diagonal
from priorly.expressions.nodes import Node, Number
from priorly.family.aggregation import expand_moment_formulas, name_moments
from priorly.family.formulas import expand_formula, get_components
from priorly.family.statistics import CrossMoments, Maxima, Moments, Statistics, Sums
from priorly.numerics.arrays import Array
from priorly.numerics.grouped_qr import compute_preconditioner

_MAX_CANCELLATION = {Moments: 1e3, CrossMoments: 30.0}
"""The largest accepted ratio of a sum of squares about the shift to that about the mean."""

_MIN_RESIDUAL_FRACTION = 1e-3
"""Below this residual fraction of a column's squares, the Cholesky root is too inaccurate."""

type ResultGetter = Callable[[], Array]
type Preconditioners = dict[CrossMoments, Array]
"""Approximate triangular roots, whose inverses make collinear columns nearly orthogonal."""


class AggregateQuery(Protocol):
    def add_aggregate(self, aggregate: str) -> ResultGetter:
        """Add `aggregate`, and return a function that reads its column after the query has run."""

    def add_column(self, value: str) -> str:
        """Add the SQL `value` as a computed column, and return its alias."""

    def get_shift(self, quantity: CentredQuantity) -> str:
        """Return SQL for a value near the mean of `quantity`."""


@dataclass(frozen=True)
class CentredQuantity:
    """SQL for a value whose central moments are needed, and its weight; null in unused rows."""

    value: str
    weight: str

    def build_mean_sql(self, builder: QueryBuilder) -> str:
        weight = builder.weight_by_multiplicity(self.weight)
        return f"sum({weight} * {self.value}) / NULLIF(sum({weight}), 0)"


class PlanAggregates:
    """Adds one plan's aggregates to `query`, and assembles its statistics from the results."""

    def __init__(
        self,
        builder: QueryBuilder,
        plan_index: int,
        query: AggregateQuery,
        preconditioners: Preconditioners,
    ):
        self._builder = builder
        self._plan = builder.plans[plan_index]
        self._plan_index = plan_index
        self._query = query
        self._preconditioners = preconditioners
        self.is_accurate = True
        """False if cancellation was detected, so that each group needs its own shift."""
        self.needed_preconditioners: Preconditioners = {}

        self._get_row_counts = self._add_sum(Number(1.0))
        self._getters: list[Callable[[], dict[str, Array]]] = []
        for statistic in self._plan.form.statistics:
            if isinstance(statistic, Sums | Maxima):
                self._getters += [
                    self._add_sum_or_max(statistic, name) for name in statistic.formulas
                ]
            elif isinstance(statistic, Moments | CrossMoments):
                self._getters.append(self._add_moments(statistic))

    def collect_statistics(self) -> Statistics:
        """Return the statistics. Call it after the query has run."""
        columns = {name: column for getter in self._getters for name, column in getter().items()}
        return Statistics({"rows": self._get_row_counts(), **columns}, self._plan.labels)

    def _add_sql_sum(self, value: str) -> ResultGetter:
        total = self._builder.dialect.sum.format(self._builder.weight_by_multiplicity(value))
        return self._query.add_aggregate(f"COALESCE({total}, 0)")

    def _add_sum(self, expression: Node) -> ResultGetter:
        if isinstance(expression, Number):
            rows = self._query.add_aggregate(self._builder.build_count(f"used{self._plan_index}"))
            return lambda: rows() * expression.value
        return self._add_sql_sum(_build_used_value(self._builder, self._plan_index, expression))

    def _add_max(self, expression: Node) -> ResultGetter:
        value = _build_used_value(self._builder, self._plan_index, expression)
        minus_infinity = self._builder.dialect.format_number(-np.inf)
        return self._query.add_aggregate(f"COALESCE(max({value}), {minus_infinity})")

    def _add_sum_or_max(
        self, statistic: Sums | Maxima, name: str
    ) -> Callable[[], dict[str, Array]]:
        expressions = expand_formula(statistic.formulas[name], self._plan.meanings)
        add_aggregate = self._add_sum if isinstance(statistic, Sums) else self._add_max
        getters = [add_aggregate(expression) for expression in get_components(expressions)]
        return lambda: {
            name: _stack_results(getters) if isinstance(expressions, list) else getters[0]()
        }

    def _add_products(
        self, weight: str, deviations: Sequence[str]
    ) -> Callable[[Array], _ShiftedMoments]:
        first_moments = [self._add_sql_sum(f"{weight} * {deviation}") for deviation in deviations]
        second_moments = {
            (i, j): self._add_sql_sum(f"{weight} * {deviations[i]} * {deviations[j]}")
            for i, j in combinations_with_replacement(range(len(deviations)), 2)
        }

        def compute_products(weights: Array) -> _ShiftedMoments:
            divisors = np.where(weights > 0, weights, 1.0)
            mean_offset = _stack_results(first_moments) / divisors[:, None]
            raw = np.zeros((len(weights), len(deviations), len(deviations)))
            for (i, j), get_moment in second_moments.items():
                raw[:, i, j] = raw[:, j, i] = get_moment()
            centred = (
                raw - weights[:, None, None] * mean_offset[:, :, None] * mean_offset[:, None, :]
            )
            return _ShiftedMoments(mean_offset, get_diagonal(raw), centred)

        return compute_products

    def _add_moments(self, statistic: Moments | CrossMoments) -> Callable[[], dict[str, Array]]:
        """Add the aggregates for weighted means and central moments by the shifted-data algorithm.

        The returned function clears `is_accurate` on cancellation, and sets
        `needed_preconditioners` if the columns are nearly collinear.
        """
        query = self._query
        _, weight_node, within_node = expand_moment_formulas(statistic, self._plan.meanings)
        quantities = _build_quantities(self._builder, self._plan_index, statistic)
        weight = quantities[0].weight
        deviations = [
            f"({quantity.value} - {query.get_shift(quantity)})" for quantity in quantities
        ]
        weighted_values = [
            f"CASE WHEN {weight} > 0 THEN {quantity.value} END" for quantity in quantities
        ]
        get_weights, get_within = self._add_sum(weight_node), self._add_sum(within_node)
        shifts = [
            query.add_aggregate(f"max({query.get_shift(quantity)})") for quantity in quantities
        ]
        lows, highs = (
            [query.add_aggregate(f"{function}({x})") for x in weighted_values]
            for function in ("min", "max")
        )
        get_products = self._add_products(weight, deviations)
        preconditioner = (
            self._preconditioners.get(statistic) if isinstance(statistic, CrossMoments) else None
        )
        get_preconditioned = (
            None
            if preconditioner is None
            else self._add_products(
                weight, self._add_preconditioned_columns(deviations, preconditioner)
            )
        )

        def compute_moments() -> dict[str, Array]:
            weights, low = get_weights(), _stack_results(lows)
            mean_offset, squares, products = get_products(weights)
            varies = low < _stack_results(highs)
            means = np.where(varies, _stack_results(shifts) + mean_offset, np.nan_to_num(low))
            max_cancellation = _MAX_CANCELLATION[type(statistic)]
            has_cancellation = varies & (get_diagonal(products) * max_cancellation < squares)
            self.is_accurate &= not has_cancellation.any()
            products = np.where(varies[:, :, None] & varies[:, None, :], products, 0.0)
            columns = name_moments(
                statistic, weights, means, products + get_within()[:, None, None]
            )
            if isinstance(statistic, CrossMoments) and statistic.root:
                root = compute_cholesky(products)
                residual_fraction = _compute_residual_fraction(root, squares, varies)
                if get_preconditioned and preconditioner is not None:
                    _, squares, products = get_preconditioned(weights)
                    refined_root = compute_cholesky(products)
                    is_improved = (
                        _compute_residual_fraction(refined_root, squares, varies)
                        >= residual_fraction
                    )
                    improved_root = refined_root @ preconditioner * varies[:, None, :]
                    root[is_improved] = improved_root[is_improved]
                elif (residual_fraction < _MIN_RESIDUAL_FRACTION)[weights > len(deviations)].any():
                    self.needed_preconditioners[statistic] = compute_preconditioner(products)
                columns[statistic.root] = root
            return columns

        return compute_moments

    def _add_preconditioned_columns(
        self, deviations: Sequence[str], preconditioner: Array
    ) -> list[str]:
        """Add the columns of `deviations @ inv(preconditioner)`, and return their aliases."""
        format_number = self._builder.dialect.format_number
        terms = (
            [
                f"{deviation} * {format_number(factor)}"
                for deviation, factor in zip(deviations, column[: j + 1], strict=False)
            ]
            for j, column in enumerate(np.linalg.inv(preconditioner).T)
        )
        return [self._query.add_column(join_balanced("+", column_terms)) for column_terms in terms]


class _ShiftedMoments(NamedTuple):
    mean_offset: Array
    """The means minus the shifts."""
    squares: Array
    """Sums of squares about the shifts."""
    products: Array
    """Sums of products about the means."""


def list_centred_quantities(builder: QueryBuilder) -> list[CentredQuantity]:
    """Return the distinct quantities, over all plans, that need a shift."""
    quantities = (
        quantity
        for plan_index, plan in enumerate(builder.plans)
        for statistic in plan.form.statistics
        if isinstance(statistic, Moments | CrossMoments)
        for quantity in _build_quantities(builder, plan_index, statistic)
    )
    return list(dict.fromkeys(quantities))


def _build_quantities(
    builder: QueryBuilder, plan_index: int, statistic: Moments | CrossMoments
) -> list[CentredQuantity]:
    expressions, weight, _ = expand_moment_formulas(statistic, builder.plans[plan_index].meanings)
    return [
        CentredQuantity(
            _build_used_value(builder, plan_index, t),
            _build_used_value(builder, plan_index, weight),
        )
        for t in expressions
    ]


def _build_used_value(builder: QueryBuilder, plan_index: int, expression: Node) -> str:
    value = builder.translators[plan_index].translate_number(expression)
    return f"CASE WHEN used{plan_index} THEN {value} END"


def _compute_residual_fraction(root: Array, squares: Array, varies: Array) -> Array:
    """Return the minimum fraction of a column's squares that earlier columns leave unexplained."""
    return np.where(varies, get_diagonal(root) ** 2 / squares, 1.0).min(axis=1)


def _stack_results(getters: Sequence[ResultGetter]) -> Array:
    return np.stack([getter() for getter in getters], axis=1)
