"""The design section: sample size, error rates and power of the decision rules."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from priorly.expressions.nodes import Name
from priorly.report import number_format
from priorly.report.blocks import Block, Figure, Finding, Findings, Heading, Paragraph, Table
from priorly.report.charts.axis import Axis
from priorly.report.charts.lines import PROBABILITY_AXIS, Series, draw_lines
from priorly.report.formulas import describe_prior_spec
from priorly.report.rich_text import (
    Text,
    as_code,
    as_name,
    as_strong,
    capitalize_text,
    format_text,
    join_list,
    join_text,
)
from priorly.report.sections import boundary
from priorly.report.sections.boundary import format_group_sizes
from priorly.report.sections.method import METHOD_LABELS
from priorly.report.view_model import View
from priorly.result.plot_data import PowerCurve
from priorly.spec.model import PriorSpec, Scenario, Truth

_MAX_CARDS, _MAX_LISTED_LOOKS = 4, 5


def build_answer_blocks(view: View, with_charts: bool) -> Iterator[Block]:
    """Yield the design's blocks for the answer section."""
    scenarios = view.read_path("design", "scenarios")
    if view.design.find_size:
        yield Findings([_build_size_card(view)])
    if scenarios and view.read_path("design", "size") is None:
        yield Paragraph(
            format_text("The chances are for the largest size tried: {}.", describe_study(view))
        )
    elif scenarios and (view.design.looks or not view.design.find_size):
        yield Paragraph(format_text("The study is planned for {}.", describe_study(view)))
    if len(scenarios) > _MAX_CARDS:
        yield _build_characteristics_table(view)
    elif scenarios:
        yield Findings(
            [_build_scenario_card(view, name, result) for name, result in scenarios.items()]
        )
    else:
        yield from boundary.build_tables(view)
    if with_charts:
        yield from _plot_power_by_parameter(view)


def build_section(view: View) -> Iterator[Block]:
    if not view.spec.design or not (scenarios := view.read_path("design", "scenarios")):
        return
    yield Paragraph(
        format_text(
            "The study is planned for {}.{}", describe_study(view), _describe_stopping(view)
        )
    )
    yield _build_characteristics_table(view)
    methods = join_list(
        dict.fromkeys(METHOD_LABELS[result["method"]] for result in scenarios.values())
    )
    error = number_format.format_number(max(result["error"] for result in scenarios.values()), 1)
    yield Paragraph(
        format_text(
            "A verdict's chance is an error rate where the verdict would be wrong, and power where "
            "it would be right. Under an uncertain truth it is an average, or assurance. "
            "Computed by {}, to within {}.",
            methods,
            error,
        ),
        aside=True,
    )
    if _can_stop_early(view):
        yield _build_looks_table(view)
    yield from _plot_power_by_size(view)
    if tables := list(boundary.build_tables(view)):
        yield Heading("The decision boundary", view.heading_level)
        yield from tables


def describe_study(view: View) -> Text:
    """Describe the planned size and looks, as in `30 trials, with a look after 10`."""
    final = view.read_path("design", "sizes")
    total_size = partial(_compute_total_size, view)
    looks = [look for look in view.design.looks if total_size(look) < total_size(final)]
    by_group = any(isinstance(look, Mapping) for look in looks)
    group_count = 1 if by_group else len(final)
    look_sizes = [number_format.format_exact(total_size(look) / group_count) for look in looks]
    if len(looks) > _MAX_LISTED_LOOKS:
        schedule: Text = f"{len(looks)} looks from {look_sizes[0]} to {look_sizes[-1]}"
    else:
        schedule = ["looks after " if len(looks) > 1 else "a look after ", join_list(look_sizes)]
    return [
        format_group_sizes(view, final),
        format_text(", with {}{}", schedule, " in all" if by_group else "") if looks else "",
    ]


def _compute_total_size(view: View, size: Any) -> float:
    group_count = len(view.read_path("design", "sizes"))
    return float(sum(size.values()) if isinstance(size, Mapping) else size * group_count)


def _can_stop_early(view: View) -> bool:
    """Return whether a look can stop the study. A searched size may precede every look."""
    results = view.read_path("design", "scenarios").values()
    return view.design.stop_on != () and any("looks" in scenario for scenario in results)


def _describe_stopping(view: View) -> Text:
    if not _can_stop_early(view):
        return ""
    stops = map(view.formatter.format_name, view.design.stop_on or view.spec.decision)
    return format_text(" It stops early if the verdict at a look is {}.", join_list(stops, "or"))


def get_target_verdict(view: View) -> str:
    """Return the verdict whose probability is the study's power."""
    search = view.design.find_size
    return search.verdict if search else next(iter(view.spec.decision))


def _build_size_card(view: View) -> Finding:
    search, formatter = view.design.find_size, view.formatter
    assert search is not None
    if search.scenario is None:
        given = join_list(
            _describe_given_field(view, name, value) for name, value in search.given.items()
        )
        goal = format_text(
            "the verdict is {} when {}", formatter.format_name(search.verdict), given
        )
    else:
        goal = format_text(
            "the chance of {} is at least {} under {}",
            formatter.format_name(search.verdict),
            number_format.format_exact(search.at_least, 9, "%"),
            as_name(formatter.format_identifier(search.scenario)),
        )
    size, stable = view.read_path("design", "size"), view.read_path("design", "stable_size")
    max_size = number_format.format_exact(search.max)
    if size is None:
        text = format_text(
            "There is no size up to {} at which {}. A larger {} helps only if more data make "
            "that verdict more likely.",
            max_size,
            goal,
            as_code("max"),
        )
        return Finding("Size needed", f"over {max_size}", text)
    caveat: Text = ""
    brief: Text = ""
    if stable is None:
        caveat = brief = f"it does not go on holding up to {max_size}"
    elif stable != size:
        brief = format_text("it holds from {} up to {}", format_group_sizes(view, stable), max_size)
        caveat = format_text(
            "some larger sizes fall short; it holds from {} up to {}, the limit of the search",
            as_strong(format_group_sizes(view, stable)),
            max_size,
        )
    text = format_text("The smallest size at which {}.", goal)
    if caveat:
        text = [text, " ", capitalize_text(caveat), "."]
    return Finding("Size needed", format_group_sizes(view, size), text, brief)


def _describe_given_field(view: View, field: str, value: float) -> str:
    label = view.formatter.get_field_label(field) or field.replace("_", " ")
    is_count = value % 1 == 0 and label.endswith("s") and field != "sum_squares"
    return f"the {'number of ' if is_count else ''}{label} is {number_format.format_exact(value)}"


def format_probabilities(
    view: View, scenario: Mapping[str, Any], verdicts: Mapping[str, float]
) -> dict[str, str]:
    """Format the probabilities in `verdicts` to no more digits than the scenario's error allows."""
    return {
        name: number_format.format_inexact_probability(p, scenario["error"], view.formatter.digits)
        for name, p in verdicts.items()
    }


def _build_scenario_card(view: View, name: str, result: Mapping[str, Any]) -> Finding:
    formatter, target = view.formatter, get_target_verdict(view)
    probabilities = format_probabilities(view, result, result["verdicts"])
    value = probabilities.pop(target)
    details: list[Text] = []
    if len(probabilities) > 1:
        details += ([formatter.format_name(other), " ", p] for other, p in probabilities.items())
    if _can_stop_early(view):
        details.append(format_text("on average, {}", _format_expected_size(view, result)))
    text = [capitalize_text(_describe_scenario(view, view.design.scenarios[name])), "."]
    return Finding(format_scenario_title(view, name, target), value, text, join_text(details, "; "))


def format_scenario_title(view: View, scenario: str, verdict: str) -> Text:
    formatter = view.formatter
    return [formatter.format_title(scenario), ": chance of ", formatter.format_name(verdict)]


def _format_expected_size(view: View, result: Mapping[str, Any]) -> Text:
    size = result["expected_size"]
    rounded = round(size) if size >= 100 else float(f"{size:.3g}")
    return [boundary.format_size(view, rounded), _describe_size_scope(view)]


def _describe_size_scope(view: View) -> str:
    """Return the suffix that says whether an expected size is a total or per group."""
    if len(view.read_path("design", "sizes")) == 1:
        return ""
    search = view.design.find_size
    by_group = search.ratio if search else isinstance(view.design.size, Mapping)
    return " in all" if by_group else " in each group"


def _describe_scenario(view: View, scenario: Scenario) -> Text:
    formatter, family = view.formatter, view.analysis.family
    scalar_key = family.keys[0] if len(family.keys) == 1 else None

    if scenario.truth in ("prior", "posterior"):
        return "averaged over the prior" if scenario.truth == "prior" else "given the data so far"

    def describe_truth(truth: Truth | None) -> Text:
        match truth:
            case "prior":
                return "as uncertain as the prior has it"
            case "posterior":
                return "as the data so far have it"
            case PriorSpec():
                return f"drawn from {describe_prior_spec(truth)}"
            case Mapping():
                return join_list(_format_true_value(name, value) for name, value in truth.items())
        return number_format.format_exact(truth, 4, view.get_unit(scalar_key) if scalar_key else "")

    phrases = [
        format_text("{} for {}", describe_truth(truth), formatter.format_name(g))
        for g, truth in scenario.groups.items()
    ]
    scope = " in every group" if view.is_grouped else ""
    subject = ["the true ", formatter.format_parameter(scalar_key)] if scalar_key else "the truth"
    truth = join_list(phrases) or [describe_truth(scenario.truth), scope]
    return format_text("if {} is {}", subject, truth)


def _format_true_value(name: str, value: Any) -> Text:
    if isinstance(value, Mapping):
        return [name, " (", join_list(_format_true_value(*entry) for entry in value.items()), ")"]
    return f"{name} {number_format.format_exact(value)}"


def _build_characteristics_table(view: View) -> Table:
    formatter, results = view.formatter, view.read_path("design", "scenarios")
    stops_early = _can_stop_early(view)
    rows = [
        [
            formatter.format_title(name),
            *format_probabilities(view, result, result["verdicts"]).values(),
            *([number_format.format_number(result["expected_size"])] if stops_early else []),
            capitalize_text(_describe_scenario(view, view.design.scenarios[name])),
        ]
        for name, result in results.items()
    ]
    verdicts = map(formatter.format_label, next(iter(results.values()))["verdicts"])
    size_head = [f"Expected size{_describe_size_scope(view)}"] if stops_early else []
    head = ["Scenario", *verdicts, *size_head, "Truth"]
    return Table("The chance of each verdict", head, rows, text_columns=(len(head) - 1,))


def _build_looks_table(view: View) -> Table:
    formatter, rows = view.formatter, []
    verdicts = [*view.spec.decision, "undecided"]
    for name, result in view.read_path("design", "scenarios").items():
        for look in result["looks"]:
            probabilities = format_probabilities(view, result, look["verdicts"])
            cells = [probabilities[v] if look["verdicts"][v] else "–" for v in verdicts]
            sizes = format_group_sizes(view, look["sizes"], with_unit=False)
            rows.append([formatter.format_title(name), sizes, *cells])
    head = ["Scenario", "After", *map(formatter.format_label, verdicts)]
    return Table("The chance of ending at each look", head, rows, text_columns=(1,))


def _plot_power_by_parameter(view: View) -> Iterator[Figure]:
    curve, formatter = view.plot_data.get_power_curves()[0], view.formatter
    if curve is None or len(curve.x) < 2:
        return
    scope = view.format_group_suffix(curve.group)
    subject = format_text("true {}{}", formatter.format_parameter((str(curve.parameter),)), scope)
    series = [
        Series(formatter.format_label(name), curve.x, curve.verdicts[name])
        for name in view.spec.decision
    ]
    title = ["Chance of ", series[0].label if len(series) == 1 else "each verdict"]
    reference_xs = sorted(set(curve.markers.values()))
    names = [
        as_name(formatter.format_identifier(name))
        for name in sorted(curve.markers, key=curve.markers.__getitem__)
    ]
    caption = [format_text("{} against the {}.", title, subject)]
    if curve.scenario:
        scenario = as_name(formatter.format_identifier(curve.scenario))
        caption += [" Other groups are as under ", scenario, "."]
    if names:
        caption += [" Dashed lines mark the scenarios on this curve: ", join_list(names), "."]
    axis = Axis.from_values(curve.x, formatter.infer_unit(Name(str(curve.parameter))), log=False)
    alt = [caption, _describe_curve(view, curve, axis)]
    titles = capitalize_text(subject), title
    chart = draw_lines(series, axis, PROBABILITY_AXIS, titles, alt, reference_xs=reference_xs)
    yield Figure(chart, caption)


def _plot_power_by_size(view: View) -> Iterator[Figure]:
    curve = view.plot_data.get_power_curves()[1]
    formatter, search = view.formatter, view.design.find_size
    if curve is None or len(curve.x) < 2:
        return
    sizes = [view.read_path("design", "size"), view.read_path("design", "stable_size")]
    reference_xs = sorted({_get_min_group_size(size) for size in sizes if size is not None})
    # The search extends far beyond the size found, where the curve is flat.
    max_size = min(curve.x[-1], 2 * max(reference_xs, default=math.inf))
    axis = Axis.from_values([curve.x[0], max_size], log=False)
    in_range = curve.x <= axis.high
    probabilities = curve.verdicts[get_target_verdict(view)][in_range]
    series = Series("", curve.x[in_range], probabilities)
    title = format_text("Chance of {}", formatter.format_label(get_target_verdict(view)))
    has_unequal_sizes = len(set(view.read_path("design", "sizes").values())) > 1
    x_title = [capitalize_text(boundary.describe_size_unit(view))]
    if has_unequal_sizes or view.is_grouped:
        x_title.append(" in the smallest group" if has_unequal_sizes else " in each group")
    marked = "the size planned"
    if search:
        marked = "the goal and the sizes found" if reference_xs else "the goal"
    scenario = as_name(formatter.format_identifier(str(curve.scenario)))
    caption = [title, " against the size, under ", scenario, f". Dashed lines mark {marked}."]
    has_dips = (probabilities[1:] < probabilities[:-1] - 1e-3).any()
    if has_dips and probabilities[-1] > probabilities[0]:
        caption.append(" Counts are whole, so one more observation can lower the chance.")
    level = search.at_least if search and search.at_least else math.nan
    alt = [caption, _describe_curve(view, curve, axis)]
    chart = draw_lines([series], axis, PROBABILITY_AXIS, (x_title, title), alt, level, reference_xs)
    yield Figure(chart, caption)


def _get_min_group_size(size: Any) -> float:
    return float(min(size["groups"].values()) if isinstance(size, Mapping) else size)


def _describe_curve(view: View, curve: PowerCurve, axis: Axis) -> Text:
    """Return alt text with the first, middle and last points of `curve`."""
    in_range = curve.x <= axis.high
    x, y = curve.x[in_range], curve.verdicts[get_target_verdict(view)][in_range]
    phrases = (
        f"{view.formatter.format_probability(y[k])} at "
        + number_format.format_number(x[k], unit=axis.unit, trim=True)
        for k in (0, len(x) // 2, -1)
    )
    verdict = view.formatter.format_name(get_target_verdict(view))
    return format_text(" The chance of {} is {}.", verdict, join_list(phrases))
