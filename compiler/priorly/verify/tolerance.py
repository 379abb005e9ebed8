"""Tolerances between saved and recomputed values, from the recomputed error estimates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

# Each of the two computations may be off by the stated accuracy.
CLOSED_FORM_RTOL, _QUADRATURE_RTOL = 2e-10, 2e-8
_LOG_KEYS = ("log10", "log_evidence", "log_base")
_DERIVED_ERROR_FACTOR = 10
"""A loss or an expected size states no error, but is about as accurate as its probabilities."""

type Fields = Mapping[str, Any]


@dataclass(frozen=True)
class Tolerance:
    relative: float = _QUADRATURE_RTOL
    absolute: float = 0.0

    def is_close(self, saved: Any, recomputed: Any) -> bool:
        if not (is_number(saved) and is_number(recomputed)):
            return False
        return math.isclose(saved, recomputed, rel_tol=self.relative, abs_tol=self.absolute)

    def adapt_to_entry(self, saved: Fields, recomputed: Fields) -> Tolerance:
        """Return the tolerance inside an answer, a summary, a comparison or a scenario."""
        relative, absolute = self.relative, self.absolute
        if "method" in recomputed and saved.get("method") == recomputed["method"] == "closed form":
            relative = CLOSED_FORM_RTOL
        if "method" in recomputed and is_number(error := recomputed.get("error")):
            absolute = 2 * error
        low, high = recomputed.get("eti") or (None, None)
        if is_number(low) and is_number(high) and low < 0 < high:
            absolute += relative * (high - low)
        return Tolerance(relative, absolute)

    def adapt_to_field(self, key: str, recomputed: Fields) -> Tolerance:
        if key in _LOG_KEYS:
            value = recomputed.get("value")
            relative_error = self.absolute / value if is_number(value) and value else 0
            return replace(self, absolute=self.relative + relative_error)
        if key in ("expected_loss", "expected_size") and _is_simulated(recomputed):
            p_not_best = 1 - recomputed["p_best"] if is_number(recomputed.get("p_best")) else 1
            relative = _DERIVED_ERROR_FACTOR * self.absolute / max(p_not_best, 1e-9)
            return replace(self, relative=relative)
        return self

    def is_error_plausible(self, saved: Fields, recomputed: Fields) -> bool:
        """A stated error is itself an estimate, so only an implausible one differs."""
        min_error = recomputed["error"] / 10 if _is_simulated(recomputed) else 0
        max_error = max(self.absolute, 10 * recomputed["error"], _QUADRATURE_RTOL)
        return bool(min_error <= saved["error"] <= max_error)


def is_unresolved_log10(saved: Fields, recomputed: Fields) -> bool:
    """Return whether both `log10` fields are null or below the recomputed `error`."""
    error = recomputed.get("error")
    if not (is_number(error) and error > 0):
        return False
    limit = math.log10(2 * error)
    values = saved["log10"], recomputed["log10"]
    return None in values and all(x in (None, "-inf") or x <= limit for x in values)


def _is_simulated(fields: Fields) -> bool:
    return fields.get("method") == "qmc"


def is_number(value: Any) -> TypeGuard[float]:
    return type(value) in (int, float)
