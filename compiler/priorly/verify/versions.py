"""The differences allowed in a result that another version of priorly saved."""

from dataclasses import dataclass, field
from typing import Any

type KeyPath = tuple[str, ...]

_ADDED_IN_0_3 = (
    "decision.blocked_by",
    "decision.groups.*.blocked_by",
    "checks.no_data",
    "checks.sample_ratio.analysis",
    "answers.*.log10",
    "answers.*.groups.*.log10",
    "sensitivity.*.design",
)
_UNWRITTEN_KEYS = {"0.1.0": _ADDED_IN_0_3, "0.2.0": _ADDED_IN_0_3}
"""By version, the suffixes of the JSON paths that it did not write. `*` matches any one key."""


@dataclass
class VersionExemptions:
    """The saved version number may have been edited, so every exemption is recorded."""

    number: str
    exemptions: dict[str, None] = field(default_factory=dict)
    """An ordered set of what was not compared."""

    def exempt_missing_key(self, path: KeyPath, value: Any) -> bool:
        """Return whether this version never wrote the recomputed `value` at `path`."""
        for pattern in _UNWRITTEN_KEYS.get(self.number, ()):
            keys = pattern.split(".")
            suffix = path[-len(keys) :]
            if len(suffix) == len(keys) and all(map(_matches_key, keys, suffix, strict=True)):
                self.exemptions[pattern] = None
                return True
        if not (isinstance(value, dict) and value):
            return False
        return all(self.exempt_missing_key((*path, key), value[key]) for key in value)

    def exempt_wording(self, key: str, saved: Any, recomputed: Any) -> bool:
        """Return whether two unequal values of `key` may be different wordings. None is absent."""
        if key == "notes" and isinstance(saved or [], list) and isinstance(recomputed or [], list):
            # A note may have been reworded or added since, but a surplus note is an edit.
            is_wording = len(saved or []) <= len(recomputed or [])
        else:
            are_texts = isinstance(saved, str) and isinstance(recomputed, str)
            is_wording = key in ("method", "error") and are_texts
        if is_wording:
            self.exemptions[f"the wording of `{key}`"] = None
        return is_wording


def _matches_key(pattern: str, key: str) -> bool:
    return pattern in ("*", key)
