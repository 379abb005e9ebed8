"""The comparison section: probability of being best, expected loss and baseline contrasts."""

from collections.abc import Iterator

from priorly.report import key_metrics
from priorly.report.blocks import Block, Figure, Paragraph, Table, build_alt_text
from priorly.report.charts.interval_plot import draw_intervals
from priorly.report.components.group_selection import format_scope_suffix
from priorly.report.components.summary_table import build_interval_row
from priorly.report.number_format import Unit, format_number
from priorly.report.rich_text import capitalize_text, format_limit_note, format_text
from priorly.report.view_model import View


def build_section(view: View) -> Iterator[Block]:
    compare, formatter = view.spec.compare, view.formatter
    if not compare or not view.has_comparison:
        return
    subject, unit = view.compared_phrase, formatter.infer_unit(view.compared_node)
    loss_unit: Unit = "points" if unit else ""
    text = [format_text("Groups are compared on {}, and {} is better.", subject, compare.better)]
    if view.get_period(view.compared_node):
        text.append(" Angles are taken about their common mean.")
    yield Paragraph(text)
    estimates = view.compared_estimates
    p_best, loss = view.read_path("compare", "p_best"), view.read_path("compare", "expected_loss")
    rows = [
        [
            formatter.format_label(label),
            key_metrics.wrap_estimate("", estimates[label]).cell,
            formatter.format_probability(p_best[label]),
            format_number(loss[label], formatter.report.digits or 2, loss_unit),
        ]
        for label in view.labels
    ]
    statistic = next(iter(estimates.values())).point_statistic
    head = [
        "Group",
        f"{capitalize_text(statistic)} ({formatter.coverage} interval)",
        "Chance to be best",
        "Expected loss",
    ]
    yield Table(["Each group against all the others", format_scope_suffix(view)], head, rows)
    yield Paragraph(
        "Expected loss is how far you can expect to fall short of the best group if you choose "
        "this one. It weighs the size of a mistake as well as its chance.",
        aside=True,
    )
    others = [label for label in view.labels if label != compare.baseline]
    if compare.baseline is None or not others:
        return
    fields = dict.fromkeys(
        ("p_beats_baseline", "difference", key_metrics.select_contrast_field(view))
    )
    others, other_count = others[: key_metrics.MAX_CONTRASTS], len(view.plot_data.groups) - 1
    limit_note = format_limit_note(len(others), other_count)
    contrasts = {g: [key_metrics.read_contrast(f, g, view, others) for f in fields] for g in others}
    shown = [(formatter.format_label(label), row[-1]) for label, row in contrasts.items()]
    baseline = formatter.format_name(compare.baseline)
    first = shown[0][1]
    title = format_text("{} against {}", first.title, formatter.format_label(compare.baseline))
    scope = format_text(" against {}, with {} intervals", baseline, formatter.coverage)
    caption = [first.title, scope, ". The dashed line is no difference."]
    chart_rows = [
        build_interval_row(label, value.estimate) for label, value in shown if value.estimate
    ]
    alt = build_alt_text(caption)
    yield Figure(draw_intervals(chart_rows, title, alt, first.unit, 0), caption)
    yield Table(
        ["Each group", scope, limit_note],
        ["Group", *(value.title for value in contrasts[others[0]])],
        [
            [formatter.format_label(label), *(value.cell for value in row)]
            for label, row in contrasts.items()
        ],
    )
    if "lift" in fields:
        yield Paragraph("Lift is the difference as a share of the baseline.", aside=True)
