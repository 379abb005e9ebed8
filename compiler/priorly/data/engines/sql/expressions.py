"""Translates expression trees to SQL. Null represents NaN, and no value raises an error."""

from collections.abc import Iterable, Mapping
from functools import reduce
from math import inf, log, pi

from priorly.data.engines.sql.dialects import Dialect
from priorly.expressions.evaluation import CONSTANTS
from priorly.expressions.nodes import COMPARISONS, Apply, Name, Node, Number

_FUNCTIONS = {
    "+": "({0} + {1})",
    "-": "({0} - {1})",
    "*": "({0} * {1})",
    "/": "({0} / NULLIF({1}, 0))",
    "**": "power({0}, {1})",
    "neg": "(- {0})",
    "abs": "abs({0})",
    "exp": "exp({0})",
    "sin": "sin({0})",
    "cos": "cos({0})",
    "min": "least({0}, {1})",
    "max": "greatest({0}, {1})",
    "sqrt": "CASE WHEN {0} >= 0 THEN sqrt({0}) END",
    "log": "CASE WHEN {0} > 0 THEN ln({0}) WHEN {0} = 0 THEN {lowest} END",
    "xlogy": (
        "CASE WHEN {0} = 0 THEN 0 WHEN {1} > 0 THEN {0} * ln({1}) "
        "WHEN {1} = 0 THEN {0} * {lowest} END"
    ),
    # The rounding of 1 + x is undone by the factor after the logarithm.
    "log1p": (
        "CASE WHEN 1 + {0} = 1 THEN {0} WHEN {0} > -1 THEN ln(1 + {0}) * ({0} / ((1 + {0}) - 1)) "
        "WHEN {0} = -1 THEN {lowest} END"
    ),
    "logit": (
        "CASE WHEN {0} = 0 THEN {lowest} WHEN {0} = 1 THEN - {lowest} "
        "WHEN {0} > 0 AND {0} < 1 THEN ln({0} / (1 - {0})) END"
    ),
}
_STIRLING_COEFFICIENTS = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)
_STIRLING_MIN = 10


class SqlTranslator:
    def __init__(self, dialect: Dialect, numbers: Mapping[str, str], flags: Mapping[str, str]):
        """`numbers` and `flags` give the SQL for each name, by its type."""
        self.dialect = dialect
        self.numbers = numbers
        self.flags = flags

    def translate_predicate(self, node: Node) -> str:
        """Return `node` as a boolean that is never null."""
        if isinstance(node, Number):
            return "(1 = 1)" if node.value else "(1 = 0)"
        if isinstance(node, Name) and node.name in self.flags:
            return self.flags[node.name]
        if isinstance(node, Apply) and node.op == "not":
            return f"(NOT {self.translate_predicate(node.args[0])})"
        if isinstance(node, Apply) and node.op in ("and", "or"):
            return join_balanced(
                node.op.upper(), [self.translate_predicate(arg) for arg in node.args]
            )
        if isinstance(node, Apply) and node.op in COMPARISONS:
            left, right = map(self.translate_number, node.args)
            return f"COALESCE({left} {'=' if node.op == '==' else node.op} {right}, 1 = 0)"
        return f"COALESCE({self.translate_number(node)} != 0, 1 = 0)"

    def translate_number(self, node: Node) -> str:
        literal = self.dialect.format_number
        if isinstance(node, Number):
            return literal(node.value)
        if isinstance(node, Name) and node.name not in self.flags:
            return self.numbers.get(node.name) or literal(CONSTANTS[node.name])
        if not isinstance(node, Apply) or node.op in (*COMPARISONS, "and", "or", "not"):
            predicate = self.translate_predicate(node)
            return f"CASE WHEN {predicate} THEN {literal(1)} ELSE {literal(0)} END"
        args = [self.translate_number(arg) for arg in node.args]
        template = self.dialect.functions.get(node.op)
        if node.op == "lgamma":
            value = template.format(*args) if template else self._build_log_gamma(args[0])
            return (
                f"CASE WHEN {args[0]} > 0 THEN {value} WHEN {args[0]} = 0 THEN {literal(inf)} END"
            )
        if node.op == "**" and node.args[1] == Number(2.0):
            return f"({args[0]} * {args[0]})"
        template = template or _FUNCTIONS[node.op]
        if node.op in ("min", "max"):
            return reduce(template.format, args)
        return template.format(*args, lowest=literal(-inf))

    def _build_log_gamma(self, x: str) -> str:
        """Return SQL for log Γ(x) by Stirling's series, shifting small `x` by Γ(x + 1) = x Γ(x)."""
        literal = self.dialect.format_number

        def build_stirling(z: str) -> str:
            series = literal(_STIRLING_COEFFICIENTS[-1])
            for term in reversed(_STIRLING_COEFFICIENTS[:-1]):
                series = f"({literal(term)} + {series} / {z} / {z})"
            return f"({z} - 0.5) * ln({z}) - {z} + {literal(log(2 * pi) / 2)} + {series} / {z}"

        rising_factorial = " * ".join(f"({x} + {step})" for step in range(_STIRLING_MIN))
        return (
            f"CASE WHEN {x} = 1 OR {x} = 2 THEN 0 WHEN {x} > 1e15 THEN {x} * (ln({x}) - 1) "
            f"WHEN {x} >= {_STIRLING_MIN} THEN {build_stirling(x)} "
            f"ELSE {build_stirling(f'({x} + {_STIRLING_MIN})')} - ln({rising_factorial}) END"
        )


def count_where(predicate: str) -> str:
    return f"count(CASE WHEN {predicate} THEN 1 END)"


def group_by(keys: Iterable[object]) -> str:
    key_list = ", ".join(map(str, keys))
    return f" GROUP BY {key_list}" if key_list else ""


def join_balanced(operator: str, operands: list[str]) -> str:
    """Join `operands` with `operator` as a balanced tree, since engines limit nesting depth."""
    if len(operands) <= 8:
        return f"({f' {operator} '.join(operands)})"
    midpoint = len(operands) // 2
    left = join_balanced(operator, operands[:midpoint])
    right = join_balanced(operator, operands[midpoint:])
    return f"({left} {operator} {right})"
