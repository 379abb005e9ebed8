"""Rankings from densities alone."""

import mpmath as mp
import numpy as np
import pytest
from scipy.special import log_ndtr

from priorly.distributions import Beta, Gamma, Normal
from priorly.inference.comparison import grid_integrals
from priorly.inference.comparison.order_integrals import OrderIntegrator
from priorly.inference.comparison.ranking import rank_distributions
from priorly.numerics.order_statistics import integrate_ranking

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
BOTH = np.ones(2, bool)


def rank_on_grid(log_density, step=0.08, low=-14, high=60):
    z = np.arange(low, high, step)
    return integrate_ranking(
        log_density(z[:, None]) + np.log(step), np.full(len(z), np.log(step)), BOTH
    )


def make_normal_pair(offset):
    return lambda z: -((z - [0, offset]) ** 2) / 2 - np.log(2 * np.pi) / 2


@pytest.mark.parametrize("offset", [0, 1.3, 9, 30, 45])
def test_ranking_is_accurate_in_far_tail(offset):
    p_best, loss, _ = rank_on_grid(make_normal_pair(offset))
    with mp.workdps(40):
        score = offset / mp.sqrt(2)
        best_loss = float(mp.sqrt(2) * mp.npdf(score) - offset * mp.ncdf(-score))
        expected = [float(mp.ncdf(-score)), float(mp.ncdf(score))]
    assert p_best == pytest.approx(expected, rel=1e-10, abs=0)
    assert loss == pytest.approx([offset + best_loss, best_loss], rel=1e-10, abs=0)


@pytest.mark.parametrize("step", [0.1, 0.2, 0.25])
@pytest.mark.parametrize("offset", [0.5, 4])
def test_ranking_error_covers_actual_error(step, offset):
    p_best, _, error = rank_on_grid(make_normal_pair(offset), step, low=-14, high=18)
    actual_error = abs(np.log(p_best) - log_ndtr(np.array([-offset, offset]) / np.sqrt(2)))
    assert np.all(actual_error < error)
    assert error.max() < 4e-10


def test_ranking_returns_none_on_inadequate_grid():
    assert rank_on_grid(make_normal_pair(1), step=0.9) is None
    assert rank_on_grid(make_normal_pair(1), low=-5) is None
    assert rank_on_grid(lambda z: -np.abs(z - [20, 21]) * 3 + np.log(1.5)) is None
    assert rank_on_grid(lambda z: make_normal_pair(1)(z) + np.log(0.999)) is None


def test_rank_handles_narrow_group_in_far_tail():
    for offset in np.linspace(7, 10, 7):
        distribution = Normal([0, offset], [0.3, 1])
        actual = rank_distributions([(np.arange(2), distribution)], maximize=True).p_best[0]
        assert np.log(actual) == pytest.approx(log_ndtr(-offset / np.hypot(0.3, 1)), abs=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_grid_ranking_matches_adaptive_quadrature(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    count, higher = int(rng.integers(2, 9)), seed % 4 < 2
    shape = 10 ** rng.uniform(0.3, 6) * rng.uniform(0.5, 2, count)
    other = shape * 7 * np.exp(rng.normal(0, 3, count) / np.sqrt(shape + 9))
    distribution = (
        Beta(shape, other) if seed % 2 else Gamma(shape, other * 10 ** rng.uniform(-5, 5))
    )
    actual = grid_integrals.rank_aligned(distribution, higher, np.ones(count, bool))
    monkeypatch.setattr(grid_integrals, "integrate_ranking", lambda *_: None)
    expected = OrderIntegrator(
        [(np.arange(count), distribution)], higher, np.ones(count, bool)
    ).compute_ranking()
    assert np.array(actual[:2]) == pytest.approx(np.array(expected[:2]), rel=1e-9, abs=0)
