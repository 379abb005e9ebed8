"""Prior families for a scalar parameter."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import inf, tau
from typing import Any

import numpy as np

from priorly import distributions
from priorly.distributions import Beta, Gamma, InverseGamma, Normal
from priorly.family import (
    NONNEGATIVE,
    POSITIVE,
    PROBABILITY,
    REAL,
    Alternative,
    Domain,
    PriorFamily,
)
from priorly_families.pooling import BETA_POOLING, GAMMA_POOLING, NORMAL_POOLING

SPREAD = Domain("a number above 0", low=0, high=inf, high_included=True)
VECTOR, MATRIX = replace(REAL, shape="vector"), replace(REAL, shape="matrix")
ANGLE = Domain("an angle in radians", period=tau)
# A posterior's direction is within π of its prior's, and must be valid as the next prior's.
DIRECTION = Domain("an angle in radians (degrees × pi / 180) from -9.5 to 9.5", -9.5, 9.5)


def make_lazy_constructor(name: str) -> Callable[..., Any]:
    """Return a constructor of the distribution `name` that imports it on the first call."""
    return lambda **fields: getattr(distributions, name)(**fields)


def check_shape(values: Mapping[str, Any], name: str = "shape") -> None:
    """Raise ValueError if `values[name]` is negative, unless `scale` is 0 as in a flat prior."""
    if np.any((np.asarray(values[name]) < 0) & (np.asarray(values["scale"]) != 0)):
        raise ValueError(
            f"`{name}` is below 0", f"Make `{name}` 0 or more; only `scale: 0` allows less."
        )


@dataclass(frozen=True)
class PowerLawPrior(PriorFamily):
    def build_distribution(self, values: Mapping[str, Any], family: Any) -> Any:
        check_shape(values)
        return super().build_distribution(values, family)


BETA = PriorFamily(
    "beta",
    Beta,
    {"alpha": NONNEGATIVE, "beta": NONNEGATIVE},
    PROBABILITY,
    r"\mathrm{Beta}",
    r"{<x>}^{<alpha> - 1} (1 - <x>)^{<beta> - 1}",
    pooling=BETA_POOLING,
)
GAMMA = PriorFamily(
    "gamma",
    Gamma,
    {"shape": NONNEGATIVE, "rate": NONNEGATIVE},
    POSITIVE,
    r"\mathrm{Gamma}",
    r"{<x>}^{<shape> - 1} \exp(-<rate> \cdot <x>)",
    alternatives={"scale": Alternative("rate", SPREAD, np.reciprocal)},
    pooling=GAMMA_POOLING,
)
INVERSE_GAMMA = PowerLawPrior(
    "inverse_gamma",
    InverseGamma,
    {"shape": REAL, "scale": NONNEGATIVE},
    POSITIVE,
    r"\mathrm{InvGamma}",
    r"{(<x>)}^{-<shape> - 1} \exp(-<scale> / <x>)",
)
NORMAL = PriorFamily(
    "normal",
    Normal,
    {"mean": REAL, "sd": SPREAD},
    REAL,
    r"\mathrm{Normal}",
    r"\exp\left(-\frac{(<x> - <mean>)^2}{2 \cdot {<sd>}^2}\right)",
    alternatives={"variance": Alternative("sd", SPREAD, np.sqrt)},
    pooling=NORMAL_POOLING,
    fields={"mean": "location", "sd": "scale"},
)
PARETO = PowerLawPrior(
    "pareto",
    make_lazy_constructor("Pareto"),
    {"shape": REAL, "scale": NONNEGATIVE},
    POSITIVE,
    r"\mathrm{Pareto}",
    r"{<x>}^{-<shape> - 1}, \quad <x> \ge <scale>",
)
VON_MISES = PriorFamily(
    "von_mises",
    make_lazy_constructor("VonMises"),
    {"direction": DIRECTION, "concentration": NONNEGATIVE},
    ANGLE,
    r"\mathrm{VonMises}",
    r"\exp(<concentration> \cdot \cos(<x> - <direction>))",
)
LOGNORMAL = PriorFamily(
    "lognormal",
    make_lazy_constructor("LogNormal"),
    {"log_mean": REAL, "log_sd": POSITIVE},
    POSITIVE,
    r"\mathrm{LogNormal}",
    r"\frac{1}{<x>} \exp\left(-\frac{(\log <x> - <log_mean>)^2}{2 \cdot {<log_sd>}^2}\right)",
)
LOGIT_NORMAL = PriorFamily(
    "logit_normal",
    make_lazy_constructor("LogitNormal"),
    {"logit_mean": REAL, "logit_sd": POSITIVE},
    PROBABILITY,
    r"\mathrm{LogitNormal}",
    r"\frac{1}{<x> (1 - <x>)} "
    r"\exp\left(-\frac{(\mathrm{logit}\, <x> - <logit_mean>)^2}{2 \cdot {<logit_sd>}^2}\right)",
)
STUDENT_T = PriorFamily(
    "student_t",
    make_lazy_constructor("StudentT"),
    {"df": POSITIVE, "location": REAL, "scale": POSITIVE},
    REAL,
    r"\mathrm{Student}",
    r"\left(1 + \frac{(<x> - <location>)^2}{<df> \cdot {<scale>}^2}\right)^{-(<df> + 1) / 2}",
)
HALF_NORMAL = PriorFamily(
    "half_normal",
    make_lazy_constructor("HalfNormal"),
    {"sd": POSITIVE},
    NONNEGATIVE,
    r"\mathrm{HalfNormal}",
    r"\exp\left(-\frac{{(<x>)}^2}{2 \cdot {<sd>}^2}\right)",
    fields={"sd": "scale"},
)
HALF_CAUCHY = PriorFamily(
    "half_cauchy",
    make_lazy_constructor("HalfCauchy"),
    {"scale": POSITIVE},
    NONNEGATIVE,
    r"\mathrm{HalfCauchy}",
    r"\frac{1}{1 + (<x> / <scale>)^2}",
)

NEVER_CONJUGATE = (LOGNORMAL, LOGIT_NORMAL, STUDENT_T, HALF_NORMAL, HALF_CAUCHY)
