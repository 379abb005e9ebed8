"""Elicitation constraints, and the residuals of a candidate prior against them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import ndtri

from priorly.errors import SourceLocation
from priorly.family.base import Family
from priorly.family.priors import PriorFamily
from priorly.family.undeclared import Undeclared
from priorly.model.elicitation.transforms import ElicitedQuantity, to_unconstrained
from priorly.numerics.arrays import Array, Index
from priorly.spec.model import PriorSpec

CONSTRAINT_KEYS = ("mean", "size", "sd", "quantiles")
"""If the constraints are infeasible, the error points at the last one specified."""


def get_constraint_keys(spec: PriorSpec, prior: PriorFamily) -> list[str]:
    """Return the keys that are constraints. Without `of`, a normal's `mean` is a parameter."""
    parameter_keys = {*prior.parameters, *prior.alternatives}
    if spec.of:
        parameter_keys -= {"mean", "sd"}
    return [key for key in CONSTRAINT_KEYS if key in spec.parameters and key not in parameter_keys]


@dataclass(frozen=True)
class PriorConstraint:
    key: str
    values: Array
    """One value per spec in the batch."""
    level: float | None = None

    @property
    def label(self) -> str:
        return f"`{self.key}`" if self.level is None else f"the {self.level:g} quantile"

    def get_location(self, spec: PriorSpec) -> SourceLocation:
        return spec.location[self.key]


class PriorConstraints:
    def __init__(
        self,
        specs: Sequence[PriorSpec],
        keys: Sequence[str],
        quantity: ElicitedQuantity,
        family: Family,
    ):
        self.specs, self.quantity, self.family = specs, quantity, family
        levels = sorted(specs[0].parameters["quantiles"]) if "quantiles" in keys else []
        self.quantiles = [
            PriorConstraint(
                "quantiles", np.array([s.parameters["quantiles"][q] for s in specs], float), q
            )
            for q in levels
        ]
        self.non_quantiles = {
            key: PriorConstraint(key, np.array([spec.parameters[key] for spec in specs], float))
            for key in keys
            if key != "quantiles"
        }
        self.all = [*self.non_quantiles.values(), *self.quantiles]
        self._validate_values()
        self._thetas = {q.level: quantity.to_parameter(q.values) for q in self.quantiles}
        self.location, self.dispersion = self._estimate_location()
        self.width = self._estimate_width()
        self._typical_value = quantity.from_parameter(self.location)

    def compute_residuals(
        self, prior: Any, spec_index: Index, constraints: Sequence[PriorConstraint]
    ) -> Array:
        """Return residuals of shape (P, constraints), roughly in standard deviations."""
        to_z, bounds = self.quantity.to_unconstrained, (self.quantity.low, self.quantity.high)
        summaries = self._compute_summaries(prior, spec_index, constraints)
        residuals = []
        for constraint in constraints:
            target = constraint.values[spec_index]
            if constraint.level is not None:
                actual = to_z(self._compute_quantile(prior, constraint.level))
                expected = to_z(self._thetas[constraint.level][spec_index])
                residuals.append((actual - expected) / self.width[spec_index])
            elif constraint.key == "mean":
                actual = to_unconstrained(summaries["mean"], *bounds)
                expected = to_unconstrained(target, *bounds)
                residuals.append((actual - expected) / self._mean_scale[spec_index])
            else:
                residuals.append(np.log(summaries[constraint.key] / target))
        return np.stack(np.broadcast_arrays(*residuals, spec_index)[:-1], axis=-1)

    def evaluate_quantities(
        self, prior: Any, spec_index: Index, constraints: Sequence[PriorConstraint]
    ) -> list[Array]:
        """Return the value of each constrained quantity under `prior`."""
        summaries = self._compute_summaries(prior, spec_index, constraints)
        return [
            summaries[s.key]
            if s.level is None
            else self.quantity.from_parameter(self._compute_quantile(prior, s.level))
            for s in constraints
        ]

    def _compute_quantile(self, prior: Any, level: float) -> Array:
        """Return the parameter value at the quantity's `level` quantile.

        A discrete CDF is interpolated linearly, so that the residual is continuous.
        """
        is_increasing = self.quantity.is_increasing
        theta: Array = prior.ppf(level) if is_increasing else prior.isf(level)
        if not prior.discrete:
            return theta
        cdf_level, offset = (level, 0) if is_increasing else (1 - level, 1)
        excess = (prior.cdf(theta) - cdf_level) / np.exp(prior.logpdf(theta))
        return np.asarray(theta - excess + offset)

    def _compute_summaries(
        self, prior: Any, spec_index: Index, constraints: Sequence[PriorConstraint]
    ) -> dict[str, Array]:
        summaries, keys = {}, {constraint.key for constraint in constraints}
        if keys & {"mean", "sd"}:
            summaries["mean"], summaries["sd"] = self.quantity.compute_moments(
                prior, self._typical_value[spec_index]
            )
        if "size" in keys:
            try:
                summaries["size"] = self.family.prior_size(prior)
            except Undeclared:
                cause = f"for the `{self.family.name}` likelihood, a prior has no stated worth"
                fix = "State `sd` or a quantile in place of `size`."
                raise self.specs[0].location["size"].key.build_error(cause, fix) from None
        return summaries

    def _estimate_width(self) -> Array:
        """Return the dispersion that the constraints imply on the unconstrained scale."""
        support, to_z = self.quantity.support, self.quantity.to_unconstrained
        if len(self.quantiles) > 1:
            scores = ndtri(self.quantiles[-1].level) - ndtri(self.quantiles[0].level)
            lowest, *_, highest = self._thetas.values()
            return np.asarray(np.abs(to_z(highest) - to_z(lowest)) / scores)
        if np.isinf(support.low) and np.isinf(support.high):
            return self.dispersion
        distances = [np.abs(self.location - bound) for bound in (support.low, support.high)]
        width = np.arcsinh(self.dispersion / distances[0] + self.dispersion / distances[1])
        return np.where(np.isfinite(width), width, 1.0)

    @cached_property
    def _mean_scale(self) -> Array:
        """About one standard deviation of the quantity, on its unconstrained scale."""
        bounds = self.quantity.low, self.quantity.high
        thetas = (self.location + side * self.dispersion / 8 for side in (-1, 1))
        low, high = (to_unconstrained(self.quantity.from_parameter(x), *bounds) for x in thetas)
        scale = 4 * np.abs(high - low)
        return np.where(np.isfinite(scale) & (scale > 0), scale, 1.0)

    def _estimate_location(self) -> tuple[Array, Array]:
        """Return the parameter's approximate location and dispersion, to initialise the search."""
        points = [(ndtri(level), theta) for level, theta in self._thetas.items()]
        sd = self.non_quantiles["sd"].values if "sd" in self.non_quantiles else None
        if "mean" in self.non_quantiles:
            mean = self.non_quantiles["mean"].values
            points.insert(0, (0.0, self.quantity.to_parameter(mean)))
            if sd is not None:
                step = np.minimum(sd, (self.quantity.high - mean) / 2)
                location, shifted = points[0][1], self.quantity.to_parameter(mean + step)
                return location, np.abs(shifted - location) * sd / step
        if not points:
            scale = np.full(len(self.specs), 0.25) if sd is None else sd
            return scale, scale
        location = min(points, key=lambda point: abs(point[0]))[1]
        scores, thetas = (np.array(part) for part in zip(*points, strict=True))
        dispersion = np.ptp(thetas, axis=0) / max(np.ptp(scores), 0.1) if sd is None else sd
        fallback = np.where(location == 0, 1, np.abs(location) / 2)
        return location, np.where(dispersion > 0, dispersion, fallback)

    def _validate_values(self) -> None:
        low, high, text = self.quantity.low, self.quantity.high, self.quantity.text
        for constraint in self.all:
            bounds = (0, np.inf) if constraint.key in ("sd", "size") else (low, high)
            is_outside = (constraint.values <= bounds[0]) | (constraint.values >= bounds[1])
            for i in np.flatnonzero(is_outside).tolist():
                raise constraint.get_location(self.specs[i]).build_error(
                    f"{constraint.label} of `{text}` cannot be {constraint.values[i]:g} under a "
                    f"`{self.specs[i].family}` prior",
                    f"It must be {format_interval(*bounds)}.",
                )
        if "sd" in self.non_quantiles and np.isfinite(high - low):
            self._check_sd(self.non_quantiles["sd"])
        for first, second in pairwise(self.quantiles):
            for i in np.flatnonzero(first.values >= second.values).tolist():
                raise second.get_location(self.specs[i]).build_error(
                    f"the quantiles are out of order: {second.label} is {second.values[i]:g}, "
                    f"which is not above {first.label}, {first.values[i]:g}",
                    f"Each entry is `probability: value`, the chance that `{text}` is below "
                    "the value, so both must rise together.",
                )

    def _check_sd(self, sd: PriorConstraint) -> None:
        """Raise unless `sd` is below that of a two-point distribution on the bounds."""
        low, high = self.quantity.low, self.quantity.high
        midpoint = np.full(len(self.specs), (low + high) / 2)
        mean = self.non_quantiles["mean"].values if "mean" in self.non_quantiles else midpoint
        max_sd = np.sqrt((mean - low) * (high - mean))
        for i in np.flatnonzero(sd.values >= max_sd).tolist():
            prefix = f"With `mean` at {mean[i]:g}, " if "mean" in self.non_quantiles else "So "
            raise sd.get_location(self.specs[i]).build_error(
                f"`sd` cannot be {sd.values[i]:g}, as `{self.quantity.text}` lies between "
                f"{low:g} and {high:g}",
                f"{prefix}`sd` must be above 0 and below {max_sd[i]:.4g}.",
            )


def format_interval(low: float, high: float) -> str:
    bounds = {"above": low, "below": high}
    sides = [f"{side} {bound:g}" for side, bound in bounds.items() if np.isfinite(bound)]
    return " and ".join(sides) or "a finite number"
