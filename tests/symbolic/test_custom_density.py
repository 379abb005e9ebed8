"""Custom densities, against mpmath's integrals of the same formulas. The data are synthetic."""

from itertools import pairwise
from math import inf
from typing import NamedTuple
from unittest.mock import Mock

import mpmath as mp
import numpy as np
import pytest

import priorly
from priorly.expressions.evaluation import evaluate_expression
from priorly.expressions.parser import parse_expression
from priorly.family.density_only import sample_outcome
from priorly.numerics.extended_float import ExtendedFloat
from priorly.result import to_json_value
from priorly.symbolic.custom_density import CustomDensity

pytestmark = pytest.mark.usefixtures("in_process")

POSITIVE, UNIT, REAL, FROM_ONE = [0, inf], [0, 1], [-inf, inf], [1, inf]
DURATIONS = [0.8, 2.6, 1.9, 4.3, 0.4, 1.1]
PROPORTIONS = [0.2, 0.7, 0.15, 0.9, 0.35, 0.1]
ERRORS = [-1.2, 0.4, 2.2, 0.9, -0.3, 1.5]
COUNTS = [1, 1, 3, 2, 1, 7]
MPMATH_NAMESPACE = vars(mp) | {"choose": mp.binomial, "bessel_i0": lambda u: mp.besseli(0, u)}


class DensityCase(NamedTuple):
    density: str
    support: list
    domain: list
    values: list

    @property
    def discrete(self):
        return self.values is COUNTS

    @property
    def f(self):
        return eval(f"lambda x, theta: {self.density}", MPMATH_NAMESPACE)

    def run(self, prior="uniform", frame=None, **overrides):
        likelihood = {"family": "custom", "discrete": self.discrete, **self._asdict()}
        data = {"values": likelihood.pop("values")}
        return priorly.run(
            {"likelihood": likelihood, "prior": prior, "data": data, **overrides}, frame
        )

    def build_density(self):
        return CustomDensity(
            parse_expression(self.density), self.support, self.domain, self.discrete
        )

    def integrate_over_x(self, g):
        """Integrate or sum `g`. At the tested parameters, the tails beyond these limits vanish."""
        low, high = self.support
        if self.discrete:
            return mp.fsum(g(mp.mpf(k)) for k in range(low, min(high, 250) + 1))
        breakpoints = [point for point in (-60, -5, 0, 1, 5, 30) if low < point < high]
        return mp.quad(g, [max(low, -200), *breakpoints, high], maxdegree=5)

    def likelihood(self, theta):
        f, (low, high) = self.f, self.domain
        return mp.fprod(f(mp.mpf(x), theta) for x in self.values) if low < theta < high else 0


CASES = {
    name: DensityCase(*fields)
    for name, *fields in [
        ("Rayleigh", "x/theta**2*exp(-x**2/(2*theta**2))", POSITIVE, POSITIVE, DURATIONS),
        ("Laplace", "exp(-abs(x-1)/theta)/(2*theta)", REAL, POSITIVE, ERRORS),
        ("power", "theta*x**(theta-1)", UNIT, POSITIVE, PROPORTIONS),
        (
            "Wald",
            "sqrt(theta/(2*pi*x**3))*exp(-theta*(x-2)**2/(8*x))",
            POSITIVE,
            POSITIVE,
            DURATIONS,
        ),
        ("Levy", "sqrt(theta/(2*pi))*exp(-theta/(2*x))/x**1.5", POSITIVE, POSITIVE, DURATIONS),
        ("half-normal", "sqrt(2/pi)/theta*exp(-x**2/(2*theta**2))", POSITIVE, POSITIVE, DURATIONS),
        ("Lindley", "theta**2/(1+theta)*(1+x)*exp(-theta*x)", POSITIVE, POSITIVE, DURATIONS),
        ("shifted exponential", "theta*exp(-theta*(x-0.25))", [0.25, inf], POSITIVE, DURATIONS),
        ("Lomax", "theta/(1+x)**(theta+1)", POSITIVE, POSITIVE, DURATIONS),
        ("Kumaraswamy", "2*theta*x*(1-x**2)**(theta-1)", UNIT, POSITIVE, PROPORTIONS),
        ("Topp-Leone", "2*theta*(1-x)*(x*(2-x))**(theta-1)", UNIT, POSITIVE, PROPORTIONS),
        (
            "truncated exponential",
            "theta*exp(-theta*x)/(1-exp(-theta))",
            UNIT,
            POSITIVE,
            PROPORTIONS,
        ),
        ("gamma shape", "x**(theta-1)*exp(-x)/gamma(theta)", POSITIVE, POSITIVE, DURATIONS),
        ("symmetric beta", "(x*(1-x))**(theta-1)/beta(theta,theta)", UNIT, POSITIVE, PROPORTIONS),
        ("Frechet", "2*theta/x**3*exp(-theta/x**2)", POSITIVE, POSITIVE, DURATIONS),
        ("skew logistic", "theta*exp(-x)/(1+exp(-x))**(theta+1)", REAL, POSITIVE, ERRORS),
        ("lognormal", "exp(-(log(x)-theta)**2/2)/(x*sqrt(2*pi))", POSITIVE, REAL, DURATIONS),
        ("equal moments", "exp(-(x-theta)**2/(2*theta))/sqrt(2*pi*theta)", REAL, POSITIVE, ERRORS),
        (
            "truncated normal",
            "exp(-(x-theta)**2/2)/sqrt(pi/2)/erfc(-theta/sqrt(2))",
            POSITIVE,
            REAL,
            DURATIONS,
        ),
        (
            "hyperbolic secant",
            "cos(theta)*exp(theta*x)/(2*cosh(pi*x/2))",
            REAL,
            [-np.pi / 2, np.pi / 2],
            ERRORS,
        ),
        ("logarithmic series", "-theta**x/(x*log(1-theta))", FROM_ONE, UNIT, COUNTS),
        ("positive Poisson", "theta**x/((exp(theta)-1)*factorial(x))", FROM_ONE, POSITIVE, COUNTS),
        ("Borel", "exp(-theta*x)*(theta*x)**(x-1)/factorial(x)", FROM_ONE, UNIT, COUNTS),
        ("negative binomial", "choose(x+2,x)*theta**3*(1-theta)**x", POSITIVE, UNIT, COUNTS),
        ("binomial", "choose(10,x)*theta**x*(1-theta)**(10-x)", [0, 10], UNIT, COUNTS),
    ]
}
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def get_breakpoints(case, summary):
    return [case.domain[0], summary["eti"][0], summary["median"], summary["eti"][1], case.domain[1]]


@every_case
def test_posterior_and_predictive_match_quadrature(case):
    edge = 2 if case.discrete else case.values[1]
    questions = {"low": f"P(next <= {edge})"}
    result = case.run(questions=questions).to_dict()
    theta = result["groups"]["all"]["parameters"]["theta"]
    breakpoints = get_breakpoints(case, theta)
    pieces = [mp.quad(case.likelihood, pair) for pair in pairwise(breakpoints)]
    evidence = sum(pieces)
    assert [p / evidence for p in pieces] == pytest.approx([0.025, 0.475, 0.475, 0.025], rel=1e-8)
    assert theta["mean"] == pytest.approx(
        mp.quad(lambda t: t * case.likelihood(t), breakpoints) / evidence, rel=1e-8
    )
    step = theta["sd"] * 1e-4
    sides = (case.likelihood(theta["mle"] + side * step) for side in (-1, 1))
    assert max(sides) < case.likelihood(theta["mle"])

    f, outcomes = case.f, range(case.support[0], 3) if case.discrete else [edge]

    def joint_density(t):
        return (value := case.likelihood(t)) and value * sum(f(mp.mpf(x), t) for x in outcomes)

    model = case.build_density()
    flat = model.model.build_prior(0, 0)
    t = model.format_row_formulas("x")[0]
    total = sum(evaluate_expression(parse_expression(t), {"x": case.values}))
    predictive = model.predictive(model.model.update(flat, np.array([6.0]), np.array([total])))
    actual = (
        result["answers"]["low"]["value"] if case.discrete else np.exp(predictive.logpdf(edge))[0]
    )
    assert actual == pytest.approx(mp.quad(joint_density, breakpoints) / evidence, rel=1e-8)


@every_case
def test_jeffreys_prior_is_sqrt_of_score_variance(case):
    f, points = case.f, [0.3, 0.55]

    def compute_information(theta):
        def weighted_score(x):
            if not case.support[0] - case.discrete < x < case.support[1] + case.discrete:
                return 0
            with mp.workdps(40):
                step = mp.mpf(10) ** -12
                derivative = (f(x, theta + step) - f(x, theta - step)) / (2 * step)
                return (value := f(x, mp.mpf(theta))) and derivative**2 / value

        return case.integrate_over_x(weighted_score)

    if case.density in (CASES[name].density for name in ("Lomax", "Kumaraswamy", "Topp-Leone")):
        points = [2.5, 4.0]  # Below 1, mpmath cannot integrate the tail or the pole.
    elif case.support == UNIT or "gamma(theta)" in case.density:
        points = [1.5, 2.5]
    low, high = (
        case.build_density()
        .model.build_jeffreys_prior()
        .log_kernel(np.array(points)[:, None])
        .ravel()
    )
    expected = mp.log(compute_information(points[1]) / compute_information(points[0])) / 2
    assert high - low == pytest.approx(float(expected), abs=1e-6)


@pytest.mark.parametrize(
    "name", ["Rayleigh", "Kumaraswamy", "Lindley", "skew logistic", "positive Poisson"]
)
def test_mean_function_matches_quadrature(name):
    case = CASES[name]
    curve, f = case.build_density().expected_curve(), case.f
    for theta in (1.0, 3.0):
        mean = float(case.integrate_over_x(lambda x, theta=theta: x * f(x, mp.mpf(theta))))
        assert curve(ExtendedFloat([theta])).value == pytest.approx(mean, rel=1e-9, abs=1e-11)
        assert curve.inverse(ExtendedFloat([mean])).value == pytest.approx(theta, rel=1e-8)
        near = curve(ExtendedFloat([theta - 1e-5, theta + 1e-5])).value
        assert curve.derivative(ExtendedFloat([theta])).value == pytest.approx(
            np.diff(near) / 2e-5, rel=1e-6
        )


def get_answers(case, **questions):
    actual = to_json_value(case.run(questions=questions).tree["answers"])
    return {name: answer.get("value", answer) for name, answer in actual.items()}


@pytest.mark.parametrize("name", ["logarithmic series", "positive Poisson"])
def test_expected_and_next_match_quadrature_under_flat_prior(name):
    case = CASES[name]
    actual = get_answers(case, expected="E(expected)", ahead="E(next)")
    if name == "positive Poisson":
        weight, edges = case.likelihood, [0, 2, 5, 60]
        mean = lambda t: t / -mp.expm1(-t)  # noqa: E731
    else:  # Along u = -log(1 - theta), where the tail is a power.
        weight, edges = lambda u: (-mp.expm1(-u)) ** 15 / u**6 * mp.exp(-u), [0, 1, 5, 50, inf]
        mean = lambda u: mp.expm1(u) / u  # noqa: E731
    expected = mp.quad(lambda t: mean(t) * weight(t), edges) / mp.quad(weight, edges)
    assert list(actual.values()) == pytest.approx([expected] * 2, rel=1e-9)


def test_mean_function_is_infinite_on_part_of_domain():
    actual = get_answers(
        CASES["Lomax"], mean="E(expected)", low="P(expected < 4)", same="P(theta > 1.25)"
    )
    assert actual["mean"] == "inf"
    assert actual["low"] == pytest.approx(actual["same"], rel=1e-9)


@pytest.mark.parametrize(
    ("name", "mean"), [("Laplace", 1), ("Wald", 2), ("Levy", "inf"), ("symmetric beta", 0.5)]
)
def test_mean_function_can_be_constant(name, mean):
    assert get_answers(CASES[name], mean="E(expected)") == {"mean": mean}


def test_compare_ranks_file_groups_by_mean(tmp_path):
    case = CASES["Lindley"]
    rows = [f"{'ab'[i % 2]},{x}" for i, x in enumerate(DURATIONS * 2 + [0.3, 5.0])]
    (tmp_path / "waits.csv").write_text("\n".join(["queue,minutes", *rows]))
    data = {"file": str(tmp_path / "waits.csv"), "values": "minutes", "by": "queue"}
    questions = {"slower": "P(theta[b] < theta[a])"}
    result = case.run("jeffreys", data=data, compare={}, questions=questions)
    table = result.table(["compare.p_best", "answers.slower.value", "statistics.n"])
    assert table["statistics.n"].tolist() == [7, 7]
    assert table["compare.p_best"][1] == pytest.approx(table["answers.slower.value"][1], rel=1e-8)


@pytest.mark.parametrize("name", ["Rayleigh", "negative binomial", "Lindley"])
def test_sequential_update_matches_batch_posterior_and_evidence(name):
    case = CASES[name]

    def run_group(prior, values):
        return case.run(prior, data={"values": values}).to_dict()["groups"]["all"]

    start = {"family": "natural", "size": 2, "total": 3}
    batch, first = run_group(start, case.values), run_group(start, case.values[:2])
    second = run_group(first["posterior"], case.values[2:])
    assert second["posterior"] == pytest.approx(batch["posterior"])
    assert first["log_evidence"] + second["log_evidence"] == pytest.approx(batch["log_evidence"])

    prior, breakpoints = (
        case.build_density().model.build_prior(2, 3),
        get_breakpoints(case, batch["parameters"]["theta"]),
    )
    evidence = mp.quad(
        lambda t: case.likelihood(t) * mp.exp(prior.logpdf(float(t))[0]), breakpoints
    )
    assert batch["log_evidence"] == pytest.approx(mp.log(evidence), rel=1e-8)


@pytest.mark.parametrize(
    ("likelihood", "prior"),
    [
        ("binomial", {"family": "beta", "alpha": 4, "beta": 6}),
        ("poisson", {"family": "gamma", "shape": 4, "rate": 8}),
        ("exponential", {"family": "gamma", "shape": 9, "rate": 3}),
        ({"family": "normal", "sd": 2}, {"family": "normal", "mean": 3 / 8, "sd": 0.5**0.5}),
        ({"family": "normal", "mean": 1}, {"family": "inverse_gamma", "shape": 3, "scale": 1.5}),
    ],
)
def test_natural_prior_matches_builtin_conjugate_prior(likelihood, prior):
    natural = {"family": "natural", "size": 8, "total": 3}
    result = priorly.run({"likelihood": likelihood, "prior": natural})
    assert to_json_value(result.tree["groups"])["all"]["prior"] == pytest.approx(prior)


def test_posterior_is_accurate_with_huge_sample():
    """With 1e12 observations the posterior is normal, to about one part in 1e12."""
    prior = {"family": "natural", "size": 1e12, "total": 2e12}
    result = CASES["Lindley"].run(prior, data={"values": [2]}, questions={"sd": "SD(theta)"})
    f = CASES["Lindley"].f
    with mp.workdps(30):
        mode = mp.findroot(lambda t: mp.diff(lambda u: mp.log(f(2, u)), t), 0.8)
        curvature = -mp.diff(lambda u: mp.log(f(2, u)), mode, 2)
    actual = to_json_value(result.tree["answers"])["sd"]["value"]
    assert actual == pytest.approx(float((1e12 * curvature) ** -0.5), rel=1e-8)


def test_predictive_handles_kink_in_density():
    """Under 1/theta, the tail past the centre is that of a Lomax distribution, halved."""
    case = DensityCase(
        "exp(-abs(x-1000)/theta)/(2*theta)", REAL, POSITIVE, [999, 1002, 1000.5, 998]
    )
    actual = to_json_value(
        case.run("jeffreys", questions={"far": "P(next > 1003)"}).tree["answers"]
    )
    assert actual["far"]["value"] == pytest.approx((5.5 / 8.5) ** 4 / 2, rel=1e-10)


@pytest.mark.parametrize("name", ["Lindley", "positive Poisson"])
def test_draws_follow_custom_density(name):
    case, uniforms = CASES[name], (np.arange(20_000) + 0.5) / 20_000
    density, f = case.build_density(), case.f
    family = Mock(outcome=lambda size, theta: density.outcome(theta))
    draws = sample_outcome(family, {"theta": np.array([1.5])}, uniforms[:, None])
    mean = case.integrate_over_x(lambda x: mp.exp(-x) * f(x, mp.mpf(1.5)))
    assert np.exp(-draws).mean() == pytest.approx(float(mean), abs=2e-5)
