"""Model checks and effective sample size, against enumeration, SciPy and mpmath."""

import mpmath as mp
import numpy as np
import pytest
from pytest import approx
from scipy import integrate, optimize, stats

from priorly.errors import UNKNOWN_LOCATION, SpecError
from priorly.inference.diagnostics import run_sample_ratio_test


def build_mixture(family, names, components):
    parts = {
        f"c{i}": {"family": family, "weight": weight, **dict(zip(names, values, strict=True))}
        for i, (weight, *values) in enumerate(components)
    }
    return {"family": "mixture", "components": parts}


def build_beta_mixture(*components):
    return build_mixture("beta", ("alpha", "beta"), components)


def get_conflict_p_values(run_spec, likelihood, prior, rows):
    groups = run_spec(likelihood, prior, {"groups": dict(enumerate(rows))})["groups"]
    return [groups[str(i)]["checks"]["prior_conflict"]["p_value"] for i in range(len(rows))]


def enumerate_p_values(pmf):
    return [pmf[pmf <= observed * (1 + 1e-10)].sum() for observed in pmf]


@pytest.mark.parametrize(
    "components",
    [
        [(1, 7, 19)],
        [(1, 4, 4)],
        [(1, 1, 1)],
        [(1, 0.5, 0.5)],
        [(1, 0.4, 0.8)],
        [(1, 0.3, 5)],
        [(3, 20, 80), (1, 90, 20), (0.2, 1, 1)],
        [(1, 60, 90), (1, 90, 60)],
    ],
)
def test_prior_conflict_matches_enumeration(run_spec, components):
    y = np.arange(61)
    pmf = sum(w * stats.betabinom(60, a, b).pmf(y) for w, a, b in components)
    rows = [{"successes": int(k), "trials": 60} for k in y]
    actual = get_conflict_p_values(run_spec, "binomial", build_beta_mixture(*components), rows)
    assert actual == approx(enumerate_p_values(pmf / pmf.sum()), rel=1e-9, abs=0)


@pytest.mark.parametrize(("a", "b"), [(0.5, 0.5), (3, 9), (400, 20)])
def test_prior_conflict_for_many_large_groups(run_spec, a, b):
    trials = np.arange(500, 800)
    successes = np.random.default_rng(2).integers(0, trials + 1)
    rows = [{"successes": int(k), "trials": int(n)} for k, n in zip(successes, trials, strict=True)]
    pmfs = (stats.betabinom.pmf(np.arange(n + 1), n, a, b) for n in trials)
    expected = [
        pmf[pmf <= pmf[k] * (1 + 1e-10)].sum() for k, pmf in zip(successes, pmfs, strict=True)
    ]
    actual = get_conflict_p_values(run_spec, "binomial", build_beta_mixture((1, a, b)), rows)
    assert actual == approx(expected, rel=1e-9, abs=1e-290)


def test_prior_conflict_with_unbounded_support(run_spec):
    pmf = stats.nbinom(6, 2 / 5).pmf(np.arange(2000))
    observed = [0, 4, 7, 8, 30, 300]
    rows = [{"total": k, "exposure": 3} for k in observed]
    actual = get_conflict_p_values(
        run_spec, "poisson", {"family": "gamma", "shape": 6, "rate": 2}, rows
    )
    assert actual == approx(np.array(enumerate_p_values(pmf))[observed], rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("prior", "marginalize"),
    [
        ({"family": "point", "value": 0.3}, lambda pmf: pmf(0.3)),
        ({"family": "discrete", "values": [0.1, 0.8]}, lambda pmf: (pmf(0.1) + pmf(0.8)) / 2),
        (
            {"family": "uniform", "lower": 0.2, "upper": 0.5},
            lambda pmf: integrate.quad_vec(pmf, 0.2, 0.5, epsrel=1e-12)[0] / 0.3,
        ),
    ],
)
def test_prior_conflict_with_nonconjugate_prior(run_spec, prior, marginalize):
    y = np.arange(13)
    rows = [{"successes": int(k), "trials": 12} for k in y]
    expected = enumerate_p_values(marginalize(lambda p: stats.binom(12, p).pmf(y)))
    assert get_conflict_p_values(run_spec, "binomial", prior, rows) == approx(expected, rel=1e-8)


def test_prior_conflict_for_normal_mean_is_two_tailed(run_spec):
    means = np.array([1, 1.001, 0.2, 4, -30])
    rows = [{"mean": mean, "n": 4} for mean in means.tolist()]
    actual = get_conflict_p_values(
        run_spec, {"family": "normal", "sd": 2}, {"family": "normal", "mean": 1, "sd": 1}, rows
    )
    assert actual == approx(2 * stats.norm.sf(abs(means - 1) / 2**0.5), rel=1e-5, abs=0)
    assert actual[1:] == approx(2 * stats.norm.sf(abs(means[1:] - 1) / 2**0.5), rel=1e-7, abs=0)


def test_prior_conflict_for_skewed_statistic(run_spec):
    time = stats.betaprime(5, 3, scale=40)
    other = optimize.brentq(lambda t: time.logpdf(t) - time.logpdf(400), 1e-6, 40, xtol=1e-14)
    prior = {"family": "gamma", "shape": 3, "rate": 40}
    rows = [{"events": 5, "time": 400}, {"events": 5, "time": other}, {"events": 0, "time": 10}]
    expected = time.cdf(other) + time.sf(400)
    assert get_conflict_p_values(run_spec, "exponential", prior, rows) == approx(
        [expected, expected, 1], rel=1e-8
    )


def test_prior_conflict_between_two_modes(run_spec):
    prior = build_mixture("normal", ("mean", "sd"), [(1, -6, 1), (1, 6, 1)])
    components = stats.norm([-6, 6], 2**0.5)
    outer_root = optimize.brentq(
        lambda x: components.pdf(x).sum() - components.pdf(1).sum(), 6, 30, xtol=1e-14
    )
    expected = (components.cdf(1) - components.cdf(-1) + 2 * components.sf(outer_root)).mean()
    actual = get_conflict_p_values(run_spec, "normal_estimate", prior, [{"estimate": 1, "se": 1}])
    assert actual == approx([expected], rel=1e-8)


@pytest.mark.parametrize(("mean", "sd", "n"), [(2, 1.5, 2), (0, 1, 3), (4, 0.4, 7), (-9, 5, 30)])
def test_prior_conflict_for_joint_mean_and_variance(run_spec, mean, sd, n):
    prior = {"family": "normal_inverse_gamma", "mean": 1, "kappa": 2, "shape": 3, "scale": 4}
    variance = stats.f(n - 1, 6, scale=4 / 3)

    def condition_on_variance(s2):
        scale = np.sqrt((8 + (n - 1) * s2) / (5 + n) * (1 / 2 + 1 / n))
        return scale, variance.pdf(s2) / scale

    scale, density = condition_on_variance(sd**2)
    observed = density * stats.t.pdf((mean - 1) / scale, 5 + n)
    # A midpoint rule over the sample variance. The sample mean's tails come from a table of t.
    s2 = np.exp(step := np.linspace(-40, 15, 400_001))
    t = np.sinh(np.linspace(8, 0, 200_001))
    edge = np.interp(np.log(observed / condition_on_variance(s2)[1]), stats.t.logpdf(t, 5 + n), t)
    expected = (2 * stats.t.sf(edge, 5 + n) * variance.pdf(s2) * s2).sum() * (step[1] - step[0])
    actual = get_conflict_p_values(run_spec, "normal", prior, [{"mean": mean, "sd": sd, "n": n}])
    assert actual == approx([expected], rel=1e-5)


def test_prior_conflict_is_independent_of_batching(run_spec):
    prior = build_beta_mixture((3, 20, 80), (1, 90, 20))
    rows = [{"successes": k, "trials": 500} for k in range(0, 501, 25)]
    expected = [get_conflict_p_values(run_spec, "binomial", prior, [row])[0] for row in rows]
    assert get_conflict_p_values(run_spec, "binomial", prior, rows) == approx(
        expected, rel=1e-9, abs=0
    )


def test_inapplicable_checks_are_omitted(run_spec):
    assert run_spec("poisson", "jeffreys", {"total": 4, "n": 2})["groups"]["all"]["checks"] == {}
    assert run_spec("binomial", "uniform")["groups"]["all"]["checks"] == {}
    fractional = run_spec(
        {"family": "binomial", "fractional": True}, "uniform", {"successes": 1.5, "trials": 9}
    )
    assert fractional["groups"]["all"]["checks"] == {}


def test_dispersion_check_matches_pearson_test(run_spec):
    successes, trials = np.array([3, 19, 8, 1]), np.array([20, 25, 30, 12])
    rows = {"successes": successes.tolist(), "trials": trials.tolist()}
    check = run_spec("binomial", "uniform", rows)["groups"]["all"]["checks"]["dispersion"]
    expected = stats.chi2_contingency([successes, trials - successes]).pvalue
    assert check == {"passed": False, "p_value": approx(expected, rel=1e-10)}


def test_sample_ratio_check_matches_chi_square_test(fit_spec):
    counts = {"a": 5030, "b": 2410, "c": 2560}
    rows = {"groups": {label: {"successes": 1, "trials": n} for label, n in counts.items()}}
    fit = fit_spec("binomial", "uniform", rows)
    expected = stats.chisquare(list(counts.values()), [5000, 2500, 2500]).pvalue
    check = run_sample_ratio_test(fit, {"c": 1, "a": 2, "b": 1}, UNKNOWN_LOCATION)
    assert check == {"passed": True, "p_value": approx(expected)}
    assert not run_sample_ratio_test(fit, dict.fromkeys(counts, 1), UNKNOWN_LOCATION)["passed"]
    with pytest.raises(SpecError, match="no share for `c`"):
        run_sample_ratio_test(fit, {"a": 1, "b": 1}, UNKNOWN_LOCATION)


DENSITIES = {
    "beta": lambda x, a, b: x ** (a - 1) * (1 - x) ** (b - 1) / mp.beta(a, b),
    "gamma": lambda x, a, b: b**a * x ** (a - 1) * mp.exp(-b * x) / mp.gamma(a),
    "normal": mp.npdf,
}
PARAMETER_NAMES = {"beta": ("alpha", "beta"), "gamma": ("shape", "rate"), "normal": ("mean", "sd")}
UNIT_BREAKPOINTS, POSITIVE_BREAKPOINTS = [0, 0.1, 0.25, 0.5, 1], [0, 1, 3, 8, 200]


@pytest.mark.parametrize(
    ("likelihood", "family", "components", "information", "breakpoints"),
    [
        (
            "binomial",
            "beta",
            [(0.6, 5, 14), (0.4, 2, 2)],
            lambda p: 1 / p / (1 - p),
            UNIT_BREAKPOINTS,
        ),
        (
            "binomial",
            "beta",
            [(0.8, 15, 45), (0.2, 1, 1)],
            lambda p: 1 / p / (1 - p),
            UNIT_BREAKPOINTS,
        ),
        (
            "poisson",
            "gamma",
            [(0.5, 20, 10), (0.5, 1, 0.5)],
            lambda rate: 1 / rate,
            POSITIVE_BREAKPOINTS,
        ),
        (
            "exponential",
            "gamma",
            [(0.7, 12, 5), (0.3, 3, 1)],
            lambda rate: rate**-2,
            POSITIVE_BREAKPOINTS,
        ),
        (
            {"family": "normal", "sd": 10},
            "normal",
            [(0.5, -2, 2), (0.5, 2, 3)],
            lambda mean: 0.01,
            [-50, -5, 0, 5, 50],
        ),
    ],
)
def test_mixture_prior_size_equals_elir(
    run_spec, likelihood, family, components, information, breakpoints
):
    def prior_pdf(x):
        return sum(weight * DENSITIES[family](x, *parameters) for weight, *parameters in components)

    def elir_integrand(x):
        return -mp.diff(lambda x: mp.log(prior_pdf(x)), x, 2) / information(x) * prior_pdf(x)

    expected = mp.quad(elir_integrand, breakpoints, method="gauss-legendre")
    actual = run_spec(likelihood, build_mixture(family, PARAMETER_NAMES[family], components))[
        "groups"
    ]["all"]
    assert actual["prior_size"] == approx(float(expected), rel=1e-8)


@pytest.mark.parametrize("scale", [1e-120, 1e-9, 1e120])
def test_prior_size_scales_with_exposure_unit(run_spec, scale):
    def get_prior_size(scale):
        prior = build_mixture("gamma", ("shape", "rate"), [(1, 20, 10 * scale), (1, 2, scale)])
        return run_spec("poisson", prior)["groups"]["all"]["prior_size"]

    assert get_prior_size(scale) / scale == approx(get_prior_size(1), rel=1e-8)


@pytest.mark.parametrize(
    "prior",
    [
        build_beta_mixture((1, 8, 20), (1, 0.5, 0.5)),
        {"family": "point", "value": 0.5},
        {"family": "uniform", "upper": 0.5},
    ],
)
def test_undefined_prior_size_is_null(run_spec, prior):
    actual = run_spec("binomial", prior, {"successes": 1, "trials": 4})["groups"]["all"]
    assert actual["prior_size"] is actual["prior_weight"] is None
