"""Check that a family's distributions agree with their own densities."""

from itertools import permutations

import numpy as np

from priorly.distributions import Distribution, Joint
from priorly.family.conformance.case import (
    DRAW_COUNT,
    ConformanceCase,
    assert_close,
    generate_sobol_points,
)
from priorly.family.conformance.integrals import (
    BREAKPOINT_LEVELS,
    integrate_interval,
    integrate_over_support,
)
from priorly.family.undeclared import Undeclared
from priorly.numerics.arrays import Array

SAMPLING_ERROR = 0.02
LEVELS = np.array([[0.1], [0.5], [0.9]])


def check_distributions(case: ConformanceCase) -> None:
    family = case.family
    factories = {
        "the prior": lambda: case.prior,
        "the posterior": lambda: case.posterior,
        "`outcome`": lambda: family.outcome(1.0, **case.parameter_sets[0]),
        "the predictive": lambda: family.predictive(case.posterior, 1.0),
    }
    for description, factory in factories.items():
        try:
            distribution = factory()
        except Undeclared:
            continue
        if isinstance(distribution, Joint):
            _check_joint(description, distribution)
        elif distribution.method != "quadrature" or description != "the predictive":
            _check_univariate(description, distribution)


def _check_univariate(description: str, distribution: Distribution) -> None:
    source = "its density"
    _check_zero_outside_support(description, distribution)
    total_mass = np.exp(integrate_over_support(distribution, distribution.logpdf))
    assert_close(f"the total probability of {description}", 1, source, total_mass)
    low, breakpoints = distribution.support()[0].item(), distribution.ppf(BREAKPOINT_LEVELS)
    for level, x in zip(LEVELS.ravel(), distribution.ppf(LEVELS).ravel(), strict=True):
        cdf = np.exp(
            integrate_interval(distribution.logpdf, low, x, breakpoints, distribution.discrete)
        )
        assert_close(f"the lower tail of {description}", distribution.cdf(x), source, cdf)
        assert_close(f"the upper tail of {description}", distribution.sf(x), source, 1 - cdf)
        expected_level = (
            np.clip(level, distribution.cdf(x - 1), cdf) if distribution.discrete else cdf
        )
        assert_close(f"the level of a quantile of {description}", level, source, expected_level)
    mean, sd = distribution.mean().item(), distribution.sd().item()
    if np.isfinite(sd) and sd > 0:

        def compute_second_moment(centre: float) -> float:
            log = integrate_over_support(
                distribution, lambda x: distribution.logpdf(x) + 2 * np.log(abs(x - centre) / sd)
            )
            return float(np.exp(log))

        # Second moments about two points give the mean and the sd without a signed integrand.
        left, right = compute_second_moment(mean - sd), compute_second_moment(mean + sd)
        assert_close(
            f"the mean of {description}", mean, source, mean + sd * (left - right) / 4, 1e-6
        )
        assert_close(
            f"the sd of {description}", sd, source, sd * np.sqrt((left + right) / 2 - 1), 1e-6
        )


def _check_zero_outside_support(description: str, distribution: Distribution) -> None:
    low, high = (bound.item() for bound in distribution.support())
    outside = [x for x in (low - 1, high + 1) if np.isfinite(x)]
    if distribution.discrete:
        outside.append(distribution.ppf(0.5).item() + 0.5)
    for x in outside:
        actual = np.exp(distribution.logpdf(np.array([x])))
        assert_close(f"the density of {description} at {x:g}", actual, "its support", 0)


def _check_joint(description: str, distribution: Joint) -> None:
    values = distribution.from_unit(generate_sobol_points(distribution.dimension, DRAW_COUNT))
    for key in distribution.keys:
        marginal = distribution.marginal(key)
        x = np.quantile(values[key], LEVELS, method="lower")
        empirical_cdf = (values[key] <= x).mean(axis=-1)
        name = f"a probability of `{'.'.join(key)}` under {description}"
        assert_close(name, marginal.cdf(x)[:, 0], "`from_unit`", empirical_cdf, SAMPLING_ERROR)
    if distribution.marginal(distribution.keys[0]).discrete:
        return
    for key, given_key in permutations(distribution.keys, 2):
        conditional = distribution.conditional(key, given_key, values[given_key][:256, None])
        if conditional is not None:
            # If the conditional is correct, its CDF at the draws is uniform.
            levels = np.sort(conditional.cdf(values[key][:256, None]).ravel())
            variable, given = ".".join(key), ".".join(given_key)
            name = f"a level of `{variable}` given `{given}` under {description}"
            uniform_levels = (np.arange(256) + 0.5) / 256
            assert_close(name, levels, "`from_unit`", uniform_levels, 3 * SAMPLING_ERROR)
    if distribution.dimension <= len(distribution.keys):
        uniforms = 0.1 + 0.8 * generate_sobol_points(distribution.dimension, 2)
        actual = distribution.logpdf(distribution.from_unit(uniforms))
        expected = [-_compute_log_jacobian(distribution, point) for point in uniforms.T]
        assert_close(f"the log density of {description}", actual, "`from_unit`", expected, 1e-5)


def _compute_log_jacobian(distribution: Joint, uniforms: Array) -> float:
    """Return log |det J| of `from_unit` by central differences, over its first independent keys."""
    steps = 1e-4 * np.eye(len(uniforms))
    forward, backward = (
        distribution.from_unit(uniforms[:, None] + sign * steps) for sign in (1, -1)
    )
    independent_rows: list[Array] = []
    for key in distribution.keys:
        row = (forward[key] - backward[key]) / 2e-4
        rows = np.array([*independent_rows, row])
        scaled = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        if np.linalg.matrix_rank(scaled, tol=1e-8) > len(independent_rows):
            independent_rows.append(row)
    return float(np.linalg.slogdet(np.array(independent_rows))[1])
