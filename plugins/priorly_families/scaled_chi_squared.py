"""θ times a χ² variable: sums of squares with known degrees of freedom."""

from priorly.family import POSITIVE, Density, Experiment, Known
from priorly_families.common.rate import InverseRate
from priorly_families.gamma_rate import build_gamma_forms
from priorly_families.kernels import InverseGammaKernel


class ScaledChiSquared(InverseRate):
    name = "scaled_chi_squared"
    about = "An unknown multiple of a χ² variable, such as a sum of squared errors."
    known = {"df": Known(POSITIVE, "the degrees of freedom of each observation")}
    inferred = {"theta": POSITIVE}
    forms = build_gamma_forms("df / 2", 0.5)
    kernel = InverseGammaKernel(shape="n * df / 2", scale="total / 2")
    density = Density(
        "x**(df / 2 - 1) * exp(-x / (2 * theta)) / ((2 * theta)**(df / 2) * gamma(df / 2))",
        ("0", "inf"),
    )
    expected = "df * theta"
    experiments = (Experiment("total", "n"),)
    symbols, words = {"theta": r"\theta"}, {"theta": "scale"}
    model_latex = r"x_i \sim \theta \, \chi^2_{<df>}"
    example = {
        "likelihood": {"family": "scaled_chi_squared", "df": 4},
        "prior": {"family": "inverse_gamma", "shape": 3, "scale": 5},
        "data": {"values": [7.9, 12.4, 5.2]},
        "questions": {"below_three": "P(theta < 3)"},
    }
