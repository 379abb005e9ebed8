"""The request that `model` builds and `data` serves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from priorly.family.statistics import Form
from priorly.spec.model import DataSpec


@dataclass(frozen=True)
class DataRequest:
    """A request for the statistics of `data`, in whichever of `forms` matches its fields."""

    data: DataSpec | None
    forms: Sequence[Form]
    known: Mapping[str, Any]
    """The family's known values, for its formulas."""
    labels: tuple[str, ...] = ()
    """The labels of vector statistics, if the likelihood or the prior lists them."""
    groups: tuple[str, ...] = ("all",)
    """The groups if there are no data."""
