"""The answer section: the verdict, the comparison, each question and the estimates."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from typing import NamedTuple

from priorly.expressions.nodes import Apply, Name, Node
from priorly.report import key_metrics, number_format
from priorly.report.blocks import Block, Finding, Findings, Paragraph, Table
from priorly.report.components.group_selection import describe_groups
from priorly.report.estimates import PointAndInterval
from priorly.report.key_metrics import MetricValue
from priorly.report.rich_text import (
    Text,
    as_code,
    as_strong,
    capitalize_text,
    format_count,
    format_limit_note,
    format_text,
    join_list,
    join_text,
    make_nonbreaking,
    parse_backticks,
)
from priorly.report.sections import decision, design, overview, pooling, sensitivity
from priorly.report.sections.method import flatten_answer
from priorly.report.view_model import View

MAX_TABLE_ROWS = 12
_MAX_CARDS = 4
_MEAN_NOTES = {"inf": " Its mean is infinite.", None: " It has no mean."}


def build_section(view: View, with_charts: bool = True) -> Iterator[Block]:
    if not view.is_planning:
        if view.plot_data.analysis and not view.has_data:
            yield Paragraph("There are no data yet, so these figures describe the prior alone.")
        decision_cards = [*_build_verdict_card(view), *_build_comparison_cards(view)]
        estimate_cards = [
            *_build_question_cards(view),
            *_build_parameter_cards(view),
            *_build_population_cards(view),
        ]
        all_cards = decision_cards + estimate_cards
        rows = [all_cards] if len(all_cards) <= _MAX_CARDS else [decision_cards, estimate_cards]
        yield from map(Findings, filter(None, rows))
        if sentence := sensitivity.summarize_sensitivity(view):
            yield Paragraph(sentence)
        if with_charts and view.name is None and not view.spec.design:
            yield from overview.build_overview_chart(view)
        yield from _build_tables(view, with_charts)
    if view.spec.design:
        yield from design.build_answer_blocks(view, with_charts)
    if view.is_planning and (sentence := sensitivity.summarize_sensitivity(view)):
        yield Paragraph(sentence)
    if view.is_planning and (cards := list(_build_question_cards(view))):
        yield Paragraph("Before any data, the prior says:")
        yield Findings(cards)
    for note in view.analysis.notes if view.plot_data.analysis else ():
        yield Paragraph(parse_backticks(note), aside=True)


def _is_in_progress(view: View) -> bool:
    """Return whether the study has a design and has not reached its planned size."""
    if not view.spec.design:
        return False
    observed_size = view.analysis.family.observations(view.analysis.data).sum()
    return bool(observed_size < sum(view.read_path("design", "sizes").values()))


def _build_verdict_card(view: View) -> Iterator[Finding]:
    label, verdict = view.formatter.format_label, view.decision.get("verdict", "")
    title = "Verdict on the data so far" if _is_in_progress(view) else "Verdict"
    if verdict == "blocked":
        checks = [as_code(name) for name in view.decision["blocked_by"]]
        noun = "check" if len(checks) == 1 else "checks"
        text = format_text("No verdict is given, as the {} {} failed.", noun, join_list(checks))
        yield Finding(title, verdict, text)
    elif verdict:
        yield Finding(title, label(verdict), decision.explain_verdict(view, verdict))
    elif groups := key_metrics.group_by_verdict(view):
        name, (first, first_groups) = view.formatter.format_name, next(iter(groups.items()))

        def describe_labels(verdict: str, labels: Sequence[str]) -> Text:
            is_short = len(labels) <= 4 and verdict != "undecided"
            return join_list(map(name, labels)) if is_short else format_count(len(labels), "group")

        phrases = (
            format_text("{} for {}", name(verdict), describe_labels(verdict, group_labels))
            for verdict, group_labels in groups.items()
        )
        judged_count = sum(map(len, groups.values()))
        value = format_text("{}: {}", label(first), f"{len(first_groups):,} of {judged_count:,}")
        yield Finding("Verdicts", value, ["The verdict is ", join_text(phrases, "; "), "."])


def _build_comparison_cards(view: View) -> Iterator[Finding]:
    compare, formatter = view.spec.compare, view.formatter
    if not compare or not view.has_comparison:
        return
    best, p_best = key_metrics.find_best_group(view), key_metrics.read_p_best(view)
    tied = [label for label in p_best if math.isclose(p_best[label], p_best[best], rel_tol=1e-7)]
    probability = formatter.format_probability(p_best[best])
    extreme = "highest" if compare.better == "higher" else "lowest"
    subject = view.compared_phrase
    if len(tied) > 1:
        text = format_text(
            "For each of {}, the probability that {} is {} there is {}.",
            join_list(map(formatter.format_name, tied)),
            subject,
            extreme,
            probability,
        )
        yield Finding("Most likely best", "a tie", text, f"{probability} each")
    else:
        caveat = " No group is a clear winner." if p_best[best] < 0.5 else ""
        text = format_text(
            "With probability {}, {} is {} for {}.{}",
            as_strong(probability),
            subject,
            extreme,
            formatter.format_name(best),
            caveat,
        )
        yield Finding(
            "Most likely best", formatter.format_label(best), text, f"probability {probability}"
        )
    if compare.baseline is None:
        return
    group = key_metrics.find_best_group(view, compare.baseline)
    field = key_metrics.select_contrast_field(view)
    beats, contrast = (
        key_metrics.read_contrast(f, group, view) for f in ("p_beats_baseline", field)
    )
    assert contrast.estimate is not None
    interval = contrast.estimate.interval
    yield Finding(
        format_text(
            "{} against {}", formatter.format_label(group), formatter.format_label(compare.baseline)
        ),
        contrast.signed_text,
        format_text(
            "The {} is in the range {}, with {} probability. The chance that {} is better is {}.",
            "relative change" if field == "lift" else "difference",
            as_strong(interval),
            formatter.coverage,
            formatter.format_name(group),
            as_strong(beats.text),
        ),
        f"{formatter.coverage} interval {interval}; better with probability {beats.text}",
        contrast.estimate.point_statistic,
    )


def _build_question_cards(view: View) -> Iterator[Finding]:
    for name, value in key_metrics.iterate_answers(view):
        if value.group is None:
            is_labelled = name in view.formatter.report.labels
            yield build_card(view, value, view.spec.questions[name].tree, is_labelled)


def build_card(view: View, value: MetricValue, node: Node, has_clear_title: bool) -> Finding:
    """Build the card for `value`. With `has_clear_title`, its text does not describe `node`."""
    formatter, estimate = view.formatter, value.estimate
    subject = "It" if has_clear_title else capitalize_text(formatter.describe_node(node))
    if estimate is None:
        opening = "" if has_clear_title else [subject, "."]
        sentence = join_text([opening, _explain_bayes_factor(view, value, node)])
        note = "probability" if has_clear_title and value.kind == "probability" else ""
        return Finding(value.title, value.text, sentence, note=note)
    if not estimate.is_defined:
        text = format_text("{} has no estimate, since the distribution is improper.", subject)
        return Finding(value.title, "undefined", text)
    if estimate.interval == value.text:
        brief = f"with probability at least {formatter.coverage}"
        return Finding(value.title, value.text, [subject, f" is {value.text}, {brief}."], brief)
    text = [
        "" if has_clear_title else [subject, " is in the range "],
        as_strong(estimate.interval),
        f", with {formatter.format_coverage(estimate.is_discrete)} probability.",
        _MEAN_NOTES.get(estimate.summary["mean"], ""),
    ]
    interval = make_nonbreaking(estimate.interval)
    brief = f"{estimate.point_statistic}; {formatter.coverage} interval {interval}"
    return Finding(value.title, value.text, text, brief, estimate.point_statistic)


def _explain_bayes_factor(view: View, value: MetricValue, node: Node) -> Text:
    match node:
        case Apply("BF", (Name(first), Name(second))):
            answer = next(iter(flatten_answer(view.evaluate_query(node))))
            if not math.isfinite(log10 := number_format.to_float(answer.get("log10"))):
                return ""
            ratio = max(value.centre, 1 / value.centre) if value.centre else math.inf
            favoured, other = (first, second) if log10 >= 0 else (second, first)
            names = view.formatter.format_name(favoured), view.formatter.format_name(other)
            return format_text(
                "The data are {} times as probable under {} as under {}.",
                number_format.format_extended(ratio, abs(log10)),
                *names,
            )
    return ""


def _build_parameter_cards(view: View) -> Iterator[Finding]:
    """Yield a card per parameter, if the data are ungrouped and the parameters are few."""
    if not view.plot_data.analysis or view.is_grouped or len(view.keys) > _MAX_CARDS:
        return
    question_nodes = {question.tree for question in view.spec.questions.values()}
    for key in view.keys:
        if (node := Name(key[0], key[1:])) not in question_nodes:
            title = capitalize_text(view.formatter.format_parameter(key))
            estimate = view.read_estimates(key, full=len(view.keys) == 1)["all"]
            card = build_card(view, key_metrics.wrap_estimate(title, estimate), node, True)
            if len(estimate.summary.get("hdi") or ()) > 1 and not estimate.is_discrete:
                peaks = f"most probable in the ranges {estimate.hdi_text}"
                text = format_text("{} It has several peaks, and is {}.", card.text, peaks)
                card = card._replace(text=text, brief=f"{card.brief}; {peaks}")
            yield card


def _build_population_cards(view: View) -> Iterator[Finding]:
    """Yield cards for a hierarchical prior's mean and SD, the main result of a meta-analysis."""
    estimates = pooling.read_hyperparameters(view) if view.plot_data.analysis else {}
    for name, estimate in estimates.items():
        subject = view.formatter.format_parameter(view.keys[0])
        titles = {"mean": format_text("Mean {} across groups", subject), "sd": "SD between groups"}
        if name in titles and estimate.bounds[0] < estimate.bounds[1]:
            value = key_metrics.wrap_estimate(titles[name], estimate)
            yield build_card(view, value, Name(name), has_clear_title=True)


def _build_tables(view: View, with_charts: bool) -> Iterator[Block]:
    """Yield tables of the estimates that have no cards."""
    if view.plot_data.analysis and not view.is_grouped:
        if len(view.keys) > _MAX_CARDS:
            yield _build_parameter_table(view)
    elif tables := list(build_group_tables(view, MAX_TABLE_ROWS)):
        yield from tables
    elif view.plot_data.analysis and not with_charts:
        # The parameters are too many for columns, and the terminal has no chart of them.
        yield _build_parameter_table(view)


def _build_parameter_table(view: View) -> Table:
    """Return a table with a row for each parameter in each group, up to `MAX_TABLE_ROWS`."""
    rows: list[list[Text]] = []
    for key, label in islice(product(view.keys, view.labels), MAX_TABLE_ROWS):
        estimate = view.read_estimates(key)[label]
        title = [view.format_group_prefix(label), view.formatter.format_parameter(key)]
        rows.append([capitalize_text(title), estimate.point, estimate.interval])
    limit_note = format_limit_note(len(rows), len(view.keys) * len(view.plot_data.groups))
    head = ["Parameter", "Estimate", f"{view.formatter.coverage} interval"]
    return Table(f"Estimates{limit_note}", head, rows)


def build_group_tables(view: View, max_rows: int) -> Iterator[Block]:
    """Yield tables with a row per group: its estimates, answers and verdict."""
    # A question about one of several analyses may have a different grouping.
    tables: dict[tuple[str, ...], list[_Column]] = {}
    for column in _iterate_columns(view):
        tables.setdefault(tuple(column.cells)[:max_rows], []).append(column)
    for labels, columns in tables.items():
        is_main_grouping = list(labels) == view.labels[:max_rows]
        scope = describe_groups(view, len(labels)) if is_main_grouping else "other groups"
        caption = [capitalize_text(scope)]
        if any(column.has_intervals for column in columns):
            caption.append(f", with {view.formatter.coverage} intervals")
        head = ["Group", *(column.title for column in columns)]
        rows = [[view.formatter.format_label(g), *(c.cells[g] for c in columns)] for g in labels]
        yield Table(caption, head, rows, [k for k, title in enumerate(head) if title == "Verdict"])


class _Column(NamedTuple):
    title: Text
    cells: Mapping[str, Text]
    has_intervals: bool = False


def _iterate_columns(view: View) -> Iterator[_Column]:
    formatter = view.formatter
    if view.has_comparison and not overview.is_parameter_compared(view):
        yield _build_estimate_column(overview.format_compared_title(view), view.compared_estimates)
    for key in view.keys if view.plot_data.analysis and len(view.keys) <= 3 else ():
        title = capitalize_text(formatter.format_parameter(key))
        yield _build_estimate_column(title, view.read_estimates(key))
    for name in view.spec.questions:
        title, answers = formatter.format_title(name), key_metrics.read_question(name, view)
        values = {item.group: item for item in answers if item.group is not None}
        if estimates := {group: item.estimate for group, item in values.items() if item.estimate}:
            yield _build_estimate_column(title, estimates)
        elif values:
            yield _Column(title, {group: item.text for group, item in values.items()})
    if view.has_comparison and len(view.plot_data.groups) > 2:
        p_best = view.read_path("compare", "p_best").items()
        yield _Column("Chance to be best", {g: formatter.format_probability(p) for g, p in p_best})
    if decisions := view.decision.get("groups"):
        cells = {g: formatter.format_label(item["verdict"] or "–") for g, item in decisions.items()}
        yield _Column("Verdict", cells)


def _build_estimate_column(title: Text, estimates: Mapping[str, PointAndInterval]) -> _Column:
    cells = {g: key_metrics.wrap_estimate("", estimate).cell for g, estimate in estimates.items()}
    suffix = " (median)" if any(estimate.use_median for estimate in estimates.values()) else ""
    return _Column([title, suffix], cells, has_intervals=True)
