"""The mean of `max(a - b, 0)` for independent a and b, as the integral of P(b <= x < a) over x."""

import numpy as np

from priorly.distributions.algorithms.expectation import pad_with_infinity
from priorly.distributions.base import Distribution
from priorly.distributions.derived.transformed import Affine
from priorly.distributions.transforms import UnconstrainingTransform, sort_breakpoints
from priorly.inference.queries.dependence import is_smooth_unimodal
from priorly.inference.queries.exact.expectation import is_compact
from priorly.inference.queries.exact.partition_of_unity import MassExtent
from priorly.numerics.arrays import Array, Index
from priorly.numerics.columns import stack_extended_rows
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.quadrature import integrate_log
from priorly.numerics.trapezoid import integrate_smooth


def integrate_positive_part(a: Distribution, b: Distribution, size: int) -> tuple[Array, Array]:
    """Return log E(max(a - b, 0)) and its error. `a` and `b` are continuous, with finite means."""
    low, high = (np.broadcast_to(bound, size) for bound in (b.support()[0], a.support()[1]))
    breakpoints = stack_extended_rows([MassExtent(a).breakpoints, MassExtent(b).breakpoints], size)
    valid_high = np.where(low < high, high, np.inf)
    transform = UnconstrainingTransform.from_points(low, valid_high, breakpoints.value)

    def log_integrand(z: Array, batch_index: Index) -> Array:
        x, log_jacobian = transform.take(batch_index).from_unconstrained(z)
        log: Array = a.take(batch_index).logsf(x) + b.take(batch_index).logcdf(x) + log_jacobian
        return np.where(np.isnan(log) | (low >= high)[batch_index], -np.inf, log)

    inner_bounds = a.support()[0], b.support()[1]
    kinks = np.array([transform.to_unconstrained(ExtendedFloat(x)) for x in inner_bounds])
    z = transform.to_unconstrained(breakpoints)
    edges = pad_with_infinity(sort_breakpoints(np.concatenate([z, kinks])))
    if not all(is_smooth_unimodal(x.base if isinstance(x, Affine) else x) for x in (a, b)):
        return integrate_log(log_integrand, edges)
    # The mass lies between the lowest breakpoint of b and the highest of a, in either order.
    split = len(a.get_breakpoints())
    window, is_uniform_grid = np.sort([z[split], z[split - 1]], axis=0), np.ones(size, bool)
    for points in (z[:split], z[split:]):
        # A uniform step must resolve the decay of the narrower distribution.
        is_resolved = window[1] - window[0] < 2 * (points[-1] - points[0])
        is_uniform_grid &= is_compact(points) & is_resolved
    return integrate_smooth(log_integrand, np.where(is_uniform_grid, window, np.nan), kinks, edges)
