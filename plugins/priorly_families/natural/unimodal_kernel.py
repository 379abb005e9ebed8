"""A cheaply normalized distribution, for the inner integrals of two-parameter priors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from priorly.distributions.base import Distribution, batched_cached_property
from priorly.distributions.points import Points, plain
from priorly.numerics.arrays import Array, Index, iter_chunks
from priorly.numerics.extended_float import ExtendedFloat
from priorly.numerics.quadrature import integrate_log
from priorly.numerics.roots import find_root
from priorly.numerics.special import ignore_float_errors, log1mexp

_DIFFERENCE_STEP = 1e-3
_BREAKPOINT_SCORES = np.array([-9.0, -5, -2, 0, 2, 5, 9])
_CHUNK_SIZE = 1000


class _FixedRule(NamedTuple):
    """A trapezoid rule whose nodes serve a whole batch, which moving windows would not."""

    nodes: Array
    log_weights: Array
    breakpoints: Array
    """For adaptive quadrature, where the rule fails."""


def _build_rule(transform: Callable[[Array], Array], t: Array, breakpoints: Array) -> _FixedRule:
    """Return the trapezoid rule on the uniform grid `t`, for an integral over `transform(t)`."""
    step, t = t[1] - t[0], t[:, None]
    derivative = transform(t + 1e-30j).imag / 1e-30  # Complex step: no cancellation.
    return _FixedRule(transform(t), np.log(step * derivative), breakpoints[:, None])


_BREAKPOINTS = np.r_[-np.inf, -46, _BREAKPOINT_SCORES, np.inf]
# Toward 0 a kernel decays as a power, far more slowly than a normal tail.
_REAL_LINE_RULE = _build_rule(lambda t: t - np.exp(-t - 4), np.arange(-8.2, 9.3, 0.3), _BREAKPOINTS)
_HALF_LINE_RULE = _build_rule(
    lambda t: np.exp(t - np.exp(-t)), np.arange(-3.5, 4.3, 0.15), _BREAKPOINTS[_BREAKPOINTS >= 0]
)


@dataclass(frozen=True, eq=False)
class UnimodalKernel(Distribution):
    """A distribution on x > 0 with log kernel `kernel(x, *parameters)`, unimodal in log x."""

    kernel: Callable[..., Array]
    parameters: tuple[Array, ...]

    method = "quadrature"

    @property
    def batch(self) -> tuple[int, ...]:
        return np.broadcast(*self.parameters).shape

    def broadcast_groups(self, shape: tuple[int, ...]) -> UnimodalKernel:
        def flatten_batch(array: Array) -> Array:
            return np.broadcast_to(array, shape).ravel()

        result = replace(self, parameters=tuple(map(flatten_batch, self.parameters)))
        cached_names = ("_log_mode", "_laplace_sd", "log_normaliser")
        vars(result).update({name: flatten_batch(getattr(self, name)) for name in cached_names})
        return result

    def support(self) -> tuple[Array, Array]:
        return np.zeros(self.batch), np.full(self.batch, np.inf)

    @ignore_float_errors
    def _log_density(self, z: Array, parameters: list[Array] | tuple[Array, ...]) -> Array:
        """Return the unnormalized log density of `z` = log x; -inf where it is NaN or +inf."""
        log = self.kernel(np.exp(z), *parameters) + z
        return np.where(log < np.inf, log, -np.inf)

    def _bind_log_density(self, shape: tuple[int, ...]) -> Callable[[Array, Index], Array]:
        """Return `_log_density` as a function of `z` and a flat index into the batch `shape`."""
        flat = [np.broadcast_to(array, shape).ravel() for array in self.parameters]
        return lambda z, batch_index: self._log_density(z, [array[batch_index] for array in flat])

    @batched_cached_property
    @ignore_float_errors
    def _log_mode(self) -> Array:
        """The mode of log x, as the root of a central difference."""
        log_density = self._bind_log_density(self.batch)
        steps = np.array([[-_DIFFERENCE_STEP], [_DIFFERENCE_STEP]])

        def compute_residual(z: Array, index: Index) -> Array:
            before, after = log_density(z + steps, index)
            return np.arcsinh((before - after) / (2 * _DIFFERENCE_STEP))

        root = find_root(compute_residual, -650.0, 650.0, np.zeros(self.batch), atol=1e-5)
        return root.reshape(self.batch)

    @batched_cached_property
    @ignore_float_errors
    def _laplace_sd(self) -> Array:
        """The sd of the Laplace approximation in log x, clipped to [1e-9, 3]."""
        low, peak, high = (
            self._log_density(self._log_mode + d, self.parameters)
            for d in (-_DIFFERENCE_STEP, 0, _DIFFERENCE_STEP)
        )
        sd = _DIFFERENCE_STEP / np.sqrt(2 * peak - low - high)
        return np.clip(np.nan_to_num(sd, nan=1.0), 1e-9, 3)

    def get_breakpoints(self) -> Array:
        breakpoints = [self._log_mode + self._laplace_sd * score for score in _BREAKPOINT_SCORES]
        return np.array([breakpoints[0] - 37 * self._laplace_sd**2, *breakpoints])

    @ignore_float_errors
    def _integrate_kernel(self, rule: _FixedRule, origin: Array, scale: Array) -> Array:
        """Return the log integral of the kernel over z = `origin` + `scale` · x by `rule`.

        Falls back to adaptive quadrature where the even and odd nodes disagree or an end term is
        not negligible.
        """
        shape, size = origin.shape, origin.size
        log_density, origin, scale = self._bind_log_density(shape), origin.ravel(), scale.ravel()

        def log_integrand(x: Array, index: Index) -> Array:
            return log_density(origin[index] + scale[index] * x, index)

        log_total, unconverged = np.empty(size), np.empty(size, dtype=bool)
        for chunk in iter_chunks(size, _CHUNK_SIZE):
            logs = log_integrand(rule.nodes, np.arange(chunk.start, chunk.stop)) + rule.log_weights
            log_max = np.maximum(logs.max(axis=0), -1e300)
            terms = np.exp(logs - log_max)
            even, odd = terms[::2].sum(axis=0), terms[1::2].sum(axis=0)
            log_total[chunk] = log_max + np.log(even + odd)
            # The rule's error is about the square of the error on half its nodes.
            error = np.maximum(((even - odd) / (even + odd)) ** 2, terms[[0, -1]].max(axis=0))
            unconverged[chunk] = error > np.maximum(1e-11, 1e-15 * np.abs(log_max))
        if len(failed := np.flatnonzero(unconverged)):
            edges = np.tile(rule.breakpoints, len(failed))
            log_total[failed] = integrate_log(lambda x, i: log_integrand(x, failed[i]), edges)[0]
        return (log_total + np.log(np.abs(scale))).reshape(shape)

    @batched_cached_property
    def log_normaliser(self) -> Array:
        return self._integrate_kernel(_REAL_LINE_RULE, self._log_mode, self._laplace_sd)

    def logcdf(self, x: Points) -> Array:
        return self._log_tail(x, upper=False)

    def logsf(self, x: Points) -> Array:
        return self._log_tail(x, upper=True)

    @ignore_float_errors
    def _log_tail(self, x: Points, upper: bool) -> Array:
        """Integrate from `x` away from the mode, scaled by the kernel's decay length at `x`."""
        z = self.to_unconstrained(x)
        above = z > self._log_mode
        step = np.where(above, 0.01, -0.01) * self._laplace_sd
        at_z, beyond_z = (self._log_density(point, self.parameters) for point in (z, z + step))
        scale = step / (np.maximum(np.nan_to_num(at_z - beyond_z), 0) + 0.01)
        log_mass = self._integrate_kernel(_HALF_LINE_RULE, np.broadcast_to(z, scale.shape), scale)
        log_outer_tail = np.minimum(log_mass - self.log_normaliser, 0)
        return np.where(above == upper, log_outer_tail, log1mexp(log_outer_tail))

    @ignore_float_errors
    def from_unconstrained(self, z: Array) -> tuple[ExtendedFloat, Array]:
        log = self._log_density(z, self.parameters) - self.log_normaliser
        return ExtendedFloat.from_log(np.broadcast_to(z, log.shape)), log

    @ignore_float_errors
    def logpdf(self, x: Points) -> Array:
        log = self.kernel(plain(x), *self.parameters) - self.log_normaliser
        return np.where((plain(x) > 0) & (log < np.inf), log, -np.inf)
