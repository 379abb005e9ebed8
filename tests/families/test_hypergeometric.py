"""Further draws from a finite population come from the unsampled items."""

import numpy as np
from pytest import approx
from scipy import stats

AUDIT = {"family": "hypergeometric", "population": 40}
OBSERVED = {"successes": 1, "trials": 8}


def test_joint_probability_of_next_and_count(run_spec):
    questions = {"both": "P(next == 1 and count > 5)"}
    actual = run_spec(AUDIT, "uniform", OBSERVED, questions=questions)["answers"]["both"]["value"]
    counts = np.arange(41)
    weights = stats.hypergeom.pmf(1, 40, counts, 8)
    assert actual == approx(
        np.average((counts > 5) * (counts - 1) / 32, weights=weights), rel=1e-10
    )


def test_prediction_error_suggests_conjugate_prior(get_error_message):
    prior = {"family": "discrete", "values": [3, 5, 9]}
    assert "beta_binomial" in get_error_message(AUDIT, prior, OBSERVED, questions={"one": "next"})
