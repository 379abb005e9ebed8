import numpy as np
import pytest
from scipy.special import gammainc, gammaincc, gammaln

from priorly.numerics.interpolation import fit_log_densities

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def test_interpolant_extends_until_mass_is_negligible():
    shape, batch_index = np.array([0.05, 1, 7, 300]), np.arange(4)

    def log_density(z, index):
        return shape[index] * z - np.exp(z) - gammaln(shape[index])

    edges = np.log(shape) + np.array([[-0.1], [0], [0.1]])
    table = fit_log_densities(log_density, edges, np.empty((0, 4)), np.zeros(4))
    z = np.log(shape) + np.linspace(-6, 1.5, 40)[:, None] / np.sqrt(shape)
    assert table.log_totals == pytest.approx(0, abs=1e-11)
    assert np.exp(table(z, batch_index)) == pytest.approx(
        np.exp(log_density(z, batch_index)), rel=1e-9, abs=1e-11
    )
    for upper, tail in ((False, gammainc), (True, gammaincc)):
        expected = tail(shape, np.exp(z))
        assert np.exp(table.log_tail(z, batch_index, upper)) == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("shape", [0.2, 0.5, 1.5])
def test_interpolant_grades_mesh_toward_cusp(shape):
    def log_density(z, _):
        return (shape - 1) * np.log(abs(z)) - abs(z) - gammaln(shape) - np.log(2)

    table = fit_log_densities(
        log_density, np.array([[-3.0], [0], [1e-9], [3]]), np.zeros((1, 1)), np.zeros(1)
    )
    z = np.geomspace(1e-20, 10, 30)
    expected = gammaincc(shape, z) / 2
    assert np.exp(table.log_tail(z, np.zeros(1, int), True)) == pytest.approx(expected, abs=1e-11)


def test_interpolant_stops_refining_at_noise_level():
    rng = np.random.default_rng(1)
    edges = np.array([[-8.0], [-4], [0], [4], [8]])

    def log_density(z, _):
        return -(z**2) / 2 + 1e-8 * rng.normal(size=z.shape)

    table = fit_log_densities(log_density, edges, np.empty((0, 1)), np.array([1e-7]))
    assert table.max_piece_count < 10
    assert table.log_totals == pytest.approx(np.log(2 * np.pi) / 2, abs=1e-7)
