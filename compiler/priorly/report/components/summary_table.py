"""Table rows, chart rows and caption text for estimates."""

from collections.abc import Collection, Mapping

from priorly.inference.queries.angles import compute_group_offsets
from priorly.report.blocks import Table
from priorly.report.charts.interval_plot import IntervalRow
from priorly.report.estimates import PointAndInterval
from priorly.report.number_format import format_probability, to_float
from priorly.report.rich_text import Text
from priorly.result.plot_data import Plot

_MAX_TRANSPOSED_ROWS = 3


def build_interval_row(label: Text, estimate: PointAndInterval, style: str = "s0") -> IntervalRow:
    low, high = estimate.bounds
    return IntervalRow(label, low, estimate.centre, high, style)


def align_estimates[K](
    estimates: Mapping[K, PointAndInterval], period: float | None
) -> tuple[dict[K, PointAndInterval], str]:
    """Shift angular estimates to their common mean. Return them and a caption sentence."""
    means = [to_float(estimate.summary["mean"]) for estimate in estimates.values()]
    offsets = compute_group_offsets(means, period)
    aligned = {
        label: estimate.add_offset(offset) if offset else estimate
        for (label, estimate), offset in zip(estimates.items(), offsets.tolist(), strict=True)
    }
    note = " Angles are drawn about their common mean, so some are a full turn from the table's."
    return aligned, note if offsets.any() else ""


def describe_shading(plot: Plot, estimates: Collection[PointAndInterval], coverage: str) -> str:
    """Return the caption sentence that explains the shading, or "" if there is none."""
    if all(estimate.bounds[0] == estimate.bounds[1] for estimate in estimates):
        return ""
    if any(len(curve.x) for curve in plot.curves.values()):
        return f" Shading marks the {coverage} interval."
    for curve, estimate in zip(plot.curves.values(), estimates, strict=False):
        low, high = estimate.bounds
        if ((curve.values < low) | (curve.values > high)).any():
            return f" Pale bars lie outside the {coverage} interval."
    return ""


def build_summary_table(
    caption: Text, row_header: str, rows: list[tuple[Text, PointAndInterval]], coverage: str
) -> Table:
    """Tabulate summary statistics, transposed if `rows` are few. MLE appears only if defined."""
    columns: dict[str, list[str]] = {
        name.capitalize(): [estimate.format_statistic(name) for _, estimate in rows]
        for name in ("mean", "median", "mode")
    }
    columns["SD"] = [estimate.format_statistic("sd") for _, estimate in rows]
    columns[f"{coverage} interval"] = [estimate.interval for _, estimate in rows]
    columns[f"{coverage} highest density"] = [_format_hdi(estimate) for _, estimate in rows]
    if any(estimate.summary.get("mle") is not None for _, estimate in rows):
        columns["MLE"] = [estimate.format_statistic("mle") for _, estimate in rows]
    if len(rows) <= _MAX_TRANSPOSED_ROWS:
        head = ["Summary", *(label for label, _ in rows)]
        return Table(caption, head, [[name, *cells] for name, cells in columns.items()])
    body = [[label, *cells] for (label, _), *cells in zip(rows, *columns.values(), strict=True)]
    return Table(caption, [row_header, *columns], body)


def _format_hdi(estimate: PointAndInterval) -> str:
    mass = estimate.summary["hdi_mass"]
    if estimate.is_discrete and mass is not None:
        return f"{estimate.hdi_text} (holds {format_probability(mass)})"
    return estimate.hdi_text
