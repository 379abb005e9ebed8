"""The cases of the sweep: queries on each distribution, reference values and error measures."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from priorly.distributions.continuous.shape_interpolation import MIN_POINTS
from priorly.inference.summary import summarize_distribution
from priorly.numerics.roots import find_root
from sweep.continuous import mp
from sweep.subjects import NAMED, SUBJECTS, ParameterSampler

KINDS = (
    "density",
    "tail",
    "far tail",
    "complement of a tail",
    "mean",
    "sd",
    "median",
    "mode",
    "equal-tailed interval",
    "highest-density region",
    "far quantile",
)
_INTERPOLATED = {"beta", "beta prime", "gamma", "inverse gamma", "Student"}
_DECADE = np.log(10)
_TINY, _HUGE = 1e-300, 1e300


class SweepCase(NamedTuple):
    name: str
    parameters: tuple[float, ...]
    kind: str
    method: str
    argument: float | None
    expected: tuple[float, ...]
    slack: float = 0.0
    """The change in `expected` within the subject's argument tolerance."""


@lru_cache(maxsize=2)
def _build_distribution(name: str, parameters: tuple[float, ...], groups: int = 1) -> Any:
    arguments = parameters if groups == 1 else [np.full(groups, value) for value in parameters]
    return SUBJECTS[name].build(*arguments)


def generate_cases(name: str, count: int, seed: int) -> Iterator[SweepCase]:
    """Yield the cases of `count` parameter sets. priorly only selects the evaluation points."""
    sampler = ParameterSampler(seed)
    for _ in range(count):
        yield from generate_cases_for(
            name, tuple(map(float, SUBJECTS[name].draw(sampler))), sampler
        )


def generate_cases_for(
    name: str, parameters: tuple[float, ...], sampler: ParameterSampler
) -> Iterator[SweepCase]:
    subject = SUBJECTS[name]
    distribution, reference = (
        _build_distribution(name, parameters),
        subject.reference(*map(mp.mpf, parameters)),
    )
    for kind, method, argument, expected, *slack in chain(
        _generate_tail_cases(distribution, reference, sampler, subject.argument_tolerance),
        _generate_quantile_cases(distribution, reference, sampler),
        _generate_summary_cases(distribution, reference, sampler),
    ):
        yield SweepCase(
            name, parameters, kind, method, argument, tuple(map(float, expected)), *slack
        )


def clip_to_support(distribution: Any, reference: Any, x: float) -> float:
    """Return the nearest value to `x` that is inside the support and is a normal double."""
    low, high = reference.support
    if distribution.discrete:
        return float(np.clip(np.nan_to_num(x), low, min(high, 1e15)))
    low, high = max(np.nextafter(low, high), -_HUGE), min(np.nextafter(high, low), _HUGE)
    return float(np.clip(x if abs(x) > _TINY else _TINY, low, high))


def find_tail_point(distribution: Any, log_tail: float, upper: bool) -> float:
    def compute_residual(z: Any, _: Any) -> Any:
        x = z if distribution.discrete else distribution.from_unconstrained(z)[0]
        return log_tail - distribution.logsf(x) if upper else distribution.logcdf(x) - log_tail

    if distribution.discrete:
        low, high = distribution.support()
        return find_root(
            compute_residual, low, np.minimum(high - 1, 1e6), distribution.mean(), integer=True
        ).item()
    breakpoints = distribution.get_breakpoints()
    z = find_root(compute_residual, -1e7, 1e7, breakpoints[-1 if upper else 0], rtol=1e-3)
    return distribution.from_unconstrained(z)[0].value.item()


def _generate_tail_cases(
    distribution: Any, reference: Any, sampler: ParameterSampler, rounding: Callable[[float], float]
) -> Iterator[Any]:
    for upper in (False, True):
        for decades in (sampler.log_uniform(0.3, 10), sampler.log_uniform(10, 1e4)):
            x = clip_to_support(
                distribution, reference, find_tail_point(distribution, -decades * _DECADE, upper)
            )
            # A point within the argument tolerance of a bound may be outside the support.
            is_interior = distribution.discrete or min(
                abs(x - bound) for bound in reference.support
            ) > 2 * rounding(x)
            if not (is_interior and x < reference.support[1]):
                continue
            if min(tails := reference.log_tails(x)) > -10_000 * _DECADE:
                log_density, shift = (
                    reference.logpdf(x),
                    0 if distribution.discrete else rounding(x),
                )
                log_change = (
                    shift and (reference.logpdf(x + mp.mpf(shift) * 1e-9) - log_density) * 1e9
                )
                yield "density", "logpdf", x, [log_density], float(abs(log_change))
                for method, tail in zip(("logcdf", "logsf"), tails, strict=True):
                    kind = "tail" if tail > np.log(_TINY) else "far tail"
                    kind = kind if tail == min(tails) else "complement of a tail"
                    yield kind, method, x, [tail], float(shift * mp.exp(log_density - tail))


def _compute_expected_quantile(distribution: Any, reference: Any, q: float, upper: bool) -> float:
    actual = distribution.quantile(q, upper).value.item()
    x = clip_to_support(distribution, reference, actual)
    expected = reference.quantile_near(x, q, upper)
    # Beyond the float range, only the direction of the overflow can be checked.
    return actual if x != actual and mp.sign(expected - x) == np.sign(actual - x) else expected


def _generate_quantile_cases(
    distribution: Any, reference: Any, sampler: ParameterSampler
) -> Iterator[Any]:
    for method, upper in (("ppf", False), ("isf", True)):
        q = sampler.log_uniform(1e-12 if distribution.discrete else _TINY, 1e-3)
        yield (
            "far quantile",
            method,
            q,
            [_compute_expected_quantile(distribution, reference, q, upper)],
        )


def _generate_summary_cases(
    distribution: Any, reference: Any, sampler: ParameterSampler
) -> Iterator[Any]:
    level = float(sampler.random.choice([0.05, 0.5, 0.9, 0.95, 0.99, 0.999999]))
    mean, sd = reference.mean_and_sd()
    yield "mean", "mean", level, [mean]
    yield "sd", "sd", level, [sd]
    yield (
        "median",
        "median",
        level,
        [_compute_expected_quantile(distribution, reference, 0.5, False)],
    )
    yield "mode", "mode", level, [reference.mode()]
    bounds = [
        _compute_expected_quantile(distribution, reference, (1 - level) / 2, upper)
        for upper in (False, True)
    ]
    yield "equal-tailed interval", "eti", level, bounds
    bounds = _flatten_bounds(distribution.hdi(level).bounds).tolist()
    if np.isnan(bounds).any():
        yield "highest-density region", "hdi", level, [np.inf, np.inf]
    elif distribution.discrete or _is_resolvable(distribution, reference, bounds):
        yield "highest-density region", "hdi", level, reference.region_near(bounds, level)
    if distribution.discrete:
        yield "highest-density region", "hdi_mass", level, [reference.mass_of(bounds)]


def _is_resolvable(distribution: Any, reference: Any, bounds: list[float]) -> bool:
    """Whether doubles resolve the region well enough to measure its mass."""
    free = [x for x in bounds if x not in reference.support or np.isinf(x)]
    is_wide = all(b - a > 1e-11 * abs(a) for a, b in pairwise(bounds))
    return (
        is_wide
        and bool(free)
        and all(clip_to_support(distribution, reference, x) == x for x in free)
    )


def _flatten_bounds(bounds: Any) -> Any:
    """Return the bounds of the first group's intervals."""
    return bounds[0, : max(np.isfinite(bounds[0, :, 0]).sum(), 1)].ravel()


def _compute_actual(case: SweepCase, groups: int) -> list[float]:
    distribution = _build_distribution(case.name, case.parameters, groups)
    if case.method in ("logpdf", "logcdf", "logsf", "ppf", "isf"):
        return [getattr(distribution, case.method)(case.argument)[0]]
    actual = summarize_distribution(distribution, case.argument)[case.method]
    return list(_flatten_bounds(actual.bounds) if case.method == "hdi" else np.ravel(actual[0]))


def compute_priorly_error(case: SweepCase) -> float:
    """Return the larger error of a single group and, if it is interpolated, of a large batch."""
    in_bulk = case.method in ("median", "eti", "hdi") and case.name in _INTERPOLATED
    return max(
        compute_error(case, _compute_actual(case, n))
        for n in ((1, MIN_POINTS) if in_bulk else (1,))
    )


def get_tolerance(case: SweepCase) -> float:
    return 1e-10 if case.name in NAMED else 1e-8


def compute_error(case: SweepCase, values: list[float]) -> float:
    """Return the relative error, capped at 1; for a probability near 1, that of the complement."""
    if len(values) != len(case.expected):
        return 1.0
    expected, actual = np.array(case.expected), np.array(values, dtype=float)
    with np.errstate(all="ignore"):
        scale = {"logpdf": 1, "logcdf": np.minimum(-expected, 1), "logsf": np.minimum(-expected, 1)}
        excess = np.maximum(np.abs(actual - expected) - case.slack, 0)
        errors = excess / np.maximum(scale.get(case.method, np.abs(expected)), _TINY)
    undefined = np.isnan(actual) & np.isnan(expected) & (case.method in ("mean", "sd", "mode"))
    return float(np.where((actual == expected) | undefined, 0, np.fmin(errors, 1)).max())
