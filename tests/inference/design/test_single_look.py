"""The single-look evaluator at many sizes in one batch."""

import numpy as np
import pytest
from scipy import stats

import priorly
from priorly.inference.design.methods.single_look import SingleLook


@pytest.fixture
def batches(monkeypatch):
    """Record the sizes and the verdict probabilities of each batch in a search."""
    recorded, from_sizes = [], SingleLook.from_sizes

    def record_batch(study, scenario, sizes, tail):
        look = from_sizes(study, scenario, sizes, tail)
        recorded.append((sizes[:, 0], look.sum_verdicts()[0]))
        return look

    monkeypatch.setattr(SingleLook, "from_sizes", record_batch)
    return recorded


def run_search(likelihood, rule, treated, control):
    search = {"scenario": "s", "verdict": "go", "at_least": 0.8, "max": 60}
    design = {"find_size": search, "scenarios": {"s": {"groups": {"t": treated, "c": control}}}}
    spec = {"likelihood": likelihood, "prior": "uniform", "decision": {"go": rule}}
    priorly.run({**spec, "design": design}).to_dict()


def test_single_look_batch_of_counts_matches_enumeration(batches):
    def compute_power(size):
        counts = np.arange(size + 1)
        is_go = (counts[:, None] - counts) / (size + 2) > 0.1234
        return stats.binom.pmf(counts, size, 0.6) @ is_go @ stats.binom.pmf(counts, size, 0.35)

    run_search("binomial", "E(p[t]) - E(p[c]) > 0.1234", 0.6, 0.35)
    sizes, actual = np.hstack(batches)
    np.testing.assert_allclose(actual, [compute_power(size) for size in sizes], atol=1e-6)


def test_single_look_batch_of_means_matches_z_test(batches):
    run_search({"family": "normal", "sd": 1}, "P(mean[t] > mean[c]) > 0.975", 0.7, 0)
    sizes, actual = np.hstack(batches)
    expected = stats.norm.sf(stats.norm.ppf(0.975) - 0.7 * np.sqrt(sizes / 2))
    np.testing.assert_allclose(actual, expected, atol=1e-6)
