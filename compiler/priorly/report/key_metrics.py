"""A report's key metrics, in a form that can be compared across runs."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

from priorly.distributions.joint import Key
from priorly.expressions.nodes import Apply, Name, Node, Number
from priorly.report import number_format
from priorly.report.estimates import PointAndInterval, unify_estimates
from priorly.report.labels import LabelFormatter, is_probability
from priorly.report.number_format import Unit, to_float
from priorly.report.rich_text import (
    Text,
    capitalize_text,
    format_text,
    join_text,
    make_nonbreaking,
    to_plain_text,
)
from priorly.report.view_model import View

MAX_GROUPS = 6
MAX_CONTRASTS = 10
"""The limit on differences and lifts in a report, each of which takes many integrals."""

type Role = Literal["decision", "design", "question", "parameter"]
type MetricReader = Callable[[View], MetricValue]
type ReaderSource = Callable[[View], Iterable[tuple[Role, MetricReader]]]


class MetricValue(NamedTuple):
    """The value of one metric in one run, with its formatted `text`."""

    title: Text
    kind: Literal["estimate", "probability", "number", "choice"]
    text: str
    centre: float = math.nan
    estimate: PointAndInterval | None = None
    unit: Unit = ""
    group: str | None = None
    reference: float = math.nan
    """The value that means no difference."""
    period: float | None = None
    """Set if the value is an angle."""

    @property
    def bounds(self) -> tuple[float, float]:
        return self.estimate.bounds if self.estimate else (math.nan, math.nan)

    @property
    def signed_text(self) -> str:
        return f"+{self.text}" if self.centre > 0 else self.text

    @property
    def cell(self) -> str:
        if self.estimate and self.estimate.is_defined and self.estimate.interval != self.text:
            return f"{self.text} ({make_nonbreaking(self.estimate.interval)})"
        return self.text

    def format_heading(self, formatter: LabelFormatter) -> Text:
        return [self.title, formatter.format_suffix("for", self.group)]


def wrap_estimate(title: Text, estimate: PointAndInterval, **fields: Any) -> MetricValue:
    text, centre = estimate.point, estimate.centre
    return MetricValue(title, "estimate", text, centre, estimate, estimate.unit, **fields)


def wrap_probability(title: Text, value: Any, formatter: LabelFormatter) -> MetricValue:
    text = formatter.format_probability(value)
    return MetricValue(title, "probability", text, to_float(value), unit="%")


def wrap_answer(
    title: Text,
    node: Node,
    answer: Mapping[str, Any],
    formatter: LabelFormatter,
    is_discrete: bool = False,
) -> MetricValue:
    """Convert an entry of `answers`, to no more digits than its error allows."""
    unit = formatter.infer_unit(node)
    if "value" not in answer:
        estimate = formatter.build_estimate(answer, unit, is_discrete)
        return wrap_estimate(title, estimate, reference=_get_reference_value(node))
    value, error = to_float(answer["value"]), to_float(answer.get("error"))
    digits, is_qmc = formatter.digits, answer.get("method") == "qmc"
    if is_probability(node):
        if is_qmc:
            formatted = number_format.format_inexact_probability(value, error, digits)
        else:
            formatted = number_format.format_probability(value, answer.get("log10"), digits)
        return MetricValue(title, "probability", formatted, value, unit="%")
    digits = number_format.limit_digits(value, error, digits) if is_qmc else digits
    if value.is_integer() and 0 < abs(value) < 1e9:
        text = number_format.format_exact(value, unit=unit)
    else:
        text = number_format.format_extended(value, answer.get("log10"), digits, unit)
    return MetricValue(title, "number", text, value, unit=unit)


def _get_reference_value(node: Node) -> float:
    """Return the value of `node` that means no difference: 0, 1, or NaN if it is no contrast."""
    match node:
        case Apply("-", (Name(), Name()) | (Number(1), Apply("/")) | (Apply("/"), Number(1))):
            return 0
        case Apply("/", (Name(), Name())):
            return 1
    return math.nan


def read_question(name: str, view: View) -> list[MetricValue]:
    """Return the answer to question `name`: one value, or one per shown group."""
    answer, formatter = view.read_path("answers", name), view.formatter
    tree, is_discrete = view.spec.questions[name].tree, view.plot_data.is_discrete(name)
    values = {
        group: wrap_answer(formatter.format_title(name), tree, item, formatter, is_discrete)
        for group, item in answer.get("groups", {"": answer}).items()
    }
    estimates = unify_estimates(
        {group: item.estimate for group, item in values.items() if item.estimate}
    )
    values |= {
        g: wrap_estimate(values[g].title, e, reference=values[g].reference)
        for g, e in estimates.items()
    }
    is_grouped = list(values) not in ([""], ["all"])
    period = view.get_period(tree)
    return [
        item._replace(group=group if is_grouped else None, period=period)
        for group, item in values.items()
    ]


def iterate_answers(view: View) -> Iterator[tuple[str, MetricValue]]:
    return ((name, value) for name in view.spec.questions for value in read_question(name, view))


def read_p_best(view: View) -> dict[str, float]:
    """Return the probability of being best for every group, shown or not."""
    p_best = view.read_path("compare", "p_best", groups=range(len(view.plot_data.groups)))
    return {label: to_float(p) for label, p in p_best.items()}


def find_best_group(view: View, excluded: str | None = None) -> str:
    """Return the group most likely to be best, other than `excluded`; the first in a tie."""
    probabilities = read_p_best(view)
    others = [label for label in probabilities if label != excluded]
    return max(others, key=lambda label: float(f"{probabilities[label]:.7g}"))


def read_contrast(field: str, group: str, view: View, batch: Sequence[str] = ()) -> MetricValue:
    """Return `p_beats_baseline`, `difference` or `lift` (`field`) of `group` against the baseline.

    The groups in `batch` are computed in the same call and cached.
    """
    assert view.spec.compare is not None
    formatter = view.formatter
    indices = [view.get_group_index(label) for label in batch or [group]]
    contrast = view.read_path("compare", field, groups=indices)[group]
    if field == "p_beats_baseline":
        title = ["Chance to beat ", formatter.format_name(str(view.spec.compare.baseline))]
        return wrap_probability(title, contrast, formatter)._replace(group=group)
    difference_unit: Unit = "points" if formatter.infer_unit(view.compared_node) else ""
    estimate = formatter.build_estimate(contrast, "%" if field == "lift" else difference_unit)
    return wrap_estimate(capitalize_text(field), estimate, group=group, reference=0)


def select_contrast_field(view: View) -> str:
    """Return `lift` if the compared quantity's intervals are positive, else `difference`."""
    assert view.spec.compare is not None
    if view.get_period(view.compared_node):
        return "difference"
    lows = {label: estimate.bounds[0] for label, estimate in view.compared_estimates.items()}
    is_positive = lows.get(str(view.spec.compare.baseline), 1) > 0
    return "lift" if is_positive and all(low >= 0 for low in lows.values()) else "difference"


def get_group_verdicts(view: View) -> dict[str, str | None]:
    """Return the verdict of every group, shown or not; empty unless each group has its own."""
    all_groups = range(len(view.plot_data.groups))
    return view.read_path("decision", "groups", "verdict", groups=all_groups) or {}


def group_by_verdict(view: View) -> dict[str, list[str]]:
    """Return the group labels by verdict, in rule order; empty without per-group verdicts."""
    groups: dict[str, list[str]] = {name: [] for name in view.spec.decision}
    for label, name in get_group_verdicts(view).items():
        if name is not None:
            groups.setdefault(name, []).append(label)
    return {name: labels for name, labels in groups.items() if labels}


class Metric(NamedTuple):
    """A value in the main run, and a reader of it under another prior or on other rows."""

    main: MetricValue
    read: MetricReader
    role: Role

    @property
    def is_expensive(self) -> bool:
        """Whether it is a derived quantity, whose quantiles take many integrals."""
        return self.main.kind == "estimate" and self.role != "parameter"


def collect_metrics(view: View) -> list[Metric]:
    """Return the metrics of the first `MAX_GROUPS` groups, with parameter estimates last."""
    metrics = iterate_metrics(view, partial(_iterate_readers, MAX_GROUPS))
    return sorted(metrics, key=lambda metric: metric.role == "parameter")


def iterate_metrics(view: View, source: ReaderSource) -> Iterator[Metric]:
    """Lazily yield a metric for each reader that `source` gives for each part of `view`."""
    for index, part in enumerate(view.parts):
        for role, read in source(part):
            read_part = partial(_read_in_part, index, read)
            yield Metric(read_part(view), read_part, role)


def _iterate_readers(max_groups: int | None, view: View) -> Iterator[tuple[Role, MetricReader]]:
    """Cover the first `max_groups` groups shown; if None, all of them and every parameter."""
    if not view.is_planning:
        yield from (("decision", read) for read in _iterate_decision_readers(view))
    for name in view.spec.questions:
        for index in range(len(read_question(name, view)[:max_groups])):
            yield "question", partial(_read_answer, name, index)
    if view.plot_data.analysis and not view.is_planning:
        labels = view.labels[:max_groups]
        max_keys = None if max_groups is None else max(max_groups // len(labels), 1)
        for key in view.keys[:max_keys]:
            yield from (("parameter", partial(_read_parameter, key, label)) for label in labels)


def iterate_all_readers(view: View) -> Iterator[tuple[Role, MetricReader]]:
    """Cover every answer and comparison of every group shown, the costliest last."""
    yield from _iterate_readers(None, view)
    if view.plot_data.analysis and not view.is_planning:
        for name in view.read_path("hyperparameters") or ():
            yield "parameter", partial(_read_hyperparameter, name)
    if not view.has_comparison or len(view.plot_data.groups) == 2:
        return
    assert view.spec.compare is not None
    yield from (("decision", partial(_read_group_p_best, label)) for label in view.labels)
    if (baseline := view.spec.compare.baseline) is not None:
        others = [label for label in view.labels if label != baseline]
        batches = {"p_beats_baseline": others, select_contrast_field(view): others[:MAX_CONTRASTS]}
        for field, batch in batches.items():
            for label in batch:
                yield "decision", partial(_read_titled_contrast, field, label, batch=batch)


def _read_in_part(index: int, read: MetricReader, view: View) -> MetricValue:
    part = view.parts[index]
    value = read(part)
    if part.name is None:
        return value
    return value._replace(title=[value.title, part.formatter.format_suffix("in", part.name)])


def _iterate_decision_readers(view: View) -> Iterator[MetricReader]:
    if view.decision:
        yield read_verdict
    if not (compare := view.spec.compare) or not view.has_comparison:
        return
    if compare.baseline is None or len(view.plot_data.groups) > 2:
        yield _read_best_group
        yield partial(_read_group_p_best, find_best_group(view))
    if compare.baseline is not None:
        for field in ("p_beats_baseline", select_contrast_field(view)):
            yield partial(_read_titled_contrast, field, find_best_group(view, compare.baseline))


def _read_titled_contrast(
    field: str, group: str, view: View, batch: Sequence[str] = ()
) -> MetricValue:
    value = read_contrast(field, group, view, batch)
    if value.kind != "probability":
        return value
    assert view.spec.compare is not None
    names = map(view.formatter.format_name, (group, str(view.spec.compare.baseline)))
    return value._replace(title=format_text("Chance that {} beats {}", *names), group=None)


def read_verdict(view: View) -> MetricValue:
    label = view.formatter.format_label
    if "verdict" in view.decision:
        verdict = view.decision["verdict"] or "undefined"
        return MetricValue("Verdict", "choice", to_plain_text(label(verdict)))
    counts = ([f"{len(groups):,} ", label(name)] for name, groups in group_by_verdict(view).items())
    return MetricValue("Verdicts", "choice", to_plain_text(join_text(counts, ", ")))


def _read_best_group(view: View) -> MetricValue:
    best = (
        view.formatter.format_label(find_best_group(view)) if view.has_comparison else "undefined"
    )
    return MetricValue("Most likely best", "choice", to_plain_text(best))


def _read_group_p_best(group: str, view: View) -> MetricValue:
    p_best = view.get_or_compute("p_best", partial(read_p_best, view))[group]
    return wrap_probability("Chance to be best", p_best, view.formatter)._replace(group=group)


def _read_answer(name: str, index: int, view: View) -> MetricValue:
    return view.get_or_compute(("question", name), partial(read_question, name, view))[index]


def _read_parameter(key: Key, label: str, view: View) -> MetricValue:
    title = capitalize_text(view.formatter.format_parameter(key))
    estimates = view.get_or_compute(("estimates", key), partial(view.read_estimates, key))
    group = label if view.is_grouped else None
    return wrap_estimate(title, estimates[label], group=group, period=view.get_period(Name(key[0])))


def _read_hyperparameter(name: str, view: View) -> MetricValue:
    title, summary = f"The population's {name}", view.read_path("hyperparameters", name)
    if summary is None:
        return MetricValue(title, "number", "undefined")
    unit = view.get_unit(view.keys[0]) if name == "mean" else ""
    return wrap_estimate(title, view.formatter.build_estimate(summary, unit))
