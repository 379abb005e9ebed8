"""Prior and posterior weights of a mixture's components."""

import math
from collections.abc import Iterator

from priorly.report.blocks import Block, Figure, Table
from priorly.report.charts.canvas import MAX_SERIES
from priorly.report.charts.interval_plot import draw_stacked_bars
from priorly.report.rich_text import Text
from priorly.report.view_model import View

_MAX_COMPONENTS = 30
_MAX_CHART_GROUPS = 4


def build_weight_blocks(view: View) -> Iterator[Block]:
    formatter, log_weights = view.formatter, view.analysis.get_plots().weights
    if not log_weights or not view.has_data:
        return

    def format_weight(log_weight: float) -> str:
        return formatter.format_probability(math.exp(log_weight), log_weight / math.log(10))

    charted = list(log_weights)[:_MAX_CHART_GROUPS]
    names = list(dict.fromkeys(name for label in charted for name in log_weights[label]))
    if len(names) <= MAX_SERIES:
        absent = (-math.inf, -math.inf)
        stages = ("prior", "posterior") if view.is_grouped else ("Prior", "Posterior")
        labels = [[view.format_group_prefix(g), stage] for g in charted for stage in stages]
        series = [
            (
                formatter.format_label(name),
                [math.exp(w) for g in charted for w in log_weights[g].get(name, absent)],
            )
            for name in names
        ]
        caption = "The weight of each component, before and after the data."
        alt = [caption, " The table has the figures."]
        yield Figure(draw_stacked_bars(labels, series, "Weight", alt), caption)
    rows: list[list[Text]] = [
        [[view.format_group_prefix(g), formatter.format_label(name)], *map(format_weight, pair)]
        for g, components in log_weights.items()
        for name, pair in list(components.items())[:_MAX_COMPONENTS]
    ]
    yield Table("How the data moved the weights", ["Component", "Prior", "Posterior"], rows)
