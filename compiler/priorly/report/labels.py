"""Display labels, units and phrases for groups, parameters and expressions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from priorly.distributions.joint import Key
from priorly.expressions.nodes import (
    COMPARISONS,
    Apply,
    Name,
    Node,
    Number,
    substitute_nodes,
    walk_tree,
)
from priorly.expressions.printing import to_text
from priorly.family.base import Family
from priorly.report import number_format
from priorly.report.estimates import PointAndInterval
from priorly.report.number_format import Unit, Value
from priorly.report.rich_text import (
    Text,
    as_code,
    as_name,
    as_verbatim,
    capitalize_text,
    format_text,
    join_list,
    to_plain_text,
)
from priorly.spec.model import DataSpec, ReportSpec, Spec

_RELATIONS = dict(
    zip(COMPARISONS, ("below", "at most", "above", "at least", "exactly", "not"), strict=True)
)
_STATISTICS = {"E": "expected value", "SD": "standard deviation", "Var": "variance"}


@dataclass(frozen=True)
class LabelFormatter:
    report: ReportSpec
    families: Mapping[str | None, Family]
    """By analysis name. None is the key of the analysis that unprefixed names refer to."""
    spec: Spec

    @property
    def coverage(self) -> str:
        return number_format.format_exact(self.spec.level, 12, "%")

    @property
    def digits(self) -> int:
        return self.report.digits or number_format.DEFAULT_DIGITS

    def format_coverage(self, is_discrete: bool) -> str:
        """Format the level as a lower bound if `is_discrete`, since the interval may hold more."""
        return f"at least {self.coverage}" if is_discrete else self.coverage

    def format_label(self, name: str) -> Text:
        """Format the name of a group, analysis, verdict or prior for a heading or table cell."""
        return as_verbatim(self.report.labels.get(name, name))

    def format_name(self, name: str) -> Text:
        """Like `format_label`, but emphasized for use inside a sentence."""
        return as_name(self.report.labels.get(name, name))

    def format_suffix(self, preposition: str, name: str | None) -> Text:
        """Return ` <preposition> <name>`, or "" without a `name`."""
        return [f" {preposition} ", self.format_name(name)] if name else ""

    def format_identifier(self, name: str) -> str:
        """Format a user-defined name, such as a scenario's, with spaces for underscores."""
        return self.report.labels.get(name, name.replace("_", " ").strip() or name)

    def format_title(self, question: str) -> Text:
        text = question.replace("_", " ").strip()
        return self.report.labels.get(question) or (
            capitalize_text(text) if len(text) > 2 else question
        )

    def format_parameter(self, key: Key, analysis: str | None = None) -> Text:
        name, *labels = key
        text = self.report.labels.get(name) or self.families[analysis].words.get(name)
        text = text or ("parameter θ" if name == "theta" else None)
        suffix = format_text(" ({})", join_list(map(self.format_label, labels))) if labels else ""
        return [text or as_verbatim(name.replace("_", " ")), suffix]

    def format_size(self, size: Value, analysis: str | None = None, digits: int = 6) -> str:
        """Format `size` with the family's unit: trials, observations or units of exposure."""
        family = self.families[analysis]
        data = (self.spec.analyses[analysis] if analysis else self.spec).data
        singular, plural = (
            Family.unit if data and _has_implicit_exposure(family, data) else family.unit
        )
        plural = self.get_field_label(family.counted_by) or plural
        return f"{number_format.format_exact(size, digits)} {singular if size == 1 else plural}"

    def get_field_label(self, field: str) -> str | None:
        """Return the user's label for the data `field`, such as `patients` for trials, or None."""
        reserved = [*self.spec.questions, *self.spec.analyses, *self.spec.decision]
        reserved += [name for family in self.families.values() for name in family.inferred]
        return None if field in reserved else self.report.labels.get(field)

    def build_estimate(
        self, summary: Mapping[str, Any], unit: Unit = "", is_discrete: bool = False
    ) -> PointAndInterval:
        return PointAndInterval(summary, self.report.digits, unit, is_discrete)

    def format_probability(self, value: Value, log10: Value = None) -> str:
        return number_format.format_probability(value, log10, self.digits)

    def infer_unit(self, node: Node) -> Unit:
        """Infer the display unit of `node`, which is "" unless `report.percent` is set.

        Proportions and relative changes such as `1 - a/b` get `%`, and differences of proportions
        `points`.
        """
        if not self.report.percent:
            return ""
        match node:
            case Name():
                family, name = self._resolve_name(node)
                domain = family.inferred.get(name) if family else None
                return "%" if domain and (domain.low, domain.high) == (0, 1) else ""
            case Apply("P"):
                return "%"
            case Apply("-", (Number(1), Apply("/")) | (Apply("/"), Number(1))):
                return "%"
            case Apply("/", (Apply("-", operands), denominator)) if denominator in operands:
                return "%"
            case Apply("-" | "+" as op, (left, right)):
                units = self.infer_unit(left), self.infer_unit(right)
                if all(units):
                    return "points" if op == "-" or units == ("points", "points") else "%"
                has_constant = isinstance(left, Number) or isinstance(right, Number)
                return max(units) if has_constant else ""
            case Apply("SD", (operand,)):
                return "points" if self.infer_unit(operand) else ""
            case Apply("E" | "Q" | "prior" | "abs" | "neg" | "min" | "max", (operand, *_)):
                return self.infer_unit(operand)
        return ""

    def describe_node(self, node: Node) -> Text:
        """Describe `node` as a noun phrase, or as code where a phrase would not be clearer."""
        match node:
            case Name():
                return self._describe_name(node)
            case Apply("-", (Name() as left, Name() as right)):
                return format_text("{} minus {}", *self._describe_operands(left, right))
            case Apply("/", (Name() as left, Name() as right)):
                return format_text("the ratio of {} to {}", *self._describe_operands(left, right))
            case Apply("P", (event,)):
                event_text = self.describe_event(event)
                noun = "chance" if "probab" in to_plain_text(event_text) else "probability"
                return format_text("the {} that {}", noun, event_text)
            case Apply("E" | "SD" | "Var" as op, (operand,)):
                return format_text("the {} of {}", _STATISTICS[op], self.describe_node(operand))
            case Apply("Q", (operand, Number(0.5))):
                return format_text("the median of {}", self.describe_node(operand))
            case Apply("Q", (operand, Number(level))):
                percent = number_format.format_exact(level, 9, "%")
                return format_text("the {} quantile of {}", percent, self.describe_node(operand))
            case Apply("BF", (Name(first), Name(second))):
                names = map(self.format_name, (first, second))
                return format_text("the Bayes factor for {} against {}", *names)
            case Apply("prior", (operand,)):
                return format_text("{}, before the data", self.describe_node(operand))
        return self._find_user_label(node) or as_code(to_text(node))

    def _find_user_label(self, node: Node) -> Text:
        """Return the user's label for `node`, as a question or the compared quantity, or ""."""
        labels, compare = self.report.labels, self.spec.compare
        for name, question in self.spec.questions.items():
            if question.tree == node and name in labels:
                return f"“{labels[name]}”"
        names = [variable for variable in walk_tree(node) if isinstance(variable, Name)]
        groups = {variable.labels[:1] for variable in names}
        if "compare" not in labels or not compare or not compare.of or len(groups) != 1:
            return ""
        ungrouped: dict[Node, Node] = {
            variable: replace(variable, labels=variable.labels[1:]) for variable in names
        }
        if (group := groups.pop()) and substitute_nodes(node, ungrouped) == compare.of.tree:
            return format_text("the {} for {}", labels["compare"], self.format_name(group[0]))
        return ""

    def describe_event(self, node: Node) -> Text:
        match node:
            case Name(component):
                return format_text("{} is true", self.format_name(component))
            case Apply(
                "and", (Apply("<" | "<=", (low, quantity)), Apply("<" | "<=", (repeated, high)))
            ) if quantity == repeated and _is_constant(low) and _is_constant(high):
                bounds = [self._format_bound(bound, quantity) for bound in (low, high)]
                # For integers, "between" would not say which bounds are inclusive.
                if isinstance(quantity, Name) and quantity.name != "next":
                    return format_text(
                        "{} is between {} and {}", self.describe_node(quantity), *bounds
                    )
            case Apply("and" | "or" as op, parts) if all(_is_comparison(part) for part in parts):
                return join_list(map(self.describe_event, parts), op)
            case Apply(op, (left, right)) if op in COMPARISONS and not _is_constant(left):
                subject, operand = self._describe_operands(left, right)
                if _is_constant(right):
                    operand = self._format_bound(right, left)
                is_equality = op == "==" and not _is_constant(right)
                relation = "equal to" if is_equality else _RELATIONS[op]
                return format_text("{} is {} {}", subject, relation, operand)
        return as_code(to_text(node))

    def describe_threshold(self, comparison: Apply) -> Text:
        """Describe the operator and right operand of `comparison`, as in `above 95%`."""
        left, right = comparison.args
        if not _is_constant(right):
            return [_RELATIONS[comparison.op], " ", self.describe_node(right)]
        if is_probability(left) and isinstance(right, Number):
            return f"{_RELATIONS[comparison.op]} {number_format.format_exact(right.value, 15, '%')}"
        return [_RELATIONS[comparison.op], " ", self._format_bound(right, left)]

    def _format_bound(self, constant: Node, quantity: Node) -> Text:
        match constant:
            case Number(value):
                return number_format.format_exact(value, 15, self.infer_unit(quantity))
            case Apply("neg", (Number(value),)):
                return number_format.format_exact(-value, 15, self.infer_unit(quantity))
        return as_code(to_text(constant))

    def _resolve_name(self, node: Name) -> tuple[Family | None, str]:
        """Return the family of `node`, and its name with `theta` and `expected` resolved."""
        family, name = self.families.get(node.analysis), node.name
        if family and name == "theta" and len(family.inferred) == 1:
            (name,) = family.inferred
        elif family and name == "expected" and family.expected in family.inferred:
            name = name if name in self.report.labels else str(family.expected)
        return family, name

    def is_parameter(self, node: Name) -> bool:
        family, name = self._resolve_name(node)
        if family and name == "expected":
            name = str(family.expected)
        return family is not None and name in family.inferred

    def _split_name(self, node: Name) -> tuple[Text, tuple[str, ...]] | None:
        """Return the noun phrase and the group labels of `node`, or None if it has no phrase."""
        family, name = self._resolve_name(node)
        if family is None:
            return None
        if name in family.inferred:
            rank = next(len(key) - 1 for key in family.keys if key[0] == name)
            split_index = max(len(node.labels) - rank, 0)
            text = self.format_parameter((name, *node.labels[split_index:]), node.analysis)
            return format_text("the {}", text), node.labels[:split_index]
        if name == "expected":
            return f"the {self.report.labels.get(name, 'mean of one observation')}", node.labels
        if name != "next" or (family.labels and not set(node.labels).isdisjoint(family.labels)):
            return None
        if node.size is None:
            return f"the {self.report.labels.get(name, 'next observation')}", node.labels
        if isinstance(node.size, Number):
            size_text = self.format_size(node.size.value, node.analysis)
            return f"the total over the next {size_text}", node.labels
        return None

    def _describe_name(self, node: Name) -> Text:
        if not (split := self._split_name(node)):
            return as_code(to_text(node))
        text, group = split
        label = group[0] if group else None
        return [text, self.format_suffix("in", node.analysis), self.format_suffix("for", label)]

    def _describe_operands(self, left: Node, right: Node) -> tuple[Text, Text]:
        """Describe both nodes; `right` as `that for b` if it differs only in its group."""
        right_text = self.describe_node(right)
        if isinstance(left, Name) and isinstance(right, Name) and left.analysis == right.analysis:
            left_split, split = self._split_name(left), self._split_name(right)
            if split and left_split and split[0] == left_split[0] and split[1]:
                right_text = format_text("that for {}", self.format_name(split[1][0]))
        return self.describe_node(left), right_text


def _has_implicit_exposure(family: Family, data: DataSpec) -> bool:
    """Return whether `data` omits a size field, such as exposure, which is then 1 per row."""
    provided = {name for spec in (data, *data.groups.values()) for name in spec.fields}
    size_field = family.summary_fields.get("n")
    return bool(provided) and size_field == family.counted_by and size_field not in provided


def is_probability(node: Node) -> bool:
    match node:
        case Apply("prior", (operand,)):
            return is_probability(operand)
    return isinstance(node, Apply) and node.op == "P"


def _is_comparison(node: Node) -> bool:
    return isinstance(node, Apply) and node.op in COMPARISONS


def _is_constant(node: Node) -> bool:
    return isinstance(node, Number) or (
        isinstance(node, Apply) and all(map(_is_constant, node.args))
    )
