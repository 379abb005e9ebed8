"""Formatting of a syntax tree as text that parses back to the same value, or as LaTeX."""

import re
from collections.abc import Mapping

from priorly.expressions.nodes import COMPARISONS, CONNECTIVES, Apply, Name, Node, Number
from priorly.expressions.tokens import NAME_PATTERN

_PRIMARY_PRECEDENCE = 9
_PRECEDENCE = {
    "or": 1,
    "and": 2,
    "not": 3,
    **dict.fromkeys(COMPARISONS, 4),
    **{"+": 5, "-": 5, "*": 6, "/": 6, "neg": 7, "**": 8},
}


def to_text(tree: Node) -> str:
    if isinstance(tree, Number):
        return repr(float(tree.value)).removesuffix(".0")
    if isinstance(tree, Name):
        analysis = "" if tree.analysis is None else f"{_format_name(tree.analysis)}."
        size = "" if tree.size is None else f"({to_text(tree.size)})"
        labels = "".join(f"[{_format_label(label)}]" for label in tree.labels)
        return f"{analysis}{_format_name(tree.name)}{size}{labels}"
    assert isinstance(tree, Apply)
    if tree.op not in _PRECEDENCE:
        return f"{_format_name(tree.op)}({', '.join(map(to_text, tree.args))})"
    operators, operands = _flatten_operands(tree)
    parts = [f"({to_text(node)})" if bracketed else to_text(node) for node, bracketed in operands]
    if tree.op in ("neg", "not"):
        return ("-" if tree.op == "neg" else "not ") + parts[0]
    return _join_operands(parts, [op if op == "**" else f" {op} " for op in operators])


def _join_operands(parts: list[str], separators: list[str]) -> str:
    return "".join(left + part for left, part in zip(["", *separators], parts, strict=True))


def _format_name(name: str) -> str:
    is_identifier = re.fullmatch(NAME_PATTERN, name) and name not in CONNECTIVES
    return name if is_identifier else _quote_string(name)


def _format_label(label: str) -> str:
    return label if re.fullmatch(r"""[^\s\[\]"']+""", label) else _quote_string(label)


def _quote_string(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _get_precedence(node: Node) -> int:
    if isinstance(node, Number) and str(node.value).startswith("-"):
        return _PRECEDENCE["neg"]
    if isinstance(node, Apply) and node.op in _PRECEDENCE:
        return _PRECEDENCE[node.op]
    return _PRIMARY_PRECEDENCE


def _flatten_operands(node: Apply) -> tuple[list[str], list[tuple[Node, bool]]]:
    """Return the operators, and each operand with whether it needs parentheses."""
    if chain := _match_comparison_chain(node):
        sides = [chain[0].args[0], *(link.args[1] for link in chain)]
        operands = [(side, _get_precedence(side) <= _PRECEDENCE["<"]) for side in sides]
        return [link.op for link in chain], operands
    # The lowest precedence that needs no parentheses, for the first operand and for the others.
    min_first = min_other = _PRECEDENCE[node.op]
    if node.op == "**":
        min_first, min_other = min_first + 1, _PRECEDENCE["neg"]
    elif node.op in COMPARISONS:
        min_first = min_other = min_first + 1
    elif node.op in ("-", "/"):
        min_other += 1
    first, *others = node.args
    operands = [(first, _get_precedence(first) < min_first)]
    operands += [(arg, _get_precedence(arg) < min_other) for arg in others]
    return [node.op] * (len(operands) - 1), operands


def _match_comparison_chain(node: Apply) -> list[Apply]:
    """Return the comparisons of `a < b and b < c`, to print as `a < b < c`; else []."""
    links = [arg for arg in node.args if isinstance(arg, Apply) and arg.op in COMPARISONS]
    if node.op != "and" or len(links) != len(node.args):
        return []
    is_chain = all(links[i - 1].args[1] == links[i].args[0] for i in range(1, len(links)))
    return links if is_chain else []


_GREEK = "alpha beta gamma delta theta kappa lambda mu nu pi rho sigma tau phi omega"
_SYMBOLS = {name: f"\\{name}" for name in _GREEK.split()} | {"inf": r"\infty"}
_OPERATORS = {
    "<=": r"\le",
    ">=": r"\ge",
    "==": "=",
    "!=": r"\ne",
    "*": r"\cdot",
    "and": r"\;\text{and}\;",
    "or": r"\;\text{or}\;",
}
_FUNCTIONS = {name: f"\\{name}" for name in ("log", "exp", "sin", "cos", "min", "max")} | {
    "lgamma": r"\log\Gamma",
    "gamma": r"\Gamma",
}
# Renderers disagree on escapes inside \text, so these are shown by their full-width forms.
_LATEX_ESCAPES = str.maketrans("\\{}$&#^~%<>|`", "＼｛｝＄＆＃＾～％＜＞｜｀") | {ord("_"): " "}


def to_latex(tree: Node, symbols: Mapping[str, str] | None = None) -> str:
    """LaTeX for a tree. `symbols` gives the LaTeX of names, such as `{"rate": r"\\lambda"}`."""
    if isinstance(tree, Number):
        mantissa, _, exponent = to_text(tree).replace("inf", r"\infty").partition("e")
        if not exponent:
            return mantissa
        return ("" if mantissa == "1" else rf"{mantissa} \times ") + f"10^{{{int(exponent)}}}"
    if isinstance(tree, Name):
        return _name_to_latex(tree, symbols or {})
    assert isinstance(tree, Apply)
    if tree.op not in _PRECEDENCE or tree.op == "/":
        return _call_to_latex(tree.op, [to_latex(arg, symbols) for arg in tree.args])
    if tree.op == "**":
        base, power = (to_latex(arg, symbols) for arg in tree.args)
        is_primary = _get_precedence(tree.args[0]) == _PRIMARY_PRECEDENCE and "^" not in base
        return f"{{{base if is_primary else _add_parentheses(base)}}}^{{{power}}}"
    operators, operands = _flatten_operands(tree)
    parts = [
        _add_parentheses(to_latex(node, symbols)) if bracketed else to_latex(node, symbols)
        for node, bracketed in operands
    ]
    if tree.op in ("neg", "not"):
        return ("-" if tree.op == "neg" else r"\text{not}\;") + parts[0]
    return _join_operands(parts, [f" {_OPERATORS.get(op, op)} " for op in operators])


def to_latex_text(text: str) -> str:
    """Escape user `text` as a LaTeX text literal that cannot contain commands."""
    escaped = "".join(c if c.isprintable() else " " for c in text.translate(_LATEX_ESCAPES))
    return rf"\text{{{escaped}}}"


def _name_to_latex(node: Name, symbols: Mapping[str, str]) -> str:
    letter = re.fullmatch("[A-Za-z]", node.name)
    latex = symbols.get(node.name) or _SYMBOLS.get(node.name)
    latex = latex or (node.name if letter else to_latex_text(node.name))
    if node.labels:
        latex = f"{{{latex}}}_{{{to_latex_text(', '.join(node.labels))}}}"
    if node.analysis is not None:
        latex = f"{to_latex_text(node.analysis + '.')}{latex}"
    return latex if node.size is None else f"{latex}({to_latex(node.size, symbols)})"


def _call_to_latex(op: str, args: list[str]) -> str:
    match op, args:
        case "/", [numerator, denominator]:
            return rf"\frac{{{numerator}}}{{{denominator}}}"
        case "sqrt", [argument]:
            return rf"\sqrt{{{argument}}}"
        case "abs", [argument]:
            return rf"\left|{argument}\right|"
    return _FUNCTIONS.get(op, to_latex_text(op)) + _add_parentheses(", ".join(args))


def _add_parentheses(latex: str) -> str:
    return rf"\left({latex}\right)"
