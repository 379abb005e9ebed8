import math
import sys
from fractions import Fraction

import latex2mathml.converter
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from priorly.expressions.evaluation import evaluate_expression
from priorly.expressions.nodes import (
    Apply,
    ExpressionError,
    Name,
    Number,
    substitute_nodes,
    walk_tree,
)
from priorly.expressions.parser import MAX_DEPTH, MAX_LENGTH, parse_expression
from priorly.expressions.printing import to_latex, to_text

fast_settings = settings(max_examples=200, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * 3", 7),
        ("10 - 4 - 3", 3),
        ("24 / 4 / 3", 2),
        ("2 ** 3 ** 2", 512),
        ("-2 ** 2", -4),
        ("2 ** -1 * 4", 2),
        ("1e3 + .5 + 2.", 1002.5),
        ("1 < 2 < 2", 0),
        ("1 < 2 <= 2", 1),
        ("not 1 > 2 and 0 > 1", 0),
        ("1 > 0 or 1 > 0 and 0 > 1", 1),
        ("(1 > 0) + (2 > 0) - (3 > 0)", 1),
        ("min(3, 1, 2) + max(3, 1)", 4),
        ("xlogy(0, 0) + lgamma(4) + logit(0.75)", math.log(18)),
        ("cos(pi) − 1 ≤ −2", 1),
        ("1 / 0", math.inf),
        ("9**9**9**9", math.inf),
    ],
)
def test_evaluate_follows_precedence(text, expected):
    assert evaluate_expression(parse_expression(text), {}) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("p[010]", Name("p", ("010",))),
        ("p[east/b]", Name("p", ("east/b",))),
        ("p[ 2024-01 ]", Name("p", ("2024-01",))),
        ("p[Zürich][red]", Name("p", ("Zürich", "red"))),
        ('p["two words"]', Name("p", ("two words",))),
        ("p[Land's End]", Name("p", ("Land's End",))),
        ('p["a [""b""]"]', Name("p", ('a ["b"]',))),
        ("p[not]", Name("p", ("not",))),
        ('"no effect"', Name("no effect")),
        ("next(20)[b]", Name("next", ("b",), size=Number(20))),
        ("basket.next(2)[b]", Name("next", ("b",), "basket", Number(2))),
        ('"first week".p', Name("p", analysis="first week")),
    ],
)
def test_parse_keeps_labels_verbatim(text, name):
    assert parse_expression(text) == name
    assert parse_expression(to_text(name)) == name


def test_parse_accepts_any_function_name():
    assert parse_expression("prior(P(fair))") == Apply("prior", (Apply("P", (Name("fair"),)),))


@pytest.mark.parametrize(
    ("text", "marked", "fix"),
    [
        ("p ^ 2", "^", "**"),
        ("P(p = 1)", "=", "=="),
        ("P(p => 1)", "=>", ">="),
        ("a > 1 & b > 1", "&", "and"),
        ("P(a > 1 | b > 1)", "|", "P(A and B) / P(B)"),
        ("P(p > 5%)", "5%", "0.05"),
        ("2p", "p", "*"),
        ("a AND b", "AND", "lower case"),
        ("P(p > )", ")", "Add a number"),
        ("P(p > 1", "(", ")"),
        ("p > 1)", ")", "("),
        ("p[a", "[", "]"),
        ("p > 0,5", ",", "decimal point"),
        ("next[b](20)", "(", "next(20)[b]"),
        ("E(p)[b]", "[b]", "E(p[b])"),
        ("1 + 1e999", "1e999", "1e308"),
        ("1e-999", "1e-999", "1e-308"),
        ("x.__class__.__base__", ".", "Remove"),
    ],
)
def test_parse_error_has_span_and_fix(text, marked, fix):
    with pytest.raises(ExpressionError) as caught:
        parse_expression(text)
    assert text[slice(*caught.value.span)] == marked
    assert fix in caught.value.fix


@pytest.mark.parametrize(
    "text", ["ln(2)", "log(1, 2)", "min(1)", "neg(1, 2)", "x", "p[a]", "exp()"]
)
def test_evaluate_rejects_unknown_names_and_wrong_arity(text):
    with pytest.raises(ExpressionError):
        evaluate_expression(parse_expression(text), {"p": 1})


def test_evaluate_broadcasts_and_returns_nan_without_warning():
    actual = evaluate_expression(
        parse_expression("log(x) + p[b]"), {"x": np.array([[1], [-1]]), "p[b]": [1, 2]}
    )
    np.testing.assert_array_equal(actual, [[1, 2], [np.nan, np.nan]])


@pytest.mark.parametrize("operators", ["+-", "*/"])
def test_parse_balances_long_sequence_without_changing_value(operators):
    rng = np.random.default_rng(1)
    text, expected = "1", Fraction(1)
    for op, n in zip(rng.choice([*operators], 2000), rng.integers(5, 9, 2000), strict=True):
        text += f" {op} {n}"
        n = int(n)
        expected = {"+": expected + n, "-": expected - n, "*": expected * n, "/": expected / n}[op]
    assert evaluate_expression(parse_expression(text), {}) == pytest.approx(
        float(expected), rel=1e-12, abs=0
    )


@pytest.mark.parametrize(
    "text",
    [
        "(" * 5000 + "1" + ")" * 5000,
        "-" * 5000 + "1",
        "not " * 5000 + "a",
        "2**" * 5000 + "1",
        "f(" * 5000 + ")" * 5000,
        "(" * 20 + "1" + " + 1 + 1 + 1 + 1)" * 20,
        "(0 < " * 22 + "1" + " < 2)" * 22,
        "1" * (MAX_LENGTH + 1),
    ],
    ids=lambda text: text[:8],
)
def test_parse_enforces_size_limits(text):
    with pytest.raises(ExpressionError, match="limit"):
        parse_expression(text)


def test_max_depth_fits_recursion_limit():
    tree = parse_expression("exp(" * (MAX_DEPTH - 1) + "x" + ")" * (MAX_DEPTH - 1))

    def measure_depth(node, frames):
        if frames:
            return measure_depth(node, frames - 1)
        return 1 + measure_depth(node.args[0], 11) if isinstance(node, Apply) else 1

    assert sys.getrecursionlimit() <= 3000
    assert measure_depth(tree, 11) == MAX_DEPTH


def test_walk_and_substitute_visit_size_of_next():
    tree = parse_expression("next(n) + n * p[n]")
    assert [to_text(node) for node in walk_tree(tree)][1:3] == ["next(n)", "n"]
    assert substitute_nodes(tree, {"n": parse_expression("n + 1")}) == parse_expression(
        "next(n + 1) + (n + 1) * p[n]"
    )
    assert substitute_nodes(tree, {parse_expression("n * p[n]"): Number(0)}) == parse_expression(
        "next(n) + 0"
    )


leaves = st.sampled_from([Name("x"), Name("y"), Number(0.5), Number(2.0), Number(-3.0)])
binary = st.sampled_from(["+", "-", "*", "/", "**", "<", "==", "and", "or", "min"])
trees = st.recursive(
    leaves,
    lambda inner: (
        st.builds(Apply, binary, st.tuples(inner, inner))
        | st.builds(Apply, st.sampled_from(["neg", "not", "abs"]), st.tuples(inner))
    ),
    max_leaves=8,
)


@fast_settings
@given(trees)
def test_to_text_round_trip_preserves_value(tree):
    values = {"x": np.array([0.25, 4, -2]), "y": np.array([8, 0.5, 1])}
    np.testing.assert_allclose(
        evaluate_expression(parse_expression(to_text(tree)), values),
        evaluate_expression(tree, values),
        rtol=1e-12,
    )
    assert "<math" in latex2mathml.converter.convert(to_latex(tree))


def test_to_latex_formats_operators_and_symbols():
    assert to_latex(parse_expression("-(a + b)**2 / sqrt(rate[x])"), {"rate": r"\lambda"}) == (
        r"\frac{-{\left(a + b\right)}^{2}}{\sqrt{{\lambda}_{\text{x}}}}"
    )
    assert to_latex(parse_expression("0 < p <= 2e-07")) == r"0 < p \le 2 \times 10^{-7}"


def test_to_latex_escapes_labels():
    mathml = latex2mathml.converter.convert(to_latex(parse_expression(r'p["}\href{x}{<b>&"]')))
    assert "href=" not in mathml and "<b>" not in mathml and "href" in mathml


fragments = [
    *"()[]\"',.+-*/<>=^%& \n\0é",
    "**",
    "1",
    "1e",
    "p",
    "next",
    "and",
    "not",
    "P",
    "٣",
    "²",
]


@fast_settings
@given(st.lists(st.sampled_from(fragments), max_size=12).map("".join) | st.text(max_size=20))
def test_parse_returns_tree_or_error_with_span(text):
    try:
        tree = parse_expression(text)
    except ExpressionError as error:
        assert 0 <= error.span[0] < error.span[1] <= len(text) + 1
    else:
        assert all(0 <= node.span[0] < node.span[1] <= len(text) for node in walk_tree(tree))
        parse_expression(to_text(tree))
