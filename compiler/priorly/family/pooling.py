"""Declarations that let a prior family pool groups."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from priorly.distributions.base import Distribution
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat


@dataclass(frozen=True)
class Scale:
    """A bijection between a parameter's domain and the real line, with its log Jacobian."""

    from_unconstrained: Callable[[Array], ExtendedFloat]
    to_unconstrained: Callable[[ExtendedFloat], Array]
    log_jacobian: Callable[[ExtendedFloat], Array]
    """The log derivative of `from_unconstrained`, as a function of the constrained value."""
    has_units: bool = False
    """The unconstrained coordinate is in the data's units, so it has no natural step size."""


IDENTITY = Scale(
    ExtendedFloat, lambda x: x.value, lambda x: np.zeros(x.value.shape), has_units=True
)
LOG = Scale(ExtendedFloat.from_log, lambda x: x.log, lambda x: x.log)
LOGIT = Scale(ExtendedFloat.from_logit, lambda x: x.log - x.log1m, lambda x: x.log + x.log1m)


@dataclass(frozen=True)
class Pooling:
    """A prior family parametrized by mean and spread, for `hierarchical` and `empirical_bayes`.

    A spread of 0 is a point mass, and near 0 the standard deviation is proportional to the spread.
    The default hyperprior is flat on the spread. `scale` maps the parameter to the real line.
    """

    scale: Scale
    member: Callable[[ExtendedFloat, Array], Distribution]
    """Builds the prior from its mean and its spread."""
    spread_name: str
    """The name of the spread hyperparameter in specs and results: `sd`, `size`, `shape`."""
    spread_power: float
    """That hyperparameter is the spread to this power."""
    mean_hyperprior: Distribution
    """The default hyperprior of the mean, which may be improper."""
    vague: Distribution
    """A member whose posterior is proper after any data. Searches start from that posterior."""
    improper: Distribution
    """The limit of a group's prior as the spread tends to infinity."""
    needs: str
    """Describes the data that make the posterior proper under the default hyperprior."""
    flat_on: tuple[str, str]
    """Describes the scales on which the default mean and spread hyperpriors are flat."""
    latex: str
    """A member, in `\\text{mean}` and the spread's name."""
