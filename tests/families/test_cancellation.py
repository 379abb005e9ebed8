"""Stated errors cover the cancellation in sums of nearly equal values."""

import mpmath as mp
import numpy as np
import pytest

import priorly
from priorly.result.json_writer import to_json_value

SCORES = np.array([0.3, -1.2, 0.8, 1.9, -0.4, -0.7, 0.1, -1.5])
N = len(SCORES)


def build_gamma_shape_kernel(values):
    total, logs = mp.fsum(values), mp.fsum(map(mp.log, values))
    # The rate is integrated out under its flat prior.
    return lambda a: (
        a * logs - N * mp.loggamma(a) + mp.loggamma(N * a + 1) - (N * a + 1) * mp.log(total)
    )


def build_concentration_kernel(values):
    resultant = abs(mp.fsum(map(mp.expj, values)))
    return lambda k: mp.log(mp.besseli(0, k * resultant)) - N * mp.log(mp.besseli(0, k))


@pytest.mark.parametrize("sd", [0.1, 1e-5])
@pytest.mark.parametrize(
    ("likelihood", "name", "build_kernel"),
    [
        ("gamma", "shape", build_gamma_shape_kernel),
        ("von_mises", "concentration", build_concentration_kernel),
    ],
)
def test_stated_error_bounds_cancellation(likelihood, name, build_kernel, sd):
    values = (1 + sd * SCORES).tolist()
    spec = {"likelihood": likelihood, "prior": "uniform", "data": {"values": values}}
    result = priorly.run(spec | {"questions": {"mean": f"E({name})"}})
    with mp.workdps(40):
        log_kernel, typical_value = build_kernel([mp.mpf(x) for x in values]), mp.mpf(sd) ** -2
        edges, log_max = [typical_value * t for t in (0, 0.2, 1, 4, 60)], log_kernel(typical_value)
        mass, first_moment = (
            mp.quad(lambda x, k=k: x**k * mp.exp(log_kernel(x) - log_max), edges, maxdegree=4)
            for k in (0, 1)
        )
    value, error = (
        to_json_value(result.tree["answers"])["mean"][key] for key in ("value", "error")
    )
    assert abs(value - first_moment / mass) < error < value * max(2e-10, 1e-14 / sd**2)
    assert any("so alike" in note for note in result.tree.get("notes", ())) == (sd < 0.01)
