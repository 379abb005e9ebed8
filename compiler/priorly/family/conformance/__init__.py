"""Tests a family's declarations against each other and against numerical integration."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from priorly.family.base import Family
from priorly.family.conformance import bayes, distributions, information, invariance, sampling
from priorly.family.conformance.case import ConformanceCase, MismatchError, NotApplicableError
from priorly.family.tracebacks import find_plugin_line
from priorly.family.undeclared import Undeclared

CHECKS: dict[str, Callable[[ConformanceCase], None]] = {
    "declarations": invariance.check_declarations,
    "distributions": distributions.check_distributions,
    "likelihood": sampling.check_likelihood,
    "density": sampling.check_density,
    "posterior": bayes.check_posterior,
    "evidence": bayes.check_evidence,
    "outcome": sampling.check_outcome,
    "expected": sampling.check_expected,
    "predictive": bayes.check_predictive,
    "experiments": sampling.check_experiments,
    "mle": information.check_mle,
    "jeffreys": information.check_jeffreys_prior,
    "reference": information.check_reference_prior,
    "flat priors": information.check_flat_priors,
    "sequential": invariance.check_sequential_updates,
    "order": invariance.check_batch_order,
    "summaries": invariance.check_summary_forms,
    "empty data": invariance.check_empty_data,
    "groups": invariance.check_group_independence,
    "written posterior": invariance.check_serialization,
}


@dataclass(frozen=True)
class CheckResult:
    check: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""


class ConformanceError(AssertionError):
    def __init__(self, name: str, failures: list[CheckResult]):
        lines = [f"  {result.check}: {result.detail}" for result in failures]
        super().__init__("\n".join([f"the family `{name}` is not right:", *lines]))
        self.failures = failures


def check_family(
    family: type[Family], example: Mapping[str, Any] | None = None
) -> list[CheckResult]:
    """Run the conformance checks on `family` and return their results, passed or skipped.

    Raises ConformanceError if any fails. `example` replaces `family.example`: a spec with a proper
    conjugate prior and one group of data.
    """
    results = list(run_checks(family, example))
    if failures := [result for result in results if result.status == "failed"]:
        raise ConformanceError(family.name, failures)
    return results


def run_checks(
    family: type[Family], example: Mapping[str, Any] | None = None
) -> Iterator[CheckResult]:
    """Yield each check's result. If the example is invalid, yield only that failure."""
    try:
        with np.errstate(all="ignore"):
            case = ConformanceCase(family, example or family.example)
    except Exception as error:
        yield _convert_exception("example", error)
        return
    yield CheckResult("example", "passed")
    for name, check in CHECKS.items():
        try:
            with np.errstate(all="ignore"):
                check(case)
        except Exception as error:
            yield _convert_exception(name, error)
        else:
            yield CheckResult(name, "passed")


def _convert_exception(check: str, error: Exception) -> CheckResult:
    """Return the result of a `check` that raised `error`."""
    if isinstance(error, MismatchError):
        return CheckResult(check, "failed", str(error))
    if isinstance(error, NotApplicableError):
        return CheckResult(check, "skipped", str(error))
    if isinstance(error, Undeclared):
        return CheckResult(check, "skipped", f"the family has no {error}")
    detail = f"{type(error).__name__}: {error}"
    if location := find_plugin_line(error):
        detail += f" ({location[0].name}:{location[1]})"
    return CheckResult(check, "failed", detail)
