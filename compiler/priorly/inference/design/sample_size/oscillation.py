"""Bounds on the sawtooth oscillation of power in the sample size, for integer statistics."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from priorly.inference.design.boundary.intervals import compute_verdict_probabilities
from priorly.inference.design.methods.single_look import SingleLook
from priorly.numerics.arrays import Array
from priorly.numerics.special import ignore_float_errors

_PHASES = np.arange(8)[:, None, None] / 8
_SAFETY_FRACTION = 0.3
"""Added to the amplitude, because it is measured at only a few phases."""
_JUMP_THRESHOLD = 0.5
_SMALL_COUNT_ALLOWANCE = 0.05
"""The probability of an interval that appears or vanishes, at an sd of one count."""


@dataclass(frozen=True)
class PowerOscillation:
    """For one verdict at one size. The last axis runs over the control's statistic."""

    rows: Array
    weights: Array
    probabilities: Array
    """The verdict's probability given each row."""
    crossings: Array
    steps: Array
    """The gain in total probability if a crossing increases by one count."""
    sd: float

    @property
    def amplitude(self) -> float:
        """The change in probability if all crossings move by one count."""
        return float(np.abs(self.steps).sum())

    @cached_property
    def deviation_bounds(self) -> tuple[float, float]:
        """The maximum decrease and increase in probability over the phases of the crossings."""
        fractions = (np.nan_to_num(self.crossings, posinf=0, neginf=0) + _PHASES) % 1
        rounding_loss = (self.steps * fractions).sum(axis=-1)
        lower = (rounding_loss.max(axis=0) - rounding_loss[0]).sum()
        higher = (rounding_loss[0] - rounding_loss.min(axis=0)).sum()
        allowance = _SAFETY_FRACTION * (lower + higher + self.amplitude / self.sd)
        allowance += _SMALL_COUNT_ALLOWANCE / self.sd**4
        if len(self.rows) > 1:
            # Rows are integers too: allow for odd-even imbalance, and for jumps between rows.
            allowance += 2 * abs(self.weights * self.probabilities @ (-1) ** self.rows)
            allowance += self.weights[1:] @ (np.abs(np.diff(self.probabilities)) > _JUMP_THRESHOLD)
        return lower + allowance, higher + allowance

    def bound_change(
        self, later: PowerOscillation, size_step: float, rounding_step: float
    ) -> float:
        """Bound the change in probability up to the nearby size of `later`; tight for rare events.

        `size_step` and `rounding_step`, to which group sizes are rounded, are relative to this
        size.
        """
        _, index, later_index = np.intersect1d(self.rows, later.rows, return_indices=True)
        if len(self.crossings) != len(later.crossings):
            return np.inf
        low, high = np.sort([self.crossings[:, index], later.crossings[:, later_index]], axis=0)
        allowance = (high - low) / 4 + (np.abs(high) + 1) * (size_step**2 + rounding_step)
        passed = np.nan_to_num(np.floor(high + allowance) - np.floor(low - allowance), posinf=0)
        steps = np.maximum(np.abs(self.steps[:, index]), np.abs(later.steps[:, later_index]))
        changes = np.abs(self.probabilities[index] - later.probabilities[later_index])
        drift = self.weights[index] @ changes
        return float((passed * steps).sum() + drift + 1 - self.weights[index].sum())


@ignore_float_errors
def compute_oscillations(look: SingleLook, verdict: int) -> list[PowerOscillation]:
    """Return one for each size of `look`, whose statistic must be an integer."""
    rows, probabilities = look.rows, look.conditional[verdict, 0]
    crossings = np.concatenate([arm.edges[1:-1] for arm in look.arms])
    steps = np.concatenate([_compute_steps(look, arm, verdict) for arm in range(len(look.arms))])
    steps = np.where(np.isfinite(crossings), steps * rows.weights, 0)
    sds = np.min([extent.sd for extent in look.ranges.values()], axis=0)
    by_size = np.split(np.arange(len(probabilities)), rows.starts[1:])
    oscillations = []
    for index, sd in zip(by_size, sds, strict=True):
        finite = np.ix_(np.isfinite(crossings[:, index]).any(axis=1), index)
        by_row = rows.positions[index], rows.weights[index], probabilities[index]
        oscillations.append(PowerOscillation(*by_row, crossings[finite], steps[finite], sd))
    return oscillations


def _compute_steps(look: SingleLook, arm_index: int, verdict: int) -> Array:
    """Return the verdict's gain in probability by row as each crossing rises by one count."""
    arm, masses, size_index = look.arms[arm_index], look.masses.copy(), look.rows.size_index
    masses[arm_index] = np.eye(len(arm.edges) - 1)[:, None].repeat(len(size_index), axis=1)
    by_interval = compute_verdict_probabilities(look.study, look.arms, masses)[verdict].T
    distribution = look.distributions[look.study.pairs[arm_index][0]].take(size_index)
    cutoffs = arm.cutoffs[1:-1]
    log_mass = np.maximum(distribution.logpdf(cutoffs), distribution.logpdf(cutoffs + 1))
    steps: Array = -np.diff(by_interval, axis=0) * np.exp(log_mass)
    return steps
