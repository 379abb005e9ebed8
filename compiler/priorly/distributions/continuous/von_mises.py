"""The von Mises distribution, of an angle."""

from dataclasses import dataclass

import numpy as np
from scipy.special import i0e

from priorly.distributions.base import Region
from priorly.distributions.named import Named, Parameter
from priorly.distributions.points import Points, impossible, plain
from priorly.distributions.transforms import LOG_DROPS, log_cosh
from priorly.numerics.arrays import Array
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import LOG_2PI, ignore_float_errors


@dataclass(frozen=True, eq=False)
class VonMises(Named):
    """Density ∝ exp(concentration × cos(x - direction)), on direction ± π.

    The branch cut is opposite the mode, so it splits no interval. z = artanh((x - direction) / π).
    """

    direction: Parameter
    concentration: Parameter

    is_unimodal = True

    def support(self) -> tuple[Array, Array]:
        return self._broadcast_batch(self.direction - np.pi), self._broadcast_batch(
            self.direction + np.pi
        )

    def _offset_logpdf(self, offset: Array) -> Array:
        log_drop = 2 * self.concentration * np.sin(offset / 2) ** 2
        return -log_drop - np.log(i0e(self.concentration)) - LOG_2PI

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        angle = plain(x)
        low, high = self.support()
        return impossible(
            self._offset_logpdf(angle - self.direction), (angle < low) | (angle > high)
        )

    def _center_at_zero(self) -> VonMises:
        return VonMises(direction=0.0, concentration=self._broadcast_batch(self.concentration))

    def mean(self) -> Array:
        return self._broadcast_batch(self.direction)

    def sd(self) -> Array:
        return Named.sd(self._center_at_zero())

    def mode(self) -> Array:
        return np.where(self.concentration > 0, self.direction, np.nan)

    def hdi(self, level: float) -> Region:
        half_width = self._center_at_zero().isf((1 - level) / 2)
        return self._build_region(self.mode() - half_width, self.mode() + half_width, level)

    @ignore_float_errors
    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        offset = np.pi * np.tanh(z)
        log = self._offset_logpdf(offset) + np.log(np.pi) - 2 * log_cosh(z)
        return ExtendedFloat(self.direction + offset), log + 0 * self.direction

    @ignore_float_errors
    def to_unconstrained(self, x: Points) -> Array:
        low, high = self.support()
        angle = plain(x)
        z = np.arctanh(np.clip((angle - self.direction) / np.pi, -1, 1))
        return np.where(angle <= low, -np.inf, np.where(angle >= high, np.inf, z))

    @ignore_float_errors
    def get_breakpoints(self) -> Array:
        log_drops = self._as_column(LOG_DROPS)
        offset = 2 * np.arcsin(
            np.sqrt(np.minimum(log_drops / 2 / self._broadcast_batch(self.concentration), 1))
        )
        right = np.minimum(np.arctanh(offset / np.pi), log_drops / 2 + 0.7)
        return np.concatenate([-right[::-1], 0 * right[:1], right])
