"""Check the posterior, the evidence and the predictive against prior × likelihood."""

from collections.abc import Callable
from typing import Any

import numpy as np

from priorly.distributions import Distribution, Joint
from priorly.family.conformance.case import (
    DRAW_COUNT,
    PROBE_LEVELS,
    ConformanceCase,
    assert_close,
    assert_constant,
    compute_log_density,
    generate_sobol_points,
    get_dimension,
    probe_distribution,
    transform_uniforms,
)
from priorly.family.conformance.integrals import BREAKPOINT_LEVELS, integrate_over_support
from priorly.family.undeclared import Undeclared
from priorly.numerics.arrays import Array


def _compute_log_joint(case: ConformanceCase, values: dict[tuple[str, ...], Array]) -> Array:
    return compute_log_density(case.prior, values) + case.log_likelihood(case.data, values)


def _integrate_log_joint(case: ConformanceCase) -> float:
    (key,) = case.family.keys
    breakpoints = case.posterior.ppf(BREAKPOINT_LEVELS), case.posterior.support()[0]
    return integrate_over_support(
        case.prior, lambda theta: _compute_log_joint(case, {key: theta[:, None]}), *breakpoints
    )


def check_posterior(case: ConformanceCase) -> None:
    log_joint = _compute_log_joint(case, case.posterior_points)
    actual = compute_log_density(case.posterior, case.posterior_points)
    assert_constant(actual - log_joint, "the posterior is not proportional to prior × likelihood")
    if case.has_scalar_parameter:
        expected = log_joint - _integrate_log_joint(case)
        source = "prior × likelihood, normalised,"
        assert_close("the posterior's log density", actual, source, expected)


def check_evidence(case: ConformanceCase) -> None:
    actual = case.family.log_evidence(case.prior, case.data)
    if case.has_scalar_parameter:
        assert_close(
            "`log_evidence`", actual, "integrating prior × likelihood", _integrate_log_joint(case)
        )
    else:
        points = case.posterior_points
        expected = _compute_log_joint(case, points) - compute_log_density(case.posterior, points)
        assert_close("`log_evidence`", actual, "prior × likelihood / posterior", expected)


def check_predictive(case: ConformanceCase) -> None:
    single = case.family.predictive(case.posterior, 1.0)
    if case.has_single_value_rows:
        _compare_with_evidence(case, single)
    else:
        _compare_with_outcome(case, single, 1.0)
    try:
        total = case.family.predictive(case.posterior, 3.0)
    except Undeclared:
        return
    _compare_with_outcome(case, total, 3.0)


def _compare_with_evidence(case: ConformanceCase, predictive: Distribution | Joint) -> None:
    """Check that the density of `predictive` equals the evidence of one more row."""
    x, actual = probe_distribution(predictive)
    rows = case.reduce_observations(x)
    expected = case.family.log_evidence(case.posterior, rows) + case.family.log_base(rows)
    assert_close(
        "the predictive's log density", actual, "the evidence of one more row", expected, 1e-6
    )


def _compare_with_outcome(
    case: ConformanceCase, predictive: Distribution | Joint, size: float
) -> None:
    """Check `predictive` against `outcome` averaged over the posterior."""
    family, posterior = case.family, case.posterior
    description = f"the predictive of `next({size:g})`"
    source = "`outcome`, averaged over the posterior,"
    if case.has_scalar_parameter and isinstance(predictive, Distribution):
        (name,) = family.inferred
        family.outcome(size, **case.parameter_sets[0])  # Raises if `outcome` is undeclared.
        for x in predictive.ppf(PROBE_LEVELS).ravel():
            expected = compute_compound_logpdf(
                posterior, lambda theta: family.outcome(size, **{name: theta}), x
            )
            assert_close(
                f"the log density of {description}", predictive.logpdf(x), source, expected, 1e-6
            )
        return
    uniforms = generate_sobol_points(get_dimension(posterior), DRAW_COUNT)
    draws = transform_uniforms(posterior, family.keys, uniforms)
    outcome = family.outcome(size, **family.stack_parameters(draws))
    pairs = [(predictive, outcome)]
    if isinstance(predictive, Joint) and isinstance(outcome, Joint):
        pairs = [(predictive.marginal(key), outcome.marginal(key)) for key in predictive.keys]
    for marginal, conditional in pairs:
        assert isinstance(marginal, Distribution) and isinstance(conditional, Distribution)
        x = marginal.ppf(PROBE_LEVELS)
        actual, average = marginal.cdf(x)[:, 0], conditional.cdf(x).mean(-1)
        assert_close(f"a probability under {description}", actual, source, average, 2e-3)


def compute_compound_logpdf(
    mixing: Distribution, conditional_fn: Callable[[Array], Any], x: float
) -> float:
    """Return the log density of `conditional_fn(theta)` at `x`, integrated over `mixing`."""
    return integrate_over_support(
        mixing, lambda theta: mixing.logpdf(theta) + conditional_fn(theta).logpdf(x), np.array(x)
    )
