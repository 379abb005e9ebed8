"""A design's size, error rates and boundary under each alternative prior."""

from collections.abc import Iterator
from functools import partial

from priorly.report import number_format
from priorly.report.blocks import Block
from priorly.report.key_metrics import MetricReader, MetricValue, Role
from priorly.report.rich_text import format_text, to_plain_text
from priorly.report.sections import boundary, design
from priorly.report.view_model import View


def get_error(view: View) -> str | None:
    """Return why the design has no value under this view's prior, if it has none."""
    error: str | None = view.read_path("design", "error")
    return error


def iterate_readers(view: View) -> Iterator[tuple[Role, MetricReader]]:
    """Cover the size needed, each verdict's probability in each scenario, and expected sizes."""
    if not view.spec.design:
        return
    if view.design.find_size:
        yield "design", _read_size
    # The probability of `undecided` is the complement of the others.
    for verdict in dict.fromkeys([design.get_target_verdict(view), *view.spec.decision]):
        for scenario in view.design.scenarios:
            yield "design", partial(_read_probability, scenario, verdict)
    for scenario in view.design.scenarios if view.design.looks else ():
        yield "design", partial(_read_expected_size, scenario)


def build_boundary_tables(view: View) -> list[Block]:
    """Return the boundary where it is the design's main result, which is without scenarios."""
    if not view.spec.design or view.design.scenarios or get_error(view):
        return []
    return list(boundary.build_tables(view))


def _read_size(view: View) -> MetricValue:
    assert view.design.find_size is not None
    if get_error(view):
        return MetricValue("Size needed", "number", "undefined")
    if (size := view.read_path("design", "size")) is None:
        max_size = number_format.format_exact(view.design.find_size.max)
        return MetricValue("Size needed", "number", f"over {max_size}")
    total = sum(view.read_path("design", "sizes").values())
    text = to_plain_text(boundary.format_group_sizes(view, size))
    return MetricValue("Size needed", "number", text, total)


def _read_probability(scenario: str, verdict: str, view: View) -> MetricValue:
    title = design.format_scenario_title(view, scenario, verdict)
    if get_error(view):
        return MetricValue(title, "probability", "undefined")
    result = view.read_path("design", "scenarios", scenario)
    text = design.format_probabilities(view, result, result["verdicts"])[verdict]
    return MetricValue(title, "probability", text, result["verdicts"][verdict], unit="%")


def _read_expected_size(scenario: str, view: View) -> MetricValue:
    title = format_text("{}: expected size", view.formatter.format_title(scenario))
    if get_error(view):
        return MetricValue(title, "number", "undefined")
    size = view.read_path("design", "scenarios", scenario, "expected_size")
    return MetricValue(title, "number", number_format.format_number(size), size)
