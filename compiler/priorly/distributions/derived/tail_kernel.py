"""A log kernel for far-tail truncations that avoids cancellation.

Where a truncation keeps 1e-1000000 of the mass, the log density is near -2e6 and varies by only a
few units over the retained mass. It is smooth over a much wider range, so a polynomial fitted there
gives the variation without the constant. The retained mass may also span only a few floats, so x is
measured as an offset from the bound.
"""

import numpy as np
from numpy.polynomial import chebyshev

from priorly.distributions.base import Distribution
from priorly.distributions.derived.tabulation import LogKernel
from priorly.numerics.arrays import Array, Index
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.special import ignore_float_errors

_FAR_TAIL_LOG_DROP = 1e5
_NARROW_RELATIVE_WIDTH = 1e-3
_DEGREE = 12
_NODES = chebyshev.chebpts1(_DEGREE + 2)


@ignore_float_errors
def build_stable_kernel(
    base: Distribution, low: Array, high: Array, breakpoints: Array
) -> tuple[LogKernel, Array]:
    """Return the log kernel of `base`, up to a constant, as a function of x - origin; and origin.

    `breakpoints` are values of x that span the mass of `base`. The origin is 0 unless [`low`,
    `high`] is far from them.
    """
    group_count = len(low)
    center = np.broadcast_to(breakpoints[len(breakpoints) // 2], group_count)
    bound = np.clip(center, low, high)
    log_at_bound = base.log_kernel(bound)
    support = np.stack([np.broadcast_to(endpoint, group_count) for endpoint in base.support()])
    margin = abs(support - bound).min(axis=0)
    log_drop = base.log_kernel(center) - log_at_bound
    in_far_tail = np.isfinite(log_at_bound) & (log_drop > _FAR_TAIL_LOG_DROP)
    max_narrow_width = _NARROW_RELATIVE_WIDTH * np.minimum(abs(bound), margin)
    narrow = (bound != center) & (np.ptp(breakpoints, axis=0) < max_narrow_width)
    if not (in_far_tail | narrow).any():
        return lambda x, group_index: base.take(group_index).log_kernel(x), np.zeros(group_count)
    radius = np.where(in_far_tail, np.minimum(abs(bound - center), margin) / 10, 1)
    steps = (bound + radius * _NODES[:, None]) - bound
    secants = np.where(in_far_tail, (base.log_kernel(bound + steps) - log_at_bound) / steps, 0)
    coefficients = chebyshev.chebfit(_NODES, np.nan_to_num(secants), _DEGREE)
    in_far_tail &= abs(coefficients[-2:]).sum(axis=0) < 1e-12 * abs(coefficients[0])
    is_shifted = in_far_tail | narrow
    origin, log_shift = np.where(is_shifted, bound, 0), np.where(in_far_tail, log_at_bound, 0)

    def log_kernel(offset: ExtendedFloat, group_index: Index) -> Array:
        subset, u = base.take(group_index), offset.value
        x = ExtendedFloat(u + origin[group_index])
        x = ExtendedFloat.where(is_shifted[group_index], x, offset)
        log = subset.log_kernel(x)
        if narrow[group_index].any():
            # The point lies between two floats, so interpolate the log kernel linearly.
            rounding_error, ulp = u - (x.value - origin[group_index]), np.spacing(x.value)
            correction = (subset.log_kernel(x.value + ulp) - log) * (rounding_error / ulp)
            log = log + np.where(narrow[group_index] & np.isfinite(correction), correction, 0)
        t = u / radius[group_index]
        fitted = u * chebyshev.chebval(t, coefficients[:, group_index], tensor=False)
        is_fitted = in_far_tail[group_index] & (abs(t) < 1)
        return np.where(is_fitted, fitted, log - log_shift[group_index])

    return log_kernel, origin
