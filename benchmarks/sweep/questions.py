"""Queries and comparisons run through `priorly.run`, each with its reference value."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np

import priorly
from sweep import contrasts
from sweep.continuous import mp
from sweep.contrasts import ContrastReference, ReferenceArm
from sweep.grid import clip_to_support, find_tail_point
from sweep.identities import (
    IDENTITIES,
    Spec,
    build_beta_spec,
    build_gamma_spec,
    build_grouped_spec,
    build_normal_spec,
)
from sweep.subjects import NAMED, ParameterSampler

KINDS = (
    "probability",
    "far tail",
    "mean",
    "sd",
    "median",
    "mode",
    "equal-tailed interval",
    "highest-density region",
    "P(best)",
    "expected loss",
)
_TINY = 1e-300


class QueryCheck(NamedTuple):
    kind: str
    description: str
    actual: float
    expected: float
    method: str
    reported_error: float = inf
    """The error bound reported with the answer."""
    floor: float = _TINY
    """The minimum denominator of the relative error, for quantities of either sign."""
    slack: float = 0.0
    """The change in `expected` caused by rounding the query's constants to doubles."""

    @property
    def abs_error(self) -> float:
        same = self.actual == self.expected or (np.isnan(self.actual) and np.isnan(self.expected))
        return (
            0.0
            if same
            else float(np.fmin(max(abs(self.actual - self.expected) - self.slack, 0), inf))
        )

    @property
    def error(self) -> float:
        """The relative error, capped at 1."""
        size = self.floor if self.kind == "far tail" else max(abs(self.expected), self.floor)
        return self.abs_error and float(np.fmin(self.abs_error / size, 1))

    @property
    def passed(self) -> bool:
        tolerance = 1e-8 if self.method == "quadrature" else 1e-10
        return (
            self.error <= tolerance
            and self.abs_error <= self.reported_error + _TINY
            and self.method != "qmc"
        )


def to_float(value: Any) -> float:
    return nan if value is None else float(value)


def run_query(spec: Spec, question: str) -> Any:
    return priorly.run({**spec, "questions": {"q": question}}).to_dict()["answers"]["q"]


def _describe_query(spec: Spec, question: str) -> str:
    return f"{question} of {spec.get('prior', spec)}"


def check_summary(
    spec: Spec, quantity: str, reference: Any, offset: float = 0, signed: bool = False
) -> Iterator[QueryCheck]:
    """Check the summary of `quantity`, which is `offset` plus a `reference` variable."""
    answer = run_query(spec, quantity)
    low, high = map(to_float, answer["eti"])
    floor = high - low if signed and high - low < inf else _TINY

    def build_check(kind: str, actual: Any, expected: Any) -> QueryCheck:
        description, reported_error = _describe_query(spec, quantity), to_float(answer["error"])
        return QueryCheck(
            kind,
            description,
            to_float(actual),
            float(expected + offset),
            answer["method"],
            reported_error,
            floor,
        )

    def check_quantile(kind: str, actual: Any, q: float, upper: bool) -> Iterator[QueryCheck]:
        if _is_resolved(x := to_float(actual) - offset, reference, offset):
            yield build_check(kind, actual, reference.quantile_near(x, q, upper))

    mean, sd = reference.mean_and_sd()
    yield build_check("mean", answer["mean"], mean)
    yield build_check("sd", answer["sd"], sd - offset)._replace(floor=_TINY)
    yield from check_quantile("median", answer["median"], 0.5, False)
    yield from check_quantile("equal-tailed interval", low, 0.025, False)
    yield from check_quantile("equal-tailed interval", high, 0.025, True)
    if isinstance(reference, ContrastReference):
        yield build_check(
            "mode", answer["mode"], reference.mode_near(answer["mode"] - offset, high - low)
        )
    else:
        yield build_check("mode", answer["mode"], reference.mode())
    bounds = [to_float(bound) for piece in answer["hdi"] or [[None]] for bound in piece]
    free = [bound - offset for bound in bounds if bound - offset not in reference.support]
    if np.isnan(bounds).any():
        yield build_check("highest-density region", nan, inf)
    elif (
        free
        and np.isfinite(bounds).all()
        and all(_is_resolved(bound, reference, offset) for bound in free)
    ):
        expected = reference.region_near([bound - offset for bound in bounds], 0.95)
        yield from (
            build_check("highest-density region", *pair)
            for pair in zip(bounds, expected, strict=True)
        )


def _is_resolved(x: float, reference: Any, offset: float) -> bool:
    """Return whether `x` is far enough from the bounds, in ulps, for a Newton step."""
    rounding = 1e-11 * (abs(x) + abs(offset)) + _TINY
    return np.isnan(x) or (
        abs(x) < 1 / _TINY and all(abs(x - bound) > rounding for bound in reference.support)
    )


def check_tail(
    spec: Spec, event: str, log_expected: Any, slack: float = 0, allow_missing_log: bool = False
) -> QueryCheck:
    """Check P(`event`); `slack` is relative. Without `log10`, the stated error must hold."""
    answer, description = run_query(spec, f"P({event})"), _describe_query(spec, event)
    is_missing = allow_missing_log and answer["log10"] is None
    if log_expected < np.log(_TINY) and not is_missing:
        actual = to_float(answer["log10"]) * np.log(10)
        return QueryCheck(
            "far tail", description, actual, float(log_expected), answer["method"], inf, 1, slack
        )
    probability = float(mp.exp(log_expected))
    return QueryCheck(
        "probability",
        description,
        answer["value"],
        probability,
        answer["method"],
        answer["error"],
        1 if is_missing else _TINY,
        slack * probability,
    )


def check_identity(name: str, sampler: ParameterSampler) -> Iterator[QueryCheck]:
    spec, quantity, named, parameters, offset = IDENTITIES[name](sampler)
    reference = NAMED[named].reference(*map(mp.mpf, parameters))
    yield from check_summary(spec, quantity, reference, offset, reference.support[0] + offset < 0)
    distribution = NAMED[named].build(*map(float, parameters))
    for upper in (False, True):
        decades = sampler.log_uniform(*((0.3, 10) if sampler.random.random() < 0.4 else (10, 1e4)))
        x = clip_to_support(
            distribution, reference, find_tail_point(distribution, -decades * np.log(10), upper)
        )
        x = mp.mpf(threshold := x + offset) - offset
        if (
            reference.support[0] < x < reference.support[1]
            and (log := reference.log_tails(x)[upper]) > -23_000
        ):
            slack = float(2e-15 * abs(threshold) * mp.exp(reference.logpdf(x) - log))
            yield check_tail(spec, f"{quantity} {'<>'[upper]} {threshold!r}", log, slack)


def check_far_tails(name: str, sampler: ParameterSampler) -> Iterator[QueryCheck]:
    """Check thresholds across the float range. A missing `log10` is not a failure."""
    spec, quantity, named, parameters, offset = IDENTITIES[name](sampler)
    reference = NAMED[named].reference(*map(mp.mpf, parameters))
    for size in (
        sampler.log_uniform(1e-300, 1e300),
        sampler.log_uniform(1e-300, 1e-200) ** -1,
        1e-300,
    ):
        threshold = size * (-1 if reference.support[0] < 0 and sampler.random.random() < 0.5 else 1)
        if not reference.support[0] < (x := mp.mpf(threshold) - offset) < reference.support[1]:
            continue
        # This far out, the log tail equals the log density to double precision.
        if (log := reference.logpdf(x)) < -1e22:
            upper = reference.axis.to_z(x) > reference.components[0].argmax
        else:
            log = min(tails := reference.log_tails(x))
            upper = tails[1] == log
        event = f"{quantity} {'<>'[upper]} {threshold!r}"
        yield check_tail(
            spec,
            event,
            log,
            float(abs(log) * (1e-12 if log > -1e12 else 1e-10)),
            allow_missing_log=True,
        )


def draw_arms(sampler: ParameterSampler, count: int) -> list[ReferenceArm]:
    """Posteriors after counts of any size, often with no events, in arms of any sizes."""
    is_beta, prior = sampler.random.random() < 0.6, float(sampler.random.choice([0.5, 1]))
    events, unit = sampler.log_uniform(0.5, 1e5), sampler.unit()
    probability = (
        sampler.log_uniform(1e-9, 0.1)
        if sampler.random.random() < 0.4
        else sampler.random.uniform(0.05, 0.7)
    )
    arms = []
    for _ in range(count):
        expected = events * (sampler.log_uniform(1e-3, 1) if sampler.random.random() < 0.3 else 1)
        size = np.ceil(expected / probability) + 1
        observed = min(sampler.random.poisson(expected), size - 1) * (sampler.random.random() > 0.1)
        arms.append(
            ReferenceArm(
                is_beta, observed + prior, size - observed + prior if is_beta else size * unit
            )
        )
    return [ReferenceArm(is_beta, float(a), float(b)) for _, a, b in arms]


def build_spec(arms: Sequence[ReferenceArm], mirrored: bool = False) -> tuple[Spec, str]:
    """Return the spec and its parameter's name. `mirrored` swaps successes and failures."""
    shapes = [arm[:0:-1] if mirrored else arm[1:] for arm in arms]
    return (
        (build_beta_spec(*shapes), "p") if arms[0].is_beta else (build_gamma_spec(*shapes), "rate")
    )


def check_contrast(
    scale: str, arms: Sequence[ReferenceArm], mirrored: bool = False
) -> Iterator[QueryCheck]:
    spec, name = build_spec(arms, mirrored)
    a, b = (f"(1 - {name}[{g}])" if mirrored else f"{name}[{g}]" for g in "ab")
    quantity, offset = {
        "plain": ("p[b] - p[a]" if mirrored else f"{a} - {b}", 0),
        "log": (f"{a} / {b} - 1", -1),
        "logit": (f"({a} / (1 - {a})) / ({b} / (1 - {b}))", 0),
    }[scale]
    reference = ContrastReference(arms[0], arms[1], scale)
    yield from check_summary(spec, quantity, reference, offset, scale != "logit")
    level = float(scale != "plain")
    if (log := reference.log_tails(level)[1]) > np.log(1e-6):
        yield check_tail(spec, f"{quantity} > {level + offset}", log, 1e-11)


def _check_random_contrast(scale: str, sampler: ParameterSampler) -> Iterator[QueryCheck]:
    while not (arms := draw_arms(sampler, 2))[0].is_beta and scale == "logit":
        pass
    return check_contrast(scale, arms, arms[0].is_beta and sampler.random.random() < 0.3)


def check_ranking(
    spec: Spec,
    compare: Spec,
    probabilities: Sequence[Any],
    losses: Sequence[Any],
    min_probability: float = _TINY,
) -> Iterator[QueryCheck]:
    """Check `compare`, except P(best) below `min_probability` and near-certain winners' losses."""
    names = ["compare.p_best", "compare.expected_loss", "compare.error", "compare.method"]
    table = priorly.run({**spec, "compare": compare}).table(names)
    description = _describe_query(spec, f"compare {compare}")[:500]
    for *expected, probability, loss, reported_error, method in zip(
        probabilities, losses, *map(table.get, names), strict=True
    ):
        if expected[0] > min_probability:
            yield QueryCheck(
                "P(best)",
                description,
                probability,
                float(expected[0]),
                method,
                reported_error,
                slack=1e-5 * min_probability,
            )
        if expected[0] <= 1 - min_probability:
            yield QueryCheck("expected loss", description, loss, float(expected[1]), method)


def _check_arms(sampler: ParameterSampler) -> Iterator[QueryCheck]:
    arms, higher = draw_arms(sampler, int(sampler.count(6))), sampler.random.random() < 0.5
    mirrored = arms[0].is_beta and sampler.random.random() < 0.3
    compare = {"better": "higher" if higher != mirrored else "lower"}
    return check_ranking(
        build_spec(arms, mirrored)[0], compare, *contrasts.compute_ranking(arms, higher), 1e-6
    )


def _draw_weights(
    sampler: ParameterSampler, center: float, max_count: int = 1000
) -> tuple[list[float], Any]:
    """Draw numbers around `center`, with a random dispersion; return them and their sum."""
    factor = sampler.log_uniform(1.01, 1e3)
    weights = [
        center * sampler.log_uniform(1 / factor, factor)
        for _ in range(int(sampler.count(max_count)))
    ]
    return weights, mp.fsum(weights)


def _check_power_laws(sampler: ParameterSampler) -> Iterator[QueryCheck]:
    """The largest of several Beta(a, 1) is one too, with the sum of their shapes."""
    shapes, total = _draw_weights(sampler, sampler.shape(1e12))
    losses = [1 / (mp.mpf(a) + 1) - 1 / (total + 1) for a in shapes]
    return check_ranking(
        build_beta_spec(*((a, 1) for a in shapes)), {}, [a / total for a in shapes], losses
    )


def _check_exponentials(sampler: ParameterSampler) -> Iterator[QueryCheck]:
    rates, total = _draw_weights(sampler, sampler.unit())
    probabilities, losses = [b / total for b in rates], [1 / mp.mpf(b) - 1 / total for b in rates]
    return check_ranking(
        build_gamma_spec(*((1, b) for b in rates)), {"better": "lower"}, probabilities, losses
    )


def _check_lifetimes(sampler: ParameterSampler) -> Iterator[QueryCheck]:
    """A power of an exponential rate has an arbitrarily heavy tail."""
    (rates, total), power = (
        _draw_weights(sampler, sampler.log_uniform(1e-30, 1e30), 30),
        sampler.log_uniform(0.2, 1.5),
    )
    losses = [mp.gamma(1 - power) * (total**power - b**power) if power < 1 else inf for b in rates]
    spec = build_grouped_spec("exponential", "gamma", "shape rate", *((1, b) for b in rates))
    return check_ranking(spec, {"of": f"expected ** {power}"}, [b / total for b in rates], losses)


def _check_revenues(sampler: ParameterSampler) -> Iterator[QueryCheck]:
    """Beta(a, b) times Gamma(a + b) is Gamma(a)."""
    while (arms := draw_arms(sampler, int(sampler.count(4))))[0].is_beta:
        pass
    extra_shape = sampler.count(1e6)
    analyses = {
        "x": build_beta_spec(*((arm.a, extra_shape) for arm in arms)),
        "y": build_gamma_spec(*((arm.a + extra_shape, arm.b) for arm in arms)),
    }
    reference = contrasts.compute_ranking(arms, True)
    return check_ranking({"analyses": analyses}, {"of": "x.p * y.rate"}, *reference, 1e-3)


def _check_cauchy_means(sampler: ParameterSampler) -> Iterator[QueryCheck]:
    """Two Cauchy means differ by a Cauchy, whose tails make every loss infinite."""
    (mean, unit), times = sampler.draw_location_scale(), sampler.log_uniform(1e-4, 1e4)
    spec = build_normal_spec((mean, 1, 0.5, unit**2 / 2), (0, 1, 0.5, (times * unit) ** 2 / 2))
    probabilities = [mp.atan2(unit * (1 + mp.mpf(times)), side * mean) / mp.pi for side in (-1, 1)]
    return check_ranking(spec, {}, probabilities, [inf, inf])


TOPICS: dict[str, Callable[[ParameterSampler], Iterator[QueryCheck]]] = {
    **{name: partial(check_identity, name) for name in IDENTITIES},
    "difference": partial(_check_random_contrast, "plain"),
    "relative_difference": partial(_check_random_contrast, "log"),
    "odds_ratio": partial(_check_random_contrast, "logit"),
    "best_arm": _check_arms,
    "best_power": _check_power_laws,
    "least_rate": _check_exponentials,
    "longest_life": _check_lifetimes,
    "best_revenue": _check_revenues,
    "best_mean": _check_cauchy_means,
    **{f"remote_{name}": partial(check_far_tails, name) for name in IDENTITIES},
}


def run_checks(topic: str, seed: int) -> list[QueryCheck]:
    return list(TOPICS[topic](ParameterSampler(seed * 1000 + list(TOPICS).index(topic))))
