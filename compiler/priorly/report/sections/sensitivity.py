"""The sensitivity section: how the answers change under alternative priors."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain

from priorly.report import key_metrics
from priorly.report.blocks import Block, Heading, Paragraph, Table
from priorly.report.components import comparison_table
from priorly.report.components.comparison_table import Variant, build_variant
from priorly.report.key_metrics import (
    Metric,
    MetricValue,
    collect_metrics,
    iterate_all_readers,
    iterate_metrics,
)
from priorly.report.rich_text import (
    Text,
    as_code,
    as_name,
    capitalize_text,
    format_count,
    format_text,
    join_list,
    join_text,
    parse_backticks,
    to_plain_text,
)
from priorly.report.sections import tipping
from priorly.report.sections.design_sensitivity import (
    build_boundary_tables,
    get_error,
    iterate_readers,
)
from priorly.report.sections.prior import describe_prior
from priorly.report.view_model import View

_NOTABLE_SHIFT = 1 / 8
"""As a fraction of the interval's width: about half a standard deviation."""
_NOTABLE_PROBABILITY_SHIFT = 0.1
_MIN_DESIGN_SHIFT, _MAX_DESIGN_SHIFT = 0.005, 0.05
"""Bounds on the notable shift of a design's probability, which is relative for an error rate."""
_TITLE_PHRASES = {
    "Verdict": "the verdict",
    "Verdicts": "the count of verdicts",
    "Most likely best": "the leading group",
    "Size needed": "the size needed",
}

type NamedVariants = Sequence[tuple[Text, Variant]]


def _build_variants(view: View) -> list[Variant]:
    if view.name and not view.tree.get("sensitivity"):
        return []
    others = [
        build_variant(view, view.formatter.format_identifier(n), tree)
        for n, tree in view.iterate_subanalyses("sensitivity")
    ]
    return [build_variant(view, "As stated", view.tree), *others] if others else []


def summarize_sensitivity(view: View) -> Text:
    """Summarize whether any key metric changes notably under the alternative priors."""
    if not (others := _build_variants(view)[1:]):
        return _describe_untested_answers(view)
    names = [
        as_name(view.formatter.format_identifier(name))
        for name, _ in view.iterate_subanalyses("sensitivity")
    ]
    variants = [
        (name, variant) for name, variant in zip(names, others, strict=True) if variant.view
    ]
    failed_names = [name for name, variant in zip(names, others, strict=True) if not variant.view]
    parts = [_summarize_changes(view, variants, bool(failed_names))] if variants else []
    if failed_names:
        parts.append(
            format_text("There is no proper posterior under {}.", join_list(failed_names, "or"))
        )
    for name, other in variants:
        for error in dict.fromkeys(filter(None, map(get_error, _get_parts(other)))):
            cause = parse_backticks(error)
            parts.append(format_text("The design cannot be computed under {}: {}.", name, cause))
    return join_text(parts)


def _get_parts(other: Variant) -> list[View]:
    return other.view.parts if other.view else []


def _summarize_changes(view: View, variants: NamedVariants, any_failed: bool) -> Text:
    """Describe the first notable change, or else say what was compared without finding one."""
    # Only the first change is reported, so later metrics may never be computed here.
    undefined: list[Text] = []
    if change := next(_iterate_changes(view, variants, undefined), None):
        verdict = None if view.is_planning else view.decision.get("verdict")
        others = (_get_parts(other)[0].decision.get("verdict") for _, other in variants)
        is_verdict_stable = verdict and not any_failed and all(v == verdict for v in others)
        lead = "The verdict is the same under every prior tried, but"
        return format_text("{} {}.", lead if is_verdict_stable else "The prior matters:", change)
    short_phrases = {1: "the other prior", 2: "either of the other priors"}
    priors_text: Text = short_phrases.get(len(variants), f"any of the {len(variants)} other priors")
    priors_text = (
        join_list((name for name, _ in variants), "or") if any_failed else [priors_text, " tried"]
    )
    shown_counts = [len(part.labels) for part in view.parts if part.has_hidden_groups]
    scope = (
        f", judging by the {format_count(min(shown_counts), 'group')} shown" if shown_counts else ""
    )
    if not undefined:
        return format_text("No answer changes much under {}{}.", priors_text, scope)
    return format_text(
        "{}, so that comparison was not made. No other answer changes much{}.",
        capitalize_text(join_list(undefined, limit=3)),
        scope,
    )


def _iterate_changes(view: View, variants: NamedVariants, undefined: list[Text]) -> Iterator[Text]:
    """Yield each notable change, and append to `undefined` each answer that loses its value."""
    for index, part in enumerate(view.parts):
        others = [(name, _get_parts(other)[index]) for name, other in variants]
        scope = part.formatter.format_suffix("in", part.name)
        before = {} if part.is_planning else key_metrics.get_group_verdicts(part)
        for name, other_part in others if before else ():
            after = key_metrics.get_group_verdicts(other_part)
            if changed := [g for g in before if after.get(g) not in (before[g], None)]:
                groups = join_list(map(part.formatter.format_name, changed), limit=4)
                yield format_text("the verdict{} changes for {} under {}", scope, groups, name)

    # A design's error rates come before the estimates, but after a verdict on data.
    answers = iterate_metrics(view, iterate_all_readers)
    verdicts = [next(answers)] if view.decision and not view.is_planning else []
    for metric in chain(verdicts, iterate_metrics(view, iterate_readers), answers):
        if change := _describe_change(view, metric, variants):
            yield change
        names = [name for name, other in variants if other.read_metric(metric).text == "undefined"]
        if names and metric.main.text != "undefined":
            subject, priors = _describe_metric(view, metric.main), join_list(names, "or")
            undefined.append(format_text("{} has no value under {}", subject, priors))

    for index, part in enumerate(view.parts):
        tables = build_boundary_tables(part)
        for name, other in variants if tables else ():
            if build_boundary_tables(_get_parts(other)[index]) not in (tables, []):
                yield format_text("the decision boundary changes under {}", name)


def _describe_metric(view: View, value: MetricValue) -> Text:
    return _TITLE_PHRASES.get(to_plain_text(value.title)) or format_text(
        "“{}”", value.format_heading(view.formatter)
    )


def _describe_untested_answers(view: View) -> Text:
    """Warn that an analysis's own `sensitivity` does not cover the top-level answers."""
    spec = view.spec
    has_top_level_answers = spec.decision or spec.questions or spec.compare
    if not (has_top_level_answers and any(part.sensitivity for part in spec.analyses.values())):
        return ""
    return format_text(
        "These answers were not recomputed under the other priors, which apply only within their "
        "analyses. To test them too, put {} at the top of the spec: each prior there then "
        "replaces that of every analysis.",
        as_code("sensitivity"),
    )


def _describe_change(view: View, metric: Metric, others: NamedVariants) -> Text:
    metric = comparison_table.unify_point_statistic(
        metric, [Variant("", view), *(variant for _, variant in others)]
    )
    old = metric.main
    values = ((name, variant.read_metric(metric)) for name, variant in others)
    changed = [
        (name, new) for name, new in values if _is_notable_change(metric, new, view.spec.level)
    ]
    if not changed:
        return ""
    # Show the intervals if a point estimate has barely moved, since its interval then has.
    threshold = _NOTABLE_SHIFT * (old.bounds[1] - old.bounds[0])
    with_intervals = any(abs(new.centre - old.centre) <= threshold for _, new in changed)

    def format_value(value: MetricValue) -> Text:
        text = value.cell if with_intervals else value.text
        return as_name(text) if value.kind == "choice" else text

    phrases = (format_text("to {} under {}", format_value(new), name) for name, new in changed)
    return format_text(
        "{} goes from {} {}",
        _describe_metric(view, old),
        format_value(old),
        join_list(phrases, limit=4),
    )


def _is_notable_change(metric: Metric, new: MetricValue, level: float) -> bool:
    old = metric.main
    if "undefined" in (old.text, new.text):
        return new.text != "undefined"
    shift = abs(new.centre - old.centre)
    if old.kind == "probability" and metric.role == "design":
        tail = min(old.centre, 1 - old.centre)
        return shift > min(max(tail / 4, _MIN_DESIGN_SHIFT), _MAX_DESIGN_SHIFT)
    if old.kind == "probability":
        crossed = any((old.centre > t) != (new.centre > t) for t in (1 - level, level))
        return crossed or shift > _NOTABLE_PROBABILITY_SHIFT
    if old.kind == "estimate" and math.isfinite(width := old.bounds[1] - old.bounds[0]):
        excludes = [
            value.bounds[0] > old.reference or value.bounds[1] < old.reference
            for value in (old, new)
        ]
        bound_shift = max(abs(a - b) for a, b in zip(old.bounds, new.bounds, strict=True))
        return excludes[0] != excludes[1] or max(shift, bound_shift / 2) > _NOTABLE_SHIFT * width
    if old.kind == "number" and old.centre and math.isfinite(shift):
        return shift > abs(old.centre) / 10
    return old.text != new.text


def build_section(view: View) -> Iterator[Block]:
    if variants := _build_variants(view):
        yield Paragraph(summarize_sensitivity(view))
        metrics = collect_metrics(view)
        yield from comparison_table.build_forest_plot(view, metrics, variants, "under each prior")
        yield from comparison_table.build_tables(
            view, metrics, variants, "Prior", "The answers under each prior"
        )
        yield from _build_design_blocks(view, variants)
        if view.plot_data.analysis:
            yield _build_priors_table(view, variants)
        yield Paragraph(_describe_criteria(view), aside=True)
    yield from tipping.build_blocks(view)


def _build_design_blocks(view: View, priors: Sequence[Variant]) -> Iterator[Block]:
    design_metrics = list(iterate_metrics(view, iterate_readers))
    yield from comparison_table.build_tables(
        view, design_metrics, priors, "Prior", "The design under each prior"
    )
    for other in priors[1:]:
        for part in _get_parts(other):
            if tables := build_boundary_tables(part):
                scope = part.formatter.format_suffix("in", part.name)
                yield Heading(["The decision boundary", scope, " under ", other.label], 4)
                yield from tables


def _describe_criteria(view: View) -> str:
    design = (
        " A design's chance of a verdict counts if it moves by 5 points, or by both half a point "
        "and a quarter of its distance from 0 or 100%."
    )
    return (
        "The answers are the verdicts, the questions, the parameters, and each group's chance to "
        "be best and comparison with the baseline. "
        "A change counts if it alters a verdict or the leading group; moves a probability by "
        f"10 points, or across {view.formatter.coverage} either way; moves an estimate by an "
        "eighth of its interval, or that interval across no difference; or moves any other "
        f"number by a tenth.{design if any(part.spec.design for part in view.parts) else ''}"
    )


def _build_priors_table(view: View, variants: Sequence[Variant]) -> Table:
    assert view.spec.prior is not None
    specs, rows = [view.spec.prior, *view.spec.sensitivity.values()], []
    for spec, (label, other) in zip(specs, variants, strict=True):
        serialized = other.read_groups("prior") if other else {}
        phrases = [
            [
                view.formatter.format_label(group),
                ": ",
                describe_prior(spec.groups[group], serialized.get(group)),
            ]
            for group in view.labels[:4]
            if group in spec.groups
        ]
        text = join_text(phrases, "; ") or describe_prior(spec, serialized.get(view.labels[0]))
        rows.append([label, [text, f". {spec.why}" if spec.why else ""]])
    return Table("The priors tried", ["Name", "Prior"], rows, text_columns=(1,))
