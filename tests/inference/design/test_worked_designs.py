"""The worked specs with a decision or a design reproduce their reference values."""

from pathlib import Path

import pytest
import yaml
from scipy import stats

import priorly

SPECS = Path(__file__).parents[3] / "specs"


def test_vaccine_spec_matches_published_interval():
    result = priorly.run(SPECS / "medicine/vaccine.yaml").to_dict()
    assert result["answers"]["efficacy"]["eti"] == pytest.approx([0.903, 0.976], abs=5e-4)
    (row,) = result["design"]["boundary"][0]["rows"]
    limit = 0.7 * 2214 / (0.7 * 2214 + 2222)
    max_cases = max(x for x in range(165) if stats.beta(0.700102 + x, 165 - x).cdf(limit) > 0.986)
    assert row["verdicts"][0] == {"verdict": "success", "from": 0, "to": max_cases}


def test_audit_spec_uses_planned_sample_size():
    size = priorly.run(SPECS / "audit/plan.yaml").to_dict()["design"]["size"]
    evaluation = yaml.safe_load((SPECS / "audit/evaluation.yaml").read_text(encoding="utf-8"))
    assert size == evaluation["analyses"]["invoices"]["data"]["trials"]
    probabilities = [stats.betabinom(1200 - n, 2, 19 + n).cdf(34) for n in (size - 1, size)]
    assert probabilities[0] <= 0.95 < probabilities[1]
