"""The adaptive quasi-Monte Carlo loop and its point generators."""

from itertools import count, islice

import numpy as np
import pytest
from scipy import stats

from priorly.numerics import qmc


def build_product_sampler(dimension):
    """Return `draw_sums` for exp(x1 + … + xd), whose integral is (e - 1)**d."""
    sobol = qmc.ScrambledSobol(dimension)

    def draw_sums(point_count):
        values = np.exp(sobol.draw_points(point_count).sum(axis=0))
        return values.reshape(qmc.SCRAMBLES, point_count).sum(axis=-1)

    return draw_sums


def test_integrate_qmc_stops_at_the_first_checkpoint_within_tolerance():
    errors = []

    def is_converged(estimate):
        errors.append(estimate.error)
        return estimate.error < 1e-3

    checkpoints = qmc.iter_checkpoints(16, 2**16)
    actual = qmc.integrate_qmc(build_product_sampler(3), checkpoints, 256, is_converged)
    assert abs(actual.mean - (np.e - 1) ** 3) < actual.error < 1e-3 <= min(errors[:-1])


def test_integrate_qmc_does_not_depend_on_the_chunk_size():
    actual = qmc.integrate_qmc(build_product_sampler(2), [16, 64, 1024], 32, lambda _: False)
    expected = qmc.integrate_qmc(build_product_sampler(2), [1024], 1024, lambda _: False)
    np.testing.assert_allclose(actual.replicates, expected.replicates, rtol=1e-14)


@pytest.mark.parametrize("checkpoints", [[4, 16], [4, 16, 32, 48]])
def test_integrate_qmc_discards_smaller_point_sets_unless_extensible(checkpoints):
    def draw_sums(point_count):
        return np.full(qmc.SCRAMBLES, point_count**2)

    actual = qmc.integrate_qmc(draw_sums, checkpoints, 16, lambda _: False, is_extensible=False)
    assert (actual.mean, actual.point_count) == (16, checkpoints[-1])


def test_qmc_estimate_error_is_a_student_t_interval():
    replicates = np.random.default_rng(1).normal(size=qmc.SCRAMBLES)
    expected = stats.t.ppf(0.9995, qmc.SCRAMBLES - 1) * stats.sem(replicates)
    assert qmc.QmcEstimate(replicates, 1).error == pytest.approx(expected, rel=1e-3)


def test_shifted_sobol_net_stratifies_every_copy_in_every_dimension():
    rng = np.random.default_rng(2)
    uniforms = qmc.ShiftedSobolNet(32, rng).iter_uniforms(5, (rng.random(5) for _ in count()))
    cells = (np.reshape(list(islice(uniforms, 30)), (30, 5, 32)) * 32).astype(int)
    assert (np.sort(cells) == np.arange(32)).all()
