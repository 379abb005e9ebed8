"""With parameters drawn from the prior and data from the likelihood, intervals are calibrated."""

import numpy as np
import pytest
from scipy import stats

import priorly_families
from priorly.family.aggregation import compute_statistics
from priorly.family.conformance.case import ConformanceCase, get_dimension, transform_uniforms
from priorly_families.natural.two_parameter import PairFamily

ROW_COUNT = 5


def simulate_studies(case, true_values, study_count, rng):
    family, parameters = case.family, case.family.stack_parameters(true_values)
    study_index = np.tile(np.arange(study_count), ROW_COUNT)
    if family.name == "regression":
        predictors = rng.normal(3, 2, (ROW_COUNT * study_count, len(case.labels)))
        coefficients, variance = (
            parameters["coefficient"][study_index],
            parameters["variance"][study_index],
        )
        linear_predictor = coefficients[:, 0] + (coefficients[:, 1:] * predictors).sum(axis=-1)
        rows = {"values": rng.normal(linear_predictor, variance**0.5), "predictors": predictors}
    elif family.name == "normal_estimate":
        errors = rng.uniform(0.1, 0.6, ROW_COUNT * study_count)
        rows = {"estimate": rng.normal(parameters["mean"][study_index], errors), "se": errors}
    elif family.name == "hypergeometric":
        marked = parameters["count"].astype(int)
        successes = rng.hypergeometric(marked, int(family.population) - marked, 40)
        rows, study_index = (
            {"successes": successes, "trials": np.full(study_count, 40)},
            np.arange(study_count),
        )
    elif family.name == "custom":
        values = family.outcome(1.0, **parameters).ppf(rng.random((ROW_COUNT, study_count)))
        rows = {"values": values.ravel()}
    else:
        uniforms = rng.random((family.simulation_dimension(ROW_COUNT), study_count))
        return family.simulate(uniforms, ROW_COUNT, **parameters)
    return compute_statistics(
        family.forms[0], rows, family.values, case.labels, study_index, study_count
    )


@pytest.mark.parametrize(
    "family_class", priorly_families.priorly_families(), ids=lambda f: f.__name__
)
def test_posterior_intervals_have_nominal_coverage(family_class):
    case, rng = ConformanceCase(family_class, family_class.example), np.random.default_rng(2027)
    study_count = 200 if issubclass(family_class, PairFamily) else 1000
    true_values = transform_uniforms(
        case.prior, case.family.keys, rng.random((get_dimension(case.prior), study_count))
    )
    posterior = case.family.update(
        case.prior, simulate_studies(case, true_values, study_count, rng)
    )
    for key, value in true_values.items():
        marginal = posterior if case.has_scalar_parameter else posterior.marginal(key)
        if key == ("direction",):
            low, _ = marginal.support()
            value = low + (value - low) % (2 * np.pi)
        level = marginal.cdf(value)
        if marginal.discrete:
            level -= rng.random(study_count) * np.exp(marginal.logpdf(value))
        covered = np.sum((level > 0.025) & (level < 0.975))
        assert stats.binomtest(covered, study_count, 0.95).pvalue > 1e-3
        assert stats.kstest(level, "uniform").pvalue > 1e-3
