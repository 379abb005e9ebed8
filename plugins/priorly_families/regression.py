"""Linear regression with normal errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import xlogy

from priorly import distributions
from priorly.distributions import Normal, matrices
from priorly.expressions.nodes import Name
from priorly.expressions.printing import to_text
from priorly.family import (
    FLAG,
    POSITIVE,
    REAL,
    Array,
    CrossMoments,
    Family,
    Form,
    Known,
    Statistics,
    Sums,
    Undeclared,
    ratio,
    read_array,
    write_array,
)
from priorly.family.statistics import mask_empty_groups
from priorly_families.common import least_squares
from priorly_families.common.rate import compute_log_gamma_evidence, describe_required_observations
from priorly_families.joint_priors import NORMAL_INVERSE_GAMMA, TWO_JEFFREYS
from priorly_families.priors import VECTOR


class Regression(Family):
    name = "regression"
    about = "A response that is linear in some predictors, with normal errors."
    known = {
        "intercept": Known(FLAG, "whether there is a coefficient `intercept`", False, True),
        "at": Known(VECTOR, "the predictors' values for `next` and `expected`", False),
    }
    inferred = {"coefficient": VECTOR, "variance": POSITIVE}
    prior = NORMAL_INVERSE_GAMMA
    forms = (
        Form(
            {"values": REAL, "predictors": VECTOR},
            (
                CrossMoments(("predictors", "values"), root="root"),
                Sums(log_base="-log(2 * pi) / 2"),
            ),
        ),
    )
    expected_fix = (
        "Give the predictors' values under `likelihood`, as `at: {name: value}`. Choose values "
        "typical of the data: the intercept is the response where every predictor is 0."
    )
    prior_notes = TWO_JEFFREYS
    rounding_note = (
        "The predictors{where} are so nearly collinear, or fit so closely, that the answers may "
        "keep only about {digits} digits. Centre the values, and each predictor before any power."
    )
    symbols = {"coefficient": r"\beta", "variance": r"\sigma^2"}
    words = {"coefficient": "coefficient", "variance": "residual variance"}
    model_latex = r"y_i \sim \mathrm{Normal}(x_i^\top \beta, \sigma)"
    update_latex = {
        "mean": r"(<prior.kappa> + X^\top X)^{-1} (<prior.kappa> \cdot <prior.mean> + X^\top y)",
        "kappa": r"<prior.kappa> + X^\top X",
        "shape": "<prior.shape> + <n> / 2",
        "scale": r"<prior.scale> + \tfrac{1}{2} \min_\beta \left(\|y - X \beta\|^2"
        r" + (\beta - <prior.mean>)^\top <prior.kappa> \cdot (\beta - <prior.mean>)\right)",
    }
    example = {
        "likelihood": {"family": "regression", "at": {"dose": 5, "age": 50}},
        "prior": {
            "family": "normal_inverse_gamma",
            "mean": 0,
            "kappa": 0.02,
            "shape": 2,
            "scale": 3,
        },
        "data": {
            "values": [7.9, 11.4, 12.2, 17.1, 18.3, 23.0, 22.6],
            "predictors": {"dose": [1, 2, 3, 4, 5, 6, 7], "age": [34, 51, 29, 60, 45, 66, 38]},
        },
        "questions": {"dose_helps": "P(coefficient[dose] > 0)", "new_patient": "next"},
    }

    def __init__(self, values: Mapping[str, Any], labels: tuple[str, ...] = ()):
        super().__init__(values, labels)
        self.intercept = bool(self.values["intercept"])
        if self.intercept and "intercept" in labels:
            raise ValueError(
                "a predictor is called `intercept`",
                "If it is a column of ones, remove it: an intercept is fitted already. "
                "Otherwise rename it.",
            )
        self.labels = ("intercept", *labels) if self.intercept else labels
        self._design_row = None
        if labels and "at" in values:
            at = read_array("at", values["at"], VECTOR, labels)
            self._design_row = np.concatenate([[1.0], at]) if self.intercept else at
            names = (to_text(Name("coefficient", (label,))) for label in self.labels)
            terms = zip(self._design_row.tolist(), names, strict=True)
            self.expected = " + ".join(f"{x!r} * {name}" for x, name in terms)

    def get_declared_labels(self, prior: Mapping[str, Any]) -> tuple[str, ...]:
        for value in (self.values.get("at"), *prior.values()):
            if isinstance(value, Mapping):
                return tuple(key for key in value if not (self.intercept and key == "intercept"))
        return ()

    def shown(self, data: Statistics) -> Mapping[str, Any]:
        """Return means and centered products; predictors are nested, as they may have any name."""
        mean = mask_empty_groups(data, data.mean)
        return {
            "rows": data.rows,
            "n": data.n,
            "mean": mean[:, -1],
            "sum_squares": data.products[:, -1, -1],
            "predictors": {
                "mean": write_array(mean[:, :-1], data.labels),
                "products": write_array(data.products[:, :-1, :-1], data.labels),
                "products_with_values": write_array(data.products[:, :-1, -1], data.labels),
            },
        }

    def update(self, belief: Any, data: Statistics) -> Any:
        design = least_squares.compute_reduced_design(data, self.intercept)
        mean, root, squares = least_squares.solve_regularized(design, belief.mean, belief.root)
        kappa = belief.kappa + least_squares.compute_gram_matrix(data, self.intercept)
        shape, scale = belief.shape + data.n / 2, belief.scale + squares / 2
        return distributions.LinearModel(mean, kappa, root, shape, scale, self.labels)

    def log_likelihood(self, data: Statistics, coefficient: Array, variance: Array) -> Array:
        design = least_squares.compute_reduced_design(data, self.intercept)
        residuals = design[..., -1] - matrices.multiply_vector(design[..., :-1], coefficient)
        return -xlogy(data.n / 2, variance) - ratio((residuals**2).sum(axis=-1), 2 * variance)

    def log_evidence(self, belief: Any, data: Statistics) -> Array:
        design = least_squares.compute_reduced_design(data, self.intercept)
        _, root, squares = least_squares.solve_regularized(design, belief.mean, belief.root)
        scaled_root = ratio(root, matrices.get_diagonal(belief.root)[..., None])
        log_marginal = compute_log_gamma_evidence(
            belief.shape, belief.scale, data.n / 2, squares / 2
        )
        return log_marginal - matrices.half_log_det(scaled_root)

    def lost_to_rounding(self, belief: Any) -> Array:
        return least_squares.bound_rounding_error(belief)

    def mle(self, data: Statistics) -> Mapping[str, Array]:
        flat = self.update(self.named_priors()["uniform"], data)
        coefficient = np.where(matrices.has_full_rank(flat.root)[:, None], flat.mean, np.nan)
        return {"coefficient": coefficient, "variance": ratio(2 * flat.scale, data.n)}

    @property
    def design_row(self) -> Array:
        """The row of the design matrix for a new observation, from the known value `at`."""
        if self._design_row is None:
            raise Undeclared(
                "predictors for a new observation",
                "Give them under `likelihood`, as `at: {name: value}`.",
            )
        return self._design_row

    def outcome(self, size: Array, coefficient: Array, variance: Array) -> Normal:
        return Normal(
            location=size * (coefficient @ self.design_row), scale=np.sqrt(size * variance)
        )

    def predictive(self, belief: Any, size: Array) -> Any:
        projection = belief.project_coefficients(self.design_row)
        return projection.build_student_t(
            size * projection.mean, size + ratio(size**2, projection.kappa)
        )

    def signal_and_noise(self, belief: Any) -> distributions.Noisy:
        noise = belief.project_coefficients(self.design_row).build_student_t(0, 1).scale
        return distributions.Noisy.of(belief.coefficients, noise, self.design_row)

    def simulation_dimension(self, size: int) -> int:
        raise Undeclared("distribution of the predictors", "Plan with the `normal` likelihood.")

    def named_priors(self) -> Mapping[str, Any]:
        half_rank = len(self.labels) / 2
        shapes = {
            "uniform": -half_rank - 1,
            "jeffreys": 0,
            "reference": -half_rank,
            "scale_invariant": -half_rank,
        }
        flat = {"mean": 0, "kappa": 0, "scale": 0}
        return {
            name: self.prior.build_distribution({**flat, "shape": a}, self)
            for name, a in shapes.items()
        }

    def remedy(self, posterior: Any) -> str:
        if np.all(posterior.shape <= 0):
            return describe_required_observations(-2 * posterior.shape)
        columns = least_squares.find_collinear_columns(posterior.root[0])
        collinear = [f"`{self.labels[i]}`" for i in columns]
        if len(collinear) == 1:
            return f"a row in which {collinear[0]} is not 0"
        if collinear:
            names = f"{', '.join(collinear[:-1])} and {collinear[-1]}"
            return f"rows in which {names} are not collinear (or leaving one of them out)"
        return "rows that the predictors do not fit exactly"
