"""Reference values of a discrete distribution, summed term by term in 60-digit arithmetic."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, takewhile
from math import inf, nan

from sweep.continuous import Function, Real, mp

_MAX_FULL_SUPPORT = 3000
"""A support of up to this size is enumerated in full, so it may have several modes."""


@dataclass(frozen=True)
class DiscreteReference:
    logpdf: Function
    ratio: Function
    """P(k + 1) / P(k)."""
    low: Real
    high: Real

    @property
    def support(self) -> tuple[float, float]:
        return float(self.low), float(self.high)

    def _generate_terms(self, k: Real, side: int) -> Iterator[tuple[Real, Real]]:
        """Yield values from `k` in the direction `side`, with their probabilities."""
        end = self.high if side > 0 else self.low
        term = first = mp.exp(self.logpdf(k))
        while term > first * 1e-24 or self.high - self.low <= _MAX_FULL_SUPPORT:
            yield k, term
            if k == end:
                return
            term = term * self.ratio(k) if side > 0 else term / self.ratio(k - 1)
            k += side

    @cached_property
    def _argmax(self) -> Real:
        low, high = self.low, min(self.high, mp.mpf(2**60))
        while low < high:
            midpoint = mp.floor((low + high) / 2)
            low, high = (midpoint + 1, high) if self.ratio(midpoint) > 1 else (low, midpoint)
        return low

    @cached_property
    def _table(self) -> list[tuple[Real, Real]]:
        return sorted(
            [
                *self._generate_terms(self._argmax, -1),
                *list(self._generate_terms(self._argmax, 1))[1:],
            ]
        )

    def log_tails(self, x: float) -> tuple[Real, Real]:
        def sum_tail(upper: bool) -> Real:
            return sum(
                term for _, term in self._generate_terms(mp.mpf(x) + upper, 1 if upper else -1)
            )

        upper = x > self._argmax + _MAX_FULL_SUPPORT
        if (smaller := sum_tail(upper)) > 1 - 1e-6:
            smaller = sum_tail(upper := not upper)
        logs = mp.log(smaller), mp.log1p(-smaller)
        return logs[::-1] if upper else logs

    def mean_and_sd(self) -> tuple[Real, Real]:
        mean = sum(k * term for k, term in self._table)
        return mean, mp.sqrt(sum((k - mean) ** 2 * term for k, term in self._table))

    @cached_property
    def _ranked(self) -> list[tuple[Real, Real]]:
        return sorted(self._table, key=lambda row: -row[1])

    def mode(self) -> Real:
        (best, highest), *others = self._ranked
        return nan if others and others[0][1] > highest * (1 - mp.mpf(1e-30)) else best

    def quantile_near(self, x: float, q: float, upper: bool) -> Real:
        def is_reached(k: float) -> bool:
            if not self.low <= k < self.high:
                return bool(k >= self.high)
            log = self.log_tails(k)[upper] - mp.log(q)
            return bool(log <= 1e-20 if upper else log >= -1e-20)

        return x + 1 if not is_reached(x) else x - 1 if is_reached(x - 1) else x

    def region_near(self, bounds: Sequence[float], level: float) -> list[Real]:
        """Return the bounds of the runs of most probable values, with ties included together."""
        masses = accumulate(term for _, term in self._ranked)
        threshold = self._ranked[sum(1 for _ in takewhile(lambda mass: mass < level, masses))][1]
        inside = {k for k, term in self._table if term > threshold * (1 - 1e-11)}
        return sorted(k for side in (-1, 1) for k in inside if k + side not in inside)

    def mass_of(self, bounds: Sequence[float]) -> Real:
        pieces = list(zip(bounds[::2], bounds[1::2], strict=True))
        return sum(term for k, term in self._table if any(a <= k <= b for a, b in pieces))


def log_beta(a: Real, b: Real) -> Real:
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def log_choose(n: Real, k: Real) -> Real:
    return mp.loggamma(n + 1) - mp.loggamma(k + 1) - mp.loggamma(n - k + 1)


def binomial(n: Real, p: Real) -> DiscreteReference:
    return DiscreteReference(
        lambda k: log_choose(n, k) + k * mp.log(p) + (n - k) * mp.log1p(-p),
        lambda k: (n - k) / (k + 1) * p / (1 - p),
        mp.zero,
        n,
    )


def poisson(rate: Real) -> DiscreteReference:
    return DiscreteReference(
        lambda k: k * mp.log(rate) - rate - mp.loggamma(k + 1),
        lambda k: rate / (k + 1),
        mp.zero,
        inf,
    )


def negative_binomial(r: Real, odds: Real) -> DiscreteReference:
    return DiscreteReference(
        lambda k: log_choose(k + r - 1, k) + k * mp.log(odds) - (k + r) * mp.log1p(odds),
        lambda k: (k + r) / (k + 1) * odds / (1 + odds),
        mp.zero,
        inf,
    )


def beta_binomial(n: Real, a: Real, b: Real) -> DiscreteReference:
    return DiscreteReference(
        lambda k: log_choose(n, k) + log_beta(a + k, b + n - k) - log_beta(a, b),
        lambda k: (n - k) / (k + 1) * (a + k) / (b + n - k - 1),
        mp.zero,
        n,
    )


def beta_negative_binomial(r: Real, a: Real, b: Real) -> DiscreteReference:
    return DiscreteReference(
        lambda k: log_choose(k + r - 1, k) + log_beta(a + r, b + k) - log_beta(a, b),
        lambda k: (k + r) / (k + 1) * (b + k) / (a + r + b + k),
        mp.zero,
        inf,
    )


def hypergeometric(population: Real, count: Real, n: Real) -> DiscreteReference:
    remainder = population - count
    return DiscreteReference(
        lambda k: log_choose(count, k) + log_choose(remainder, n - k) - log_choose(population, n),
        lambda k: (count - k) * (n - k) / ((k + 1) * (remainder - n + k + 1)),
        max(mp.zero, n - remainder),
        min(count, n),
    )
