"""Likelihoods that are normal in a mean, with a known precision."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from priorly.distributions import Normal
from priorly.family import Array, Family, Statistics, ratio, shares
from priorly.family.kernel import evaluate_formula
from priorly.numerics.special import ignore_float_errors
from priorly_families.priors import NORMAL

LOCATION_ROUNDING_NOTE = (
    "The values{where} are so large beside their spread that the answers keep only about "
    "{digits} digits of it. Subtract a constant from them."
)


def bound_location_error(location: Array, scale: Array) -> Array:
    """Return a few roundings of `location`, in units of `scale`; 0 where that is undefined."""
    return np.nan_to_num(ratio(5e-16 * np.abs(location), scale), posinf=0)


class Location(Family):
    """The algebra of `NormalKernel`. A subclass declares that kernel, or overrides `precision`."""

    prior = NORMAL
    rounding_note = LOCATION_ROUNDING_NOTE

    def precision(self, data: Statistics) -> Array:
        """Return the reciprocal of the variance of the estimate: the kernel's `mean`, or else the
        statistic `mean`."""
        kernel: Any = self.kernel
        if kernel is None:
            raise TypeError("the family must declare `kernel` or override `precision`")
        return evaluate_formula(kernel.precision, self.values | data.columns)

    def _compute_estimate(self, data: Statistics) -> Array:
        formula = getattr(self.kernel, "mean", "mean")
        if formula in data.columns:
            return data.columns[formula]
        # A quotient is NaN for a group with no rows, whose weight is 0.
        return np.where(data.rows > 0, evaluate_formula(formula, self.values | data.columns), 0.0)

    def update(self, belief: Normal, data: Statistics) -> Normal:
        prior_precision, data_precision = belief.scale**-2.0, self.precision(data)
        prior_weight, data_weight = shares(prior_precision, data_precision)
        scale = np.where(
            data_precision > 0, ratio(1.0, np.sqrt(prior_precision + data_precision)), belief.scale
        )
        location = prior_weight * belief.location + data_weight * self._compute_estimate(data)
        return Normal(location=location, scale=scale)

    @ignore_float_errors
    def log_likelihood(self, data: Statistics, **parameters: Array) -> Array:
        (mean,) = parameters.values()
        return -0.5 * ((self._compute_estimate(data) - mean) * np.sqrt(self.precision(data))) ** 2

    @ignore_float_errors
    def log_evidence(self, belief: Normal, data: Statistics) -> Array:
        inverse_se = np.sqrt(self.precision(data))
        sd_ratio = np.hypot(1.0, belief.scale * inverse_se)
        z_score = (self._compute_estimate(data) - belief.location) * inverse_se / sd_ratio
        return -np.log(sd_ratio) - 0.5 * z_score**2

    def log_base(self, data: Statistics) -> Array:
        formula = getattr(self.kernel, "residual", "0")
        try:
            residual = evaluate_formula(formula, self.values | data.columns)
        except NameError:  # `statistics_of` builds only an experiment's two statistics.
            return super().log_base(data)
        return super().log_base(data) - residual / 2

    def lost_to_rounding(self, belief: Normal) -> Array:
        return bound_location_error(belief.location, belief.scale)

    def mle(self, data: Statistics) -> Mapping[str, Array]:
        estimate = np.where(data.rows > 0, self._compute_estimate(data), np.nan)
        return dict.fromkeys(self.inferred, estimate)

    def named_priors(self) -> Mapping[str, Normal]:
        flat = Normal(location=0.0, scale=np.inf)
        return dict.fromkeys(("uniform", "jeffreys", "reference"), flat)

    def remedy(self, posterior: Normal) -> str:
        return "at least one observation"
