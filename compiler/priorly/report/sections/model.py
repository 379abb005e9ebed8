"""The model section: the likelihood, and the update formulas with their numbers."""

from collections.abc import Iterator, Mapping
from typing import Any

from priorly.family.base import Family, get_known_numbers
from priorly.report import formulas, number_format
from priorly.report.blocks import Block, Formulas, Paragraph
from priorly.report.formulas import SerializedDistribution, fill_placeholders, format_symbol
from priorly.report.rich_text import Text, as_code, as_math, format_text, join_list
from priorly.report.sections import pooling
from priorly.report.view_model import View

_MAX_WORKED_EXAMPLES = 3


def build_section(view: View) -> Iterator[Block]:
    if not view.plot_data.analysis:
        yield Paragraph("The analyses are taken to be independent of one another.")
        return
    family = view.analysis.family
    unknown = (
        [
            view.formatter.format_parameter((name,)),
            " ",
            as_math(family.symbols.get(name) or format_symbol(name)),
        ]
        for name in family.inferred
    )
    known = [
        f"{n.replace('_', ' ')} {number_format.format_exact(v)}"
        for n, v in get_known_numbers(family).items()
    ]
    yield Paragraph(
        format_text(
            "The likelihood is {}. {} The analysis infers the {}{}{}.",
            as_code(family.name),
            family.about[:1].upper() + family.about[1:].rstrip(".") + ".",
            join_list(unknown),
            " in each group" if view.is_grouped else "",
            format_text(", with {} taken as known", join_list(known)) if known else "",
        )
    )
    if family.model_latex:
        yield Formulas([fill_placeholders(family.model_latex, family.values)])
    yield from _build_update_blocks(view)


def _build_update_blocks(view: View) -> Iterator[Block]:
    family = view.analysis.family
    priors, posteriors = view.read_groups("prior"), view.read_groups("posterior")
    theta = formulas.format_parameter_symbols(family)

    def is_conjugate(serialized: SerializedDistribution | None) -> bool:
        return (serialized or {}).get("family") == family.prior.name

    conjugate_labels = [
        g for g in view.labels if is_conjugate(priors[g]) and is_conjugate(posteriors[g])
    ]
    if not conjugate_labels or not family.update_latex:
        yield Paragraph(_describe_general_update(view, next(iter(priors.values()))))
        yield Formulas([rf"\pi({theta} \mid \text{{data}}) \propto \pi({theta}) \, L({theta})"])
        return
    # Groups with their own priors, shown or not, need not be conjugate.
    has_group_priors = bool(view.spec.prior and view.spec.prior.groups)
    is_partial = has_group_priors and len(conjugate_labels) < len(view.plot_data.groups)
    names = join_list(map(view.formatter.format_name, conjugate_labels))
    scope = format_text(" for {}", names) if is_partial else ""
    yield Paragraph(
        format_text(
            "The prior{} is conjugate, so the posterior has the same form. Its parameters "
            "(subscript 1) follow from the prior's (subscript 0) and the data:",
            scope,
        )
    )
    rules = family.update_latex.items()
    yield Formulas([f"{{{format_symbol(n)}}}_1 = {fill_placeholders(r, {})}" for n, r in rules])
    for label in conjugate_labels[:_MAX_WORKED_EXAMPLES] if view.has_data else ():
        position = view.get_group_index(label)
        data = {n: c[position].tolist() for n, c in view.analysis.data.columns.items()}
        equations = _format_update_equations(family, priors[label], posteriors[label], data)
        posterior_latex = formulas.format_distribution_latex(posteriors[label], family)
        lead = (
            ["For ", view.formatter.format_name(label)] if view.is_grouped else "With the numbers"
        )
        yield Paragraph([lead, ":"])
        yield Formulas([*equations, rf"{theta} \mid \text{{data}} \sim {posterior_latex}"])
    if is_partial:
        yield Paragraph(
            "In every group the posterior is the prior times the likelihood, normalised."
        )
    elif len(conjugate_labels) > _MAX_WORKED_EXAMPLES and view.has_data:
        yield Paragraph("The other groups are updated in the same way.", aside=True)


def _format_update_equations(
    family: Family,
    prior: SerializedDistribution,
    posterior: SerializedDistribution,
    data: Mapping[str, Any],
) -> Iterator[str]:
    """Yield each update rule in LaTeX, with its operands substituted if all are scalars."""
    values = {**family.values, **data, **{f"prior.{name}": v for name, v in prior.items()}}
    for name, rule in family.update_latex.items():
        result, left = posterior.get(name), f"{{{format_symbol(name)}}}_1"
        operands = [values.get(placeholder) for placeholder in formulas.find_placeholders(rule)]
        if formulas.is_number(result):
            if all(isinstance(operand, int | float) for operand in operands):
                left += f" = {fill_placeholders(rule, values)}"
            yield f"{left} = {number_format.format_latex(result)}"


def _describe_general_update(view: View, prior: SerializedDistribution | None) -> Text:
    kind = (prior or {}).get("family")
    if pooling.is_completely_pooled(view):
        return "The prior is updated once, with the data of all the groups together."
    if view.analysis.pooled and not prior:
        return (
            "The groups' parameters come from one population. Given that population, each group "
            "follows Bayes' rule, and quadrature averages the result over all populations."
        )
    if kind == "mixture":
        return (
            "Each component of the prior is updated by Bayes' rule, and its weight is multiplied "
            "by the probability that it gave to the data."
        )
    if kind in ("point", "discrete"):
        return (
            "The probability of each value is multiplied by the likelihood there, then normalised."
        )
    if kind == view.analysis.family.prior.name:
        return "The posterior is the prior times the likelihood, normalised."
    return (
        "The posterior is the prior times the likelihood, normalised by quadrature where need be."
    )
