"""Every distribution and summary against integration or summation in mpmath."""

import numpy as np
import pytest
from sweep.grid import (
    compute_error,
    compute_priorly_error,
    generate_cases,
    generate_cases_for,
    get_tolerance,
)
from sweep.subjects import SUBJECTS, ParameterSampler


def find_failures(sweep_cases):
    sweep_cases = list(sweep_cases)
    assert len(sweep_cases) >= 8
    return [
        (case, error_size)
        for case in sweep_cases
        if (error_size := compute_priorly_error(case)) > get_tolerance(case)
    ]


@pytest.mark.parametrize("name", SUBJECTS)
def test_sweep_passes_for_random_parameters(name):
    assert find_failures(generate_cases(name, 3, seed=7)) == []


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("beta", (1, 7)),
        ("beta", (7, 1)),
        ("beta", (1, 0.5)),
        ("beta", (0.5, 0.5)),
        ("beta", (1 + 1e-9, 30)),
        ("beta", (1e-4, 1e15)),
        ("beta", (1e15, 3)),
        ("beta", (1e15, 1e15)),
        ("beta prime", (1, 2, 10)),
        ("beta prime", (4.5e14, 3.7e13, 7.4e-93)),
        ("gamma", (1, 1e-120)),
        ("gamma", (1e-4, 1e120)),
        ("gamma", (1e15, 3e-120)),
        ("inverse gamma", (1, 3)),
        ("inverse gamma", (2.0001, 1e120)),
        ("inverse gamma", (1e15, 3e-120)),
        ("Student", (1, 3, 2)),
        ("Student", (2, 3e120, 1e120)),
        ("Student", (1e15, -5, 1)),
        ("Student", (3e-4, 3.6e43, 4.3e41)),
        ("Pareto", (1e15, 3)),
        ("binomial", (9, 0.5)),
        ("Poisson", (3,)),
        ("beta-binomial", (40, 0.5, 0.25)),
        ("gamma mixture", (0.457, 4.39e10, 2.32e-105, 7.56e10, 8.5e-105)),
        ("truncated beta", (1.58e12, 8.7, 0, 0.459)),
        ("truncated gamma", (1.15e14, 3.97e-86, 6.12e99, 6.34e99)),
        ("truncated gamma", (1e15, 1, 1e15 + 1e10, 2e15)),
        ("root of an inverse gamma", (1e9, 4e-86)),
        ("root of an inverse gamma", (0.75, 2)),
    ],
)
def test_sweep_passes_for_edge_cases(name, parameters):
    assert (
        find_failures(generate_cases_for(name, tuple(map(float, parameters)), ParameterSampler(1)))
        == []
    )


def test_sweep_detects_small_error_and_nan():
    for case in generate_cases_for("gamma", (3.0, 2.0), ParameterSampler(1)):
        assert compute_error(case, list(np.array(case.expected) * (1 + 1e-6) + 1e-7)) > 1e-8
        assert compute_error(case, [np.nan] * len(case.expected)) == 1


def test_reference_hdi_refines_perturbed_region_and_rejects_wrong_one():
    reference = SUBJECTS["normal mixture"].reference(0.5, 10.0, 1.0, 30.0, 1.0)
    endpoints = np.array([10, 10, 30, 30]) + 1.959963984540054 * np.array([-1, 1, -1, 1])
    refined = reference.region_near(list(endpoints + 1e-7), 0.95)
    np.testing.assert_allclose(np.array(refined, float), endpoints, rtol=1e-13)
    assert np.isnan(reference.region_near(list(endpoints[:2]), 0.475)).all()
