"""Vectorized root finding for the threshold of a monotone comparison on each slice."""

import numpy as np

from priorly.expressions.nodes import Node
from priorly.inference.design.boundary.slices import Slices, clip_crossing
from priorly.numerics.arrays import Array
from priorly.numerics.special import ignore_float_errors

TOLERANCE = 2e-9
"""For a continuous statistic, in standard deviations."""
_MAX_DISTANCE = 1e9
"""In standard deviations. A comparison with no threshold within it is treated as constant."""
_MAX_LOG_POSITION = 600.0
_DIFFERENCE_STEP = 1e-4
_STRIDE = 12
_MAX_NEWTON_ITERATIONS = 7


@ignore_float_errors
def find_thresholds(
    slices: Slices, comparison: Node, direction: int, guess: Array | None = None
) -> Array:
    """Return the single crossing on each slice; ±inf where there is none.

    Adjacent slices should be similar: every `_STRIDE`th is solved first, to give initial guesses.
    """
    if guess is None and len(slices) > _STRIDE:
        coarse = np.unique(np.r_[0 : len(slices) : _STRIDE, len(slices) - 1])
        thresholds = find_thresholds(slices.take(coarse), comparison, direction)
        guess = extrapolate_crossings(np.arange(len(slices)), coarse, thresholds)
    center = slices.extent.center
    guess = center if guess is None else np.where(np.isfinite(guess), guess, center)
    return _ThresholdSolver(slices, comparison, np.full(len(slices), direction), guess).find_roots()


@ignore_float_errors
def find_bracketed_thresholds(
    slices: Slices, comparison: Node, direction: Array, guess: Array
) -> Array:
    """Like `find_thresholds`, where `comparison` differs at the two bounds of each slice."""
    search = _ThresholdSolver(slices, comparison, direction, guess)
    search.bracket_low, search.bracket_high = search.lower_limit.copy(), search.upper_limit.copy()
    return search.find_roots()


def extrapolate_crossings(rows: Array, known_rows: Array, crossings: Array) -> Array:
    """Interpolate and extrapolate `crossings` linearly to `rows`; NaN if under two are finite."""
    usable = np.isfinite(crossings)
    x, y = known_rows[usable], crossings[usable]
    if len(x) < 2:
        return np.full(len(rows), np.nan)
    index = np.clip(np.searchsorted(x, rows), 1, len(x) - 1)
    rise, run = y[index] - y[index - 1], x[index] - x[index - 1]
    guess: Array = y[index] + (rows - x[index]) * rise / run
    return guess


class _ThresholdSolver:
    """Finite-difference Newton's method, in a bracket updated by the comparison's boolean value.

    Positions are multiplied by `direction`, so that the comparison is false below and true above.
    """

    def __init__(self, slices: Slices, comparison: Node, direction: Array, guess: Array):
        self.slices, self.comparison, self.direction = slices, comparison, direction
        extent, self.is_integer = slices.extent, slices.scale.is_integer
        radius = np.minimum(_MAX_DISTANCE * extent.sd, 2.0**52 if self.is_integer else np.inf)
        low, high = extent.low - radius, extent.high + radius
        if slices.scale.is_logarithmic:
            low, high = np.maximum(low, -_MAX_LOG_POSITION), np.minimum(high, _MAX_LOG_POSITION)
        low, high = np.maximum(low, extent.support_low), np.minimum(high, extent.support_high)
        bounds = np.sort([direction * low, direction * high], axis=0)
        self.lower_limit, self.upper_limit = np.round(bounds) if self.is_integer else bounds
        self.guess, self.step = direction * guess, extent.sd.copy()
        self.delta = np.ones(len(slices)) if self.is_integer else _DIFFERENCE_STEP * extent.sd
        """The step of the finite difference."""
        self.bracket_low, self.bracket_high = np.full((2, len(slices)), [[-np.inf], [np.inf]])
        self.margins = np.full((2, len(slices)), np.nan)
        """The margins at the two bounds of the bracket."""

    def find_roots(self) -> Array:
        min_width = 1 if self.is_integer else 0
        active = np.flatnonzero(self.bracket_high - self.bracket_low > min_width)
        iteration = 0
        while len(active):
            iteration += 1
            active = active[~self._take_newton_step(active, iteration)]
        bracket = self.direction * self.bracket_low, self.direction * self.bracket_high
        low, high = np.sort(bracket, axis=0)
        fraction = self.margins[0] / (self.margins[0] - self.margins[1])
        use_fraction = self.is_integer & np.isfinite(fraction)
        root = np.where(use_fraction, self.bracket_low + fraction, self.guess)
        crossing = np.clip(self.direction * root, low, high)
        crossing = clip_crossing(low, crossing) if self.is_integer else crossing
        return np.where(np.isinf(high), np.inf, np.where(np.isinf(low), -np.inf, crossing))

    def _narrow_bracket(self, index: Array, pair: Array) -> Array:
        """Evaluate at `pair`, of shape `(2, slices)`; update the bracket and return the margins."""
        positions = (self.direction[index] * pair).ravel()
        result = self.slices.evaluate_comparison(self.comparison, positions, np.tile(index, 2))
        holds, margin = (part.reshape(2, -1) for part in result)
        lower = np.maximum(self.bracket_low[index], np.where(holds, -np.inf, pair).max(axis=0))
        upper = np.minimum(self.bracket_high[index], np.where(holds, pair, np.inf).min(axis=0))
        self.bracket_low[index], self.bracket_high[index] = lower, upper
        for position, point_margin in zip(pair, margin, strict=True):
            is_bound = position == np.array([lower, upper])
            self.margins[:, index] = np.where(is_bound, point_margin, self.margins[:, index])
        return margin

    def _take_newton_step(self, index: Array, iteration: int) -> Array:
        """Take one step on the slices at `index`, and return which have converged."""
        first, last, delta = self.lower_limit[index], self.upper_limit[index], self.delta[index]
        low = np.floor(self.guess[index]) if self.is_integer else self.guess[index] - delta / 2
        low = np.maximum(np.minimum(low, last - delta), first)
        pair = np.stack([low, np.minimum(low + delta, last)])
        margin = self._narrow_bracket(index, pair)
        lower, upper = self.bracket_low[index], self.bracket_high[index]
        root = pair[0] - margin[0] * (pair[1] - pair[0]) / (margin[1] - margin[0])
        sd = self.slices.extent.sd[index]
        tolerance = 1.0 if self.is_integer else np.maximum(TOLERANCE * sd, 4e-16 * np.abs(low))
        converged = (upper - lower <= tolerance) | (lower >= last) | (upper <= first)

        expanded = np.where(np.isinf(upper), lower + self.step[index], upper - self.step[index])
        fallback = np.where(np.isinf(upper - lower), expanded, (lower + upper) / 2)
        is_too_long = np.abs(root - low) > 40 * self.step[index]
        accepted = (root >= lower - delta) & (root <= upper + delta) & ~is_too_long
        accepted &= converged | (iteration <= _MAX_NEWTON_ITERATIONS)
        max_root = upper - 1e-9 if self.is_integer else upper
        guess = np.where(accepted, np.clip(root, lower, max_root), fallback)
        self.step[index] *= np.where(accepted, 1, 8)
        if not self.is_integer:
            # Once Newton steps are this small, two points a tolerance apart bracket the root.
            close = accepted & (np.abs(guess - self.guess[index]) < 2e-5 * sd)
            default_delta = np.minimum(_DIFFERENCE_STEP * sd, (upper - lower) / 3)
            default_delta = np.maximum(default_delta, 0.4 * tolerance)
            self.delta[index] = np.where(close, 0.9 * tolerance, default_delta)
        self.guess[index] = guess
        return converged
