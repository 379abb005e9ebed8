"""The records of a tipping-point search, which reports display."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Conclusion:
    """A verdict, or that a probability is on one side of a threshold."""

    question: str | None
    """None for the decision."""
    group: str | None
    """The group, if the answer is per group."""
    answer: Any
    """The verdict, or the probability."""
    threshold: float | None = None
    """For a probability: the spec's `level` if it reaches that, 1 - `level` likewise, else 1/2."""


@dataclass(frozen=True)
class ConclusionChange:
    value: float
    """The parameter value at which the conclusion changes, to three digits."""
    verdict: str | None
    """The new verdict, for a decision."""


@dataclass(frozen=True)
class TippingPoint:
    conclusion: Conclusion
    analysis: str | None
    group: str | None
    """The group whose prior is varied; None if all groups share it."""
    component: str | None
    """The mixture component whose weight is varied, if any."""
    dispersion_name: str | None
    """The varied parameter. If `component` is also None, the prior size varies at a fixed center.
    """
    current_value: float
    search_range: tuple[float, float]
    lower: ConclusionChange | None
    """The nearest change found below `current_value`, if any."""
    higher: ConclusionChange | None


class TippingResult(NamedTuple):
    points: Sequence[TippingPoint] = ()
    skipped_conclusion_count: int = 0
    """Conclusions beyond the search's limit."""
    skipped_parameter_count: int = 0
    """Sensitivity parameters beyond the search's limit."""
