"""Helpers for distributions built from other distributions."""

import numpy as np

from priorly.distributions.base import Distribution
from priorly.numerics.arrays import Array, Index
from priorly.numerics.quadrature import log_sum_exp

METHODS = ("closed form", "sum", "quadrature", "qmc")
"""The computation methods, from most to least exact."""


def broadcast_group_index(
    shape: tuple[int, ...], group_count: int
) -> tuple[tuple[int, ...], Index]:
    """Return `shape` broadcast against `group_count` groups, and each element's group, flat."""
    shape = np.broadcast_shapes(shape, (group_count,))
    return shape, np.broadcast_to(np.arange(group_count), shape).ravel()


def normalize_log_weights(log_weights: Array) -> Array:
    """Normalize `log_weights`, `(k, n)`, keeping weights near 1 accurate; NaN if all are 0."""
    logs = np.asarray(log_weights, dtype=float).reshape(len(log_weights), -1)
    with np.errstate(all="ignore"):
        logs = logs - logs.max(axis=0)
        is_largest = np.arange(len(logs))[:, None] == logs.argmax(axis=0)
        result: Array = logs - np.log1p(np.where(is_largest, 0, np.exp(logs)).sum(axis=0))
    return result


def compute_mixture_mean(log_weights: Array, means: Array) -> Array:
    """Return the mean of a mixture; infinite if any infinite mean has nonzero weight."""
    with np.errstate(all="ignore"):
        terms = np.where(np.isfinite(means), np.exp(log_weights) * means, means)
        mean: Array = np.where(log_weights == -np.inf, 0, terms).sum(axis=0)
    return mean


def compute_mixture_sd(log_weights: Array, means: Array, sds: Array) -> Array:
    """The standard deviation of a mixture, by the law of total variance."""
    mean = compute_mixture_mean(log_weights, means)
    with np.errstate(all="ignore"):
        rms_deviations = np.hypot(sds, np.where(np.isfinite(mean), means - mean, 0))
        terms = np.where(log_weights == -np.inf, -np.inf, log_weights + 2 * np.log(rms_deviations))
        return np.where(np.isnan(mean), np.nan, np.exp(log_sum_exp(terms) / 2))


def get_least_exact_method(*distributions: Distribution) -> str:
    """Return the least exact `method` among `distributions`."""
    return max((distribution.method for distribution in distributions), key=METHODS.index)
