"""A short form of the seeded accuracy sweep, and regression cases that it found."""

import pytest
from sweep.contrasts import ReferenceArm
from sweep.identities import build_beta_spec, build_gamma_spec, build_normal_spec
from sweep.kernels import beta, beta_prime
from sweep.questions import (
    TOPICS,
    QueryCheck,
    check_contrast,
    check_summary,
    check_tail,
    mp,
    run_checks,
)

FAR_TAIL_TOPICS = (
    "either_of_two",
    "effect_size",
    "exposure_left",
    "rate_sum",
    "ratio_of_draws",
    "revenue",
)
FAST_TOPICS = [t for t in TOPICS if not t.startswith("remote_")] + [
    f"remote_{name}" for name in FAR_TAIL_TOPICS
]


def assert_checks_pass(results):
    results = list(results)
    assert results
    assert [check for check in results if not check.passed] == []


@pytest.mark.parametrize("topic", FAST_TOPICS)
def test_answers_meet_tolerance_and_error_bound(topic):
    assert_checks_pass(run_checks(topic, 4))


def test_check_rejects_excess_error_understated_bound_and_nan():
    passing = QueryCheck("mean", "", 1 + 1e-9, 1.0, "quadrature", reported_error=2e-9)
    assert passing.passed
    assert not passing._replace(method="closed form").passed
    assert not passing._replace(reported_error=1e-10).passed
    assert not passing._replace(actual=float("nan")).passed


@pytest.mark.parametrize("scale", ["plain", "log", "logit"])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(
    "shapes",
    [
        pytest.param([(0.5, 15000.5), (30.5, 14970.5)], id="no cases against thirty"),
        pytest.param([(3, 1e12), (8, 1e12)], id="a few in a trillion"),
        pytest.param([(2, 9), (200_001, 800_001)], id="very unequal arms"),
    ],
)
def test_two_arm_contrasts_match_reference(scale, mirrored, shapes):
    assert_checks_pass(
        check_contrast(scale, [ReferenceArm(True, *parameters) for parameters in shapes], mirrored)
    )


@pytest.mark.parametrize("shape", [0.5, 0.1])
def test_difference_with_no_events_matches_reference(shape):
    assert_checks_pass(
        check_contrast("plain", [ReferenceArm(False, shape, 30), ReferenceArm(False, shape, 20)])
    )


def test_product_with_singular_bounds_matches_reference():
    spec, reference = (
        build_beta_spec((0.875, 0.0625), (0.9375, 0.03125)),
        beta(mp.mpf(0.875), mp.mpf(0.09375)),
    )
    assert_checks_pass(check_summary(spec, "p[a] * p[b]", reference))


def test_lift_with_no_events_and_vague_prior_matches_reference():
    reference = beta_prime(*map(mp.mpf, (0.001, 30, 1)))
    spec = build_gamma_spec((0.001, 100), (30, 100))
    assert_checks_pass(check_summary(spec, "rate[a] / rate[b] - 1", reference, -1, signed=True))


def test_summary_with_sd_below_rounding_of_mean_matches_reference():
    reference = beta_prime(*map(mp.mpf, (0.075, 1.8e14, 1)))
    assert_checks_pass(check_summary(build_beta_spec((1.8e14, 0.075)), "1 / p[a]", reference, 1))


def test_far_tail_of_difference_includes_both_heavy_tails():
    spec = build_normal_spec((0, 1, 0.5, 50), (0, 1, 0.5, 500_000))
    expected = mp.log(mp.atan(mp.mpf(1010) / 1e33) / mp.pi)
    assert_checks_pass([check_tail(spec, "mean[a] - mean[b] < -1e33", expected)])
