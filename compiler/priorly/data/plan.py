"""Row filtering and validation for one analysis, as expressions that any engine evaluates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, isfinite
from typing import Any

from priorly.data import cells, dates
from priorly.data.columns import ColumnConversion
from priorly.data.error_values import ERROR_VALUES
from priorly.data.options import get_option_location
from priorly.data.request import DataRequest
from priorly.errors import SourceLocation, suggest_choices
from priorly.expressions.nodes import Apply, Name, Node, Number, walk_tree
from priorly.family.domains import Domain
from priorly.family.formulas import FieldBinding, bind_known_values, expand_formula, get_components
from priorly.family.statistics import Form, Rule, Tally
from priorly.spec.model import Condition, DataSpec

type Binding = str | Mapping[str, str]
"""The column of a field or, for a vector field, a mapping from label to column."""

FALSE, TRUE = Number(0.0), Number(1.0)
_ROUNDING_OFFSET = Number(2.0**52)
_SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class RowCheck:
    """A row constraint: that a cell is in `domain`, or that a family's `rule` holds."""

    predicate: Node
    columns: tuple[str, ...]
    domain: Domain | None = None
    rule: Rule | None = None


@dataclass(frozen=True)
class LabelFilter:
    """A condition that lists labels, which are expected to occur in `column`."""

    column: str
    condition: Condition

    @property
    def spellings(self) -> tuple[str, ...]:
        return tuple(s for value in self.condition.values for s in cells.list_spellings(value))

    @property
    def similar_labels(self) -> tuple[str, ...]:
        """The labels whose occurrence, in any case, a scan must report."""
        synonyms = (s for value in self.condition.values for s in cells.list_synonyms(value))
        return (*self.spellings, *synonyms)


NUMBER = Domain("a number")
DATE = Domain("a date", kind="label")
PRESENT = Domain("present", kind="label")


class ScanPlan:
    """One analysis of one table. Each row is excluded by `where`, skipped, used or invalid."""

    def __init__(
        self,
        request: DataRequest,
        data: DataSpec,
        form: Form,
        bindings: Mapping[str, Binding],
        names: Mapping[str, str] | None = None,
    ):
        """`names` maps each column name in the spec to its name in the source."""
        self.data = data
        self.names = names or {}
        self.conversions: dict[str, ColumnConversion] = {}
        self.checks: list[RowCheck] = []
        self.label_filters: list[LabelFilter] = []
        self.labels = _resolve_vector_labels(request.labels, bindings, data)
        self.declared_labels = request.labels
        self.meanings: dict[str, FieldBinding] = bind_known_values(request.known, self.labels)
        self.meanings.update((name, Number(value)) for name, value in form.defaults.items())
        self.field_names = tuple(bindings)
        self.values_column = bindings.get("values")
        self.tally = next((part for part in form.statistics if isinstance(part, Tally)), None)
        self.category: str | None = None
        """The column of the label field that is tallied."""
        self.form = form
        """What an engine aggregates. Tallies are taken afterwards, from the keys."""
        self.value_columns: list[str] = []
        """The columns whose cells enter the statistics."""
        self._missing_tests: list[Node] = []

        if self.tally:
            others = tuple(part for part in form.statistics if part is not self.tally)
            self.form = replace(form, statistics=others)
        if data.success and all(form.fields[name].kind != "binary" for name in bindings):
            raise self.get_location("success").key.build_error(
                "`success` needs a field of 0s and 1s, and these data have none",
                "Remove it, or use `where` to choose rows.",
            )
        exclusions = [
            self._build_exclusion(self.resolve_column(name), condition)
            for name, condition in data.where.items()
        ]
        for name, binding in bindings.items():
            self._bind_field(name, form.fields[name], binding)
        for rule in form.rules:
            for predicate in get_components(expand_formula(rule.condition, self.meanings)):
                self.checks.append(RowCheck(predicate, (), rule=rule))

        self.passes_where = negate_predicate(any_of(exclusions))
        is_missing = any_of(self._missing_tests) if data.missing == "skip" else FALSE
        self.skipped = all_of([self.passes_where, is_missing])
        self.unskipped = all_of([self.passes_where, negate_predicate(is_missing)])
        """The rows that must pass every check."""
        self.valid = all_of([check.predicate for check in self.checks])
        self.used = all_of([self.unskipped, self.valid])

    def get_location(self, key: str) -> SourceLocation:
        return get_option_location(self.data, key)

    def resolve_column(self, spec_name: str) -> str:
        return self.names.get(spec_name, spec_name)

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that rows are grouped by."""
        spec_names = (*self.data.by, self.data.segments, self.data.over)
        columns = [self.resolve_column(name) for name in spec_names if name is not None]
        return tuple(dict.fromkeys([*columns, self.category] if self.category else columns))

    @property
    def number_conversions(self) -> dict[str, str]:
        """The name of a `number` conversion, for each column that has one."""
        return {r.column: name for name, r in self.conversions.items() if r.kind == "number"}

    def get_check_columns(self, check: RowCheck) -> tuple[str, ...]:
        names = (node.name for node in walk_tree(check.predicate) if isinstance(node, Name))
        columns = (self.conversions[name].column for name in names if name in self.conversions)
        return check.columns or tuple(dict.fromkeys(columns))

    def add_conversion(self, conversion: ColumnConversion) -> Name:
        name = f"r{len(self.conversions)}"
        self.conversions[name] = conversion
        return Name(name)

    def _bind_field(self, name: str, domain: Domain, binding: Binding) -> None:
        if isinstance(binding, str):
            if domain.kind == "label":
                self.category = binding
            else:
                self.meanings[name] = self._add_field_column(binding, domain)
            return
        absent = [label for label in self.labels if label not in binding]
        if absent and not (domain.low == 0 and domain.low_included):
            raise self.data.fields[name].location.build_error(
                f"`{name}` lacks `{absent[0]}`", "Give it, or take it out of the model."
            )
        self.meanings[name] = [
            self._add_field_column(binding[label], domain) if label in binding else FALSE
            for label in self.labels
        ]

    def _add_field_column(self, column: str, domain: Domain) -> Node:
        self.value_columns.append(column)
        if domain.kind == "binary" and self.data.success:
            is_readable, predicate = self._compile_condition(column, self.data.success, "blank")
            self._require_readable(is_readable, column, self.data.success)
            return predicate
        kind = "binary" if domain.kind == "binary" else "number"
        value = self._add_value(kind, column, is_count=domain.is_integer and kind == "number")
        self.checks.append(RowCheck(_build_domain_test(value, domain), (column,), domain))
        return value

    def _add_value(
        self, kind: Any, column: str, time_bounds: tuple[float, ...] = (), is_count: bool = False
    ) -> Node:
        blank_is_zero = self.data.missing == "zero" and kind != "time"
        if self.data.missing == "skip":
            self._missing_tests.append(self.add_conversion(ColumnConversion("blank", column)))
        return self.add_conversion(
            ColumnConversion(
                kind,
                column,
                blank_is_zero=blank_is_zero,
                time_bounds=time_bounds,
                is_count=is_count,
            )
        )

    def _build_exclusion(self, column: str, condition: Condition) -> Node:
        is_readable, predicate = self._compile_condition(column, condition, "empty")
        self._require_readable(is_readable, column, condition)
        return all_of([is_readable, negate_predicate(predicate)])

    def _require_readable(self, is_readable: Node, column: str, condition: Condition) -> None:
        domain = (
            PRESENT if not condition.bounds else DATE if _has_date_bounds(condition) else NUMBER
        )
        self.checks.append(RowCheck(is_readable, (column,), domain))

    def _compile_condition(
        self, column: str, condition: Condition, blank_kind: Any
    ) -> tuple[Node, Node]:
        """Return two predicates: that the cell is readable, and that it satisfies `condition`."""
        if condition.bounds:
            bounds = [_parse_bound(key, condition) for key in condition.bounds]
            time_bounds = (
                tuple(threshold for _, threshold in bounds) if _has_date_bounds(condition) else ()
            )
            value = self._add_value("time" if time_bounds else "number", column, time_bounds)
            predicates = [Apply(op, (value, Number(threshold))) for op, threshold in bounds]
            in_bounds = all_of(predicates)
            satisfies = negate_predicate(in_bounds) if condition.negated else in_bounds
            return Apply("==", (value, value)), satisfies
        label_filter = LabelFilter(column, condition)
        self.label_filters.append(label_filter)
        kind: Any = "like" if self.data.ignore_case else "is"
        is_match: Node = self.add_conversion(ColumnConversion(kind, column, label_filter.spellings))
        is_blank = self.add_conversion(ColumnConversion(blank_kind, column))
        is_missing = all_of([is_blank, negate_predicate(is_match)])
        is_filter = blank_kind == "empty"
        errors = tuple(text for text in ERROR_VALUES if is_filter or not cells.is_blank(text))
        is_readable = any_of(
            [
                is_match,
                negate_predicate(self.add_conversion(ColumnConversion("is", column, errors))),
            ]
        )
        if self.data.missing == "zero":
            if "0" in label_filter.spellings or (condition.negated and not is_filter):
                is_match = any_of([is_match, is_missing])
        elif not (condition.negated and is_filter):  # A blank is none of the excluded labels.
            self._missing_tests.append(is_missing)
            is_readable = all_of([is_readable, negate_predicate(is_missing)])
        return is_readable, negate_predicate(is_match) if condition.negated else is_match


def resolve_number_format(
    plans: Sequence[ScanPlan], sample: Callable[[str], Sequence[Any]], separator: str = ""
) -> cells.NumberFormat:
    """Return the table's decimal mark: from `decimal`, or inferred from `sample(column)`."""
    if specified := plans[0].data.decimal:
        return "," if specified == "," else "."
    conversions = (conversion for plan in plans for conversion in plan.conversions.values())
    numeric = dict.fromkeys(r.column for r in conversions if r.is_value and not r.time_bounds)
    checks = (check for plan in plans for check in plan.checks)
    integer_columns = dict.fromkeys(
        c.columns[0] for c in checks if c.domain and c.domain.is_integer
    )
    number_format = cells.infer_number_format(
        [cell for name in numeric for cell in sample(name)],
        [cell for name in integer_columns for cell in sample(name)],
        separator,
    )
    if number_format == "plain" and any(
        cells.has_grouped_thousands(sample(name)) for name in numeric
    ):
        return "ambiguous"
    return number_format


def all_of(predicates: Sequence[Node]) -> Node:
    return _combine_predicates("and", predicates, TRUE, FALSE)


def any_of(predicates: Sequence[Node]) -> Node:
    return _combine_predicates("or", predicates, FALSE, TRUE)


def negate_predicate(predicate: Node) -> Node:
    if predicate is FALSE:
        return TRUE
    return FALSE if predicate is TRUE else Apply("not", (predicate,))


def _combine_predicates(
    op: str, predicates: Sequence[Node], identity: Node, absorbing: Node
) -> Node:
    operands = tuple(predicate for predicate in predicates if predicate is not identity)
    if any(predicate is absorbing for predicate in operands):
        return absorbing
    return Apply(op, operands) if len(operands) > 1 else operands[0] if operands else identity


def _build_domain_test(value: Node, domain: Domain) -> Node:
    if domain.is_integer and (domain.low, domain.high) == (0, 1) and domain.kind == "binary":
        return any_of([Apply("==", (value, FALSE)), Apply("==", (value, TRUE))])
    predicates: list[Node] = []
    if domain.low > -inf:
        predicates.append(Apply(">=" if domain.low_included else ">", (value, Number(domain.low))))
    if domain.high < inf:
        comparison = "<=" if domain.high_included else "<"
        predicates.append(Apply(comparison, (value, Number(domain.high))))
    if domain.is_integer:
        # Doubles from 2^52 up are integers, so adding and subtracting 2^52 rounds.
        magnitude = Apply("min", (Apply("abs", (value,)), _ROUNDING_OFFSET))
        rounded = Apply("-", (Apply("+", (magnitude, _ROUNDING_OFFSET)), _ROUNDING_OFFSET))
        predicates.append(Apply("==", (magnitude, rounded)))
    return all_of(predicates or [Apply("==", (value, value))])


def _has_date_bounds(condition: Condition) -> bool:
    return any(isinstance(bound, str) for bound in condition.bounds.values())


def _parse_bound(key: str, condition: Condition) -> tuple[str, float]:
    """Return the comparison operator and the numeric threshold of the bound `key`."""
    bound, location = condition.bounds[key], condition.location[key]
    op = {"min": ">=", "max": "<=", "above": ">", "below": "<"}[key]
    if not _has_date_bounds(condition):
        return op, float(bound)
    fix = "Write a number, or a date such as 2024-03-31 or 2024-03-31 18:00."
    text = cells.to_label(bound)
    if isinstance(bound, str) and isfinite(number := cells.parse_number(text, "ambiguous")):
        raise location.build_error(
            f"the bound `{text}` is not a plain number", f"Write `{cells.to_label(number)}`."
        )
    try:
        (timestamp,) = dates.parse_dates([text])
    except dates.AmbiguousDateError as error:
        raise location.build_error(f"`{text}` {error}", fix) from None
    if timestamp is None:
        raise location.build_error(f"`{text}` is not a date", fix)
    seconds = dates.to_epoch_seconds(timestamp)
    if ":" not in text and key in ("max", "above"):  # A date without a time covers its entire day.
        op, seconds = "<" if key == "max" else ">=", seconds + _SECONDS_PER_DAY
    return op, seconds


def _resolve_vector_labels(
    declared: tuple[str, ...], bindings: Mapping[str, Binding], data: DataSpec
) -> tuple[str, ...]:
    labels = declared
    for name, binding in bindings.items():
        if not isinstance(binding, str):
            labels = labels or tuple(binding)
            for label in binding.keys() - set(labels):
                location = data.fields[name].location[label].key
                raise location.build_error(
                    f"the model has no `{label}`", suggest_choices(label, labels)
                )
    return labels
