"""Declarations that reduce rows to sufficient statistics, independent of the data engine.

Formulas are written in the expression language, over the form's fields and the family's known
numbers. They may use arithmetic, comparisons (which count as 0 or 1), `and or not`, and the
functions `log log1p exp sqrt abs sin cos min max lgamma` and `xlogy(x, y)`, which is x·log(y) but 0
where x is 0. A formula in a vector field is a vector, and `sum(…)` adds it up within a row.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from priorly.expressions.evaluation import evaluate_expression
from priorly.expressions.nodes import Name, walk_tree
from priorly.expressions.parser import parse_expression
from priorly.family.domains import Domain
from priorly.numerics.arrays import Array, Index

INTERNAL_STATISTICS = ("log_base", "used_rows", "row_mean", "row_squares")
"""Statistics for the evidence and the dispersion check only, which results omit."""


class Sums:
    """Sums of formulas over the rows, by statistic name: `Sums(total="values", n="1")`.

    The sum of a vector field has one column for each label.
    """

    def __init__(self, **formulas: str):
        self.formulas = formulas


class Maxima:
    """Maxima of formulas over the rows, by statistic name; -inf for a group with no rows."""

    def __init__(self, **formulas: str):
        self.formulas = formulas


@dataclass(frozen=True)
class Moments:
    """The total `weight`, the weighted mean of `formula`, and the centred sum of squares.

    `names` names the three statistics, which are 0 for a group with no rows. `within` is the sum of
    squares within a row that is itself a summary.
    """

    formula: str
    weight: str = "1"
    within: str = "0"
    names: tuple[str, str, str] = ("n", "mean", "sum_squares")


@dataclass(frozen=True)
class CrossMoments:
    """The count `(n,)`, means `(n, k)` and centred products `(n, k, k)` of the columns of `fields`.

    `names` names the three statistics. `root` optionally names a fourth: the upper triangular R
    such that RᵀR equals the products. It keeps the precision that the products lose for nearly
    collinear columns.
    """

    fields: tuple[str, ...]
    names: tuple[str, str, str] = ("n", "mean", "products")
    root: str | None = None


@dataclass(frozen=True)
class Tally:
    """The row count for each label of `field`: the statistic `name`, shaped `(groups, labels)`."""

    field: str
    name: str = "counts"


type Aggregate = Sums | Maxima | Moments | CrossMoments | Tally


@dataclass(frozen=True)
class Rule:
    """A constraint on a row's fields (`Form.rules`) or a group's statistics (`Family.group_rules`).

    `condition` is a formula that must be true. If it is not, the error has this `cause` and `fix`.
    """

    condition: str
    cause: str
    fix: str | None = None

    def is_satisfied(self, values: Mapping[str, Any]) -> Array:
        """Evaluate `condition` elementwise; true if it uses a name that is not in `values`."""
        formula = parse_expression(self.condition)
        if any(isinstance(node, Name) and node.name not in values for node in walk_tree(formula)):
            return np.ones(1, bool)
        return np.asarray(evaluate_expression(formula, values)) != 0


@dataclass(frozen=True)
class Form:
    """One input format for a family's data, such as raw values or a summary.

    `fields` gives each field's domain, `statistics` the aggregates over rows, and `rules` the
    constraints on each row. Every form of a family must give the statistics that its methods read.
    The sum named `log_base` is the parameter-free term of the log-likelihood, and may be omitted if
    it is 0.
    """

    fields: Mapping[str, Domain]
    statistics: tuple[Aggregate, ...]
    defaults: Mapping[str, float] = field(default_factory=dict)
    """The default value of each optional field."""
    rules: tuple[Rule, ...] = ()

    @property
    def requires_only_values(self) -> bool:
        """Whether `values` is the only field without a default."""
        return self.fields.keys() - self.defaults.keys() == {"values"}

    @property
    def undefined_without_rows(self) -> list[str]:
        """The names of the means and maxima, which are undefined for a group with no rows."""
        means = [p.names[1] for p in self.statistics if isinstance(p, Moments | CrossMoments)]
        return means + [n for p in self.statistics if isinstance(p, Maxima) for n in p.formulas]


class Statistics:
    """Sufficient statistics as attributes (`data.total`), with groups along the first axis.

    `columns` holds them by name, and always includes `rows`, the number of rows used. `labels`
    names the columns of vector statistics: categories, predictors or measurements.
    """

    def __init__(self, columns: Mapping[str, Array], labels: tuple[str, ...] = ()):
        self.columns = dict(columns)
        self.labels = labels

    def __getattr__(self, name: str) -> Array:
        try:
            column: Array = self.__dict__["columns"][name]
        except KeyError:
            raise AttributeError(f"no statistic is called {name!r}") from None
        return column

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, index: Index) -> Statistics:
        """Return the statistics of the groups at `index`."""
        return Statistics({name: c[index] for name, c in self.columns.items()}, self.labels)


def mask_empty_groups(data: Statistics, column: Array) -> Array:
    """Return `column` with NaN for the groups that have no rows."""
    return np.where(data.rows > 0, column.T, np.nan).T
