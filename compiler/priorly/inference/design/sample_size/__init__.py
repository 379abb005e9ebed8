"""Search for the smallest sample size at which a verdict reaches its target probability."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from priorly.inference.design.plan import DesignPlan, ceil_sizes
from priorly.inference.design.sample_size.fixed_data import FixedDataSearch
from priorly.inference.design.sample_size.power import PowerFunction
from priorly.inference.design.sample_size.search import TIE_TOLERANCE, search_sample_size
from priorly.inference.design.study import PowerTarget
from priorly.numerics.arrays import Array
from priorly.spec.model import FindSize

MAX_SEARCH_SIZE = 1_000_000


class SampleSizeResult(NamedTuple):
    size: int | None
    stable_size: int | None
    evaluated_sizes: Array
    probabilities: Array
    """Shape `(verdicts, evaluated_sizes)`."""


class SampleSizeFinder:
    """Implements `find_size`. A scalar size is that of the smallest group."""

    def __init__(self, plan: DesignPlan, spec: FindSize):
        self.plan, self.spec = plan, spec
        if not 1 <= spec.max <= MAX_SEARCH_SIZE:
            cause = f"`max` must be from 1 to {MAX_SEARCH_SIZE:,}"
            fix = plan.suggest_smaller_size() if spec.max > 1 else "Raise `max`."
            raise spec.location["max"].build_error(cause, fix)
        self.ratios = np.ones(len(plan.groups))
        if spec.ratio:
            shares = plan.order_by_group(spec.ratio, spec.location["ratio"], "share")
            self.ratios = np.array([share or 0 for share in shares], float)
        self.ratios /= self.ratios[self.ratios > 0].min()
        self.verdict = plan.study.verdicts.index(spec.verdict)
        sizes = np.arange(1, int(spec.max) + 1)
        self.candidate_sizes = sizes[plan.is_reachable(spec.scenario, self.allocate_sizes(sizes))]
        if not len(self.candidate_sizes):
            cause = "the data seen are already past `max`"
            raise spec.location["max"].build_error(cause, "Raise `max`.")
        self.fixed_data = FixedDataSearch(plan, spec) if spec.given else None

    def allocate_sizes(self, size: Array) -> Array:
        """Return the group sizes `(…, groups)` for each `size`."""
        return ceil_sizes(np.multiply.outer(size, self.ratios))

    def build_looks(self, size: float) -> Array:
        final, interim = self.allocate_sizes(np.array(size)), self.plan.looks
        earlier = (interim <= final).all(axis=1) & (interim < final).any(axis=1)
        return np.vstack([interim[earlier], final])

    def find_size(self, progress: Callable[[float], None]) -> SampleSizeResult:
        if self.fixed_data:
            sizes = self.allocate_sizes(self.candidate_sizes)
            rows, probabilities = self.fixed_data.evaluate_sizes(sizes, progress)
            evaluated = self.candidate_sizes[rows]
        else:
            assert self.spec.scenario is not None and self.spec.at_least is not None
            target = PowerTarget(self.verdict, self.spec.at_least)
            power_function = PowerFunction(self.plan, self.spec.scenario, self.build_looks, target)
            # Power has a kink at each size from which another interim look applies.
            groups, is_rounded = self.plan.referenced_groups, bool((self.ratios % 1).any())
            kinks = (self.plan.looks[:, groups] / self.ratios[groups]).max(axis=1)
            evaluated, probabilities = search_sample_size(
                power_function, self.candidate_sizes, kinks, is_rounded, progress
            )
        is_sufficient = probabilities[self.verdict] >= (self.spec.at_least or 1) - TIE_TOLERANCE
        is_stable = np.logical_and.accumulate(is_sufficient[::-1])[::-1]
        size = int(evaluated[is_sufficient][0]) if is_sufficient.any() else None
        stable = int(evaluated[is_stable][0]) if is_stable.any() else None
        return SampleSizeResult(size, stable, evaluated, probabilities)
