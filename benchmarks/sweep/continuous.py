"""Reference values of a continuous distribution, from its kernel, in 60-digit arithmetic."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, nan
from typing import Any, NamedTuple

from mpmath import MPContext
from mpmath.calculus.quadrature import GaussLegendre

mp = MPContext()
mp.dps = 60
type Real = Any
type Function = Callable[[Real], Real]

_RULE = GaussLegendre(mp).calc_nodes(4, 100)
_NEGLIGIBLE_LOG_DROP = 50
_MAX_PANEL_LOG_DROP = 14
_MAX_COORDINATE = mp.mpf(1e8)


class Axis(NamedTuple):
    """A coordinate z that runs over all reals as x runs from `low` to `high`."""

    to_z: Function
    to_x: Function
    log_jacobian: Function
    """log dx/dz, at z."""
    low: float
    high: float


def maximize_golden_section(f: Function, low: Real, high: Real) -> Real:
    """Return the argmax of the unimodal `f` on [`low`, `high`], by golden-section search."""
    shrink = (mp.sqrt(5) - 1) / 2
    left, right = high - shrink * (high - low), low + shrink * (high - low)
    f_left, f_right = f(left), f(right)
    while high - low > 1e-18:
        if f_left < f_right:
            low, left, f_left = left, right, f_right
            f_right = f(right := low + shrink * (high - low))
        else:
            high, right, f_right = right, left, f_left
            f_left = f(left := high - shrink * (high - low))
    return left


@dataclass(frozen=True)
class ReferenceKernel:
    """A unimodal log density of z, up to a constant."""

    kernel: Function
    breakpoints: tuple[Real, ...] = ()
    """Points of high curvature, near which panels must be short."""
    min_step: Real = 1
    weight: float = 1.0

    @cached_property
    def argmax(self) -> Real:
        return maximize_golden_section(self.kernel, mp.mpf(-700), mp.mpf(700))

    @cached_property
    def log_scale(self) -> Real:
        return mp.log(self.weight / sum(w for _, w in self.compute_nodes(-mp.inf, mp.inf)))

    def compute_nodes(
        self, low: Real, high: Real, tilt: Function = lambda z: 0
    ) -> list[tuple[Real, Real]]:
        """Return nodes and masses, until the kernel is negligible with and without `tilt`."""
        start = min(max(self.argmax, low), high)
        return [node for end in (low, high) for node in self._generate_nodes(start, end, tilt)]

    def _generate_nodes(self, z: Real, end: Real, tilt: Function) -> Iterator[tuple[Real, Real]]:
        side, step = mp.sign(end - z), mp.one
        first = log_density = self.kernel(z)
        log_max = tilted = log_density + tilt(z)
        while (
            abs(end - z) > 1e-45
            and max(log_density - first, tilted - log_max) > -_NEGLIGIBLE_LOG_DROP
        ):
            step = min(
                [
                    4 * step,
                    abs(end - z),
                    *(max(self.min_step, abs(z - b) / 2) for b in self.breakpoints),
                ]
            )
            while True:
                after = self.kernel(z + side * step)
                tilted_after = after + tilt(z + side * step)
                changes = [
                    log_density - after if log_density > first - _NEGLIGIBLE_LOG_DROP else 0,
                    abs(tilted - tilted_after) if tilted > log_max - _NEGLIGIBLE_LOG_DROP else 0,
                ]
                if max(changes) <= _MAX_PANEL_LOG_DROP:
                    break
                step /= 2 if max(changes) < 1000 else 8
            for t, weight in _RULE:
                node = z + side * step * (1 + t) / 2
                yield node, weight * step / 2 * mp.exp(self.kernel(node))
            z, log_density, tilted, log_max = (
                z + side * step,
                after,
                tilted_after,
                max(log_max, tilted_after),
            )


@dataclass(frozen=True)
class ContinuousReference:
    """A mixture of unimodal kernels, optionally truncated to [`lower`, `upper`]."""

    axis: Axis
    components: Sequence[ReferenceKernel]
    tail_power: float = inf
    """Moments of this order and above do not exist."""
    lower: float = -inf
    upper: float = inf

    @property
    def support(self) -> tuple[float, float]:
        return max(self.axis.low, self.lower), min(self.axis.high, self.upper)

    def _to_z(self, x: Real) -> Real:
        if not self.axis.low < x < self.axis.high:
            return -mp.inf if x <= self.axis.low else mp.inf
        return self.axis.to_z(mp.mpf(x))

    def _compute_nodes(self, low: Real, high: Real, power: int = 0) -> list[tuple[Real, Real]]:
        def log_tilt(z: Real) -> Real:
            return power and power * self.axis.log_jacobian(z)

        return [
            (z, mass * scale)
            for component in self.components
            for scale in [mp.exp(component.log_scale)]
            for z, mass in component.compute_nodes(self._to_z(low), self._to_z(high), log_tilt)
        ]

    @cached_property
    def _table(self) -> list[tuple[Real, Real]]:
        return sorted(self._compute_nodes(*self.support, sum(k < self.tail_power for k in (1, 2))))

    @cached_property
    def _total(self) -> Real:
        return sum(mass for _, mass in self._table)

    def _integrate_between(self, low: Real, high: Real) -> Real:
        return sum(mass for _, mass in self._compute_nodes(low, high)) / self._total

    def _log_kernel(self, z: Real) -> Real:
        logs = [component.kernel(z) + component.log_scale for component in self.components]
        log_max = max(logs)
        if len(logs) > 1:
            log_max += mp.log(sum(mp.exp(log - log_max) for log in logs if log > log_max - 200))
        return log_max - self.axis.log_jacobian(z)

    def logpdf(self, x: Real) -> Real:
        return self._log_kernel(self._to_z(x)) - mp.log(self._total)

    def log_tails(self, x: Real) -> tuple[Real, Real]:
        low, high = self.support
        intervals = [(low, x), (x, high)]
        upper = self._to_z(x) > self.components[0].argmax
        if (tail := self._integrate_between(*intervals[upper])) > 0.99:
            tail = self._integrate_between(*intervals[upper := not upper])
        logs = mp.log(tail), mp.log1p(-tail)
        return logs[::-1] if upper else logs

    def mean_and_sd(self) -> tuple[Real, Real]:
        if self.tail_power <= 1:
            return (nan, nan) if self.axis.low == -inf else (inf, inf)
        points = [(self.axis.to_x(z), mass / self._total) for z, mass in self._table]
        mean = sum(x * mass for x, mass in points)
        variance = sum((x - mean) ** 2 * mass for x, mass in points)
        return mean, mp.sqrt(variance) if self.tail_power > 2 else inf

    @cached_property
    def _profile(self) -> list[tuple[Real, Real]]:
        """Pairs of z and the log kernel, across the support."""
        first, last = (
            min(max(self._to_z(end), -_MAX_COORDINATE), _MAX_COORDINATE) for end in self.support
        )
        interior = [z for z, _ in self._table[::3] if first < z < last]
        return [(z, self._log_kernel(z)) for z in (first, *interior, last)]

    def mode(self) -> Real:
        z, log_densities = zip(*self._profile, strict=True)
        poles = [
            abs(z[i]) == _MAX_COORDINATE and log_densities[i] > max(log_densities[1:-1]) + 1
            for i in (0, -1)
        ]
        if any(poles):
            return nan if all(poles) else self.support[poles[1]]
        around = [(max(i - 1, 0), i, min(i + 1, len(z) - 1)) for i in range(len(z))]
        peaks = [
            maximize_golden_section(self._log_kernel, z[before], z[after])
            for before, i, after in around
            if log_densities[i]
            >= max(log_densities[before], log_densities[after], max(log_densities) - 3)
        ]
        best = max(peaks, key=self._log_kernel)
        for end, bound in zip((0, -1), self.support, strict=True):
            if log_densities[end] >= self._log_kernel(best) - 1e-30:
                return bound
        return self.axis.to_x(best)

    def quantile_near(self, x: float, q: float, upper: bool) -> Real:
        """Refine `x` by one Newton step, which squares a small error and preserves a large one."""
        tail = self.log_tails(x)[upper]
        return x + (-1 if upper else 1) * (mp.log(q) - tail) * mp.exp(tail - self.logpdf(x))

    def region_near(self, bounds: Sequence[float], level: float) -> list[Real]:
        """Refine `bounds` by one Newton step on equal densities at the free bounds and on the mass.

        Returns NaN if the region excludes a point that is denser than one inside it.
        """
        pieces = list(zip(bounds[::2], bounds[1::2], strict=True))
        free = {i: mp.mpf(x) for i, x in enumerate(bounds) if x not in self.support}
        log_densities = {i: self.logpdf(x) for i, x in free.items()}
        derivatives = {
            i: (self.logpdf(x + x * 1e-30) - log_densities[i]) / (x * 1e-30)
            for i, x in free.items()
        }
        gains = {i: mp.exp(log_densities[i]) / abs(derivatives[i]) for i in free}
        excess_mass = sum(self._integrate_between(*piece) for piece in pieces) - level
        threshold = (excess_mass + sum(gains[i] * log_densities[i] for i in free)) / sum(
            gains.values()
        )
        for z, log_density in self._profile[1:-1]:
            x, excess = float(self.axis.to_x(z)), log_density - mp.log(self._total) - threshold
            inside = any(low <= x <= high for low, high in pieces)
            is_distinct = all(abs(x - end) > 1e-9 * abs(end) + 1e-300 for end in bounds)
            if is_distinct and (-excess if inside else excess) > 1e-6:
                return [nan] * len(bounds)
        return [
            x + (threshold - log_densities[i]) / derivatives[i] if i in free else x
            for i, x in enumerate(bounds)
        ]
