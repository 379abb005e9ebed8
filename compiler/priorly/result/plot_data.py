"""The data that a report displays beyond the JSON. A `Summary` holds JSON values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from priorly.distributions.joint import Key
from priorly.expressions.nodes import Node
from priorly.family.base import Family
from priorly.family.statistics import Statistics
from priorly.numerics.arrays import Array
from priorly.spec.model import PriorSpec, Spec
lazy from priorly.result.tipping_points import TippingResult

type Summary = Mapping[str, Any]


class DensityCurve(NamedTuple):
    """A distribution to draw: a density `y` along the axis, and `masses` at `values`."""

    x: Array
    y: Array
    values: Array
    masses: Array
    peak: float = 0
    """The value to scale the density by: its maximum, unless that is a pole."""
    is_unnormalized: bool = False
    """True for a likelihood or an improper prior."""


class Plot(NamedTuple):
    low: float
    high: float
    log: bool
    is_integer: bool
    curves: Mapping[str, DensityCurve]


class Prediction(NamedTuple):
    size: float
    summaries: Mapping[str, Mapping[Key, Summary]]
    """By group. The key is `("next",)`, with a label added if the outcome is a vector."""
    plot: Plot | None
    is_discrete: bool
    is_binary: bool


class PriorDescription(NamedTuple):
    """A prior, and what it implies before any data."""

    group: str | None
    """None if all groups share it."""
    spec: PriorSpec
    proper: bool
    summaries: Mapping[Key, Summary]
    plots: Mapping[Key, Plot]
    prediction: Prediction | None
    elicited_quantiles: Sequence[tuple[float, float, float]]
    """For each elicited quantile: its level, the specified value and the fitted value."""


class DistributionPlots(NamedTuple):
    """The plots of one analysis's displayed groups."""

    priors: Sequence[PriorDescription]
    updates: Mapping[tuple[str, Key], Plot]
    """By group and quantity, with the curves `prior`, `likelihood` and `posterior`."""
    overlay: Plot | None
    """The first quantity's posterior in each group, if they are few."""
    predictions: Sequence[Prediction]
    weights: Mapping[str, Mapping[str, tuple[float, float]]]
    """By group and component: the log weights before and after the data."""


class AnalysisPlotData(NamedTuple):
    family: Family
    data: Statistics
    rows_skipped: Array
    pooled: bool
    notes: Sequence[str]
    data_notes: Sequence[str]
    is_discrete: Callable[[Key], bool]
    get_plots: Callable[[], DistributionPlots]


class GroupRanking(NamedTuple):
    """The groups that a report displays, and their sort key."""

    displayed: Sequence[int]
    column: str | None = None
    """The column of the result's table that ordered them, if any did."""
    values: Array | None = None
    """That column, for every group."""


@dataclass(frozen=True)
class PowerCurve:
    """Verdict probabilities against a true parameter value or a sample size."""

    x: Array
    verdicts: Mapping[str, Array]
    scenario: str | None
    """For a curve against the true parameter, the scenario that fixes the other groups."""
    group: str | None = None
    parameter: str | None = None
    markers: Mapping[str, float] = field(default_factory=dict)
    """The `x` of each scenario that is a point of the curve."""


class PlotData(NamedTuple):
    """Expensive fields are callables, so that the terminal summary computes no chart."""

    spec: Spec
    groups: Sequence[str]
    ranking: GroupRanking
    analysis: AnalysisPlotData | None
    analyses: Mapping[str, PlotData]
    is_discrete: Callable[[str], bool]
    """Whether the named question's quantity is discrete."""
    plot_quantity: Callable[[str, tuple[float, float, float]], Plot | None]
    """Plot the named question's quantity, given its lower bound, median and upper bound."""
    evaluate_query: Callable[[Node], Any]
    """Evaluate a number or quantity, in the format of an entry of `answers`."""
    get_tipping_points: Callable[[], TippingResult]
    get_power_curves: Callable[[], tuple[PowerCurve | None, PowerCurve | None]]
    """The design's power against the true parameter, and against the sample size."""
