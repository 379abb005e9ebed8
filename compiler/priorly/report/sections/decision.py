"""The decision section: the rules in order, with the value of each condition."""

from collections.abc import Iterator

from priorly.expressions.nodes import COMPARISONS, Apply, Name, Node, walk_tree
from priorly.report import number_format
from priorly.report.blocks import Block, Paragraph, Table
from priorly.report.key_metrics import get_group_verdicts
from priorly.report.labels import is_probability
from priorly.report.number_format import to_float
from priorly.report.rich_text import (
    Text,
    as_code,
    as_strong,
    capitalize_text,
    format_text,
    join_list,
    join_text,
)
from priorly.report.sections.method import flatten_answer
from priorly.report.view_model import View

_MAX_DESCRIBED_CONDITIONS = 2


def build_section(view: View) -> Iterator[Block]:
    rules, formatter = view.spec.decision, view.formatter
    if not rules:
        return
    yield Paragraph(
        format_text(
            "The first rule that holds gives the verdict. If none does, it is {}.",
            formatter.format_name("undecided"),
        )
    )
    if references := [g for g, verdict in get_group_verdicts(view).items() if verdict is None]:
        names = join_list(map(formatter.format_name, references))
        yield Paragraph(
            format_text("There is no verdict for {}: no group is compared with itself.", names)
        )
    verdict = None if view.is_planning else view.decision.get("verdict")
    if verdict is None:
        rows = [[formatter.format_label(name), as_code(rule.text)] for name, rule in rules.items()]
        yield Table("The rules", ["Verdict", "Rule"], rows, text_columns=(1,))
        return
    rows = []
    # The rules after the one that holds are not applied.
    other_status = "not applied" if verdict == "blocked" else "does not hold"
    for name, rule in rules.items():
        status = other_status
        if name == verdict:
            status, other_status = "holds", "not applied"
        values = join_text(dict.fromkeys(_format_operands(view, rule.tree)), "; ")
        rows.append([formatter.format_label(name), as_code(rule.text), values, status])
    yield Table(
        "The rules", ["Verdict", "Rule", "Values found", "Result"], rows, text_columns=(1, 2, 3)
    )


def iterate_conditions(rule: Node) -> Iterator[Apply]:
    """Yield the comparisons in `rule`, except those inside `P(…)`."""
    if isinstance(rule, Apply):
        if rule.op in COMPARISONS:
            yield rule
        else:
            for part in rule.args:
                yield from iterate_conditions(part)


def explain_verdict(view: View, verdict: str) -> Text:
    """Explain `verdict` by its rule's conditions; for `undecided`, by the first rule's."""
    rules, formatter = view.spec.decision, view.formatter
    name = verdict if verdict in rules else next(iter(rules))
    rule = rules[name].tree
    parts = list(iterate_conditions(rule))
    is_conjunction = len(parts) == 1 and parts[0] == rule
    is_conjunction |= isinstance(rule, Apply) and rule.op == "and" and tuple(parts) == rule.args
    is_simple = is_conjunction and len(parts) <= _MAX_DESCRIBED_CONDITIONS
    if not is_simple or not all(_has_variables(part.args[0]) for part in parts):
        if verdict in rules:
            return format_text("The rule {} holds.", as_code(rules[verdict].text))
        names = join_list(map(formatter.format_name, rules), "or")
        return format_text("The data do not meet the rule for {}.", names)
    sentences = (
        format_text(
            "{} is {}; {} needs it {}.",
            capitalize_text(formatter.describe_node(part.args[0])),
            as_strong(next(_format_operands(view, part))),
            formatter.format_name(name),
            formatter.describe_threshold(part),
        )
        for part in parts
    )
    has_other_rules = verdict not in rules and len(rules) > 1
    return join_text([*sentences, "No other rule holds." if has_other_rules else ""])


def _has_variables(operand: Node) -> bool:
    return any(isinstance(node, Name) for node in walk_tree(operand))


def _format_operands(view: View, rule: Node) -> Iterator[str]:
    """Yield each nonconstant operand, with enough digits to distinguish it from its threshold."""
    min_digits = view.formatter.digits
    for condition in iterate_conditions(rule):
        answers = [
            next(iter(flatten_answer(view.evaluate_query(operand)))) for operand in condition.args
        ]
        for operand, answer, other in zip(condition.args, answers, answers[::-1], strict=True):
            if not _has_variables(operand):
                continue
            value = answer["value"]
            digits = number_format.count_distinguishing_digits(value, other["value"], min_digits)
            if is_probability(operand) and digits == min_digits:
                # `format_probability` drops a digit below 10%.
                digits += 1 if to_float(value) < 0.1 else 0
                yield number_format.format_probability(value, answer.get("log10"), digits)
            else:
                unit = "%" if is_probability(operand) else view.formatter.infer_unit(operand)
                yield number_format.format_extended(value, answer.get("log10"), digits, unit)
