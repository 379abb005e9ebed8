"""Batched adaptive quadrature and summation in log space.

`refine_panels` is the one refinement loop. An integral, a table of tail masses and a set of
weighted nodes are all read from the `Panels` that it returns.

The caller's breakpoints locate the expected mass. Because the integrand is a logarithm, a distant
peak still shows as a gradient, and panels are added toward it: a probability of 1e-10000 has the
same relative accuracy as one of 0.5.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import comb, perm
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.special import zeta

from priorly.numerics.arrays import Array, Index, iter_chunks
from priorly.numerics.special import EPSILON, ignore_float_errors

type LogIntegrand = Callable[[Array, Index], Array]
"""Maps points `(m, P)` and the batch index of each column to log values `(m, P)`.

It may return `(c, m, P)` for `c` integrands on shared points; the results are then `(c, n)`.
"""

ENDPOINT_NODE = 1 - 2e-12
"""A rule's outer nodes lie just inside [-1, 1], in case of a discontinuity at a breakpoint."""

_NODE_COUNT = 21
_DEGREE = _NODE_COUNT - 1
_TAIL_DEGREES = [_DEGREE - 5, _DEGREE - 4, _DEGREE - 1, _DEGREE]
"""The degrees of the Legendre coefficients whose decay estimates the error."""
_PANEL_CHUNK_SIZE = 1500
_STEP_GROWTH = 4.0
_MAX_EXTENSIONS = 48
_MAX_EMPTY_EXTENSIONS = 4
_LOG_NEGLIGIBLE = -50.0


def log_sum_exp(logs: Array, axis: int = 0) -> Array:
    """Return log Σ exp along `axis`, without the overhead of SciPy's `logsumexp`."""
    log_max = np.max(logs, axis=axis, keepdims=True)
    log_max = np.where(np.isfinite(log_max), log_max, 0)
    with np.errstate(all="ignore"):
        total: Array = np.log(np.exp(logs - log_max).sum(axis=axis)) + np.squeeze(log_max, axis)
    return total


def log_sum_exp_by_group(logs: Array, group_index: Index, group_count: int) -> Array:
    """Return log Σ exp of the entries of `logs` in each group."""
    log_max = np.full(group_count, -np.inf)
    np.maximum.at(log_max, group_index, logs)
    log_max[~np.isfinite(log_max)] = 0
    terms = np.exp(logs - log_max[group_index])
    return log_max + np.log(np.bincount(group_index, terms, group_count))


def _sum_by_batch(logs: Array, batch_index: Index, batch_size: int) -> Array:
    """Reduce `logs` from `(..., P)` to `(..., batch_size)` by log Σ exp."""
    if batch_size == 1 and len(batch_index):
        return log_sum_exp(logs, axis=-1)[..., None]
    if logs.ndim == 1:
        return log_sum_exp_by_group(logs, batch_index, batch_size)
    return np.array([log_sum_exp_by_group(row, batch_index, batch_size) for row in logs])


def _compute_lobatto_nodes() -> Array:
    k = np.arange(1, _NODE_COUNT - 2)
    band = np.sqrt(k * (k + 2) / ((2 * k + 1) * (2 * k + 3)))
    return np.r_[-ENDPOINT_NODE, np.linalg.eigvalsh(np.diag(band, -1)), ENDPOINT_NODE]


_NODES = _compute_lobatto_nodes()
_TO_MEAN_AND_TAIL = np.linalg.inv(legendre.legvander(_NODES, _DEGREE))[[0, *_TAIL_DEGREES]]


class PanelRule:
    """A rule for one panel, with an error estimate. This base class is Gauss-Lobatto.

    Every rule evaluates both endpoints, so a discontinuity between two panels is detected.
    """

    nodes = _NODES
    max_panels = 600

    def compute_nodes(self, low: Array, high: Array) -> Array:
        half_width = (high - low) / 2
        nodes: Array = (low + half_width) + half_width * self.nodes[:, None]
        return nodes

    def estimate_mean(self, values: Array, low: Array, high: Array) -> tuple[Array, Array]:
        """Return each panel's mean and its error, from `values` `(c, m, P)` whose maximum is 1."""
        return _estimate_error(_TO_MEAN_AND_TAIL @ values)

    def split_panels(self, low: Array, high: Array, parts: int) -> Array:
        """Return the `parts + 1` edges that subdivide each panel."""
        edges: Array = low + (high - low) * (np.arange(parts + 1) / parts)[:, None]
        edges[-1] = high
        return edges


def _estimate_error(coefficients: Array) -> tuple[Array, Array]:
    """Return the mean and its error, from the coefficients of degree 0 and `_TAIL_DEGREES`."""
    earlier = np.abs(coefficients[:, 1]) + np.abs(coefficients[:, 2])
    last = np.abs(coefficients[:, 3]) + np.abs(coefficients[:, 4])
    # The rule is exact to twice the degree, so fast decay reduces the estimate. The factor is
    # bounded below so that a small kink is still detected.
    decay = np.clip(last / (earlier + 1e-300), 0.02, 1)
    return coefficients[:, 0], last * decay


class _SummationRule(PanelRule):
    """Sums over `low <= k < high`: term by term, or over a long panel by a polynomial fit."""

    max_panels = 20_000
    _MIN_FIT_LENGTH = 128

    def compute_nodes(self, low: Array, high: Array) -> Array:
        length = high - low
        consecutive = np.minimum(np.arange(_NODE_COUNT)[:, None], length - 1)
        nodes: Array = low + np.where(length <= _NODE_COUNT, consecutive, _round_nodes(length))
        return nodes

    def estimate_mean(self, values: Array, low: Array, high: Array) -> tuple[Array, Array]:
        length = high - low
        mean = (values * (np.arange(_NODE_COUNT)[:, None] < length)).sum(axis=1) / length
        # A panel too long to enumerate and too short to fit is split, unless negligible.
        error = np.where(length <= _NODE_COUNT, 0.0, values.max(axis=1))
        fitted = np.flatnonzero(length >= self._MIN_FIT_LENGTH)
        if fitted.size:
            lengths, inverse = np.unique(length[fitted], return_inverse=True)
            weights = _compute_sum_weights(lengths)[inverse]
            coefficients = np.einsum("psm,cmp->csp", weights, values[..., fitted])
            mean[:, fitted], error[:, fitted] = _estimate_error(coefficients)
        return mean, error

    def split_panels(self, low: Array, high: Array, parts: int) -> Array:
        edges = np.round(super().split_panels(low, high, parts))
        full = np.minimum(low + _NODE_COUNT * np.arange(parts + 1)[:, None], high)
        return np.where(high - low <= parts * _NODE_COUNT, full, edges)


def _round_nodes(length: Array) -> Array:
    """Return the Lobatto nodes rounded to integer offsets in [0, `length`)."""
    offsets: Array = np.round((_NODES[:, None] + 1) / 2 * (length - 1))
    offsets[0], offsets[-1] = 0, length - 1
    return offsets


def _compute_sum_weights(lengths: Array) -> Array:
    """Return, for each length, weights for the mean term and the `_TAIL_DEGREES` coefficients."""
    step = 2 / (lengths - 1)
    nodes = _round_nodes(lengths) * step - 1
    to_coefficients = np.linalg.inv(legendre.legvander(nodes.T, _DEGREE))
    # Euler-Maclaurin is exact for polynomials. Odd ones sum to zero.
    sums = np.zeros((len(lengths), _NODE_COUNT))
    sums[:, 0] = lengths
    for degree in range(2, _NODE_COUNT, 2):
        sums[:, degree] = 1
        for order in range(1, degree, 2):
            derivative = comb(degree, order) * perm(degree + order, order) / 2**order
            bernoulli = (-1) ** (order // 2) * 2 * zeta(order + 1) / (2 * np.pi) ** (order + 1)
            sums[:, degree] += 2 * bernoulli * derivative * step**order
    mean = np.einsum("ld,ldm->lm", sums / lengths[:, None], to_coefficients)
    return np.concatenate([mean[:, None], to_coefficients[:, _TAIL_DEGREES]], axis=1)


_LOBATTO_RULE = PanelRule()


class Panels(NamedTuple):
    """The panels of a batch of integrals, along the last axis and in no particular order.

    The log arrays have a leading axis of components if the integrand has one.
    """

    low: Array
    high: Array
    batch_index: Index
    is_final: Array
    """Where rounding noise makes further subdivision useless."""
    log_mass: Array
    """+inf in the outermost panel of a divergent integral."""
    log_error: Array
    log_beyond: Array
    """`(2, P)`: the mass below `low` and above `high`, by linear extrapolation of the log."""
    log_values: Array
    """`(m, P)`: the integrand at the rule's nodes if `keep_values` was set, else `(0, P)`."""

    def take(self, index: Index) -> Panels:
        return Panels(*(field.take(index, axis=-1) for field in self))

    def take_component(self, index: int) -> Panels:
        low, high, batch_index, is_final, *log_arrays = self
        return Panels(low, high, batch_index, is_final, *(logs[index] for logs in log_arrays))

    @staticmethod
    def concatenate(parts: Sequence[Panels]) -> Panels:
        if len(parts) == 1:
            return parts[0]
        return Panels(*(np.concatenate(fields, axis=-1) for fields in zip(*parts, strict=True)))

    def sum_masses(self, batch_size: int) -> tuple[Array, Array]:
        """Return each log integral, and the absolute error of that logarithm."""
        log_total = _sum_by_batch(self.log_mass, self.batch_index, batch_size)
        log_error = _sum_by_batch(self.log_error, self.batch_index, batch_size)
        return log_total, np.logaddexp(0, log_error - log_total)


def integrate_log(
    f: LogIntegrand, edges: Array, rtol: float = 1e-10, components: int = 1
) -> tuple[Array, Array]:
    """Integrate `exp(f)` by adaptive Gauss-Lobatto over each column of increasing `edges`.

    Returns the log integral, +inf if it diverges, and the absolute error of that logarithm. The
    other arguments are as for `refine_panels`.
    """
    edges = np.asarray(edges, dtype=float)
    return _read_integral(refine_panels(f, edges, rtol, components=components), edges.shape[1])


def sum_series_log(
    f: LogIntegrand, edges: Array, rtol: float = 1e-12, components: int = 1
) -> tuple[Array, Array]:
    """Sum `exp(f)` over the integers from the first edge to the last, inclusive.

    Arguments and results are as for `integrate_log`.
    """
    edges = np.array(edges, dtype=float)
    first, stop = np.ceil(edges[0]), np.floor(edges[-1]) + 1
    edges = np.clip(np.ceil(edges), first, np.maximum(stop, first))
    edges[-1] = np.maximum(stop, first)
    panels = refine_panels(f, edges, rtol, rule=_SummationRule(), components=components)
    return _read_integral(panels, edges.shape[1])


@ignore_float_errors
def _read_integral(panels: Panels, batch_size: int) -> tuple[Array, Array]:
    log_total, error = panels.sum_masses(batch_size)
    rounding_error = EPSILON * (8 + np.abs(log_total))
    return log_total, np.where(np.isfinite(log_total), error + rounding_error, 8 * EPSILON)


@ignore_float_errors
def refine_panels(
    log_integrand: LogIntegrand,
    breakpoints: Array,
    rtol: float,
    *,
    min_tail: float | None = None,
    rule: PanelRule = _LOBATTO_RULE,
    components: int = 1,
    keep_values: bool = False,
) -> Panels:
    """Subdivide the panels between `breakpoints` until each integral meets `rtol`.

    `breakpoints` `(k, n)` increase down each column. The first and last may be infinite, and
    panels are then added until the rest is negligible. `components`, the number of integrands,
    reduces the chunk size to bound memory.

    With `min_tail`, the panels form a table of one integrand: each has an error below `rtol` times
    its own mass, or times the fraction `min_tail` of the total if that is larger. Panels that are
    negligible at both endpoints are omitted, so every peak needs a breakpoint near it.
    """
    batch_size, ends = breakpoints.shape[1], _UnboundedEnds(breakpoints)
    is_included = ends.edges[1:] > ends.edges[:-1]
    if min_tail:
        log_cutoff = min(np.log(rtol * min_tail), _LOG_NEGLIGIBLE)
        is_included &= _is_significant(log_integrand, ends.edges, log_cutoff)
    row, batch_index = np.nonzero(is_included)
    if not len(row):
        empty, no_values = np.empty(0), np.empty((len(rule.nodes), 0))
        return Panels(empty, empty, row, empty > 0, empty, empty, no_values[:2], no_values)
    evaluator = _PanelEvaluator(log_integrand, rule, components, keep_values)
    low, high = ends.edges[[row, row + 1], batch_index]
    active = evaluator.evaluate(low, high, batch_index)
    finished = []
    while True:
        batch_index = active.batch_index
        panel_count = np.bincount(batch_index, minlength=batch_size)
        log_total, error = active.sum_masses(batch_size)
        if min_tail:
            log_budget = log_total + np.log(rtol * min_tail)
            log_allowed = np.maximum(active.log_mass + np.log(rtol), log_budget[:, batch_index])
        else:
            log_budget, is_converged = _compute_error_budget(log_total, error, rtol)
            log_share = np.where(is_converged, np.inf, log_budget - np.log(panel_count))
            log_allowed = log_share[:, batch_index]
        has_room = panel_count < rule.max_panels + 20 * len(log_total)
        is_split = (active.log_error > log_allowed).any(axis=0)
        is_split &= ~active.is_final & has_room[batch_index]
        extensions = ends.extend(active, log_total, log_budget)
        added = [evaluator.evaluate(*extension) for extension in extensions]
        if is_split.any():
            parents = active.take(np.flatnonzero(is_split))
            if min_tail:
                parts, max_noise = 2, np.maximum(1e4 * rtol, 64 * EPSILON * np.abs(log_total[0]))
            else:
                # With few panels the call overhead dominates. With many, even a large error that
                # does not decrease counts as noise.
                parts = 4 if len(parents.low) <= 24 else 2
                max_noise = np.where(panel_count > rule.max_panels / 10, 0.05, 1e-6)
            added.append(evaluator.subdivide(parents, parts, max_noise))
        if not added:
            break
        is_refined = np.zeros(batch_size, bool)
        for panels in added:
            is_refined[panels.batch_index] = True
        if not (is_active := is_refined[batch_index]).all():
            finished.append(active.take(np.flatnonzero(~is_active)))
        active = Panels.concatenate([active.take(np.flatnonzero(is_active & ~is_split)), *added])
    panels = Panels.concatenate([*finished, active])
    return panels if evaluator.is_vector else panels.take_component(0)


def _compute_error_budget(log_total: Array, error: Array, rtol: float) -> tuple[Array, Array]:
    """Return the log of each integral's allowed absolute error, and whether it is within that."""
    # A logarithm of magnitude L has an absolute rounding error of L ulps.
    tolerance = np.maximum(rtol, 8 * EPSILON * np.abs(log_total))
    # If that leaves no correct digit in the integral, further refinement is useless.
    tolerance *= np.where(tolerance > 0.1, 64, 1)
    log_budget = log_total + tolerance + np.log(-np.expm1(-tolerance))
    return np.where(np.isfinite(log_total), log_budget, np.inf), ~(error > tolerance)


def _is_significant(log_integrand: LogIntegrand, edges: Array, log_cutoff: float) -> Array:
    """Return which panels may hold exp(`log_cutoff`) of the mass, judged by their endpoints."""
    logs = log_integrand(edges, np.arange(edges.shape[1]))
    log_width = np.log(np.diff(edges, axis=0))
    log_larger = np.maximum(logs[1:], logs[:-1])
    log_min_total = np.fmax.reduce(np.minimum(logs[1:], logs[:-1]) + log_width)
    has_peak = (log_larger == logs.max(axis=0)) & (log_larger > -np.inf)
    is_significant: Array = (log_larger + log_width > log_min_total + log_cutoff) | has_peak
    return is_significant


@dataclass
class _PanelEvaluator:
    """Applies a panel rule to a log integrand."""

    log_integrand: LogIntegrand
    rule: PanelRule
    components: int
    keep_values: bool
    is_vector: bool = False

    def evaluate(self, low: Array, high: Array, batch_index: Index) -> Panels:
        chunks = iter_chunks(len(low), max(_PANEL_CHUNK_SIZE // self.components, 8))
        parts = [self._evaluate_chunk(low[c], high[c], batch_index[c]) for c in chunks]
        return Panels.concatenate(parts)

    def _evaluate_chunk(self, low: Array, high: Array, batch_index: Index) -> Panels:
        nodes = self.rule.compute_nodes(low, high)
        logs = np.asarray(self.log_integrand(nodes, batch_index))
        self.is_vector = logs.ndim == 3
        if not self.is_vector:
            logs = np.broadcast_to(logs, nodes.shape)[None]
        log_max = logs.max(axis=1)
        is_finite = np.isfinite(log_max)
        values = np.exp(logs - np.where(is_finite, log_max, 0)[:, None])
        mean, error = self.rule.estimate_mean(values, low, high)
        log_scale = log_max + np.log(high - low)
        log_mass = np.where(is_finite, log_scale + np.log(np.maximum(mean, 1e-30)), log_max)
        log_error = np.where(is_finite, log_scale + np.log(error), -np.inf)
        component, panel = np.nonzero(error > 1e-3)
        if len(panel):
            unresolved_logs = logs[component, :, panel].T
            log_error[component, panel] += _bound_peak_excess(unresolved_logs, nodes[:, panel])
        is_final, log_beyond = np.zeros(len(low), bool), _extrapolate_mass(logs, nodes)
        kept = logs if self.keep_values else np.empty((len(logs), 0, len(low)))
        return Panels(low, high, batch_index, is_final, log_mass, log_error, log_beyond, kept)

    def subdivide(self, parents: Panels, parts: int, max_noise: Array) -> Panels:
        """Split `parents`. Relative errors under `max_noise` `(n,)` may be rounding noise."""
        edges = self.rule.split_panels(parents.low, parents.high, parts)
        low, high = edges[:-1].ravel(), edges[1:].ravel()
        nonempty = np.flatnonzero(high > low)
        low, high, parent = low[nonempty], high[nonempty], nonempty % len(parents.low)
        children = self.evaluate(low, high, parents.batch_index[parent])
        before, after = (
            np.fmax(panels.log_error - panels.log_mass, -1e300).max(axis=0)
            for panels in (parents, children)
        )
        # If no child improves on its parent, the remaining error is rounding noise.
        is_above_noise = after > np.log(max_noise)[children.batch_index]
        improves = (after < before[parent] - 2.5) | is_above_noise
        is_noise = np.bincount(parent, improves, len(before)) == 0
        is_too_narrow = high - low < 8 * EPSILON * np.maximum(np.abs(low), np.abs(high))
        return children._replace(is_final=is_noise[parent] | is_too_narrow)


def _extrapolate_mass(logs: Array, nodes: Array) -> Array:
    """Return the log mass beyond each end, if the log is linear from the outer two nodes."""
    outer = logs[:, [0, -1]]
    log_drop, spacing = logs[:, [1, -2]] - outer, np.abs(nodes[[1, -2]] - nodes[[0, -1]])
    decay_length = np.where(spacing > 0, spacing / np.maximum(log_drop, 0), np.inf)
    return np.where(outer > -np.inf, outer + np.log(decay_length), -np.inf)


def _bound_peak_excess(logs: Array, nodes: Array) -> Array:
    """Bound how far a concave log integrand can exceed its maximum at `nodes`, `(m, P)`."""
    argmax, column = logs.argmax(axis=0), np.arange(logs.shape[1])
    log_max, interior = logs[argmax, column], np.clip(argmax, 1, len(logs) - 2)
    smaller, larger = np.sort(logs[[interior - 1, interior + 1], column], axis=0)
    # If the support ends on one side, the integrand may increase up to that bound.
    excess = log_max - np.where(np.isinf(smaller), larger, smaller)
    # Next to an endpoint, it is below the secant through the next two nodes.
    for end, first, second in ((0, 1, 2), (len(logs) - 1, -2, -3)):
        slope = (logs[first] - logs[second]) / (nodes[first] - nodes[second])
        extrapolated = logs[first] + slope * (nodes[end] - nodes[first])
        excess = np.where(argmax == end, extrapolated - log_max, excess)
    return np.where(np.isfinite(excess) & (excess > 5), excess, 0)


class _UnboundedEnds:
    """Clips infinite breakpoints, then moves those ends outward in geometrically growing steps."""

    def __init__(self, breakpoints: Array):
        self.is_unbounded = np.isinf(breakpoints[[0, -1]]) & (breakpoints[-1] > breakpoints[0])
        self.edges = _clip_infinite_edges(breakpoints)
        self.positions = self.edges[[0, -1]]
        self.first_step = (self.edges[-1] - self.edges[0]) / 2
        self.step_counts = np.zeros(self.positions.shape)

    def extend(
        self, panels: Panels, log_total: Array, log_budget: Array
    ) -> Iterator[tuple[Array, Array, Index]]:
        """Yield the bounds and batch indices of new panels, and mark divergence in `panels`."""
        for side, edge in enumerate((panels.low, panels.high)):
            if not self.is_unbounded[side].any():
                continue
            position, step_count = self.positions[side], self.step_counts[side]
            is_outermost = edge == position[panels.batch_index]
            outer = np.flatnonzero(is_outermost & self.is_unbounded[side, panels.batch_index])
            index = panels.batch_index[outer]
            has_tail = panels.log_beyond[:, side, outer] > log_budget[:, index] - 5
            is_exhausted = step_count[index] >= _MAX_EXTENSIONS
            if is_exhausted.any():
                # A hugely negative logarithm is too coarse to show decay, but is not divergent.
                diverges = has_tail & is_exhausted & (log_total[:, index] > -1e9)
                panels.log_mass[:, outer] = np.where(diverges, np.inf, panels.log_mass[:, outer])
            is_empty = (log_total[:, index] == -np.inf).all(axis=0)
            seeks_mass = is_empty & (step_count[index] < _MAX_EMPTY_EXTENSIONS)
            index = index[(has_tail.any(axis=0) | seeks_mass) & ~is_exhausted]
            if len(index):
                start = position[index]
                step = np.ceil(self.first_step[index] * _STEP_GROWTH ** step_count[index])
                position[index] = stop = start + step if side else start - step
                step_count[index] += 1
                yield np.minimum(start, stop), np.maximum(start, stop), index


def _clip_infinite_edges(edges: Array) -> Array:
    """Clip infinite edges to the finite range, leaving at least one nonempty panel."""
    finite = np.isfinite(edges)
    if finite.all():
        return edges
    lowest = np.where(finite, edges, np.inf).min(axis=0)
    highest = np.where(finite, edges, -np.inf).max(axis=0)
    all_infinite = lowest > highest
    lowest, highest = np.where(all_infinite, 0, lowest), np.where(all_infinite, 0, highest)
    margin = np.where(lowest == highest, np.maximum(np.ceil(np.abs(lowest) * 1e-9), 2), 0)
    return np.where(finite, edges, np.where(edges < 0, lowest - margin, highest + margin))
