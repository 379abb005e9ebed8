"""The selection of methods, and the methods and errors that executors return."""

import numpy as np
import pytest
from scipy import stats

from priorly import distributions
from priorly.expressions.nodes import Name, substitute_nodes
from priorly.expressions.parser import parse_expression
from priorly.inference.queries.context import EvaluationContext
from priorly.inference.queries.distribution import estimate_distribution
from priorly.inference.queries.estimate import Estimate, Method, combine_estimates
from priorly.inference.queries.exact.tabulated import TABULATION_ATOL
from priorly.inference.queries.moments import compute_mean
from priorly.inference.queries.planner import (
    Task,
    normalize_expression,
    requires_integration,
    select_method,
)
from priorly.inference.queries.probability import compute_probability
from priorly.inference.queries.rewriting import compute_homogeneity_degree
from priorly.inference.queries.variables import RandomVariable
from priorly.numerics.extended_float import ExtendedFloat

pytestmark = pytest.mark.usefixtures("ignored_float_errors")

DISTRIBUTIONS = {
    **{name: distributions.Gamma(shape, 1.0) for shape, name in enumerate("abcd", 3)},
    **{name: distributions.Normal(1.0, 2.0) for name in "xy"},
    "k": distributions.Finite(np.arange(2.0)[:, None], np.log([[0.5], [0.5]])),
}
VARIABLES = {name: RandomVariable("extra", size=i) for i, name in enumerate(DISTRIBUTIONS)}


@pytest.fixture
def ignored_float_errors():
    with np.errstate(all="ignore"):
        yield


def bind_expression(text):
    """Return `text` in terms of the independent `VARIABLES`, and their context."""

    def bind_name(node):
        return VARIABLES[node.name] if isinstance(node, Name) else None

    tree = substitute_nodes(parse_expression(text), bind_name)
    extras = {VARIABLES[name]: distribution for name, distribution in DISTRIBUTIONS.items()}
    return tree, EvaluationContext(1, {}, extras=extras)


@pytest.mark.parametrize(
    ("task", "text", "expected"),
    [
        (Task.PROBABILITY, "a + b > c", Method.QUADRATURE),
        (Task.PROBABILITY, "a + b > c + d", Method.QMC),
        (Task.PROBABILITY, "a > b and c > d", Method.QUADRATURE),
        (Task.DISTRIBUTION, "a + b", Method.QUADRATURE),
        (Task.DISTRIBUTION, "a + b + k", Method.QUADRATURE),
        (Task.DISTRIBUTION, "a + b + c", Method.QMC),
        (Task.DISTRIBUTION, "max(a, b, c)", Method.QUADRATURE),
        (Task.MOMENT, "max(a, b, c)", Method.QMC),
    ],
)
def test_select_method_applies_the_limit_of_the_task(task, text, expected):
    assert select_method(task, *bind_expression(text)) is expected


def test_normalize_expression_removes_the_integral_from_a_normal_sum():
    tree, context = bind_expression("x + y > 1")
    assert requires_integration(tree, context)
    assert not requires_integration(*normalize_expression(tree, context))


@pytest.mark.parametrize(
    ("compute", "text", "expected"),
    [
        (compute_probability, "x + y > 1", Method.CLOSED_FORM),
        (compute_probability, "k * a > 1", Method.SUM),
        (compute_probability, "k * a > b", Method.QUADRATURE),
        (compute_mean, "a * b", Method.CLOSED_FORM),
        (compute_mean, "log(a + k)", Method.QUADRATURE),
    ],
)
def test_executor_returns_the_least_exact_method_used(compute, text, expected):
    assert compute(*bind_expression(text)).method is expected


def test_combine_estimates_keeps_the_least_exact_method():
    one = ExtendedFloat(1.0)
    parts = (Estimate(one, one, method) for method in (Method.QMC, Method.SUM))
    assert combine_estimates("+", *parts).method is Method.QMC


def test_tabulation_error_belongs_to_the_result_and_not_to_the_context():
    tree, context = bind_expression("a + b + c")
    # With no fixed variable, tables are cached on a posterior, and this context has none.
    _, context = context.add_constant(ExtendedFloat(1.0))
    estimate = estimate_distribution(tree, context)
    assert (estimate.method, estimate.cdf_error) == (Method.QUADRATURE, TABULATION_ATOL)
    assert context.probability_error == 0
    actual, expected = estimate.estimate_quantile(0.1), stats.gamma(12).ppf(0.1)
    assert abs(actual.value.value - expected) <= actual.error.value <= 1e-8 * expected


@pytest.mark.parametrize(
    ("text", "is_positive", "expected"),
    [
        ("(a - b) / (a + b)", False, 0),
        ("log(a / b)", False, 0),
        ("a * b / c", False, 2),
        ("a + 1", True, np.nan),
        ("abs(a) / b", True, 0),
        ("abs(a) / b", False, np.nan),
        ("sqrt(a) * b ** 2", True, 2.5),
        ("a > max(b, 0)", True, 0),
    ],
)
def test_homogeneity_degree_accounts_for_the_sign_of_the_factor(text, is_positive, expected):
    scaled = VARIABLES["a"], VARIABLES["b"]
    actual = compute_homogeneity_degree(bind_expression(text)[0], scaled, is_positive)
    np.testing.assert_equal(actual, expected)
