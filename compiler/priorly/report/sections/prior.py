"""The prior section: its form, its rationale and its implications before any data."""

import math
from collections.abc import Iterator, Mapping, Sequence

from priorly.expressions.nodes import Name
from priorly.report import formulas, number_format
from priorly.report.blocks import Block, Figure, Formulas, Heading, Paragraph, Prose, Table
from priorly.report.charts.density import Layer, draw_distributions
from priorly.report.formulas import SerializedDistribution, describe_distribution, fill_placeholders
from priorly.report.number_format import to_float
from priorly.report.rich_text import (
    Text,
    as_code,
    capitalize_text,
    format_text,
    join_list,
    join_text,
)
from priorly.report.sections import pooling
from priorly.report.sections.data import build_matrix_table
from priorly.report.view_model import View
from priorly.result.plot_data import PriorDescription
from priorly.spec.model import PriorSpec

PRIOR_NAMES = {
    "uniform": "the uniform prior",
    "jeffreys": "Jeffreys' prior",
    "reference": "the reference prior",
    "haldane": "Haldane's prior",
    "scale_invariant": "the scale-invariant prior",
    "empirical_bayes": "an empirical Bayes prior",
    "hierarchical": "hierarchical",
}
_REASONS = {
    "uniform": "It is flat in the parameter, though not in other functions of it.",
    "jeffreys": "It gives the same answers however the model is parametrised.",
    "reference": "It lets the data weigh as much as they can.",
    "haldane": "It adds no successes and no failures.",
    "scale_invariant": "It is the same in any unit of measurement.",
    "empirical_bayes": "It is the prior under which all the groups' data are most probable.",
    "hierarchical": "The groups share a population whose mean and spread are inferred with them.",
}
_MAX_DETAILED_PRIORS = 3


def describe_prior(spec: PriorSpec, serialized: SerializedDistribution | None) -> str:
    """Describe a prior by name and form, as in `Jeffreys' prior, Beta(0.5, 0.5)`."""
    form = describe_distribution(serialized) if serialized else ""
    name = PRIOR_NAMES.get(spec.family, "")
    return ", ".join(filter(None, (name, form))) or f"a {spec.family.replace('_', '-')} prior"


def build_section(view: View) -> Iterator[Block]:
    if not view.plot_data.analysis:
        return
    priors, serialized = view.analysis.get_plots().priors, view.read_groups("prior")
    if view.spec.prior and view.spec.prior.groups and view.spec.prior.why:
        yield Prose(view.spec.prior.why, quoted=True)
    if len(priors) > _MAX_DETAILED_PRIORS:
        yield _build_group_priors_table(view, priors, serialized)
        return
    for prior in priors:
        if prior.group is not None:
            yield Heading(view.formatter.format_label(prior.group), view.heading_level)
        yield from _build_prior_blocks(view, prior, serialized[prior.group or view.labels[0]])


def _build_prior_blocks(
    view: View, prior: PriorDescription, serialized: SerializedDistribution | None
) -> Iterator[Block]:
    family, spec = view.analysis.family, prior.spec
    is_shared = view.is_grouped and prior.group is None and not view.analysis.pooled
    subject = "Every group's prior" if is_shared else "The prior"
    opening = f"{subject} is {describe_prior(spec, serialized)}."
    improper = "It is improper: its total is not finite, so it has no interval and no evidence."
    is_pooled = pooling.is_completely_pooled(view)
    reason = pooling.COMPLETE_POOLING if is_pooled else _REASONS.get(spec.family, "")
    constraints = _describe_constraints(view, spec)
    yield Paragraph(join_text([opening, reason, constraints, "" if prior.proper else improper]))
    if spec.why:
        yield Prose(spec.why, quoted=True)
    theta = formulas.format_parameter_symbols(family)
    prior_family = formulas.find_prior_family(serialized, family)
    if serialized and prior_family:
        lines = []
        if prior.proper:
            lines.append(rf"{theta} \sim {formulas.format_distribution_latex(serialized, family)}")
        # `density_latex` assumes scalar parameters, and would be wrong for vectors.
        if all(formulas.is_number(serialized.get(name)) for name in prior_family.parameters):
            symbols = {**family.symbols, "x": theta}
            density = fill_placeholders(prior_family.density_latex, serialized, symbols)
            lines.append(rf"\pi({theta}) \propto {density}")
        if lines:
            yield Formulas(lines)
        yield from _build_matrix_tables(view, serialized)
    if spec.components and serialized:
        yield _build_components_table(view, spec, serialized)
    yield from pooling.build_hyperprior_blocks(view, spec)
    if prior.elicited_quantiles:
        yield from _build_quantile_table(view, prior)
    yield from _build_implication_blocks(view, prior)


def _build_matrix_tables(view: View, serialized: SerializedDistribution) -> Iterator[Table]:
    for name, rows in serialized.items():
        if isinstance(rows, Mapping) and all(isinstance(row, Mapping) for row in rows.values()):
            cells = [list(row.values()) for row in rows.values()]
            yield from build_matrix_table(
                f"The prior's {name}", [*map(view.formatter.format_label, rows)], cells
            )


def _describe_constraints(view: View, spec: PriorSpec) -> Text:
    """Describe the constraints that the prior was fitted to, or return "" if it was not fitted."""
    prior_family = formulas.find_prior_family({"family": spec.family}, view.analysis.family)
    is_native = prior_family is None or all(
        key in prior_family.parameters or key in prior_family.alternatives
        for key in spec.parameters
    )
    if spec.of is None and is_native:
        return ""
    constraints = [
        "the quantiles below"
        if name == "quantiles"
        else f"{name} {number_format.format_exact(value)}"
        for name, value in spec.parameters.items()
    ]
    subject = format_text(" about {}", as_code(spec.of.text)) if spec.of else ""
    return format_text("It was fitted to a stated belief{}: {}.", subject, join_list(constraints))


def _build_quantile_table(view: View, prior: PriorDescription) -> Iterator[Block]:
    unit = view.formatter.infer_unit(prior.spec.of.tree if prior.spec.of else Name("theta"))
    rows = [
        [
            number_format.format_exact(level, 9, "%"),
            number_format.format_exact(specified, unit=unit),
            number_format.format_exact(fitted, 4, unit),
        ]
        for level, specified, fitted in prior.elicited_quantiles
    ]
    yield Table(
        "The stated quantiles, and the fitted prior's", ["Quantile", "Stated", "Fitted"], rows
    )


def _build_components_table(
    view: View, spec: PriorSpec, serialized: SerializedDistribution
) -> Table:
    components = serialized["components"]
    has_reasons = any(part.why for part in spec.components.values())
    rows = [
        [
            view.formatter.format_label(name),
            view.formatter.format_probability(part["weight"]),
            describe_distribution(part),
            *([spec.components[name].why or ""] if has_reasons else []),
        ]
        for name, part in list(components.items())[:30]
    ]
    head = ["Component", "Weight", "Prior", *(["Why"] if has_reasons else [])]
    return Table("The mixture's components", head, rows, text_columns=(2, 3))


def _build_implication_blocks(view: View, prior: PriorDescription) -> Iterator[Block]:
    formatter = view.formatter
    estimates = {
        key: formatter.build_estimate(summary, view.get_unit(key), view.analysis.is_discrete(key))
        for key, summary in prior.summaries.items()
        if key in view.keys
    }
    sentences: list[Text] = []
    if len(estimates) > 2:
        rows = []
        for key, estimate in estimates.items():
            title = capitalize_text(formatter.format_parameter(key))
            rows.append([title, estimate.format_statistic("median"), estimate.interval])
        head = ["Parameter", "Median", f"{formatter.coverage} interval"]
        yield Table("What the prior implies", head, rows)
    else:
        pattern = "With {} probability it puts the {} {}; the median is {}."
        for key, estimate in estimates.items():
            if estimate.interval != estimate.format_statistic("mean"):
                coverage = formatter.format_coverage(estimate.is_discrete)
                name, median = formatter.format_parameter(key), estimate.format_statistic("median")
                parts = coverage, name, estimate.interval_phrase, median
                sentences.append(format_text(pattern, *parts))
    sentences += [_describe_prior_size(view, prior), _describe_prior_predictive(view, prior)]
    if any(sentences):
        yield Paragraph(join_text(sentences))
    for key, plot in prior.plots.items():
        title, estimate = capitalize_text(formatter.format_parameter(key)), estimates[key]
        layer = Layer(plot.curves["prior"], "Prior", "prior", [estimate.bounds])
        alt = format_text(
            "The prior of the {}. Its {} interval is {}.",
            formatter.format_parameter(key),
            formatter.coverage,
            estimate.interval,
        )
        chart = draw_distributions(
            plot, [layer], title, alt, view.get_unit(key), f"{formatter.coverage} interval"
        )
        yield Figure(chart, "The prior, on its own scale.")


def _describe_prior_size(view: View, prior: PriorDescription) -> str:
    """Describe the prior's effective sample size, and its weight relative to the data."""
    labels = [prior.group] if prior.group else view.labels
    size = to_float(view.read_groups("prior_size")[labels[0]])
    if not 0 <= size < math.inf or not (size or prior.proper):
        return ""
    weights = view.read_groups("prior_weight")
    defined_weights = [to_float(weights[label]) for label in labels if weights[label] is not None]
    opening = f"It is worth {view.formatter.format_size(float(f'{size:.3g}'))}"
    if prior.spec.components:
        return f"{opening}, by its expected local information."
    if not defined_weights or not view.has_data or not size:
        return f"{opening}."
    denominator = "of what prior and data are worth together"
    if prior.group is None and len(labels) < len(view.plot_data.groups):
        denominator += " in the groups shown"
    if max(defined_weights) < 0.001:
        return f"{opening}, which is less than 0.1% {denominator}."
    weight_range = dict.fromkeys(
        number_format.format_number(w, 2, "%") for w in (min(defined_weights), max(defined_weights))
    )
    suffix = ", depending on the group" if len(weight_range) > 1 else ""
    return f"{opening}, which is {' to '.join(weight_range)} {denominator}{suffix}."


def _describe_prior_predictive(view: View, prior: PriorDescription) -> str:
    formatter = view.formatter
    if not prior.prediction or not (summary := prior.prediction.summaries[""].get(("next",))):
        return ""
    if prior.prediction.is_binary:
        probability = formatter.format_probability(summary["mean"])
        return f"Before the data, a trial succeeds with probability {probability}."
    interval = formatter.build_estimate(summary, is_discrete=prior.prediction.is_discrete).interval
    return f"Its {formatter.coverage} interval for a single observation is {interval}."


def _build_group_priors_table(
    view: View, priors: Sequence[PriorDescription], serialized: dict[str, SerializedDistribution]
) -> Table:
    key, formatter = view.analysis.family.keys[0], view.formatter
    rows = [
        [
            formatter.format_label(str(prior.group)),
            describe_prior(prior.spec, serialized[str(prior.group)]),
            formatter.build_estimate(prior.summaries[key], view.get_unit(key)).interval
            if prior.proper
            else "improper",
            prior.spec.why or "",
        ]
        for prior in priors
    ]
    column_count = 4 if any(prior.spec.why for prior in priors) else 3
    head = [
        "Group",
        "Prior",
        format_text("{} interval of the {}", formatter.coverage, formatter.format_parameter(key)),
        "Why",
    ]
    rows = [row[:column_count] for row in rows]
    return Table("Each group has its own prior", head[:column_count], rows, text_columns=(1, 3))
