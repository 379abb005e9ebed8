"""`priorly derive` against the published Jeffreys priors."""

import pytest
from click.testing import CliRunner

import priorly
from priorly.cli.derive import derive

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def run_derive(tmp_path):
    def run(likelihood, *options):
        (spec := tmp_path / "spec.yaml").write_text(f"likelihood: {likelihood}\n")
        return CliRunner().invoke(derive, [str(spec), *options], catch_exceptions=False).output

    return run


@pytest.mark.parametrize(
    ("likelihood", "jeffreys", "flat"),
    [
        ("binomial", "beta(alpha = 1/2, beta = 1/2)", "asin(sqrt(p))"),
        ("{family: negative_binomial, successes: 3}", "beta(alpha = 0, beta = 1/2)", "atanh"),
        ("poisson", "gamma(shape = 1/2, rate = 0)", "sqrt(rate)"),
        ("{family: gamma, shape: 2}", "gamma(shape = 0, rate = 0)", "log(rate)"),
        ("{family: scaled_chi_squared, df: 4}", "gamma(shape = 0, scale = 0)", "log(theta)"),
        ("maxwell", "gamma(shape = 0, rate = 0)", "log(precision)"),
        ("{family: normal, sd: 2}", "prior(mean) ∝ 1\n", "mean"),
        ("{family: normal, mean: 0}", "prior(variance) ∝ 1/variance\n", "log(variance)"),
        ("normal", "prior(mean, variance) ∝ 1/variance**(3/2)", None),
        (
            "{family: multinomial, categories: [a, b, c]}",
            "∝ 1/(sqrt(p[a])*sqrt(p[b])*sqrt(1 - p[a] - p[b]))",
            None,
        ),
        (
            "{family: custom, density: theta * x**(theta - 1), support: [0, 1], domain: [0, inf]}",
            "∝ 1/theta",
            "log(theta)",
        ),
    ],
)
def test_derive_prints_jeffreys_prior_and_flat_scale(run_derive, likelihood, jeffreys, flat):
    last_steps = run_derive(likelihood).partition("\nJeffreys prior")[2]
    assert jeffreys in last_steps
    assert flat is None or f"flat in {flat}" in last_steps


def test_derive_reports_uniform_as_not_regular(run_derive):
    output = run_derive("uniform")
    assert "not regular" in output and "1/θ" in output


@pytest.mark.parametrize(
    ("likelihood", "of", "prior"),
    [
        ("{family: normal, sd: 2}", "exp(theta)", "prior(phi) ∝ 1/phi\n"),
        ("{family: normal, mean: 0}", "sqrt(variance)", "prior(phi) ∝ 1/phi\n"),
        ("normal", "sqrt(variance)", "prior(mean, phi) ∝ 1/phi**2\n"),
        ("poisson", "sqrt(rate)", "prior(phi) ∝ 1\n"),
        ("exponential", "1 / rate", "prior(phi) ∝ 1/phi\n"),
        ("binomial", "logit(p)", "prior(phi) ∝ exp(phi/2)/(exp(phi) + 1)\n"),
        ("binomial", "logit(p)", "flat in asin("),
    ],
)
def test_derive_applies_reparametrization(run_derive, likelihood, of, prior):
    assert prior in run_derive(likelihood, "--of", of).partition("\nJeffreys prior")[2]


@pytest.mark.parametrize(
    ("of", "message"),
    [("theta**2", "not one-to-one"), ("exp(mu)", "no name `mu`"), ("2", "exactly one parameter")],
)
def test_derive_rejects_invalid_reparametrization(run_derive, of, message):
    with pytest.raises(priorly.SpecError, match=message):
        run_derive("{family: normal, sd: 2}", "--of", of)
