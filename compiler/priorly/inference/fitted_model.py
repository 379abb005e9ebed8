"""One analysis's groups, with their prior, data and posterior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from priorly.distributions.base import Distribution
from priorly.family.base import Family
from priorly.family.statistics import Statistics
from priorly.model.base import ParameterDistribution
from priorly.numerics.arrays import Array
from priorly.spec.model import PriorSpec


@dataclass(frozen=True)
class Fit:
    family: Family
    groups: Sequence[str]
    prior: ParameterDistribution
    posterior: ParameterDistribution
    data: Statistics
    rows_skipped: Array
    pooled: bool = False
    """The prior was estimated from these data, so evidence and prior conflict are undefined."""
    hyperparameters: Mapping[str, Distribution] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """Warnings to include in the result."""
    prior_spec: PriorSpec | None = None
    """The prior as specified: its name, its `why` and its elicitation constraints."""
