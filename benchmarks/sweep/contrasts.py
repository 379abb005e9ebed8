"""Reference values for independent groups, by tanh-sinh quadrature over SciPy's tails.

These are in double precision, so they are valid for counts up to about 1e7 and tails above 1e-6.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from priorly.numerics.arrays import Array
from sweep.continuous import mp

_STEP = 1 / 12
_T = np.arange(-3.3, 3.3, _STEP)
_NODES = special.expit(np.pi * np.sinh(_T))
_WEIGHTS = _STEP * np.pi * np.cosh(_T) * _NODES * special.expit(-np.pi * np.sinh(_T))
_LEVELS = np.array([0, 1e-14, 1e-8, 1e-4, 0.02, 0.2, 0.5])


def integrate_tanh_sinh(f: Callable[[Array], Array], edges: Array) -> Any:
    """Integrate `f` over the intervals of `edges`; `f` may add leading axes."""
    edges = np.unique(edges)
    width = np.diff(edges)[:, None]
    with np.errstate(all="ignore"):
        values = f((edges[:-1, None] + width * _NODES).ravel())
    return np.nan_to_num(values, posinf=0) @ (width * _WEIGHTS).ravel()


class ReferenceArm(NamedTuple):
    """A beta or a gamma distribution."""

    is_beta: bool
    a: float
    b: float

    def tail_probability(self, x: Array, upper: bool) -> Any:
        if self.is_beta:
            return (special.betaincc if upper else special.betainc)(self.a, self.b, x.clip(0, 1))
        return (special.gammaincc if upper else special.gammainc)(self.a, self.b * x.clip(0))

    def quantile(self, q: Array, upper: bool) -> Any:
        if self.is_beta:
            return (special.betainccinv if upper else special.betaincinv)(self.a, self.b, q)
        return (special.gammainccinv if upper else special.gammaincinv)(self.a, q) / self.b

    def pdf(self, x: Array) -> Any:
        if self.is_beta:
            return stats.beta.pdf(np.where(x < 1e-290, -1, x), self.a, self.b)
        return stats.chi2.pdf(2 * self.b * x, 2 * self.a) * 2 * self.b

    @property
    def breakpoints(self) -> Array:
        return np.concatenate([self.quantile(_LEVELS, upper) for upper in (False, True)])

    def compute_expectation(self, f: Callable[[Array], Array], breakpoints: Array) -> Any:
        """Return E f(x), integrating over each half's tail probability to avoid poles."""
        return sum(
            integrate_tanh_sinh(
                lambda q, upper=upper: f(self.quantile(q, upper)),  # type: ignore[misc]
                np.concatenate([_LEVELS, np.fmin(self.tail_probability(breakpoints, upper), 0.5)]),
            )
            for upper in (False, True)
        )

    def log_mgf(self, scale: str, s: Any) -> Any:
        """Return log E exp(s y), where y is the arm on the `scale` `log` or `logit`."""
        a, b = mp.mpf(self.a), mp.mpf(self.b)
        if a + s <= 0 or (scale == "logit" and b - s <= 0):
            return mp.inf
        rising = mp.loggamma(a + s) - mp.loggamma(a)
        if scale == "logit":
            return rising + mp.loggamma(b - s) - mp.loggamma(b)
        return rising - (
            mp.loggamma(a + b + s) - mp.loggamma(a + b) if self.is_beta else s * mp.log(b)
        )

    def mean_and_variance(self) -> tuple[Any, Any]:
        mean, square = (mp.exp(self.log_mgf("log", k)) for k in (1, 2))
        return mean, square - mean**2


_SCALES: dict[str, tuple[Callable[..., Any], ...]] = {
    "plain": (np.positive, np.positive, np.ones_like),
    "log": (np.log, np.exp, np.positive),
    "logit": (special.logit, special.expit, lambda x: x * (1 - x)),
}
"""For each scale: the transform, its inverse, and the inverse's derivative in terms of x."""


@dataclass(frozen=True)
class ContrastReference:
    """first − second on a scale; on `log` and `logit`, the exponential of that."""

    first: ReferenceArm
    second: ReferenceArm
    scale: str

    @property
    def support(self) -> tuple[float, float]:
        return -inf if self.scale == "plain" else 0, inf

    def _shift_on_scale(self, x: Array, offset: float) -> Any:
        forward, inverse, _ = _SCALES[self.scale]
        with np.errstate(all="ignore"):
            return inverse(forward(x) + offset)

    def _to_difference(self, x: float) -> float:
        return x if self.scale == "plain" else np.log(x)

    def log_tails(self, x: float) -> tuple[float, ...]:
        difference = self._to_difference(x)
        breakpoints = self._shift_on_scale(self.first.breakpoints, -difference)
        tails = self.second.compute_expectation(
            lambda y: np.stack(
                [
                    self.first.tail_probability(self._shift_on_scale(y, difference), up)
                    for up in (False, True)
                ]
            ),
            breakpoints,
        )
        return tuple(np.log(np.maximum(tails, 1e-300)))

    def logpdf(self, x: float) -> float:
        difference = self._to_difference(x)
        # Shifting upward keeps that arm away from its pole at 0.
        shifted, integrated = (self.first, self.second)[:: 1 if difference >= 0 else -1]

        def shifted_density(y: Array) -> Any:
            points = self._shift_on_scale(y, abs(difference))
            return shifted.pdf(points) * _SCALES[self.scale][2](points)

        density_value = integrated.compute_expectation(
            shifted_density, self._shift_on_scale(shifted.breakpoints, -abs(difference))
        )
        return float(np.log(density_value) - (0 if self.scale == "plain" else difference))

    def mean_and_sd(self) -> tuple[Any, Any]:
        if self.scale == "plain":
            (m, v), (n, w) = self.first.mean_and_variance(), self.second.mean_and_variance()
            return m - n, mp.sqrt(v + w)
        mean, square = (
            mp.exp(self.first.log_mgf(self.scale, k) + self.second.log_mgf(self.scale, -k))
            for k in (1, 2)
        )
        return mean, mp.sqrt(square - mean**2) if square < inf else inf

    def quantile_near(self, x: float, q: float, upper: bool) -> float:
        tail = self.log_tails(x)[upper]
        return float(x + (-1 if upper else 1) * (np.log(q) - tail) * np.exp(tail - self.logpdf(x)))

    def mode_near(self, x: float, width: float) -> float:
        """Refine `x` by a Newton step on a fitted log density, unless it is a cusp or bound."""
        cusp = 0 if self.scale == "plain" else 1
        if x in (0, cusp):
            sides = [x + side * width * np.array([1e-6, 1e-2]) for side in (-1, 1)[x < cusp :]]
            return (
                x
                if all(self.logpdf(close) > self.logpdf(distant) for close, distant in sides)
                else nan
            )
        radius = min(
            width, abs(x), abs(x - cusp) + 10 * width * (min(*self.first[1:], *self.second[1:]) > 9)
        )
        points = x + 0.02 * radius * np.polynomial.chebyshev.chebpts1(9)
        derivative = np.polynomial.Chebyshev.fit(points, list(map(self.logpdf, points)), 8).deriv()
        return float(x - derivative(x) / derivative.deriv()(x))

    def region_near(self, bounds: Sequence[float], level: float) -> list[float]:
        """Refine `bounds` by one Newton step on the interval's mass and endpoint densities."""
        low, high = bounds
        if low == 0:
            return [0, self.quantile_near(high, 1 - level, True)]
        steps = [1e-6 * min(abs(x), high - low) for x in bounds]
        log_densities = np.array([self.logpdf(x) for x in bounds])
        derivatives = (
            np.array([self.logpdf(x) for x in np.add(bounds, steps)]) - log_densities
        ) / steps
        excess_mass = 1 - np.exp(self.log_tails(low)[0]) - np.exp(self.log_tails(high)[1]) - level
        gains = np.exp(log_densities) / np.abs(derivatives)
        return list(
            bounds
            + ((excess_mass + gains @ log_densities) / gains.sum() - log_densities) / derivatives
        )


def compute_ranking(arms: Sequence[ReferenceArm], higher: bool) -> tuple[Array, Array]:
    """Return each arm's probability of being best, and its expected loss."""
    breakpoints = np.concatenate([arm.breakpoints for arm in arms])
    breakpoints = breakpoints[np.isfinite(breakpoints)]
    tail_points = [arm.quantile(np.array(1e-40), True) for arm in arms]
    probabilities, losses = [], []
    for position, arm in enumerate(arms):
        others = [*arms[:position], *arms[position + 1 :]]

        def win_probability(x: Array, others: list[ReferenceArm] = others) -> Any:
            return np.prod([other.tail_probability(x, not higher) for other in others], axis=0)

        def loss_integrand(
            x: Array, arm: ReferenceArm = arm, others: list[ReferenceArm] = others
        ) -> Any:
            log_beats = np.sum(
                [np.log1p(-other.tail_probability(x, higher)) for other in others], axis=0
            )
            return arm.tail_probability(x, not higher) * -np.expm1(log_beats)

        probabilities.append(arm.compute_expectation(win_probability, breakpoints))
        losses.append(
            integrate_tanh_sinh(loss_integrand, np.concatenate([breakpoints, tail_points]))
        )
    return np.array(probabilities), np.array(losses)
