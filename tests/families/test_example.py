"""The example plugin supports every prior type, comparison and pooling with no extra code."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, optimize, special, stats

import priorly
from priorly.family import check_family
from priorly.family.registry import Registry

pytestmark = pytest.mark.usefixtures("example_plugin")

LAPLACE = {"family": "laplace", "location": 10}
VALUES = [10.9, 7.6, 12.1, 9.8, 10.3, 14.0]
DATA = {"values": VALUES}
GAMMA = {"family": "gamma", "shape": 3, "rate": 5}
TRUNCATED_MASS = special.gammainc(3, 5 * 2) - special.gammainc(3, 5 * 0.1)
DISTANCES = {"a": (14, 9.0), "b": (9, 21.5), "c": (20, 22.0), "d": (6, 2.1), "e": (11, 17.3)}
GROUPS = {"groups": {k: {"values": [10 + d / n] * n} for k, (n, d) in DISTANCES.items()}}


def integrate_interval(f, low=0, high=40):
    return integrate.quad(f, low, high, epsabs=0, epsrel=1e-11, points=[(low + high) / 20])[0]


def compute_likelihood(rate):
    return stats.laplace.pdf(VALUES, 10, 1 / rate).prod()


def build_gamma(shape, rate):
    return stats.gamma(shape, 0, 1 / rate)


def test_example_plugin_passes_conformance_check():
    results = check_family(Registry.load_installed().select_family("laplace", ["location"]))
    assert [result.check for result in results if result.status != "passed"] == ["summaries"]


@pytest.mark.parametrize(
    ("prior", "density", "bounds"),
    [
        (GAMMA, build_gamma(3, 5).pdf, (0, 40)),
        ({"family": "gamma", "mean": 0.5, "sd": 0.25}, build_gamma(4, 8).pdf, (0, 40)),
        (
            GAMMA | {"lower": 0.1, "upper": 2},
            lambda r: build_gamma(3, 5).pdf(r) / TRUNCATED_MASS,
            (0.1, 2),
        ),
        ({"family": "lognormal", "log_mean": 0, "log_sd": 0.8}, stats.lognorm(0.8).pdf, (0, 40)),
        (
            {
                "family": "mixture",
                "components": {
                    "firm": {"family": "gamma", "shape": 30, "rate": 20, "weight": 3},
                    "vague": {"family": "half_cauchy", "scale": 2, "weight": 1},
                },
            },
            lambda rate: (
                0.75 * build_gamma(30, 20).pdf(rate) + 0.25 * stats.halfcauchy.pdf(rate, 0, 2)
            ),
            (0, 40),
        ),
    ],
    ids=["conjugate", "belief", "truncated", "not conjugate", "mixture"],
)
def test_posterior_matches_quadrature_for_each_prior_type(run_spec, prior, density, bounds):
    def joint_pdf(rate):
        return density(rate) * compute_likelihood(rate)

    result, evidence = (
        run_spec(LAPLACE, prior, DATA, questions={"q": "P(next > 13)"}),
        integrate_interval(joint_pdf, *bounds),
    )
    group = result["groups"]["all"]
    mean = integrate_interval(lambda rate: rate * joint_pdf(rate), *bounds) / evidence
    tail_probability = (
        integrate_interval(
            lambda rate: stats.laplace.sf(13, 10, 1 / rate) * joint_pdf(rate), *bounds
        )
        / evidence
    )
    assert group["parameters"]["rate"]["mean"] == approx(mean, rel=1e-8)
    assert result["answers"]["q"]["value"] == approx(tail_probability, rel=1e-8)
    assert group["log_evidence"] == approx(np.log(evidence), abs=1e-8)


def test_elicitation_matches_quantiles_of_transformed_parameter(run_spec):
    constraints = {"family": "gamma", "of": "1 / rate", "quantiles": {0.1: 1, 0.9: 4}}
    prior = run_spec(LAPLACE, constraints)["groups"]["all"]["prior"]
    assert build_gamma(prior["shape"], prior["rate"]).sf([1, 1 / 4]) == approx([0.1, 0.9], rel=1e-8)


def test_compare_matches_quadrature(run_spec):
    actual = run_spec(LAPLACE, GAMMA, GROUPS, compare={"of": "rate", "baseline": "b"})["compare"][
        "a"
    ]
    posterior, *others = (build_gamma(3 + n, 5 + distance) for n, distance in DISTANCES.values())
    p_best = integrate_interval(
        lambda rate: posterior.pdf(rate) * np.prod([other.cdf(rate) for other in others])
    )
    assert actual["p_best"] == approx(p_best, rel=1e-8)
    p_beats_baseline = integrate_interval(lambda rate: posterior.pdf(rate) * others[0].cdf(rate))
    assert actual["p_beats_baseline"] == approx(p_beats_baseline, rel=1e-8)


def compute_log_evidence(shape, rate):
    return sum(
        special.gammaln(shape + n) - special.gammaln(shape)
        - shape * np.log1p(distance / rate) - n * np.log(rate + distance)
        for n, distance in DISTANCES.values()
    )  # fmt: skip


def test_empirical_bayes_maximizes_evidence(run_spec):
    prior = run_spec(LAPLACE, "empirical_bayes", GROUPS)["groups"]["a"]["prior"]
    options = {"xatol": 1e-9, "fatol": 1e-14}
    optimum = optimize.minimize(
        lambda z: -compute_log_evidence(*np.exp(z)), [1, 1], method="Nelder-Mead", options=options
    )
    assert [prior["shape"], prior["rate"]] == approx(np.exp(optimum.x), rel=1e-5)


def test_hierarchical_mean_matches_grid(run_spec):
    shape_prior = {"family": "lognormal", "log_mean": 1, "log_sd": 0.7}
    mean_prior = {"family": "lognormal", "log_mean": 0, "log_sd": 0.5}
    result = run_spec(
        LAPLACE, {"family": "hierarchical", "shape": shape_prior, "mean": mean_prior}, GROUPS
    )
    z = np.linspace(-8, 8, 161)
    shape, location = np.exp(1 + 0.7 * z)[:, None], np.exp(0.5 * z)
    weights = np.exp(compute_log_evidence(shape, shape / location) - (z[:, None] ** 2 + z**2) / 2)
    expected = np.average((shape + 6) / (shape / location + 2.1), weights=weights)
    assert result["groups"]["d"]["parameters"]["rate"]["mean"] == approx(expected, rel=1e-7)


def test_design_power_matches_closed_form(run_spec):
    design = {"size": 12, "scenarios": {"precise": 2}}
    result = run_spec(LAPLACE, GAMMA, decision={"go": "P(rate > 0.8) > 0.9"}, design=design)
    max_distance = optimize.brentq(
        lambda distance: build_gamma(15, 5 + distance).sf(0.8) - 0.9, 0, 50
    )
    power = result["design"]["scenarios"]["precise"]["verdicts"]["go"]
    assert power == approx(build_gamma(12, 2).cdf(max_distance), rel=1e-8)


def test_plugin_prior_works_with_built_in_likelihood(run_spec):
    prior = {"family": "laplace", "location": 0, "rate": 4}
    group = run_spec("normal_estimate", prior, {"estimate": 0.5, "se": 0.3})["groups"]["all"]

    def joint_pdf(mean):
        return stats.laplace.pdf(mean, 0, 1 / 4) * stats.norm.pdf(0.5, mean, 0.3)

    evidence, actual = integrate_interval(joint_pdf, -9, 9), group["parameters"]["mean"]
    assert actual["mean"] == approx(
        integrate_interval(lambda m: m * joint_pdf(m), -9, 9) / evidence, rel=1e-8
    )
    assert actual["mode"] == approx(0.5 - 4 * 0.3**2, rel=1e-6)
    assert group["log_evidence"] == approx(np.log(evidence), abs=1e-8)


def test_report_includes_plugin_section(tmp_path):
    priorly.run({"likelihood": LAPLACE, "prior": GAMMA, "data": GROUPS}).save(tmp_path / "r.md")
    report = (tmp_path / "r.md").read_text(encoding="utf-8")
    assert "## Summed distance from the centre" in report
    assert "- b: 21.5\n" in report
