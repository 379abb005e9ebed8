"""Check a family's other declarations about its observations against its likelihood."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from priorly.distributions import Distribution, Joint
from priorly.expressions.evaluation import evaluate_expression
from priorly.expressions.nodes import Apply, Name, walk_tree
from priorly.expressions.parser import parse_expression
from priorly.expressions.printing import to_text
from priorly.family.base import Experiment, get_known_numbers
from priorly.family.conformance.bayes import compute_compound_logpdf
from priorly.family.conformance.case import (
    PROBE_LEVELS,
    ConformanceCase,
    MismatchError,
    NotApplicableError,
    assert_close,
    assert_constant,
    probe_distribution,
)
from priorly.family.conformance.integrals import integrate_interval
from priorly.family.density import evaluate_density
from priorly.family.undeclared import Undeclared
from priorly.numerics.arrays import Array

QUESTION_OPERATIONS = {*"+-*/", "**", "neg", "log", "exp", "sqrt", "logit", "abs", "min", "max"}


def _merge_known_numbers(case: ConformanceCase, parameters: Mapping[str, Array]) -> dict[str, Any]:
    return {**get_known_numbers(case.family), **parameters}


def _get_scalar_observations(case: ConformanceCase) -> Array:
    """Return the example's raw values, or quantiles of `outcome` if it gives a summary."""
    if not case.has_single_value_rows or case.family.forms[0].fields["values"].shape != "one":
        raise NotApplicableError("a row of its data is not one number")
    if case.form == case.family.forms[0]:
        return case.rows["values"]
    (single,) = get_marginals(case.family.outcome(1.0, **case.parameter_sets[0]))
    return single.ppf(PROBE_LEVELS).ravel()


def check_likelihood(case: ConformanceCase) -> None:
    """Check that exp(`log_likelihood` + `log_base`) integrates to 1 over one observation."""
    breakpoints, family = _get_scalar_observations(case), case.family
    domain = family.forms[0].fields["values"]
    for parameters in case.parameter_sets:
        low, high = domain.low, domain.high
        if family.density:
            values = _merge_known_numbers(case, parameters)
            bounds = map(parse_expression, family.density.support)
            low, high = (evaluate_density(bound, values).item() for bound in bounds)
        log_density = partial(case.log_probability, parameters=parameters)
        log_total = integrate_interval(log_density, low, high, breakpoints, domain.is_integer)
        if not abs(log_total) < 1e-6:
            raise MismatchError(
                f"over one observation, exp(log_likelihood + log_base) adds up to "
                f"{np.exp(log_total):.9g}, not to 1"
            )


def check_density(case: ConformanceCase) -> None:
    if case.family.density is None:
        raise Undeclared("density")
    x, formula = _get_scalar_observations(case), parse_expression(case.family.density.formula)
    for parameters in case.parameter_sets:
        density = evaluate_density(formula, _merge_known_numbers(case, {**parameters, "x": x}))
        expected = case.log_probability(x, parameters)
        assert_close("the log of `density`", np.log(density), "the likelihood", expected)


def check_outcome(case: ConformanceCase) -> None:
    for parameters in case.parameter_sets:
        single_outcome = case.family.outcome(1.0, **parameters)
        if case.has_single_value_rows:
            x, actual = probe_distribution(single_outcome)
            expected = case.log_probability(x, parameters)
            assert_close("the log density of `outcome`", actual, "the likelihood", expected)
        try:
            total_outcome = case.family.outcome(3.0, **parameters)
        except Undeclared:
            continue
        for total, single in zip(
            get_marginals(total_outcome), get_marginals(single_outcome), strict=True
        ):
            assert_close("the mean of a total of 3", total.mean(), "adding", 3 * single.mean())
            assert_close("the sd of a total of 3", total.sd(), "adding", np.sqrt(3) * single.sd())


def get_marginals(distribution: Distribution | Joint) -> list[Distribution]:
    if isinstance(distribution, Joint):
        return [distribution.marginal(key) for key in distribution.keys]
    return [distribution]


def check_expected(case: ConformanceCase) -> None:
    if case.family.expected is None:
        raise Undeclared("expected")
    formula = parse_expression(case.family.expected)
    operations = {node.op for node in walk_tree(formula) if isinstance(node, Apply)}
    if unsupported := operations - QUESTION_OPERATIONS:
        raise MismatchError(f"`expected` uses `{min(unsupported)}`, which questions do not have")
    points = {key: values[:2, 0] for key, values in case.posterior_points.items()}
    (single,) = get_marginals(case.family.outcome(1.0, **case.family.stack_parameters(points)))
    values = _merge_known_numbers(case, {})
    for name in (node for node in walk_tree(formula) if isinstance(node, Name)):
        if (key := (name.name, *name.labels)) in points:
            values[to_text(name)] = points[key]
    actual = evaluate_expression(formula, values)
    assert_close("`expected`", actual, "the mean of `outcome`", single.mean())


def check_experiments(case: ConformanceCase) -> None:
    if not case.family.experiments:
        raise Undeclared("experiments")
    for experiment in case.family.experiments:
        _check_experiment(case, experiment)


def _check_experiment(case: ConformanceCase, experiment: Experiment) -> None:
    family = case.family
    (name,) = family.inferred
    observed, size = case.data.columns[experiment.statistic], case.data.columns[experiment.size]
    description = f"`{experiment.statistic}`"

    def build_conditional(theta: Array) -> Any:
        return family.statistic_given(experiment, size, **{name: theta})

    (thetas,) = case.posterior_points.values()
    for data in (case.data, family.statistics_of(experiment, observed, size)):
        assert_constant(
            build_conditional(thetas).logpdf(observed)
            - case.log_likelihood(data, case.posterior_points),
            f"the distribution of {description} is not proportional to the likelihood",
        )
    predictive = family.statistic_predictive(experiment, case.prior, size)
    for x in predictive.ppf(PROBE_LEVELS).ravel():
        expected = compute_compound_logpdf(case.prior, build_conditional, x)
        subject = f"the log predictive density of {description}"
        assert_close(subject, predictive.logpdf(x), "integration", expected, 1e-6)
