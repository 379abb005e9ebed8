import numpy as np
import pytest
from scipy.special import gammaln

from priorly.numerics.trapezoid import (
    RELATIVE_ERROR,
    integrate_by_halving,
    integrate_smooth,
    integrate_trapezoid,
)

BATCH_SIZE = 700
WINDOW = np.full(BATCH_SIZE, -9.0), np.full(BATCH_SIZE, 9.0)
NO_KINKS = np.empty((0, BATCH_SIZE))
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_trapezoid_moves_window_to_skewed_peaks():
    rng = np.random.default_rng(1)
    shape, shift = np.exp(rng.uniform(2, 8, BATCH_SIZE)), rng.uniform(-12, 12, BATCH_SIZE)

    def log_integrand(z, index):
        u = (z - shift[index]) / np.sqrt(shape[index])
        return shape[index] * (u - np.expm1(u))

    errors = abs(
        integrate_trapezoid(log_integrand, *WINDOW, NO_KINKS)
        - (gammaln(shape) + shape - (shape - 0.5) * np.log(shape))
    )
    assert np.isnan(errors).mean() < 0.2
    assert np.nanmax(errors) < RELATIVE_ERROR


def test_trapezoid_is_accurate_or_nan_at_kink():
    rng = np.random.default_rng(2)
    kink, size = rng.uniform(-3, 3, BATCH_SIZE), 10 ** rng.uniform(-14, 0, BATCH_SIZE)

    def log_integrand(z, index):
        return np.logaddexp(
            -(z**2) / 2, np.log(size[index] * abs(z - kink[index])) - (z - kink[index]) ** 2
        )

    errors = abs(
        integrate_trapezoid(log_integrand, *WINDOW, kink[None]) - np.log(np.sqrt(2 * np.pi) + size)
    )
    assert 0.1 < np.isnan(errors).mean() < 0.9
    assert np.nanmax(errors) < RELATIVE_ERROR


def test_integrate_smooth_falls_back_where_trapezoid_fails():
    def log_integrand(z, index):
        return np.where(index == 1, -abs(z), -z * z)

    window, kinks = np.tile([[-9.0], [9.0]], 3), np.array([[np.nan, 0, np.nan]])
    window[:, 2] = np.nan
    breakpoints = np.tile([[-np.inf], [-3], [0], [3], [np.inf]], 3)
    actual, error = integrate_smooth(log_integrand, window, kinks, breakpoints)
    expected = np.log([np.sqrt(np.pi), 2, np.sqrt(np.pi)])
    assert np.all(abs(actual - expected) <= error)
    assert error.max() < 2e-10


def test_halving_finds_distant_peaks_of_any_width():
    rng = np.random.default_rng(1)
    centers, shapes = rng.uniform(-12, 12, 40), 10 ** rng.uniform(0.3, 5, (40, 2))

    def log_gamma_kernel(x, index):
        z = (x - centers[index])[:, None]
        return shapes[index] * (z - np.expm1(z))

    shapes[:, 1] = shapes[:, 0] * rng.uniform(0.3, 3, 40)
    logs, errors = integrate_by_halving(log_gamma_kernel, np.full(40, -2.0), np.full(40, 2.0))
    assert logs == pytest.approx(gammaln(shapes) + shapes * (1 - np.log(shapes)), abs=1e-9)
    assert errors.max() < 2e-9


def test_halving_error_covers_discontinuity():
    def log_half_normal(x, _):
        return np.where(x > 0.3, -((x - 0.3) ** 2) / 2, -np.inf)[:, None]

    logs, errors = integrate_by_halving(log_half_normal, np.array([-2.0]), np.array([2.0]))
    assert abs(logs - np.log(np.pi / 2) / 2) < errors
