"""Repeat a computation on finer discretizations until two successive results agree."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Refinement[Level, Result]:
    """The results at `level` and at the next finer level, and the change between them.

    Before any refinement, `fine` is `coarse` and `change` is infinite.
    """

    level: Level
    coarse: Result
    fine: Result
    change: float


def refine_to_tolerance[Level, Result](
    compute: Callable[[Level], Result],
    level: Level,
    get_finer_level: Callable[[Level, Refinement[Level, Result]], Level | None],
    measure_change: Callable[[Result, Result], float],
    tolerance: float,
    min_improvement: float | None = None,
) -> Refinement[Level, Result]:
    """Return the first refinement from `level` whose change is within `tolerance`.

    `get_finer_level` receives the current level and the refinement accepted so far, and returns
    None to stop at that refinement. With `min_improvement`, one that misses `tolerance` is accepted
    only if it divides the change by that factor; without it, the last one is accepted.
    """
    coarse = compute(level)
    best = Refinement(level, coarse, coarse, inf)
    while (finer := get_finer_level(level, best)) is not None:
        fine = compute(finer)
        change = measure_change(coarse, fine)
        if min_improvement is None or change <= max(best.change / min_improvement, tolerance):
            best = Refinement(level, coarse, fine, change)
        if change <= tolerance:
            break
        level, coarse = finer, fine
    return best
