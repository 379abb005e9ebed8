"""The predictions section: posterior predictive distributions."""

from collections.abc import Iterator

from priorly.expressions.nodes import Name
from priorly.report.blocks import Block, Figure, Paragraph, Table
from priorly.report.charts.density import Layer, draw_distributions
from priorly.report.components.summary_table import align_estimates, describe_shading
from priorly.report.rich_text import capitalize_text, format_text
from priorly.report.view_model import View
from priorly.result.plot_data import Prediction


def build_section(view: View) -> Iterator[Block]:
    if not view.plot_data.analysis or view.is_planning:
        return
    predictions = view.analysis.get_plots().predictions
    for prediction in predictions:
        if ("next",) in next(iter(prediction.summaries.values())):
            yield from _build_scalar_blocks(view, prediction)
        else:
            yield _build_vector_table(view, prediction)
    if predictions:
        yield Paragraph(
            "Predictions allow both for chance and for what is still unknown about the parameters.",
            aside=True,
        )


def _describe_subject(view: View, size: float) -> str:
    if size == 1:
        return view.formatter.report.labels.get("next", "next observation")
    return f"total over the next {view.formatter.format_size(size)}"


def _build_scalar_blocks(view: View, prediction: Prediction) -> Iterator[Block]:
    formatter, subject = view.formatter, _describe_subject(view, prediction.size)
    estimates = {
        label: formatter.build_estimate(summaries[("next",)], is_discrete=prediction.is_discrete)
        for label, summaries in prediction.summaries.items()
    }
    if prediction.is_binary:
        if len(estimates) <= 4:
            probabilities = view.join_by_group(
                {g: formatter.format_probability(e.summary["mean"]) for g, e in estimates.items()}
            )
            yield Paragraph(["The next trial succeeds with probability ", probabilities, "."])
        return
    coverage = formatter.format_coverage(prediction.is_discrete)
    ranges = view.join_by_group({g: estimate.interval_phrase for g, estimate in estimates.items()})
    sentence = format_text("With {} probability, the {} will be {}.", coverage, subject, ranges)
    if len(estimates) <= 2:
        yield Paragraph(sentence)
    if plot := prediction.plot:
        aligned, note = align_estimates(estimates, view.get_period(Name("next")))
        layers = [
            Layer(curve, formatter.format_label(label), f"s{k}", [aligned[label].bounds])
            for k, (label, curve) in enumerate(plot.curves.items())
        ]
        chart = draw_distributions(plot, layers, capitalize_text(subject), sentence)
        shading_note = describe_shading(plot, estimates.values(), formatter.coverage)
        caption = f"The predictive distribution of the {subject}.{shading_note}{note}"
        yield Figure(chart if view.is_grouped else chart._replace(legend=()), caption)
    if view.is_grouped:
        rows = [[formatter.format_label(g), *estimate.cells] for g, estimate in estimates.items()]
        caption = f"The {subject}"
        if len(rows) < len(view.plot_data.groups):
            caption += f": the first {len(rows)} groups"
        yield Table(caption, ["Group", "Mean", "Median", f"{formatter.coverage} interval"], rows)


def _build_vector_table(view: View, prediction: Prediction) -> Table:
    formatter, rows = view.formatter, []
    for label, summaries in list(prediction.summaries.items())[:6]:
        for key, summary in summaries.items():
            name = [view.format_group_prefix(label), formatter.format_label(key[-1])]
            estimate = formatter.build_estimate(summary, is_discrete=prediction.is_discrete)
            if prediction.is_binary:
                rows.append([name, formatter.format_probability(summary["mean"])])
            else:
                rows.append([name, *estimate.cells])
    interval_title = f"{formatter.coverage} interval"
    head = ["Probability"] if prediction.is_binary else ["Mean", "Median", interval_title]
    return Table(f"The {_describe_subject(view, prediction.size)}", ["Outcome", *head], rows)
