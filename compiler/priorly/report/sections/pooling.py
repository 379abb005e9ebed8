"""Blocks on pooled priors: shrinkage, hyperpriors and the population."""

import math
from collections.abc import Iterator, Mapping

from priorly.distributions.joint import Key
from priorly.report import formulas
from priorly.report.blocks import Block, Figure, Formulas, Paragraph, Prose, Table, build_alt_text
from priorly.report.charts.interval_plot import MAX_CHART_ROWS, draw_intervals
from priorly.report.components.summary_table import build_interval_row
from priorly.report.estimates import PointAndInterval
from priorly.report.number_format import to_float
from priorly.report.rich_text import Text, capitalize_text, format_text, join_text
from priorly.report.view_model import View
from priorly.spec.model import PriorSpec

COMPLETE_POOLING = (
    "The prior that fits the groups best is worth more than all their data together, so it is "
    "not used: the groups are pooled completely, under a prior that adds next to no information."
)


def is_completely_pooled(view: View) -> bool:
    """Return whether `empirical_bayes` left the groups without a fitted prior."""
    is_empirical = view.spec.prior is not None and view.spec.prior.family == "empirical_bayes"
    return is_empirical and not any(view.read_groups("prior").values())


def plot_shrinkage(
    view: View, key: Key, estimates: Mapping[str, PointAndInterval], scope: Text
) -> Figure:
    formatter, subject = view.formatter, view.formatter.format_parameter(key)
    rows = []
    for label, estimate in list(estimates.items())[:MAX_CHART_ROWS]:
        row = build_interval_row(formatter.format_label(label), estimate)
        rows.append(row._replace(unpooled=to_float(estimate.summary.get("mle"))))
    rows.sort(key=lambda row: 0 if view.plot_data.ranking.column else -row.centre)
    legend = [
        ("Own data alone", "hollow", "dot"),
        (f"Pooled, with {formatter.coverage} interval", "s0", "dot"),
    ]
    caption = format_text(
        "Shrinkage of the {}{}. {}",
        subject,
        scope,
        "Complete pooling gives every group the posterior of all the data."
        if is_completely_pooled(view)
        else "Pooling draws each group toward the rest, and further the less data it has.",
    )
    alt = build_alt_text(caption)
    hyperparameters = view.read_path("hyperparameters") or {}
    population_mean = to_float(hyperparameters.get("mean", {}).get("median"))
    if math.isfinite(population_mean):
        caption = [caption, " The upright line is the population's mean."]
    title, unit = capitalize_text(subject), view.get_unit(key)
    return Figure(draw_intervals(rows, title, alt, unit, population_mean, legend), caption)


def build_hyperprior_blocks(view: View, spec: PriorSpec) -> Iterator[Block]:
    """Yield a hierarchical prior's population distribution and its hyperpriors."""
    family = view.analysis.family
    if spec.family != "hierarchical" or (pooling := family.prior.pooling) is None:
        return
    yield Formulas([rf"{formulas.format_parameter_symbols(family)} \sim {pooling.latex}"])
    descriptions = describe_hyperpriors(view, spec).items()
    yield Paragraph(
        join_text(f"The prior of the population's {n} is {text}." for n, text in descriptions)
    )
    for hyperprior in spec.hyperpriors.values():
        if hyperprior.why:
            yield Prose(hyperprior.why, quoted=True)


def describe_hyperpriors(view: View, spec: PriorSpec) -> dict[str, str]:
    if spec.family != "hierarchical" or (pooling := view.analysis.family.prior.pooling) is None:
        return {}
    return {
        name: formulas.describe_prior_spec(spec.hyperpriors[name])
        if name in spec.hyperpriors
        else f"flat on {flat_on}"
        for name, flat_on in zip(("mean", pooling.spread_name), pooling.flat_on, strict=True)
    }


def read_hyperparameters(view: View) -> dict[str, PointAndInterval]:
    unit = view.get_unit(view.analysis.family.keys[0])
    return {
        name: view.formatter.build_estimate(summary, unit if name == "mean" else "")
        for name, summary in (view.read_path("hyperparameters") or {}).items()
    }


def build_population_blocks(view: View) -> Iterator[Block]:
    if not (estimates := read_hyperparameters(view)):
        return
    rows = [
        ["SD" if name == "sd" else capitalize_text(name), *estimate.cells]
        for name, estimate in estimates.items()
    ]
    head = ["Hyperparameter", "Mean", "Median", f"{view.formatter.coverage} interval"]
    yield Table("The population that the groups come from", head, rows)
    pooling = view.analysis.family.prior.pooling
    assert pooling is not None
    direction = "smaller" if pooling.spread_power > 0 else "larger"
    remark = f"The {direction} the {pooling.spread_name}, the more alike the groups are."
    if not all(math.isfinite(to_float(item.summary["mean"])) for item in estimates.values()):
        remark += " Where a tail is too heavy for a mean to exist, the median is the estimate."
    yield Paragraph(remark, aside=True)
