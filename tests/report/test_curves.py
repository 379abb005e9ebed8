"""Plotted curves match their densities."""

import numpy as np
import pytest
from scipy import stats

NORMAL = "likelihood: normal\nprior: reference\ndata: {values: [1, 5]}"
BINOMIAL = "likelihood: binomial\nprior: uniform\ndata: {successes: %d, trials: %d}"


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (NORMAL, stats.cauchy(3, 2)),
        (BINOMIAL % (2, 10), stats.beta(3, 9)),
        (BINOMIAL % (3e11, 1e12), stats.beta(3e11 + 1, 7e11 + 1)),
    ],
    ids=["heavy tails", "skewed", "narrow"],
)
def test_curve_matches_density(report, spec, expected):
    plot = report(spec).result.plot_data.analysis.get_plots().overlay
    curve = plot.curves["all"]
    low, high = expected.interval(0.95)
    assert plot.low < low < high < plot.high
    assert high - low > (plot.high - plot.low) / 3
    x = np.linspace(plot.low, plot.high, 2001)
    assert (
        np.abs(np.interp(x, curve.x, curve.y) - expected.pdf(x)).max()
        < 0.015 * expected.pdf(x).max()
    )


def test_axis_stays_linear_for_proportion_near_zero(report):
    counts = "likelihood: multinomial\nprior: uniform\ndata: {counts: {a: %d, b: 11, c: 0}}"
    assert "log scale" not in report(counts % 19).page["answer"]
    assert "log scale" in report(counts % 190_000).page["answer"]


def test_axis_is_logarithmic_for_heavy_tail(report):
    actual = report("likelihood: uniform\nprior: {family: pareto, shape: 1, scale: 5}")
    assert actual.result.plot_data.analysis.get_plots().overlay.log


def test_count_curve_starts_at_zero(report):
    actual = report("likelihood: poisson\nprior: {family: gamma, shape: 1, rate: 0.03}")
    (curve,) = actual.result.plot_data.analysis.get_plots().predictions[0].plot.curves.values()
    assert curve.x[0] == 0
    assert curve.y[0] == pytest.approx(stats.nbinom(1, 0.03 / 1.03).pmf(0))


def test_log_axis_excludes_underflow(report):
    prior = "{family: student_t, df: 3, location: 0, scale: 190}"
    spec = f"likelihood: {{family: normal, sd: 1}}\nprior: {prior}\nquestions: {{q: exp(mean)}}"
    assert "log scale" in report(spec).page["questions"]
