"""Gamma observations of known shape."""

from priorly.family import POSITIVE, POSITIVE_COUNT, Density, Experiment, Form, Known, Sums
from priorly_families.common.rate import GammaTotal, build_log_base_formula
from priorly_families.kernels import GammaKernel

GAMMA_DENSITY = Density(
    "rate**shape * x**(shape - 1) * exp(-rate * x) / gamma(shape)", ("0", "inf")
)


def build_gamma_forms(shape: str, factor: float) -> tuple[Form, Form]:
    """Return the raw and summary forms for values that are Gamma(`shape`, `factor` · rate)."""
    raw = Sums(total="values", n="1", log_base=build_log_base_formula("values", shape, factor))
    summary = Sums(
        total="total", n="n", log_base=build_log_base_formula("total", f"n * {shape}", factor)
    )
    return (
        Form({"values": POSITIVE}, (raw,)),
        Form({"total": POSITIVE, "n": POSITIVE_COUNT}, (summary,)),
    )


class GammaRate(GammaTotal):
    name = "gamma"
    about = "Positive amounts with a gamma distribution of known shape."
    known = {"shape": Known(POSITIVE, "the shape of each observation's distribution")}
    inferred = {"rate": POSITIVE}
    forms = build_gamma_forms("shape", 1)
    kernel = GammaKernel(shape="n * shape", rate="total")
    density = GAMMA_DENSITY
    expected = "shape / rate"
    experiments = (Experiment("total", "n"),)
    symbols, words = {"rate": r"\lambda"}, {"rate": "rate"}
    model_latex = r"x_i \sim \mathrm{Gamma}(<shape>, \lambda)"
    example = {
        "likelihood": {"family": "gamma", "shape": 3},
        "prior": {"family": "gamma", "shape": 2, "rate": 5},
        "data": {"values": [6.1, 9.4, 3.8, 7.7]},
        "questions": {"typical": "expected", "large": "P(next > 15)"},
    }
