"""Valid values of parameters and data fields. The schema, docs and errors derive from these."""

from dataclasses import dataclass
from math import inf
from typing import Any, Literal


@dataclass(frozen=True)
class Domain:
    """The set of valid values of a parameter, a known value or a data field.

    `low` and `high` are its bounds, which are exclusive unless `low_included` or `high_included` is
    set. `is_integer` restricts it to integers.
    """

    description: str
    """Completes "must be …" in error messages: `a whole number, 0 or more`."""
    low: float = -inf
    high: float = inf
    low_included: bool = False
    high_included: bool = False
    is_integer: bool = False
    kind: Literal["number", "binary", "label", "flag", "expression", "interval"] = "number"
    """A `binary` is 0 or 1, but also reads yes/no and obeys `success`. A `flag` is a boolean."""
    shape: Literal["one", "list", "vector", "matrix"] = "one"
    """A `vector` is name: value, and a `matrix` name: name: value."""
    shorthand: bool = False
    """One number may stand for a whole vector or matrix, and a vector for a diagonal matrix."""
    period: float | None = None
    """Marks an angle: values that differ by a multiple of `period` are the same."""

    def is_within_bounds(self, values: Any) -> Any:
        """Test elementwise whether `values` lie between `low` and `high`, ignoring `is_integer`."""
        above_low = values >= self.low if self.low_included else values > self.low
        below_high = values <= self.high if self.high_included else values < self.high
        return above_low & below_high

    def contains_value(self, value: float) -> bool:
        """Test whether `value` is within the bounds and, if `is_integer`, an integer."""
        return bool(self.is_within_bounds(value)) and not (self.is_integer and value % 1)


REAL = Domain("a finite number")
POSITIVE = Domain("a number above 0", low=0)
NONNEGATIVE = Domain("a number, 0 or more", low=0, low_included=True)
PROBABILITY = Domain("between 0 and 1", 0, 1, low_included=True, high_included=True)
COUNT = Domain("a whole number, 0 or more", low=0, low_included=True, is_integer=True)
POSITIVE_COUNT = Domain("a whole number, 1 or more", low=1, low_included=True, is_integer=True)
BINARY = Domain(
    "0 or 1", 0, 1, low_included=True, high_included=True, is_integer=True, kind="binary"
)
LABEL = Domain("a label", kind="label")
FLAG = Domain("true or false", kind="flag")
