"""Several measurements on each unit, with the mean, the covariance or both unknown."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from priorly import distributions
from priorly.distributions import matrices
from priorly.family import (
    Array,
    CrossMoments,
    Family,
    Form,
    Known,
    Statistics,
    ratio,
    read_array,
    shares,
)
from priorly_families.common.rate import describe_required_observations
from priorly_families.joint_priors import (
    INVERSE_WISHART,
    MULTIVARIATE_NORMAL,
    NORMAL_INVERSE_WISHART,
    read_covariance,
)
from priorly_families.priors import MATRIX, VECTOR

EXAMPLE_DATA = {"values": {"before": [61, 48, 55, 70, 52, 66], "after": [66, 51, 63, 72, 50, 75]}}
EXAMPLE_SCALE = {"before": {"before": 200, "after": 120}, "after": {"before": 120, "after": 260}}
JEFFREYS_NOTES = {
    "jeffreys": "This is Jeffreys' joint prior, |Σ|^(−(k + 2)/2). The one that treats mean and "
    "covariance apart is `reference` here.",
    "reference": "This is |Σ|^(−(k + 1)/2), Jeffreys' prior for mean and covariance taken apart, "
    "which gives Hotelling's regions. His joint prior is `jeffreys` here.",
}


class Multivariate(Family):
    name = "multivariate_normal"
    forms = (Form({"values": VECTOR}, (CrossMoments(("values",)),)),)
    symbols = {"mean": r"\mu", "covariance": r"\Sigma"}
    words = {"mean": "mean", "covariance": "covariance"}
    model_latex = r"x_i \sim \mathrm{Normal}_k(\mu, \Sigma)"

    def __init__(self, values: Mapping[str, Any], labels: tuple[str, ...] = ()):
        super().__init__(values, labels)
        self.known_arrays: dict[str, Array] = {}
        if labels and "mean" in values:
            self.known_arrays["mean"] = read_array("mean", values["mean"], VECTOR, labels)
        if labels and "covariance" in values:
            self.known_arrays["covariance"] = read_covariance(
                "covariance", values["covariance"], labels
            )

    def log_likelihood(self, data: Statistics, **parameters: Array) -> Array:
        arguments = {**self.known_arrays, **parameters}
        root = matrices.compute_cholesky(arguments["covariance"])
        precision = matrices.compute_gram(matrices.invert_triangular(root).mT)
        trace = (precision * _compute_scatter(arguments["mean"], data)).sum(axis=(-2, -1))
        return -data.n * matrices.half_log_det(root) - trace / 2

    def log_base(self, data: Statistics) -> Array:
        return -data.n * len(self.labels) * np.log(2 * np.pi) / 2

    def mle(self, data: Statistics) -> Mapping[str, Array]:
        scatter = _compute_scatter(self.known_arrays.get("mean", data.mean), data)
        estimates = {
            "mean": np.where(data.n[:, None] > 0, data.mean, np.nan),
            "covariance": ratio(scatter, data.n[:, None, None]),
        }
        return {name: estimates[name] for name in self.inferred}

    def outcome(self, size: Array, **parameters: Array) -> Any:
        arguments = {**self.known_arrays, **parameters}
        covariance = _expand_dims(size, 2) * arguments["covariance"]
        return self._build_normal(size, arguments["mean"], covariance)

    def _build_normal(self, size: Array, mean: Array, covariance: Array) -> Any:
        return distributions.MultivariateNormal(
            _expand_dims(size, 1) * mean, covariance, self.labels, "next"
        )

    def remedy(self, posterior: Any) -> str:
        deficit = len(self.labels) - 1 - posterior.df
        if np.all(deficit >= 0):
            return describe_required_observations(deficit)
        return "rows in which the measurements vary and are not collinear"


class MultivariateMean(Multivariate):
    about = "Several measurements on each unit, with a known covariance."
    known = {"covariance": Known(MATRIX, "the covariance of one observation")}
    inferred = {"mean": VECTOR}
    prior = MULTIVARIATE_NORMAL
    update_latex = {
        "mean": r"\left({<prior.covariance>}^{-1} + n \Sigma^{-1}\right)^{-1}"
        r" \left({<prior.covariance>}^{-1} <prior.mean> + n \Sigma^{-1} <mean>\right)",
        "covariance": r"\left({<prior.covariance>}^{-1} + n \Sigma^{-1}\right)^{-1}",
    }
    example = {
        "likelihood": {
            "family": "multivariate_normal",
            "covariance": {
                "before": {"before": 70, "after": 60},
                "after": {"before": 60, "after": 90},
            },
        },
        "prior": {"family": "multivariate_normal", "mean": 55, "covariance": EXAMPLE_SCALE},
        "data": EXAMPLE_DATA,
        "questions": {"gain": "mean[after] - mean[before]"},
    }

    def update(self, belief: Any, data: Statistics) -> Any:
        row_precision = matrices.invert_symmetric(self.known_arrays["covariance"])
        data_precision = _expand_dims(data.n, 2) * row_precision
        covariance = matrices.invert_symmetric(belief.precision + data_precision)
        gain = covariance @ data_precision
        mean = belief.mean + matrices.multiply_vector(gain, data.mean - belief.mean)
        return distributions.MultivariateNormal(
            np.where(_expand_dims(data.n, 1) > 0, mean, belief.mean),
            np.where(_expand_dims(data.n, 2) > 0, covariance, belief.covariance),
            self.labels,
        )

    def log_evidence(self, belief: Any, data: Statistics) -> Array:
        """Return the log likelihood at the sample mean plus the log Occam factor of the prior."""
        covariance = self.known_arrays["covariance"]
        prior_covariance = np.nan_to_num(belief.covariance, posinf=0)
        root = matrices.compute_cholesky(covariance + _expand_dims(data.n, 2) * prior_covariance)
        z = matrices.multiply_vector(matrices.invert_triangular(root).mT, data.mean - belief.mean)
        known_root = matrices.compute_cholesky(covariance)
        log_det_ratio = matrices.half_log_det(root) - matrices.half_log_det(known_root)
        log_max = self.log_likelihood(data, mean=data.mean)
        return log_max - log_det_ratio - data.n * (z**2).sum(-1) / 2

    def predictive(self, belief: Any, size: Array) -> Any:
        covariance = _expand_dims(size, 2) * (
            self.known_arrays["covariance"] + _expand_dims(size, 2) * belief.covariance
        )
        return self._build_normal(size, belief.mean, covariance)

    def signal_and_noise(self, belief: Any) -> distributions.Noisy:
        return distributions.Noisy.of(
            belief, matrices.compute_cholesky(self.known_arrays["covariance"]).mT
        )

    def named_priors(self) -> Mapping[str, Any]:
        flat = self.prior.build_distribution({"mean": 0, "covariance": np.inf}, self)
        return dict.fromkeys(("uniform", "jeffreys", "reference"), flat)

    def remedy(self, posterior: Any) -> str:
        return "at least one observation"


class MultivariateCovariance(Multivariate):
    about = "Several measurements on each unit, about a known mean."
    known = {"mean": Known(replace(VECTOR, shorthand=True), "the mean of one observation")}
    inferred = {"covariance": MATRIX}
    prior = INVERSE_WISHART
    update_latex = {
        "df": "<prior.df> + <n>",
        "scale": r"<prior.scale> + \sum_i (x_i - \mu) (x_i - \mu)^\top",
    }
    example = {
        "likelihood": {"family": "multivariate_normal", "mean": {"before": 58, "after": 62}},
        "prior": {"family": "inverse_wishart", "df": 5, "scale": EXAMPLE_SCALE},
        "data": EXAMPLE_DATA,
        "questions": {"move_together": "P(covariance[before][after] > 0)"},
    }

    def update(self, belief: Any, data: Statistics) -> Any:
        products = _compute_scatter(self.known_arrays["mean"], data)
        return replace(belief, df=belief.df + data.n, scale=belief.scale + products)

    def log_evidence(self, belief: Any, data: Statistics) -> Array:
        return belief.log_marginal_kernel(data.n, _compute_scatter(self.known_arrays["mean"], data))

    def predictive(self, belief: Any, size: Array) -> Any:
        return belief.build_student_t(
            _expand_dims(size, 1) * self.known_arrays["mean"], size, "next"
        )

    def named_priors(self) -> Mapping[str, Any]:
        dfs = {"uniform": -len(self.labels) - 1, "jeffreys": 0, "reference": 0}
        return {
            name: self.prior.build_distribution({"df": df, "scale": 0}, self)
            for name, df in dfs.items()
        }


class MultivariateBoth(Multivariate):
    about = "Several measurements on each unit, with mean and covariance both unknown."
    inferred = {"mean": VECTOR, "covariance": MATRIX}
    prior = NORMAL_INVERSE_WISHART
    prior_notes = JEFFREYS_NOTES
    update_latex = {
        "mean": r"\frac{<prior.kappa> \cdot <prior.mean> + <n> \cdot <mean>}{<prior.kappa> + <n>}",
        "kappa": "<prior.kappa> + <n>",
        "df": "<prior.df> + <n>",
        "scale": r"<prior.scale> + <products> + \frac{<prior.kappa> \cdot <n>}{<prior.kappa> + <n>}"
        r" (<mean> - <prior.mean>) (<mean> - <prior.mean>)^\top",
    }
    example = {
        "likelihood": "multivariate_normal",
        "prior": {
            "family": "normal_inverse_wishart",
            "mean": 55,
            "kappa": 0.5,
            "df": 5,
            "scale": EXAMPLE_SCALE,
        },
        "data": EXAMPLE_DATA,
        "questions": {
            "gain": "mean[after] - mean[before]",
            "gains": "P(next[after] > next[before])",
        },
    }

    def update(self, belief: Any, data: Statistics) -> Any:
        prior_weight, data_weight = shares(belief.kappa, data.n)
        return replace(
            belief,
            mean=_expand_dims(prior_weight, 1) * belief.mean
            + _expand_dims(data_weight, 1) * data.mean,
            kappa=belief.kappa + data.n,
            df=belief.df + data.n,
            scale=belief.scale + _compute_scatter(belief.mean, data, prior_weight),
        )

    def log_evidence(self, belief: Any, data: Statistics) -> Array:
        prior_weight, _ = shares(belief.kappa, data.n)
        log_marginal = belief.covariances.log_marginal_kernel(
            data.n, _compute_scatter(belief.mean, data, prior_weight)
        )
        return log_marginal - len(self.labels) * np.log1p(ratio(data.n, belief.kappa)) / 2

    def predictive(self, belief: Any, size: Array) -> Any:
        variance_factor = size + ratio(size**2, belief.kappa)
        return belief.covariances.build_student_t(
            _expand_dims(size, 1) * belief.mean, variance_factor, "next"
        )

    def signal_and_noise(self, belief: Any) -> distributions.Noisy:
        noise = belief.covariances.build_student_t(belief.mean, 1, "next").factor
        return distributions.Noisy.of(belief.means, noise)

    def named_priors(self) -> Mapping[str, Any]:
        dfs = {"uniform": -len(self.labels) - 2, "jeffreys": 0, "reference": -1}
        flat = {"mean": 0, "kappa": 0, "scale": 0}
        return {
            name: self.prior.build_distribution({**flat, "df": df}, self)
            for name, df in dfs.items()
        }

    def prior_size(self, belief: Any) -> Array:
        return belief.kappa


def _expand_dims(values: Any, rank: int) -> Array:
    """Append `rank` axes to per-group `values`, to broadcast with vectors (1) or matrices (2)."""
    return np.asarray(values)[(..., *[None] * rank)]


def _compute_scatter(mean: Array, data: Statistics, weight: Any = 1.0) -> Array:
    """Return the scatter matrix about `mean`, with the offset term scaled by `weight`."""
    offset_products = matrices.outer_product(data.mean - mean)
    return data.products + _expand_dims(weight * data.n, 2) * offset_products
