"""Sample size searches against exhaustive evaluation."""

import numpy as np
import pytest
from scipy import special, stats

import priorly

DIFFERENCE, SD = "(E(p[t]) - E(p[c]))", "sqrt(Var(p[t]) + Var(p[c]))"


def run_design(likelihood, prior, decision, **keys):
    spec = {"likelihood": likelihood, "prior": prior, "decision": decision, "design": keys}
    return priorly.run(spec).to_dict()["design"]


def assert_sample_size(powers, target, *model, true_values, ratio=None, **keys):
    """`powers[i]` is the power at size `i + 1`."""
    search = {"scenario": "s", "verdict": "go", "at_least": float(target), "max": len(powers)}
    search |= {"ratio": {"t": ratio, "c": 1}} if ratio else {}
    actual = run_design(*model, find_size=search, scenarios={"s": true_values}, **keys)
    is_sufficient = np.array(powers) >= target
    stable = np.flatnonzero(~is_sufficient).max() + 2 if is_sufficient[-1] else None
    sizes = [actual["size"], actual["stable_size"]]
    sizes = [size and size["groups"]["c"] for size in sizes] if ratio else sizes
    assert sizes == [is_sufficient.argmax() + 1, stable]


@pytest.mark.parametrize(
    ("decision", "is_go", "ratio", "target"),
    [
        ({"go": f"{DIFFERENCE} > 1.6 * {SD}"}, lambda gap, sd: gap > 1.6 * sd, 1, 0.7),
        ({"go": f"{DIFFERENCE} > 0.1234"}, lambda gap, _: gap > 0.1234, 1.5, 0.62),
        (
            {"go": f"abs{DIFFERENCE} + {SD} < 0.2345"},
            lambda gap, sd: abs(gap) + sd < 0.2345,
            2,
            0.7,
        ),
        # Only a few sizes reach the target, before the first rule applies.
        (
            {"stop": f"{SD} < 0.0605", "go": f"{SD} < 0.0625"},
            lambda _, sd: (sd > 0.0605) & (sd < 0.0625),
            1,
            0.5,
        ),
    ],
)
def test_find_size_two_binomial_arms(decision, is_go, ratio, target):
    def compute_power(size):
        sizes = np.ceil(ratio * size), size
        x, y = np.arange(sizes[0] + 1), np.arange(size + 1)
        t, c = (x[:, None] + 1) / (sizes[0] + 2), (y + 1) / (size + 2)
        sd = np.sqrt(t * (1 - t) / (sizes[0] + 3) + c * (1 - c) / (size + 3))
        return (
            stats.binom.pmf(x, sizes[0], 0.56) @ is_go(t - c, sd) @ stats.binom.pmf(y, size, 0.42)
        )

    powers, true_values = (
        list(map(compute_power, range(1, 201))),
        {"groups": {"t": 0.56, "c": 0.42}},
    )
    assert_sample_size(
        powers, target, "binomial", "uniform", decision, true_values=true_values, ratio=ratio
    )


def test_find_size_detects_maximum_just_above_target():
    sizes, z = np.arange(1, 5001), stats.norm.ppf(0.9)
    # Under a sceptical prior, the false positive rate peaks at an intermediate size.
    precision = sizes + 1 / 0.05**2
    powers = stats.norm.cdf((-0.002 * sizes - z * precision**0.5) / sizes**0.5)
    prior, normal = {"family": "normal", "mean": 0, "sd": 0.05}, {"family": "normal", "sd": 1}
    assert 1000 < powers.argmax() < 4900
    assert_sample_size(
        powers, powers.max() - 1e-7, normal, prior, {"go": "P(mean > 0) > 0.9"}, true_values=-0.002
    )


def test_find_size_handles_slow_oscillation_of_rare_events():
    sizes, counts = np.arange(1, 40_001), np.arange(25)[:, None]
    allowed = (special.gammaincinv(counts + 1, 0.9) < 5e-4 * sizes).sum(axis=0) - 1
    powers = stats.poisson.cdf(allowed, 2e-4 * sizes)
    assert_sample_size(
        powers, 0.8, "poisson", "uniform", {"go": "P(rate < 5e-4) > 0.9"}, true_values=2e-4
    )


def test_find_size_one_arm_with_looks():
    def compute_power(size):
        active_mass, previous_size, p_go = np.ones(1), 0, 0
        for look in [*(look for look in (20, 45) if look < size), size]:
            active_mass = np.convolve(
                active_mass,
                stats.binom.pmf(range(look - previous_size + 1), look - previous_size, 0.31),
            )
            x, previous_size = np.arange(look + 1), look
            posterior_probability = special.betaincc(x + 1, look - x + 1, 0.2)
            p_go += active_mass[posterior_probability > 0.97].sum()
            active_mass *= (posterior_probability <= 0.97) & (posterior_probability >= 0.2)
        return p_go

    decision = {"go": "P(p > 0.2) > 0.97", "stop": "P(p > 0.2) < 0.2"}
    powers = list(map(compute_power, range(1, 201)))
    assert_sample_size(
        powers, 0.8, "binomial", "uniform", decision, true_values=0.31, looks=[20, 45]
    )


def test_find_size_normal_mean_within_and_beyond_max():
    def run_search(max_size):
        find = {"scenario": "s", "verdict": "go", "at_least": 0.9, "max": max_size}
        decision = {"go": "P(mean > 0) > 0.975"}
        return run_design(
            {"family": "normal", "sd": 1},
            "uniform",
            decision,
            find_size=find,
            scenarios={"s": 0.02},
        )

    size = np.ceil(((stats.norm.ppf(0.975) + stats.norm.ppf(0.9)) / 0.02) ** 2)
    actual = run_search(100_000)
    assert (actual["size"], actual["stable_size"]) == (size, size)
    actual = run_search(500)
    assert (actual["size"], actual["stable_size"], actual["sizes"]) == (None, None, {"all": 500})


def test_find_size_with_fixed_failure_count():
    search = {"given": {"events": 2}, "verdict": "pass", "max": 20_000}
    decision = {"pass": "P(expected > 1000) > 0.9"}
    actual = run_design("exponential", "uniform", decision, until="time", find_size=search)
    assert actual["size"] == np.ceil(1000 * stats.chi2(6).ppf(0.9) / 2)
