"""A parsed but unvalidated spec, and the limits on its size."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from priorly.errors import SourceLocation

MAX_BYTES = 32_000_000
MAX_VALUES = 2_000_000
"""Applies separately to a spec's text, to all its grids, and to what its analyses inherit."""
MAX_NAMED = 10_000
"""Applies to questions, rules, analyses, alternative priors and mixture components."""
MAX_NESTING = 32
MAX_REPEATED = 250_000
"""The total number of values that a spec's aliases may expand to."""
MAX_GRID = 250_000
MAX_DIAGNOSTICS = 40
"""Validation stops once it has found more errors than this."""

TOO_DEEP = (
    f"the spec is nested deeper than the limit of {MAX_NESTING} levels",
    "Look for brackets that are opened and not closed.",
)
TOO_REPEATED = (
    f"the parts that this spec repeats come to more than the limit of {MAX_REPEATED:,} values",
    "Repeat less, or put the data in a file.",
)


def count_values(content: Any) -> int:
    """Count the values in `content` recursively. A string adds one per 25 characters."""
    if isinstance(content, dict | list):
        return 1 + sum(
            map(count_values, content.values() if isinstance(content, dict) else content)
        )
    return 1 + len(content) // 25 if isinstance(content, str) else 1


@dataclass(frozen=True)
class Document:
    content: Any
    """Dicts with text for keys, lists, and None for a blank. From YAML all else is text, as typed.

    From Python there are numbers and booleans too.
    """
    location: SourceLocation
    directory: Path
    name: str | None
    write_text: Callable[[], str]
