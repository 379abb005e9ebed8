"""Prior families for several parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from priorly import distributions
from priorly.distributions import matrices
from priorly.family import NONNEGATIVE, REAL, Array, PriorFamily, read_array
from priorly_families.priors import check_shape, make_lazy_constructor

TWO_JEFFREYS = {
    "jeffreys": "This is Jeffreys' joint prior, the root of the determinant of the Fisher "
    "information. What many texts call Jeffreys' prior, 1/σ², is `reference` here.",
    "reference": "The reference prior is 1/σ², and gives the classical t intervals. Many texts "
    "call it Jeffreys' prior; his joint prior is `jeffreys` here.",
}
NO_SUCH_CORRELATION = (
    "Its diagonal must be positive, and the other entries small enough for correlations that "
    "can hold together: each between −1 and 1, at the least."
)

SHORTHAND_VECTOR = replace(REAL, shape="vector", shorthand=True)
SHORTHAND_MATRIX = replace(REAL, shape="matrix", shorthand=True)
COVARIANCE = replace(SHORTHAND_MATRIX, description="a number", high_included=True)


def read_semidefinite(name: str, value: Any, labels: tuple[str, ...]) -> Array:
    matrix = read_array(name, value, SHORTHAND_MATRIX, labels)
    if not matrices.is_semidefinite(matrix):
        raise ValueError(f"`{name}` is not positive semidefinite", NO_SUCH_CORRELATION)
    return matrix


def read_covariance(name: str, value: Any, labels: tuple[str, ...]) -> Array:
    """Read a positive definite matrix; a variance may be infinite if its covariances are 0."""
    matrix = read_array(name, value, SHORTHAND_MATRIX, labels)
    is_finite = matrices.outer_product(np.isfinite(np.diag(matrix)))
    has_invalid_entry = np.any(matrix[~is_finite & ~np.eye(len(labels), dtype=bool)])
    finite_part = np.where(is_finite, matrix, np.eye(len(labels)))
    if has_invalid_entry or not matrices.has_full_rank(matrices.compute_cholesky(finite_part)):
        raise ValueError(f"`{name}` is not positive definite", NO_SUCH_CORRELATION)
    return matrix


@dataclass(frozen=True)
class NormalInverseGammaPrior(PriorFamily):
    """A prior on a mean and a variance, or on a coefficient vector and a variance."""

    def build_distribution(self, values: Mapping[str, Any], family: Any) -> Any:
        check_shape(values)
        if any(domain.shape == "vector" for domain in family.inferred.values()):
            mean = read_array("mean", values["mean"], SHORTHAND_VECTOR, family.labels)
            kappa = read_semidefinite("kappa", values["kappa"], family.labels)
            root, shape, scale = matrices.compute_cholesky(kappa), values["shape"], values["scale"]
            return distributions.LinearModel(mean, kappa, root, shape, scale, family.labels)
        for name in ("mean", "kappa"):
            if isinstance(values[name], Mapping):
                raise ValueError(f"`{name}` must be one number", "Only a regression takes names.")
        if np.any(np.asarray(values["kappa"]) < 0):
            raise ValueError("`kappa` is below 0", "It is the prior mean's worth in observations.")
        return self.distribution(**values, names=tuple(family.inferred))

    def serialize_distribution(self, distribution: Any) -> dict[str, Any] | None:
        if hasattr(distribution, "labels"):
            return super().serialize_distribution(distribution)
        scalar_domains = dict.fromkeys(self.parameters, REAL)
        return PriorFamily.serialize_distribution(
            replace(self, parameters=scalar_domains), distribution
        )


@dataclass(frozen=True)
class MultivariateNormalPrior(PriorFamily):
    def build_distribution(self, values: Mapping[str, Any], family: Any) -> Any:
        read_covariance("covariance", values["covariance"], family.labels)
        return super().build_distribution(values, family)


@dataclass(frozen=True)
class WishartPrior(PriorFamily):
    def build_distribution(self, values: Mapping[str, Any], family: Any) -> Any:
        scale = read_semidefinite("scale", values["scale"], family.labels)
        check_shape({**values, "scale": scale}, "df")
        return super().build_distribution(values, family)


NORMAL_INVERSE_GAMMA = NormalInverseGammaPrior(
    "normal_inverse_gamma",
    make_lazy_constructor("NormalInverseGamma"),
    {"mean": SHORTHAND_VECTOR, "kappa": SHORTHAND_MATRIX, "shape": REAL, "scale": NONNEGATIVE},
    None,
    r"\mathrm{NormalInvGamma}",
    r"(\sigma^2)^{-<shape> - 3/2} "
    r"\exp\left(-\frac{2 \cdot <scale> + <kappa> \cdot (\mu - <mean>)^2}{2 \sigma^2}\right)",
)
DIRICHLET = PriorFamily(
    "dirichlet",
    make_lazy_constructor("Dirichlet"),
    {"alpha": replace(NONNEGATIVE, shape="vector", shorthand=True)},
    None,
    r"\mathrm{Dirichlet}",
    r"\prod_j p_j^{\alpha_j - 1}",
)
MULTIVARIATE_NORMAL = MultivariateNormalPrior(
    "multivariate_normal",
    make_lazy_constructor("MultivariateNormal"),
    {"mean": SHORTHAND_VECTOR, "covariance": COVARIANCE},
    None,
    r"\mathrm{Normal}_k",
    r"\exp\left(-\tfrac{1}{2} (\mu - <mean>)^\top {<covariance>}^{-1} (\mu - <mean>)\right)",
)
INVERSE_WISHART = WishartPrior(
    "inverse_wishart",
    make_lazy_constructor("InverseWishart"),
    {"df": REAL, "scale": SHORTHAND_MATRIX},
    None,
    r"\mathrm{InvWishart}",
    r"|\Sigma|^{-(<df> + k + 1) / 2} "
    r"\exp\left(-\tfrac{1}{2} \mathrm{tr}(<scale> \cdot \Sigma^{-1})\right)",
)
NORMAL_INVERSE_WISHART = WishartPrior(
    "normal_inverse_wishart",
    make_lazy_constructor("NormalInverseWishart"),
    {"mean": SHORTHAND_VECTOR, "kappa": NONNEGATIVE, "df": REAL, "scale": SHORTHAND_MATRIX},
    None,
    r"\mathrm{NormalInvWishart}",
    r"|\Sigma|^{-(<df> + k + 2) / 2} \exp\left(-\tfrac{1}{2} \mathrm{tr}(<scale> \cdot \Sigma^{-1})"
    r" - \tfrac{<kappa>}{2} (\mu - <mean>)^\top \Sigma^{-1} (\mu - <mean>)\right)",
)
