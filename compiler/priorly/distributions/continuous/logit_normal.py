"""The logit-normal distribution."""

from dataclasses import dataclass

import numpy as np

from priorly.distributions.continuous.normal import TransformedNormal
from priorly.distributions.named import Parameter
from priorly.distributions.points import Points, clip_unit_interval, impossible
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors


@dataclass(frozen=True, eq=False)
class LogitNormal(TransformedNormal):
    """A proportion whose logit is normal. Its moments and modes have no closed form."""

    logit_mean: Parameter
    logit_sd: Parameter

    @property
    def is_unimodal(self) -> bool:  # type: ignore[override]
        return bool((self.logit_sd**2 <= 2).all())

    def support(self) -> tuple[Array, Array]:
        return self._broadcast_batch(0.0), self._broadcast_batch(1.0)

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        x, _ = clip_unit_interval(x)
        log_jacobian = x.log + x.log1m
        log = self._standard_logpdf(self.to_unconstrained(x)) - np.log(self.logit_sd) - log_jacobian
        return impossible(log, log_jacobian == -np.inf)

    def _compute_x(self, z: Array) -> ExtendedFloat:
        return ExtendedFloat.from_logit(self.logit_mean + self.logit_sd * z)

    @ignore_float_errors
    def to_unconstrained(self, x: Points) -> Array:
        x, _ = clip_unit_interval(x)
        return (x.log - x.log1m - self.logit_mean) / self.logit_sd
