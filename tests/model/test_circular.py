"""Priors on angles, against Gauss-Legendre integration on the circle."""

import re
from math import pi, tau

import numpy as np
import pytest
import yaml
from pytest import approx
from scipy import optimize, special, stats

import priorly
from priorly.report import render_report

NOISE = np.array([-0.2, -0.1, 0, 0.1, 0.2])
ANGLES = {"a": 3.1 + NOISE, "b": 3.2 + NOISE}
NODES, WEIGHTS = np.polynomial.legendre.leggauss(96)
TURNS = tau * np.arange(-20, 21)


def run_spec(prior, concentration=20, angles=ANGLES, **keys):
    likelihood = {"family": "von_mises"} | (
        {"concentration": concentration} if concentration else {}
    )
    groups = {label: {"values": list(map(float, values))} for label, values in angles.items()}
    spec = {"likelihood": likelihood, "prior": prior, "data": {"groups": groups}}
    return priorly.run(spec | keys).to_dict()


def build_von_mises(direction, concentration, **keys):
    return {"family": "von_mises", "direction": direction, "concentration": concentration, **keys}


def von_mises_pdf(x, direction, concentration):
    return np.exp(concentration * (np.cos(x - direction) - 1)) / (tau * special.i0e(concentration))


def wrap_density(density):
    return lambda x: density(np.add.outer(x, TURNS)).sum(axis=-1)


def integrate(function, low, high, jumps=()):
    """Integrate over panels that end at each of `jumps`, modulo 2π."""
    cuts = np.add.outer(jumps, TURNS).ravel()
    edges = np.sort([*np.linspace(low, high, 4), *cuts[(low < cuts) & (cuts < high)]])
    half_widths = np.diff(edges)[:, None] / 2
    return (function(edges[:-1, None] + half_widths * (1 + NODES)) * half_widths * WEIGHTS).sum()


class ReferencePosterior:
    """Prior times likelihood, on the period about its circular mean that is nearest to π."""

    def __init__(self, prior_pdf, jumps, values, concentration):
        def kernel(x):
            return prior_pdf(x) * von_mises_pdf(x[..., None], values, concentration).prod(axis=-1)

        self.jumps, self.evidence = jumps, integrate(kernel, 0, tau, jumps)
        self.pdf = lambda x: kernel(x) / self.evidence
        center = np.angle(integrate(lambda x: np.exp(1j * x) * self.pdf(x), 0, tau, jumps)) % tau
        self.low, self.high = center - pi, center + pi

    def average(self, function, jumps=()):
        jumps = [*self.jumps, *jumps]
        return integrate(lambda x: function(x) * self.pdf(x), self.low, self.high, jumps)

    def cdf(self, x):
        return integrate(self.pdf, self.low, np.clip(x, self.low, self.high), self.jumps)

    def ppf(self, level):
        return optimize.brentq(lambda x: self.cdf(x) - level, self.low, self.high, xtol=1e-13)


def build_uniform_case(lower, upper):
    density = wrap_density(stats.uniform(lower, upper - lower).pdf)
    return {"family": "uniform", "lower": lower, "upper": upper}, density, [lower, upper]


ARC_MASS = integrate(lambda x: von_mises_pdf(x, -2, 1), 0.5, 4)
CASES = {
    "whole circle": build_uniform_case(-pi, pi),
    "whole circle from 0": build_uniform_case(0, tau),
    "rounded pi": build_uniform_case(-3.14159, 3.14159),
    "gap": build_uniform_case(-3, 3),
    "arc across the prior's cut": (
        build_von_mises(-2, 1, lower=0.5, upper=4),
        lambda x: ((x - 0.5) % tau < 3.5) * von_mises_pdf(x, -2, 1) / ARC_MASS,
        [0.5, 4],
    ),
    "wide normal": (
        {"family": "normal", "mean": 0, "sd": 5},
        wrap_density(stats.norm(0, 5).pdf),
        [],
    ),
    "mixture": (
        {
            "family": "mixture",
            "components": {
                "east": build_von_mises(3, 4, weight=0.3),
                "west": build_von_mises(-3, 2, weight=0.5),
                "vague": {"family": "normal", "mean": 0, "sd": 2, "weight": 0.2},
            },
        },
        lambda x: (
            0.3 * von_mises_pdf(x, 3, 4)
            + 0.5 * von_mises_pdf(x, -3, 2)
            + 0.2 * wrap_density(stats.norm(0, 2).pdf)(x)
        ),
        [],
    ),
}


@pytest.mark.parametrize("concentration", [20, 0.4])
@pytest.mark.parametrize(("prior", "density", "jumps"), CASES.values(), ids=CASES)
def test_angle_posterior_matches_integration_on_circle(prior, density, jumps, concentration):
    questions = {"further": "P(direction[b] > direction[a])"}
    result = run_spec(prior, concentration, questions=questions, compare={"of": "direction"})
    a, b = (ReferencePosterior(density, jumps, x, concentration) for x in ANGLES.values())
    expected = b.average(np.vectorize(a.cdf), [a.low])
    assert result["answers"]["further"]["value"] == approx(expected, rel=1e-8)
    assert result["compare"]["b"]["p_best"] == approx(expected, rel=1e-8)

    assert result["groups"]["b"]["log_evidence"] == approx(np.log(b.evidence), abs=1e-8)
    actual, mean = result["groups"]["b"]["parameters"]["direction"], b.average(lambda x: x)
    shift = tau * round((actual["mean"] - mean) / tau)
    assert actual["mean"] - shift == approx(mean, rel=1e-8)
    assert actual["sd"] == approx(b.average(lambda x: (x - mean) ** 2) ** 0.5, rel=1e-8)
    assert np.subtract(actual["eti"], shift) == approx([b.ppf(0.025), b.ppf(0.975)], rel=1e-8)
    assert actual["mle"] - shift == approx(3.2)


@pytest.mark.parametrize("bound", [pi, 3.1416, 10])
def test_bounds_around_whole_circle_change_nothing(bound):
    questions = {"draw": "SD(next[b])", "own": "direction[b]"}
    actual, expected = (
        run_spec(prior, 1, questions=questions)["answers"]
        for prior in ({"family": "uniform", "lower": -bound, "upper": bound}, "uniform")
    )
    assert actual["draw"]["value"] == approx(expected["draw"]["value"], rel=1e-8)
    for name in ("mean", "sd", "mode", "hdi"):
        assert np.ravel(actual["own"][name]) == approx(np.ravel(expected["own"][name]), rel=1e-7)


def test_discrete_angles_match_sum_on_circle():
    values = np.array([2.9, 3.0, 3.1, 3.2, 3.3, 3.4])
    prior = {"family": "discrete", "values": np.where(values > pi, values - tau, values).tolist()}
    questions = {
        "further": "P(direction[b] > direction[a])",
        "same": "P(direction[b] == direction[a])",
        "listed": "P(direction[b] == 3.0)",
        "other": f"P(direction[b] != {3.2 - tau})",
        "spread": "SD(direction[b])",
    }
    answers = run_spec(prior, questions=questions)["answers"]
    a, b = (special.softmax(20 * np.cos(values[:, None] - x).sum(axis=1)) for x in ANGLES.values())
    sd = np.sqrt(b @ values**2 - (b @ values) ** 2)
    expected = [np.triu(np.outer(a, b), 1).sum(), a @ b, b[1], 1 - b[3], sd]
    assert [answers[name]["value"] for name in questions] == approx(expected, rel=1e-10)


def test_mixture_with_unknown_concentration_is_invariant_under_rotation():
    def compute_answers(rotation):
        components = {
            name: {
                "family": "natural",
                "size": 2,
                "total": {"sum_cos": np.cos(x + rotation), "sum_sin": np.sin(x + rotation)},
                "weight": 1,
            }
            for name, x in {"left": -0.6, "right": 0.6}.items()
        }
        prior = {"family": "mixture", "components": components}
        angles = {"a": rotation + NOISE, "b": rotation + 0.1 + NOISE}
        questions = {"further": "P(direction[b] > direction[a])", "spread": "SD(direction[a])"}
        questions["joint"] = "P((direction[a] - E(direction[a])) * concentration[a] > 1)"
        answers = run_spec(prior, None, angles, questions=questions)["answers"]
        return [answer["value"] for answer in answers.values()]

    assert compute_answers(3.1) == approx(compute_answers(0), rel=1e-7)


@pytest.mark.parametrize(
    ("prior", "cause"),
    [
        ({"family": "student_t", "df": 3, "location": 3, "scale": 0.5}, "over 50 turns"),
        ({"family": "gamma", "shape": 0.5, "rate": 1}, "infinite density"),
    ],
)
def test_unwrappable_prior_error_gives_usable_prior(prior, cause):
    with pytest.raises(priorly.SpecError, match=cause) as caught:
        run_spec(prior)
    suggestion = yaml.safe_load(re.search(r"\{family: normal.*?\}", str(caught.value))[0])
    assert run_spec(suggestion)["groups"]["a"]["parameters"]["direction"]["sd"] < 0.11


@pytest.mark.parametrize("key", ["segments", "over"])
def test_subanalysis_chart_aligns_angles(tmp_path, key):
    rows = [f"{day},{x + noise}" for day, x in enumerate([3.0, 3.4, 3.5]) for noise in NOISE]
    (path := tmp_path / "wind.csv").write_text("\n".join(["day,angle", *rows]))
    likelihood = {"family": "von_mises", "concentration": 20}
    data = {"file": str(path), "values": "angle", key: "day"}
    result = priorly.run({"likelihood": likelihood, "prior": "uniform", "data": data})
    page = render_report(result, "html", "report")["report.html"].decode()
    (chart,) = (
        figure
        for figure in re.findall(r"(?s)<figure.*?</figure>", page)
        if re.search("in each segment|as the data came in", figure)
    )
    ticks = [float(x.replace("−", "-")) for x in re.findall(r">(−?\d\.\d+)</text>", chart)]
    assert len(ticks) > 2 and np.ptp(ticks) < 1.5
