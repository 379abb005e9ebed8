"""Prior validation, per-group priors, and errors for improper posteriors."""

import numpy as np
import pytest
from pytest import approx

from priorly.model.base import ImproperPosterior

NORMAL = {"family": "normal", "sd": 2}


def build_mixture(**components):
    return {
        "family": "mixture",
        "components": {k: {"weight": 1} | v for k, v in components.items()},
    }


def build_beta(alpha, beta, **spec_keys):
    return {"family": "beta", "alpha": alpha, "beta": beta, **spec_keys}


def build_point(value):
    return {"family": "point", "value": value}


PARETO = {"family": "pareto", "shape": 2, "scale": 1}
NIG = {"family": "normal_inverse_gamma", "mean": 1, "kappa": 2, "shape": 3, "scale": 4}
COINS = [1, 0, 0, 1, 1, 0, 0, 0]
SIZES = [2.5, 0.7, 3.9, 1.1, 4.2, 0.4]
SERIALIZABLE_CASES = {
    "conjugate": ("binomial", build_beta(2, 5), COINS),
    "named": ("poisson", "jeffreys", COINS),
    "belief": ("binomial", {"family": "beta", "quantiles": {0.5: 0.3, 0.8: 0.5}}, COINS),
    "point": ("binomial", build_point(0.3), COINS),
    "discrete": ("binomial", {"family": "discrete", "values": [0.9, 0, 0.2, 0.5]}, COINS),
    "truncated": ("binomial", build_beta(2, 5, lower=0.2, upper=0.45), COINS),
    "truncated flat": (NORMAL, {"family": "flat", "lower": 3}, SIZES),
    "truncated Pareto": ("uniform", PARETO | {"upper": 9}, SIZES),
    "truncated improper": ("poisson", {"family": "scale_invariant", "lower": 0.1}, [0, 0, 0, 2]),
    "natural": ("exponential", {"family": "natural", "size": 2, "total": 3}, SIZES),
    "mixture": (
        "binomial",
        build_mixture(a=build_point(0.5), b=build_beta(1, 1, upper=0.5), c=build_point(0)),
        COINS,
    ),
    "nested": (
        "binomial",
        build_mixture(a=build_beta(9, 2), b=build_mixture(c=build_point(0.4), d=build_beta(1, 3))),
        COINS,
    ),
    "truncated mixture": (
        "binomial",
        build_mixture(a=build_beta(9, 2), b=build_beta(1, 3)) | {"upper": 0.7},
        COINS,
    ),
    "joint": ("normal", "reference", SIZES),
    "joint mixture": ("normal", build_mixture(a=NIG, b=NIG | {"mean": 4}), SIZES),
    "categories": (
        {"family": "categorical", "categories": ["a", "b", "c"]},
        "jeffreys",
        list("abacbb"),
    ),
}


def flatten_leaves(tree):
    if isinstance(tree, dict):
        return [n for key, value in tree.items() if key != "mle" for n in flatten_leaves(value)]
    return (
        [n for value in tree for n in flatten_leaves(value)] if isinstance(tree, list) else [tree]
    )


def approx_leaves(tree, **tolerance):
    """Return the leaves of `tree`, with floats wrapped in `approx`."""
    return [approx(n, **tolerance) if isinstance(n, float) else n for n in flatten_leaves(tree)]


@pytest.mark.parametrize(
    ("likelihood", "prior", "values"), SERIALIZABLE_CASES.values(), ids=SERIALIZABLE_CASES
)
def test_serialized_posterior_as_prior_equals_batch_update(run_spec, likelihood, prior, values):
    first = run_spec(likelihood, prior, {"values": values[:3]})["groups"]["all"]
    second = run_spec(likelihood, first["posterior"], {"values": values[3:]})["groups"]["all"]
    joined = run_spec(likelihood, prior, {"values": values})["groups"]["all"]
    for key in ("posterior", "parameters"):
        assert flatten_leaves(second[key]) == approx_leaves(joined[key], rel=1e-8, abs=1e-300)
    if joined["log_evidence"] is not None:
        assert first["log_evidence"] + second["log_evidence"] == approx(joined["log_evidence"])


def test_unserializable_posterior_is_null_but_updatable(fit_spec, run_spec):
    prior = {"family": "lognormal", "log_mean": 0, "log_sd": 1}
    assert run_spec("poisson", prior, {"values": [3]})["groups"]["all"]["posterior"] is None
    assert run_spec("poisson", prior)["groups"]["all"]["posterior"] == prior
    first, second, joined = (fit_spec("poisson", prior, {"values": v}) for v in ([3], [7], [3, 7]))
    twice = first.posterior.update(second.data).marginal(("rate",))
    assert twice.mean() == approx(joined.posterior.marginal(("rate",)).mean(), rel=1e-10)


def test_heterogeneous_priors_match_separate_runs(run_spec):
    priors = {
        "a": build_beta(2, 3),
        "b": build_mixture(x=build_point(0.5), y=build_beta(1, 4)),
        "c": "haldane",
        "d": {"family": "logit_normal", "logit_mean": 0, "logit_sd": 1},
        "e": build_mixture(x=build_point(0.5), y=build_beta(7, 2, weight=3)),
        "f": build_beta(2, 3, upper=0.4),
        "g": {"family": "discrete", "values": [0.1, 0.6], "weights": [1, 5]},
        "h": build_beta(5, 1, upper=0.9),
        "i": {"family": "discrete", "values": [0.1, 0.6], "weights": [2, 1]},
        "j": {"family": "logit_normal", "logit_mean": 2, "logit_sd": 3},
    }
    rows = {label: {"successes": i + 1, "trials": 14} for i, label in enumerate(priors)}
    actual = run_spec("binomial", {"groups": priors}, {"groups": rows})["groups"]
    for label, prior in priors.items():
        expected = run_spec("binomial", prior, rows[label])["groups"]["all"]
        assert flatten_leaves(actual[label]) == approx_leaves(expected, rel=1e-8)


def test_conjugate_group_priors_are_stacked(fit_spec):
    groups = {
        "a": "jeffreys",
        "b": build_beta(4, 5),
        "c": {"family": "beta", "mean": 0.5, "size": 6},
    }
    prior = fit_spec("binomial", {"groups": groups | {"d": build_beta(7, 8)}}).prior
    assert prior.get_partitions() is None
    assert prior.to_spec()["alpha"].tolist() == [0.5, 4, 3, 7]


def test_joint_group_priors_are_stacked(fit_spec):
    fit = fit_spec("normal", {"groups": {"a": NIG, "b": "reference", "c": NIG | {"kappa": 7}}})
    assert fit.prior.to_spec()["kappa"].tolist() == [2, 0, 7]


def test_group_with_prior_and_no_data_is_retained(fit_spec):
    rows = {"groups": {"new": {"values": [3.5]}}}
    fit = fit_spec("uniform", {"groups": {"old": PARETO, "new": PARETO}}, rows)
    assert list(fit.groups) == ["new", "old"]
    assert fit.posterior.to_spec()["scale"].tolist() == [3.5, 1]
    assert "`old`" in fit.notes[0]


@pytest.mark.parametrize(
    ("spec_keys", "groups"),
    [
        ({}, ["all"]),
        ({"questions": {"q": "P(p[b] > p[a])"}}, ["b", "a"]),
        ({"decision": {"go": "P(next(3)[x] > 1) > 0.5"}}, ["x"]),
    ],
)
def test_default_groups_come_from_expressions(fit_spec, spec_keys, groups):
    assert list(fit_spec("binomial", "uniform", **spec_keys).groups) == groups


def test_default_groups_exclude_categories(fit_spec):
    likelihood = {"family": "categorical", "categories": ["red", "blue"]}
    assert list(fit_spec(likelihood, "uniform", questions={"q": "p[red]"}).groups) == ["all"]
    assert list(fit_spec(likelihood, "uniform", questions={"q": "p[b][red]"}).groups) == ["b"]


def test_improper_prior_without_data_has_null_summaries(run_spec):
    groups = run_spec("poisson", {"groups": {"a": "jeffreys", "b": build_point(2)}})["groups"]
    assert set(groups["a"]["parameters"]["rate"].values()) == {None}
    assert groups["a"]["parameters"]["rate"].keys() == groups["b"]["parameters"]["rate"].keys()
    assert groups["b"]["parameters"]["rate"]["mean"] == 2


def test_grid_truncation_tolerates_rounding(fit_spec):
    grid = {"family": "discrete", "values": {"from": 0, "to": 1, "count": 11}}
    actual = fit_spec("binomial", grid | {"lower": 0.3, "upper": 0.7}).prior.to_spec()
    assert actual["values"] == approx([0.3, 0.4, 0.5, 0.6, 0.7])
    assert actual["weights"] == approx(np.full((1, 5), 0.2))


@pytest.mark.parametrize(
    ("likelihood", "prior", "expected_message"),
    [
        ("poisson", {"family": "dirichlet", "alpha": 1}, "`gamma`, "),
        ("poisson", {"family": "normal", "mean": 3, "sd": 1}, "truncate this one with `lower: 0`"),
        ("binomial", {"family": "half_normal", "sd": 1}, "`logit_normal`"),
        ("normal", {"family": "normal", "mean": 3, "sd": 1}, "`normal_inverse_gamma`"),
        ("normal", {"family": "normal", "mean": 3, "sd": 1}, "give the known `sd`"),
        ("normal", build_point(1), "sole parameter"),
        ("normal", NIG | {"lower": 0}, "sole parameter"),
        ("multinomial", {"family": "beta", "quantiles": {0.5: 0.3, 0.9: 0.5}}, "are not named"),
        ("poisson", "haldane", "has no `haldane` prior"),
        ("binomial", build_point(1.5), "`p` cannot be 1.5"),
        ("exponential", {"family": "discrete", "values": [1, 0]}, "`rate` cannot be 0"),
        ("binomial", {"family": "discrete", "values": [0.1, 0.1]}, "listed twice"),
        ("binomial", build_beta(1, 1, lower=2), "leave nothing"),
        (
            "binomial",
            build_mixture(a=build_point(0.1), b=build_beta(1, 1)) | {"lower": 0.5},
            "component `a`",
        ),
        ("poisson", build_mixture(a=build_point(1), b={"family": "jeffreys"}), "`b` is improper"),
    ],
)
def test_invalid_prior_raises_without_data(get_error_message, likelihood, prior, expected_message):
    assert expected_message in get_error_message(likelihood, prior)


def test_independent_prior_errors_are_all_reported(get_error_message):
    groups = {"a": build_point(2), "b": {"family": "beta", "mean": 0.5, "sd": 3}}
    message = get_error_message(
        "binomial", {"groups": groups}, sensitivity={"other": {"family": "half_normal", "sd": 1}}
    )
    assert all(fragment in message for fragment in ("cannot be 2", "below 0.5", "`half_normal`"))


def test_misspelt_group_error_names_both_labels(get_error_message):
    rows = {"groups": {"control": {"successes": 1, "trials": 2}}}
    message = get_error_message("binomial", {"groups": {"contrl": "uniform"}}, rows)
    assert "`control` has no prior" in message
    assert "`contrl`" in message


@pytest.mark.parametrize(
    ("likelihood", "prior", "rows", "expected_message"),
    [
        ("binomial", "haldane", {"values": [0, 0]}, "improper.*\n.*success"),
        ("poisson", {"family": "scale_invariant", "upper": 5}, {"values": [0]}, "one event"),
        ("binomial", build_point(0), {"values": [0, 1]}, "impossible"),
        (
            "binomial",
            build_mixture(a=build_point(0), b=build_point(1)),
            {"values": [0, 1]},
            "impossible",
        ),
        ("uniform", PARETO | {"upper": 5}, {"values": [7]}, "impossible"),
        ("uniform", {"family": "jeffreys", "upper": 5}, {"values": [7]}, "impossible"),
        ("uniform", build_beta(2, 2), {"values": [7]}, "impossible"),
        (
            "poisson",
            {"family": "inverse_gamma", "shape": 0, "scale": 0},
            {"values": [0]},
            "improper",
        ),
    ],
)
def test_improper_posterior_error_names_group(fit_spec, likelihood, prior, rows, expected_message):
    with pytest.raises(ImproperPosterior, match=expected_message) as caught:
        fit_spec(likelihood, prior, {"groups": {"north": rows}})
    assert "`north`" in str(caught.value)


def test_angle_mle_uses_same_period_as_posterior(run_spec):
    prior = {"family": "von_mises", "direction": 3.9, "concentration": 1}
    actual = run_spec({"family": "von_mises", "concentration": 5}, prior, {"values": [3.2, 3.4]})
    assert actual["groups"]["all"]["parameters"]["direction"]["mle"] == approx(3.3)
