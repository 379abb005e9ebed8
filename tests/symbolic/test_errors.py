"""Invalid custom densities raise a SpecError with the position and the cause."""

import ast
from math import inf
from pathlib import Path

import pytest

import priorly
from priorly.symbolic import subprocess_runner

POSITIVE, REAL = [0, inf], [-inf, inf]


def run_density(density, support=POSITIVE, domain=POSITIVE, values=(1, 2), **options):
    likelihood = {"family": "custom", "density": density, "support": support, "domain": domain}
    data = {"values": list(values)}
    return priorly.run({"likelihood": likelihood | options, "prior": "jeffreys", "data": data})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("1 / (pi * (1 + (x - theta)**2))", REAL, REAL), "not an exponential family"),
        (("exp(-abs(x - theta)) / 2", REAL, REAL), "not an exponential family"),
        (("theta * x**(theta - 1) * exp(-x**theta)",), "not an exponential family"),
        (("exp(-(x / theta - 1)**2 / 2) / sqrt(2 * pi) / theta", REAL), "needs 2 statistics"),
        (("exp(theta - x)", POSITIVE, REAL), "cannot move with theta"),
        (("exp(theta - x) * (x > theta)",), "cannot move with theta"),
        (("exp(-x)",), "does not depend on `theta`"),
        (("2 * theta * exp(-theta * x)",), "Divide it by 2"),
        (("1.000001 * theta * exp(-theta * x)",), "not normalised"),
        (("x * exp(-x**2 / (2 * theta))",), "factor in theta may be missing"),
        (("theta * exp(theta * x)",), "not normalised"),
        (("theta * exp(-theta * x)", POSITIVE, REAL), "is negative at"),
        (("rate * exp(-rate * x)",), "no name `rate`"),
        (("theta * e**(-theta * x)",), "exp"),
        (("theta * exp(-theta * x) * ln(3)",), "Did you mean `log`"),
        (("x.__class__",), "density"),
        (("__import__(x)",), "no function `__import__`"),
        (("theta * exp(-theta * x) * 9**9**9",), "too large"),
        (("theta * x**(theta - 1)", [0, 1]), "`values` must be"),
    ],
)
def test_invalid_density_raises_spec_error(in_process, arguments, message):
    with pytest.raises(priorly.SpecError) as caught:
        run_density(*arguments)
    assert message in str(caught.value)


def test_normalization_check_sums_discrete_density(in_process):
    with pytest.raises(priorly.SpecError, match="sums to"):
        run_density("theta * exp(-theta * x)", discrete=True)


def test_normalization_check_tolerates_rounding_error(in_process):
    result = run_density("exp(theta * x - exp(theta)) / factorial(x)", domain=REAL, discrete=True)
    assert result.table("parameters.theta.mle")["parameters.theta.mle"] == pytest.approx(
        0.405465108
    )


def test_subprocess_stops_at_timeout(monkeypatch):
    monkeypatch.setattr(subprocess_runner, "CPU_TIMEOUT", 0.5)
    with pytest.raises(priorly.SpecError, match=r"did not finish in 0\.5 seconds"):
        run_density("exp(-((x + theta + sqrt(x) + log(theta) + sin(x) + 1) / 60)**60)")


def test_subprocess_returns_factorization():
    result = run_density("3 * theta * x**2 * exp(-theta * x**3)")
    assert result.table("parameters.theta.mean")["parameters.theta.mean"] == pytest.approx(2 / 9)


@pytest.mark.parametrize("likelihood", ["uniform", "normal"])
def test_natural_prior_requires_one_parameter_exponential_family(likelihood):
    prior = {"family": "natural", "size": 1, "total": 1}
    with pytest.raises(priorly.SpecError, match=r"natural|one parameter|sole"):
        priorly.run({"likelihood": likelihood, "prior": prior})


def test_symbolic_package_never_evaluates_text():
    evaluators = {"eval", "exec", "compile", "sympify", "parse_expr", "lambdify", "S"}
    for file in Path(subprocess_runner.__file__).parent.glob("*.py"):
        nodes = ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        calls = (node.func for node in nodes if isinstance(node, ast.Call))
        assert not evaluators & {getattr(f, "attr", getattr(f, "id", "")) for f in calls}, file
