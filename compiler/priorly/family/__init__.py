"""The public API for plugins: the base classes and helpers that declare a family."""

from priorly.family.arithmetic import ratio, shares
from priorly.family.base import Experiment, Family, Known
from priorly.family.density import Density
from priorly.family.domains import (
    BINARY,
    COUNT,
    FLAG,
    LABEL,
    NONNEGATIVE,
    POSITIVE,
    POSITIVE_COUNT,
    PROBABILITY,
    REAL,
    Domain,
)
from priorly.family.hooks import hookimpl
from priorly.family.pooling import Pooling, Scale
from priorly.family.priors import Alternative, PriorFamily, read_array, write_array
from priorly.family.statistics import (
    CrossMoments,
    Form,
    Maxima,
    Moments,
    Rule,
    Statistics,
    Sums,
    Tally,
)
from priorly.family.undeclared import Undeclared, only_one
from priorly.numerics.arrays import Array
lazy from priorly.family.conformance import check_family

__all__ = [
    "BINARY", "COUNT", "FLAG", "LABEL", "NONNEGATIVE", "POSITIVE", "POSITIVE_COUNT",
    "PROBABILITY", "REAL", "Alternative", "Array", "CrossMoments", "Density", "Domain",
    "Experiment", "Family", "Form", "Known", "Maxima", "Moments", "Pooling", "PriorFamily",
    "Rule", "Scale", "Statistics", "Sums", "Tally", "Undeclared", "check_family", "hookimpl",
    "only_one", "ratio", "read_array", "shares", "write_array",
]  # fmt: skip
