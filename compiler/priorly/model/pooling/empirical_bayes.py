"""Empirical Bayes: maximises the marginal likelihood over the conjugate prior's parameters."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from priorly.model.pooling.evidence import PooledEvidence
from priorly.numerics.arrays import Array

_MAX_SCANNED_GROUPS = 1500
"""The subsample size for the grid scan. The final Newton iteration uses all groups."""
_SCAN_STEP = 0.4
_STENCIL = np.arange(-2.0, 3.0)
_TO_QUARTIC = np.linalg.inv(np.vander(_STENCIL, increasing=True))
_STENCIL_STEP = 0.002
"""In standard errors."""
_MIN_VARIANCE_RATIO = 1e-20
"""The squared ratio of dispersion to group standard error that represents 0."""


class EvidenceMaximum(NamedTuple):
    log_evidence: float
    location: float
    dispersion: float
    """0 at complete pooling."""


def maximise_evidence(evidence: PooledEvidence) -> EvidenceMaximum | None:
    """Scan the profile likelihood of the dispersion, then refine its peaks by Newton's method.

    Returns None if the supremum is at an infinite dispersion.
    """
    subsample = evidence.get_subsample(_MAX_SCANNED_GROUPS)
    min_error = np.min(subsample.errors[subsample.is_informative])
    pooled_estimate = subsample.profile_location(np.array([1e-8 * min_error]))
    scale = evidence.width_to_dispersion(pooled_estimate.width[0], pooled_estimate.location[0])
    max_dispersion = evidence.max_dispersion / 100
    dispersions = scale * np.sinh(np.arange(1e-6, np.arcsinh(max_dispersion / scale), _SCAN_STEP))
    locations, widths, profile = subsample.profile_location(dispersions, tolerance=0.02)
    if profile[-1] > profile.max() - 1e-3:
        return None
    padded = np.pad(profile, 1, constant_values=-np.inf)
    peaks = np.flatnonzero((profile >= padded[:-2]) & (profile > padded[2:]))
    # A subsample's profile is approximate, so every peak within `margin` is refined.
    margin = 1 if subsample is evidence else 0.05 * evidence.counts.sum()
    peaks = peaks[np.argsort(-profile[peaks])[:3]]
    peaks = peaks[profile[peaks] > profile.max() - margin]
    group_scale = scale * np.sqrt(evidence.counts[evidence.is_informative].sum())
    maxima = []
    for peak in peaks:
        start = _refine_maximum(
            subsample, group_scale, locations[peak], widths[peak], dispersions[peak]
        )
        if subsample is not evidence:
            start = _refine_maximum(
                evidence, group_scale, start.location, widths[peak], start.dispersion
            )
        maxima.append(start)
    return max(maxima)


def _refine_maximum(
    evidence: PooledEvidence, scale: float, location: float, width: float, dispersion: float
) -> EvidenceMaximum:
    """Apply Newton's method in the location and log(1 + (dispersion / `scale`)²) >= 0.

    In that coordinate the evidence is smooth up to complete pooling at 0.
    """

    def log_evidence(points: Array) -> Array:
        ratio = np.sqrt(np.expm1(np.maximum(points[1], _MIN_VARIANCE_RATIO)))
        return evidence(points[0], scale * ratio)

    point = np.array([location, np.log1p((dispersion / scale) ** 2)])
    errors = np.array([width, 1 / np.sqrt(evidence.counts.sum())])
    previous, best = point, -np.inf
    for _ in range(200):
        stencil_steps = _STENCIL_STEP * errors
        # Near the boundary, the stencil is one-sided.
        shift = max(2 - point[1] / stencil_steps[1], 0)
        # Five points along each axis, then two diagonal ones for the mixed derivative.
        offsets = [[*_STENCIL, *[0] * 5, 1, -1], [*[0] * 5, *(_STENCIL + shift), 1, 1]]
        values = log_evidence(point[:, None] + stencil_steps[:, None] * offsets)
        if not values[2] > best - 1e-6:
            point = (point + previous) / 2
            continue
        previous, best = point, values[2]
        along_location, along_dispersion, diagonal = np.split(values - best, [5, 10])
        location_fit, dispersion_fit = _TO_QUARTIC @ along_location, _TO_QUARTIC @ along_dispersion
        first, second = (
            polynomial.polyval(-shift, polynomial.polyder(dispersion_fit, k)) for k in (1, 2)
        )
        mixed = (diagonal[0] - diagonal[1] - along_location[3] + along_location[1]) / 2
        gradient = np.array([location_fit[1], first]) / _STENCIL_STEP
        curvature = -np.array([[2 * location_fit[2], mixed], [mixed, second]]) / _STENCIL_STEP**2
        step = _compute_newton_step(gradient, curvature, -point[1] / errors[1])
        step /= max(1, abs(step[1] * errors[1]))
        point = np.maximum(point + step * errors, [-np.inf, 0])
        if step[1] <= -previous[1] / errors[1]:
            point[1] = 0
        rescale = np.clip(np.abs(np.diag(curvature)) ** -0.5, 0.01, 100)
        if np.abs(step / rescale).max() < 1e-5 and rescale.min() > 0.3:
            break
        errors = np.minimum(errors * rescale, [np.inf, 1])
    return EvidenceMaximum(float(best), float(point[0]), scale * float(np.sqrt(np.expm1(point[1]))))


def _compute_newton_step(gradient: Array, curvature: Array, min_step: float) -> Array:
    """Return an ascent step whose second component is at least `min_step`."""
    pivot, mixed = max(abs(curvature[0, 0]), 1e-8), curvature[0, 1]
    schur_complement = max(abs(curvature[1, 1] - mixed**2 / pivot), 1e-8)
    second = max((gradient[1] - mixed * gradient[0] / pivot) / schur_complement, min_step)
    return np.array([(gradient[0] - mixed * second) / pivot, second])
