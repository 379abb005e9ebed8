"""Designs against brute force, SciPy's distributions and published figures."""

from itertools import product

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import priorly

UNIT_SD = {"family": "normal", "sd": 1}


def run_design(likelihood, prior, decision, data=None, **keys):
    spec = {"likelihood": likelihood, "prior": prior, "decision": decision, "design": keys}
    return priorly.run(spec | ({"data": data} if data else {})).to_dict()["design"]


def get_verdicts(design, name="s"):
    return design["scenarios"][name]["verdicts"]


def compute_p_greater(a, b, margin=0.0):
    """Return P(a > b + margin) for betas with integer shapes, whose integrand is a polynomial."""
    nodes, weights = np.polynomial.legendre.leggauss(60)
    low, high = max(0, -margin), min(1, 1 - margin)
    x = low + (nodes + 1) / 2 * (high - low)
    return b.cdf(low) + (high - low) / 2 * weights @ (b.pdf(x) * a.sf(x + margin))


def build_uniform_posterior(successes, trials):
    return stats.beta(1 + successes, 1 + trials - successes)


def enumerate_two_arms(verdict, sizes, distributions):
    probabilities = {}
    for x, y in product(range(sizes[0] + 1), range(sizes[1] + 1)):
        name = verdict(build_uniform_posterior(x, sizes[0]), build_uniform_posterior(y, sizes[1]))
        probabilities[name] = probabilities.get(name, 0) + distributions[0].pmf(x) * distributions[
            1
        ].pmf(y)
    return probabilities


@pytest.mark.parametrize(
    ("decision", "verdict"),
    [
        (
            {"go": "P(p[t] > p[c]) > 0.9", "stop": "P(p[t] > p[c] + 0.1) < 0.3"},
            lambda t, c: (
                "go"
                if compute_p_greater(t, c) > 0.9
                else "stop"
                if compute_p_greater(t, c, 0.1) < 0.3
                else "undecided"
            ),
        ),
        (
            {"go": "P(abs(p[t] - p[c]) < 0.3) > 0.7"},
            lambda t, c: (
                "go"
                if compute_p_greater(t, c, -0.3) - compute_p_greater(t, c, 0.3) > 0.7
                else "undecided"
            ),
        ),
        (
            {"go": "Q(p[c] - p[t], 0.8) < 0.05 and E(p[c]) < 0.51 or SD(p[t]) < 0.09"},
            lambda t, c: (
                "go"
                if (compute_p_greater(c, t, 0.05) < 0.2 and c.mean() < 0.51) or t.std() < 0.09
                else "undecided"
            ),
        ),
        (
            {"go": "not E(p[t]) / E(p[c]) <= 1.31"},
            lambda t, c: "go" if t.mean() / c.mean() > 1.31 else "undecided",
        ),
    ],
)
def test_design_two_binomial_arms_matches_enumeration(decision, verdict):
    true_values = {"t": 0.55, "c": {"family": "beta", "alpha": 3, "beta": 7}}
    size = {"groups": {"t": 13, "c": 8}}
    actual = run_design(
        "binomial", "uniform", decision, size=size, scenarios={"s": {"groups": true_values}}
    )
    distributions = stats.binom(13, 0.55), stats.betabinom(8, 3, 7)
    assert get_verdicts(actual) == pytest.approx(
        enumerate_two_arms(verdict, (13, 8), distributions), rel=1e-10
    )
    (table,) = actual["boundary"]
    for row in table["rows"]:
        ((other, other_count),) = row["given"].items()
        for interval in row["verdicts"]:
            for count in range(interval["from"], interval["to"] + 1):
                counts = {other: other_count, table["group"]: count}
                assert (
                    verdict(
                        build_uniform_posterior(counts["t"], 13),
                        build_uniform_posterior(counts["c"], 8),
                    )
                    == interval["verdict"]
                )


def test_design_sequential_two_arms_matches_path_enumeration():
    looks, rates = [(4, 3), (8, 3), (11, 6)], (0.6, 0.3)
    active, expected, size = {(0, 0): 1.0}, {"go": 0, "stop": 0, "undecided": 0}, 0
    for before, look in zip([(0, 0), *looks], looks, strict=False):
        steps = [
            stats.binom(n - m, p).pmf(range(n - m + 1))
            for m, n, p in zip(before, look, rates, strict=True)
        ]
        states = {}
        for ((x, y), probability), (i, a), (j, b) in product(
            active.items(), *map(enumerate, steps)
        ):
            states[x + i, y + j] = states.get((x + i, y + j), 0) + probability * a * b
        active = {}
        for (x, y), probability in states.items():
            posterior_probability = compute_p_greater(
                build_uniform_posterior(x, look[0]), build_uniform_posterior(y, look[1])
            )
            verdict = (
                "go"
                if posterior_probability > 0.93
                else "stop"
                if posterior_probability < 0.31
                else "undecided"
            )
            if verdict == "undecided" and look != looks[-1]:
                active[x, y] = probability
            else:
                expected[verdict] += probability
                size += probability * sum(look)
    sizes = [{"groups": {"t": t, "c": c}} for t, c in looks]
    actual = run_design(
        "binomial",
        "uniform",
        {"go": "P(p[t] > p[c]) > 0.93", "stop": "P(p[t] > p[c]) < 0.31"},
        size=sizes[-1],
        looks=sizes[:-1],
        scenarios={"s": {"groups": {"t": 0.6, "c": 0.3}}},
    )
    assert get_verdicts(actual) == pytest.approx(expected, rel=1e-10)
    assert actual["scenarios"]["s"]["expected_size"] == pytest.approx(size, rel=1e-10)


def test_design_is_undecided_for_improper_posterior():
    actual = run_design(
        "binomial", "haldane", {"go": "P(p > 0.5) > 0.9"}, size=12, scenarios={"s": 0.85}
    )
    go_counts = [x for x in range(1, 12) if stats.beta(x, 12 - x).sf(0.5) > 0.9]
    assert get_verdicts(actual)["go"] == pytest.approx(
        stats.binom(12, 0.85).pmf(go_counts).sum(), rel=1e-10
    )


def test_design_tiny_error_rate_keeps_relative_accuracy():
    scenarios = {"s": {"groups": {"t": 0.1, "c": 0.75}}}
    decision = {"go": "E(p[t]) > E(p[c]) + 0.105"}
    actual = run_design("binomial", "uniform", decision, size=98, scenarios=scenarios)
    control = np.arange(99)
    expected = stats.binom(98, 0.75).pmf(control) @ stats.binom(98, 0.1).sf(control + 10)
    assert get_verdicts(actual)["go"] == pytest.approx(expected, rel=1e-9, abs=0)


def test_design_two_poisson_rates_matches_enumeration():
    prior, exposure = {"family": "gamma", "shape": 0.5, "rate": 0.1}, {"new": 30.5, "old": 20}
    actual = run_design(
        "poisson",
        prior,
        {"fewer": "P(rate[new] / rate[old] < 0.8) > 0.9"},
        size={"groups": exposure},
        scenarios={"s": {"groups": {"new": 0.5, "old": 1.1}}},
    )
    x, y = np.meshgrid(np.arange(90), np.arange(90))
    posterior_probability = stats.betaprime(0.5 + x, 0.5 + y).cdf(0.8 * 30.6 / 20.1)
    probability = stats.poisson(15.25).pmf(x) * stats.poisson(22).pmf(y)
    assert get_verdicts(actual)["fewer"] == pytest.approx(
        probability[posterior_probability > 0.9].sum(), rel=1e-10
    )


@pytest.mark.parametrize(("center", "scale"), [(0, 1), (1e4, 0.5), (0, 1e-40)])
def test_design_two_normal_means_matches_z_test(center, scale):
    true_values = {"t": center + 0.4 * scale, "c": center}
    actual = run_design(
        {"family": "normal", "sd": scale},
        "uniform",
        {"go": "P(mean[t] > mean[c]) > 0.975", "stop": "P(mean[t] > mean[c]) < 0.6"},
        size={"groups": {"t": 90, "c": 45}},
        scenarios={"s": {"groups": true_values}},
    )
    z = stats.norm(0.4 / np.sqrt(1 / 90 + 1 / 45))
    assert get_verdicts(actual)["go"] == pytest.approx(z.sf(stats.norm.ppf(0.975)), rel=1e-8)
    assert get_verdicts(actual)["stop"] == pytest.approx(z.cdf(stats.norm.ppf(0.6)), rel=1e-8)


def test_design_equivalence_under_vague_design_prior():
    true_values = {"t": 0.0, "c": {"family": "normal", "mean": 0, "sd": 4}}
    actual = run_design(
        UNIT_SD,
        "uniform",
        {"same": "P(abs(mean[t] - mean[c]) < 0.3) > 0.9"},
        size=100,
        scenarios={"s": {"groups": true_values}},
    )
    se = np.sqrt(0.02)
    cutoff = optimize.brentq(lambda d: np.diff(stats.norm(d, se).cdf([-0.3, 0.3]))[0] - 0.9, 0, 1)
    expected = 2 * stats.norm(0, np.hypot(4, se)).cdf(cutoff) - 1
    assert get_verdicts(actual)["same"] == pytest.approx(expected, rel=1e-7)


def test_boundary_finds_interval_between_grid_points():
    max_probability = 2 * stats.norm.cdf(1) - 1
    threshold = max_probability - 1e-5
    decision = {"same": f"P(-1 < mean < 1) > {threshold}"}
    actual = run_design(UNIT_SD, "uniform", decision, size=1, scenarios={"s": 0.123})
    cutoff = optimize.brentq(lambda x: np.diff(stats.norm(x).cdf([-1, 1]))[0] - threshold, 0, 1)
    expected = np.diff(stats.norm(0.123).cdf([-cutoff, cutoff]))[0]
    assert get_verdicts(actual)["same"] == pytest.approx(expected, rel=1e-5)


def test_design_two_exponential_arms_matches_f_test():
    actual = run_design(
        "exponential",
        "jeffreys",
        {"go": "P(expected[t] > expected[c]) > 0.95"},
        size={"groups": {"t": 12, "c": 5}},
        scenarios={"s": {"groups": {"t": 0.004, "c": 0.01}}, "null": 3},
    )
    f = stats.f(24, 10)
    assert get_verdicts(actual)["go"] == pytest.approx(f.sf(f.ppf(0.95) * 0.4), rel=1e-8)
    assert get_verdicts(actual, "null")["go"] == pytest.approx(0.05, rel=1e-8)


@pytest.mark.parametrize("event", ["mean > 0", "mean[t] > mean[c]"])
def test_design_matches_pocock_boundary(event):
    """Pocock (1977): five looks at 2.413 standard errors have a two-sided error rate of 0.05."""
    level = stats.norm.cdf(2.413)
    decision = {"up": f"P({event}) > {level}", "down": f"P({event}) < {1 - level}"}
    actual = run_design(
        UNIT_SD, "uniform", decision, size=50, looks=[10, 20, 30, 40], scenarios={"s": 0}
    )
    assert 1 - get_verdicts(actual)["undecided"] == pytest.approx(0.05, abs=5e-5)
    assert get_verdicts(actual)["up"] == pytest.approx(get_verdicts(actual)["down"], rel=1e-8)
    assert actual["scenarios"]["s"]["method"] == "quadrature"


def test_design_sequential_normal_arms_matches_quadrature():
    decision = {"go": "P(mean[t] > mean[c]) > 0.99", "stop": "P(mean[t] > mean[c]) < 0.5"}
    true_values = {"groups": {"t": 0.5, "c": 0.1}}
    actual = run_design(
        UNIT_SD, "uniform", decision, size=100, looks=[30], scenarios={"s": true_values}
    )
    first, second, z = stats.norm(12, 60**0.5), stats.norm(28, 140**0.5), stats.norm.ppf(0.99)
    later, _ = integrate.quad(
        lambda x: first.pdf(x) * second.sf(z * 200**0.5 - x), 0, z * 60**0.5, epsabs=1e-13
    )
    scenario = actual["scenarios"]["s"]
    assert scenario["verdicts"]["go"] == pytest.approx(first.sf(z * 60**0.5) + later, rel=1e-8)
    p_continue = first.cdf(z * 60**0.5) - first.cdf(0)
    assert scenario["expected_size"] == pytest.approx(30 + 70 * p_continue, rel=1e-8)


@pytest.mark.parametrize(("look", "size"), [(10, 30), (3, 5), (1, 2)])
def test_design_sequential_exponential_matches_quadrature(look, size):
    decision = {"go": "P(rate < 1) > 0.9"}
    actual = run_design(
        "exponential", "jeffreys", decision, size=size, looks=[look], scenarios={"s": 0.7}
    )
    interim_cutoff, final_cutoff = (stats.gamma(n).ppf(0.9) for n in (look, size))
    first, second = stats.gamma(look, scale=1 / 0.7), stats.gamma(size - look, scale=1 / 0.7)
    later, _ = integrate.quad(
        lambda x: first.pdf(x) * second.sf(final_cutoff - x), 0, interim_cutoff, epsabs=1e-13
    )
    scenario = actual["scenarios"]["s"]
    assert (
        abs(scenario["verdicts"]["go"] - first.sf(interim_cutoff) - later)
        < scenario["error"]
        < 1e-7
    )


def test_design_predictive_probability_with_remaining_look():
    data = {"successes": 5, "trials": 12}
    decision = {"go": "P(p > 0.3) > 0.95"}
    keys = {"size": 30, "looks": [10, 20], "scenarios": {"s": "posterior"}}
    actual = run_design("binomial", "uniform", decision, data, **keys)
    expected = 0
    for x in range(9):
        y = np.arange(11)
        later = stats.betabinom(10, 6 + x, 16 - x).pmf(y) @ (
            build_uniform_posterior(5 + x + y, 30).sf(0.3) > 0.95
        )
        expected += stats.betabinom(8, 6, 8).pmf(x) * max(
            build_uniform_posterior(5 + x, 20).sf(0.3) > 0.95, later
        )
    assert get_verdicts(actual)["go"] == pytest.approx(expected, rel=1e-10)


def test_design_completed_study_has_certain_verdict():
    data, decision = {"successes": 9, "trials": 10}, {"go": "P(p > 0.5) > 0.9"}
    actual = run_design(
        "binomial", "uniform", decision, data, size=10, scenarios={"s": "posterior"}
    )
    assert get_verdicts(actual) == {"go": 1, "undecided": 0}


def test_design_normal_mixture_prior_matches_quadrature():
    parts = {"near": (0.8, 0.0, 0.1), "far": (0.2, 0.0, 2.0)}
    components = {
        name: {"family": "normal", "weight": w, "mean": m, "sd": s}
        for name, (w, m, s) in parts.items()
    }
    prior = {"family": "mixture", "components": components}
    decision = {"go": "P(mean > 0) > 0.95", "null": "P(near) > 0.9"}
    actual = run_design(UNIT_SD, prior, decision, size=25, scenarios={"s": 0.4})

    def integrate_posterior(mean, low=-9, names=parts):
        def compute_kernel(t):
            density = sum(parts[k][0] * stats.norm.pdf(t, *parts[k][1:]) for k in names)
            return density * stats.norm.pdf(mean, t, 0.2)

        return integrate.fixed_quad(compute_kernel, max(low, -2), 3, n=400)[0]

    go = optimize.brentq(lambda x: integrate_posterior(x, 0) / integrate_posterior(x) - 0.95, 0, 1)
    near = optimize.brentq(
        lambda x: integrate_posterior(x, names=["near"]) / integrate_posterior(x) - 0.9, 0, 1
    )
    sample_mean = stats.norm(0.4, 0.2)
    assert get_verdicts(actual)["go"] == pytest.approx(sample_mean.sf(go), rel=1e-8)
    assert get_verdicts(actual)["null"] == pytest.approx(
        sample_mean.cdf(near) - sample_mean.cdf(-near), rel=1e-8
    )


def test_design_hypergeometric_matches_enumeration():
    likelihood = {"family": "hypergeometric", "population": 200}
    decision = {"accept": "P(count <= 20) > 0.9"}
    actual = run_design(likelihood, "uniform", decision, size=50, scenarios={"s": 8})
    table = stats.hypergeom(200, np.arange(201)[:, None], 50).pmf(np.arange(51))
    accepts = table[:21].sum(axis=0) / table.sum(axis=0) > 0.9
    assert get_verdicts(actual)["accept"] == pytest.approx(table[8, accepts].sum(), rel=1e-10)

    staged = run_design(
        likelihood, "uniform", decision, size=50, looks=[25], stop_on=[], scenarios={"s": 8}
    )
    scenario = staged["scenarios"]["s"]
    assert abs(scenario["verdicts"]["accept"] - table[8, accepts].sum()) < scenario["error"] < 1e-9


def test_design_unknown_variance_matches_t_test():
    true_values = {"mean": 0.6, "variance": 1.5}
    actual = run_design(
        "normal", "reference", {"go": "P(mean > 0) > 0.95"}, size=20, scenarios={"s": true_values}
    )
    expected = stats.nct(19, 0.6 * np.sqrt(20 / 1.5)).sf(stats.t(19).ppf(0.95))
    scenario = actual["scenarios"]["s"]
    assert abs(scenario["verdicts"]["go"] - expected) < scenario["error"] < 1e-8


def test_design_shared_control_matches_quadrature():
    decision = {"go": "P(mean[a] > mean[c]) > 0.9 and P(mean[b] > mean[c]) > 0.9"}
    true_values = {"groups": {"a": 0.5, "b": 0.7, "c": 0}}
    scenario = run_design(UNIT_SD, "uniform", decision, size=16, scenarios={"s": true_values})[
        "scenarios"
    ]["s"]
    cutoff, noise = stats.norm.ppf(0.9) * np.sqrt(2 / 16), stats.norm(0, 0.25)
    expected, _ = integrate.quad(
        lambda c: noise.pdf(c) * noise.sf(c + cutoff - 0.5) * noise.sf(c + cutoff - 0.7), -3, 3
    )
    assert abs(scenario["verdicts"]["go"] - expected) < scenario["error"] < 1e-8


def test_design_finds_control_named_first():
    decision = {
        "both": "P(p[c] < p[a]) > 0.8 and P(p[c] < p[b]) > 0.8",
        "neither": "E(p[a]) < E(p[c]) + 0.013 and E(p[b]) < 0.41 or E(p[c]) > 0.71",
    }
    rates = {"a": 0.6, "b": 0.5, "c": 0.3}
    actual = run_design("binomial", "uniform", decision, size=7, scenarios={"s": {"groups": rates}})
    is_superior = np.array(
        [
            [
                compute_p_greater(build_uniform_posterior(x, 7), build_uniform_posterior(y, 7))
                > 0.8
                for y in range(8)
            ]
            for x in range(8)
        ]
    )
    a, b, c = counts = np.indices((8, 8, 8))
    probability = stats.binom(7, list(rates.values())).pmf(counts.T).prod(axis=-1).T
    both = is_superior[a, c] & is_superior[b, c]
    neither = ~both & ((a <= c) & (b <= 2) | (c >= 6))
    assert get_verdicts(actual)["both"] == pytest.approx(probability[both].sum(), rel=1e-10)
    assert get_verdicts(actual)["neither"] == pytest.approx(probability[neither].sum(), rel=1e-10)


@pytest.mark.parametrize(
    ("event", "low", "high"),
    [("rate[t] > rate[c]", 1, 1e9), ("0.9 < rate[t] / rate[c] < 1.12", 0.9, 1.12)],
)
def test_boundary_interpolation_is_exact_at_every_count(event, low, high):
    sizes, decision = {"groups": {"t": 700, "c": 450}}, {"go": f"P({event}) > 0.9"}
    actual = run_design("poisson", "uniform", decision, size=sizes, scenarios={"s": 1.3})
    x, y = np.arange(650, 1200)[:, None], np.arange(380, 820)
    odds = stats.betaprime(x + 1, y + 1, scale=450 / 700)
    is_go = odds.cdf(high) - odds.cdf(low) > 0.9
    expected = stats.poisson(910).pmf(x[:, 0]) @ is_go @ stats.poisson(585).pmf(y)
    assert get_verdicts(actual)["go"] == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    ("rule", "holds"),
    [
        ("abs(E(p[c]) - {at}) < 1e-5 and E(p[t]) > 0", lambda t, c, at: abs(c - at) < 1e-5),
        ("abs(E(p[c]) - {at}) + E(p[t]) < 0.0315", lambda t, c, at: abs(c - at) + t < 0.0315),
        (
            "abs(E(p[c]) - {at}) + SD(p[t]) < 0.0304",
            lambda t, c, at: (abs(c - at) < 1e-5) & (t < 0.04),
        ),
    ],
)
@pytest.mark.parametrize("count", [997, 1001])
def test_boundary_finds_rule_satisfied_at_single_count(rule, holds, count):
    at, sizes = (count + 1) / 2002, {"groups": {"t": 30, "c": 2000}}
    decision = {"stop": "E(p[t]) > 1", "go": rule.format(at=at)}
    true_values = {"s": {"groups": {"t": 0.02, "c": 0.5}}}
    actual = run_design("binomial", "uniform", decision, size=sizes, scenarios=true_values)
    x, y = np.indices((31, 2001))
    probability = stats.binom(30, 0.02).pmf(x) * stats.binom(2000, 0.5).pmf(y)
    expected = probability[holds((x + 1) / 32, (y + 1) / 2002, at)].sum()
    assert get_verdicts(actual)["go"] == pytest.approx(expected, rel=1e-10)


def test_design_sequential_estimate_matches_normal_mean():
    decision = {"go": "P(mean > 0) > 0.99", "stop": "P(mean > 0.2) < 0.1"}
    keys = {"size": 90, "looks": [20, 50], "scenarios": {"s": 0.25}}
    prior = {"family": "normal", "mean": 0, "sd": 0.4}
    expected = get_verdicts(run_design(UNIT_SD, prior, decision, **keys))
    actual = get_verdicts(run_design("normal_estimate", prior, decision, **keys))
    assert actual == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("population", "count"), [(200, 14), (52, 21)])
def test_design_sequential_hypergeometric_matches_enumeration(population, count):
    def compute_accept_mask(size):
        table = stats.hypergeom(population, np.arange(population + 1)[:, None], size)
        table = table.pmf(np.arange(size + 1))
        return table[:23].sum(axis=0) / table.sum(axis=0) > 0.9

    likelihood = {"family": "hypergeometric", "population": population}
    decision = {"accept": "P(count <= 22) > 0.9"}
    actual = run_design(
        likelihood, "uniform", decision, size=50, looks=[25], scenarios={"s": count}
    )
    x, increment = np.arange(count + 1)[:, None], np.arange(26)
    second = stats.hypergeom(population - 25, count - x, 25).pmf(increment)
    passes = compute_accept_mask(25)[x] | compute_accept_mask(50)[x + increment]
    expected = stats.hypergeom(population, count, 25).pmf(x[:, 0]) @ (second * passes).sum(axis=1)
    assert get_verdicts(actual)["accept"] == pytest.approx(expected, rel=1e-10)


def test_design_variance_rule_matches_chi_squared_test():
    true_values, decision = {"mean": 3, "variance": 0.5}, {"go": "P(variance < 1) > 0.9"}
    scenario = run_design("normal", "reference", decision, size=15, scenarios={"s": true_values})
    expected = stats.chi2(14).cdf(stats.chi2(14).ppf(0.1) / 0.5)
    assert get_verdicts(scenario)["go"] == pytest.approx(expected, rel=1e-8)


def test_simulation_error_estimate_bounds_actual_error():
    proportions = {"a": 0.4, "b": 0.3, "c": 0.3}
    likelihood = {"family": "categorical", "categories": list(proportions)}
    decision = {"go": "P(p[a] > p[b]) > 0.95"}
    actual = run_design(likelihood, "uniform", decision, size=200, scenarios={"s": proportions})
    either, a = np.arange(201)[:, None], np.arange(201)
    is_go = stats.beta(a + 1, (either - a).clip(0) + 1).sf(0.5) > 0.95
    probability = stats.binom(200, 0.7).pmf(either) * stats.binom(either, 4 / 7).pmf(a)
    scenario = actual["scenarios"]["s"]
    assert scenario["method"] == "qmc"
    assert abs(scenario["verdicts"]["go"] - probability[is_go].sum()) < scenario["error"] < 1e-3


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"size": 10.5}, "must be whole"),
        ({"size": {"groups": {"t": 5}}}, "`c` has no size"),
        ({"size": 10, "looks": [8, 4]}, "not before the next"),
        ({"size": 10, "looks": [12]}, "not before the next"),
        ({"size": 10, "until": "time"}, "cannot run until"),
        ({"size": 10, "scenarios": {"s": 30}}, "`p` cannot be 30"),
        ({"size": 10, "scenarios": {"s": "prior"}}, "improper"),
        ({"size": 10, "scenarios": {"s": {"groups": {"t": 0.5}}}}, "`c` has no true value"),
        ({"size": 3, "scenarios": {"s": "posterior"}}, "more than `size`"),
        ({"find_size": {"given": {"sucesses": 1}, "verdict": "go"}}, "Did you mean `successes`"),
        ({"find_size": {"given": {"successes": 1}, "verdict": "go", "max": 1e9}}, "`max` must"),
    ],
)
def test_design_rejects_invalid_spec(keys, message):
    data = {"groups": {group: {"successes": 2, "trials": 5} for group in "tc"}}
    with pytest.raises(priorly.SpecError, match=message):
        run_design("binomial", "haldane", {"go": "P(p[t] > p[c]) > 0.9"}, data, **keys)
