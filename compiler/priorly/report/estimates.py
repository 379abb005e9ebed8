"""Display form of a Summary: a point estimate and an interval, rounded consistently."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from priorly.report.number_format import (
    DEFAULT_DIGITS,
    UNIT_SUFFIXES,
    Unit,
    Value,
    format_exact,
    format_number,
    get_exponent,
    to_float,
)

_ZERO_RTOL = 1e-12
"""Values below this fraction of the distance from 0 to the nearer bound are shown as 0."""


@dataclass(frozen=True)
class PointAndInterval:
    """A Summary whose statistics are rounded to a decimal place that resolves its interval."""

    summary: Mapping[str, Any]
    digits: int | None = None
    unit: Unit = ""
    is_discrete: bool = False
    """The support is finite or integer, so quantiles are exact."""
    use_median: bool = False

    @property
    def bounds(self) -> tuple[float, float]:
        low, high = self.summary["eti"] or (None, None)
        return to_float(low), to_float(high)

    @property
    def is_defined(self) -> bool:
        return not math.isnan(self.bounds[0])

    @property
    def point_statistic(self) -> str:
        """`mean`, or `median` if `use_median` is set or a heavy tail displaces the mean."""
        low, high = self.bounds
        mean, median = to_float(self.summary["mean"]), to_float(self.summary["median"])
        tolerance = min(high - median, median - low) / 2
        is_central = abs(mean - median) <= tolerance or (self.is_discrete and mean <= high)
        return "mean" if is_central and not self.use_median else "median"

    @property
    def needs_median(self) -> bool:
        return self.is_defined and self.point_statistic == "median"

    @property
    def centre(self) -> float:
        return to_float(self.summary[self.point_statistic])

    @property
    def point(self) -> str:
        return self.format_statistic(self.point_statistic)

    @property
    def interval(self) -> str:
        return self.format_range(*self.bounds) if self.is_defined else "undefined"

    @property
    def cells(self) -> list[str]:
        """The mean, the median and the interval."""
        return [self.format_statistic("mean"), self.format_statistic("median"), self.interval]

    @property
    def interval_phrase(self) -> str:
        """The interval as `in the range A to B`, or as one value if it is degenerate."""
        low, high = self.bounds
        return self.interval if low == high else f"in the range {self.interval}"

    @property
    def hdi_text(self) -> str:
        pieces = [self.format_range(*piece) for piece in self.summary["hdi"] or ()]
        if len(pieces) > 4:
            pieces[3:] = [f"{len(pieces) - 3:,} more pieces"]
        return " and ".join(pieces) or "not unique"

    def add_offset(self, offset: float) -> PointAndInterval:
        """Return the centre and equal-tailed interval of the quantity plus `offset`."""
        centres = {name: to_float(self.summary[name]) + offset for name in ("mean", "median")}
        return replace(self, summary={**centres, "eti": [end + offset for end in self.bounds]})

    def format_statistic(self, name: str) -> str:
        value = self.summary.get(name)
        if value is None and name == "mode":
            return "not unique"
        if name == "sd":
            return format_number(value, self.digits or 2, "points" if self.unit else "")
        return self.format_value(value, self.is_discrete and name in ("median", "mode"))

    def format_range(self, low: Value, high: Value) -> str:
        first, last = (self.format_value(bound, self.is_discrete) for bound in (low, high))
        if low == high:
            return last
        return f"{first.removesuffix(UNIT_SUFFIXES['points'])} to {last}"

    def format_value(self, value: Value, is_exact: bool = False) -> str:
        """Format `value` to the decimal place that resolves the interval."""
        x, digits = to_float(value), self.digits or DEFAULT_DIGITS
        if is_exact and x.is_integer():
            return format_exact(x, unit=self.unit)
        low, high = self.bounds
        if low < 0 < high and abs(x) < _ZERO_RTOL * min(-low, high) < math.inf:
            x = 0
        if not (x and math.isfinite(x) and math.isfinite(high - low)):
            return format_number(x, digits, self.unit)
        if high == low:
            return format_exact(x, self.digits or 6, self.unit)
        bound_exponent = get_exponent(max(abs(low), abs(high)))
        width_digits = 1 if self.digits else 2
        bound_digits = max(digits, bound_exponent - get_exponent(high - low) + width_digits)
        # A value smaller than the bounds ends at their decimal place, but keeps two digits.
        aligned_digits = bound_digits - (bound_exponent - get_exponent(x))
        shown_digits = min(max(aligned_digits, min(digits, 2)), bound_digits)
        return format_number(x, shown_digits, self.unit, trim=is_exact)


def unify_estimates(estimates: Mapping[str, PointAndInterval]) -> dict[str, PointAndInterval]:
    """Switch all `estimates` to their medians if any one needs its median."""
    use_median = any(estimate.needs_median for estimate in estimates.values())
    return {name: replace(estimate, use_median=use_median) for name, estimate in estimates.items()}
