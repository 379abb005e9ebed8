"""The reuse and provenance sections: a methods paragraph, the posterior as YAML, and sources."""

import math
from collections.abc import Iterator
from typing import Any

import yaml

from priorly.family.base import get_known_numbers
from priorly.report import number_format
from priorly.report.blocks import Block, Heading, Listing, Paragraph, Table
from priorly.report.formulas import (
    SerializedDistribution,
    describe_distribution,
    format_family_name,
)
from priorly.report.rich_text import Text, as_code, format_count, format_text, join_list, join_text
from priorly.report.sections.alerts import describe_checked_groups, read_group_checks
from priorly.report.sections.design import describe_study
from priorly.report.sections.method import METHOD_LABELS, collect_methods
from priorly.report.sections.pooling import describe_hyperpriors
from priorly.report.sections.prior import describe_prior
from priorly.report.view_model import View
from priorly.spec.model import PriorSpec

MAX_LISTING_LENGTH = 30_000
_MIN_HIDDEN_ROWS_TO_HASH = 64
"""With fewer rows in hidden groups, enumerating their values could reverse the file's hash."""
_CHECKS = {
    "prior_conflict": "Conflict between prior and data was checked by a prior predictive p-value",
    "dispersion": "Overdispersion was checked by Pearson's χ²",
}


def build_section(view: View) -> Iterator[Block]:
    if view.name is not None:
        return
    yield Heading("Methods paragraph")
    yield Paragraph(join_text(_describe_methods(view)))
    for part in view.analyses:
        yield from _build_next_prior_blocks(part)


def _describe_methods(view: View) -> Iterator[Text]:
    formatter = view.formatter
    for part in view.analyses:
        yield from _describe_analysis(part)
    if len(view.analyses) > 1:
        yield "The analyses were treated as independent."
    yield f"Intervals are {formatter.coverage} equal-tailed credible intervals."
    if "compare" in view.tree:
        yield format_text(
            "Groups were compared on {} by the posterior probability of being best "
            "and the expected loss.",
            view.compared_phrase,
        )
    if view.spec.decision:
        rules = (
            format_text("{} if {}", formatter.format_name(n), as_code(r.text))
            for n, r in view.spec.decision.items()
        )
        yield format_text(
            "The verdict was {}, and otherwise undecided.", join_text(rules, ", else ")
        )
    if view.spec.design:
        yield format_text(
            "Its operating characteristics were computed for {}.", describe_study(view)
        )
    methods = collect_methods(view)
    used = [
        text.replace("exact sum", "exact sums")
        for name, text in METHOD_LABELS.items()
        if name != "closed form" and name in methods
    ]
    versions = view.read_path("provenance", "versions")
    yield format_text(
        "Results were computed with priorly {}, without Markov chain sampling{}.",
        versions["priorly"],
        format_text(", using {} where there is no closed form", join_list(used)) if used else "",
    )


def _describe_analysis(view: View) -> Iterator[Text]:
    analysis, formatter, spec = view.analysis, view.formatter, view.spec.prior
    assert spec is not None
    family, serialized = analysis.family, view.read_groups("prior")
    phrases = [
        format_text(
            "{} for {}",
            _describe_full_prior(view, spec.groups[label], serialized[label]),
            formatter.format_name(label),
        )
        for label in view.labels
        if label in spec.groups
    ]
    total = float(family.observations(analysis.data).sum())
    groups = f" in {format_count(len(view.plot_data.groups), 'group')}" if view.is_grouped else ""
    known = [f"{n} {number_format.format_exact(v)}" for n, v in get_known_numbers(family).items()]
    verb = "estimated" if total else "planned to estimate" if view.spec.design else "described"
    yield format_text(
        "{} {} the {} by Bayesian inference{}, with the {} likelihood{}. The prior was {}.",
        format_text("For {}, we", formatter.format_name(view.name)) if view.name else "We",
        verb,
        join_list(formatter.format_parameter((name,)) for name in family.inferred),
        f" from {formatter.format_size(total)}{groups}" if total else "",
        format_family_name(family.name),
        format_text(" (known {})", join_list(known)) if known else "",
        join_list(phrases) or _describe_full_prior(view, spec, serialized[view.labels[0]]),
    )
    for name, checks in read_group_checks(view).items():
        failed_count = sum(not check["passed"] for check in checks.values())
        checked = describe_checked_groups(view, len(checks))
        scope = f" in {failed_count:,} of {checked}" if failed_count else f" in {checked}"
        outcome = "was found" if failed_count else "none was found"
        yield f"{_CHECKS[name]}, and {outcome}{scope if view.is_grouped else ''}."
    if prior_count := len(view.spec.sensitivity):
        failed_count = sum("error" in tree for _, tree in view.iterate_subanalyses("sensitivity"))
        caveat = f", of which {failed_count:,} gave no posterior" if failed_count else ""
        priors = format_count(prior_count, "alternative prior")
        yield f"The analysis was repeated under {priors}{caveat}."


def _describe_full_prior(
    view: View, spec: PriorSpec, serialized: SerializedDistribution | None
) -> Text:
    """Describe the prior with its hyperpriors or components, as the paragraph must stand alone."""
    if hyperpriors := describe_hyperpriors(view, spec):
        phrases = (f"for the population's {name}, {text}" for name, text in hyperpriors.items())
        return format_text("hierarchical ({})", join_text(phrases, "; "))
    parts = [
        f"{describe_distribution(part)} with weight {number_format.format_exact(part['weight'], 3)}"
        for part in (serialized or {}).get("components", {}).values()
    ]
    return [
        describe_prior(spec, serialized),
        format_text(" ({})", join_list(parts)) if parts else "",
    ]


def _build_next_prior_blocks(view: View) -> Iterator[Block]:
    serialized = view.read_groups("posterior")
    if not view.has_data:
        return
    suffix = [": ", view.formatter.format_label(view.name)] if view.name else ""
    yield Heading(["The posterior as the next prior", suffix])
    if None in serialized.values():
        yield Paragraph(
            "No family of priors can write this posterior. To add data, keep the prior and "
            "analyse the old and the new data together."
        )
        return
    prior = {"groups": serialized} if view.is_grouped else serialized["all"]
    text = yaml.safe_dump(
        {"prior": prior},
        sort_keys=False,
        default_flow_style=None,
        allow_unicode=True,
        width=math.inf,
    )
    if len(text) > MAX_LISTING_LENGTH:
        yield Paragraph(
            format_text(
                "It is too long to print. The JSON result has it under {}.", as_code("posterior")
            )
        )
        return
    instruction = "Paste this into the spec for the next batch of data."
    if view.has_hidden_groups:
        instruction += " It covers only the groups shown; the JSON result has all."
    yield Paragraph(instruction)
    yield Listing(text, "Show the YAML" if text.count("\n") > 14 else "")


def select_sources(view: View) -> dict[str | None, dict[str, Any]]:
    """Return each analysis's `source`, without a `sha256` that could reveal hidden groups."""
    sources = {part["analysis"]: dict(part["source"]) for part in view.tree["provenance"]["data"]}
    if view.spec.report.embed_statistics == "all":
        return sources
    reversible_hashes = set()
    for part in view.analyses:
        row_counts = part.analysis.data.rows
        shown_row_count = row_counts[list(part.plot_data.ranking.displayed)].sum()
        if 0 < row_counts.sum() - shown_row_count < _MIN_HIDDEN_ROWS_TO_HASH:
            reversible_hashes.add(sources[part.name].get("sha256"))
    for source in sources.values():
        if source.get("sha256") and source["sha256"] in reversible_hashes:
            del source["sha256"]
    return sources


def build_provenance_section(view: View) -> Iterator[Block]:
    if view.name is not None:
        return
    provenance = view.tree["provenance"]
    yield Paragraph(
        format_text(
            "This file embeds {}. Run {} on it to compute it again and learn whether the data or "
            "any figure have changed.",
            "its spec and the statistics of every group, shown or not, unless they are too many"
            if view.spec.report.embed_statistics == "all"
            else "no data that the page does not show",
            as_code("priorly verify"),
        )
    )
    sources: dict[Any, Any] = {
        (source.get("name"), source.get("sha256")): source
        for source in select_sources(view).values()
        if source.get("name")
    }
    rows: list[list[Text]] = []
    for (name, digest), source in sources.items():
        row_count = number_format.format_exact(source.get("rows"))
        rows.append([as_code(name), row_count, as_code(digest) if digest else "–"])
    if rows:
        yield Table("Sources of data", ["Source", "Rows", "SHA-256"], rows, text_columns=(2,))
    versions = (f"{name} {version}" for name, version in provenance["versions"].items())
    yield Paragraph(format_text("Versions: {}.", join_text(versions, ", ")))
    text = provenance["spec"]
    if len(text) > MAX_LISTING_LENGTH:
        omitted_length = len(text) - MAX_LISTING_LENGTH
        text = f"{text[:MAX_LISTING_LENGTH]}\n# … and {omitted_length:,} more characters"
    yield Listing(text, "The spec")
