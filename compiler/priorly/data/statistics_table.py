"""The output of the data stage: statistics for each group, never rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from priorly.family.statistics import Statistics
from priorly.numerics.arrays import Array

type ProgressCallback = Callable[[str, float | None], None]
"""Called with a task name and the fraction done, or None if unknown. The last call has 1."""


@dataclass(frozen=True)
class StatisticsTable:
    groups: Sequence[str]
    statistics: Statistics
    rows_skipped: Array


@dataclass(frozen=True)
class Reduction:
    overall: StatisticsTable
    segments: Mapping[str, StatisticsTable] = field(default_factory=dict)
    history: Mapping[str, StatisticsTable] = field(default_factory=dict)
    """Cumulative, in step order. Every segment and step has all groups, possibly with no rows."""
    source: Mapping[str, Any] = field(default_factory=dict)
    """For provenance: `kind`, `name`, `rows`, `sha256`. May be lazy; no secret or machine path."""
    notes: tuple[str, ...] = ()
