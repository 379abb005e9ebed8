"""A recursive-descent parser.

Precedence, lowest first: or, and, not, comparisons, + -, * /, sign, **.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from priorly.expressions.nodes import (
    COMPARISONS,
    Apply,
    ExpressionError,
    Name,
    Node,
    Number,
    get_children,
)
from priorly.expressions.tokens import Token, tokenize

MAX_LENGTH = 50_000
MAX_DEPTH = 50
"""The maximum tree depth, which leaves a recursive traversal 12 stack frames per level."""
MAX_NODES = 50_000
"""Counted as a traversal visits them, so `b` in `a < b < c` counts twice."""

_MAX_UNBALANCED_OPERANDS = 8
_INVERSE = {"+": "-", "-": "+", "*": "/", "/": "*"}


@lru_cache(maxsize=1024)
def parse_expression(text: str) -> Node:
    """Parse `text` to a syntax tree. Raises ExpressionError."""
    if len(text) > MAX_LENGTH:
        cause = f"this expression is longer than the limit of {MAX_LENGTH:,} characters"
        raise ExpressionError(cause, "Split it into several.", (0, 1))
    if not text.strip():
        raise ExpressionError("this expression is empty", "Write one, or remove it.", (0, 1))
    parser = _Parser(text)
    tree = parser.parse_or()
    if parser.lookahead.kind != "end":
        raise parser.build_syntax_error()
    _check_size(tree)
    return tree


class _Parser:
    def __init__(self, text: str):
        self.text = text
        self.tokens = tokenize(text)
        self.position = 0
        self.depth = 0

    @property
    def lookahead(self) -> Token:
        return self.tokens[self.position]

    def consume_token(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def parse_sequence(
        self, parse_operand: Callable[[], Node], *kinds: str
    ) -> tuple[list[Node], list[str]]:
        """Parse operands separated by tokens of `kinds`; return the operands and the operators."""
        operands, operators = [parse_operand()], []
        while self.lookahead.kind in kinds:
            operators.append(self.consume_token().kind)
            operands.append(parse_operand())
        return operands, operators

    def parse_nested(self, parse_inner: Callable[[], Node]) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise _build_depth_error(self.lookahead.span)
        node = parse_inner()
        self.depth -= 1
        return node

    def parse_or(self) -> Node:
        return _build_connective("or", self.parse_sequence(self.parse_and, "or")[0])

    def parse_and(self) -> Node:
        return _build_connective("and", self.parse_sequence(self.parse_not, "and")[0])

    def parse_not(self) -> Node:
        if self.lookahead.kind == "not":
            return _build_unary("not", self.consume_token(), self.parse_nested(self.parse_not))
        operands, operators = self.parse_sequence(self.parse_sum, *COMPARISONS)
        comparisons = [_build_apply(op, *operands[i : i + 2]) for i, op in enumerate(operators)]
        return _build_connective("and", comparisons or operands)

    def parse_sum(self) -> Node:
        return _fold_left(*self.parse_sequence(self.parse_product, "+", "-"))

    def parse_product(self) -> Node:
        return _fold_left(*self.parse_sequence(self.parse_power, "*", "/"))

    def parse_power(self) -> Node:
        if self.lookahead.kind in ("+", "-"):
            sign, operand = self.consume_token(), self.parse_nested(self.parse_power)
            return _build_unary("neg", sign, operand) if sign.kind == "-" else operand
        base = self.parse_primary()
        if self.lookahead.kind != "**":
            return base
        self.consume_token()
        return _build_apply("**", base, self.parse_nested(self.parse_power))

    def parse_primary(self) -> Node:
        token = self.consume_token()
        if token.kind == "number":
            return _parse_number(token)
        if token.kind == "name":
            return self.parse_name(token)
        if token.kind == "(":
            inner = self.parse_nested(self.parse_or)
            self.expect_closing(token)
            return inner if isinstance(inner, Name) else replace(inner, span=self.span_from(token))
        if token.kind == "label":
            fix = "Square brackets follow a name, as in `p[b]`. To group, use round ones."
            raise ExpressionError("this label belongs to no name", fix, token.span)
        where = "at the end" if token.kind == "end" else f"before `{token.text}`"
        cause = f"something is missing {where}"
        raise ExpressionError(cause, "Add a number or a name.", token.span)

    def parse_name(self, first: Token) -> Node:
        analysis, name, size = None, first.text, None
        if self.lookahead.kind == ".":
            dot = self.consume_token()
            if self.lookahead.kind != "name":
                fix = f"Name one of that analysis's quantities, such as `{name}.expected`."
                raise ExpressionError("a name is missing after `.`", fix, dot.span)
            analysis, name = name, self.consume_token().text
        if self.lookahead.kind == "(" and (name == "next" or analysis is None):
            arguments = self.parse_arguments()
            if name != "next":
                return Apply(name, arguments, span=self.span_from(first))
            if len(arguments) != 1:
                fix = "Write `next` for one new observation, or `next(20)` for the total of 20."
                raise ExpressionError("`next(…)` takes one number", fix, self.span_from(first))
            size = arguments[0]
        labels = []
        while self.lookahead.kind == "label":
            labels.append(self.consume_token().text)
        return Name(name, tuple(labels), analysis, size, span=self.span_from(first))

    def parse_arguments(self) -> tuple[Node, ...]:
        opening = self.consume_token()
        arguments: list[Node] = []
        if self.lookahead.kind != ")":
            arguments, _ = self.parse_sequence(lambda: self.parse_nested(self.parse_or), ",")
        self.expect_closing(opening)
        return tuple(arguments)

    def expect_closing(self, opening: Token) -> None:
        if self.lookahead.kind == "end":
            raise ExpressionError("this `(` is never closed", "Add the `)`.", opening.span)
        if self.lookahead.kind != ")":
            raise self.build_syntax_error()
        self.consume_token()

    def span_from(self, first: Token) -> tuple[int, int]:
        return first.span[0], self.tokens[self.position - 1].span[1]

    def build_syntax_error(self) -> ExpressionError:
        """Build the error for an unexpected token after a complete operand."""
        token, previous = self.lookahead, self.tokens[self.position - 1]
        lexeme = self.text[slice(*token.span)]
        cause, fix = f"`{lexeme}` is not expected here", "Remove it."
        if token.kind == ")":
            cause, fix = "this `)` closes nothing", "Remove it, or add the `(`."
        elif token.kind == "," and previous.kind == "number":
            fix = "Write numbers with a decimal point and no separators, such as 1000.5."
        elif token.kind == ",":
            fix = "Commas separate a function's arguments. Join events with `and`."
        elif token.kind == "label":
            fix = "A label follows a name directly: `E(p[b])`, `next(20)[b]`."
        elif token.kind == "(" and previous.kind == "label":
            fix = "Put the size before the label, as in `next(20)[b]`. To multiply, write `*`."
        elif token.text.lower() in ("and", "or") and token.kind == "name":
            fix = f"Write `{token.text.lower()}` in lower case."
        elif token.text in ("between", "in") and token.kind == "name":
            fix = "Write a range as `0.2 < p < 0.3`."
        elif token.kind in ("name", "number", "(", "not"):
            cause = f"an operator is missing before `{lexeme}`"
            fix = "To multiply, write `*`. Put a name of several words in quotes."
        return ExpressionError(cause, fix, token.span)


def _parse_number(token: Token) -> Number:
    value = float(token.text)
    mantissa = token.text.lower().partition("e")[0]
    if math.isinf(value) or (value == 0 and mantissa.strip("0.")):
        cause = f"`{token.text}` is too {'large' if value else 'small'} to compute with"
        raise ExpressionError(cause, "Keep numbers between 1e-308 and 1e308.", token.span)
    return Number(value, span=token.span)


def _build_apply(op: str, *args: Node) -> Node:
    return Apply(op, args, span=(args[0].span[0], args[-1].span[1]))


def _build_unary(op: str, token: Token, operand: Node) -> Node:
    return Apply(op, (operand,), span=(token.span[0], operand.span[1]))


def _build_connective(op: str, operands: list[Node]) -> Node:
    return operands[0] if len(operands) == 1 else _build_apply(op, *operands)


def _fold_left(operands: list[Node], operators: list[str]) -> Node:
    """Fold left to right. A long sequence is split in halves, for logarithmic depth."""
    if len(operands) > _MAX_UNBALANCED_OPERANDS:
        split = len(operands) // 2
        root_op, right_ops = operators[split - 1], operators[split:]
        if root_op in "-/":
            right_ops = [_INVERSE[op] for op in right_ops]
        left = _fold_left(operands[:split], operators[: split - 1])
        return _build_apply(root_op, left, _fold_left(operands[split:], right_ops))
    tree = operands[0]
    for op, operand in zip(operators, operands[1:], strict=True):
        tree = _build_apply(op, tree, operand)
    return tree


def _check_size(tree: Node) -> None:
    level, count = [tree], 0
    for _ in range(MAX_DEPTH):
        count += len(level)
        if count > MAX_NODES:
            cause = f"this expression has more than the limit of {MAX_NODES:,} parts"
            raise ExpressionError(cause, "Split it into several.", tree.span)
        if not (level := [child for node in level for child in get_children(node)]):
            return
    raise _build_depth_error(level[0].span)


def _build_depth_error(span: tuple[int, int]) -> ExpressionError:
    cause = f"this expression is nested deeper than the limit of {MAX_DEPTH} levels"
    return ExpressionError(cause, "Write it with fewer brackets.", span)
