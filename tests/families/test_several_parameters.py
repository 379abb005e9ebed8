"""Likelihoods with several parameters, against integration and the classical intervals."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, special, stats

X = np.array([2.3, 0.7, 4.1, 1.6, 3.05, 1.15, 5.2])
NIG = {"family": "normal_inverse_gamma", "mean": 1.5, "kappa": 0.7, "shape": 2.5, "scale": 4}


def get_answer_values(result):
    return [answer["value"] for answer in result["answers"].values()]


class GridPosterior:
    """A posterior on two parameters, by Gauss–Legendre. An axis is (low, high, on_log_scale)."""

    def __init__(self, log_joint, *axes):
        nodes, weights = special.roots_legendre(200)
        points, steps = [], []
        for low, high, logarithmic in axes:
            low, high = np.log([low, high]) if logarithmic else (low, high)
            z = low + (high - low) * (nodes + 1) / 2
            points.append(np.exp(z) if logarithmic else z)
            steps.append((high - low) / 2 * weights * (points[-1] if logarithmic else 1))
        self.points = points[0][:, None], points[1][None, :]
        self.mass = np.exp(log_joint(*self.points)) * np.outer(*steps)
        self.normalizer = self.mass.sum()

    def compute_expectation(self, f):
        return (f(*self.points) * self.mass).sum() / self.normalizer


def build_log_likelihood(distribution, data):
    return lambda a, b: distribution(a[..., None], b[..., None]).logpdf(data).sum(axis=-1)


@pytest.mark.parametrize("family", ["normal", "lognormal"])
def test_unknown_mean_and_variance_match_grid(run_spec, family):
    def build_distribution(mean, variance):
        if family == "normal":
            return stats.norm(mean, variance**0.5)
        return stats.lognorm(variance**0.5, 0, np.exp(mean))

    def log_joint(mean, variance):
        prior = stats.norm(1.5, (variance / 0.7) ** 0.5).logpdf(mean)
        return (
            prior
            + stats.invgamma(2.5, 0, 4).logpdf(variance)
            + build_log_likelihood(build_distribution, X)(mean, variance)
        )

    grid = GridPosterior(log_joint, (-11, 14, False), (0.05, 1e4, True))
    result = run_spec(family, NIG, {"values": X.tolist()}, questions={"low": "P(next < 1)"})
    group = result["groups"]["all"]
    mean, variance = group["parameters"].values()
    assert group["log_evidence"] == approx(np.log(grid.normalizer), abs=1e-8)
    assert mean["mean"] == approx(grid.compute_expectation(lambda m, v: m), rel=1e-8)
    assert variance["mean"] == approx(grid.compute_expectation(lambda m, v: v), rel=1e-6)
    assert get_answer_values(result) == approx(
        [grid.compute_expectation(lambda m, v: build_distribution(m, v).cdf(1))], rel=1e-8
    )
    transformed = X if family == "normal" else np.log(X)
    assert (mean["mle"], variance["mle"]) == approx(
        (transformed.mean(), transformed.var()), rel=1e-12
    )


def test_reference_prior_gives_classical_intervals(run_spec):
    summary = {"mean": X.mean(), "sd": X.std(ddof=1), "n": 7}
    for data in (summary, {"values": X.tolist()}):
        result = run_spec("normal", "reference", data, questions={"four": "next(4)"})
        mean, variance = result["groups"]["all"]["parameters"].values()
        assert mean["eti"] == approx(stats.ttest_1samp(X, 0).confidence_interval(), rel=1e-10)
        assert variance["eti"] == approx(7 * X.var() / stats.chi2(6).ppf([0.975, 0.025]), rel=1e-10)
        total = stats.t(6, 4 * X.mean(), 4 * X.std(ddof=1) * (1 / 4 + 1 / 7) ** 0.5)
        assert result["answers"]["four"]["eti"] == approx(total.interval(0.95), rel=1e-10)


@pytest.mark.parametrize(("name", "power"), [("uniform", 0), ("jeffreys", -1.5), ("reference", -1)])
def test_normal_named_priors_match_grid(run_spec, name, power):
    likelihood = build_log_likelihood(lambda mean, variance: stats.norm(mean, variance**0.5), X)
    axes = (-8, 13, False), (0.05, 1e6, True)
    grid = GridPosterior(lambda m, v: power * np.log(v) + likelihood(m, v), *axes)
    result = run_spec("normal", name, {"values": X.tolist()}, questions={"q": "E(1 / variance)"})
    assert get_answer_values(result) == approx(
        [grid.compute_expectation(lambda m, v: 1 / v)], rel=1e-3
    )


def test_normal_summary_evidence_matches_grid(run_spec):
    def log_joint(mean, variance):
        prior = stats.norm(1.5, (variance / 0.7) ** 0.5).logpdf(mean)
        log_likelihood = stats.norm(mean, (variance / 9) ** 0.5).logpdf(2.2)
        log_likelihood = log_likelihood + stats.chi(8, 0, (variance / 8) ** 0.5).logpdf(1.3)
        return prior + stats.invgamma(2.5, 0, 4).logpdf(variance) + log_likelihood

    group = run_spec("normal", NIG, {"mean": 2.2, "sd": 1.3, "n": 9})["groups"]["all"]
    total = GridPosterior(log_joint, (-9, 13, False), (0.05, 1e4, True)).normalizer
    assert group["log_evidence"] == approx(np.log(total), abs=1e-8)


def test_multinomial_and_categorical_match_closed_forms(run_spec):
    prior = {"family": "dirichlet", "alpha": {"a": 1.5, "b": 3, "c": 0.5}}
    questions = {"none": "P(next(6)[c] == 0)", "leads": "P(p[a] > p[b])"}
    from_counts = run_spec(
        "multinomial", prior, {"counts": {"c": 1, "a": 4, "b": 2}}, questions=questions
    )
    from_labels = run_spec("categorical", prior, {"values": list("abacaba")}, questions=questions)
    expected = [stats.betabinom(6, 1.5, 10.5).pmf(0), stats.beta(5.5, 5).sf(0.5)]
    assert (
        get_answer_values(from_counts)
        == approx(expected, rel=1e-8)
        == get_answer_values(from_labels)
    )
    evidence = stats.dirichlet_multinomial.logpmf([4, 2, 1], [1.5, 3, 0.5], 7)
    assert from_counts["groups"]["all"]["log_evidence"] == approx(evidence, rel=1e-12)
    assert from_labels["groups"]["all"]["log_evidence"] == approx(evidence - np.log(105), rel=1e-12)
    assert from_labels["groups"]["all"]["parameters"]["p"]["a"]["mle"] == approx(4 / 7)


def test_haldane_error_names_unobserved_category(get_error_message):
    assert "observation of `c`" in get_error_message(
        "multinomial", "haldane", {"counts": {"a": 4, "c": 0}}
    )


def trigamma(x):
    return special.polygamma(1, x)


def bessel_ratio(order, k):
    return special.ive(order, k) / special.i0e(k)


PAIRS = {
    "gamma": (
        X,
        lambda shape, rate: stats.gamma(shape, 0, 1 / rate),
        lambda a, b: (a * trigamma(a) - 1) / b**2,
        ((1e-3, 80, True), (1e-9, 40, True)),
    ),
    "beta": (
        np.array([0.62, 0.35, 0.81, 0.57, 0.44, 0.7, 0.13]),
        stats.beta,
        lambda a, b: trigamma(a) * trigamma(b) - trigamma(a + b) * (trigamma(a) + trigamma(b)),
        ((1e-4, 90, True), (1e-4, 90, True)),
    ),
    "von_mises": (
        np.array([0.4, -0.9, 1.3, 0.2, 0.75, -0.1, -1.65]),
        lambda direction, concentration: stats.vonmises(concentration, direction),
        lambda _, k: (
            k * bessel_ratio(1, k) * ((1 + bessel_ratio(2, k)) / 2 - bessel_ratio(1, k) ** 2)
        ),
        ((-np.pi, np.pi, False), (1e-14, 60, True)),
    ),
}


@pytest.mark.parametrize("prior", ["uniform", "jeffreys"])
@pytest.mark.parametrize("family", PAIRS)
def test_two_parameter_natural_families_match_grid(run_spec, family, prior):
    data, distribution, information, axes = PAIRS[family]
    power = 0.5 * (prior == "jeffreys")
    grid = GridPosterior(
        lambda a, b: (
            build_log_likelihood(distribution, data)(a, b) + power * np.log(information(a, b))
        ),
        *axes,
    )
    questions = {} if family == "von_mises" else {"low": "P(next < 0.5)"}
    result = run_spec(family, prior, {"values": data.tolist()}, questions=questions)
    first, second = result["groups"]["all"]["parameters"].values()
    assert second["mean"] == approx(grid.compute_expectation(lambda a, b: b), rel=1e-8)
    variance = grid.compute_expectation(lambda a, b: (b - second["mean"]) ** 2)
    assert second["sd"] ** 2 == approx(variance, rel=1e-8)
    if questions:
        assert first["mean"] == approx(grid.compute_expectation(lambda a, b: a), rel=1e-8)
        assert get_answer_values(result) == approx(
            [grid.compute_expectation(lambda a, b: distribution(a, b).cdf(0.5))], rel=1e-8
        )
    mle = np.array([first["mle"], second["mle"]])
    stencil = mle + 1e-5 * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])
    assert build_log_likelihood(distribution, data)(*stencil.T).argmax() == 0


def test_natural_posterior_is_reusable_as_prior(run_spec):
    data, distribution, _, axes = PAIRS["gamma"]
    first_group = run_spec("gamma", "uniform", {"values": data[:4].tolist()})["groups"]["all"]
    second_group = run_spec("gamma", first_group["posterior"], {"values": data[4:].tolist()})[
        "groups"
    ]["all"]
    full_grid, partial_grid = (
        GridPosterior(build_log_likelihood(distribution, data), *axes),
        GridPosterior(build_log_likelihood(distribution, data[:4]), *axes),
    )
    assert second_group["log_evidence"] == approx(
        np.log(full_grid.normalizer / partial_grid.normalizer), abs=1e-8
    )


POINTS = np.array([[6.1, 7.0], [4.8, 5.1], [5.5, 6.6], [7.0, 7.2], [5.2, 4.9], [6.6, 8.1]])
MEASURED = {"values": {"u": POINTS[:, 0].tolist(), "v": POINTS[:, 1].tolist()}}
CENTRE, SCALE = np.array([5.0, 6.5]), np.array([[2.0, 0.7], [0.7, 3.0]])


def serialize_vector(array):
    return dict(zip("uv", array.tolist(), strict=True))


def serialize_matrix(array):
    return dict(zip("uv", map(serialize_vector, array), strict=True))


def deserialize_array(serialized):
    return np.array(
        [deserialize_array(v) if isinstance(v, dict) else v for v in serialized.values()]
    )


def test_multivariate_mean_matches_joint_normal(run_spec):
    noise = np.array([[0.8, 0.5], [0.5, 1.4]])
    likelihood = {"family": "multivariate_normal", "covariance": serialize_matrix(noise)}
    prior = {
        "family": "multivariate_normal",
        "mean": serialize_vector(CENTRE),
        "covariance": serialize_matrix(SCALE),
    }
    result = run_spec(likelihood, prior, MEASURED, questions={"up": "P(next[v] > next[u])"})
    # All the rows and the next one are jointly normal.
    covariance = np.kron(np.ones((7, 7)), SCALE) + np.kron(np.eye(7), noise)
    data_covariance, residuals = covariance[:12, :12], (POINTS - CENTRE).ravel()
    evidence = stats.multivariate_normal(cov=data_covariance).logpdf(residuals)
    assert result["groups"]["all"]["log_evidence"] == approx(evidence, rel=1e-12)
    coefficients, contrast = (
        np.linalg.solve(data_covariance, covariance[:12, 12:]).T,
        np.array([-1, 1]),
    )
    variance = contrast @ (covariance[12:, 12:] - coefficients @ covariance[:12, 12:]) @ contrast
    expected = stats.norm(contrast @ (CENTRE + coefficients @ residuals), variance**0.5).sf(0)
    assert get_answer_values(result) == approx([expected], rel=1e-10)


@pytest.mark.parametrize("mean_is_known", [True, False])
def test_covariance_posterior_satisfies_bayes_rule(run_spec, mean_is_known):
    likelihood = {"family": "multivariate_normal"}
    prior = {"family": "inverse_wishart", "df": 4.5, "scale": serialize_matrix(SCALE)}
    if mean_is_known:
        likelihood["mean"] = serialize_vector(CENTRE)
    else:
        prior |= {
            "family": "normal_inverse_wishart",
            "mean": serialize_vector(CENTRE),
            "kappa": 0.6,
        }

    def log_density(parameters, mean, covariance):
        log = stats.invwishart(parameters["df"], deserialize_array(parameters["scale"])).logpdf(
            covariance
        )
        if not mean_is_known:
            conditional = stats.multivariate_normal(
                deserialize_array(parameters["mean"]), covariance / parameters["kappa"]
            )
            log += conditional.logpdf(mean)
        return log

    group = run_spec(likelihood, prior, MEASURED)["groups"]["all"]
    for covariance in stats.invwishart(6, SCALE).rvs(4, random_state=1):
        mean = CENTRE + (not mean_is_known) * covariance[0]
        joint = stats.multivariate_normal(mean, covariance).logpdf(POINTS).sum()
        joint += log_density(prior, mean, covariance)
        expected = joint - log_density(group["posterior"], mean, covariance)
        assert group["log_evidence"] == approx(expected, rel=1e-11)


def test_multivariate_reference_prior_gives_hotelling_t(run_spec):
    questions = {"gain": "mean[v] - mean[u]", "three": "next(3)[u]"}
    result = run_spec("multivariate_normal", "reference", MEASURED, questions=questions)
    gains = POINTS @ [-1, 1]
    gain = stats.t(4, gains.mean(), (gains.var() / 4) ** 0.5)
    assert result["answers"]["gain"]["eti"] == approx(gain.interval(0.95), rel=1e-10)
    total = stats.t(4, 3 * POINTS[:, 0].mean(), (POINTS[:, 0].var() * 6 / 4 * (3 + 9 / 6)) ** 0.5)
    assert result["answers"]["three"]["eti"] == approx(total.interval(0.95), rel=1e-10)
    # An inverse Wishart's off-diagonal has the sign of a slope, which has a t distribution.
    actual = result["groups"]["all"]["parameters"]["covariance"]["u"]["v"]
    (uu, uv), (_, vv) = 6 * np.cov(POINTS.T, ddof=0)
    slope = stats.t(5, uv / uu, ((vv - uv**2 / uu) / (5 * uu)) ** 0.5)

    def conditional_cdf(level):
        return slope.cdf(actual["median"] / stats.invgamma(2, 0, uu / 2).ppf(level))

    assert integrate.quad(conditional_cdf, 0, 1, epsabs=1e-9)[0] == approx(0.5, abs=1e-8)
