"""Evaluate a comparison in many simulated studies with a polynomial surrogate of its margin.

The margin is smooth in the statistics. A fit to a sample classifies the studies whose predicted
margin is large relative to the residual; the remainder are sampled and fitted again.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations_with_replacement

import numpy as np

from priorly.expressions.nodes import Node
from priorly.family.statistics import INTERNAL_STATISTICS, Statistics
from priorly.inference.design.study import QUERY_CHUNK_SIZE, Study
from priorly.model.base import ParameterDistribution
from priorly.numerics.arrays import Array, Index

_MAX_TERMS, _SAMPLE_PER_TERM, _MIN_SAMPLE_SIZE = 70, 3, 60
_SAFETY_FACTOR, _MAX_LEVERAGE = 4, 10
_MIN_CLASSIFIED_FRACTION = 0.3
"""The fraction of studies that a fit must classify for another to be tried."""


type SimulatedData = Mapping[int, Sequence[Statistics]]
"""Each group's data in many studies; in several batches only if they are not additive."""


def compute_posteriors(
    study: Study, observed: SimulatedData, index: Index
) -> dict[int, ParameterDistribution]:
    posteriors = {group: study.initial_distributions[group] for group in observed}
    for group, batches in observed.items():
        for batch in batches:
            posteriors[group] = posteriors[group].update(batch.take(index))
    return posteriors


def classify_with_surrogate(
    study: Study, comparison: Node, observed: SimulatedData, active_index: Index
) -> Array:
    """Return whether `comparison` holds in each study of `active_index`."""
    observed = {group: observed[group] for group in study.comparisons[comparison]}
    batches = (batch for batches in observed.values() for batch in batches)
    columns = (c for b in batches for n, c in b.columns.items() if n not in INTERNAL_STATISTICS)
    rows = (column[active_index].reshape(len(active_index), -1).T for column in columns)
    features = np.vstack([np.zeros(len(active_index)), *rows])

    def evaluate_exactly(index: Index) -> tuple[Array, Array]:
        """Evaluate each distinct set of statistics once, since small counts repeat."""
        subset = features[:, index]
        _, first, inverse = np.unique(subset, return_index=True, return_inverse=True, axis=1)
        chunks = np.array_split(active_index[index[first]], len(first) // QUERY_CHUNK_SIZE + 1)
        posteriors = (compute_posteriors(study, observed, chunk) for chunk in chunks)
        results = (study.evaluate_comparison(comparison, chunk) for chunk in posteriors)
        holds, margin = (np.concatenate(part)[inverse] for part in zip(*results, strict=True))
        return holds, margin

    holds = np.zeros(len(active_index), bool)
    remaining = np.random.default_rng(0).permutation(len(active_index))
    while (terms := _build_design_matrix(features[:, remaining])) is not None:
        sample_size = max(_SAMPLE_PER_TERM * terms.shape[1], _MIN_SAMPLE_SIZE)
        sample = evaluate_exactly(remaining[:sample_size])
        is_certain, predicted = _predict_comparison(terms, *sample)
        holds[remaining[is_certain]], remaining = predicted[is_certain], remaining[~is_certain]
        if is_certain.mean() < _MIN_CLASSIFIED_FRACTION:
            break
    if len(remaining):
        holds[remaining] = evaluate_exactly(remaining)[0]
    return holds


def _build_design_matrix(features: Array) -> Array | None:
    """Return polynomial terms `(studies, terms)`; None if a fit would not save evaluations."""
    if features.shape[1] < 10 * _MIN_SAMPLE_SIZE or not np.isfinite(features**2).all():
        return None
    features = features[np.ptp(features, axis=1) > 0]
    scaled = (features.T - features.mean(axis=1)) / np.ptp(features, axis=1)
    variances, directions = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    is_nondegenerate = variances > 1e-9
    axes = [*(scaled @ (directions[:, is_nondegenerate] / np.sqrt(variances[is_nondegenerate]))).T]
    terms: dict[tuple[int, ...], Array] = {(): np.ones(len(scaled))}
    for degree in (1, 2, 3):
        powers = list(combinations_with_replacement(range(len(axes)), degree))
        if len(terms) + len(powers) > min(_MAX_TERMS, len(scaled) / _SAMPLE_PER_TERM / 4):
            break
        terms |= {power: terms[power[:-1]] * axes[power[-1]] for power in powers}
    return np.array(list(terms.values())).T


def _predict_comparison(terms: Array, holds: Array, margin: Array) -> tuple[Array, Array]:
    """Fit `margin` of the first studies; return where its sign is certain, and the prediction."""
    sign = 1 if np.array_equal(holds, margin > 0) else -1
    pseudoinverse = np.linalg.pinv(terms[: len(holds)])
    if not np.isfinite(margin).all() or np.any((holds != (sign * margin > 0)) & (margin != 0)):
        return np.zeros(len(terms), bool), np.zeros(len(terms), bool)
    fitted = terms @ (pseudoinverse @ margin)
    leverage = ((terms @ (pseudoinverse @ pseudoinverse.T)) * terms).sum(axis=1)
    max_residual = np.abs(fitted[: len(holds)] - margin).max() + 1e-9 * np.abs(margin).max()
    # A margin that is flat in the sample may still have steps elsewhere.
    is_smooth = len(np.unique(margin)) > len(margin) / 2
    is_clear = np.abs(fitted) > _SAFETY_FACTOR * max_residual * np.sqrt(1 + leverage)
    return is_smooth & is_clear & (leverage < _MAX_LEVERAGE), sign * fitted > 0
