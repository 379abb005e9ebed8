"""The density-ordered p-value, against full enumeration of the support."""

import numpy as np
import pytest
from scipy import stats

from priorly.distributions import BetaBinomial, Mixture, NegativeBinomial, log_density_p_value

VALUES = np.arange(400.0)
SKEWED = stats.betabinom.pmf(VALUES, 62, 1.8, 27)


@pytest.mark.parametrize(
    ("distribution", "masses"),
    [
        (NegativeBinomial(2, 2), stats.nbinom.pmf(VALUES, 2, 1 / 3)),
        (BetaBinomial(62, 1.8, 27), SKEWED),
        (BetaBinomial(62, 27, 1.8), stats.betabinom.pmf(VALUES, 62, 27, 1.8)),
        (BetaBinomial(62, 7, 7), stats.betabinom.pmf(VALUES, 62, 7, 7)),
        (BetaBinomial(62, 1, 1), stats.betabinom.pmf(VALUES, 62, 1, 1)),
        (Mixture(np.log([[0.5], [0.5]]), (BetaBinomial(62, 1.8, 27),) * 2), SKEWED),
    ],
)
def test_density_p_value_matches_enumeration(distribution, masses):
    observed = VALUES[:63]
    expected = [masses[masses <= mass * (1 + 1e-11)].sum() for mass in masses[:63]]
    assert np.exp(log_density_p_value(distribution, observed)) == pytest.approx(
        expected, rel=1e-9, abs=0
    )
