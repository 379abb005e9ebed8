"""Kernels: one-line declarations of a likelihood with one parameter θ and a conjugate prior.

Each formula is in the family's statistics and known numbers.
"""

from dataclasses import dataclass
from typing import Any

from priorly.expressions.nodes import Apply
from priorly.expressions.parser import parse_expression
from priorly.expressions.printing import to_text
from priorly.family.kernel import Kernel, format_formula_latex
from priorly_families.common.location import Location
from priorly_families.common.proportion import Probability
from priorly_families.common.rate import Rate, ReciprocalRate


def _format_additive_update(**increments: str) -> dict[str, str]:
    """Return the `update_latex` that adds each formula to the prior's parameter of that name."""
    return {
        name: f"<prior.{name}> + {format_formula_latex(formula)}"
        for name, formula in increments.items()
    }


@dataclass(frozen=True, kw_only=True)
class GammaKernel(Kernel):
    """The likelihood θ^`shape` · exp(−`rate` · θ), whose conjugate prior is a gamma.

    The update adds `shape` and `rate` to the prior's.
    """

    base = Rate

    shape: str
    rate: str
    jeffreys_shape: float = 0.0
    """The shape of Jeffreys' prior: 0 if the design fixes `shape`, 0.5 if `shape` is Poisson."""
    shape_requires: str = "at least one observation"
    """The data to ask for if the posterior is improper because its shape is 0."""
    rate_requires: str = "at least one value above 0"
    """The data to ask for if the posterior is improper because its rate is 0."""

    @property
    def increments(self) -> tuple[str, str]:
        return self.shape, self.rate

    def build_declarations(self) -> dict[str, Any]:
        return {
            "jeffreys_shape": self.jeffreys_shape,
            "lacking": (self.shape_requires, self.rate_requires),
            "update_latex": _format_additive_update(shape=self.shape, rate=self.rate),
        }


@dataclass(frozen=True, kw_only=True)
class InverseGammaKernel(Kernel):
    """The likelihood θ^−`shape` · exp(−`scale` / θ), whose conjugate prior is an inverse gamma.

    The update adds `shape` and `scale` to the prior's.
    """

    base = ReciprocalRate

    shape: str
    scale: str
    jeffreys_shape: float = 0.0
    """The shape of Jeffreys' prior: 0 if the design fixes `shape`, 0.5 if `shape` is Poisson."""
    shape_requires: str = "more observations"
    """The data to ask for if the posterior is improper because its shape is 0 or less."""
    scale_requires: str = "at least one value above 0"
    """The data to ask for if the posterior is improper because its scale is 0."""

    @property
    def increments(self) -> tuple[str, str]:
        return self.shape, self.scale

    def build_declarations(self) -> dict[str, Any]:
        return {
            "jeffreys_shape": self.jeffreys_shape,
            "lacking": (self.shape_requires, self.scale_requires),
            "update_latex": _format_additive_update(shape=self.shape, scale=self.scale),
        }


@dataclass(frozen=True, kw_only=True)
class BetaKernel(Kernel):
    """The likelihood θ^`alpha` · (1 − θ)^`beta`, whose conjugate prior is a beta.

    The update adds `alpha` and `beta` to the prior's.
    """

    base = Probability

    alpha: str
    beta: str
    jeffreys: tuple[float, float] | None = None
    """The parameters of Jeffreys' prior: (0.5, 0.5) if the design fixes `alpha + beta`, and
    (0, 0.5) if it fixes `alpha`. With None, the family has no `jeffreys` or `reference` prior."""

    @property
    def increments(self) -> tuple[str, str]:
        return self.alpha, self.beta

    def build_declarations(self) -> dict[str, Any]:
        return {
            "jeffreys": self.jeffreys,
            "update_latex": _format_additive_update(alpha=self.alpha, beta=self.beta),
        }


@dataclass(frozen=True, kw_only=True)
class NormalKernel(Kernel):
    """The likelihood exp(−(`precision` · (θ − `mean`)² + `residual`) / 2), whose conjugate prior
    is a normal.

    The update adds `precision` to the prior's, and weights the two means by their precisions.
    """

    base = Location

    mean: str
    precision: str
    residual: str = "0"
    """The rows' weighted sum of squares about `mean`. It affects only the evidence."""

    def build_declarations(self) -> dict[str, Any]:
        precision = f"1 / {{<prior.sd>}}^2 + {format_formula_latex(self.precision)}"
        data_term = format_formula_latex(_multiply_formulas(self.precision, self.mean))
        update_latex = {
            "mean": rf"\frac{{<prior.mean> / {{<prior.sd>}}^2 + {data_term}}}{{{precision}}}",
            "sd": rf"\left({precision}\right)^{{-1/2}}",
        }
        return {"update_latex": update_latex}


def _multiply_formulas(left: str, right: str) -> str:
    """Return the product, with `right` in the numerator if `left` is a quotient."""
    match parse_expression(left):
        case Apply("/", (numerator, denominator)):
            return f"({to_text(numerator)}) * ({right}) / ({to_text(denominator)})"
    return f"({left}) * ({right})"
