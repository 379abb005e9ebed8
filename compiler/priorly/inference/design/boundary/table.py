"""The decision boundary as a table of statistic ranges and their verdicts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from priorly.inference.design.boundary import DecisionBoundary
from priorly.numerics.arrays import Array

_MAX_EXHAUSTIVE_ROWS = 60
"""An integer statistic with a range no longer than this gets a row for every value."""
_MAX_ROWS = 1000
_CONTINUOUS_ROWS = 9


def build_boundary_table(boundary: DecisionBoundary, groups: Sequence[str]) -> dict[str, Any]:
    rows, (scale, _) = _select_rows(boundary), boundary.row_axis
    intervals = boundary.get_intervals(rows)
    cutoffs, verdicts = intervals.cutoffs.T, boundary.study.select_verdict(intervals.holds).T
    others = [] if boundary.other_group is None else [groups[boundary.other_group]]
    return {
        "group": groups[boundary.group],
        "rows": [
            {
                "given": dict.fromkeys(others, to_json_number(statistic, scale.is_integer)),
                "verdicts": _list_verdict_intervals(boundary, cutoffs[row], verdicts[row]),
            }
            for row, statistic in enumerate(scale.to_statistic(rows))
        ],
    }


def _select_rows(boundary: DecisionBoundary) -> Array:
    scale, extent = boundary.row_axis
    first, last, low, high, _, sd = (part.item() for part in extent)
    if not scale.is_integer:
        margin = min(4.5 * sd, (high - low) / 3)
        return np.linspace(low + margin, high - margin, _CONTINUOUS_ROWS)
    if last - first <= _MAX_EXHAUSTIVE_ROWS:
        return np.arange(first, last + 1)
    return np.arange(low, high + 1, (high - low) // _MAX_ROWS + 1)


def _list_verdict_intervals(
    boundary: DecisionBoundary, cutoffs: Array, verdicts: Array
) -> list[dict[str, Any]]:
    """Merge adjacent intervals with equal verdicts. Integer bounds are inclusive."""
    extent, scale = boundary.extent, boundary.scale
    # A grid search is valid only within the range that it scanned.
    first, last = extent.low, extent.high
    if boundary.is_monotone:
        first, last = extent.support_low, extent.support_high
    step = 1 if scale.is_integer else 0
    edges = cutoffs.clip(first.item() - step, last.item()).tolist()
    bounds = scale.to_statistic(np.array(edges)).tolist()
    intervals: list[dict[str, Any]] = []
    min_width = 0 if scale.is_integer else 1e-7 * extent.sd.item()
    for index, verdict in enumerate(verdicts):
        name = boundary.study.verdicts[verdict]
        if not edges[index + 1] - edges[index] > min_width:
            continue
        if not intervals or intervals[-1]["verdict"] != name:
            start = to_json_number(bounds[index] + step, scale.is_integer)
            intervals.append({"verdict": name, "from": start})
        intervals[-1]["to"] = to_json_number(bounds[index + 1], scale.is_integer)
    return intervals


def to_json_number(value: float, is_integer: bool) -> float:
    return int(value) if is_integer and abs(value) < 2**53 else float(value)
