import mpmath
import numpy as np
import pytest
from scipy.special import gammaln, log_ndtr

from priorly.numerics.quadrature import integrate_log, refine_panels, sum_series_log

REAL_EDGES = np.array([-np.inf, -8, -3, 0, 3, 8, np.inf])[:, None]


def test_integrate_finds_distant_narrow_peaks():
    center = np.array([0, 5, -700, 1e5, 2.2])
    width = np.array([1, 1e-4, 0.01, 3, 1e4])
    log, error = integrate_log(
        lambda z, index: -(((z - center[index]) / width[index]) ** 2) / 2 - 5000,
        np.tile(REAL_EDGES, 5),
    )
    expected = np.log(width * np.sqrt(2 * np.pi)) - 5000
    assert np.all(np.abs(log - expected) <= error)
    assert error.max() < 1e-9


def test_integrate_detects_step_near_edge():
    log, error = integrate_log(lambda z, _: np.where(z > 1e-4, -z, -np.inf), REAL_EDGES)
    assert abs(log[0] + 1e-4) <= error[0] < 1e-9


def test_integrate_error_covers_kink():
    log, error = integrate_log(lambda z, _: -np.abs(z - 0.3), REAL_EDGES)
    assert abs(log[0] - np.log(2)) <= error[0] < 1e-9


def test_integrate_distinguishes_divergence_from_slow_decay():
    rate = np.array([0, 1e-6])
    log, _ = integrate_log(lambda z, index: -rate[index] * np.abs(z), np.tile(REAL_EDGES, 2))
    assert log[0] == np.inf
    assert log[1] == pytest.approx(np.log(2e6), abs=1e-10)


def test_integrate_accepts_vector_integrand():
    log, _ = integrate_log(lambda z, _: np.stack([-z * z, -((z - 40) ** 2) - 900]), REAL_EDGES)
    assert log[:, 0] - np.log(np.pi) / 2 == pytest.approx([0, -900], abs=1e-10)


@pytest.mark.parametrize("rate", [0.01, 3.0, 80.0, 5000.0])
def test_sum_matches_exponential_series(rate):
    edges = np.array([[0], [rate], [np.inf]])
    log, _ = sum_series_log(lambda k, _: k * np.log(rate) - gammaln(k + 1), edges)
    assert log[0] == pytest.approx(rate, abs=1e-11)


@pytest.mark.parametrize("last", [1, 21, 22, 127, 128, 1000, 10**12])
def test_sum_matches_harmonic_number(last):
    log, _ = sum_series_log(lambda k, _: -np.log(k), np.array([[1], [last]]))
    assert np.exp(log[0]) == pytest.approx(float(mpmath.harmonic(last)), rel=1e-12)


def test_sum_enumerates_nonsmooth_terms():
    log, _ = sum_series_log(lambda k, _: np.where(k % 3 == 0, 0, -np.inf), np.array([[0], [2999]]))
    assert np.exp(log[0]) == pytest.approx(1000, rel=1e-12)


def test_integrate_returns_zero_for_empty_range():
    log, _ = integrate_log(lambda z, _: -z, np.array([[1.0, 0], [1, 2]]))
    assert np.exp(log) == pytest.approx([0, -np.expm1(-2)], rel=1e-12, abs=0)
    assert integrate_log(lambda z, _: -z, np.ones((2, 1)))[0].tolist() == [-np.inf]


def test_refine_panels_keeps_every_batch_member_covered():
    width = np.array([5, 0.01, 0.3])
    breakpoints = np.tile([[-4.0], [1], [4]], 3)
    panels = refine_panels(lambda z, index: -((z / width[index]) ** 2), breakpoints, 1e-10)
    assert np.bincount(panels.batch_index, panels.high - panels.low) == pytest.approx([8, 8, 8])


def test_refine_panels_resolves_tails_down_to_min_tail():
    breakpoints = np.array([-1e4, -40, -7, 0, 7, 40, 1e4])[:, None]
    panels = refine_panels(lambda z, _: -z * z / 2, breakpoints, 1e-11, min_tail=1e-17)
    panels = panels.take(np.argsort(panels.low))
    actual = np.logaddexp.accumulate(panels.log_mass) - np.log(2 * np.pi) / 2
    expected = log_ndtr(panels.high)
    assert np.exp(actual) == pytest.approx(np.exp(expected), rel=1e-11, abs=1e-28)
    assert (panels.low[0], panels.high[-1]) == (-40, 40)
