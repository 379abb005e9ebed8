"""The reciprocal trigamma h = 1/ψ′ and its cancellation-free differences, for Fisher information.

h(x) is about x² near 0, and x − ½ for large x.
"""

import numpy as np

from priorly.family import Array
from priorly.numerics.special import evaluate_polynomial, ignore_float_errors

_RECURRENCE_STEPS = 8
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)


@ignore_float_errors
def _compute_scaled_remainder(x: Array) -> Array:
    """Return x²·(ψ′(x) − 1/x), in (½, 1], by recurrence to x + 8 and an asymptotic series."""
    inverse = 1 / (x + _RECURRENCE_STEPS)
    total = (x * inverse) ** 2 * (
        0.5 + inverse * evaluate_polynomial(_BERNOULLI, inverse**2)
    ) + 1 / (x + 1)
    for step in range(1, _RECURRENCE_STEPS):
        total += (x / (x + step)) ** 2 / (x + step + 1)
    return total


@ignore_float_errors
def compute_reciprocal(x: Array) -> Array:
    """Return h(x) = 1/ψ′(x)."""
    return x / (1 + _compute_scaled_remainder(x) / x)


@ignore_float_errors
def compute_deficit(x: Array) -> Array:
    """Return x − h(x)."""
    return 1 / (1 / x + 1 / _compute_scaled_remainder(x))


@ignore_float_errors
def compute_increment(x: Array, step: Array) -> Array:
    """Return h(x + step) − h(x), rescaled from a larger step where `step` would cancel."""
    safe_step = np.maximum(step, 2e-5 * x * np.clip(x, 1, 1e3))
    low, high = x - (safe_step - step) / 2, x + (safe_step + step) / 2
    large_x_form = safe_step - (compute_deficit(high) - compute_deficit(low))
    return np.where(x < 1, compute_reciprocal(high) - compute_reciprocal(low), large_x_form) * (
        step / safe_step
    )


@ignore_float_errors
def compute_superadditivity(a: Array, b: Array) -> Array:
    """Return h(a + b) − h(a) − h(b)."""
    small, large = np.minimum(a, b), np.maximum(a, b)
    large_x_form = compute_deficit(small) + (compute_deficit(large) - compute_deficit(a + b))
    return np.where(
        small < 1, compute_increment(large, small) - compute_reciprocal(small), large_x_form
    )
